"""The confidence interval of an observed proportion."""

from scipy.special import ndtr

from selectbench.evaluation.scorer import ObservedMean


def compute_wilson_interval(proportion: float, sample_size: float, z: float) -> ObservedMean:
    """Return ``proportion`` with Wilson's limits at the critical value ``z``."""
    from statsmodels.stats.proportion import proportion_confint

    lower, upper = proportion_confint(
        proportion * sample_size, sample_size, alpha=2 * ndtr(-z), method="wilson"
    )
    # At a proportion of 0 or 1, rounding error can put it outside the limits.
    return ObservedMean(proportion, min(lower, proportion), max(upper, proportion))

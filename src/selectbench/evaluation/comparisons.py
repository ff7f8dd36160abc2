"""Paired tests of the difference between two pipelines."""

import gc
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr

from selectbench.arrays import Floats
from selectbench.evaluation.arithmetic import compute_nanmean
from selectbench.evaluation.bootstrap import Z_95
from selectbench.evaluation.estimates import Estimate

COMPARISON_DECIMALS = 12
"""Metrics are rounded to this many decimals, so that rounding error is not a difference."""

_MAX_EXACT_SAMPLE_SIZE = 50


class Comparison(NamedTuple):
    """One test's columns of the ``comparisons`` table."""

    test: str
    difference: float
    lower: float
    upper: float
    p: float
    note: str = ""


def compare_estimates(
    estimate: Estimate, reference: Estimate, delong_terms: Floats | None = None
) -> Iterator[Comparison]:
    """Yield every test of ``estimate`` minus ``reference`` that applies to their plan.

    ``delong_terms`` is the difference of their ``aggregate_delong_terms``.
    """
    plan = estimate.plan
    differences = np.round(estimate.split_values - reference.split_values, COMPARISON_DECIMALS)
    difference = float(compute_nanmean(differences))
    if len(estimate.replicates) and not plan.has_independent_splits:
        standard_error = compute_paired_standard_error(estimate, reference)
        yield _run_wald_test("bootstrap", difference, standard_error)
    if delong_terms is not None:
        yield _run_wald_test("delong", difference, float(np.sqrt(delong_terms @ delong_terms)))
    if len(differences) > 1:
        if plan.has_independent_splits:
            t_test, note = "paired_t", ""
        else:
            t_test, note = "corrected_t", "ignores that the splits overlap, so p is too small"
        standard_error, df = plan.compute_split_standard_error(differences)
        margin = plan.compute_split_margin(differences)
        yield _run_wald_test(t_test, difference, standard_error, df, margin)
        p = compute_signed_rank_p(differences)
        yield Comparison("signed_rank", difference, np.nan, np.nan, p, note)


def compute_paired_standard_error(estimate: Estimate, reference: Estimate) -> float:
    """Return the bootstrap standard error of ``estimate`` minus ``reference``."""
    differences = estimate.replicates - reference.replicates
    differences = differences[~np.isnan(differences)]
    return float(differences.std(ddof=1)) if len(differences) > 1 else np.nan


def _run_wald_test(
    test: str,
    difference: float,
    standard_error: float,
    df: int | None = None,
    margin: float | None = None,
) -> Comparison:
    """Run a z-test or, given ``df`` and the interval's half-width ``margin``, a t-test."""
    if np.isnan(difference + standard_error):
        return Comparison(test, difference, np.nan, np.nan, np.nan, "too few patients or events")
    if round(standard_error, COMPARISON_DECIMALS) == 0:
        if difference == 0:
            return Comparison(test, 0.0, 0.0, 0.0, 1.0, "the difference is always 0")
        return Comparison(test, difference, np.nan, np.nan, np.nan, "the difference is constant")
    statistic = -abs(difference) / standard_error
    p = 2 * float(ndtr(statistic) if df is None else stdtr(df, statistic))
    margin = Z_95 * standard_error if margin is None else margin
    return Comparison(test, difference, difference - margin, difference + margin, p)


def compute_signed_rank_p(differences: Floats) -> float:
    """Return Wilcoxon's two-sided p. Zeros are dropped, and ties get their mean rank.

    The p is exact, also with ties, for up to ``_MAX_EXACT_SAMPLE_SIZE`` non-zero ``differences``.
    """
    if np.isnan(differences).all():
        return np.nan
    nonzero = differences[np.abs(differences) > 0]
    magnitudes = np.abs(nonzero)
    sorted_magnitudes = np.sort(magnitudes)
    # Doubled mean ranks are integers.
    ranks = np.searchsorted(sorted_magnitudes, magnitudes) + 1
    ranks += np.searchsorted(sorted_magnitudes, magnitudes, side="right")
    statistic = min(ranks[nonzero > 0].sum(), ranks[nonzero < 0].sum())
    if len(ranks) > _MAX_EXACT_SAMPLE_SIZE:
        return 2 * float(ndtr((2 * statistic - ranks.sum()) / np.linalg.norm(ranks)))
    subset_counts = np.zeros(ranks.sum() + 1)  # The number of subsets of ranks with each sum.
    subset_counts[0] = 1
    for rank in ranks:
        subset_counts[rank:] = subset_counts[rank:] + subset_counts[:-rank]
    return min(1.0, 2 * float(subset_counts[: statistic + 1].sum() / subset_counts.sum()))


def adjust_p_values(p_values: Floats) -> Floats:
    """Return Holm's step-down adjustment. NaNs stay NaN, and are excluded from the family."""
    from statsmodels.stats.multitest import multipletests

    adjusted, is_defined = p_values.copy(), ~np.isnan(p_values)
    if is_defined.any():
        # multipletests calls gc.collect(), which takes about 70 ms unless the heap is frozen.
        gc.freeze()
        try:
            adjusted[is_defined] = multipletests(p_values[is_defined], method="holm")[1]
        finally:
            gc.unfreeze()
    return adjusted

"""A metric's mean over splits, with its bootstrap replicates."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from selectbench.arrays import Floats, Ints
from selectbench.evaluation.arithmetic import compute_nanmean, divide_or_nan
from selectbench.evaluation.bootstrap import BootstrapPlan, compute_small_sample_factor
from selectbench.evaluation.scorer import Scorer
from selectbench.layout import METRICS, POOLED_METRICS
from selectbench.tables import join_notes

# Maps one split's scorer and a block of weights to an array of shape (metrics, resamples).
_ScoreFunction = Callable[[Scorer, Floats], Floats]


@dataclass(frozen=True, eq=False)
class Estimate:
    """One metric of one pipeline on one cohort.

    Attributes
    ----------
    split_values : the metric in each split; NaN where it is undefined.
    replicates : the mean over splits in each resample, with the standard error factors applied.
        Entries with the same index are paired across pipelines.
    out_of_bag : the same for the patients outside each resample. ``add_out_of_bag`` sets it.
    undefined_reasons : the distinct reasons for the NaNs in ``split_values``.
    """

    metric: str
    plan: BootstrapPlan
    split_values: Floats
    replicates: Floats
    out_of_bag: Floats = field(default_factory=lambda: np.empty(0))
    undefined_reasons: tuple[str, ...] = ()

    @property
    def value(self) -> float:
        return float(compute_nanmean(self.split_values))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval, clipped to the metric's range."""
        if self.plan.has_independent_splits:
            margin = self.plan.compute_split_margin(self.split_values)
            limits = np.array([self.value - margin, self.value + margin])
        elif len(replicates := self.replicates[~np.isnan(self.replicates)]) > 1:
            # Weibull plotting positions enclose 95% on average, for any number of resamples.
            limits = np.quantile(replicates, [0.025, 0.975], method="weibull")
        else:
            return np.nan, np.nan
        metric = METRICS[self.metric]
        lower, upper = np.clip(limits, metric.lower_bound, metric.upper_bound)
        return float(lower), float(upper)

    @property
    def note(self) -> str:
        reasons = ", or ".join(self.undefined_reasons)
        defined_count, split_count = np.isfinite(self.split_values).sum(), len(self.split_values)
        if reasons and defined_count:
            return f"from {defined_count} of {split_count} splits (in the others, {reasons})"
        return reasons


def estimate_metrics(scorers: Sequence[Scorer], plan: BootstrapPlan) -> dict[str, Estimate]:
    """Estimate every metric of the task. ``scorers`` has one entry per split.

    If they compare rows within sites, the primary metric across sites is estimated too.
    """
    task = scorers[0].task
    metrics = [*task.metrics, *([POOLED_METRICS[task.primary_metric]] if scorers[0].pooled else [])]
    split_values, replicates = _run_bootstrap(scorers, plan, _score_metrics)
    return {
        metric: _make_estimate(metric, scorers, plan, split_values[:, index], replicates[index])
        for index, metric in enumerate(metrics)
    }


def estimate_primary_metric(scorers: Sequence[Scorer], plan: BootstrapPlan) -> Estimate:
    """Estimate only the primary metric, on the same resamples as ``estimate_metrics``."""
    metric = scorers[0].task.primary_metric
    split_values, (replicates,) = _run_bootstrap(scorers, plan, _score_primary_metric)
    return _make_estimate(metric, scorers, plan, split_values[:, 0], replicates)


def add_out_of_bag(estimate: Estimate, scorers: Sequence[Scorer]) -> Estimate:
    """Return the primary metric's ``estimate`` with ``out_of_bag``, for the bias correction."""
    plan = estimate.plan
    if plan.has_independent_splits:
        replicates, out_of_bag = _resample_splits(estimate.split_values, plan)
        return replace(estimate, replicates=replicates, out_of_bag=out_of_bag)
    _, (out_of_bag,) = _run_bootstrap(scorers, plan, _score_primary_metric, out_of_bag=True)
    return replace(estimate, out_of_bag=out_of_bag)


def make_estimate_row(estimate: Estimate, note: str = "") -> dict[str, Any]:
    """Return the columns that every table of estimates has."""
    lower, upper = estimate.interval
    notes = [estimate.note, note]
    if upper - lower < 1e-12:
        notes.append("no resample changes it, so the interval has no width")
    return {
        "metric": estimate.metric,
        "estimate": estimate.value,
        "lower": lower,
        "upper": upper,
        "note": join_notes(*notes),
    }


def count_rows_by_patient(scorers: Iterable[Scorer]) -> Ints:
    """Return the number of rows in all ``scorers``, by patient index."""
    return np.bincount(np.concatenate([scorer.patient_index for scorer in scorers]))


def aggregate_delong_terms(scorers: Sequence[Scorer], plan: BootstrapPlan) -> Floats | None:
    """Return a term per patient and repeat, whose squares sum to the corrected DeLong variance.

    Returns None if DeLong's test does not apply to the task or to ``plan``.
    """
    if plan.has_independent_splits:
        return None
    splits = [
        (scorer.patient_index, terms)
        for scorer in scorers
        if (terms := scorer.compute_delong_terms()) is not None
    ]
    if not splits:
        return None
    repeat_terms = [
        np.bincount(
            np.concatenate([patient_index for patient_index, _ in repeat]),
            np.concatenate([row_terms for _, row_terms in repeat]) / len(repeat),
        )
        for repeat in plan.group_by_repeat(splits)
    ]
    return np.concatenate(repeat_terms) * plan.standard_error_factor / np.sqrt(len(repeat_terms))


def _score_metrics(scorer: Scorer, weights: Floats) -> Floats:
    values = scorer.compute_metrics(weights)
    pooled_values = [scorer.pooled.compute_primary_metric(weights)] if scorer.pooled else []
    return np.array([*(values[metric] for metric in scorer.task.metrics), *pooled_values])


def _find_undefined_reason(scorer: Scorer, metric: str) -> str:
    if metric in POOLED_METRICS.values():
        return scorer.get_undefined_reason(scorer.task.primary_metric)
    if scorer.pooled and np.isfinite(scorer.pooled.compute_metrics(scorer.unit_weights)[metric][0]):
        return "no site has a pair of patients to compare"
    return scorer.get_undefined_reason(metric)


def _score_primary_metric(scorer: Scorer, weights: Floats) -> Floats:
    return scorer.compute_primary_metric(weights)[None]


def _make_estimate(
    metric: str,
    scorers: Sequence[Scorer],
    plan: BootstrapPlan,
    split_values: Floats,
    replicates: Floats,
) -> Estimate:
    reasons = dict.fromkeys(
        _find_undefined_reason(scorer, metric)
        for scorer, value in zip(scorers, split_values, strict=True)
        if np.isnan(value)
    )
    return Estimate(metric, plan, split_values, replicates, undefined_reasons=tuple(reasons))


def _run_bootstrap(
    scorers: Sequence[Scorer],
    plan: BootstrapPlan,
    score: _ScoreFunction,
    *,
    out_of_bag: bool = False,
) -> tuple[Floats, Floats]:
    """Return the values, (splits, metrics), and their mean's replicates, (metrics, resamples)."""
    split_values = np.array([score(scorer, scorer.unit_weights)[:, 0] for scorer in scorers])
    if plan.has_independent_splits or not plan.resample_count:
        return split_values, np.empty((split_values.shape[1], 0))
    # Only patients with a held-out row are resampled, so they get consecutive indices.
    compact_index = np.cumsum(count_rows_by_patient(scorers) > 0) - 1
    weight_rows = [compact_index[scorer.patient_index] for scorer in scorers]
    repeats = plan.group_by_repeat(list(zip(scorers, weight_rows, split_values, strict=True)))
    # Each repeat scores an equal, consecutive range of the resamples.
    remaining_repeats = np.arange(plan.resample_count) * len(repeats) // plan.resample_count
    deviation_blocks = []
    for counts in plan.iter_draw_counts(compact_index[-1] + 1):
        block_repeats, remaining_repeats = np.split(remaining_repeats, [counts.shape[1]])
        ranges = np.unique(block_repeats, return_index=True, return_counts=True)
        for repeat_index, start, width in zip(*ranges, strict=True):
            repeat_counts = counts[:, start : start + width]
            weights = np.ascontiguousarray(repeat_counts == 0 if out_of_bag else repeat_counts)
            # A mean of deviations, unlike one of values, is not shifted by an undefined split.
            split_deviations = [
                score(scorer, weights.take(rows, axis=0).astype(float)) - values[:, None]
                for scorer, rows, values in repeats[repeat_index]
            ]
            deviation_blocks.append(compute_nanmean(split_deviations))
    deviations = np.concatenate(deviation_blocks, axis=1)
    if len(scorers) > 1:
        # Averaging over small splits reduces the bootstrap's variance, but not its bias.
        deviations -= np.ma.median(np.ma.masked_invalid(deviations), axis=1).filled(np.nan)[:, None]
    small_sample_factor = compute_small_sample_factor([scorer.sample_sizes for scorer in scorers])
    deviations *= plan.standard_error_factor * small_sample_factor
    return split_values, compute_nanmean(split_values)[:, None] + deviations


def _resample_splits(split_values: Floats, plan: BootstrapPlan) -> Floats:
    """Return the in-bag and out-of-bag means of independent splits, of shape (2, resamples)."""
    split_count, is_defined = len(split_values), ~np.isnan(split_values)
    blocks = [np.empty((split_count, 0), np.uint8), *plan.iter_draw_counts(split_count)]
    counts = np.hstack(blocks)[is_defined]
    return np.array(
        [
            divide_or_nan(split_values[is_defined] @ weights, weights.sum(axis=0))
            for weights in (counts, counts == 0)
        ]
    )

"""The smallest pipeline within a fixed margin of the best, and its bias-corrected performance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from selectbench.arrays import Bools, Floats, Ints
from selectbench.evaluation.arithmetic import compute_nanmean
from selectbench.evaluation.comparisons import COMPARISON_DECIMALS
from selectbench.evaluation.estimates import Estimate
from selectbench.layout import METRICS
from selectbench.tasks.base import ChanceLevel

_UNDEFINED_SCORE = -1e300


class Candidate(NamedTuple):
    """A pipeline that the rule may choose.

    Attributes
    ----------
    size, stability : the mean number of selected variables, and Nogueira's index.
    is_empty : whether the final selection is empty, so that the saved model is the null model.
    """

    estimate: Estimate
    size: float
    stability: float = np.nan
    is_empty: bool = False


@dataclass(frozen=True, eq=False)
class Recommendation:
    """The result of the recommendation rule. Indices refer to the list of candidates.

    Attributes
    ----------
    is_tied : whether each candidate is within the margin of the best.
    corrected_value, corrected_interval : the recommended pipeline's, without selection bias.
    """

    best_index: int
    is_tied: Bools
    recommended_index: int
    corrected_value: float
    corrected_interval: tuple[float, float]


def recommend_pipeline(
    candidates: Sequence[Candidate], margin: float, chance_level: ChanceLevel
) -> Recommendation:
    """Apply the rule, and remove its selection bias by bootstrap bias-corrected cross-validation.

    The rule is applied to each resample, and the pipeline that it selects is scored on that
    resample's out-of-bag patients (Tsamardinos, Greasidou and Borboudakis, 2018).
    """
    estimates = [candidate.estimate for candidate in candidates]
    values = np.array([estimate.value for estimate in estimates])
    (best_index,), (is_tied,), (index,) = _apply_rule(
        values[None], candidates, margin, chance_level
    )
    in_bag = _centre_replicates([estimate.replicates for estimate in estimates], values)
    out_of_bag = _centre_replicates([estimate.out_of_bag for estimate in estimates], values)
    *_, selected = _apply_rule(in_bag, candidates, margin, chance_level)
    out_of_bag_value = float(compute_nanmean(out_of_bag[np.arange(len(selected)), selected]))
    value, interval = _correct_selection_bias(estimates[index], out_of_bag_value)
    return Recommendation(best_index, is_tied, index, value, interval)


def _apply_rule(
    values: Floats, candidates: Sequence[Candidate], margin: float, chance_level: ChanceLevel
) -> tuple[Ints, Bools, Ints]:
    """Return the best index, the tied mask and the selected index for each row of ``values``.

    ``values`` has the shape (resamples, candidates).
    """
    metric_name = candidates[0].estimate.metric
    metric, is_empty = METRICS[metric_name], np.array([each.is_empty for each in candidates])
    if metric_name == chance_level.metric:
        # The saved null model ranks no patients. A model with variables is expected to do no worse,
        # even if its estimate is below chance, as it often is on a small cohort.
        values = np.where(is_empty, metric.lower_bound - 1, values)
    scores = np.nan_to_num(metric.better * values, nan=_UNDEFINED_SCORE)
    best_index, best_score = scores.argmax(axis=1), scores.max(axis=1, keepdims=True)
    allowed_loss = margin * np.abs(best_score) if metric.is_on_outcome_scale else margin
    is_tied = (
        best_score - scores <= np.where(is_empty, 0, allowed_loss) + 10.0**-COMPARISON_DECIMALS
    )
    ranks = np.where(is_tied, _rank_by_size_and_stability(candidates), len(candidates))
    has_min_rank = ranks == ranks.min(axis=1, keepdims=True)
    return best_index, is_tied, np.where(has_min_rank, scores, -np.inf).argmax(axis=1)


def _rank_by_size_and_stability(candidates: Sequence[Candidate]) -> Ints:
    """Return dense ranks by ascending size, then by descending stability with NaN last."""
    keys = np.nan_to_num([(each.size, -each.stability) for each in candidates], nan=1e9)
    return np.unique(keys.round(COMPARISON_DECIMALS), axis=0, return_inverse=True)[1].ravel()


def _correct_selection_bias(
    estimate: Estimate, out_of_bag_value: float
) -> tuple[float, tuple[float, float]]:
    """Shift the value and interval of ``estimate`` to ``out_of_bag_value``, if that is worse.

    A better ``out_of_bag_value`` comes from resamples that select another pipeline than the saved
    one. An estimate with constant replicates, such as the null model's AUC, has no selection bias.
    """
    metric = METRICS[estimate.metric]
    if np.isnan(out_of_bag_value):
        return np.nan, (np.nan, np.nan)
    replicates = estimate.replicates[~np.isnan(estimate.replicates)]
    shift = 0.0
    if len(np.unique(replicates.round(COMPARISON_DECIMALS))) > 1:
        shift = metric.better * min(metric.better * (out_of_bag_value - estimate.value), 0)
    shifted = replace(
        estimate, split_values=estimate.split_values + shift, replicates=replicates + shift
    )
    return float(np.clip(shifted.value, metric.lower_bound, metric.upper_bound)), shifted.interval


def _centre_replicates(replicates: Sequence[Floats], values: Floats) -> Floats:
    """Centre each pipeline's ``replicates`` on its value, so that only selection causes a shift."""
    stacked = np.array(replicates).T
    return stacked - compute_nanmean(stacked) + values

"""The Aalen-Johansen estimate of cumulative incidence, and Gray's (1988) test between groups."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from selectbench.arrays import Floats, Ints
from selectbench.tasks import CompetingRisksOutcome


class _LifeTable(NamedTuple):
    """Counts at ascending times, and the estimates just after each time."""

    at_risk: Floats
    events: Floats
    competing_events: Floats
    event_free: Floats
    incidence: Floats

    @property
    def effective_size(self) -> Floats:
        """The number at risk, divided by the probability of being event-free just before."""
        return _divide_or_zero(self.at_risk, _lag(self.event_free, 1))

    def compute_jump_variance(self, counts: Floats) -> Floats:
        """Return the variance of the jump in the incidence of the cause that has ``counts``."""
        tie_factor = _compute_tie_factor(counts, self.at_risk)
        return _divide_or_zero(counts * tie_factor, self.effective_size**2)


def estimate_incidence(outcome: CompetingRisksOutcome, times: Floats) -> tuple[Floats, Floats]:
    """Return the incidence of the cause of interest at ``times``, and Aalen's variance of it."""
    distinct_times = np.unique(outcome.time)
    table = _make_life_table(outcome, distinct_times)
    # A jump at s changes the incidence at t by offset(s) - slope(s) * incidence(t).
    slope, variance = _divide_or_zero(1, table.event_free), np.zeros(len(distinct_times))
    for counts, direct_effect in ((table.events, 1), (table.competing_events, 0)):
        offset = direct_effect + slope * table.incidence
        terms = table.compute_jump_variance(counts) * [offset**2, -2 * offset * slope, slope**2]
        constant, linear, quadratic = terms.cumsum(axis=1)
        variance += constant + linear * table.incidence + quadratic * table.incidence**2
    step_index = np.searchsorted(distinct_times, times, side="right")
    incidence = np.r_[0, np.minimum(table.incidence, 1)]
    return incidence[step_index], np.r_[0, np.maximum(variance, 0)][step_index]


def compute_gray_statistic(outcome: CompetingRisksOutcome, group_index: Ints) -> float:
    """Return the chi-squared statistic for equal incidence; NaN if its covariance is singular."""
    times = np.unique(outcome.time)
    tables = [
        _make_life_table(outcome.take(group_index == index), times)
        for index in np.unique(group_index)
    ]
    events = np.array([table.events for table in tables])
    sizes = np.array([table.effective_size for table in tables])
    risk_sets = sizes * [1 - _lag(table.incidence, 0) for table in tables]
    total_events, total_size = events.sum(axis=0), sizes.sum(axis=0)
    scores = (events - total_events * risk_sets / risk_sets.sum(axis=0)).sum(axis=1)

    null_jumps = total_events / total_size
    null_survival = 1 - null_jumps.cumsum()
    null_hazard = null_jumps / np.where(null_jumps > 0, _lag(null_survival, 1), 1)
    covariance = np.zeros((len(tables), len(tables)))
    for index, table in enumerate(tables):
        # The effect on every score of a jump in this group: at that time, and at later times.
        direct = sizes * (np.eye(len(tables))[:, [index]] - sizes[index] / total_size)
        cumulative = (direct * null_hazard).cumsum(axis=1)
        later = cumulative[:, -1:] - cumulative
        competing_effect = later * _divide_or_zero(null_survival, table.event_free)
        event_effect = direct + later - competing_effect
        tie_factor = _compute_tie_factor(total_events, total_size * _lag(table.event_free, 1))
        event_variance = _divide_or_zero(null_jumps * tie_factor, sizes[index])
        competing_variance = table.compute_jump_variance(table.competing_events)
        covariance += event_effect * event_variance @ event_effect.T
        covariance += competing_effect * competing_variance @ competing_effect.T
    # The scores sum to 0, so the last is redundant.
    scores, covariance = scores[:-1], covariance[:-1, :-1]
    if not np.isfinite(covariance).all() or np.linalg.eigvalsh(covariance)[0] < 1e-10:
        return np.nan
    return float(scores @ np.linalg.solve(covariance, scores))


def _make_life_table(outcome: CompetingRisksOutcome, times: Floats) -> _LifeTable:
    """``times`` must be sorted and include every time of ``outcome``."""
    time_index = np.searchsorted(times, outcome.time)
    exits, events, competing_events = (
        np.bincount(time_index, mask, len(times)).astype(float)
        for mask in (None, outcome.event, outcome.competing_event)
    )
    at_risk = exits[::-1].cumsum()[::-1]
    event_free = np.cumprod(1 - _divide_or_zero(events + competing_events, at_risk))
    incidence = np.cumsum(_lag(event_free, 1) * _divide_or_zero(events, at_risk))
    return _LifeTable(at_risk, events, competing_events, event_free, incidence)


def _compute_tie_factor(counts: Floats, at_risk: Floats) -> Floats:
    """Return the finite-population correction for ``counts`` tied events."""
    return 1 - _divide_or_zero(np.maximum(counts - 1, 0), at_risk - 1)


def _lag(values: Floats, initial: float) -> Floats:
    return np.r_[initial, values[:-1]]


def _divide_or_zero(numerator: ArrayLike, denominator: Floats) -> Floats:
    return np.divide(numerator, np.where(denominator != 0, denominator, np.inf))

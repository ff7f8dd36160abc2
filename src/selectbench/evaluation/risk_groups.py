"""The survival or incidence curves of risk groups, and the tests between them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, entr

from selectbench.arrays import Floats, Ints
from selectbench.evaluation.arithmetic import divide_or_nan
from selectbench.evaluation.bootstrap import Z_95
from selectbench.evaluation.incidence import compute_gray_statistic, estimate_incidence
from selectbench.tasks import CompetingRisksOutcome, SurvivalOutcome

_GRID_POINT_COUNT = 100
_GROUP_NAMES = {1: ("all",), 2: ("low", "high"), 3: ("low", "medium", "high")}


class GroupTestResult(NamedTuple):
    """One test's columns of the ``logrank`` or ``gray_test`` table."""

    statistic: float
    df: int
    p: float
    note: str = ""


def tabulate_kaplan_meier(
    outcome: SurvivalOutcome, group_index: Ints, group_count: int
) -> pd.DataFrame:
    """Return each risk group's survival curve."""
    return _tabulate_groups(outcome, group_index, group_count, _estimate_survival_band)


def tabulate_incidence(
    outcome: CompetingRisksOutcome, group_index: Ints, group_count: int
) -> pd.DataFrame:
    """Return each risk group's Aalen-Johansen curve for the cause of interest."""
    return _tabulate_groups(outcome, group_index, group_count, _estimate_incidence_band)


def run_logrank_test(
    outcome: SurvivalOutcome, group_index: Ints, standard_error_factor: float
) -> GroupTestResult:
    """Test for any difference in hazard between risk groups."""
    return _run_test(outcome, group_index, standard_error_factor, _compute_logrank_statistic)


def run_gray_test(
    outcome: CompetingRisksOutcome, group_index: Ints, standard_error_factor: float
) -> GroupTestResult:
    """Test for any difference in cumulative incidence between risk groups."""
    return _run_test(outcome, group_index, standard_error_factor, compute_gray_statistic)


def _tabulate_groups[OutcomeType: SurvivalOutcome](
    outcome: OutcomeType,
    group_index: Ints,
    group_count: int,
    estimate_band: Callable[[OutcomeType, Floats], dict[str, Floats]],
) -> pd.DataFrame:
    """Return each risk group's curve, on a shared grid up to the group's last time."""
    names = _GROUP_NAMES.get(group_count) or [str(index + 1) for index in range(group_count)]
    grid, curves = _make_time_grid(outcome.time.max()), []
    for index in np.unique(group_index):
        group = outcome.take(group_index == index)
        times = np.r_[grid[grid < group.time.max()], group.time.max()]
        at_risk = len(group) - np.searchsorted(np.sort(group.time), times)
        columns = {"time": times, **estimate_band(group, times), "at_risk": at_risk}
        curves.append(pd.DataFrame(columns).assign(risk_group=names[index]))
    return pd.concat(curves, ignore_index=True)


def _make_time_grid(max_time: float) -> Floats:
    """Return a grid whose step is 1, 2 or 5 times a power of 10, so that it includes axis ticks."""
    min_step = (max_time or 1) / _GRID_POINT_COUNT
    steps = 10 ** np.floor(np.log10(min_step)) * np.array([1, 2, 5, 10])
    return np.round(np.arange(_GRID_POINT_COUNT) * steps[steps >= min_step][0], 12)


def _estimate_survival_band(outcome: SurvivalOutcome, times: Floats) -> dict[str, Floats]:
    from lifelines import KaplanMeierFitter

    fitter = KaplanMeierFitter().fit(outcome.time, outcome.event)
    step_index = np.searchsorted(fitter.timeline, times, side="right") - 1
    lower, upper = fitter.confidence_interval_.to_numpy()[step_index].T
    survival = fitter.survival_function_.to_numpy()[step_index, 0]
    return {"survival": survival, "lower": lower, "upper": upper}


def _estimate_incidence_band(outcome: CompetingRisksOutcome, times: Floats) -> dict[str, Floats]:
    """The limits are symmetric on the log(-log) scale, as those of the survival curve are."""
    incidence, variance = estimate_incidence(outcome, times)
    standard_error = divide_or_nan(np.sqrt(variance), entr(incidence) * (incidence < 1 - 1e-12))
    exponent = np.exp(Z_95 * np.nan_to_num(standard_error))
    return {
        "incidence": incidence,
        "lower": incidence**exponent,
        "upper": incidence ** (1 / exponent),
    }


def _compute_logrank_statistic(outcome: SurvivalOutcome, group_index: Ints) -> float:
    from lifelines.statistics import multivariate_logrank_test

    return float(multivariate_logrank_test(outcome.time, group_index, outcome.event).test_statistic)


def _run_test[OutcomeType: SurvivalOutcome](
    outcome: OutcomeType,
    group_index: Ints,
    standard_error_factor: float,
    compute_statistic: Callable[[OutcomeType, Ints], float],
) -> GroupTestResult:
    """Run a chi-squared test between risk groups.

    ``p`` is that of the statistic divided by the square of ``standard_error_factor``, which
    corrects for groups that come from cross-validation.
    """
    df = len(np.unique(group_index)) - 1
    if df == 0:
        return GroupTestResult(np.nan, df, np.nan, "all patients are in one risk group")
    if outcome.event_count == 0:
        return GroupTestResult(np.nan, df, np.nan, "no events")
    if np.isnan(statistic := compute_statistic(outcome, group_index)):
        return GroupTestResult(np.nan, df, np.nan, "too few patients are at risk at the events")
    divisor = standard_error_factor**2
    note = f"p is corrected for shared training rows: the statistic is divided by {divisor:.3g}"
    return GroupTestResult(
        statistic, df, chdtrc(df, statistic / divisor), note if divisor > 1 else ""
    )

"""Metrics of a risk score and of predicted survival curves.

Ties in time follow ``SurvivalOutcome.to_event_times``: a row censored at t has survived t.
"""

from functools import cached_property
from typing import ClassVar

import numpy as np

from selectbench.arrays import Floats
from selectbench.evaluation.arithmetic import divide_or_nan
from selectbench.evaluation.comparable_pairs import ComparablePairs
from selectbench.evaluation.kernels import sweep_censoring
from selectbench.evaluation.net_benefit import compute_decision_curve
from selectbench.evaluation.proportions import compute_wilson_interval
from selectbench.evaluation.ranking import Ranking
from selectbench.evaluation.scorer import Curve, HeldOutPredictions, ObservedMean, Scorer
from selectbench.tasks import SURVIVAL, SurvivalOutcome, SurvivalPrediction, Task


class SurvivalScorer(Scorer[SurvivalOutcome, SurvivalPrediction]):
    """A case has an event by the horizon, and a control is known not to have one."""

    tasks: ClassVar[tuple[Task, ...]] = (SURVIVAL,)

    def __init__(self, held_out: HeldOutPredictions[SurvivalOutcome, SurvivalPrediction]) -> None:
        super().__init__(held_out)
        self._time, self._is_uncensored = self.outcome.exit_times, self.outcome.y["event"] != 0
        self._order = np.argsort(self._time, kind="stable")
        self._is_case = self.outcome.event & (self._time <= self.prediction.horizon)
        self._is_at_risk = self._time > self.prediction.horizon

    @property
    def sample_sizes(self) -> tuple[int, ...]:
        return self.outcome.event_count, len(self.outcome)

    @property
    def predicted_values(self) -> Floats:
        return 1 - self.prediction.survival[:, -1]

    def compute_primary_metric(self, weights: Floats) -> Floats:
        return self._pairs.compute_concordance(weights, weights)[0]

    def compute_metrics(self, weights: Floats) -> dict[str, Floats]:
        times = self.prediction.times
        censoring_survival, ipcw = self._estimate_censoring(weights)
        event_weights = weights * ipcw
        brier = self._compute_brier(weights, event_weights, censoring_survival)
        # Both buffers are reused, as each has the size of ``weights``.
        uno_weights = np.multiply(ipcw, event_weights, out=ipcw)
        uno_weights[self._time >= self.prediction.horizon] = 0
        c_index, uno_c = self._pairs.compute_concordance(weights, uno_weights)
        horizon_weights = self._add_at_risk_weights(event_weights, weights, censoring_survival)
        td_auc = self._ranking.compute_areas(horizon_weights)[0]
        return {
            "c_index": c_index,
            "uno_c": uno_c,
            "td_auc": np.where(censoring_survival[-1] > 0, td_auc, np.nan),
            "brier": brier[-1],
            "ibs": divide_or_nan(np.trapezoid(brier, times, axis=0), np.ptp(times)),
        }

    def get_undefined_reason(self, metric: str) -> str:
        if metric == "c_index":
            return "no comparable pairs"
        if metric == "uno_c":
            return "no comparable pairs before the horizon"
        if metric == "td_auc" and not self._is_case.any():
            return "no event by the horizon"
        if not self._is_at_risk.any():
            return "follow-up ends before the horizon"
        return "too short a horizon"

    def compute_curves(self, training_outcome: SurvivalOutcome) -> dict[str, Curve]:
        times = self.prediction.times
        censoring_survival, ipcw = self._estimate_censoring(self.unit_weights)
        brier = self._compute_brier(self.unit_weights, ipcw, censoring_survival)[:, 0]
        row_weights = self._add_at_risk_weights(ipcw, self.unit_weights, censoring_survival)[:, 0]
        row_weights *= self._is_followed_to_horizon
        predicted, _ = self._estimate_marginal_risk(training_outcome, times)
        observed, _ = self._estimate_marginal_risk(self.outcome, times)
        # If all rows have one prediction, the cases' censoring weights sum to the marginal risk.
        reference_brier = (1 - observed) * predicted**2 + observed * (1 - predicted) ** 2
        reference_brier[np.isnan(brier)] = np.nan
        curves = {
            "roc": self._ranking.compute_roc_curve(row_weights),
            "brier": Curve("time", times, {"brier": brier, "reference_brier": reference_brier}),
        }
        if self._is_followed_to_horizon:
            curves["decision"] = compute_decision_curve(
                self.predicted_values, self._is_case, row_weights
            )
        return curves

    def estimate_observed_mean(self, z: float) -> ObservedMean:
        if not self._is_followed_to_horizon:
            return ObservedMean(np.nan, np.nan, np.nan)
        (risk,), (variance,) = self._estimate_marginal_risk(
            self.outcome, self.prediction.times[-1:]
        )
        if variance > 0 and risk < 1 - 1e-12:
            effective_sample_size = risk * (1 - risk) / variance
        else:
            effective_sample_size = (self._is_uncensored | self._is_at_risk).sum()
        return compute_wilson_interval(risk, effective_sample_size, z)

    @property
    def _is_followed_to_horizon(self) -> bool:
        """False if the last row is censored before the horizon, so that the risk is unknown."""
        return bool(self._is_at_risk.any() or self._is_uncensored[self._order[-1]])

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking(self.prediction.risk, self._is_case, self.site_rows)

    @cached_property
    def _pairs(self) -> ComparablePairs:
        return ComparablePairs(self.prediction.risk, *self.outcome.to_event_times(), self.site_rows)

    @cached_property
    def _squared_errors(self) -> tuple[Floats, Floats]:
        """Of shape (rows, times): for rows that are no longer at risk, and for those at risk."""
        is_at_risk = self._time[:, None] > self.prediction.times
        errors = 1 - self.prediction.survival
        errors -= self._is_case[:, None] & ~is_at_risk
        np.square(errors, out=errors)
        return errors * ~is_at_risk, np.multiply(errors, is_at_risk, out=errors)

    @staticmethod
    def _estimate_marginal_risk(outcome: SurvivalOutcome, times: Floats) -> tuple[Floats, Floats]:
        """Return the probability of the event by each of ``times``, and its variance."""
        survival, variance = estimate_kaplan_meier(outcome, times)
        return 1 - survival, variance

    def _add_at_risk_weights(
        self, event_weights: Floats, weights: Floats, censoring_survival: Floats
    ) -> Floats:
        """Complete ``event_weights``, in place, to the censoring weights at the horizon."""
        scale = np.nan_to_num(divide_or_nan(1, censoring_survival[-1]))
        return np.multiply(weights, scale, out=event_weights, where=self._is_at_risk[:, None])

    def _estimate_censoring(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return the censoring survival G at each curve time, and 1 / G at each uncensored row."""
        ends = np.searchsorted(self._time, self.prediction.times, side="right", sorter=self._order)
        censoring_survival, ipcw = np.ones((len(ends), weights.shape[1])), np.zeros(weights.shape)
        at_risk = _sum_columns(weights)
        sweep_censoring(
            weights, self._order, self._is_uncensored, ends, at_risk, censoring_survival, ipcw
        )
        return censoring_survival, ipcw

    def _compute_brier(
        self, weights: Floats, event_weights: Floats, censoring_survival: Floats
    ) -> Floats:
        """Return the Brier score, of shape (times, resamples)."""
        event_errors, at_risk_errors = self._squared_errors
        at_risk_sums = divide_or_nan(at_risk_errors.T @ weights, censoring_survival)
        return divide_or_nan(event_errors.T @ event_weights + at_risk_sums, _sum_columns(weights))


def _sum_columns(weights: Floats) -> Floats:
    return np.ones(len(weights)) @ weights


def estimate_kaplan_meier(outcome: SurvivalOutcome, times: Floats) -> tuple[Floats, Floats]:
    """Return the survival at ``times``, and Greenwood's variance of it."""
    event, time = outcome.to_event_times()
    event_times, event_counts = np.unique(time[event], return_counts=True)
    at_risk = len(time) - np.searchsorted(np.sort(time), event_times).astype(float)
    survival = np.r_[1, np.cumprod(1 - event_counts / at_risk)]
    greenwood_terms = event_counts / (at_risk * np.maximum(at_risk - event_counts, 1))
    variance = survival**2 * np.r_[0, np.cumsum(greenwood_terms)]
    step_index = np.searchsorted(event_times, times, side="right")
    return survival[step_index], variance[step_index]

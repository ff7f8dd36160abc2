"""Regression families: the task-specific parts of a model whose score is a linear predictor."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from selectbench.arrays import Floats
from selectbench.models.predictor import LinearScore, Predictor, Score
from selectbench.solver import make_loss
from selectbench.solver.losses import ProportionalHazardsLoss
from selectbench.tasks import (
    BINARY,
    COMPETING_RISKS,
    CONTINUOUS,
    MULTICLASS,
    SURVIVAL,
    BinaryOutcome,
    CompetingRisksOutcome,
    ContinuousOutcome,
    MulticlassOutcome,
    Outcome,
    SurvivalOutcome,
    Task,
    find_for_task,
)

# The baseline hazard is stored on an even grid, because its jumps are the patients' event times.
_BASELINE_STEP_COUNT = 200
_UPPER_QUANTILE = 0.975
# More rows than this are represented by as many quantiles of their scores.
_MAX_BASELINE_ROWS = 1000
_MAX_LOG_RATIO = 30
_MAX_NEWTON_STEPS = 200
# Keeps a cumulative hazard finite where the last row at risk has an event.
MIN_SURVIVAL = 1e-12


class Family[OutcomeType: Outcome](ABC):
    """One regression family.

    Attributes
    ----------
    effect_name : what the coefficient table reports.
    has_ratio_effects : whether an effect is the exponential of a coefficient.
    has_risk_groups : whether predictions are grouped at the tertiles of the training rows' risk.
    """

    tasks: ClassVar[tuple[Task, ...]]
    effect_name: ClassVar[str]
    has_ratio_effects: ClassVar[bool]
    has_risk_groups: ClassVar[bool] = False

    @abstractmethod
    def fit_null_intercept(
        self, outcome: OutcomeType, weights: Floats | None = None
    ) -> float | Floats:
        """Return the intercept of the model without columns."""

    def make_predictor(
        self,
        score: Score,
        intercept: float | Floats,
        X: Floats,
        outcome: OutcomeType,
        times: Floats | None,
    ) -> Predictor:
        """Add the link to a ``score`` that was fitted to ``X`` and ``outcome``."""
        return Predictor(score, outcome.task.link, intercept)

    def fit_null_predictor(self, outcome: OutcomeType, times: Floats | None) -> Predictor:
        """Return the predictor of the model without columns."""
        intercept = self.fit_null_intercept(outcome)
        score, X = LinearScore(np.empty((0, *np.shape(intercept)))), np.empty((len(outcome), 0))
        return self.make_predictor(score, intercept, X, outcome, times)

    def compute_critical_value(self, residual_degrees_of_freedom: int) -> float:
        """Return the half-width of a 95% Wald interval, in standard errors."""
        from scipy.special import ndtri

        return float(ndtri(_UPPER_QUANTILE))

    def get_time_limits(
        self, outcome: OutcomeType, times: Floats | None
    ) -> tuple[float | None, float | None]:
        """Return ``SavedModel.horizon`` and ``SavedModel.follow_up``."""
        return None, None


class GaussianFamily(Family[ContinuousOutcome]):
    tasks = (CONTINUOUS,)
    effect_name = "coefficient"
    has_ratio_effects = False

    def fit_null_intercept(
        self, outcome: ContinuousOutcome, weights: Floats | None = None
    ) -> float:
        return float(np.average(outcome.y, weights=weights))

    def compute_critical_value(self, residual_degrees_of_freedom: int) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(residual_degrees_of_freedom, _UPPER_QUANTILE))


class BinomialFamily(Family[BinaryOutcome]):
    tasks = (BINARY,)
    effect_name = "odds ratio"
    has_ratio_effects = True

    def fit_null_intercept(self, outcome: BinaryOutcome, weights: Floats | None = None) -> float:
        prevalence = np.average(outcome.y, weights=weights)
        return float(np.log(prevalence / (1 - prevalence)))


class MultinomialFamily(Family[MulticlassOutcome]):
    tasks = (MULTICLASS,)
    effect_name = "odds ratio"
    has_ratio_effects = True

    def fit_null_intercept(
        self, outcome: MulticlassOutcome, weights: Floats | None = None
    ) -> Floats:
        log_counts = np.log(np.bincount(outcome.y, weights, len(outcome.labels)))
        return log_counts - log_counts.mean()


class CoxFamily(Family[SurvivalOutcome]):
    tasks: ClassVar[tuple[Task, ...]] = (SURVIVAL,)
    effect_name = "hazard ratio"
    has_ratio_effects = True
    has_risk_groups = True

    def fit_null_intercept(self, outcome: SurvivalOutcome, weights: Floats | None = None) -> float:
        return 0.0

    def make_predictor(
        self,
        score: Score,
        intercept: float | Floats,
        X: Floats,
        outcome: SurvivalOutcome,
        times: Floats | None,
    ) -> Predictor:
        """Centre ``score`` on ``X``, and estimate a baseline hazard that is exact at ``times``."""
        assert times is not None
        eta = score(X)[:, 0]
        loss = make_loss(outcome.y, outcome.task.loss)
        assert isinstance(loss, ProportionalHazardsLoss)
        observed_times, hazard = loss.baseline_hazard(eta - eta.mean())
        grid = np.union1d(np.linspace(0, observed_times[-1], _BASELINE_STEP_COUNT + 1), times)
        grid_hazard = np.r_[0, hazard][np.searchsorted(observed_times, grid, "right")]
        return Predictor(score, outcome.task.link, -float(eta.mean()), grid, grid_hazard)

    def get_time_limits(
        self, outcome: SurvivalOutcome, times: Floats | None
    ) -> tuple[float, float]:
        assert times is not None
        horizon = float(times[-1])
        return horizon, max(horizon, float(outcome.time.max()))


class FineGrayFamily(CoxFamily):
    """Its hazard is the subdistribution hazard: -log(1 - cumulative incidence)."""

    tasks = (COMPETING_RISKS,)
    effect_name = "subdistribution hazard ratio"

    def make_predictor(
        self,
        score: Score,
        intercept: float | Floats,
        X: Floats,
        outcome: SurvivalOutcome,
        times: Floats | None,
    ) -> Predictor:
        """Choose the baseline under which the mean incidence in ``X`` is Aalen and Johansen's.

        Breslow's baseline misses that mean if ``score`` is shrunk or many times are tied.
        """
        assert isinstance(outcome, CompetingRisksOutcome)
        predictor = super().make_predictor(score, intercept, X, outcome, times)
        incidence = estimate_incidences(outcome, predictor.time_grid)[0]
        hazard = _solve_baseline(predictor.predict_risk(X), np.maximum(1 - incidence, MIN_SURVIVAL))
        return replace(predictor, baseline_hazard=hazard)


def _solve_baseline(eta: Floats, survival: Floats) -> Floats:
    """Solve mean(exp(-hazard * exp(eta))) = survival for each element of ``survival``.

    The logarithm of the mean is convex and decreasing, so Newton's steps rise to the root.
    """
    if len(eta) > _MAX_BASELINE_ROWS:
        eta = np.quantile(eta, (np.arange(_MAX_BASELINE_ROWS) + 0.5) / _MAX_BASELINE_ROWS)
    ratios, hazard = np.exp(eta.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)), np.zeros(len(survival))
    for _ in range(_MAX_NEWTON_STEPS):
        curves = np.exp(-np.outer(hazard, ratios))
        errors = np.log(curves.mean(axis=1) / survival)
        if errors.max() < 1e-10:
            return np.maximum.accumulate(hazard.clip(0))
        hazard += errors * curves.sum(axis=1) / (curves @ ratios)
    raise ArithmeticError(f"the baseline hazard did not converge in {_MAX_NEWTON_STEPS} steps.")


def estimate_incidences(outcome: CompetingRisksOutcome, times: Floats) -> Floats:
    """Return Aalen and Johansen's estimate for the cause of interest and the competing event."""
    observed_times, time_index, exit_counts = np.unique(
        outcome.time, return_inverse=True, return_counts=True
    )
    event_counts = [
        np.bincount(time_index, event) for event in (outcome.event, outcome.competing_event)
    ]
    hazards = np.array(event_counts) / exit_counts[::-1].cumsum()[::-1]
    survival_before = np.r_[1, np.cumprod(1 - hazards.sum(axis=0))[:-1]]
    incidences = np.pad((survival_before * hazards).cumsum(axis=1), [(0, 0), (1, 0)])
    return incidences[:, np.searchsorted(observed_times, times, "right")]


FAMILIES: tuple[Family[Any], ...] = (
    BinomialFamily(),
    MultinomialFamily(),
    CoxFamily(),
    FineGrayFamily(),
    GaussianFamily(),
)

REGRESSION_TASKS = tuple(task for family in FAMILIES for task in family.tasks)
"""The tasks that have a family."""


def get_family(task: Task) -> Family[Any]:
    return find_for_task(FAMILIES, task)

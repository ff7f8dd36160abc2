"""A fitted model as plain arrays. Prediction needs none of the libraries that fit models."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from selectbench.arrays import Floats, Ints, iter_column_blocks
from selectbench.forests.ensemble import TreeEnsemble
from selectbench.models.splines import SplineBasis

Link = Literal[
    "identity", "logit", "softmax", "probabilities", "hazard", "cause_specific", "curves"
]

# A forest can predict exactly 0 or 1, whose log odds are infinite.
_MIN_PROBABILITY = 1e-3
# Keeps exp() finite.
_MAX_LOG_HAZARD_RATIO = 500
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class LinearScore:
    """The score ``splines.expand(X) @ coef``.

    ``coef`` has a second axis if there is a linear predictor for each class or cause.
    """

    coef: Floats
    splines: SplineBasis = field(default_factory=SplineBasis)

    @property
    def coef_matrix(self) -> Floats:
        """``coef``, of shape (terms, linear predictors)."""
        return self.coef[:, None] if self.coef.ndim == 1 else self.coef

    def __call__(self, X: Floats) -> Floats:
        terms = np.asfortranarray(self.splines.expand(X))
        # Unlike BLAS, einsum gives identical rows identical sums, which preserves ties.
        return np.column_stack([np.einsum("ij,j->i", terms, coef) for coef in self.coef_matrix.T])


@dataclass(frozen=True, eq=False)
class PointsScore:
    """The score ``unit`` times the total of integer points, which starts at ``offset``.

    Attributes
    ----------
    cuts : by column, the increasing values at which each interval but the first starts.
    points : by column, those of each interval.
    """

    cuts: tuple[Floats, ...]
    points: tuple[Ints, ...]
    offset: int
    unit: float

    def compute_totals(self, X: Floats) -> Ints:
        totals = np.full(len(X), self.offset)
        for column, cuts, points in zip(X.T, self.cuts, self.points, strict=True):
            totals += points[np.searchsorted(cuts, column, "right")]
        return totals

    def __call__(self, X: Floats) -> Floats:
        return self.unit * self.compute_totals(X)[:, None].astype(float)


@dataclass(frozen=True, eq=False)
class FunctionScore:
    """The score of a plug-in. It holds code, so it cannot be saved."""

    function: Callable[[Floats], Floats]

    def __call__(self, X: Floats) -> Floats:
        scores = np.array(self.function(X.copy()), float)  # The function may modify X.
        if not np.isfinite(scores).all():
            raise ValueError("the plug-in predicted a value that is NaN or infinite.")
        return scores


Score = LinearScore | TreeEnsemble | PointsScore | FunctionScore


@dataclass(frozen=True, eq=False)
class Predictor:
    """Predicts from the encoded matrix.

    Attributes
    ----------
    link : the meaning of ``score + intercept``. ``identity``: the prediction. ``logit``: its log
        odds. ``softmax``: each class's log probability, up to a constant. ``probabilities``: each
        class's probability. ``hazard``: the log hazard ratio against ``baseline_hazard``.
        ``cause_specific``: that ratio for the cause of interest and for the competing event.
        ``curves``: a risk score, followed by the curve's value at each time of ``time_grid``.
    intercept : a number, or one for each linear predictor.
    time_grid : increasing times, for the links ``hazard``, ``cause_specific`` and ``curves``.
    baseline_hazard : the cumulative hazard on ``time_grid`` at a linear predictor of 0. Under
        ``cause_specific`` its shape is (2, times).
    horizon : under ``cause_specific``, the time at which the cumulative incidence is the risk.

    A curve is the probability of not having had the event of interest: the survival function or,
    with competing risks, one minus the cumulative incidence.
    """

    score: Score
    link: Link
    intercept: float | Floats = 0.0
    time_grid: Floats = field(default_factory=lambda: np.empty(0))
    baseline_hazard: Floats = field(default_factory=lambda: np.empty(0))
    horizon: float | None = None

    def predict_risk(self, X: Floats) -> Floats:
        return self._compute_risk(self.score(X))

    def apply_link(self, scores: Floats, times: Floats | None) -> tuple[Floats, Floats | None]:
        """Return the ``risk`` and ``curves`` arguments of ``Task.make_prediction``.

        ``scores`` is the output of ``score``, which excludes ``intercept``.
        Curves are interpolated linearly on ``time_grid``, and are constant after its last time.
        """
        risk = self._compute_risk(scores)
        match self.link:
            case "identity" | "logit" | "softmax" | "probabilities":
                return risk, None
            case "hazard":
                hazard = self.baseline_hazard @ self._compute_interpolation_weights(times)
                return risk, np.exp(-np.outer(_compute_hazard_ratio(risk), hazard))
            case "cause_specific":
                return risk, 1 - self._compute_incidence(scores, times)
            case "curves":
                incidence = (1 - scores[:, 1:]) @ self._compute_interpolation_weights(times)
                return risk, np.clip(1 - incidence, 0, 1)

    def _compute_risk(self, scores: Floats) -> Floats:
        match self.link:
            case "identity" | "hazard" | "curves":
                return scores[:, 0] + self.intercept
            case "logit":
                return expit(scores[:, 0] + self.intercept)
            case "softmax":
                eta = scores + self.intercept
                return np.exp(eta - np.logaddexp.reduce(eta, axis=1, keepdims=True))
            case "probabilities":
                return scores / scores.sum(axis=1, keepdims=True)  # Rounding can exceed 1.
            case "cause_specific":
                return self._compute_incidence(scores, np.array([self.horizon]))[:, 0]

    def _compute_incidence(self, scores: Floats, times: Floats | None) -> Floats:
        """Return the first cause's cumulative incidence, of shape (rows, times).

        Within a step of ``time_grid`` the two hazards are in a constant ratio, so the integral is
        exact, and the two causes' incidences never sum to more than 1.
        """
        weights = self._compute_interpolation_weights(times)
        step_count = int(np.flatnonzero(weights.any(axis=1)).max(initial=0)) + 1
        increments = np.diff(self.baseline_hazard[:, :step_count], prepend=0)
        hazard_ratios = _compute_hazard_ratio(scores + self.intercept)
        incidence = np.empty((len(scores), weights.shape[1]))
        for rows in iter_column_blocks((step_count, len(scores)), _BLOCK_CELLS):
            hazard = np.outer(hazard_ratios[rows, 0], increments[0])
            total_hazard = hazard + np.outer(hazard_ratios[rows, 1], increments[1])
            event_probability = np.diff(-np.expm1(-total_hazard.cumsum(axis=1)), prepend=0)
            fraction = hazard / np.where(total_hazard > 0, total_hazard, 1)
            incidence[rows] = (event_probability * fraction).cumsum(axis=1) @ weights[:step_count]
        return incidence.clip(0, 1)

    def _compute_interpolation_weights(self, times: Floats | None) -> Floats:
        """Return weights of shape (grid, times) for a function that is 0 at time 0."""
        assert times is not None
        grid = self.time_grid
        origin_count = int(grid[0] > 0)
        knots = np.r_[np.zeros(origin_count), grid]
        fractional_index = np.interp(times, knots, np.arange(len(knots))) - origin_count
        return np.maximum(1 - np.abs(np.arange(len(grid))[:, None] - fractional_index), 0)


def _compute_hazard_ratio(eta: Floats) -> Floats:
    return np.exp(np.minimum(eta, _MAX_LOG_HAZARD_RATIO))


def expit(log_odds: Floats) -> Floats:
    """Equal ``scipy.special.expit``, whose import would slow every train job and ``predict``."""
    return np.exp(-np.logaddexp(0, -log_odds))


def compute_log_odds(probability: Floats) -> Floats:
    """Return the logit of ``probability``, rescaled to [0.001, 0.999] so that it is finite."""
    rescaled = _MIN_PROBABILITY + (1 - 2 * _MIN_PROBABILITY) * probability
    return np.log(rescaled / (1 - rescaled))

"""The model ``points``: a regression whose effects are rounded to integer points.

Each numeric variable is cut at round numbers. A point is worth the same in every variable, and the
intercept or baseline hazard is estimated again for the rounded score.
"""

from dataclasses import replace

import numpy as np
from pydantic import Field

from selectbench import references
from selectbench.arrays import Floats
from selectbench.descriptions import Clause, ComponentDescription
from selectbench.models.base import FitResult, ModelSpec
from selectbench.models.fine_gray import FINE_GRAY
from selectbench.models.linear import (
    COX,
    LINEAR,
    LOGISTIC,
    RegressionOptions,
    fit_regression,
)
from selectbench.models.predictor import LinearScore, PointsScore
from selectbench.models.splines import compute_spline_terms
from selectbench.models.training_set import TrainingSet
from selectbench.solver import make_loss
from selectbench.tasks import BINARY, COMPETING_RISKS, CONTINUOUS, SURVIVAL, Task, find_for_task

# A column with at most this many distinct values is cut at each.
_MAX_DISCRETE_VALUES = 12
_CUT_QUANTILES = np.linspace(0, 1, 101)
_MIN_STEPS_PER_INTERQUARTILE_RANGE = 4


class PointsOptions(RegressionOptions):
    max_points: int = Field(default=10, ge=1, le=100)


def fit_points(data: TrainingSet, options: PointsOptions) -> FitResult:
    """Round the task's regression so that its strongest variable spans ``options.max_points``."""
    regression = fit_regression(data, options)
    linear_score, encoder = regression.predictor.score, data.encoder
    assert isinstance(linear_score, LinearScore)
    cuts = list(map(_find_cuts, data.X.T, encoder.mean, encoder.scale, strict=True))
    effects = _compute_interval_effects(data.X, linear_score, cuts)
    variable_starts = np.flatnonzero(np.r_[True, encoder.variable[1:] != encoder.variable[:-1]])
    minima = np.minimum.reduceat([values.min() for values in effects], variable_starts)
    maxima = np.maximum.reduceat([values.max() for values in effects], variable_starts)
    unit = float((maxima - minima).max() / options.max_points) or 1.0
    points = [np.rint(values / unit).astype(np.intp) for values in effects]
    score = PointsScore(
        cuts=tuple(cut[np.diff(values) != 0] for cut, values in zip(cuts, points, strict=True)),
        points=tuple(values[np.r_[True, np.diff(values) != 0]] for values in points),
        offset=-int(np.rint(minima / unit).sum()),
        unit=unit,
    )
    loss = make_loss(data.outcome.y, data.outcome.task.loss, offset=score(data.X)[:, 0])
    predictor = data.make_predictor(score, float(loss.compute_null_intercept()))
    return replace(regression, predictor=predictor, covariance=None)


def _find_cuts(column: Floats, mean: float, scale: float) -> Floats:
    """Return z-scored cut points, between any two of which ``column`` has a value."""
    distinct_values = np.unique(column)
    if len(distinct_values) <= _MAX_DISCRETE_VALUES:
        return distinct_values[1:]
    spread = np.ptp(np.quantile(column, [0.25, 0.75])) or 1.0
    max_step = spread * scale / _MIN_STEPS_PER_INTERQUARTILE_RANGE
    exponent = int(np.floor(np.log10(max_step)))
    digit = max((digit for digit in (2, 5) if digit * 10.0**exponent <= max_step), default=1)
    multiples = np.rint(
        (mean + scale * np.quantile(column, _CUT_QUANTILES)) / digit / 10.0**exponent
    )
    # Parsed as a cell is and z-scored as the encoder does, a cut equals the same value in a table.
    values = np.array([float(f"{digit * int(k)}e{exponent}") for k in np.unique(multiples)])
    cuts = (values - mean) / scale
    ranks, first_indices = np.unique(np.searchsorted(distinct_values, cuts), return_index=True)
    return cuts[first_indices[(ranks > 0) & (ranks < len(distinct_values))]]


def _compute_interval_effects(X: Floats, score: LinearScore, cuts: list[Floats]) -> list[Floats]:
    """Return, by column, the mean of its term in each interval, minus that in the first."""
    effects, positions = [], score.splines.locate_terms(X.shape[1])
    for j, column in enumerate(X.T):
        term = column * score.coef[j]
        if j in positions:
            term += compute_spline_terms(column, score.splines.knots[j]) @ score.coef[positions[j]]
        interval_index = np.searchsorted(cuts[j], column, "right")
        means = np.bincount(interval_index, term) / np.bincount(interval_index)
        effects.append(means - means[0])
    return effects


def describe_points(options: PointsOptions, task: Task) -> ComponentDescription:
    regression = find_for_task((LOGISTIC, COX, FINE_GRAY, LINEAR), task).describe(options, task)
    text = f"rounded so that the strongest variable spanned {options.max_points} points"
    return ComponentDescription(
        f"a points score from {regression.name}",
        regression.references,
        (*regression.clauses, Clause(text, (references.POINTS,))),
        options.list_configured("trials", "splines", "max_points"),
    )


POINTS = ModelSpec(
    name="points",
    display_name="a points score",
    tasks=(BINARY, SURVIVAL, COMPETING_RISKS, CONTINUOUS),
    options_type=PointsOptions,
    seed_name="linear",
    fit=fit_points,
    describe=describe_points,
)

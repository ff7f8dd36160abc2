"""Recalibration of a saved model to new patients: a new intercept, and one factor on its score."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from selectbench.arrays import Floats, Ints
from selectbench.cohort.model import Patients
from selectbench.errors import InputError
from selectbench.forests.ensemble import TreeEnsemble
from selectbench.models.calibration import PlattScaling
from selectbench.models.families import get_family
from selectbench.models.pipeline import Pipeline
from selectbench.models.predictor import LinearScore, PointsScore, Score, compute_log_odds
from selectbench.models.saved import SavedModel
from selectbench.solver import fit_model
from selectbench.tasks import CompetingRisksOutcome, Outcome
from selectbench.tasks.competing_risks import CAUSE_OF_INTEREST, COMPETING_EVENT

MIN_INFORMATION = 10
"""The fewest events, or rows of a continuous outcome, from which a model is recalibrated."""

# A slope outside this range means no association, or a separated outcome.
_MIN_SLOPE, _MAX_SLOPE = 0.01, 20.0


class Recalibration(NamedTuple):
    """The new ``model``, and the factor on its score: one per cause, or else one in all."""

    model: SavedModel
    slopes: tuple[float, ...]


def recalibrate_model(
    model: SavedModel, patients: Patients, times: Floats | None, fits_slope: bool
) -> Recalibration:
    """Estimate the intercept or baseline hazard again and, with ``fits_slope``, rescale the score.

    ``times`` are those of the curves. The last one becomes the new model's horizon.
    """
    pipeline, outcome = model.pipeline, patients.outcome
    _check_information(outcome)
    X = pipeline.preprocessor.transform(patients.predictors)
    fits_slope &= bool(np.ptp(pipeline.predictor.score(X), axis=0).any())
    if pipeline.task.uses_threshold:
        new_pipeline, slopes = _recalibrate_probability(pipeline, X, outcome, fits_slope)
    elif pipeline.predictor.link == "softmax":
        new_pipeline, slopes = _recalibrate_classes(pipeline, X, outcome, fits_slope)
    elif pipeline.predictor.link in ("identity", "hazard"):
        new_pipeline, slopes = _recalibrate_score(pipeline, X, outcome, times, fits_slope)
    elif pipeline.predictor.link == "cause_specific":
        new_pipeline, slopes = _recalibrate_causes(pipeline, X, outcome, times, fits_slope)
    else:
        raise InputError(
            f"--recalibrate: the {pipeline.task.name} model {model.model_label!r} averages its "
            "trees' probabilities, so it has no intercept or slope. Leave the option out."
        )
    horizon, follow_up = get_family(pipeline.task).get_time_limits(outcome, times)
    label = f"{model.model_label.removesuffix(' (recalibrated)')} (recalibrated)"
    new_model = replace(
        model, pipeline=new_pipeline, model_label=label, horizon=horizon, follow_up=follow_up
    )
    return Recalibration(new_model, slopes)


def _check_information(outcome: Outcome) -> None:
    if outcome.information < MIN_INFORMATION:
        raise InputError(
            f"--recalibrate needs at least {MIN_INFORMATION} {outcome.task.information_unit}, and "
            f"the table has {outcome.information}. Leave the option out."
        )


def _check_slope(slope: float, converged: bool) -> float:
    if not (converged and _MIN_SLOPE <= slope <= _MAX_SLOPE):
        raise InputError(
            f"--recalibrate: the slope is {slope:.3g}, and must converge within [{_MIN_SLOPE:g}, "
            f"{_MAX_SLOPE:g}]. The model does not rank these patients, or separates them "
            "completely. Check the outcome's coding, or use '--recalibrate intercept'."
        )
    return slope


def _recalibrate_probability(
    pipeline: Pipeline, X: Floats, outcome: Outcome, fits_slope: bool
) -> tuple[Pipeline, tuple[float, ...]]:
    """Replace the Platt curve, which applies to any binary model."""
    old_slope = pipeline.calibration.slope if pipeline.calibration else 1.0
    log_odds = old_slope * compute_log_odds(pipeline.predictor.predict_risk(X))
    slope, intercepts = _fit_softmax(np.outer(log_odds, [0, 1]), outcome.strata, fits_slope)
    calibration = PlattScaling(old_slope * slope, float(intercepts[1] - intercepts[0]))
    return replace(pipeline, calibration=calibration), (slope,)


def _recalibrate_classes(
    pipeline: Pipeline, X: Floats, outcome: Outcome, fits_slope: bool
) -> tuple[Pipeline, tuple[float, ...]]:
    predictor = pipeline.predictor
    slope, intercepts = _fit_softmax(predictor.score(X), outcome.strata, fits_slope)
    predictor = replace(predictor, score=_scale_score(predictor.score, slope), intercept=intercepts)
    return replace(pipeline, predictor=predictor), (slope,)


def _fit_softmax(scores: Floats, classes: Ints, fits_slope: bool) -> tuple[float, Floats]:
    """Return the maximum-likelihood slope that all classes share, and each class's intercept."""
    means, target = scores.mean(axis=0), np.eye(scores.shape[1])[classes]
    centred = scores - means

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        log_probabilities = log_softmax(parameters[0] * centred + parameters[1:], axis=1)
        residuals = np.exp(log_probabilities) - target
        gradient = np.r_[(residuals * centred).sum(), residuals.sum(axis=0)]
        return -(target * log_probabilities).sum() / len(target), gradient / len(target)

    slope_bounds = (None, 2 * _MAX_SLOPE) if fits_slope else (1, 1)
    result = minimize(
        compute_loss,
        np.r_[1, np.log(target.mean(axis=0))],
        jac=True,
        bounds=[slope_bounds, *[(None, None)] * len(means)],
        options={"gtol": 1e-9, "ftol": 0},
    )
    gradient = result.jac if fits_slope else result.jac[1:]
    slope = _check_slope(float(result.x[0]), np.abs(gradient).max() < 1e-6)
    return slope, result.x[1:] - slope * means


def _fit_slope(scores: Floats, outcome: Outcome, allows_zero: bool = False) -> float:
    fit = fit_model((scores - scores.mean())[:, None], outcome.y, loss=outcome.task.loss)
    if allows_zero and fit.coef[0] < _MIN_SLOPE:
        return 0.0
    return _check_slope(float(fit.coef[0]), fit.converged)


def _recalibrate_score(
    pipeline: Pipeline, X: Floats, outcome: Outcome, times: Floats | None, fits_slope: bool
) -> tuple[Pipeline, tuple[float, ...]]:
    """Each patient keeps their risk group."""
    old, family = pipeline.predictor, get_family(pipeline.task)
    scores = old.score(X)[:, 0]
    slope = _fit_slope(scores, outcome) if fits_slope else 1.0
    intercept = family.fit_null_intercept(outcome) - slope * scores.mean()
    new = family.make_predictor(_scale_score(old.score, slope), intercept, X, outcome, times)
    cuts = tuple(
        float(slope * (cut - old.intercept) + new.intercept) for cut in pipeline.cut_points
    )
    return replace(pipeline, predictor=new, cut_points=cuts), (slope,)


def _recalibrate_causes(
    pipeline: Pipeline, X: Floats, outcome: Outcome, times: Floats | None, fits_slope: bool
) -> tuple[Pipeline, tuple[float, ...]]:
    """Recalibrate each cause's Cox model. Risk groups are cut at the new patients' quantiles."""
    old = pipeline.predictor
    assert isinstance(outcome, CompetingRisksOutcome)
    assert isinstance(old.score, LinearScore)
    assert times is not None
    slopes, predictors = [], []
    for cause, coef in zip((CAUSE_OF_INTEREST, COMPETING_EVENT), old.score.coef.T, strict=True):
        cause_outcome = outcome.to_cause_specific(cause)
        _check_information(cause_outcome)
        scores = replace(old.score, coef=coef)(X)[:, 0]
        # A useful model need not rank the competing event, whose slope is then 0.
        allows_zero = cause == COMPETING_EVENT
        is_fitted = fits_slope and coef.any()
        slopes.append(_fit_slope(scores, cause_outcome, allows_zero) if is_fitted else 1.0)
        score, family = replace(old.score, coef=slopes[-1] * coef), get_family(cause_outcome.task)
        predictors.append(family.make_predictor(score, 0.0, X, cause_outcome, times))
    new = replace(
        old,
        score=replace(old.score, coef=old.score.coef * slopes),
        intercept=np.array([predictor.intercept for predictor in predictors]),
        time_grid=predictors[0].time_grid,
        baseline_hazard=np.array([predictor.baseline_hazard for predictor in predictors]),
        horizon=float(times[-1]),
    )
    fractions = np.linspace(0, 1, len(pipeline.cut_points) + 2)[1:-1]
    cuts = tuple(np.quantile(new.predict_risk(X), fractions).tolist())
    return replace(pipeline, predictor=new, cut_points=cuts), tuple(slopes)


def _scale_score(score: Score, slope: float) -> Score:
    match score:
        case LinearScore():
            return replace(score, coef=slope * score.coef)
        case TreeEnsemble():
            return replace(score, values=slope * score.values)
        case PointsScore():
            return replace(score, unit=slope * score.unit)
    raise TypeError(f"a saved model cannot have a score of type {type(score).__name__}")

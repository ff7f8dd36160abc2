"""Linear discriminant analysis, through its identity with least squares on the class indicators.

The discriminants are the least-squares fits divided by their residual covariance (Hastie, Buja and
Tibshirani's optimal scoring), so LDA shares the linear models' handling of collinear and wide data.
"""

from functools import partial

import numpy as np

from selectbench.arrays import Floats
from selectbench.models.base import FitResult, Hyperparameters, ModelSpec
from selectbench.models.predictor import LinearScore
from selectbench.models.ridge import (
    RidgeFit,
    RidgeOptions,
    describe_ridge_model,
    fit_ridge,
    get_shrinkage_notes,
)
from selectbench.models.training_set import TrainingSet
from selectbench.solver import SquaredLoss
from selectbench.tasks import BINARY, MULTICLASS

# As a fraction of the variance. It keeps the discriminants of separated classes finite.
_MIN_RESIDUAL_VARIANCE = 1e-6


def fit_lda(data: TrainingSet, options: RidgeOptions) -> FitResult:
    """Fit Gaussian classes with a pooled covariance, and the class proportions as priors."""
    classes, labels = data.outcome.strata, data.outcome.class_labels
    indicators = np.eye(classes.max() + 1)[classes]
    fits = [fit_ridge(data, SquaredLoss(indicator.copy()), options) for indicator in indicators.T]
    coef, intercept = _compute_discriminants(data.X, indicators, fits, options)
    hyperparameters: Hyperparameters
    if labels:
        predictor = data.make_predictor(LinearScore(coef), intercept)
        hyperparameters = {
            f"{name}_{label}": value
            for label, fit in zip(labels, fits, strict=True)
            for name, value in fit.hyperparameters.items()
        }
    else:  # The one linear predictor is the log odds of the second class.
        score = LinearScore(coef[:, 1] - coef[:, 0])
        predictor = data.make_predictor(score, float(intercept[1] - intercept[0]))
        hyperparameters = fits[1].hyperparameters
    is_converged = all(fit.model.converged for fit in fits)
    return FitResult(
        predictor, hyperparameters, is_converged, get_shrinkage_notes(fits[0], options)
    )


def _compute_discriminants(
    X: Floats, indicators: Floats, fits: list[RidgeFit], options: RidgeOptions
) -> tuple[Floats, Floats]:
    """Return each class's coefficients and intercept, from the ``fits`` of its indicator."""
    coef = np.column_stack([fit.coef for fit in fits])
    intercept = np.array([fit.model.intercept for fit in fits])
    residuals, priors = indicators - X @ coef - intercept, indicators.mean(axis=0)
    if fits[0].tuned_ridge or options.ridge:
        # Generalised cross-validation, since a wide fit's residuals underestimate the variance.
        residuals /= 1 - np.array([fit.degrees_of_freedom + 1 for fit in fits]) / len(X)
    # K - 1 scores for each class, which over the rows are centred, uncorrelated and of variance 1.
    sqrt_priors = np.sqrt(priors)[:, None]
    scores = np.linalg.qr(sqrt_priors, mode="complete").Q[:, 1:] / sqrt_priors
    variances, rotation = np.linalg.eigh(scores.T @ (residuals.T @ residuals / len(X)) @ scores)
    variances, scores = variances.clip(_MIN_RESIDUAL_VARIANCE, 1), scores @ rotation
    to_classes = scores / variances @ scores.T
    offsets = np.log(priors) - scores**2 @ (1 / variances - 1) / 2
    return coef @ to_classes, intercept @ to_classes + offsets


LDA = ModelSpec(
    name="lda",
    display_name="LDA",
    tasks=(BINARY, MULTICLASS),
    options_type=RidgeOptions,
    seed_name="lda",
    fit=fit_lda,
    describe=partial(describe_ridge_model, "linear discriminant analysis", ()),
)

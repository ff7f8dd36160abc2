"""Unpenalised or ridged fits of a few columns, by Newton's method."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from selectbench.arrays import Floats
from selectbench.solver.losses import Loss, SquaredLoss, make_loss
from selectbench.solver.losses.base import Intercept
from selectbench.solver.newton import (
    MIN_RIDGE,
    compute_objective,
    constrain_class_sums,
    minimise_by_newton,
)
from selectbench.solver.validation import as_matrix, require_finite, require_non_negative


@dataclass(frozen=True)
class Model:
    """A fitted linear predictor, `X @ coef + intercept`.

    Attributes
    ----------
    coef : ndarray of shape (p,)
        For multinomial loss it is (p, K) and `intercept` is (K,), both centred over classes.
    value : float
        The loss over n, without the ridge.
    hessian : ndarray of shape (coef.size, coef.size)
        Of loss / n plus the ridge, in the flattened `coef`, with the intercept profiled out.
    dispersion : float
        The residual variance for squared loss (NaN with no residual degrees of freedom), else 1.
    score_covariance : ndarray of the shape of `hessian`, or None
        For Fine-Gray loss, the covariance of a row's score, plus the ridge.
    """

    coef: Floats
    intercept: Intercept
    value: float
    hessian: Floats
    converged: bool
    n: int
    dispersion: float
    score_covariance: Floats | None = None

    @property
    def covariance(self) -> Floats:
        """The covariance of the flattened `coef`: a sandwich if there is a `score_covariance`."""
        scales = np.outer(*2 * [np.sqrt(np.diag(self.hessian))])
        inverse = np.linalg.inv(constrain_class_sums(self.hessian, self.coef.shape) / scales)
        if self.score_covariance is not None:
            inverse = inverse @ (self.score_covariance / scales) @ inverse
        covariance = inverse * self.dispersion / self.n / scales
        if self.coef.ndim == 1:
            return covariance
        blocks = covariance.reshape(2 * self.coef.shape)
        return (blocks - blocks.mean(axis=1, keepdims=True)).reshape(covariance.shape)

    @property
    def standard_errors(self) -> Floats:
        """Wald standard errors of `coef`; huge for a column that the data cannot determine."""
        return np.sqrt(np.diag(self.covariance)).reshape(self.coef.shape)


def fit_model(
    X: ArrayLike,
    y: ArrayLike | Loss,
    *,
    ridge: ArrayLike = 0.0,
    loss: str | None = None,
    intercept: bool = True,
    ties: str = "efron",
    start: ArrayLike | Model | None = None,
) -> Model:
    """Minimise loss / n + ridge / 2 * |coef|^2. The fit is finite for separated or collinear data.

    Parameters
    ----------
    X : array of shape (n, p)
        Used as given; p may be zero. Time grows as n p^2 + p^3.
    y : array of shape (n,), or Loss
        With `loss` and `ties`, as in `make_loss`, which also takes offsets and strata.
    ridge : float or array of shape (p,)
    intercept : bool
        Whether to fit an unpenalised intercept. Cox and Fine-Gray models have none.
    start : array of the shape of `coef`, or Model, optional
        Coefficients to start from, or an earlier fit of the same columns.
    """
    loss_function = y if isinstance(y, Loss) else make_loss(y, loss, ties)
    loss_function.require_fittable()
    matrix = require_finite(as_matrix(X, loss_function.n), "X")
    n, p = matrix.shape
    intercept_count = int(intercept and loss_function.has_intercept)
    design, mean, scale = _make_design_matrix(
        matrix, intercept_count, bool(intercept_count) or not loss_function.has_intercept
    )
    ridges = np.zeros(intercept_count + p)
    ridges[intercept_count:] = require_non_negative(ridge, "ridge") / scale**2 + MIN_RIDGE
    predictor_shape = loss_function.predictor_shape
    predictor_size = math.prod(predictor_shape)
    coef_scale = np.repeat(scale, predictor_size).reshape(p, *predictor_shape)
    null_theta = np.zeros((intercept_count + p, *predictor_shape))
    null_theta[:intercept_count] = null_intercept = loss_function.compute_null_intercept()
    starts = [null_theta]
    if start is not None:
        start_theta = null_theta.copy()
        start_theta[intercept_count:] = (
            start.coef if isinstance(start, Model) else np.asarray(start)
        ) * coef_scale
        if isinstance(start, Model):
            start_theta[:intercept_count] = start.intercept + mean @ start.coef
        starts.append(_centre_over_classes(start_theta))
    theta = min(
        starts, key=lambda point: compute_objective(loss_function, design @ point, ridges, point)
    )
    null_value = float(loss_function.value(np.full((n, *predictor_shape), null_intercept)))
    theta, hessian, converged = minimise_by_newton(
        loss_function, design, ridges, theta, 1e-20 * null_value
    )
    theta = _centre_over_classes(theta)
    if intercept_count:
        hessian = _profile_intercept(hessian, predictor_shape)
    eta, scales = design @ theta, np.outer(coef_scale, coef_scale)
    coef, value = theta[intercept_count:] / coef_scale, float(loss_function.value(eta))
    dispersion = 1.0
    if isinstance(loss_function, SquaredLoss):
        dispersion = (
            2 * n * value / (n - p - intercept_count) if n > p + intercept_count else np.nan
        )
    if (score_covariance := loss_function.compute_score_covariance(design, eta)) is not None:
        score_covariance = (score_covariance + np.diag(ridges)) * scales
    fitted_intercept = theta[0] - mean @ coef if intercept_count else np.zeros(predictor_shape)
    return Model(
        coef,
        fitted_intercept if predictor_shape else float(fitted_intercept),
        value,
        hessian * scales,
        converged,
        n,
        dispersion,
        score_covariance,
    )


def _centre_over_classes(theta: Floats) -> Floats:
    return theta if theta.ndim == 1 else theta - theta.mean(axis=1, keepdims=True)


def _profile_intercept(hessian: Floats, predictor_shape: tuple[int, ...]) -> Floats:
    """Return the Schur complement of the intercept's leading block of `hessian`."""
    size = math.prod(predictor_shape)
    leading_block = constrain_class_sums(hessian[:size, :size], (1, *predictor_shape))
    cross_block = hessian[:size, size:]
    return hessian[size:, size:] - cross_block.T @ np.linalg.solve(leading_block, cross_block)


def _make_design_matrix(
    X: Floats, intercept_count: int, centre: bool
) -> tuple[Floats, Floats, Floats]:
    """Return `intercept_count` columns of ones followed by the scaled X, its means and scales."""
    design = np.ones((len(X), intercept_count + X.shape[1]))
    columns = design[:, intercept_count:]
    # Subtracting the first row makes a constant column exactly zero.
    np.subtract(X, X[0] * centre, out=columns)
    shifted_mean = columns.mean(axis=0) * centre
    columns -= shifted_mean
    scale = np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(X))
    scale[scale == 0] = 1.0
    columns /= scale
    return design, X[0] * centre + shifted_mean, scale

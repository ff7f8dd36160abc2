"""Newton's method for a loss plus a ridge."""

import math
from typing import TYPE_CHECKING

import numpy as np

from selectbench.arrays import Floats

if TYPE_CHECKING:
    from selectbench.solver.losses import Loss

# On unit-variance columns. It keeps separated and collinear fits finite and unique, and moves
# other fits in about their ninth digit.
MIN_RIDGE = 1e-10
_MAX_STEPS = 200
# Above this n p^2, a Hessian costs so many gradients that BFGS updates replace most of them.
_EXPENSIVE_HESSIAN_COST = 1e7


def compute_objective(loss: Loss, eta: Floats, ridges: Floats, theta: Floats) -> float:
    """Return the loss at `eta` plus the ridge of `theta`."""
    return float(loss.value(eta) + (ridges @ theta**2).sum() / 2)


def constrain_class_sums(hessian: Floats, coef_shape: tuple[int, ...]) -> Floats:
    """Return `hessian` with curvature added along the sum over classes of each coefficient row.

    Multinomial loss is constant in those directions. The result is invertible, and acts as
    `hessian` does on coefficients that are centred over classes.
    """
    if len(coef_shape) == 1:
        return hessian
    curvature = np.diag(hessian).reshape(coef_shape).mean(axis=1)
    return hessian + np.kron(np.diag(curvature), np.full(2 * coef_shape[1:], 1 / coef_shape[1]))


def minimise_by_newton(
    loss: Loss, X: Floats, ridges: Floats, theta: Floats, absolute_tol: float
) -> tuple[Floats, Floats, bool]:
    """Return the minimiser, the exact Hessian there, and whether the steps became negligible.

    `theta` has one row for each column of X, as `ridges` has one value. The Hessian is of the
    flattened `theta`.
    """
    theta_ridges = np.repeat(ridges, math.prod(loss.predictor_shape))

    def compute_gradient(eta: Floats, theta: Floats) -> Floats:
        return (X.T @ loss.gradient(eta)).ravel() + theta_ridges * theta.ravel()

    is_hessian_expensive = X.size * X.shape[1] > _EXPENSIVE_HESSIAN_COST
    eta = X @ theta
    value = compute_objective(loss, eta, ridges, theta)
    gradient = compute_gradient(eta, theta)
    is_hessian_exact, previous_decrease = True, np.inf
    for _ in range(_MAX_STEPS):
        if is_hessian_exact:
            hessian = loss.hessian(X, eta) + np.diag(theta_ridges)
        flat_step = np.linalg.solve(constrain_class_sums(hessian, theta.shape), -gradient)
        decrease, step = -float(gradient @ flat_step), flat_step.reshape(theta.shape)
        if decrease <= 1e-15 * value + absolute_tol:
            if is_hessian_exact:
                return theta + step, hessian, True
            is_hessian_exact = True
            continue
        eta_step, rounding_error = X @ step, 1e-14 * (value + np.abs(eta).max())
        for step_length in 0.5 ** np.arange(50):
            trial_value = compute_objective(
                loss, eta + step_length * eta_step, ridges, theta + step_length * step
            )
            if trial_value <= value - 1e-4 * step_length * decrease + rounding_error:
                break
        theta, eta, value = theta + step_length * step, eta + step_length * eta_step, trial_value
        previous_gradient, gradient = gradient, compute_gradient(eta, theta)
        gradient_change = gradient - previous_gradient
        is_hessian_exact = not (
            is_hessian_expensive
            and decrease < previous_decrease / 4
            and gradient_change @ flat_step > 0
        )
        previous_decrease = decrease
        if not is_hessian_exact:
            hessian += np.outer(gradient_change, gradient_change) / (
                step_length * gradient_change @ flat_step
            )
            hessian -= np.outer(previous_gradient, previous_gradient) / decrease
    return theta, hessian, False

"""A regression with a Gaussian prior whose variance components are estimated from the data.

    eta = offset + basis @ theta,    theta ~ N(0, dispersion * (fixed + sum_g tau_g kernel_g))

Each iteration takes a Newton step in theta, and an average-information step in log tau on the
Laplace approximation to the marginal likelihood (Gilmour, Thompson and Cullis, 1995). The outcome
enters only through the value, gradient and Hessian of a `Loss`.
"""

from dataclasses import dataclass

import numpy as np

from selectbench.arrays import Floats
from selectbench.solver import Loss, SquaredLoss

# log tau_g is normal a priori. The medians sum to a variance of the linear predictor, in units of
# the dispersion. Without this prior, tau jumps between 0 and large values in small samples.
PRIOR_MEDIAN_VARIANCE = 2.0
PRIOR_LOG_SD = 1.5
_MAX_ITERATIONS = 60
_MAX_LOG_STEP = 1.5
_TOLERANCE = 0.02
_MAX_DRIFT = 0.05


@dataclass(frozen=True, eq=False)
class LatentModel:
    """The terms of the model above.

    Attributes
    ----------
    basis : of shape (n, m).
    fixed : of shape (m, m), the prior covariance of the unpenalised terms.
    kernels : each of shape (m, m), and scaled so that it gives eta a mean variance of 1.
    row_weight : the power of the likelihood; below 1 if patients have several rows.
    """

    loss: Loss
    basis: Floats
    fixed: Floats
    kernels: tuple[Floats, ...]
    row_weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Posterior:
    """The Laplace approximation at the mode. Derivatives are of the log-likelihood in theta.

    Attributes
    ----------
    variances : tau.
    score : the gradient.
    information : minus the Hessian.
    score_covariance : the marginal covariance of `score`, divided by `dispersion`.
    covariance : the posterior covariance of theta, divided by `dispersion`.
    """

    theta: Floats
    variances: Floats
    dispersion: float
    score: Floats
    information: Floats
    score_covariance: Floats
    covariance: Floats
    converged: bool


def fit_posterior(model: LatentModel, start: Posterior | None = None) -> Posterior:
    """Return the posterior. `start` is that of a model that differs only in `fixed`."""
    loss, basis = model.loss, model.basis
    sample_size, identity = loss.n * model.row_weight, np.eye(basis.shape[1])
    prior_mean = np.log(PRIOR_MEDIAN_VARIANCE / max(len(model.kernels), 1))
    theta, log_variances = np.zeros(len(identity)), np.full(len(model.kernels), prior_mean)
    drift = np.inf  # The mean change in eta since `information` was computed.
    if start is not None:
        theta, log_variances = start.theta, np.log(start.variances)
        information, drift = start.information, 0.0
    log_step = np.zeros_like(log_variances)
    for _ in range(_MAX_ITERATIONS):
        log_variances += log_step
        variances, eta = np.exp(log_variances), loss.compute_null_intercept() + basis @ theta
        prior = model.fixed + sum(map(np.multiply, variances, model.kernels, strict=True))
        gradient = loss.gradient(eta)
        if drift > _MAX_DRIFT:
            information, drift = sample_size * loss.hessian(basis, eta), 0.0
        inverse = np.linalg.inv(identity + information @ prior)
        score = inverse @ (information @ theta - sample_size * (gradient @ basis))
        score_covariance = inverse @ information
        mode = prior @ score
        eta_step = basis @ (mode - theta)
        dispersion = _estimate_dispersion(loss, eta + eta_step, float(score @ mode) / sample_size)
        log_step = _compute_log_variance_step(
            model, variances, log_variances - prior_mean, score / dispersion**0.5, score_covariance
        )
        converged = max(np.abs(log_step).max(initial=0), np.abs(eta_step).mean()) < _TOLERANCE
        if converged:
            break
        drift += np.abs(eta_step).mean()
        curvature = float((mode - theta) @ information @ (mode - theta)) / sample_size
        theta = theta + _backtrack(loss, eta, eta_step, gradient, curvature) * (mode - theta)
    return Posterior(
        mode,
        variances,
        dispersion,
        score,
        information,
        score_covariance,
        prior @ inverse,
        bool(converged),
    )


def _has_dispersion(loss: Loss) -> bool:
    return isinstance(loss, SquaredLoss)


def _estimate_dispersion(loss: Loss, eta: Floats, penalty: float) -> float:
    """Return the residual variance that maximises the marginal likelihood, or 1 if it has none."""
    return max(2 * float(loss.value(eta)) + penalty, 1e-12) if _has_dispersion(loss) else 1.0


def _compute_log_variance_step(
    model: LatentModel,
    variances: Floats,
    prior_deviation: Floats,
    score: Floats,
    score_covariance: Floats,
) -> Floats:
    """Return the average-information step in log tau. `score` has unit dispersion."""
    if not model.kernels:
        return np.zeros(0)
    effects = variances[:, None] * np.array([kernel @ score for kernel in model.kernels])
    norms = effects @ score
    degrees_of_freedom = variances * [np.vdot(kernel, score_covariance) for kernel in model.kernels]
    gradient = (norms - degrees_of_freedom) / 2 - prior_deviation / PRIOR_LOG_SD**2
    information = effects @ score_covariance @ effects.T / 2
    if _has_dispersion(model.loss):  # The dispersion is profiled out.
        information -= np.outer(norms, norms) / (2 * model.loss.n * model.row_weight)
    # The observed information exceeds its average where the likelihood falls in tau. Without that
    # term the steps oscillate.
    diagonal = 1 / PRIOR_LOG_SD**2 + np.maximum(degrees_of_freedom - norms, 0) / 2
    step = np.linalg.solve(information + np.diag(diagonal), gradient)
    return step / max(1, np.abs(step).max() / _MAX_LOG_STEP)


def _backtrack(loss: Loss, eta: Floats, step: Floats, gradient: Floats, curvature: float) -> float:
    """Return a step length that lowers the loss plus any convex penalty of this Newton step."""
    value, slope = float(loss.value(eta)), gradient @ step + 0.75 * curvature
    for length in 0.5 ** np.arange(30):
        if loss.value(eta + length * step) <= value + length * slope + 1e-12:
            break
    return float(length)

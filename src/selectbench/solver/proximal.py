"""The papers' own algorithms in plain NumPy. They share no kernel with the path solver.

`proximal_gradient` is GRASP's equations 6 to 9 and VaRFS's Algorithms 1 and 2.
`exclusive_descent` is the Exclusive Lasso's Algorithm 1, corrected.
"""

from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from selectbench.arrays import Floats
from selectbench.solver.losses import Loss, make_loss
from selectbench.solver.penalties import Penalty, PenaltyOptions, make_penalty
from selectbench.solver.validation import as_matrix, require_finite, require_non_negative


@dataclass(frozen=True)
class Trace:
    """The last iterate, and the objective at the start and after each iteration."""

    coef: Floats
    intercept: float
    objective: Floats
    converged: bool


@dataclass(frozen=True)
class _CompositeObjective:
    """An objective split into a smooth part and a part with a closed-form proximal map.

    A point is the coefficients in the penalty's order, then the intercept. With b = b+ - b-, the
    weighted sums of |b| are smooth in b+, b- >= 0, so a point stores both if there are such sums.
    """

    X: Floats
    loss: Loss
    penalty: Penalty
    lam: float
    intercept: bool

    @property
    def is_split(self) -> bool:
        return bool(self.penalty.sum_weight.size) and not self.penalty.is_signed

    def make_zero_point(self) -> Floats:
        return np.zeros(self.X.shape[1] * (1 + self.is_split) + 1)

    def unpack_point(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients, and the summands of the weighted sums: b or |b|."""
        if not self.is_split:
            return point[:-1], point[:-1]
        positive, negative = point[:-1].reshape(2, -1)
        return positive - negative, positive + negative

    def evaluate_smooth_part(self, point: Floats) -> tuple[float, Floats]:
        """Return the smooth part's value and gradient."""
        penalty, (coef, summands) = self.penalty, self.unpack_point(point)
        eta, ridge = self.X @ coef + point[-1], self.lam * penalty.l2 * coef
        weighted_sums = np.bincount(
            penalty.sum_index.ravel(), (penalty.sum_weight * summands[:, None]).ravel()
        )
        strength = penalty.fixed_strength + self.lam * penalty.lambda_strength
        value = self.loss.value(eta) + (ridge @ coef + strength * weighted_sums @ weighted_sums) / 2
        residual = self.loss.gradient(eta)
        coef_gradient = self.X.T @ residual + ridge
        coupling_gradient = strength * (penalty.sum_weight * weighted_sums[penalty.sum_index]).sum(
            axis=1
        )
        gradients = [coupling_gradient + coef_gradient, coupling_gradient - coef_gradient][
            : 1 + self.is_split
        ]
        return float(value), np.concatenate([*gradients, [residual.sum() * self.intercept]])

    def evaluate_nonsmooth_part(self, point: Floats) -> float:
        coef, summands = self.unpack_point(point)
        norms = self.penalty.compute_block_norms(coef)
        return self.lam * float(
            self.penalty.l1 @ np.abs(summands) + self.penalty.group_weight @ norms
        )

    def apply_prox(self, point: Floats, step: float) -> Floats:
        threshold = step * self.lam * self.penalty.l1
        if self.is_split:
            return np.append(np.maximum(point[:-1] - np.tile(threshold, 2), 0), point[-1])
        coef = _apply_soft_threshold(point[:-1], threshold)
        norms = self.penalty.compute_block_norms(coef)
        # GRASP eq. 8
        shrunk_norms = np.maximum(norms - step * self.lam * self.penalty.group_weight, 0)
        shrinkage = np.divide(shrunk_norms, norms, out=np.zeros_like(norms), where=norms > 0)
        return np.append(coef * np.repeat(shrinkage, self.penalty.get_block_sizes()), point[-1])


def _apply_soft_threshold(value: Floats, threshold: Floats) -> Floats:
    return value - np.clip(value, -threshold, threshold)


def proximal_gradient(
    X: ArrayLike,
    y: ArrayLike,
    penalty: str,
    lam: float,
    *,
    step: float | None = None,
    accelerated: bool = False,
    max_iter: int = 10_000,
    tol: float = 1e-8,
    loss: str | None = None,
    intercept: bool = True,
    ties: str = "efron",
    **options: Unpack[PenaltyOptions],
) -> Trace:
    """Minimise the objective of `fit_path` at one lambda by proximal gradient steps from zero.

    Parameters
    ----------
    step : float, optional
        A fixed step, such as `1 / (2 * lipschitz(...))`. By default a step of 1 is halved until
        it passes Armijo's test (GRASP eq. 9), and is carried to the next iteration.
    accelerated : bool
        Extrapolate with weight k / (k + 3) (VaRFS Algorithm 2).
    tol : float
        Stop when an iteration moves less than this in Euclidean norm. Zero runs all `max_iter`.
    """
    if step is not None and not step > 0:
        raise ValueError(f"step must be > 0, got {step}.")
    matrix, loss_function = _validate_inputs(X, y, lam, loss, ties)
    penalty_terms = make_penalty(penalty, matrix.shape[1], **options)
    fits_intercept = intercept and loss_function.has_intercept
    problem = _CompositeObjective(
        matrix[:, penalty_terms.column], loss_function, penalty_terms, lam, fits_intercept
    )
    point = search_point = problem.make_zero_point()
    value, gradient = problem.evaluate_smooth_part(search_point)
    objective_values, step_length, converged = [value], step or 1.0, False
    for k in range(max_iter):
        while True:
            new_point = problem.apply_prox(search_point - step_length * gradient, step_length)
            displacement = new_point - search_point
            new_evaluation = problem.evaluate_smooth_part(new_point)
            bound = (
                value + gradient @ displacement + displacement @ displacement / (2 * step_length)
            )
            if step or new_evaluation[0] <= bound + 1e-14 * abs(value):
                break
            step_length /= 2
        objective_values.append(new_evaluation[0] + problem.evaluate_nonsmooth_part(new_point))
        search_point = new_point + k / (k + 3) * (new_point - point) if accelerated else new_point
        value, gradient = (
            problem.evaluate_smooth_part(search_point) if accelerated else new_evaluation
        )
        point = new_point
        if converged := bool(np.linalg.norm(displacement) < tol):
            break
    coef = problem.unpack_point(point)[0][np.argsort(penalty_terms.column)]
    return Trace(coef, float(point[-1]), np.array(objective_values), converged)


def lipschitz(X: Floats, variability: Floats | None = None, beta: float = 0.0) -> float:
    """Return the largest eigenvalue of X'X / n + 2 beta U U': VaRFS's sigma_max(Q), over n.

    It bounds the curvature of squared loss with the signed variability term and no intercept.
    """
    stacked = X / np.sqrt(len(X))
    if variability is not None:
        stacked = np.vstack([stacked, np.sqrt(2 * beta) * variability.T])
    return float(np.linalg.norm(stacked, 2) ** 2)


def exclusive_descent(
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike,
    lam: float,
    *,
    ties: str = "efron",
    max_iter: int = 10_000,
    tol: float = 1e-8,
) -> Trace:
    """Minimise Cox loss / n + lam / 2 * sum_g |b_g|_1^2 by coordinate descent from zero.

    The paper's update soft-thresholds the score r_j alone, and so converges to a point with an
    extra ridge. Here it is r_j + H_j b_j. The paper's H_j, the sum of x_ij^2 over events, need
    not bound the curvature, so it is doubled whenever a step violates that bound.
    """
    matrix, loss = _validate_inputs(X, y, lam, "cox", ties)
    group = make_penalty("exclusive", matrix.shape[1], groups=groups).sum_index[:, 0]
    curvature = loss.target @ matrix**2 / loss.n
    curvature = np.where(curvature > 0, curvature, 1.0)
    coef, eta = np.zeros(len(group)), np.zeros(loss.n)
    value, residual = float(loss.value(eta)), loss.gradient(eta)
    objective_values, converged = [value], False
    while len(objective_values) <= max_iter and not converged:
        previous_coef = coef.copy()
        for j, x in enumerate(matrix.T):
            score = -x @ residual
            others_l1_norm = np.abs(coef[group == group[j]]).sum() - abs(coef[j])
            while True:
                numerator = _apply_soft_threshold(
                    score + curvature[j] * coef[j], lam * others_l1_norm
                )
                step = float(numerator / (curvature[j] + lam) - coef[j])
                trial_value = float(loss.value(eta + step * x)) if step else value
                if trial_value <= value * (1 + 1e-14) - score * step + curvature[j] * step**2 / 2:
                    break
                curvature[j] *= 2
            if step:
                coef[j], eta, value = coef[j] + step, eta + step * x, trial_value
                residual = loss.gradient(eta)
        objective_values.append(value + lam / 2 * np.square(np.bincount(group, np.abs(coef))).sum())
        converged = bool(np.linalg.norm(coef - previous_coef) < tol)
    return Trace(coef, 0.0, np.array(objective_values), converged)


def _validate_inputs(
    X: ArrayLike, y: ArrayLike, lam: float, loss: str | None, ties: str
) -> tuple[Floats, Loss]:
    require_non_negative(lam, "lam", ())
    loss_function = make_loss(y, loss, ties)
    if loss_function.predictor_shape:
        raise ValueError("The papers' algorithms do not support loss='multinomial'; use fit_path.")
    loss_function.require_fittable()
    return require_finite(as_matrix(X, loss_function.n), "X"), loss_function

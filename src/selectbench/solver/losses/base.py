"""The interface of a loss, and the squared and logistic losses."""

from abc import ABC, abstractmethod
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from selectbench.arrays import Floats, Ints
from selectbench.solver.newton import MIN_RIDGE, minimise_by_newton
from selectbench.solver.validation import as_floats

ROW_BLOCK_SIZE = 2048  # Rows per block of a Hessian, so that a block fits in the CPU cache.

Intercept = Any  # A float, or an array of shape (K,) for multinomial loss.


class Loss(ABC):
    """A negative log-likelihood divided by `n`, as a function of the linear predictor eta.

    Attributes
    ----------
    target : ndarray of shape (n, *predictor_shape)
        The response, the 0/1 class, the one-hot class or the event indicator.
    predictor_shape : tuple
        The shape of one row's eta: (K,) for multinomial loss, otherwise ().
    offset : ndarray of the shape of `target`, or None
        Every method adds it to the eta that it is given.
    n_effective : int
        The sample size of information criteria: events for Cox and Fine-Gray, otherwise rows.
    """

    has_intercept = True
    offset: Floats | None = None

    def __init__(self, target: Floats) -> None:
        self.target = target
        self.predictor_shape: tuple[int, ...] = target.shape[1:]
        self.n = self.n_effective = len(target)

    def value(self, eta: ArrayLike) -> Floats:
        """Return the loss of one predictor, or of m predictors stacked on an extra last axis."""
        predictors = as_floats(eta, "eta")
        if predictors.shape[: self.target.ndim] != self.target.shape:
            raise ValueError(
                f"eta must have {self.n} rows and a shape that starts with {self.target.shape}, "
                f"but has shape {predictors.shape}."
            )
        transposed = predictors.T if self.offset is None else predictors.T + self.offset.T
        return self._compute_total_loss(transposed) / self.n

    def null_residuals(self) -> Floats:
        """Return observed minus expected outcomes under the model with no predictors."""
        return -self.n * self.gradient(np.full(self.target.shape, self.compute_null_intercept()))

    def compute_null_intercept(self) -> Intercept:
        """Return the constant predictor that minimises the loss."""
        return 0.0

    def require_fittable(self) -> None:  # noqa: B027
        """Raise ValueError if the loss can be evaluated on the outcome but has no minimiser."""

    def select_rows(self, rows: ArrayLike) -> Self:
        """Return the same loss on the indices or mask `rows`, with their offsets and strata."""
        indices = np.arange(self.n)[np.asarray(rows)]
        if not len(indices):
            raise ValueError("rows must select at least one row.")
        subset = self._construct_subset(indices)
        subset.offset = None if self.offset is None else self.offset[indices]
        return cast(Self, subset)

    def compute_score_covariance(self, X: Floats, eta: Floats) -> Floats | None:
        """Return the covariance of a row's score, or None if `hessian` estimates it."""
        return None

    @abstractmethod
    def gradient(self, eta: Floats) -> Floats:
        """Return the derivative of `value` in eta."""

    @abstractmethod
    def hessian(self, X: Floats, eta: Floats) -> Floats:
        """Return the second derivative of `value` in the coefficients of X's columns."""

    @abstractmethod
    def _compute_total_loss(self, eta: Floats) -> Floats:
        """Return the loss times `n`. The last axis of `eta`, which includes `offset`, is rows."""

    def _construct_subset(self, rows: Ints) -> Loss:
        return type(self)(self.target[rows])

    def _add_offset(self, eta: Floats) -> Floats:
        return eta if self.offset is None else eta + self.offset

    def _adjust_for_offset(self, intercept: Intercept) -> Intercept:
        """Return the null intercept, given `intercept`: its value if there were no offset."""
        if self.offset is None:
            return intercept
        start = np.array([intercept - self.offset.mean(axis=0)])
        ridges = np.full(1, MIN_RIDGE)
        return minimise_by_newton(self, np.ones((self.n, 1)), ridges, start, 1e-20)[0][0]


class SquaredLoss(Loss):
    """Half the mean squared error."""

    def compute_null_intercept(self) -> float:
        return float((self.target if self.offset is None else self.target - self.offset).mean())

    def gradient(self, eta: Floats) -> Floats:
        return (self._add_offset(eta) - self.target) / self.n

    def hessian(self, X: Floats, eta: Floats) -> Floats:
        return X.T @ X / self.n

    def _compute_total_loss(self, eta: Floats) -> Floats:
        return np.square(eta - self.target).sum(axis=-1) / 2


class LogisticLoss(Loss):
    """The mean negative Bernoulli log-likelihood of a 0/1 target."""

    def compute_null_intercept(self) -> float:
        self.require_fittable()
        case_count = self.target.sum()
        return float(self._adjust_for_offset(np.log(case_count / (self.n - case_count))))

    def require_fittable(self) -> None:
        if np.ptp(self.target) == 0:
            raise ValueError("y has only one class; fitting logistic loss requires two.")

    def gradient(self, eta: Floats) -> Floats:
        sign = 1 - 2 * self.target
        return sign * np.exp(-_compute_softplus(-sign * self._add_offset(eta))) / self.n

    def hessian(self, X: Floats, eta: Floats) -> Floats:
        sqrt_weight = np.exp(-np.abs(self._add_offset(eta)) / 2)
        sqrt_weight /= 1 + sqrt_weight**2
        total = np.zeros((X.shape[1], X.shape[1]))
        for start in range(0, self.n, ROW_BLOCK_SIZE):
            scaled = (
                X[start : start + ROW_BLOCK_SIZE]
                * sqrt_weight[start : start + ROW_BLOCK_SIZE, None]
            )
            total += scaled.T @ scaled
        return total / self.n

    def _compute_total_loss(self, eta: Floats) -> Floats:
        return _compute_softplus((1 - 2 * self.target) * eta).sum(axis=-1)


def _compute_softplus(x: Floats) -> Floats:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))

"""The multinomial likelihood of K classes."""

from itertools import combinations

import numpy as np

from selectbench.arrays import Floats, Ints
from selectbench.solver.losses.base import Loss


class MultinomialLoss(Loss):
    """The mean negative log-likelihood of class codes under the softmax of an (n, K) predictor."""

    def __init__(self, codes: Ints, class_count: int) -> None:
        super().__init__((codes[:, None] == np.arange(class_count)).astype(np.float64))
        self.codes, self.class_count = codes, class_count

    def require_fittable(self) -> None:
        if self.class_count < 2:
            raise ValueError(
                "y has only one class; fitting multinomial loss requires at least two."
            )
        if absent_codes := np.flatnonzero(~self.target.any(axis=0)).tolist():
            raise ValueError(
                f"y has no row of class {absent_codes[0]}; fitting multinomial loss requires every "
                f"class code from 0 to {self.class_count - 1} among the fitted rows."
            )

    def compute_null_intercept(self) -> Floats:
        self.require_fittable()
        intercept = self._adjust_for_offset(np.log(self.target.sum(axis=0)))
        return intercept - intercept.mean()

    def compute_probabilities(self, eta: Floats) -> Floats:
        """Return each row's class probabilities."""
        scores = self._add_offset(eta)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def gradient(self, eta: Floats) -> Floats:
        # Summing the other classes' probabilities avoids cancellation in 1 - p.
        other_probabilities = self.compute_probabilities(eta) * (1 - self.target)
        return (
            other_probabilities - self.target * other_probabilities.sum(axis=1)[:, None]
        ) / self.n

    def hessian(self, X: Floats, eta: Floats) -> Floats:
        """Return the (p K, p K) Hessian, in the order of the flattened (p, K) coefficients."""
        sqrt_probability, p = np.sqrt(self.compute_probabilities(eta)), X.shape[1]
        total = np.zeros((p, self.class_count, p, self.class_count))
        for k, m in combinations(range(self.class_count), 2):
            scaled = X * (sqrt_probability[:, k] * sqrt_probability[:, m])[:, None]
            product = scaled.T @ scaled
            total[:, k, :, m] = total[:, m, :, k] = -product
            total[:, k, :, k] += product
            total[:, m, :, m] += product
        return total.reshape(2 * [p * self.class_count]) / self.n

    def _compute_total_loss(self, eta: Floats) -> Floats:
        log_odds = eta - eta[..., None, self.codes, np.arange(self.n)]
        return np.logaddexp.reduce(log_odds, axis=-2).sum(axis=-1)

    def _construct_subset(self, rows: Ints) -> Loss:
        return MultinomialLoss(self.codes[rows], self.class_count)


def make_contrasts(class_count: int) -> Floats:
    """Return Helmert's (K, K - 1) orthonormal basis of the vectors that sum to zero."""
    index = np.arange(1, class_count)
    contrasts = np.triu(np.ones((class_count, class_count - 1)))
    contrasts[index, index - 1] = -index
    return contrasts / np.sqrt(index * (index + 1))

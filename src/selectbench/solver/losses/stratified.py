"""A sum of partial likelihoods, with one baseline hazard for each stratum."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from selectbench.arrays import Floats, Ints, Labels
from selectbench.solver.losses.base import Loss
from selectbench.solver.losses.cox import ProportionalHazardsLoss
from selectbench.solver.validation import encode_labels


class StratifiedLoss(Loss):
    """Cox or Fine-Gray loss with risk sets and censoring weights formed within each stratum.

    Attributes
    ----------
    strata : list of (rows, loss)
        In the order of the sorted `labels`.
    """

    has_intercept = False

    def __init__(self, pooled_loss: ProportionalHazardsLoss, row_labels: Labels) -> None:
        super().__init__(pooled_loss.target)
        self._pooled_loss, self._row_labels = pooled_loss, row_labels
        self.n_effective = pooled_loss.n_effective
        self.labels, indices = encode_labels(row_labels, "strata", self.n)
        row_sets = np.split(np.argsort(indices, kind="stable"), np.bincount(indices).cumsum()[:-1])
        self.strata = [(rows, pooled_loss.select_rows(rows)) for rows in row_sets]

    def require_fittable(self) -> None:
        self._pooled_loss.require_fittable()

    def gradient(self, eta: Floats) -> Floats:
        gradient = np.zeros(self.n)
        for rows, loss, stratum_eta in self._iter_strata_with_events(self._add_offset(eta)):
            gradient[rows] = loss.gradient(stratum_eta) * (loss.n / self.n)
        return gradient

    def hessian(self, X: Floats, eta: Floats) -> Floats:
        total = np.zeros((X.shape[1], X.shape[1]))
        for rows, loss, stratum_eta in self._iter_strata_with_events(self._add_offset(eta)):
            total += loss.hessian(X[rows], stratum_eta) * loss.n
        return total / self.n

    def compute_score_covariance(self, X: Floats, eta: Floats) -> Floats | None:
        total = np.zeros((X.shape[1], X.shape[1]))
        for rows, loss, stratum_eta in self._iter_strata_with_events(self._add_offset(eta)):
            if (covariance := loss.compute_score_covariance(X[rows], stratum_eta)) is None:
                return None
            total += covariance * loss.n
        return total / self.n

    def compute_baseline_hazards(self, eta: Floats) -> dict[Any, tuple[Floats, Floats]]:
        """Return the `baseline_hazard` of each stratum, by label."""
        predictor = self._add_offset(eta)
        return {
            label: loss.baseline_hazard(predictor[rows])
            for label, (rows, loss) in zip(self.labels.tolist(), self.strata, strict=True)
        }

    def _iter_strata_with_events(self, eta: Floats) -> Iterator[tuple[Ints, Loss, Floats]]:
        return ((rows, loss, eta[..., rows]) for rows, loss in self.strata if loss.n_effective)

    def _compute_total_loss(self, eta: Floats) -> Floats:
        total = np.zeros(eta.shape[:-1])
        for _, loss, stratum_eta in self._iter_strata_with_events(eta):
            total += loss.value(stratum_eta.T) * loss.n
        return total

    def _construct_subset(self, rows: Ints) -> Loss:
        return StratifiedLoss(self._pooled_loss.select_rows(rows), self._row_labels[rows])

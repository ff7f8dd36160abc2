"""The Cox partial likelihood."""

from abc import abstractmethod
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from selectbench.arrays import Floats, Ints
from selectbench.solver.losses.base import ROW_BLOCK_SIZE, Loss

_MAX_SAFE_EXPONENT = 300.0


class ProportionalHazardsLoss(Loss):
    """A negative log partial likelihood over n.

    `order` sorts rows by descending time, with other rows before events at the same time, so the
    rows still under observation at an event are a prefix, of length `risk_set_size`. An event's
    `tie_start` is the position of the first event at its time.
    """

    has_intercept = False

    def __init__(self, event: Floats, time: Floats, ties: str = "breslow") -> None:
        super().__init__(event)
        self.time, self.ties = time, ties
        self.order = np.lexsort((event, -time))
        self.event_positions = np.flatnonzero(event[self.order])
        self.n_effective = len(self.event_positions)
        key = -time[self.order[self.event_positions]]
        first, stop = np.searchsorted(key, key, "left"), np.searchsorted(key, key, "right")
        self.tie_start = self.event_positions[first]
        self.risk_set_size = self.tie_start + stop - first
        self.tie_weight = (
            (self.event_positions - self.tie_start) / (stop - first) * (ties == "efron")
        )

    def baseline_hazard(self, eta: Floats) -> tuple[Floats, Floats]:
        """Return the distinct observed times and the cumulative hazard there at eta = 0.

        The estimator treats ties as the loss does. If `eta` is far from zero, centre it
        here and when predicting, or the hazard overflows or underflows.
        """
        times, index = np.unique(self.time, return_inverse=True)
        jumps = np.exp(-self._compute_log_denominators(self._add_offset(eta)[self.order]))
        return times, np.bincount(
            index[self.order[self.event_positions]], jumps, len(times)
        ).cumsum()

    def _compute_total_loss(self, eta: Floats) -> Floats:
        ordered_eta = eta[..., self.order]
        return (
            self._compute_log_denominators(ordered_eta) - ordered_eta[..., self.event_positions]
        ).sum(axis=-1)

    @abstractmethod
    def _compute_log_denominators(self, ordered_eta: Floats) -> Floats:
        """Return the log of each event's weighted sum of exp(eta) over its risk set."""


class CoxLoss(ProportionalHazardsLoss):
    """Cox's loss, with Efron's or Breslow's ties.

    Let C[k] be the sum of exp(eta) over the first k rows in `order`. An event's denominator is
    (1 - w) C[r] + w C[s], where r is its `risk_set_size`, s is its `tie_start`, and w is its
    `tie_weight`: zero for Breslow's ties.
    """

    def __init__(self, event: Floats, time: Floats, ties: str = "efron") -> None:
        super().__init__(event, time, ties)

    def require_fittable(self) -> None:
        if not self.n_effective:
            raise ValueError("y has no events; fitting Cox loss requires at least one.")

    def gradient(self, eta: Floats) -> Floats:
        gradient = np.empty(self.n)
        ordered_eta = self._add_offset(eta)[self.order]
        gradient[self.order] = self._compute_expected_events(
            ordered_eta, *self._compute_log_risk_sums(ordered_eta)
        )
        return (gradient - self.target) / self.n

    def hessian(self, X: Floats, eta: Floats) -> Floats:
        ordered_eta, centre = self._add_offset(eta)[self.order], X.mean(axis=0)
        log_sums, log_denominators = self._compute_log_risk_sums(ordered_eta)
        tie_fractions = self._compute_tie_fractions(log_sums, log_denominators)[:, None]
        sqrt_weight = np.sqrt(
            self._compute_expected_events(ordered_eta, log_sums, log_denominators)
        )[:, None]
        total, mean = np.zeros((X.shape[1], X.shape[1])), np.zeros(X.shape[1])
        for start, stop in self._iter_row_blocks():
            rows = X[self.order[start:stop]] - centre
            running_means = compute_running_means(
                rows, ordered_eta[start:stop], log_sums[start : stop + 1], mean
            )
            events = slice(*np.searchsorted(self.event_positions, [start, stop]))
            means, mean = running_means[self.risk_set_size[events] - start], running_means[-1]
            if tie_fractions[events].any():
                means += tie_fractions[events] * (
                    running_means[self.tie_start[events] - start] - means
                )
            rows *= sqrt_weight[start:stop]
            total += rows.T @ rows - means.T @ means
        return total / self.n

    def _iter_row_blocks(self) -> Iterable[tuple[int, int]]:
        """Return consecutive ranges of ordered rows that split no set of tied events."""
        is_boundary = np.ones(self.n + 1, bool)
        is_boundary[self.event_positions[self.event_positions > self.tie_start]] = False
        boundaries = np.flatnonzero(is_boundary)
        return pairwise(
            np.union1d(
                boundaries[np.searchsorted(boundaries, range(0, self.n, ROW_BLOCK_SIZE))], self.n
            )
        )

    def _compute_log_denominators(self, ordered_eta: Floats) -> Floats:
        return self._compute_log_risk_sums(ordered_eta)[1]

    def _construct_subset(self, rows: Ints) -> Loss:
        return CoxLoss(self.target[rows], self.time[rows], self.ties)

    def _compute_log_risk_sums(self, ordered_eta: Floats) -> tuple[Floats, Floats]:
        """Return log C and the log of each event's denominator."""
        log_sums = compute_log_cumsum_exp(ordered_eta)
        log_risk_set_sums = log_sums[..., self.risk_set_size]
        if not self.tie_weight.any():
            return log_sums, log_risk_set_sums
        return log_sums, log_risk_set_sums + np.log1p(
            self.tie_weight * np.expm1(log_sums[..., self.tie_start] - log_risk_set_sums)
        )

    def _compute_tie_fractions(self, log_sums: Floats, log_denominators: Floats) -> Floats:
        """Return w C[s] divided by the denominator, for each event."""
        return self.tie_weight * np.exp(log_sums[self.tie_start] - log_denominators)

    def _compute_expected_events(
        self, ordered_eta: Floats, log_sums: Floats, log_denominators: Floats
    ) -> Floats:
        """Return each ordered row's expected number of events."""
        tie_fractions = self._compute_tie_fractions(log_sums, log_denominators)
        mass = np.bincount(self.risk_set_size, 1 - tie_fractions, self.n + 1)
        mass = (mass + np.bincount(self.tie_start, tie_fractions, self.n + 1))[1:]
        log_jumps = np.log(mass, out=np.full(self.n, -np.inf), where=mass > 0) - log_sums[1:]
        return np.exp(ordered_eta + np.logaddexp.accumulate(log_jumps[::-1])[::-1])


def compute_log_cumsum_exp(x: Floats) -> Floats:
    """Return the log of the sum of exp(x) over each prefix of the last axis, from the empty one."""
    log_sums = np.full((*x.shape[:-1], x.shape[-1] + 1), -np.inf)
    maximum = x.max(axis=-1, keepdims=True, initial=-np.inf)
    if (maximum - x[..., :1] > _MAX_SAFE_EXPONENT).any():  # The first sums would underflow.
        log_sums[..., 1:] = np.logaddexp.accumulate(x, axis=-1)
    else:
        log_sums[..., 1:] = np.log(np.exp(x - maximum).cumsum(axis=-1)) + maximum
    return log_sums


def compute_running_means(X: Floats, eta: Floats, log_sums: Floats, initial_mean: Floats) -> Floats:
    """Continue an exp(eta)-weighted running mean over X, in row ranges with a common scale."""
    means = np.empty((len(X) + 1, X.shape[1]))
    means[0] = initial_mean
    scale_index = (log_sums[1:] - log_sums[1]) // _MAX_SAFE_EXPONENT
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(scale_index)) + 1), len(X)]):
        log_scale = log_sums[stop]
        sums = means[start + 1 : stop + 1]
        np.cumsum(X[start:stop] * np.exp(eta[start:stop] - log_scale)[:, None], axis=0, out=sums)
        sums += means[start] * np.exp(log_sums[start] - log_scale)
        sums *= np.exp(log_scale - log_sums[start + 1 : stop + 1])[:, None]
    return means

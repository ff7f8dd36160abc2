"""Fine and Gray's partial likelihood for the subdistribution hazard of one cause."""

import numpy as np

from selectbench.arrays import Floats, Ints
from selectbench.solver.losses.base import Loss
from selectbench.solver.losses.cox import (
    ProportionalHazardsLoss,
    compute_log_cumsum_exp,
    compute_running_means,
)

CENSORED, CAUSE_OF_INTEREST, COMPETING = range(3)


class FineGrayLoss(ProportionalHazardsLoss):
    """The weighted negative log partial likelihood over n, with Breslow's ties, as in cmprsk::crr.

    A row with a competing event at T stays in the risk set at t > T with weight G(t-) / G(T-),
    where G is the Kaplan-Meier estimate of remaining uncensored. In `order`, a risk set's sum is
    therefore a prefix sum, plus G(t-) times a suffix sum over the competing events.

    Attributes
    ----------
    censoring_survival : ndarray of shape (n,)
        G(T-) of each row, in `order`.
    competing_weight : ndarray of shape (n,)
        1 / G(T-) of each row with a competing event and zero otherwise, in `order`.
    """

    def __init__(self, event: Floats, time: Floats) -> None:
        super().__init__((event == CAUSE_OF_INTEREST).astype(np.float64), time)
        self.event = event
        ordered_event = event[self.order]
        self._is_censored = ordered_event == CENSORED
        _, self._time_index, row_counts = np.unique(
            time[self.order], return_inverse=True, return_counts=True
        )
        self._at_risk_count = row_counts[::-1].cumsum()[::-1]
        self._censoring_hazard = (
            np.bincount(self._time_index, self._is_censored) / self._at_risk_count
        )
        survival = np.append(1.0, np.cumprod(1 - self._censoring_hazard))
        self.censoring_survival = survival[self._time_index]
        self.competing_weight = (ordered_event == COMPETING) / self.censoring_survival
        self._competing_positions = np.flatnonzero(self.competing_weight)[::-1]  # Earliest first.
        self._log_survival = np.log(self.censoring_survival)
        # By event: the number of competing events before it.
        self._competing_count = np.searchsorted(
            -self._competing_positions, -self.risk_set_size, "right"
        )

    def require_fittable(self) -> None:
        if not self.n_effective:
            raise ValueError(
                "y has no events of the cause of interest (code 1); fitting Fine-Gray loss "
                "requires at least one."
            )

    def gradient(self, eta: Floats) -> Floats:
        ordered_eta, gradient = self._add_offset(eta)[self.order], np.empty(self.n)
        log_denominators = self._compute_log_denominators(ordered_eta)
        gradient[self.order] = self._compute_expected_events(ordered_eta, log_denominators)
        return (gradient - self.target) / self.n

    def hessian(self, X: Floats, eta: Floats) -> Floats:
        ordered_eta, rows = self._add_offset(eta)[self.order], X[self.order] - X.mean(axis=0)
        log_denominators, means = self._compute_risk_set_means(rows, ordered_eta)
        rows *= np.sqrt(self._compute_expected_events(ordered_eta, log_denominators))[:, None]
        return (rows.T @ rows - means.T @ means) / self.n

    def compute_score_covariance(self, X: Floats, eta: Floats) -> Floats:
        """Return the middle of crr's sandwich, which allows for the estimation of G."""
        ordered_eta, rows = self._add_offset(eta)[self.order], X[self.order] - X.mean(axis=0)
        log_denominators, means = self._compute_risk_set_means(rows, ordered_eta)
        scores = np.zeros_like(rows)
        scores[self.event_positions] = rows[self.event_positions] - means
        # Each row's residual over the events up to its time.
        log_hazard, hazard_means = _accumulate_means(means[::-1], -log_denominators[::-1])
        count = self.n_effective - self._count_later_events(np.arange(self.n))
        scores -= np.exp(ordered_eta + log_hazard[count])[:, None] * (rows - hazard_means[count])
        # A competing event's residual over the events after it.
        log_hazard, hazard_means = _accumulate_means(
            means, self._log_survival[self.event_positions] - log_denominators
        )
        positions, log_risk = self._competing_positions, self._get_competing_log_risk(ordered_eta)
        count = self._count_later_events(positions)
        scores[positions] -= np.exp(log_risk + log_hazard[count])[:, None] * (
            rows[positions] - hazard_means[count]
        )
        # By time u: the residuals of the competing events before u over the events from u on.
        log_sums, competing_means = _accumulate_means(rows[positions], log_risk)
        count = np.searchsorted(self.event_positions, self._at_risk_count)
        competing_count = np.searchsorted(-positions, -self._at_risk_count, "right")
        weight = np.exp(log_sums[competing_count] + log_hazard[count]) / self._at_risk_count
        influence = weight[:, None] * (competing_means[competing_count] - hazard_means[count])
        compensator = (influence * self._censoring_hazard[:, None]).cumsum(axis=0)
        scores += self._is_censored[:, None] * influence[self._time_index]
        scores -= compensator[self._time_index]
        return scores.T @ scores / self.n

    def _count_later_events(self, positions: Ints) -> Ints:
        """Return the number of events after the time of each of `positions`."""
        return np.searchsorted(self.risk_set_size, positions, "right")

    def _get_competing_log_risk(self, ordered_eta: Floats) -> Floats:
        """Return log(exp(eta) / G(T-)) of the competing events, earliest first."""
        positions = self._competing_positions
        return ordered_eta[..., positions] - self._log_survival[positions]

    def _compute_log_denominators(self, ordered_eta: Floats) -> Floats:
        log_sums = compute_log_cumsum_exp(self._get_competing_log_risk(ordered_eta))
        return np.logaddexp(
            compute_log_cumsum_exp(ordered_eta)[..., self.risk_set_size],
            log_sums[..., self._competing_count] + self._log_survival[self.event_positions],
        )

    def _compute_expected_events(self, ordered_eta: Floats, log_denominators: Floats) -> Floats:
        """Return each ordered row's expected number of events."""
        later_count, positions = (
            self._count_later_events(np.arange(self.n)),
            self._competing_positions,
        )
        log_hazard = compute_log_cumsum_exp(-log_denominators[::-1])
        expected = np.exp(ordered_eta + log_hazard[self.n_effective - later_count])
        log_hazard = compute_log_cumsum_exp(
            self._log_survival[self.event_positions] - log_denominators
        )
        expected[positions] += np.exp(
            self._get_competing_log_risk(ordered_eta) + log_hazard[later_count[positions]]
        )
        return expected

    def _compute_risk_set_means(self, rows: Floats, ordered_eta: Floats) -> tuple[Floats, Floats]:
        """Return the log denominator of each event, and the mean of `rows` over its risk set."""
        log_denominators = self._compute_log_denominators(ordered_eta)
        log_sums, means = _accumulate_means(rows, ordered_eta)
        competing_means = _accumulate_means(
            rows[self._competing_positions], self._get_competing_log_risk(ordered_eta)
        )[1][self._competing_count]
        fraction = np.exp(log_sums[self.risk_set_size] - log_denominators)[:, None]
        return log_denominators, competing_means + fraction * (
            means[self.risk_set_size] - competing_means
        )

    def _construct_subset(self, rows: Ints) -> Loss:
        return FineGrayLoss(self.event[rows], self.time[rows])


def _accumulate_means(values: Floats, log_weights: Floats) -> tuple[Floats, Floats]:
    """Return the log total weight and the weighted mean of each prefix, from the empty one."""
    log_sums, zero = compute_log_cumsum_exp(log_weights), np.zeros(values.shape[1])
    if not len(values):
        return log_sums, zero[None]
    return log_sums, compute_running_means(values, log_weights, log_sums, zero)

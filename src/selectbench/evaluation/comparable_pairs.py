"""The concordance of a risk score with event times."""

from collections.abc import Sequence

import numpy as np

from selectbench.arrays import Bools, Floats, Ints
from selectbench.evaluation.arithmetic import divide_or_nan
from selectbench.evaluation.kernels import sweep_pairs


class ComparablePairs:
    """The pairs of a row with an ``event`` and one with a later ``time``, within ``site_rows``."""

    def __init__(self, risk: Floats, event: Bools, time: Floats, site_rows: Sequence[Ints]) -> None:
        self._sites = []
        for rows in site_rows:
            order = rows[np.argsort(time[rows], kind="stable")]
            site_risk, site_event, site_time = risk[order], event[order], time[order]
            event_risks = np.r_[np.unique(site_risk[site_event]), np.inf]
            risk_index = np.searchsorted(event_risks, site_risk)
            comparable_start = np.searchsorted(site_time, site_time, side="right") * site_event
            is_tied = event_risks[risk_index] == site_risk
            self._sites.append((order, comparable_start, risk_index + 1, is_tied))

    def compute_concordance(self, weights: Floats, event_weights: Floats) -> Floats:
        """Return Harrell's C, and the C in which events have ``event_weights``."""
        resample_count = weights.shape[1]
        sums = np.zeros((3, 2, resample_count))
        for order, comparable_start, risk_rank, is_tied in self._sites:
            # The trees' size limits the speed, and float32 represents row counts exactly.
            trees = np.zeros((2, risk_rank.max() + 1, resample_count), np.float32)
            sums[2] = 0
            sweep_pairs(
                weights, event_weights, order, comparable_start, risk_rank, is_tied, trees, sums
            )
        return divide_or_nan(sums[0], sums[1])

"""ROC statistics of weighted cases and controls: two classes, or event status at the horizon."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from selectbench.arrays import Bools, Floats, Ints
from selectbench.evaluation.arithmetic import divide_or_nan
from selectbench.evaluation.kernels import sweep_ranks
from selectbench.evaluation.scorer import Curve

FPR_GRID = np.r_[0, np.arange(101) / 100]
"""The grid of ROC curves. 0 appears twice, for the vertical segment at a rate of 0."""


class _SortedRows(NamedTuple):
    """Row indices by descending risk, and the exclusive end in ``order`` of each run of ties."""

    order: Ints
    run_ends: Ints


class Ranking:
    """Rows sorted by ``risk``. A case and a control are a pair only within one of ``site_rows``."""

    def __init__(self, risk: Floats, is_case: Bools, site_rows: Sequence[Ints]) -> None:
        self._is_case = is_case
        self._sites = []
        for rows in site_rows:
            order = rows[np.argsort(-risk[rows], kind="stable")]
            run_ends = np.r_[np.flatnonzero(np.diff(risk[order])) + 1, len(order)]
            self._sites.append(_SortedRows(order, run_ends))

    def compute_areas(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return the AUC and the average precision for each column of ``weights``."""
        sums = np.zeros((len(self._sites), 6, weights.shape[1]))
        for site, site_sums in zip(self._sites, sums, strict=True):
            sweep_ranks(weights, site.order, site.run_ends, self._is_case, site_sums)
        cases, controls, concordant, precision = sums.swapaxes(0, 1)[:4]
        auc = divide_or_nan(concordant.sum(axis=0), (cases * controls).sum(axis=0))
        return auc, divide_or_nan(precision.sum(axis=0), cases.sum(axis=0) * controls.any(axis=0))

    def compute_roc_curve(self, row_weights: Floats) -> Curve:
        """Return the true positive rate at each point of ``FPR_GRID``.

        Each site's curve is weighted by its pairs, so that the area is that of ``compute_areas``.
        """
        tpr_sum, total_pair_weight = np.zeros(len(FPR_GRID)), 0.0
        for site in self._sites:
            fp, tp = self._accumulate_runs(site, row_weights)
            if (pair_weight := fp[-1] * tp[-1]) > 0:
                tpr_sum[1:] += pair_weight * np.interp(FPR_GRID[1:], fp / fp[-1], tp / tp[-1])
                total_pair_weight += pair_weight
        return Curve("fpr", FPR_GRID, {"tpr": divide_or_nan(tpr_sum, total_pair_weight)})

    def count_pairs_by_row(self) -> tuple[Floats, Floats]:
        """Return each row's number of concordant pairs, with ties as half, and of all pairs."""
        concordant, total = np.empty((2, len(self._is_case)))
        for site in self._sites:
            fp, tp = self._accumulate_runs(site, np.ones(len(self._is_case)))
            run = np.searchsorted(site.run_ends, np.arange(len(site.order)), side="right")
            is_case = self._is_case[site.order]
            lower_controls = fp[-1] - (fp[run] + fp[run + 1]) / 2
            concordant[site.order] = np.where(is_case, lower_controls, (tp[run] + tp[run + 1]) / 2)
            total[site.order] = np.where(is_case, fp[-1], tp[-1])
        return concordant, total

    def _accumulate_runs(self, site: _SortedRows, row_weights: Floats) -> Floats:
        """Return the cumulative weights of controls and of cases, at 0 and after each run."""
        is_case = self._is_case[site.order]
        class_weights = row_weights[site.order] * np.stack([~is_case, is_case])
        return np.c_[[0, 0], class_weights.cumsum(axis=1)[:, site.run_ends - 1]]

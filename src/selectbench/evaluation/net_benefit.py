"""Vickers and Elkin's net benefit, and its decision curve."""

import numpy as np

from selectbench.arrays import Bools, Floats
from selectbench.evaluation.arithmetic import divide_or_nan
from selectbench.evaluation.scorer import Curve

THRESHOLD_GRID = np.arange(1, 100) / 100


def compute_net_benefit(tp: Floats, fp: Floats, threshold: Floats | float) -> Floats:
    """Return the net benefit. ``tp`` and ``fp`` are true and false positives per row."""
    return tp - fp * divide_or_nan(threshold, 1 - threshold)


def compute_decision_curve(probability: Floats, is_case: Bools, row_weights: Floats) -> Curve:
    """Return the net benefit of ``probability``, and of treating all, on ``THRESHOLD_GRID``."""
    bin_index = np.searchsorted(THRESHOLD_GRID, probability, side="right")
    tp, fp = (
        np.bincount(bin_index, row_weights * mask, len(THRESHOLD_GRID) + 1)[::-1].cumsum()[::-1]
        / len(is_case)
        for mask in (is_case, ~is_case)
    )
    columns = {
        "net_benefit": compute_net_benefit(tp[1:], fp[1:], THRESHOLD_GRID),
        "treat_all": compute_net_benefit(tp[0], fp[0], THRESHOLD_GRID),
    }
    return Curve("threshold", THRESHOLD_GRID, columns)

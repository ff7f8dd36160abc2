"""Curve tables. They are aggregates of bounded size, with no patient-level rows."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from selectbench.evaluation.arithmetic import compute_nanmean
from selectbench.evaluation.scorer import Curve, HeldOutPredictions
from selectbench.evaluation.scorer_registry import make_scorer

_MAX_BIN_COUNT = 10
_MIN_BIN_SIZE = 15


def tabulate_mean_curves(split_curves: Iterable[dict[str, Curve]]) -> dict[str, pd.DataFrame]:
    """Return each curve's mean over the splits in which it is defined, by table name."""
    curves_by_table = defaultdict(list)
    for curves in split_curves:
        for name, curve in curves.items():
            curves_by_table[name].append(curve)
    return {name: _tabulate_mean_curve(curves) for name, curves in curves_by_table.items()}


def _tabulate_mean_curve(curves: list[Curve]) -> pd.DataFrame:
    grid_name, grid, columns = curves[0]
    means = {name: compute_nanmean([curve.columns[name] for curve in curves]) for name in columns}
    return pd.DataFrame({grid_name: grid, **means}).dropna()


def tabulate_calibration(held_out: HeldOutPredictions, z: float) -> pd.DataFrame:
    """Return observed and predicted means in quantile bins. Equal predictions share a bin.

    The limits of the observed mean are at ``z`` standard errors.
    """
    predicted = make_scorer(held_out).predicted_values
    if np.isnan(predicted).any():
        return pd.DataFrame()
    bin_count = int(np.clip(len(held_out) // _MIN_BIN_SIZE, 1, _MAX_BIN_COUNT))
    midrank = pd.Series(predicted).rank().to_numpy() - 0.5
    bin_index = (midrank * bin_count / len(held_out)).astype(int)
    rows = []
    for index in np.unique(bin_index):
        in_bin = bin_index == index
        observed = make_scorer(held_out.take(in_bin)).estimate_observed_mean(z)
        rows.append((predicted[in_bin].mean(), *observed, in_bin.sum()))
    table = pd.DataFrame(rows, columns=["predicted", "observed", "lower", "upper", "n"])
    return table.dropna(subset="observed")

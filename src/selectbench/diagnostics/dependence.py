"""One variable's SHAP values against its own values, as bins, a LOWESS curve and a threshold."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from selectbench.arrays import Floats, Ints
from selectbench.layout import MissingThreshold
from selectbench.tasks import BINARY, COMPETING_RISKS, CONTINUOUS, SURVIVAL

TASKS = (BINARY, SURVIVAL, COMPETING_RISKS, CONTINUOUS)
"""The tasks with one linear predictor, on which a variable's effect has a sign."""

LOWESS_SPAN = 0.3
MIN_PATIENTS = 5
"""No bin describes fewer patients, and no curve extends to the extreme patients' values."""

_BIN_COUNT, _HISTOGRAM_BIN_COUNT, _CURVE_POINTS = 30, 24, 100

_COLUMNS = {
    "shap_thresholds": ["method", "variable", "threshold", "note"],
    "shap_bins": ["method", "x", "shap", "lower", "upper", "n"],
    "shap_curves": ["method", "x", "lowess"],
}


def summarise_dependence(
    variable: str, x: Floats, effects: Mapping[str, pd.Series | None]
) -> dict[str, pd.DataFrame]:
    """Describe each method's SHAP values, which are None if it did not select the variable.

    Rows in which the variable is missing are left out.
    """
    is_observed = ~np.isnan(x)
    x, has_enough_rows = x[is_observed], is_observed.sum() >= 4 * MIN_PATIENTS
    grid = np.linspace(*get_display_range(x), _CURVE_POINTS) if has_enough_rows else x[:0]
    rows: dict[str, list[tuple]] = {name: [] for name in _COLUMNS}
    for method, effect in effects.items():
        threshold, note = (
            np.nan,
            str(
                MissingThreshold.NOT_SELECTED
                if effect is None
                else MissingThreshold.TOO_FEW_PATIENTS
            ),
        )
        if effect is not None and has_enough_rows:
            shap = effect.to_numpy()[is_observed]
            curve = fit_lowess(x, shap)
            threshold, note = find_zero_crossing(*curve, np.median(x))
            rows["shap_bins"] += [(method, *row) for row in _summarise_bins(x, shap)]
            points = zip(grid, np.interp(grid, *curve), strict=True)
            rows["shap_curves"] += [(method, *point) for point in points]
        rows["shap_thresholds"].append((method, variable, threshold, note))
    tables = {name: pd.DataFrame(rows[name], columns=_COLUMNS[name]) for name in _COLUMNS}
    return tables | (
        {"shap_histogram": _make_histogram(x, grid[0], grid[-1])} if has_enough_rows else {}
    )


def get_display_range(x: Floats) -> tuple[float, float]:
    """Return the means of the lowest and highest few values: 2% of them, and at least five."""
    ordered, tail_count = np.sort(x), max(MIN_PATIENTS, len(x) // 50)
    return float(ordered[:tail_count].mean()), float(ordered[-tail_count:].mean())


def fit_lowess(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return the distinct values of x, and the LOWESS curve at them."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    values, value_index, counts = np.unique(x, return_inverse=True, return_counts=True)
    means = np.bincount(value_index, y) / counts
    # Where ties fill a whole window there is no line to fit, and LOWESS returns one row's value.
    # Replacing tied rows' y by their mean makes that value correct, and changes no other fit.
    with np.errstate(invalid="ignore", divide="ignore"):
        fitted = lowess(means[value_index], x, frac=LOWESS_SPAN, it=0, return_sorted=False)
    return values, np.bincount(value_index, fitted) / counts


def find_zero_crossing(x: Floats, y: Floats, target: float) -> tuple[float, str]:
    """Return a curve's change of sign nearest ``target``, with a note unless it is unique."""
    x, y = x[y != 0], y[y != 0]
    left_index = np.flatnonzero(np.diff(np.sign(y)))
    roots = x[left_index] - y[left_index] * np.diff(x)[left_index] / np.diff(y)[left_index]
    if not len(roots):
        return np.nan, "the curve does not cross zero"
    note = f"one of {len(roots)} crossings" if len(roots) > 1 else ""
    return float(roots[np.argmin(np.abs(roots - target))]), note


def _summarise_bins(x: Floats, shap: Floats) -> list[tuple[float, ...]]:
    order = np.argsort(x, kind="stable")
    parts: list[Ints] = np.array_split(order, min(_BIN_COUNT, len(x) // MIN_PATIENTS))
    return [(x[p].mean(), shap[p].mean(), *np.quantile(shap[p], [0.1, 0.9]), len(p)) for p in parts]


def _make_histogram(x: Floats, low: float, high: float) -> pd.DataFrame:
    bins = min(_HISTOGRAM_BIN_COUNT, len(x) // (2 * MIN_PATIENTS))
    counts, edges = np.histogram(x, bins, (low, high))
    return pd.DataFrame({"left": edges[:-1], "right": edges[1:], "count": counts})

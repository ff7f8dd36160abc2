import numpy as np
import pandas as pd
import pytest

from selectbench.diagnostics.dependence import find_zero_crossing, fit_lowess, summarise_dependence


@pytest.mark.parametrize(
    ("y", "target", "expected", "note"),
    [
        ([-1, -1, 3, 3, 3], 0, 1.25, ""),
        ([-1, 1, 1, 1, -1], 1, 0.5, "one of 2 crossings"),
        ([-1, 1, 1, 1, -1], 3, 3.5, "one of 2 crossings"),
        ([-1, -1, 0, 1, 1], 0, 2, ""),
        ([1, 1, 0, 1, 1], 2, np.nan, "the curve does not cross zero"),
        ([0, 0, 0, 0, 0], 2, np.nan, "the curve does not cross zero"),
    ],
)
def test_zero_crossing_is_nearest_to_target(y, target, expected, note):
    actual = find_zero_crossing(np.arange(5.0), np.array(y, float), target)
    assert actual == (pytest.approx(expected, nan_ok=True), note)


def test_curve_is_a_tricube_weighted_line_through_the_nearest_30_percent():
    rng = np.random.default_rng(0)
    x = rng.normal(size=100).round(1)
    y = np.sin(x) + rng.normal(size=100)
    for value, fitted in zip(*fit_lowess(x, y), strict=True):
        distance = np.abs(x - value)
        weights = np.clip(1 - (distance / np.sort(distance)[29]) ** 3, 0, 1) ** 3
        line = np.polyfit(x, y, 1, w=np.sqrt(weights))
        assert fitted == pytest.approx(np.polyval(line, value), abs=1e-6)


@pytest.mark.parametrize("zeros", [40, 90])
def test_lowess_returns_mean_at_tied_values(zeros):
    rng = np.random.default_rng(0)
    x, y = np.r_[np.zeros(zeros), rng.uniform(1, 2, 100 - zeros)], rng.normal(size=100)
    _, curve = fit_lowess(x, y)
    assert np.isfinite(curve).all()
    assert curve[0] == pytest.approx(y[:zeros].mean())


def test_small_sample_has_no_bins():
    tables = summarise_dependence("x", np.arange(12.0), {"lasso": pd.Series(np.arange(12.0) - 5)})
    assert tables["shap_bins"].empty
    assert list(tables["shap_thresholds"]["note"]) == ["too few patients"]

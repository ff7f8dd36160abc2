"""One variable's SHAP values, under each method's selection."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from selectbench.figures.canvas import Canvas, CaptionedFigure, annotate_empty_axes, compute_limits
from selectbench.figures.figure_data import FigureData
from selectbench.figures.style import GREY, LIGHT_GREY, REFERENCE_LINE, TEXT_COLOUR
from selectbench.figures.text_layout import format_label
from selectbench.layout import MissingThreshold
from selectbench.result_tables import filter_rows

_HISTOGRAM_HEIGHT = 0.2
"""As a fraction of the panel height."""

"""The ``shap_thresholds.note`` of a method whose selection excludes the variable."""


def plot_shap_effect(data: FigureData) -> CaptionedFigure | None:
    thresholds = data["shap_thresholds"]
    if thresholds.empty:
        return None
    variable, bins = thresholds["variable"].iloc[0], data["shap_bins"]
    methods = data.list_methods_in(bins)
    titles = [
        _format_title(method, filter_rows(thresholds, method=method).iloc[0]) for method in methods
    ]
    max_columns, panel_size = (3, (2.0, 1.6)) if len(methods) <= 6 else (4, (1.5, 1.3))
    canvas = Canvas(titles or [""], max_columns, panel_size)
    for ax, method in zip(canvas.axes, methods, strict=False):
        _draw_effect(ax, data, method)
        _draw_histogram(ax, data["shap_histogram"])
    if not methods:
        annotate_empty_axes(canvas.axes[0], "\n".join(thresholds["note"].str.capitalize().unique()))
    low, high = compute_limits([*bins["lower"], *bins["upper"], *data["shap_curves"]["lowess"]])
    canvas.set_shared_ylim((low - (high - low) * _HISTOGRAM_HEIGHT / (1 - _HISTOGRAM_HEIGHT), high))
    canvas.set_axis_labels(format_label(variable), "SHAP value")
    methods_without_variable = ", ".join(
        filter_rows(thresholds, note=MissingThreshold.NOT_SELECTED)["method"]
    )
    return CaptionedFigure(
        canvas,
        f"The effect of {variable} in a boosted-tree model of each method's variables, on the "
        "development rows. Points are the mean SHAP values of bins of patients, and bars span "
        "their middle 80%. Above zero, the variable raises the prediction. The curve is a LOWESS "
        "fit, and the dashed line is where it crosses zero nearest the median: a description of "
        "this model, not a validated cut-off. A curve with several crossings has no single "
        "threshold. The grey histogram shows the variable's distribution."
        + (
            f" It was not selected by {methods_without_variable}."
            if methods_without_variable
            else ""
        )
        + data.get_diagnostic_note("shap"),
    )


def _format_title(method: str, threshold_row: pd.Series) -> str:
    if np.isnan(threshold_row["threshold"]):
        return f"{format_label(method)}\nno threshold"
    value = np.format_float_positional(threshold_row["threshold"], 4, fractional=False, trim="-")
    subtitle = (
        f"{value}, {threshold_row['note']}" if threshold_row["note"] else f"threshold {value}"
    )
    return f"{format_label(method)}\n{subtitle}"


def _draw_effect(ax: Axes, data: FigureData, method: str) -> None:
    style = data.styles[method]
    bins, curve, thresholds = (
        data.get_rows(name, method=method)
        for name in ("shap_bins", "shap_curves", "shap_thresholds")
    )
    ax.axhline(0, color=GREY, linewidth=0.5)
    ax.vlines(bins["x"], bins["lower"], bins["upper"], style.colour, alpha=0.4, linewidth=0.9)
    ax.plot(bins["x"].to_numpy(), bins["shap"].to_numpy(), markersize=3, **style.point)
    ax.plot(curve["x"].to_numpy(), curve["lowess"].to_numpy(), color=TEXT_COLOUR, linewidth=0.9)
    for threshold in thresholds["threshold"].dropna():
        ax.axvline(threshold, **REFERENCE_LINE)


def _draw_histogram(ax: Axes, histogram: pd.DataFrame) -> None:
    edges = np.append(histogram["left"], histogram["right"].iloc[-1])
    heights = _HISTOGRAM_HEIGHT * histogram["count"] / histogram["count"].max()
    ax.stairs(
        heights, edges, fill=True, color=LIGHT_GREY, transform=ax.get_xaxis_transform(), zorder=0
    )
    ax.set_xlim(compute_limits(edges, margin=0.03))

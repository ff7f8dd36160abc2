"""A forest plot of the final model's effects across each variable's interquartile range."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from selectbench.figures.canvas import (
    ROW_HEIGHT,
    Canvas,
    CaptionedFigure,
    compute_limits,
    set_log_ticks,
)
from selectbench.figures.style import GROUP_COLOURS, REFERENCE_LINE
from selectbench.figures.text_layout import SMALL_FONT_SIZE, format_label, measure_width

MAX_EFFECT_COUNT = 30
"""The number of rows. A larger model shows its largest effects."""

_ESTIMATE_COLUMNS = ["iqr_estimate", "iqr_lower", "iqr_upper"]
_KEY_COLUMNS = ["variable", "level"]
_MAX_NAME_LENGTH = 40
# The limit of the axis of ratios, which a separated fit can exceed.
_MAX_RATIO = 1e6


def plot_effects(coefficients: pd.DataFrame, is_ratio: bool) -> CaptionedFigure:
    """Plot ``FinalModel.coefficients``, with one panel for each class or cause."""
    table = coefficients.assign(row=coefficients.groupby(_KEY_COLUMNS, dropna=False).ngroup())
    estimates = table["iqr_estimate"]
    sizes = (np.log(estimates.clip(1 / _MAX_RATIO)) if is_ratio else estimates).abs()
    sizes_by_row = sizes.groupby(table["row"]).max().sort_values(ascending=False, kind="stable")
    table = table[table["row"].isin(sizes_by_row.index[:MAX_EFFECT_COUNT])]
    # Variables are ordered by their largest effect, and a factor's levels stay together.
    order = (-sizes[table.index]).groupby(table["variable"]).transform("min")
    table = table.loc[order.sort_values(kind="stable").index]
    panels = dict(list(table.groupby(_make_panel_titles(table), sort=False)))
    first_panel = next(iter(panels.values()))
    text_width = measure_width(map(_format_estimate, table[_ESTIMATE_COLUMNS].to_numpy()))
    panel_size = (2.6 if len(panels) == 1 else 1.5, ROW_HEIGHT * len(first_panel) + 0.1)
    canvas = Canvas(list(panels), 2, panel_size, gap=(text_width + 0.15, 0.45))
    values = np.append(table[_ESTIMATE_COLUMNS], int(is_ratio))
    if is_ratio:
        limits = np.exp(compute_limits(np.log(values.clip(1 / _MAX_RATIO, _MAX_RATIO))))
    else:
        limits = np.array(compute_limits(values))
    for ax, panel in zip(canvas.axes, panels.values(), strict=True):
        _draw_panel(ax, panel[_ESTIMATE_COLUMNS].to_numpy(float), limits, is_ratio)
    canvas.set_row_labels([_format_row_label(row) for row in first_panel.itertuples()])
    effect_name = table["effect"].iloc[0] if is_ratio else "difference in the outcome"
    canvas.set_axis_labels(effect_name.capitalize())
    return CaptionedFigure(canvas, _make_caption(table, effect_name, len(sizes_by_row)))


def _make_panel_titles(table: pd.DataFrame) -> pd.Series:
    if "class" in table:
        return (table["class"] + " vs " + table["reference_class"]).map(format_label)
    return table["cause"].str.capitalize() if "cause" in table else pd.Series("", table.index)


def _draw_panel(ax: Axes, estimates: np.ndarray, limits: np.ndarray, is_ratio: bool) -> None:
    if is_ratio:
        ax.set_xscale("log")
    ax.set_xlim(*limits)
    if is_ratio and limits[1] / limits[0] > 4:
        set_log_ticks(ax.xaxis)
    elif is_ratio:  # A short logarithmic axis has too few multiples of 1, 2 and 5.
        ax.xaxis.set(major_locator=MaxNLocator(4, steps=[1, 2, 5, 10]), major_formatter="{x:g}")
        ax.minorticks_off()
    ax.axvline(int(is_ratio), **REFERENCE_LINE)
    x, lower, upper = estimates.clip(*limits).T
    y = np.arange(len(x))
    ax.hlines(y, lower, upper, color=GROUP_COLOURS[0], linewidth=1.1)
    ax.plot(x, y, "s", color=GROUP_COLOURS[0])
    for index, row in enumerate(estimates):
        text = _format_estimate(row)
        ax.text(
            1.03, index, text, size=SMALL_FONT_SIZE, va="center", transform=ax.get_yaxis_transform()
        )


def _format_estimate(values: np.ndarray) -> str:
    estimate, lower, upper = (_format_value(value, 3) for value in values)
    return estimate if np.isnan(values[1]) else f"{estimate} ({lower} to {upper})"


def _format_value(value: float, digits: int) -> str:
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:z#.{digits}g}"
    return text.replace("-", "\N{MINUS SIGN}")


def _format_row_label(row: Any) -> str:
    if pd.isna(row.level):
        # Enough digits that the two quartiles differ.
        ends = np.array([row.iqr_stop, row.iqr_start])
        candidates = (
            [f"{float(f'{end:.{digits}g}'):z.12g}" for end in ends] for digits in range(3, 13)
        )
        texts = next((pair for pair in candidates if pair[0] != pair[1]), [f"{ends[0]:g}"] * 2)
    else:
        texts = [row.level, row.reference]
    upper, lower = (format_label(text, _MAX_NAME_LENGTH // 2) for text in texts)
    return f"{format_label(row.variable, _MAX_NAME_LENGTH)}: {upper} vs {lower}"


def _make_caption(table: pd.DataFrame, effect_name: str, effect_count: int) -> str:
    sentences = [
        f"The {effect_name} between the upper and the lower training quartile of each variable, "
        "with the others held fixed and before any calibration. Where the quartiles are equal, the "
        "ends of the range are compared, and a level is compared with the reference level."
    ]
    if effect_count > MAX_EFFECT_COUNT:
        sentences.append(f"These are the {MAX_EFFECT_COUNT} largest of {effect_count:,} effects.")
    has_intervals = table["iqr_lower"].notna().any()
    sentences.append("Lines are 95% intervals." if has_intervals else "This fit has no intervals.")
    sentences.append(
        "The same patients chose the variables, so the effects tend to be too large"
        + (" and the intervals too narrow." if has_intervals else ".")
    )
    return " ".join(sentences)

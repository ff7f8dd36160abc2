"""An UpSet plot of misclassified patients."""

import json

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from selectbench.figures.canvas import ROW_HEIGHT, Canvas, CaptionedFigure, set_row_labels
from selectbench.figures.figure_data import FigureData
from selectbench.figures.style import GREY, LIGHT_GREY
from selectbench.figures.text_layout import SMALL_FONT_SIZE, format_label, measure_width
from selectbench.records import TEST_COHORT

_MAX_SETS = 20
_ERROR_COLOURS = {"false_positive": "#DDCC77", "false_negative": "#882255"}
_BAR_PANEL_HEIGHT = 1.6


def plot_shared_errors(data: FigureData, cohort: str = TEST_COHORT) -> CaptionedFigure | None:
    table = data.get_rows("errors", model=data.primary_model, cohort=cohort)
    methods = data.list_methods_in(data.get_rows("performance", model=data.primary_model))
    if table.empty or len(methods) < 2:
        return None
    counts = table.pivot_table("count", "methods", "error", "sum", fill_value=0)
    counts = counts.reindex(columns=list(_ERROR_COLOURS), fill_value=0)
    totals = counts.sum(axis=1).sort_values(ascending=False, kind="stable")
    membership = pd.DataFrame(
        [[method in json.loads(method_set) for method in methods] for method_set in totals.index]
    )
    displayed = counts.loc[totals.index[:_MAX_SETS]]
    column_width = max(0.26, measure_width([f"{totals.max():,}"], SMALL_FONT_SIZE) + 0.04)
    canvas = Canvas([""], 1, (max(column_width * len(displayed), 1.5), _BAR_PANEL_HEIGHT))
    matrix_height = ROW_HEIGHT * len(methods) / _BAR_PANEL_HEIGHT
    bar_ax = canvas.axes[0]
    matrix_ax = bar_ax.inset_axes((0, -0.03 - matrix_height, 1, matrix_height))
    _draw_bars(bar_ax, displayed)
    _draw_membership_matrix(
        matrix_ax, membership[:_MAX_SETS], [data.styles[method].colour for method in methods]
    )
    error_counts = totals.to_numpy() @ membership.to_numpy()
    set_row_labels(
        matrix_ax,
        [
            f"{format_label(method)} ({count:,})"
            for method, count in zip(methods, error_counts, strict=True)
        ],
    )
    for ax in (bar_ax, matrix_ax):
        ax.set(xlim=(-0.6, len(displayed) - 0.4), xticks=[])
    canvas.set_legend(
        [
            Patch(color=colour, label=error.replace("_", " "))
            for error, colour in _ERROR_COLOURS.items()
        ]
    )
    truncation_note = (
        f" The {_MAX_SETS} largest of {len(totals):,} sets are shown: they hold "
        f"{displayed.to_numpy().sum():,} of the {totals.sum():,} patients whom any method got "
        "wrong."
    )
    return CaptionedFigure(
        canvas,
        f"Errors of {data.describe_model_and_cohort(cohort)}. Each bar counts the patients "
        "misclassified by exactly the methods marked beneath it. In brackets is each method's "
        "total. A tall bar "
        "over a full column means patients who are hard for every method; over a single dot, "
        "errors peculiar to one." + (truncation_note if len(totals) > _MAX_SETS else ""),
    )


def _draw_bars(ax: Axes, counts: pd.DataFrame) -> None:
    stack_heights = np.zeros(len(counts), int)
    for error, colour in _ERROR_COLOURS.items():
        bars = ax.bar(range(len(counts)), counts[error], 0.7, stack_heights, color=colour)
        stack_heights = stack_heights + counts[error].to_numpy()
    ax.bar_label(bars, [f"{total:,}" for total in stack_heights], padding=1, size=SMALL_FONT_SIZE)
    ax.set(ylabel="Patients misclassified", ylim=(0, 1.1 * stack_heights.max()))
    ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))


def _draw_membership_matrix(ax: Axes, membership: pd.DataFrame, colours: list[str]) -> None:
    column, row = np.indices(membership.shape)
    is_member = membership.to_numpy()
    member_rows = np.ma.masked_array(row, ~is_member)
    ax.vlines(
        column[:, 0],
        member_rows.min(axis=1),
        member_rows.max(axis=1),
        GREY,
        linewidth=0.8,
        zorder=2,
    )
    ax.scatter(column[~is_member], row[~is_member], 30, LIGHT_GREY, zorder=1)
    ax.scatter(column[is_member], row[is_member], 30, np.array(colours)[row[is_member]], zorder=3)
    ax.set_ylim(len(colours) - 0.5, -0.5)
    ax.spines["bottom"].set_visible(False)

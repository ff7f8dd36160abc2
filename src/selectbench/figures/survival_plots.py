"""Survival or incidence by risk group, and the distribution of the integrated Brier score."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import MaxNLocator

from selectbench.arrays import Floats
from selectbench.figures.canvas import (
    LINE_HEIGHT,
    ROW_HEIGHT,
    Canvas,
    CaptionedFigure,
    compute_limits,
)
from selectbench.figures.figure_data import FigureData, format_model_label, split_table
from selectbench.figures.style import TEXT_COLOUR, ArtistKwargs, make_legend_handle
from selectbench.figures.text_layout import (
    SMALL_FONT_SIZE,
    format_label,
    format_p_value,
    get_metric_label,
)
from selectbench.records import TEST_COHORT
from selectbench.result_tables import filter_rows

_RISK_GROUP_COLOURS = {"low": "#332288", "medium": "#999933", "high": "#CC6677", "all": "#555555"}


class _CurveKind(NamedTuple):
    """The tables and wording of a figure of risk groups. Its curves begin at ``initial_value``."""

    table_name: str
    column: str
    initial_value: float
    axis_label: str
    description: str
    test_table_name: str
    test_label: str
    test_phrase: str


_SURVIVAL = _CurveKind(
    table_name="kaplan_meier",
    column="survival",
    initial_value=1,
    axis_label="Survival",
    description="Kaplan-Meier curves over time",
    test_table_name="logrank",
    test_label="Log-rank",
    test_phrase="the log-rank test",
)
_INCIDENCE = _CurveKind(
    table_name="cumulative_incidence",
    column="incidence",
    initial_value=0,
    axis_label="Cumulative incidence",
    description="Aalen-Johansen curves of the cumulative incidence of the event of interest",
    test_table_name="gray_test",
    test_label="Gray's",
    test_phrase="Gray's test",
)


def plot_kaplan_meier(data: FigureData, cohort: str = TEST_COHORT) -> CaptionedFigure | None:
    return _plot_risk_groups(data, cohort, _SURVIVAL)


def plot_incidence(data: FigureData, cohort: str = TEST_COHORT) -> CaptionedFigure | None:
    return _plot_risk_groups(data, cohort, _INCIDENCE)


def _plot_risk_groups(data: FigureData, cohort: str, kind: _CurveKind) -> CaptionedFigure | None:
    table = data.get_rows(kind.table_name, model=data.primary_model, cohort=cohort)
    methods = data.list_methods_in(table)
    if not methods:
        return None
    tests = data.get_rows(kind.test_table_name, model=data.primary_model, cohort=cohort)
    max_group_count = table.groupby("method")["risk_group"].nunique().max()
    canvas = Canvas(
        [format_label(method) for method in methods],
        max_columns=2 if len(methods) == 4 else 3,
        panel_size=(1.8, 1.35),
        gap=(0.7, 0.55 + LINE_HEIGHT * max_group_count),
    )
    max_time = table["time"].max() or 1.0
    times = _choose_tick_times(table)
    # The margin on the side towards which the curves run leaves space for the test's annotation.
    values = np.append(table[["lower", kind.column, "upper"]], kind.initial_value)
    y_start = kind.initial_value
    y_end = compute_limits(values, margin=0.16)[0 if y_start else 1]
    y_limits = np.sort([y_start + 0.02 * (y_start - y_end), y_end])
    y_min, y_max = np.clip(y_limits, 0, 1)
    y_ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(y_min, y_max))
    for ax, method in zip(canvas.axes, methods, strict=True):
        curves = dict(iter(filter_rows(table, method=method).groupby("risk_group")))
        ordered_curves = {group: curves[group] for group in _RISK_GROUP_COLOURS if group in curves}
        _draw_curves(ax, ordered_curves, kind.column)
        _annotate_at_risk(ax, ordered_curves, times)
        _annotate_test(ax, filter_rows(tests, method=method), kind)
        ax.set_xticks(times, [f"{time:.5g}" for time in times])
        ax.set_xlim(0, 1.02 * max_time)
        ax.set_yticks(y_ticks[(y_ticks >= y_min) & (y_ticks <= y_max + 1e-9)])
    canvas.set_shared_ylim(tuple(y_limits))
    canvas.set_axis_labels(y=kind.axis_label)
    groups = [group for group in _RISK_GROUP_COLOURS if group in set(table["risk_group"])]
    labels = {group: "all patients" if group == "all" else f"{group} risk" for group in groups}
    canvas.set_legend(
        [make_legend_handle(labels[group], color=_RISK_GROUP_COLOURS[group]) for group in groups]
    )
    return CaptionedFigure(
        canvas,
        f"{kind.description} for the risk groups of "
        f"{data.describe_model_and_cohort(cohort)}, with 95% "
        "bands and, under each panel, the numbers at risk. The cut points between groups come from "
        "the training rows. The further apart the curves, the better the variables separate "
        f"patients; {kind.test_phrase} compares all groups at once."
        + "".join(f" Note: {note}." for note in tests["note"].unique() if note),
    )


def _draw_curves(ax: Axes, curves: dict[str, pd.DataFrame], column: str) -> None:
    for group, curve in curves.items():
        time, values, lower, upper = curve[["time", column, "lower", "upper"]].to_numpy().T
        ax.fill_between(
            time, lower, upper, step="post", color=_RISK_GROUP_COLOURS[group], alpha=0.2
        )
        ax.step(time, values, where="post", color=_RISK_GROUP_COLOURS[group])


def _choose_tick_times(table: pd.DataFrame) -> Floats:
    """Return up to five evenly spaced times from ``table``, so the numbers at risk are exact."""
    curves = split_table(table, "method", "risk_group").values()
    grid = max(curves, key=len)["time"].to_numpy()
    grid = grid[: max(len(grid) - 1, 1)]  # A curve's last time is not a grid point.
    strides = (1, 2, 5, 10, 15, 20, 30, 50, len(grid))
    return grid[:: next(stride for stride in strides if len(grid) <= 5 * stride)]


def _count_at_risk(curve: pd.DataFrame, times: Floats) -> list[int]:
    """Return the number at risk at ``times``, which are grid points; 0 after the curve's end."""
    counts = np.append(curve["at_risk"].to_numpy(int), 0)
    return counts[np.searchsorted(curve["time"], times)].tolist()


def _annotate_at_risk(ax: Axes, curves: dict[str, pd.DataFrame], times: Floats) -> None:
    text_kwargs: ArtistKwargs = {
        "textcoords": "offset points",
        "va": "top",
        "size": 6,
        "annotation_clip": False,
    }
    counts = np.array([_count_at_risk(curve, times) for curve in curves.values()])
    coordinates = ("data", "axes fraction")
    ax.annotate("Time", (0, 0), (-16, -6.5), coordinates, ha="right", **text_kwargs)
    ax.annotate("\n".join(curves), (0, 0), (-16, -16), coordinates, ha="right", **text_kwargs)
    for time, column in zip(times, counts.T, strict=True):
        ax.annotate(
            "\n".join(map(str, column)),
            (time, 0),
            (0, -16),
            coordinates,
            ha="center",
            **text_kwargs,
        )


def _annotate_test(ax: Axes, tests: pd.DataFrame, kind: _CurveKind) -> None:
    annotation = f"{kind.test_label} p is undefined"
    for test in tests.dropna(subset="p").itertuples():
        suffix = " (corrected)" if test.note else ""
        annotation = f"{kind.test_label} {format_p_value(test.p)}{suffix}"
    y = 0.03 if kind.initial_value else 0.92
    ax.text(0.03, y, annotation, transform=ax.transAxes, size=SMALL_FONT_SIZE)


def plot_integrated_brier(data: FigureData) -> CaptionedFigure | None:
    table = data.get_rows("split_performance", metric="ibs").dropna(subset="estimate")
    if table["split"].nunique() < 2:
        return None
    panel_tables, methods = split_table(table, "model"), data.list_methods_in(table)
    panel_size = (3.2 if len(panel_tables) == 1 else 1.8, 1.15 * ROW_HEIGHT * len(methods) + 0.05)
    canvas = Canvas([format_model_label(model) for (model,) in panel_tables], 3, panel_size)
    for ax, panel_table in zip(canvas.axes, panel_tables.values(), strict=True):
        for method, scores in panel_table.groupby("method")["estimate"]:
            _draw_box(ax, scores, methods.index(method), data.styles[method].colour)
        ax.grid(axis="x")
        ax.set_xlim(compute_limits(table["estimate"]))
    canvas.set_row_labels([format_label(method) for method in methods])
    canvas.set_axis_labels(get_metric_label("ibs"))
    return CaptionedFigure(
        canvas,
        f"The integrated Brier score on the held-out patients of {table['split'].nunique()} "
        "splits: the squared error of the predicted risk, weighted for censoring and averaged up "
        "to the horizon. Lower is better. Boxes show the median and quartiles, whiskers reach the "
        "last split within 1.5 box lengths, and points are the splits beyond.",
    )


def _draw_box(ax: Axes, scores: pd.Series, row: int, colour: str) -> None:
    ax.boxplot(
        scores.to_numpy(),
        positions=[row],
        widths=0.6,
        orientation="horizontal",
        manage_ticks=False,
        patch_artist=True,
        showcaps=False,
        boxprops={"facecolor": to_rgba(colour, 0.4), "edgecolor": colour, "linewidth": 0.7},
        whiskerprops={"color": colour, "linewidth": 0.7},
        medianprops={"color": TEXT_COLOUR},
        flierprops={"markerfacecolor": colour, "markersize": 2.5, "markeredgewidth": 0},
    )

"""Figures of the ranked pipelines of each suite."""

from functools import partial
from itertools import cycle
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from selectbench.arrays import Floats
from selectbench.figures.canvas import ROW_HEIGHT, Canvas, CaptionedFigure, set_log_ticks
from selectbench.figures.render import FigureJob, render_figures
from selectbench.figures.style import (
    GREY,
    REFERENCE_LINE,
    TEXT_COLOUR,
    ArtistKwargs,
    assign_method_styles,
    make_legend_handle,
)
from selectbench.figures.text_layout import format_label, get_metric_label
from selectbench.layout import METRICS
from selectbench.result_tables import filter_rows

_FILL_STYLES = ("full", "none", "left", "bottom", "right", "top")
_CLIQUE_SPACING = 0.4


def draw_leaderboard(table: pd.DataFrame, tests: pd.DataFrame, output_directory: Path) -> None:
    """Write two figures per row of ``tests``, and ``captions.json``, into an existing directory."""
    jobs, methods = [], sorted(set(table["method"]))
    # File names use an index, because a suite's name may not be a valid file name.
    for index, (_, test) in enumerate(tests.iterrows(), start=1):
        suite = test["suite"]
        ranked = filter_rows(table, suite=suite, metric=test["metric"]).dropna(subset="mean_rank")
        plot_ranks = partial(plot_critical_difference, ranked, test)
        plot_sizes = partial(plot_performance_by_size, ranked, methods)
        jobs += [
            FigureJob(f"critical_difference_{index}", f"Mean ranks: {suite}", suite, plot_ranks),
            FigureJob(f"size_{index}", f"Performance against size: {suite}", suite, plot_sizes),
        ]
    render_figures(jobs, output_directory)


def find_cliques(sorted_ranks: Floats, critical_difference: float) -> list[tuple[int, int]]:
    """Return the first and last index of each maximal run within ``critical_difference``."""
    last_indices = np.searchsorted(sorted_ranks, sorted_ranks + critical_difference) - 1
    is_maximal = np.diff(last_indices, prepend=-1) > 0
    return [
        (first, int(last))
        for first, last in enumerate(last_indices)
        if is_maximal[first] and last > first
    ]


def plot_critical_difference(ranked: pd.DataFrame, test: pd.Series) -> CaptionedFigure | None:
    if np.isnan(critical_difference := test["critical_difference"]):
        return None
    ranked = ranked.sort_values("mean_rank", kind="stable")
    ranks, is_significant = ranked["mean_rank"].to_numpy(), test["p"] < 0.05
    # Nemenyi's test is post hoc: it separates nothing unless Friedman's test rejects.
    cliques = find_cliques(ranks, critical_difference if is_significant else np.inf)
    label_offset = _CLIQUE_SPACING * (len(cliques) + 2)
    height = label_offset + ceil(len(ranks) / 2) - 0.5
    canvas = Canvas([""], 1, (3.6, ROW_HEIGHT * height))
    (ax,) = canvas.axes
    ax.set(xlim=(1, len(ranks)), ylim=(height, 0), yticks=())
    ax.xaxis.set(ticks_position="top", label_position="top")
    ax.xaxis.set_major_locator(MaxNLocator(10, integer=True))
    ax.set_xlabel(f"Mean rank (critical difference {critical_difference:.2f})")
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.spines["top"].set_visible(True)
    _draw_rank_labels(ax, ranked, label_offset)
    for index, (first, last) in enumerate(cliques, start=1):
        y = [_CLIQUE_SPACING * index] * 2
        ax.plot(ranks[[first, last]], y, color=TEXT_COLOUR, linewidth=2, clip_on=False)
    return CaptionedFigure(
        canvas,
        f"Each pipeline's mean rank over {test['cohorts']} cohorts; 1 is best. A bar joins "
        "pipelines that Nemenyi's test, after Friedman's, does not separate at the 5% level. That "
        "is no evidence that they are equivalent, and it depends on which other pipelines are "
        "ranked. Pipelines that are missing on a cohort are left out.",
    )


def _draw_rank_labels(ax: Axes, ranked: pd.DataFrame, offset: float) -> None:
    """Label the better half of ``ranked`` on the left, and the rest on the right."""
    count = len(ranked)
    for index, row in enumerate(ranked.itertuples()):
        is_left = index < count / 2
        edge, y = (1, offset + index) if is_left else (count, offset + count - 1 - index)
        x = [row.mean_rank, row.mean_rank, edge]
        ax.plot(x, [0, y, y], color=GREY, linewidth=0.6, clip_on=False)
        ax.annotate(
            f"{format_label(row.method)}, {format_label(row.model)} ({row.mean_rank:.1f})",
            (edge, y),
            (-3 if is_left else 3, 0),
            textcoords="offset points",
            ha="right" if is_left else "left",
            va="center",
        )


def plot_performance_by_size(ranked: pd.DataFrame, methods: list[str]) -> CaptionedFigure | None:
    """``methods`` are those of all suites, so that a method has one style throughout."""
    if ranked.empty:
        return None
    metric, styles = ranked["metric"].iloc[0], assign_method_styles(methods)
    fill_styles = dict(zip(sorted(set(ranked["model"])), cycle(_FILL_STYLES)))
    ranked = ranked.assign(x=ranked["size"].clip(lower=1)).sort_values("x")
    canvas = Canvas([""], 1, (5.2, 2.8))
    (ax,) = canvas.axes
    sign = METRICS[metric].better
    best_means = sign * (sign * ranked["mean"]).cummax()
    ax.step(ranked["x"].to_numpy(), best_means.to_numpy(), where="post", **REFERENCE_LINE)
    marker: ArtistKwargs = {"markersize": 5, "markeredgewidth": 0.8}
    for row in ranked.itertuples():
        point = styles[row.method].point | marker
        ax.plot(row.x, row.mean, fillstyle=fill_styles[row.model], **point)
    ax.set_xscale("log")
    set_log_ticks(ax.xaxis, 8)
    ax.grid(axis="y")
    canvas.set_axis_labels("Mean number of variables", get_metric_label(metric))
    model_point = marker | {"marker": "o", "color": GREY, "linestyle": "none"}
    handles = [
        make_legend_handle(format_label(method), **styles[method].point | marker)
        for method in sorted(set(ranked["method"]))
    ]
    handles += [
        make_legend_handle(f"model: {format_label(model)}", fillstyle=fill_style, **model_point)
        for model, fill_style in fill_styles.items()
    ]
    canvas.set_legend(handles)
    return CaptionedFigure(
        canvas,
        "Each ranked pipeline's mean over cohorts, against its mean number of variables on a "
        "logarithmic axis. Sizes below 1 are drawn at 1. The dashed line is the best mean at or "
        "below each size. The table has the intervals.",
    )

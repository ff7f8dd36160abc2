"""Figures that span studies."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize

from selectbench.arrays import Floats
from selectbench.figures.canvas import Canvas, CaptionedFigure, compute_limits
from selectbench.figures.figure_data import FigureData, deduplicate
from selectbench.figures.heatmap import draw_heatmap
from selectbench.figures.render import FigureJob, render_figures
from selectbench.figures.style import LIGHT_GREY, assign_method_styles, make_legend_handle
from selectbench.figures.text_layout import (
    SMALL_FONT_SIZE,
    format_label,
    get_metric_label,
    wrap_text,
)
from selectbench.layout import METRICS
from selectbench.records import TEST_COHORT
from selectbench.result_tables import filter_rows

_CATEGORY = "Across studies"


def draw_overview(
    tables_by_study: Mapping[str, Mapping[str, pd.DataFrame]], output_directory: Path
) -> None:
    """Write the figures across studies, and ``captions.json``, into an existing directory."""
    studies = {name: FigureData(tables) for name, tables in tables_by_study.items()}
    render_figures(list_overview_jobs(studies), Path(output_directory))


def list_overview_jobs(studies: Mapping[str, FigureData]) -> list[FigureJob]:
    return [
        FigureJob("ranks", "Ranks across studies", _CATEGORY, partial(plot_ranks, studies)),
        FigureJob(
            "recovery_by_scenario",
            "Selection accuracy and false discovery rate by scenario",
            _CATEGORY,
            partial(plot_recovery_by_scenario, studies),
        ),
    ]


def rank_methods(data: FigureData) -> pd.Series:
    """Rank methods by their mean held-out primary metric over ``common_models``; 1 is best."""
    table = data.get_rows("performance", metric=data.primary_metric, cohort=TEST_COHORT)
    table = table[table["model"].isin(data.common_models)]
    means = table.groupby("method", sort=False)["estimate"].mean().dropna()
    return means.rank(ascending=METRICS[data.primary_metric].better < 0)


def plot_ranks(studies: Mapping[str, FigureData]) -> CaptionedFigure | None:
    ranks_by_study = {
        (name if data["recovery"].empty else f"{name} (simulated)"): method_ranks
        for name, data in studies.items()
        if len(method_ranks := rank_methods(data)) > 1
    }
    if len(ranks_by_study) < 2:
        return None
    table = pd.concat(ranks_by_study, axis=1, sort=False)
    relative_ranks = (table - 1) / (table.count() - 1)
    order = relative_ranks.mean(axis=1).sort_values(kind="stable").index
    cell_labels = [
        [
            "" if np.isnan(rank) else f"{rank:g}/{method_count}"
            for rank, method_count in zip(row, table.count(), strict=True)
        ]
        for row in table.loc[order].to_numpy()
    ]
    norm = Normalize(-0.15, 1.1)
    return CaptionedFigure(
        draw_heatmap(1 - relative_ranks.loc[order], norm, cell_labels=cell_labels, row_height=0.22),
        "Each method's rank among the methods of each study, by the study's primary metric on "
        "held-out patients, averaged over the models that all its methods have. 1 is best, darker "
        "is better, and ties share a rank. A blank means that the study lacks the method. Methods "
        "are in order of their mean relative rank. A rank hides the size of a difference, which "
        "may be within chance: see each study's paired differences.",
    )


def _compute_method_offsets(recovery: pd.DataFrame) -> Floats:
    """Return each row's x offset, with the methods evenly spaced within (-0.5, 0.5)."""
    codes, methods = pd.factorize(recovery["method"])
    return np.linspace(-0.5, 0.5, len(methods) + 2)[1 + codes]


def plot_recovery_by_scenario(studies: Mapping[str, FigureData]) -> CaptionedFigure | None:
    tables = {
        name: data["recovery"] for name, data in studies.items() if not data["recovery"].empty
    }
    if not tables:
        return None
    table = pd.concat(
        [
            recovery.assign(x=index + _compute_method_offsets(recovery))
            for index, recovery in enumerate(tables.values())
        ]
    )
    styles = assign_method_styles(deduplicate(table["method"]))
    max_method_count = max(recovery["method"].nunique() for recovery in tables.values())
    scenario_width = float(np.clip(6.8 / len(tables), 0.09 * max_method_count + 0.2, 2.2))
    tick_labels = [
        wrap_text(format_label(name), scenario_width - 0.06, SMALL_FONT_SIZE) for name in tables
    ]
    canvas = Canvas(["", ""], 1, (scenario_width * len(tables), 1.7), (0, 0.15))
    for ax, metric in zip(canvas.axes, ("accuracy", "fdr"), strict=True):
        scores = filter_rows(table, metric=metric)
        for method, rows in scores.groupby("method", sort=False):
            x, style = rows["x"].to_numpy(), styles[method]
            ax.vlines(x, rows["lower"], rows["upper"], style.colour, linewidth=0.8)
            ax.plot(x, rows["estimate"].to_numpy(), **style.point)
        for boundary in np.arange(1, len(tables)) - 0.5:
            ax.axvline(boundary, color=LIGHT_GREY, linewidth=0.8)
        low, high = compute_limits(scores[["estimate", "lower", "upper"]])
        ax.set(xlim=(-0.5, len(tables) - 0.5), xticks=(), ylim=(max(low, -0.04), min(high, 1.04)))
        ax.set_ylabel("Selection accuracy" if metric == "accuracy" else get_metric_label(metric))
        ax.grid(axis="y")
    canvas.axes[-1].set_xticks(range(len(tick_labels)), tick_labels)
    canvas.set_legend(
        [
            make_legend_handle(format_label(method), **style.point)
            for method, style in styles.items()
        ]
    )
    return CaptionedFigure(
        canvas,
        "How well each method found the true variables in each scenario. Top: the share of all "
        "variables rightly kept or left out; higher is better. Bottom: the share of kept variables "
        "that are noise; lower is better. Points are means over splits; lines are 95% intervals, "
        "where the splits are independent replicates. The data are simulated.",
    )

"""The variability and the univariate discriminability of each variable."""

from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from selectbench.arrays import Labels
from selectbench.figures.canvas import Canvas, CaptionedFigure, compute_limits
from selectbench.figures.figure_data import TOP_RANK_COUNT, FigureData, deduplicate, split_table
from selectbench.figures.style import (
    GREY,
    GROUP_COLOURS,
    LIGHT_GREY,
    REFERENCE_LINE,
    TEXT_COLOUR,
    ArtistKwargs,
    make_legend_handle,
)
from selectbench.figures.text_layout import (
    SMALL_FONT_SIZE,
    format_label,
    get_metric_label,
    wrap_text,
)
from selectbench.result_tables import filter_rows

_MEASURE_LABELS = {
    "is": "Instability score",
    "icc": "1 \N{MINUS SIGN} ICC",
    "cv": "Coefficient of variation",
    "given": "Variability",
}
_MAX_PROFILE_METHODS = 3
_RANK_MARKERS = "osD^v"
_SELECTED_MARKER: ArtistKwargs = {
    "marker": "o",
    "linestyle": "none",
    "fillstyle": "none",
    "markeredgewidth": 0.7,
}


def plot_variability(data: FigureData) -> CaptionedFigure | None:
    table = data["variability"]
    if table.empty:
        return None
    sources = split_table(table, "source", "measure")
    side_length = 2.0 if len(sources) > 2 else 2.8
    canvas = Canvas(
        [format_label(source) for source, _ in sources], 3, (side_length, side_length), (0.25, 0.55)
    )
    highlighted_methods = _list_methods_by_priority(data)[:1]
    selected_variables = data["final_selection"].query("method in @highlighted_methods")["variable"]
    for ax, ((_, measure), source_table) in zip(canvas.axes, sources.items(), strict=True):
        _draw_scatter(ax, data, source_table)
        selected_rows = source_table[source_table["variable"].isin(selected_variables)]
        ax.plot(
            selected_rows["variability"],
            selected_rows["discriminability"],
            color=TEXT_COLOUR,
            markersize=6,
            **_SELECTED_MARKER,
        )
        ax.set_xlabel(_MEASURE_LABELS[measure])
    metric_label = get_metric_label(table["metric"].iloc[0])
    canvas.set_shared_ylim(compute_limits([0.5, table["discriminability"].max()]))
    for ax in canvas.left_axes:
        ax.set_ylabel(f"{metric_label} of the variable alone")
    selected_handles = [
        make_legend_handle(
            f"selected by {format_label(method)}",
            color=TEXT_COLOUR,
            markersize=6,
            **_SELECTED_MARKER,
        )
        for method in highlighted_methods
    ]
    canvas.set_legend([*data.group_colours.make_legend_handles(table["group"]), *selected_handles])
    return CaptionedFigure(
        canvas,
        f"Each point is a variable: its {metric_label} alone, in whichever direction is better, "
        "against its variability from each source, on the development rows. The most useful "
        "variables lie at the top left. A dashed line is the usual screening threshold, and "
        f"screening would drop all to its right.{data.get_diagnostic_note('variability')}",
    )


def _draw_scatter(ax: Axes, data: FigureData, table: pd.DataFrame) -> None:
    colours = table["group"].map(data.group_colours)
    marker_size = 14 if len(table) < 300 else 6
    x, y = table["variability"], table["discriminability"]
    ax.scatter(x, y, marker_size, list(colours), alpha=0.7, rasterized=len(table) > 2000)
    if table["variability"].max() > 10:  # A mean near zero gives an extreme CV.
        ax.set_xscale("symlog", linthresh=1)
        ax.set_xlim(-0.08, 1.3 * table["variability"].max())
        ax.xaxis.get_major_locator().set_params(numticks=4)  # type: ignore[call-arg]
        ax.xaxis.set_major_formatter("{x:,g}")
    for threshold in table["threshold"].dropna().unique():
        ax.axvline(threshold, **REFERENCE_LINE)


def plot_parallel_coordinates(data: FigureData) -> CaptionedFigure | None:
    table, methods = data["variability"], _list_methods_by_priority(data)[:_MAX_PROFILE_METHODS]
    if table.empty or not methods:
        return None
    top_ranked = data.top_ranked.query("method in @methods")
    values, thresholds, labels = _compute_coordinates(table, top_ranked["variable"].unique())
    panel_size = (0.95 * len(labels), 1.35)
    vertical_gap = 0.2 + 0.11 * max(label.count("\n") + 1 for label in labels)
    canvas = Canvas(
        [format_label(method) for method in methods], 1, panel_size, (0.25, vertical_gap)
    )
    x = np.arange(len(labels))
    for ax, method in zip(canvas.axes, methods, strict=True):
        ax.vlines(x, 0, 1, LIGHT_GREY, linewidth=2, zorder=0)
        ax.hlines(
            thresholds, x - 0.25, x + 0.25, TEXT_COLOUR, REFERENCE_LINE["linestyle"], linewidth=0.8
        )
        _draw_profiles(ax, data, values, filter_rows(top_ranked, method=method))
        ax.set(xlim=(-0.5, len(labels) - 0.5), ylim=(-0.05, 1.05))
        ax.set_xticks(x, labels)
    canvas.set_legend(data.group_colours.make_legend_handles(top_ranked["group"]))
    return CaptionedFigure(
        canvas,
        f"Each line follows one of a method's {TOP_RANK_COUNT} top-ranked variables, from "
        "how well it separates outcomes alone (first axis; higher is better) to its variability "
        "from each source (lower is better). Dashed marks are the usual screening thresholds: a "
        "variable above one would have been screened out."
        + data.get_diagnostic_note("variability"),
    )


def _compute_coordinates(
    table: pd.DataFrame, variables: Labels
) -> tuple[pd.DataFrame, list[float], list[str]]:
    """Return the variables' values on axes from 0 to 1, and each axis's threshold and label."""
    columns = [table.groupby("variable")["discriminability"].first().reindex(variables)]
    thresholds, labels = [np.nan], [get_metric_label(table["metric"].iloc[0])]
    for (source, measure), source_table in split_table(table, "source", "measure").items():
        scores = source_table.set_index("variable")["variability"].reindex(variables)
        scale = ceil(np.nanmax([1, *scores]))
        columns.append(scores / scale)
        thresholds.append(source_table["threshold"].iloc[0] / scale)
        unit = f"{_MEASURE_LABELS[measure]} / {scale}" if scale > 1 else _MEASURE_LABELS[measure]
        labels.append(wrap_text(f"{format_label(source)}\n{unit}", 0.88, SMALL_FONT_SIZE))
    return pd.concat(columns, axis=1), thresholds, labels


def _draw_profiles(
    ax: Axes, data: FigureData, values: pd.DataFrame, top_ranked: pd.DataFrame
) -> None:
    lines, has_groups = [], bool(data.group_colours.make_legend_handles(top_ranked["group"]))
    for row, marker in zip(top_ranked.itertuples(), _RANK_MARKERS, strict=False):
        colour = data.group_colours(row.group) if has_groups else GROUP_COLOURS[row.rank - 1]
        line_kwargs: ArtistKwargs = {
            "marker": marker,
            "markeredgecolor": GREY,
            "markeredgewidth": 0.3,
        }
        lines += ax.plot(values.loc[row.variable].to_numpy(), color=colour, **line_kwargs)
    labels = [f"{row.rank}  {format_label(row.variable)}" for row in top_ranked.itertuples()]
    ax.legend(lines, labels, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=SMALL_FONT_SIZE)


def _list_methods_by_priority(data: FigureData) -> list[str]:
    """Return methods with a non-empty selection: VaRFS, the recommended, lasso, then the rest."""
    candidates = data.list_methods_in(data.top_ranked)
    varfs_methods = [*data["varfs_grid"].get("method", [])][:1]
    return [
        method
        for method in deduplicate([*varfs_methods, data.recommended_method, "lasso", *candidates])
        if method in candidates
    ]

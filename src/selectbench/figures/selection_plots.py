"""Selection frequencies, and the number of variables selected per group."""

import pandas as pd
from matplotlib.colors import Normalize, SymLogNorm

from selectbench.figures.canvas import Canvas, CaptionedFigure, annotate_empty_axes
from selectbench.figures.figure_data import CONTROL_METHOD, FigureData
from selectbench.figures.heatmap import draw_heatmap
from selectbench.figures.text_layout import SMALL_FONT_SIZE, format_label, measure_width
from selectbench.layout import ResamplingUnit

_MAX_VARIABLES = 40
_MAX_GROUPS = 30
_MAX_VARIABLES_PER_METHOD = 10


def plot_selection_frequency(data: FigureData) -> CaptionedFigure | None:
    table = _get_selector_frequencies(data)
    if table.empty:
        return None
    grid = table.pivot(index="variable", columns="method", values="frequency")
    grid = grid.reindex(columns=data.selectors).fillna(0)
    order = grid.sum(axis=1).sort_values(ascending=False, kind="stable").index
    truncation_note = (
        f" These are the top {_MAX_VARIABLES} of {len(grid):,} variables ever selected."
    )
    return CaptionedFigure(
        draw_heatmap(
            grid.loc[order[:_MAX_VARIABLES]], Normalize(0, 1), "Share selected", row_height=0.14
        ),
        f"The share of {_get_resampling_unit(data)} in which each method selected each variable, "
        "with the most selected first. A dark row is a variable on which the methods agree. A "
        "column of pale cells is a method whose choice changes with the sample."
        + _get_stability_note(data)
        + (truncation_note if len(grid) > _MAX_VARIABLES else ""),
    )


def plot_top_variables(data: FigureData) -> CaptionedFigure | None:
    table = _get_selector_frequencies(data)
    if table.empty:
        return None
    most_frequent = (
        table.sort_values("frequency", ascending=False, kind="stable")
        .groupby("method")
        .head(_MAX_VARIABLES_PER_METHOD)
    )
    labels = most_frequent["variable"].map(format_label)
    panel_width = max(1.5, measure_width(labels, SMALL_FONT_SIZE) + 0.1)
    row_count = most_frequent["method"].value_counts().max()
    titles = [format_label(method) for method in data.selectors]
    canvas = Canvas(
        titles, max(2, int(7.2 / (panel_width + 0.25))), (panel_width, 0.135 * max(row_count, 2))
    )
    for ax, method in zip(canvas.axes, data.selectors, strict=True):
        method_mask, colour = most_frequent["method"] == method, data.styles[method].colour
        frequencies = most_frequent["frequency"][method_mask]
        ax.hlines(range(len(frequencies)), 0, frequencies, colour, linewidth=8.3, alpha=0.33)
        for row, label in enumerate(labels[method_mask]):
            ax.text(0.015, row, label, va="center", size=SMALL_FONT_SIZE, in_layout=False)
        if frequencies.empty:
            annotate_empty_axes(ax, "Nothing selected")
        ax.set(xlim=(0, 1), ylim=(max(row_count, 2) - 0.4, -0.6), xticks=(0, 0.5, 1), yticks=())
    canvas.set_axis_labels("Share selected")
    return CaptionedFigure(
        canvas,
        f"Each method's most often selected variables, up to {_MAX_VARIABLES_PER_METHOD}, though "
        f"more may tie. A bar is the share of {_get_resampling_unit(data)} in which the variable "
        "was selected. Variables with full bars do not "
        "depend on which patients were drawn; those with short bars may not be found again."
        + _get_stability_note(data),
    )


def plot_group_counts(data: FigureData) -> CaptionedFigure | None:
    table = data["group_counts"]
    methods = data.list_methods_in(table, include_control=False)
    if not methods:
        return None
    means = table.pivot_table("selected", "group", "method", sort=False)[methods]
    largest_groups = means.sum(axis=1).nlargest(_MAX_GROUPS).index
    displayed = means[means.index.isin(largest_groups)].rename(index={"": "(no group)"})
    grid = pd.concat([displayed, means.sum().to_frame("All groups").T])
    cell_labels = grid.map(
        lambda mean: f"{mean:,.0f}" if mean >= 100 or not mean else f"{mean:.1f}"
    )
    norm = SymLogNorm(1, vmin=0, vmax=max(grid.max(axis=None), 1))
    truncation_note = f" These are the {_MAX_GROUPS} most used of {len(means):,} groups."
    return CaptionedFigure(
        draw_heatmap(grid, norm, cell_labels=cell_labels.to_numpy().tolist(), row_height=0.22),
        "The mean number of variables that each method selected from each declared group, over the "
        "outer splits. Darker is more. A zero shows a group that a method passed over, as can "
        "happen to a few clinical variables beside thousands of genes."
        + (truncation_note if len(means) > _MAX_GROUPS else ""),
    )


def _get_selector_frequencies(data: FigureData) -> pd.DataFrame:
    return data["frequency"][data["frequency"]["method"] != CONTROL_METHOD]


def _get_stability_note(data: FigureData) -> str:
    """Return the note on Nogueira's index as a caption sentence, if all methods have that note."""
    notes = data.get_rows("stability", metric="nogueira")["note"].unique()
    return f" Note: {notes[0]}." if len(notes) == 1 and notes[0] else ""


def _get_resampling_unit(data: FigureData) -> str:
    """Return the value of ``stability.over`` that the frequencies are counted over."""
    uses_inner_folds = ResamplingUnit.INNER_FOLDS in set(data["stability"]["over"])
    return ResamplingUnit.INNER_FOLDS if uses_inner_folds else ResamplingUnit.OUTER_SPLITS

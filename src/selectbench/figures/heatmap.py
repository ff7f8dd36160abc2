"""A table as a grid of coloured cells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from selectbench.arrays import Floats
from selectbench.figures.canvas import ROW_HEIGHT, Canvas
from selectbench.figures.style import TEXT_COLOUR, ArtistKwargs
from selectbench.figures.text_layout import FONT_SIZE, SMALL_FONT_SIZE, format_label, measure_width

_LUMA_WEIGHTS = (0.299, 0.587, 0.114)
_ROTATED_LABEL: ArtistKwargs = {
    "rotation": 45,
    "ha": "right",
    "va": "top",
    "rotation_mode": "anchor",
}
_CELL_LABEL: ArtistKwargs = {
    "ha": "center",
    "va": "center",
    "size": SMALL_FONT_SIZE,
    "in_layout": False,
}


def draw_heatmap(
    values: pd.DataFrame,
    norm: Normalize,
    colour_bar_label: str = "",
    cell_labels: Sequence[Sequence[str]] = (),
    row_height: float = ROW_HEIGHT,
    colour_map: str = "Blues",
) -> Canvas:
    """Draw ``values`` with their row and column names. An empty label omits the colour bar."""
    row_labels, column_labels = ([format_label(name) for name in axis] for axis in values.axes)
    column_width = _compute_column_width(column_labels, cell_labels)
    canvas = Canvas([""], 1, (column_width * len(column_labels), row_height * len(row_labels)))
    ax = canvas.axes[0]
    edges = [np.arange(count + 1) - 0.5 for count in values.shape[::-1]]
    masked_values = np.ma.masked_invalid(values.to_numpy(float))
    mesh = ax.pcolormesh(
        *edges,
        masked_values,
        norm=norm,
        cmap=colormaps[colour_map],
        edgecolor="white",
        linewidth=0.5,
    )
    canvas.set_row_labels(row_labels)
    label_kwargs = _ROTATED_LABEL if measure_width(column_labels) > column_width - 0.04 else {}
    ax.set_xticks(range(len(column_labels)), column_labels, fontsize=FONT_SIZE, **label_kwargs)
    ax.tick_params(axis="x", length=0)
    ax.spines["bottom"].set_visible(False)
    _draw_cell_labels(ax, cell_labels, np.asarray(mesh.to_rgba(masked_values)))
    if colour_bar_label:
        canvas.add_colour_bar(mesh, colour_bar_label)
    return canvas


def _compute_column_width(
    column_labels: Sequence[str], cell_labels: Sequence[Sequence[str]]
) -> float:
    """Return a width in inches that fits ``cell_labels``.

    It also fits unrotated ``column_labels`` if they total less than 3.6 inches.
    """
    lines = (line for row in cell_labels for label in row for line in label.split("\n"))
    cell_width = measure_width(lines, SMALL_FONT_SIZE) + 0.1
    width = max(0.26, cell_width, min(0.6, 2.4 / len(column_labels)))
    label_width = measure_width(column_labels) + 0.08
    return max(width, label_width) if label_width * len(column_labels) < 3.6 else width


def _draw_cell_labels(ax: Axes, cell_labels: Sequence[Sequence[str]], rgba: Floats) -> None:
    is_dark = (rgba[..., :3] @ _LUMA_WEIGHTS < 0.5) & (rgba[..., 3] > 0)
    for row, labels in enumerate(cell_labels):
        for column, label in enumerate(labels):
            colour = "white" if is_dark[row, column] else TEXT_COLOUR
            ax.text(column, row, label, color=colour, **_CELL_LABEL)

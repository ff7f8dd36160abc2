"""A grid of fixed-size panels, on a page that expands to contain their labels.

Panel sizes and gaps are set in inches, so no layout engine runs. The bounding box is measured
once and used for both file formats.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike

from selectbench.figures.style import GREY
from selectbench.figures.text_layout import FONT_SIZE, measure_width, wrap_text

LINE_HEIGHT = 0.125
"""The height of a line of text, in inches."""

ROW_HEIGHT = 0.165
"""The height of one labelled row of a panel, in inches."""


class Canvas:
    """One panel per title, in row-major order.

    Parameters
    ----------
    titles : escaped by ``format_label`` where needed. They are wrapped to the panel width.
    max_columns : the maximum number of panels in a row. Rows are filled evenly.
    panel_size, gap : the (width, height) in inches of a panel, and of the space between panels
        excluding titles.
    """

    def __init__(
        self,
        titles: Sequence[str],
        max_columns: int,
        panel_size: tuple[float, float],
        gap: tuple[float, float] = (0.25, 0.35),
    ) -> None:
        row_count = ceil(len(titles) / max_columns)
        self.column_count = ceil(len(titles) / row_count)
        self.panel_size = panel_size
        wrapped_titles = [wrap_text(title, panel_size[0] + gap[0] / 2) for title in titles]
        title_height = LINE_HEIGHT * max(len(title.splitlines()) for title in wrapped_titles)
        cell_size = np.add(panel_size, gap) + np.array([0, title_height])
        figure_size = cell_size * (self.column_count, row_count)
        self.figure = Figure(figsize=tuple(figure_size))
        FigureCanvasAgg(self.figure)
        self.axes: list[Axes] = []
        self._legend_handles: Sequence[Artist] = ()
        for index, title in enumerate(wrapped_titles):
            row, column = divmod(index, self.column_count)
            origin = cell_size * (column, row_count - 1 - row)
            ax = self.figure.add_axes((*(origin / figure_size), *(panel_size / figure_size)))
            ax.set_title(title)
            for axis, length in zip((ax.xaxis, ax.yaxis), panel_size, strict=True):
                bin_count = min(6, ceil(length / 0.35))
                axis.set_major_locator(MaxNLocator(bin_count, steps=[1, 2, 5, 10]))
            self.axes.append(ax)

    @property
    def left_axes(self) -> list[Axes]:
        """The first panel of each row."""
        return self.axes[:: self.column_count]

    def set_axis_labels(self, x: str = "", y: str = "") -> None:
        """Label the x axes of the last row, and the y axes of the first column."""
        last_row = self.axes[self.axes.index(self.left_axes[-1]) :]
        if measure_width([x]) < self.panel_size[0] + 0.15 or self.column_count == 1:
            for ax in last_row:
                ax.set_xlabel(x)
        else:  # A label wider than a panel is drawn once, across the row.
            last_row[0].set_xlabel(x, loc="left")
        for ax in self.left_axes:
            ax.set_ylabel(wrap_text(y, self.panel_size[1] + 0.3))

    def set_shared_ylim(self, limits: tuple[float, float]) -> None:
        """Set every panel's y limits, and show y tick labels in the first column only."""
        for ax in self.axes:
            ax.set_ylim(limits)
            ax.tick_params(labelleft=ax in self.left_axes)

    def set_row_labels(self, labels: Sequence[str]) -> None:
        """Make every y axis categorical, with ``labels[k]`` at y = k, from the top."""
        for ax in self.axes:
            set_row_labels(ax, labels if ax in self.left_axes else [])
            ax.set_ylim(len(labels) - 0.5, -0.5)

    def set_legend(self, handles: Sequence[Artist]) -> None:
        """Set the labelled handles of the legend below the panels."""
        self._legend_handles = handles

    def add_colour_bar(self, mappable: ScalarMappable, label: str) -> None:
        """Add a colour bar to the right of the last panel."""
        panel_width, panel_height = self.panel_size
        height = float(np.clip(panel_height, 0.9, 1.5)) / panel_height
        ax = self.axes[-1].inset_axes(
            (1 + 0.12 / panel_width, 1 - height, 0.1 / panel_width, height)
        )
        colour_bar = self.figure.colorbar(mappable, ax, label=label, ticks=MaxNLocator(4))
        colour_bar.solids.set(rasterized=False, edgecolor="face", linewidth=0.3)  # type: ignore[union-attr]

    def to_figure_coordinates(self, x: float, y: float) -> tuple[float, float]:
        """Convert from inches. Only figure coordinates follow ``bbox_inches`` in ``savefig``."""
        return x / self.figure.get_figwidth(), y / self.figure.get_figheight()

    @cached_property
    def page_bbox(self) -> Bbox:
        """The padded bounding box of all artists, in inches. The first access adds the legend."""
        bbox = self.figure.get_tightbbox()
        if self._legend_handles:
            labels = [str(handle.get_label()) for handle in self._legend_handles]
            max_columns = max(1, int(max(bbox.width, 4) / (measure_width(labels) + 0.45)))
            row_count = ceil(len(labels) / max_columns)
            legend = self.figure.legend(
                self._legend_handles,
                labels,
                ncols=ceil(len(labels) / row_count),
                loc="upper center",
                bbox_to_anchor=self.to_figure_coordinates((bbox.x0 + bbox.x1) / 2, bbox.y0),
            )
            to_inches = self.figure.dpi_scale_trans.inverted()
            bbox = Bbox.union([bbox, legend.get_window_extent().transformed(to_inches)])
        return bbox.padded(0.08)

    def save(self, output_directory: Path, file_name: str) -> None:
        """Write ``file_name`` with the extensions ``.png`` and ``.pdf``."""
        png_path, pdf_path = (output_directory / f"{file_name}.{ext}" for ext in ("png", "pdf"))
        self.figure.savefig(png_path, bbox_inches=self.page_bbox, pil_kwargs={"compress_level": 2})
        self.figure.savefig(pdf_path, bbox_inches=self.page_bbox, metadata={"CreationDate": None})


@dataclass(frozen=True)
class CaptionedFigure:
    canvas: Canvas
    caption: str


def set_row_labels(ax: Axes, labels: Sequence[str]) -> None:
    """Put ``labels[k]`` at y = k, and hide the y axis's tick marks and spine."""
    ax.set_yticks(range(len(labels)), labels, fontsize=FONT_SIZE)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def compute_limits(values: ArrayLike, margin: float = 0.06) -> tuple[float, float]:
    """Return the range of the finite ``values``, padded by ``margin`` times its length."""
    array = np.asarray(values, float)
    finite = array[np.isfinite(array)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    padding = margin * (high - low) if high > low else 0.05 * (abs(high) or 1)
    return float(low - padding), float(high + padding)


def set_log_ticks(axis: Axis, tick_count: int = 5) -> None:
    """Set about ``tick_count`` ticks on a logarithmic axis, formatted without mathtext."""
    low, high = sorted(axis.get_view_interval())
    decades = np.log10(high / low)
    multiples = (
        (1, 2, 5) if decades < tick_count / 3 else (1, 3) if decades < tick_count / 2 else (1,)
    )
    axis.set_major_locator(LogLocator(subs=multiples, numticks=tick_count + 1))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_locator(NullLocator())


def annotate_empty_axes(ax: Axes, message: str) -> None:
    ax.text(0.5, 0.5, message, transform=ax.transAxes, ha="center", va="center", color=GREY)

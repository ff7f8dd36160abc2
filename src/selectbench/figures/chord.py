"""A chord diagram of each method's top variables."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection, PathCollection
from matplotlib.patches import Wedge
from matplotlib.path import Path

from selectbench.arrays import Floats
from selectbench.figures.canvas import Canvas, CaptionedFigure
from selectbench.figures.figure_data import TOP_RANK_COUNT, FigureData
from selectbench.figures.style import TEXT_COLOUR, ArtistKwargs, make_legend_handle
from selectbench.figures.text_layout import SMALL_FONT_SIZE, format_label, wrap_text

# Radii in data coordinates.
_CHORD_RADIUS = 0.66
_NUMBER_RADIUS = 0.71
_BAR_INNER_RADIUS = 0.76
_BAR_OUTER_RADIUS = 0.93
_MARKER_RADIUS = 0.955
_ARC_RADIUS = 1.0

_THRESHOLD_MARKER: ArtistKwargs = {
    "marker": "x",
    "color": TEXT_COLOUR,
    "markeredgewidth": 0.8,
    "linestyle": "none",
}


def plot_shared_variables(data: FigureData) -> CaptionedFigure | None:
    top_ranked = data.top_ranked
    methods = data.list_methods_in(top_ranked)
    if len(methods) < 2:
        return None
    # Positions run clockwise from 90 degrees. Each method has one per rank, and one as a gap.
    sector_size = TOP_RANK_COUNT + 1
    angle_step = 360 / (len(methods) * sector_size)
    position = top_ranked["method"].map(methods.index) * sector_size + top_ranked["rank"]
    top_ranked = top_ranked.assign(
        angle=90 - angle_step * position,
        number=pd.factorize(top_ranked["variable"])[0] + 1,
        colour=top_ranked["group"].map(data.group_colours),
        height=_compute_relative_importance(data, top_ranked),
    )
    radius = max(1.4, 0.19 * len(methods))
    canvas = Canvas([""], 1, (2 * radius, 2 * radius))
    ax = canvas.axes[0]
    ax.set(xlim=(-1, 1), ylim=(-1, 1), xticks=(), yticks=(), frame_on=False)
    _draw_chords(ax, top_ranked)
    _draw_bars(ax, top_ranked, angle_step)
    for index, method in enumerate(methods):
        label = wrap_text(
            format_label(method), min(2, radius * np.radians(angle_step * sector_size))
        )
        centre_angle = 90 - angle_step * (index + 0.5) * sector_size
        _draw_method_arc(
            ax, centre_angle, angle_step * TOP_RANK_COUNT, label, data.styles[method].colour
        )
    over_threshold = top_ranked[top_ranked["variable"].isin(_list_variables_over_threshold(data))]
    ax.plot(
        *_to_cartesian(_MARKER_RADIUS, over_threshold["angle"]), markersize=3, **_THRESHOLD_MARKER
    )
    _draw_variable_key(canvas, top_ranked)
    handles: list[Artist] = [*data.group_colours.make_legend_handles(top_ranked["group"])]
    if not over_threshold.empty:
        handles.append(make_legend_handle("over a variability threshold", **_THRESHOLD_MARKER))
    canvas.set_legend(handles)
    importance_note = (
        " A bar's height is the variable's mean absolute SHAP value, relative to the largest of "
        f"the method's top {TOP_RANK_COUNT}.{data.get_diagnostic_note('shap')}"
    )
    return CaptionedFigure(
        canvas,
        f"The {TOP_RANK_COUNT} top-ranked variables that each method chose from all development "
        "rows, clockwise by rank and numbered as in the key. Chords join the same variable in two "
        "methods, so a variable without one is peculiar to its method."
        + ("" if data["importance"].empty else importance_note),
    )


def _compute_relative_importance(data: FigureData, top_ranked: pd.DataFrame) -> Floats:
    if data["importance"].empty:
        return np.full(len(top_ranked), 0.5)
    merged = top_ranked.merge(data["importance"], "left", ["method", "variable"])
    method_maxima = merged.groupby("method")["mean_abs_shap"].transform("max")
    return (merged["mean_abs_shap"] / method_maxima).fillna(0).to_numpy()


def _list_variables_over_threshold(data: FigureData) -> list[str]:
    table = data["variability"]
    return [] if table.empty else list(table["variable"][table["variability"] > table["threshold"]])


def _to_cartesian(radius: float, degrees: float | pd.Series) -> Floats:
    angle = np.radians(np.asarray(degrees, float))
    return radius * np.array([np.cos(angle), np.sin(angle)])


def _draw_chords(ax: Axes, top_ranked: pd.DataFrame) -> None:
    paths, colours = [], []
    for _, occurrences in top_ranked.groupby("number"):
        for start, end in combinations(_to_cartesian(_CHORD_RADIUS, occurrences["angle"]).T, 2):
            control_point = 0.15 * (start + end)
            paths.append(Path([start, control_point, end], [Path.MOVETO, Path.CURVE3, Path.CURVE3]))
            colours.append(occurrences["colour"].iloc[0])
    alpha = float(np.clip(6 / np.sqrt(len(paths) + 1), 0.25, 0.8))
    ax.add_collection(
        PathCollection(paths, facecolors="none", edgecolors=colours, linewidths=0.8, alpha=alpha)
    )


def _draw_bars(ax: Axes, top_ranked: pd.DataFrame, angle_step: float) -> None:
    wedges = []
    for bar in top_ranked.itertuples():
        height = max(bar.height, 0.03) * (_BAR_OUTER_RADIUS - _BAR_INNER_RADIUS)
        angles = bar.angle - 0.45 * angle_step, bar.angle + 0.45 * angle_step
        wedges.append(Wedge((0, 0), _BAR_INNER_RADIUS + height, *angles, width=height))
        x, y = _to_cartesian(_NUMBER_RADIUS, bar.angle)
        ax.text(x, y, bar.number, ha="center", va="center_baseline", size=6, in_layout=False)
    ax.add_collection(PatchCollection(wedges, facecolors=list(top_ranked["colour"])))


def _draw_method_arc(ax: Axes, angle: float, extent: float, label: str, colour: str) -> None:
    ax.add_artist(
        Wedge((0, 0), _ARC_RADIUS, angle - extent / 2, angle + extent / 2, width=0.02, color=colour)
    )
    is_upper_half = np.sin(np.radians(angle)) > -1e-9
    x, y = _to_cartesian(_ARC_RADIUS + 0.02, angle)
    text_kwargs: ArtistKwargs = {
        "rotation": angle + (-90 if is_upper_half else 90),
        "va": "bottom" if is_upper_half else "top",
    }
    ax.text(x, y, label, ha="center", rotation_mode="anchor", **text_kwargs)


def _draw_variable_key(canvas: Canvas, top_ranked: pd.DataFrame) -> None:
    """List the variables by number, to the right of the figure's bounding box."""
    figure, variables = canvas.figure, top_ranked.drop_duplicates("number")
    lines = [
        f"{row.number:\N{FIGURE SPACE}>2}  {format_label(row.variable)}"
        for row in variables.itertuples()
    ]
    x, y = canvas.to_figure_coordinates(figure.get_tightbbox().x1 + 0.2, canvas.panel_size[1] / 2)
    figure.text(x, y, "\n".join(lines), va="center", size=SMALL_FONT_SIZE)

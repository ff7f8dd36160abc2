"""The drawing of a nomogram."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from matplotlib.collections import LineCollection

from selectbench.figures.canvas import Canvas, CaptionedFigure
from selectbench.figures.style import LIGHT_GREY, TEXT_COLOUR
from selectbench.figures.text_layout import SMALL_FONT_SIZE, format_label, measure_width, wrap_text
from selectbench.publication.formula import Formula
from selectbench.publication.nomogram_scales import MAX_POINTS, Scale, Tick, compute_scales

# Lengths are in inches, which are also the data coordinates. y increases downwards.
_SCALE_WIDTH = 4.9
_TITLE_WIDTH = 1.7
_TIER_HEIGHT = 0.115
_TICK_LENGTH = 0.04
_ROW_GAP = 0.13
_BRANCH_GAP = 0.05
_SECTION_GAP = 0.3
_LABEL_GAP = 0.06
_MIN_TICK_DISTANCE = 0.25
_MAX_TICK_LABEL_LENGTH = 24


class _TickLabel(NamedTuple):
    """Even tiers are above the scale's line and odd ones below it, from the line outwards."""

    text: str
    x: float
    half_width: float
    tier: int


class _Row(NamedTuple):
    title: str
    y: float
    labels: list[_TickLabel]


def plot_nomogram(formula: Formula) -> CaptionedFigure:
    scales = compute_scales(formula)
    points_ticks = [Tick(str(value), value, True) for value in range(0, MAX_POINTS + 1, 10)]
    total_limits = scales.total.ticks[0].position, scales.total.ticks[-1].position
    point_rows = _arrange_rows(
        [Scale("Points", points_ticks), *scales.variables], (0, MAX_POINTS), 0
    )
    top = _get_bottom(point_rows[-1]) + _SECTION_GAP - _ROW_GAP
    total_rows = _arrange_rows([scales.total, *scales.outputs], total_limits, top)
    rows = point_rows + total_rows
    height = _get_bottom(rows[-1]) + _TICK_LENGTH
    canvas = Canvas([""], 1, (_SCALE_WIDTH, height))
    (ax,) = canvas.axes
    ax.set(xlim=(0, _SCALE_WIDTH), ylim=(height, 0))
    ax.set_axis_off()
    grid_lines = [
        [(label.x, section[0].y), (label.x, section[-1].y)]
        for section in (point_rows, total_rows)
        for label in section[0].labels
    ]
    lines, labels = [], [label for row in rows for label in row.labels]
    title_x = min(label.x - label.half_width for label in labels) - 0.12
    for row in rows:
        title = wrap_text(format_label(row.title), _TITLE_WIDTH)
        ax.text(title_x, row.y, title, ha="right", va="center")
        if row.labels:
            x_values = [label.x for label in row.labels]
            lines.append([(min(x_values), row.y), (max(x_values), row.y)])
        for text, x, _, tier in row.labels:
            direction = 1 if tier % 2 else -1
            lines.append([(x, row.y), (x, row.y + direction * _TICK_LENGTH)])
            y = row.y + direction * (_TICK_LENGTH + (tier // 2 + 0.55) * _TIER_HEIGHT)
            # Only labels near the ends can extend the page, and measuring the others takes time.
            is_near_edge = x + measure_width([text]) > _SCALE_WIDTH
            ax.text(
                x, y, text, size=SMALL_FONT_SIZE, ha="center", va="center", in_layout=is_near_edge
            )
    for segments, colour, width in ((grid_lines, LIGHT_GREY, 0.5), (lines, TEXT_COLOUR, 0.7)):
        collection = LineCollection(
            segments, colors=colour, linewidths=width, capstyle="projecting", clip_on=False
        )
        ax.add_collection(collection, autolim=False)
    return CaptionedFigure(canvas, _make_caption(formula, scales.variables))


def _arrange_rows(scales: Sequence[Scale], limits: tuple[float, float], top: float) -> list[_Row]:
    """Stack ``scales`` from ``top``. The positions ``limits`` span the figure's width."""
    rows: list[_Row] = []
    for scale in scales:
        labels = _arrange_labels(scale.ticks, limits)
        title_line_count = len(wrap_text(format_label(scale.title), _TITLE_WIDTH).splitlines())
        tier_count = max(
            (label.tier // 2 + 1 for label in labels if label.tier % 2 == 0), default=1
        )
        y = top + (_ROW_GAP if scale.title else _BRANCH_GAP) + _TICK_LENGTH
        y += _TIER_HEIGHT * max(tier_count, title_line_count - 1)
        rows.append(_Row(scale.title, y, labels))
        top = _get_bottom(rows[-1])
    return rows


def _get_bottom(row: _Row) -> float:
    tier_count = max((label.tier // 2 + 1 for label in row.labels if label.tier % 2), default=0)
    return row.y + tier_count * _TIER_HEIGHT


def _arrange_labels(ticks: Sequence[Tick], limits: tuple[float, float]) -> list[_TickLabel]:
    """Put each label in the first tier in which it overlaps no earlier one."""
    labels: list[_TickLabel] = []
    for tick in ticks:
        text = format_label(tick.label, _MAX_TICK_LABEL_LENGTH)
        x = float(np.interp(tick.position, limits, (0, _SCALE_WIDTH)))
        half_width = measure_width([text], SMALL_FONT_SIZE) / 2
        occupied_tiers = {
            other.tier
            for other in labels
            if abs(other.x - x) < other.half_width + half_width + _LABEL_GAP
        }
        is_isolated = all(abs(other.x - x) >= _MIN_TICK_DISTANCE for other in labels)
        if tick.is_required or (is_isolated and not occupied_tiers):
            tier = next(tier for tier in count() if tier not in occupied_tiers)
            labels.append(_TickLabel(text, x, half_width, tier))
    return labels


def _make_caption(formula: Formula, variables: Sequence[Scale]) -> str:
    sentences = [
        f"Nomogram of the final model for {formula.model.outcome_description}. Read each "
        "variable's points on the top scale, add them up, and read the prediction below the total.",
        "A total beyond its scale gives a prediction beyond the last one shown.",
    ]
    if any(tick.label.startswith(("≤", "≥")) for scale in variables for tick in scale.ticks):
        sentences.append("≤ and ≥ mark the caps, beyond which the points do not change.")
    if not all(scale.title for scale in variables):
        sentences.append("An effect that changes direction continues on a further line.")
    return " ".join([*sentences, *formula.notices])

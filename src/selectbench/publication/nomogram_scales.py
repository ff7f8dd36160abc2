"""The scales of a nomogram: each tick's label, and its position in points."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from selectbench.arrays import Floats
from selectbench.models.terms import FactorTerm, NumericTerm
from selectbench.publication.formula import Formula, ValueRange

MAX_POINTS = 100
"""The length of the longest variable's scale."""

_GRID_SIZE = 2001
_MAX_OUTPUT_COUNT = 3
_MAX_TICK_COUNT = 10
# In order of priority for a label.
_PROBABILITY_TICKS = (0.5, 0.1, 0.9, 0.3, 0.7, 0.01, 0.99, 0.2, 0.8, 0.4, 0.6, 0.05, 0.95, 0.001)
_MIN_PROBABILITY_TICK_COUNT = 4
# The scale of total points ends where every probability is this close to 0 or 1.
_MIN_PROBABILITY = 0.005


class Tick(NamedTuple):
    """A label that is not required is left out where it would overlap an earlier one."""

    label: str
    position: float
    is_required: bool = False


class Scale(NamedTuple):
    """One line of the nomogram. ``title`` is empty on the further branches of a spline."""

    title: str
    ticks: list[Tick]


class NomogramScales(NamedTuple):
    """The positions are points in ``variables``, and total points in ``total`` and ``outputs``."""

    variables: list[Scale]
    total: Scale
    outputs: list[Scale]


def compute_scales(formula: Formula) -> NomogramScales:
    """Return the scales of ``formula``, which must have one linear predictor and some effect."""
    branches_by_term = [_list_branches(formula, term) for term in formula.terms]
    positions_by_term = [
        [tick.position for ticks in branches for tick in ticks] for branches in branches_by_term
    ]
    minima, widths = np.array([(min(item), np.ptp(item)) for item in positions_by_term]).T
    unit = widths.max() / MAX_POINTS
    units = formula.model.profile.units
    variables = []
    for term, branches, minimum in zip(formula.terms, branches_by_term, minima, strict=True):
        title = term.variable + (f" ({units[term.variable]})" if term.variable in units else "")
        for index, ticks in enumerate(branches):
            scaled = [tick._replace(position=(tick.position - minimum) / unit) for tick in ticks]
            variables.append(Scale("" if index else title, scaled))
    totals = np.linspace(0, widths.sum() / unit, _GRID_SIZE)
    columns = formula.apply_link((formula.intercept + minima.sum() + unit * totals)[:, None])
    step = math.ceil(len(formula.outputs) / _MAX_OUTPUT_COUNT)
    outputs = formula.outputs[::-step][::-1]  # The last one is at the horizon.
    curves = np.array([columns[output.column] for output in outputs])
    is_probability = formula.link != "identity"
    rows = _find_informative_rows(curves) if is_probability else slice(None)
    total_values = _make_locator(_MAX_TICK_COUNT).tick_values(*totals[rows][[0, -1]])
    is_shown = (totals >= total_values[0]) & (totals <= total_values[-1])
    return NomogramScales(
        variables,
        Scale("Total points", [Tick(f"{value:zg}", value, True) for value in total_values]),
        [
            Scale(output.label, _invert_curve(totals[is_shown], curve[is_shown], is_probability))
            for output, curve in zip(outputs, curves, strict=True)
        ],
    )


def _list_branches(formula: Formula, term: NumericTerm | FactorTerm) -> list[list[Tick]]:
    """Return the ticks of each monotone branch, positioned on the linear predictor's scale."""
    if isinstance(term, FactorTerm):
        pairs = zip(term.levels, term.coef[:, 0], strict=True)
        return [[Tick(level, coef, True) for level, coef in pairs]]
    value_range = formula.ranges[term.variable]
    if value_range.codes:
        codes = value_range.codes
        positions = zip(codes, term.compute_contribution(codes)[:, 0], strict=True)
        return [[Tick(f"{code:.0f}", position, True) for code, position in positions]]
    boundaries = _find_branch_boundaries(term, value_range)
    return [list(_iter_branch_ticks(term, start, stop)) for start, stop in pairwise(boundaries)]


def _find_branch_boundaries(term: NumericTerm, value_range: ValueRange) -> list[float]:
    """Return the range's ends, rounded outwards, and the rounded turning points between them."""
    low, high, _ = value_range
    low_step, high_step = (10.0 ** -value_range.count_decimals(end) for end in (low, high))
    grid = np.linspace(low, high, _GRID_SIZE)
    signs = np.sign(np.diff(term.compute_contribution(grid)[:, 0]))
    turning_points = grid[1:-1][signs[1:] * signs[:-1] < 0]
    boundaries = [
        math.floor(low / low_step) * low_step,
        *(round(value, value_range.count_decimals(value)) for value in turning_points),
        math.ceil(high / high_step) * high_step,
    ]
    return sorted({float(_format_value(value)) for value in boundaries})


def _iter_branch_ticks(term: NumericTerm, start: float, stop: float) -> Iterator[Tick]:
    """Yield the two ends, and then round values from coarse to fine."""
    # A spline can be steep over a small part of its range.
    tick_counts = (2, 5, 10, 20, 70) if len(term.knots) else (2, 5, 10)
    inner_values = [
        float(_format_value(value))
        for tick_count in tick_counts
        for value in _make_locator(tick_count, (1, 5, 10)).tick_values(start, stop)
    ]
    low, high = max(start, term.lower), min(stop, term.upper)
    values = [start, stop, *(x for x in dict.fromkeys(inner_values) if low < x < high)]
    for value, position in zip(values, term.compute_contribution(values)[:, 0], strict=True):
        prefix = "≤" if 0 != value <= term.lower else "≥" if value >= term.upper else ""
        yield Tick(prefix + _format_value(value), position, value in (start, stop))


def _find_informative_rows(curves: Floats) -> slice:
    """Return the range of the grid over which some probability is not close to 0 or 1."""
    distances = np.minimum(curves, 1 - curves).max(axis=0)
    indices = np.flatnonzero(distances >= min(_MIN_PROBABILITY, distances.max() / 50))
    return slice(max(indices[0] - 1, 0), indices[-1] + 2)


def _invert_curve(totals: Floats, curve: Floats, is_probability: bool) -> list[Tick]:
    """Return ticks at the ``totals`` at which the monotone ``curve`` has round values."""
    low, high = curve.min(), curve.max()
    values = [value for value in _PROBABILITY_TICKS if is_probability and low < value < high]
    if len(values) < _MIN_PROBABILITY_TICK_COUNT:
        values = list(map(float, _make_locator(_MAX_TICK_COUNT).tick_values(low, high)))
    order = slice(None, None, 1 if curve[0] < curve[-1] else -1)
    return [
        Tick(_format_value(value), float(np.interp(value, curve[order], totals[order])))
        for value in values
        if low < value < high
    ]


def _make_locator(tick_count: int, steps: tuple[int, ...] = (1, 2, 5, 10)) -> MaxNLocator:
    return MaxNLocator(tick_count, steps=steps)


def _format_value(value: float) -> str:
    """Format a round number without its floating-point error."""
    return f"{value:z.12g}"

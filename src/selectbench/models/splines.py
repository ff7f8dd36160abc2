"""Restricted cubic splines: cubic between the knots, and linear beyond the outer two.

The knots' quantiles and the terms' scale are those of R's ``rms::rcs``.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from selectbench.arrays import Floats

KNOT_QUANTILES = (0.05, 0.35, 0.65, 0.95)
MIN_DISTINCT_VALUES = 7


def compute_spline_terms(values: Floats, knots: Floats) -> Floats:
    """Return the nonlinear terms, of shape (values, knots - 2), in the unit of ``values``."""
    cubes = np.maximum(values[:, None] - knots, 0) ** 3
    weights = (knots[-1] - knots[:-2]) / (knots[-1] - knots[-2])
    terms = cubes[:, :-2] - cubes[:, -2:-1] * weights + cubes[:, -1:] * (weights - 1)
    return terms / (knots[-1] - knots[0]) ** 2


@dataclass(frozen=True, eq=False)
class SplineBasis:
    """The nonlinear terms of some columns. ``knots`` is keyed by column index, in term order."""

    knots: Mapping[int, Floats] = field(default_factory=dict)

    @classmethod
    def fit(cls, X: Floats) -> Self:
        """Place knots in each column that has at least ``MIN_DISTINCT_VALUES`` distinct values.

        If ties make two quantiles equal, the quantiles are those of the distinct values.
        """
        knots = {}
        for index, column in enumerate(X.T):
            if len(distinct_values := np.unique(column)) >= MIN_DISTINCT_VALUES:
                knots[index] = np.quantile(column, KNOT_QUANTILES)
                if not np.diff(knots[index]).all():
                    knots[index] = np.quantile(distinct_values, KNOT_QUANTILES)
        return cls(knots)

    @property
    def term_count(self) -> int:
        return sum(len(knots) - 2 for knots in self.knots.values())

    def locate_terms(self, column_count: int) -> dict[int, slice]:
        """Return the position of each column's nonlinear terms in the result of ``expand``."""
        positions, start = {}, column_count
        for index, knots in self.knots.items():
            positions[index] = slice(start, start := start + len(knots) - 2)
        return positions

    def expand(self, X: Floats) -> Floats:
        """Return the columns of ``X``, followed by the nonlinear terms."""
        terms = [compute_spline_terms(X[:, index], knots) for index, knots in self.knots.items()]
        return np.column_stack([X, *terms]) if terms else X


class SplineDesign(NamedTuple):
    """A design matrix that equals ``(basis.expand(X) - shift) @ rotation``.

    Each column's nonlinear terms have mean 0 and variance 1, and are uncorrelated with each other
    and with that column. A ridge on them therefore shrinks a curve towards its straight line.
    """

    matrix: Floats
    shift: Floats
    rotation: Floats


def orthonormalise_terms(X: Floats, basis: SplineBasis) -> SplineDesign:
    """Return the design in which ``basis`` is fitted to the z-scored columns ``X``."""
    expanded, (row_count, column_count) = basis.expand(X), X.shape
    matrix, rotation = expanded.copy(), np.eye(expanded.shape[1])
    shift = expanded.mean(axis=0)
    matrix -= shift
    for index, terms in basis.locate_terms(column_count).items():
        block = np.r_[index, terms]
        triangle = np.linalg.qr(matrix[:, block] / row_count**0.5, mode="r")
        rotation[block, terms] = np.linalg.inv(triangle)[:, 1:]
        matrix[:, terms] = matrix[:, block] @ rotation[block, terms]
    return SplineDesign(matrix, shift, rotation)

"""The description of an encoded matrix, which every selector receives with it."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from selectbench.arrays import Bools, Floats, Ints, Labels

Measure = Literal["is", "icc", "cv", "given"]

VARIABLES_ATTRIBUTE = "selectbench.variables"
"""The key in ``DataFrame.attrs`` that maps each dummy column to its variable."""


@dataclass(frozen=True, eq=False)
class Variability:
    """One source of variability: a value per column, higher is worse (so 1 - ICC for ``icc``)."""

    name: str
    measure: Measure
    values: Floats


@dataclass(frozen=True, eq=False)
class Columns:
    """One entry per column of X.

    Attributes
    ----------
    name : the column's name, such as ``stage=T2``.
    variable : the column of the user's table that it encodes; a factor's dummies share one.
    group : the declared group of that variable, or ``""`` if it is in none.
    keep : whether the variable must be kept, unpenalised.
    variability : its sources of variability, if any.
    """

    name: Labels
    variable: Labels
    group: Labels
    keep: Bools
    variability: tuple[Variability, ...] = ()

    def __len__(self) -> int:
        return len(self.name)

    def take(self, which: Ints | Bools) -> Self:
        sources = tuple(replace(source, values=source.values[which]) for source in self.variability)
        return type(self)(
            self.name[which], self.variable[which], self.group[which], self.keep[which], sources
        )

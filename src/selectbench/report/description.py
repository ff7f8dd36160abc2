"""The aggregate description of a cohort, which is all that the report reads of it."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd

from selectbench.arrays import Floats
from selectbench.cohort.model import LoadReport
from selectbench.cohort.sample_size import SampleSize
from selectbench.tasks import Task

MIN_DISCLOSED_COUNT = 5
"""Non-zero patient counts below this are withheld, and levels with such a count are not named."""

MIN_QUARTILE_SAMPLE = 10
"""Quartiles of fewer patients than this are withheld."""


class VariabilityOrigin(Enum):
    """The data from which a variability measure is obtained."""

    SUPPLIED = auto()
    REPEATS = auto()
    SITES = auto()


@dataclass(frozen=True)
class TableSize:
    """The size of one table. ``event_count`` counts rows; None if the task has no events."""

    row_count: int
    patient_count: int
    event_count: int | None
    site_count: int
    missing_cell_count: int
    event_noun: str = "event"


@dataclass(frozen=True, eq=False)
class LevelCounts:
    """A variable's patient counts by level and stratum.

    Attributes
    ----------
    disclosed_levels : the levels with at least ``MIN_DISCLOSED_COUNT`` patients.
    titles : one per row of ``counts``, in which rare levels are pooled.
    counts : of shape (titles, strata). NaN where withheld.
    observed_counts : per stratum, the number of patients whose value is not missing.
    """

    disclosed_levels: tuple[str, ...]
    titles: tuple[str, ...]
    counts: Floats
    observed_counts: Floats


@dataclass(frozen=True, eq=False)
class Characteristics:
    """Summary statistics of every variable, since they are computed before selection.

    Attributes
    ----------
    strata : the title and the patient count of each column of the characteristics table.
    quartiles : of shape (variables, strata, 3). NaN for categorical and two-valued variables.
    high_values : the higher value of each two-valued numeric variable; otherwise NaN.
    two_valued_counts : of shape (variables, strata, 2): the number of patients with the higher
        value, and the number with any value.
    level_counts : of the categorical variables, by name.
    missing_fraction : of the main table's patients, indexed by variable.
    outcome_quartiles : of ``Outcome.summary_values``, of shape (strata, 3); None without them.
    """

    strata: tuple[tuple[str, int], ...]
    quartiles: Floats
    high_values: Floats
    two_valued_counts: Floats
    level_counts: dict[str, LevelCounts]
    missing_fraction: pd.Series
    outcome_quartiles: Floats | None

    def get_level_counts(self, name: str) -> LevelCounts | None:
        """Return the counts of a categorical or two-valued variable; None for any other."""
        index = self.missing_fraction.index.get_loc(name)
        counts, observed_counts = self.two_valued_counts[index].T
        if np.isnan(observed_counts[0]):
            return self.level_counts.get(name)
        high_value = self.high_values[index]
        title = "" if np.isnan(high_value) else f"{high_value:g}"
        return LevelCounts((), (title,), counts[None], observed_counts)


@dataclass(frozen=True, eq=False)
class Description:
    """A cohort's sizes and summary statistics, with no patient-level data.

    Attributes
    ----------
    group_sizes : the number of variables in each declared group.
    variability : the measure and the origin of each variability source, by name.
    replicate_count : the number of independent simulated data sets, which ``main`` sums over.
    sample_size : by Riley's criteria; None if they do not apply.
    """

    load_report: LoadReport
    task: Task
    main: TableSize
    external: dict[str, TableSize]
    variable_count: int
    categorical_count: int
    group_sizes: dict[str, int]
    keep: tuple[str, ...]
    variability: dict[str, tuple[str, VariabilityOrigin]]
    replicate_count: int
    characteristics: Characteristics
    sample_size: SampleSize | None

    @property
    def table_sizes(self) -> list[TableSize]:
        """The size of the main table, and then of each external table."""
        return [self.main, *self.external.values()]

"""A loaded study: typed predictors, outcomes, and a report of how they were read."""

from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from selectbench.arrays import Ints, Labels
from selectbench.columns import Measure
from selectbench.readers.drop_reasons import DropReason
from selectbench.tasks import Outcome


@dataclass(frozen=True, eq=False)
class Patients:
    """Rows of one table.

    Attributes
    ----------
    predictors : one column per variable, either float64 or a category with sorted text levels.
    ids : text. A patient with several rows has the same ID in each.
    site : text, where the study has sites.
    subgroups : a text column for each of the config's ``subgroups`` that the table has, with
        ``""`` for a missing value.
    """

    predictors: pd.DataFrame
    outcome: Outcome
    ids: Labels
    site: Labels | None = None
    subgroups: pd.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: Ints) -> Self:
        site = None if self.site is None else self.site[rows]
        predictors = self.predictors.take(rows).reset_index(drop=True)
        subgroups = self.subgroups
        if subgroups is not None:
            subgroups = subgroups.take(rows).reset_index(drop=True)
        return type(self)(predictors, self.outcome.take(rows), self.ids[rows], site, subgroups)


@dataclass(frozen=True, eq=False)
class VariabilitySource:
    """The data from which one variability measure is computed.

    Attributes
    ----------
    values : a supplied value per variable, oriented so that higher means more variable.
    repeats : repeated readings, one column per variable, indexed by patient ID. Rows of one
        patient are in reading order, and every patient has equally many.
    outside : the IDs in ``repeats`` of patients who are in no table of the study. Their readings
        can inform every fold.

    With neither, the measure compares the sites of the training rows.
    """

    name: str
    measure: Measure
    values: pd.Series | None = None
    repeats: pd.DataFrame | None = None
    outside: frozenset[str] = frozenset()


@dataclass(frozen=True)
class CopyOf:
    """The drop reason of a column for which the variable ``original`` stands."""

    original: str

    def __str__(self) -> str:
        return f"a copy of {self.original!r}"


@dataclass(frozen=True)
class LoadReport:
    """A record of the load, for ``check`` and the report. It holds no patient's ID or values.

    Attributes
    ----------
    outcome : the outcome's description, with its positive class.
    flow : per cohort, each step's label and remaining row count, starting with the rows read.
    dropped : the reason for each column that is not a predictor.
    notes : messages on conversions and on dropped rows.
    checksums : SHA-256 by file name.
    credit : the attribution of a public cohort.
    cautions : known limitations of a public cohort.
    """

    outcome: str
    flow: dict[str, list[tuple[str, int]]] = field(default_factory=dict)
    dropped: dict[str, DropReason | CopyOf] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)
    credit: str = ""
    simulated: bool = False
    cautions: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """The true model of a simulation. Replicates are independent data sets, stacked as rows.

    Attributes
    ----------
    replicate : each row's replicate, from 0.
    variables : each replicate's true variables.
    """

    replicate: Ints
    variables: tuple[frozenset[str], ...]


@dataclass(frozen=True, eq=False)
class Cohort:
    """All the data of a study. External tables have the main table's variables.

    Attributes
    ----------
    missing : the config's additional codes for a missing value, by variable. ``"*"`` means all.
    unmatched : by source, the IDs that a join dropped. Only ``check`` shows them.
    units : the unit in each cell of a numeric variable, if any.
    recode : the config's replacements of whole cells, by column.
    outcome_config : the keys of the config's ``outcome``, as JSON. None for a simulation.
    outcome_levels : the distinct values of the main table's class or event column.
    """

    main: Patients
    load_report: LoadReport
    external: dict[str, Patients] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    keep: tuple[str, ...] = ()
    variability: tuple[VariabilitySource, ...] = ()
    truth: GroundTruth | None = None
    missing: dict[str, tuple[str, ...]] = field(default_factory=dict)
    unmatched: dict[str, tuple[str, ...]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    recode: dict[str, dict[str, str]] = field(default_factory=dict)
    outcome_config: dict[str, Any] | None = None
    outcome_levels: tuple[str, ...] = ()

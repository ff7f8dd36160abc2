"""The untyped tables that a reader, a loader or a simulator passes to cohort assembly."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from selectbench.cohort.model import GroundTruth
from selectbench.cohort.table import Table
from selectbench.columns import Measure


@dataclass(frozen=True, eq=False)
class VariabilityInput:
    """The input of one variability source. If ``table`` is None, the measure compares sites.

    Attributes
    ----------
    column : the column that holds the values, or that orders repeated readings.
    has_repeats : whether ``table`` holds repeated readings, or else a value per variable.
    """

    measure: Measure
    table: Table | None = None
    column: str | None = None
    has_repeats: bool = False


@dataclass(frozen=True, eq=False)
class RawDataset:
    """The main table, and the data that accompany it.

    Attributes
    ----------
    external : further cohorts with the main table's columns.
    groups : each variable's group, unless the config declares groups.
    variability : the input of each variability source, by name.
    """

    table: Table
    external: dict[str, Table] = field(default_factory=dict)
    groups: dict[str, str] | None = None
    variability: dict[str, VariabilityInput] = field(default_factory=dict)
    truth: GroundTruth | None = None
    checksums: dict[str, str] = field(default_factory=dict)


def compute_checksums(paths: Iterable[Path]) -> dict[str, str]:
    """Return SHA-256 digests by file name. A duplicate name is prefixed with its directory."""
    checksums: dict[str, str] = {}
    for path in paths:
        with path.open("rb") as file:
            name = f"{path.parent.name}/{path.name}" if path.name in checksums else path.name
            checksums[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return checksums

"""Units in cells and in column names, and their comparison between two tables."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from selectbench.cohort.table import Table
from selectbench.readers.column_names import match_column_names

_CELL_WITH_UNIT = re.compile(r"[$€£] ?-?\d[\d.,]*|-?\d[\d.,]*( ?[%€]| [^\W\d][^\s\d]*)")
_NUMBER = re.compile(r"-?\d[\d.,]*")
_NAME_WITH_UNIT = re.compile(r"(.+?)\s*(?:[(\[]([^()\[\]]+)[)\]]|,\s+(\S+))")
_TEXT_TYPE = pa.string()
_MIN_PLURAL_LENGTH = 3


def read_cell_units(table: Table, predictors: pd.DataFrame) -> dict[str, str]:
    """Return the unit of each numeric column of ``predictors`` whose cells in ``table`` have one.

    All cells of such a column have the same unit, or else it would not have parsed as numeric.
    """
    units = {}
    columns = match_column_names(predictors.columns.tolist(), table.sheet_by_column)
    for name in predictors.columns[predictors.dtypes == np.float64]:
        sheet = table.sheet_by_column[columns[name]]
        cells = sheet.columns[columns[name]]
        if cells.type != _TEXT_TYPE:
            continue
        cell = cells[sheet.rows[0]].as_py() or ""
        if not _NUMBER.search(cell) or cell in sheet.get_missing_codes(columns[name]):
            cell = cells[sheet.rows[predictors[name].notna().argmax()]].as_py() or ""
        if _CELL_WITH_UNIT.fullmatch(cell):
            units[name] = _NUMBER.sub("", cell).strip()
    return units


def split_name(name: str) -> tuple[str, str]:
    """Split a name such as ``albumin (g/L)`` into its stem and its unit, which may be empty."""
    match = _NAME_WITH_UNIT.fullmatch(name)
    return (match[1], match[2] or match[3]) if match else (name, "")


def find_other_unit_columns(names: Iterable[str], columns: Iterable[str]) -> dict[str, str]:
    """Map each of ``names`` to a column that has the same stem and states another unit."""
    by_stem = {
        stem.casefold(): (column, unit)
        for column in columns
        for stem, unit in [split_name(column)]
        if unit
    }
    matches = {}
    for name in names:
        stem, unit = split_name(name)
        column, other_unit = by_stem.get(stem.casefold(), ("", unit))
        if not _is_same_unit(unit, other_unit):
            matches[name] = column
    return matches


def find_unit_conflicts(
    units: Mapping[str, str], training_units: Mapping[str, str]
) -> dict[str, str]:
    """Describe each variable whose cells' unit differs from that of its training cells or name."""
    conflicts = {}
    for name, unit in units.items():
        name_unit = split_name(name)[1]
        # A bracket such as "(baseline)" is no unit, so only a concentration counts in a name.
        expected = training_units.get(name, name_unit if "/" in name_unit else unit)
        if not _is_same_unit(unit, expected):
            conflicts[name] = f"is in {unit!r} here, and was in {expected!r} in training"
    return conflicts


def _is_same_unit(first: str, second: str) -> bool:
    """Compare without case, spaces, the spelling of micro, or a plural ending."""

    def normalise_unit(unit: str) -> str:
        text = "".join(unicodedata.normalize("NFKC", unit).casefold().split()).rstrip(".")
        text = text.replace("\N{GREEK SMALL LETTER MU}", "u").replace("mcg", "ug")
        return text.removesuffix("s") if len(text) >= _MIN_PLURAL_LENGTH else text

    return normalise_unit(first) == normalise_unit(second)

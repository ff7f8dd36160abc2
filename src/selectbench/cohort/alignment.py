"""Alignment of an external or new table with the variables of the main table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from selectbench.arrays import Floats, Labels
from selectbench.cohort.non_predictors import is_patient_id_name
from selectbench.cohort.table import Table, make_table
from selectbench.cohort.type_inference import concatenate_columns, make_factor, parse_with_unit
from selectbench.cohort.units import find_other_unit_columns, read_cell_units
from selectbench.config.data import ColumnConfig, TableConfig
from selectbench.errors import InputError, format_list
from selectbench.readers.cells import normalise_level, parse_boolean
from selectbench.readers.column_names import match_column_names
from selectbench.readers.files import read_sheet
from selectbench.readers.geo import GEO_ID
from selectbench.readers.numbers import check_finite, check_numeric, parse_numbers
from selectbench.readers.sheet import ROW_LABEL, Sheet

VariableLevels = Mapping[str, Sequence[str] | None]
"""Each factor's levels, and None for each numeric variable."""


@dataclass(frozen=True, eq=False)
class NewPatients:
    """The aligned rows of ``source``, with the units of their cells and the reader's notes."""

    source: str
    predictors: pd.DataFrame
    units: dict[str, str]
    ids: Labels
    notes: list[str]


def read_patients(
    path: str | PathLike[str],
    variables: VariableLevels,
    id_column: str | None = None,
    missing: Mapping[str, Sequence[str]] | None = None,
    replacements: Mapping[str, Mapping[str, str]] | None = None,
    **read_options: Any,
) -> NewPatients:
    """Read the patients that a saved model is to score.

    Parameters
    ----------
    variables : the model's variables. The table's other columns are ignored.
    id_column : by default, the result of ``guess_id_column``, or else the row number. A missing
        ID is ``""``.
    missing : the study's additional codes for a missing value, as in ``Cohort.missing``.
    replacements : the study's replacements of whole cells, as in ``Cohort.recode``.
    read_options : keys of ``ReadOptions``. None selects a key's default.
    """
    table = read_new_table(path, id_column, missing, replacements, **read_options)
    return align_patients(table, variables)


def read_new_table(
    path: str | PathLike[str],
    id_column: str | None,
    missing: Mapping[str, Sequence[str]] | None,
    replacements: Mapping[str, Mapping[str, str]] | None,
    **read_options: Any,
) -> Table:
    """Like ``read_patients``, but keep every column and parse none."""
    options = {key: value for key, value in read_options.items() if value is not None}
    sheet = read_sheet(TableConfig.model_validate({"path": path, **options}), keep_sparse_rows=True)
    id_column = id_column or guess_id_column(sheet) or guess_id_column(sheet, allow_missing=True)
    table = make_table(sheet, None if id_column is None else ColumnConfig(column=id_column))
    missing_codes = {name: tuple(codes) for name, codes in (missing or {}).items()}
    return table.recode_cells(replacements or {}).with_missing(missing_codes)


def align_patients(table: Table, variables: VariableLevels) -> NewPatients:
    """Align every row of ``table``. A new level keeps its own text."""
    predictors, _ = align_predictors(table, variables)
    ids = table.get_patient_ids() if table.ids is None else table.ids
    notes = [note for sheet in table.sheets for note in sheet.notes]
    return NewPatients(table.source, predictors, read_cell_units(table, predictors), ids, notes)


def guess_id_column(sheet: Sheet, *, allow_missing: bool = False) -> str | None:
    """Return the first column that is named like a patient ID and is complete, or not empty."""
    candidates = [
        *filter(is_patient_id_name, sheet.columns),
        *filter(sheet.columns.get, (GEO_ID, ROW_LABEL)),
    ]
    is_usable = np.any if allow_missing else np.all
    return next((name for name in candidates if is_usable(sheet.factorise(name)[0] >= 0)), None)


def get_variable_levels(predictors: pd.DataFrame) -> VariableLevels:
    return {
        name: list(dtype.categories) if isinstance(dtype, pd.CategoricalDtype) else None
        for name, dtype in zip(predictors.columns, predictors.dtypes, strict=True)
    }


def align_predictors(table: Table, variables: VariableLevels) -> tuple[pd.DataFrame, list[str]]:
    """Return ``variables``, matched by name and parsed as their known types, and notes."""
    columns = match_column_names(variables, table.sheet_by_column)
    if absent := [name for name in variables if name not in columns]:
        unused_columns = set(table.sheet_by_column) - set(columns.values())
        other_units = find_other_unit_columns(absent, sorted(unused_columns))
        advice = "Add or rename these columns."
        for name, column in list(other_units.items())[:8]:
            advice += f" {column!r} states another unit than {name!r}: convert it before renaming."
        raise InputError(
            f"{table.source}: it lacks {len(absent):,} of the variables: "
            f"{format_list(absent, 20)}. {advice}"
        )
    frames, factors, notes = [], {}, []
    for sheet in table.sheets:
        names = [name for name in variables if columns[name] in sheet.columns]
        numeric_names = [name for name in names if variables[name] is None]
        values = _parse_numeric_variables(sheet, [columns[name] for name in numeric_names])
        frames.append(pd.DataFrame(values, columns=pd.Index(numeric_names, object), copy=False))
        for name in names:
            if (levels := variables[name]) is not None:
                factors[name] = factor = _align_factor(sheet, columns[name], levels)
                if new_level_count := int((pd.notna(factor) & ~factor.isin(levels)).sum()):
                    notes.append(
                        f"{sheet.source}: {new_level_count:,} row(s) have a new level of {name!r}, "
                        "which counts as the reference level."
                    )
    frames.append(pd.DataFrame(factors, index=pd.RangeIndex(len(table))))
    return concatenate_columns(frames, list(variables)), notes


def _parse_numeric_variables(sheet: Sheet, names: list[str]) -> Floats:
    values, is_text = parse_numbers(sheet, names)
    for index in np.flatnonzero(is_text.any(axis=0)):
        if (unitless := parse_with_unit(sheet, names[index])) is None:
            check_numeric(sheet, names[index], is_text[:, index])
        values[:, index] = unitless
    check_finite(sheet, names, values)
    return values


def _align_factor(sheet: Sheet, name: str, levels: Sequence[str]) -> pd.Categorical:
    codes, texts = sheet.factorise(name)
    level_by_boolean = {parse_boolean(level): level for level in levels}
    if set(level_by_boolean) == {True, False} and len(levels) == 2:  # yes/no, TRUE/FALSE or 1/0
        texts = [level_by_boolean.get(parse_boolean(text), text) for text in texts]
    # Several levels, none of them known, indicate another coding rather than new levels.
    if len(texts) > 1 and set(map(normalise_level, texts)).isdisjoint(map(normalise_level, levels)):
        raise InputError(
            f"{sheet.source}: column {name!r} has the levels {format_list(texts)}, and none of the "
            f"study's, which are {format_list(levels)}. Recode it, or exclude it from the study."
        )
    return make_factor(codes, texts, levels)

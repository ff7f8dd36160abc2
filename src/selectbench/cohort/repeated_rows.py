"""Tables with several rows per patient: copies, and the config's ``repeated_rows``."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, Ints, iter_column_blocks
from selectbench.cohort.faults import Fault
from selectbench.cohort.table import Table
from selectbench.errors import InputError, format_list
from selectbench.readers.sheet import BLOCK_CELLS, Sheet


def resolve_repeated_rows(
    table: Table, rule: str | None, outcome_columns: Sequence[str], ignored: Collection[str]
) -> tuple[Table, list[Fault]]:
    """Apply ``rule``. With none, drop copies, and return a fault if a rule is required.

    Rows are copies if they differ only in the columns ``ignored``.
    """
    if table.ids is None:
        if rule in ("first", "merge"):
            raise InputError(f"{table.source}: repeated_rows: {rule} needs 'id'.")
        return table, []
    patients, distinct_ids = pd.factorize(table.get_patient_ids())
    if rule == "keep" or len(distinct_ids) == len(table):
        return table, []
    names = [name for name in table.sheet_by_column if name not in ignored]
    if rule == "first":
        return table.select_rows(~_is_repeat(patients), "as each patient's first row"), []
    if rule == "merge":
        return _merge_rows(table, patients, names, outcome_columns), []
    is_distinct = ~_find_copies(table, patients, names)
    table = table.select_rows(is_distinct, "without copies of a row")
    patients = patients[is_distinct]
    if len(table) == len(distinct_ids) or any(
        _find_conflicts(_get_codes(table, name), patients).any() for name in outcome_columns
    ):
        return table, []  # An outcome that varies within a patient belongs to the row.
    varying = _find_varying_columns(table, patients, names)
    is_complementary = any(
        (codes < 0).any() and not _find_conflicts(codes, patients).any()
        for codes in (_get_codes(table, name) for name in varying[:200])
    )
    message = (
        f"{table.source}: {len(table):,} rows belong to {len(distinct_ids):,} patients. A "
        f"patient's rows share one outcome but differ in {format_list(varying, 5)}, so each row "
        "would count as a patient. Set repeated_rows: first (each patient's first row), merge "
        "(each column's first value) or keep (every row), or select rows, such as tumour samples, "
        "with 'where'."
    )
    return table, [
        Fault(message, proposal={"repeated_rows": "merge" if is_complementary else "first"})
    ]


def _is_repeat(codes: Ints) -> Bools:
    return pd.Index(codes).duplicated()


def _get_codes(table: Table, name: str) -> Ints:
    return table.sheet_by_column[name].factorise(name)[0]


def _find_source_rows(codes: Ints, patients: Ints) -> Ints:
    """Return, for each row, its patient's first row with a value, or else the row itself."""
    present_rows = np.flatnonzero(codes >= 0)
    present_patients, first = np.unique(patients[present_rows], return_index=True)
    sources = np.full(patients.max() + 1, -1)
    sources[present_patients] = present_rows[first]
    return np.where(sources[patients] >= 0, sources[patients], np.arange(len(codes)))


def _find_conflicts(codes: Ints, patients: Ints) -> Bools:
    """Mark the rows whose value differs from their patient's first value."""
    return (codes >= 0) & (codes != codes[_find_source_rows(codes, patients)])


def _iter_cell_codes(table: Table, names: Sequence[str]) -> Iterator[tuple[list[str], Ints]]:
    """Yield blocks of names and codes, of shape (columns, rows). Equal cells have equal codes."""
    for sheet in table.sheets:
        types = {name: sheet.columns[name].type for name in names if name in sheet.columns}
        for _, run in groupby(types, types.get):
            run_names = list(run)
            shape = len(sheet.columns[run_names[0]]), len(run_names)
            for block in iter_column_blocks(shape, BLOCK_CELLS):
                cells = sheet.concatenate_cells(run_names[block]).dictionary_encode("encode")
                yield run_names[block], cells.indices.to_numpy().reshape(-1, len(sheet))


def _find_copies(table: Table, patients: Ints, names: Sequence[str]) -> Bools:
    """Mark the rows that equal an earlier row of their patient in the columns ``names``."""
    groups = patients
    for _, codes in _iter_cell_codes(table, names):
        keys = np.ascontiguousarray(np.vstack([groups, codes]).T)
        groups = np.unique(keys.view(f"V{keys.strides[0]}").ravel(), return_inverse=True)[1]
        if groups.max() + 1 == len(groups):
            break
    return _is_repeat(groups)


def _find_varying_columns(table: Table, patients: Ints, names: Sequence[str]) -> list[str]:
    first_rows = np.unique(patients, return_index=True)[1][patients]
    return [
        block_names[index]
        for block_names, codes in _iter_cell_codes(table, names)
        for index in np.flatnonzero((codes != codes[:, first_rows]).any(axis=1))
    ]


def _merge_rows(
    table: Table, patients: Ints, names: Sequence[str], outcome_columns: Sequence[str]
) -> Table:
    """Return one row per patient, with the first value that is present in each column."""
    varying, conflicting = _find_varying_columns(table, patients, names), []
    sheets: list[Sheet] = []
    for sheet in table.sheets:
        columns = dict(sheet.columns)
        for name in filter(sheet.columns.__contains__, varying):
            codes = sheet.factorise(name)[0]
            if (is_conflict := _find_conflicts(codes, patients)).any():
                if name in outcome_columns:
                    raise InputError(
                        f"{sheet.source}: the outcome {name!r} differs between a patient's rows "
                        f"({sheet.format_rows(is_conflict)}), so they cannot be merged. Select "
                        "rows with 'where', or set repeated_rows: keep."
                    )
                conflicting.append(name)
            indices = np.arange(len(columns[name]))
            indices[sheet.rows] = sheet.rows[_find_source_rows(codes, patients)]
            columns[name] = columns[name].take(indices)
        sheets.append(replace(sheet, columns=columns))
    if conflicting:
        note = f"Merged rows differ in {format_list(conflicting)}. The first value counts."
        sheets[0] = replace(sheets[0], notes=(*sheets[0].notes, note))
    merged = replace(table, sheets=tuple(sheets))
    return merged.select_rows(~_is_repeat(patients), "after merging each patient's rows")

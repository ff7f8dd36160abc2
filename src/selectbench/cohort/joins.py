"""Joins of tables on the patient's ID."""

import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

from selectbench.cohort.join_keys import find_join_keys
from selectbench.errors import InputError, format_list
from selectbench.readers.cells import normalise_level
from selectbench.readers.sheet import ROW_LABEL, Sheet

if TYPE_CHECKING:
    from selectbench.cohort.table import Table


def join_tables(tables: Sequence[Table], are_optional: Sequence[bool]) -> Table:
    """Inner-join the required tables, and then left-join the optional ones."""
    joined = _join_required_tables(
        [table for table, is_optional in zip(tables, are_optional, strict=True) if not is_optional]
    )
    for table in compress(tables, are_optional):
        joined = _join_optional_table(joined, table)
    return joined


def _join_optional_table(left: Table, table: Table) -> Table:
    """Add the columns of ``table``. They are empty for the patients that it lacks."""
    left_ids, ids = pd.Index(left.get_patient_ids()), pd.Index(table.get_patient_ids())
    if ids.has_duplicates:
        raise InputError(
            f"{table.source}: an optional table needs one row per ID, but has several for "
            f"{format_list(ids[ids.duplicated()].unique(), 3)}. Use 'where' to keep one."
        )
    indices = ids.get_indexer(left_ids)
    if not (is_present := indices >= 0).any():
        raise InputError(_describe_failed_join([left, table], [left_ids, ids]))
    sheet, id_columns = table.sheets[0].take(indices), (*left.id_columns, *table.id_columns)
    shared_rows = [each.take(is_present) for each in (*left.sheets, sheet)]
    columns = _deduplicate_columns(shared_rows, {*id_columns, ROW_LABEL})[-1].columns
    if not is_present.all():
        note = (
            f"{table.source}: {(~is_present).sum():,} of {len(left):,} rows are not in it. Their "
            "values are missing, and are imputed from each split's training rows. A variable "
            "that is missing in over preprocess.max_missing of those rows is not used."
        )
        empty_row = len(next(iter(sheet.columns.values())))
        columns = {
            name: pa.concat_arrays([cells, pa.nulls(1, cells.type)])
            for name, cells in columns.items()
        }
        rows = np.where(is_present, sheet.rows, empty_row)
        sheet = replace(sheet, rows=rows, notes=(*sheet.notes, note))
    unmatched_ids = tuple(ids[~ids.isin(left_ids)])
    return replace(
        left,
        sheets=(*left.sheets, replace(sheet, columns=columns)),
        id_columns=id_columns,
        unmatched=left.unmatched | ({table.source: unmatched_ids} if unmatched_ids else {}),
    )


def _join_required_tables(tables: Sequence[Table]) -> Table:
    """Inner-join ``tables`` on their IDs. At most one table may have duplicate IDs."""
    if len(tables) == 1:
        return tables[0]
    ids = [pd.Index(table.get_patient_ids()) for table in tables]
    with_duplicates = [index for index, table_ids in enumerate(ids) if table_ids.has_duplicates]
    if len(with_duplicates) > 1:
        sources = " and ".join(tables[index].source for index in with_duplicates)
        table_ids = ids[with_duplicates[1]]
        raise InputError(
            f"{sources} each have several rows for one ID, such as "
            f"{format_list(table_ids[table_ids.duplicated()].unique(), 3)}, so their rows cannot "
            "be paired. Use 'where' to keep one row per patient."
        )
    left = with_duplicates[0] if with_duplicates else 0  # This table determines the row order.
    is_shared = np.logical_and.reduce([ids[left].isin(table_ids) for table_ids in ids])
    if not is_shared.any():
        raise InputError(_describe_failed_join(tables, ids))
    joined_ids = ids[left][is_shared]
    sheets = [
        table.sheets[0].take(is_shared if index == left else ids[index].get_indexer(joined_ids))
        for index, table in enumerate(tables)
    ]
    id_columns = tuple(name for table in tables for name in table.id_columns)
    unmatched = {
        table.source: tuple(table_ids[~table_ids.isin(joined_ids)].unique())
        for table, table_ids in zip(tables, ids, strict=True)
    }
    return replace(
        tables[left],
        sheets=_deduplicate_columns(sheets, {*id_columns, ROW_LABEL}),
        ids=joined_ids.to_numpy(object),
        id_columns=id_columns,
        flow=(*tables[left].flow, ("in every table", len(joined_ids))),
        unmatched={source: source_ids for source, source_ids in unmatched.items() if source_ids},
    )


def _describe_failed_join(tables: Sequence[Table], ids: Sequence[pd.Index]) -> str:
    for table, table_ids in zip(tables[1:], ids[1:], strict=True):
        if table_ids.isin(ids[0]).any():
            continue
        if keys := find_join_keys(ids[0], table.sheets[0], tables[0].id_columns[0]):
            location = "its header" if "transpose" in keys else "another column or form"
            return (
                f"no ID is in every table: {table.source} has the IDs of {tables[0].source}, such "
                f"as {format_list(ids[0][:2])}, in {location}. Give that table "
                f"{json.dumps(keys, ensure_ascii=False)[1:-1]}."
            )
    examples = "; ".join(
        f"{table.source} has {format_list(table_ids[:2])} in {table.id_columns[0]!r}"
        for table, table_ids in zip(tables, ids, strict=True)
    )
    return (
        f"no ID is in every table: {examples}. IDs are joined exactly. To use a part of one, "
        "give that table id: {column: ..., pattern: ...}. For one table per site, use 'stack'."
    )


def _deduplicate_columns(sheets: list[Sheet], key_columns: set[str]) -> tuple[Sheet, ...]:
    """Keep the first column of each name. Except in ``key_columns``, duplicates must be equal."""
    first_sheets: dict[str, Sheet] = {}
    deduplicated = []
    for sheet in sheets:
        for name in sorted((first_sheets.keys() & sheet.columns.keys()) - key_columns):
            pairs = zip(first_sheets[name].get_text(name), sheet.get_text(name), strict=True)
            if any(normalise_level(first) != normalise_level(second) for first, second in pairs):
                raise InputError(
                    f"{first_sheets[name].source} and {sheet.source} both have a column {name!r}, "
                    f"with different values. Give one table rename: {{{name}: another name}}."
                )
        columns = {name: cells for name, cells in sheet.columns.items() if name not in first_sheets}
        deduplicated.append(replace(sheet, columns=columns))
        first_sheets |= dict.fromkeys(columns, sheet)
    return tuple(deduplicated)

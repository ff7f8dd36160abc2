"""Stacking of tables that have the same columns: one per site, or one per repeated reading."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from selectbench.arrays import Bools, Ints, Labels
from selectbench.cohort.table import Table, read_table
from selectbench.config.data import ColumnConfig, DataConfig, TableConfig
from selectbench.errors import InputError, format_list
from selectbench.readers.column_names import match_column_names
from selectbench.readers.drop_reasons import DropReason
from selectbench.readers.numbers import PRESUMED_POINT, parse_numbers
from selectbench.readers.sheet import Sheet, cast_to_text

ID_SEPARATOR = "/"
_MAX_LISTED_SOURCES = 3

type StackConfig = Mapping[str, Sequence[TableConfig]]


@dataclass(frozen=True, eq=False, kw_only=True)
class StackedSheet(Sheet):
    """The rows of several tables, one after another. Messages name each row's own file.

    Attributes
    ----------
    parts : the tables by label, with the stack's column names.
    label_column : the added column that holds each row's label.
    has_qualified_ids : whether the IDs are ``label/ID``, because some occur in several tables.
    """

    parts: dict[str, Table]
    label_column: str
    has_qualified_ids: bool = False

    @cached_property
    def _offsets(self) -> Ints:
        return np.cumsum([0, *map(len, self.parts.values())])

    @property
    def part_indices(self) -> Ints:
        """Each row's index into ``parts``."""
        return np.searchsorted(self._offsets, self.rows, side="right") - 1

    def get_original_ids(self) -> Labels:
        """Return each row's ID as its own table has it."""
        return np.concatenate([part.get_patient_ids() for part in self.parts.values()])[self.rows]

    def format_rows(self, mask: Bools, name: str | None = None) -> str:
        """Give the rows in each file. In a part of several files, ``name`` selects the file."""
        parts, indices = list(self.parts.values()), self.part_indices
        texts, affected = [], np.unique(indices[mask])
        for index in affected[:_MAX_LISTED_SOURCES]:
            sheet = parts[index].sheet_by_column.get(name or "", parts[index].sheets[0])
            rows = self.rows[mask & (indices == index)] - self._offsets[index]
            texts.append(
                f"{sheet.take(rows).format_rows(np.ones(len(rows), bool))} of {sheet.source}"
            )
        if len(affected) > len(texts):
            texts.append(f"rows of {len(affected) - len(texts):,} more table(s)")
        return "; ".join(texts)

    def format_cells(self, name: str, mask: Bools) -> str:
        cells = dict.fromkeys(text[:40] for text in self.get_text(name)[mask])
        return f"{format_list(cells, 5)} in {self.format_rows(mask, name)}"


def get_stack(table: Table) -> StackedSheet | None:
    sheet = table.sheets[0]
    return sheet if isinstance(sheet, StackedSheet) else None


def read_user_tables(data: DataConfig) -> Table:
    """Read the main table of a config that has ``path`` or ``stack``."""
    if data.stack:
        return read_site_stack(data.stacked_tables, data.id)
    return read_table(data.tables, data.id)


def read_site_stack(configs: StackConfig, id_config: ColumnConfig | None) -> Table:
    """Stack one table per site. If any ID is at several sites, every ID becomes ``site/ID``."""
    table = _stack_tables(_read_parts(configs, id_config, "DataFrame"))
    sheet = get_stack(table)
    assert sheet is not None
    if table.ids is None:
        return table
    pairs = pd.DataFrame({"id": table.ids, "part": sheet.part_indices})
    ids = pairs[table.ids != ""].drop_duplicates()["id"]
    if not (shared_count := ids[ids.duplicated()].nunique()):
        return table
    note = (
        f"{shared_count:,} ID(s) occur at several sites, and are taken as different patients. "
        f"Every ID is written as site{ID_SEPARATOR}ID."
    )
    prefixes = sheet.get_text(sheet.label_column) + ID_SEPARATOR
    return replace(
        table,
        sheets=(replace(sheet, has_qualified_ids=True, notes=(*sheet.notes, note)),),
        ids=np.where(table.ids == "", "", prefixes + table.ids),
    )


def read_reading_stack(
    configs: StackConfig, id_config: ColumnConfig | None, frame_name: str
) -> Table:
    """Stack repeated readings of the same patients, in the columns that every table has."""
    parts = _read_parts(configs, id_config, frame_name)
    if len(parts) == 1:
        return next(iter(parts.values()))
    table = _stack_tables(parts)
    sheet = get_stack(table)
    assert sheet is not None
    shared_names = set.intersection(*(set(part.sheet_by_column) for part in sheet.parts.values()))
    columns = {name: cells for name, cells in sheet.columns.items() if name in shared_names}
    return replace(table, sheets=(replace(sheet, columns=columns),))


def _read_parts(
    configs: StackConfig, id_config: ColumnConfig | None, frame_name: str
) -> dict[str, Table]:
    """Read each label's tables. Names that differ in case or spacing get the first spelling."""
    parts: dict[str, Table] = {}
    names: dict[str, None] = {}
    for label, tables in configs.items():
        if not label.strip() or not tables:
            raise InputError(
                f"stack: each entry needs a label and a table, and {label!r} lacks one."
            )
        suffix = f" {label!r}" if len(configs) > 1 else ""
        table = read_table(tables, id_config, frame_name + suffix)
        parts[label] = _rename_columns(table, match_column_names(table.sheet_by_column, names))
        names |= dict.fromkeys(parts[label].sheet_by_column)
    without_ids = [part.source for part in parts.values() if part.ids is None]
    if 0 < len(without_ids) < len(parts):
        raise InputError(
            f"{format_list(without_ids)}: give 'id' to every stacked table, or to none."
        )
    return parts


def _rename_columns(table: Table, matches: Mapping[str, str]) -> Table:
    if len(set(matches.values())) < len(matches):  # Such as "Age" and "AGE" for "age".
        matches = {name: match for name, match in matches.items() if name == match}

    def rename(name: str) -> str:
        return matches.get(name, name)

    sheets = tuple(
        replace(
            sheet,
            columns={rename(name): cells for name, cells in sheet.columns.items()},
            factors=frozenset(map(rename, sheet.factors)),
            dropped={rename(name): reason for name, reason in sheet.dropped.items()},
        )
        for sheet in table.sheets
    )
    return replace(table, sheets=sheets, id_columns=tuple(map(rename, table.id_columns)))


def _stack_tables(parts: dict[str, Table]) -> Table:
    """Return every column of any part, and a column of the labels. An absent column is empty."""
    tables, sizes = list(parts.values()), list(map(len, parts.values()))
    sheets = [sheet for table in tables for sheet in table.sheets]
    names = dict.fromkeys(chain.from_iterable(sheet.columns for sheet in sheets))
    columns = {name: _concatenate_column(tables, name) for name in names}
    candidates = chain(["site"], (f"site_{number}" for number in count(2)))
    label_column = next(name for name in candidates if not match_column_names([name], names))
    columns[label_column] = pa.array(list(parts)).take(np.repeat(np.arange(len(parts)), sizes))
    sources = ", ".join(table.source for table in tables[:_MAX_LISTED_SOURCES])
    remainder = len(tables) - _MAX_LISTED_SOURCES
    sheet = StackedSheet(
        f"{sources} and {remainder:,} more" if remainder > 0 else sources,
        columns,
        np.arange(sum(sizes)),
        factors=frozenset().union(*(sheet.factors for sheet in sheets)),
        dropped={name: reason for sheet in sheets for name, reason in sheet.dropped.items()}
        | {label_column: DropReason.SITE},
        notes=tuple(dict.fromkeys(note for sheet in sheets for note in sheet.notes)),
        parts=parts,
        label_column=label_column,
    )
    flow = [("read", sum(table.flow[0][1] for table in tables))]
    if flow[0][1] != len(sheet):
        flow.append(("after each table's own filter and join", len(sheet)))
    ids = [table.ids for table in tables if table.ids is not None]
    return Table(
        (sheet,),
        np.concatenate(ids) if ids else None,
        tuple(dict.fromkeys(name for table in tables for name in table.id_columns)),
        tuple(flow),
        {source: ids for table in tables for source, ids in table.unmatched.items()},
    )


def _concatenate_column(tables: Sequence[Table], name: str) -> pa.Array:
    """Return the cells as numbers if every table stores them so, and otherwise as text."""
    arrays = [
        _read_with_decimal_point(table.sheet_by_column[name], name)
        if name in table.sheet_by_column
        else pa.nulls(len(table))
        for table in tables
    ]
    types = {cells.type for cells in arrays} - {pa.null()}
    if pa.string() in types:
        return pa.concat_arrays(list(map(cast_to_text, arrays)))
    common_type = types.pop() if len(types) == 1 else pa.float64()
    return pa.concat_arrays([cells.cast(common_type, safe=False) for cells in arrays])


def _read_with_decimal_point(sheet: Sheet, name: str) -> pa.Array:
    """Rewrite numbers such as ``1.234,5`` by their own file's decimal mark."""
    cells = sheet.concatenate_cells([name])
    if cells.type != pa.string():
        return cells
    has_mark = pc.match_substring(cells, ",")
    if sheet.decimal not in (".", PRESUMED_POINT):
        has_mark = pc.or_(has_mark, pc.match_substring(cells, "."))
    if not has_mark.true_count:
        return cells
    numbers = pa.array(parse_numbers(sheet, [name])[0][:, 0], from_pandas=True)
    return pc.if_else(pc.and_(has_mark, numbers.is_valid()), cast_to_text(numbers), cells)

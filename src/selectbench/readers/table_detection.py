"""Detection of the data rows and the columns among the cells of a spreadsheet or text file."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from selectbench.arrays import Bools, Ints
from selectbench.errors import InputError
from selectbench.readers.cells import MISSING_MARKERS, NUMBER_PATTERN, UNKNOWN_MARKERS, is_value
from selectbench.readers.drop_reasons import DropReason
from selectbench.readers.duplicate_names import resolve_duplicate_columns
from selectbench.readers.grid import Grid
from selectbench.readers.header_detection import MAX_SEARCHED_COLUMNS, find_header
from selectbench.readers.sheet import ROW_LABEL, Sheet

_SUMMARY_LABEL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|mean|average|median|sd)\W*", re.I)


def find_table(
    source: str,
    grid: Grid,
    header: int | None = None,
    renamed: Collection[str] = (),
    keep_sparse_rows: bool = False,
) -> Sheet:
    """Return the table without titles, comments, blank rows and columns, or footers.

    Parameters
    ----------
    header : the header's row number, from 1. It is detected if None.
    renamed : see ``resolve_duplicate_columns``.
    keep_sparse_rows : see ``read_sheet``.
    """
    rows = np.flatnonzero(grid.is_filled.any(axis=1))
    if len(rows) < 2:
        raise InputError(f"{source}: it has no rows of data. It needs a header, then the patients.")
    if header is None:
        header_row, header_cells = find_header(source, grid, rows)
    elif header - 1 in rows[:-1]:
        header_row, header_cells = header - 1, grid.get_row(header - 1)
    else:
        raise InputError(f"{source}: 'header' is row {header}, which is empty or has none below.")
    is_named = np.array(list(map(bool, header_cells)))
    rows = rows[rows > header_row]
    is_skipped = _mask_non_data_rows(grid, header_row, is_named, rows, keep_sparse_rows)
    data_rows = rows[~is_skipped]
    if not len(data_rows):
        raise InputError(
            f"{source}: it has no rows of data below the header in row {header_row + 1}."
        )
    used = np.flatnonzero(is_named | grid.is_filled[data_rows].any(axis=0))
    names, dropped = _make_column_names([header_cells[index] for index in used], used)
    unfiltered = Sheet(source, {}, rows)
    notes = _check_field_counts(grid, header_row, is_named, unfiltered.take(~is_skipped))
    columns, copy_notes = resolve_duplicate_columns(
        source, names, [grid.columns[index] for index in used], renamed, data_rows
    )
    if is_skipped.any():
        skipped_rows = unfiltered.format_rows(is_skipped)
        notes.append(f"{source}: left out {skipped_rows} as notes, totals or headings.")
    if keep_sparse_rows and grid.field_counts is not None:
        is_empty_record = (grid.field_counts > used[-1]) & ~grid.is_filled.any(axis=1)
        is_empty_record[:header_row] = False
        data_rows = np.union1d(data_rows, np.flatnonzero(is_empty_record))
    return Sheet(source, columns, data_rows, dropped=dropped, notes=(*notes, *copy_notes))


def _mask_non_data_rows(
    grid: Grid, header_row: int, is_named: Bools, rows: Ints, keep_sparse_rows: bool
) -> Bools:
    """Mark the repeated headers, comments, units and footers among ``rows``."""
    named_columns = np.flatnonzero(is_named)
    searched_columns = named_columns[:MAX_SEARCHED_COLUMNS]
    is_skipped = np.ones(len(rows), bool)
    for column in searched_columns[:5]:
        cells = grid.columns[column]
        is_skipped &= np.asarray(pc.equal(cells, cells[header_row]))[rows]
    if len(named_columns) == 1 or not len(rows):
        return is_skipped
    cell_counts, first_column = grid.is_filled.sum(axis=1)[rows], grid.columns[named_columns[0]]
    is_sparse = cell_counts <= max(1, min(2, len(named_columns) // 3))
    is_missing = pc.is_in(pc.utf8_lower(first_column), pa.array(sorted(MISSING_MARKERS)))
    comment_pattern = r"^#(\s|#|$)" if keep_sparse_rows else "^#"  # An ID can be #12.
    is_skipped |= (
        (cell_counts < len(named_columns) / 2 + 0.5)
        & np.asarray(pc.match_substring_regex(first_column, comment_pattern))[rows]
        & ~np.asarray(is_missing)[rows]
    )
    if not (keep_sparse_rows and _starts_with_id(first_column, rows)):
        is_skipped[0] |= _is_units_row(grid, rows, searched_columns)
    for index in range(len(rows) - 1, 0, -1):
        cell = grid.get_row(rows[index], np.flatnonzero(grid.is_filled[rows[index]])[:1])[0]
        follows_blank_row, is_prose = rows[index] > rows[index - 1] + 1, _is_prose(cell)
        if keep_sparse_rows:
            is_footnote = cell_counts[index] == 1 and follows_blank_row and is_prose
        else:
            is_footnote = is_sparse[index] and (follows_blank_row or is_prose or cell == "```")
        if not (is_skipped[index] or _SUMMARY_LABEL.fullmatch(cell) or is_footnote):
            break
        is_skipped[index] = True
    return is_skipped


def _is_prose(cell: str) -> bool:
    return ": " in cell or len(cell.split(maxsplit=2)) > 2


def _starts_with_id(first_column: pa.Array, rows: Ints) -> bool:
    """Return whether ``rows[0]`` starts with a label, in a column that is not numeric."""
    first_cell, *next_cells = first_column.take(rows[:6]).to_pylist()
    return bool(first_cell) and not any(map(is_value, next_cells))


def _is_units_row(grid: Grid, rows: Ints, columns: Ints) -> bool:
    """Return whether ``rows[0]`` has no value, and has text in two or more numeric columns."""
    first_row, *next_rows = (grid.get_row(row, columns) for row in rows[:6])
    if len(next_rows) < 2 or any(re.search(r"^[<>]? ?\d+\b(?![/^*])", cell) for cell in first_row):
        return False
    is_numeric = [
        any(map(NUMBER_PATTERN.fullmatch, cells)) for cells in zip(*next_rows, strict=True)
    ]
    is_text = [cell.lower() not in MISSING_MARKERS | UNKNOWN_MARKERS for cell in first_row]
    unit_count = int(np.logical_and(is_numeric, is_text).sum())
    return not any(map(is_value, first_row)) and unit_count >= 2


def _make_column_names(cells: list[str], columns: Ints) -> tuple[list[str], dict[str, DropReason]]:
    """Return a name for each header cell, and the drop reason of each column that had none."""
    names, dropped = [" ".join(cell.split()) for cell in cells], {}
    for index in [index for index, name in enumerate(names) if not name]:
        names[index] = f"column {columns[index] + 1}" if index else ROW_LABEL
        dropped[names[index]] = DropReason.UNNAMED if index else DropReason.ROW_LABEL
    return names, dropped


def _check_field_counts(grid: Grid, header_row: int, is_named: Bools, sheet: Sheet) -> list[str]:
    """Raise ``InputError`` for rows longer than the header, and return a note on shorter ones."""
    if grid.field_counts is None:
        return []
    field_counts = grid.field_counts[sheet.rows]
    header_width = np.flatnonzero(is_named)[-1] + 1
    has_extra_cells = grid.is_filled[sheet.rows, header_width:].any(axis=1)
    if (is_long := (field_counts > grid.field_counts[header_row]) & has_extra_cells).any():
        raise InputError(
            f"{sheet.source}: more cells than the header has names in "
            f"{sheet.format_rows(is_long)}. Put quotes around cells that contain the separator, "
            "or set 'separator' or 'header'."
        )
    if (is_short := field_counts < header_width).any():
        short_rows = sheet.format_rows(is_short)
        return [f"{sheet.source}: too few cells in {short_rows}; the last count as missing."]
    return []

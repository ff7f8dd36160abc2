"""Detection of the header, of one row or two, among the cells of a spreadsheet or text file."""

import re
from collections import Counter

import numpy as np

from selectbench.arrays import Ints
from selectbench.errors import InputError
from selectbench.readers.cells import MISSING_MARKERS, UNKNOWN_MARKERS, is_value
from selectbench.readers.grid import Grid

MAX_SEARCHED_COLUMNS = 60

_MAX_SEARCHED_ROWS = 500
_MIN_HEADER_COVERAGE = 0.7


def find_header(source: str, grid: Grid, rows: Ints) -> tuple[int, list[str]]:
    """Return the header's last row among the non-empty ``rows``, and its text for each column.

    The header is the first row that spans the table, or a fuller row of labels directly below it.
    If it has blank or repeated names, an adjacent row of labels completes them.
    """
    sample = rows[-_MAX_SEARCHED_ROWS:]
    if grid.is_filled.shape[1] > 1:
        sample = sample[grid.is_filled[sample].sum(axis=1) > 1]
    fill_rates = grid.is_filled[sample if len(sample) else rows].mean(axis=0)
    table_columns = np.flatnonzero(fill_rates >= fill_rates.max() / 2)
    searched_columns, rows = table_columns[:MAX_SEARCHED_COLUMNS], rows[:_MAX_SEARCHED_ROWS]
    is_filled = grid.is_filled[np.ix_(rows, table_columns)]
    coverage = is_filled.mean(axis=1)
    if len(table_columns) > 1:
        coverage[is_filled[:, 1:].all(axis=1)] = 1  # A column of row labels may be unnamed.

    def has_only_labels(index: int) -> bool:
        return not any(map(is_value, grid.get_row(rows[index], searched_columns)))

    candidates = np.flatnonzero(coverage > _MIN_HEADER_COVERAGE).tolist() or [0]
    is_comment = {
        index: grid.get_row(rows[index], searched_columns[:1])[0].startswith("#")
        for index in candidates
    }
    index = next((index for index in candidates if not is_comment[index]), candidates[0])
    if is_comment.get(index - 1) and has_only_labels(index - 1) and not has_only_labels(index):
        index -= 1  # The header starts with #.
    if index >= 2 and not has_only_labels(index) and is_filled[index - 2 : index].any(0)[1:].all():
        # Neither of two header rows need span the table alone.
        upper = grid.get_row(rows[index - 2])
        if names := _join_with_row_below(grid, rows[index - 2 :], upper, table_columns):
            return int(rows[index - 1]), names
    while (
        index + 2 < len(rows)
        and has_only_labels(index + 1)
        and coverage[index + 1] >= coverage[index]
        and (coverage[index + 1] > coverage[index] or not has_only_labels(index))
    ):
        index += 1
    cells = grid.get_row(rows[index], searched_columns)
    if any(is_value(cell) and not cell.isdigit() for cell in cells) and _is_data_row(cells):
        raise InputError(
            f"{source}: row {rows[index] + 1} should be the header, but holds values. Add a row of "
            "column names, or give its number as 'header' beside the file's 'path'."
        )
    row = int(rows[index])
    cells = grid.get_row(row)
    if names := _join_with_row_below(grid, rows[index:], cells, table_columns):
        return int(rows[index + 1]), names
    return row, _join_with_row_above(grid, row, cells, table_columns) or cells


def _find_ambiguous_columns(cells: list[str], table_columns: Ints) -> list[int]:
    """Return the columns with a repeated name, or with none. The first may be unnamed."""
    counts = Counter(cells)
    return [
        index
        for index in table_columns.tolist()
        if (counts[cells[index]] > 1 if cells[index] else index != table_columns[0])
    ]


def _join_header_rows(upper: list[str], lower: list[str]) -> list[str] | None:
    """Return names such as ``Day 7 crp``, or None if they are not unique.

    A group's label in ``upper`` extends to the right over blank cells, as a merged cell does.
    """
    names, group = [], ""
    for upper_cell, lower_cell in zip(upper, lower, strict=True):
        group = upper_cell or (group if lower_cell else "")
        names.append(group if group == lower_cell else f"{group} {lower_cell}".strip())
        if lower_cell in ("", group):
            group = ""
    filled_names = list(filter(None, names))
    return names if len(set(filled_names)) == len(filled_names) else None


def _join_with_row_below(
    grid: Grid, rows: Ints, upper: list[str], table_columns: Ints
) -> list[str] | None:
    """Join ``rows[0]``, whose cells are ``upper``, with a row that names its ambiguous columns."""
    ambiguous_columns = _find_ambiguous_columns(upper, table_columns)
    if not ambiguous_columns or len(rows) < 3:
        return None
    lower = grid.get_row(rows[1])
    if any(map(is_value, lower)) or not all(lower[index] for index in ambiguous_columns):
        return None
    # Text above numbers distinguishes a second header row from a patient's row.
    label_columns = [
        index
        for index in table_columns[1:MAX_SEARCHED_COLUMNS]
        if lower[index].lower() not in MISSING_MARKERS | UNKNOWN_MARKERS
    ]
    cells_below = (cell for row in rows[2:7] for cell in grid.get_row(row, np.array(label_columns)))
    return _join_header_rows(upper, lower) if any(map(is_value, cells_below)) else None


def _join_with_row_above(
    grid: Grid, row: int, lower: list[str], table_columns: Ints
) -> list[str] | None:
    """Complete the blank or repeated names ``lower`` of ``row`` from the row above it."""
    ambiguous_columns = _find_ambiguous_columns(lower, table_columns)
    if not ambiguous_columns or row == 0:
        return None
    upper = grid.get_row(row - 1)
    labels = list(filter(None, upper))
    if len(labels) < 2 or labels[0].startswith("#") or labels[0].endswith(":"):  # a title
        return None
    if any(lower[index] for index in ambiguous_columns):
        names = _join_header_rows(upper, lower)
        if names is None:
            return None
        counts = Counter(lower)  # A group's extent is uncertain, so unique names are not qualified.
        return [cell if counts[cell] == 1 and cell else names[k] for k, cell in enumerate(lower)]
    return [lower_cell or upper_cell for upper_cell, lower_cell in zip(upper, lower, strict=True)]


def _is_data_row(cells: list[str]) -> bool:
    """Return whether a third of ``cells`` are values. Sorted values, as wavelengths, are names."""
    values = [cell for cell in cells if is_value(cell)]
    is_sorted = values == sorted(values, key=lambda cell: (len(re.split("[.,]", cell)[0]), cell))
    return len(values) >= len(cells) / 3 and not (is_sorted and len(values) > 5)

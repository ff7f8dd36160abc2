"""Parsing of delimited UTF-8 text into a grid of cells."""

import csv
import re

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from selectbench.arrays import Ints
from selectbench.errors import InputError
from selectbench.readers.grid import Grid
from selectbench.readers.separators import (
    count_fields,
    detect_separator,
    find_modal_width,
    iter_records,
)
from selectbench.readers.size_limits import LIMITS, check_size

_SEPARATOR_HINT = re.compile(rb'"?sep=([^\r\n\x80-\xff])"?[\t;,]*(?=[\r\n])', re.IGNORECASE)
_PREFIX_BYTES = 1 << 20
_MAX_LINE_BYTES = 1 << 25


def parse_delimited(
    source: str, text: bytes, separator: str | None, mark_blank_lines: bool = False
) -> tuple[Grid, str]:
    """Return the cells of ``text`` and its separator, which is detected if None.

    With ``mark_blank_lines``, a blank line has a field count of 0, unlike a line of separators.
    """
    _check_line_length(source, text)
    if hint := _SEPARATOR_HINT.match(text):
        separator, text = separator or hint[1].decode(), text[hint.end() :]
    prefix = _decode_prefix(text)
    separator = separator or detect_separator(prefix, source)
    if not separator.isascii() or separator in '"\r\n\0':
        raise InputError(
            f"{source}: {separator!r} cannot be the separator. Set 'separator' to an ASCII "
            "character other than a quote or a line break."
        )
    if separator != " " and re.search(rf'(^|{re.escape(separator)}) +"', prefix, re.MULTILINE):
        text = re.sub(rb'(?m)(^|%b) +"' % re.escape(separator.encode()), rb'\1"', text)
        prefix = _decode_prefix(text)
    width = find_modal_width(count_fields(prefix, separator))
    line_count = max(text.count(b"\n"), text.count(b"\r") if b"\r" in text else 0)
    line_count += not text.endswith((b"\n", b"\r"))
    check_size(source, line_count - 1, width)
    table, ragged_rows = _parse_rows(source, text, separator, width)
    if table.num_rows + len(ragged_rows) < line_count:
        _check_quotes(source, text, separator)
    table, field_counts = _insert_ragged_rows(source, table, ragged_rows)
    columns = table.columns
    del table
    grid = Grid.from_columns(columns, field_counts)
    if mark_blank_lines and not grid.is_filled.any(axis=1).all():
        is_blank = [not record for record in iter_records(text, separator)]
        field_counts[np.flatnonzero(is_blank[: len(field_counts)])] = 0
    return grid, separator


def _check_line_length(source: str, text: bytes) -> None:
    """Raise ``InputError`` if an aligned block of ``_MAX_LINE_BYTES`` has no line break."""
    for end in range(_MAX_LINE_BYTES, len(text), _MAX_LINE_BYTES):
        if all(text.find(mark, end - _MAX_LINE_BYTES, end) < 0 for mark in (b"\n", b"\r")):
            raise InputError(
                f"{source}: it has a line of more than the limit of {_MAX_LINE_BYTES:,} bytes. "
                "Save only the columns that the study needs."
            )


def _decode_prefix(text: bytes) -> str:
    """Return ``_PREFIX_BYTES`` and three more lines, so that wide tables include data rows."""
    end = _PREFIX_BYTES
    for _ in range(3):
        end = text.find(b"\n", end) + 1 or min(len(text), end + _PREFIX_BYTES)
    return text[:end].decode(errors="ignore")


def _parse_rows(
    source: str, text: bytes, separator: str, width: int
) -> tuple[pa.Table, dict[int, list[str]]]:
    """Return the rows with ``width`` fields, and the cells of the other rows by row index."""
    ragged_rows: dict[int, list[str]] = {}

    max_width = width

    def store_ragged_row(row: arrow_csv.InvalidRow) -> str:
        nonlocal max_width
        max_width = max(max_width, row.actual_columns)
        if max_width > LIMITS["columns"] or row.number * max_width > LIMITS["cells"]:
            return "error"  # Arrow does not propagate an exception from this handler.
        if '"' in row.text:
            ragged_rows[row.number - 1] = next(iter_records(row.text, separator), [])
        else:
            ragged_rows[row.number - 1] = row.text.split(separator)
        return "skip"

    names = [str(index) for index in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(text or b"\n"),
            # Each block allocates an array per column, so a wide table needs large blocks.
            arrow_csv.ReadOptions(
                column_names=names,
                use_threads=False,
                block_size=min(1 << 28, 4096 * (width + 1024)),
            ),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=store_ragged_row,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid as error:
        check_size(source, text.count(b"\n") + 1, max_width)
        _check_quotes(source, text, separator)
        raise InputError(f"{source}: it cannot be read as a table: {error}") from error
    return table, ragged_rows


def _check_quotes(source: str, text: bytes, separator: str) -> None:
    """Raise ``InputError`` for an unbalanced quote, which would merge rows into one cell."""
    records, line_number = iter_records(text, separator, strict=True), 0
    try:
        for _ in records:
            line_number = records.line_num
    except csv.Error as error:
        raise InputError(
            f"{source}: a quote in line {line_number + 1} is not closed where its cell ends. "
            "Close or remove it."
        ) from error


def _insert_ragged_rows(
    source: str, table: pa.Table, ragged_rows: dict[int, list[str]]
) -> tuple[pa.Table, Ints]:
    """Return all rows in file order, padded to the longest, and each row's field count."""
    modal_width, height = table.num_columns, table.num_rows + len(ragged_rows)
    field_counts = np.full(height, modal_width)
    if not ragged_rows:
        return table, field_counts
    # R's write.table omits the header cell of the row labels.
    is_only_header_short = len(ragged_rows) == 1 and len(ragged_rows.get(0, ())) == modal_width - 1
    if is_only_header_short and any(table[modal_width - 1].to_pylist()[1:]):
        ragged_rows[0] = ["", *ragged_rows[0]]
    field_counts[list(ragged_rows)] = [len(cells) for cells in ragged_rows.values()]
    width = int(field_counts.max())
    check_size(source, height, width)
    empty_column = pa.repeat("", table.num_rows)
    for index in range(modal_width, width):
        table = table.append_column(str(index), empty_column)
    padded = (cells + [""] * (width - len(cells)) for cells in ragged_rows.values())
    ragged_table = pa.table(list(map(pa.array, zip(*padded, strict=True))), schema=table.schema)
    is_ragged = np.zeros(height, bool)
    is_ragged[list(ragged_rows)] = True
    order = np.argsort(np.argsort(is_ragged, kind="stable"))
    return pa.concat_tables([table, ragged_table]).take(order), field_counts

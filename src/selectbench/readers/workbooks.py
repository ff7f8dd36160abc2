"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from dataclasses import replace
from datetime import timedelta
from typing import IO

from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from selectbench.config.data import TableConfig
from selectbench.errors import InputError, format_list
from selectbench.readers.archives import ZIP_SIGNATURE
from selectbench.readers.column_names import match_column_names
from selectbench.readers.grid import Grid
from selectbench.readers.library_errors import translate_errors
from selectbench.readers.numbers import detect_decimal_mark
from selectbench.readers.sheet import Sheet
from selectbench.readers.size_limits import check_size
from selectbench.readers.table_detection import find_table

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Z]{1,9})(\d{1,18})["'][^<>]{0,200}+(?<!/)>(?!</)""")
_CHUNK_BYTES = 1 << 22
_CHUNK_OVERLAP_BYTES = 256


def read_workbook(config: TableConfig, content: bytes, keep_sparse_rows: bool) -> Sheet:
    source = config.source_name
    with translate_errors(source, "an Excel"):
        is_excel = not content.startswith(ZIP_SIGNATURE) or _inspect_archive(source, content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        worksheet = _select_worksheet(config, workbook, is_excel)
        check_size(source, worksheet.total_height, worksheet.total_width)
        rows = [list(map(_format_cell, row)) for row in worksheet.to_python(skip_empty_area=False)]
        merged_ranges = worksheet.merged_cell_ranges if is_excel else []
    for (top, left), (bottom, right) in merged_ranges:
        # A vertically merged cell, such as a site, is the value of each of its rows.
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    sheet = find_table(source, Grid.from_rows(rows), config.header, config.rename, keep_sparse_rows)
    notes = sheet.notes
    if len(workbook.sheet_names) > 1 and config.sheet is None:
        notes += (f"{source}: read the sheet {worksheet.name!r}.",)
    return replace(sheet, decimal=detect_decimal_mark(sheet), notes=notes)


def _select_worksheet(
    config: TableConfig, workbook: CalamineWorkbook, is_excel: bool
) -> CalamineSheet:
    names = [
        metadata.name
        for metadata in workbook.sheets_metadata
        if metadata.visible == SheetVisibleEnum.Visible
    ]
    if config.sheet is not None:
        names = list(match_column_names([config.sheet], workbook.sheet_names).values())
    worksheets = [workbook.get_sheet_by_name(name, load_merged_cells=is_excel) for name in names]
    # Worksheets under a tenth of the largest one's size hold notes or code lists.
    max_cell_count = max((each.height * each.width for each in worksheets), default=0)
    candidates = [
        each
        for each in worksheets
        if each.height * each.width >= max_cell_count / 10 and each.width > 1
    ] or worksheets
    if len(candidates) != 1:
        raise InputError(
            f"{config.source_name}: the sheet that holds the patients is ambiguous. Set 'sheet' "
            f"beside its 'path' to one of {format_list(workbook.sheet_names, 20)}."
        )
    return candidates[0]


def _inspect_archive(source: str, content: bytes) -> bool:
    """Check the size of each worksheet. Return True for Excel and False for OpenDocument."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        worksheet_paths = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        for path in worksheet_paths:
            with archive.open(path) as file:
                check_size(source, *_measure_worksheet(file))
    return bool(worksheet_paths)


def _measure_worksheet(file: IO[bytes]) -> tuple[int, int]:
    """Return the last row and column that have a value, which is the area that calamine allocates.

    The worksheet's declared dimension also covers cells that are only formatted.
    """
    height, last_letters, overlap = 0, b"", b""
    while chunk := file.read(_CHUNK_BYTES):
        if cells := _FILLED_CELL.findall(overlap + chunk):
            letters, numbers = map(set, zip(*cells, strict=True))
            height = max(height, *map(int, numbers))
            last_letters = max(last_letters, *letters, key=lambda text: (len(text), text))
        overlap = chunk[-_CHUNK_OVERLAP_BYTES:]
    return height, sum((letter - 64) * 26**power for power, letter in enumerate(last_letters[::-1]))


def _format_cell(cell: object) -> str:
    if isinstance(cell, timedelta):
        cell = cell / timedelta(days=1)
    if not isinstance(cell, float):
        return str(cell)
    text = str(int(cell)) if cell.is_integer() else repr(cell)
    # A fourth decimal prevents the point in 1.234 from being parsed as a thousands separator.
    return text + "0" if text[-4:-3] == "." and "e" not in text else text

"""Reading of a file in any supported format, or a DataFrame, into a sheet."""

from dataclasses import replace
from pathlib import Path

from selectbench.config.data import FrameSource, TableConfig
from selectbench.errors import InputError, suggest_name
from selectbench.readers.archives import ZIP_SIGNATURE, extract_content
from selectbench.readers.column_names import resolve_name
from selectbench.readers.delimited import parse_delimited
from selectbench.readers.duplicate_names import resolve_duplicate_columns
from selectbench.readers.encoding import convert_to_utf8
from selectbench.readers.formats import find_reader, is_arff, read_arff
from selectbench.readers.geo import is_series_matrix, read_series_matrix
from selectbench.readers.numbers import detect_decimal_mark
from selectbench.readers.sheet import Sheet, from_indexed_frame
from selectbench.readers.size_limits import check_size
from selectbench.readers.table_detection import find_table
from selectbench.readers.transposition import transpose_sheet

_WORKBOOK_SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")


def read_sheet(
    config: TableConfig, frame_name: str = "DataFrame", *, keep_sparse_rows: bool = False
) -> Sheet:
    """Read a DataFrame, or a file in the format of its content. ``config.where`` is not applied.

    Parameters
    ----------
    frame_name : replaces the file name in messages about a DataFrame.
    keep_sparse_rows : keep every row that could be a patient with missing values, including a
        line of only separators. By default, a sparse row at the table's end counts as a footnote.
    """
    if isinstance(config.path, FrameSource):
        check_size(frame_name, *config.path.frame.shape)
        sheet = from_indexed_frame(frame_name, config.path.frame, config.rename)
    else:
        sheet = _read_file(config, config.path, keep_sparse_rows)
    if not len(sheet):
        raise InputError(f"{sheet.source}: it has no rows of data.")
    if config.transpose:
        sheet = transpose_sheet(sheet)
    return _rename_columns(replace(sheet, decimal=config.decimal or sheet.decimal), config.rename)


def _read_file(config: TableConfig, path: Path, keep_sparse_rows: bool) -> Sheet:
    content = extract_content(path.name, _read_bytes(path), config.sheet)
    if content.startswith(_WORKBOOK_SIGNATURES):
        from selectbench.readers.workbooks import read_workbook

        return read_workbook(config, content, keep_sparse_rows)
    if reader := find_reader(path.name, content):
        return reader(config, content)
    return _read_text(config, content, keep_sparse_rows)


def _read_bytes(path: Path) -> bytes:
    if path.is_dir():
        raise InputError(f"{path}: this is a directory. Name the table's file.")
    if not path.exists():
        siblings = [file.name for file in path.parent.glob("*") if file.suffix == path.suffix]
        hint = suggest_name(path.name, siblings) if siblings else "Check the path."
        raise InputError(f"{path}: no such file. {hint}")
    check_size(path.name, byte_count=path.stat().st_size)
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: it cannot be read: {error}. Save or copy it again.") from error


def _read_text(config: TableConfig, content: bytes, keep_sparse_rows: bool) -> Sheet:
    source = config.source_name
    text, encoding = convert_to_utf8(source, content, config.encoding)
    if is_series_matrix(text):
        return read_series_matrix(source, text)
    if is_arff(text):
        return read_arff(config, text)
    grid, separator = parse_delimited(source, text, config.separator, keep_sparse_rows)
    sheet = find_table(source, grid, config.header, config.rename, keep_sparse_rows)
    notes = sheet.notes
    if encoding == "cp1252" and not config.encoding:
        notes += (f"{source}: read as Windows-1252. If names look wrong, set 'encoding'.",)
    decimal = detect_decimal_mark(sheet, is_comma_likely=separator == ";")
    return replace(sheet, decimal=decimal, notes=notes)


def _rename_columns(sheet: Sheet, rename: dict[str, str]) -> Sheet:
    if not rename:
        return sheet
    new_names = {
        resolve_name(old, sheet.columns, "'rename'", sheet.source): new
        for old, new in rename.items()
    }
    names = [new_names.get(name, name) for name in sheet.columns]
    return replace(
        sheet,
        columns=resolve_duplicate_columns(
            sheet.source, names, list(sheet.columns.values()), rows=sheet.rows
        )[0],
        factors=frozenset(new_names.get(name, name) for name in sheet.factors),
        dropped={name: reason for name, reason in sheet.dropped.items() if name not in new_names},
    )

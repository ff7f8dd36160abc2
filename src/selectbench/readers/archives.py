"""Extraction of a table's bytes from compressed files and ZIP archives, within the size limit."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from selectbench.errors import InputError, format_list
from selectbench.readers.column_names import match_column_names
from selectbench.readers.library_errors import translate_errors
from selectbench.readers.size_limits import check_size

ZIP_SIGNATURE = b"PK\x03\x04"

_MAX_NESTING_DEPTH = 3
_CHUNK_BYTES = 1 << 24
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}
_DOCUMENTATION_PREFIXES = ("readme", "license", "licence")
_COMPRESSIONS: list[tuple[tuple[bytes, ...], str, Callable[[io.BytesIO], Any]]] = [
    ((b"\x1f\x8b",), "a gzip", gzip.open),
    (tuple(b"BZh%d1AY" % level for level in range(1, 10)), "a bzip2", bz2.open),
    ((b"\xfd7zXZ",), "an xz", lzma.open),
]


def extract_content(source: str, content: bytes, member_name: str | None) -> bytes:
    """Return ``content`` decompressed. ``member_name`` selects among the files of a ZIP archive."""
    for _ in range(_MAX_NESTING_DEPTH + 1):
        extracted = _extract_layer(source, content, member_name)
        if extracted is None:
            return content
        content = extracted
    raise InputError(
        f"{source}: it is compressed more than {_MAX_NESTING_DEPTH} times. Extract the table."
    )


def _extract_layer(source: str, content: bytes, member_name: str | None) -> bytes | None:
    """Remove one layer of compression. Return None for a workbook or uncompressed content."""
    if content.startswith(ZIP_SIGNATURE):
        with (
            translate_errors(source, "an Excel or ZIP"),
            zipfile.ZipFile(io.BytesIO(content)) as archive,
        ):
            check_size(source, byte_count=sum(member.file_size for member in archive.infolist()))
            if _WORKBOOK_MEMBERS.intersection(archive.namelist()):
                return None
            with archive.open(_select_member(source, archive, member_name)) as file:
                return _read_within_limit(source, file)
    for signatures, format_name, open_stream in _COMPRESSIONS:
        if content.startswith(signatures):
            with translate_errors(source, format_name), open_stream(io.BytesIO(content)) as file:
                return _read_within_limit(source, file)
    return None


def _read_within_limit(source: str, file: Any) -> bytes:
    """Measure the stream before reading it, so that an oversized one is never held in memory."""
    byte_count = 0
    while chunk := file.read(_CHUNK_BYTES):
        byte_count += len(chunk)
        check_size(source, byte_count=byte_count)
    file.seek(0)
    return file.read(byte_count)


def _select_member(source: str, archive: zipfile.ZipFile, member_name: str | None) -> str:
    names = [
        member.filename
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if member_name is not None and (matches := match_column_names([member_name], names)):
        return matches[member_name]
    tables = [
        name
        for name in names
        if not PurePosixPath(name).name.lower().startswith(_DOCUMENTATION_PREFIXES)
    ]
    if not tables:
        raise InputError(f"{source}: this ZIP archive holds no table.")
    if len(tables) > 1:
        raise InputError(
            f"{source}: this ZIP archive holds several files. Set 'sheet' beside its 'path' to one "
            f"of {format_list(tables, 20)}."
        )
    return tables[0]

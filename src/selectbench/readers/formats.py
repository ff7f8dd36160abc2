"""Readers of the formats that store typed columns. Each imports its library only when called."""

import io
import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from selectbench.config.data import TableConfig
from selectbench.errors import InputError, format_list
from selectbench.readers.library_errors import translate_errors
from selectbench.readers.sheet import ROW_LABEL, Sheet, from_arrow, from_frame, from_series
from selectbench.readers.size_limits import check_size
from selectbench.readers.value_labels import apply_value_labels, describe_partial_labels

Reader = Callable[[TableConfig, bytes], Sheet]

_ARFF_HEADER = re.compile(rb"(?:\s++|%[^\n]*+)*+@relation\s", re.IGNORECASE)


def find_reader(source: str, content: bytes) -> Reader | None:
    """Return the reader for the signature that starts ``content``, or None if it has none.

    Raise ``InputError`` for the signature of a known format that is not supported.
    """
    for signatures, format_name in _UNSUPPORTED_SIGNATURES:
        if content.startswith(signatures):
            raise InputError(
                f"{source}: it is {format_name}, which is not supported. Export the table as CSV."
            )
    return next((reader for prefixes, reader in _SIGNATURES if content.startswith(prefixes)), None)


def is_arff(text: bytes) -> bool:
    return bool(_ARFF_HEADER.match(text))


def read_arff(config: TableConfig, text: bytes) -> Sheet:
    """Read Weka's format from UTF-8 ``text``. Nominal attributes become factors."""
    from scipy.io.arff import loadarff

    source = config.source_name
    check_size(source, text.count(b"\n"), len(re.findall(rb"(?i)@attribute", text)))
    with translate_errors(source, "an ARFF"):
        records, metadata = loadarff(io.StringIO(text.decode(), newline=None))
        columns = [pd.Series(records[name]) for name in metadata.names()]
        for index, attribute_type in enumerate(metadata.types()):
            if attribute_type == "nominal":
                levels = columns[index].str.decode("utf-8")
                columns[index] = levels.mask(levels == "?").astype("category")
        return from_series(source, metadata.names(), columns, config.rename)


def _read_matlab(config: TableConfig, content: bytes) -> Sheet:
    """Join the arrays that have as many rows as the largest one. ``X`` gives ``X1``, ``X2``..."""
    from scipy.io import loadmat, whosmat
    from scipy.sparse import issparse

    source = config.source_name
    with translate_errors(source, "a MATLAB"):
        variables = whosmat(io.BytesIO(content))
        shapes = {
            name: shape
            for name, shape, class_name in variables
            if len(shape) == 2
            and re.fullmatch(r"double|single|u?int\d+|logical|sparse", class_name)
        }
        if not shapes:
            raise InputError(
                f"{source}: this MATLAB file holds no numeric matrix. Export the table as CSV."
            )
        height = max(shapes.values(), key=lambda shape: shape[0] * shape[1])[0]
        used = [
            name for name, shape in shapes.items() if shape[0] == height or shape == (1, height)
        ]
        check_size(source, height, sum(shapes[name][1] for name in used))
        arrays = loadmat(io.BytesIO(content), variable_names=used, spmatrix=False)
        names: list[str] = []
        columns: list[pa.Array] = []
        for name in used:
            matrix = arrays[name]
            if issparse(matrix):
                matrix.check_format()
                matrix = matrix.toarray()
            matrix = np.ascontiguousarray(matrix.reshape(height, -1).T)
            names += [f"{name}{k + 1}" for k in range(len(matrix))] if len(matrix) > 1 else [name]
            columns += map(pa.array, matrix)
        sheet = from_arrow(source, names, columns, config.rename)
    unused = [name for name, *_ in variables if name not in used]
    note = f"{source}: left out {format_list(unused)}: not numeric arrays of {height:,} rows."
    return replace(sheet, notes=(*sheet.notes, note)) if unused else sheet


def _read_parquet(config: TableConfig, content: bytes) -> Sheet:
    from pyarrow.parquet import ParquetFile

    source = config.source_name
    with translate_errors(source, "a Parquet"):
        file = ParquetFile(pa.BufferReader(content))
        check_size(source, file.metadata.num_rows, file.metadata.num_columns)
        table = file.read(use_threads=False)
        table.validate(full=True)
        names = [ROW_LABEL if name == "__index_level_0__" else name for name in table.column_names]
        columns = [cells.combine_chunks() for cells in table.columns]
        return from_arrow(source, names, columns, config.rename)


def _make_readstat_reader(function_name: str, format_name: str) -> Reader:
    def read_file(config: TableConfig, content: bytes) -> Sheet:
        import pyreadstat

        source, read = config.source_name, getattr(pyreadstat, function_name)
        with translate_errors(source, format_name):
            _, metadata = read(io.BytesIO(content), metadataonly=True, encoding=config.encoding)
            check_size(source, metadata.number_rows or 0, metadata.number_columns)
            frame, metadata = read(io.BytesIO(content), encoding=config.encoding)
            partly_labelled = []
            for name, labels in metadata.variable_value_labels.items():
                frame[name] = apply_value_labels(frame[name], labels)
                if frame[name].dtype != "category":
                    partly_labelled.append(name)
            sheet = from_frame(source, frame)
        return replace(sheet, notes=describe_partial_labels(source, partly_labelled))

    return read_file


def _read_r_file(config: TableConfig, content: bytes) -> Sheet:
    from selectbench.readers.r_data import read_r_file

    return read_r_file(config, content)


# Before version 13, a Stata file starts with a release number, a byte order and a file type.
_LEGACY_STATA = tuple(bytes([release, order, 1]) for release in range(104, 116) for order in (1, 2))
_SAS7BDAT = bytes(12) + b"\xc2\xea\x81\x60"

_SIGNATURES: list[tuple[tuple[bytes, ...], Reader]] = [
    ((b"PAR1\x15",), _read_parquet),
    ((b"$FL2", b"$FL3"), _make_readstat_reader("read_sav", "an SPSS")),
    ((b"<stata_dta>", *_LEGACY_STATA), _make_readstat_reader("read_dta", "a Stata")),
    ((b"HEADER RECORD*******LIB",), _make_readstat_reader("read_xport", "a SAS transport")),
    ((_SAS7BDAT,), _make_readstat_reader("read_sas7bdat", "a SAS")),
    ((b"X\n\0\0", b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n"), _read_r_file),
    ((b"MATLAB 5.0 MAT",), _read_matlab),
]

_UNSUPPORTED_SIGNATURES: list[tuple[tuple[bytes, ...], str]] = [
    ((b"MATLAB 7.3 MAT",), "a MATLAB 7.3 file"),
    ((b"\x89HDF",), "an HDF5 file"),
    ((b"ARROW1\0", b"FEA1\0"), "a Feather file"),
    ((b"\x93NUMPY",), "a NumPy array"),
    ((b"\x80\x04\x95", b"\x80\x05\x95"), "a Python pickle"),
    ((b"SQLite format 3",), "an SQLite database"),
    ((b"%PDF-",), "a PDF document"),
    ((b"7z\xbc\xaf", b"Rar!\x1a"), "a 7z or RAR archive"),
    ((b"<?xml", b"<!DOCTYPE", b"<!doctype", b"<html"), "an XML or HTML document"),
    ((b'{"', b'[{"', b"{\n", b"[\n"), "a JSON document"),
    ((b"version https://git-lfs",), "a Git LFS pointer to a file"),
]

"""Transposition of tables that have a feature per row and a patient per column."""

import re
from collections import Counter
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pyarrow as pa

from selectbench.arrays import iter_column_blocks
from selectbench.errors import InputError, format_list
from selectbench.readers.cells import MISSING_MARKERS, UNKNOWN_MARKERS, is_value
from selectbench.readers.drop_reasons import DropReason
from selectbench.readers.duplicate_names import number_duplicates
from selectbench.readers.sheet import BLOCK_CELLS, ROW_LABEL, Sheet, cast_to_text
from selectbench.readers.size_limits import check_size

_IDENTIFIER_NAME = re.compile(
    r"(entrez|ensembl|hugo|hgnc|refseq|uniprot|ncbi)(gene)?(ids?|symbol)?"
    r"|(gene|probe|probeset|transcript|protein|locus|feature)(ids?|symbols?|names?)|symbol|gene"
)
_ANNOTATION_NAME = re.compile(
    r"description|name|cytoband|chr|chrom|chromosome|start|end|strand|(gene)?(length|type|biotype)"
)
_MAX_SAMPLED_ROWS = 200
_BLANK_MARKERS = MISSING_MARKERS | UNKNOWN_MARKERS


def transpose_sheet(sheet: Sheet) -> Sheet:
    """Transpose a sheet whose first column has the feature names and whose header has the IDs."""
    other_names = [name for name in list(sheet.columns)[1:] if name not in sheet.dropped]
    annotations = _find_annotation_columns(sheet, other_names)
    samples = [name for name in other_names if name not in annotations]
    if not samples:
        raise InputError(
            f"{sheet.source}: to be transposed, it needs the features' names in the first column, "
            "then a column per patient."
        )
    check_size(sheet.source, len(samples), len(sheet))
    names, unnamed, notes = _make_feature_names(sheet, annotations)
    if annotations:
        notes.append(f"{sheet.source}: {format_list(annotations)} describe features, not patients.")
    cells = [sheet.columns[name] for name in samples]
    if len({column.type for column in cells}) > 1:
        cells = [cast_to_text(column) for column in cells]
    # Row 0 is unused, so that the row numbers in messages equal the file's column numbers.
    column_indices = {name: index for index, name in enumerate(sheet.columns)}
    rows = np.array([column_indices[name] for name in samples])
    flat, height, stride = pa.concat_arrays(cells), rows[-1] + 1, len(cells[0])
    sample_indices = np.searchsorted(rows, np.arange(height))
    columns = [pa.array(samples).take(sample_indices)]
    for block in iter_column_blocks((height, len(sheet)), BLOCK_CELLS):
        transposed = flat.take((sheet.rows[block, None] + sample_indices * stride).ravel())
        columns += [transposed.slice(start, height) for start in range(0, len(transposed), height)]
    unique_names = number_duplicates([ROW_LABEL, *names])
    columns_by_name, numbered_names = {ROW_LABEL: columns[0]}, []
    for name, unique_name, column in zip(names, unique_names[1:], columns[1:], strict=True):
        if unique_name == name:
            columns_by_name[name] = column
        elif not column.equals(columns_by_name[name]):
            columns_by_name[unique_name] = column
            numbered_names.append(unique_name)
    if numbered_names:
        notes.append(
            f"{sheet.source}: features with a repeated name are numbered in file order: "
            f"{format_list(numbered_names)}."
        )
    if copy_count := len(columns) - len(columns_by_name):
        notes.append(f"{sheet.source}: left out {copy_count:,} exact copies of a feature's row.")
    return replace(
        sheet,
        columns=columns_by_name,
        rows=rows,
        factors=frozenset(),
        dropped=dict.fromkeys(unnamed, DropReason.UNNAMED),
        notes=(*sheet.notes, *notes),
        axis="column",
    )


def _make_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _find_annotation_columns(sheet: Sheet, names: list[str]) -> list[str]:
    """Return the columns that are named as annotations, or that are text before numeric ones."""
    sample = sheet.take(np.arange(0, len(sheet), len(sheet) // _MAX_SAMPLED_ROWS + 1))

    def get_value_flags(name: str) -> set[bool]:
        cells = sample.get_text(name)
        return {is_value(cell) for cell in cells if cell.lower() not in _BLANK_MARKERS}

    annotations: list[str] = []
    other_names: list[str] = []
    for name in names:
        key = _make_key(name)
        is_annotation = _IDENTIFIER_NAME.fullmatch(key) or _ANNOTATION_NAME.fullmatch(key)
        (annotations if is_annotation else other_names).append(name)
    if other_names and get_value_flags(other_names[-1]) == {True}:
        annotations += takewhile(lambda name: get_value_flags(name) == {False}, other_names)
    return annotations


def _make_feature_names(
    sheet: Sheet, annotations: list[str]
) -> tuple[list[str], list[str], list[str]]:
    """Return each row's name, the generated names of rows that have none, and notes.

    A second identifier, such as an Entrez ID, replaces a blank name and qualifies a repeated one.
    """
    names = sheet.get_text(next(iter(sheet.columns))).tolist()
    counts = Counter(names)
    if len(counts) == len(names) and "" not in counts:
        return names, [], []
    id_column = next((n for n in annotations if _IDENTIFIER_NAME.fullmatch(_make_key(n))), None)
    identifiers = sheet.get_text(id_column) if id_column else [""] * len(names)
    unnamed, qualified_names = [], []
    for index, (name, identifier) in enumerate(zip(names, identifiers, strict=True)):
        if name and counts[name] == 1:
            continue
        is_blank = name.lower() in _BLANK_MARKERS
        if identifier.lower() not in _BLANK_MARKERS:
            names[index] = f"{id_column} {identifier}" if is_blank else f"{name} ({identifier})"
            qualified_names.append(names[index])
        elif is_blank:
            names[index] = f"row {sheet.rows[index] + 1}"
            unnamed.append(names[index])
    note = (
        f"{sheet.source}: features with a blank or repeated name are named by {id_column!r}: "
        f"{format_list(qualified_names)}."
    )
    return names, unnamed, [note] if qualified_names else []

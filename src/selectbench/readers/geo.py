"""GEO series matrices: lines of sample metadata, followed by a table with a row per probe."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from selectbench.errors import InputError
from selectbench.readers.delimited import parse_delimited
from selectbench.readers.drop_reasons import DropReason
from selectbench.readers.duplicate_names import number_duplicates, resolve_duplicate_columns
from selectbench.readers.separators import iter_records
from selectbench.readers.sheet import ROW_LABEL, Sheet
from selectbench.readers.size_limits import check_size
from selectbench.readers.table_detection import find_table
from selectbench.readers.transposition import transpose_sheet

GEO_ID = "geo_accession"

_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
# The separators between the characteristics of one cell, each with the start of a characteristic.
_LIST_SEPARATORS = (
    re.compile(r"[;|](?=\s*+[^\W\d][^;|:=]*+[:=])"),
    re.compile(r",(?=\s*+[^\W\d][^,:=]*+(?:: |=))"),
)


def is_series_matrix(text: bytes) -> bool:
    return text.startswith((b"!Series_", b'"!Series_'))


def read_series_matrix(source: str, text: bytes) -> Sheet:
    """Return a sheet with a row per sample, and a column per characteristic and per probe."""
    metadata, begin_marker, remainder = text.partition(b"!series_matrix_table_begin")
    body, end_marker, _ = remainder.partition(b"!series_matrix_table_end")
    if not (begin_marker and end_marker):
        raise InputError(f"{source}: this GEO series matrix is truncated. Download it again.")
    check_size(source, metadata.count(b"\n"), cell_count=metadata.count(b"\t"))
    lines = [line for line in iter_records(metadata, "\t") if line]
    accessions = next((line[1:] for line in lines if line[0] == "!Sample_geo_accession"), [])
    samples = list(filter(None, accessions))
    if re.search(rb"[\r\n]", body.strip(b'"\t\r\n ')):
        sheet = transpose_sheet(find_table(source, parse_delimited(source, body, "\t")[0]))
        table_samples = sheet.get_text(ROW_LABEL).tolist()
        samples = samples or table_samples
        if samples != table_samples or sheet.rows[-1] != len(samples):
            raise InputError(
                f"{source}: the samples in its metadata differ from those in its table. "
                "Download it again."
            )
    else:
        note = f"{source}: it has no probes. GEO has the measurements in supplementary files."
        sheet = Sheet(source, {}, np.arange(1, len(samples) + 1), notes=(note,), axis="column")
    names, characteristics = _parse_characteristics(source, lines, len(samples))
    probes = list(sheet.columns)[1:]
    columns = [pa.array(["", *cells]) for cells in (samples, *characteristics)]
    columns += [sheet.columns[probe] for probe in probes]
    # A probe keeps its name if a characteristic has the same one.
    names = number_duplicates([GEO_ID, *probes, *names])[1 + len(probes) :]
    return replace(
        sheet,
        columns=resolve_duplicate_columns(source, [GEO_ID, *names, *probes], columns)[0],
        dropped={GEO_ID: DropReason.SAMPLE_ACCESSION} | sheet.dropped,
    )


def _parse_characteristics(
    source: str, lines: list[list[str]], sample_count: int
) -> tuple[list[str], list[list[str]]]:
    """Return the names and cells of the characteristics. One line can contain several names.

    A name occurs once for each different value that a sample has under it.
    """
    values_by_name: dict[str, dict[int, dict[str, None]]] = {}
    characteristic_lines = (line for line in lines if line[0].startswith("!Sample_characteristics"))
    for number, (label, *cells) in enumerate(characteristic_lines, start=1):
        channel = "" if label.endswith("ch1") else f" ({label[-3:]})"
        for sample_index, cell in enumerate(cells[:sample_count]):
            for name, value in _split_cell(cell):
                name = (" ".join(name.split()) or f"characteristic {number}") + channel
                values = values_by_name.setdefault(name, {}).setdefault(sample_index, {})
                if value:
                    values[value] = None
    names: list[str] = []
    columns: list[list[str]] = []
    for name, values_by_sample in values_by_name.items():
        width = max(1, *map(len, values_by_sample.values()))
        check_size(source, sample_count, len(columns) + width)
        block = [[""] * sample_count for _ in range(width)]
        for sample_index, values in values_by_sample.items():
            for column, value in zip(block, values, strict=False):
                column[sample_index] = value
        names += [name] * width
        columns += block
    return names, columns


def _split_cell(cell: str) -> list[tuple[str, str]]:
    """Return the (name, value) pairs of ``age: 63; sex: F``. Text in brackets is never split."""
    masked = _BRACKETS.sub(lambda match: "_" * len(match[0]), cell)
    first_delimiter = re.search("[:=]", masked)
    if first_delimiter is None:
        return [("", cell.strip())] if cell.strip() else []
    boundaries: list[int] = []
    for pattern in _LIST_SEPARATORS:
        matches = pattern.finditer(masked, first_delimiter.end())
        boundaries = boundaries or [match.start() for match in matches]
    pairs = []
    for start, end in zip([-1, *boundaries], [*boundaries, len(cell)], strict=True):
        part = masked[start + 1 : end]
        index = start + 1 + next(part.index(mark) for mark in (": ", ":", "=") if mark in part)
        pairs.append((cell[start + 1 : index], cell[index + 1 : end].strip().rstrip(";")))
    return pairs

"""Detection of a text file's separator from a prefix of the file."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from selectbench.errors import InputError, format_list

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = "\t;,|"
_SINGLE_COLUMN_SEPARATOR = "\t"
_SINGLE_NUMERIC_COLUMN = re.compile(r"[^,;\t|\r\n]*([\r\n]+(-?\d++(,\d++)?|NA))*+\s*")
_NUMBER = re.compile(r"[+-]?\d++([.,]\d++)?([eE][+-]?\d++)?")
_COMMENT_LINE = re.compile(r"^#.*\n", re.MULTILINE)
_MAX_RECORDS = 1000
_MAX_SAMPLE_CHARACTERS = 1 << 15
_MAX_SCORED_FIELDS = 50
_MIN_HEIGHT_FRACTION = 0.75
_TITLE_LINES = 2


def iter_records(text: str | bytes, separator: str, strict: bool = False) -> Reader:
    """Iterate over the records of ``text``. Bytes are decoded as UTF-8, a line at a time."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    content = text.encode() if isinstance(text, str) else text
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    return csv.reader(lines, delimiter=separator, strict=strict)


def count_fields(text: str, separator: str) -> list[int]:
    """Return the field count of each non-empty record among the first ``_MAX_RECORDS``."""
    return [len(row) for row in islice(iter_records(text, separator), _MAX_RECORDS) if row]


@dataclass(frozen=True)
class _Split:
    """The result of splitting a text at one separator.

    Attributes
    ----------
    height : the number of records with several fields, from the table's first record.
    record_count : the number of non-empty records.
    reaches_end : whether the last record has several fields, none with an unpaired quote.
    is_regular : whether all records have the same number of fields.
    has_header : whether the table's first record has no number.
    numeric_length : the number of characters in the table's cells that are numbers.
    """

    separator: str
    height: int
    record_count: int
    reaches_end: bool
    is_regular: bool
    has_header: bool
    numeric_length: int


def detect_separator(prefix: str, source: str = "table") -> str:
    """Return the separator of the table that starts with ``prefix``; a tab if it has one column.

    Raise ``InputError`` if several separators fit equally well.
    """
    if _SINGLE_NUMERIC_COLUMN.fullmatch(prefix):  # Its commas are decimal marks.
        return _SINGLE_COLUMN_SEPARATOR
    text = _COMMENT_LINE.sub("", prefix) or prefix
    candidates = _find_candidates(text)
    if len(candidates) < 2:  # Importing CleverCSV takes longer than reading a small table.
        return candidates[0] if candidates else _SINGLE_COLUMN_SEPARATOR

    from clevercsv import Detector

    sample = text[:_MAX_SAMPLE_CHARACTERS].replace("\0", "")
    dialect = Detector().detect(sample, delimiters=candidates)
    if dialect is None or dialect.delimiter not in candidates:
        raise InputError(
            f"{source}: its separator is ambiguous. Set 'separator' beside its 'path' to one of "
            f"{format_list(candidates)}."
        )
    return dialect.delimiter


def _find_candidates(text: str) -> list[str]:
    """Return the separators that give the best table.

    CleverCSV alone is misled by punctuation in title lines and in a header longer than its sample.
    """
    splits = [_split_text(text, mark) for mark in _SEPARATORS if mark in text]
    splits = [split for split in splits if split.height > 1 or split.is_regular]
    # Spaces also occur in names and free text, so they count only if nothing else gives numbers.
    if " " in text and not any(split.numeric_length for split in splits):
        split = _split_text(text, " ")
        is_tall = split.height > max(1, _MIN_HEIGHT_FRACTION * split.record_count)
        has_numbers = split.has_header and split.numeric_length > 0
        if (has_numbers or (is_tall and not splits)) and not any(s.reaches_end for s in splits):
            splits.append(split)
    max_height = max((split.height for split in splits), default=0)

    def get_rank(split: _Split) -> tuple[bool, bool, int, bool]:
        # A wrong separator joins numbers to their neighbours, or cuts them at a decimal comma.
        is_tall = split.height >= min(_MIN_HEIGHT_FRACTION * max_height, max_height - _TITLE_LINES)
        has_header = split.has_header or split.is_regular
        return is_tall, has_header, split.numeric_length, split.is_regular

    best_rank = max(map(get_rank, splits), default=None)
    return [split.separator for split in splits if get_rank(split) == best_rank]


def _split_text(text: str, separator: str) -> _Split:
    records = list(filter(None, islice(iter_records(text, separator), _MAX_RECORDS)))
    field_counts = list(map(len, records))
    table = [record for record in records[_find_table_start(field_counts) :] if len(record) > 1]
    numeric_lengths = [
        sum(map(len, filter(_NUMBER.fullmatch, map(str.strip, record[:_MAX_SCORED_FIELDS]))))
        for record in table
    ]
    last_record = records[-1] if records else []
    return _Split(
        separator,
        height=len(table),
        record_count=len(records),
        reaches_end=len(last_record) > 1 and not any(cell.count('"') % 2 for cell in last_record),
        is_regular=len(set(field_counts)) == 1 and field_counts[0] > 1,
        has_header=numeric_lengths[:1] == [0],
        numeric_length=sum(numeric_lengths),
    )


def find_modal_width(field_counts: list[int]) -> int:
    """Return the most frequent field count above 1, or 1 if there is none."""
    frequencies = Counter(count for count in field_counts if count > 1)
    return max(frequencies, key=lambda count: (frequencies[count], count), default=1)


def _find_table_start(field_counts: list[int]) -> int:
    """Return the index of the first record of modal width that starts a run of split records."""
    width = find_modal_width(field_counts)
    for index, count in enumerate(field_counts):
        if count == width and min(field_counts[index : index + 3]) > 1:
            return index
    return len(field_counts)

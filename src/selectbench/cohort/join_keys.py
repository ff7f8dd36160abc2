"""The search for one table's IDs in another table, for ``init`` and for a failed join's message."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa

from selectbench.readers.sheet import ROW_LABEL, Sheet

_MAX_SEARCHED_COLUMNS = 30
_MAX_SEARCHED_LABELS = 2000
_REPLACEMENTS: tuple[dict[str, str], ...] = ({}, {".": "-"}, {"_": "-"}, {"-": "."}, {"-": "_"})
_AFFIX_PATTERNS = (r"^[^_]+", r"^[^-]+", r"^[^.]+", r"^(.+)[-_.]", r"[^_]+$", r"^X(.+)")


def find_join_keys(ids: Collection[str], sheet: Sheet, id_name: str) -> dict[str, Any] | None:
    """Return the table keys under which ``sheet`` has the most of ``ids``; None if it has none.

    Of equal matches, the first counts: the column ``id_name``, then the simplest transformation.
    """
    ids = set(ids) - {""}
    lengths = set(map(len, ids))
    prefix_patterns = [f"^.{{{length}}}" for length in lengths] if len(lengths) == 1 else []
    sources = list(_iter_label_sources(sheet, id_name))
    best_count = 0
    best_keys: dict[str, Any] | None = None
    for pattern in (None, *prefix_patterns, *_AFFIX_PATTERNS):
        for name, labels, is_header in sources:
            if pattern is not None:
                matches = [re.search(pattern, label[:200]) for label in labels]
                if not all(matches):
                    continue
                labels = [match[match.re.groups] for match in matches if match]
            for replacements in _REPLACEMENTS:
                translation = str.maketrans(replacements)
                count = len({label.translate(translation) for label in labels} & ids)
                if count > best_count:
                    options = {"column": name, "pattern": pattern, "replace": replacements}
                    options = {key: value for key, value in options.items() if value}
                    best_count, best_keys = count, {"id": options if len(options) > 1 else name}
                    best_keys |= {"transpose": True} if is_header else {}
        if best_count > min(len(ids), _MAX_SEARCHED_LABELS) / 2:
            break
    return best_keys


def _iter_label_sources(sheet: Sheet, id_name: str) -> Iterator[tuple[str, list[str], bool]]:
    """Yield each candidate's column name, its labels, and whether they are the header."""
    names = list(sheet.columns)
    named = [name for name in names if name.casefold() == id_name.casefold()]
    ends = [*names[:_MAX_SEARCHED_COLUMNS], *names[-_MAX_SEARCHED_COLUMNS:]]
    # Row numbers would match any numeric IDs, so they are the last resort.
    for name in sorted(dict.fromkeys([*named, *ends]), key=lambda name: name == ROW_LABEL):
        cells = sheet.get_text_array(name)[:_MAX_SEARCHED_LABELS]
        labels = [label for label in cells.to_pylist() if label]
        is_measurement = pa.types.is_floating(sheet.columns[name].type) and "." in "".join(labels)
        if not is_measurement and not any(
            re.fullmatch(r"-?\d+\.\d+", text) for text in labels[:20]
        ):
            yield name, labels, False
        if name in named and labels:
            break
    if sheet.axis == "row":
        yield id_name, names[1:][-_MAX_SEARCHED_LABELS:], True

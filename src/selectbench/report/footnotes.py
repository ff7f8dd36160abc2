"""Footnotes made from the ``note`` column of a result table."""

import re
from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from selectbench.layout import METRICS
from selectbench.report.formatting import add_full_stop, format_series

_MAX_FOOTNOTES = 8
_NOTE_SEPARATOR = re.compile(r"; |(?<=\.) (?=[A-Z])")


def make_footnotes(rows: pd.DataFrame, subject_column: str = "method") -> list[str]:
    """Return each distinct note, prefixed by its metrics and subjects unless it applies to all."""
    subjects = rows[subject_column]
    if subject_column == "method" and "model" in rows and rows["model"].nunique() > 1:
        subjects = subjects + " with " + rows["model"]
    metrics = rows["metric"] if "metric" in rows else [""] * len(rows)

    # The inner dicts are ordered sets.
    subjects_by_note: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for joined_notes, metric, subject in zip(rows["note"], metrics, subjects, strict=True):
        label = METRICS[metric].label if metric in METRICS else metric
        for note in filter(None, _NOTE_SEPARATOR.split(joined_notes)):
            subjects_by_note[note, label][subject] = None
    labels_by_note = defaultdict(list)
    for (note, label), subject_set in subjects_by_note.items():
        labels_by_note[note, tuple(subject_set)].append(label)

    metric_count, subject_count = len(set(metrics)), len(set(subjects))
    footnotes = [
        _format_footnote(
            note,
            labels if len(labels) < metric_count else (),
            note_subjects if len(note_subjects) < subject_count else (),
        )
        for (note, note_subjects), labels in labels_by_note.items()
    ]
    if (omitted_count := len(footnotes) - _MAX_FOOTNOTES) > 0:
        footnotes[_MAX_FOOTNOTES:] = [f"The result tables have {omitted_count:,} more notes."]
    return footnotes


def _format_footnote(note: str, metric_labels: Sequence[str], subjects: Sequence[str]) -> str:
    scope = " of ".join(filter(None, [format_series(metric_labels), format_series(subjects, 6)]))
    if not scope and note[0].isupper():
        return add_full_stop(note)
    return add_full_stop(f"{scope or 'Throughout'}: {note}")

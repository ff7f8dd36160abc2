"""The summary of a loaded cohort that ``selectbench check`` prints."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from selectbench.arrays import iter_column_blocks
from selectbench.cohort.alignment import get_variable_levels
from selectbench.cohort.model import Cohort, CopyOf, Patients
from selectbench.cohort.sample_size import assess_sample_size
from selectbench.errors import format_list
from selectbench.readers.drop_reasons import DropReason
from selectbench.readers.sheet import BLOCK_CELLS
from selectbench.tasks import Outcome

_MAX_NAMES = 20
_LABEL_WIDTH = 15


def summarise_cohort(cohort: Cohort) -> dict[str, Any]:
    """Return the JSON summary of the main table, which is independent of its file format."""
    predictors = cohort.main.predictors
    variables = get_variable_levels(predictors)
    numeric = [name for name, levels in variables.items() if levels is None]
    means: list[float] = []
    for block in iter_column_blocks((len(predictors), len(numeric)), BLOCK_CELLS):
        means += np.nanmean(np.asfortranarray(predictors[numeric[block]]), axis=0).tolist()
    return {
        "n": len(predictors),
        "patients": len(pd.unique(cohort.main.ids)),
        "events": cohort.main.outcome.event_count,
        "numeric": numeric,
        "categorical": [name for name, levels in variables.items() if levels is not None],
        "missing": int(_count_missing(predictors).sum()),
        "means": dict(zip(numeric, means, strict=True)),
    }


def format_summary(title: str, cohort: Cohort, extra_sections: Mapping[str, list[str]]) -> str:
    """Return labelled sections for the terminal. They can contain patient IDs."""
    load_report, main = cohort.load_report, cohort.main
    variables = get_variable_levels(main.predictors)
    numeric = [name for name, levels in variables.items() if levels is None]
    factors = [f"{name}: {format_list(levels)}" for name, levels in variables.items() if levels]
    sample_size = assess_sample_size(main)
    sections = {
        "source": ["simulated"] if load_report.simulated else [load_report.credit],
        "rows": [_format_flow(load_report.flow["main"])],
        "outcome": [f"{main.outcome.task.name}: {load_report.outcome}", _format_events(main)],
        "sample size": [sample_size.describe()] if sample_size else [],
        "external": [
            f"{name}: {_format_flow(load_report.flow[name])}. {_format_events(patients)}"
            for name, patients in cohort.external.items()
        ],
        "left out": _format_dropped(load_report.dropped),
        "unmatched IDs": [
            f"{len(ids):,} in {source}: {format_list(ids, _MAX_NAMES)}"
            for source, ids in cohort.unmatched.items()
        ],
        "notes": load_report.notes,
        "cautions": load_report.cautions,
        "numeric": [f"{len(numeric):,}: {format_list(numeric, _MAX_NAMES)}" if numeric else ""],
        "categorical": factors,
        "missing": [_format_missing(main.predictors)],
        "groups": [_format_counts(Counter(cohort.groups.values()))],
        "always kept": [format_list(cohort.keep, _MAX_NAMES)],
        "sites": [] if main.site is None else [_format_counts(Counter(sorted(main.site)))],
        "subgroups": [] if main.subgroups is None else _format_subgroups(main.subgroups),
        "variability": [
            ", ".join(f"{source.name} ({source.measure})" for source in cohort.variability)
        ],
        **extra_sections,
    }
    lines = [line for label in sections for line in _wrap_section(label, sections[label])]
    return "\n".join([title, *lines])


def _wrap_section(label: str, paragraphs: list[str]) -> list[str]:
    paragraphs = list(filter(None, paragraphs))
    if len(paragraphs) > _MAX_NAMES:
        paragraphs[_MAX_NAMES:] = [f"and {len(paragraphs) - _MAX_NAMES:,} more"]
    return [
        textwrap.fill(
            paragraph,
            100,
            initial_indent=f"  {'' if index else label:<{_LABEL_WIDTH}}",
            subsequent_indent=" " * (_LABEL_WIDTH + 4),
            break_long_words=False,
            break_on_hyphens=False,
        )
        for index, paragraph in enumerate(paragraphs)
    ]


def _format_flow(steps: list[tuple[str, int]]) -> str:
    return ", ".join(f"{count:,} {step}" for step, count in steps)


def _format_events(patients: Patients) -> str:
    outcome, patient_count = patients.outcome, len(pd.unique(patients.ids))
    if (event_count := outcome.event_count) is None:
        return f"{patient_count:,} patients"
    if len(outcome.stratum_titles) > 2:
        counts = ", ".join(
            f"{title}: {count:,} ({count / len(patients):.1%})"
            for title, count in _count_strata(outcome).items()
        )
        rows = f" in {len(patients):,} rows" if patient_count < len(patients) else ""
        return f"{patient_count:,} patients{rows}. {counts}"
    events = f"{event_count:,} events ({event_count / len(patients):.1%})"
    if patient_count == len(patients):
        return f"{events}: {event_count:,} of {patient_count:,} patients had the event"
    affected_count = len(pd.unique(patients.ids[patients.outcome.to_event_times()[0]]))
    return (
        f"{events} in {len(patients):,} rows: {affected_count:,} of {patient_count:,} patients "
        "had the event"
    )


def _count_strata(outcome: Outcome) -> dict[str, int]:
    """Return the row count of each class, or of each way in which follow-up ends."""
    titles = outcome.stratum_titles
    return dict(
        zip(titles, np.bincount(outcome.strata, minlength=len(titles)).tolist(), strict=False)
    )


def _format_counts(counts: Mapping[str, int]) -> str:
    suffix = f" and {len(counts) - _MAX_NAMES:,} more" if len(counts) > _MAX_NAMES else ""
    return ", ".join(f"{name} ({counts[name]:,})" for name in list(counts)[:_MAX_NAMES]) + suffix


def _format_subgroups(subgroups: pd.DataFrame) -> list[str]:
    return [
        f"{name}: {_format_counts(Counter(sorted(filter(None, subgroups[name]))))}"
        for name in subgroups
    ]


def _count_missing(predictors: pd.DataFrame) -> pd.Series:
    return pd.Series(predictors.isna().to_numpy().sum(axis=0), predictors.columns)


def _format_missing(predictors: pd.DataFrame) -> str:
    counts = _count_missing(predictors)
    rates = counts[counts > 0].sort_values(ascending=False, kind="stable")[:10] / len(predictors)
    details = ", ".join(f"{name} ({rate:.1%})" for name, rate in rates.items())
    return f"{counts.sum():,} cells, most in {details}" if details else "no cells"


def _format_dropped(dropped: Mapping[str, DropReason | CopyOf]) -> list[str]:
    by_reason, copies = defaultdict(list), []
    for name, reason in dropped.items():
        if isinstance(reason, CopyOf):
            copies.append(f"{name} = {reason.original}")
        else:
            by_reason[reason].append(name)
    lines = [f"{reason}: {format_list(names, _MAX_NAMES)}" for reason, names in by_reason.items()]
    if copies:
        lines.append(f"a copy of another column: {format_list(copies, _MAX_NAMES)}")
    return lines

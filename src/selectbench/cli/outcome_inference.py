"""Guesses of the ``outcome`` keys from column names and values, for ``selectbench init``."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from selectbench.cohort.dates import has_dates
from selectbench.cohort.non_predictors import join_name_words
from selectbench.cohort.outcome_classes import factorise_classes, has_non_event_name
from selectbench.cohort.status_words import DEATH_WORDS, guess_cause_of_interest
from selectbench.readers.cells import normalise_level, parse_boolean
from selectbench.readers.numbers import parse_numbers
from selectbench.readers.sheet import Sheet

Columns = Mapping[str, Sheet]

# Patterns in order of priority, matched against a column name's words joined by spaces.
_EVENT_NAMES = (
    "os( status| event)?|(.* )?vital status( .*)?",
    "cnsr|censor(ed|ship)?",
    "outcome|event|status|target|label|class|y",
    rf"(?!redcap)(.* )?({DEATH_WORDS}|outcome|event)( .*)?(?<! complete)",
    "relapsed?|recurrence|progression|response|responder|pcr",
)
_CLASS_NAMES = ("outcome|target|label|class|y", "(.* )?(subtype|diagnosis|histology)")
_MAX_GUESSED_CLASSES = 20
_TIME_NAMES = (
    "os (months|days|years|time)|aval",
    "(fu|follow ?up |surv(ival)? ?)?(time|months|days|years)( (months|days|years))?",
    "(.* )?(survival|follow ?up|fu|time to (event|death))( .*)?",
)
_DEATH_TIME_NAMES = (rf"(.* )?({DEATH_WORDS})( .*)?|dod|dthdt",)
_LAST_CONTACT_NAMES = (
    "(.* )?last (follow ?up|contact|seen|visit|known alive)( .*)?",
    "(.* )?(follow ?up|end|exit)( .*)?|adt",
)
_START_NAMES = (
    "(.* )?(diagnos\\w+|dx|baseline|enrol\\w+|randomi\\w+|entry|index|start)( .*)?|startdt",
    "(.* )?(surgery|operation|admission|admitted)( .*)?",
)
_POSITIVE_LEVEL = re.compile(
    rf"({DEATH_WORDS})( .*)?|event|case|positive|relapsed?|recurred|progressed"
)


def guess_outcome(columns: Columns) -> dict[str, Any]:
    """Return the keys that name the outcome's columns; none if no column is named like an event."""
    if (event := _find_unique_column(columns, _EVENT_NAMES, has_classes)) is None:
        has_few_values = partial(has_classes, max_class_count=_MAX_GUESSED_CLASSES)
        column = _find_unique_column(columns, _CLASS_NAMES, has_few_values)
        return {"column": column} if column else {}
    time = _find_unique_column(columns, _TIME_NAMES, _has_durations)
    time = time or _find_unique_column(columns, _LAST_CONTACT_NAMES[:1], _has_durations)
    end = _find_unique_column(columns, _LAST_CONTACT_NAMES, has_dates)
    if time is None and end and _find_unique_column(columns, _START_NAMES, has_dates):
        time = end
    return {"time": time, "event": event} if time else {"column": event}


def guess_follow_up(columns: Columns, time: str) -> dict[str, Any]:
    """Return the keys that replace ``time`` if it holds dates, or ends only one kind of row."""
    are_dates = has_dates(columns[time], time)
    predicate = has_dates if are_dates else _has_durations
    death = _find_unique_column(columns, _DEATH_TIME_NAMES, predicate)
    contact = _find_unique_column(columns, _LAST_CONTACT_NAMES, predicate)
    if (
        death
        and time != death
        and re.fullmatch("|".join(_LAST_CONTACT_NAMES), join_name_words(time))
    ):
        contact = time
    is_pair = death and contact and death != contact and time in (death, contact)
    if is_pair and not are_dates:  # A year of death, or an age at death, is no follow-up time.
        is_pair = _get_unit(str(death)) == _get_unit(str(contact))
    ends = [death, contact] if is_pair else time
    if not are_dates:
        return {"time": ends}
    start = _find_unique_column(columns, _START_NAMES, has_dates)
    return {"start": start, "end": ends} if start else {"time": time}


def guess_positive(name: str, levels: Sequence[str], is_event: bool) -> list[str]:
    """Return the levels that probably mark the event, if the column needs ``positive``."""
    if is_event and has_non_event_name(name):
        if negations := [level for level in levels if parse_boolean(level) is False]:
            return [] if ":" in negations[0] else negations
    elif None not in map(parse_boolean, levels):
        return []
    positive = [level for level in levels if _POSITIVE_LEVEL.fullmatch(normalise_level(level))]
    if len(levels) == 2 and len(positive) == 1:
        return positive
    others = [level for level in levels if level not in ("0", "1")]
    has_only_codes = len(others) == len(levels) - 2 and all(
        re.fullmatch(r"-\d+|9+", level) for level in others
    )
    if has_only_codes:
        return ["1"]
    cause = guess_cause_of_interest(levels) if is_event and len(levels) > 2 else None
    return [cause] if cause else []


def has_classes(sheet: Sheet, name: str, max_class_count: int = 4) -> bool:
    if len(sheet.factorise(name)[1]) > 50:
        return False
    return 2 <= len(factorise_classes(sheet, name)[1]) <= max_class_count


def _get_unit(name: str) -> list[str]:
    return re.findall(r"\b(age|day|week|month|year)s?\b", join_name_words(name))


def _has_durations(sheet: Sheet, name: str) -> bool:
    values, is_text = parse_numbers(sheet, [name])
    return not is_text.any() and len(np.unique(values)) > 4 and not has_dates(sheet, name)


def _find_unique_column(
    columns: Columns, patterns: Sequence[str], predicate: Callable[[Sheet, str], bool]
) -> str | None:
    """Return the match of the first pattern that has any, unless it has several."""
    words = {name: join_name_words(name) for name in columns}
    for pattern in map(re.compile, patterns):
        matches = [
            name
            for name, sheet in columns.items()
            if pattern.fullmatch(words[name]) and predicate(sheet, name)
        ]
        if matches:
            return matches[0] if len(matches) == 1 else None
    return None

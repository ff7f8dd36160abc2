"""Parsing of the outcome columns, with one parser per task. Rows with no outcome are dropped."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from selectbench.arrays import Floats
from selectbench.cohort.class_labels import count_text_labels, find_class_faults, parse_classes
from selectbench.cohort.faults import Fault
from selectbench.cohort.follow_up import find_missing_time_faults, parse_follow_up
from selectbench.cohort.missing_codes import find_code_faults
from selectbench.cohort.outcome_classes import Indicator, parse_indicator
from selectbench.cohort.table import Table
from selectbench.cohort.task_inference import get_declared_task, infer_task
from selectbench.config.data import OutcomeConfig
from selectbench.errors import InputError
from selectbench.readers.numbers import parse_numbers, parse_numeric_column
from selectbench.tasks import (
    BINARY,
    COMPETING_RISKS,
    CONTINUOUS,
    MULTICLASS,
    SURVIVAL,
    BinaryOutcome,
    CompetingRisksOutcome,
    ContinuousOutcome,
    MulticlassOutcome,
    Outcome,
    SurvivalOutcome,
    Task,
    find_for_task,
)
from selectbench.tasks.competing_risks import CAUSE_OF_INTEREST, COMPETING_EVENT

MAX_EARLY_CENSORED_FRACTION = 0.05
_FLOW_STEP = "with an outcome"


@dataclass(frozen=True, eq=False)
class ParsedOutcome:
    """An outcome, and the table restricted to the rows that have it.

    Attributes
    ----------
    description : the outcome as the report states it, with its positive class.
    components : the values that the outcome derives from, by name, for the leakage checks.
    levels : the distinct values of the class or event column.
    faults : reasons to refuse the outcome. The caller raises them, with those of the predictors.
    """

    table: Table
    outcome: Outcome
    description: str
    components: dict[str, Floats]
    levels: tuple[str, ...] = ()
    faults: list[Fault] = field(default_factory=list)


class _EventTimes(NamedTuple):
    """The time and event columns, in the rows of ``table``, which all have both."""

    table: Table
    time_name: str
    time: Floats
    event_name: str
    event: Indicator


def parse_outcome(
    table: Table, config: OutcomeConfig, main_task: Task | None = None
) -> ParsedOutcome:
    """Parse the outcome of the main table, or of an external table if ``main_task`` is given.

    An external table may have a single class. The metrics that need both classes are then NA.
    A multiclass outcome has the labels of ``table`` alone.
    """
    if (task := get_declared_task(config)) is None:
        sheet, name = table.find_column(str(config.column), "the outcome")
        task = infer_task(
            parse_numbers(sheet, [name])[0], count_text_labels(sheet, name), main_task
        )
    return find_for_task(_PARSERS, task).parse(table, config, main_task is not None)


def _parse_continuous(table: Table, config: OutcomeConfig, is_external: bool) -> ParsedOutcome:
    sheet, name = table.find_column(str(config.column), "the outcome")
    table, values = _drop_missing(table, name, parse_numeric_column(sheet, name), is_external)
    return ParsedOutcome(
        table,
        ContinuousOutcome(values),
        name,
        {name: values},
        faults=find_code_faults(sheet, name, values),
    )


def _parse_binary(table: Table, config: OutcomeConfig, is_external: bool) -> ParsedOutcome:
    if config.binary_at is not None:
        event_times = _parse_event_times(table, config, is_external)
        return _binarise_at_horizon(event_times, config.binary_at, is_external)
    sheet, name = table.find_column(str(config.column), "the outcome")
    values, _, description, levels, faults = parse_indicator(sheet, name, config, is_external)
    table, values = _drop_missing(table, name, values, is_external)
    return ParsedOutcome(table, BinaryOutcome(values), description, {name: values}, levels, faults)


def _parse_multiclass(table: Table, config: OutcomeConfig, is_external: bool) -> ParsedOutcome:
    sheet, name = table.find_column(str(config.column), "the outcome")
    codes, labels = classes = parse_classes(sheet, name)
    faults = [] if is_external else find_class_faults(sheet, name, classes, config.multiclass)
    y = codes[codes >= 0]
    return ParsedOutcome(
        table.select_rows(codes >= 0, _FLOW_STEP),
        MulticlassOutcome(y, labels),
        f"{name} ({len(labels)} classes: {', '.join(labels)})",
        {f"{name} = {label}": (y == code).astype(float) for code, label in enumerate(labels)},
        labels,
        faults,
    )


def _parse_survival(table: Table, config: OutcomeConfig, is_external: bool) -> ParsedOutcome:
    table, time_name, time, event_name, event = _parse_event_times(table, config, is_external)
    return ParsedOutcome(
        table,
        SurvivalOutcome.from_arrays(event.values, time),
        f"{time_name} until {event.description}",
        {time_name: time, event_name: event.values},
        event.levels,
        event.faults,
    )


def _parse_competing_risks(table: Table, config: OutcomeConfig, is_external: bool) -> ParsedOutcome:
    table, time_name, time, event_name, event = _parse_event_times(table, config, is_external)
    codes = CAUSE_OF_INTEREST * event.values + COMPETING_EVENT * event.is_competing
    return ParsedOutcome(
        table,
        CompetingRisksOutcome.from_arrays(codes, time),
        f"{time_name} until {event.description}",
        {time_name: time, **_get_event_components(event_name, event)},
        event.levels,
        event.faults,
    )


def _get_event_components(name: str, event: Indicator) -> dict[str, Floats]:
    """Return the indicator of the event, then those of a competing event and of either."""
    if not event.is_competing.any():
        return {name: event.values}
    return {
        name: event.values,
        f"{name} (competing event)": event.is_competing.astype(float),
        f"{name} (any event)": event.values + event.is_competing,
    }


class _OutcomeParser(NamedTuple):
    tasks: tuple[Task, ...]
    parse: Callable[[Table, OutcomeConfig, bool], ParsedOutcome]


_PARSERS = (
    _OutcomeParser((BINARY,), _parse_binary),
    _OutcomeParser((MULTICLASS,), _parse_multiclass),
    _OutcomeParser((SURVIVAL,), _parse_survival),
    _OutcomeParser((COMPETING_RISKS,), _parse_competing_risks),
    _OutcomeParser((CONTINUOUS,), _parse_continuous),
)


def _drop_missing(
    table: Table, name: str, values: Floats, is_external: bool
) -> tuple[Table, Floats]:
    """Drop the rows where ``values`` is NaN, and reject a constant outcome in the main table."""
    is_present = ~np.isnan(values)
    table, values = table.select_rows(is_present, _FLOW_STEP), values[is_present]
    if not is_external and np.ptp(values) == 0:
        source = table.sheet_by_column[name].source
        raise InputError(f"{source}: the outcome {name!r} is the same in every row.")
    return table, values


def _parse_event_times(table: Table, config: OutcomeConfig, is_external: bool) -> _EventTimes:
    follow_up = parse_follow_up(table, config)
    time, time_name = follow_up.time, follow_up.name
    sheet, event_name = table.find_column(str(config.event), "the outcome's event")
    event = parse_indicator(sheet, event_name, config, is_external)
    faults = follow_up.faults + event.faults
    faults += find_missing_time_faults(table.source, follow_up, event.values)
    is_present = ~np.isnan(time + event.values)
    event = event._replace(
        values=event.values[is_present], is_competing=event.is_competing[is_present], faults=faults
    )
    table = table.select_rows(is_present, _FLOW_STEP)
    if not is_external and not event.values.any():
        raise InputError(f"{sheet.source}: no row has an event in {event_name!r}.")
    if not is_external and config.competing and not event.is_competing.any():
        raise InputError(
            f"{sheet.source}: no row with a time has a competing event in {event_name!r}. Fill in "
            f"their times in {time_name!r}, or remove 'competing'."
        )
    return _EventTimes(table, time_name, time[is_present], event_name, event)


def _binarise_at_horizon(
    event_times: _EventTimes, horizon: float, is_external: bool
) -> ParsedOutcome:
    """Return the indicator of an event by ``horizon``, without the rows censored before it.

    A row with a competing event is a negative at any time, because its event cannot occur.
    """
    table, time_name, time, event_name, event = event_times
    is_observed = (event.values == 1) | event.is_competing | (time >= horizon)
    censored_count = int((~is_observed).sum())
    if censored_count > MAX_EARLY_CENSORED_FRACTION * len(table):
        raise InputError(
            f"{table.source}: {censored_count:,} of {len(table):,} rows "
            f"({censored_count / len(table):.1%}) are censored before binary_at: {horizon:g}. "
            f"Dropping more than {MAX_EARLY_CENSORED_FRACTION:.0%} would inflate the risk. Remove "
            "'binary_at' to use the survival outcome, or choose an earlier time."
        )
    table = table.select_rows(is_observed, f"not censored before {time_name} = {horizon:g}")
    y = (event.values * (time <= horizon))[is_observed]
    if not is_external and np.ptp(y) == 0:
        raise InputError(
            f"{table.source}: {'every' if y[0] else 'no'} row has its event by binary_at: "
            f"{horizon:g}. Choose a time inside follow-up, in the unit of {time_name!r}."
        )
    sources = {time_name: time, **_get_event_components(event_name, event)}
    components = {name: values[is_observed] for name, values in sources.items()}
    components[f"{event_name} by {horizon:g}"] = y
    description = f"{event.description} by {time_name} = {horizon:g}"
    return ParsedOutcome(
        table, BinaryOutcome(y), description, components, event.levels, event.faults
    )

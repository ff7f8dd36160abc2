"""The follow-up time of a survival outcome: from time columns, or from a start and an end."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from selectbench.arrays import Floats
from selectbench.cohort.dates import has_dates, parse_time_points
from selectbench.cohort.faults import Fault
from selectbench.cohort.missing_codes import find_code_faults
from selectbench.cohort.table import Table
from selectbench.config.data import OutcomeConfig
from selectbench.errors import InputError, format_list
from selectbench.readers.numbers import parse_numbers, parse_numeric_column


class FollowUp(NamedTuple):
    """Each row's time, or NaN. ``name`` describes it, and ``columns`` are its sources."""

    time: Floats
    name: str
    columns: tuple[str, ...]
    faults: list[Fault]


def parse_follow_up(table: Table, config: OutcomeConfig) -> FollowUp:
    """Of several time or end columns, each row uses the first that is present."""
    if config.start is not None:
        return _parse_interval(table, config.start, config.end)
    columns = [table.find_column(name, "the outcome's time") for name in config.time_columns]
    times, faults = [], []
    for sheet, name in columns:
        if has_dates(sheet, name):
            message = (
                f"{sheet.source}: the time {name!r} holds dates, not durations. In the outcome, "
                f"replace 'time' with start: (the column of baseline dates) and end: {name}."
            )
            if parse_numbers(sheet, [name])[1].any():
                raise InputError(message)
            faults.append(Fault(f"{message} If they are durations, use 'confirm'.", (name,)))
        times.append(parse_numeric_column(sheet, name))
        faults += find_code_faults(sheet, name, times[-1])
        is_used = np.isnan(times[:-1]).all(axis=0) if len(times) > 1 else True
        if (is_negative := is_used & (times[-1] < 0)).any():
            message = (
                f"{sheet.source}: the time {name!r} is negative: "
                f"{sheet.format_cells(name, is_negative)}. Correct it, list it under 'missing', or "
                f"leave such rows out with where: {{{name}: {{min: 0}}}}."
            )
            codes = [f"{code:.15g}" for code in np.unique(times[-1][is_negative])]
            faults.append(
                Fault(message, proposal={"missing": {name: codes}} if len(codes) <= 5 else {})
            )
    names = tuple(name for _, name in columns)
    return FollowUp(_coalesce(times), " or ".join(names), names, faults)


def _parse_interval(table: Table, start: str, ends: Sequence[str]) -> FollowUp:
    columns = [table.find_column(start, "the outcome's start")]
    columns += [table.find_column(name, "the outcome's end") for name in ends]
    names = tuple(name for _, name in columns)
    points, are_dates = parse_time_points(columns)
    time, end_name = _coalesce(points[1:]) - points[0], " or ".join(names[1:])
    if (is_negative := time < 0).any():
        raise InputError(
            f"{table.source}: the end {end_name!r} is before the start {names[0]!r} in "
            f"{columns[0][0].format_rows(is_negative)}. Correct these cells, or leave the rows out "
            "with 'where'."
        )
    faults = []
    if not are_dates:
        for (sheet, name), values in zip(columns, points, strict=True):
            faults += find_code_faults(sheet, name, values)
    unit = "days" if are_dates else "time"
    return FollowUp(time, f"{unit} from {names[0]} to {end_name}", names, faults)


def _coalesce(columns: Sequence[Floats]) -> Floats:
    return reduce(lambda first, second: np.where(np.isnan(first), second, first), columns)


def find_missing_time_faults(source: str, follow_up: FollowUp, event: Floats) -> list[Fault]:
    """Return a fault if the rows that lack a time depend on ``event``, by Fisher's exact test."""
    is_missing = np.isnan(follow_up.time)
    totals = np.array([(event == value).sum() for value in (1, 0)])
    missing = np.array([(is_missing & (event == value)).sum() for value in (1, 0)])
    if not missing.any() or not totals.all():
        return []
    from scipy.stats import fisher_exact  # Slow to import, and most tables have every time.

    rate_difference = np.ptp(missing / totals)
    if fisher_exact([missing, totals - missing]).pvalue >= (
        0.01 if rate_difference > 0.15 else 0.001
    ):
        return []
    message = (
        f"{source}: the time ({format_list(follow_up.columns)}) is missing in {missing[0]:,} of "
        f"{totals[0]:,} rows with the event and in {missing[1]:,} of {totals[1]:,} without it, so "
        "dropping those rows would bias the risk. If another column has their times, list both, "
        "as in time: [days_to_death, days_to_last_follow_up]; the first that is present counts. "
        "To drop the rows anyway, list the column under 'confirm'."
    )
    return [Fault(message, follow_up.columns)]

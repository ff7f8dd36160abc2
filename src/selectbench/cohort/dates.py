"""Detection and parsing of the dates from which a follow-up time is computed."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from selectbench.arrays import Floats
from selectbench.cohort.non_predictors import has_date_name, has_numeric_dates
from selectbench.errors import InputError
from selectbench.readers.cells import DATE_PATTERN, UNKNOWN_MARKERS
from selectbench.readers.numbers import check_finite, parse_numbers
from selectbench.readers.sheet import Sheet

_UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d%b%Y", "%b %d %Y", "%d %B %Y",
                        "%B %d %Y", "%d %b %y", "%d%b%y")  # fmt: skip
_FORMATS_BY_ORDER = (("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y"))
_TIME_OF_DAY = re.compile(r"[ T:]\d{1,2}:\d{2}.*")
_DATE_SEPARATOR = re.compile(r"[-/., ]+")


def has_dates(sheet: Sheet, name: str) -> bool:
    """Return whether a column holds dates: as text, as YYYYMMDD, as day numbers or as years."""
    values, is_text = parse_numbers(sheet, [name])
    if is_text.any():
        texts = sheet.get_text(name)[is_text[:, 0]][:200]
        return is_text.sum() > np.isfinite(values).sum() and any(map(DATE_PATTERN.fullmatch, texts))
    numbers = values[np.isfinite(values)]
    if len(numbers) < 10:
        return False
    are_years = numbers.min() >= 1950 and numbers.max() <= 2050 and np.ptp(numbers) > 0
    is_named_date = has_date_name(name) and numbers.min() >= 3000
    return bool(are_years or is_named_date or has_numeric_dates(np.floor(numbers)))


def parse_time_points(columns: Sequence[tuple[Sheet, str]]) -> tuple[list[Floats], bool]:
    """Return each column on one time axis, and whether they are dates, which are read in days.

    Columns of plain numbers, such as ages or a spreadsheet's day numbers, keep their values.
    """
    parsed = [parse_numbers(sheet, [name]) for sheet, name in columns]
    numbers = np.concatenate([values[~np.isnan(values)] for values, _ in parsed])
    are_compact_dates = len(numbers) > 0 and 1.8e7 < np.median(numbers) < 2.2e7
    if not are_compact_dates and not any(is_text.any() for _, is_text in parsed):
        for (sheet, name), (values, _) in zip(columns, parsed, strict=True):
            check_finite(sheet, [name], values)
        return [values[:, 0] for values, _ in parsed], False
    day_first, month_first = (
        [_parse_days(sheet, name, formats) for sheet, name in columns]
        for formats in _FORMATS_BY_ORDER
    )
    day_errors, month_errors = (np.isinf(days).sum() for days in (day_first, month_first))
    days = day_first if day_errors <= month_errors else month_first
    for (sheet, name), values, other in zip(columns, days, month_first, strict=True):
        if (is_invalid := np.isinf(values)).any():
            raise InputError(
                f"{sheet.source}: column {name!r} must hold dates, but has "
                f"{sheet.format_cells(name, is_invalid)}. Save its dates as 2024-01-31, or list "
                "the text under 'missing'."
            )
        if day_errors == month_errors and (is_ambiguous := np.abs(values - other) > 0).any():
            raise InputError(
                f"{sheet.source}: in column {name!r}, {sheet.format_cells(name, is_ambiguous)} "
                "could have the day or the month first. Save its dates as 2024-01-31."
            )
    return days, True


def _parse_days(sheet: Sheet, name: str, ordered_formats: Sequence[str]) -> Floats:
    """Return days since 1970: NaN for a missing cell, and infinity for an invalid one."""
    codes, texts = sheet.factorise(name)
    cells = pd.Series(texts, dtype=object)
    is_iso = cells.str.match(r"\d{4}-\d\d-\d\d").astype(bool)
    days = _to_days(cells.where(is_iso), "ISO8601")
    dates = cells.map(lambda text: _DATE_SEPARATOR.sub(" ", _TIME_OF_DAY.sub("", text)).strip())
    dates = dates.where(~cells.str.fullmatch(r"\d{1,7}").astype(bool))
    for date_format in (*_UNAMBIGUOUS_FORMATS, *ordered_formats):
        is_pending = np.isnan(days)
        days[is_pending] = _to_days(dates[is_pending], date_format)
    days[np.isnan(days) & ~cells.str.casefold().isin(UNKNOWN_MARKERS).to_numpy()] = np.inf
    return np.append(days, np.nan)[codes]


def _to_days(cells: pd.Series, date_format: str) -> Floats:
    """Parse ``cells``. Years outside 1850-2150 are placeholders or errors, and give NaN."""
    dates = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True)
    timestamps = dates.where(dates.dt.year.between(1850, 2150)).dt.tz_localize(None)
    return (timestamps.to_numpy("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "D")

"""Detection of numbers that stand for a missing value, such as -9 and 999.

A value is suspected only if it is a conventional code and is detached from its column's other
values, so that real negative values and long tails are accepted.
"""

import numpy as np
import pandas as pd

from selectbench.arrays import Floats
from selectbench.cohort.faults import Fault
from selectbench.cohort.table import Table
from selectbench.cohort.type_inference import iter_numeric_blocks
from selectbench.readers.sheet import Sheet

_REPEATED_DIGITS = [
    int(digit * length + last)
    for length in range(1, 8)
    for digit, last in ("66", "77", "88", "96", "97", "98", "99")
]
_HIGH_CODES = np.array([*_REPEATED_DIGITS, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99])
_LOW_CODES = np.concatenate([-np.arange(1, 10), -_HIGH_CODES])
_SINGLE_DIGIT_CODES = np.array([7, 8, 9])
# A wider sheet holds assay values, among which weak evidence occurs by chance.
_MAX_NARROW_COLUMNS = 500


def find_predictor_code_faults(table: Table, predictors: pd.DataFrame) -> list[Fault]:
    """Return a fault for each numeric predictor that has suspected codes."""
    faults = []
    for names, values in iter_numeric_blocks(predictors):
        minimum, maximum = np.fmin.reduce(values), np.fmax.reduce(values)
        is_candidate = np.isin(minimum, _LOW_CODES) | np.isin(maximum, [9, *_HIGH_CODES])
        for index in np.flatnonzero(is_candidate):
            name = names[index]
            faults += find_code_faults(table.sheet_by_column[name], name, values[:, index])
    return faults


def find_code_faults(sheet: Sheet, name: str, values: Floats) -> list[Fault]:
    """Return one fault if ``values``, of the column ``name``, has suspected codes."""
    counts = find_missing_codes(values, len(sheet.columns) > _MAX_NARROW_COLUMNS)
    if not counts:
        return []
    codes = [int(code) if code.is_integer() else code for code in counts]
    details = " and ".join(f"{code} in {counts[code]:,} row(s)" for code in codes)
    message = (
        f"{sheet.source}: column {name!r} has {details}, apart from its other values, like a code "
        f"for a missing value. Set missing: {{{name}: {codes}}}, or list the column under "
        "'confirm' if the values are real."
    )
    return [Fault(message, (name,), {"missing": {name: codes}})]


def find_missing_codes(values: Floats, is_wide: bool = False) -> dict[float, int]:
    """Return the count of each suspected code. ``is_wide`` requires stronger evidence."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    start = 0
    for stop in (len(distinct), int(np.searchsorted(distinct, 50))):  # Without and with high codes.
        start = start or _count_low_codes(distinct[:stop], counts[:stop], is_wide)
        if not np.isin(distinct[-1:], _HIGH_CODES).any():
            break
    stop = len(distinct) - _count_high_codes(distinct[start:], counts[start:], is_wide)
    indices = [*range(start), *range(stop, len(distinct))]
    return {float(distinct[index]): int(counts[index]) for index in indices}


def _count_low_codes(distinct: Floats, counts: np.ndarray, is_wide: bool) -> int:
    """Return how many of the lowest ``distinct`` values are codes."""
    run_length = int(np.cumprod(np.isin(distinct[:6], _LOW_CODES)).sum())
    for size in range(min(run_length, len(distinct) - 2), 0, -1):
        rest, code, count = distinct[size:], distinct[size - 1], counts[:size].max()
        gap, span = rest[0] - code, rest[-1] - rest[0]
        is_only_negative, is_far = rest[0] >= 0, gap > max(span, 2)
        if counts[size:].sum() < 10:
            continue
        if code <= -66:
            is_code = (is_far or is_only_negative) and (
                count >= 2 or (gap > 3 * span and not is_wide)
            )
        elif is_wide:
            is_code = code == -9 and is_only_negative and count >= 3
        elif not is_only_negative:
            is_code = code == -9 and count >= 3 and gap > span / 2 and gap > 4
        elif (rest % 1 > 0).mean() > 0.5 and len(rest) >= 10:
            is_code = count >= 3 or (count == 2 and gap >= 2) or is_far
        else:
            is_spike = len(rest) > 10 and count >= 5 and count > 3 * counts[size : size + 5].max()
            # A scale such as 1 to 5 has no 0 by design. A noisy integer can lack it by chance.
            is_scale = len(rest) <= 10 and span == len(rest) - 1 and counts[size:].min() >= 3
            is_detached = count >= 3 and (gap >= 7 or (is_scale and gap >= 2))
            is_code = is_far or is_spike or is_detached
        if is_code:
            return size
    return 0


def _count_high_codes(distinct: Floats, counts: np.ndarray, is_wide: bool) -> int:
    """Return how many of the highest ``distinct`` values are codes."""
    codes = _SINGLE_DIGIT_CODES if distinct[-1:].tolist() == [9] else _HIGH_CODES
    run_length = int(np.cumprod(np.isin(distinct[::-1][:6], codes)).sum())
    for size in range(min(run_length, len(distinct) - 2), 0, -1):
        rest, code, count = distinct[:-size], distinct[-size], counts[-size:].max()
        magnitude = np.abs(rest).max()
        is_scale = magnitude <= 12 and np.array_equal(rest, rest[0] + np.arange(len(rest)))
        has_nines = set(f"{distinct[-1]:.10g}") <= set("9.")
        if counts[:-size].sum() < 10:
            continue
        if code <= 9:
            is_code = not is_wide and is_scale and count >= 3 and code - magnitude >= 5
        elif count >= 3:
            is_code = code > (1.05 if has_nines and code > 900 else 1.5) * magnitude
        elif is_wide:
            is_code = False
        elif count == 2:
            is_code = code > 2 * magnitude
        else:
            is_code = has_nines and (is_scale or (code > 900 and code > 4 * magnitude))
        if is_code:
            return size
    return 0

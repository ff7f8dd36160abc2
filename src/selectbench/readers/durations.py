"""Conversion of durations, typed or as text, to days."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from selectbench.arrays import Bools, Floats

_SECONDS_PER_DAY = 86_400
_UNITS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_DURATION = (
    r"^(?:(?P<days>-?\d+(?:\.\d+)?) ?days?,? ?\+?)?"
    r"(?:(?P<hours>\d+):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?))?$"
)


def convert_to_days(durations: pa.Array) -> pa.Array:
    """Convert an Arrow duration array to float64 days."""
    counts = durations.cast(pa.int64()).cast(pa.float64(), safe=False)
    return pc.divide(counts, float(_SECONDS_PER_DAY * _UNITS_PER_SECOND[durations.type.unit]))


def parse_durations(texts: pa.Array) -> tuple[Floats, Bools]:
    """Parse lower-case durations as pandas, Python and R print them, such as ``1 day, 6:00:00``.

    Return the days, NaN for other text, and the mask of the texts that contain a count of days.
    """
    parts = pc.extract_regex(texts, _DURATION).flatten()
    days, hours, minutes, seconds = (
        pc.if_else(pc.equal(part, ""), None, part).cast(pa.float64()).to_numpy(zero_copy_only=False)
        for part in parts
    )
    fractions = (3600 * hours + 60 * minutes + seconds) / _SECONDS_PER_DAY
    has_days = ~np.isnan(days)
    return np.where(has_days, days + np.nan_to_num(fractions), fractions), has_days

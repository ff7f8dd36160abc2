"""Limits on the size of an input, checked before it is loaded into memory."""

from selectbench.errors import InputError

LIMITS = {"rows": 5_000_000, "columns": 1_000_000, "cells": 200_000_000, "bytes": 2_000_000_000}


def check_size(
    source: str, row_count: int = 0, column_count: int = 0, byte_count: int = 0, cell_count: int = 0
) -> None:
    """Raise ``InputError`` if a count exceeds its limit. ``byte_count`` is after decompression."""
    counts = {
        "rows": row_count,
        "columns": column_count,
        "cells": max(cell_count, row_count * column_count),
        "bytes": byte_count,
    }
    for unit, count in counts.items():
        if count > LIMITS[unit]:
            raise InputError(
                f"{source}: it has more than the limit of {LIMITS[unit]:,} {unit}. "
                "Save only the rows and columns that the study needs."
            )

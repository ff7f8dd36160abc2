"""Cohorts that were loaded to plan this run, kept so that load jobs need not read the files again.

They are in a file that has no name, which the system removes however this process ends. Jobs open
it through ``/proc``, which only the same user can do.
"""

import atexit
import os
import pickle
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import IO, Any

from selectbench.workflow.fingerprint import hash_values

type Location = tuple[str, int]

_LOCATIONS: dict[str, Location] = {}


def keep_checked_cohort(data: dict[str, Any], seed: int, cohort: object) -> None:
    if sys.platform == "linux":
        file = _open_unnamed_file()
        offset = file.tell()
        pickle.dump(cohort, file, protocol=5)
        file.flush()
        _LOCATIONS[hash_values(data, seed)] = f"/proc/{os.getpid()}/fd/{file.fileno()}", offset


def locate_checked_cohort(data: dict[str, Any], seed: int) -> Location | None:
    """Return the path and offset of the cohort, if this process loaded it with these arguments."""
    return _LOCATIONS.get(hash_values(data, seed))


def load_checked_cohort(location: Location | None) -> Any:
    """Return the cohort, or None if there is none or this process cannot see it."""
    if location is None or not os.access(location[0], os.R_OK):
        return None
    with Path(location[0]).open("rb") as file:
        file.seek(location[1])
        return pickle.load(file)


@cache
def _open_unnamed_file() -> IO[bytes]:
    file = tempfile.TemporaryFile(dir=".")  # noqa: SIM115
    atexit.register(file.close)
    return file

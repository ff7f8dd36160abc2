"""A job's benchmark file, in the columns of Snakemake's own.

Snakemake's ``benchmark:`` samples a command's processes at intervals of 0.5 to 30 s. It misses
brief jobs and brief peaks, and cannot see a job that is a fork of the server. So jobs count for
themselves.
"""

import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

_RSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10
_BLOCKS_PER_MB = 2**11


@contextmanager
def record_resource_usage(path: Path) -> Iterator[None]:
    """Write the block's wall time, and what this process and its children used. Sizes are in MB."""
    start, initial_cpu = time.perf_counter(), _sum_cpu_time(_get_usages())
    yield
    seconds = time.perf_counter() - start
    usages = _get_usages()
    cpu = _sum_cpu_time(usages) - initial_cpu
    row = {
        "s": round(seconds, 4),
        "h:m:s": timedelta(seconds=int(seconds)),
        "max_rss": round(max(usage.ru_maxrss for usage in usages) / _RSS_PER_MB, 2),
        **dict.fromkeys(["max_vms", "max_uss", "max_pss"], "NA"),
        "io_in": round(sum(usage.ru_inblock for usage in usages) / _BLOCKS_PER_MB, 2),
        "io_out": round(sum(usage.ru_oublock for usage in usages) / _BLOCKS_PER_MB, 2),
        "mean_load": round(100 * cpu / seconds, 2),
        "cpu_time": round(cpu, 3),
    }
    path.write_text("".join("\t".join(map(str, line)) + "\n" for line in (row, row.values())))


def _get_usages() -> list[resource.struct_rusage]:
    return [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]


def _sum_cpu_time(usages: list[resource.struct_rusage]) -> float:
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)

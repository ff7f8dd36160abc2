"""The progress of a run: a bar on a terminal, and otherwise a few plain lines."""

import sys
import time
from threading import Event, Thread

from tqdm import tqdm

_BAR_FORMAT = (
    "{percentage:3.0f}%|{bar:20}| {n}/{total} jobs in {elapsed}, {remaining} left{postfix}"
)
_LINE_COUNT = 10
_MAX_SILENT_SECONDS = 600


class ProgressBar:
    """It is redrawn every second, so that its clock advances during a long job."""

    def __init__(self, job_count: int) -> None:
        self._bar = tqdm(total=job_count, bar_format=_BAR_FORMAT, smoothing=0, dynamic_ncols=True)
        self._is_closed = Event()
        Thread(target=self._redraw_until_closed, daemon=True).start()

    def update(self, finished_count: int, activity: str) -> None:
        self._bar.set_postfix_str(activity, refresh=False)
        self._bar.update(finished_count - self._bar.n)

    def close(self) -> None:
        self._is_closed.set()
        self._bar.set_postfix_str("", refresh=False)
        self._bar.close()

    def _redraw_until_closed(self) -> None:
        while not self._is_closed.wait(1):
            self._bar.refresh()


class ProgressLines:
    """Prints a line for each tenth of the jobs, or for the first job to finish after a silence."""

    def __init__(self, job_count: int) -> None:
        self._job_count, self._printed_count = job_count, 0
        self._start_time = self._print_time = time.monotonic()

    def update(self, finished_count: int, activity: str) -> None:
        now, total = time.monotonic(), self._job_count
        is_step = _LINE_COUNT * finished_count // total > _LINE_COUNT * self._printed_count // total
        is_overdue = now - self._print_time > _MAX_SILENT_SECONDS
        if finished_count > self._printed_count and (is_step or is_overdue):
            elapsed = now - self._start_time
            remaining = elapsed * (total - finished_count) / finished_count
            line = f"{finished_count}/{total} jobs in {tqdm.format_interval(elapsed)}"
            if finished_count < total:
                line += f", about {tqdm.format_interval(remaining)} left"
            print(line, file=sys.stderr, flush=True)
            self._printed_count, self._print_time = finished_count, now

    def close(self) -> None:
        """There is nothing to release."""


def make_progress_display(job_count: int) -> ProgressBar | ProgressLines:
    return ProgressBar(job_count) if sys.stderr.isatty() else ProgressLines(job_count)

"""Turns Snakemake's log records into a progress display and the causes of failures."""

import logging
import re
import signal
import sys
from collections import deque
from pathlib import Path
from typing import Any

from tqdm import tqdm

from selectbench.cli.progress import ProgressBar, ProgressLines, make_progress_display

_MAX_LOG_LINES = 30
# Snakemake's messages about a job that `_report_failure` replaces.
_REDUNDANT_MESSAGE = re.compile(
    r"RuleException:\nCalledProcessError|Exiting because a job|Error in group"
    r"|WorkflowError:\nAt least one job did not"
)
_SIGNAL_NAME = re.compile(r"died with <Signals\.(\w+)")
_SHOWN_INFO = re.compile(r"Terminating|Will exit|Creating conda|Trying to restart")


class ConsoleHandler(logging.Handler):
    """Passes records to Snakemake's own handler, unless jobs are being executed.

    So ``--unlock``, ``--summary`` and the like print what they always do.
    """

    def __init__(self, snakemake_handler: logging.Handler) -> None:
        super().__init__()
        self._snakemake_handler = snakemake_handler
        self._is_executing = False
        self._display: ProgressBar | ProgressLines | None = None
        self._running_jobs: dict[int, str] = {}
        self._finished_count = 0
        self._failed_jobs: set[int] = set()
        self._last_exception = ""

    def emit(self, record: Any) -> None:
        event, message = str(getattr(record, "event", "")), str(record.msg)
        if event == "workflow_started":
            self._is_executing = True
            self._write("Checking the data and the existing results.")
        elif not self._is_executing:
            if not message.startswith("Assuming unrestricted"):
                self._snakemake_handler.handle(record)
        elif event == "run_info" and self._display is None:
            self._write(f"Running {_format_job_count(record.stats['total'])}.")
            self._display = make_progress_display(record.stats["total"])
        elif event == "job_info":
            self._running_jobs[record.jobid] = _describe_job(record.rule_name, record.wildcards)
            self._update_display()
        elif event == "job_finished":
            self._running_jobs.pop(record.job_id, None)
            self._finished_count += 1
            self._update_display()
        elif event == "job_error":
            self._report_failure(record)
        elif message.startswith("Nothing to be done"):
            self._write("Nothing to be done: the results are up to date.")
        elif message.startswith("Complete log"):
            self._finish(message)
        elif _REDUNDANT_MESSAGE.match(message):
            self._last_exception = message
        elif record.levelno >= logging.WARNING or _SHOWN_INFO.match(message):
            self._write(record.getMessage())

    def close(self) -> None:
        if self._display is not None:
            self._display.close()
        super().close()

    def _update_display(self) -> None:
        if self._display is not None:
            oldest_job = next(iter(self._running_jobs.values()), "")
            self._display.update(self._finished_count, oldest_job)

    def _report_failure(self, record: Any) -> None:
        """Show the end of the job's log. A job that was killed or never started has none."""
        description = self._running_jobs.pop(record.jobid, None)
        if description is None:  # A group's failure is reported twice.
            return
        self._failed_jobs.add(record.jobid)
        lines = [record.rule_msg] if record.rule_msg else []
        if match := _SIGNAL_NAME.search(self._last_exception):
            advice = " It may have run out of memory." if match[1] == signal.SIGKILL.name else ""
            lines.append(f"It was stopped by {match[1]}.{advice}")
        for path in (Path(name) for name in record.log if name.endswith(".log")):
            if path.is_file():
                with path.open(encoding="utf-8", errors="replace") as file:
                    lines += [*map(str.rstrip, deque(file, _MAX_LOG_LINES)), f"Log: {path}"]
        self._last_exception = ""
        self._write("\n  ".join([f"Failed: {description}", *lines]))

    def _finish(self, log_hint: str) -> None:
        if self._display is not None:
            self._display.close()
        if self._failed_jobs:
            count = _format_job_count(len(self._failed_jobs))
            self._write(f"{count} failed. Finished jobs are kept for the next run.\n{log_hint}")

    def _write(self, text: str) -> None:
        tqdm.write(text, file=sys.stderr)


def _format_job_count(count: int) -> str:
    return "1 job" if count == 1 else f"{count:,} jobs"


def _describe_job(rule: str, wildcards: dict[str, str]) -> str:
    names = [wildcards[key] for key in ("study", "method") if key in wildcards]
    return f"{rule} ({', '.join(names)})" if names else rule

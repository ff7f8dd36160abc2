"""The last lines of a run: each study's answer, and where its report is."""

import os
import shutil
import textwrap
from collections.abc import Callable
from pathlib import Path

from selectbench.store import read_json

_MAX_WIDTH = 100


def format_run_summary(list_outputs: Callable[[str], list[Path]]) -> str:
    """``list_outputs`` returns the run's up-to-date files that have a given name in their rule."""
    width = min(shutil.get_terminal_size((_MAX_WIDTH, 0)).columns, _MAX_WIDTH)
    lines = []
    summary_paths = sorted(list_outputs("summary"))
    for path in summary_paths:
        headline = read_json(path)["headline"]
        lines += ["", path.parent.name]
        lines += textwrap.wrap(headline, width, initial_indent="  ", subsequent_indent="  ")
        lines.append(f"  Report: {os.path.relpath(path.with_name('report.html'))}")
    leaderboards = list_outputs("leaderboard")
    shared_files = {"Leaderboard": leaderboards, "Claims": list_outputs("claims")}
    if leaderboards or len(summary_paths) > 1:
        shared_files["Index"] = [path for path in list_outputs("page") if path.stem == "index"]
    links = [
        f"{label}: {os.path.relpath(path)}"
        for label, paths in shared_files.items()
        for path in paths
    ]
    return "\n".join([*lines, "", *links] if links else lines)

"""Write figures to image files, and their captions to ``captions.json``."""

import json
import multiprocessing
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.style

from selectbench.figures.canvas import CaptionedFigure
from selectbench.figures.style import make_rc_params


@dataclass(frozen=True)
class FigureJob:
    """One figure, bound to its data.

    Attributes
    ----------
    file_name : without an extension.
    plot : returns None if the tables have no data for the figure.
    """

    file_name: str
    title: str
    category: str
    plot: Callable[[], CaptionedFigure | None]


def render_figures(
    jobs: Sequence[FigureJob], output_directory: Path, caption_suffix: str = "", threads: int = 1
) -> None:
    """Write each figure as PNG and PDF, and ``captions.json`` in the order of ``jobs``."""
    render = partial(
        _render_figure,
        output_directory=output_directory,
        caption_suffix=caption_suffix,
        rc_params=make_rc_params(),
    )
    # Spawning a worker takes longer than drawing a figure, and fork is safe only on Linux.
    if threads > 1 and sys.platform == "linux":
        with ProcessPoolExecutor(threads, multiprocessing.get_context("fork")) as pool:
            records = list(pool.map(render, jobs))
    else:
        records = [render(job) for job in jobs]
    captions = json.dumps([record for record in records if record], indent=1, ensure_ascii=False)
    (output_directory / "captions.json").write_text(captions + "\n", encoding="utf-8")


def _render_figure(
    job: FigureJob, output_directory: Path, caption_suffix: str, rc_params: dict[str, Any]
) -> dict[str, str] | None:
    """Save one figure and return its ``captions.json`` record, or None if it has no data."""
    # The "default" style overrides the user's matplotlibrc.
    with matplotlib.style.context(["default", rc_params]):
        figure = job.plot()
        if figure is None:
            return None
        figure.canvas.save(output_directory, job.file_name)
    return {
        "name": job.file_name,
        "title": job.title,
        "category": job.category,
        "caption": f"{figure.caption} {caption_suffix}".strip(),
    }

"""The figures stage: draw a study's figures and captions from its result tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from selectbench.figures.figure_data import FigureData
from selectbench.figures.registry import list_figure_jobs
from selectbench.figures.render import FigureJob, render_figures
from selectbench.store import StrPath


def draw(
    tables: Mapping[str, pd.DataFrame],
    simulated: bool,
    folder: StrPath,
    threads: int = 1,
    model_figures: Sequence[FigureJob] = (),
) -> None:
    """Write each figure for which ``tables`` has data, as PNG and PDF, and ``captions.json``.

    ``folder`` must be an existing directory. ``captions.json`` lists each figure's name, title,
    category and caption, in report order. ``model_figures`` are drawn last.
    """
    caption_suffix = "The data are simulated." if simulated else ""
    jobs = [*list_figure_jobs(FigureData(tables)), *model_figures]
    render_figures(jobs, Path(folder), caption_suffix, threads)

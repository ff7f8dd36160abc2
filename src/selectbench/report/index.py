"""The page that links the studies' reports."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from selectbench.report.display_table import Cell, DisplayTable, Row, make_estimate_cell
from selectbench.report.embedded_figures import group_by_category, read_figures
from selectbench.report.formatting import Estimate, format_count, format_number
from selectbench.report.leaderboard_tables import tabulate_leaderboard
from selectbench.report.page import render_template
from selectbench.report.summary import SUMMARY_FILE_NAME, ReportSummary
from selectbench.store import write_atomically
from selectbench.tables import read_table

_SIMULATION_LABELS = {"accuracy": "Selection accuracy", "f1": "F1", "fdr": "FDR", "ibs": "IBS"}


def write_index(
    study_directories: Mapping[str, Path],
    results_directory: Path,
    claims_path: Path | None = None,
    leaderboard_path: Path | None = None,
) -> None:
    """Write ``index.html``, with each study's headline from its ``summary.json``.

    Parameters
    ----------
    study_directories : the directories inside ``results_directory`` that hold the saved reports.
    claims_path : the table of the papers' claims and their verdicts.
    leaderboard_path : ``leaderboard.tsv``. Its details are in the directory of the same stem.
    """
    summaries_by_link = {
        quote((directory / "report.html").relative_to(results_directory).as_posix()): (
            ReportSummary.from_json((directory / SUMMARY_FILE_NAME).read_bytes())
        )
        for directory in study_directories.values()
    }
    overview_directory = results_directory / "overview"
    title = f"Results of {format_count(len(study_directories), 'study', 'studies')}"
    leaderboard_tables, leaderboard_figures = [], []
    if leaderboard_path is not None:
        title = title if study_directories else "Leaderboard"
        leaderboard_tables = tabulate_leaderboard(leaderboard_path)
        leaderboard_figures = read_figures(leaderboard_path.with_suffix(""))
    page = render_template(
        "index.html",
        title=title,
        leaderboard_tables=leaderboard_tables,
        leaderboard_figures=group_by_category(leaderboard_figures),
        summaries_by_link=summaries_by_link,
        claims=None if claims_path is None else _tabulate_claims(claims_path),
        simulations=_tabulate_simulations(overview_directory / "simulations.tsv"),
        figures=group_by_category(read_figures(overview_directory)),
    )
    with write_atomically(results_directory / "index.html") as temporary_path:
        temporary_path.write_bytes(page.encode())


def _tabulate_simulations(path: Path) -> list[DisplayTable]:
    """Return one table per study, with a row per method, so that its width is fixed."""
    if not path.exists():
        return []
    tables = []
    for study, study_rows in read_table(path).groupby("study", sort=False):
        rows: list[Row] = []
        for method, method_rows in study_rows.groupby("method", sort=False):
            cells = {
                row.metric: Cell(f"{format_number(row.estimate)} ({format_number(row.se)})")
                for row in method_rows.itertuples()
            }
            rows.append([method, *(cells.get(metric, "") for metric in _SIMULATION_LABELS)])
        title = f"{study}: means over simulated replicates, with standard errors"
        tables.append(DisplayTable.from_rows(title, ["Method", *_SIMULATION_LABELS.values()], rows))
    return tables


def _tabulate_claims(path: Path) -> DisplayTable:
    def make_measured_cell(row: Any) -> str | Cell:
        estimate = Estimate(*pd.to_numeric([row.measured, row.lower, row.upper], errors="coerce"))
        return make_estimate_cell(estimate) if estimate.is_defined else row.measured

    table = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
    rows: list[Row] = [
        [row.paper, row.claim, row.published, row.data, make_measured_cell(row), row.verdict]
        for row in table.itertuples()
    ]
    title = "What was published, and what these studies measured"
    header = ["Paper", "Claim", "Published", "Data here", "Measured lead", "Verdict"]
    note = (
        "The lead is over the closest rival, with a 95% interval where there is one. "
        "A positive lead favours the claim's method."
    )
    return DisplayTable.from_rows(title, header, rows, [note])

"""The result of the report stage, and its files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from selectbench.report.summary import SUMMARY_FILE_NAME, ReportSummary
from selectbench.report.workbook import write_workbook
from selectbench.store import StrPath, write_atomically


@dataclass(frozen=True, eq=False)
class Report:
    """A study's report in each output format.

    Attributes
    ----------
    html : a self-contained page.
    summary_html : a fragment for notebooks, with scoped styles and no figures.
    latex : a document with the page's numbered tables.
    sheets : the workbook's sheets, by name.
    """

    summary: ReportSummary
    html: str = field(repr=False)
    summary_html: str = field(repr=False)
    latex: str = field(repr=False)
    sheets: Mapping[str, pd.DataFrame] = field(repr=False)

    def save(self, directory: StrPath) -> None:
        """Write ``report.html``, ``tables.xlsx``, ``tables.tex`` and ``summary.json``."""
        with write_atomically(Path(directory) / "tables.xlsx") as temporary_path:
            write_workbook(temporary_path, self.sheets)
        texts = {
            "tables.tex": self.latex,
            "report.html": self.html,
            SUMMARY_FILE_NAME: self.summary.to_json(),
        }
        for file_name, text in texts.items():
            with write_atomically(Path(directory) / file_name) as temporary_path:
                temporary_path.write_bytes(text.encode())

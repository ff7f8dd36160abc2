"""The content of the workbook's sheets."""

from collections.abc import Sequence

import pandas as pd

from selectbench.report.answer import Answer
from selectbench.report.cohort_tables import tabulate_characteristics
from selectbench.report.display_table import Cell, DisplayTable
from selectbench.report.limitations import LimitationText
from selectbench.report.report_data import ReportData
from selectbench.report.selection_tables import get_disclosed_coefficients

WORKBOOK_TABLES = (
    *("recommendation", "performance", "comparisons", "site_performance", "logrank"),
    *("gray_test", "class_performance", "confusion"),
    *("final_selection", "frequency", "stability", "redundancy", "recovery", "splits"),
)
"""The result tables that the workbook holds, unless they are empty."""

# Per method, in a sheet with one row per variable. On omics data, all_features could otherwise
# exceed Excel's row limit.
_MAX_VARIABLE_ROWS = 1_000


def build_sheets(
    results: ReportData,
    answer: Answer,
    limitations: Sequence[LimitationText],
    references: Sequence[str],
) -> dict[str, pd.DataFrame]:
    """Return the non-empty sheets by name. ``references`` are those that ``limitations`` cite."""
    tables = {"coefficients": get_disclosed_coefficients(results)}
    tables |= {name: results[name] for name in WORKBOOK_TABLES}
    answer_rows = [
        ("Study", results.title),
        ("Answer", answer.headline),
        ("Variables", ", ".join(answer.variables)),
        *((question.value, text) for question, text in answer.findings.items()),
        *limitations,
        *((f"[{number}]", reference) for number, reference in enumerate(references, start=1)),
    ]
    for name in ("coefficients", "final_selection", "frequency"):
        table = tables[name]
        groups = table.groupby("method") if "method" in table else table
        tables[name] = groups.head(_MAX_VARIABLE_ROWS)
        if len(tables[name]) < len(table):
            note = f"Only each method's first {_MAX_VARIABLE_ROWS:,} rows are here."
            answer_rows.append((f"Sheet {name}", f"{note} {name}.tsv has all."))
    sheets = {
        "answer": pd.DataFrame(answer_rows, columns=["topic", "finding"]),
        "characteristics": _to_frame(tabulate_characteristics(results, _MAX_VARIABLE_ROWS)),
        **tables,
    }
    return {name: sheet for name, sheet in sheets.items() if len(sheet)}


def _to_frame(table: DisplayTable) -> pd.DataFrame:
    def format_cell(cell: Cell) -> str:
        return f"{cell.text} ({cell.detail})" if cell.detail else cell.text

    rows = [[format_cell(cell) for cell in row] for row in table.rows]
    return pd.DataFrame(rows, columns=[format_cell(cell) for cell in table.header])

"""Writing of tables to an Excel workbook. Strings never become formulas, links or numbers."""

import math
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
import xlsxwriter

_MAX_COLUMN_WIDTH = 70
_MAX_CELL_LENGTH = 32_767  # Excel's limit


def write_workbook(path: Path, sheets: Mapping[str, pd.DataFrame]) -> None:
    with xlsxwriter.Workbook(path, {"in_memory": True}) as workbook:
        # The default is the current time, which would change the file's bytes in every run.
        workbook.set_properties({"created": datetime(2000, 1, 1)})
        header_format = workbook.add_format({"bold": True, "bottom": 1, "num_format": "@"})
        text_format = workbook.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        for name, table in sheets.items():
            sheet = workbook.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for index, (title, column) in enumerate(table.items()):
                values = column.tolist()
                _write_text(sheet, 0, index, title, header_format)
                _write_column(sheet, index, values, text_format)
                length = max(len(value) for value in [title, *values] if isinstance(value, str))
                sheet.set_column(index, index, min(max(length, 11), _MAX_COLUMN_WIDTH) + 2)


def _write_column(sheet: Any, column: int, values: list[Any], text_format: Any) -> None:
    for row, value in enumerate(values, start=1):
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif isinstance(value, str) or math.isinf(value):
            _write_text(sheet, row, column, str(value), text_format)
        elif not math.isnan(value):
            sheet.write_number(row, column, value)


def _write_text(sheet: Any, row: int, column: int, text: str, cell_format: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # write_string would copy this text into the file unescaped, as rich-text XML.
        sheet.write_rich_string(row, column, *text[:_MAX_CELL_LENGTH].partition("r"), cell_format)
    elif text:
        sheet.write_string(row, column, text[:_MAX_CELL_LENGTH], cell_format)

"""The file that ``predict --output`` writes, in the format that its extension names."""

from pathlib import Path
from typing import TYPE_CHECKING

from selectbench.errors import InputError
from selectbench.store import write_atomically

if TYPE_CHECKING:
    import pandas as pd

_UNSUPPORTED_SUFFIXES = frozenset(
    {".xls", ".xlsm", ".xlsb", ".ods", ".json", ".html", ".xml", ".feather", ".arrow", ".pkl"}
    | {".sav", ".dta", ".xpt", ".sas7bdat", ".rds", ".rdata", ".gz", ".bz2", ".xz", ".zip"}
)
_MAX_WORKSHEET_ROWS = 1_048_576


def check_output_path(output_path: Path, *input_paths: Path) -> None:
    """Raise ``InputError`` if ``output_path`` is an input, or cannot be written as it is named."""
    if output_path.exists():
        if not output_path.is_file():
            raise InputError(f"--output: {output_path} is not a regular file. Give a file path.")
        if any(path.exists() and output_path.samefile(path) for path in input_paths):
            raise InputError(
                f"--output: {output_path} is an input, which is never overwritten. "
                "Give another path."
            )
    if output_path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise InputError(
            f"--output: cannot write the format {output_path.suffix!r}. End the name with .tsv, "
            ".csv, .xlsx or .parquet."
        )


def write_predictions(path: Path, table: pd.DataFrame) -> None:
    """Write ``table``, readable by its owner only. Any other extension gets tab-separated text."""
    suffix = path.suffix.lower()
    with write_atomically(path, is_private=True) as temporary_path:
        if suffix == ".parquet":
            table.to_parquet(temporary_path, index=False)
        elif suffix == ".xlsx":
            _write_workbook(temporary_path, table)
        else:
            separator = "," if suffix == ".csv" else "\t"
            table.to_csv(
                temporary_path, sep=separator, index=False, lineterminator="\n", compression=None
            )


def _write_workbook(path: Path, table: pd.DataFrame) -> None:
    """Write typed cells, so that text such as ``=1+1`` or ``007`` stays text."""
    import xlsxwriter

    if len(table) >= _MAX_WORKSHEET_ROWS:
        raise InputError(
            f"--output: {len(table):,} rows exceed a worksheet's {_MAX_WORKSHEET_ROWS - 1:,}. "
            "End the name with .tsv, .csv or .parquet."
        )
    with xlsxwriter.Workbook(path, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet("predictions")
        for column_index, name in enumerate(table.columns):
            sheet.write_string(0, column_index, name)
            for row_index, value in table[name].reset_index(drop=True).dropna().items():
                write = sheet.write_string if isinstance(value, str) else sheet.write_number
                if value != "":
                    write(row_index + 1, column_index, value)

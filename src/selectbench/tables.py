"""Concatenating, writing and reading result tables."""

from collections.abc import Iterable, Mapping
from io import BytesIO
from pathlib import Path

import pandas as pd

from selectbench.layout import TABLES
from selectbench.store import StrPath, read_manifest, write_atomically

TEXT_COLUMNS = [
    *("method", "model", "reference", "cohort", "split", "site", "id", "variable", "group"),
    *("metric", "note", "over", "risk_group", "setting", "value", "source", "measure"),
    *("level", "error", "methods", "study", "task"),
    *("class_label", "observed_class", "predicted_class"),
]
"""The columns that are read as text in every table, even if their values look numeric."""


def join_notes(*notes: str) -> str:
    return "; ".join(dict.fromkeys(filter(None, notes)))


def stack_table(name: str, parts: Iterable[pd.DataFrame], without: str = "") -> pd.DataFrame:
    """Concatenate the parts of table ``name``, in the column order of ``layout.TABLES``."""
    columns = [column for column in TABLES[name] if column != without]
    if nonempty_parts := [part[columns] for part in parts if len(part)]:
        return pd.concat(nonempty_parts, ignore_index=True)
    return pd.DataFrame(columns=columns)


def add_reversed_comparisons(comparisons: pd.DataFrame) -> pd.DataFrame:
    """Append each row with ``method`` and ``reference`` swapped, under the same index."""
    swapped = comparisons.assign(
        method=comparisons["reference"],
        reference=comparisons["method"],
        difference=-comparisons["difference"],
        lower=-comparisons["upper"],
        upper=-comparisons["lower"],
    )
    return pd.concat([comparisons, swapped])


def write_table(path: StrPath, table: pd.DataFrame) -> None:
    """Write tab-separated text: ``prediction`` exactly, and other numbers to ten digits.

    A table with an ``id`` column has patients' rows, so only its owner can read a new file.
    """
    with write_atomically(path, is_private="id" in table) as temporary_path:
        _write_tsv(temporary_path, table)


def write_tables(directory: StrPath, tables: Mapping[str, pd.DataFrame]) -> None:
    """Write each table as ``NAME.tsv`` in ``directory``."""
    for name, table in tables.items():
        write_table(Path(directory, f"{name}.tsv"), table)


def normalise_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return ``table`` with the values and dtypes that ``read_table`` gives for its file."""
    buffer = BytesIO()
    _write_tsv(buffer, table)
    buffer.seek(0)
    return read_table(buffer)


def _write_tsv(target: Path | BytesIO, table: pd.DataFrame) -> None:
    table = table.infer_objects()
    if "prediction" in table:
        exact = [name for name in table if name == "prediction" or name.startswith("probability_")]
        table = table.astype(dict.fromkeys(exact, object))  # float_format skips object columns.
    table.to_csv(
        target, sep="\t", index=False, float_format="%.10g", lineterminator="\n", compression=None
    )


def read_table(path: StrPath | BytesIO) -> pd.DataFrame:
    """Read a table. An empty cell is NaN in a numeric column and "" in a text column."""
    table = pd.read_csv(
        path,
        sep="\t",
        dtype=dict.fromkeys(TEXT_COLUMNS, str),
        keep_default_na=False,
        na_values="",
        float_precision="round_trip",
    )
    return table.fillna(dict.fromkeys(table.columns.intersection(TEXT_COLUMNS), ""))


def read_tables(*paths: StrPath) -> dict[str, pd.DataFrame]:
    """Read every table except ``predictions``, by name. A path is a table or a directory of them.

    In a directory that has a manifest, files that it does not list are the user's, and are skipped.
    """
    files = [file for path in map(Path, paths) for file in _list_tables(path)]
    return {file.stem: read_table(file) for file in files if file.stem != "predictions"}


def _list_tables(path: Path) -> list[Path]:
    if path.suffix == ".tsv" and not path.is_dir():
        return [path]
    manifest = read_manifest(path)
    return [
        file for file in sorted(path.glob("*.tsv")) if manifest is None or file.name in manifest
    ]

"""Outer folds that the user supplies as a table, checked against the cohort's patients."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from selectbench.arrays import Ints, Labels
from selectbench.cohort.table import Table, extract_labels, read_table
from selectbench.config.data import TableConfig
from selectbench.config.split import MAX_OUTER_SPLITS, SplitConfig
from selectbench.errors import InputError, format_list

_COLUMNS = ("id", "fold", "repeat")


@dataclass(frozen=True, eq=False)
class GivenFolds:
    """``table`` has the columns ``id``, and ``fold`` and ``repeat`` as ordered categories."""

    source: str
    table: pd.DataFrame

    @property
    def split_count(self) -> int:
        return len(self.table.drop_duplicates(["repeat", "fold"]))

    def assign_rows(self, ids: Labels) -> list[Ints]:
        """Return, for each repeat in order, the fold index of each row of ``ids``."""
        row_counts, assignments = pd.Series(ids).value_counts(), []
        has_repeats = self.table["repeat"].nunique() > 1
        for repeat, rows in self.table.groupby("repeat", observed=True):
            location = f"split: {self.source}" + (f", repeat {repeat}" if has_repeats else "")
            _check_repeat(rows, row_counts, location)
            fold_by_id = rows.drop_duplicates("id").set_index("id")["fold"].cat.codes
            assignments.append(np.unique(fold_by_id.loc[ids], return_inverse=True)[1])
        return assignments


def read_given_folds(config: SplitConfig) -> GivenFolds:
    assert config.path is not None
    table = read_table([TableConfig(path=config.path)], None, "folds DataFrame")
    columns = {name.casefold() for name in table.sheet_by_column}
    if missing_columns := [name for name in _COLUMNS[:2] if name not in columns]:
        raise InputError(
            f"split: {table.source} has no column {format_list(missing_columns)}. It needs 'id', "
            f"'fold' and optionally 'repeat', and has {format_list(table.sheet_by_column)}."
        )
    labels = {name: _read_labels(table, name) for name in _COLUMNS if name in columns}
    frame = pd.DataFrame({"repeat": "1"} | labels)
    folds = GivenFolds(
        table.source, frame.assign(**{key: _sort_labels(frame[key]) for key in _COLUMNS[1:]})
    )
    if folds.split_count > MAX_OUTER_SPLITS:
        raise InputError(
            f"split: a study has at most {MAX_OUTER_SPLITS:,} outer splits, but {table.source} "
            f"has {folds.split_count:,}. Check its columns 'fold' and 'repeat'."
        )
    return folds


def _read_labels(table: Table, name: str) -> Labels:
    sheet, column = table.find_column(name, "split.path")
    labels = extract_labels(sheet, column, None)
    if (is_missing := labels == "").any():
        raise InputError(
            f"split: {table.source} has no {name} in {sheet.format_rows(is_missing)}. "
            "Fill these cells."
        )
    return labels


def _sort_labels(labels: pd.Series) -> pd.Categorical:
    """Order labels by value if all are numbers, so that 10 follows 9, and otherwise as text."""
    numbers = pd.to_numeric(labels, errors="coerce")
    return pd.Categorical(numbers if numbers.notna().all() else labels, ordered=True)


def _check_repeat(rows: pd.DataFrame, row_counts: pd.Series, location: str) -> None:
    """Check that ``rows`` put each patient of ``row_counts``, and no other, in exactly one fold."""
    folds = rows.groupby("id", sort=False)["fold"].agg(["size", "nunique"])
    if len(ids := folds.index[folds["nunique"] > 1]):
        raise InputError(
            f"{location}: the IDs {format_list(ids)} are in more than one fold, so these patients "
            "would be in both the training and the test rows. Give each patient one fold, and "
            "number repeats in a column 'repeat'."
        )
    if len(ids := folds.index.difference(row_counts.index, sort=False)):
        raise InputError(
            f"{location}: the IDs {format_list(ids)} are unknown: they are not among the analysed "
            f"patients, whose IDs include {format_list(row_counts.index[:3])}. Check data.id, and "
            "remove the rows of patients whom a filter or a missing outcome drops."
        )
    if len(ids := row_counts.index.difference(folds.index, sort=False)):
        raise InputError(
            f"{location}: the IDs {format_list(ids)} are missing. Give every patient a fold, or "
            "drop these patients with data.where."
        )
    if len(ids := folds.index[folds["size"] > row_counts[folds.index]]):
        raise InputError(
            f"{location}: the IDs {format_list(ids)} are repeated. List each patient once per "
            "repeat."
        )
    if rows["fold"].nunique() < 2:
        raise InputError(f"{location}: there is one fold, and at least 2 are needed.")

"""A table of patients made of one or more sheets: IDs and row filters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from selectbench.arrays import Bools, Labels
from selectbench.cohort.joins import join_tables
from selectbench.cohort.patterns import extract_matches
from selectbench.config.data import ColumnConfig, Condition, TableConfig
from selectbench.errors import InputError, format_list
from selectbench.readers.cells import MISSING_MARKERS, matches_level
from selectbench.readers.column_names import expand_patterns, match_column_names, resolve_name
from selectbench.readers.files import read_sheet
from selectbench.readers.numbers import parse_numeric_column
from selectbench.readers.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Table:
    """Sheets with aligned rows and disjoint column names.

    Attributes
    ----------
    ids : each row's patient ID, or ``""`` if it is missing. None if no ID was declared.
    id_columns : the columns that ``ids`` were read from.
    flow : the label of each filtering step so far, and the row count after it.
    unmatched : by source, the IDs that a join dropped.
    """

    sheets: tuple[Sheet, ...]
    ids: Labels | None = None
    id_columns: tuple[str, ...] = ()
    flow: tuple[tuple[str, int], ...] = ()
    unmatched: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.sheets[0])

    @property
    def source(self) -> str:
        return " + ".join(sheet.source for sheet in self.sheets)

    @cached_property
    def sheet_by_column(self) -> dict[str, Sheet]:
        return {name: sheet for sheet in self.sheets for name in sheet.columns}

    def find_column(self, name: str, key: str) -> tuple[Sheet, str]:
        """Return the sheet and exact name of a column. ``key`` is the config key, for messages."""
        column = resolve_name(name, self.sheet_by_column, key, self.source)
        return self.sheet_by_column[column], column

    def expand_patterns(self, patterns: Sequence[str], key: str) -> list[str]:
        return expand_patterns(patterns, self.sheet_by_column, key, self.source)

    def select_rows(self, mask: Bools, step: str) -> Self:
        """Keep the rows in ``mask``. If any row is dropped, append ``step`` to ``flow``."""
        if mask.all():
            return self
        if not mask.any():
            raise InputError(f"{self.source}: of {len(self):,} rows, none is left {step}.")
        return replace(
            self,
            sheets=tuple(sheet.take(mask) for sheet in self.sheets),
            ids=None if self.ids is None else self.ids[mask],
            flow=(*self.flow, (step, int(mask.sum()))),
        )

    def evaluate_conditions(self, where: Mapping[str, Condition]) -> Bools:
        mask = np.ones(len(self), bool)
        for name, condition in where.items():
            mask &= _evaluate_condition(*self.find_column(name, "'where'"), condition)
        return mask

    def filter_rows(self, where: Mapping[str, Condition]) -> Self:
        step = f"after the filter on {', '.join(where)}"
        return self.select_rows(self.evaluate_conditions(where), step)

    def with_missing(self, codes: Mapping[str, tuple[str, ...]]) -> Self:
        """Set the additional codes for a missing value, by column name or ``"*"``."""
        columns = match_column_names(set(codes) - {"*"}, self.sheet_by_column) | {"*": "*"}
        by_column = {columns[name]: codes[name] for name in codes if name in columns}
        sheets = tuple(replace(sheet, missing_codes=by_column) for sheet in self.sheets)
        return replace(self, sheets=sheets)

    def recode_cells(self, replacements: Mapping[str, Mapping[str, str]]) -> Self:
        """Replace whole cells by other text, in those columns of ``replacements`` that exist."""
        matches = match_column_names(replacements, self.sheet_by_column)
        sheets = (
            [replace(sheet, columns=dict(sheet.columns)) for sheet in self.sheets]
            if matches
            else self.sheets
        )
        for key, name in matches.items():
            columns = next(sheet.columns for sheet in sheets if name in sheet.columns)
            cells = columns[name].cast(pa.string())
            indices = pc.index_in(cells, pa.array(list(replacements[key]), pa.string()))
            new_cells = pa.array(list(replacements[key].values()), pa.string()).take(indices)
            columns[name] = pc.coalesce(new_cells, cells)
        return replace(self, sheets=tuple(sheets))

    def with_ids(self, id_config: ColumnConfig | None) -> Self:
        """Read ``ids`` from the column in ``id_config``, if there is one."""
        if id_config is None:
            return self
        name, sheet = id_config.column, self.sheets[0]
        # A transposed sheet's IDs were its header, so their column has no name to match.
        if sheet.axis == "column" and not match_column_names([name], self.sheet_by_column):
            name = next(iter(sheet.columns))
        sheet, name = self.find_column(name, "'id'")
        return replace(self, ids=extract_labels(sheet, name, id_config), id_columns=(name,))

    def get_patient_ids(self) -> Labels:
        """Return the declared IDs, or else each row's number among the data rows, from 1."""
        if self.ids is None:
            return (self.sheets[0].positions + 1).astype(str).astype(object)
        if (is_missing := self.ids == "").any():
            raise InputError(
                f"{self.source}: no ID in {self.sheets[0].format_rows(is_missing)}. Fill these "
                "cells, or remove 'id' if every row is a different patient."
            )
        return self.ids


def read_table(
    configs: Sequence[TableConfig], id_config: ColumnConfig | None, frame_name: str = "DataFrame"
) -> Table:
    """Read each table, apply its own filter, and join the tables on their IDs.

    ``frame_name`` names a DataFrame in messages. It is numbered if there are several tables.
    """
    tables = []
    for number, config in enumerate(configs, start=1):
        sheet = read_sheet(config, f"{frame_name} {number}" if len(configs) > 1 else frame_name)
        table = make_table(sheet, config.id or id_config, config.where)
        for name in config.recode:
            table.find_column(name, "'recode'")
        tables.append(table.recode_cells(config.recode))
    if configs[0].optional:
        raise InputError(
            f"{tables[0].source}: the first table defines the patients, so it cannot be "
            "'optional'. List the table with the outcome first."
        )
    return join_tables(tables, [config.optional for config in configs])


def make_table(
    sheet: Sheet, id_config: ColumnConfig | None, where: Mapping[str, Condition] | None = None
) -> Table:
    table = Table((sheet,), flow=(("read", len(sheet)),))
    return table.filter_rows(where or {}).with_ids(id_config)


def extract_labels(sheet: Sheet, name: str, config: ColumnConfig | None = None) -> Labels:
    """Return a column's cells after ``config``'s pattern and replacements; ``""`` if missing."""
    cells = sheet.get_text_array(name)
    is_missing = pc.is_in(pc.utf8_lower(cells), pa.array(sorted(MISSING_MARKERS)))
    labels = pc.if_else(is_missing, "", cells).to_numpy(zero_copy_only=False)
    if config is None or (config.pattern is None and not config.replace):
        return labels
    codes, texts = pd.factorize(labels)
    extracted = texts
    if config.pattern is not None:
        matches = extract_matches(
            config.pattern, texts.tolist(), f"{sheet.source}, column {name!r}"
        )
        extracted = np.array([match or "" for match in matches], object)
    if (is_unmatched := ((extracted == "") & (texts != ""))[codes]).any():
        raise InputError(
            f"{sheet.source}: the pattern {config.pattern!r} finds nothing in column {name!r} for "
            f"{sheet.format_cells(name, is_unmatched)}. Widen the pattern, or leave the rows out "
            "with 'where'."
        )
    translation = str.maketrans(config.replace)
    return np.array([text.translate(translation) for text in extracted], object)[codes]


def _evaluate_condition(sheet: Sheet, name: str, condition: Condition) -> Bools:
    mask = np.ones(len(sheet), bool)
    if condition.matches is not None:
        codes, texts = pd.factorize(sheet.get_text(name))
        matches = extract_matches(
            condition.matches, texts.tolist(), f"{sheet.source}, column {name!r}"
        )
        mask &= np.array([match is not None for match in matches], bool)[codes]
    if condition.excluded:
        mask &= ~_match_values(sheet, name, condition.excluded)
    if condition.included is not None:
        mask &= _match_values(sheet, name, condition.included)
    for bound, compare in ((condition.min, np.greater_equal), (condition.max, np.less_equal)):
        if isinstance(bound, date):
            mask &= compare(_parse_dates(sheet, name), np.datetime64(bound))
        elif bound is not None:
            mask &= compare(parse_numeric_column(sheet, name), bound)
    return mask


def _match_values(sheet: Sheet, name: str, values: Sequence[str]) -> Bools:
    """Mark the rows that match one of ``values``, each of which must occur in the column."""
    codes, texts = pd.factorize(sheet.get_text(name))
    is_matched = np.zeros(len(texts), bool)
    for value in values:
        if not any(matches := [matches_level(value, text) for text in texts]):
            raise InputError(
                f"{sheet.source}: 'where' names {value!r}, which column {name!r} does not hold. "
                f"It has {format_list(texts, 12)}."
            )
        is_matched |= matches
    return is_matched[codes]


def _parse_dates(sheet: Sheet, name: str) -> Labels:
    """Parse ISO 8601 dates only, because formats such as 01/02/2024 are ambiguous."""
    codes, texts = sheet.factorise(name)
    parsed = pd.to_datetime([text[:10] for text in texts], format="%Y-%m-%d", errors="coerce")
    dates = np.append(parsed.to_numpy("datetime64[D]"), np.datetime64("NaT", "D"))[codes]
    if (is_invalid := np.isnat(dates) & (codes >= 0)).any():
        raise InputError(
            f"{sheet.source}: 'where' compares {name!r} with a date, but it has "
            f"{sheet.format_cells(name, is_invalid)}. Save its dates as 2024-01-31."
        )
    return dates

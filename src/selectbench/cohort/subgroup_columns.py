"""The columns by whose levels performance is reported. Reading one does not change its role."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from selectbench.arrays import Labels
from selectbench.cohort.table import Table
from selectbench.cohort.type_inference import make_factor
from selectbench.errors import InputError
from selectbench.readers.column_names import match_column_names

MAX_SUBGROUP_LEVELS = 20


def read_subgroups(
    table: Table, names: Sequence[str], outcome_columns: Collection[str]
) -> pd.DataFrame | None:
    """Return ``Patients.subgroups`` of the main table."""
    columns = [table.find_column(name, "'subgroups'")[1] for name in names]
    for name in match_column_names(outcome_columns, table.sheet_by_column).values():
        if name in columns:
            raise InputError(f"subgroups: {name!r} is a column of the outcome. Remove it.")
    subgroups = {name: _read_levels(table, name) for name in columns}
    return pd.DataFrame(subgroups) if subgroups else None


def read_external_subgroups(
    table: Table, predictors: pd.DataFrame, main_subgroups: pd.DataFrame | None
) -> pd.DataFrame | None:
    """Return those columns of ``main_subgroups`` that ``table`` has, with the same spellings."""
    if main_subgroups is None:
        return None
    subgroups = {}
    for name, column in match_column_names(main_subgroups, table.sheet_by_column).items():
        if name in predictors and isinstance(predictors[name].dtype, pd.CategoricalDtype):
            subgroups[name] = _to_labels(pd.Categorical(predictors[name]))
        else:
            subgroups[name] = _read_levels(table, column, set(main_subgroups[name]) - {""})
    return pd.DataFrame(subgroups) if subgroups else None


def _read_levels(table: Table, name: str, known_levels: Iterable[str] = ()) -> Labels:
    sheet = table.sheet_by_column[name]
    factor = make_factor(*sheet.factorise(name), known_levels)
    level_count = len(factor.remove_unused_categories().categories)
    if level_count > MAX_SUBGROUP_LEVELS:
        raise InputError(
            f"{sheet.source}: 'subgroups' names {name!r}, which has {level_count:,} distinct "
            f"values, and the limit is {MAX_SUBGROUP_LEVELS}. Add a column of bands, such as "
            "'under 65' and '65 or over', and name that."
        )
    return _to_labels(factor)


def _to_labels(factor: pd.Categorical) -> Labels:
    return np.array([*factor.categories, ""], object)[factor.codes]

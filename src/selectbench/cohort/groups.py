"""Assignment of variables to groups."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from selectbench.cohort.non_predictors import get_radiomics_families
from selectbench.cohort.table import Table
from selectbench.config.data import FrameSource, TableConfig
from selectbench.errors import InputError, format_list
from selectbench.readers.column_names import match_column_names
from selectbench.readers.files import read_sheet

PatternsByGroup = Mapping[str, Sequence[str]]


def read_groups(
    config: PatternsByGroup | Path | FrameSource | None, table: Table, variables: Collection[str]
) -> dict[str, str]:
    """Return the group of each variable that has one. The default is its PyRadiomics family."""
    if config is None:
        return get_radiomics_families(variables)
    if isinstance(config, Mapping):
        pairs = _expand_group_patterns(config, table)
    else:
        pairs = _read_group_table(config, table)
    groups: dict[str, str] = {}
    for name, group in pairs:
        if name in variables and groups.setdefault(name, group) != group:
            raise InputError(
                f"groups: {name!r} is in both {groups[name]!r} and {group!r}. Keep it in one."
            )
    return {name: groups[name] for name in variables if name in groups}


def _expand_group_patterns(config: PatternsByGroup, table: Table) -> list[tuple[str, str]]:
    """Return (variable, group) pairs. A literal name takes precedence over any group's glob."""
    all_patterns = (pattern for patterns in config.values() for pattern in patterns)
    literal_matches = match_column_names(all_patterns, table.sheet_by_column)
    listed_names = set(literal_matches.values())
    pairs = []
    for group, patterns in config.items():
        globs = [pattern for pattern in patterns if pattern not in literal_matches]
        glob_matches = table.expand_patterns(globs, f"group {group!r}")
        pairs += [(literal_matches[name], group) for name in patterns if name in literal_matches]
        pairs += [(name, group) for name in glob_matches if name not in listed_names]
    return pairs


def _read_group_table(path: Path | FrameSource, table: Table) -> list[tuple[str, str]]:
    """Read (variable, group) pairs from two columns, in either order. The header is optional."""
    sheet = read_sheet(TableConfig(path=path), "groups DataFrame")
    headers = [name for name in sheet.columns if name not in sheet.dropped]
    if len(headers) == 1:  # The variables are in the index.
        headers = list(sheet.columns)
    columns = [np.append(name, sheet.get_text(name)) for name in headers]
    if len(columns) != 2:
        raise InputError(
            f"{sheet.source}: 'groups' needs 2 columns, variable and group, got {len(columns)}."
        )
    names, groups = sorted(
        columns, key=lambda cells: -len(match_column_names(cells, table.sheet_by_column))
    )
    matches = match_column_names(names, table.sheet_by_column)
    if not matches:
        raise InputError(
            f"{sheet.source}: it lists no column of {table.source}: {format_list(names)}."
        )
    pairs = zip(names.tolist(), groups.tolist(), strict=True)
    return [(matches[name], group) for name, group in pairs if name in matches and group]

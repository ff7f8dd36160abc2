"""Resolution of names that occur more than once in a header or among features in rows."""

from collections import Counter
from collections.abc import Collection, Sequence

import pyarrow as pa

from selectbench.arrays import Ints
from selectbench.errors import InputError, format_list


def number_duplicates(names: Sequence[str]) -> list[str]:
    """Return unique names: the occurrences of ``a`` become ``a``, ``a (2)``, ``a (3)``."""
    reserved_names, unique_names = set(names), []
    counts: Counter[str] = Counter()
    for name in names:
        counts[name] += 1
        while counts[name] > 1 and f"{name} ({counts[name]})" in reserved_names:
            counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return unique_names


def resolve_duplicate_columns(
    source: str,
    names: Sequence[str],
    columns: Sequence[pa.Array],
    renamed: Collection[str] = (),
    rows: Ints | None = None,
) -> tuple[dict[str, pa.Array], tuple[str, ...]]:
    """Return ``columns`` by name, without exact copies under the same name, and a note on those.

    Different columns under one name raise ``InputError``, unless their numbered names are in
    ``renamed``, the keys of the config's ``rename``. Only ``rows`` are compared, by default all.
    """
    columns_by_name = dict(zip(names, columns, strict=True))
    if len(columns_by_name) == len(names):
        return columns_by_name, ()
    columns_by_name, copies, conflicts = {}, [], {}
    for name, unique_name, cells in zip(names, number_duplicates(names), columns, strict=True):
        if unique_name == name or unique_name in renamed:
            columns_by_name[unique_name] = cells
        elif _are_equal(cells, columns_by_name[name], rows):
            copies.append(name)
        else:
            conflicts[unique_name] = name
    if conflicts:
        example = next(iter(conflicts))
        raise InputError(
            f"{source}: duplicate column names: {format_list(dict.fromkeys(conflicts.values()))}, "
            "with different values. Give each its own name in the file, or beside its 'path' with "
            f"rename: {{{example!r}: NEW_NAME}}"
        )
    note = f"{source}: read one copy of the identical columns {format_list(dict.fromkeys(copies))}."
    return columns_by_name, (note,) if copies else ()


def _are_equal(left: pa.Array, right: pa.Array, rows: Ints | None) -> bool:
    return left.equals(right) if rows is None else left.take(rows).equals(right.take(rows))

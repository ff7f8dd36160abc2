"""Resolution of the column names and glob patterns in a config.

``key`` is the config key that holds a name, and ``source`` names the table, both for messages.
"""

import fnmatch
import re
from collections import Counter
from collections.abc import Collection, Iterable

from selectbench.errors import InputError, format_list, suggest_name


def normalise_name(text: str) -> str:
    """Return ``text`` case-folded, with runs of whitespace collapsed."""
    return " ".join(text.split()).casefold()


def match_column_names(requested_names: Iterable[str], names: Collection[str]) -> dict[str, str]:
    """Map each requested name to its exact match, or else to its unique normalised match.

    Requested names with neither are omitted.
    """
    requested, available = dict.fromkeys(requested_names), set(names)
    if available.issuperset(requested):
        return {name: name for name in requested}
    candidates = [name for name in names if name not in requested]
    counts = Counter(map(normalise_name, candidates))
    by_key = {key: name for name in candidates if counts[key := normalise_name(name)] == 1}
    matches = {
        name: name if name in available else by_key.get(normalise_name(name)) for name in requested
    }
    return {name: match for name, match in matches.items() if match is not None}


def resolve_name(name: str, names: Collection[str], key: str, source: str) -> str:
    """Return the element of ``names`` that matches ``name``, or raise ``InputError``."""
    if matches := match_column_names([name], names):
        return matches[name]
    raise InputError(
        f"{source}: {key} names {name!r}, which is not a column. {suggest_name(name, names)}"
    )


def expand_patterns(
    patterns: Iterable[str], names: Collection[str], key: str, source: str
) -> list[str]:
    """Return the columns that match names or globs. A column's name is never treated as a glob."""
    patterns = list(patterns)
    literal_matches = match_column_names(patterns, names)
    matched = list(literal_matches.values())
    for pattern in patterns:
        if pattern in literal_matches:
            continue
        if "*" not in pattern and "?" not in pattern:
            resolve_name(pattern, names, key, source)
        regex = fnmatch.translate(pattern)
        matches = list(filter(re.compile(regex).match, names))
        matches = matches or list(filter(re.compile(regex, re.IGNORECASE).match, names))
        if not matches:
            raise InputError(
                f"{source}: {key} has {pattern!r}, which matches no column. Correct or remove it. "
                f"The columns are {format_list(names)}."
            )
        matched += matches
    return list(dict.fromkeys(matched))

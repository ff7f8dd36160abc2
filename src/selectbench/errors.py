"""The error that a user can act on, and the formatting that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """An error in the config or the data. It is shown without a traceback."""


def suggest_name(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that offers the closest valid name, or else lists the valid names."""
    choices = list(valid_names)
    by_casefold = {choice.casefold(): choice for choice in choices}
    if closest := get_close_matches(name.casefold(), by_casefold, n=1):
        return f"Did you mean {by_casefold[closest[0]]!r}?"
    return f"Choose from {format_list(choices, 20)}."


def format_list(items: Iterable[object], max_items: int = 8) -> str:
    """Quote the first ``max_items`` items, and count the others."""
    quoted = [repr(str(item)) for item in items]
    remainder = f" and {len(quoted) - max_items:,} more" if len(quoted) > max_items else ""
    return ", ".join(quoted[:max_items]) + remainder

"""Formatting of numbers, intervals and lists for the report."""

import math
from collections.abc import Iterable
from typing import NamedTuple

NA = "NA"
_MINUS = "\N{MINUS SIGN}"


def format_number(value: float, decimals: int = 3) -> str:
    if math.isnan(value):
        return NA
    if math.isinf(value):
        return "∞" if value > 0 else f"{_MINUS}∞"
    return format(value, ".2e" if abs(value) >= 1e9 else f"z,.{decimals}f").replace("-", _MINUS)


def count_decimals(value: float, significant_digits: int) -> int:
    """Return the number of decimals that shows ``significant_digits`` digits of ``value``."""
    magnitude = math.floor(math.log10(abs(value))) if math.isfinite(value) and value else 0
    return max(0, significant_digits - 1 - magnitude)


def format_significant(value: float) -> str:
    """Format ``value`` to three significant digits, for values in the data's own units."""
    if 0 < abs(value) < 1e-4:
        return f"{value:.2e}".replace("-", _MINUS)
    return format_number(value, count_decimals(value, 3) if value else 0)


class Estimate(NamedTuple):
    """A value with its 95% interval. Missing fields are NaN."""

    value: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    decimals: int = 3

    def __str__(self) -> str:
        return self.value_text + (f" (95% CI {self.interval_text})" if self.has_interval else "")

    @property
    def is_defined(self) -> bool:
        return not math.isnan(self.value)

    @property
    def has_interval(self) -> bool:
        return not (math.isnan(self.lower) or math.isnan(self.upper))

    @property
    def value_text(self) -> str:
        return format_number(self.value, self.decimals)

    @property
    def interval_text(self) -> str:
        bounds = (format_number(bound, self.decimals) for bound in (self.lower, self.upper))
        return " to ".join(bounds) if self.has_interval else ""


def format_p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else format_number(p)


def format_percent(fraction: float) -> str:
    """Format as a whole percentage. Only exactly 0 gives 0%, and only exactly 1 gives 100%."""
    if math.isnan(fraction):
        return NA
    if 0 < fraction < 0.01:
        return "<1%"
    return ">99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_series(items: Iterable[str], max_items: int = 12) -> str:
    """Join as "a, b and c". Two or more items beyond ``max_items`` are replaced by their count."""
    parts = list(items)
    if len(parts) > max_items + 1:
        parts[max_items:] = [f"{len(parts) - max_items:,} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def add_full_stop(text: str) -> str:
    """End ``text`` with a full stop. It is not capitalised, since it may start with a name."""
    return text if not text or text.endswith((".", "?", "!")) else f"{text}."


def join_sentences(*sentences: str) -> str:
    """Join the non-empty ``sentences`` with spaces."""
    return " ".join(filter(None, sentences))

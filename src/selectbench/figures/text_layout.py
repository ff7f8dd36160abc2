"""Escape, truncate, measure and wrap the text of figures."""

import re
from collections.abc import Iterable

from selectbench.figures.fonts import get_advance_width
from selectbench.layout import METRICS

FONT_SIZE = 7.5
"""The default font size, in points."""

SMALL_FONT_SIZE = 6.5
MAX_LABEL_LENGTH = 72


def format_label(text: object, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Return ``text`` as one line of at most ``max_length`` characters, truncated in the middle.

    A character without a glyph is replaced by its code point, so that names stay distinct.
    """
    line = "".join(
        char
        if char.isprintable() and get_advance_width(char) is not None
        else f"<U+{ord(char):04X}>"
        for char in " ".join(str(text).split())
    )
    half_length = (max_length - 1) // 2
    return line if len(line) <= max_length else f"{line[:half_length]}…{line[-half_length:]}"


def measure_width(lines: Iterable[str], font_size: float = FONT_SIZE) -> float:
    """Return the width of the widest of ``lines``, in inches."""
    widths_in_ems = (sum(get_advance_width(char) or 0 for char in line) for line in lines)
    return 1.03 * max(widths_in_ems, default=0) * font_size / 72


def wrap_text(text: str, max_width: float, font_size: float = FONT_SIZE) -> str:
    """Wrap each line of ``text`` to ``max_width`` inches, at word boundaries where possible."""
    return "\n".join(
        wrapped for line in text.split("\n") for wrapped in _wrap_line(line, max_width, font_size)
    )


def _wrap_line(line: str, max_width: float, font_size: float) -> list[str]:
    lines = [""]
    for word in re.split(r"(?<=[ _./-])", line):
        tokens = [word] if measure_width([word], font_size) <= max_width else list(word)
        for token in tokens:
            if lines[-1] and measure_width([lines[-1] + token.rstrip()], font_size) > max_width:
                lines.append("")
            lines[-1] += token
    return [wrapped.rstrip() for wrapped in lines]


def get_metric_label(metric: str) -> str:
    return "False discovery rate" if metric == "fdr" else METRICS[metric].label


def format_p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"

"""Matching of a config's regular expression, with a timeout against backtracking."""

import time
from collections.abc import Sequence

from selectbench.errors import InputError

TIMEOUT_SECONDS = 2.0
_SECONDS_PER_TEXT = 2e-5


def extract_matches(pattern: str, texts: Sequence[str], location: str) -> list[str | None]:
    """Return the first group of ``pattern``, or else its match, in each text; None if absent."""
    import regex  # Few configs have a pattern.

    compiled = regex.compile(pattern)
    group = min(compiled.groups, 1)
    timeout = TIMEOUT_SECONDS + _SECONDS_PER_TEXT * len(texts)
    deadline = time.process_time() + timeout
    try:
        matches = (
            compiled.search(text, timeout=max(deadline - time.process_time(), 1e-6))
            for text in texts
        )
        return [match[group] if match else None for match in matches]
    except TimeoutError as error:
        raise InputError(
            f"{location}: the pattern {pattern!r} exceeded the limit of {timeout:.0f} seconds. "
            "Remove nested repetition, such as (a+)+, from it."
        ) from error

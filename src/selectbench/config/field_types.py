"""Annotated field types of the ``data`` section: sources, text and patterns."""

import math
import re
import sys
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationInfo,
)

from selectbench.config.section import Section

if TYPE_CHECKING:
    import pandas as pd

MAX_PATTERN_LENGTH = 500
MAX_PATTERN_REPEATS = 100_000


class FrameSource:
    """A DataFrame in place of a path. It prints and serialises as a placeholder, never as data."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame

    def __repr__(self) -> str:
        return "<DataFrame>"


def is_frame(value: Any) -> bool:
    # A DataFrame can exist only if pandas is already imported.
    return isinstance(value, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def _validate_source(value: Any, info: ValidationInfo) -> Path | FrameSource:
    """Wrap a DataFrame, or resolve a path against the directory in the validation context."""
    if isinstance(value, FrameSource):
        return value
    if is_frame(value):
        return FrameSource(value)
    if not isinstance(value, str | PathLike):
        raise ValueError(f"expected a path or a pandas DataFrame, got {type(value).__name__}.")
    base_directory = Path((info.context or {}).get("directory", "."))
    return (base_directory / Path(value).expanduser()).absolute()


def _serialise_source(source: Path | FrameSource, info: SerializationInfo) -> Any:
    return source if isinstance(source, Path) and not info.mode_is_json() else str(source)


def to_text(value: Any) -> Any:
    """Convert a scalar to text. YAML parses a bare yes as a boolean, and 2020-01-31 as a date."""
    return value if value is None or isinstance(value, dict | list | tuple) else str(value)


def to_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def make_shorthand(key: str) -> Callable[[Any], Any]:
    """Return a validator that expands a bare value to ``{key: value}``."""
    return lambda value: value if isinstance(value, dict | Section) else {key: value}


Source = Annotated[
    Path | FrameSource, PlainValidator(_validate_source), PlainSerializer(_serialise_source)
]
Text = Annotated[str, BeforeValidator(to_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(to_list)]


def _check_pattern(pattern: str) -> str:
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ValueError(f"its length must be <= {MAX_PATTERN_LENGTH}, got {len(pattern):,}.")
    # The regex package unrolls counted repeats when it compiles a pattern.
    if (
        math.prod(int(count) or 1 for count in re.findall(r"\{(\d+)", pattern))
        > MAX_PATTERN_REPEATS
    ):
        raise ValueError(f"the product of its repeat counts must be <= {MAX_PATTERN_REPEATS:,}.")
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression: {error}.") from error
    return pattern


Pattern = Annotated[str, AfterValidator(_check_pattern)]

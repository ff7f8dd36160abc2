"""The config of one table: its source, read options, ID column and row filter."""

import codecs
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from selectbench.config.expansion import is_glob, label_files, match_files
from selectbench.config.field_types import (
    Pattern,
    Source,
    Text,
    Texts,
    make_shorthand,
    to_list,
)
from selectbench.config.section import Section


class ColumnConfig(Section):
    """A column, or the part of its cells that ``pattern`` matches. ``replace`` applies last."""

    column: Text
    pattern: Pattern | None = None
    replace: dict[
        Annotated[str, Field(min_length=1, max_length=1)], Annotated[str, Field(max_length=1)]
    ] = {}


class Condition(Section):
    """A row filter on one column. Both bounds are inclusive."""

    included: Texts | None = Field(None, alias="in")
    excluded: Texts = Field((), alias="not")
    min: float | date | None = None
    max: float | date | None = None
    matches: Pattern | None = None

    @model_validator(mode="after")
    def _check_bound_types(self) -> Self:
        if None not in (self.min, self.max) and type(self.min) is not type(self.max):
            raise ValueError(
                f"'min' and 'max' must have the same type, got {self.min} and {self.max}."
            )
        return self


ColumnKey = Annotated[ColumnConfig, BeforeValidator(make_shorthand("column"))]
Where = dict[Text, Annotated[Condition, BeforeValidator(make_shorthand("in"))]]


class ReadOptions(Section):
    """Options that override the detection of a file's format."""

    sheet: Text | None = None
    header: PositiveInt | None = None
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    transpose: bool = False

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            codecs.lookup(encoding or "utf-8")
        except LookupError as error:
            raise ValueError(f"{error}. Try 'utf-8', 'cp1252' or 'utf-16'.") from error
        return encoding


class TableConfig(ReadOptions):
    """In a join, a patient who is not in an ``optional`` table is kept, with missing values."""

    path: Source
    id: ColumnKey | None = None
    where: Where = {}
    rename: dict[Text, Text] = {}
    recode: dict[Text, dict[Text, Text]] = {}
    optional: bool = False

    @property
    def source_name(self) -> str:
        """The file's name, or the placeholder of a DataFrame."""
        return self.path.name if isinstance(self.path, Path) else str(self.path)


Table = Annotated[TableConfig, BeforeValidator(make_shorthand("path"))]
Tables = Annotated[tuple[Table, ...], BeforeValidator(to_list)]


def _label_tables(value: Any, info: ValidationInfo) -> Any:
    """Expand a glob or a list to a mapping. Files are labelled by name, and others by number."""
    if isinstance(value, dict):
        return value
    directory = Path((info.context or {}).get("directory", "."))
    source = str(value) if isinstance(value, PathLike) else value
    if is_glob(source) and not (directory / source).exists():
        return match_files(source, directory, "the glob")
    items = to_list(value)
    if items and all(isinstance(item, str | PathLike) for item in items):
        return label_files(map(str, items), "the list")
    return {str(number): item for number, item in enumerate(items, start=1)}


def _label_readings(value: Any, info: ValidationInfo) -> Any:
    """Accept the keys of one table too. In a stack, the label ``path`` is therefore reserved."""
    if isinstance(value, dict) and value.keys() == {"stack"}:
        value = value["stack"]
    elif isinstance(value, dict) and "path" in value:
        value = [value]
    return _label_tables(value, info)


Stack = Annotated[dict[Text, Tables], BeforeValidator(_label_tables)]
"""Tables with the same columns, by label. The tables of one label are joined first."""

Readings = Annotated[dict[Text, Tables], BeforeValidator(_label_readings)]

"""The ``data`` section of a study: the source of its tables, and how to read them."""

from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    PositiveInt,
    Tag,
    model_validator,
)

from selectbench.config.field_types import (
    FrameSource,
    Source,
    Text,
    Texts,
    is_frame,
    make_shorthand,
)
from selectbench.config.outcome_config import Outcome, OutcomeConfig
from selectbench.config.section import Section
from selectbench.config.simulation_designs import ExclusiveLassoDesign, RadiomicsDesign, Simulation
from selectbench.config.table_config import (
    ColumnConfig,
    ColumnKey,
    Condition,
    Readings,
    ReadOptions,
    Stack,
    Table,
    TableConfig,
    Tables,
    Where,
)
from selectbench.errors import format_list

__all__ = [
    "ColumnConfig",
    "Condition",
    "DataConfig",
    "ExclusiveLassoDesign",
    "ExternalConfig",
    "FrameSource",
    "OutcomeConfig",
    "RadiomicsDesign",
    "ReadOptions",
    "Source",
    "TableConfig",
    "VariabilityConfig",
]


class ExternalConfig(Section):
    """An external cohort: the tables in ``path``, or else the main table's rows in ``where``."""

    path: Tables = ()
    where: Where = {}
    outcome: Outcome | None = None
    own_ids: bool = False
    confirm: Texts = ()

    @model_validator(mode="before")
    @classmethod
    def _nest_table_keys(cls, value: Any) -> Any:
        path = value.get("path") if isinstance(value, dict) else None
        if not (isinstance(path, str | PathLike | FrameSource) or is_frame(path)):
            return value
        cohort_keys = {
            key: value[key] for key in value if key in cls.model_fields and key != "path"
        }
        return cohort_keys | {"path": {key: value[key] for key in value if key not in cohort_keys}}

    @model_validator(mode="after")
    def _check_row_source(self) -> Self:
        if not self.path and not self.where:
            raise ValueError("give 'path', or 'where' to take rows from the main table.")
        return self


class VariabilityConfig(Section):
    """With none of ``repeats``, ``download`` and ``table``, the measure compares sites."""

    measure: Literal["is", "icc", "cv", "given"]
    repeats: Readings | None = None
    download: Literal["prostate_retest"] | None = None
    where: Where = {}
    reading: Text | None = None
    table: Table | None = None
    column: Text | None = None

    @property
    def compares_sites(self) -> bool:
        return not (self.repeats or self.download or self.table)

    @model_validator(mode="after")
    def _check_measure_and_source(self) -> Self:
        repeat_source_count = bool(self.repeats) + bool(self.download)
        if repeat_source_count + bool(self.table) > 1:
            raise ValueError("give only one of 'repeats', 'download' and 'table'.")
        valid_measures = ("icc", "cv") if repeat_source_count else ("is", "cv")
        if not self.table and self.measure not in valid_measures:
            source = (
                "repeated readings give"
                if repeat_source_count
                else "with no 'repeats' or 'table', use"
            )
            raise ValueError(f"{source} the measure {valid_measures[0]!r} or 'cv'.")
        if self.column and not self.table:
            raise ValueError("'column' goes with 'table'.")
        if (self.where or self.reading) and not repeat_source_count:
            raise ValueError("'where' and 'reading' go with repeated readings.")
        return self


Groups = Annotated[
    Annotated[dict[Text, Texts], Tag("lists")] | Annotated[Source, Tag("file")],
    Discriminator(lambda value: "lists" if isinstance(value, dict) else "file"),
]


class SampleConfig(Section):
    rows: int | None = Field(default=None, ge=20)
    columns: PositiveInt | None = None


class DataConfig(ReadOptions):
    """The source of a study's data. Relative paths resolve against ``context["directory"]``."""

    path: Tables = ()
    stack: Stack = {}
    absent_columns: Literal["drop", "impute"] | None = None
    builtin: str | None = None
    download: str | None = None
    simulate: Simulation | None = None
    id: ColumnKey | None = None
    outcome: Outcome | None = None
    site: ColumnKey | None = None
    where: Where = {}
    repeated_rows: Literal["first", "merge", "keep"] | None = None
    include: Texts = ()
    exclude: Texts = ()
    confirm: Texts = ()
    keep: Texts = ()
    subgroups: Texts = ()
    types: dict[Text, Literal["numeric", "categorical"]] = {}
    missing: Annotated[dict[Text, Texts], BeforeValidator(make_shorthand("*"))] = {}
    recode: dict[Text, dict[Text, Text]] = {}
    groups: Groups | None = None
    external: dict[Text, Annotated[ExternalConfig, BeforeValidator(make_shorthand("path"))]] = {}
    variability: dict[Text, VariabilityConfig | None] | None = None
    sample: SampleConfig = SampleConfig()

    @model_validator(mode="after")
    def _check_required_keys(self) -> Self:
        sources = ("path", "stack", "builtin", "download", "simulate")
        if sum(bool(getattr(self, key)) for key in sources) != 1:
            raise ValueError(f"give exactly one of {format_list(sources)}.")
        if self.has_user_tables and self.outcome is None:
            raise ValueError("'outcome' is required, such as {column: died}.")
        for tables in (self.path, *self.stack.values()):
            if len(tables) > 1 and not (self.id or all(table.id for table in tables)):
                raise ValueError(
                    "several tables are joined on an ID: give 'id'. For one table per site, use "
                    "'stack' in place of 'path'."
                )
        if self.absent_columns and not self.stack:
            raise ValueError("'absent_columns' goes with 'stack'.")
        if reserved_names := {"test", "inner", "main"} & set(self.external):
            raise ValueError(
                f"the cohort name {format_list(reserved_names)} is reserved. Choose another."
            )
        return self

    @property
    def has_user_tables(self) -> bool:
        return bool(self.path or self.stack)

    @property
    def has_sites(self) -> bool:
        """Whether the config declares sites. With no ``site``, each label of ``stack`` is one."""
        return bool(self.site or self.stack)

    @property
    def tables(self) -> tuple[TableConfig, ...]:
        """The tables of ``path``, with this section's ``ReadOptions`` as their defaults."""
        return self._apply_read_options(self.path)

    @property
    def stacked_tables(self) -> dict[str, tuple[TableConfig, ...]]:
        """The tables of ``stack``, with this section's ``ReadOptions`` as their defaults."""
        return {label: self._apply_read_options(tables) for label, tables in self.stack.items()}

    def _apply_read_options(self, tables: tuple[TableConfig, ...]) -> tuple[TableConfig, ...]:
        shared = {key: getattr(self, key) for key in ReadOptions.model_fields}
        return tuple(
            table.model_copy(update={key: getattr(table, key) or shared[key] for key in shared})
            for table in tables
        )

    @property
    def patient_id(self) -> ColumnConfig | None:
        """The default ID column of external tables and of repeated readings."""
        return self.id or next((table.id for table in chain(self.path, *self.stack.values())), None)

    def files(self) -> list[Path]:
        """Return the paths of the user's input files. DataFrames are omitted."""
        tables = [
            *chain(self.path, *self.stack.values()),
            *(table for cohort in self.external.values() for table in cohort.path),
        ]
        for source in filter(None, (self.variability or {}).values()):
            tables += filter(None, chain(*(source.repeats or {}).values(), [source.table]))
        sources = [*(table.path for table in tables), self.groups]
        return list(dict.fromkeys(source for source in sources if isinstance(source, Path)))

"""The ``outcome`` key of the ``data`` section."""

from typing import Annotated, Self

from pydantic import (
    BeforeValidator,
    PositiveFloat,
    model_validator,
)

from selectbench.config.field_types import Text, Texts, make_shorthand, to_text
from selectbench.config.section import Section


class OutcomeConfig(Section):
    """``competing`` is None if unset. If empty, every value but ``positive`` is censored."""

    column: Text | None = None
    time: Annotated[str | tuple[Text, ...] | None, BeforeValidator(to_text)] = None
    start: Text | None = None
    end: Texts = ()
    event: Text | None = None
    positive: Texts = ()
    negative: Texts = ()
    competing: Texts | None = None
    binary_at: PositiveFloat | None = None
    continuous: bool = False
    multiclass: bool = False

    @model_validator(mode="after")
    def _check_key_combination(self) -> Self:
        if (self.start is None) != (not self.end) or (self.start and self.time):
            raise ValueError("give both 'start' and 'end', in place of 'time'.")
        if (self.column is None) != self.has_time or self.has_time != bool(self.event):
            raise ValueError("give either 'column', or both 'time' and 'event'.")
        if self.binary_at and not self.has_time:
            raise ValueError("'binary_at' needs 'time' and 'event'.")
        if self.continuous and (self.has_time or self.positive):
            raise ValueError("a continuous outcome takes only 'column'.")
        if self.multiclass and (self.has_time or self.positive or self.continuous):
            raise ValueError("a multiclass outcome takes only 'column'.")
        if self.competing is not None and not self.has_time:
            raise ValueError("'competing' needs 'time' and 'event'.")
        if self.negative and not self.positive:
            raise ValueError("'negative' needs 'positive'.")
        return self

    @property
    def time_columns(self) -> tuple[str, ...]:
        return (self.time,) if isinstance(self.time, str) else self.time or ()

    @property
    def has_time(self) -> bool:
        return bool(self.time_columns or self.end)

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that the outcome is read from."""
        names = (self.column, *self.time_columns, self.start, *self.end, self.event)
        return tuple(name for name in names if name is not None)


Outcome = Annotated[OutcomeConfig, BeforeValidator(make_shorthand("column"))]

"""The ``preprocess`` section of a study."""

from typing import Self

from pydantic import Field, PositiveInt

from selectbench.config.section import Section


class PreprocessConfig(Section):
    max_missing: float = Field(default=0.5, ge=0, le=1)
    most_variable: PositiveInt | None = None
    winsorise: float | None = Field(default=0.025, ge=0, le=0.25)

    def remove_filters(self) -> Self:
        """Return the config for variables that are already selected, of which none may be lost."""
        return self.model_copy(update={"max_missing": 1.0, "most_variable": None})

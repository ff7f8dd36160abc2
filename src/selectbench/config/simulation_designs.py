"""The ``simulate`` key of the ``data`` section."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    model_validator,
)

from selectbench.config.field_types import make_shorthand
from selectbench.config.section import Section

MAX_SIMULATED_CELLS = 200_000_000


def _check_simulation_size[Design: ExclusiveLassoDesign | RadiomicsDesign](
    design: Design,
) -> Design:
    if (cell_count := design.rows * design.features * design.replicates) > MAX_SIMULATED_CELLS:
        raise ValueError(
            f"rows * features * replicates must be <= {MAX_SIMULATED_CELLS:,}, got {cell_count:,}."
        )
    return design


class ExclusiveLassoDesign(Section):
    design: Literal["exclusive_lasso"]
    scenario: Literal[1, 2, 3] = 1
    signals: Literal[5, 10, 20] = 5
    rows: int = Field(1000, ge=40)
    replicates: PositiveInt = 1
    features: ClassVar[int] = 500


class RadiomicsDesign(Section):
    design: Literal["radiomics"]
    outcome: Literal["binary", "survival"] = "binary"
    sites: int = Field(4, ge=2, le=20)
    rows: int = Field(400, ge=40)
    features: int = Field(120, ge=12)
    signals: PositiveInt = 5
    fragile: int = Field(5, ge=0)
    replicates: PositiveInt = 1

    @model_validator(mode="after")
    def _check_feature_count(self) -> Self:
        if self.signals + self.fragile > self.features:
            raise ValueError(
                f"'signals' + 'fragile' must be <= 'features', got {self.signals} + {self.fragile} "
                f"> {self.features}."
            )
        return self


Simulation = Annotated[
    ExclusiveLassoDesign | RadiomicsDesign,
    Field(discriminator="design"),
    AfterValidator(_check_simulation_size),
    BeforeValidator(make_shorthand("design")),
]

"""A published claim, as a comparison that result tables can decide."""

from typing import Literal

from pydantic import Field

from selectbench.config.section import Section


class Claim(Section):
    """The claim that ``method`` leads each of ``against`` by more than ``bar``.

    Attributes
    ----------
    data : a description of the cohort on which the claim is measured.
    studies : a study name or a glob. The claim must hold in every matching study.
    table, where, column : the result table, the row filter and the column of the compared values.
    by : the column whose values ``method`` and ``against`` are.
    bar : 0 for superiority, negative for a non-inferiority margin, positive for a minimum lead.
    """

    paper: str
    claim: str
    published: str
    data: str
    studies: str
    table: str = "comparisons"
    where: dict[str, str] = Field(default_factory=dict)
    column: str = "estimate"
    by: str = "method"
    method: str
    against: tuple[str, ...] = Field(min_length=1)
    better: Literal["higher", "lower"] = "higher"
    bar: float = 0.0

"""The protocol of a preprocessing step."""

from collections.abc import Collection
from typing import Any, ClassVar, Protocol, Self

import pandas as pd

from selectbench.config.preprocess import PreprocessConfig


class Step(Protocol):
    """A fitted transformation of variables, applied before they are encoded.

    Selection fits a step to all variables, and training fits it again to the selected ones. Each
    variable's result must be the same both times, because the ``own`` model reuses the selector's
    coefficients.

    Attributes
    ----------
    name : the step's key in a saved model.
    """

    name: ClassVar[str]

    @classmethod
    def fit(cls, predictors: pd.DataFrame, config: PreprocessConfig) -> Self | None:
        """Fit to training rows. Return None if ``config`` does not enable the step."""

    @classmethod
    def describe(cls, config: PreprocessConfig) -> str | None:
        """Return a sentence for the methods section, or None if ``config`` disables the step."""

    def transform(self, predictors: pd.DataFrame) -> pd.DataFrame:
        """Return a table with the same rows and columns, and leave ``predictors`` unchanged."""

    def select_variables(self, variables: Collection[str]) -> Self:
        """Return the step for tables that have only ``variables``."""

    def serialise(self) -> dict[str, Any]:
        """Return the fitted state as JSON values. It must hold aggregates only."""

    @classmethod
    def deserialise(cls, state: dict[str, Any]) -> Self:
        """Invert ``serialise``."""

"""The interface of a model's output for some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from selectbench.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Prediction:
    """One fit's output. Each task has a subclass, which ``Task.make_prediction`` builds.

    Attributes
    ----------
    risk : a probability, a risk score or a predicted value. Higher means higher risk.
    """

    risk: Floats

    def __len__(self) -> int:
        return len(self.risk)

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, risk=self.risk[rows])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join the rows of ``parts``. The result has the threshold or cut points of the first."""
        return replace(parts[0], risk=np.concatenate([part.risk for part in parts]))

    @property
    def levels(self) -> Ints:
        """Each row's predicted class or risk group, in [0, ``level_count``)."""
        return np.zeros(len(self), np.intp)

    @property
    def level_count(self) -> int:
        return 1

    @property
    def horizon(self) -> float:
        """The last time of the predicted curves; NaN if the task has no curves."""
        return np.nan

    def truncate(self, max_time: float) -> Self:
        """Return the curves at the times below ``max_time``, or at all times if none is below."""
        return self

    def take_horizon(self) -> Self:
        """Return the curves at the last time only."""
        return self

    def to_columns(self) -> dict[str, NDArray[Any]]:
        """Return the columns that ``selectbench predict`` writes."""
        return {"prediction": self.risk}

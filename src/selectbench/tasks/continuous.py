"""Regression on a continuous outcome."""

from typing import ClassVar, Self

import numpy as np

from selectbench.arrays import Floats, Ints
from selectbench.tasks.base import ChanceLevel, Outcome, Task
from selectbench.tasks.prediction import Prediction


class ContinuousPrediction(Prediction):
    """``risk`` is the predicted value."""


class ContinuousTask(Task):
    name = "continuous"
    loss = "squared"
    link = "identity"
    default_model = "linear"
    metrics = ("rmse", "r2")
    chance_level = ChanceLevel("r2", 0.0, "the outcome's mean")
    summary_title = "Outcome"
    information_unit = "rows"
    predicted_quantity = "value"

    def make_prediction(
        self,
        risk: Floats,
        cut_points: tuple[float, ...] = (),
        times: Floats | None = None,
        curves: Floats | None = None,
        class_labels: tuple[str, ...] = (),
    ) -> ContinuousPrediction:
        return ContinuousPrediction(risk)

    def count_information(self, row_count: int, event_count: float | None) -> tuple[int, str]:
        return row_count, "row"

    def describe_predictions(self, threshold: str, is_calibrated: bool) -> str:
        return "The models gave predicted values."


CONTINUOUS = ContinuousTask()


class ContinuousOutcome(Outcome):
    """``y`` holds floats."""

    task: ClassVar[Task] = CONTINUOUS

    @property
    def strata(self) -> Ints:
        """1 above the median. If the median is the maximum, 1 at the median."""
        median = np.median(self.y)
        return (self.y > median if median < self.y.max() else self.y >= median).astype(np.intp)

    @property
    def stratum_names(self) -> tuple[str | None, ...]:
        return ("patients in the outcome's lower half", "patients in the outcome's upper half")

    @property
    def event_count(self) -> None:
        return None

    @property
    def summary_values(self) -> Floats:
        return self.y

    def standardise(self) -> tuple[Self, float, float]:
        mean, scale = float(self.y.mean()), float(self.y.std()) or 1.0
        return type(self)((self.y - mean) / scale), mean, scale

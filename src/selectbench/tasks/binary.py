"""Binary classification."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from selectbench.arrays import Floats, Ints
from selectbench.tasks.base import ChanceLevel, Outcome, Task
from selectbench.tasks.prediction import Prediction


@dataclass(frozen=True, eq=False)
class BinaryPrediction(Prediction):
    """``risk`` is the positive class's probability. A row is positive from ``threshold``."""

    threshold: float = 0.5

    @property
    def levels(self) -> Ints:
        return (self.risk >= self.threshold).astype(np.intp)

    @property
    def level_count(self) -> int:
        return 2

    def to_columns(self) -> dict[str, NDArray[Any]]:
        return super().to_columns() | {"positive": self.levels}


class BinaryTask(Task):
    name = "binary"
    loss = "logistic"
    link = "logit"
    default_model = "logistic"
    metrics = (
        *("auc", "average_precision", "accuracy", "f1", "mcc", "sensitivity", "specificity"),
        *("brier", "calibration_slope", "calibration_intercept", "net_benefit"),
    )
    concordance_metric = "auc"
    chance_level = ChanceLevel("auc", 0.5, "chance")
    information_unit = "patients of the rarer class"
    uses_threshold = True

    def make_prediction(
        self,
        risk: Floats,
        cut_points: tuple[float, ...] = (),
        times: Floats | None = None,
        curves: Floats | None = None,
        class_labels: tuple[str, ...] = (),
    ) -> BinaryPrediction:
        return BinaryPrediction(risk, *cut_points)

    def count_information(self, row_count: int, event_count: float | None) -> tuple[int, str]:
        assert event_count is not None
        if row_count - event_count < event_count:
            return row_count - int(event_count), "non-event"
        return int(event_count), "event"

    def describe_predictions(self, threshold: str, is_calibrated: bool) -> str:
        calibration = ", recalibrated by Platt scaling of out-of-fold predictions"
        return (
            f"The models gave probabilities{calibration if is_calibrated else ''}, "
            f"and patients were called positive from {threshold}."
        )


BINARY = BinaryTask()


class BinaryOutcome(Outcome):
    """``y`` holds floats: 1 for the positive class and 0 for the negative class."""

    task: ClassVar[Task] = BINARY

    @property
    def strata(self) -> Ints:
        return self.y.astype(np.intp)

    @property
    def stratum_names(self) -> tuple[str | None, ...]:
        return ("negative patients", "positive patients")

    @property
    def stratum_titles(self) -> tuple[str, ...]:
        return ("Negative", "Positive")

    @property
    def event_count(self) -> int:
        return int(np.count_nonzero(self.y))

    def to_sklearn_target(self) -> NDArray[Any]:
        return self.y.astype(int)

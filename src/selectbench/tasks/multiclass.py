"""Classification into three or more unordered classes."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from selectbench.arrays import Bools, Floats, Ints
from selectbench.tasks.base import ChanceLevel, Outcome, Task
from selectbench.tasks.prediction import Prediction


@dataclass(frozen=True, eq=False)
class MulticlassPrediction(Prediction):
    """``risk`` holds the probability of each of ``class_labels``, with shape (rows, classes)."""

    class_labels: tuple[str, ...]

    @property
    def levels(self) -> Ints:
        return self.risk.argmax(axis=1)

    @property
    def level_count(self) -> int:
        return len(self.class_labels)

    def to_columns(self) -> dict[str, NDArray[Any]]:
        probabilities = {
            f"probability_{label}": column
            for label, column in zip(self.class_labels, self.risk.T, strict=True)
        }
        return {"prediction": np.array(self.class_labels, object)[self.levels]} | probabilities


class MulticlassTask(Task):
    name = "multiclass"
    loss = "multinomial"
    link = "softmax"
    default_model = "logistic"
    metrics = ("auc", "accuracy", "balanced_accuracy", "f1", "mcc", "log_loss", "brier")
    concordance_metric = "auc"
    chance_level = ChanceLevel("auc", 0.5, "chance")
    event_noun = "rarest-class patient"
    information_unit = "patients of the rarest class"

    def make_prediction(
        self,
        risk: Floats,
        cut_points: tuple[float, ...] = (),
        times: Floats | None = None,
        curves: Floats | None = None,
        class_labels: tuple[str, ...] = (),
    ) -> MulticlassPrediction:
        return MulticlassPrediction(risk, class_labels)

    def count_information(self, row_count: int, event_count: float | None) -> tuple[int, str]:
        assert event_count is not None
        return int(event_count), self.event_noun

    def describe_predictions(self, threshold: str, is_calibrated: bool) -> str:
        return (
            "The models gave a probability for each class, and patients were assigned to the most "
            "probable one. The AUC and F1 are unweighted means over classes, each against the rest."
        )


MULTICLASS = MulticlassTask()


@dataclass(frozen=True, eq=False)
class MulticlassOutcome(Outcome):
    """``y`` holds indices into ``labels``. A class can be absent from some rows."""

    labels: tuple[str, ...]
    task: ClassVar[Task] = MULTICLASS

    @classmethod
    def from_labels(cls, values: ArrayLike) -> Self:
        labels, y = np.unique(np.asarray(values), return_inverse=True)
        return cls(y, tuple(map(str, labels)))

    @property
    def class_labels(self) -> tuple[str, ...]:
        return self.labels

    @property
    def strata(self) -> Ints:
        return self.y.astype(np.intp)

    @property
    def stratum_names(self) -> tuple[str | None, ...]:
        return tuple(f"patients of class {label!r}" for label in self.labels)

    @property
    def stratum_titles(self) -> tuple[str, ...]:
        return self.labels

    @property
    def event_count(self) -> int:
        """The number of rows in the rarest class."""
        return int(np.bincount(self.strata, minlength=len(self.labels)).min())

    def to_event_times(self) -> tuple[Bools, Floats]:
        raise TypeError("Unordered classes have no concordance with a single score.")

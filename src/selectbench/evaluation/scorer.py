"""The interface that computes one task's metrics and curves."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from selectbench.arrays import Bools, Floats, Ints
from selectbench.tasks import Outcome, Prediction, Task


@dataclass(frozen=True, eq=False)
class HeldOutPredictions[OutcomeType: Outcome, PredictionType: Prediction]:
    """One fit's prediction for rows that it was not trained on, and their outcome.

    Attributes
    ----------
    patient_index : the index of each row's patient, which is the same in every split.
    site_index : the index of each row's site, if discrimination compares rows within a site only.
    """

    outcome: OutcomeType
    prediction: PredictionType
    patient_index: Ints
    site_index: Ints | None = None

    def __len__(self) -> int:
        return len(self.prediction)

    def take(self, rows: Ints | Bools) -> Self:
        site_index = None if self.site_index is None else self.site_index[rows]
        return type(self)(
            self.outcome.take(rows),
            self.prediction.take(rows),
            self.patient_index[rows],
            site_index,
        )

    def take_horizon(self) -> Self:
        """Return the same rows with curves at the horizon only, so that ``take`` copies less."""
        return replace(self, prediction=self.prediction.take_horizon())


class Curve(NamedTuple):
    """One split's part of a curve table: ``columns`` evaluated at the points of ``grid``."""

    grid_name: str
    grid: Floats
    columns: dict[str, Floats]


class ObservedMean(NamedTuple):
    """The mean outcome of some rows, and its confidence limits."""

    value: float
    lower: float
    upper: float


class Scorer[OutcomeType: Outcome, PredictionType: Prediction](ABC):
    """The metrics of held-out rows. Subclasses are listed in ``scorer_registry.SCORERS``.

    ``weights`` has the shape (rows, resamples), and a metric has one value per resample. NaN
    means that the metric is undefined in that resample.
    """

    tasks: ClassVar[tuple[Task, ...]]

    def __init__(self, held_out: HeldOutPredictions[OutcomeType, PredictionType]) -> None:
        self.task = held_out.outcome.task
        self.outcome = held_out.outcome
        self.prediction = held_out.prediction
        self.patient_index = held_out.patient_index
        self.site_index = held_out.site_index

    @cached_property
    def unit_weights(self) -> Floats:
        """The ``weights`` of the original sample: one column of ones."""
        return np.ones((len(self.outcome), 1))

    @cached_property
    def site_rows(self) -> list[Ints]:
        """The indices of each set of rows within which discrimination compares pairs."""
        if self.site_index is None:
            return [np.arange(len(self.outcome))]
        order = np.argsort(self.site_index, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.site_index[order])) + 1)

    @cached_property
    def pooled(self) -> Self | None:
        """The scorer that also compares rows of different sites; None without ``site_index``."""
        if self.site_index is None:
            return None
        return type(self)(HeldOutPredictions(self.outcome, self.prediction, self.patient_index))

    @property
    def prediction_columns(self) -> dict[str, NDArray[Any]]:
        """The columns of the ``predictions`` table that follow ``id``."""
        return {"prediction": self.prediction.risk.astype(float, copy=False)}

    @property
    @abstractmethod
    def sample_sizes(self) -> tuple[int, ...]:
        """The sizes of the samples that the primary metric compares."""

    @property
    @abstractmethod
    def predicted_values(self) -> Floats:
        """Each row's prediction on the scale of ``estimate_observed_mean``."""

    @abstractmethod
    def compute_primary_metric(self, weights: Floats) -> Floats:
        """Return ``task.primary_metric``."""

    @abstractmethod
    def compute_metrics(self, weights: Floats) -> dict[str, Floats]:
        """Return every metric in ``task.metrics``, by name."""

    @abstractmethod
    def get_undefined_reason(self, metric: str) -> str:
        """Return why ``metric`` is NaN under ``unit_weights``, given that it is."""

    @abstractmethod
    def compute_curves(self, training_outcome: OutcomeType) -> dict[str, Curve]:
        """Return the curves by table name. A reference curve is fitted to ``training_outcome``."""

    @abstractmethod
    def estimate_observed_mean(self, z: float) -> ObservedMean:
        """Return the mean outcome, with limits at ``z`` standard errors."""

    def compute_delong_terms(self) -> Floats | None:
        """Return one term per row, whose squares sum to DeLong's variance of the primary metric.

        Returns None if DeLong's test does not apply to the task, or if the metric is undefined.
        """
        return None

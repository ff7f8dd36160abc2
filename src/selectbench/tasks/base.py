"""The interfaces that every outcome type implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from selectbench.arrays import Bools, Floats, Ints
from selectbench.tasks.prediction import Prediction


class ChanceLevel(NamedTuple):
    """The ``value`` of ``metric`` for an uninformative prediction, and its name in the report."""

    metric: str
    value: float
    label: str


class Task(ABC):
    """The constants of one outcome type. Each subclass has one instance, in ``tasks.TASKS``.

    Attributes
    ----------
    name : as in configs, messages and saved models.
    loss, link : of the outcome's regression model, by their names in ``solver`` and ``Predictor``.
    metrics : in the order of the result tables. The first is the primary metric.
    concordance_metric : the name of the concordance between one score and the outcome.
    summary_title : the row title of ``Outcome.summary_values`` in the cohort characteristics.
    event_noun : the singular noun for what ``Outcome.event_count`` counts.
    information_unit : what ``Outcome.information`` counts.
    predicted_quantity : what calibration compares: a "risk" or a "value".
    uses_horizon, uses_threshold : whether the study keys ``horizon``, or ``threshold`` and
        ``calibrate``, apply.
    """

    name: ClassVar[str]
    loss: ClassVar[str]
    link: ClassVar[Literal["identity", "logit", "softmax", "hazard"]]
    default_model: ClassVar[str]
    metrics: ClassVar[tuple[str, ...]]
    concordance_metric: ClassVar[str] = "c_index"
    chance_level: ClassVar[ChanceLevel]
    summary_title: ClassVar[str | None] = None
    information_unit: ClassVar[str]
    event_noun: ClassVar[str] = "event"
    predicted_quantity: ClassVar[str] = "risk"
    uses_horizon: ClassVar[bool] = False
    uses_threshold: ClassVar[bool] = False

    @property
    def primary_metric(self) -> str:
        """The metric that ranks pipelines."""
        return self.metrics[0]

    @abstractmethod
    def make_prediction(
        self,
        risk: Floats,
        cut_points: tuple[float, ...] = (),
        times: Floats | None = None,
        curves: Floats | None = None,
        class_labels: tuple[str, ...] = (),
    ) -> Prediction:
        """Wrap a model's output.

        Parameters
        ----------
        cut_points : the risks between predicted classes or risk groups.
        times, curves : if ``uses_horizon``, the predicted curves, of shape (rows, times).
        class_labels : the training outcome's.
        """

    @abstractmethod
    def count_information(self, row_count: int, event_count: float | None) -> tuple[int, str]:
        """Return the count that limits precision, and the singular noun for what it counts."""

    @abstractmethod
    def describe_predictions(self, threshold: str, is_calibrated: bool) -> str:
        """Return the methods section's sentence on model output. ``threshold`` is a phrase."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)  # An unpickled task equals the registry's instance.

    def __hash__(self) -> int:
        return hash(type(self))


@dataclass(frozen=True, eq=False)
class Outcome(ABC):
    """The outcome of some rows. ``y`` has the form that the solver and scikit-survival take."""

    y: NDArray[Any]
    task: ClassVar[Task]

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, y=self.y[rows])

    @property
    @abstractmethod
    def strata(self) -> Ints:
        """Each row's stratum, from 0, for stratified splits and comparisons between sites."""

    @property
    @abstractmethod
    def stratum_names(self) -> tuple[str | None, ...]:
        """The patients of each stratum, for error messages. None marks one that may be empty."""

    @property
    def stratum_titles(self) -> tuple[str, ...]:
        """The column titles of the cohort characteristics; empty if it shows no strata."""
        return ()

    @property
    def class_labels(self) -> tuple[str, ...]:
        """The classes that each have a linear predictor; empty if the task has a single one."""
        return ()

    @property
    @abstractmethod
    def event_count(self) -> int | None:
        """The number of rows with the event; None if the outcome type has no events."""

    @property
    def effective_sample_size(self) -> int:
        """The sample size in an information criterion."""
        return len(self)

    @property
    def information(self) -> int:
        """The count that limits a model's size, in ``task.information_unit``."""
        return self.task.count_information(len(self), self.event_count)[0]

    @property
    def summary_values(self) -> Floats | None:
        """The values whose quartiles the cohort characteristics show, if any."""
        return None

    def to_sklearn_target(self) -> NDArray[Any]:
        """Return a copy of ``y`` for a plug-in estimator."""
        return self.y.copy()

    def to_event_times(self) -> tuple[Bools, Floats]:
        """Return event flags and times whose comparable pairs define the concordance.

        Row i is comparable with row j if i has an event and a lower time.
        """
        return self.y > self.y.min(), -self.y

    def standardise(self) -> tuple[Self, float, float]:
        """Return the outcome as selectors fit it, and the mean and scale that were removed."""
        return self, 0.0, 1.0

    def check_variation(self) -> None:
        """Raise ``ValueError`` if no model can be fitted to ``y``."""
        if np.ptp(self.y) == 0:
            raise ValueError("y has one class or value only, so there is nothing to select for.")

    @property
    def follow_up(self) -> float:
        """The time from which no row is at risk; infinite unless ``task.uses_horizon``."""
        return np.inf

    def make_curve_times(self, horizon: float | None) -> Floats | None:
        """Return the times at which curves are predicted; None unless ``task.uses_horizon``."""
        return None


class SupportsTasks(Protocol):
    """A component that declares the tasks that it supports."""

    @property
    def tasks(self) -> tuple[Task, ...]: ...


def find_for_task[Component: SupportsTasks](
    components: Iterable[Component], task: Task
) -> Component:
    """Return the first component that supports ``task``. There is no default component."""
    components = list(components)
    for component in components:
        if task in component.tasks:
            return component
    raise NotImplementedError(f"none of {components} supports the task {task.name!r}")

"""The time to one cause, which a competing event can preclude."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from selectbench.arrays import Bools, Floats, Ints
from selectbench.tasks.base import Task
from selectbench.tasks.survival import SurvivalOutcome, SurvivalPrediction, SurvivalTask

CENSORED, CAUSE_OF_INTEREST, COMPETING_EVENT = 0, 1, 2
"""The codes in the field ``event``."""


class CompetingRisksPrediction(SurvivalPrediction):
    """``survival`` is one minus the cumulative incidence of the cause of interest."""

    @property
    def incidence(self) -> Floats:
        return 1 - self.survival

    def _get_reported_curves(self) -> tuple[str, Floats]:
        return "risk", self.incidence


class CompetingRisksTask(SurvivalTask):
    name = "competing_risks"
    loss = "fine_gray"
    default_model = "fine_gray"
    metrics = ("c_index", "td_auc", "brier", "ibs")
    prediction_type = CompetingRisksPrediction

    def describe_predictions(self, threshold: str, is_calibrated: bool) -> str:
        return (
            "The models gave risk scores and the cumulative incidence of the event of interest, "
            "which a competing event precludes; risk groups were cut at the tertiles of the "
            "training rows' scores."
        )


COMPETING_RISKS = CompetingRisksTask()


class CompetingRisksOutcome(SurvivalOutcome):
    """``y`` is a structured array with the fields ``event``, an integer code, and ``time``."""

    task: ClassVar[Task] = COMPETING_RISKS

    @classmethod
    def from_arrays(cls, event: ArrayLike, time: ArrayLike) -> Self:
        y = np.empty(np.shape(time), dtype=[("event", np.int8), ("time", float)])
        y["event"], y["time"] = event, time
        return cls(y)

    @property
    def event(self) -> Bools:
        """Whether each row has the cause of interest."""
        return self.y["event"] == CAUSE_OF_INTEREST

    @property
    def competing_event(self) -> Bools:
        return self.y["event"] == COMPETING_EVENT

    @property
    def strata(self) -> Ints:
        """The cause of interest is highest, so that it decides for a patient with several rows."""
        return (self.competing_event + 2 * self.event).astype(np.intp)

    @property
    def stratum_names(self) -> tuple[str | None, ...]:
        return None, None, "patients with the event of interest"

    @property
    def stratum_titles(self) -> tuple[str, ...]:
        return "Censored", "Competing event", "Event"

    def to_cause_specific(self, cause: int = CAUSE_OF_INTEREST) -> SurvivalOutcome:
        """Return the outcome in which every event but ``cause`` is censored."""
        return SurvivalOutcome.from_arrays(self.y["event"] == cause, self.time)

    def to_sklearn_target(self) -> NDArray[Any]:
        """Return the cause-specific outcome, which scikit-survival's estimators take."""
        return self.to_cause_specific().y

    def to_event_times(self) -> tuple[Bools, Floats]:
        """A row with a competing event outlives every event of interest."""
        event, time = super().to_event_times()
        return event, np.where(self.competing_event, np.inf, time)

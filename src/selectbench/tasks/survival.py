"""Right-censored survival."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from selectbench.arrays import Bools, Floats, Ints
from selectbench.errors import InputError
from selectbench.tasks.base import ChanceLevel, Outcome, Task
from selectbench.tasks.prediction import Prediction

CURVE_POINT_COUNT = 30
RISK_GROUPS = np.array(["low", "medium", "high"], object)


@dataclass(frozen=True, eq=False)
class SurvivalPrediction(Prediction):
    """A risk score and survival curves.

    Attributes
    ----------
    survival : the probability of being event-free at each of ``times``, of shape (rows, times).
    cut_points : the training rows' risks between the risk groups.
    """

    times: Floats
    survival: Floats
    cut_points: tuple[float, ...] = ()

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, risk=self.risk[rows], survival=self.survival[rows])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        survival = np.concatenate([part.survival for part in parts])
        return replace(super().concatenate(parts), survival=survival)

    @property
    def levels(self) -> Ints:
        return np.searchsorted(self.cut_points, self.risk)

    @property
    def level_count(self) -> int:
        return len(self.cut_points) + 1

    @property
    def horizon(self) -> float:
        return float(self.times[-1])

    def truncate(self, max_time: float) -> Self:
        return self._take_times(slice(np.count_nonzero(self.times < max_time) or None))

    def take_horizon(self) -> Self:
        return self._take_times(slice(-1, None))

    def _take_times(self, columns: slice) -> Self:
        return replace(self, times=self.times[columns], survival=self.survival[:, columns])

    def to_columns(self) -> dict[str, NDArray[Any]]:
        prefix, values = self._get_reported_curves()
        curves = {
            f"{prefix}_{np.format_float_positional(time, 4, trim='-')}": column
            for time, column in zip(self.times, values.T, strict=True)
        }
        return super().to_columns() | {"risk_group": RISK_GROUPS[self.levels]} | curves

    def _get_reported_curves(self) -> tuple[str, Floats]:
        """Return the prefix of the curves' column names, and their values."""
        return "survival", self.survival


class SurvivalTask(Task):
    name = "survival"
    loss = "cox"
    link = "hazard"
    default_model = "cox"
    metrics: ClassVar[tuple[str, ...]] = ("c_index", "uno_c", "td_auc", "brier", "ibs")
    chance_level = ChanceLevel("c_index", 0.5, "chance")
    summary_title = "Time to event or censoring"
    information_unit = "events"
    uses_horizon = True
    prediction_type: ClassVar[type[SurvivalPrediction]] = SurvivalPrediction

    def make_prediction(
        self,
        risk: Floats,
        cut_points: tuple[float, ...] = (),
        times: Floats | None = None,
        curves: Floats | None = None,
        class_labels: tuple[str, ...] = (),
    ) -> SurvivalPrediction:
        assert times is not None
        assert curves is not None
        return self.prediction_type(risk, times, curves, cut_points)

    def count_information(self, row_count: int, event_count: float | None) -> tuple[int, str]:
        assert event_count is not None
        return int(event_count), "event"

    def describe_predictions(self, threshold: str, is_calibrated: bool) -> str:
        return (
            "The models gave risk scores and survival curves; risk groups were cut at the "
            "tertiles of the training rows' scores."
        )


SURVIVAL = SurvivalTask()


class SurvivalOutcome(Outcome):
    """``y`` is a structured array with the fields ``event`` and ``time``."""

    task: ClassVar[Task] = SURVIVAL

    @classmethod
    def from_arrays(cls, event: ArrayLike, time: ArrayLike) -> Self:
        y = np.empty(np.shape(time), dtype=[("event", bool), ("time", float)])
        y["event"], y["time"] = event, time
        return cls(y)

    @property
    def event(self) -> Bools:
        return np.ascontiguousarray(self.y["event"])

    @property
    def time(self) -> Floats:
        return np.ascontiguousarray(self.y["time"])

    @property
    def strata(self) -> Ints:
        return self.event.astype(np.intp)

    @property
    def stratum_names(self) -> tuple[str | None, ...]:
        return (None, "patients with an event")

    @property
    def stratum_titles(self) -> tuple[str, ...]:
        return ("Censored", "Event")

    @property
    def event_count(self) -> int:
        return int(np.count_nonzero(self.event))

    @property
    def effective_sample_size(self) -> int:
        return self.event_count

    @property
    def summary_values(self) -> Floats:
        return self.time

    @property
    def exit_times(self) -> Floats:
        """The times, with each censoring moved just past any event at the same time."""
        return np.where(self.y["event"], self.time, np.nextafter(self.time, np.inf))

    def to_event_times(self) -> tuple[Bools, Floats]:
        return self.event, self.exit_times

    def check_variation(self) -> None:
        if not self.event_count:
            raise ValueError("y has no events, so there is nothing to select for.")

    @property
    def follow_up(self) -> float:
        return float(self.exit_times.max())

    def make_curve_times(self, horizon: float | None) -> Floats:
        """Return even steps up to ``horizon``, which defaults to the 80th percentile of time."""
        time = self.time
        last_time = time.max()
        if horizon is None:
            # With heavy censoring at the end of follow-up, the percentile equals last_time.
            interior_times = time[(time > 0) & (time < last_time)]
            horizon = min(np.quantile(time, 0.8), interior_times.max(initial=0)) or last_time / 2
        elif horizon >= last_time:
            raise InputError(
                f"horizon: {horizon:g} is not inside follow-up, which ends at {last_time:g}."
            )
        return np.linspace(0, horizon, CURVE_POINT_COUNT + 1)[1:]

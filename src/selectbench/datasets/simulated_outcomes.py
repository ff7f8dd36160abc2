"""The outcome models of the simulators, one per supported task."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from selectbench.arrays import Floats, Labels
from selectbench.tasks import BINARY, SURVIVAL, TASKS, Task, find_for_task

BASELINE_HAZARD = np.log(2) / 8
CENSORING_RATE = 0.02


class OutcomeModel(NamedTuple):
    """``sample`` draws outcome columns from a linear predictor. ``config`` names those columns."""

    tasks: tuple[Task, ...]
    config: dict[str, str]
    sample: Callable[[Floats, np.random.Generator], dict[str, Labels]]


def _sample_survival(risk: Floats, rng: np.random.Generator) -> dict[str, Labels]:
    event_time = rng.exponential(1 / (BASELINE_HAZARD * np.exp(risk)))
    censoring_time = rng.exponential(1 / CENSORING_RATE, len(risk))
    event = (event_time <= censoring_time).astype(int)
    return {"time": np.minimum(event_time, censoring_time), "event": event}


def _sample_binary(risk: Floats, rng: np.random.Generator) -> dict[str, Labels]:
    return {"event": (rng.logistic(size=len(risk)) < risk).astype(int)}


EXPONENTIAL_MODEL = OutcomeModel((SURVIVAL,), {"time": "time", "event": "event"}, _sample_survival)
LOGISTIC_MODEL = OutcomeModel((BINARY,), {"column": "event"}, _sample_binary)


def get_outcome_model(task_name: str) -> OutcomeModel:
    return find_for_task((EXPONENTIAL_MODEL, LOGISTIC_MODEL), TASKS[task_name])

"""The outcome types. Code outside this package does not branch on them.

It reads a ``Task`` attribute, calls an ``Outcome`` or ``Prediction`` method, or declares
components with a ``tasks`` attribute and picks one with ``find_for_task``.
"""

import numpy as np
from numpy.typing import ArrayLike

from selectbench.tasks.base import Outcome, Task, find_for_task
from selectbench.tasks.binary import BINARY, BinaryOutcome, BinaryPrediction
from selectbench.tasks.competing_risks import (
    COMPETING_EVENT,
    COMPETING_RISKS,
    CompetingRisksOutcome,
    CompetingRisksPrediction,
)
from selectbench.tasks.continuous import CONTINUOUS, ContinuousOutcome, ContinuousPrediction
from selectbench.tasks.multiclass import MULTICLASS, MulticlassOutcome, MulticlassPrediction
from selectbench.tasks.prediction import Prediction
from selectbench.tasks.survival import SURVIVAL, SurvivalOutcome, SurvivalPrediction

__all__ = [
    "BINARY",
    "COMPETING_RISKS",
    "CONTINUOUS",
    "MULTICLASS",
    "SURVIVAL",
    "TASKS",
    "BinaryOutcome",
    "BinaryPrediction",
    "CompetingRisksOutcome",
    "CompetingRisksPrediction",
    "ContinuousOutcome",
    "ContinuousPrediction",
    "MulticlassOutcome",
    "MulticlassPrediction",
    "Outcome",
    "Prediction",
    "SurvivalOutcome",
    "SurvivalPrediction",
    "Task",
    "find_for_task",
    "infer_outcome",
]

TASKS: dict[str, Task] = {
    task.name: task for task in (BINARY, MULTICLASS, SURVIVAL, COMPETING_RISKS, CONTINUOUS)
}


def infer_outcome(y: ArrayLike) -> Outcome:
    """Read ``y``.

    A structured array is survival, or competing risks if an event code is 2. Two values are
    binary, more text labels are multiclass, and other numbers are continuous.
    """
    values = np.asarray(y)
    if values.dtype.names:
        event, time = (values[field] for field in values.dtype.names)
        has_competing_event = (event == COMPETING_EVENT).any()
        outcome_type = CompetingRisksOutcome if has_competing_event else SurvivalOutcome
        return outcome_type.from_arrays(event, time)
    levels = np.unique(values)
    if len(levels) == 2:
        return BinaryOutcome((values == levels[1]).astype(float))
    if len(levels) and isinstance(levels[0], str):
        return MulticlassOutcome.from_labels(values)
    return ContinuousOutcome(values.astype(float))

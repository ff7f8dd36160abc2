"""The rules that determine a study's task from its ``outcome`` config and its outcome column.

Runs are planned with this module, so it does not import pandas.
"""

import numpy as np

from selectbench.arrays import Floats
from selectbench.config.data import OutcomeConfig
from selectbench.tasks import BINARY, COMPETING_RISKS, CONTINUOUS, MULTICLASS, SURVIVAL, Task

MIN_CLASSES = 3
MAX_CLASSES = 10


def get_declared_task(config: OutcomeConfig) -> Task | None:
    """Return the task that ``config`` declares, or None if it depends on the column's values."""
    if config.binary_at:
        return BINARY
    if config.has_time:
        return COMPETING_RISKS if config.competing else SURVIVAL
    if config.multiclass:
        return MULTICLASS
    if config.continuous:
        return CONTINUOUS
    return BINARY if config.positive else None


def infer_task(values: Floats, text_label_count: int, main_task: Task | None = None) -> Task:
    """Return the task of an outcome column. ``values`` is NaN where a cell is not a number.

    For an external table, ``main_task`` is the main table's task. It takes precedence if it is
    continuous or multiclass, because a small table can have few distinct values.
    """
    if main_task is not None and main_task in (CONTINUOUS, MULTICLASS):
        return main_task
    if has_continuous_values(values):
        return CONTINUOUS
    return MULTICLASS if text_label_count >= MIN_CLASSES else BINARY


def has_continuous_values(values: Floats) -> bool:
    """Return whether there are over ``MAX_CLASSES`` distinct values, or over 2 with fractions."""
    distinct = np.unique(values[~np.isnan(values)])
    has_fractions = (distinct[np.isfinite(distinct)] % 1).any()
    return len(distinct) > (2 if has_fractions else MAX_CLASSES)

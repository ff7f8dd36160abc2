"""Validation of a selector's y, and the outcome that it stands for."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import assert_all_finite, column_or_1d

from selectbench.arrays import Labels
from selectbench.cohort.class_labels import MAX_CLASS_COUNT
from selectbench.cohort.task_inference import has_continuous_values
from selectbench.errors import InputError, format_list
from selectbench.solver import make_loss
from selectbench.tasks import (
    COMPETING_RISKS,
    CompetingRisksOutcome,
    ContinuousOutcome,
    MulticlassOutcome,
    Outcome,
    infer_outcome,
)


def read_outcome(y: Any, n: int, continuous: bool = False, multiclass: bool = False) -> Outcome:
    """Return y as an outcome of `n` rows that a method can learn from."""
    if y is None:
        raise ValueError("This selector requires y to be passed, but the target y is None.")
    outcome = (
        y if isinstance(y, Outcome) else _infer_outcome(_validate_target(y), continuous, multiclass)
    )
    if len(outcome) != n:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n} and {len(outcome)}.")
    outcome.check_variation()
    labels = outcome.class_labels
    if absent_labels := [label for k, label in enumerate(labels) if k not in outcome.y]:
        raise InputError(
            f"these rows have no patient of the classes {format_list(absent_labels)}. Merge "
            "each with another class, or exclude it."
        )
    return outcome


def _infer_outcome(values: Labels, continuous: bool, multiclass: bool) -> Outcome:
    """Apply the workflow's rule: a few distinct integers need `continuous` or `multiclass`."""
    if values.dtype.names and (continuous or multiclass):
        option = "continuous" if continuous else "multiclass"
        raise InputError(f"{option}=True does not apply to a survival outcome.")
    if continuous:
        return ContinuousOutcome(values.astype(float))
    outcome = MulticlassOutcome.from_labels(values) if multiclass else infer_outcome(values)
    if isinstance(outcome, MulticlassOutcome):
        outcome.check_variation()
        if not 3 <= len(outcome.labels) <= MAX_CLASS_COUNT:
            raise InputError(
                f"y has {len(outcome.labels)} classes, {format_list(outcome.labels)}, and a "
                f"multiclass outcome has 3 to {MAX_CLASS_COUNT}."
            )
    if isinstance(outcome, CompetingRisksOutcome) and outcome.y["event"].all():
        warnings.warn(
            "y has no event code 0, so no row is censored and code 2 is a competing event. If "
            "1 is censored and 2 is the event, as in R's survival package, subtract 1.",
            stacklevel=4,
        )
    if not isinstance(outcome, ContinuousOutcome) or has_continuous_values(outcome.y):
        return outcome
    if len(levels := np.unique(outcome.y)) > 2:
        raise InputError(
            f"y has {len(levels)} integer values, {format_list(f'{v:g}' for v in levels)}, "
            "which could be class codes. If they are, pass multiclass=True to the selector. If "
            "y is a score or a count, pass continuous=True."
        )
    return outcome


def _validate_target(y: Any) -> Labels:
    values = np.asarray(y)
    if values.dtype.names:
        # Refuses fields in the wrong order, event codes above 2, and missing times.
        make_loss(values, COMPETING_RISKS.loss)
        return values
    values = column_or_1d(values, warn=True)
    if pd.isna(values).any():
        raise ValueError("Input y contains NaN.")
    if values.dtype.kind == "f":
        assert_all_finite(values, input_name="y")
    return values

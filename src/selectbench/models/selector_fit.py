"""The model ``own``, which predicts with a penalised selector's coefficients."""

import numpy as np

from selectbench.descriptions import Clause, ComponentDescription
from selectbench.errors import format_list
from selectbench.models.base import FitResult, ModelOptions, ModelSpec
from selectbench.models.families import REGRESSION_TASKS
from selectbench.models.predictor import LinearScore
from selectbench.models.training_set import TrainingSet
from selectbench.tasks import Task

_DISPLAY_NAME = "the selector's own fit"


def wrap_selector_fit(data: TrainingSet, options: ModelOptions) -> FitResult:
    """Wrap ``data.selection.coef``. Only a baseline hazard is estimated from ``data``."""
    coef_by_name = data.selection.coef
    if coef_by_name is None:
        raise ValueError("selection.coef is None: the method fitted no coefficients to these rows.")
    active_names = {name for name, value in coef_by_name.items() if np.any(value)}
    if unselected_names := active_names - set(data.encoder.names):
        raise ValueError(
            f"selection.coef uses unselected columns: {format_list(sorted(unselected_names))}."
        )
    class_count = len(data.outcome.class_labels)
    zero = np.zeros(class_count) if class_count else 0.0
    coef = np.array([coef_by_name.get(name, zero) for name in data.encoder.names])
    intercept = zero + np.array(data.selection.intercept)
    predictor = data.make_predictor(LinearScore(coef), intercept)
    return FitResult(predictor, converged=data.selection.converged)


def describe_selector_fit(options: ModelOptions, task: Task) -> ComponentDescription:
    return ComponentDescription(_DISPLAY_NAME, clauses=(Clause("where it has one"),))


SELECTOR_FIT = ModelSpec(
    name="own",
    display_name=_DISPLAY_NAME,
    tasks=REGRESSION_TASKS,
    options_type=ModelOptions,
    seed_name="own",
    fit=wrap_selector_fit,
    describe=describe_selector_fit,
    needs_selector_fit=True,
)

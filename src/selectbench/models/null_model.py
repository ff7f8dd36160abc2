"""The model of an empty selection."""

from typing import Any

from selectbench.models.base import FitResult, ModelSpec
from selectbench.models.families import get_family
from selectbench.models.training_set import TrainingSet


def fit_null_model(data: TrainingSet, spec: ModelSpec[Any]) -> FitResult:
    """Predict the class proportions, curve or mean of ``data`` for every row."""
    if spec.fit_null is None:
        predictor = get_family(data.outcome.task).fit_null_predictor(data.outcome, data.times)
    else:
        predictor = spec.fit_null(data)
    return FitResult(predictor, notes=("No variable was selected, so this is the null model.",))

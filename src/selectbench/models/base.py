"""The interface of a model: its specification, its options, and the result of a fit."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from selectbench.arrays import Floats
from selectbench.config.section import Section
from selectbench.descriptions import ComponentDescription
from selectbench.models.predictor import Predictor
from selectbench.models.training_set import TrainingSet
from selectbench.tasks import BINARY, Outcome, Task

Fraction = Annotated[float, Field(gt=0, le=1)]
NonNegativeFinite = Annotated[float, Field(ge=0, allow_inf_nan=False)]
TrialCount = Annotated[int, Field(ge=0, le=1_000)]
Hyperparameters = dict[str, Any]

CLASS_WEIGHT_TASKS = (BINARY,)
"""The tasks that support the option ``class_weight``."""


class ModelOptions(Section):
    """A model's options. One that is None is tuned if ``trials`` > 0, else it takes its default."""

    @property
    def has_class_weights(self) -> bool:
        return False

    def compute_row_weights(self, outcome: Outcome) -> Floats:
        """Return row weights with mean 1. Class weights give each class the same total."""
        if not self.has_class_weights:
            return np.ones(len(outcome))
        classes = outcome.strata
        class_sizes = np.bincount(classes)
        return (len(classes) / len(class_sizes) / class_sizes)[classes]

    def list_configured(self, *excluded_names: str) -> tuple[tuple[str, object], ...]:
        """Return the name and value of each option that the config sets."""
        return tuple(self.model_dump(exclude_unset=True, exclude=set(excluded_names)).items())


class ClassWeightOptions(ModelOptions):
    class_weight: Literal["balanced"] | None = None

    @property
    def has_class_weights(self) -> bool:
        return self.class_weight is not None


class TreeOptions(ClassWeightOptions):
    n_estimators: int | None = Field(default=None, ge=1, le=10_000)
    max_depth: int | None = Field(default=None, ge=1, le=1_000)
    trials: TrialCount = 0


@dataclass(frozen=True, eq=False)
class FitResult:
    """A predictor and the by-products of its fit.

    Attributes
    ----------
    hyperparameters : those that were chosen from the data.
    covariance : of a linear score's flattened coefficients, if the model estimates it.
    out_of_bag_risk : of the training rows that are out of bag in at least one tree, if the model
        computes it. Cut points are fitted to it in place of the in-sample risk.
    """

    predictor: Predictor
    hyperparameters: Hyperparameters = field(default_factory=dict)
    converged: bool = True
    notes: tuple[str, ...] = ()
    covariance: Floats | None = None
    out_of_bag_risk: Floats | None = None

    def add_note(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))


@dataclass(frozen=True, kw_only=True)
class ModelSpec[Options: ModelOptions]:
    """A model that a config can name. Its module imports numba or xgboost only inside functions.

    Attributes
    ----------
    display_name : a short name for use in a sentence.
    seed_name : part of the model's seed. Changing it changes results.
    describe : returns the text of the report's methods section.
    tune : returns values for options that are None, which ``fit`` then receives. The result is
        cached, and reused for the inner folds.
    fit_null : replaces ``fit`` for an empty selection, if the family's null model would give risks
        on another scale.
    needs_selector_fit : whether the model is skipped for a selection without coefficients.
    """

    name: str
    display_name: str
    tasks: tuple[Task, ...]
    options_type: type[Options]
    seed_name: str
    fit: Callable[[TrainingSet, Options], FitResult]
    describe: Callable[[Options, Task], ComponentDescription]
    tune: Callable[[TrainingSet, Options], Hyperparameters] | None = None
    fit_null: Callable[[TrainingSet], Predictor] | None = None
    needs_selector_fit: bool = False

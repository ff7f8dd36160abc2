"""Gradient-boosted trees from XGBoost. Early stopping on inner folds sets the tree count."""

import json
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from selectbench import references
from selectbench.arrays import Bools, Floats
from selectbench.boosting import BoostingMatrix, train_booster
from selectbench.descriptions import Clause, ComponentDescription
from selectbench.forests.ensemble import TreeEnsemble
from selectbench.models.base import (
    FitResult,
    Fraction,
    Hyperparameters,
    ModelSpec,
    NonNegativeFinite,
    TreeOptions,
)
from selectbench.models.families import REGRESSION_TASKS, get_family
from selectbench.models.training_set import TrainingSet
from selectbench.models.tuning import (
    SearchRange,
    describe_search,
    search_hyperparameters,
    subsample_for_tuning,
)
from selectbench.tasks import Task

SEARCH_SPACE = {
    "max_depth": SearchRange(1, 3, 8),
    "learning_rate": SearchRange(0.05, 0.1, 0.3),
    "min_child_weight": SearchRange(0.5, 1.0, 30.0),
    "subsample": SearchRange(0.5, 0.8, 1.0),
    "colsample_bytree": SearchRange(0.3, 0.8, 1.0),
    "reg_lambda": SearchRange(0.3, 5.0, 100.0),
}
_MAX_TREE_COUNT = 1000
_EARLY_STOPPING_ROUNDS = 20
_MIN_VALIDATION_EVENTS = 150
_MAX_BINS = 64
_HISTOGRAM_CACHE_BYTES = 1 << 29
_BYTES_PER_BIN = 16


class BoostingOptions(TreeOptions):
    learning_rate: Fraction | None = None
    min_child_weight: NonNegativeFinite | None = None
    subsample: Fraction | None = None
    colsample_bytree: Fraction | None = None
    reg_lambda: NonNegativeFinite | None = None


def fit_boosting(data: TrainingSet, options: BoostingOptions) -> FitResult:
    """Fit ``options.n_estimators`` trees. ``tune_boosting`` sets it if the config does not."""
    assert options.n_estimators is not None
    problem = _BoostingProblem(data, options)
    parameters = problem.make_parameters(options)
    booster = train_booster(problem.make_matrix(), parameters, options.n_estimators).booster
    dump = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    outputs = np.eye(np.size(problem.intercept))[dump["tree_info"]]  # The class of each tree.
    trees = list(map(_parse_tree, dump["trees"], outputs, strict=True))
    score = TreeEnsemble.concatenate(trees, problem.scale)
    return FitResult(data.make_predictor(score, problem.intercept))


def tune_boosting(data: TrainingSet, options: BoostingOptions) -> Hyperparameters:
    """Search ``SEARCH_SPACE`` if ``options.trials`` > 0, and then choose ``n_estimators``."""
    values: Hyperparameters = {}
    if options.trials:
        validation = _CrossValidation(subsample_for_tuning(data), options)
        values = search_hyperparameters(validation.iter_errors, SEARCH_SPACE, options, data.seed)
    if options.n_estimators is None:
        tuned_options = options.model_copy(update=values)
        values["n_estimators"] = _CrossValidation(data, options).find_best_tree_count(tuned_options)
    return values


def describe_boosting(options: BoostingOptions, task: Task) -> ComponentDescription:
    if options.n_estimators:
        tree_count = f"with {options.n_estimators} trees"
    else:
        tree_count = "counted by early stopping on inner folds"
    return ComponentDescription(
        "gradient-boosted trees",
        (references.XGBOOST,),
        (Clause(tree_count), *describe_search(options, "inner-fold loss")),
        options.list_configured("n_estimators", "trials"),
    )


class _BoostingProblem:
    """A training set in XGBoost's terms. The score is ``intercept + scale * sum of leaves``."""

    def __init__(self, data: TrainingSet, options: BoostingOptions) -> None:
        self.data = data
        self.weights = (
            options.compute_row_weights(data.outcome) if options.has_class_weights else None
        )
        self.outcome, mean, self.scale = data.outcome.standardise()
        null_margin = get_family(self.outcome.task).fit_null_intercept(self.outcome, self.weights)
        self.intercept = mean + self.scale * null_margin

    def make_matrix(
        self, rows: Bools | slice = slice(None), reference: BoostingMatrix | None = None
    ) -> BoostingMatrix:
        """Return the binned ``rows``, with the bin edges of ``reference`` if it is given."""
        outcome = replace(self.outcome, y=self.outcome.y[rows])
        weights = None if self.weights is None else self.weights[rows]
        return BoostingMatrix(
            self.data.X[rows], outcome, weights, max_bin=_MAX_BINS, reference=reference
        )

    def make_parameters(self, options: BoostingOptions) -> dict[str, Any]:
        bytes_per_node = _BYTES_PER_BIN * _MAX_BINS * self.data.X.shape[1]
        return {
            **{name: search_range.default for name, search_range in SEARCH_SPACE.items()},
            **options.model_dump(include=set(SEARCH_SPACE), exclude_none=True),
            "max_cached_hist_node": max(2, _HISTOGRAM_CACHE_BYTES // bytes_per_node),
            "seed": self.data.seed,
        }


class _CrossValidation:
    """Validation on the fewest inner folds that hold ``_MIN_VALIDATION_EVENTS``, or on all."""

    def __init__(self, data: TrainingSet, options: BoostingOptions) -> None:
        self.problem = _BoostingProblem(data, options)
        self.matrices: list[tuple[BoostingMatrix, BoostingMatrix]] = []
        folds = np.unique(data.fold_index)
        fold_count = math.ceil(_MIN_VALIDATION_EVENTS * len(folds) / data.outcome.information)
        for fold in folds[:fold_count]:
            training = self.problem.make_matrix(data.fold_index != fold)
            validation = self.problem.make_matrix(data.fold_index == fold, training)
            self.matrices.append((training, validation))

    def iter_errors(self, options: BoostingOptions) -> Iterator[float]:
        """Yield, after each fold, the mean loss at ``n_estimators`` or at the best tree count."""
        curves: list[Floats] = []
        for curve in self._iter_loss_curves(options):
            curves.append(curve)
            mean_curve = _compute_mean_curve(curves)
            yield float(mean_curve[-1] if options.n_estimators else mean_curve.min())

    def find_best_tree_count(self, options: BoostingOptions) -> int:
        return int(_compute_mean_curve(list(self._iter_loss_curves(options))).argmin()) + 1

    def _iter_loss_curves(self, options: BoostingOptions) -> Iterator[Floats]:
        """Yield each fold's validation loss after each tree."""
        parameters = self.problem.make_parameters(options)
        tree_count = options.n_estimators or _MAX_TREE_COUNT
        rounds = None if options.n_estimators else _EARLY_STOPPING_ROUNDS
        for training, validation in self.matrices:
            yield train_booster(
                training, parameters, tree_count, validation, rounds
            ).validation_losses


def _compute_mean_curve(curves: list[Floats]) -> Floats:
    """Average loss curves, padding each with its last value."""
    length = max(map(len, curves))
    return np.mean([np.pad(curve, (0, length - len(curve)), "edge") for curve in curves], axis=0)


def _parse_tree(tree: dict[str, Any], output: Floats) -> TreeEnsemble:
    """Convert one tree of XGBoost's JSON model. ``output`` marks its linear predictor with 1."""
    children = np.column_stack([tree["left_children"], tree["right_children"]])
    feature = np.where(children[:, 0] < 0, -1, tree["split_indices"])
    # split_conditions holds a leaf's value or a split's threshold, which XGBoost tests with "<".
    conditions = np.array(tree["split_conditions"], np.float32)
    threshold = np.nextafter(conditions, -np.inf)
    return TreeEnsemble.from_nodes(feature, threshold, children, np.outer(conditions, output))


XGBOOST = ModelSpec(
    name="xgboost",
    display_name="XGBoost",
    tasks=REGRESSION_TASKS,
    options_type=BoostingOptions,
    seed_name="boosting",
    fit=fit_boosting,
    describe=describe_boosting,
    tune=tune_boosting,
)

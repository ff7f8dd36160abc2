"""Random forests, tuned on out-of-bag error."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from pydantic import Field

from selectbench.arrays import Floats, Ints
from selectbench.descriptions import Clause, ComponentDescription
from selectbench.forests.ensemble import TreeEnsemble
from selectbench.forests.survival_trees import IncidenceTreeBuilder, SurvivalTreeBuilder
from selectbench.forests.tree_builders import (
    MulticlassTreeBuilder,
    RegressionTreeBuilder,
    TreeBuilder,
    TreeLimits,
)
from selectbench.models.base import FitResult, Fraction, Hyperparameters, ModelSpec, TreeOptions
from selectbench.models.families import get_family
from selectbench.models.predictor import Predictor
from selectbench.models.training_set import TrainingSet
from selectbench.models.tuning import (
    SearchRange,
    describe_search,
    search_hyperparameters,
    subsample_for_tuning,
)
from selectbench.tasks import Task, find_for_task

TREE_BUILDERS: tuple[type[TreeBuilder], ...] = (
    RegressionTreeBuilder,
    MulticlassTreeBuilder,
    SurvivalTreeBuilder,
    IncidenceTreeBuilder,
)

# A budget bounds trees x rows. Large data have larger leaves, whose means need fewer trees.
_FOREST_BUDGET = 3_000_000
_MIN_TREE_COUNT, _MAX_TREE_COUNT = 150, 300
# A trial grows its trees in stages, and can be pruned after each.
_STAGE_COUNT = 3
_STAGE_BUDGET = 100_000
_MIN_STAGE_TREE_COUNT, _MAX_STAGE_TREE_COUNT = 12, 40


class ForestOptions(TreeOptions):
    min_samples_leaf: int | None = Field(default=None, ge=1, le=1_000_000)
    max_features: Fraction | None = None


def fit_forest(data: TrainingSet, options: ForestOptions) -> FitResult:
    """Fit a forest, which predicts the mean of its trees."""
    builder = _make_tree_builder(data, options)
    tree_count = options.n_estimators or _get_default_tree_count(len(data.X))
    limits = _get_tree_limits(options, *data.X.shape)
    # Risk groups are cut on out-of-bag risks: in-bag risks vary more than those of new rows.
    needs_out_of_bag_risk = get_family(data.outcome.task).has_risk_groups
    accumulator = OutOfBagAccumulator(data.X, slice(0, 1)) if needs_out_of_bag_risk else None
    trees = []
    for tree, out_of_bag_rows in islice(_iter_trees(builder, data, limits), tree_count):
        trees.append(tree)
        if accumulator is not None:
            accumulator.add_tree(tree, out_of_bag_rows)
    ensemble = TreeEnsemble.concatenate(trees, 1 / tree_count)
    return FitResult(
        Predictor(ensemble, builder.link, time_grid=builder.time_grid),
        out_of_bag_risk=None if accumulator is None else accumulator.compute_means()[:, 0],
    )


def tune_forest(data: TrainingSet, options: ForestOptions) -> Hyperparameters:
    """Choose ``min_samples_leaf`` and ``max_features`` by out-of-bag squared error."""
    if not options.trials:
        return {}
    sample = subsample_for_tuning(data)
    builder = _make_tree_builder(sample, options)
    stage_tree_count = int(
        np.clip(_STAGE_BUDGET // len(sample.X), _MIN_STAGE_TREE_COUNT, _MAX_STAGE_TREE_COUNT)
    )
    row_count, column_count = data.X.shape

    def iter_errors(candidate: ForestOptions) -> Iterator[float]:
        limits = _get_tree_limits(candidate, row_count, column_count)
        sample_leaf_size = max(1, round(limits.min_leaf_size * (len(sample.X) / row_count) ** 0.5))
        trees = _iter_trees(builder, sample, limits._replace(min_leaf_size=sample_leaf_size))
        accumulator = OutOfBagAccumulator(sample.X, builder.target_outputs)
        for _ in range(_STAGE_COUNT):
            for tree, out_of_bag_rows in islice(trees, stage_tree_count):
                accumulator.add_tree(tree, out_of_bag_rows)
            yield accumulator.estimate_error(builder.targets, builder.loss_weights)

    leaf_size, fraction = _get_default_leaf_size(row_count), column_count**-0.5
    max_leaf_size = max(2 * leaf_size, round(2 * row_count**0.5))
    search_space = {
        "min_samples_leaf": SearchRange(leaf_size, leaf_size, max_leaf_size),
        "max_features": SearchRange(fraction / 3, fraction, min(3 * fraction, 1.0)),
    }
    return search_hyperparameters(iter_errors, search_space, options, data.seed)


def describe_forest(options: ForestOptions, task: Task) -> ComponentDescription:
    builder_type = find_for_task(TREE_BUILDERS, task)
    if options.n_estimators:
        tree_count = f"with {options.n_estimators} trees"
    else:
        tree_count = (
            f"with {_MAX_TREE_COUNT} trees, falling to {_MIN_TREE_COUNT} between "
            f"{_FOREST_BUDGET // _MAX_TREE_COUNT:,} and {_FOREST_BUDGET // _MIN_TREE_COUNT:,} "
            "training rows"
        )
    return ComponentDescription(
        builder_type.forest_name,
        (builder_type.reference,),
        (Clause(tree_count), *describe_search(options, "out-of-bag error")),
        options.list_configured("n_estimators", "trials"),
    )


class OutOfBagAccumulator:
    """Running moments of each row's out-of-bag predictions, in the columns ``outputs``."""

    def __init__(self, X: Floats, outputs: slice) -> None:
        self.X, self.outputs = np.ascontiguousarray(X, np.float32), outputs
        self.counts = np.zeros((len(X), 1))
        self.sums = self.squared_sums = np.empty(0)

    def add_tree(self, tree: TreeEnsemble, out_of_bag_rows: Ints) -> None:
        values = tree(self.X.take(out_of_bag_rows, axis=0))[:, self.outputs]
        if not self.sums.size:
            self.sums, self.squared_sums = np.zeros((2, len(self.X), values.shape[1]))
        self.counts[out_of_bag_rows] += 1
        self.sums[out_of_bag_rows] += values
        self.squared_sums[out_of_bag_rows] += values**2

    def compute_means(self) -> Floats:
        """Return the mean prediction of each row that was out of bag at least once."""
        rows = self.counts[:, 0] > 0
        return self.sums[rows] / self.counts[rows]

    def estimate_error(self, targets: Floats, weights: Floats) -> float:
        """Estimate the squared error of a forest with infinitely many trees.

        The mean of k trees adds their variance / k to the error, most for deep trees. With that
        term subtracted, a few dozen trees estimate the error of hundreds.
        """
        rows = self.counts[:, 0] > 1
        counts = self.counts[rows]
        mean = self.sums[rows] / counts
        variance_of_mean = (self.squared_sums[rows] / counts - mean**2) / (counts - 1)
        return float(np.mean(weights[rows] * ((mean - targets[rows]) ** 2 - variance_of_mean)))


def _make_tree_builder(data: TrainingSet, options: ForestOptions) -> TreeBuilder:
    builder_type = find_for_task(TREE_BUILDERS, data.outcome.task)
    return builder_type(data.X, data.outcome, options.compute_row_weights(data.outcome))


def _iter_trees(
    builder: TreeBuilder, data: TrainingSet, limits: TreeLimits
) -> Iterator[tuple[TreeEnsemble, Ints]]:
    """Yield trees indefinitely, with their out-of-bag rows. The bootstrap resamples patients."""
    rng, patient_count = np.random.default_rng(data.seed), data.patient_index.max() + 1
    while True:
        patients = rng.integers(patient_count, size=patient_count)
        draw_counts = np.bincount(patients, minlength=patient_count)[data.patient_index]
        tree = builder.grow_tree(draw_counts, limits, int(rng.integers(2**31)))
        yield tree, np.flatnonzero(draw_counts == 0)


def _get_tree_limits(options: ForestOptions, row_count: int, column_count: int) -> TreeLimits:
    return TreeLimits(
        max_features=max(1, round(column_count * (options.max_features or column_count**-0.5))),
        min_leaf_size=options.min_samples_leaf or _get_default_leaf_size(row_count),
        max_depth=min(options.max_depth or row_count, row_count),
    )


def _get_default_tree_count(row_count: int) -> int:
    return int(np.clip(_FOREST_BUDGET // row_count, _MIN_TREE_COUNT, _MAX_TREE_COUNT))


def _get_default_leaf_size(row_count: int) -> int:
    """Scale with ``row_count``, since small leaves make risks noisy and forests slow and large."""
    return max(5, round(row_count**0.5 / 8))


RANDOM_FOREST = ModelSpec(
    name="random_forest",
    display_name=RegressionTreeBuilder.forest_name,
    tasks=tuple(task for builder_type in TREE_BUILDERS for task in builder_type.tasks),
    options_type=ForestOptions,
    seed_name="forest",
    fit=fit_forest,
    describe=describe_forest,
    tune=tune_forest,
)
RANDOM_SURVIVAL_FOREST = replace(
    RANDOM_FOREST,
    name="random_survival_forest",
    display_name=SurvivalTreeBuilder.forest_name,
    tasks=SurvivalTreeBuilder.tasks,
)

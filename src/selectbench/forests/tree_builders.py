"""The single trees of a random forest, grown on binned columns."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selectbench import references
from selectbench.arrays import Floats, Ints, iter_column_blocks
from selectbench.forests.ensemble import TreeEnsemble
from selectbench.tasks import BINARY, CONTINUOUS, MULTICLASS, MulticlassOutcome, Outcome, Task

_MAX_BLOCK_CELLS = 1 << 18


class TreeLimits(NamedTuple):
    """``max_features`` is the number of columns that are searched at each node."""

    max_features: int
    min_leaf_size: int
    max_depth: int

    def to_sklearn_parameters(self) -> dict[str, int]:
        return {
            "max_features": self.max_features,
            "min_samples_leaf": self.min_leaf_size,
            "min_samples_split": 2 * self.min_leaf_size,
            "max_depth": self.max_depth,
        }


class TreeBuilder(ABC):
    """Grows trees on one training set.

    Attributes
    ----------
    forest_name, reference : for the report's methods section.
    link, time_grid : the meaning of the trees' outputs, as in ``Predictor``.
    target_outputs : the columns of a tree's output that estimate ``targets``.
    loss_weights : the weights under which squared error is a proper score for ``targets``.
    """

    tasks: ClassVar[tuple[Task, ...]]
    forest_name: ClassVar[str]
    reference: ClassVar[str]
    link: ClassVar[Literal["identity", "probabilities", "curves"]]
    target_outputs: ClassVar[slice]
    time_grid: Floats = np.empty(0)
    targets: Floats
    loss_weights: Floats

    @abstractmethod
    def __init__(self, X: Floats, outcome: Any, weights: Floats) -> None:
        """``outcome`` is the ``Outcome`` subclass of one of ``tasks``."""

    @abstractmethod
    def grow_tree(self, draw_counts: Ints, limits: TreeLimits, seed: int) -> TreeEnsemble:
        """Grow a tree on the bootstrap sample that holds row i ``draw_counts[i]`` times."""


class RegressionTreeBuilder(TreeBuilder):
    """Trees whose leaves hold the mean of ``y``: a probability or a predicted value."""

    tasks = (BINARY, CONTINUOUS)
    forest_name = "a random forest"
    reference = references.RANDOM_FOREST
    link = "identity"
    target_outputs = slice(0, 1)

    def __init__(self, X: Floats, outcome: Outcome, weights: Floats) -> None:
        from selectbench.forests.kernels import MAX_BINS

        self.codes, self.edges = discretise_columns(X, MAX_BINS)
        self.targets, self.loss_weights = outcome.y[:, None], weights[:, None]
        self.sums = np.column_stack([weights, weights * outcome.y])
        max_node_count = 2 * len(X)
        self.workspace = (
            np.zeros((MAX_BINS, 3)),
            np.zeros(MAX_BINS // 64, np.int64),
            np.empty((max_node_count, 3), int),
        )
        self.node_buffers: tuple[NDArray, NDArray, NDArray, NDArray] = (
            np.empty(max_node_count, int),
            np.empty(max_node_count, int),
            np.empty((max_node_count, 2), int),
            np.empty(max_node_count),
        )

    def grow_tree(self, draw_counts: Ints, limits: TreeLimits, seed: int) -> TreeEnsemble:
        from selectbench.forests.kernels import grow_tree

        rows = np.flatnonzero(draw_counts)
        sums = self.sums.take(rows, axis=0)
        sums *= draw_counts.take(rows)[:, None]
        workspace = (np.arange(len(self.codes)), *self.workspace)
        node_count = grow_tree(
            self.codes, rows, sums, limits[:], seed, workspace, self.node_buffers
        )
        feature, split_bin, children, mean = (array[:node_count] for array in self.node_buffers)
        threshold = self.edges[feature, split_bin]
        return TreeEnsemble.from_nodes(feature, threshold, children, mean[:, None])


class MulticlassTreeBuilder(TreeBuilder):
    """scikit-learn's Gini trees. Leaves hold each class's probability."""

    tasks = (MULTICLASS,)
    forest_name = RegressionTreeBuilder.forest_name
    reference = references.RANDOM_FOREST
    link = "probabilities"
    target_outputs = slice(None)

    def __init__(self, X: Floats, outcome: MulticlassOutcome, weights: Floats) -> None:
        from selectbench.forests.kernels import MAX_BINS

        self.columns, self.y = BinnedColumns(X, MAX_BINS), outcome.y
        self.targets, self.loss_weights = np.eye(len(outcome.labels))[outcome.y], weights[:, None]

    def grow_tree(self, draw_counts: Ints, limits: TreeLimits, seed: int) -> TreeEnsemble:
        from sklearn.tree import DecisionTreeClassifier

        model = DecisionTreeClassifier(**limits.to_sklearn_parameters(), random_state=seed)
        weights = draw_counts * self.loss_weights[:, 0]
        tree = model.fit(self.columns.codes, self.y, weights, check_input=False).tree_
        probabilities = np.zeros((tree.node_count, self.targets.shape[1]))
        probabilities[:, model.classes_] = tree.value[:, 0]
        return self.columns.convert_tree(tree, probabilities)


class BinnedColumns:
    """Bin codes as the 32-bit matrix on which scikit-learn's trees are grown."""

    def __init__(self, X: Floats, max_bins: int) -> None:
        codes, self._edges = discretise_columns(X, max_bins)
        self.codes = codes.T.astype(np.float32, order="F")

    def convert_tree(self, tree: Any, node_values: Floats) -> TreeEnsemble:
        """Return scikit-learn's ``tree`` on the codes as a tree on the original columns."""
        return TreeEnsemble.from_nodes(
            tree.feature,
            self._edges[tree.feature.clip(0), tree.threshold.clip(0).astype(int)],
            np.column_stack([tree.children_left, tree.children_right]),
            node_values,
        )


def discretise_columns(X: Floats, max_bins: int) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Return each value's bin, (columns, rows), and the bins' upper edges, (columns, max_bins).

    A column with at most ``max_bins`` distinct values has one bin each. Others use quantiles.
    """
    from selectbench.forests.kernels import assign_bins

    codes = np.empty(X.shape[::-1], np.uint8)
    edges = np.full((X.shape[1], max_bins), np.inf, np.float32)
    for block in iter_column_blocks(X.shape, _MAX_BLOCK_CELLS):
        columns = np.ascontiguousarray(X.T[block], np.float32)
        assign_bins(columns, columns.argsort(axis=1), codes[block], edges[block])
    return codes, edges

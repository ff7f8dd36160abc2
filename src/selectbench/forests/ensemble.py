"""Fitted trees as plain arrays. Numba is imported only to traverse them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from selectbench.arrays import Floats


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """The score that sums one row of ``values`` from each tree.

    Attributes
    ----------
    roots : the index of each tree's root node.
    feature : the column that a node splits, or -1 for a leaf.
    threshold : a row goes left if its value, as a 32-bit float, is <= this.
    children : each node's left and right child. A leaf has its row index in ``values`` in both.
    """

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float32]
    children: NDArray[np.int32]
    values: Floats

    @classmethod
    def from_nodes(
        cls, feature: NDArray, threshold: NDArray, children: NDArray, node_values: NDArray
    ) -> Self:
        """Make one tree from arrays with one element per node. A leaf has ``feature`` < 0."""
        is_leaf = feature < 0
        leaf_index = is_leaf.cumsum() - 1
        return cls(
            np.zeros(1, np.int32),
            np.maximum(feature, -1).astype(np.int32),
            np.where(is_leaf, 0, threshold).astype(np.float32),
            np.where(is_leaf[:, None], leaf_index[:, None], children).astype(np.int32, "C"),
            node_values[is_leaf].astype(float),
        )

    @classmethod
    def concatenate(cls, trees: Sequence[Self], scale: float) -> Self:
        """Return the sum of the single ``trees``, multiplied by ``scale``."""
        # Column 0 of sizes, starts and offsets counts nodes, and column 1 counts leaves.
        sizes = np.array([(len(tree.feature), len(tree.values)) for tree in trees], np.int32)
        starts = sizes.cumsum(axis=0, dtype=np.int32) - sizes
        offsets = np.repeat(starts, sizes[:, 0], axis=0)
        feature = np.concatenate([tree.feature for tree in trees])
        threshold = np.concatenate([tree.threshold for tree in trees])
        values = np.concatenate([tree.values for tree in trees])
        children = np.concatenate([tree.children for tree in trees])
        children += np.where(feature[:, None] < 0, offsets[:, 1:], offsets[:, :1])
        return cls(starts[:, 0].copy(), feature, threshold, children, values * scale)

    @property
    def has_splits(self) -> bool:
        return bool((self.feature >= 0).any())

    def __call__(self, X: NDArray) -> Floats:
        from selectbench.forests.kernels import add_leaf_values

        scores = np.zeros((len(X), self.values.shape[1]))
        X = np.ascontiguousarray(X, np.float32)
        add_leaf_values(
            X, self.roots, self.feature, self.threshold, self.children, self.values, scores
        )
        return scores

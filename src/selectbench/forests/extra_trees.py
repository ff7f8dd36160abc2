"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), and their impurity importances.

Trees minimise the squared error of one or more targets. With a loss's null residuals as the
target, that is the Gini impurity for two classes and the variance for a continuous outcome. For
survival the residuals are log-rank scores, so a split maximises a log-rank score statistic.
"""

import numpy as np
from numpy.typing import NDArray

from selectbench.arrays import Floats, Ints
from selectbench.forests.ensemble import TreeEnsemble
from selectbench.forests.tree_builders import TreeLimits

MAX_TREE_ROWS = 10_000


class ExtraTreeBuilder:
    """Grows trees on one training set, and sums their importances.

    Parameters
    ----------
    X : of shape (n, p). 32-bit floats in Fortran order are read without a copy.
    targets : of shape (n,) or (n, outputs).
    max_features : the number of columns that are cut at each node. By default, sqrt(p).
    """

    def __init__(
        self,
        X: NDArray,
        targets: Floats,
        rng: np.random.Generator,
        *,
        max_features: int | None = None,
        min_leaf_size: int = 1,
        max_depth: int | None = None,
    ) -> None:
        n, p = X.shape
        self._columns = np.ascontiguousarray(X.T, np.float32)
        self._targets = np.ascontiguousarray(targets.reshape(n, -1).T, float)
        self._limits = TreeLimits(
            max_features or int(p**0.5), min_leaf_size, min(max_depth or n, n)
        )[:]
        self._seed = int(rng.integers(2**31))
        self._workspace = (np.arange(p), np.empty(n, np.float32), np.empty((2 * n, 3), np.intp))
        self._nodes = (
            np.empty(2 * n, np.intp),
            np.empty(2 * n, np.float32),
            np.empty((2 * n, 2), np.intp),
            np.empty((2 * n, len(self._targets))),
        )
        self._gains = np.zeros(p)

    @property
    def importances(self) -> Floats:
        """Each column's fraction of the decrease in impurity, over the trees grown so far."""
        return self._gains / (self._gains.sum() or 1.0)

    def add_tree(self, rows: Ints) -> int:
        """Grow a tree on at most n ``rows`` for its importances, and return its node count."""
        from selectbench.forests.extra_tree_kernels import grow_extra_tree

        self._seed += 1
        return grow_extra_tree(
            self._columns,
            rows.astype(np.intp),
            self._targets.take(rows, axis=1),
            self._limits,
            self._seed,
            self._workspace,
            self._nodes,
            self._gains,
        )

    def grow_tree(self, rows: Ints) -> TreeEnsemble:
        """Run ``add_tree``, and return the tree, which predicts the targets."""
        node_count = self.add_tree(rows)
        return TreeEnsemble.from_nodes(*(array[:node_count] for array in self._nodes))


class PatientSampler:
    """Draws one random row of each patient, for at most ``MAX_TREE_ROWS`` random patients.

    With several rows of a patient in a tree, any column that identifies patients looks important.
    """

    def __init__(self, patients: Ints, rng: np.random.Generator) -> None:
        self._order, self._row_counts = np.argsort(patients, kind="stable"), np.bincount(patients)
        self._starts, self._rng = self._row_counts.cumsum() - self._row_counts, rng

    @property
    def notes(self) -> tuple[str, ...]:
        if len(self._starts) <= MAX_TREE_ROWS:
            return ()
        return (f"Each tree was grown on a random sample of {MAX_TREE_ROWS:,} patients.",)

    def draw_rows(self) -> Ints:
        starts, row_counts = self._starts, self._row_counts
        if len(starts) > MAX_TREE_ROWS:
            sample = np.sort(self._rng.choice(len(starts), MAX_TREE_ROWS, replace=False))
            starts, row_counts = starts[sample], row_counts[sample]
        has_repeats = len(self._starts) < len(self._order)
        return self._order[starts + self._rng.integers(row_counts) if has_repeats else starts]

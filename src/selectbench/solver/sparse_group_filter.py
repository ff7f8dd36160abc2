"""Excludes most columns of large sparse groups from the kernels, which process whole groups.

A zero coefficient whose gradient is within its L1 threshold contributes nothing to its group's norm
or to the KKT residual, so a solution without such columns also solves the full problem.
"""

import numpy as np

from selectbench.arrays import Floats
from selectbench.solver.kernels.state import DesignMatrix
from selectbench.solver.penalties import POSITION_FIELDS, Penalty

_LARGE_GROUP_SIZE = 200
# Columns above this fraction of their threshold are added with the violators.
_INCLUSION_MARGIN = 0.85


class SparseGroupFilter:
    """The set of excluded columns, as the mask `is_excluded` over the positions of `penalty`.

    `design` must have the mean of every column.
    """

    def __init__(self, design: DesignMatrix, penalty: Penalty) -> None:
        self.design, self.penalty = design, penalty
        sizes = penalty.get_block_sizes()
        self.is_excluded = np.repeat(sizes > max(_LARGE_GROUP_SIZE, design.X.shape[1]), sizes)
        self.is_excluded &= penalty.l1 > 0
        group_starts = penalty.block_start[:-1][sizes > 1]
        # The kernels need two columns to treat a block as a group.
        self.is_excluded[group_starts] = self.is_excluded[group_starts + 1] = False

    def get_reduced_penalty(self) -> Penalty:
        """Return the penalty restricted to the included columns."""
        penalty, is_included = self.penalty, ~self.is_excluded
        block_start = np.append(0, is_included.cumsum())[penalty.block_start].astype(np.uint32)
        return penalty._replace(
            block_start=block_start,
            **{k: getattr(penalty, k)[is_included] for k in POSITION_FIELDS},
        )

    def add_violators(self, coef: Floats, residual: Floats, lam: float) -> bool:
        """Return whether an excluded column violates its KKT condition at `lam`.

        If one does, include the excluded columns with the largest gradients relative to `l1`.
        `coef` has one row for each column of X.
        """
        residuals = residual.reshape(self.design.vector_size, -1)
        gradient = np.linalg.norm(
            [self.design.X @ values - self.design.mean * values.sum() for values in residuals],
            axis=0,
        )
        excluded = np.flatnonzero(self.is_excluded)
        gradient_magnitude = gradient[self.penalty.column[excluded]] / self.penalty.l1[excluded]
        if not (gradient_magnitude > lam).any():
            return False
        candidates = np.flatnonzero(gradient_magnitude > _INCLUSION_MARGIN * lam)
        max_count = _LARGE_GROUP_SIZE + 2 * np.count_nonzero(coef.any(axis=1))
        selected = candidates[
            np.argsort(-gradient_magnitude[candidates], kind="stable")[:max_count]
        ]
        self.is_excluded[excluded[selected]] = False
        return True

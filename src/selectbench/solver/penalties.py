"""The common form of all penalties.

    lambda * [ sum_j l1_j |b_j| + 1/2 sum_j l2_j b_j^2 + sum_g group_weight_g |b_g|_2 ]
        + (fixed_strength + lambda * lambda_strength) / 2 * sum_k weighted_sum_k^2

The second line is the coupling term. Its weighted sums are of |b_j|, or of b_j if `is_signed`:
one per group for the exclusive penalty, and one per source of variability for VaRFS.

For multinomial loss b_j is a vector, and |b_j| is its Euclidean norm.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from selectbench.arrays import Bools, Floats, Ints
from selectbench.solver.validation import as_floats, encode_labels, require_non_negative

PENALTIES = ("lasso", "elastic_net", "group", "sparse_group", "exclusive", "variability")

# The fields of `Penalty` that are indexed by position.
POSITION_FIELDS = ("column", "l1", "l2", "sum_index", "sum_weight", "is_nonsmooth")

# Unsigned, so that compiled code need not test for negative indices.
Indices = NDArray[np.uint32]


class PenaltyOptions(TypedDict, total=False):
    """The keywords that describe a penalty; `fit_path` explains them."""

    groups: ArrayLike | None
    l1_ratio: float
    penalty_factors: ArrayLike | None
    group_weights: ArrayLike | Mapping[Any, float] | None
    variability: ArrayLike | None
    beta: float
    signed: bool


class Penalty(NamedTuple):
    """The formula's terms, with columns reordered so that each block is contiguous.

    A block is a group with a norm, or else a single column.
    """

    column: Indices  # The column of X at each position.
    block_start: Indices  # Block g is positions block_start[g] to block_start[g + 1].
    group_weight: Floats
    l1: Floats
    l2: Floats
    sum_index: Indices  # (p, q): the weighted sums to which each position contributes.
    sum_weight: Floats  # (p, q): its weight in each of them.
    is_nonsmooth: Bools  # Whether the penalty is non-differentiable at b_j = 0 alone.
    weighted_sums: Floats  # A buffer that the kernels overwrite.
    is_signed: bool
    fixed_strength: float
    lambda_strength: float
    vector_size: int = 1  # The number of consecutive positions that hold one column's b_j.

    def expand_to_vectors(self, size: int) -> Penalty:
        """Return the penalty with `size` positions for each column."""
        if size == 1:
            return self
        arrays: dict[str, Any] = {
            name: np.repeat(getattr(self, name), size, axis=0) for name in POSITION_FIELDS
        }
        if self.is_signed:  # Each component of the vectors has its own weighted sums.
            component = np.arange(len(arrays["column"]), dtype=np.uint32) % size
            arrays["sum_index"] = arrays["sum_index"] * size + component[:, None]
            arrays["weighted_sums"] = np.repeat(self.weighted_sums, size)
        return self._replace(block_start=self.block_start * size, vector_size=size, **arrays)

    def get_block_sizes(self) -> Ints:
        """Return the number of columns in each block."""
        return np.diff(self.block_start).astype(np.intp)

    def compute_block_norms(self, values: Floats) -> Floats:
        """Return the Euclidean norm of each block of `values`."""
        return np.sqrt(np.add.reduceat(values**2, self.block_start[:-1]))

    def get_unpenalised_mask(self) -> Bools:
        """Return the mask of the positions whose penalty does not depend on lambda."""
        coupling_weight = self.lambda_strength * self.sum_weight.sum(axis=1)
        group_weight = np.repeat(self.group_weight, self.get_block_sizes())
        return self.l1 + self.l2 + group_weight + coupling_weight == 0


def make_penalty(
    name: str,
    p: int,
    *,
    groups: ArrayLike | None = None,
    l1_ratio: float = 0.5,
    penalty_factors: ArrayLike | None = None,
    group_weights: ArrayLike | Mapping[Any, float] | None = None,
    variability: ArrayLike | None = None,
    beta: float = 1.0,
    signed: bool = False,
) -> Penalty:
    """Validate the options of the penalty `name`, and return it in the common form."""
    if name not in PENALTIES:
        raise ValueError(f"penalty must be one of {', '.join(PENALTIES)}, got {name!r}.")
    if not 0 <= l1_ratio <= 1:
        raise ValueError(f"l1_ratio must be between 0 and 1, got {l1_ratio}.")
    factors = np.ones(p)
    if penalty_factors is not None:
        factors = require_non_negative(penalty_factors, "penalty_factors", (p,)).copy()
    lasso = _make_lasso(factors)
    if name == "lasso":
        return lasso
    if name == "elastic_net":
        return _make_lasso(l1_ratio * factors)._replace(l2=(1 - l1_ratio) * factors)
    if name == "variability":
        sum_weight = _validate_variability(variability, p) * (factors > 0)[:, None]
        sum_index = np.tile(np.arange(sum_weight.shape[1]), (p, 1))
        strength = 2 * float(require_non_negative(beta, "beta", ()))
        return _add_coupling_term(lasso, sum_index, sum_weight)._replace(
            fixed_strength=strength, is_signed=bool(signed)
        )
    group_indices, weights = _encode_groups(name, groups, group_weights, p)
    if name == "exclusive":
        sum_weight = factors if weights is None else factors * np.sqrt(weights)[group_indices]
        return _add_coupling_term(
            _make_lasso(np.zeros(p)), group_indices[:, None], sum_weight[:, None]
        )._replace(lambda_strength=1.0)
    return _make_group_penalty(
        group_indices, weights, factors, l1_ratio if name == "sparse_group" else 0.0
    )


def _make_lasso(l1: Floats) -> Penalty:
    p = len(l1)
    return Penalty(
        column=np.arange(p, dtype=np.uint32),
        block_start=np.arange(p + 1, dtype=np.uint32),
        group_weight=np.zeros(p),
        l1=l1,
        l2=np.zeros(p),
        sum_index=np.zeros((p, 0), np.uint32),
        sum_weight=np.zeros((p, 0)),
        is_nonsmooth=l1 > 0,
        weighted_sums=np.zeros(0),
        is_signed=False,
        fixed_strength=0.0,
        lambda_strength=0.0,
    )


def _add_coupling_term(base: Penalty, sum_index: Ints, sum_weight: Floats) -> Penalty:
    return base._replace(
        sum_index=np.ascontiguousarray(sum_index, np.uint32),
        sum_weight=np.ascontiguousarray(sum_weight),
        is_nonsmooth=base.is_nonsmooth | sum_weight.any(axis=1),
        weighted_sums=np.zeros(sum_index.max(initial=0) + 1),
    )


def _make_group_penalty(
    group_indices: Ints, weights: Floats | None, factors: Floats, l1_ratio: float
) -> Penalty:
    group_sizes = np.bincount(group_indices, factors > 0)
    mean_factor = np.bincount(group_indices, factors) / np.maximum(group_sizes, 1)
    group_weight = (
        (1 - l1_ratio) * mean_factor * (np.sqrt(group_sizes) if weights is None else weights)
    )
    group_weight = group_weight[group_indices] * (factors > 0)
    # The norm of one coefficient is its absolute value, and unpenalised columns leave their group.
    is_ungrouped = (group_sizes[group_indices] == 1) | (group_weight == 0)
    block_indices = np.where(
        is_ungrouped, len(group_sizes) + np.arange(len(group_indices)), group_indices
    )
    order = np.argsort(block_indices, kind="stable")
    block_start = np.flatnonzero(np.diff(block_indices[order], prepend=-1, append=-1))
    return _make_lasso((l1_ratio * factors + group_weight * is_ungrouped)[order])._replace(
        column=order.astype(np.uint32),
        block_start=block_start.astype(np.uint32),
        group_weight=(group_weight * ~is_ungrouped)[order[block_start[:-1]]],
    )


def _encode_groups(
    name: str, groups: ArrayLike | None, weights: ArrayLike | Mapping[Any, float] | None, p: int
) -> tuple[Ints, Floats | None]:
    if groups is None:
        raise ValueError(f"The {name} penalty needs groups: one label for each column of X.")
    unique_labels, group_indices = encode_labels(groups, "groups", p)
    if isinstance(weights, Mapping):
        if missing := [label for label in unique_labels.tolist() if label not in weights]:
            raise ValueError(f"group_weights has no weight for group {missing[0]!r}.")
        weights = [weights[label] for label in unique_labels.tolist()]
    if weights is None:
        return group_indices, None
    return group_indices, require_non_negative(weights, "group_weights", unique_labels.shape)


def _validate_variability(variability: ArrayLike | None, p: int) -> Floats:
    if variability is None:
        raise ValueError("The variability penalty needs variability, of shape (p, sources).")
    scores = as_floats(variability, "variability")
    if scores.ndim not in (1, 2) or len(scores) != p:
        raise ValueError(f"variability must have shape ({p}, sources), got {scores.shape}.")
    return require_non_negative(scores.reshape(p, -1), "variability")

"""Compiled loops that bin columns, grow a tree on the bins, and traverse trees."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from selectbench.arrays import Floats, Ints
from selectbench.solver.kernels.jit import compile_entry_point, compile_kernel

MAX_BINS = 256
_MASK_WORD_COUNT = MAX_BINS // 64


@compile_entry_point
def add_leaf_values(
    X: NDArray,
    roots: NDArray,
    feature: NDArray,
    threshold: NDArray,
    children: NDArray,
    values: Floats,
    scores: Floats,
) -> None:
    """Add to each row of ``scores`` the values of the leaves that the row of X reaches."""
    for root in roots:
        for i in range(len(X)):
            node = root
            while feature[node] >= 0:
                node = children[node, np.intp(X[i, feature[node]] > threshold[node])]
            for k in range(values.shape[1]):
                scores[i, k] += values[children[node, 0], k]


@compile_entry_point
def assign_bins(columns: NDArray, orders: Ints, codes: NDArray, edges: NDArray) -> None:
    """Fill ``codes`` and ``edges``. ``orders`` is the argsort of ``columns``."""
    row_count, bin_count = columns.shape[1], edges.shape[1]
    for j in range(len(columns)):
        column, order, distinct_count = columns[j], orders[j], 1
        for i in range(1, row_count):
            distinct_count += column[order[i - 1]] < column[order[i]]
        code, quantile, codes[j, order[0]] = 0, 0, 0
        for i in range(1, row_count):
            lower, upper = column[order[i - 1]], column[order[i]]
            if lower < upper and (
                distinct_count <= bin_count or i * bin_count >= (quantile + 1) * row_count
            ):
                middle = np.float32((np.float64(lower) + upper) / 2)
                edges[j, code] = middle if middle < upper else lower
                code, quantile = code + 1, i * bin_count // row_count
            codes[j, order[i]] = code


@compile_entry_point
def grow_tree(
    codes: NDArray,
    rows: Ints,
    sums: Floats,
    limits: tuple[int, int, int],
    seed: int,
    workspace: tuple[Ints, Floats, NDArray, Ints],
    tree: tuple[Ints, Ints, Ints, Floats],
) -> int:
    """Grow one tree that minimises squared error, which for two classes is Gini impurity.

    Parameters
    ----------
    codes : each row's bin, (columns, rows).
    rows, sums : the rows in the bag, and each one's weight and weight times outcome. Reordered.
    limits : ``max_features``, ``min_leaf_size`` and ``max_depth``, as in ``TreeLimits``.
    workspace : a permutation of the column indices, a zeroed histogram, its zeroed bit mask, and
        a buffer for each node's start index, stop index and depth.
    tree : filled with each node's column, last bin on the left, children, and mean outcome.

    Returns the number of nodes.
    """
    np.random.seed(seed)  # noqa: NPY002  Numba's generator is separate from NumPy's.
    _, min_leaf_size, max_depth = limits
    _, _, _, spans = workspace
    feature, split_bin, children, mean = tree
    spans[0, 0], spans[0, 1], spans[0, 2] = 0, len(rows), 0
    node, node_count = 0, 1
    while node < node_count:
        start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        node_rows, node_sums = rows[start:stop], sums[start:stop]
        weight, total, is_pure = _sum_rows(node_sums)
        feature[node], split_bin[node], mean[node] = -1, 0, total / weight
        if not is_pure and depth < max_depth and len(node_rows) >= 2 * min_leaf_size:
            feature[node], split_bin[node] = _find_best_split(
                codes, node_rows, node_sums, weight, total, limits, workspace
            )
        if feature[node] >= 0:
            middle = start + _partition_rows(
                codes[feature[node]], split_bin[node], node_rows, node_sums
            )
            children[node, 0], children[node, 1] = node_count, node_count + 1
            spans[node_count, 0], spans[node_count, 1], spans[node_count + 1, 0] = (
                start,
                middle,
                middle,
            )
            spans[node_count + 1, 1], spans[node_count, 2], spans[node_count + 1, 2] = (
                stop,
                depth + 1,
                depth + 1,
            )
            node_count += 2
        node += 1
    return node_count


@compile_kernel
def _sum_rows(sums: Floats) -> tuple[float, float, bool]:
    weight, total, is_pure = 0.0, 0.0, True
    for i in range(len(sums)):
        weight += sums[i, 0]
        total += sums[i, 1]
        is_pure &= sums[i, 1] * sums[0, 0] == sums[0, 1] * sums[i, 0]
    return weight, total, is_pure


@compile_kernel
def _find_best_split(
    codes: NDArray,
    rows: Ints,
    sums: Floats,
    weight: float,
    total: float,
    limits: tuple[int, int, int],
    workspace: tuple[Ints, Floats, NDArray, Ints],
) -> tuple[int, int]:
    """Search ``max_features`` random columns, and further ones until one is not constant."""
    max_features, min_leaf_size, _ = limits
    columns, histogram, occupied_mask, _ = workspace
    best_gain, best_column, best_bin, has_varied_column = -1.0, -1, 0, False
    for k in range(len(columns)):
        if k >= max_features and has_varied_column:
            break
        drawn_index = np.random.randint(k, len(columns))  # noqa: NPY002
        columns[k], columns[drawn_index] = columns[drawn_index], columns[k]
        column = codes[columns[k]]
        _build_histogram(column, rows, sums, histogram, occupied_mask)
        has_varied_column |= histogram[column[rows[0]], 2] < len(rows)
        gain, split_bin = _scan_histogram(
            histogram, occupied_mask, weight, total, len(rows), min_leaf_size
        )
        if gain > best_gain:
            best_gain, best_column, best_bin = gain, columns[k], split_bin
    return best_column, best_bin


@compile_kernel
def _build_histogram(
    column: NDArray, rows: Ints, sums: Floats, histogram: Floats, occupied_mask: NDArray
) -> None:
    """Fill ``histogram``, and mark its non-empty bins, which are few in a small node."""
    for i in range(len(rows)):
        code = column[np.uintp(rows[i])]
        histogram[code, 0] += sums[i, 0]
        histogram[code, 1] += sums[i, 1]
        histogram[code, 2] += 1
    if len(rows) < MAX_BINS:
        for i in range(len(rows)):
            code = column[np.uintp(rows[i])]
            occupied_mask[code >> 6] |= 1 << (code & 63)
    else:
        for code in range(MAX_BINS):
            occupied_mask[code >> 6] |= np.int64(histogram[code, 2] > 0) << (code & 63)


@compile_kernel
def _scan_histogram(
    histogram: Floats,
    occupied_mask: NDArray,
    weight: float,
    total: float,
    row_count: int,
    min_leaf_size: int,
) -> tuple[float, int]:
    """Zero ``histogram``. Return the best gain, or -1, and the bin midway between the children."""
    left_weight, left_total, left_size = 0.0, 0.0, 0.0
    best_gain, best_bin, previous_code, mean = -1.0, 0, 0, total / weight
    for word in range(_MASK_WORD_COUNT):
        bits, occupied_mask[word] = occupied_mask[word], 0
        while bits:
            code = 64 * word + _count_trailing_zeros(bits)  # type: ignore[call-arg]
            bits &= bits - 1
            if min_leaf_size <= left_size <= row_count - min_leaf_size:
                gain = (left_total - left_weight * mean) ** 2 / (
                    left_weight * (weight - left_weight)
                )
                if gain > best_gain:
                    best_gain, best_bin = gain, (previous_code + code - 1) // 2
            left_weight += histogram[code, 0]
            left_total += histogram[code, 1]
            left_size += histogram[code, 2]
            histogram[code, 0], histogram[code, 1], histogram[code, 2] = 0.0, 0.0, 0.0
            previous_code = code
    return best_gain, best_bin


@compile_kernel
def _partition_rows(column: NDArray, split_bin: int, rows: Ints, sums: Floats) -> int:
    """Move the left child's rows to the front and count them. The swap is branch-free."""
    left_count = 0
    for i in range(len(rows)):
        goes_left = column[rows[i]] <= split_bin
        rows[i], rows[left_count] = rows[left_count], rows[i]
        sums[i, 0], sums[left_count, 0] = sums[left_count, 0], sums[i, 0]
        sums[i, 1], sums[left_count, 1] = sums[left_count, 1], sums[i, 1]
        left_count += goes_left
    return left_count


@intrinsic
def _count_trailing_zeros(typing_context: Any, bits: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, False))

    return bits(bits), generate_code

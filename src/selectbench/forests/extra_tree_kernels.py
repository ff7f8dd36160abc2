"""Compiled loops that grow one extremely randomised tree."""

import numpy as np
from numpy.typing import NDArray

from selectbench.arrays import Floats, Ints
from selectbench.solver.kernels.jit import compile_entry_point, compile_force_inlined


@compile_entry_point
def grow_extra_tree(
    columns: NDArray,
    rows: Ints,
    targets: Floats,
    limits: tuple[int, int, int],
    seed: int,
    workspace: tuple[Ints, NDArray, Ints],
    tree: tuple[Ints, NDArray, Ints, Floats],
    importances: Floats,
) -> int:
    """Grow one tree, and add each split's decrease in squared error to ``importances``.

    Parameters
    ----------
    columns : 32-bit floats, (columns, all rows).
    rows, targets : the tree's rows, and their targets, (outputs, len(rows)). Reordered.
    limits : ``max_features``, ``min_leaf_size`` and ``max_depth``, as in ``TreeLimits``.
    workspace : a permutation of the column indices, a buffer for one column, and a buffer for each
        node's start index, stop index and depth.
    tree : filled with each node's column, threshold, children, and mean targets.

    Returns the number of nodes.
    """
    np.random.seed(seed)  # noqa: NPY002  Numba's generator is separate from NumPy's.
    _, min_leaf_size, max_depth = limits
    column_order, values, spans = workspace
    feature, threshold, children, means = tree
    spans[0, 0], spans[0, 1], spans[0, 2] = 0, len(rows), 0
    node, node_count = 0, 1
    while node < node_count:
        start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        is_pure = _compute_means(targets, start, stop, means[node])
        feature[node], threshold[node], gain = -1, 0, 0.0
        if not is_pure and depth < max_depth and stop - start >= 2 * min_leaf_size:
            feature[node], threshold[node], gain = _draw_best_split(
                columns, rows[start:stop], targets, start, means[node], limits, column_order, values
            )
        if feature[node] >= 0:
            importances[feature[node]] += gain
            middle = _partition_rows(
                columns[feature[node]], threshold[node], rows, targets, start, stop
            )
            left, right = node_count, node_count + 1
            children[node, 0], children[node, 1] = left, right
            spans[left, 0], spans[left, 1], spans[left, 2] = start, middle, depth + 1
            spans[right, 0], spans[right, 1], spans[right, 2] = middle, stop, depth + 1
            node_count += 2
        node += 1
    return node_count


@compile_force_inlined
def _compute_means(targets: Floats, start: int, stop: int, means: Floats) -> bool:
    """Fill ``means``, and return whether all the node's rows have the same targets."""
    is_pure = True
    for k in range(len(targets)):
        total = 0.0
        for i in range(start, stop):
            total += targets[k, i]
            is_pure &= targets[k, i] == targets[k, start]
        means[k] = total / (stop - start)
    return is_pure


@compile_force_inlined
def _draw_best_split(
    columns: NDArray,
    rows: Ints,
    targets: Floats,
    start: int,
    means: Floats,
    limits: tuple[int, int, int],
    column_order: Ints,
    values: NDArray,
) -> tuple[int, np.float32, float]:
    """Cut ``max_features`` random columns at uniform thresholds, and more until one is valid."""
    max_features, min_leaf_size, _ = limits
    row_count, column_count = len(rows), len(column_order)
    best_column, best_threshold, best_gain = -1, np.float32(0), -1.0
    for k in range(column_count):
        if k >= max_features and best_column >= 0:
            break
        # One draw gives both the column, as its integer part, and the threshold, as its fraction.
        draw = np.random.random() * (column_count - k)  # noqa: NPY002
        index = k + int(draw)
        column_order[k], column_order[index] = column_order[index], column_order[k]
        low, high = _gather_values(columns[column_order[k]], rows, values)
        if low == high:
            continue
        threshold = np.float32(low + (draw - int(draw)) * (high - low))
        threshold = threshold if threshold < high else low
        left_count, squared_sum = 0, 0.0
        for output in range(len(targets)):
            left_count, left_total = _sum_left_rows(
                values, threshold, targets[output, start : start + row_count]
            )
            squared_sum += (left_total - left_count * means[output]) ** 2
        if min_leaf_size <= left_count <= row_count - min_leaf_size:
            gain = squared_sum * row_count / (left_count * (row_count - left_count))
            if gain > best_gain:
                best_column, best_threshold, best_gain = column_order[k], threshold, gain
    return best_column, best_threshold, best_gain


@compile_force_inlined
def _gather_values(column: NDArray, rows: Ints, values: NDArray) -> tuple[np.float32, np.float32]:
    """Copy the ``rows`` of ``column`` to ``values``, and return their minimum and maximum."""
    low = high = column[rows[0]]
    for i in range(len(rows)):
        value = values[i] = column[np.uintp(rows[i])]
        low = value if value < low else low
        high = value if value > high else high
    return low, high


@compile_force_inlined
def _sum_left_rows(values: NDArray, threshold: np.float32, target: Floats) -> tuple[int, float]:
    count, total = 0, 0.0
    for i in range(len(target)):
        goes_left = values[i] <= threshold
        count += goes_left
        total += goes_left * target[i]
    return count, total


@compile_force_inlined
def _partition_rows(
    column: NDArray, threshold: np.float32, rows: Ints, targets: Floats, start: int, stop: int
) -> int:
    """Move the left child's rows to the front, and return the right child's start index."""
    middle = start
    for i in range(start, stop):
        goes_left = column[rows[i]] <= threshold
        rows[i], rows[middle] = rows[middle], rows[i]
        for k in range(len(targets)):
            targets[k, i], targets[k, middle] = targets[k, middle], targets[k, i]
        middle += goes_left
    return middle

"""The endpoints of the default lambda grid."""

import numpy as np

from selectbench.arrays import Floats
from selectbench.solver.penalties import Penalty

# Ridge is never all zero, so its grid starts where an elastic net with this l1_ratio would.
_MIN_L1_RATIO = 1e-3


def compute_max_lambda(penalty: Penalty, gradient: Floats, curvature: Floats) -> float:
    """Return the first lambda, from the null model's gradient and Hessian diagonal by position."""
    gradient_magnitude = np.abs(gradient)
    if penalty.lambda_strength:
        max_lambda = _compute_exclusive_max_lambda(penalty, gradient_magnitude, curvature)
    elif penalty.group_weight.any():
        max_lambda = _compute_group_max_lambda(penalty, gradient_magnitude)
    else:
        max_lambda = _compute_max_ratio(
            gradient_magnitude, np.maximum(penalty.l1, _MIN_L1_RATIO * penalty.l2)
        )
    return max_lambda if max_lambda > 0 else 1.0


def get_default_min_ratio(penalty: Penalty, n: int) -> float:
    """Return the default ratio of the smallest lambda to the largest."""
    is_wide = n <= len(penalty.column)
    if penalty.lambda_strength or (penalty.l2.any() and not penalty.l1.any()):
        return 1e-4 if is_wide else 1e-6
    return 1e-2 if is_wide else 1e-4


def _compute_max_ratio(gradient_magnitude: Floats, weight: Floats) -> float:
    return float(np.max(gradient_magnitude[weight > 0] / weight[weight > 0], initial=0.0))


def _compute_group_max_lambda(penalty: Penalty, gradient_magnitude: Floats) -> float:
    """Return the smallest lambda at which every group is zero, by bisection for sparse groups."""
    is_ungrouped = np.repeat(penalty.group_weight == 0, penalty.get_block_sizes())
    low = _compute_max_ratio(gradient_magnitude[is_ungrouped], penalty.l1[is_ungrouped])
    gradient_magnitude = gradient_magnitude * ~is_ungrouped
    high = max(
        low,
        _compute_max_ratio(penalty.compute_block_norms(gradient_magnitude), penalty.group_weight),
    )
    if not penalty.l1[~is_ungrouped].any():
        return high
    high = min(high, max(low, _compute_max_ratio(gradient_magnitude, penalty.l1)))
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        thresholded_norms = penalty.compute_block_norms(
            np.maximum(gradient_magnitude - middle * penalty.l1, 0)
        )
        low, high = (
            (middle, high)
            if (thresholded_norms > middle * penalty.group_weight).any()
            else (low, middle)
        )
    return high


def _compute_exclusive_max_lambda(
    penalty: Penalty, gradient_magnitude: Floats, curvature: Floats
) -> float:
    """Return a lambda at which most groups of the exclusive penalty have one non-zero column.

    Let g1 >= g2 be a group's largest gradient magnitudes. The first column alone, with curvature h,
    has |b| = g1 / (h + lambda). An uncorrelated second column stays zero while lambda |b| >= g2,
    that is, for lambda >= h g2 / (g1 - g2).
    """
    is_used = (penalty.sum_weight[:, 0] > 0) & (gradient_magnitude > 0)
    if not is_used.any():
        return 0.0
    sum_weight = penalty.sum_weight[is_used, 0]
    group = penalty.sum_index[is_used, 0].astype(np.intp)
    gradient_magnitude = gradient_magnitude[is_used] / sum_weight
    curvature = curvature[is_used] / sum_weight**2
    largest, second_largest = np.zeros((2, len(penalty.weighted_sums)))
    np.maximum.at(largest, group, gradient_magnitude)
    is_largest = gradient_magnitude == largest[group]
    np.maximum.at(second_largest, group, gradient_magnitude * ~is_largest)
    largest, second_largest = gradient_magnitude[is_largest], second_largest[group[is_largest]]
    gap_ratio = second_largest / np.maximum(largest - second_largest, largest / 100)
    return float(np.quantile(curvature[is_largest] * np.maximum(gap_ratio, 10), 0.75))

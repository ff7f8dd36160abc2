"""Working set updates, and safe screening of the blocks outside the working set.

If the residual is `projection_coef` times an earlier one plus a remainder of norm
`orthogonal_norm`, a column's gradient is within norm * `orthogonal_norm` of `projection_coef` times
its cached gradient. On wide data this bound verifies most columns without reading them.
"""

import numpy as np

from selectbench.arrays import Floats
from selectbench.solver.kernels import linalg
from selectbench.solver.kernels.jit import (
    ZERO,
    compile_force_inlined,
    compile_ir_inlined,
    compile_kernel,
    to_unsigned,
)
from selectbench.solver.kernels.penalty import compute_block_norm, compute_coupling_gradient
from selectbench.solver.kernels.state import (
    LBFGS_MEMORY,
    Counters,
    DesignMatrix,
    Preconditioner,
    ScreeningState,
    SecantPairs,
    Workspace,
)
from selectbench.solver.penalties import Penalty


@compile_force_inlined
def compute_strong_rule_margin(active_penalty: Penalty, counters: Counters, lam: float) -> float:
    """Return the fraction of its threshold above which a block may enter at the next lambda.

    This is the strong rule, assuming that thresholds decrease by the same ratio as last time.
    """
    counters.threshold_scale = 0.0 if active_penalty.lambda_strength else lam
    for k in range(len(active_penalty.weighted_sums) if active_penalty.lambda_strength else 0):
        counters.threshold_scale += active_penalty.weighted_sums[k]
    ratio = (
        counters.threshold_scale / counters.previous_threshold_scale
        if counters.previous_threshold_scale > 0
        else 1.0
    )
    return min(max(2 * ratio - 1, 0.7), 0.98)


@compile_kernel
def _can_vectors_enter(
    penalty: Penalty,
    g: int,
    cached_gradient: Floats,
    weighted_sums: Floats,
    lam: float,
    margin: float,
    projection_coef: float,
    error_bound: float,
) -> bool:
    """Return `_can_enter` for a block of one or more coefficient vectors."""
    total = excess = 0.0
    for start in range(penalty.block_start[g], penalty.block_start[g + 1], penalty.vector_size):
        squared_norm = coupling_gradient = 0.0
        for j in range(start, start + penalty.vector_size):
            coupling_gradient = compute_coupling_gradient(penalty, j, weighted_sums)
            squared_norm += (
                projection_coef * cached_gradient[j] + coupling_gradient * penalty.is_signed
            ) ** 2
        threshold = lam * penalty.l1[start] + (0.0 if penalty.is_signed else coupling_gradient)
        excess = np.sqrt(squared_norm) - margin * threshold
        total += max(excess, 0.0) ** 2
    if penalty.group_weight[g] == 0:
        return excess + error_bound > 0
    return np.sqrt(total) + error_bound > margin * lam * penalty.group_weight[g]


@compile_force_inlined
def _can_enter(
    penalty: Penalty,
    g: int,
    cached_gradient: Floats,
    weighted_sums: Floats,
    lam: float,
    margin: float,
    projection_coef: float,
    error_bound: float,
) -> bool:
    """Return whether a zero block's gradient can exceed `margin` times its threshold."""
    start, stop = penalty.block_start[g], penalty.block_start[g + 1]
    if penalty.vector_size > 1:
        return _can_vectors_enter(
            penalty, g, cached_gradient, weighted_sums, lam, margin, projection_coef, error_bound
        )
    if stop - start == 1:
        coupling_gradient = compute_coupling_gradient(penalty, start, weighted_sums)
        if penalty.is_signed:
            return (
                abs(projection_coef * cached_gradient[start] + coupling_gradient) + error_bound
                > margin * lam * penalty.l1[start]
            )
        return abs(projection_coef * cached_gradient[start]) + error_bound > margin * (
            lam * penalty.l1[start] + coupling_gradient
        )
    total = 0.0
    for j in range(start, stop):
        total += (
            max(abs(projection_coef * cached_gradient[j]) - margin * lam * penalty.l1[j], 0.0) ** 2
        )
    return np.sqrt(total) + error_bound > margin * lam * penalty.group_weight[g]


@compile_kernel
def record_residual(screening: ScreeningState, counters: Counters, residual: Floats) -> None:
    """Add `residual` to the history, and project it on each earlier one that is referenced."""
    history_size, row_count = screening.residual_history.shape
    counters.check_count += 1
    current_index = counters.check_count % history_size
    squared_norm = linalg.compute_dot(residual, residual, row_count)
    for index in range(history_size):
        if (
            screening.reference_count[index]
            and screening.squared_norms[index] > 0
            and index != current_index
        ):
            product = linalg.compute_dot(screening.residual_history[index], residual, row_count)
            screening.projection_coef[index] = product / screening.squared_norms[index]
            screening.orthogonal_norm[index] = np.sqrt(
                squared_norm * (1 + 1e-12) - screening.projection_coef[index] * product
            )
        else:  # Blocks that reference an overwritten residual get an infinite bound.
            screening.projection_coef[index] = 0.0
            screening.orthogonal_norm[index] = np.inf
    screening.squared_norms[current_index] = squared_norm
    for i in range(row_count):
        screening.residual_history[current_index, i] = residual[i]


@compile_force_inlined
def mark_gradient_cached(
    penalty: Penalty, screening: ScreeningState, counters: Counters, g: int
) -> None:
    """Record that block g, outside the working set, has its cached gradient from this check."""
    screening.history_index[g] = counters.check_count & (len(screening.reference_count) - 1)
    screening.reference_count[screening.history_index[g]] += 1
    screening.gradient_norm[g] = compute_block_norm(
        screening.cached_gradient, penalty.block_start[g], penalty.block_start[g + 1]
    )


@compile_ir_inlined
def _flag_unscreened_blocks(
    penalty: Penalty, weighted_sums: Floats, screening: ScreeningState, lam: float, margin: float
) -> None:
    """Flag the blocks outside the working set that a cheap form of the bound does not screen."""
    projection_coef = screening.projection_coef
    orthogonal_norm = screening.orthogonal_norm
    is_exclusive = penalty.lambda_strength > 0
    for g in range(len(screening.gradient_norm)):
        index = screening.history_index[g]
        bound = (
            abs(projection_coef[index]) * screening.gradient_norm[g]
            + orthogonal_norm[index] * screening.spectral_bound[g]
        )
        threshold_scale = (
            weighted_sums[penalty.sum_index[penalty.block_start[g], 0]] if is_exclusive else lam
        )
        is_screened = (bound <= margin * threshold_scale * screening.threshold_weight[g]) & (
            not penalty.is_signed
        )
        screening.is_unscreened[g] = not (is_screened | screening.in_working_set[g])


@compile_kernel
def add_to_working_set(
    penalty: Penalty,
    active_penalty: Penalty,
    work: Workspace,
    secants: SecantPairs,
    screening: ScreeningState,
    counters: Counters,
    g: int,
) -> None:
    """Append block g to the working set, at zero."""
    for j in range(penalty.block_start[g], penalty.block_start[g + 1]):
        k = counters.column_count
        _copy_penalty_terms(penalty, j, active_penalty, k)
        work.coef[k], work.gradient[k] = 0.0, screening.cached_gradient[j]
        for pair in range(LBFGS_MEMORY):
            secants.steps[pair, k] = secants.loss_gradient_changes[pair, k] = 0.0
        counters.column_count += 1
    work.block_index[counters.block_count] = g
    active_penalty.group_weight[counters.block_count] = penalty.group_weight[g]
    counters.block_count += 1
    active_penalty.block_start[counters.block_count] = counters.column_count
    screening.in_working_set[g] = True
    screening.reference_count[screening.history_index[g]] -= 1


@compile_force_inlined
def _copy_penalty_terms(source: Penalty, j: int, target: Penalty, k: int) -> None:
    target.column[k], target.is_nonsmooth[k] = source.column[j], source.is_nonsmooth[j]
    target.l1[k], target.l2[k] = source.l1[j], source.l2[j]
    for s in range(source.sum_index.shape[1]):
        target.sum_index[k, s] = source.sum_index[j, s]
        target.sum_weight[k, s] = source.sum_weight[j, s]


@compile_kernel
def find_candidate_blocks(
    design: DesignMatrix,
    penalty: Penalty,
    weighted_sums: Floats,
    screening: ScreeningState,
    counters: Counters,
    residual: Floats,
    lam: float,
    margin: float,
) -> int:
    """Queue the blocks whose gradient exceeds `margin` times their threshold; return the count."""
    _flag_unscreened_blocks(penalty, weighted_sums, screening, lam, margin)
    cached_gradient, queue_size, column_count = screening.cached_gradient, 0, ZERO
    # One comparison skips eight screened blocks.
    flag_words = screening.is_unscreened.view(np.uint64)
    for word_index in range(len(flag_words)):
        for g in range(8 * word_index, 8 * word_index + 8 if flag_words[word_index] else 0):
            screening.queue[queue_size] = g
            queue_size += screening.is_unscreened[g]
    unscreened_count, queue_size = queue_size, 0
    for k in range(unscreened_count):
        g = screening.queue[k]
        projection_coef = screening.projection_coef[screening.history_index[g]]
        orthogonal_norm = screening.orthogonal_norm[screening.history_index[g]]
        error_bound = (
            orthogonal_norm * screening.spectral_bound[g]
            if screening.spectral_bound[g] > 0
            else 0.0
        )
        if _can_enter(
            penalty, g, cached_gradient, weighted_sums, lam, margin, projection_coef, error_bound
        ):
            screening.queue[queue_size] = g
            queue_size += 1
            for j in range(penalty.block_start[g], penalty.block_start[g + 1]):
                screening.column_buffer[column_count] = penalty.column[j]
                column_count += 1
    linalg.compute_column_products(
        design, screening.column_buffer, column_count, residual, screening.gradient_buffer
    )
    candidate_count = column_count = ZERO
    for k in range(queue_size):
        g = screening.queue[k]
        for j in range(penalty.block_start[g], penalty.block_start[g + 1]):
            cached_gradient[j] = screening.gradient_buffer[column_count]
            column_count += 1
        screening.reference_count[screening.history_index[g]] -= 1
        mark_gradient_cached(penalty, screening, counters, g)
        screening.queue[candidate_count] = g
        candidate_count += _can_enter(
            penalty, g, cached_gradient, weighted_sums, lam, margin, 1.0, 0.0
        )
    return (
        _select_group_maxima(penalty, weighted_sums, screening, candidate_count)
        if penalty.lambda_strength
        else candidate_count
    )


@compile_ir_inlined
def _select_group_maxima(
    penalty: Penalty, weighted_sums: Floats, screening: ScreeningState, candidate_count: int
) -> int:
    """Keep only the queued column with the largest gradient in each all-zero exclusive group.

    Every column of such a group violates its KKT condition. Return the new queue size.
    """
    max_gradient, kept_count = penalty.weighted_sums, 0
    for k in range(len(max_gradient)):
        max_gradient[k] = 0.0
    for k in range(candidate_count):
        group = penalty.sum_index[penalty.block_start[screening.queue[k]], 0]
        max_gradient[group] = max(max_gradient[group], screening.gradient_norm[screening.queue[k]])
    for k in range(candidate_count):
        g = screening.queue[kept_count] = screening.queue[k]
        group = penalty.sum_index[penalty.block_start[g], 0]
        kept_count += weighted_sums[group] > 0 or screening.gradient_norm[g] == max_gradient[group]
    return kept_count


@compile_kernel
def prune_working_set(
    penalty: Penalty,
    active_penalty: Penalty,
    work: Workspace,
    preconditioner: Preconditioner,
    secants: SecantPairs,
    screening: ScreeningState,
    counters: Counters,
    lam: float,
    margin: float,
) -> None:
    """Remove the zero blocks below `margin` times their threshold, and compact the arrays."""
    block_count = column_count = ZERO
    new_position = screening.column_buffer
    for b in range(counters.block_count):
        g = work.block_index[b]
        start = active_penalty.block_start[b]
        stop = active_penalty.block_start[b + 1]
        is_kept = False
        for j in range(start, stop):
            is_kept |= (work.coef[j] != 0) | preconditioner.in_factor[j]
        if not is_kept:
            is_kept = _can_enter(
                active_penalty,
                to_unsigned(b),
                work.gradient,
                active_penalty.weighted_sums,
                lam,
                margin,
                1.0,
                0.0,
            )
        if not is_kept:
            for j in range(start, stop):
                screening.cached_gradient[penalty.block_start[g] + j - start] = work.gradient[j]
            screening.in_working_set[g] = False
            mark_gradient_cached(penalty, screening, counters, g)
            continue
        work.block_index[block_count] = g
        active_penalty.group_weight[block_count] = active_penalty.group_weight[b]
        active_penalty.block_start[block_count] = column_count
        block_count += 1
        for j in range(start, stop):
            new_position[j] = column_count
            if column_count < j:
                _copy_penalty_terms(active_penalty, j, active_penalty, column_count)
                work.coef[column_count] = work.coef[j]
                work.gradient[column_count] = work.gradient[j]
                preconditioner.in_factor[column_count] = preconditioner.in_factor[j]
                preconditioner.in_factor[j] = False
                for pair in range(LBFGS_MEMORY):
                    secants.steps[pair, column_count] = secants.steps[pair, j]
                    secants.loss_gradient_changes[pair, column_count] = (
                        secants.loss_gradient_changes[pair, j]
                    )
            column_count += 1
    for row in range(counters.factor_size):
        preconditioner.row_position[row] = new_position[preconditioner.row_position[row]]
    counters.block_count = block_count
    counters.column_count = column_count
    active_penalty.block_start[block_count] = column_count
    counters.updated_pair_count = 0

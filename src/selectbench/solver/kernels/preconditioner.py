"""An approximate inverse Hessian of the free coefficients.

The preconditioner is either a diagonal or the Cholesky factor of an earlier Hessian, whose rows are
added and removed as the free set changes. L-BFGS corrects either with the most recent steps.
"""

import numpy as np

from selectbench.arrays import Floats
from selectbench.solver.kernels import linalg, multinomial, vector_norms
from selectbench.solver.kernels.jit import compile_kernel
from selectbench.solver.kernels.likelihood import compute_hessian_weights
from selectbench.solver.kernels.loss_state import Likelihood
from selectbench.solver.kernels.penalty import add_penalty_curvature
from selectbench.solver.kernels.state import (
    LBFGS_MEMORY,
    Counters,
    DesignMatrix,
    Preconditioner,
    SecantPairs,
    Workspace,
)
from selectbench.solver.penalties import Indices, Penalty

# Relative to the diagonal. It absorbs float32 rounding in the Gram matrix, and duplicate columns.
_DAMPING = 4e-6
# A factor that costs at most this many steps is computed without first trying the diagonal.
_MIN_FACTOR_BUDGET = 20.0
# The expected ratio of successive KKT residuals with an up-to-date Hessian.
_EXPECTED_CONTRACTION = 0.08


@compile_kernel
def select_preconditioner(
    loss: Likelihood,
    penalty: Penalty,
    work: Workspace,
    preconditioner: Preconditioner,
    counters: Counters,
    free_count: int,
) -> None:
    """Select the factor or the diagonal; reset it once the lost steps exceed a rebuild's cost."""
    n = len(loss.rows)
    step_cost = 1500 + 4 * n + 40 * free_count + 0.3 * n * free_count  # Cost model, in ns.
    gram_cost = n * free_count * (1.5 + free_count / 80) / step_cost
    factor_cost = free_count * free_count * (1.2 + free_count / 200) / step_cost
    slot_count, has_curvature = counters.slot_count, counters.block_count < counters.column_count
    for j in range(counters.column_count):
        slot_count += work.is_free[j] and preconditioner.slot_of_column[penalty.column[j]] < 0
        has_curvature |= penalty.l2[j] > 0
    # Without penalty curvature the Hessian is nearly singular, so a diagonal converges slowly.
    cost = factor_cost + gram_cost / 4 if has_curvature else 0.0
    if not counters.uses_factor and counters.steps_at_lambda > cost + 4:
        counters.max_factor_cost = 2 * cost
    capacity = len(preconditioner.column_of_slot)
    uses_factor = free_count <= capacity and cost <= max(
        _MIN_FACTOR_BUDGET, counters.max_factor_cost
    )
    # Outdated penalty curvature also loses steps, but needs only a new factor, not a new Gram.
    gram_budget = (gram_cost + factor_cost) * (2.5 if has_curvature else 1.3)
    is_stale = counters.gram_lost_steps > gram_budget
    # The exclusive penalty's curvature has low rank, so L-BFGS corrects it for longer.
    factor_budget = (1 if has_curvature else 6) * factor_cost
    # The factor was computed at another lambda.
    counters.factor_lost_steps += counters.steps_at_lambda == 0
    if uses_factor != counters.uses_factor or (uses_factor and (is_stale or slot_count > capacity)):
        clear_factor(preconditioner, counters)
        for slot in range(0, counters.slot_count, penalty.vector_size):
            preconditioner.slot_of_column[preconditioner.column_of_slot[slot]] = -1
        counters.uses_factor, counters.slot_count, counters.gram_lost_steps = uses_factor, 0, 0.0
        counters.pair_count, counters.updated_pair_count, counters.diagonal_scale = 0, 0, 1.0
        if penalty.vector_size == 1:
            compute_hessian_weights(
                loss,
                preconditioner.rows,
                preconditioner.mean_weight,
                preconditioner.mean_decay,
                preconditioner.sqrt_weight,
            )
        elif uses_factor:
            multinomial.compute_pair_weights(loss, preconditioner)
    elif (
        has_curvature or penalty.lambda_strength > 0
    ) and counters.factor_lost_steps > factor_budget:
        clear_factor(preconditioner, counters)


@compile_kernel
def record_slow_step(counters: Counters, contraction: float) -> None:
    """Record the fraction of a step lost because `contraction` > `_EXPECTED_CONTRACTION`."""
    lost_fraction = min(max(1 - np.log(contraction) / np.log(_EXPECTED_CONTRACTION), 0.0), 1.0)
    counters.gram_lost_steps += lost_fraction
    counters.factor_lost_steps += lost_fraction


@compile_kernel
def clear_factor(preconditioner: Preconditioner, counters: Counters) -> None:
    """Remove all rows from the Cholesky factor, so that `extend_factor` rebuilds it."""
    for row in range(counters.factor_size):
        preconditioner.in_factor[preconditioner.row_position[row]] = False
    counters.factor_size, counters.factor_lost_steps = 0, 0.0


@compile_kernel
def extend_gram(
    design: DesignMatrix,
    rows: Indices,
    penalty: Penalty,
    work: Workspace,
    preconditioner: Preconditioner,
    counters: Counters,
) -> None:
    """Add the missing free columns to the Gram matrix, with the row weights of its last reset."""
    first_slot = counters.slot_count
    for j in range(counters.column_count):
        column = penalty.column[j]
        if work.is_free[j] and preconditioner.slot_of_column[column] < 0:
            preconditioner.slot_of_column[column] = counters.slot_count
            preconditioner.column_of_slot[counters.slot_count] = column
            counters.slot_count += penalty.vector_size
    if penalty.vector_size > 1:
        multinomial.extend_vector_gram(
            design, rows, preconditioner, first_slot, counters.slot_count
        )
        return
    for slot in range(first_slot, counters.slot_count):
        column, out = preconditioner.column_of_slot[slot], preconditioner.whitened[slot]
        x, centre, mean = design.X[column], design.mean[column], 0.0
        inverse_norm = 1 / design.norm[column] if design.norm[column] > 0 else 0.0
        for i in range(len(rows)):
            value = x[preconditioner.rows[i]] - centre
            out[i] = (value - mean) * preconditioner.sqrt_weight[i] * inverse_norm
            mean = preconditioner.mean_decay[i] * mean + preconditioner.mean_weight[i] * value
    linalg.extend_gram(
        preconditioner.whitened, preconditioner.gram, first_slot, counters.slot_count
    )


@compile_kernel
def extend_factor(
    design: DesignMatrix,
    penalty: Penalty,
    work: Workspace,
    preconditioner: Preconditioner,
    counters: Counters,
    lam: float,
) -> bool:
    """Add the missing free coefficients to the factor. Return False if it must be rebuilt."""
    first_row = counters.factor_size
    row_position = preconditioner.row_position
    row_scale = preconditioner.row_scale
    weight = preconditioner.buffer
    inverse_sqrt_n = 1 / np.sqrt(len(preconditioner.sqrt_weight))
    if first_row == 0:
        counters.factor_lambda = lam
    strength = penalty.fixed_strength + counters.factor_lambda * penalty.lambda_strength
    for row in range(first_row):
        weight[row] = (
            row_scale[row] * design.norm[penalty.column[row_position[row]]] * inverse_sqrt_n
        )
    for g in range(counters.block_count):
        block_first_row, group_curvature = counters.factor_size, work.group_curvature[g]
        for j in range(penalty.block_start[g], penalty.block_start[g + 1]):
            if preconditioner.in_factor[j] or not work.is_free[j]:
                continue
            row, component = counters.factor_size, j % penalty.vector_size
            slot = preconditioner.slot_of_column[penalty.column[j]] + component
            sign = 1.0 if penalty.is_signed else work.sign[j]
            row_position[row] = j
            preconditioner.row_slot[row] = slot
            preconditioner.in_factor[j] = True
            counters.factor_size += 1
            column_scale = design.norm[penalty.column[j]] * inverse_sqrt_n
            diagonal = preconditioner.gram[slot, slot] * column_scale**2 + lam * penalty.l2[j]
            diagonal += group_curvature * (1 - work.group_direction[j] ** 2)
            diagonal += work.vector_curvature[j] * max(1 - work.sign[j] ** 2, 0.0)
            for s in range(penalty.sum_index.shape[1]):
                diagonal += strength * (penalty.sum_weight[j, s] * sign) ** 2
            row_scale[row] = 1 / np.sqrt(diagonal * (1 + _DAMPING))
            weight[row] = row_scale[row] * column_scale
            out, gram_row = preconditioner.factor[row], preconditioner.gram[slot]
            for k in range(row):
                out[k] = gram_row[preconditioner.row_slot[k]] * weight[k] * weight[row]
            for s in range(penalty.sum_index.shape[1]):
                sum_index = preconditioner.row_sum_index[s]
                sum_weight = preconditioner.row_sum_weight[s]
                sum_index[row] = penalty.sum_index[j, s]
                sum_weight[row] = penalty.sum_weight[j, s] * row_scale[row] * sign
                for k in range(row):
                    out[k] += (
                        strength
                        * sum_weight[row]
                        * sum_weight[k]
                        * (sum_index[k] == sum_index[row])
                    )
            for k in range(block_first_row, row):
                out[k] -= (
                    group_curvature
                    * work.group_direction[row_position[k]]
                    * work.group_direction[j]
                    * row_scale[k]
                    * row_scale[row]
                )
            vector_term = work.vector_curvature[j] * work.sign[j] * row_scale[row]
            for k in range(row - component, row):
                out[k] -= vector_term * work.sign[row_position[k]] * row_scale[k]
            out[row] = 1.0
    is_definite = linalg.extend_cholesky(
        preconditioner.factor, preconditioner.panel, first_row, counters.factor_size, _DAMPING / 10
    )
    return is_definite or first_row == 0


@compile_kernel
def shrink_factor(work: Workspace, preconditioner: Preconditioner, counters: Counters) -> None:
    """Remove the coefficients that are no longer free from the Cholesky factor."""
    for row in range(counters.factor_size - 1, -1, -1):
        if not work.is_free[preconditioner.row_position[row]]:
            preconditioner.in_factor[preconditioner.row_position[row]] = False
            linalg.shrink_cholesky(
                preconditioner.factor, counters.factor_size, row, preconditioner.buffer
            )
            counters.factor_size -= 1
            for k in range(row, counters.factor_size):
                preconditioner.row_position[k] = preconditioner.row_position[k + 1]
                preconditioner.row_scale[k] = preconditioner.row_scale[k + 1]
                preconditioner.row_slot[k] = preconditioner.row_slot[k + 1]
                for s in range(len(preconditioner.row_sum_index)):
                    preconditioner.row_sum_index[s, k] = preconditioner.row_sum_index[s, k + 1]
                    preconditioner.row_sum_weight[s, k] = preconditioner.row_sum_weight[s, k + 1]


@compile_kernel
def _solve_diagonal(penalty: Penalty, work: Workspace, counters: Counters, x: Floats) -> None:
    """Solve in place with the diagonal plus each group's exact curvature (Sherman-Morrison)."""
    diagonal = work.diagonal
    for g in range(counters.block_count):
        start = penalty.block_start[g]
        stop = penalty.block_start[g + 1]
        group_curvature = work.group_curvature[g]
        if penalty.vector_size > 1:
            vector_norms.shrink_orthogonal_components(
                work, start, stop, penalty.vector_size, group_curvature, x
            )
        projection = denominator = 0.0
        for j in range(start, stop):
            inverse = 1 / (diagonal[j] + group_curvature) if work.is_free[j] else 0.0
            x[j] *= inverse
            projection += work.group_direction[j] * x[j]
            denominator += work.group_direction[j] ** 2 * (
                diagonal[j] * inverse if work.is_free[j] else 1.0
            )
        if group_curvature > 0:
            for j in range(start, stop):
                x[j] += (
                    work.is_free[j]
                    * group_curvature
                    * projection
                    / denominator
                    * work.group_direction[j]
                    / (diagonal[j] + group_curvature)
                )


@compile_kernel
def apply_inverse_hessian(
    penalty: Penalty,
    work: Workspace,
    preconditioner: Preconditioner,
    secants: SecantPairs,
    counters: Counters,
    x: Floats,
) -> None:
    """Multiply x in place by the inverse Hessian on the free set (L-BFGS two-loop recursion)."""
    size, oldest_pair = counters.column_count, max(counters.pair_count - LBFGS_MEMORY, 0)
    for pair in range(counters.pair_count - 1, oldest_pair - 1, -1):
        k = pair % LBFGS_MEMORY
        secants.alpha[k] = secants.rho[k] * linalg.compute_dot(secants.steps[k], x, size)
        linalg.add_multiple(x, -secants.alpha[k], secants.gradient_changes[k], size)
    if counters.uses_factor:
        for row in range(counters.factor_size):
            preconditioner.buffer[row] = (
                x[preconditioner.row_position[row]] * preconditioner.row_scale[row]
            )
        linalg.solve_cholesky(preconditioner.factor, counters.factor_size, preconditioner.buffer)
        for j in range(size):
            x[j] = 0.0
        for row in range(counters.factor_size):
            x[preconditioner.row_position[row]] = (
                preconditioner.buffer[row] * preconditioner.row_scale[row]
            )
    else:
        _solve_diagonal(penalty, work, counters, x)
        for j in range(size):
            x[j] *= counters.diagonal_scale
    for pair in range(oldest_pair, counters.pair_count):
        k = pair % LBFGS_MEMORY
        beta = secants.rho[k] * linalg.compute_dot(secants.gradient_changes[k], x, size)
        linalg.add_multiple(x, secants.alpha[k] - beta, secants.steps[k], size)
    for j in range(size):
        x[j] *= work.is_free[j]


@compile_kernel
def update_secant_pairs(
    penalty: Penalty, work: Workspace, secants: SecantPairs, counters: Counters, lam: float
) -> None:
    """Add the current penalty curvature to the pairs, and scale the diagonal by the newest pair."""
    size, oldest_pair = counters.column_count, max(counters.pair_count - LBFGS_MEMORY, 0)
    # The curvature of a group norm changes at every step; that of other terms only with lambda.
    has_groups = counters.block_count < size
    first_pair = oldest_pair if has_groups else max(oldest_pair, counters.updated_pair_count)
    for pair in range(first_pair, counters.pair_count):
        k = pair % LBFGS_MEMORY
        step, gradient_change = secants.steps[k], secants.gradient_changes[k]
        add_penalty_curvature(
            penalty, work, counters, lam, step, secants.loss_gradient_changes[k], gradient_change
        )
        curvature = linalg.compute_dot(step, gradient_change, size)
        secants.rho[k] = 1 / curvature if curvature > 1e-300 else 0.0
        if pair == counters.pair_count - 1 and not counters.uses_factor:
            for j in range(size):
                work.segment[j] = gradient_change[j]
            _solve_diagonal(penalty, work, counters, work.segment)
            scaled_norm = linalg.compute_dot(work.segment, gradient_change, size)
            counters.diagonal_scale = (
                curvature / scaled_norm if min(curvature, scaled_norm) > 0 else 1.0
            )
    counters.updated_pair_count = counters.pair_count

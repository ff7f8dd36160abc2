"""The compiled entry point, which solves one problem at a sequence of lambdas."""

import numpy as np
from numpy.typing import NDArray

from selectbench.arrays import Floats, Ints
from selectbench.solver.kernels import linalg, newton_step, working_set
from selectbench.solver.kernels.jit import (
    compile_entry_point,
    compile_force_inlined,
    compile_ir_inlined,
    compile_kernel,
    to_unsigned,
)
from selectbench.solver.kernels.likelihood import compute_loss_derivatives
from selectbench.solver.kernels.loss_state import PROPORTIONAL_HAZARDS, Likelihood
from selectbench.solver.kernels.penalty import (
    compute_block_norm,
    compute_face_gradient,
    compute_kkt_residual,
)
from selectbench.solver.kernels.preconditioner import (
    clear_factor,
    extend_factor,
    extend_gram,
    record_slow_step,
    select_preconditioner,
    shrink_factor,
    update_secant_pairs,
)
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

# A decrease of lambda by a smaller ratio is split into stages, each solved to a loose tolerance.
_MIN_LAMBDA_RATIO = 0.6
_MAX_STAGES = 20


@compile_force_inlined
def _compute_column_moments(
    design: DesignMatrix, loss: Likelihood, row_mask: Floats, column: int
) -> None:
    """Set a column's mean and norm over the fitted rows; NaN in any row makes the norm NaN."""
    x, origin = design.X[column], design.X[column, loss.rows[0]]
    total = sum_of_squares = 0.0
    for i in range(len(x)):  # Subtracting a fitted value makes a constant column exactly zero.
        total += (x[i] - origin) * row_mask[i]
    mean = origin + total / len(loss.rows) if loss.is_centred else 0.0
    for i in range(len(x)):
        sum_of_squares += ((x[i] - mean) * row_mask[i]) ** 2
    design.mean[column], design.norm[column] = mean, np.sqrt(sum_of_squares)


@compile_ir_inlined
def _initialise_state(
    design: DesignMatrix,
    loss: Likelihood,
    penalty: Penalty,
    active_penalty: Penalty,
    work: Workspace,
    secants: SecantPairs,
    screening: ScreeningState,
    counters: Counters,
) -> None:
    """Compute the column moments, and the full gradient at `work.trial_coef`."""
    for i in range(len(loss.rows)):
        work.eta_trial[loss.rows[i]] = 1.0
    for g in range(len(penalty.group_weight)):
        sum_of_squares = 0.0
        for j in range(penalty.block_start[g], penalty.block_start[g + 1], penalty.vector_size):
            _compute_column_moments(design, loss, work.eta_trial, penalty.column[j])
            sum_of_squares += design.norm[penalty.column[j]] ** 2
        screening.spectral_bound[g] = np.sqrt(sum_of_squares)
    linalg.combine_columns(design, penalty.column, len(work.trial_coef), work.trial_coef, work.eta)
    linalg.add_multiple(work.eta, 1.0, loss.offset, len(loss.offset))
    compute_loss_derivatives(loss, work.eta)
    linalg.compute_column_products(
        design, penalty.column, len(work.trial_coef), loss.residual, screening.cached_gradient
    )
    working_set.record_residual(screening, counters, loss.residual)
    for block in range(len(penalty.group_weight)):
        g = to_unsigned(block)
        working_set.mark_gradient_cached(penalty, screening, counters, g)
        start, stop = penalty.block_start[g], penalty.block_start[g + 1]
        if compute_block_norm(work.trial_coef, start, stop) != 0:
            working_set.add_to_working_set(
                penalty, active_penalty, work, secants, screening, counters, g
            )
            for j in range(start, stop):
                work.coef[counters.column_count - np.intp(stop - j)] = work.trial_coef[j]


@compile_kernel
def _accept_step(
    design: DesignMatrix,
    active_penalty: Penalty,
    loss: Likelihood,
    work: Workspace,
    secants: SecantPairs,
    counters: Counters,
    step_length: float,
) -> None:
    """Accept the trial point, and store the step and gradient change as a secant pair."""
    for i in range(len(work.eta)):
        work.eta[i] = work.eta_trial[i]
    pair, has_moved = counters.pair_count % LBFGS_MEMORY, False
    gradient_change = secants.loss_gradient_changes[pair]
    linalg.compute_column_products(
        design, active_penalty.column, counters.column_count, loss.residual, gradient_change
    )
    for j in range(counters.column_count):
        has_moved |= work.trial_coef[j] != work.coef[j]
        secants.steps[pair, j], work.coef[j] = step_length * work.step[j], work.trial_coef[j]
    for j in range(counters.column_count):
        gradient_change[j], work.gradient[j] = (
            gradient_change[j] - work.gradient[j],
            gradient_change[j],
        )
    counters.pair_count += 1
    counters.total_steps += 1
    counters.steps_at_lambda += 1
    counters.stall_count = 0 if has_moved else counters.stall_count + 1


@compile_kernel
def _store_solution(
    design: DesignMatrix,
    loss: Likelihood,
    active_penalty: Penalty,
    work: Workspace,
    counters: Counters,
    coef: Floats,
    intercept: Floats,
) -> None:
    """Add the coefficients to `coef` by column and class, and write the uncentred intercepts."""
    class_count, vector_size = loss.contrasts.shape
    for k in range(class_count):
        shift = 0.0
        for c in range(vector_size):
            for j in range(c, counters.column_count, vector_size):
                value = loss.contrasts[k, c] * work.coef[j]
                coef[active_penalty.column[j], k] += value
                shift += design.mean[active_penalty.column[j]] * value
        intercept[k] = 0.0 if loss.kind == PROPORTIONAL_HAZARDS else loss.intercept[k] - shift


@compile_entry_point
def solve_path(
    design: DesignMatrix,
    loss: Likelihood,
    active_penalty: Penalty,
    work: Workspace,
    preconditioner: Preconditioner,
    secants: SecantPairs,
    screening: ScreeningState,
    counter_array: NDArray[np.void],
    penalty: Penalty,
    lambdas: Floats,
    order: Ints,
    lam: float,
    tol: float,
    max_steps: int,
    coef: Floats,
    intercept: Floats,
    kkt: Floats,
) -> None:
    """Solve at `lambdas[order]`, warm-started at `lam`, into `coef`, `intercept` and `kkt`.

    The loop is not split into functions because each call level recompiles all of its callees.
    """
    counters: Counters = counter_array[0]
    if counters.check_count == 0:
        _initialise_state(design, loss, penalty, active_penalty, work, secants, screening, counters)
    solved_count = stage_count = 0
    while solved_count < len(order):
        index = order[solved_count]
        is_final_stage = lambdas[index] >= _MIN_LAMBDA_RATIO * lam or stage_count == _MAX_STAGES
        lam = lambdas[index] if is_final_stage else _MIN_LAMBDA_RATIO * lam
        counters.steps_at_lambda = 0
        counters.stall_count = 0
        counters.updated_pair_count = 0
        counters.previous_threshold_scale = counters.threshold_scale
        residual, is_checked = compute_kkt_residual(active_penalty, work, counters, lam), False
        stage_tol = tol if is_final_stage else max(tol, min(residual, lam) / 100)
        while True:
            if (
                residual <= stage_tol
                or counters.steps_at_lambda >= max_steps
                or counters.stall_count > 2
            ):
                if is_checked:
                    break
                # The working set is solved. Add the violating and nearly violating blocks.
                margin = working_set.compute_strong_rule_margin(active_penalty, counters, lam)
                working_set.record_residual(screening, counters, loss.residual)
                working_set.prune_working_set(
                    penalty,
                    active_penalty,
                    work,
                    preconditioner,
                    secants,
                    screening,
                    counters,
                    lam,
                    margin,
                )
                candidate_count = working_set.find_candidate_blocks(
                    design,
                    penalty,
                    active_penalty.weighted_sums,
                    screening,
                    counters,
                    loss.residual,
                    lam,
                    margin,
                )
                for k in range(candidate_count):
                    working_set.add_to_working_set(
                        penalty,
                        active_penalty,
                        work,
                        secants,
                        screening,
                        counters,
                        screening.queue[k],
                    )
                residual = compute_kkt_residual(active_penalty, work, counters, lam)
                is_checked = True
                continue
            free_count = newton_step.select_face(
                design, loss, active_penalty, work, counters, lam, stage_tol
            )
            select_preconditioner(loss, active_penalty, work, preconditioner, counters, free_count)
            if counters.uses_factor:
                extend_gram(design, loss.rows, active_penalty, work, preconditioner, counters)
                shrink_factor(work, preconditioner, counters)
                while not extend_factor(
                    design, active_penalty, work, preconditioner, counters, lam
                ):
                    clear_factor(preconditioner, counters)
            update_secant_pairs(active_penalty, work, secants, counters, lam)
            newton_step.compute_newton_direction(
                active_penalty, work, preconditioner, secants, counters
            )
            compute_face_gradient(
                active_penalty, work, counters, lam, work.coef, work.penalty_gradient
            )
            if (
                counters.stall_count
                or not newton_step.compute_directional_derivative(work, counters) < 0
            ):
                newton_step.compute_gradient_direction(active_penalty, work, counters, lam)
                counters.gram_lost_steps = np.inf
                counters.pair_count = 0
                counters.updated_pair_count = 0
            linalg.combine_columns(
                design, active_penalty.column, counters.column_count, work.step, work.eta_step
            )
            step_length = newton_step.backtrack_line_search(
                loss,
                active_penalty,
                work,
                counters,
                lam,
                newton_step.compute_directional_derivative(work, counters),
            )
            _accept_step(design, active_penalty, loss, work, secants, counters, step_length)
            previous_residual = residual
            residual = compute_kkt_residual(active_penalty, work, counters, lam)
            is_checked = False
            record_slow_step(counters, residual / previous_residual)
        stage_count = 0 if is_final_stage else stage_count + 1
        if is_final_stage:
            _store_solution(
                design, loss, active_penalty, work, counters, coef[index], intercept[index]
            )
            kkt[index], solved_count = residual, solved_count + 1

"""One quasi-Newton step on the working set: face selection, direction and line search."""

import numpy as np

from selectbench.arrays import Floats
from selectbench.solver.kernels import linalg, vector_norms
from selectbench.solver.kernels.jit import compile_force_inlined, compile_ir_inlined, compile_kernel
from selectbench.solver.kernels.likelihood import compute_loss_derivatives
from selectbench.solver.kernels.loss_state import SQUARED, Likelihood
from selectbench.solver.kernels.penalty import compute_block_norm, compute_face_gradient
from selectbench.solver.kernels.preconditioner import apply_inverse_hessian, shrink_factor
from selectbench.solver.kernels.state import (
    Counters,
    DesignMatrix,
    Preconditioner,
    SecantPairs,
    Workspace,
)
from selectbench.solver.penalties import Penalty


@compile_ir_inlined
def _compute_entry_threshold(
    penalty: Penalty, coef: Floats, subgradient: Floats, counters: Counters, tol: float
) -> float:
    """Return the violation above which a zero coefficient is freed, to limit support growth."""
    support_size, max_violation = 0, 0.0
    for j in range(counters.column_count):
        support_size += coef[j] != 0
        max_violation = max(max_violation, abs(subgradient[j]) * (coef[j] == 0))
    threshold = tol / 2
    for _ in range(12):
        entering_count = 0
        for j in range(counters.column_count):
            entering_count += (
                penalty.is_nonsmooth[j] & (coef[j] == 0) & (abs(subgradient[j]) > threshold)
            )
        if entering_count <= 8 * penalty.vector_size + support_size // 2:
            break
        threshold += (max_violation - threshold) / 3
    return threshold


@compile_kernel
def select_face(
    design: DesignMatrix,
    loss: Likelihood,
    penalty: Penalty,
    work: Workspace,
    counters: Counters,
    lam: float,
    tol: float,
) -> int:
    """Free the support and the largest violators, fix their signs, and return the free count."""
    has_vectors, n = penalty.vector_size > 1, len(loss.rows)
    coef = work.vector_norm if has_vectors else work.coef
    subgradient = work.vector_violation if has_vectors else work.subgradient
    threshold = _compute_entry_threshold(penalty, coef, subgradient, counters, tol)
    weight = 0.0
    for i in range(n):
        weight += loss.weight[i]
    weight = max(weight / n, 1e-14) / n
    for j in range(counters.column_count):
        work.is_free[j] = (coef[j] != 0) | (
            abs(subgradient[j]) > threshold * penalty.is_nonsmooth[j]
        )
        work.sign[j] = np.sign(coef[j] if coef[j] != 0 else -subgradient[j])
        work.diagonal[j] = weight * design.norm[penalty.column[j]] ** 2 + lam * penalty.l2[j]
        work.group_direction[j] = work.group_curvature[j] = 0.0
    for s in range(penalty.sum_index.shape[1]):
        for j in range(counters.column_count):
            work.diagonal[j] += (
                penalty.fixed_strength + lam * penalty.lambda_strength
            ) * penalty.sum_weight[j, s] ** 2
    if has_vectors:
        vector_norms.set_vector_face(penalty, work, counters.column_count, lam)
    # A group whose violation is below the largest subgradient entry usually returns to zero.
    for j in range(counters.column_count if counters.block_count < counters.column_count else 0):
        threshold = max(threshold, 0.99 * abs(subgradient[j]))
    for g in range(counters.block_count if counters.block_count < counters.column_count else 0):
        if lam * penalty.group_weight[g] > 0:
            _set_group_direction(
                work,
                subgradient,
                g,
                penalty.block_start[g],
                penalty.block_start[g + 1],
                lam * penalty.group_weight[g],
                threshold,
            )
    free_count = 0
    for j in range(counters.column_count):
        free_count += work.is_free[j]
    return free_count


@compile_force_inlined
def _set_group_direction(
    work: Workspace,
    violations: Floats,
    g: int,
    start: int,
    stop: int,
    group_threshold: float,
    threshold: float,
) -> None:
    """Set a group's direction and curvature; for a zero group, their values on entering."""
    norm = compute_block_norm(work.coef, start, stop)
    if norm > 0:
        for j in range(start, stop):
            work.group_direction[j] = work.coef[j] * (1 / norm)
        work.group_curvature[g] = group_threshold / norm
        return
    violation, curvature = compute_block_norm(work.subgradient, start, stop), 0.0
    for j in range(start, stop):
        work.is_free[j] = violation > threshold and violations[j] != 0
        if work.is_free[j]:
            work.group_direction[j] = -work.subgradient[j] / violation
            curvature += work.group_direction[j] ** 2 * work.diagonal[j]
    if curvature > 0:
        work.group_curvature[g] = group_threshold * curvature / violation


@compile_kernel
def _move_along_segment(
    penalty: Penalty, work: Workspace, counters: Counters, take_full_segment: bool
) -> float:
    """Move `work.trial_coef` along `work.segment` to the first zero crossing.

    The coefficient or group that crosses is fixed at zero. With `take_full_segment`, all that cross
    are fixed and the others move the full segment. Return the fraction of the segment covered.
    """
    trial_coef, segment, fraction = work.trial_coef, work.segment, 1.0
    group_count = counters.block_count if counters.block_count < counters.column_count else 0
    zero_crossing = work.zero_crossing
    if penalty.vector_size > 1:
        vector_norms.set_vector_zero_crossings(penalty, work, counters.column_count)
    for j in range(0 if penalty.vector_size > 1 else counters.column_count):
        approaches_zero = penalty.is_nonsmooth[j] & (segment[j] * work.sign[j] < 0)
        zero_crossing[j] = abs(trial_coef[j] / segment[j]) if approaches_zero else np.inf
    for g in range(group_count):
        projection = projected_decrease = 0.0
        for j in range(penalty.block_start[g], penalty.block_start[g + 1]):
            projection += work.group_direction[j] * trial_coef[j]
            projected_decrease -= work.group_direction[j] * segment[j]
        if projected_decrease > 0 and projection < projected_decrease:
            for j in range(penalty.block_start[g], penalty.block_start[g + 1]):
                zero_crossing[j] = min(zero_crossing[j], max(projection, 0.0) / projected_decrease)
    for j in range(0 if take_full_segment else counters.column_count):
        if zero_crossing[j] < fraction:
            fraction = zero_crossing[j]
    for j in range(counters.column_count):
        trial_coef[j] += fraction * segment[j]
        if zero_crossing[j] <= fraction:
            trial_coef[j], work.is_free[j] = 0.0, False
    return fraction


@compile_kernel
def compute_newton_direction(
    penalty: Penalty,
    work: Workspace,
    preconditioner: Preconditioner,
    secants: SecantPairs,
    counters: Counters,
) -> None:
    """Set `work.step` by descending the quadratic model without leaving the face."""
    remaining_fraction, segment_count = 1.0, 0
    for j in range(counters.column_count):
        work.trial_coef[j] = work.coef[j]
    while remaining_fraction > 0:
        for j in range(counters.column_count):
            work.segment[j] = -remaining_fraction * work.subgradient[j] * work.is_free[j]
        apply_inverse_hessian(penalty, work, preconditioner, secants, counters, work.segment)
        segment_count += 1
        # With the diagonal, solving again after each zero crossing gains less than it costs.
        remaining_fraction *= 1 - _move_along_segment(
            penalty, work, counters, segment_count > 3 and not counters.uses_factor
        )
        shrink_factor(work, preconditioner, counters)
    for j in range(counters.column_count):
        work.step[j] = work.trial_coef[j] - work.coef[j]
    if penalty.vector_size > 1:
        vector_norms.project_entering_vectors(penalty, work, counters.column_count)
    # A group leaves zero along a ray, on which its norm is smooth.
    for g in range(counters.block_count if counters.block_count < counters.column_count else 0):
        start, stop = penalty.block_start[g], penalty.block_start[g + 1]
        if work.group_curvature[g] > 0 and compute_block_norm(work.coef, start, stop) == 0:
            projection = 0.0
            for j in range(start, stop):
                projection += work.group_direction[j] * work.step[j]
            for j in range(start, stop):
                work.step[j] = max(projection, 0.0) * work.group_direction[j]


@compile_kernel
def compute_gradient_direction(
    penalty: Penalty, work: Workspace, counters: Counters, lam: float
) -> None:
    """Set `work.step` to a scaled subgradient step, clipped at zero: a descent direction."""
    for g in range(counters.block_count):
        start, stop = penalty.block_start[g], penalty.block_start[g + 1]
        # A group fixed at zero does not move.
        can_move = work.group_curvature[g] > 0 or stop - start == penalty.vector_size or lam == 0
        curvature, projection = 1e-300, 0.0
        for j in range(start, stop):
            curvature += work.diagonal[j]
        for j in range(start, stop):
            new_coef = work.coef[j] - can_move * work.subgradient[j] / curvature
            if penalty.vector_size == 1 and penalty.is_nonsmooth[j] and new_coef * work.sign[j] < 0:
                new_coef = 0.0
            work.step[j] = new_coef - work.coef[j]
            projection += work.group_direction[j] * new_coef
        if projection < 0:
            for j in range(start, stop):
                work.step[j] = -work.coef[j]
    if penalty.vector_size > 1:
        vector_norms.clip_vector_steps(penalty, work, counters.column_count)


@compile_kernel
def compute_directional_derivative(work: Workspace, counters: Counters) -> float:
    """Return the objective's derivative along `work.step`, using `work.penalty_gradient`."""
    total = 0.0
    for j in range(counters.column_count):
        total += (work.gradient[j] + work.penalty_gradient[j]) * work.step[j]
    return total


@compile_kernel
def backtrack_line_search(
    loss: Likelihood,
    penalty: Penalty,
    work: Workspace,
    counters: Counters,
    lam: float,
    initial_slope: float,
) -> float:
    """Return a step length at which the objective's slope is <= a fraction of -`initial_slope`.

    Slopes need no logarithms, and stay accurate where objective differences are lost to rounding.
    On return, `loss`, `work.trial_coef` and `work.penalty_gradient` are those of the new point.
    """
    step_length, row_count = 1.0, len(work.eta)
    eta_step_rms = 0.0
    for i in range(row_count if loss.kind != SQUARED else 0):
        eta_step_rms += (work.eta_step[i] * (loss.residual[i] != 0)) ** 2  # Over the fitted rows.
    eta_step_rms = np.sqrt(eta_step_rms / len(loss.rows))
    for attempt in range(41):
        if attempt == 40:
            step_length = 0.0
        for i in range(row_count):
            work.eta_trial[i] = work.eta[i] + step_length * work.eta_step[i]
        for j in range(counters.column_count):
            work.trial_coef[j] = work.coef[j] + step_length * work.step[j]
        compute_loss_derivatives(loss, work.eta_trial)
        compute_face_gradient(penalty, work, counters, lam, work.trial_coef, work.penalty_gradient)
        slope = linalg.compute_dot(loss.residual, work.eta_step, row_count)
        slope += linalg.compute_dot(work.penalty_gradient, work.step, counters.column_count)
        # A short step is nearly quadratic, so it still descends when it overshoots by half.
        if slope <= -initial_slope * (0.6 if step_length * eta_step_rms < 0.5 else 0.05):
            break
        secant_ratio = initial_slope / (initial_slope - slope)
        step_length *= min(secant_ratio, 0.9) if secant_ratio > 0.1 else 0.1
    return step_length

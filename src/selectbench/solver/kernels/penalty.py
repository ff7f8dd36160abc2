"""The penalty's subgradients, and its derivatives on the face where the signs are fixed."""

import numpy as np

from selectbench.arrays import Floats
from selectbench.solver.kernels import vector_norms
from selectbench.solver.kernels.jit import compile_force_inlined, compile_kernel
from selectbench.solver.kernels.state import Counters, Workspace
from selectbench.solver.penalties import Penalty


@compile_kernel
def update_coupling_terms(
    penalty: Penalty, work: Workspace, size: int, coef: Floats, sign: Floats, lam: float
) -> None:
    """Update `penalty.weighted_sums`, times their strength, and `work.coupling_gradient`.

    Unless the penalty is signed, |b_j| is taken as `coef[j]` times the sign of `sign[j]`, and
    the norm of a vector as its inner product with `sign`.
    """
    weighted_sums = penalty.weighted_sums
    strength = penalty.fixed_strength + lam * penalty.lambda_strength
    for k in range(len(weighted_sums)):
        weighted_sums[k] = 0.0
    for s in range(penalty.sum_index.shape[1]):
        for j in range(size):
            value = coef[j] if penalty.is_signed or sign[j] > 0 else -coef[j]
            if penalty.vector_size > 1 and not penalty.is_signed:
                value = coef[j] * sign[j]
            weighted_sums[penalty.sum_index[j, s]] += strength * penalty.sum_weight[j, s] * value
    for s in range(penalty.sum_index.shape[1]):
        for j in range(size):
            term = penalty.sum_weight[j, s] * weighted_sums[penalty.sum_index[j, s]]
            work.coupling_gradient[j] = work.coupling_gradient[j] + term if s else term


@compile_kernel
def _evaluate_coupling_terms(
    penalty: Penalty, work: Workspace, size: int, coef: Floats, lam: float
) -> None:
    """Update the coupling terms, and any vectors' norms and directions, at the point `coef`."""
    has_vectors = penalty.vector_size > 1
    if has_vectors:
        vector_norms.set_vector_directions(work, size, penalty.vector_size, coef)
    update_coupling_terms(
        penalty, work, size, coef, work.vector_direction if has_vectors else coef, lam
    )


@compile_force_inlined
def compute_coupling_gradient(penalty: Penalty, j: int, weighted_sums: Floats) -> float:
    """Return the derivative of the coupling term in |b_j|, or in b_j if it is signed."""
    value = 0.0
    for s in range(penalty.sum_index.shape[1]):
        value += penalty.sum_weight[j, s] * weighted_sums[penalty.sum_index[j, s]]
    return value


@compile_force_inlined
def compute_block_norm(values: Floats, start: int, stop: int) -> float:
    total = 0.0
    for j in range(start, stop):
        total += values[j] * values[j]
    return np.sqrt(total)


@compile_kernel
def compute_kkt_residual(
    penalty: Penalty, work: Workspace, counters: Counters, lam: float
) -> float:
    """Set `work.subgradient` to the minimum-norm subgradient, and return its sup norm."""
    coef, subgradient = work.coef, work.subgradient
    _evaluate_coupling_terms(penalty, work, counters.column_count, coef, lam)
    has_vectors = penalty.vector_size > 1
    if has_vectors:
        vector_norms.set_vector_subgradients(penalty, work, counters.column_count, lam)
    for j in range(0 if has_vectors else counters.column_count):
        smooth_gradient = work.gradient[j] + lam * penalty.l2[j] * coef[j]
        l1_threshold = lam * penalty.l1[j]
        if penalty.is_signed:
            smooth_gradient += work.coupling_gradient[j]
        else:
            l1_threshold += work.coupling_gradient[j]
        if coef[j] == 0:
            subgradient[j] = smooth_gradient - min(
                max(smooth_gradient, -l1_threshold), l1_threshold
            )
        else:
            subgradient[j] = smooth_gradient + (l1_threshold if coef[j] > 0 else -l1_threshold)
    for g in range(counters.block_count if counters.block_count < counters.column_count else 0):
        start = penalty.block_start[g]
        stop = penalty.block_start[g + 1]
        group_threshold = lam * penalty.group_weight[g]
        if group_threshold == 0:
            continue
        norm = compute_block_norm(coef, start, stop)
        shrinkage = (
            1.0
            if norm > 0
            else max(1 - group_threshold / compute_block_norm(subgradient, start, stop), 0.0)
        )
        gradient_scale = group_threshold / norm if norm > 0 else 0.0
        for j in range(start, stop):
            subgradient[j] = shrinkage * subgradient[j] + gradient_scale * coef[j]
    if has_vectors:
        vector_norms.set_vector_violations(work, counters.column_count, penalty.vector_size)
    violation = work.vector_violation if has_vectors else subgradient
    max_violation = total = 0.0
    for j in range(counters.column_count):
        max_violation = max(max_violation, abs(violation[j]))
        total += subgradient[j]
    return max_violation if np.isfinite(total) else np.inf


@compile_kernel
def compute_face_gradient(
    penalty: Penalty, work: Workspace, counters: Counters, lam: float, coef: Floats, out: Floats
) -> None:
    """Write the penalty's gradient at `coef` to `out`.

    At a non-differentiable point it is one-sided, along `work.sign` and `work.group_direction`.
    """
    _evaluate_coupling_terms(penalty, work, counters.column_count, coef, lam)
    sign = work.vector_direction if penalty.vector_size > 1 else work.sign
    for j in range(counters.column_count):
        out[j] = lam * (penalty.l1[j] * sign[j] + penalty.l2[j] * coef[j])
        out[j] += work.coupling_gradient[j] * (1.0 if penalty.is_signed else sign[j])
    for g in range(counters.block_count if counters.block_count < counters.column_count else 0):
        start = penalty.block_start[g]
        stop = penalty.block_start[g + 1]
        group_threshold = lam * penalty.group_weight[g]
        if group_threshold > 0:
            norm = compute_block_norm(coef, start, stop)
            direction, gradient_scale = (
                (coef, group_threshold / norm)
                if norm > 0
                else (work.group_direction, group_threshold)
            )
            for j in range(start, stop):
                out[j] += gradient_scale * direction[j]


@compile_kernel
def add_penalty_curvature(
    penalty: Penalty,
    work: Workspace,
    counters: Counters,
    lam: float,
    step: Floats,
    loss_gradient_change: Floats,
    out: Floats,
) -> None:
    """Write `loss_gradient_change` plus the penalty's Hessian times `step` to `out`."""
    update_coupling_terms(penalty, work, counters.column_count, step, work.sign, lam)
    for j in range(counters.column_count):
        out[j] = loss_gradient_change[j] + lam * penalty.l2[j] * step[j]
        out[j] += work.coupling_gradient[j] * (1.0 if penalty.is_signed else work.sign[j])
    if penalty.vector_size > 1:
        vector_norms.add_vector_curvature(
            work, counters.column_count, penalty.vector_size, step, out
        )
    for g in range(counters.block_count if counters.block_count < counters.column_count else 0):
        projection, group_curvature = 0.0, work.group_curvature[g]
        for j in range(
            penalty.block_start[g],
            penalty.block_start[g + 1] if group_curvature > 0 else penalty.block_start[g],
        ):
            projection += work.group_direction[j] * step[j]
        for j in range(
            penalty.block_start[g],
            penalty.block_start[g + 1] if group_curvature > 0 else penalty.block_start[g],
        ):
            out[j] += group_curvature * (step[j] - projection * work.group_direction[j])

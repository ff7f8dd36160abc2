"""Penalties on the norm of a column's coefficient vector, for multinomial loss.

A vector is `penalty.vector_size` consecutive positions, which are freed and fixed together. Its
norm replaces |b_j| and its unit vector replaces the sign. Unlike |b_j|, the norm has curvature:
its weight over the norm, orthogonal to the unit vector.
"""

import numpy as np

from selectbench.arrays import Floats
from selectbench.solver.kernels.jit import compile_force_inlined, compile_ir_inlined
from selectbench.solver.kernels.state import Workspace
from selectbench.solver.penalties import Penalty


@compile_force_inlined
def compute_vector_product(a: Floats, b: Floats, start: int, vector_size: int) -> float:
    total = 0.0
    for j in range(np.uint64(start), np.uint64(start + vector_size)):
        total += a[j] * b[j]
    return total


@compile_force_inlined
def _get_norm_weight(penalty: Penalty, work: Workspace, start: int, lam: float) -> float:
    """Return the penalty's derivative in the norm of the vector at `start`, without its group."""
    return lam * penalty.l1[start] + (0.0 if penalty.is_signed else work.coupling_gradient[start])


@compile_force_inlined
def set_vector_directions(work: Workspace, size: int, vector_size: int, coef: Floats) -> None:
    """Set the norms and unit vectors of `coef`. A zero vector takes `work.sign`."""
    for start in range(0, size, vector_size):
        norm = np.sqrt(compute_vector_product(coef, coef, start, vector_size))
        for j in range(start, start + vector_size):
            work.vector_norm[j] = norm
            work.vector_direction[j] = coef[j] * (1 / norm) if norm > 0 else work.sign[j]


@compile_ir_inlined
def set_vector_subgradients(penalty: Penalty, work: Workspace, size: int, lam: float) -> None:
    """Set `work.subgradient` to the minimum-norm subgradient of all terms but the group norms."""
    subgradient, vector_size = work.subgradient, penalty.vector_size
    for j in range(size):
        subgradient[j] = work.gradient[j] + lam * penalty.l2[j] * work.coef[j]
        subgradient[j] += work.coupling_gradient[j] * penalty.is_signed
    for start in range(0, size, vector_size):
        weight, shrinkage = _get_norm_weight(penalty, work, start, lam), 1.0
        if work.vector_norm[start] == 0:
            norm = np.sqrt(compute_vector_product(subgradient, subgradient, start, vector_size))
            weight, shrinkage = 0.0, 1 - weight / norm if norm > weight else 0.0
        for j in range(start, start + vector_size):
            subgradient[j] = shrinkage * subgradient[j] + weight * work.vector_direction[j]


@compile_ir_inlined
def set_vector_violations(work: Workspace, size: int, vector_size: int) -> None:
    """Set `work.vector_violation` to the norms of the vectors of `work.subgradient`."""
    for start in range(0, size, vector_size):
        squared = compute_vector_product(work.subgradient, work.subgradient, start, vector_size)
        for j in range(start, start + vector_size):
            work.vector_violation[j] = np.sqrt(squared)


@compile_ir_inlined
def set_vector_face(penalty: Penalty, work: Workspace, size: int, lam: float) -> None:
    """Set each vector's sign and curvature; for a zero vector, their values on entering."""
    for start in range(0, size, penalty.vector_size):
        norm, violation = work.vector_norm[start], work.vector_violation[start]
        inverse_violation = 1 / violation if violation > 0 else 0.0
        inverse_norm = 1 / norm if norm > 0 else work.diagonal[start] * inverse_violation
        curvature = _get_norm_weight(penalty, work, start, lam) * inverse_norm
        for j in range(start, start + penalty.vector_size):
            work.vector_curvature[j] = curvature
            work.sign[j] = (
                work.vector_direction[j] if norm > 0 else -work.subgradient[j] * inverse_violation
            )


@compile_ir_inlined
def set_vector_zero_crossings(penalty: Penalty, work: Workspace, size: int) -> None:
    """Set the fraction of `work.segment` at which each vector's projection on its sign is zero."""
    vector_size = penalty.vector_size
    for start in range(0, size, vector_size):
        projection = compute_vector_product(work.sign, work.trial_coef, start, vector_size)
        decrease = -compute_vector_product(work.sign, work.segment, start, vector_size)
        approaches_zero = penalty.is_nonsmooth[start] & (decrease > 0)
        for j in range(start, start + vector_size):
            work.zero_crossing[j] = max(projection, 0.0) / decrease if approaches_zero else np.inf


@compile_ir_inlined
def project_entering_vectors(penalty: Penalty, work: Workspace, size: int) -> None:
    """Restrict each zero vector's step to the ray of its sign, on which its norm is smooth."""
    for start in range(0, size, penalty.vector_size):
        if penalty.is_nonsmooth[start] and not _is_nonzero(work.coef, start, penalty.vector_size):
            projection = compute_vector_product(work.sign, work.step, start, penalty.vector_size)
            for j in range(start, start + penalty.vector_size):
                work.step[j] = max(projection, 0.0) * work.sign[j]


@compile_force_inlined
def _is_nonzero(values: Floats, start: int, vector_size: int) -> bool:
    return compute_vector_product(values, values, start, vector_size) > 0


@compile_ir_inlined
def clip_vector_steps(penalty: Penalty, work: Workspace, size: int) -> None:
    """Stop at zero each vector whose step would reverse its projection on its sign."""
    vector_size = penalty.vector_size
    for start in range(0, size, vector_size):
        projection = compute_vector_product(work.sign, work.coef, start, vector_size)
        projection += compute_vector_product(work.sign, work.step, start, vector_size)
        if penalty.is_nonsmooth[start] and projection < 0:
            for j in range(start, start + vector_size):
                work.step[j] = -work.coef[j]


@compile_ir_inlined
def add_vector_curvature(
    work: Workspace, size: int, vector_size: int, step: Floats, out: Floats
) -> None:
    """Add the Hessian of the vectors' norms times `step` to `out`."""
    for start in range(0, size, vector_size):
        projection = compute_vector_product(work.sign, step, start, vector_size)
        for j in range(start, start + vector_size):
            out[j] += work.vector_curvature[j] * (step[j] - projection * work.sign[j])


@compile_ir_inlined
def shrink_orthogonal_components(
    work: Workspace, start: int, stop: int, vector_size: int, group_curvature: float, x: Floats
) -> None:
    """Scale x so that a diagonal solve of a block also inverts the curvature of its vectors."""
    for first in range(start, stop, vector_size):
        projection = compute_vector_product(work.sign, x, first, vector_size)
        curvature = work.vector_curvature[first]
        if curvature > 0:
            fraction = curvature / (work.diagonal[first] + group_curvature + curvature)
            for j in range(first, first + vector_size):
                x[j] -= fraction * (x[j] - projection * work.sign[j])

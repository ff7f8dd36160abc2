"""The preallocated buffers of one problem. Pages that are never written use no physical memory.

A position is an index into the columns of a `Penalty`, which orders them by block.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selectbench.arrays import Bools, Floats, Ints
from selectbench.solver.kernels.loss_state import Likelihood, allocate_likelihood
from selectbench.solver.losses import Loss
from selectbench.solver.penalties import Indices, Penalty

Floats32 = NDArray[np.float32]

LBFGS_MEMORY = 8  # The number of stored secant pairs.
_MAX_FACTOR_SIZE = 4096

# A record of `_COUNTERS_DTYPE`, which kernels modify in place.
Counters = Any
_COUNTERS_DTYPE = np.dtype(
    [
        ("block_count", np.intp),  # Blocks in the working set.
        ("column_count", np.intp),  # Columns in the working set.
        ("slot_count", np.intp),  # Columns in the Gram matrix.
        ("factor_size", np.intp),  # Rows in the Cholesky factor.
        ("uses_factor", np.intp),  # Whether the preconditioner is the factor or the diagonal.
        ("pair_count", np.intp),  # Secant pairs recorded since the last L-BFGS reset.
        ("updated_pair_count", np.intp),  # Pairs whose `gradient_changes` are up to date.
        ("check_count", np.intp),  # KKT checks of the columns outside the working set.
        ("total_steps", np.intp),
        ("steps_at_lambda", np.intp),
        ("stall_count", np.intp),  # Consecutive steps that changed no coefficient.
        ("gram_lost_steps", np.float64),  # Steps lost to slow convergence since the Gram reset.
        ("factor_lost_steps", np.float64),  # The same since the factor was cleared.
        ("max_factor_cost", np.float64),  # The highest cost, in steps, at which the factor is used.
        ("threshold_scale", np.float64),  # Lambda, or the exclusive penalty's total weighted sum.
        ("previous_threshold_scale", np.float64),  # Its value at the previous lambda.
        ("factor_lambda", np.float64),  # The lambda at which the factor was last rebuilt.
        ("diagonal_scale", np.float64),  # Multiplies the inverse of the diagonal preconditioner.
    ]
)


class DesignMatrix(NamedTuple):
    """The columns, which are centred as they are read."""

    X: Floats  # (p, all rows)
    mean: Floats
    norm: Floats  # Of the centred column, over the fitted rows.
    vector_size: int  # Coefficients per column, and linear predictors per row.


class Workspace(NamedTuple):
    """Vectors by position in the working set, and the linear predictor by row."""

    block_index: Indices  # By block: its index in the full penalty.
    coef: Floats
    gradient: Floats  # Of the loss.
    subgradient: Floats  # The minimum-norm subgradient of the objective.
    is_free: Bools  # Whether the coefficient may change in this step.
    sign: Floats  # The coefficient's sign on the current face, or its entry of a unit vector.
    vector_norm: Floats  # Of the coefficient's vector, at the last evaluated point.
    vector_direction: Floats  # The unit vectors at that point.
    vector_violation: Floats  # The norm of the vector's subgradient.
    vector_curvature: Floats  # Of the vector's norm, orthogonal to its sign.
    group_direction: Floats  # The unit vector of each group.
    group_curvature: Floats  # By block: lambda * group_weight / norm, orthogonal to its direction.
    diagonal: Floats  # The approximate Hessian diagonal, without `group_curvature`.
    coupling_gradient: Floats  # The derivative of the penalty's coupling term.
    segment: Floats  # One segment of a piecewise linear step.
    zero_crossing: Floats  # The fraction of `segment` at which the coefficient reaches zero.
    penalty_gradient: Floats  # At the last evaluated point.
    step: Floats
    trial_coef: Floats
    eta: Floats
    eta_step: Floats
    eta_trial: Floats


class Preconditioner(NamedTuple):
    """An earlier Hessian of the free coefficients. A slot is a row of its Gram matrix."""

    rows: Indices  # The fitted rows of X, in the order of the running mean.
    mean_weight: Floats  # By fitted row: its weight in the update of the running mean.
    mean_decay: Floats  # 1 - mean_weight
    sqrt_weight: Floats  # The square root of the weight of the row's deviation from that mean.
    pair_weight: Floats32  # By pair of multinomial contrasts and fitted row: the Hessian in eta.
    whitened: Floats32  # By slot: columns whose inner products are the Hessian.
    gram: Floats32
    slot_of_column: Ints  # -1 for a column of X that has no slot, else its first slot.
    column_of_slot: Indices
    factor: Floats32  # Lower Cholesky factor, with the reciprocal on the diagonal.
    panel: Floats32  # The four rows being factored.
    row_position: Indices  # By row of the factor: its position in the working set.
    row_slot: Indices  # By row of the factor: its slot.
    row_sum_index: Indices  # By row of the factor: the penalty's `sum_index`.
    row_sum_weight: Floats  # By row of the factor: the penalty's `sum_weight`, signed and scaled.
    row_scale: Floats  # The scaling that gives the factored matrix a unit diagonal.
    in_factor: Bools  # By position.
    buffer: Floats


class SecantPairs(NamedTuple):
    """The L-BFGS ring buffer of recent steps and their gradient changes."""

    steps: Floats
    loss_gradient_changes: Floats
    gradient_changes: Floats  # Including the penalty's current curvature.
    rho: Floats  # 1 / (step . gradient_change)
    alpha: Floats


class ScreeningState(NamedTuple):
    """Cached gradients of the blocks outside the working set, and the bounds on their change."""

    cached_gradient: Floats  # By position: the gradient when last computed.
    history_index: Indices  # By block: the row of `residual_history` that gave that gradient.
    in_working_set: Bools  # By block.
    spectral_bound: Floats  # By block: an upper bound on the spectral norm of its columns.
    gradient_norm: Floats  # By block: the norm of its `cached_gradient`.
    threshold_weight: Floats  # By block: it stays zero while its gradient norm <= lambda * this.
    reference_count: Ints  # By history index: the number of blocks that refer to it.
    squared_norms: Floats  # By history index.
    residual_history: Floats  # A ring buffer of the residuals at the last checks.
    projection_coef: Floats  # By history index: of the current residual on that one.
    orthogonal_norm: Floats  # By history index: the norm of that projection's remainder.
    is_unscreened: Bools  # By block, padded to a multiple of eight.
    queue: Indices  # The candidate blocks.
    column_buffer: Indices
    gradient_buffer: Floats


class SolverState(NamedTuple):
    """The leading arguments of `driver.solve_path`."""

    design: DesignMatrix
    likelihood: Likelihood
    active_penalty: Penalty  # The penalty of the working set.
    work: Workspace
    preconditioner: Preconditioner
    secants: SecantPairs
    screening: ScreeningState
    counters: NDArray[np.void]


def allocate_state(
    columns: Floats, rows: Ints, loss: Loss, penalty: Penalty, intercept: bool
) -> SolverState:
    """Return the state of a problem on `rows` of `columns`, which is X transposed."""
    (column_count, row_count), p = columns.shape, len(penalty.column)
    X = columns.view()
    X.flags.writeable = False  # Writable and read-only input then share one compiled signature.
    arrays = {k: np.empty_like(v) for k, v in penalty._asdict().items() if np.ndim(v)}
    arrays["block_start"][0] = 0
    return SolverState(
        DesignMatrix(X, np.empty(column_count), np.empty(column_count), penalty.vector_size),
        allocate_likelihood(loss, rows, row_count, intercept),
        penalty._replace(**arrays),
        _allocate_workspace(p, row_count * penalty.vector_size),
        _allocate_preconditioner(loss.n, column_count, penalty),
        SecantPairs(*np.empty((3, LBFGS_MEMORY, p)), *np.zeros((2, LBFGS_MEMORY))),
        _allocate_screening(penalty, row_count * penalty.vector_size),
        np.zeros(1, _COUNTERS_DTYPE),
    )


def _allocate_workspace(p: int, row_count: int) -> Workspace:
    vectors: dict[str, Any] = {
        name: np.zeros(row_count if name.startswith("eta") else p) for name in Workspace._fields
    }
    vectors.update(block_index=np.empty(p, np.uint32), is_free=np.zeros(p, np.bool_))
    return Workspace(**vectors)


def _allocate_preconditioner(n: int, column_count: int, penalty: Penalty) -> Preconditioner:
    p, sums_per_column = penalty.sum_index.shape
    vector_size = penalty.vector_size
    capacity = min(p, max(2 * n * vector_size + len(penalty.weighted_sums), 1200), _MAX_FACTOR_SIZE)
    padded_size = capacity + 4  # A 4 x 4 tile may extend past the last row.
    row_stride = (padded_size // 16 + 1) * 16
    return Preconditioner(
        rows=np.empty(n, np.uint32),
        mean_weight=np.empty(n),
        mean_decay=np.empty(n),
        sqrt_weight=np.empty(n),
        pair_weight=np.empty((vector_size * (vector_size + 1) // 2, n), np.float32),
        whitened=np.zeros((capacity // vector_size + 8, -(-n // 32) * 32), np.float32),
        gram=np.empty((padded_size, padded_size), np.float32),
        slot_of_column=np.full(column_count, -1, np.intp),
        column_of_slot=np.empty(capacity, np.uint32),
        factor=np.empty((padded_size, row_stride), np.float32),
        panel=np.empty((4, row_stride), np.float32),
        row_slot=np.empty(capacity, np.uint32),
        row_sum_index=np.empty((sums_per_column, capacity), np.uint32),
        row_sum_weight=np.empty((sums_per_column, capacity)),
        row_scale=np.empty(capacity),
        row_position=np.empty(capacity, np.uint32),
        in_factor=np.zeros(p, np.bool_),
        buffer=np.empty(2 * padded_size),
    )


def _allocate_screening(penalty: Penalty, row_count: int) -> ScreeningState:
    p, block_count = len(penalty.column), len(penalty.group_weight)
    history_size = 64 if p >= 2048 else 16 if p >= 32 else 2  # Must be a power of two.
    threshold_weight = np.where(
        penalty.group_weight > 0, penalty.group_weight, penalty.l1[penalty.block_start[:-1]]
    )
    if penalty.lambda_strength:
        threshold_weight = penalty.sum_weight[:: penalty.vector_size, 0].copy()
    return ScreeningState(
        cached_gradient=np.empty(p),
        history_index=np.zeros(block_count, np.uint32),
        in_working_set=np.zeros(block_count, np.bool_),
        spectral_bound=np.empty(block_count),
        gradient_norm=np.empty(block_count),
        threshold_weight=threshold_weight,
        reference_count=np.zeros(history_size, np.intp),
        squared_norms=np.zeros(history_size),
        is_unscreened=np.zeros(block_count // 8 * 8 + 8, np.bool_),
        residual_history=np.empty((history_size, row_count)),
        projection_coef=np.zeros(history_size),
        orthogonal_norm=np.zeros(history_size),
        queue=np.empty(block_count + 1, np.uint32),
        column_buffer=np.empty(p, np.uint32),
        gradient_buffer=np.empty(p),
    )

"""Derivatives of the Cox and Fine-Gray losses in eta, in time linear in the number of rows."""

from typing import Any

import numpy as np

from selectbench.arrays import Floats
from selectbench.solver.kernels.jit import (
    ZERO,
    compile_force_inlined,
    compile_ir_inlined,
    to_signed,
)
from selectbench.solver.kernels.linalg import apply_vectorised_exp
from selectbench.solver.kernels.loss_state import Likelihood

_MAX_LOG_RISK = 100.0


@compile_force_inlined
def compute_rescale_factor(log_scale: Floats, source_index: int, target_index: int) -> float:
    """Return the factor that converts a prefix sum to the scale of a longer prefix."""
    return (
        1.0
        if log_scale[source_index] == log_scale[target_index]
        else np.exp(log_scale[source_index] - log_scale[target_index])
    )


@compile_ir_inlined
def compute_stratum_derivatives(loss: Likelihood, eta: Floats, stratum: int) -> None:
    """Accumulate risks forwards and hazards backwards, raising `log_scale` to avoid overflow."""
    start, stop = (
        to_signed(loss.stratum_start[stratum, 0]),
        to_signed(loss.stratum_start[stratum + 1, 0]),
    )
    n, rows, target = stop - start, loss.rows[start:stop], loss.target[start:stop]
    risk, weights = loss.risk[start:stop], loss.weight[start:stop]
    log_scale = loss.log_scale[start + stratum :]
    risk_sums = loss.risk_sums[start + stratum :]
    hazard_jumps = loss.hazard_jumps[start + stratum :]
    survival = loss.censoring_survival[start:stop]  # Empty for Cox loss, as are the next two.
    competing_weight = loss.competing_weight[start:stop]
    competing_risk = loss.competing_risk[start:stop]
    # The first row and the competing events are in every risk set, so no sum underflows.
    first_eta, overflow_count = eta[rows[0]], 0
    for i in range(len(survival)):
        first_eta = max(first_eta, eta[rows[i]] if competing_weight[i] > 0 else first_eta)
    for i in range(n):
        risk[i] = eta[rows[i]] - first_eta
        overflow_count += risk[i] > _MAX_LOG_RISK
    needs_rescaling = overflow_count > 0 or log_scale[n] > 0
    for i in range(n if needs_rescaling else 0):
        log_scale[i + 1] = risk[i] if risk[i] > log_scale[i] + _MAX_LOG_RISK else log_scale[i]
        risk[i] -= log_scale[i + 1]
    apply_vectorised_exp(risk, n)
    total = 0.0
    for i in range(n):
        if needs_rescaling:
            total *= compute_rescale_factor(log_scale, i, i + 1)
        total += risk[i]
        risk_sums[i + 1], hazard_jumps[i + 1] = total, 0.0
    for i in range(len(survival)):
        competing_risk[i] = competing_weight[i] * risk[i]
        if needs_rescaling and competing_weight[i] > 0:
            competing_risk[i] = competing_weight[i] * np.exp(eta[rows[i]] - first_eta)
    _add_competing_risk_sums(competing_risk, survival, log_scale, risk_sums)
    for time_index in range(loss.stratum_start[stratum, 1], loss.stratum_start[stratum + 1, 1]):
        tie_start, risk_set_size = loss.tie_start[time_index], loss.risk_set_size[time_index]
        tie_count = np.int64(risk_set_size) - np.int64(tie_start)
        if tie_count == 1 or not loss.uses_efron:
            hazard_jumps[risk_set_size] = tie_count / risk_sums[risk_set_size]
            continue
        rescale_factor = compute_rescale_factor(log_scale, tie_start, risk_set_size)
        risk_set_jump = 0.0
        tie_start_jump = 0.0
        for k in range(tie_count):
            inverse = 1 / (
                (tie_count - k) * risk_sums[risk_set_size]
                + k * rescale_factor * risk_sums[tie_start]
            )
            risk_set_jump = risk_set_jump + (tie_count - k) * inverse
            tie_start_jump = tie_start_jump + k * inverse
        hazard_jumps[risk_set_size] = risk_set_jump
        hazard_jumps[tie_start] += tie_start_jump * rescale_factor
    _add_competing_hazards(competing_risk, survival, log_scale, hazard_jumps)
    hazard, inverse_n = 0.0, 1 / len(loss.rows)
    for i in range(n):
        row = np.uint64(n - 1 - i)
        hazard += hazard_jumps[np.uint64(n - i)]
        weights[row] = weight = risk[row] * hazard
        loss.residual[rows[row]] = (weight - target[row]) * inverse_n
        if needs_rescaling:
            hazard *= compute_rescale_factor(log_scale, n - 1 - i, n - i)
    for i in range(len(survival)):
        weights[i] += competing_risk[i]
        loss.residual[rows[i]] += competing_risk[i] * inverse_n


@compile_ir_inlined
def _add_competing_risk_sums(
    competing_risk: Floats, survival: Floats, log_scale: Floats, risk_sums: Floats
) -> None:
    """Add the weighted risk of the competing events after each prefix to its sum."""
    n, total = len(survival), 0.0
    for i in range(n):
        row = np.uint64(n - 1 - i)
        prefix: Any = np.uint64(n - i)
        risk_sums[prefix] += survival[row] * total * compute_rescale_factor(log_scale, ZERO, prefix)
        total += competing_risk[row]


@compile_ir_inlined
def _add_competing_hazards(
    competing_risk: Floats, survival: Floats, log_scale: Floats, hazard_jumps: Floats
) -> None:
    """Multiply each `competing_risk` by the weighted hazard of the events after its time."""
    hazard = 0.0
    for i in range(len(survival)):
        competing_risk[i] *= hazard
        hazard += survival[i] * hazard_jumps[i + 1] * compute_rescale_factor(log_scale, ZERO, i + 1)

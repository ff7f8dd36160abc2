"""Derivatives of the losses in eta. The intercept is minimised out at every evaluation."""

import numpy as np

from selectbench.arrays import Floats
from selectbench.solver.kernels.jit import compile_ir_inlined, compile_kernel, to_signed
from selectbench.solver.kernels.linalg import apply_vectorised_exp
from selectbench.solver.kernels.loss_state import (
    LOGISTIC,
    MULTINOMIAL,
    PROPORTIONAL_HAZARDS,
    Likelihood,
)
from selectbench.solver.kernels.multinomial import compute_multinomial_derivatives
from selectbench.solver.kernels.risk_sets import compute_rescale_factor, compute_stratum_derivatives
from selectbench.solver.penalties import Indices


@compile_kernel
def compute_loss_derivatives(loss: Likelihood, eta: Floats) -> None:
    """Set the loss's residual, weights and intercept at `eta`."""
    if loss.kind == PROPORTIONAL_HAZARDS:
        for stratum in range(len(loss.stratum_start) - 1):
            compute_stratum_derivatives(loss, eta, stratum)
    elif loss.kind == MULTINOMIAL:
        compute_multinomial_derivatives(loss, eta)
    elif loss.kind == LOGISTIC:
        _compute_logistic_derivatives(loss, eta)
    else:
        _compute_squared_derivatives(loss, eta)


@compile_ir_inlined
def _compute_squared_derivatives(loss: Likelihood, eta: Floats) -> None:
    n, total = len(loss.rows), 0.0
    for i in range(n):
        total += loss.target[i] - loss.intercept[0] - eta[loss.rows[i]]
    if loss.is_centred:
        loss.intercept[0] += total / n
    for i in range(n):
        loss.residual[loss.rows[i]] = (loss.intercept[0] - loss.target[i] + eta[loss.rows[i]]) / n


@compile_ir_inlined
def _compute_logistic_derivatives(loss: Likelihood, eta: Floats) -> None:
    """Find the intercept by bracketed Newton steps, which rescale the odds without new exps."""
    n, odds, probability = len(loss.rows), loss.risk_sums, loss.hazard_jumps
    intercept = loss.intercept[0]
    reference_intercept = np.inf
    low = -np.inf
    high = np.inf
    step = 0.0
    for iteration in range(200):
        if abs(intercept - reference_intercept) > 30:
            reference_intercept = intercept
            for i in range(n):
                odds[i] = eta[loss.rows[i]] + reference_intercept
            apply_vectorised_exp(odds, n)
        odds_ratio, residual_sum, information = np.exp(intercept - reference_intercept), 0.0, 0.0
        for i in range(n):
            complement = 1 / (1 + odds_ratio * odds[i])
            probability[i] = odds_ratio * odds[i] * complement
            loss.weight[i] = probability[i] * complement
            residual_sum += probability[i] - loss.target[i]
            information += loss.weight[i]
        if not loss.is_centred or abs(residual_sum) < 1e-16 * n:
            break
        if abs(residual_sum) < 1e-7 * information:  # A linear correction is now exact to rounding.
            step = -residual_sum / information
            break
        low, high = (low, intercept) if residual_sum > 0 else (intercept, high)
        max_step = 2.0 + iteration * iteration
        intercept -= min(max(residual_sum / information, -max_step), max_step)
        if not low < intercept < high:
            intercept = (low + high) / 2
    loss.intercept[0] = intercept + step
    for i in range(n):
        loss.residual[loss.rows[i]] = (probability[i] + step * loss.weight[i] - loss.target[i]) * (
            1 / n
        )


@compile_kernel
def compute_hessian_weights(
    loss: Likelihood, rows: Indices, mean_weight: Floats, mean_decay: Floats, sqrt_weight: Floats
) -> None:
    """Write the weights of the Hessian sum_i sqrt_weight_i^2 (x_i - m_i)(x_i - m_i)' / n.

    m_i is the weighted mean of the rows before i, which row i updates with `mean_weight`. This is
    Welford's variance update, so one pass covers all the nested risk sets. `rows`
    receives the order of that pass. To nest Fine-Gray's risk sets, a competing event is put in all
    of them, with the constant risk that gives it the same expected number of events.
    """
    risk = loss.risk if loss.kind == PROPORTIONAL_HAZARDS else loss.weight
    for stratum in range(len(loss.stratum_start) - 1):
        start, stop = loss.stratum_start[stratum, 0], loss.stratum_start[stratum + 1, 0]
        total, log_scale, prefix = 0.0, loss.log_scale[stratum:], to_signed(start)
        inverse_hazard = risk[start] / loss.weight[start] if loss.weight[start] > 0 else 0.0
        for i in range(start, stop):
            position = loss.hessian_order[i]
            rows[i], row_risk = loss.rows[position], risk[position]
            if len(loss.competing_weight) and loss.competing_weight[position] > 0:
                row_risk = loss.weight[position] * inverse_hazard
            else:
                total *= compute_rescale_factor(log_scale, prefix, position + 1)
                prefix = to_signed(position + 1)
            total += row_risk
            mean_weight[i] = row_risk / total if loss.is_centred and total > 0 else 0.0
            mean_decay[i] = 1 - mean_weight[i]
            sqrt_weight[i] = np.sqrt(max(loss.weight[position] * mean_decay[i], 1e-14))

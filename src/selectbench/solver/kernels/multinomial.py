"""Derivatives of multinomial loss in the K - 1 orthonormal contrasts of its K linear predictors.

Arrays by row hold one contrast or class after another. The intercepts are by class.
"""

import numpy as np

from selectbench.arrays import Floats
from selectbench.solver.kernels import linalg
from selectbench.solver.kernels.jit import compile_ir_inlined, compile_kernel
from selectbench.solver.kernels.linalg import get_segment
from selectbench.solver.kernels.loss_state import Likelihood
from selectbench.solver.kernels.state import DesignMatrix, Preconditioner
from selectbench.solver.penalties import Indices


@compile_ir_inlined
def _compute_odds(loss: Likelihood, eta: Floats) -> None:
    """Set `loss.risk_sums` to each class's odds against the row's most probable class."""
    n, buffer = len(loss.rows), loss.risk
    class_count, contrast_count = loss.contrasts.shape
    for c in range(contrast_count):
        contrast = get_segment(eta, c, len(eta) // contrast_count)
        for i in range(n):
            buffer[i] = contrast[loss.rows[i]]
        for k in range(class_count):
            score = get_segment(loss.risk_sums, k, n)
            intercept, weight = loss.intercept[k], loss.contrasts[k, c]
            for i in range(n):
                score[i] = (score[i] if c else intercept) + weight * buffer[i]
    for k in range(class_count):
        score = get_segment(loss.risk_sums, k, n)
        for i in range(n):
            buffer[i] = max(buffer[i], score[i]) if k else score[i]
    for k in range(class_count):
        linalg.add_multiple(get_segment(loss.risk_sums, k, n), -1.0, buffer, n)
    linalg.apply_vectorised_exp(loss.risk_sums, class_count * n)


@compile_ir_inlined
def _compute_probabilities(loss: Likelihood, shift: Floats, gradient: Floats) -> None:
    """Set `loss.hazard_jumps` to the probabilities after adding `shift` to the log odds.

    `gradient` becomes the expected minus the observed count of each class.
    """
    n, normaliser = len(loss.rows), loss.risk
    for i in range(n):
        normaliser[i] = 0.0
    for k in range(len(shift)):
        linalg.add_multiple(normaliser, np.exp(shift[k]), get_segment(loss.risk_sums, k, n), n)
    for i in range(n):
        normaliser[i] = 1 / normaliser[i]
    for k in range(len(shift)):
        odds, probability = get_segment(loss.risk_sums, k, n), get_segment(loss.hazard_jumps, k, n)
        target, odds_ratio, total = get_segment(loss.target, k, n), np.exp(shift[k]), 0.0
        for i in range(n):
            probability[i] = odds_ratio * odds[i] * normaliser[i]
            total += probability[i] - target[i]
        gradient[k] = total


@compile_ir_inlined
def _solve_intercept_step(
    loss: Likelihood, gradient: Floats, damping: float, step: Floats
) -> float:
    """Write the damped Newton step of the intercepts, centred, and return its sup norm."""
    n, last, hessian = len(loss.rows), len(step) - 1, loss.intercept_buffer[3:]
    for k in range(last + 1):
        hessian[k, k], step[k] = damping, -gradient[k]
        probability = get_segment(loss.hazard_jumps, k, n)
        for m in range(k):
            product = linalg.compute_dot(probability, get_segment(loss.hazard_jumps, m, n), n)
            hessian[k, m] = hessian[m, k] = -product
            hessian[k, k] += product
            hessian[m, m] += product
    # Gaussian elimination with the last intercept fixed. The matrix is diagonally dominant.
    for k in range(last):
        hessian[k, k] = max(hessian[k, k], damping)
        for m in range(k + 1, last):
            multiplier = hessian[m, k] / hessian[k, k]
            linalg.add_multiple(hessian[m], -multiplier, hessian[k], last)
            hessian[m, k] = 0.0
            step[m] -= multiplier * step[k]
    step[last] = total = norm = 0.0
    for k in range(last - 1, -1, -1):
        for m in range(k + 1, last):
            step[k] -= hessian[k, m] * step[m]
        step[k] /= hessian[k, k]
        total += step[k]
    for k in range(last + 1):
        step[k] -= total / (last + 1)
        norm = max(norm, abs(step[k]))
    return norm


@compile_ir_inlined
def compute_multinomial_derivatives(loss: Likelihood, eta: Floats) -> None:
    """Find the intercepts by damped Newton steps, which rescale the odds without new exps."""
    n, (class_count, contrast_count) = len(loss.rows), loss.contrasts.shape
    shift, step = loss.intercept_buffer[0], loss.intercept_buffer[1]
    gradient, shift_bound, step_norm = loss.intercept_buffer[2], np.inf, 0.1
    for iteration in range(300):
        if shift_bound > 30:
            _compute_odds(loss, eta)
            shift_bound = 0.0
            for k in range(class_count):
                shift[k] = 0.0
        _compute_probabilities(loss, shift, gradient)
        gradient_norm = slope = 0.0
        for k in range(class_count):
            gradient_norm = max(gradient_norm, abs(gradient[k]))
            slope += gradient[k] * step[k]
        if not loss.is_centred or step_norm < 1e-8 or not gradient_norm > 1e-16 * n:
            break
        direction = 1.0
        if step_norm > 0.3 and slope > 0:  # A long step passed the minimum: undo half of it.
            direction, step_norm = -1.0, step_norm / 2
            for k in range(class_count):
                step[k] /= 2
        else:
            damping = gradient_norm / (4.0 + iteration * iteration)
            step_norm = _solve_intercept_step(loss, gradient, damping, step)
        for k in range(class_count):
            shift[k] += direction * step[k]
            loss.intercept[k] += direction * step[k]
        shift_bound += step_norm
    _set_residuals(loss, n, class_count, contrast_count)


@compile_ir_inlined
def _set_residuals(loss: Likelihood, n: int, class_count: int, contrast_count: int) -> None:
    """Set the gradient in the contrasts, and each row's mean Hessian diagonal."""
    buffer = loss.risk
    for c in range(contrast_count):
        for k in range(class_count):
            probability = get_segment(loss.hazard_jumps, k, n)
            target, weight = get_segment(loss.target, k, n), loss.contrasts[k, c] / n
            for i in range(n):
                buffer[i] = (buffer[i] if k else 0.0) + weight * (probability[i] - target[i])
        residual = get_segment(loss.residual, c, len(loss.residual) // contrast_count)
        for i in range(n):
            residual[loss.rows[i]] = buffer[i]
    for k in range(class_count):
        probability = get_segment(loss.hazard_jumps, k, n)
        for i in range(n):
            variance = probability[i] * (1 - probability[i]) * (1 / contrast_count)
            loss.weight[i] = (loss.weight[i] if k else 0.0) + variance


@compile_kernel
def compute_pair_weights(loss: Likelihood, preconditioner: Preconditioner) -> None:
    """Set each row's Hessian in the contrasts, and its weight in the columns' means."""
    n, (class_count, contrast_count) = len(loss.rows), loss.contrasts.shape
    total, pair = 1e-300, 0
    for i in range(n):
        total += abs(loss.weight[i])
    for i in range(n):
        preconditioner.mean_weight[i] = abs(loss.weight[i]) * (loss.is_centred / total)
    for c in range(contrast_count):
        mean_c = get_segment(loss.risk_sums, c, n)  # The odds are no longer needed.
        for k in range(class_count):
            probability, weight = get_segment(loss.hazard_jumps, k, n), loss.contrasts[k, c]
            for i in range(n):
                mean_c[i] = (mean_c[i] if k else 0.0) + weight * probability[i]
        for e in range(c + 1):
            mean_e, out = get_segment(loss.risk_sums, e, n), preconditioner.pair_weight[pair]
            for k in range(class_count):
                probability = get_segment(loss.hazard_jumps, k, n)
                value_c, value_e = loss.contrasts[k, c], loss.contrasts[k, e]
                for i in range(n):
                    term = probability[i] * (value_c - mean_c[i]) * (value_e - mean_e[i])
                    out[i] = (out[i] if k else 1e-14 * (c == e)) + term
            pair += 1


@compile_kernel
def extend_vector_gram(
    design: DesignMatrix,
    rows: Indices,
    preconditioner: Preconditioner,
    first_slot: int,
    stop_slot: int,
) -> None:
    """Fill the Gram matrix from `first_slot`, with one pass for each pair of contrasts.

    Row f of `whitened` is the column of slot f * vector_size. The last four rows are a buffer.
    """
    Z, gram, size = preconditioner.whitened, preconditioner.gram, design.vector_size
    first, stop, buffer_row, pair = first_slot // size, stop_slot // size, len(Z) - 4, 0
    for f in range(first, stop):
        column = preconditioner.column_of_slot[f * size]
        x, centre, mean = design.X[column], design.mean[column], 0.0
        inverse_norm = 1 / design.norm[column] if design.norm[column] > 0 else 0.0
        for i in range(len(rows)):
            mean += preconditioner.mean_weight[i] * (x[rows[i]] - centre)
        for i in range(len(rows)):
            Z[f, i] = (x[rows[i]] - centre - mean) * inverse_norm
    for slot in range(first_slot, stop_slot):
        for other_slot in range(stop_slot):
            gram[slot, other_slot] = 0.0
    for c in range(size):
        for e in range(c + 1):
            weight = preconditioner.pair_weight[pair]
            pair += 1
            for f in range(first, stop, 4):
                for r in range(4):
                    weighted, unweighted = Z[buffer_row + r], Z[f + r]
                    for i in range(len(weight)):
                        weighted[i] = unweighted[i] * weight[i]
                for start in range(0, Z.shape[1], 1024):
                    for g in range(0, min(f + 4, stop), 4):
                        tile = linalg.multiply_tile(
                            Z, buffer_row, g, start, min(start + 1024, Z.shape[1])
                        )
                        for k in range(4 * min(4, stop - f)):
                            i, j = (f + k // 4) * size, (g + k % 4) * size
                            if j <= i:
                                gram[i + c, j + e] += tile[k]
                                gram[i + e, j + c] = gram[i + c, j + e]
    for slot in range(first_slot, stop_slot):
        for other_slot in range(slot):
            gram[other_slot, slot] = gram[slot, other_slot]

"""Loops over rows that score many resamples at once.

``weights`` has the shape (rows, resamples). The innermost loops run over the resamples ``b``, so
rows are sorted once and the arithmetic is vectorised. Callers allocate the output arrays, filled
with zeros unless a docstring says otherwise.
"""

import numpy as np
from numpy.typing import NDArray

from selectbench.arrays import Bools, Floats, Ints
from selectbench.solver.kernels.jit import compile_entry_point


@compile_entry_point
def count_draws(
    draws: NDArray[np.uint32], scratch: NDArray[np.uint8], counts: NDArray[np.uint8]
) -> None:
    """Set ``counts[i, b]`` to the number of times that patient i occurs in ``draws[b]``."""
    resample_count, patient_count = draws.shape
    for b in range(resample_count):
        for i in range(patient_count):
            scratch[b, draws[b, i]] += 1
    for i in range(patient_count):
        for b in range(resample_count):
            counts[i, b] = scratch[b, i]


@compile_entry_point
def sweep_ranks(weights: Floats, order: Ints, run_ends: Ints, is_case: Bools, sums: Floats) -> None:
    """Accumulate the AUC's and average precision's sums in one pass by descending risk.

    Parameters
    ----------
    run_ends : the exclusive end, in ``order``, of each run of tied risks.
    sums : output of shape (6, resamples). Its rows are the weights of cases, of controls and of
        concordant pairs, the sum of the precision at each case, and two scratch rows.
    """
    cases, controls, concordant, precision = sums[0], sums[1], sums[2], sums[3]
    run_cases, run_controls = sums[4], sums[5]
    start = 0
    for end in run_ends:
        has_case = False
        for position in range(start, end):
            i = order[position]
            run_weight = run_cases if is_case[i] else run_controls
            has_case |= is_case[i]
            for b in range(len(run_weight)):
                run_weight[b] += weights[i, b]
        start = end
        for b in range(len(cases)):
            concordant[b] += run_controls[b] * (cases[b] + 0.5 * run_cases[b])
            controls[b] += run_controls[b]
            run_controls[b] = 0.0
        if has_case:
            for b in range(len(cases)):
                cases[b] += run_cases[b]
                precision[b] += run_cases[b] * cases[b] / max(cases[b] + controls[b], 1e-300)
                run_cases[b] = 0.0


@compile_entry_point
def sweep_pairs(
    weights: Floats,
    event_weights: Floats,
    order: Ints,
    comparable_start: Ints,
    risk_rank: Ints,
    is_tied: Bools,
    trees: NDArray[np.float32],
    sums: Floats,
) -> None:
    """Sum the weights of concordant and comparable pairs by descending time, with a Fenwick tree.

    Parameters
    ----------
    order : the row indices by ascending time. The next three arrays are in this order.
    comparable_start : an event is comparable with all rows from this position. 0 if censored.
    risk_rank : the rank, from 1, of the lowest event risk that is >= the row's risk.
    is_tied : whether those two risks are equal.
    trees : scratch of shape (2, max(risk_rank) + 1, resamples).
    sums : output of shape (3, 2, resamples): the concordant weight, the comparable weight, and
        scratch. Events have ``weights`` in ``sums[:, 0]`` and ``event_weights`` in ``sums[:, 1]``.
    """
    tree, ties = trees[0], trees[1]
    concordant, comparable, at_risk, lower_risk = sums[0], sums[1], sums[2, 0], sums[2, 1]
    inserted_start = len(order)
    for position in range(len(order) - 1, -1, -1):
        if comparable_start[position] == 0:
            continue
        while inserted_start > comparable_start[position]:
            inserted_start -= 1
            j, node = order[inserted_start], risk_rank[inserted_start]
            for b in range(len(lower_risk)):
                at_risk[b] += weights[j, b]
            if is_tied[inserted_start]:
                for b in range(len(lower_risk)):
                    ties[node, b] += weights[j, b]
            while node < len(tree):
                for b in range(len(lower_risk)):
                    tree[node, b] += weights[j, b]
                node += node & -node
        i, node = order[position], risk_rank[position]
        for b in range(len(lower_risk)):
            lower_risk[b] = -0.5 * ties[node, b]
        while node > 0:
            for b in range(len(lower_risk)):
                lower_risk[b] += tree[node, b]
            node -= node & -node
        for b in range(len(lower_risk)):
            concordant[0, b] += weights[i, b] * lower_risk[b]
            comparable[0, b] += weights[i, b] * at_risk[b]
        for b in range(len(lower_risk)):
            concordant[1, b] += event_weights[i, b] * lower_risk[b]
            comparable[1, b] += event_weights[i, b] * at_risk[b]


@compile_entry_point
def sweep_censoring(
    weights: Floats,
    order: Ints,
    event: Bools,
    ends: Ints,
    at_risk: Floats,
    censoring_survival: Floats,
    ipcw: Floats,
) -> None:
    """Compute the Kaplan-Meier estimate G of censoring, row by row: tied rows' factors telescope.

    Parameters
    ----------
    at_risk : each resample's total weight. It is overwritten.
    censoring_survival : output whose row 0 must be ones. Row k is G after ``ends[k]`` rows.
    ipcw : output: 1 / G at each event among the first ``ends[-1]`` rows of ``order``.
    """
    start = 0
    for k in range(len(ends)):
        G = censoring_survival[k]
        for b in range(len(G)):
            G[b] = censoring_survival[max(k - 1, 0), b]
        for position in range(start, ends[k]):
            i = order[position]
            if event[i]:
                for b in range(len(G)):
                    ipcw[i, b] = 1 / G[b] if G[b] > 0 else 0.0
            else:
                for b in range(len(G)):
                    G[b] *= 1 - weights[i, b] / at_risk[b] if at_risk[b] > 0 else 1.0
            for b in range(len(G)):
                at_risk[b] -= weights[i, b]
        start = ends[k]

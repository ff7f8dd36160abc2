"""Many rank-sum tests on subsamples of the same rows, from one sort of each column."""

import numpy as np

from selectbench.arrays import Floats, Ints
from selectbench.solver.kernels.jit import compile_entry_point

_CRITICAL_Z = 1.959963984540054  # Two-sided, at 0.05.


@compile_entry_point
def count_rejections(
    values: Floats, order: Ints, samples: Floats, work: Floats, rejected: Floats, tested: Floats
) -> None:
    """Add each column's significant and performed tests to `rejected` and `tested`.

    `values` and its argsort `order` are (columns, rows). `samples` is (2, rows, tests) and marks
    each test's two samples. `work` is (6, tests). The normal approximation corrects for ties and
    continuity.
    """
    columns, rows = values.shape
    first, second, tests = samples[0], samples[1], samples.shape[2]
    m, n, u, ties, run_m, run_n = work[0], work[1], work[2], work[3], work[4], work[5]
    for j in range(columns):
        for t in range(tests):
            m[t] = n[t] = u[t] = ties[t] = run_m[t] = run_n[t] = 0.0
        for sorted_index in range(rows):
            i = order[j, sorted_index]
            if np.isnan(values[j, i]):  # These sort last.
                break
            if sorted_index + 1 < rows and values[j, order[j, sorted_index + 1]] == values[j, i]:
                for t in range(tests):
                    run_m[t] += first[i, t]
                    run_n[t] += second[i, t]
                continue
            for t in range(tests):
                a, b = run_m[t] + first[i, t], run_n[t] + second[i, t]
                u[t] += a * (n[t] + b / 2)
                ties[t] += (a + b) * ((a + b) * (a + b) - 1)
                m[t] += a
                n[t] += b
                run_m[t] = run_n[t] = 0.0
        for t in range(tests):
            if m[t] > 0 and n[t] > 0:
                total, pairs = m[t] + n[t], m[t] * n[t]
                variance = pairs / 12 * (total + 1 - ties[t] / (total * (total - 1)))
                tested[j] += 1
                rejected[j] += abs(u[t] - pairs / 2) - 0.5 > _CRITICAL_Z * np.sqrt(max(variance, 0))

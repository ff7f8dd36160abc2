"""Dense linear algebra on subsets of columns.

BLAS would need a contiguous copy of the columns, and its rounding depends on the thread count.
"""

import math

import numpy as np

from selectbench.arrays import Floats
from selectbench.solver.kernels.jit import (
    ZERO,
    compile_force_inlined,
    compile_ir_inlined,
    compile_kernel,
)
from selectbench.solver.kernels.state import DesignMatrix, Floats32
from selectbench.solver.penalties import Indices

_TAYLOR_COEFFICIENTS = tuple(1 / math.factorial(k) for k in range(12, -1, -1))


@compile_kernel
def apply_vectorised_exp(values: Floats, size: int) -> None:
    """Compute exp in place, to a relative error of 1e-13. Unlike libm's exp, it vectorises."""
    for i in range(size):
        x = min(max(values[i], -400.0), 400.0)
        exponent = np.floor(x * (1 / math.log(2)) + 0.5)
        remainder, series = x - exponent * math.log(2), 0.0
        for k in range(len(_TAYLOR_COEFFICIENTS)):
            series = series * remainder + _TAYLOR_COEFFICIENTS[k]
        values[i] = series * np.int64((np.int64(exponent) + 1023) << 52).view(np.float64)


@compile_ir_inlined
def get_segment(values: Floats, index: int, size: int) -> Floats:
    """Return segment `index` of an array of consecutive segments of `size`."""
    return values[index * size : (index + 1) * size]


@compile_force_inlined
def compute_dot(a: Floats, b: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@compile_force_inlined
def add_multiple(out: Floats, multiple: float, values: Floats, size: int) -> None:
    for i in range(size):
        out[i] += multiple * values[i]


@compile_kernel
def compute_column_products(
    design: DesignMatrix, columns: Indices, size: int, residual: Floats, out: Floats
) -> None:
    """Write the inner products of centred columns with `residual`, four at a time.

    Each column fills `vector_size` positions, one for each segment of `residual`.
    """
    X, mean, stride = design.X, design.mean, design.vector_size
    last = size - stride
    for k in range(0, size, 4 * stride):
        k1, k2, k3 = min(k + stride, last), min(k + 2 * stride, last), min(k + 3 * stride, last)
        a, b, c, d = columns[k], columns[k1], columns[k2], columns[k3]
        mean_a, mean_b, mean_c, mean_d = mean[a], mean[b], mean[c], mean[d]
        for m in range(stride):
            values = get_segment(residual, m, X.shape[1])
            sum_a = sum_b = sum_c = sum_d = 0.0
            for i in range(len(values)):
                sum_a += (X[a, i] - mean_a) * values[i]
                sum_b += (X[b, i] - mean_b) * values[i]
                sum_c += (X[c, i] - mean_c) * values[i]
                sum_d += (X[d, i] - mean_d) * values[i]
            out[k + m], out[k1 + m], out[k2 + m], out[k3 + m] = sum_a, sum_b, sum_c, sum_d


@compile_kernel
def combine_columns(
    design: DesignMatrix, columns: Indices, size: int, coef: Floats, out: Floats
) -> None:
    """Write the sum of centred columns times `coef`, four non-zero terms at a time."""
    X, mean, stride = design.X, design.mean, design.vector_size
    for i in range(len(out)):
        out[i] = 0.0
    k0 = k1 = k2 = k3 = term_count = 0
    # Backwards, as `compute_column_products` left the last columns in the CPU cache.
    for k in range(size - stride, -1, -stride):
        is_nonzero = False
        for m in range(stride):
            is_nonzero |= coef[k + m] != 0
        if is_nonzero:
            k0, k1, k2, k3, term_count = k, k0, k1, k2, term_count + 1
        if term_count == 4 or (k == 0 and term_count):
            a, b, c, d = columns[k0], columns[k1], columns[k2], columns[k3]
            mean_a, mean_b, mean_c, mean_d = mean[a], mean[b], mean[c], mean[d]
            for m in range(stride):
                values = get_segment(out, m, X.shape[1])
                coef_a, coef_b = coef[k0 + m], coef[k1 + m] * (term_count > 1)
                coef_c, coef_d = coef[k2 + m] * (term_count > 2), coef[k3 + m] * (term_count > 3)
                for i in range(len(values)):
                    values[i] += (
                        coef_a * (X[a, i] - mean_a)
                        + coef_b * (X[b, i] - mean_b)
                        + coef_c * (X[c, i] - mean_c)
                        + coef_d * (X[d, i] - mean_d)
                    )
            term_count = 0


@compile_kernel
def extend_gram(Z: Floats32, gram: Floats32, first: int, stop: int) -> None:
    """Fill rows and columns `first` to `stop` of Z Z'."""
    for i in range(first, stop):
        for j in range(i + 1):
            gram[i, j] = 0.0
    # Blocking keeps data in the CPU cache and limits rounding error.
    for start in range(0, Z.shape[1], 1024):
        for i in range(first, stop, 4):
            for j in range(0, min(i + 4, stop), 4):
                tile = multiply_tile(Z, i, j, start, min(start + 1024, Z.shape[1]))
                for k in range(16):
                    gram[i + k // 4, j + k % 4] += tile[k]
    for i in range(first, stop):
        for j in range(i):
            gram[j, i] = gram[i, j]


@compile_force_inlined
def multiply_tile(Z: Floats32, i: int, j: int, start: int, stop: int) -> tuple[np.float32, ...]:
    """Return the inner products of rows i to i + 3 with rows j to j + 3, held in registers."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = np.float32(0)
    for k in range(np.uint64(start), np.uint64(stop)):
        a, b, c, d = Z[i, k], Z[i + 1, k], Z[i + 2, k], Z[i + 3, k]
        z0, z1, z2, z3 = Z[j, k], Z[j + 1, k], Z[j + 2, k], Z[j + 3, k]
        a0, a1, a2, a3 = a0 + a * z0, a1 + a * z1, a2 + a * z2, a3 + a * z3
        b0, b1, b2, b3 = b0 + b * z0, b1 + b * z1, b2 + b * z2, b3 + b * z3
        c0, c1, c2, c3 = c0 + c * z0, c1 + c * z1, c2 + c * z2, c3 + c * z3
        d0, d1, d2, d3 = d0 + d * z0, d1 + d * z1, d2 + d * z2, d3 + d * z3
    return a0, a1, a2, a3, b0, b1, b2, b3, c0, c1, c2, c3, d0, d1, d2, d3


@compile_kernel
def extend_cholesky(L: Floats32, panel: Floats32, first: int, stop: int, min_pivot: float) -> bool:
    """Replace rows `first` to `stop` of a unit-diagonal matrix with rows of its Cholesky factor.

    Entries that are not yet computed are zero, so sums can be padded to a multiple of the SIMD
    width. Return whether every squared pivot is >= `min_pivot`; a smaller one is replaced by 1.
    """
    is_definite = True
    for tile_start in range(first, stop, 4):
        tile_stop = min(tile_start + 4, stop)
        for r in range(4):
            for k in range(min(tile_stop + 20, L.shape[1])):
                panel[r, k], L[tile_start + r, k] = L[tile_start + r, k], 0.0
        for j in range(0, tile_stop, 4):
            tile = multiply_tile(L, tile_start, j, ZERO, (j + 15) // 16 * 16)
            if j + 4 <= tile_start:
                for r in range(tile_stop - tile_start):
                    row, matrix_row = L[tile_start + r], panel[r]
                    a = (matrix_row[j] - tile[4 * r]) * L[j, j]
                    b = (matrix_row[j + 1] - tile[4 * r + 1] - a * L[j + 1, j]) * L[j + 1, j + 1]
                    c = matrix_row[j + 2] - tile[4 * r + 2] - a * L[j + 2, j] - b * L[j + 2, j + 1]
                    c *= L[j + 2, j + 2]
                    d = matrix_row[j + 3] - tile[4 * r + 3] - a * L[j + 3, j] - b * L[j + 3, j + 1]
                    d = (d - c * L[j + 3, j + 2]) * L[j + 3, j + 3]
                    row[j], row[j + 1], row[j + 2], row[j + 3] = a, b, c, d
                continue
            for i in range(tile_start, tile_stop):
                for k in range(j, min(j + 4, i + 1)):
                    value = panel[i - tile_start, k] - tile[4 * (i - tile_start) + k - j]
                    for m in range(j, k):
                        value -= L[i, m] * L[k, m]
                    if k < i:
                        L[i, k] = value * L[k, k]
                    else:
                        is_definite &= value >= min_pivot
                        L[i, i] = 1 / np.sqrt(value) if value >= min_pivot else 1.0
    return is_definite


@compile_kernel
def shrink_cholesky(L: Floats32, size: int, removed_index: int, rotations: Floats) -> None:
    """Delete row and column `removed_index` of the factored matrix, by Givens rotations.

    The rotations of one row are sequential, so four rows are processed together to hide latency.
    """
    partial_values = rotations[2 * size :]
    for tile_start in range(removed_index, size - 1, 4):
        a = L[tile_start + 1, removed_index]
        b = L[tile_start + 2, removed_index]
        c = L[tile_start + 3, removed_index]
        d = L[tile_start + 4, removed_index]
        for i in range(tile_start, min(tile_start + 4, size - 1)):
            for j in range(removed_index):
                L[i, j] = L[i + 1, j]
        for j in range(np.uint32(removed_index), np.uint32(tile_start)):
            cosine, sine = rotations[2 * j], rotations[2 * j + 1]
            a1 = L[tile_start + 1, j + 1]
            b1 = L[tile_start + 2, j + 1]
            c1 = L[tile_start + 3, j + 1]
            d1 = L[tile_start + 4, j + 1]
            L[tile_start, j], a = cosine * a + sine * a1, cosine * a1 - sine * a
            L[tile_start + 1, j], b = cosine * b + sine * b1, cosine * b1 - sine * b
            L[tile_start + 2, j], c = cosine * c + sine * c1, cosine * c1 - sine * c
            L[tile_start + 3, j], d = cosine * d + sine * d1, cosine * d1 - sine * d
        partial_values[0], partial_values[1], partial_values[2], partial_values[3] = a, b, c, d
        for i in range(tile_start, min(tile_start + 4, size - 1)):
            old_row, new_row, value = L[i + 1], L[i], partial_values[i - tile_start]
            for j in range(tile_start, i):
                cosine, sine = rotations[2 * j], rotations[2 * j + 1]
                new_row[j] = cosine * value + sine * old_row[j + 1]
                value = cosine * old_row[j + 1] - sine * value
            diagonal = 1 / old_row[i + 1]
            new_row[i] = 1 / np.sqrt(value * value + diagonal * diagonal)
            rotations[2 * i], rotations[2 * i + 1] = value * new_row[i], diagonal * new_row[i]


@compile_kernel
def solve_cholesky(L: Floats32, size: int, x: Floats) -> None:
    """Overwrite x with the solution of L L' z = x."""
    for i in range(size):
        x[i] = (x[i] - compute_dot(L[i], x, i)) * L[i, i]
    for i in range(size - 1, -1, -1):
        x[i] *= L[i, i]
        add_multiple(x, -x[i], L[i], i)

"""Array type aliases, and the matrix operations that several packages share."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Labels = NDArray[Any]

_CACHE_CELLS = 1 << 15
_TRANSPOSE_ROWS = 256


def iter_column_blocks(shape: tuple[int, ...], max_cells: int = 1 << 20) -> Iterator[slice]:
    """Yield slices of the columns of a matrix of ``shape``, to bound the size of temporaries.

    A block has at most ``max_cells`` cells, and at least one column.
    """
    width = max(1, max_cells // max(shape[0], 1))
    return (slice(start, min(start + width, shape[1])) for start in range(0, shape[1], width))


def standardise(X: Floats) -> tuple[Floats, Floats, Floats]:
    """Return X z-scored in Fortran order, its means and its scales. Constant columns become 0.

    A matrix that is already in that form is returned without a copy.
    """
    n, p = X.shape
    if X.flags.f_contiguous and _is_standardised(X[:, :1]) and _is_standardised(X):
        return X, np.zeros(p), np.ones(p)
    Z, shift, scale = np.empty((n, p), order="F"), np.empty(p), np.empty(p)
    if not X.flags.f_contiguous:
        for start in range(0, n, _TRANSPOSE_ROWS):  # Row blocks stay in the CPU cache.
            Z[start : start + _TRANSPOSE_ROWS] = X[start : start + _TRANSPOSE_ROWS]
    source = X if X.flags.f_contiguous else Z
    for block in iter_column_blocks(X.shape, _CACHE_CELLS):
        # Subtracting the first row makes a constant column exactly zero.
        centred = np.subtract(source[:, block], X[0, block], out=Z[:, block])
        shift[block] = centred.mean(axis=0)
        centred -= shift[block]
        deviation = np.sqrt(np.einsum("ij,ij->j", centred, centred) / n)
        scale[block] = np.where(deviation > 0, deviation, 1.0)
        centred *= 1 / scale[block]
    return Z, X[0] + shift, scale


def _is_standardised(X: Floats) -> bool:
    if np.abs(X.mean(axis=0)).max() > 1e-9:
        return False
    return bool(np.abs(np.einsum("ij,ij->j", X, X) / len(X) - 1).max() <= 1e-9)

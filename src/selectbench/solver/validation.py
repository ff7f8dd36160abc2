"""Validation of the solver's array arguments."""

import numpy as np
from numpy.typing import ArrayLike

from selectbench.arrays import Floats, Ints, Labels


def as_floats(values: ArrayLike, name: str) -> Floats:
    """Return `values` as float64, without a copy where they already are."""
    if np.iscomplexobj(values):
        raise ValueError(f"{name} must contain real numbers, got complex values.")
    try:
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a dense array of numbers: {error}") from error


def require_finite(values: Floats, name: str) -> Floats:
    """Return `values` if none is NaN or infinite."""
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains NaN or infinite values.")
    return values


def as_matrix(X: ArrayLike, n: int) -> Floats:
    """Return X as a float matrix with one row for each of `n` outcomes."""
    matrix = as_floats(X, "X")
    if matrix.ndim != 2:
        raise ValueError(f"X must have two dimensions, got shape {matrix.shape}.")
    if len(matrix) != n:
        raise ValueError(f"X has {len(matrix)} rows but y has {n}.")
    return matrix


def require_non_negative(
    values: ArrayLike, name: str, shape: tuple[int, ...] | None = None
) -> Floats:
    """Return `values` as finite floats >= 0, checking `shape` if it is given."""
    array = require_finite(as_floats(values, name), name)
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}.")
    if (array < 0).any():
        raise ValueError(f"{name} must be >= 0, got {array.min()}.")
    return array


def as_offset(offset: ArrayLike | None, shape: tuple[int, ...]) -> Floats | None:
    """Return a finite copy of `offset`, which must have `shape`, or None if it is None."""
    if offset is None:
        return None
    values = require_finite(as_floats(offset, "offset"), "offset")
    if values.shape != shape:
        raise ValueError(f"offset must have shape {shape}, got {values.shape}.")
    return values.copy()


def encode_labels(values: ArrayLike, name: str, size: int) -> tuple[Labels, Ints]:
    """Return the sorted distinct labels of `size` values, and each value's index among them."""
    labels = np.asarray(values)
    if labels.shape != (size,):
        raise ValueError(f"{name} must have shape {(size,)}, got {labels.shape}.")
    try:
        unique_labels, indices = np.unique(labels, return_inverse=True)
    except TypeError as error:
        raise ValueError(
            f"{name} must be all strings or all numbers, with none missing."
        ) from error
    if (unique_labels != unique_labels).any():
        raise ValueError(f"{name} contains NaN.")
    return unique_labels, indices

"""Arithmetic in which NaN marks an undefined value, without warnings."""

import numpy as np
from numpy.typing import ArrayLike

from selectbench.arrays import Floats


def divide_or_nan(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Return the quotient, with NaN where ``denominator`` is not > 0."""
    return np.divide(numerator, np.where(np.greater(denominator, 0), denominator, np.nan))


def compute_nanmean(values: ArrayLike) -> Floats:
    """Return the mean over axis 0 of the entries that are not NaN; NaN where there are none."""
    array = np.asarray(values, float)
    is_defined = ~np.isnan(array)
    return divide_or_nan(np.where(is_defined, array, 0).sum(axis=0), is_defined.sum(axis=0))

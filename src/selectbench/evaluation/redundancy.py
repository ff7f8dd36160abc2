"""Correlation and collinearity among selected variables."""

from collections.abc import Sequence

import numpy as np

from selectbench.arrays import Floats, Ints

# A larger variance inflation factor is exact collinearity, up to rounding error.
_MAX_FINITE_VIF = 1e10


def compute_correlation_matrix(blocks: Sequence[Floats]) -> Floats:
    """Return the correlation matrix of the z-scored columns of all ``blocks``."""
    upper = [[left.T @ right for right in blocks[i:]] for i, left in enumerate(blocks)]
    rows = [[upper[j][i - j].T for j in range(i)] + upper[i] for i in range(len(blocks))]
    return np.block(rows) / len(blocks[0])


def compute_mean_correlation(correlation: Floats, variable_index: Ints) -> float:
    """Return the mean absolute correlation of the column pairs whose ``variable_index`` differs."""
    is_distinct = variable_index[:, None] != variable_index
    return float(np.abs(correlation[is_distinct]).mean()) if is_distinct.any() else np.nan


def compute_vif(correlation: Floats, variable_index: Ints) -> Floats:
    """Return each variable's variance inflation factor; all infinite if columns are collinear.

    For a factor with d dummies it is the d-th root of Fox and Monette's generalised VIF, which does
    not depend on the reference level.
    """
    variables, first_column, widths = np.unique(
        variable_index, return_index=True, return_counts=True
    )
    try:
        inverse = np.linalg.inv(correlation)
    except np.linalg.LinAlgError:
        return np.full(len(variables), np.inf)
    diagonal = np.diag(inverse)
    if not ((diagonal > 0) & (diagonal < _MAX_FINITE_VIF)).all():
        return np.full(len(variables), np.inf)
    vif = diagonal[first_column].astype(float)
    for index in np.flatnonzero(widths > 1):
        columns = np.flatnonzero(variable_index == variables[index])
        block = np.ix_(columns, columns)
        log_gvif = np.linalg.slogdet(correlation[block])[1] + np.linalg.slogdet(inverse[block])[1]
        vif[index] = np.exp(log_gvif / widths[index])
    return vif

"""The reference model: a ridge regression on all columns, with one penalty per group.

A column that probably has a large effect gets a prior variance of its own, so that a few strong
variables among thousands are not shrunk like the rest. A wide table is fitted through its n x n
kernels, and on the ranks of its columns, which skewed columns cannot dominate.
"""

from dataclasses import dataclass

import numpy as np

from selectbench.arrays import Bools, Floats, Ints, iter_column_blocks
from selectbench.methods.reference_model.laplace import LatentModel, Posterior
from selectbench.methods.reference_model.one_vs_rest import combine_predictors, split_loss
from selectbench.methods.reference_model.sparse_effects import fit_with_sparse_effects
from selectbench.solver import Loss

# Up to this many rows, a table that is wide only by its patient count also gets n x n kernels.
_MAX_REPEATED_ROWS = 2000
_UNPENALISED_VARIANCE = 25.0  # Of the intercept, and of the coefficient of a must-keep column.


@dataclass(frozen=True, eq=False)
class Reference:
    """A fitted reference model.

    Attributes
    ----------
    fitted : the linear predictor of each row, of shape (n,) or (n, classes).
    held_out : the same, approximately as if the row's patient had been left out of the fit.
    is_diffuse : by column, whether it is in a wide group, without `keep` or a large effect.
    noise_share : by column, `estimate_noise_share` of its group; 0 with `keep` or a large effect.
    """

    fitted: Floats
    held_out: Floats
    is_diffuse: Bools
    noise_share: Floats
    converged: bool


def is_wide(row_count: int, column_count: int) -> bool:
    """Whether a table has at most two rows per column."""
    return 2 * column_count >= row_count


def fit_reference(X: Floats, loss: Loss, groups: Ints, keep: Bools, patients: Ints) -> Reference:
    """Fit the reference model to the z-scored X.

    Parameters
    ----------
    groups, keep : each column's group index, and whether it is unpenalised.
    patients : each row's patient index, from 0. The likelihood counts each patient once.
    """
    (n, p), patient_count = X.shape, int(patients.max()) + 1
    uses_row_basis = is_wide(n if n > _MAX_REPEATED_ROWS else patient_count, p)
    members = [np.flatnonzero((groups == group) & ~keep) for group in np.unique(groups[~keep])]
    # `loadings` has the columns of X in the coordinates of `basis`, and `constant` a column of 1s.
    if uses_row_basis:
        basis, loadings, constant = np.eye(n), X, np.ones(n)
        kernels = grams = [_compute_rank_kernel(X, columns) for columns in members]
    else:
        basis, identity = np.column_stack([X, np.ones(n)]), np.eye(p + 1)
        loadings, constant = identity[:, :p], identity[p]
        kernels = [_compute_kernel(loadings[:, columns]) for columns in members]
        gram = X.T @ X
        grams = [gram[np.ix_(columns, columns)] for columns in members]
    unpenalised = np.column_stack([loadings[:, keep], constant * loss.has_intercept])
    fixed = _UNPENALISED_VARIANCE * unpenalised @ unpenalised.T
    fitted, held_out, is_strong, converged = [], [], np.zeros(p, bool), True
    for part in split_loss(loss):
        model = LatentModel(part, basis, fixed, tuple(kernels), patient_count / n)
        posterior, has_large_effect = fit_with_sparse_effects(
            model, loadings, keep, patients if uses_row_basis else None
        )
        eta = part.compute_null_intercept() + basis @ posterior.theta
        fitted.append(eta)
        held_out.append(
            eta - _compute_own_influence(posterior, patients) if uses_row_basis else eta
        )
        is_strong |= has_large_effect
        converged &= posterior.converged

    noise_share, is_diffuse = np.zeros(p), np.zeros(p, bool)
    for columns, gram in zip(members, grams, strict=True):
        noise_share[columns] = estimate_noise_share(gram, patient_count, len(columns))
        is_diffuse[columns] = is_wide(patient_count, len(columns))
    return Reference(
        *combine_predictors(loss, np.column_stack(fitted), np.column_stack(held_out)),
        is_diffuse & ~is_strong,
        np.where(is_strong, 0, noise_share),
        converged,
    )


def estimate_noise_share(gram: Floats, patient_count: int, column_count: int) -> float:
    """Return the share of a group's variance in the bulk of its spectrum, times min(1, p / n).

    It is near 1 for many independent columns, whose sample correlations are mostly chance, and
    near 0 if the columns are few or redundant. `gram` is proportional to X'X or XX'.
    """
    eigenvalues = np.linalg.eigvalsh(gram)[-min(patient_count - 1, column_count) :]
    if eigenvalues.sum() <= 0:
        return 0.0
    return float(np.median(eigenvalues) / eigenvalues.mean() * min(1, column_count / patient_count))


def _compute_kernel(columns: Floats) -> Floats:
    return columns @ columns.T / columns.shape[1]


def _compute_rank_kernel(X: Floats, columns: Ints) -> Floats:
    """Return ZZ' / p, where Z has the z-scored ranks of the p `columns` of X."""
    kernel = np.zeros((len(X), len(X)))
    for block in iter_column_blocks((len(X), len(columns))):
        ranks = _compute_centred_ranks(X.T[columns[block]])
        ranks /= np.maximum(np.sqrt(np.square(ranks).mean(axis=1, keepdims=True)), 1e-12)
        kernel += ranks.T @ ranks
    return kernel / len(columns)


def _compute_centred_ranks(rows: Floats) -> Floats:
    """Return the ranks within each of `rows`, minus their mean. Ties share their mean rank."""
    order = np.argsort(rows, axis=1)
    ordered = np.take_along_axis(rows, order, axis=1)
    is_first = np.ones(rows.shape, bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(is_first)
    lengths, width = np.diff(starts, append=rows.size), rows.shape[1]
    mean_ranks = np.repeat(starts % width + (lengths - width) / 2, lengths)
    ranks = np.empty(rows.shape)
    np.put_along_axis(ranks, order, mean_ranks.reshape(rows.shape), axis=1)
    return ranks


def _compute_own_influence(posterior: Posterior, patients: Ints) -> Floats:
    """Return the change in each row's linear predictor that its patient's own outcome causes.

    It is one Newton step from the mode (Rad and Maleki, 2020), with the rows as the basis.
    """
    influence, row_counts = np.empty(len(patients)), np.bincount(patients)[patients]
    order = np.argsort(patients, kind="stable")
    for row_count in np.unique(row_counts):
        rows = order[row_counts[order] == row_count].reshape(-1, row_count)
        block = rows[:, :, None], rows[:, None, :]
        covariance = posterior.covariance[block]
        complement = np.eye(row_count) - posterior.information[block] @ covariance
        step = covariance @ np.linalg.solve(complement, posterior.score[rows][:, :, None])
        influence[rows] = step[:, :, 0]
    return influence

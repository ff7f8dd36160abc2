"""The group lasso: lambda sum_g sqrt(size_g) |b_g|_2 (Yuan and Lin, JRSS B, 2006)."""

from dataclasses import replace

import numpy as np

from selectbench.arrays import Bools, Floats, Ints
from selectbench.methods.base import declare_parameters
from selectbench.methods.penalised.base import Penalised, PenaltyTerms, subset_terms
from selectbench.methods.penalised.lambda_tuning import CrossValidationCurve
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem

REFERENCE = (
    "Yuan M, Lin Y. Model selection and estimation in regression with grouped variables. J R Stat"
    " Soc B 2006;68:49-67."
)


@declare_parameters
class GroupLasso(Penalised):
    """Keeps or drops declared groups whole. A variable in no group is a group of its own.

    It takes the parameters of `Penalised`.
    """

    def _describe_method(self) -> Phrase:
        return Phrase("the group lasso", (REFERENCE,))

    def _terms(self, problem: SelectionProblem) -> PenaltyTerms:
        groups = problem.index_groups(pool_ungrouped=False)
        sizes = np.bincount(groups, ~problem.columns.keep)
        weights = dict(enumerate(np.sqrt(sizes)))
        return {"penalty": "group", "groups": groups, "group_weights": weights}

    def _compute_curve(
        self, problem: SelectionProblem, terms: PenaltyTerms, tune: str, grid: Floats
    ) -> CrossValidationCurve:
        if terms["penalty"] == "group" and problem.X.shape[1] > len(problem.X):
            X, column_mask = _rotate_wide_groups(
                problem.X, np.where(problem.columns.keep, -1, terms["groups"])
            )
            problem = replace(problem, X=X, columns=problem.columns.take(column_mask))
            terms = subset_terms(terms, column_mask)
        return super()._compute_curve(problem, terms, tune, grid)


def _rotate_wide_groups(X: Floats, groups: Ints) -> tuple[Floats, Bools]:
    """Replace each group that has more columns than rows by its principal components.

    A rotation keeps a group's norm, and directions in which no row varies get no weight. So a fit
    to any of the rows predicts as before. Also return the mask of the columns that remain.
    """
    column_mask, components = np.ones(len(groups), bool), {}
    for group in np.flatnonzero(np.bincount(groups[groups >= 0]) > len(X)):
        members = np.flatnonzero(groups == group)
        block = X[:, members]
        eigenvalues, eigenvectors = np.linalg.eigh(block @ block.T)
        is_nonzero = eigenvalues > 1e-12 * eigenvalues[-1]
        components[group] = eigenvectors[:, is_nonzero] * np.sqrt(eigenvalues[is_nonzero])
        column_mask[members[is_nonzero.sum() :]] = False
    if not components:
        return X, column_mask
    rotated = np.asfortranarray(X[:, column_mask])
    for group, values in components.items():
        rotated[:, groups[column_mask] == group] = values
    return rotated, column_mask

"""The two-step IPF-Lasso: a lasso with one penalty factor per group, set by a ridge fit."""

import numpy as np

from selectbench.arrays import Floats
from selectbench.methods.base import declare_parameters
from selectbench.methods.penalised.base import Penalised, PenaltyTerms
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult, compute_column_norms

REFERENCE = (
    "Boulesteix AL, De Bin R, Jiang X, Fuchs M. IPF-LASSO: integrative L1-penalized regression "
    "with penalty factors for prediction based on multi-omics data. Comput Math Methods Med 2017."
)


@declare_parameters
class IPFLasso(Penalised):
    """A group's factor is the inverse of its mean |coefficient| in one ridge fit.

    Variables in no declared group form one further group. It takes the parameters of `Penalised`.
    """

    @property
    def penalty_factors_(self) -> Floats:
        """By column, its group's penalty factor. The smallest is 1."""
        return self._get_detail("penalty_factors")

    def _describe_method(self) -> Phrase:
        return Phrase("the two-step IPF-Lasso", (REFERENCE,))

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        is_penalised, groups = ~problem.columns.keep, problem.index_groups(pool_ungrouped=True)
        if len(np.unique(groups[is_penalised])) == 1:
            result = self._fit(problem, {"penalty": "lasso"})
            return result.add_notes("With one group, the IPF-Lasso is the lasso.")
        ridge = self._fit_ridge(problem)
        assert ridge.coef is not None
        mean_magnitude = np.bincount(
            groups, compute_column_norms(ridge.coef) * is_penalised
        ) / np.bincount(groups, is_penalised).clip(1)
        mean_magnitude = mean_magnitude + 1e-6 * mean_magnitude.max() + np.finfo(float).tiny
        factors = (mean_magnitude.max() / mean_magnitude)[groups]
        terms: PenaltyTerms = {"penalty": "lasso", "penalty_factors": factors}
        return (
            self._fit(problem, terms).merge_convergence(ridge).add_details(penalty_factors=factors)
        )

    def _fit_ridge(self, problem: SelectionProblem) -> SelectionResult:
        """Fit with the strength that is best if the predictors explain half of the variance."""
        n, p = problem.X.shape
        strength = problem.loss.null_residuals().var() * p / n
        return self._fit_at_lambda(problem, {"penalty": "elastic_net", "l1_ratio": 0.0}, strength)

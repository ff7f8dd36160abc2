"""WLCX: one rank test for each variable."""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import gammaln, log_ndtr, xlogy
from scipy.stats import false_discovery_control, rankdata

from selectbench.arrays import Floats, iter_column_blocks
from selectbench.methods.base import ALL_TASKS, Selector, declare_parameters
from selectbench.methods.baselines import centre_within_sites, list_site_rows
from selectbench.methods.filters.univariate import (
    SCORE_TESTS,
    UnivariateStatistic,
    standardise_residuals,
)
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult
from selectbench.tasks import BINARY, CONTINUOUS, MULTICLASS, find_for_task


@declare_parameters
class Wilcoxon(Selector):
    """Ranks variables by the rank-sum test, corrected for ties.

    Several classes have the Kruskal-Wallis test, survival the score (log-rank) test, competing
    risks the Fine-Gray score test, and a continuous outcome Spearman's. A variable's score
    is -log10 p; a factor has its smallest p times its number of columns.

    Parameters
    ----------
    fdr : float
        Without `n_features`, the Benjamini-Hochberg level at which variables are kept.
    """

    fdr: Annotated[float, Field(gt=0, le=1)] = 0.05

    tasks = ALL_TASKS

    def _describe_method(self) -> Phrase:
        return Phrase("one rank test per variable")

    def _describe_default_size(self) -> list[Phrase]:
        return [Phrase(f"at a false discovery rate of {self.fdr:g}", options=("fdr",))]

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        chi_square = find_for_task(_RANK_TESTS, problem.outcome.task).compute(problem)
        log_p = compute_log_tail(problem.compute_maxima(chi_square), problem.degrees_of_freedom)
        log_p += np.log(np.bincount(problem.variable_index))
        passing = false_discovery_control(np.exp(np.minimum(log_p, 0))) <= self.fdr
        return problem.select_passing(-log_p / np.log(10), passing, self.n_features)


def compute_log_tail(chi_square: Floats, degrees_of_freedom: int) -> Floats:
    """Return the log of the chi-square upper tail. SciPy's `logsf` underflows above about 1,400.

    It uses the recurrence Q(a + 1, z) = Q(a, z) + z^a exp(-z) / Gamma(a + 1).
    """
    z, is_odd = chi_square / 2, degrees_of_freedom % 2
    log_tail = log_ndtr(-np.sqrt(chi_square)) + np.log(2) if is_odd else -z
    for a in np.arange(0.5 if is_odd else 1.0, degrees_of_freedom / 2):
        log_tail = np.logaddexp(log_tail, xlogy(a, z) - z - gammaln(a + 1))
    return log_tail


def _compute_spearman(problem: SelectionProblem) -> Floats:
    """For two classes this is the rank-sum test's z^2."""
    y = problem.outcome.y
    return _compute_rank_chi_square(problem, rankdata(y)[:, None] - (len(y) + 1) / 2)


def _compute_kruskal_wallis(problem: SelectionProblem) -> Floats:
    return _compute_rank_chi_square(problem, standardise_residuals(problem))


def _compute_rank_chi_square(problem: SelectionProblem, targets: Floats) -> Floats:
    """Return (n - sites) R^2 of each column's ranks on the centred, orthogonal `targets`."""
    X, n, baselines = problem.X, len(problem.X), problem.baselines
    targets, r_squared = centre_within_sites(targets, baselines), np.empty(X.shape[1])
    target_squares = np.maximum(np.square(targets).sum(axis=0), 0.25)  # 0 only if constant.
    for block in iter_column_blocks(X.shape):
        ranks = centre_within_sites(rankdata(X[:, block].T, axis=1).T - (n + 1) / 2, baselines).T
        rank_squares = np.maximum(np.einsum("ij,ij->i", ranks, ranks), 0.25)
        r_squared[block] = ((ranks @ targets) ** 2 / target_squares).sum(axis=1) / rank_squares
    return (n - len(list_site_rows(baselines))) * r_squared


_RANK_TESTS = (
    UnivariateStatistic(_compute_spearman, (BINARY, CONTINUOUS)),
    UnivariateStatistic(_compute_kruskal_wallis, (MULTICLASS,)),
    *SCORE_TESTS,
)

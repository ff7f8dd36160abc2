"""Tests of one column at a time against the outcome."""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from selectbench.arrays import Bools, Floats, Ints, iter_column_blocks
from selectbench.methods.baselines import list_site_rows
from selectbench.methods.problem import SelectionProblem, compute_column_norms
from selectbench.solver import CoxLoss
from selectbench.tasks import COMPETING_RISKS, SURVIVAL, SurvivalOutcome, Task

_HESSIAN_WIDTH = 64  # Columns per Hessian, of which only the diagonal is read.


class UnivariateStatistic(NamedTuple):
    """A function that returns one statistic per column, and the tasks for which it is valid."""

    compute: Callable[[SelectionProblem], Floats]
    tasks: tuple[Task, ...]


def _compute_log_rank(problem: SelectionProblem) -> Floats:
    """Return each column's Cox score statistic. For a 0/1 column it is the log-rank chi-square."""
    outcome = cast(SurvivalOutcome, problem.outcome)
    variance = sum(
        _compute_log_rank_variance(problem.X[rows], outcome.event[rows], outcome.time[rows])
        for rows in list_site_rows(problem.baselines)
    )
    return _compute_score_statistic(problem, np.asarray(variance))


def _compute_log_rank_variance(X: Floats, event: Bools, time: Floats) -> Floats:
    loss = CoxLoss(event.astype(float), time, "breslow")
    at_risk, event_counts = np.unique(loss.risk_set_size, return_counts=True)
    weight = event_counts * (at_risk - event_counts) / np.maximum(at_risk - 1, 1)
    exposure = np.bincount(at_risk - 1, weight / at_risk, len(X))[::-1].cumsum()[::-1]
    variance = np.empty(X.shape[1])
    for block in iter_column_blocks(X.shape):
        ordered = X[:, block].T[:, loss.order]
        means = ordered.cumsum(axis=1)[:, at_risk - 1] / at_risk
        variance[block] = ordered**2 @ exposure - means**2 @ weight
    return variance


def _compute_fine_gray_score(problem: SelectionProblem) -> Floats:
    """Return each column's Fine-Gray score statistic, with the information as its variance.

    A sandwich variance is too small for a rare level whose patients have no event.
    """
    X, n = problem.X, len(problem.X)
    variance = np.empty(X.shape[1])
    for block in iter_column_blocks(X.shape, n * _HESSIAN_WIDTH):
        variance[block] = n * np.diag(problem.loss.hessian(X[:, block], np.zeros(n)))
    return _compute_score_statistic(problem, variance)


def _compute_score_statistic(problem: SelectionProblem, variance: Floats) -> Floats:
    score = problem.X.T @ problem.make_loss(ties="breslow").null_residuals()
    return np.divide(score**2, variance, out=np.zeros(len(score)), where=variance > 1e-9)


SCORE_TESTS = (
    UnivariateStatistic(_compute_log_rank, (SURVIVAL,)),
    UnivariateStatistic(_compute_fine_gray_score, (COMPETING_RISKS,)),
)


def standardise_residuals(problem: SelectionProblem) -> Floats:
    """Return the uncorrelated components of the null residuals, each with unit variance."""
    components = problem.compute_residual_components()
    scale = components.std(axis=0)
    return components / np.where(scale > 1e-9, scale, np.inf)


def mask_most_correlated(problem: SelectionProblem, count: int, rows: Ints | None = None) -> Bools:
    """Mask the `count` columns most correlated with the null model's residuals in `rows`."""
    rows = np.arange(len(problem.X)) if rows is None else rows
    residuals = np.zeros(problem.loss.target.shape)
    residuals[rows] = problem.loss.select_rows(rows).null_residuals()
    column_mask = np.zeros(problem.X.shape[1], bool)
    covariances = compute_column_norms(problem.X.T @ residuals)
    column_mask[np.argsort(-covariances, kind="stable")[:count]] = True
    return column_mask

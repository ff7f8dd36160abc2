"""Minimum redundancy, maximum relevance (Ding and Peng, 2005).

Each step adds the variable that is best by one of

    FCQ    F(x, y) / mean_s |r(x, s)|
    MID    I(x; y) - mean_s I(x; s)
    MIQ    I(x; y) / mean_s I(x; s)

where s runs over the variables chosen so far.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from scipy.special import xlogy

from selectbench.arrays import Floats
from selectbench.methods.base import ALL_TASKS, Selector, declare_parameters
from selectbench.methods.baselines import list_site_rows
from selectbench.methods.filters.univariate import (
    SCORE_TESTS,
    UnivariateStatistic,
    standardise_residuals,
)
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult
from selectbench.tasks import BINARY, CONTINUOUS, MULTICLASS, find_for_task

REFERENCE = (
    "Peng H, Long F, Ding C. Feature selection based on mutual information: criteria of "
    "max-dependency, max-relevance, and min-redundancy. IEEE Trans Pattern Anal Mach Intell "
    "2005;27:1226-1238."
)

_DEFAULT_SIZE = 10
_MIN_REDUNDANCY = 1e-3  # Keeps a quotient finite.

# Each column's relevance, and a function from a column to every column's redundancy with it.
_Measures = tuple[Floats, Callable[[int], Floats]]


@declare_parameters
class MRMR(Selector):
    """Chooses `n_features` variables, 10 by default, starting from those that must be kept.

    A factor has the relevance and redundancy of its strongest column. The criterion need not fall
    from step to step, so a variable's score is 1 / rank.

    Parameters
    ----------
    scheme : {"FCQ", "MID", "MIQ"}
    """

    scheme: Literal["FCQ", "MID", "MIQ"] = "FCQ"

    tasks = ALL_TASKS

    def _describe_method(self) -> Phrase:
        return Phrase("minimum redundancy maximum relevance", (REFERENCE,))

    def _describe_default_size(self) -> list[Phrase]:
        return [Phrase(f"keeping {_DEFAULT_SIZE} variables")]

    def _get_reported_options(self) -> dict[str, Any]:
        return {"scheme": self.scheme}

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        measures = (
            _make_correlation_measures if self.scheme == "FCQ" else _make_information_measures
        )
        by_column, compute_redundancy = measures(problem)
        relevance = problem.compute_maxima(by_column)
        selected = problem.select_top(relevance, 0).variables.tolist()
        target_size = min(
            _DEFAULT_SIZE if self.n_features is None else self.n_features, problem.variable_count
        )
        redundancy_sum, accumulated_count = np.zeros(problem.variable_count), 0
        while len(selected) < target_size:
            for variable in selected[accumulated_count:]:
                columns = np.flatnonzero(problem.variable_index == variable).tolist()
                redundancies = [compute_redundancy(j) for j in columns]
                redundancy_sum += np.maximum(
                    problem.compute_maxima(np.max(redundancies, axis=0)), _MIN_REDUNDANCY
                )
            accumulated_count = len(selected)
            criterion = (
                self._compute_criterion(relevance, redundancy_sum / accumulated_count)
                if accumulated_count
                else relevance.copy()
            )
            criterion[selected] = -np.inf
            selected.append(int(np.argmax(criterion)))
        return SelectionResult(np.array(selected, np.intp), 1 / np.arange(1.0, len(selected) + 1))

    def _compute_criterion(self, relevance: Floats, redundancy: Floats) -> Floats:
        if self.scheme == "MID":
            return relevance - redundancy
        # A variable with |r| = 1 to every selected variable scores 0, regardless of relevance.
        is_duplicate = (redundancy > 1 - 1e-12) & (self.scheme == "FCQ")
        return np.where(is_duplicate, 0, relevance / redundancy)


def _compute_f_statistic(problem: SelectionProblem) -> Floats:
    n, degrees = len(problem.X), problem.degrees_of_freedom
    r_squared = ((problem.X.T @ standardise_residuals(problem) / n) ** 2).sum(axis=1)
    return r_squared / np.maximum(1 - r_squared, 1e-15) * max(n - 1 - degrees, 1) / degrees


_FCQ_RELEVANCE = (
    UnivariateStatistic(_compute_f_statistic, (BINARY, MULTICLASS, CONTINUOUS)),
    *SCORE_TESTS,
)


def _make_correlation_measures(problem: SelectionProblem) -> _Measures:
    """Return the task's test statistic as relevance, and absolute correlation as redundancy."""
    X, n = problem.X, len(problem.X)
    relevance = find_for_task(_FCQ_RELEVANCE, problem.outcome.task).compute(problem)
    return relevance, lambda j: np.abs(X.T @ X[:, j]) / n


def _make_information_measures(problem: SelectionProblem) -> _Measures:
    """Mutual information in nats, with values cut into three states at the mean +- sd / 2.

    Relevance is conditional on the site, if sites have their own baselines.
    """
    low, high, n = _mark_low_values(problem.X), _mark_low_values(-problem.X), len(problem.X)
    if problem.outcome.class_labels:
        states = problem.loss.target[:, :-1].astype(np.float32)
    else:
        states = _mark_states(standardise_residuals(problem)[:, 0])
    relevance = np.zeros(low.shape[1])
    for rows in list_site_rows(problem.baselines):
        weight = len(states[rows]) / n
        relevance += weight * _make_information_function(low[rows], high[rows])(states[rows])
    compute_information = _make_information_function(low, high)
    return relevance, lambda j: compute_information(_mark_states(problem.X[:, j]))


def _make_information_function(low: np.ndarray, high: np.ndarray) -> Callable[[np.ndarray], Floats]:
    """Return each column's information as a function of indicators of all states but one."""
    n, totals = len(low), np.array([low.sum(axis=0, dtype=float), high.sum(axis=0, dtype=float)])

    def compute_information(states: np.ndarray) -> Floats:
        joint = np.empty((3, states.shape[1] + 1, low.shape[1]))
        joint[0, :-1], joint[1, :-1] = states.T @ low, states.T @ high
        joint[2, :-1] = states.sum(axis=0, dtype=float)[:, None] - joint[:2, :-1].sum(axis=0)
        joint[:, -1] = np.vstack([totals, n - totals.sum(axis=0)]) - joint[:, :-1].sum(axis=1)
        joint /= n
        margins = _compute_entropy(joint.sum(axis=0)) + _compute_entropy(joint.sum(axis=1))
        return margins - _compute_entropy(joint.reshape(-1, low.shape[1]))

    return compute_information


def _mark_states(z: Floats) -> np.ndarray:
    return np.column_stack([_mark_low_values(z), _mark_low_values(-z)])


def _mark_low_values(z: Floats) -> np.ndarray:
    """Mark low values. Single precision halves the work, and counts exactly to 16 million."""
    return (z < -0.5).astype(np.float32)


def _compute_entropy(probabilities: Floats) -> Floats:
    return -xlogy(probabilities, probabilities).sum(axis=0)

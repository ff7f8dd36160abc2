"""Choosing lambda: by cross-validation, or so that a given number of variables enter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

import numpy as np

from selectbench.arrays import Bools, Floats, Ints
from selectbench.methods.penalised.concordance import compute_concordance
from selectbench.methods.problem import SelectionProblem, SelectionResult, compute_column_norms
from selectbench.solver import Loss

if TYPE_CHECKING:
    from selectbench.solver import Path, PathSolver

# The number of lambdas that are solved between two early-stopping checks.
_STRIDE = 4
# With this many events in a fold, its own risk sets are large enough to score a partial likelihood.
_MIN_STANDALONE_EVENTS, _MIN_EVENTS_PER_SITE = 200, 20
# No early stopping below this model size: jointly predictive variables enter late, at low cost.
_MIN_STOPPING_SIZE = 20


@dataclass(frozen=True)
class CrossValidationCurve:
    """Cross-validated error at each lambda up to the early stop. Lower is better.

    Attributes
    ----------
    mean, se : of the deviance per patient (per event for survival), or of 1 - concordance.
    kkt, converged : over all folds, at each lambda.
    """

    lambdas: Floats
    mean: Floats
    se: Floats
    kkt: Floats
    converged: Bools

    def select_index(self, rule: str) -> int:
        """Return the index of the minimum or, for "1se", the first within one standard error."""
        min_index = int(np.argmin(self.mean))
        if rule == "min":
            return min_index
        return int(np.argmax(self.mean <= self.mean[min_index] + self.se[min_index]))

    def merge_convergence_into(self, result: SelectionResult) -> SelectionResult:
        """Return `result` with the folds' `kkt` and `converged` included."""
        folds = replace(result, kkt=float(self.kkt.max()), converged=bool(self.converged.all()))
        return result.merge_convergence(folds)


class FoldScorer(Protocol):
    """What cross-validation reads of a fold: its training rows, weight and held-out error."""

    train: Ints
    weight: int

    def compute_error(self, coef: Floats, intercept: Floats) -> Floats: ...


class Fold:
    """One fold's held-out rows, on which fits to its training rows are scored."""

    def __init__(
        self,
        problem: SelectionProblem,
        held_out: Bools,
        loss: Loss,
        tune: str,
        offset: Floats | None = None,
    ) -> None:
        self.offset = (np.zeros(loss.target.shape) if offset is None else offset)[..., None]
        self.train, self.held_out = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        self.X, self.tune = problem.X, tune
        self.outcome = problem.outcome.take(held_out)
        self.loss = loss.select_rows(held_out)
        self.weight = self.loss.n_effective
        self.full_loss = self.train_loss = None
        site_count = 1 if problem.baselines is None else problem.baselines.max() + 1
        min_events = max(_MIN_STANDALONE_EVENTS, _MIN_EVENTS_PER_SITE * site_count)
        if not loss.has_intercept and tune == "deviance" and self.weight < min_events:
            self.full_loss, self.train_loss = loss, loss.select_rows(self.train)

    def compute_error(self, coef: Floats, intercept: Floats) -> Floats:
        """Return the error of each fit on the first axis of `coef`."""
        active = np.flatnonzero(compute_column_norms(coef.any(axis=0).astype(float)))
        if self.full_loss is not None and self.train_loss is not None:
            # Verweij and van Houwelingen: the held-out rows' part of the partial likelihood.
            eta = self.X[:, active] @ coef[:, active].T + self.offset
            full_sum = self.full_loss.n * self.full_loss.value(eta)
            train_sum = self.train_loss.n * self.train_loss.value(eta[self.train])
            return 2 * (full_sum - train_sum) / self.weight
        X = self.X.T[np.ix_(active, self.held_out)].T
        eta = np.tensordot(X, np.moveaxis(coef[:, active], 0, -1), 1) + intercept.T
        eta += self.offset[self.held_out]
        if self.tune == "deviance":
            return 2 * self.loss.n * self.loss.value(eta) / self.weight
        return 1 - compute_concordance(self.outcome, eta)


def make_folds(
    problem: SelectionProblem,
    fold_count: int,
    repeats: int,
    loss: Loss,
    tune: str,
    offset: Floats | None = None,
) -> list[Fold]:
    assignments = [problem.assign_folds(fold_count, "tuning", repeat) for repeat in range(repeats)]
    return [
        Fold(problem, assignment == k, loss, tune, offset)
        for assignment in assignments
        for k in np.unique(assignment)
    ]


def summarise_errors(
    errors: Floats, folds: Sequence[FoldScorer], repeats: int
) -> tuple[Floats, Floats]:
    """Return the mean of (folds, candidates) errors, and its standard error in one repeat."""
    weights = [fold.weight for fold in folds]
    mean = np.average(errors, axis=0, weights=weights)
    variance = np.average((errors - mean) ** 2, axis=0, weights=weights)
    return mean, np.sqrt(variance / (len(folds) / repeats - 1))


def run_cross_validation(
    make_solver: Callable[..., PathSolver], grid: Floats, folds: Sequence[FoldScorer], repeats: int
) -> CrossValidationCurve:
    """Solve all folds' paths along `grid` in step, until `_is_past_optimum` stops them."""
    solvers = [make_solver(rows=fold.train) for fold in folds]
    errors, kkt = np.zeros((2, len(folds), len(grid)))
    converged = np.ones(len(grid), bool)
    for start in range(0, len(grid), _STRIDE):
        step, solved = slice(start, start + _STRIDE), slice(start + _STRIDE)
        for k, (fold, solver) in enumerate(zip(folds, solvers, strict=True)):
            path = solver.solve(grid[step])
            errors[k, step], kkt[k, step] = fold.compute_error(path.coef, path.intercept), path.kkt
            converged[step] &= path.converged
        is_small_model = np.count_nonzero(compute_column_norms(path.coef[-1])) < min(
            _MIN_STOPPING_SIZE, path.coef.shape[1] / 2
        )
        if not is_small_model and _is_past_optimum(grid[solved], errors[:, solved], folds, repeats):
            break
    mean, se = summarise_errors(errors[:, solved], folds, repeats)
    return CrossValidationCurve(grid[solved], mean, se, kkt.max(axis=0)[solved], converged[solved])


def _is_past_optimum(
    lambdas: Floats, errors: Floats, folds: Sequence[FoldScorer], repeats: int
) -> bool:
    """Whether the last error exceeds the minimum by 3 c^2 paired standard errors.

    c = max(1 - ln(lambda_best / lambda_last) / ln 5, 0).
    """
    best = np.argmin(summarise_errors(errors, folds, repeats)[0])
    error_increase, se = summarise_errors(errors[:, -1] - errors[:, best], folds, repeats)
    nearness = max(1 - np.log(lambdas[best] / lambdas[-1]) / np.log(5), 0)
    return bool(len(lambdas) - best > _STRIDE and error_increase >= 3 * nearness**2 * se)


def solve_for_size(
    solver: PathSolver, grid: Floats, count_selected: Callable[[Floats], int], target_size: int
) -> Path:
    """Return a solution with `target_size` variables, else the first larger one, else the last."""
    upper_lambda = None
    # Extend the grid below its last lambda, so that the last few variables can enter.
    for lam in np.concatenate([grid[::2], grid[-1] * np.geomspace(0.5, 1e-3, 10)]):
        solution = solver.solve(lam)
        if count_selected(solution.coef[0]) >= target_size:
            break
        upper_lambda = lam
    while (
        upper_lambda is not None
        and count_selected(solution.coef[0]) > target_size
        and upper_lambda > 1.0001 * solution.lambdas[0]
    ):
        middle = solver.solve(np.sqrt(upper_lambda * solution.lambdas[0]))
        if count_selected(middle.coef[0]) >= target_size:
            solution = middle
        else:
            upper_lambda = middle.lambdas[0]
    return solution

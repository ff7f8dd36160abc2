"""Backward elimination by the extended BIC (Chen and Chen, 2012), with gamma = 1.

    EBIC = deviance + (coefficients) ln n + 2 (variables) ln p

Here n counts events for a survival outcome and rows otherwise, p counts the candidate variables,
and the deviance is that of an unpenalised fit. A column has K - 1 coefficients for K classes.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from selectbench.arrays import Floats, Ints
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult
from selectbench.solver import Model, SquaredLoss, fit_model
from selectbench.solver.losses.multinomial import make_contrasts

REFERENCE = "Chen J, Chen Z. Extended BIC for small-n-large-P sparse GLM. Stat Sin 2012;22:555-574."

DESCRIPTION = Phrase("then pruned backwards by the extended BIC", (REFERENCE,), ("prune",))

# With fewer observations per coefficient, an unpenalised fit is too variable to rank variables.
_MIN_OBSERVATIONS_PER_COEFFICIENT = 4


def prune_by_ebic(problem: SelectionProblem, result: SelectionResult) -> SelectionResult:
    """Return the subset of `result` with the lowest EBIC on the elimination path, and its refit."""
    n = problem.outcome.effective_sample_size
    coef_counts = np.bincount(problem.variable_index) * problem.degrees_of_freedom
    ebic_penalty = np.where(
        problem.is_kept, 0, coef_counts * np.log(n) + 2 * np.log(problem.variable_count)
    )
    is_within_capacity = np.cumsum(coef_counts[result.variables]) <= max(
        n // _MIN_OBSERVATIONS_PER_COEFFICIENT, int(coef_counts.max())
    )
    start = result.variables[is_within_capacity | problem.is_kept[result.variables]]
    min_ebic = np.inf
    for variables, model in _eliminate_backward(problem, start, ebic_penalty):
        deviance = _compute_deviance(problem, model)
        if (ebic := deviance + ebic_penalty[variables].sum()) <= min_ebic:
            min_ebic, best, refit = ebic, variables, model
        if deviance > min_ebic:  # Smaller models fit no better.
            break
    coef = problem.make_zero_coef()
    coef[problem.mask_columns(best)] = refit.coef
    pruned = replace(
        problem.select_passing(
            problem.compute_norms(coef), np.isin(np.arange(problem.variable_count), best)
        ),
        coef=coef,
        intercept=refit.intercept,
        converged=refit.converged,
        details=result.details,
    ).merge_convergence(result)
    if len(start) == len(result.variables):
        return pruned
    return pruned.add_notes("Pruning began from the top-ranked variables: the rest were too many.")


def _compute_deviance(problem: SelectionProblem, model: Model) -> float:
    if isinstance(problem.loss, SquaredLoss):
        return model.n * float(np.log(_compute_variance(model)))
    return 2 * model.n * model.value


def _compute_variance(model: Model) -> float:
    """Return the residual variance, at least 1e-12 so that exact fits tie despite rounding."""
    return max(2 * model.value, 1e-12)


def _eliminate_backward(
    problem: SelectionProblem, variables: Ints, ebic_penalty: Floats
) -> Iterator[tuple[Ints, Model]]:
    """Yield successively smaller variable sets and their fits, down to the must-keep variables."""
    start, shape = None, problem.loss.predictor_shape
    contrasts = make_contrasts(*shape) if shape else np.ones((1, 1))
    while True:
        columns = np.flatnonzero(problem.mask_columns(variables))
        model = fit_model(problem.X[:, columns], problem.loss, start=start)
        yield variables, model
        if problem.is_kept[variables].all():
            return
        dispersion = _compute_variance(model) if isinstance(problem.loss, SquaredLoss) else 1.0
        coef, hessian = _project_on_contrasts(model, contrasts)
        variable_index, coef = _drop_weakest(
            problem.variable_index[columns].repeat(problem.degrees_of_freedom),
            coef,
            np.linalg.inv(hessian) * dispersion / model.n,
            ebic_penalty,
        )
        start = (coef.reshape(-1, problem.degrees_of_freedom) @ contrasts.T).reshape(-1, *shape)
        variables = np.unique(variable_index)


def _project_on_contrasts(model: Model, contrasts: Floats) -> tuple[Floats, Floats]:
    """Return the flattened free coefficients of `model`, and their invertible Hessian."""
    shape = len(model.coef), len(contrasts)
    coef = (model.coef.reshape(shape) @ contrasts).ravel()
    hessian = np.einsum("ka,ikjb->iajb", contrasts, model.hessian.reshape(2 * shape) @ contrasts)
    return coef, hessian.reshape(len(coef), len(coef))


def _drop_weakest(
    variable_index: Ints, coef: Floats, covariance: Floats, ebic_penalty: Floats
) -> tuple[Ints, Floats]:
    """Drop the variable whose Wald statistic is furthest below its `ebic_penalty`.

    Repeat on the fit's quadratic approximation, for up to a third of the columns, while the
    statistic is at most `ebic_penalty / 4`. Return the remaining columns' variables and `coef`.
    """
    initial_count = len(variable_index)
    while (ebic_penalty[variable_index] > 0).any() and 3 * len(variable_index) > 2 * initial_count:
        wald = _compute_wald_statistics(variable_index, coef, covariance)
        weakest = np.argmin(
            np.where(ebic_penalty[variable_index] > 0, wald - ebic_penalty[variable_index], np.inf)
        )
        if (
            len(variable_index) < initial_count
            and wald[weakest] > ebic_penalty[variable_index[weakest]] / 4
        ):
            break
        is_dropped = variable_index == variable_index[weakest]
        kept_rows, dropped_rows = covariance[~is_dropped], covariance[is_dropped]
        shift = np.linalg.lstsq(dropped_rows[:, is_dropped], dropped_rows[:, ~is_dropped])[0].T
        coef, covariance = (
            coef[~is_dropped] - shift @ coef[is_dropped],
            kept_rows[:, ~is_dropped] - shift @ dropped_rows[:, ~is_dropped],
        )
        variable_index = variable_index[~is_dropped]
    return variable_index, coef


def _compute_wald_statistics(variable_index: Ints, coef: Floats, covariance: Floats) -> Floats:
    """Return, for each column, the Wald statistic of its whole variable."""
    wald = coef**2 / np.maximum(np.diag(covariance), np.finfo(float).eps)
    for variable in np.flatnonzero(np.bincount(variable_index) > 1):
        column_mask = variable_index == variable
        wald[column_mask] = (
            coef[column_mask]
            @ np.linalg.lstsq(covariance[np.ix_(column_mask, column_mask)], coef[column_mask])[0]
        )
    return wald

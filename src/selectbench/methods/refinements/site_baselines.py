"""Selection within sites, so that a variable gains nothing by identifying the site.

Columns are centred within each site, and the loss has one baseline per site. The slopes of a
method's own fit apply to uncentred columns too, with one intercept fitted to all the rows.
"""

from dataclasses import replace

import numpy as np

from selectbench.arrays import Floats, iter_column_blocks
from selectbench.errors import InputError, format_list
from selectbench.methods.baselines import centre_within_sites, fit_intercept, list_site_rows
from selectbench.methods.problem import (
    SelectFunction,
    SelectionProblem,
    SelectionResult,
    mask_varying_columns,
)
from selectbench.solver import make_loss

# Of a z-scored column. A smaller standard deviation within sites is rounding error.
_MIN_SCALE = 1e-7


def run_within_sites(method: SelectFunction, problem: SelectionProblem) -> SelectionResult:
    """Run `method` on centred columns. Return its fit for the uncentred columns of `problem`."""
    _check_variation_within_sites(problem)
    centred, scale = centre_problem(problem)
    is_varying = mask_varying_columns(centred.X)
    result = centred.run_on_columns(method, is_varying).add_notes(
        "Variables were selected within sites: each site had its own baseline and column means."
    )
    is_site_level = problem.compute_maxima(is_varying.astype(float)) == 0
    if is_site_level.any():
        names = problem.columns.variable[problem.first_column[is_site_level]]
        result = result.add_notes(
            "These variables are constant within each site, so their effects cannot be told from "
            f"the site's: {format_list(names)}."
        )
    if result.coef is None:
        return result
    coef = (result.coef.T / scale).T
    pooled_loss = make_loss(problem.outcome.y, result.loss or problem.outcome.task.loss)
    return replace(result, coef=coef, intercept=fit_intercept(pooled_loss, problem.X @ coef))


def centre_problem(problem: SelectionProblem) -> tuple[SelectionProblem, Floats]:
    """Return `problem` with columns centred within sites and z-scored again, and their scales."""
    X, scale = np.empty(problem.X.shape, order="F"), np.ones(problem.X.shape[1])
    if problem.baselines is None:
        return problem, scale
    for block in iter_column_blocks(X.shape):
        centred = centre_within_sites(problem.X[:, block], problem.baselines)
        deviation = centred.std(axis=0)
        is_varying = deviation > _MIN_SCALE
        scale[block] = np.where(is_varying, deviation, 1.0)
        X[:, block] = centred * (is_varying / scale[block])
    return replace(problem, X=X), scale


def _check_variation_within_sites(problem: SelectionProblem) -> None:
    y = problem.outcome.y
    if not any((y[rows] != y[rows][0]).any() for rows in list_site_rows(problem.baselines)):
        raise InputError(
            "the outcome is constant within each site, so no variable's effect can be told from "
            "the site's. Set 'within_sites: false' to select from the pooled rows regardless."
        )

"""The held-out performance of `projection` at each size. Only a figure uses it."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from selectbench.arrays import Floats
from selectbench.diagnostics.sample import (
    MAX_ROWS,
    DiagnosticResult,
    DiagnosticSample,
    describe_non_convergence,
)
from selectbench.methods.baselines import fit_intercept
from selectbench.methods.penalised.concordance import compute_concordance, has_comparable_pair
from selectbench.methods.problem import SelectionProblem
from selectbench.methods.projection import Projection
from selectbench.methods.refinements.site_baselines import centre_problem
from selectbench.solver import make_loss

MAX_SPLITS = 10
_MAX_TOTAL_CELLS = 100_000_000


def evaluate_projection_path(
    samples: Sequence[DiagnosticSample], label: str, selector: Projection
) -> DiagnosticResult:
    """Fit to each outer split's sample, and score every size on that split's test rows.

    Every variable is used, because the reference model depends on all of them.
    """
    selector.set_params(consensus=None, stability=False, prune=None, screen=False)
    first = samples[0]
    cell_count = len(first.rows) * first.cohort.main.predictors.shape[1]
    max_split_count = min(MAX_SPLITS, max(1, _MAX_TOTAL_CELLS // max(cell_count, 1)))
    tables, converged = [], []
    for sample in samples[:max_split_count]:
        # A copy, so that the rows that it caches are freed.
        if (table := _evaluate_split(replace(sample), selector)) is not None:
            tables.append(table.assign(method=label, split=sample.split.name))
            converged.append(selector.converged_)
    if not tables:
        return {}, []
    remarks = [*first.row_remarks, *describe_non_convergence(converged)]
    if len(tables) < len(samples):
        remarks.insert(0, f"It uses {len(tables)} of the {len(samples)} splits.")
    columns = ["method", "split", "size", "variable", "selected", "metric", "estimate"]
    return {"projection_path": pd.concat(tables, ignore_index=True)[columns]}, remarks


def _predict_path(problem: SelectionProblem, path: pd.DataFrame, X: Floats) -> Floats:
    """Return the linear predictors of the rows of X, with the sizes of `path` on the last axis."""
    columns = pd.Index(problem.columns.name).get_indexer(path.columns.unique(0))
    coef = path.to_numpy().reshape(len(path), len(columns), *problem.loss.predictor_shape)
    scale = centre_problem(problem)[1][columns]
    training, test = problem.X[:, columns] / scale, X[:, columns] / scale
    loss = make_loss(problem.outcome.y, problem.outcome.task.loss)
    return np.stack([test @ each + fit_intercept(loss, training @ each) for each in coef], axis=-1)


def _evaluate_split(sample: DiagnosticSample, selector: Projection) -> pd.DataFrame | None:
    """Return one row per size, or None if the split has no search or no comparable test pair."""
    preprocessor = sample.full_preprocessor
    problem = sample.make_problem(preprocessor)
    test = sample.cohort.main.take(sample.sample_rows(sample.split.test, MAX_ROWS))
    if problem.is_kept.all() or not has_comparable_pair(test.outcome):
        return None
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # They are counted in a remark.
        selector.fit(
            problem.X,
            problem.outcome,
            columns=problem.columns,
            patients=problem.patients,
            baselines=problem.baselines,
        )
    if not hasattr(selector, "path_"):  # Every variable is constant or must be kept.
        return None
    path = selector.path_
    eta = _predict_path(problem, path, preprocessor.transform(test.predictors))
    table = path.index.to_frame(index=False)
    return table.assign(
        selected=table["size"] == len(selector.selected_),
        metric=test.outcome.task.concordance_metric,
        estimate=compute_concordance(test.outcome, eta),
    )

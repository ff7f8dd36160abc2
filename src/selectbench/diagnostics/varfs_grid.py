"""VaRFS on held-out rows, over a grid of its two penalties. Only a figure uses it."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from selectbench.diagnostics.sample import (
    MAX_ROWS,
    DiagnosticResult,
    DiagnosticSample,
    describe_non_convergence,
)
from selectbench.methods.penalised.concordance import compute_concordance
from selectbench.methods.problem import SelectionProblem, compute_column_norms
from selectbench.methods.refinements.site_baselines import centre_problem
from selectbench.methods.varfs import PRINTED_GRID, VaRFS

_BETAS = (0.0, 0.5, 1.5, 5.0, 15.0)
_LAMBDA_RATIOS = np.geomspace(0.8, 0.05, 6)


def evaluate_penalty_grid(
    sample: DiagnosticSample, label: str, selector: VaRFS
) -> DiagnosticResult:
    """Fit to the sample at each pair of penalties, and score on its split's test rows."""
    problem = sample.problem
    test = sample.cohort.main.take(sample.sample_rows(sample.split.test, MAX_ROWS))
    X = sample.preprocessor.transform(test.predictors)
    selector.set_params(consensus=None, stability=False)
    rows, scores, converged = [], [], []
    for beta, lam in _list_penalty_pairs(problem, selector):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # They are counted in a remark.
            selector.set_params(beta=beta, lam=lam)
            selector.fit(
                problem.X, problem.outcome, columns=problem.columns, baselines=problem.baselines
            )
        rows.append((label, beta, lam, len(selector.selected_)))
        assert selector.coef_ is not None
        scores.append(X @ selector.coef_ + selector.intercept_)
        converged.append(selector.converged_)
    table = pd.DataFrame(rows, columns=["method", "beta", "lambda", "size"]).assign(
        metric=test.outcome.task.concordance_metric,
        estimate=compute_concordance(test.outcome, np.stack(scores, axis=-1)),
    )
    remark = f"It is scored on {len(test):,} test rows of split {sample.split.name}."
    return {"varfs_grid": table}, [remark, *sample.remarks, *describe_non_convergence(converged)]


def _list_penalty_pairs(problem: SelectionProblem, selector: VaRFS) -> list[tuple[float, float]]:
    if selector.form == "printed":
        return list(product((0.0, *PRINTED_GRID), PRINTED_GRID))
    X = centre_problem(problem)[0].X
    max_lambda = compute_column_norms(X.T @ problem.loss.null_residuals()).max() / len(X)
    betas = sorted({*_BETAS, selector.beta or 0.0})
    return list(product(betas, ((max_lambda or 1) * _LAMBDA_RATIOS).tolist()))

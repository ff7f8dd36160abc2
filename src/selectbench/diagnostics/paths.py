"""The coefficient paths of Exclusive Lasso and the lasso, on the same rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from selectbench import solver
from selectbench.diagnostics.sample import (
    DiagnosticResult,
    DiagnosticSample,
    describe_non_convergence,
)
from selectbench.methods.hazards import Hazard, convert_outcome
from selectbench.methods.problem import SelectionProblem
from selectbench.methods.refinements.site_baselines import centre_problem

_LAMBDA_COUNT = 80
_MAX_ACTIVE = 40


def compute_coefficient_paths(sample: DiagnosticSample, hazard: Hazard) -> DiagnosticResult:
    """Return the path of every coefficient that is non-zero at some lambda."""
    outcome, truth = convert_outcome(sample.problem.outcome, hazard), sample.cohort.truth
    problem, _ = centre_problem(replace(sample.problem, outcome=outcome))
    groups = problem.index_groups(pool_ungrouped=True)
    max_active = max(_MAX_ACTIVE, 2 * (int(groups.max()) + 1)) + int(problem.columns.keep.sum())
    columns = pd.DataFrame(
        {
            "variable": problem.columns.variable,
            "level": sample.preprocessor.encoder.level,
            "group": problem.columns.group,
        }
    ).fillna({"level": ""})
    columns["signal"] = columns["variable"].isin(truth.variables[0] if truth else ())
    tables, steps = [], []
    for penalty, options in (("exclusive", {"groups": groups}), ("lasso", {})):
        path = _solve_path(problem, penalty, options, max_active)
        coef = np.vstack([step.coef_norms if outcome.class_labels else step.coef for step in path])
        active = np.flatnonzero(coef.any(axis=0))
        lambdas = pd.DataFrame({"lambda": [step.lambdas[0] for step in path]})
        table = columns.iloc[active].merge(lambdas, "cross").assign(coef=coef[:, active].T.ravel())
        tables.append(table.assign(penalty=penalty))
        steps += path
    remarks = []
    if outcome.class_labels:
        remarks.append("A line is the norm of a column's coefficients over the classes.")
    if len(steps) < 2 * _LAMBDA_COUNT:
        remarks.append(f"A path stops once it holds over {max_active} coefficients.")
    remarks += sample.remarks
    remarks += describe_non_convergence(bool(step.converged[0]) for step in steps)
    return {"paths": pd.concat(tables)[["penalty", *columns, "lambda", "coef"]]}, remarks


def _solve_path(
    problem: SelectionProblem, penalty: str, options: dict[str, Any], max_active: int
) -> list[solver.Path]:
    """Solve at decreasing lambdas until over ``max_active`` coefficients are non-zero."""
    options = options | problem.make_loss_arguments()
    factors = 1.0 * ~problem.columns.keep
    path = solver.PathSolver(
        problem.X, problem.outcome.y, penalty, penalty_factors=factors, **options
    )
    steps = []
    for lam in path.grid(_LAMBDA_COUNT, 1e-4 if penalty == "exclusive" else 1e-2):
        steps.append(path.solve(lam))
        if len(steps) > 1 and np.count_nonzero(steps[-1].coef_norms) > max_active:
            break
    return steps

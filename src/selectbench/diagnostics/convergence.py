"""How VaRFS's two algorithms converge on the objective that its paper prints.

The paper's theory is for squared loss, so the response is always the null model's residual: the
centred outcome, or for survival the martingale residual.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from selectbench import solver
from selectbench.arrays import Floats
from selectbench.diagnostics.sample import (
    DiagnosticResult,
    DiagnosticSample,
    describe_non_convergence,
)
from selectbench.methods.refinements.site_baselines import centre_problem
from selectbench.solver.proximal import Trace, proximal_gradient
from selectbench.tasks import BINARY, COMPETING_RISKS, CONTINUOUS, SURVIVAL

TASKS = (BINARY, SURVIVAL, COMPETING_RISKS, CONTINUOUS)
"""The tasks whose residual is one response, as the paper's objective needs."""

MAX_COLUMNS = 100
STEP_SIZES = (1.0, 0.5, 0.25)
"""Step sizes, in units of 1 / sigma_max."""

_PENALTY = 0.5  # Both lambda and beta, on the paper's scale.
_ITERATIONS = 300
_SIZES = (2, 3, 5, 8, 15, 30, 60)
_PRECISION = 1e-12


@dataclass(frozen=True, eq=False)
class _Objective:
    """(1/2) |y - X b|^2 + beta |U'b|^2 + lambda |b|_1. The solvers work on it divided by n."""

    X: Floats
    y: Floats
    U: Floats

    def take_leading(self, columns: int, sources: int | None = None) -> Self:
        return type(self)(self.X[:, :columns], self.y, self.U[:columns, :sources])

    def __call__(self, coef: Floats) -> float:
        penalty = np.sum((coef @ self.U) ** 2) + np.abs(coef).sum()
        return float(np.sum((self.y - self.X @ coef) ** 2) / 2 + _PENALTY * penalty)

    def compute_eigenvalues(self) -> Floats:
        """Return the eigenvalues of the paper's Q over n, in ascending order."""
        Q = self.X.T @ self.X + 2 * _PENALTY * self.U @ self.U.T
        return np.linalg.eigvalsh(Q) / len(self.y)

    def solve(self) -> solver.Path:
        path = solver.PathSolver(self.X, self.y, tol=_PRECISION, **self._get_penalty_terms())
        return path.solve(_PENALTY / len(self.y))

    def run_proximal_gradient(
        self, step: float, iterations: int, accelerated: bool = False
    ) -> Trace:
        run: dict[str, Any] = {
            "step": step,
            "max_iter": iterations,
            "accelerated": accelerated,
            "tol": 0.0,
        }
        return proximal_gradient(
            self.X, self.y, lam=_PENALTY / len(self.y), **self._get_penalty_terms() | run
        )

    def _get_penalty_terms(self) -> dict[str, Any]:
        variability = {"variability": self.U, "beta": _PENALTY / len(self.y), "signed": True}
        return {"penalty": "variability", "loss": "squared", "intercept": False} | variability


def compute_convergence_traces(sample: DiagnosticSample) -> DiagnosticResult:
    """Run both algorithms with all sources of variability and, if there are several, the first."""
    full_objective, remarks = _make_objective(sample)
    cases = {"all": full_objective} | (
        {"first": full_objective.take_leading(MAX_COLUMNS, 1)}
        if full_objective.U.shape[1] > 1
        else {}
    )
    traces, converged = [], []
    for sources, objective in cases.items():
        solution, step = objective.solve(), 1 / objective.compute_eigenvalues()[-1]
        converged.append(bool(solution.converged[0]))
        for algorithm in ("plain", "accelerated"):
            trace = objective.run_proximal_gradient(step, _ITERATIONS, algorithm == "accelerated")
            values = len(objective.y) * trace.objective
            gap = np.maximum(values - objective(solution.coef[0]), _PRECISION * values[0])
            run = {"sources": sources, "algorithm": algorithm, "iteration": range(len(values))}
            traces.append(pd.DataFrame(run | {"objective": values, "gap": gap}))
    if full_objective.X.shape[1] < sample.problem.X.shape[1]:
        remarks.append(f"They use the {MAX_COLUMNS} columns most correlated with the outcome.")
    return {"convergence": pd.concat(traces)}, remarks + describe_non_convergence(converged)


def compute_convergence_rates(sample: DiagnosticSample) -> DiagnosticResult:
    """Measure the rate that Theorem 2 bounds, on growing sets of the strongest columns."""
    full_objective, remarks = _make_objective(sample)
    rows, converged = [], []
    for size in sorted({min(size, full_objective.X.shape[1]) for size in _SIZES}):
        objective = full_objective.take_leading(size)
        min_eigenvalue, max_eigenvalue = objective.compute_eigenvalues()[[0, -1]]
        if min_eigenvalue < 1e-8 * max_eigenvalue:  # The theorem needs Q to be positive definite.
            break
        solution = objective.solve()
        converged.append(bool(solution.converged[0]))
        for step in STEP_SIZES if solution.coef.any() else ():
            bound = 1 - step * min_eigenvalue / max_eigenvalue
            rate = _measure_rate(objective, solution.coef[0], step / max_eigenvalue, bound)
            rows.append((size, max_eigenvalue / min_eigenvalue, step, bound, rate))
    table = pd.DataFrame(rows, columns=["size", "kappa", "step", "bound", "rate"])
    return {"convergence_rate": table}, remarks + describe_non_convergence(converged)


def _measure_rate(objective: _Objective, solution: Floats, step: float, bound: float) -> float:
    """Return the geometric mean, over steps from zero, of the error's contraction factor."""
    # Few enough steps that the error stays well above that of the solution itself.
    steps = int(np.clip(np.log(1e-6) / np.log(max(bound, 1e-6)), 1, 60))
    error = np.linalg.norm(objective.run_proximal_gradient(step, steps).coef - solution)
    return float((error / np.linalg.norm(solution)) ** (1 / steps))


def _make_objective(sample: DiagnosticSample) -> tuple[_Objective, list[str]]:
    """Return the objective over the strongest columns, strongest first."""
    problem, _ = centre_problem(sample.problem)
    y = problem.loss.null_residuals()
    order = np.argsort(-np.abs(problem.X.T @ y), kind="stable")[:MAX_COLUMNS]
    U = np.column_stack([source.values[order] for source in problem.columns.variability])
    remarks = [f"Both penalties are {_PENALTY}.", *sample.remarks]
    if not problem.loss.has_intercept:
        remarks.append("The response is the null model's martingale residual.")
    return _Objective(np.asfortranarray(problem.X[:, order]), y, U), remarks

"""The base of penalised selectors: solve a path, choose lambda, select the non-zero variables."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from selectbench import solver
from selectbench.arrays import Bools, Floats
from selectbench.errors import InputError
from selectbench.methods.base import ALL_TASKS, Selector, declare_parameters
from selectbench.methods.penalised import lambda_tuning
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult
from selectbench.records import DatasetMetadata

if TYPE_CHECKING:
    from selectbench.solver import Path, PathSolver

PenaltyTerms = dict[str, Any]
"""A penalty, as the keywords of `fit_path`."""

TuningCriterion = Literal["deviance", "concordance"]


@declare_parameters
class Penalised(Selector):
    """The base of the selectors that keep a penalised fit's non-zero variables.

    A variable's score is the norm of its coefficients on z-scored columns.

    Parameters
    ----------
    lam : float, optional
        A fixed lambda, for z-scored columns. Without it, `n_features` or else `tune` sets lambda.
    tune : {"deviance", "concordance"}
        What cross-validation optimises, over `cv` folds and `cv_repeats` repeats.
    rule : {"min", "1se"}
        The best lambda, or the largest within one standard error of the best.
    n_lambdas : int, optional
        The size of the grid: 100, or 34 above 50,000 rows, where each solution is costly.
    ties : {"efron", "breslow"}
    tol : float
        The bound on each solution's KKT residual.
    """

    lam: NonNegativeFloat | None = None
    tune: TuningCriterion = "deviance"
    rule: Literal["min", "1se"] = "min"
    cv: Annotated[int, Field(ge=2, le=1_000)] = 5
    cv_repeats: Annotated[int, Field(ge=1, le=100)] = 1
    n_lambdas: Annotated[int, Field(ge=2, le=1_000)] | None = None
    ties: Literal["efron", "breslow"] = "efron"
    tol: PositiveFloat = 1e-6

    tasks = ALL_TASKS

    def _terms(self, problem: SelectionProblem) -> PenaltyTerms:
        """Return the method's penalty."""
        raise NotImplementedError

    def _get_default_lambda(self, problem: SelectionProblem) -> float:
        """Return the lambda for `tune=None`. Only methods that allow that value implement it."""
        raise NotImplementedError

    @property
    def lambda_(self) -> float:
        """The lambda of the final fit."""
        return self._get_detail("lambda")

    @property
    def cv_(self) -> lambda_tuning.CrossValidationCurve:
        """The cross-validated error along the path, if lambda was cross-validated."""
        return self._get_detail("cv")

    @property
    def has_coefficients(self) -> bool:
        return super().has_coefficients or not (self.consensus or self.stability)

    @property
    def cross_validates(self) -> bool:
        fixed = self.lam is not None or self.n_features is not None or self.stability
        return self.tune is not None and not fixed

    def _describe_size(self) -> list[Phrase]:
        if self.lam is None:
            return super()._describe_size()
        penalty = Phrase(f"at a fixed penalty of {self.lam:g}", options=("lam",))
        return [penalty] if self.n_features is None else [penalty, *super()._describe_size()]

    def _describe_default_size(self) -> list[Phrase]:
        return [self._describe_tuning()] if self.cross_validates else []

    def _describe_tuning(self) -> Phrase:
        text = f"with the penalty chosen by {self.cv}-fold cross-validation of the {self.tune}"
        return Phrase(text, options=("cv", "tune"))

    def check_study(self, metadata: DatasetMetadata) -> None:
        super().check_study(metadata)
        defaults = type(self)()
        for option in () if self.cross_validates else ("tune", "rule", "cv", "cv_repeats"):
            if getattr(self, option) not in (None, getattr(defaults, option)):
                raise InputError(
                    f"{option!r} has no effect here. Lambda is cross-validated only with 'tune', "
                    "and without 'lam', 'n_features' and 'stability'."
                )

    def _run_method(self, problem: SelectionProblem) -> SelectionResult:
        if problem.is_kept.all():  # Nothing is penalised, but there is still a model to fit.
            return self._fit_at_lambda(problem, {"penalty": "lasso"}, 0.0)
        return self._select(problem)

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        return self._fit(problem, self._terms(problem))

    def _fit(self, problem: SelectionProblem, terms: PenaltyTerms) -> SelectionResult:
        if self.lam is not None:
            return self._trim_to_size(problem, terms, self._fit_at_lambda(problem, terms, self.lam))
        if self.n_features is not None:
            return self._trim_to_size(
                problem, terms, self._fit_to_size(problem, terms, self.n_features)
            )
        if self.tune is not None:
            return self._fit_by_cross_validation(problem, terms, self.tune)
        return self._fit_at_lambda(problem, terms, self._get_default_lambda(problem))

    def _make_solver(
        self, problem: SelectionProblem, terms: PenaltyTerms, **solver_options: Any
    ) -> PathSolver:
        loss_arguments = problem.make_loss_arguments(terms.get("loss"))
        options: PenaltyTerms = {"ties": self.ties, "tol": self.tol} | terms | loss_arguments
        if "offset" in terms and "offset" in loss_arguments:
            options["offset"] = terms["offset"] + loss_arguments["offset"]
        options["penalty_factors"] = terms.get("penalty_factors", 1.0) * ~problem.columns.keep
        return solver.PathSolver(problem.X, problem.outcome.y, **options, **solver_options)

    def _make_grid(self, path: PathSolver) -> Floats:
        return path.grid(self.n_lambdas or (100 if path.loss.n <= 50_000 else 34))

    def _fit_at_lambda(
        self, problem: SelectionProblem, terms: PenaltyTerms, lam: float
    ) -> SelectionResult:
        return solve_with_warm_start(problem, self._make_solver(problem, terms), lam)

    def _make_folds(
        self, problem: SelectionProblem, terms: PenaltyTerms, tune: str
    ) -> list[lambda_tuning.Fold]:
        loss = problem.make_loss(terms.get("loss"), self.ties)
        return lambda_tuning.make_folds(
            problem, self.cv, self.cv_repeats, loss, tune, terms.get("offset")
        )

    def _fit_by_cross_validation(
        self, problem: SelectionProblem, terms: PenaltyTerms, tune: str
    ) -> SelectionResult:
        path_solver = self._make_solver(problem, terms)
        curve = self._compute_curve(problem, terms, tune, self._make_grid(path_solver))
        result = solve_with_warm_start(
            problem, path_solver, curve.lambdas[curve.select_index(self.rule)]
        )
        return curve.merge_convergence_into(result).add_details(cv=curve)

    def _compute_curve(
        self, problem: SelectionProblem, terms: PenaltyTerms, tune: str, grid: Floats
    ) -> lambda_tuning.CrossValidationCurve:
        folds = self._make_folds(problem, terms, tune)
        make_solver = partial(self._make_solver, problem, terms)
        return lambda_tuning.run_cross_validation(make_solver, grid, folds, self.cv_repeats)

    def _fit_to_size(
        self, problem: SelectionProblem, terms: PenaltyTerms, target_size: int
    ) -> SelectionResult:
        def count_selected(coef: Floats) -> int:
            return int(np.count_nonzero((problem.compute_norms(coef) > 0) | problem.is_kept))

        path_solver, target_size = (
            self._make_solver(problem, terms),
            min(target_size, problem.variable_count),
        )
        path = lambda_tuning.solve_for_size(
            path_solver, self._make_grid(path_solver), count_selected, target_size
        )
        result = _read_last_solution(problem, path)
        if len(result.variables) >= target_size:
            return result
        residual = path_solver.loss.gradient(problem.X @ path.coef[0] + path.intercept[0])
        norms, gradient_magnitude = (
            problem.compute_norms(path.coef[0]),
            problem.compute_norms(problem.X.T @ residual),
        )
        padded_variables = problem.select_top(
            np.where(norms > 0, norms, -1 / (1 + gradient_magnitude)), target_size
        ).variables
        return replace(
            result, variables=padded_variables, scores=norms[padded_variables]
        ).add_notes(
            "The path ended short of n_features. The rest are the variables most correlated "
            "with its residuals, and score 0."
        )

    def _trim_to_size(
        self, problem: SelectionProblem, terms: PenaltyTerms, result: SelectionResult
    ) -> SelectionResult:
        """Keep a solution's top `n_features`, with coefficients refitted to them alone."""
        if self.n_features is None or len(result.variables) <= self.n_features:
            return result
        assert result.coef is not None
        top = problem.select_top(problem.compute_norms(result.coef), self.n_features)
        column_mask = problem.mask_columns(top.variables)
        lam, column_terms = result.details["lambda"], subset_terms(terms, column_mask)
        refit = problem.run_on_columns(
            lambda subproblem: self._fit_at_lambda(subproblem, column_terms, lam), column_mask
        )
        refit = replace(refit, variables=top.variables, scores=top.scores, details=result.details)
        return refit.merge_convergence(result)


def subset_terms(terms: PenaltyTerms, column_mask: Bools) -> PenaltyTerms:
    """Return `terms` for the columns in `column_mask`."""
    by_column = ("groups", "penalty_factors", "variability")
    return terms | {key: terms[key][column_mask] for key in by_column if key in terms}


def solve_with_warm_start(
    problem: SelectionProblem, path: PathSolver, lam: float
) -> SelectionResult:
    """Solve at `lam`, warm-started from a few larger lambdas to keep the working set small."""
    steps = path.grid(14, 1e-4)
    return _read_last_solution(problem, path.solve(np.append(steps[steps > lam], lam)))


def _read_last_solution(problem: SelectionProblem, path: Path) -> SelectionResult:
    """Return the last solution's non-zero variables."""
    norms = problem.compute_norms(path.coef[-1])
    return replace(
        problem.select_passing(norms, norms > 0),
        coef=path.coef[-1].copy(),
        intercept=path.intercept[-1],
        kkt=float(path.kkt[-1]),
        converged=bool(path.converged[-1]),
        details={"lambda": float(path.lambdas[-1])},
    )

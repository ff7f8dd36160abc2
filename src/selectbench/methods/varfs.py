"""VaRFS, Variability Regularized Feature Selection.

With u_v the features' variability under source v, the three forms minimise

    sound       loss / n + beta sum_v (u_v . |b|)^2 + lambda |b|_1
    weighted    loss / n + lambda sum_j (1 + beta sum_v u_vj) |b_j|
    printed     loss     + beta sum_v (u_v . b)^2   + lambda |b|_1        (eq. 3)

In the printed form, unstable features of opposite sign cancel each other's penalty. For K
classes, |b_j| is the norm of column j's coefficients.
"""

import warnings
from dataclasses import replace
from itertools import product
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat

from selectbench.arrays import Floats, Ints
from selectbench.errors import InputError
from selectbench.methods.base import ALL_TASKS, declare_parameters
from selectbench.methods.penalised.base import Penalised, PenaltyTerms, TuningCriterion
from selectbench.methods.penalised.lambda_tuning import summarise_errors
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult
from selectbench.solver import fit_model
from selectbench.solver.proximal import Trace, lipschitz, proximal_gradient
from selectbench.tasks import (
    BINARY,
    COMPETING_RISKS,
    CONTINUOUS,
    MULTICLASS,
    SURVIVAL,
    Task,
    find_for_task,
)

REFERENCE = (
    "Sadri AR, et al. Variability Regularized Feature Selection (VaRFS) for optimal "
    "identification of robust and discriminable features from medical imaging. npj Imaging "
    "2026;4:5."
)

PRINTED_GRID = (0.1, 0.3, 0.5, 0.7, 0.9)
"""The values of lambda and beta among which the printed form is tuned."""

_DEFAULT_BETA = 5.0
_DEFAULT_PRINTED_PENALTY = 0.5
_NAME_BY_FORM = {
    "sound": "VaRFS with its variability penalty on absolute coefficients",
    "weighted": "VaRFS as a lasso weighted by variability",
    "printed": "VaRFS in its published form",
}


class _TaskLoss(NamedTuple):
    name: str
    tasks: tuple[Task, ...]


_LOSSES = (
    _TaskLoss("squared", (BINARY, CONTINUOUS)),
    _TaskLoss("multinomial", (MULTICLASS,)),
    _TaskLoss("cox", (SURVIVAL,)),
    _TaskLoss("fine_gray", (COMPETING_RISKS,)),
)
# The paper's Algorithm 2 thresholds one coefficient per column.
_PRINTED_TASKS = (BINARY, SURVIVAL, COMPETING_RISKS, CONTINUOUS)


@declare_parameters
class VaRFS(Penalised):
    """A lasso that also penalises variability. It takes the parameters of `Penalised`.

    Give it `variability`, or fit it with `site=labels`. Binary outcomes have squared loss, as in
    the paper.

    Parameters
    ----------
    form : {"sound", "weighted", "printed"}
    beta : float, optional
        The strength of the variability term: 5 by default. In the printed form, `lam` and `beta`
        that are not given are cross-validated, or are 0.5 if `tune` is None.
    iterations : int
        The steps of the paper's accelerated Algorithm 2 that the printed form takes.
    """

    form: Literal["sound", "weighted", "printed"] = "sound"
    beta: NonNegativeFloat | None = None
    iterations: Annotated[int, Field(ge=1, le=100_000)] = 100
    tune: TuningCriterion | None = "deviance"  # type: ignore[assignment]

    @property
    def tasks(self) -> tuple[Task, ...]:  # type: ignore[override]
        return _PRINTED_TASKS if self.form == "printed" else ALL_TASKS

    @property
    def beta_(self) -> float:
        """The beta of the final fit."""
        return self._get_detail("beta")

    @property
    def reads_variability(self) -> bool:
        return True

    @property
    def cross_validates(self) -> bool:
        if self.form == "printed":
            return self.tune is not None and None in (self.lam, self.beta)
        return super().cross_validates

    def _describe_method(self) -> Phrase:
        # tune=None needs no mention: the clauses and options give the fixed penalties or size.
        stated_options = ("form", "tune") if self.tune is None else ("form",)
        return Phrase(_NAME_BY_FORM[self.form], (REFERENCE,), stated_options)

    def _describe_size(self) -> list[Phrase]:
        phrases = super()._describe_size()
        # The printed form cross-validates even where the other forms' lambda would be fixed.
        if self.cross_validates and not super().cross_validates:
            phrases.append(self._describe_tuning())
        return phrases

    def _get_reported_options(self) -> dict[str, Any]:
        if self.form != "printed":
            return {"beta": _DEFAULT_BETA}
        return {} if self.tune else dict.fromkeys(("lam", "beta"), _DEFAULT_PRINTED_PENALTY)

    def check_options(self) -> None:
        super().check_options()
        is_lambda_unset = self.tune is None and self.lam is None and self.n_features is None
        if is_lambda_unset and self.form != "printed":
            raise InputError("this form needs one of 'tune', 'lam' and 'n_features'.")
        if self.rule != "min" and self.form == "printed":
            raise InputError("the printed form tunes two parameters, so 'rule' can only be 'min'.")

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        sources = [source.values for source in problem.columns.variability]
        if not sources:
            warnings.warn(
                "VaRFS has no variability to penalise, so it is a lasso. Pass variability=, or "
                "fit(X, y, site=labels).",
                stacklevel=2,
            )
        scores = np.column_stack(sources or [np.zeros(len(problem.variable_index))])
        loss = find_for_task(_LOSSES, problem.outcome.task).name
        beta = _DEFAULT_BETA if self.beta is None else self.beta
        terms = {"penalty": "variability", "variability": scores, "loss": loss}
        if self.form == "printed":
            result = self._fit_printed_form(problem, terms)
        elif self.form == "weighted":
            weighted = {"penalty": "lasso", "penalty_factors": 1 + beta * scores.sum(axis=1)}
            result = self._fit(problem, weighted | {"loss": loss}).add_details(beta=beta)
        else:
            result = self._fit_sound_form(problem, terms, beta)
        return replace(result, loss=loss)

    def _fit_sound_form(
        self, problem: SelectionProblem, terms: PenaltyTerms, beta: float
    ) -> SelectionResult:
        """Fit, halving `beta` while its penalty alone keeps the size below `n_features`."""
        for trial_beta in beta * 0.5 ** np.arange(20):
            result = self._fit(problem, terms | {"beta": trial_beta})
            result = result.add_details(beta=float(trial_beta))
            penalised_scores = result.scores[~problem.is_kept[result.variables]]
            if (penalised_scores > 0).all() or self.lam is not None:
                break
        if trial_beta == beta:
            return result
        return result.add_notes("beta was lowered until n_features variables could enter.")

    def _fit_printed_form(self, problem: SelectionProblem, terms: PenaltyTerms) -> SelectionResult:
        grid = PRINTED_GRID if self.tune else (_DEFAULT_PRINTED_PENALTY,)
        lambdas, betas = [grid if value is None else (value,) for value in (self.lam, self.beta)]
        pairs = list(product(lambdas, betas))[::-1]  # Ties go to the stronger penalty.
        lam, beta = pairs[self._select_penalty_pair(problem, terms, pairs) if len(pairs) > 1 else 0]
        rows = np.arange(len(problem.X))
        trace = self._run_proximal_gradient(problem, terms, rows, [(lam, beta)])[0]
        result = self._select_largest(problem, trace.coef)
        coef, intercept = self._fit_own_model(problem, terms, rows, trace)
        details = {"lambda": lam, "beta": beta}
        result = replace(result, coef=coef, intercept=intercept, details=details)
        if trace.converged:
            return result
        note = f"The printed form stops after {self.iterations} iterations, short of its optimum."
        return replace(result, converged=False).add_notes(note)

    def _select_penalty_pair(
        self, problem: SelectionProblem, terms: PenaltyTerms, pairs: list[tuple[float, float]]
    ) -> int:
        assert self.tune is not None
        folds, errors = self._make_folds(problem, terms, self.tune), []
        for fold in folds:
            traces = self._run_proximal_gradient(problem, terms, fold.train, pairs)
            fits = [self._fit_own_model(problem, terms, fold.train, trace) for trace in traces]
            errors.append(fold.compute_error(*map(np.array, zip(*fits, strict=True))))
        return int(np.argmin(summarise_errors(np.array(errors), folds, self.cv_repeats)[0]))

    def _run_proximal_gradient(
        self,
        problem: SelectionProblem,
        terms: PenaltyTerms,
        rows: Ints,
        pairs: list[tuple[float, float]],
    ) -> list[Trace]:
        """Run Algorithm 2 for each (lambda, beta). The solver's loss is the paper's over n."""
        X, y, n = problem.X[rows], problem.outcome.y[rows], len(rows)
        X -= X.mean(axis=0)
        is_squared, is_penalised = terms["loss"] == "squared", ~problem.columns.keep
        scores = terms["variability"] * is_penalised[:, None]
        betas = {beta for _, beta in pairs} if is_squared else set()
        steps = {beta: 1 / (2 * lipschitz(X, scores, beta / n)) for beta in betas}
        options: PenaltyTerms = terms | {
            "signed": True,
            "penalty_factors": 1.0 * is_penalised,
            "ties": self.ties,
        }
        options |= {"accelerated": True, "max_iter": self.iterations, "intercept": False}
        y = y - y.mean() if is_squared else y
        return [
            proximal_gradient(X, y, lam=lam / n, beta=beta / n, step=steps.get(beta), **options)
            for lam, beta in pairs
        ]

    def _select_largest(self, problem: SelectionProblem, coef: Floats) -> SelectionResult:
        norms = problem.compute_norms(coef)
        return problem.select_passing(norms, norms > 0, self.n_features)

    def _fit_own_model(
        self, problem: SelectionProblem, terms: PenaltyTerms, rows: Ints, trace: Trace
    ) -> tuple[Floats, float]:
        """Return the iterate, or with `n_features` an unpenalised fit to its leading variables."""
        y, coef = problem.outcome.y[rows], np.zeros(len(trace.coef))
        column_mask = problem.mask_columns(self._select_largest(problem, trace.coef).variables)
        X = problem.X[:, column_mask][rows]
        if self.n_features is None:
            if terms["loss"] != "squared":
                return trace.coef, 0.0
            return trace.coef, float(y.mean() - X.mean(axis=0) @ trace.coef[column_mask])
        model = fit_model(X, problem.make_loss(terms["loss"], self.ties).select_rows(rows))
        coef[column_mask] = model.coef
        return coef, model.intercept

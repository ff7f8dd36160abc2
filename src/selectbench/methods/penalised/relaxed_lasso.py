"""The relaxed lasso (Hastie, Tibshirani and Tibshirani, 2020).

    b(lambda, gamma) = gamma * lasso(lambda) + (1 - gamma) * refit(lambda)

The refit is the unpenalised fit of the lasso's non-zero columns. With less shrinkage in the
coefficients, cross-validation can choose a larger lambda, and so fewer variables.
"""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from selectbench.arrays import Bools, Floats, Ints
from selectbench.methods.base import declare_parameters
from selectbench.methods.penalised import lambda_tuning
from selectbench.methods.penalised.base import PenaltyTerms
from selectbench.methods.penalised.lasso import Lasso
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult, compute_column_norms
from selectbench.solver import Model, fit_model

REFERENCE = (
    "Hastie T, Tibshirani R, Tibshirani R. Best subset, forward stepwise or lasso? Analysis and "
    "recommendations based on extensive comparisons. Stat Sci 2020;35:579-592."
)

GAMMAS = (1.0, 0.75, 0.5, 0.25, 0.0)  # Decreasing, so that a tie selects more shrinkage.
_MIN_OBSERVATIONS_PER_COLUMN = 2
# Per standard deviation. A larger coefficient indicates separation or near-collinearity.
_MAX_COEFFICIENT = 10.0


@declare_parameters
class RelaxedLasso(Lasso):
    """The lasso blended with its unpenalised refit. It takes the parameters of `Penalised`.

    Parameters
    ----------
    gamma : float, optional
        The lasso's weight, from 0 (the refit) to 1 (the lasso). By default it is cross-validated
        over 0, 0.25, ..., 1, jointly with lambda unless `lam` or `n_features` sets that.
    """

    gamma: Annotated[float, Field(ge=0, le=1)] | None = None

    @property
    def gamma_(self) -> float:
        """The gamma of the final fit."""
        return self._get_detail("gamma")

    def _describe_method(self) -> Phrase:
        return Phrase("the relaxed lasso", (REFERENCE,))

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        terms = self._terms(problem)
        if self.cross_validates:
            grid = self._make_grid(self._make_solver(problem, terms))
            curve, gammas = self._tune_gamma(problem, terms, grid)
            index = curve.select_index(self.rule)
            lasso = self._fit_at_lambda(problem, terms, curve.lambdas[index]).add_details(cv=curve)
            return self._relax(problem, curve.merge_convergence_into(lasso), gammas[index])
        lasso = self._fit(problem, terms)
        if self.stability:  # Only the selected set is read, and gamma does not change it.
            return lasso
        if self.gamma is not None:
            return self._relax(problem, lasso, self.gamma)
        curve, gammas = self._tune_gamma(problem, terms, np.array([lasso.details["lambda"]]))
        return self._relax(problem, curve.merge_convergence_into(lasso), gammas[0])

    def _tune_gamma(
        self, problem: SelectionProblem, terms: PenaltyTerms, grid: Floats
    ) -> tuple[lambda_tuning.CrossValidationCurve, Floats]:
        """Return the error at each lambda's best gamma, and those gammas."""
        gammas = np.array(GAMMAS if self.gamma is None else [self.gamma], float)
        folds = [
            _RelaxedFold(fold, _Refitter(problem, fold.train, self.ties), gammas)
            for fold in self._make_folds(problem, terms, self.tune)
        ]
        curve = lambda_tuning.run_cross_validation(
            partial(self._make_solver, problem, terms), grid, folds, self.cv_repeats
        )
        errors = np.array([fold.errors for fold in folds])
        mean, se = lambda_tuning.summarise_errors(errors, folds, self.cv_repeats)
        best = np.arange(len(mean)), mean.argmin(axis=1)
        return replace(curve, mean=mean[best], se=se[best]), gammas[best[1]]

    def _relax(
        self, problem: SelectionProblem, lasso: SelectionResult, gamma: float
    ) -> SelectionResult:
        if gamma == 1:
            return lasso.add_details(gamma=1.0)
        assert lasso.coef is not None
        refit = _Refitter(problem, np.arange(len(problem.X)), self.ties).refit(lasso.coef)
        if refit is None:
            return lasso.add_details(gamma=1.0).add_notes(
                "The unpenalised refit was not identifiable, so the lasso's coefficients were kept."
            )
        coef = gamma * lasso.coef + (1 - gamma) * refit.coef
        norms = problem.compute_norms(coef)[lasso.variables]
        order = np.argsort(-norms, kind="stable")
        return replace(
            lasso,
            variables=lasso.variables[order],
            scores=norms[order],
            coef=coef,
            intercept=gamma * lasso.intercept + (1 - gamma) * refit.intercept,
        ).add_details(gamma=float(gamma))


class _Refitter:
    """Unpenalised fits to `rows`, along a lasso path."""

    def __init__(self, problem: SelectionProblem, rows: Ints, ties: str) -> None:
        self.X, self.rows, outcome = problem.X, rows, problem.outcome.take(rows)
        self.loss = problem.make_loss(ties=ties).select_rows(rows)
        self.max_column_count = outcome.information // _MIN_OBSERVATIONS_PER_COLUMN
        self.support: Bools | None = None
        self.model: Model | None = None

    def refit(self, lasso_coef: Floats) -> Model | None:
        """Fit the non-zero columns of `lasso_coef`. Return None if the fit is not identifiable."""
        support = compute_column_norms(lasso_coef) != 0
        if self.support is None or (support != self.support).any():
            self.support, self.model = support, self._fit_columns(support, lasso_coef)
        return self.model

    def _fit_columns(self, support: Bools, lasso_coef: Floats) -> Model | None:
        if support.sum() > self.max_column_count:
            return None
        start = lasso_coef if self.model is None else self.model.coef
        model = fit_model(self.X[:, support][self.rows], self.loss, start=start[support])
        if not model.converged or np.abs(model.coef).max(initial=0) > _MAX_COEFFICIENT:
            self.max_column_count = int(support.sum()) - 1  # Larger fits would fail too, slowly.
            return None
        coef = np.zeros_like(lasso_coef)
        coef[support] = model.coef
        return replace(model, coef=coef)


class _RelaxedFold:
    """A fold that appends, for each lambda that it scores, the error of each gamma to `errors`."""

    def __init__(self, fold: lambda_tuning.Fold, refitter: _Refitter, gammas: Floats) -> None:
        self.fold, self.refitter, self.gammas = fold, refitter, gammas
        self.train, self.weight = fold.train, fold.weight
        self.errors: list[Floats] = []

    def compute_error(self, coef: Floats, intercept: Floats) -> Floats:
        """Return the lasso's error at each row of `coef`, on which the path stops early."""
        gammas = self.gammas
        for lasso_coef, lasso_intercept in zip(coef, intercept, strict=True):
            refit = self.refitter.refit(lasso_coef)
            # Without a refit, each gamma predicts as the lasso, as the final fit then does.
            refit_coef, refit_intercept = (
                (lasso_coef, lasso_intercept) if refit is None else (refit.coef, refit.intercept)
            )
            self.errors.append(
                self.fold.compute_error(
                    lasso_coef + np.multiply.outer(1 - gammas, refit_coef - lasso_coef),
                    lasso_intercept
                    + np.multiply.outer(1 - gammas, refit_intercept - lasso_intercept),
                )
            )
        return self.fold.compute_error(coef, intercept)

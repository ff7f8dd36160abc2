"""The input and the output of every selection method."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, Floats, Ints, Labels, standardise
from selectbench.columns import Columns
from selectbench.errors import InputError
from selectbench.methods.baselines import make_loss_arguments
from selectbench.resampling.stratification import assign_stratified_folds, get_patient_strata
from selectbench.seeds import derive_seed
from selectbench.solver import Loss, make_loss
from selectbench.solver.losses.base import Intercept
from selectbench.tasks import Outcome


@dataclass(frozen=True, eq=False)
class SelectionResult:
    """The variables that a method selected.

    Attributes
    ----------
    variables, scores : indices of the problem's variables, best first, and their scores.
    coef, intercept : the method's own fit, if it has one, by column of the problem. For
        K classes they have the shapes (columns, K) and (K,).
    loss : the name of that fit's loss. None is ``task.loss``.
    details : method-specific values; an array has one entry per column. A value is public only
        if the selector declares a property that reads it.
    """

    variables: Ints
    scores: Floats
    coef: Floats | None = None
    intercept: Intercept = 0.0
    loss: str | None = None
    kkt: float | None = None
    converged: bool = True
    notes: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)

    def add_notes(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def add_details(self, **details: Any) -> Self:
        return replace(self, details=self.details | details)

    def merge_convergence(self, *fits: Any) -> Self:
        """Include the `kkt`, `converged` and `notes` of the `fits` that this result depends on."""
        return replace(self, **summarise_convergence((*fits, self)))


def summarise_convergence(fits: Any) -> dict[str, Any]:
    """Return the worst `kkt` and `converged` of `fits`, and their distinct `notes`."""
    return {
        "kkt": max((fit.kkt for fit in fits if fit.kkt is not None), default=None),
        "converged": all(fit.converged for fit in fits),
        "notes": tuple(dict.fromkeys(note for fit in fits for note in fit.notes)),
    }


@dataclass(frozen=True, eq=False)
class SelectionProblem:
    """Preprocessed training rows.

    Attributes
    ----------
    X : z-scored, in Fortran order. It may be the caller's array, so it is never modified.
    outcome : as `Outcome.standardise` returns it.
    patients : each row's patient index, from 0. Resampling keeps a patient's rows together.
    site : each row's site, as a source of variability.
    baselines : each row's index among the sites that have their own baseline in `loss`.
    """

    X: Floats
    outcome: Outcome
    columns: Columns
    patients: Ints
    seed: int
    site: Labels | None = None
    baselines: Ints | None = None

    @cached_property
    def variable_index(self) -> Ints:
        """Each column's variable, numbered from 0 in order of appearance."""
        return pd.factorize(self.columns.variable)[0]

    @cached_property
    def first_column(self) -> Ints:
        """The index of each variable's first column."""
        return np.unique(self.variable_index, return_index=True)[1]

    @property
    def variable_count(self) -> int:
        return len(self.first_column)

    @cached_property
    def is_kept(self) -> Bools:
        """Whether each variable is a must-keep variable."""
        return self.columns.keep[self.first_column]

    @cached_property
    def patient_strata(self) -> Ints:
        return get_patient_strata(self.patients, self.outcome.strata)

    @cached_property
    def _patient_information(self) -> int:
        """`Outcome.information` of one row per patient: the first in the patient's stratum."""
        rows = np.flatnonzero(self.outcome.strata == self.patient_strata[self.patients])
        first_index = np.unique(self.patients[rows], return_index=True)[1]
        return self.outcome.take(rows[first_index]).information

    @cached_property
    def loss(self) -> Loss:
        return self.make_loss()

    def make_loss(self, name: str | None = None, ties: str = "efron") -> Loss:
        """Return the loss `name`, by default the task's, with the sites' baselines."""
        return make_loss(self.outcome.y, ties=ties, **self.make_loss_arguments(name))

    def make_loss_arguments(self, name: str | None = None) -> dict[str, Any]:
        """Return the keywords that give `PathSolver` the loss of `make_loss`."""
        return make_loss_arguments(self.outcome, name or self.outcome.task.loss, self.baselines)

    @property
    def degrees_of_freedom(self) -> int:
        """The number of free coefficients of one column: K - 1 for K classes, and otherwise 1."""
        return max(len(self.outcome.class_labels) - 1, 1)

    def compute_residual_components(self) -> Floats:
        """Return the null residuals as `degrees_of_freedom` uncorrelated columns, largest first."""
        residuals = self.loss.null_residuals().reshape(len(self.X), -1)
        axes = np.linalg.eigh(residuals.T @ residuals).eigenvectors[:, ::-1]
        return residuals @ axes[:, : self.degrees_of_freedom]

    def make_zero_coef(self) -> Floats:
        return np.zeros((self.X.shape[1], *self.loss.predictor_shape))

    def index_groups(self, *, pool_ungrouped: bool) -> Ints:
        """Return each column's group index.

        Ungrouped variables form one group if `pool_ungrouped`, and otherwise one group each.
        """
        declared = pd.factorize(self.columns.group)[0]
        ungrouped = -1 if pool_ungrouped else -1 - self.variable_index
        return pd.factorize(np.where(self.columns.group == "", ungrouped, declared))[0]

    def compute_maxima(self, values: Floats) -> Floats:
        """Return each variable's maximum of `values` over its columns."""
        if self.variable_count == len(values):
            return values
        maxima = np.full(self.variable_count, -np.inf)
        np.maximum.at(maxima, self.variable_index, values)
        return maxima

    def compute_norms(self, coef: Floats) -> Floats:
        """Return the Euclidean norm of each variable's coefficients."""
        squares = compute_column_norms(coef) ** 2
        return np.sqrt(np.bincount(self.variable_index, squares, self.variable_count))

    def mask_columns(self, variables: Ints) -> Bools:
        """Return a mask of the columns that encode `variables`."""
        return np.isin(self.variable_index, variables)

    def select_top(self, scores: Floats, count: int) -> SelectionResult:
        """Select the must-keep variables, then the highest `scores`, up to `count` in total."""
        order = np.argsort(-scores, kind="stable")
        capacity = count - self.is_kept.sum()
        order = order[self.is_kept[order] | (np.cumsum(~self.is_kept[order]) <= capacity)]
        return SelectionResult(order, scores[order])

    def select_passing(
        self, scores: Floats, passing: Bools, count: int | None = None
    ) -> SelectionResult:
        """Select the `passing` and must-keep variables or, if `count` is given, the top `count`."""
        if count is not None:
            return self.select_top(scores, count)
        order = np.argsort(-scores, kind="stable")
        order = order[(passing | self.is_kept)[order]]
        return SelectionResult(order, scores[order])

    def select_kept(self) -> SelectionResult:
        """Select only the must-keep variables."""
        return self.select_top(np.zeros(self.variable_count), 0)

    def make_rng(self, *purpose: str | int) -> np.random.Generator:
        return np.random.default_rng(derive_seed(self.seed, *purpose))

    def assign_folds(self, fold_count: int, *purpose: str | int) -> Ints:
        """Return each row's fold, from a stratified assignment of patients.

        `fold_count` is capped at the patients' `Outcome.information`, such as their events.
        """
        outcome, strata = self.outcome, self.patient_strata
        task, max_fold_count = outcome.task, self._patient_information
        if max_fold_count < 2:
            sizes = np.bincount(strata, minlength=len(outcome.stratum_names))
            counts = zip(outcome.stratum_names, sizes, strict=True)
            raise InputError(
                f"resampling needs at least 2 {task.information_unit}, counting each patient "
                f"once. Got {', '.join(f'{name}: {size}' for name, size in counts if name)}."
            )
        rng = self.make_rng("folds", *purpose)
        return assign_stratified_folds(strata, min(fold_count, max_fold_count), rng)[self.patients]

    def run_on_rows(
        self, method: SelectFunction, rows: Bools, *purpose: str | int
    ) -> SelectionResult:
        """Run `method` on `rows`, z-scored again. Its `coef` is on that subset's scale."""
        X, _, _ = standardise(self.X[rows])
        subproblem = replace(
            self,
            X=X,
            outcome=self.outcome.take(rows),
            patients=pd.factorize(self.patients[rows])[0],
            seed=derive_seed(self.seed, *purpose),
            site=None if self.site is None else self.site[rows],
            baselines=None if self.baselines is None else self.baselines[rows],
        )
        return subproblem.run_on_columns(method, mask_varying_columns(X))

    def run_on_columns(self, method: SelectFunction, column_mask: Bools) -> SelectionResult:
        """Run `method` on the columns in `column_mask` and the must-keep columns."""
        column_mask = column_mask | self.columns.keep
        if column_mask.all():
            return method(self)
        if not column_mask.any():
            return self.select_kept()
        X = np.asfortranarray(self.X[:, column_mask])
        subproblem = replace(self, X=X, columns=self.columns.take(column_mask))
        result = method(subproblem)

        def pad_with_zeros(values: Any) -> Any:
            if not isinstance(values, np.ndarray):
                return values
            padded = np.zeros((len(column_mask), *values.shape[1:]))
            padded[column_mask] = values
            return padded

        return replace(
            result,
            variables=self.variable_index[column_mask][subproblem.first_column[result.variables]],
            coef=pad_with_zeros(result.coef),
            details={name: pad_with_zeros(value) for name, value in result.details.items()},
        )


SelectFunction = Callable[[SelectionProblem], SelectionResult]


def compute_column_norms(values: Floats) -> Floats:
    """Return the magnitude of each column's value, or the norm of its values for K classes."""
    return np.abs(values) if values.ndim == 1 else np.linalg.norm(values, axis=1)


def mask_varying_columns(Z: Floats) -> Bools:
    """Return a mask of the non-constant columns of the z-scored matrix `Z`."""
    is_varying = Z[0] != 0  # The first row decides most columns, without a full scan.
    is_varying[~is_varying] = Z[:, ~is_varying].any(axis=0)
    return is_varying

"""Projection predictive selection (Piironen, Paasiniemi and Vehtari, 2020).

1. Fit a reference model to all variables. Its linear predictor f is the outcome with most of the
   noise removed.
2. Add variables one at a time, each the one that most lowers

       |f - X b|^2 / n + sum_j penalty_j b_j^2.

   The penalty is large where many independent columns make chance correlations likely, so that the
   search averages several markers of a signal and does not fit the residual of the first.
3. Rescale each model to the reference's leave-one-out predictions, which removes the optimism of f.
4. Keep the smallest model with 99% of the best fidelity to those predictions.

Steps 2 to 4 never read the outcome, and take one column of f per linear predictor.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, Floats, Ints
from selectbench.methods.base import ALL_TASKS, Selector, declare_parameters
from selectbench.methods.baselines import fit_intercept
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult
from selectbench.methods.reference_model.forward_search import ForwardPath, search_forward
from selectbench.methods.reference_model.ridge import Reference, fit_reference, is_wide

REFERENCE = (
    "Piironen J, Paasiniemi M, Vehtari A. Projective inference in high-dimensional problems: "
    "prediction and feature selection. Electron J Stat 2020;14:2155-2197."
)

FIDELITY = 0.99
_PENALTY_FACTOR = 6.0  # Times the square of `Reference.noise_share`.
_MIN_SCALE = 0.1  # Of the in-sample scale, so that a model without evidence still ranks patients.
_MAX_GROUPS = 20  # The reference holds one n x n or p x p matrix per group.
# The search adds one variable per 20 events, within these limits. A wide table gets the lower one.
_EVENTS_PER_STEP = 20
_MIN_STEPS, _MAX_STEPS = 15, 50


@declare_parameters
class Projection(Selector):
    """Chooses the few variables that best reproduce a ridge regression on all of them.

    `coef_` has the projected coefficients, which are not refitted to the outcome. A variable's
    score is 1 / rank. The method uses no random numbers.
    """

    tasks = ALL_TASKS

    @property
    def has_coefficients(self) -> bool:
        return super().has_coefficients or not (self.consensus or self.stability)

    @property
    def path_(self) -> pd.DataFrame:
        """The projected coefficients at each size, per standard deviation of a column.

        The index has the `size` and the `variable` that enters at it. The columns are those of X
        that enter, with a second level for the class of a multiclass outcome. A continuous
        outcome is also in standard deviations. With `baselines`, they are those within sites.
        """
        return self._get_detail("path")

    def _describe_method(self) -> Phrase:
        return Phrase("projection predictive selection from a ridge reference model", (REFERENCE,))

    def _describe_default_size(self) -> list[Phrase]:
        return [
            Phrase(
                f"keeping the fewest variables with {FIDELITY:.0%} of the best fidelity to that "
                "model"
            )
        ]

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        groups, notes = problem.index_groups(pool_ungrouped=True), []
        if groups.max() >= _MAX_GROUPS:
            groups = np.zeros_like(groups)
            notes.append(f"With over {_MAX_GROUPS} groups, all groups share one ridge penalty.")
        reference = fit_reference(
            problem.X, problem.loss, groups, problem.columns.keep, problem.patients
        )
        if not reference.converged:
            notes.append("The reference model of the projection did not converge.")

        kept = np.flatnonzero(problem.is_kept)
        max_size = max(len(kept) + _count_steps(problem), self.n_features or 0)
        path = project_reference(problem.X, reference, problem.variable_index, kept, max_size)
        size = path.choose_size(len(kept)) if self.n_features is None else self.n_features
        variables = path.variables[: max(size, len(kept))]

        coef = problem.make_zero_coef()
        if len(variables):
            coef[path.columns] = path.coef[len(variables) - 1].reshape(-1, *coef.shape[1:])
        return SelectionResult(
            variables,
            1 / np.arange(1.0, len(variables) + 1),
            coef,
            fit_intercept(problem.loss, problem.X @ coef),
            converged=reference.converged,
            notes=tuple(notes),
            details={"path": _tabulate_path(problem, path)},
        )


@dataclass(frozen=True, eq=False)
class ProjectedPath(ForwardPath):
    """Rescaled models. `fidelity` is the variance of the reference that each one explains."""

    fidelity: Floats

    def choose_size(self, min_size: int) -> int:
        """Return the smallest size from `min_size` that has `FIDELITY` of the best fidelity."""
        start = max(min_size, 1)
        fidelity = self.fidelity[start - 1 :]
        threshold = fidelity.max() - (1 - FIDELITY) * abs(fidelity.max())
        return start + int(np.argmax(fidelity >= threshold))


def project_reference(
    X: Floats, reference: Reference, variable_index: Ints, kept: Ints, max_size: int
) -> ProjectedPath:
    """Return the projections of `reference` on up to `max_size` variables, `kept` first."""
    fitted, held_out = (
        (eta - eta.mean(axis=0)).reshape(len(X), -1)
        for eta in (reference.fitted, reference.held_out)
    )
    penalties = _PENALTY_FACTOR * reference.noise_share**2
    path = search_forward(X, fitted, variable_index, penalties, kept, max_size)
    selected, is_diffuse = X[:, path.columns], reference.is_diffuse[path.columns]
    fidelity = np.empty(len(path.coef))
    for index, coef in enumerate(path.coef):
        coef *= _fit_scales(selected, coef, is_diffuse, fitted, held_out)[:, None]
        fidelity[index] = np.mean(held_out**2 - (held_out - selected @ coef) ** 2)
    return ProjectedPath(path.variables, path.columns, path.coef, fidelity)


def _fit_scales(
    X: Floats, coef: Floats, is_diffuse: Bools, fitted: Floats, held_out: Floats
) -> Floats:
    """Return each column's factor, from a regression of `held_out` on two parts of `X @ coef`.

    Columns that were found among many are more optimistic than the rest, so each has its own part.
    """
    parts = np.array([(X @ (coef * mask[:, None])).ravel() for mask in (~is_diffuse, is_diffuse)])
    targets = np.column_stack([fitted.ravel(), held_out.ravel()])
    fitted_scales, held_out_scales = np.linalg.lstsq(parts.T, targets)[0].T
    return np.maximum(held_out_scales, _MIN_SCALE * fitted_scales)[is_diffuse.astype(np.intp)]


def _count_steps(problem: SelectionProblem) -> int:
    if is_wide(*problem.X.shape):
        return _MIN_STEPS
    events = problem.outcome.information * (problem.patients.max() + 1) // len(problem.X)
    return int(np.clip(events // _EVENTS_PER_STEP, _MIN_STEPS, _MAX_STEPS))


def _tabulate_path(problem: SelectionProblem, path: ForwardPath) -> pd.DataFrame:
    names = problem.columns.variable[problem.first_column[path.variables]]
    index = pd.MultiIndex.from_arrays([range(1, len(names) + 1), names], names=["size", "variable"])
    columns = pd.Index(problem.columns.name[path.columns])
    if labels := problem.outcome.class_labels:
        columns = pd.MultiIndex.from_product([columns, labels], names=["column", "class"])
    return pd.DataFrame(path.coef.reshape(len(index), -1), index, columns)

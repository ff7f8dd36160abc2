"""SHAP values of a boosted-tree model of each method's variables."""

from collections import Counter
from functools import cache

import numpy as np
import pandas as pd

from selectbench.arrays import Floats
from selectbench.boosting import BoostingMatrix, compute_shap_contributions, train_booster
from selectbench.diagnostics import dependence
from selectbench.diagnostics.sample import MAX_RANKED_VARIABLES, DiagnosticResult, DiagnosticSample
from selectbench.errors import InputError, suggest_name
from selectbench.methods.problem import SelectionProblem

MAX_EXPLAINED_ROWS = 2_000

# The rows that are explained were also trained on, so trees are small and a split must gain about
# as much as a significant test. Otherwise overfitting to noise would count as importance.
_TREE_COUNT = 60
_BOOSTING_PARAMETERS = {
    "max_depth": 3,
    "eta": 0.15,
    "gamma": 4,
    "min_child_weight": 3,
}
_MIN_DISTINCT_VALUES = 10


def compute_shap_tables(
    sample: DiagnosticSample, requested_variable: str | None
) -> DiagnosticResult:
    """Return each selected variable's importance, and the effect of one variable.

    It is ``requested_variable``, or else the numeric variable that most methods selected.
    """
    explained = np.searchsorted(sample.rows, sample.sample_rows(sample.rows, MAX_EXPLAINED_ROWS))
    if requested_variable is not None:
        _require_numeric(sample.cohort.main.predictors, requested_variable)
    task, remarks = sample.cohort.main.outcome.task, _make_remarks(sample, len(explained))
    variable = (
        (requested_variable or _find_most_selected(sample)) if task in dependence.TASKS else None
    )
    if requested_variable is not None and variable is None:
        remarks.append(
            f"diagnostics.variable has no effect: a {task.name} outcome has no one effect to plot."
        )

    @cache
    def explain_variables(variables: frozenset[str]) -> pd.DataFrame:
        problem = sample.make_problem(sample.full_preprocessor.select_variables(variables))
        return compute_shap_values(problem, problem.X[explained])

    values = {}
    for method, selection in sample.selections.items():
        model_variables = {
            *selection.variables[:MAX_RANKED_VARIABLES],
            *{variable} & set(selection.variables),
        }
        values[method] = explain_variables(frozenset(model_variables))
    rows = [(m, v, size) for m, shap in values.items() for v, size in shap.abs().mean().items()]
    tables = {"importance": pd.DataFrame(rows, columns=["method", "variable", "mean_abs_shap"])}
    if variable is not None:
        x = sample.patients.predictors[variable].to_numpy()[explained]
        effects = {method: shap.get(variable) for method, shap in values.items()}
        tables |= dependence.summarise_dependence(variable, x, effects)
    return tables, remarks


def compute_shap_values(problem: SelectionProblem, X: Floats) -> pd.DataFrame:
    """Fit trees to the problem, and return the SHAP values of the rows of X by variable.

    For several classes, a value is the sum over classes of its magnitudes.
    """
    if not X.shape[1]:
        return pd.DataFrame()
    training = BoostingMatrix(problem.X, problem.outcome)
    booster, _ = train_booster(training, _BOOSTING_PARAMETERS, _TREE_COUNT)
    by_column = compute_shap_contributions(booster, X)
    # A factor's value is the sum over its dummies, which are adjacent columns.
    by_variable = np.add.reduceat(by_column, problem.first_column, axis=1)
    if problem.outcome.class_labels:
        by_variable = np.abs(by_variable).sum(axis=2)
    return pd.DataFrame(by_variable, columns=problem.columns.variable[problem.first_column])


def _require_numeric(predictors: pd.DataFrame, variable: str) -> None:
    numeric = predictors.columns[predictors.dtypes == np.float64]
    if variable not in numeric:
        raise InputError(
            f"diagnostics.variable: {variable!r} is not a numeric predictor. "
            + suggest_name(variable, numeric)
        )


def _find_most_selected(sample: DiagnosticSample) -> str | None:
    """Return the most often selected variable that is continuous. Rank sums break ties."""
    votes: Counter[str] = Counter()
    ranks: Counter[str] = Counter()
    for selection in sample.selections.values():
        if len(selection.variables) == selection.candidates and len(set(selection.scores)) == 1:
            continue  # The control keeps everything, in no order.
        votes.update(selection.variables)
        ranks.update({name: rank for rank, name in enumerate(selection.variables)})
    for name in sorted(votes, key=lambda name: (-votes[name], ranks[name])):
        values = sample.patients.predictors[name]
        if values.dtype == np.float64 and values.nunique() >= _MIN_DISTINCT_VALUES:
            return name
    return None


def _make_remarks(sample: DiagnosticSample, explained: int) -> list[str]:
    remarks = sample.row_remarks
    if explained < len(sample.rows):
        remarks.append(f"SHAP values were computed for a random {explained:,} rows.")
    if truncated_methods := [
        m for m, s in sample.selections.items() if len(s.variables) > MAX_RANKED_VARIABLES
    ]:
        remarks.append(
            f"For {', '.join(truncated_methods)}, "
            f"the model holds the first {MAX_RANKED_VARIABLES} variables."
        )
    return remarks

"""Mean |SHAP| of XGBoost models, on validation rows cut from the training rows (GRASP eq. 1)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from selectbench import boosting
from selectbench.arrays import Bools, Floats, Ints
from selectbench.methods.baselines import align_site_times, compute_site_offsets
from selectbench.methods.filters.univariate import mask_most_correlated
from selectbench.methods.problem import SelectionProblem

BOOSTING_ROUNDS, EARLY_STOPPING_ROUNDS, BIN_COUNT = 100, 5, 64
MIN_COLUMNS, MAX_COLUMNS, MAX_TRAINING_ROWS = 50, 2_000, 50_000
MAX_VALIDATION_ROWS, MAX_EXPLAINED_ROWS = 10_000, 1_000
FOLD_COUNT, MAX_SPLITS = 5, 50
# Bounds splits x rows x columns. With more rows, one split's importances vary less.
MAX_TOTAL_CELLS = 2_000_000
# Shallow trees are cheap enough for many splits. Column sampling shares importance between
# correlated columns, where a greedy split gives all of it to an arbitrary one.
VALIDATED_PARAMETERS = {"max_depth": 2, "colsample_bynode": 0.3}


@dataclass(frozen=True)
class Importance:
    """A value per column, on the scale of the linear predictor; for classes, the sum over them."""

    values: Floats
    notes: tuple[str, ...]


def compute_shap_importance(problem: SelectionProblem, *, validated: bool) -> Importance:
    """Fit XGBoost to four fifths of the rows, and explain it on the others.

    If `validated`, boosting stops early on the validation loss, a split's importances are 0 unless
    that loss is below the null model's, and the result is the mean over up to `MAX_SPLITS` splits.
    Otherwise there is one split, and overfitting to noise counts as importance too.
    """
    if problem.baselines is not None:
        problem = replace(problem, outcome=align_site_times(problem.outcome, problem.baselines))
    n, p = problem.X.shape
    column_count, split_count = MAX_COLUMNS, 1
    if validated:
        column_count = min(max(n // 10, MIN_COLUMNS), MAX_COLUMNS)
        # Few columns have few near-ties for a selection to depend on, and so need few splits.
        max_split_count = min(max(p // 2, FOLD_COUNT), MAX_SPLITS)
        split_count = min(max(MAX_TOTAL_CELLS // (n * min(column_count, p)), 1), max_split_count)
    masks: list[Bools] = []
    while len(masks) < split_count:
        folds = problem.assign_folds(FOLD_COUNT, "boosting", *([len(masks)] if masks else []))
        masks += [folds == fold for fold in np.unique(folds)]
    rng, site_margins = problem.make_rng("boosting"), _compute_site_margins(problem)
    values = [
        _explain_split(problem, held_out, column_count, validated, site_margins, rng)
        for held_out in masks[:split_count]
    ]
    notes = []
    if column_count < p:
        # The validated form's count varies with the split, and notes are merged by their text.
        count = "" if validated else f"{column_count:,} "
        notes.append(f"XGBoost used only the {count}columns most associated with the outcome.")
    if np.sum(~masks[0]) > MAX_TRAINING_ROWS:
        notes.append(f"XGBoost was fitted to a sample of {MAX_TRAINING_ROWS:,} rows.")
    return Importance(np.mean(values, axis=0), tuple(notes))


def _compute_site_margins(problem: SelectionProblem) -> Floats | None:
    """Return each row's linear predictor from its site alone, if sites have their own baselines."""
    if problem.baselines is None:
        return None
    offsets = compute_site_offsets(problem.outcome, problem.outcome.task.loss, problem.baselines)
    return offsets + problem.loss.compute_null_intercept()


def _explain_split(
    problem: SelectionProblem,
    held_out: Bools,
    column_count: int,
    validated: bool,
    site_margins: Floats | None,
    rng: np.random.Generator,
) -> Floats:
    """Return each column's mean |SHAP| on the `held_out` rows, from a fit to the other rows."""
    training_rows = _sample_rows(np.flatnonzero(~held_out), problem, MAX_TRAINING_ROWS, rng)
    validation_rows = _sample_rows(np.flatnonzero(held_out), problem, MAX_VALIDATION_ROWS, rng)
    columns = np.flatnonzero(
        mask_most_correlated(problem, column_count, training_rows) | problem.columns.keep
    )

    def take_rows(rows: Ints) -> Floats:
        return problem.X.T[np.ix_(columns, rows)].T

    values, outcome = np.zeros(problem.X.shape[1]), problem.outcome

    def make_matrix(rows: Ints, **options: Any) -> boosting.BoostingMatrix:
        if site_margins is not None:
            options["base_margin"] = site_margins[rows]
        return boosting.BoostingMatrix(take_rows(rows), outcome.take(rows), **options)

    training = make_matrix(training_rows, max_bin=BIN_COUNT)
    if validated:
        X = take_rows(validation_rows)
        validation = make_matrix(validation_rows, reference=training)
        parameters = VALIDATED_PARAMETERS | {"seed": int(rng.integers(2**31))}
        booster, _ = boosting.train_booster(
            training, parameters, BOOSTING_ROUNDS, validation, EARLY_STOPPING_ROUNDS
        )
        loss = problem.loss.select_rows(validation_rows)
        intercept = problem.loss.select_rows(training_rows).compute_null_intercept()
        null = np.full(loss.target.shape, intercept)
        if loss.value(boosting.predict_margin(booster, X)) >= loss.value(null):
            return values
    else:
        booster, _ = boosting.train_booster(training, {}, BOOSTING_ROUNDS)
    explained = take_rows(rng.permutation(validation_rows)[:MAX_EXPLAINED_ROWS])
    magnitudes = np.abs(boosting.compute_shap_contributions(booster, explained))
    values[columns] = magnitudes.reshape(*explained.shape, -1).sum(axis=2).mean(axis=0)
    return values


def _sample_rows(
    rows: Ints, problem: SelectionProblem, max_count: int, rng: np.random.Generator
) -> Ints:
    """Return a stratified systematic sample of at most `max_count` of `rows`."""
    if len(rows) <= max_count:
        return rows
    shuffled = rng.permutation(rows)
    shuffled = shuffled[np.argsort(problem.outcome.strata[shuffled], kind="stable")]
    return np.sort(shuffled[np.linspace(0, len(rows) - 1, max_count).astype(np.intp)])

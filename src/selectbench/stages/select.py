"""The select stage: one method's variables for each split, from that split's training rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from selectbench.arrays import Floats, Ints, Labels
from selectbench.cohort.model import Cohort
from selectbench.config.preprocess import PreprocessConfig
from selectbench.config.study import ComponentConfig
from selectbench.errors import InputError
from selectbench.methods.base import Selector
from selectbench.methods.baselines import (
    centre_within_sites,
    fit_intercept,
    index_baselines,
    make_loss_arguments,
)
from selectbench.methods.problem import summarise_convergence
from selectbench.methods.refinements.consensus import combine_rankings
from selectbench.methods.registry import check_method_names, make_configured_selector
from selectbench.preprocessing.encoder import Encoder
from selectbench.preprocessing.preprocessor import fit_preprocessor
from selectbench.records import Selection, Split, SplitSelection
from selectbench.seeds import derive_seed
from selectbench.solver import fit_model, make_loss
from selectbench.tasks import Outcome
from selectbench.variability.split_scores import measure_variability


def select_variables(
    cohort: Cohort,
    splits: Sequence[Split],
    method: ComponentConfig,
    preprocess: PreprocessConfig,
    inner: bool,
    seed: int,
    within_sites: bool = False,
) -> list[SplitSelection]:
    """Select on each split's training rows and, with `inner`, without each of its inner folds.

    With `within_sites`, a cohort's patients are compared within their site.
    """
    check_method_names(method, cohort)
    selector, sites = make_configured_selector(method), cohort.main.site if within_sites else None
    job = _SelectionJob(cohort, selector, method.label, preprocess, seed, sites)
    return [job.select_on_split(split, inner) for split in splits]


@dataclass(frozen=True)
class _SelectionJob:
    cohort: Cohort
    selector: Selector
    label: str
    preprocess: PreprocessConfig
    seed: int
    baseline_sites: Labels | None

    def select_on_split(self, split: Split, inner: bool) -> SplitSelection:
        folds = range(split.inner.max() + 1)

        @cache
        def select_without(*excluded_folds: int) -> Selection:
            return self.select_without_folds(split, excluded_folds)

        def select_with_consensus(*excluded_folds: int) -> Selection:
            if not self.selector.consensus:
                return select_without(*excluded_folds)
            fold_selections = [
                select_without(*sorted({k, *excluded_folds}))
                for k in folds
                if k not in excluded_folds
            ]
            return self.combine_selections(fold_selections)

        return SplitSelection(
            split.name,
            select_with_consensus(),
            tuple(select_with_consensus(k) for k in folds if inner),
            tuple(select_without(k) for k in folds if inner or self.selector.consensus),
        )

    def combine_selections(self, fold_selections: list[Selection]) -> Selection:
        rankings = [selection.variables for selection in fold_selections]
        keep = [name for name in self.cohort.keep if any(name in each for each in rankings)]
        consensus = combine_rankings(
            rankings, str(self.selector.consensus), keep, self.selector.n_features
        )
        candidates = max(len(consensus), *(selection.candidates for selection in fold_selections))
        return Selection(
            tuple(consensus),
            tuple(consensus.values()),
            candidates,
            **summarise_convergence(fold_selections),
        )

    def select_without_folds(self, split: Split, excluded_folds: tuple[int, ...]) -> Selection:
        rows = split.train[~np.isin(split.inner, excluded_folds)]
        label = self.selector.seed_label or self.label
        try:
            return self.fit(rows, derive_seed(self.seed, label, split.name, *excluded_folds))
        except Exception as error:
            folds = "".join(f", without inner fold {k + 1}" for k in excluded_folds)
            context = f"method {self.label!r} failed on split {split.name}{folds}"
            error_type = InputError if isinstance(error, InputError) else RuntimeError
            raise error_type(f"{context}: {type(error).__name__}: {error}") from error

    def fit(self, rows: Ints, seed: int) -> Selection:
        cohort, outcome = self.cohort, self.cohort.main.outcome.take(rows)
        encoder, X = self.encode(rows)
        if not X.shape[1]:
            note = "No variable is left after preprocessing these training rows."
            return _attach_own_fit(
                Selection((), (), 0, notes=(note,)), self.selector, X, outcome, encoder
            )
        columns = encoder.describe_columns(cohort.groups, cohort.keep)
        notes: tuple[str, ...] = ()
        if self.selector.reads_variability:
            sources, notes = measure_variability(
                cohort, rows, encoder, self.seed, self.selector.sources
            )
            columns = replace(columns, variability=sources)
        fitted = clone(self.selector).set_params(random_state=seed, consensus=None)
        patients = cohort.main.ids[rows]
        sites = None if self.baseline_sites is None else self.baseline_sites[rows]
        baselines = None if sites is None else index_baselines(sites, patients)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # Selection.converged passes non-convergence on to the report.
            fitted.fit(X, outcome, columns=columns, patients=patients, baselines=baselines)
        selection = Selection(
            tuple(fitted.selected_.tolist()),
            tuple(fitted.scores_.tolist()),
            len(set(encoder.variable)),
            kkt=fitted.kkt_,
            converged=fitted.converged_,
            notes=(*notes, *fitted.notes_),
        )
        return _attach_own_fit(selection, fitted, X, outcome, encoder, baselines)

    def encode(self, rows: Ints) -> tuple[Encoder, Floats]:
        """Preprocess `rows`. Their DataFrame copy is freed on return, before the method runs."""
        predictors = self.cohort.main.take(rows).predictors
        preprocessor = fit_preprocessor(
            predictors, self.preprocess, self.cohort.groups, self.cohort.keep
        )
        return preprocessor.encoder, preprocessor.transform(predictors)


def _attach_own_fit(
    selection: Selection,
    fitted: Selector,
    X: Floats,
    outcome: Outcome,
    encoder: Encoder,
    baselines: Ints | None = None,
) -> Selection:
    """Add the selector's own fit, as log-odds, log-hazard or the outcome's value."""
    if not fitted.has_own_model:
        return selection
    loss = make_loss(outcome.y, outcome.task.loss)
    if not selection.variables:
        return replace(selection, coef={}, intercept=_to_builtin(loss.compute_null_intercept()))
    assert fitted.coef_ is not None
    coef, intercept = fitted.coef_, fitted.intercept_
    if fitted.loss_ != outcome.task.loss:
        # VaRFS's least squares on a binary outcome: one slope turns its score into log-odds.
        site_loss = make_loss(
            outcome.y, **make_loss_arguments(outcome, outcome.task.loss, baselines)
        )
        link = fit_model(centre_within_sites(X @ coef, baselines)[:, None], site_loss)
        coef = coef * link.coef[0]
        intercept = link.intercept if baselines is None else fit_intercept(loss, X @ coef)
    by_column = zip(encoder.names[fitted.support_], coef[fitted.support_], strict=True)
    return replace(
        selection,
        coef={name: _to_builtin(value) for name, value in by_column},
        intercept=_to_builtin(intercept),
    )


def _to_builtin(value: Any) -> Any:
    """Return a float, or a tuple with one float per class."""
    return tuple(value.tolist()) if np.ndim(value) else float(value)

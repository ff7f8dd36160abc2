"""The adapter that gives any scikit-learn selector the `Selector` interface and refinements."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import has_fit_parameter

from selectbench.arrays import Floats
from selectbench.config.plugin_classes import (
    clone_with_seed,
    import_class,
    instantiate_class,
    resolve_estimator,
)
from selectbench.errors import InputError
from selectbench.methods.base import ALL_TASKS, Selector, declare_parameters
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult
from selectbench.methods.registry import STUDY_PARAMETERS
from selectbench.tasks import COMPETING_RISKS, Task

# The config options that go to the wrapper, unless the plug-in has a parameter of that name.
_WRAPPER_OPTIONS = set(Selector().get_params()) - set(STUDY_PARAMETERS)
# By task: what `Outcome.to_sklearn_target` leaves out.
_TARGET_NOTES: dict[Task, str] = {
    COMPETING_RISKS: "The plug-in selected for the cause-specific hazard: its y has competing "
    "events as censored."
}


@declare_parameters
class Plugin(Selector):
    """Wraps an estimator that has `fit` and `get_support`.

    It is fitted to z-scored columns. Its `random_state` parameters that are None
    get a seed, and its `n_features`, if it has that parameter, gets the wrapper's. A variable is
    selected if any of its columns is. If its `fit` takes `loss`, it gets the solver's `Loss` of y.

    Parameters
    ----------
    estimator : the selector. It is cloned for each fit.
    """

    estimator: Any = None

    tasks = ALL_TASKS

    @property
    def reads_variability(self) -> bool:
        return super().reads_variability or self.sources is not None

    def _describe_method(self) -> Phrase:
        cls = type(self.estimator)
        return Phrase(f"the plug-in {cls.__module__}.{cls.__qualname__}")

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        fitted, y = self._clone_estimator(problem), problem.outcome.to_sklearn_target()
        available = {"columns": problem.columns, "loss": problem.make_loss()}
        fit_parameters = {
            key: available[key] for key in available if has_fit_parameter(fitted, key)
        }
        with warnings.catch_warnings(record=True, action="always") as caught:
            fitted.fit(problem.X.copy(order="F"), y, **fit_parameters)  # It may modify X.
        result = self._read_result(fitted, problem)
        converged = not any(issubclass(each.category, ConvergenceWarning) for each in caught)
        categories = dict.fromkeys(each.category.__name__ for each in caught)
        for each in caught:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        notes = [f"The plug-in raised a {category}." for category in categories]
        if "loss" not in fit_parameters and problem.outcome.task in _TARGET_NOTES:
            notes.append(_TARGET_NOTES[problem.outcome.task])
        return replace(result, converged=converged).add_notes(*notes)

    def _read_result(self, fitted: Any, problem: SelectionProblem) -> SelectionResult:
        support = np.asarray(fitted.get_support())
        if support.dtype != bool or support.shape != problem.variable_index.shape:
            raise TypeError(
                "get_support() must return one boolean for each column: expected shape "
                f"{problem.variable_index.shape}, got {support.dtype} of shape {support.shape}."
            )
        scores = _extract_scores(fitted, len(support))
        by_variable = problem.compute_maxima(np.ones(len(support)) if scores is None else scores)
        passing = np.bincount(problem.variable_index, support) > 0
        result = problem.select_passing(by_variable, passing)
        if self.n_features is None or len(result.variables) == self.n_features:
            return result
        if scores is None:
            return result.add_notes("The plug-in ranks nothing, so n_features cannot set its size.")
        # Rank the plug-in's own selection first, regardless of the other variables' scores.
        rank = np.argsort(np.lexsort((-by_variable, ~passing)))
        top_variables = problem.select_top(-rank.astype(float), self.n_features).variables
        return problem.select_passing(
            by_variable, np.isin(np.arange(problem.variable_count), top_variables)
        )

    def _clone_estimator(self, problem: SelectionProblem) -> Any:
        estimator = clone_with_seed(self.estimator, problem.seed)
        if self.n_features is not None and "n_features" in estimator.get_params():
            estimator.set_params(n_features=self.n_features)
        return estimator


def _extract_scores(fitted: Any, p: int) -> Floats | None:
    """Return a score per column from scikit-learn's ranking attributes, or None without one."""
    for owner in (fitted, getattr(fitted, "estimator_", None)):
        for name in ("scores_", "ranking_", "feature_importances_", "coef_", "variances_"):
            attribute = getattr(owner, name, [])
            if name == "coef_" and np.shape(attribute)[1:] == (p,):  # One row per class.
                attribute = np.linalg.norm(attribute, axis=0)
            if np.size(attribute) == p:
                values = np.ravel(attribute).astype(float)
                values = {"ranking_": -values, "coef_": np.abs(values)}.get(name, values)
                finite = values[np.isfinite(values)]
                low, high = finite.min(initial=0), finite.max(initial=0)
                return np.nan_to_num(values, nan=low, neginf=low, posinf=high + 1)
    return None


def build_plugin(options: Mapping[str, Any], seed: int) -> Selector:
    """Build the selector of a method config whose `options` have a `class`.

    `class` is a dotted name or, from Python, a class or an estimator whose parameters are the
    defaults of `options`.
    """
    options = resolve_estimator(options)
    cls = import_class(options["class"])
    if issubclass(cls, Selector):
        selector = instantiate_class(options, _WRAPPER_OPTIONS).set_params(random_state=seed)
    else:
        if not (hasattr(cls, "fit") and hasattr(cls, "get_support") and hasattr(cls, "get_params")):
            raise InputError(
                f"{options['class']} is not a scikit-learn selector: it needs fit, get_support "
                "and get_params."
            )
        class_parameters = signature(cls).parameters
        wrapper_options = {
            key: options[key]
            for key in _WRAPPER_OPTIONS & set(options)
            if key not in class_parameters
        }
        plugin_options = {
            key: value for key, value in options.items() if key not in wrapper_options
        }
        if "n_features" in plugin_options:
            wrapper_options["n_features"] = plugin_options["n_features"]
        selector = Plugin(
            estimator=instantiate_class(plugin_options, _WRAPPER_OPTIONS),
            random_state=seed,
            **wrapper_options,
        )
    selector.check_options()
    return selector

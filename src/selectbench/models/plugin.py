"""Plug-in models: a scikit-learn or scikit-survival estimator that a config names by ``class``.

An estimator's probabilities, values or survival curves are used as they are. If it gives only a
score, or its curves would ignore a competing event, the task's regression converts its out-of-fold
scores to predictions. A plug-in is benchmarked but never saved, since that would need a pickle.
"""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from selectbench.arrays import Floats, iter_column_blocks, standardise
from selectbench.config.plugin_classes import (
    clone_with_seed,
    format_plugin,
    instantiate_class,
    resolve_estimator,
)
from selectbench.descriptions import Clause, ComponentDescription
from selectbench.errors import InputError
from selectbench.models.base import FitResult, ModelOptions, ModelSpec
from selectbench.models.linear import RegressionOptions, fit_regression
from selectbench.models.predictor import FunctionScore, Link, Predictor
from selectbench.models.training_set import TrainingSet
from selectbench.tasks import (
    BINARY,
    COMPETING_RISKS,
    CONTINUOUS,
    MULTICLASS,
    SURVIVAL,
    Task,
    find_for_task,
)

_SCORE_NOTE = "A regression on the plug-in's out-of-fold scores gives its predicted risks."


class PluginOptions(ModelOptions):
    """``config`` holds the key ``class`` and the estimator's parameters."""

    config: dict[str, Any]


class _Adapter(NamedTuple):
    """How the estimators of some tasks are recognised and read.

    Attributes
    ----------
    method_name : the method whose result ``read_outputs`` converts to the scores of ``link``; None
        if no method predicts what the task needs.
    score_method_name : the method whose scores are regressed on if there is no such method.
    """

    tasks: tuple[Task, ...]
    estimator_kind: str
    method_name: str | None
    read_outputs: Callable[[Any, Floats | None, Floats], Floats]
    link: Link
    score_method_name: str = "predict"


def _read_values(estimator: Any, times: Floats | None, X: Floats) -> Floats:
    return np.reshape(estimator.predict(X), (len(X), 1))


def _read_probabilities(estimator: Any, times: Floats | None, X: Floats) -> Floats:
    return np.asarray(estimator.predict_proba(X))


def _read_positive_probability(estimator: Any, times: Floats | None, X: Floats) -> Floats:
    return _read_probabilities(estimator, times, X)[:, 1:]


def _read_curves(estimator: Any, times: Floats | None, X: Floats) -> Floats:
    """Return the risk score, and the survival at ``times``, in blocks that bound the memory."""
    assert times is not None
    curves = [
        np.r_[1, curve(curve.x)][np.searchsorted(curve.x, times, "right")]
        for rows in iter_column_blocks((1, len(X)), 256)
        for curve in estimator.predict_survival_function(X[rows])
    ]
    return np.column_stack([estimator.predict(X), curves])


_ADAPTERS = (
    _Adapter(
        (BINARY,),
        "classifier",
        "predict_proba",
        _read_positive_probability,
        "identity",
        "decision_function",
    ),
    _Adapter(
        (MULTICLASS,),
        "classifier",
        "predict_proba",
        _read_probabilities,
        "probabilities",
        "decision_function",
    ),
    _Adapter((CONTINUOUS,), "regressor", "predict", _read_values, "identity"),
    _Adapter((SURVIVAL,), "survival model", "predict_survival_function", _read_curves, "curves"),
    _Adapter((COMPETING_RISKS,), "survival model", None, _read_values, "hazard"),
)


def build_estimator(options: PluginOptions, task: Task) -> Any:
    """Return the unfitted estimator. Raise ``InputError`` unless it can predict ``task``."""
    estimator = instantiate_class(resolve_estimator(options.config))
    name, adapter = format_plugin(options.config["class"]), find_for_task(_ADAPTERS, task)
    if (kind := _get_estimator_kind(estimator)) != adapter.estimator_kind:
        raise InputError(
            f"a {task.name} outcome needs a {adapter.estimator_kind}, and {name} is "
            + (f"a {kind}." if kind else "not a scikit-learn estimator with fit and predict.")
        )
    method_names = list(filter(None, (adapter.method_name, adapter.score_method_name)))
    if not any(hasattr(estimator, method_name) for method_name in method_names):
        raise InputError(f"{name} has neither {' nor '.join(method_names)}.")
    return estimator


def _get_estimator_kind(estimator: Any) -> str | None:
    """scikit-survival's tags do not mark survival models, so its mixin class does."""
    from sklearn.utils import get_tags
    from sksurv.base import SurvivalAnalysisMixin

    if not all(hasattr(estimator, name) for name in ("fit", "predict", "__sklearn_tags__")):
        return None
    final_step = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    if isinstance(final_step, SurvivalAnalysisMixin):
        return "survival model"
    return get_tags(estimator).estimator_type or "survival model"


def fit_plugin(data: TrainingSet, options: PluginOptions) -> FitResult:
    """Fit the estimator. Its warnings become notes, and are raised again."""
    from sklearn.exceptions import ConvergenceWarning

    estimator = build_estimator(options, data.outcome.task)
    adapter = find_for_task(_ADAPTERS, data.outcome.task)
    with warnings.catch_warnings(record=True, action="always") as caught:
        if adapter.method_name and hasattr(estimator, adapter.method_name):
            read_outputs = partial(adapter.read_outputs, _fit_clone(estimator, data), data.times)
            time_grid = np.empty(0) if data.times is None else data.times
            result = FitResult(Predictor(FunctionScore(read_outputs), adapter.link, 0.0, time_grid))
        else:
            result = _regress_on_scores(estimator, adapter.score_method_name, data)
    for item in caught:
        warnings.warn_explicit(item.message, item.category, item.filename, item.lineno)
    for category in dict.fromkeys(item.category for item in caught):
        result = result.add_note(f"The plug-in raised a {category.__name__}.")
        if issubclass(category, ConvergenceWarning):
            result = replace(result, converged=False)
    return result


def _fit_clone(estimator: Any, data: TrainingSet) -> Any:
    fitted = clone_with_seed(estimator, data.seed)
    fitted.fit(data.X.copy(), data.outcome.to_sklearn_target())  # It may modify X.
    return fitted


def _regress_on_scores(estimator: Any, method_name: str, data: TrainingSet) -> FitResult:
    """Fit the task's regression to out-of-fold scores, and apply it to the full fit's scores."""

    def fit_score(training: TrainingSet) -> FunctionScore:
        method = getattr(_fit_clone(estimator, training), method_name)
        return FunctionScore(lambda X: np.reshape(method(X), (len(X), -1)))

    is_held_out_by_fold = np.unique(data.fold_index)[:, None] == data.fold_index
    scores = np.concatenate(
        [fit_score(data.take(~rows))(data.X[rows]) for rows in is_held_out_by_fold]
    )[np.argsort(np.argsort(data.fold_index, kind="stable"))]
    z_scores, mean, scale = standardise(scores)
    regression = fit_regression(replace(data, X=z_scores), RegressionOptions())
    full_score, predictor = fit_score(data), regression.predictor
    score = FunctionScore(lambda X: predictor.score((full_score(X) - mean) / scale))
    return FitResult(
        replace(predictor, score=score),
        converged=regression.converged,
        notes=(_SCORE_NOTE,),
        out_of_bag_risk=predictor.predict_risk(z_scores),
    )


def describe_plugin(options: PluginOptions, task: Task) -> ComponentDescription:
    """Describe the plug-in without importing its module."""
    parameters = dict(options.config)
    return ComponentDescription(
        f"the plug-in {format_plugin(parameters.pop('class'))}",
        clauses=(Clause("which was benchmarked but could not be recommended"),),
        options=tuple(parameters.items()),
    )


PLUGIN = ModelSpec(
    name="plugin",
    display_name="a plug-in",
    tasks=tuple(task for adapter in _ADAPTERS for task in adapter.tasks),
    options_type=PluginOptions,
    seed_name="plugin",
    fit=fit_plugin,
    describe=describe_plugin,
)

"""Selectors by name. A method's module is imported only when that method is requested."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from selectbench.config.plugin_classes import format_plugin
from selectbench.config.study import ComponentConfig
from selectbench.descriptions import ComponentDescription
from selectbench.errors import InputError, suggest_name
from selectbench.records import DatasetMetadata

if TYPE_CHECKING:
    from selectbench.cohort.model import Cohort
    from selectbench.methods.base import Selector


class _MethodSpec(NamedTuple):
    module: str
    class_name: str
    preset: tuple[tuple[str, Any], ...] = ()


_METHODS = {
    "projection": _MethodSpec("projection", "Projection"),
    "grasp": _MethodSpec("grasp", "GRASP"),
    "grasp_paper": _MethodSpec("grasp", "GRASP", (("form", "printed"),)),
    "exclusive_lasso": _MethodSpec("exclusive_lasso", "ExclusiveLasso"),
    "varfs": _MethodSpec("varfs", "VaRFS"),
    "varfs_paper": _MethodSpec(
        "varfs", "VaRFS", (("form", "printed"), ("n_features", 5), ("tune", None))
    ),
    "lasso": _MethodSpec("penalised.lasso", "Lasso"),
    "priority_lasso": _MethodSpec("penalised.priority_lasso", "PriorityLasso"),
    "lasso_matched": _MethodSpec("penalised.lasso_matched", "MatchedLasso"),
    "relaxed_lasso": _MethodSpec("penalised.relaxed_lasso", "RelaxedLasso"),
    "elastic_net": _MethodSpec("penalised.elastic_net", "ElasticNet"),
    "group_lasso": _MethodSpec("penalised.group_lasso", "GroupLasso"),
    "sparse_group_lasso": _MethodSpec("penalised.sparse_group_lasso", "SparseGroupLasso"),
    "ipf_lasso": _MethodSpec("penalised.ipf_lasso", "IPFLasso"),
    "mrmr": _MethodSpec("filters.mrmr", "MRMR"),
    "wilcoxon": _MethodSpec("filters.wilcoxon", "Wilcoxon"),
    "shap": _MethodSpec("importance.shap_selector", "ShapSelector"),
    "forest_importance": _MethodSpec("importance.forest_importance", "ForestImportance"),
    "boruta": _MethodSpec("importance.boruta", "Boruta"),
    "afs": _MethodSpec("importance.afs", "AFS"),
    "all_features": _MethodSpec("controls", "AllFeatures"),
    "fixed": _MethodSpec("fixed", "Fixed"),
    "keep_only": _MethodSpec("controls", "KeepOnly"),
}

METHOD_NAMES = tuple(_METHODS)

# Selector parameters that a study sets itself, with the config key that each comes from.
STUDY_PARAMETERS = {
    "random_state": "seed",
    "variables": "data",
    "feature_groups": "data.groups",
    "keep": "data.keep",
    "variability": "data.variability",
    "continuous": "data.outcome",
    "multiclass": "data.outcome",
}


# Quoted, or `inspect.signature` would fail on a name that is imported only for type checkers.
def make_selector(name: str, **options: Any) -> "Selector":  # noqa: UP037
    """Return a scikit-learn selector.

    Parameters
    ----------
    name : one of `METHOD_NAMES`.
    **options : the selector's parameters, which docs/methods.md lists.

    Examples
    --------
    >>> make_selector("exclusive_lasso", feature_groups=labels, prune="ebic").fit(X, y).selected_
    """
    method = _find_method(name)
    cls = getattr(import_module(f"{__package__}.{method.module}"), method.class_name)
    valid_options = cls().get_params()
    for option in options:
        if option not in valid_options:
            hint = suggest_name("lam" if option == "lambda" else option, valid_options)
            raise InputError(f"{name} has no option {option!r}. {hint}")
    selector = cls(**dict(method.preset) | options)
    selector.check_options()
    return selector


def make_configured_selector(method_config: ComponentConfig, seed: int = 0) -> Selector:
    """Return the selector of `method_config`, which may name a plug-in's `class`."""
    if "class" in method_config.options:
        return import_module(f"{__package__}.plugin").build_plugin(method_config.options, seed)
    return make_selector(method_config.name, **method_config.options | {"random_state": seed})


def describe_method(method_config: ComponentConfig) -> ComponentDescription:
    """Return the description of `method_config`. A plug-in's module is not imported."""
    if "class" not in method_config.options:
        return make_configured_selector(method_config).describe()
    options = dict(method_config.options)
    class_path = format_plugin(options.pop("class"))
    return ComponentDescription(f"the plug-in {class_path}", options=tuple(options.items()))


def get_method_module(method_config: ComponentConfig) -> str:
    """Return the dotted name of the module that implements a method, without importing it."""
    if "class" in method_config.options:
        plugin = method_config.options["class"]
        return getattr(plugin, "__module__", None) or str(plugin).rpartition(".")[0]
    return f"{__package__}.{_find_method(method_config.name).module}"


def has_own_model(method_config: ComponentConfig) -> bool:
    """Whether a method's selections carry coefficients, for the "own" downstream model."""
    return make_configured_selector(method_config).has_own_model


def get_default_methods(metadata: DatasetMetadata) -> tuple[str, ...]:
    """Return the methods of a study that names none."""
    is_applicable = {
        "projection": True,
        "exclusive_lasso": metadata.groups,
        "varfs": bool(metadata.sources),
        "lasso": True,
        "all_features": True,
        "keep_only": metadata.keep,
    }
    return tuple(name for name in is_applicable if is_applicable[name])


def check_method(method_config: ComponentConfig, metadata: DatasetMetadata) -> None:
    """Raise `InputError` unless `method_config` is valid and applies to a study's data."""
    try:
        for option in () if "class" in method_config.options else method_config.options:
            if key := STUDY_PARAMETERS.get(option):
                raise InputError(f"{option!r} is for Python callers. In a study, {key!r} sets it.")
        selector = make_configured_selector(method_config)
        if selector.n_features == 0:
            raise InputError("'n_features' must be at least 1, got 0.")
        selector.check_study(metadata)
    except InputError as error:
        raise InputError(f"method {method_config.label!r}: {error}") from error


def check_method_names(method_config: ComponentConfig, cohort: Cohort) -> None:
    """Raise `InputError` if `method_config` names a variable or group that `cohort` lacks."""
    selector = make_configured_selector(method_config)
    try:
        selector.check_names(cohort.main.predictors.columns, cohort.groups.values())
    except InputError as error:
        raise InputError(f"method {method_config.label!r}: {error}") from error


def _find_method(name: str) -> _MethodSpec:
    if name not in _METHODS:
        raise InputError(f"there is no method {name!r}. {suggest_name(name, _METHODS)}")
    return _METHODS[name]

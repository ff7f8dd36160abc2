"""The ``class`` key of a plug-in method or model: importing, building and naming its estimator."""

from collections.abc import Collection, Mapping
from importlib import import_module
from inspect import Parameter, signature
from typing import Any

from selectbench.errors import InputError, suggest_name


def resolve_estimator(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """If ``class`` is an estimator, return its class, with its parameters as default options."""
    estimator = options["class"]
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        return options
    from sklearn.base import clone

    return clone(estimator).get_params(deep=False) | {**options, "class": type(estimator)}


def instantiate_class(value: Any, wrapper_options: Collection[str] = ()) -> Any:
    """Turn a mapping with a ``class`` into that object. Its options may be such mappings too.

    ``wrapper_options`` are further valid keys, which an error for an unknown key may suggest.
    """
    if not isinstance(value, Mapping) or "class" not in value:
        return value
    cls, name = import_class(value["class"]), format_plugin(value["class"])
    options = {key: instantiate_class(option) for key, option in value.items() if key != "class"}
    class_parameters = signature(cls).parameters
    if not any(each.kind is Parameter.VAR_KEYWORD for each in class_parameters.values()):
        for key in options:
            if key not in class_parameters:
                hint = suggest_name(key, [*class_parameters, *sorted(wrapper_options)])
                raise InputError(f"{name} has no option {key!r}. {hint}")
    try:
        instance = cls(**options)
        if hasattr(instance, "_parameter_constraints"):  # scikit-learn defers this to fit.
            instance._validate_params()
        return instance
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} cannot be built: {error}") from error


def import_class(path: Any) -> type:
    """Return the class with the dotted name ``path``, which may also be the class itself."""
    if isinstance(path, type):
        return path
    module, _, name = str(path).rpartition(".")
    if not module or module.startswith("."):
        raise InputError(f"'class' must be like my_package.MyClass, not {path!r}.")
    try:
        imported_module = import_module(module)
    except Exception as error:
        raise InputError(
            f"cannot import {module!r} ({type(error).__name__}: {error}). Install it in the "
            "environment that runs selectbench, or put it beside the config file."
        ) from error
    if not isinstance(cls := getattr(imported_module, name, None), type):
        classes = [key for key, each in vars(imported_module).items() if isinstance(each, type)]
        raise InputError(f"{module} has no class {name!r}. {suggest_name(name, classes)}")
    return cls


def clone_with_seed(estimator: Any, seed: int) -> Any:
    """Return an unfitted copy in which every ``random_state`` that is None is ``seed``."""
    from sklearn.base import clone

    seeds = {
        name: seed % 2**31
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    }
    return clone(estimator).set_params(**seeds)


def format_plugin(plugin: Any) -> str:
    """Return a plug-in's ``class`` as text: a class's dotted name, or an estimator's ``repr``."""
    if isinstance(plugin, type):
        return f"{plugin.__module__}.{plugin.__qualname__}"
    return " ".join(str(plugin).split())

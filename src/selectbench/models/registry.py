"""The models that a config can name, and the validation of their options."""

from typing import Any

from pydantic import ValidationError

from selectbench.config.study import ComponentConfig, TrainingConfig
from selectbench.descriptions import ComponentDescription
from selectbench.errors import InputError, format_list, suggest_name
from selectbench.models.base import CLASS_WEIGHT_TASKS, ModelOptions, ModelSpec
from selectbench.models.boosting import XGBOOST
from selectbench.models.cause_specific import CAUSE_SPECIFIC_COX
from selectbench.models.fine_gray import FINE_GRAY
from selectbench.models.forest import RANDOM_FOREST, RANDOM_SURVIVAL_FOREST
from selectbench.models.lda import LDA
from selectbench.models.linear import COX, LINEAR, LOGISTIC
from selectbench.models.plugin import PLUGIN, PluginOptions, build_estimator
from selectbench.models.points import POINTS
from selectbench.models.selector_fit import SELECTOR_FIT
from selectbench.records import DatasetMetadata
from selectbench.tasks import Task

MODELS: dict[str, ModelSpec[Any]] = {
    spec.name: spec
    for spec in (
        *(LOGISTIC, COX, FINE_GRAY, CAUSE_SPECIFIC_COX, LINEAR, LDA),
        *(RANDOM_FOREST, RANDOM_SURVIVAL_FOREST, XGBOOST, POINTS, SELECTOR_FIT),
    )
}


def is_plugin_model(config: ComponentConfig) -> bool:
    """Whether ``config`` names a plug-in, which cannot be saved and so is never recommended."""
    return "class" in config.options


def get_model_spec(config: ComponentConfig) -> ModelSpec[Any]:
    """Return the model that ``config`` names, or raise ``InputError``."""
    if is_plugin_model(config):
        return PLUGIN
    if config.name not in MODELS:
        raise InputError(
            f"models: unknown model {config.name!r}. {suggest_name(config.name, MODELS)}"
        )
    return MODELS[config.name]


def get_model_display_name(name: str) -> str:
    """Return a model's short name for use in a sentence. ``name`` may be a custom label."""
    return MODELS[name].display_name if name in MODELS else f"the model {name}"


def get_default_models(metadata: DatasetMetadata) -> tuple[ComponentConfig, ...]:
    """Return the models of a study that configures none."""
    return (ComponentConfig.model_validate(metadata.task.default_model),)


def describe_model(config: ComponentConfig, task: Task) -> ComponentDescription:
    """Describe a configured model for the report's methods section."""
    return get_model_spec(config).describe(parse_options(config), task)


def check_model(config: ComponentConfig, metadata: DatasetMetadata) -> None:
    """Raise ``InputError`` for an unknown model, an invalid option or an unsupported task."""
    options, task = parse_options(config), metadata.task
    if isinstance(options, PluginOptions):
        try:
            build_estimator(options, task)
        except InputError as error:
            raise InputError(f"models: {config.label!r}: {error}") from error
    if task not in get_model_spec(config).tasks:
        supported_names = [name for name, spec in MODELS.items() if task in spec.tasks]
        raise InputError(
            f"models: {config.name!r} does not support a {task.name} outcome. "
            f"Choose from {format_list(supported_names)}."
        )
    if options.has_class_weights and task not in CLASS_WEIGHT_TASKS:
        raise InputError(
            f"models: {config.label!r}: 'class_weight' is for binary outcomes, but the outcome "
            f"is {task.name}. Remove it."
        )


def check_training(training: TrainingConfig, metadata: DatasetMetadata) -> None:
    """Check every model, and that the task supports ``calibrate`` and ``threshold`` if set."""
    for config in training.models:
        check_model(config, metadata)
    if training.models and all(map(is_plugin_model, training.models)):
        raise InputError(
            "models: a plug-in cannot be saved, so the study would have no model to recommend. "
            f"Add a built-in model, such as {metadata.task.default_model!r}."
        )
    if metadata.task.uses_threshold:
        return
    for key in ("calibrate", "threshold"):
        if getattr(training, key) != TrainingConfig.model_fields[key].default:
            raise InputError(
                f"{key}: this key is for binary outcomes, but the outcome is "
                f"{metadata.task.name}. Remove it."
            )


def parse_options(config: ComponentConfig) -> ModelOptions:
    """Return ``config.options`` as the model's ``options_type``, or raise ``InputError``."""
    if is_plugin_model(config):
        return PluginOptions(config=config.options)
    options_type = get_model_spec(config).options_type
    valid_keys = options_type.model_fields
    for key in config.options:
        if key not in valid_keys:
            hint = suggest_name(key, valid_keys) if valid_keys else "It takes no options."
            raise InputError(f"models: {config.label!r} has no option {key!r}. {hint}")
    try:
        return options_type.model_validate(config.options)
    except ValidationError as error:
        detail = error.errors()[0]
        raise InputError(
            f"models: {config.label!r}: {detail['loc'][0]} is {detail['input']!r}. {detail['msg']}."
        ) from None

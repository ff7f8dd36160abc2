"""Checks a study against its data and fills in its defaults, before anything is fitted."""

from typing import TYPE_CHECKING

from selectbench.config.split import SplitConfig
from selectbench.config.study import ComponentConfig, Study
from selectbench.errors import InputError, suggest_name
from selectbench.records import DatasetMetadata
from selectbench.seeds import derive_seed

if TYPE_CHECKING:
    from selectbench.cohort.model import Cohort

# On a small cohort, the ranking of pipelines in one cross-validation depends on its folds.
_MAX_ROWS_FOR_REPEATS = 1_000
_DEFAULT_REPEATS = 3


def derive_study_seed(name: str, config_seed: int) -> int:
    return derive_seed(config_seed, name)


def resolve_study(study: Study, metadata: DatasetMetadata) -> Study:
    """Return ``study`` with its defaults for the data. Raises ``InputError`` for a bad setting."""
    from selectbench.methods.registry import check_method, get_default_methods
    from selectbench.models.registry import check_training, get_default_models, is_plugin_model

    for method in study.methods:
        check_method(method, metadata)
    default_methods = tuple(map(ComponentConfig.model_validate, get_default_methods(metadata)))
    methods, models = study.methods or default_methods, study.models or get_default_models(metadata)
    if not study.models and any(method.name == "projection" for method in methods):
        # Refitting projection's variables to the outcome predicts worse than its own coefficients.
        models += (ComponentConfig.model_validate("own"),)
    split = study.split
    is_default_study = not study.methods and "split" not in study.model_fields_set
    if is_default_study and metadata.rows <= _MAX_ROWS_FOR_REPEATS:
        split = SplitConfig(repeats=_DEFAULT_REPEATS)
    # A plug-in model cannot be saved without a pickle.
    excluded = [*study.recommend.exclude_models, *(m.label for m in models if is_plugin_model(m))]
    recommend = study.recommend.model_copy(
        update={"exclude_models": tuple(dict.fromkeys(excluded))}
    )
    resolved = study.model_copy(
        update={"methods": methods, "models": models, "split": split, "recommend": recommend}
    )
    check_training(resolved.training, metadata)
    _check_pipelines(resolved)
    return resolved


def _check_pipelines(study: Study) -> None:
    """Check that ``recommend`` names a pipeline that the study fits."""
    from selectbench.methods.registry import has_own_model
    from selectbench.models.selector_fit import SELECTOR_FIT

    rule = study.recommend
    for key, label, configs in (
        ("method", rule.method, study.methods),
        ("model", rule.model, study.models),
        *(("model", label, study.models) for label in rule.exclude_models),
    ):
        labels = [config.label for config in configs]
        if label is not None and label not in labels:
            raise InputError(
                f"recommend: the study has no {key} {label!r}. {suggest_name(label, labels)}"
            )
    if not any(
        rule.matches(method.label, model.label)
        and (model.name != SELECTOR_FIT.name or has_own_model(method))
        for method in study.methods
        for model in study.models
    ):
        raise InputError(
            "recommend: no pipeline is left to save. A plug-in model cannot be saved, and "
            f"{SELECTOR_FIT.name!r} needs a method with its own coefficients. Name another one."
        )


def check_variable_names(study: Study, cohort: Cohort) -> None:
    """Check the variables and groups that the study's methods and diagnostics name."""
    from selectbench.methods.registry import check_method_names

    for method in study.methods:
        check_method_names(method, cohort)
    variable = study.diagnostics.variable
    if variable is not None and cohort.main.predictors.dtypes.get(variable) != "float64":
        raise InputError(f"diagnostics.variable: {variable!r} is not a numeric predictor.")

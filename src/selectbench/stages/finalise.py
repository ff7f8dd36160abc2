"""The finalise stage: refit the recommended pipeline on all development rows."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from selectbench.cohort.model import Cohort
from selectbench.cohort.profile import NumericProfile
from selectbench.config.outcome_config import OutcomeConfig
from selectbench.config.study import TrainingConfig
from selectbench.models.coefficients import COLUMNS, tabulate_coefficients
from selectbench.models.families import get_family
from selectbench.models.final_model import FinalModel
from selectbench.models.fitting import FitError, Trainer, take_training_rows
from selectbench.models.saved import SavedModel
from selectbench.readers.column_names import match_column_names
from selectbench.records import ResamplingPlan, SplitSelection


def finalise_model(
    cohort: Cohort,
    plan: ResamplingPlan,
    selections_by_method: Mapping[str, list[SplitSelection]],
    recommendation: pd.DataFrame,
    training: TrainingConfig,
    seed: int,
    cache: Path,
) -> FinalModel:
    """Refit the pipeline in the recommended row of ``recommendation``, if there is one.

    The fit is identical to the one with which the train stage predicts the external cohorts.
    ``cache`` is the train stage's directory of tuned hyperparameters.
    """
    recommended_rows = recommendation[recommendation["recommended"].eq(True)]
    if recommended_rows.empty:
        return FinalModel(None, pd.DataFrame(columns=COLUMNS), converged=True)
    method_label, model_label = recommended_rows.iloc[0][["method", "model"]]
    split = plan.final
    (selection,) = (item for item in selections_by_method[method_label] if item.split == split.name)
    if not training.reads_inner:
        selection = replace(selection, inner=())
    patients = take_training_rows(cohort.main, split, selection)
    configs = tuple(config for config in training.models if config.label == model_label)
    training = training.model_copy(update={"models": configs})
    with threadpool_limits(1):
        models = Trainer(patients, split, plan.times, training, seed, Path(cache)).fit(selection)
    if not models:
        raise FitError(
            f"method {method_label!r} has no model {model_label!r} on split {split.name}."
        )
    (model,) = models
    variables = {"*", *model.pipeline.encoder.variable}
    if cohort.outcome_config is not None:  # ``validate`` reads the outcome as the study did.
        outcome_columns = OutcomeConfig.model_validate(cohort.outcome_config).columns
        variables.update(match_column_names(outcome_columns, cohort.missing).values())
        variables.update(match_column_names(outcome_columns, cohort.recode).values())
    family = get_family(model.pipeline.task)
    horizon, follow_up = family.get_time_limits(patients.outcome, plan.times)
    used_predictors = patients.predictors[pd.unique(model.pipeline.encoder.variable)]
    signal = recommended_rows.iloc[0]["signal"]
    saved = SavedModel(
        pipeline=model.pipeline,
        outcome_description=cohort.load_report.outcome,
        method_label=method_label,
        model_label=model_label,
        missing_codes={name: codes for name, codes in cohort.missing.items() if name in variables},
        profile=NumericProfile.fit(used_predictors, cohort.units),
        signal=None if pd.isna(signal) else bool(signal),
        horizon=horizon,
        follow_up=follow_up,
        replacements={name: cells for name, cells in cohort.recode.items() if name in variables},
        outcome_config=cohort.outcome_config,
        outcome_levels=cohort.outcome_levels,
    )
    return FinalModel(saved, tabulate_coefficients(model, patients), model.result.converged)

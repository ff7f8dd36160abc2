"""The train stage: fit every model to one method's selections, and predict the held-out rows."""

from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from selectbench.arrays import Ints
from selectbench.cohort.model import Cohort, Patients
from selectbench.config.study import TrainingConfig
from selectbench.models.fitting import TrainedPipeline, Trainer, take_training_rows, take_variables
from selectbench.records import (
    INNER_COHORT,
    TEST_COHORT,
    CohortPrediction,
    FitRecord,
    ResamplingPlan,
    Split,
    SplitSelection,
)

_HeldOutRows = dict[str, tuple[Patients, Ints]]


def train_models(
    cohort: Cohort,
    plan: ResamplingPlan,
    selections: list[SplitSelection],
    training: TrainingConfig,
    seed: int,
    cache: Path,
) -> list[FitRecord]:
    """Return one record per split and model, skipping splits that have no rows to predict.

    ``cache`` is the directory through which a study's jobs share tuned hyperparameters.
    """
    splits = {split.name: split for split in plan.splits}
    records = []
    with threadpool_limits(1):
        for selection in selections:
            split = splits[selection.split]
            if held_out := _get_held_out_rows(cohort, plan, split):
                patients = take_training_rows(cohort.main, split, selection)
                trainer = Trainer(patients, split, plan.times, training, seed, Path(cache))
                records += _predict_held_out_rows(trainer.fit(selection), held_out, plan, split)
    return records


def _get_held_out_rows(cohort: Cohort, plan: ResamplingPlan, split: Split) -> _HeldOutRows:
    """Return the table and row indices of each cohort that the fits of ``split`` predict."""
    held_out = {TEST_COHORT: (cohort.main, split.test)} if len(split.test) else {}
    if split.name == plan.final.name:
        for name, patients in cohort.external.items():
            held_out[name] = patients, np.arange(len(patients))
    return held_out


def _predict_held_out_rows(
    models: list[TrainedPipeline], held_out: _HeldOutRows, plan: ResamplingPlan, split: Split
) -> list[FitRecord]:
    if not models:
        return []
    preprocessor = models[0].pipeline.preprocessor  # All models of a split share it.
    variables = set(preprocessor.encoder.variable)
    predictions_by_model: list[list[CohortPrediction]] = [[] for _ in models]
    for name, (patients, rows) in held_out.items():
        X = preprocessor.transform(take_variables(patients.predictors, variables).take(rows))
        for model, predictions in zip(models, predictions_by_model, strict=True):
            predictions.append(CohortPrediction(name, rows, model.pipeline.predict(X, plan.times)))
    return [
        _make_fit_record(model, split, predictions)
        for model, predictions in zip(models, predictions_by_model, strict=True)
    ]


def _make_fit_record(
    model: TrainedPipeline, split: Split, predictions: list[CohortPrediction]
) -> FitRecord:
    if model.out_of_fold is not None:
        predictions = [*predictions, CohortPrediction(INNER_COHORT, split.train, model.out_of_fold)]
    settings = dict(model.result.hyperparameters)
    if model.pipeline.task.uses_threshold:
        (settings["threshold"],) = model.pipeline.cut_points
    return FitRecord(
        model.config.label,
        split.name,
        tuple(predictions),
        settings,
        model.result.converged,
        model.result.notes,
    )

"""Fit a study's models to one split's training rows, with their out-of-fold predictions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from selectbench.arrays import Floats, Ints
from selectbench.cohort.model import Patients
from selectbench.config.study import ComponentConfig, TrainingConfig
from selectbench.forests.ensemble import TreeEnsemble
from selectbench.models.base import FitResult, Hyperparameters
from selectbench.models.calibration import MIN_SLOPE, fit_platt_scaling, fit_threshold
from selectbench.models.families import get_family
from selectbench.models.null_model import fit_null_model
from selectbench.models.pipeline import Pipeline
from selectbench.models.registry import get_model_spec, parse_options
from selectbench.models.training_set import TrainingSet
from selectbench.models.tuning import tune_with_cache
from selectbench.preprocessing.preprocessor import Preprocessor, fit_preprocessor
from selectbench.records import Selection, Split, SplitSelection
from selectbench.seeds import derive_seed
from selectbench.tasks import Outcome, Prediction, Task

_NO_SPLITS_NOTE = (
    "No tree found a split that its settings allow, so every patient has the same risk."
)
_MIN_SLOPE_NOTE = "No discrimination out of fold, so the calibrated risks are nearly constant."
_CLASS_WEIGHT_NOTE = "Classes are weighted, so risks are not probabilities until calibrated."


class FitError(RuntimeError):
    """A model could not be fitted. The message names the model, the split and the cause."""


@dataclass(frozen=True, eq=False)
class TrainedPipeline:
    """One model, fitted on one split.

    Attributes
    ----------
    out_of_fold : the prediction of each training row from the other inner folds; None if the
        selection has no inner selections.
    """

    config: ComponentConfig
    pipeline: Pipeline
    result: FitResult
    out_of_fold: Prediction | None = None


def take_training_rows(patients: Patients, split: Split, selection: SplitSelection) -> Patients:
    """Return the rows ``split.train``, with the variables of the outer and inner selections."""
    variables = {name for item in (selection.outer, *selection.inner) for name in item.variables}
    return replace(patients, predictors=take_variables(patients.predictors, variables)).take(
        split.train
    )


def take_variables(predictors: pd.DataFrame, variables: set[str]) -> pd.DataFrame:
    """Return ``variables`` in the order of ``predictors``, so that no fit depends on their rank."""
    is_selected = predictors.columns.isin(variables)
    if is_selected.sum() < len(variables):
        raise KeyError(f"variables not in predictors: {variables - set(predictors.columns)}")
    return predictors if is_selected.all() else predictors.iloc[:, np.flatnonzero(is_selected)]


@dataclass(frozen=True, eq=False)
class Trainer:
    """Fits models to ``patients``, which holds exactly the training rows of ``split``."""

    patients: Patients
    split: Split
    times: Floats | None
    training: TrainingConfig
    seed: int
    cache_directory: Path

    @property
    def task(self) -> Task:
        return self.patients.outcome.task

    def fit(self, selection: SplitSelection) -> list[TrainedPipeline]:
        """Fit ``training.models``, skipping any that needs coefficients the selection lacks."""
        configs = [
            config
            for config in self.training.models
            if selection.outer.coef is not None or not get_model_spec(config).needs_selector_fit
        ]
        if not configs:
            return []
        models = self._fit_outer(configs, selection.outer)
        if selection.inner:
            models = self._add_out_of_fold_predictions(models, selection.inner)
        if self.task.uses_threshold:
            models = [self._add_threshold(self._add_calibration(model)) for model in models]
        return models

    def _fit_outer(
        self, configs: Sequence[ComponentConfig], selection: Selection
    ) -> list[TrainedPipeline]:
        preprocessor, data = self._make_training_set(selection, np.arange(len(self.patients)))
        has_risk_groups = get_family(self.task).has_risk_groups
        models = []
        for config in configs:
            with self._add_error_context(config):
                result = self._fit_model(config, data, {})
            cut_points = _compute_risk_tertiles(result, data.X) if has_risk_groups else ()
            pipeline = Pipeline(
                self.task,
                preprocessor,
                result.predictor,
                cut_points,
                class_labels=data.outcome.class_labels,
            )
            models.append(TrainedPipeline(config, pipeline, result))
        return models

    def _add_out_of_fold_predictions(
        self, models: list[TrainedPipeline], selections: Sequence[Selection]
    ) -> list[TrainedPipeline]:
        fold_index = self.split.inner
        parts_by_model: list[list[Prediction]] = [[] for _ in models]
        for fold, selection in enumerate(selections):
            training_rows = np.flatnonzero(fold_index != fold)
            held_out_rows = np.flatnonzero(fold_index == fold)
            preprocessor, data = self._make_training_set(selection, training_rows)
            X = preprocessor.transform(self._take_predictors(selection, held_out_rows))
            for model, parts in zip(models, parts_by_model, strict=True):
                with self._add_error_context(model.config, f", inner fold {fold + 1}"):
                    result = self._fit_model(model.config, data, model.result.hyperparameters)
                pipeline = replace(
                    model.pipeline, preprocessor=preprocessor, predictor=result.predictor
                )
                parts.append(pipeline.predict(X, self.times))
        # The parts are sorted by fold. The inverse of that permutation restores the row order.
        row_order = np.argsort(np.argsort(fold_index, kind="stable"))
        return [
            replace(model, out_of_fold=type(parts[0]).concatenate(parts).take(row_order))
            for model, parts in zip(models, parts_by_model, strict=True)
        ]

    def _fit_model(
        self, config: ComponentConfig, data: TrainingSet, outer_hyperparameters: Hyperparameters
    ) -> FitResult:
        """Fit one model. ``outer_hyperparameters``, unless empty, replaces ``ModelSpec.tune``."""
        _check_strata(data.outcome)
        spec, options = get_model_spec(config), parse_options(config)
        if not data.X.shape[1]:
            return fit_null_model(data, spec)
        data = replace(data, seed=derive_seed(self.seed, "train", self.split.name, spec.seed_name))
        if spec.tune is None:
            result = spec.fit(data, options)
        else:
            values = outer_hyperparameters or tune_with_cache(
                spec.tune, data, options, self.cache_directory
            )
            result = spec.fit(data, options.model_copy(update=values))
            result = replace(result, hyperparameters=values)
        score = result.predictor.score
        if isinstance(score, TreeEnsemble) and not score.has_splits:
            return result.add_note(_NO_SPLITS_NOTE)
        return result

    def _add_calibration(self, model: TrainedPipeline) -> TrainedPipeline:
        """Fit Platt scaling to the out-of-fold risks, if ``training.calibrate`` is set."""
        if not len(model.pipeline.encoder.variable):
            return model
        if not self.training.calibrate:
            if parse_options(model.config).has_class_weights:
                return replace(model, result=model.result.add_note(_CLASS_WEIGHT_NOTE))
            return model
        out_of_fold = self._require_out_of_fold(model, "calibrate")
        calibration = fit_platt_scaling(out_of_fold.risk, self.patients.outcome.y)
        is_constant = calibration.slope == MIN_SLOPE
        return TrainedPipeline(
            model.config,
            replace(model.pipeline, calibration=calibration),
            model.result.add_note(_MIN_SLOPE_NOTE) if is_constant else model.result,
            replace(out_of_fold, risk=calibration.transform(out_of_fold.risk)),
        )

    def _add_threshold(self, model: TrainedPipeline) -> TrainedPipeline:
        """Set ``training.threshold``. A criterion is maximised on the out-of-fold risks."""
        threshold, out_of_fold = self.training.threshold, model.out_of_fold
        if isinstance(threshold, str):
            risk = self._require_out_of_fold(model, f"threshold: {threshold}").risk
            threshold = fit_threshold(risk, self.patients.outcome.y, threshold)
        if out_of_fold is not None:
            out_of_fold = self.task.make_prediction(out_of_fold.risk, (threshold,))
        pipeline = replace(model.pipeline, cut_points=(threshold,))
        return replace(model, pipeline=pipeline, out_of_fold=out_of_fold)

    def _require_out_of_fold(self, model: TrainedPipeline, setting: str) -> Prediction:
        with self._add_error_context(model.config):
            if model.out_of_fold is None:
                raise ValueError(f"{setting!r} needs inner selections, but there are none.")
            return model.out_of_fold

    def _make_training_set(
        self, selection: Selection, rows: Ints
    ) -> tuple[Preprocessor, TrainingSet]:
        predictors = self._take_predictors(selection, rows)
        preprocessor = fit_preprocessor(predictors, self.training.preprocess.remove_filters())
        return preprocessor, TrainingSet(
            X=preprocessor.transform(predictors),
            encoder=preprocessor.encoder,
            outcome=self.patients.outcome.take(rows),
            patient_index=pd.factorize(self.patients.ids[rows])[0],
            fold_index=self.split.inner[rows],
            selection=selection,
            times=self.times,
        )

    def _take_predictors(self, selection: Selection, rows: Ints) -> pd.DataFrame:
        predictors = take_variables(self.patients.predictors, set(selection.variables))
        return predictors if len(rows) == len(predictors) else predictors.take(rows)

    @contextmanager
    def _add_error_context(self, config: ComponentConfig, suffix: str = "") -> Iterator[None]:
        try:
            yield
        except Exception as error:
            context = f"model {config.label!r} failed on split {self.split.name}{suffix}"
            raise FitError(f"{context}: {type(error).__name__}: {error}") from error


def _check_strata(outcome: Outcome) -> None:
    """Reject training rows without a class or without events, which no model could predict."""
    counts = np.bincount(outcome.strata, minlength=len(outcome.stratum_names))
    for name, count in zip(outcome.stratum_names, counts, strict=True):
        if name is not None and not count:
            raise ValueError(f"the training rows have no {name}.")


def _compute_risk_tertiles(result: FitResult, X: Floats) -> tuple[float, ...]:
    risk = result.out_of_bag_risk
    if risk is None:
        risk = result.predictor.predict_risk(X)
    return tuple(np.quantile(risk, [1 / 3, 2 / 3]).tolist())

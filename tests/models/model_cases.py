"""Small synthetic studies for the tests of the models."""

import numpy as np
import pandas as pd

from selectbench.cohort.model import Cohort, LoadReport, Patients
from selectbench.config.split import SplitConfig
from selectbench.config.study import TrainingConfig
from selectbench.records import Selection, SplitSelection
from selectbench.resampling.splits import make_resampling_plan
from selectbench.stages.finalise import finalise_model
from selectbench.stages.train import train_models
from selectbench.tasks import (
    BinaryOutcome,
    CompetingRisksOutcome,
    ContinuousOutcome,
    MulticlassOutcome,
    SurvivalOutcome,
)

VARIABLES = ("age", "größe<2", "marker", "stage")
CLASS_LABELS = ("basal", "luminal A", "her2")
INNER_FOLD_COUNT = 5


def simulate_outcome(task_name, eta, rng):
    if task_name == "binary":
        return BinaryOutcome((rng.random(len(eta)) < 1 / (1 + np.exp(0.7 - eta))).astype(float))
    if task_name == "continuous":
        return ContinuousOutcome(2000 + 10 * (eta + rng.normal(size=len(eta))))
    if task_name == "multiclass":
        utilities = np.outer(eta, [1, 0, -1]) + rng.gumbel([0, 1, 0], size=(len(eta), 3))
        return MulticlassOutcome(utilities.argmax(axis=1), CLASS_LABELS)
    event, censoring = rng.exponential(30 * np.exp(-eta)), rng.uniform(0, 90, len(eta))
    if task_name == "competing_risks":
        times = np.array([censoring, event, rng.exponential(40 * np.exp(0.2 * eta))])
        return CompetingRisksOutcome.from_arrays(times.argmin(axis=0), times.min(axis=0))
    assert task_name == "survival"
    return SurvivalOutcome.from_arrays(event <= censoring, np.minimum(event, censoring))


def simulate_patients(task_name, row_count=400, seed=0):
    """Simulate three numeric variables, one with missing values, a factor and a noise variable."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(row_count, 4))
    stage = rng.choice(["I", "II", "III"], row_count, p=[0.5, 0.3, 0.2])
    eta = z[:, 0] - 0.7 * z[:, 1] + 0.4 * z[:, 2] + 0.8 * (stage == "III")
    predictors = {
        "age": 60 + 10 * z[:, 0],
        "größe<2": 1.7 + 0.1 * z[:, 1],
        "marker": np.where(rng.random(row_count) < 0.1, np.nan, z[:, 2]),
        "stage": pd.Categorical(stage),
        "noise": z[:, 3],
    }
    return make_patients(predictors, simulate_outcome(task_name, eta, rng))


def make_patients(predictors, outcome):
    ids = np.array([f"patient-{i}" for i in range(len(outcome))], object)
    return Patients(pd.DataFrame(predictors).rename(columns=str), outcome, ids)


def make_study(patients, split="holdout", **external):
    """Return a cohort and its resampling plan."""
    cohort = Cohort(patients, LoadReport("the outcome description"), external)
    return cohort, make_resampling_plan(cohort, SplitConfig.model_validate(split), None, 1)


def make_selection(variables, **selector_fit):
    return Selection(tuple(variables), (1.0,) * len(variables), len(variables), **selector_fit)


def make_split_selections(plan, variables=VARIABLES, inner=False, **selector_fit):
    selection = make_selection(variables, **selector_fit)
    inner_selections = (selection,) * INNER_FOLD_COUNT if inner else ()
    return [SplitSelection(split.name, selection, inner_selections) for split in plan.splits]


def run_training(
    cohort, plan, models, cache, variables=VARIABLES, inner=False, selector_fit=None, **training
):
    selections = make_split_selections(plan, variables, inner, **(selector_fit or {}))
    config = TrainingConfig(models=models, **training)
    return train_models(cohort, plan, selections, config, 1, cache)


def finalise_pipeline(study, model, cache, variables=VARIABLES, selector_fit=None, **training):
    """Return the ``FinalModel`` of a study that recommends ``model``."""
    cohort, plan = study
    config = TrainingConfig(models=[model], **training)
    row = {"method": "lasso", "model": config.models[0].label, "recommended": True, "signal": True}
    selections = make_split_selections(plan, variables, inner=True, **(selector_fit or {}))
    return finalise_model(
        cohort, plan, {"lasso": selections}, pd.DataFrame([row]), config, 1, cache
    )


def list_predictions(fit):
    """Return a fit's ``Prediction`` for each cohort: test, then external, then inner."""
    return [item.prediction for item in fit.predictions]


def assert_predictions_equal(actual, expected):
    """Compare every field: risks, curves, thresholds and cut points."""
    assert type(actual) is type(expected)
    np.testing.assert_equal(vars(actual), vars(expected))

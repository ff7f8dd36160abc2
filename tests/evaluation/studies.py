"""Small studies with fixed selections and predictions, so that only evaluation is under test."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from selectbench.cohort.model import Cohort, LoadReport, Patients
from selectbench.config.preprocess import PreprocessConfig
from selectbench.config.split import SplitConfig
from selectbench.config.study import RecommendConfig
from selectbench.records import (
    INNER_COHORT,
    TEST_COHORT,
    CohortPrediction,
    FitRecord,
    Selection,
    SplitSelection,
)
from selectbench.resampling.splits import make_resampling_plan
from selectbench.stages.evaluate import evaluate_method
from selectbench.stages.tabulate import tabulate_results
from selectbench.tasks import (
    BINARY,
    COMPETING_RISKS,
    CONTINUOUS,
    MULTICLASS,
    SURVIVAL,
    TASKS,
    BinaryOutcome,
    BinaryPrediction,
    CompetingRisksOutcome,
    CompetingRisksPrediction,
    ContinuousOutcome,
    ContinuousPrediction,
    MulticlassOutcome,
    MulticlassPrediction,
    SurvivalOutcome,
    SurvivalPrediction,
    Task,
    find_for_task,
)

METHODS = {"good": ("x0", "x1"), "weak": ("x1",), "noise": ("x2", "x3", "x4"), "empty": ()}
SEED = 7
CLASS_LABELS = ("basal", "her2", "luminal")


class GenerativeModel(NamedTuple):
    """A task's outcome and its true prediction, given the linear predictor ``eta``."""

    tasks: tuple[Task, ...]
    draw_outcome: Callable
    predict: Callable


def draw_survival_outcome(eta, rng):
    time, censoring = rng.exponential(np.exp(-eta)), rng.exponential(2, len(eta))
    return SurvivalOutcome.from_arrays(time <= censoring, np.minimum(time, censoring))


def predict_survival(eta, times, threshold):
    return SurvivalPrediction(eta, times, np.exp(-np.outer(np.exp(eta), times)), (0.0,))


def draw_competing_risks_outcome(eta, rng):
    """The competing cause has the constant hazard 0.5."""
    times = rng.exponential(np.broadcast_arrays(2, np.exp(-eta), 2))
    return CompetingRisksOutcome.from_arrays(times.argmin(axis=0), times.min(axis=0))


def predict_incidence(eta, times, threshold):
    hazard = np.exp(eta)[:, None]
    incidence = hazard / (hazard + 0.5) * -np.expm1(-(hazard + 0.5) * times)
    return CompetingRisksPrediction(eta, times, 1 - incidence, (0.0,))


def predict_classes(eta, times=None, threshold=None):
    return MulticlassPrediction(softmax(np.outer(eta, [-1, 0, 1]), axis=1), CLASS_LABELS)


def draw_multiclass_outcome(eta, rng):
    return MulticlassOutcome(
        rng.multinomial(1, predict_classes(eta).risk).argmax(axis=1), CLASS_LABELS
    )


GENERATIVE_MODELS = (
    GenerativeModel((MULTICLASS,), draw_multiclass_outcome, predict_classes),
    GenerativeModel((COMPETING_RISKS,), draw_competing_risks_outcome, predict_incidence),
    GenerativeModel(
        (BINARY,),
        lambda eta, rng: BinaryOutcome((rng.random(len(eta)) < expit(eta)).astype(float)),
        lambda eta, times, threshold: BinaryPrediction(expit(eta), threshold),
    ),
    GenerativeModel((SURVIVAL,), draw_survival_outcome, predict_survival),
    GenerativeModel(
        (CONTINUOUS,),
        lambda eta, rng: ContinuousOutcome(eta + rng.normal(size=len(eta))),
        lambda eta, times, threshold: ContinuousPrediction(eta),
    ),
)


def draw_outcome(task, eta, rng):
    return find_for_task(GENERATIVE_MODELS, task).draw_outcome(eta, rng)


def make_prediction(task, eta, times, threshold=0.5):
    return find_for_task(GENERATIVE_MODELS, task).predict(eta, times, threshold)


def make_patients(task_name, row_count, seed=0, variable_count=6, site_count=3):
    rng = np.random.default_rng(seed)
    columns = [f"x{j}" for j in range(variable_count)]
    X = pd.DataFrame(rng.normal(size=(row_count, variable_count)), columns=columns)
    outcome = draw_outcome(TASKS[task_name], (1.5 * X["x0"] + 0.5 * X["x1"]).to_numpy(), rng)
    ids = np.array([f"{seed}-{i}" for i in range(row_count)], object)
    if not site_count:
        return Patients(X, outcome, ids, None)
    sites = np.array([f"s{i % site_count}" for i in range(row_count)], object)
    return Patients(X, outcome, ids, sites)


def make_study(task_name="binary", split="kfold", main=None, horizon=None, **cohort_fields):
    """Return a cohort, of 150 rows unless ``main`` is given, and its resampling plan."""
    cohort = Cohort(main or make_patients(task_name, 150), LoadReport("outcome"), **cohort_fields)
    return cohort, make_resampling_plan(cohort, SplitConfig.model_validate(split), horizon, 1)


def make_selections_and_fits(cohort, plan, variables):
    """The linear predictor is the sum of ``variables``, plus an offset that varies by split."""
    task = cohort.main.outcome.task
    scores = tuple(range(len(variables), 0, -1))
    selection = Selection(variables, scores, len(cohort.main.predictors.columns))
    settings = {"threshold": 0.5} if task.uses_threshold else {}
    selections, fits = [], []
    for index, split in enumerate(plan.splits):
        held_out = {TEST_COHORT: (cohort.main, split.test)} if len(split.test) else {}
        if plan.kind == "holdout":
            held_out[INNER_COHORT] = cohort.main, split.train
        if split is plan.final:
            for name, patients in cohort.external.items():
                held_out[name] = patients, np.arange(len(patients))
        predictions = []
        for name, (patients, rows) in held_out.items():
            eta = patients.predictors.iloc[rows][list(variables)].to_numpy().sum(axis=1)
            prediction = make_prediction(task, eta + 0.1 * (index % 5), plan.times)
            predictions.append(CohortPrediction(name, rows, prediction))
        fits.append(FitRecord("sum", split.name, tuple(predictions), settings))
        selections.append(SplitSelection(split.name, selection, folds=(selection,) * 5))
    return selections, fits


def evaluate_fits(cohort, plan, selections, fits, bootstrap=200, within_sites=False):
    return evaluate_method(
        cohort, plan, selections, fits, PreprocessConfig(), bootstrap, SEED, within_sites
    )


def tabulate_study(
    cohort, plan, methods=METHODS, bootstrap=200, diagnostics=None, within_sites=False
):
    evaluations = {
        label: evaluate_fits(
            cohort,
            plan,
            *make_selections_and_fits(cohort, plan, variables),
            bootstrap,
            within_sites,
        )
        for label, variables in methods.items()
    }
    return tabulate_results(cohort, plan, evaluations, diagnostics or {}, RecommendConfig())

"""Fitted models of each kind, and new patients for them."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from models.model_cases import (
    finalise_pipeline,
    make_patients,
    make_study,
    simulate_outcome,
)

from selectbench.models.archive import load_model

UNSAFE_NAME = '</script><img src=x onerror="alert(1)">\n{{ 7*7 }} \\'
UNSAFE_LEVEL = '"); stop() #\n<b>é</b>'

# The task, the model and the training keys of each case.
CASES = {
    "binary": ("binary", {"name": "logistic", "splines": True}, {}),
    "calibrated": ("binary", {"name": "logistic", "class_weight": "balanced"}, {"calibrate": True}),
    "continuous": ("continuous", {"name": "linear", "splines": True}, {}),
    "survival": ("survival", {"name": "cox", "splines": True}, {}),
    "multiclass": ("multiclass", {"name": "logistic", "splines": True}, {}),
    "fine_gray": ("competing_risks", {"name": "fine_gray", "splines": True}, {}),
    "cause_specific": ("competing_risks", {"name": "cause_specific_cox", "splines": True}, {}),
}


def simulate_patients(task_name, row_count=500, seed=0):
    """Simulate a U-shaped effect, a skewed, a tiny and an offset variable, codes and a factor."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(row_count, 5))
    stage = rng.choice(["I", "II", UNSAFE_LEVEL], row_count, p=[0.5, 0.3, 0.2])
    smoker, grade = rng.random(row_count) < 0.3, rng.integers(1, 5, row_count)
    predictors = {
        "age": np.where(rng.random(row_count) < 0.1, np.nan, 60 + 10 * z[:, 0]),
        "bmi": 27 + 4 * z[:, 1],
        "bilirubin": np.exp(z[:, 2]),
        "exp": 3e-6 + 1e-6 * z[:, 3],
        UNSAFE_NAME: 1e6 + z[:, 4],
        "smoker": smoker.astype(float),
        "grade": grade.astype(float),
        "stage": pd.Categorical(stage),
    }
    eta = z @ [0.8, 0.1, 0.6, -0.4, 0.3] + 0.5 * z[:, 1] ** 2 - 1.5
    eta += 0.6 * smoker + 0.2 * grade + 0.8 * (stage == UNSAFE_LEVEL)
    return make_patients(predictors, simulate_outcome(task_name, eta, rng))


def fit_final_model(patients, model, variables=None, **training):
    """Return the coefficients, and the model as it is read from its file."""
    variables = list(patients.predictors) if variables is None else variables
    with tempfile.TemporaryDirectory() as directory:
        cache_directory = Path(directory, "cache")
        final = finalise_pipeline(
            make_study(patients), model, cache_directory, variables, **training
        )
        final.save(directory)
        return load_model(directory), final.coefficients


@cache
def fit_case(case):
    task_name, model, training = CASES[case]
    return fit_final_model(simulate_patients(task_name), model, **training)


def make_new_patients(row_count):
    """Return patients who include missing values, and values beyond both caps."""
    frame = simulate_patients("binary", seed=1).predictors[:row_count].copy()
    frame.loc[0, ["age", "bmi", "bilirubin"]] = 99.5, 12.0, 40.0
    frame.loc[1, ["age", "stage", "smoker"]] = np.nan
    frame.loc[2, "stage"] = UNSAFE_LEVEL
    return frame

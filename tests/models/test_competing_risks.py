"""Every model of a competing-risk outcome predicts a cumulative incidence."""

from dataclasses import replace

import numpy as np
import pytest
from models.model_cases import (
    VARIABLES,
    finalise_pipeline,
    make_study,
    run_training,
    simulate_patients,
)

from selectbench.config.preprocess import PreprocessConfig
from selectbench.preprocessing.encoder import Encoder
from selectbench.solver import fit_model
from selectbench.tasks import CompetingRisksOutcome

MODELS = [
    "fine_gray",
    "cause_specific_cox",
    "own",
    {"name": "random_forest", "n_estimators": 30},
    {"name": "xgboost", "n_estimators": 40},
]
SELECTOR_FIT = {"coef": {"age": 0.8, "größe<2": -0.5}}


def test_mean_incidence_matches_aalen_johansen(tmp_path):
    from sksurv.nonparametric import cumulative_incidence_competing_risks

    patients = simulate_patients("competing_risks", 3000)
    cohort, plan = make_study(patients, "kfold", same=patients)
    plan = replace(plan, outer=())
    y = patients.outcome.y
    times, incidences = cumulative_incidence_competing_risks(y["event"].astype(int), y["time"])
    expected = np.interp(plan.times, times, incidences[1])
    encoder = Encoder.fit(patients.predictors[list(VARIABLES)], PreprocessConfig())
    coef = fit_model(encoder.transform(patients.predictors), y, loss="fine_gray", ridge=0.05).coef
    selector_fit = {"coef": dict(zip(encoder.names, coef, strict=True))}
    for fit in run_training(cohort, plan, MODELS, tmp_path, selector_fit=selector_fit):
        prediction = fit.predictions[0].prediction
        errors = np.abs(prediction.incidence.mean(axis=0) - expected)
        assert errors.max() < 0.01, fit.model
        assert not fit.notes
        assert np.corrcoef(prediction.risk, patients.predictors["age"])[0, 1] > 0.5, fit.model


def test_curves_are_monotone_probabilities_with_ties_and_time_zero(tmp_path):
    patients = simulate_patients("competing_risks", 200)
    y = patients.outcome.y
    outcome = CompetingRisksOutcome.from_arrays(y["event"], y["time"] // 15)
    cohort, plan = make_study(replace(patients, outcome=outcome))
    plan = replace(plan, times=np.array([0, 1, 2, 50.0]))
    for fit in run_training(cohort, plan, MODELS, tmp_path, selector_fit=SELECTOR_FIT):
        incidence = fit.predictions[0].prediction.incidence
        assert (np.diff(incidence, prepend=0, append=1) >= -1e-12).all(), fit.model
        expected = np.mean(outcome.event & (outcome.time == 0))
        assert incidence[:, 0].mean() == pytest.approx(expected, abs=0.1), fit.model
        assert any("events are tied" in note for note in fit.notes) == (fit.model == "fine_gray")


def test_cause_specific_cox_without_competing_events_equals_cox(tmp_path):
    patients = simulate_patients("survival")
    outcome = CompetingRisksOutcome.from_arrays(patients.outcome.event, patients.outcome.time)
    cohort, plan = make_study(patients, "kfold")
    study = replace(cohort, main=replace(patients, outcome=outcome)), plan
    cox = finalise_pipeline((cohort, plan), "cox", tmp_path)
    final = finalise_pipeline(study, "cause_specific_cox", tmp_path)
    actual = final.saved.predict(patients.predictors, [10])["risk_10"]
    expected = 1 - cox.saved.predict(patients.predictors, [10])["survival_10"]
    assert actual.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-3)
    assert set(final.coefficients["cause"]) == {"event of interest"}
    assert final.coefficients["upper"].tolist() == pytest.approx(cox.coefficients["upper"].tolist())
    fit = run_training(*study, ["cause_specific_cox"], tmp_path)[0]
    assert fit.notes == ("No training row has a competing event, so its hazard is 0.",)

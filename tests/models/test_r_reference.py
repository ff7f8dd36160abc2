"""Competing-risk models and splines against the outputs of ``data/make_reference.R``."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models.model_cases import finalise_pipeline, make_patients, make_study

from selectbench.models import fine_gray
from selectbench.models.terms import extract_terms
from selectbench.tasks import BinaryOutcome, CompetingRisksOutcome, SurvivalOutcome

DATA_DIRECTORY = Path(__file__).parent / "data"
DATA = pd.read_csv(DATA_DIRECTORY / "data.csv", dtype={"stage": "category"})
REFERENCE = json.loads((DATA_DIRECTORY / "reference.json").read_text())
VARIABLES = ["age", "marker", "stage"]
NEW_ROWS = DATA[VARIABLES].head(6)
BOUNDS = ["estimate", "lower", "upper"]

with_and_without_ties = pytest.mark.parametrize("time_name", ["time", "tied_time"])


def assert_close(actual, expected, tolerance=1e-6):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def fit_unpenalised(outcome, model, cache, times=None, variables=VARIABLES):
    cohort, plan = make_study(make_patients(DATA[VARIABLES], outcome), "kfold")
    study = cohort, replace(plan, times=times and np.array(times, float))
    config = model | {"ridge": 0}
    return finalise_pipeline(study, config, cache, variables, preprocess={"winsorise": 0})


def fit_competing_risks(model_name, time_name, cache, variables=VARIABLES):
    """Return the final model, and its predicted incidence for ``NEW_ROWS``."""
    outcome = CompetingRisksOutcome.from_arrays(DATA["event"], DATA[time_name])
    times = REFERENCE[time_name]["times"]
    final = fit_unpenalised(outcome, {"name": model_name}, cache, times, variables)
    return final, final.saved.predict(NEW_ROWS, times)[[f"risk_{time}" for time in times]]


@with_and_without_ties
def test_fine_gray_matches_cmprsk(time_name, tmp_path, monkeypatch):
    monkeypatch.setattr(fine_gray, "_MAX_TIE_BIAS", 1)  # Keep Breslow's baseline, as crr does.
    final, incidence = fit_competing_risks("fine_gray", time_name, tmp_path)
    expected = REFERENCE[time_name]["fine_gray"]
    assert_close(final.coefficients[BOUNDS], expected["ratios"])
    assert set(final.coefficients["effect"]) == {"subdistribution hazard ratio"}
    assert_close(incidence, expected["incidence"])


def test_fine_gray_keeps_crr_ratios_and_corrects_incidence_under_heavy_ties(tmp_path):
    final, _ = fit_competing_risks("fine_gray", "tied_time", tmp_path)
    reference = REFERENCE["tied_time"]
    incidence = final.saved.predict(DATA, reference["times"]).filter(regex=r"risk_\d").mean()
    assert_close(final.coefficients[BOUNDS], reference["fine_gray"]["ratios"])
    assert_close(incidence, reference["aalen_johansen"], 1e-4)


@with_and_without_ties
def test_cause_specific_cox_matches_risk_regression(time_name, tmp_path):
    final, incidence = fit_competing_risks("cause_specific_cox", time_name, tmp_path)
    expected = REFERENCE[time_name]["cause_specific_cox"]
    pipeline, times = final.saved.pipeline, REFERENCE[time_name]["times"]
    predictor = pipeline.predictor
    eta = predictor.score(pipeline.preprocessor.transform(NEW_ROWS)) + predictor.intercept
    for index, cause in enumerate(["event of interest", "competing event"]):
        rows = final.coefficients[final.coefficients["cause"] == cause]
        assert_close(rows[BOUNDS], expected["ratios"][index])
        baseline = np.interp(times, predictor.time_grid, predictor.baseline_hazard[index])
        hazard = np.outer(np.exp(eta[:, index]), baseline)
        assert_close(hazard, expected["cumulative_hazard"][index])
    # Without ties, a step of the time grid can hold events of both causes, whose order is lost.
    assert_close(incidence, expected["incidence"], 1e-6 if time_name == "tied_time" else 2e-3)
    assert_close(final.saved.predict(NEW_ROWS)["prediction"], incidence.iloc[:, -1], 1e-14)


def test_cause_specific_incidence_is_near_product_limit_without_ties(tmp_path):
    _, incidence = fit_competing_risks("cause_specific_cox", "time", tmp_path)
    expected = REFERENCE["time"]["cause_specific_cox"]["product_limit_incidence"]
    assert_close(incidence, expected, 0.01)


def test_cause_specific_incidence_is_less_biased_by_ties_than_product_limit(tmp_path):
    final, _ = fit_competing_risks("cause_specific_cox", "tied_time", tmp_path)
    reference = REFERENCE["tied_time"]
    incidence = final.saved.predict(DATA, reference["times"]).filter(regex=r"risk_\d").mean()
    product_limit = reference["cause_specific_cox"]["mean_product_limit_incidence"]
    errors = np.array([incidence, product_limit]) - reference["aalen_johansen"]
    assert np.abs(errors[0]).max() < np.abs(errors[1]).max() / 2


@with_and_without_ties
@pytest.mark.parametrize("model_name", ["fine_gray", "cause_specific_cox"])
def test_null_model_matches_aalen_johansen(model_name, time_name, tmp_path):
    final, incidence = fit_competing_risks(model_name, time_name, tmp_path, variables=[])
    assert_close(incidence, [REFERENCE[time_name]["aalen_johansen"]] * len(NEW_ROWS))
    assert final.coefficients.empty


def list_spline_coefficients(final):
    age, marker, stage = extract_terms(final.saved.pipeline).terms
    parts = [age.slope, age.spline_coef, marker.slope, marker.spline_coef, stage.coef[1:]]
    return np.concatenate(parts, axis=None)


def test_logistic_splines_match_rms(tmp_path):
    outcome, expected = BinaryOutcome(DATA["case"].to_numpy(float)), REFERENCE["splines"]
    final = fit_unpenalised(outcome, {"name": "logistic", "splines": True}, tmp_path)
    intercept, (_, marker, _) = extract_terms(final.saved.pipeline)
    assert_close(marker.knots, expected["knots"])
    assert_close(np.r_[intercept, list_spline_coefficients(final)], expected["logistic_coef"])
    assert_close(final.saved.predict(NEW_ROWS)["prediction"], expected["probability"])
    table = final.coefficients.set_index("variable")
    assert_close(table.loc[["marker"], BOUNDS], expected["interquartile_ratio"])
    lower, upper = DATA["marker"].quantile([0.25, 0.75])
    assert f"mean effect per unit from {lower:g} to {upper:g}" in table.loc["marker", "note"]


def test_cox_splines_match_rms(tmp_path):
    outcome = SurvivalOutcome.from_arrays(DATA["event"] == 1, DATA["tied_time"])
    final = fit_unpenalised(outcome, {"name": "cox", "splines": True}, tmp_path, [8])
    assert_close(list_spline_coefficients(final), REFERENCE["splines"]["cox_coef"])

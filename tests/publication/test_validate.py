"""``selectbench validate``, compared with scikit-learn, statsmodels and lifelines."""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import AalenJohansenFitter, CoxPHFitter
from lifelines.utils import concordance_index
from publication.published_cases import (
    CASES,
    UNSAFE_NAME,
    fit_case,
    fit_final_model,
    simulate_patients,
)
from scipy.special import logit
from sklearn.metrics import brier_score_loss, roc_auc_score

from selectbench import run_study
from selectbench.cli import validate
from selectbench.errors import InputError
from selectbench.models.archive import load_model, save_model
from selectbench.publication.recalibration import recalibrate_model
from selectbench.tables import read_table

TIME_KEYS = {"time": "months", "event": "status", "positive": ["1"]}
OUTCOMES = {
    "binary": ({"column": "status", "positive": ["1"]}, ("0", "1")),
    "continuous": ({"column": "status"}, ()),
    "multiclass": ({"column": "status"}, ()),
    "survival": (TIME_KEYS, ("0", "1")),
    "competing_risks": (TIME_KEYS | {"competing": ["2"]}, ("0", "1", "2")),
}


def get_model(case):
    config, levels = OUTCOMES[CASES[case][0]]
    return replace(fit_case(case)[0], outcome_config=config, outcome_levels=levels)


def make_frame(task_name, row_count=300):
    patients = simulate_patients(task_name, row_count, seed=2)
    frame, y = patients.predictors, patients.outcome.y
    if y.dtype.names:
        return frame.assign(months=y["time"], status=y["event"].astype(int))
    labels = patients.outcome.class_labels
    return frame.assign(status=np.take(labels, y) if labels else y)


def run_validate(model, frame, directory, *options):
    """Return the output directory."""
    save_model(model, directory / "model.zip")
    frame.to_parquet(directory / "york.parquet")
    parser, output = argparse.ArgumentParser(), directory / "output"
    validate.add_arguments(parser)
    arguments = [directory, directory / "york.parquet", "-o", output, "--bootstrap", 100, *options]
    assert validate.main(parser.parse_args(list(map(str, arguments)))) == 0
    return output


def read_performance(output):
    return read_table(output / "tables" / "performance.tsv").set_index("metric")


def test_binary_metrics_match_scikit_learn_and_nothing_is_overwritten(tmp_path):
    model, frame = replace(get_model("binary"), signal=False), make_frame("binary", 150)
    frame.loc[:4, "status"] = np.nan
    output = run_validate(model, frame, tmp_path, "--recalibrate", "slope")
    performance, frame = read_performance(output), frame[5:]
    risk = model.predict(frame)["prediction"]
    auc = performance.loc["auc"]
    assert auc["estimate"] == pytest.approx(roc_auc_score(frame["status"], risk))
    assert auc["lower"] < auc["estimate"] < auc["upper"]
    assert performance["estimate"]["brier"] == pytest.approx(
        brier_score_loss(frame["status"], risk)
    )
    assert read_table(output / "tables" / "calibration.tsv")["n"].sum() == len(frame)
    page = (output / "report.html").read_text("utf-8")
    for text in ("unknown in 5 rows", "Small sample", "no evidence of any signal", "multiplied by"):
        assert text in page
    assert page.count("data:image/png") == 3
    assert UNSAFE_NAME not in page
    assert str(tmp_path) not in page
    assert (output / "model" / "calculator.html").exists()
    assert load_model(output).model_label == "logistic (recalibrated)"
    assert load_model(tmp_path).pipeline.calibration is None
    with pytest.raises(InputError, match="exists already"):
        run_validate(model, frame, tmp_path)


def test_survival_outcome_is_named_by_options(tmp_path):
    model, frame = get_model("survival"), make_frame("survival")
    renamed = frame.assign(vital=frame["status"].map({0: "alive", 1: "dead"})).drop(
        columns="status"
    )
    options = ["--event", "vital", "--positive", "dead", "--horizon", 12]
    performance = read_performance(run_validate(model, renamed, tmp_path, *options))
    risk = model.predict(frame)["prediction"]
    expected = concordance_index(frame["months"], -risk, frame["status"])
    assert performance["estimate"]["c_index"] == pytest.approx(expected)
    assert performance["horizon"]["brier"] == 12


@pytest.mark.parametrize("case", ["continuous", "multiclass", "fine_gray"])
def test_other_tasks_report_every_metric(case, tmp_path):
    model = get_model(case)
    output = run_validate(model, make_frame(CASES[case][0]), tmp_path)
    performance = read_performance(output)
    assert set(performance.dropna(subset="lower").index) == set(model.pipeline.task.metrics)
    assert len(list(output.glob("figures/*calibration.pdf"))) == 1


@pytest.mark.slow
def test_study_records_outcome_and_its_missing_codes(tmp_path):
    frame = make_frame("binary")[["age", "bmi", "status"]]
    frame = frame.assign(status=frame["status"].map({0: "well", 1: "ill"}))
    frame.loc[:2, "status"] = "lost"
    result = run_study(
        frame,
        outcome={"column": "status", "positive": "ill"},
        missing={"status": ["lost"]},
        methods=["all_features"],
        split="holdout",
        bootstrap=20,
    )
    output = run_validate(result.model, frame, tmp_path)
    expected = roc_auc_score(
        frame["status"][3:] == "ill", result.model.predict(frame[3:])["prediction"]
    )
    assert read_performance(output)["estimate"]["auc"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("case", "changes", "options", "message"),
    [
        ("binary", {"status": lambda frame: frame["status"] + 1}, [], "--positive"),
        ("binary", {"bmi": lambda frame: frame["bmi"] * 10}, [], "'bmi' is .* --confirm"),
        ("binary", {}, ["--horizon", 5], "for survival models"),
        ("binary", {}, ["--time", "age", "--event", "status"], "the model's is binary"),
        (
            "binary",
            {"status": lambda frame: 1 - frame["status"]},
            ["--recalibrate", "slope"],
            "slope is -",
        ),
        (
            "binary",
            {"status": lambda frame: frame.index < 4},
            ["--recalibrate", "slope"],
            "at least 10",
        ),
        ("survival", {"months": lambda frame: frame["months"] * 30}, [], "Convert the times"),
        ("survival", {"months": lambda frame: frame["months"] / 12}, [], "earlier --horizon"),
        ("survival", {}, ["--horizon", 1000], "the model's follow-up"),
    ],
)
def test_bad_input_is_refused_without_output(case, changes, options, message, tmp_path):
    frame = make_frame(CASES[case][0]).assign(**changes)
    with pytest.raises(InputError, match=f"(?s){message}"):
        run_validate(get_model(case), frame, tmp_path, *options)
    assert not (tmp_path / "output").exists()


def test_model_without_outcome_config_asks_for_the_columns(tmp_path):
    with pytest.raises(InputError, match="Name them with --outcome"):
        run_validate(fit_case("binary")[0], make_frame("binary"), tmp_path)


def recalibrate_case(case, fits_slope, model=None):
    """Return the old and new predictions, the slopes and the patients' frame."""
    model, task_name = model or get_model(case), CASES[case][0]
    patients = simulate_patients(task_name, 600, seed=2)
    times = patients.outcome.make_curve_times(model.horizon)
    new_model, slopes = recalibrate_model(model, patients, times, fits_slope)
    frame = make_frame(task_name, 600)
    return model.predict(frame), new_model.predict(frame), slopes, frame


@pytest.mark.parametrize("fits_slope", [False, True])
@pytest.mark.parametrize("case", ["binary", "calibrated"])
def test_binary_recalibration_matches_logistic_regression(case, fits_slope):
    old, new, (slope,), frame = recalibrate_case(case, fits_slope)
    risk = old["prediction"]
    log_odds = logit(risk if case == "calibrated" else 0.001 + 0.998 * risk)
    design = sm.add_constant(log_odds) if fits_slope else np.ones(len(frame))
    offset = None if fits_slope else log_odds
    fit = sm.GLM(frame["status"], design, sm.families.Binomial(), offset=offset).fit()
    np.testing.assert_allclose(new["prediction"], fit.fittedvalues, atol=1e-6)
    assert slope == pytest.approx(fit.params.iloc[1] if fits_slope else 1, abs=1e-5)


@pytest.mark.parametrize("model_name", ["linear", "random_forest"])
def test_continuous_recalibration_matches_least_squares(model_name):
    model, _ = fit_final_model(simulate_patients("continuous", 200), model_name)
    old, new, _, frame = recalibrate_case("continuous", True, model)
    line = np.polynomial.Polynomial.fit(old["prediction"], frame["status"], 1)
    np.testing.assert_allclose(new["prediction"], line(old["prediction"]), rtol=1e-7)


def test_survival_recalibration_matches_cox_regression():
    old, new, (slope,), frame = recalibrate_case("survival", True)
    data = frame[["months", "status"]].assign(score=old["prediction"])
    fit = CoxPHFitter().fit(data, "months", "status")
    assert slope == pytest.approx(fit.params_["score"], rel=1e-4)
    expected = fit.predict_survival_function(data, [get_model("survival").horizon]).iloc[0]
    np.testing.assert_allclose(new.iloc[:, 2], expected, atol=5e-3)
    assert new["risk_group"].equals(old["risk_group"])


@pytest.mark.parametrize("fits_slope", [False, True])
def test_multiclass_recalibration_solves_the_score_equations(fits_slope):
    old, new, _, frame = recalibrate_case("multiclass", fits_slope)
    columns = old.filter(like="probability_").columns
    residuals = new[columns] - pd.get_dummies(frame["status"], "probability")[columns]
    np.testing.assert_allclose(residuals.mean(), 0, atol=1e-6)
    slope_score = (residuals * np.log(old[columns])).mean().sum()
    assert (abs(slope_score) < 1e-6) == fits_slope


@pytest.mark.parametrize("case", ["fine_gray", "cause_specific"])
def test_competing_risks_recalibration_restores_the_observed_incidence(case):
    model = get_model(case)
    predictor = model.pipeline.predictor
    predictor = replace(predictor, baseline_hazard=predictor.baseline_hazard / 3)
    model = replace(model, pipeline=replace(model.pipeline, predictor=predictor))
    old, new, _, frame = recalibrate_case(case, True, model)
    fit = AalenJohansenFitter(calculate_variance=False).fit(frame["months"], frame["status"], 1)
    observed = fit.cumulative_density_.loc[: model.horizon].iloc[-1, 0]
    assert old.iloc[:, 2].mean() < observed - 0.1
    assert new.iloc[:, 2].mean() == pytest.approx(observed, abs=0.02)

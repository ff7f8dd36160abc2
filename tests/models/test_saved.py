"""The finalise stage, the saved model's file, and ``selectbench predict``."""

import argparse
import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models.model_cases import (
    VARIABLES,
    assert_predictions_equal,
    make_split_selections,
    make_study,
    run_training,
    simulate_patients,
)

from selectbench.cli import predict
from selectbench.config.study import ComponentConfig, TrainingConfig
from selectbench.errors import InputError
from selectbench.models.archive import FORMAT_VERSION, load_model, save_model
from selectbench.stages.finalise import finalise_model
from selectbench.tables import read_table

FORMAT_1 = Path(__file__).parent / "format_1"
FOREST = {"name": "random_forest", "n_estimators": 10}
CALIBRATED = {"calibrate": True, "threshold": "youden"}


def run_finalise(
    study, model, directory, variables=VARIABLES, recommended=True, signal=True, **training
):
    cohort, plan = study
    label = ComponentConfig.model_validate(model).label
    table = pd.DataFrame(
        {"method": "lasso", "model": ["lda", label], "recommended": [False, recommended]}
    ).assign(signal=[np.nan, signal])
    selections_by_method = {"lasso": make_split_selections(plan, variables, inner=True)}
    config = TrainingConfig(models=[model], **training)
    cache = directory.parent / "cache"
    finalise_model(cohort, plan, selections_by_method, table, config, 1, cache).save(directory)
    return directory


def run_predict(*arguments):
    parser = argparse.ArgumentParser()
    predict.add_arguments(parser)
    return predict.main(parser.parse_args(list(map(str, arguments))))


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite_member(source, target, name, transform):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for member in old.namelist():
            new.writestr(
                member, transform(old.read(member)) if member == name else old.read(member)
            )
    return target


@pytest.mark.parametrize(
    ("task_name", "model", "overrides"),
    [
        ("binary", "logistic", CALIBRATED),
        ("binary", "logistic", {"variables": ()}),
        ("binary", FOREST | {"trials": 2}, CALIBRATED),
        ("binary", "xgboost", {}),
        ("survival", "cox", {}),
        ("survival", "cox", {"variables": ()}),
        ("survival", FOREST, {}),
        ("survival", "xgboost", {}),
        ("continuous", "linear", {}),
        ("continuous", {"name": "linear", "splines": True}, {}),
        ("multiclass", "logistic", {}),
        ("multiclass", "logistic", {"variables": ()}),
        ("multiclass", {"name": "logistic", "splines": True}, {}),
        ("multiclass", FOREST, {}),
        ("multiclass", {"name": "xgboost", "n_estimators": 10}, {}),
        ("competing_risks", "fine_gray", {}),
        ("competing_risks", "cause_specific_cox", {"variables": ()}),
        ("competing_risks", {"name": "cause_specific_cox", "splines": True}, {}),
        ("competing_risks", FOREST, {}),
    ],
)
def test_saved_model_reproduces_external_predictions(task_name, model, overrides, tmp_path):
    new = simulate_patients(task_name, 40, seed=1)
    study = make_study(simulate_patients(task_name, 200), new=new)
    (fit,) = run_training(*study, [model], tmp_path / "other", inner=True, **overrides)
    first, second = (
        run_finalise(study, model, tmp_path / name, **overrides) / "model.zip" for name in "ab"
    )
    assert first.read_bytes() == second.read_bytes()
    saved = load_model(first)
    table = saved.predict(new.predictors.iloc[:, ::-1], study[1].times)
    expected = fit.predictions[1].prediction
    pd.testing.assert_frame_equal(
        table.drop(columns=["imputed", "note"]),
        pd.DataFrame(expected.to_columns()),
        check_exact=True,
    )
    X = saved.pipeline.preprocessor.transform(new.predictors)
    assert_predictions_equal(saved.pipeline.predict(X, study[1].times), expected)


@pytest.mark.parametrize("model", ["cox", FOREST, "xgboost"])
def test_archive_contains_no_patient_data(model, tmp_path):
    cohort, plan = make_study(simulate_patients("survival"), "kfold")
    directory = run_finalise((cohort, plan), model, tmp_path / "model")
    with zipfile.ZipFile(directory / "model.zip") as archive:
        assert all(name.endswith((".json", ".npy")) for name in archive.namelist())
        text = archive.read("model.json").decode()
    assert "patient-" not in text
    assert np.isin(cohort.main.outcome.time, json.loads(text)["times"]).sum() <= 2


@pytest.mark.parametrize(
    ("task_name", "model"),
    [
        ("binary", {"name": "logistic"}),
        ("binary", {"name": "logistic", "class_weight": "balanced"}),
        ("survival", {"name": "cox"}),
        ("continuous", {"name": "linear"}),
    ],
)
def test_coefficients_match_statsmodels(task_name, model, tmp_path):
    import statsmodels.api as sm

    patients = simulate_patients(task_name)
    directory = run_finalise(
        make_study(patients, "kfold"), model | {"ridge": 0}, tmp_path / "m", ["stage", "age"]
    )
    X = pd.get_dummies(patients.predictors[["age", "stage"]], drop_first=True).to_numpy(float)
    lower, upper = np.quantile(X[:, 0], [0.025, 0.975], method="midpoint")
    X[:, 0] = X[:, 0].clip(lower, upper)
    y, X_with_intercept = patients.outcome.y, np.column_stack([X, np.ones(len(X))])
    if task_name == "survival":
        reference = sm.PHReg(y["time"], X, y["event"], ties="efron").fit()
    elif task_name == "continuous":
        reference = sm.OLS(y, X_with_intercept).fit()
    elif "class_weight" in model:
        weights = np.where(y, 1 / y.mean(), 1 / (1 - y.mean()))
        reference = sm.GLM(y, X_with_intercept, sm.families.Binomial(), var_weights=weights).fit(
            cov_type="HC0"
        )
    else:
        reference = sm.Logit(y, X_with_intercept).fit(disp=False)
    expected = np.column_stack([reference.params, reference.conf_int()])[:3]
    table = read_table(directory / "coefficients.tsv")
    assert table[["estimate", "lower", "upper"]].to_numpy() == pytest.approx(
        expected if task_name == "continuous" else np.exp(expected), rel=1e-5
    )
    quartiles = np.quantile(X[:, 0], [0.25, 0.75])
    assert table.loc[0, ["iqr_start", "iqr_stop"]].tolist() == pytest.approx(quartiles, rel=1e-5)
    expected[0] *= np.ptp(quartiles)
    assert table[["iqr_estimate", "iqr_lower", "iqr_upper"]].to_numpy() == pytest.approx(
        expected if task_name == "continuous" else np.exp(expected), rel=1e-5
    )
    assert table.iloc[:, :3].agg("|".join, axis=1).tolist() == [
        "age||",
        "stage|II|I",
        "stage|III|I",
    ]
    assert table["note"].str.startswith("Post-selection").all()
    assert table["note"][0].endswith(f"Winsorised to [{lower:.6g}, {upper:.6g}].")
    assert "Winsorised" not in table["note"][1]


@pytest.mark.parametrize("converged", [True, False])
def test_finalise_reports_convergence_and_writes_no_files(converged, tmp_path):
    cohort, plan = make_study(simulate_patients("binary"))
    selections = make_split_selections(plan, ["age"], coef={"age": 0.5}, converged=converged)
    recommendation = pd.DataFrame(
        [{"method": "lasso", "model": "own", "recommended": True, "signal": True}]
    )
    config = TrainingConfig(models=["own"])
    final = finalise_model(cohort, plan, {"lasso": selections}, recommendation, config, 1, tmp_path)
    assert final.converged is converged
    assert final.coefficients["variable"].tolist() == ["age"]
    assert list(tmp_path.iterdir()) == []


def test_saved_model_applies_recoding_of_the_study(tmp_path, capsys):
    cohort, plan = make_study(simulate_patients("binary"))
    cohort = replace(cohort, recode={"age": {">70": "71"}, "noise": {"a": "0"}})
    saved = load_model(run_finalise((cohort, plan), "logistic", tmp_path / "m", ["age"]))
    assert saved.replacements == {"age": {">70": "71"}}
    frame = pd.DataFrame({"age": ["55", ">70"]})
    expected = saved.predict(pd.DataFrame({"age": [55, 71]}))["prediction"].tolist()
    assert saved.predict(frame)["prediction"].tolist() == expected
    frame.assign(id=["a", "b"]).to_csv(tmp_path / "new.csv", index=False)
    run_predict(tmp_path / "m", tmp_path / "new.csv")
    table = pd.read_csv(io.StringIO(capsys.readouterr().out), sep="\t")
    assert table["prediction"].tolist() == pytest.approx(expected)


def test_repeated_patients_get_no_interval(tmp_path):
    study = make_study(simulate_patients("binary").take(np.repeat(np.arange(400), 2)))
    table = read_table(run_finalise(study, "logistic", tmp_path / "m") / "coefficients.tsv")
    assert table["lower"].isna().all()
    assert table["estimate"].notna().all()


def test_coefficients_are_empty_for_trees_and_without_recommendation(tmp_path):
    study = make_study(simulate_patients("binary"))
    forest_directory = run_finalise(study, FOREST, tmp_path / "trees")
    empty_directory = run_finalise(study, "logistic", tmp_path / "nothing", recommended=False)
    assert [path.name for path in empty_directory.iterdir()] == ["coefficients.tsv"]
    for directory in (forest_directory, empty_directory):
        header = "variable\tlevel\treference\teffect\testimate\tlower\tupper\tnote\t"
        (line,) = (directory / "coefficients.tsv").read_text().splitlines()
        assert line.startswith(header)


@pytest.mark.parametrize("name", ["logistic", "cox", "random_survival_forest", "xgboost"])
def test_format_1_predictions_are_unchanged(name, tmp_path):
    """The files were written by release 0.1.0 from ``simulate_patients``. Never regenerate."""
    inputs = FORMAT_1 / f"{name}.zip", FORMAT_1 / "patients.csv"
    run_predict(*inputs, "--output", tmp_path / "out.tsv", "--confirm", "stage")
    expected = read_table(FORMAT_1 / f"{name}.tsv").assign(note="")
    pd.testing.assert_frame_equal(read_table(tmp_path / "out.tsv"), expected, rtol=1e-8)


@pytest.mark.parametrize("name", ["logistic", "cox", "random_survival_forest", "xgboost"])
def test_format_2_adds_only_new_keys_to_format_1(name, tmp_path):
    save_model(load_model(FORMAT_1 / f"{name}.zip"), tmp_path / "model.zip")
    actual, expected = read_members(tmp_path / "model.zip"), read_members(FORMAT_1 / f"{name}.zip")
    state = json.loads(actual.pop("model.json"))
    for key in ("lower", "upper"):
        assert set(state["columns"].pop(key)) == {None}
    assert set(state.pop("profile")["variable"]) <= set(state["variables"])
    changes = {"format": 2, "steps": [], "signal": None, "written_by": state["written_by"]}
    changes |= {"classes": [], "splines": [], "points": None, "recode": {}}
    changes |= {"outcome_config": None, "outcome_levels": []}
    assert state == json.loads(expected.pop("model.json")) | changes
    assert actual == expected


def test_load_model_rejects_invalid_files(tmp_path):
    valid_path = FORMAT_1 / "xgboost.zip"
    (tmp_path / "truncated.zip").write_bytes(valid_path.read_bytes()[:500])

    def increase_format(text):
        return json.dumps(json.loads(text) | {"format": FORMAT_VERSION + 1})

    def corrupt_link(text):
        return json.dumps(json.loads(text) | {"link": "probit"})

    def corrupt_indices(data):
        np.save(buffer := io.BytesIO(), np.load(io.BytesIO(data)) + 9999)
        return buffer.getvalue()

    for path, message in [
        (
            rewrite_member(valid_path, tmp_path / "new.zip", "model.json", increase_format),
            f"format {FORMAT_VERSION + 1}.*Upgrade",
        ),
        (
            rewrite_member(valid_path, tmp_path / "bad.zip", "trees/children.npy", corrupt_indices),
            "children.npy has a node index outside",
        ),
        (
            rewrite_member(valid_path, tmp_path / "roots.zip", "trees/roots.npy", corrupt_indices),
            "roots.npy has a node index outside",
        ),
        (
            rewrite_member(valid_path, tmp_path / "link.zip", "model.json", corrupt_link),
            "link must be one of",
        ),
        (tmp_path / "truncated.zip", "damaged"),
        (FORMAT_1 / "patients.csv", "not a selectbench model"),
        (tmp_path, "no saved model"),
    ]:
        with pytest.raises(InputError, match=message):
            load_model(path)


def test_predict_parses_locale_specific_csv(tmp_path, capsys):
    cohort, plan = make_study(simulate_patients("binary"))
    study = replace(cohort, missing={"marker": ("-99",), "noise": ("0",)}), plan
    saved = load_model(run_finalise(study, "logistic", tmp_path / "study" / "model"))
    (table := tmp_path / "new.csv").write_text(
        "stage;notes;patient_id;marker;größe<2;age\r\n"
        "iii ;<b>;007;0,5;1,62;71\r\nIV;;7;-99;1,8;50\r\nI;x;8;NA;1,8;50\r\n",
        encoding="utf-8-sig",
    )
    parsed_columns = {
        "age": [71, 50],
        "größe<2": [1.62, 1.8],
        "marker": [0.5, None],
        "stage": ["III", "I"],
    }
    expected = saved.predict(pd.DataFrame(parsed_columns, index=["a", "b"]))
    assert run_predict(tmp_path / "study", table, "--confirm", "stage") == 0
    captured = capsys.readouterr()
    actual = read_table(io.StringIO(captured.out))
    assert list(actual) == ["id", "prediction", "positive", "imputed", "note"]
    assert (actual["id"].tolist(), actual["imputed"].tolist()) == (["007", "7", "8"], [0, 2, 1])
    assert actual["prediction"].to_numpy() == pytest.approx(expected["prediction"][["a", "b", "b"]])
    assert "'marker' in 2, 'stage' in 1 of 3 rows" in captured.err


def test_survival_at_requested_times_matches_scikit_survival(tmp_path):
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    patients = simulate_patients("survival")
    study, unclipped = make_study(patients, "kfold"), {"winsorise": 0}
    saved = load_model(run_finalise(study, "cox", tmp_path / "m", ["age"], preprocess=unclipped))
    ages = patients.predictors[["age"]]
    reference = (
        CoxPHSurvivalAnalysis().fit(ages, patients.outcome.y).predict_survival_function(ages)
    )
    table = saved.predict(ages, times=[12, 36.5])
    expected = np.array([curve([12, 36.5]) for curve in reference])
    assert table[["survival_12", "survival_36.5"]].to_numpy() == pytest.approx(expected, abs=0.01)
    assert table["risk_group"].value_counts().between(132, 135).tolist() == [True] * 3
    assert table["risk_group"][table["prediction"].idxmax()] == "high"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cox.zip", "patients.csv", "--times", "5", "1000"], "cannot predict at '1000'"),
        (["logistic.zip", "patients.csv", "--times", "5"], "for survival models"),
        (["logistic.zip", "incomplete.csv"], "lacks 3 of the variables.*'marker'"),
        (["logistic.zip", "patients.csv", "--decimal", ";"], "decimal"),
        (["logistic.zip", "patients.csv", "-o", "directory/../patients.csv"], "is an input"),
        (["logistic.zip", "patients.csv", "-o", "logistic.zip"], "is an input"),
        (["logistic.zip", "patients.csv", "-o", "directory"], "not a regular file"),
    ],
)
def test_predict_rejects_invalid_arguments_without_modifying_files(
    arguments, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("directory").mkdir()
    files = {
        name: (FORMAT_1 / name).read_bytes() for name in ("cox.zip", "logistic.zip", "patients.csv")
    }
    files |= {"incomplete.csv": b"id,age\n1,50\n2,60\n", "directory/kept.txt": b"kept"}
    for name, content in files.items():
        Path(name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        run_predict(*arguments)
    assert all(Path(name).read_bytes() == content for name, content in files.items())

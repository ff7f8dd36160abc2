"""The models of a multiclass outcome."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from models.model_cases import (
    CLASS_LABELS,
    finalise_pipeline,
    make_patients,
    make_study,
    run_training,
    simulate_outcome,
    simulate_patients,
)
from models.test_fits import encode_holdout, predict_holdout

from selectbench.config.data import DataConfig
from selectbench.datasets.loading import load_cohort
from selectbench.errors import InputError
from selectbench.models.fitting import FitError
from selectbench.tasks import MulticlassOutcome


def compute_log_loss(probabilities, y):
    return -np.log(probabilities[np.arange(len(y)), y]).mean()


def test_logistic_matches_scikit_learn(tmp_path):
    from sklearn.linear_model import LogisticRegression

    study = make_study(simulate_patients("multiclass"))
    X, y, X_test = encode_holdout(*study)
    for ridge, C, tolerance in [(0, np.inf, 1e-6), (0.1, 10 / len(y), 1e-6), (None, np.inf, 3e-3)]:
        reference = LogisticRegression(C=C, solver="newton-cg", tol=1e-12).fit(X, y)
        actual = predict_holdout(*study, {"name": "logistic", "ridge": ridge}, tmp_path).risk
        assert actual == pytest.approx(reference.predict_proba(X_test), abs=tolerance)


def test_lda_matches_scikit_learn(tmp_path):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    study = make_study(simulate_patients("multiclass"))
    X, y, X_test = encode_holdout(*study)
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).predict_proba(X_test)
    actual = predict_holdout(*study, {"name": "lda", "ridge": 0}, tmp_path).risk
    assert actual == pytest.approx(expected, abs=1e-7)


def test_forest_matches_scikit_learn(tmp_path):
    from sklearn.ensemble import RandomForestClassifier

    study = make_study(simulate_patients("multiclass"))
    X, y, X_test = encode_holdout(*study)
    reference = RandomForestClassifier(150, min_samples_leaf=5, random_state=0).fit(X, y)
    actual = predict_holdout(*study, {"name": "random_forest", "n_estimators": 150}, tmp_path).risk
    assert np.abs(actual - reference.predict_proba(X_test)).mean() < 0.03
    assert actual.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("model", ["logistic", "lda"])
@pytest.mark.parametrize(("signal", "max_loss_ratio"), [(0, 1.05), (2, 0.93)])
def test_wide_fits_are_calibrated(model, signal, max_loss_ratio, tmp_path):
    rng = np.random.default_rng(1)
    factors = rng.normal(size=(400, 5))
    X = 0.4 * factors @ rng.normal(size=(5, 500)) + rng.normal(size=(400, 500))
    patients = make_patients(X, simulate_outcome("multiclass", signal * factors[:, 0], rng))
    cohort, plan = make_study(patients, {"kind": "holdout", "test_size": 0.8})
    loss, null_loss = (
        compute_log_loss(
            predict_holdout(cohort, plan, model, tmp_path, variables=variables).risk,
            patients.outcome.y[plan.final.test],
        )
        for variables in (patients.predictors.columns, ())
    )
    assert loss / null_loss < max_loss_ratio


@pytest.mark.parametrize("model", ["logistic", "lda"])
def test_shrunken_fit_is_independent_of_class_order(model, tmp_path):
    cohort, plan = make_study(simulate_patients("multiclass", 100))
    outcome = MulticlassOutcome(2 - cohort.main.outcome.y, CLASS_LABELS[::-1])
    reversed_cohort = replace(cohort, main=replace(cohort.main, outcome=outcome))
    (fit,) = run_training(cohort, plan, [model], tmp_path)
    assert "ridge penalty shrinks" in fit.notes[0]
    actual = predict_holdout(reversed_cohort, plan, model, tmp_path).risk[:, ::-1]
    assert actual == pytest.approx(fit.predictions[0].prediction.risk, abs=1e-7)


def test_coefficients_match_statsmodels(tmp_path):
    import statsmodels.api as sm

    patients = simulate_patients("multiclass")
    model, study = {"name": "logistic", "ridge": 0}, make_study(patients, "kfold")
    final = finalise_pipeline(study, model, tmp_path, ["age", "stage"], preprocess={"winsorise": 0})
    X = pd.get_dummies(patients.predictors[["age", "stage"]], drop_first=True).to_numpy(float)
    codes = np.array([1, 0, 2])[patients.outcome.y]  # The most frequent class is the reference.
    reference = sm.MNLogit(codes, np.column_stack([X, np.ones(len(X))])).fit(disp=False)
    table = final.coefficients
    assert table["class"].tolist() == ["basal", "her2"] * 3
    assert set(table["reference_class"]) == {"luminal A"}
    bounds = reference.conf_int().transpose(1, 0, 2)[:3].reshape(-1, 2)
    expected = np.exp(np.column_stack([reference.params[:3].ravel(), bounds]))
    assert table[["estimate", "lower", "upper"]].to_numpy() == pytest.approx(expected, rel=1e-6)
    predictions = final.saved.predict(patients.predictors)
    probabilities = predictions[[f"probability_{label}" for label in CLASS_LABELS]].to_numpy()
    assert probabilities == pytest.approx(reference.predict()[:, [1, 0, 2]], abs=1e-6)
    assert predictions["prediction"].tolist() == [CLASS_LABELS[k] for k in probabilities.argmax(1)]


def test_own_uses_coefficients_by_class(tmp_path):
    from scipy.special import softmax

    study = make_study(simulate_patients("multiclass"))
    selector_fit = {"coef": {"age": (0.5, 0.0, -0.5)}, "intercept": (-1.0, 0.25, 0.75)}
    actual = predict_holdout(*study, "own", tmp_path, selector_fit=selector_fit).risk
    eta = np.outer(encode_holdout(*study)[2][:, 0], [0.5, 0, -0.5]) + selector_fit["intercept"]
    assert actual == pytest.approx(softmax(eta, axis=1))


def test_null_model_predicts_class_proportions(tmp_path):
    cohort, plan = make_study(simulate_patients("multiclass"))
    expected = np.bincount(cohort.main.outcome.y[plan.final.train]) / len(plan.final.train)
    actual = predict_holdout(cohort, plan, "random_forest", tmp_path, variables=()).risk
    assert actual == pytest.approx(np.tile(expected, (len(plan.final.test), 1)))


@pytest.mark.parametrize("model", ["logistic", "lda", "random_forest", "xgboost"])
def test_class_absent_from_training_rows_is_rejected_by_label(model, tmp_path):
    cohort, plan = make_study(simulate_patients("multiclass"))
    y = cohort.main.outcome.y
    y[plan.final.train] = y[plan.final.train].clip(max=1)
    with pytest.raises(FitError, match="training rows have no patients of class 'her2'"):
        run_training(cohort, plan, [model], tmp_path)


def load_with_external_classes(labels, directory):
    rng = np.random.default_rng(0)
    for name, subtypes in (("main", CLASS_LABELS * 20), ("other", labels * 10)):
        table = pd.DataFrame({"age": rng.normal(60, 10, len(subtypes)), "subtype": subtypes})
        table.to_csv(directory / f"{name}.csv", index=False)
    external = {"other": {"path": directory / "other.csv"}}
    config = {"path": directory / "main.csv", "outcome": "subtype", "external": external}
    return load_cohort(DataConfig.model_validate(config), 1)


def test_external_classes_are_matched_by_label(tmp_path):
    cohort = load_with_external_classes(("Luminal A", "HER2"), tmp_path)
    outcome = cohort.external["other"].outcome
    assert outcome.labels == cohort.main.outcome.labels
    assert [outcome.labels[code] for code in outcome.y] == ["luminal A", "her2"] * 10


def test_unknown_external_class_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"external 'other' .* class\(es\) 'normal', and the"):
        load_with_external_classes(("basal", "her2", "normal"), tmp_path)

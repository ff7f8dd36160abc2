"""The train stage: its predictions, leakage, tuning, calibration and config checks."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from models.model_cases import (
    VARIABLES,
    assert_predictions_equal,
    list_predictions,
    make_selection,
    make_split_selections,
    make_study,
    run_training,
    simulate_patients,
)

from selectbench.config.study import ComponentConfig, TrainingConfig
from selectbench.errors import InputError
from selectbench.models.calibration import fit_platt_scaling, fit_threshold
from selectbench.models.fitting import FitError
from selectbench.models.predictor import compute_log_odds
from selectbench.models.registry import MODELS, check_model, check_training, get_default_models
from selectbench.records import DatasetMetadata, SplitSelection
from selectbench.stages.train import train_models

FOREST = {"name": "random_forest", "n_estimators": 15, "trials": 2}
BOOSTING = {"name": "xgboost", "trials": 2}
MODELS_BY_TASK = {
    "binary": ["logistic", "lda", FOREST, BOOSTING],
    "survival": ["cox", FOREST, BOOSTING],
    "multiclass": ["logistic", "lda", FOREST, BOOSTING],
    "competing_risks": ["fine_gray", "cause_specific_cox", FOREST, BOOSTING],
    "continuous": ["linear", FOREST, BOOSTING],
}


def list_cohort_names(fit):
    return [prediction.cohort for prediction in fit.predictions]


def test_fits_cover_expected_splits_and_cohorts(tmp_path):
    fits = run_training(*make_study(simulate_patients("binary"), "kfold"), ["logistic"], tmp_path)
    assert [(fit.split, list_cohort_names(fit)) for fit in fits] == [(k, ["test"]) for k in "12345"]
    assert sorted(np.concatenate([fit.predictions[0].rows for fit in fits])) == list(range(400))
    external = simulate_patients("binary", 50, seed=1)
    fits = run_training(
        *make_study(simulate_patients("binary"), "kfold", external=external), ["logistic"], tmp_path
    )
    assert (list_cohort_names(fits[0]), fits[-1].split, list_cohort_names(fits[-1])) == (
        ["test"],
        "final",
        ["external"],
    )
    (fit,) = run_training(
        *make_study(simulate_patients("binary"), external=external),
        ["logistic"],
        tmp_path,
        inner=True,
    )
    assert list_cohort_names(fit) == ["test", "external", "inner"]
    assert [prediction.threshold for prediction in list_predictions(fit)] == [0.5] * 3
    assert fit.settings == {"threshold": 0.5}


@pytest.mark.parametrize("task_name", MODELS_BY_TASK)
def test_fits_are_independent_of_held_out_rows(task_name, tmp_path):
    external, other = (
        simulate_patients(task_name, 30, seed=1),
        simulate_patients(task_name, 200, seed=2),
    )
    cohort, plan = make_study(simulate_patients(task_name, 200), external=external)
    predictors, y = cohort.main.predictors.copy(), cohort.main.outcome.y.copy()
    test = plan.final.test
    predictors.iloc[test], y[test] = other.predictors.iloc[test], other.outcome.y[test]
    changed = replace(cohort.main, predictors=predictors, outcome=replace(other.outcome, y=y))
    postprocessing = {"calibrate": True, "threshold": "youden"} if task_name == "binary" else {}
    runs = [
        run_training(
            replace(cohort, main=main),
            plan,
            MODELS_BY_TASK[task_name],
            tmp_path / name,
            inner=True,
            **postprocessing,
        )
        for name, main in (("a", cohort.main), ("b", changed))
    ]
    for first_fit, second_fit in zip(*runs, strict=True):
        first, second = list_predictions(first_fit), list_predictions(second_fit)
        assert first_fit.settings == second_fit.settings
        assert not np.array_equal(first[0].risk, second[0].risk)
        for actual, expected in zip(first[1:], second[1:], strict=True):
            assert_predictions_equal(actual, expected)


def test_out_of_fold_predictions_match_separate_fits(tmp_path):
    cohort, plan = make_study(simulate_patients("binary"))
    split, config = plan.final, TrainingConfig(models=["logistic"])
    inner = tuple(map(make_selection, [["age"], ["noise", "stage"], [], ["marker"], VARIABLES]))
    (fit,) = train_models(cohort, plan, [SplitSelection("1", inner[0], inner)], config, 1, tmp_path)
    assert np.array_equal(fit.predictions[1].rows, split.train)
    for k, selection in enumerate(inner):
        is_training, is_held_out = split.inner != k, split.inner == k
        fold_split = replace(
            split,
            train=split.train[is_training],
            test=split.train[is_held_out],
            inner=split.inner[is_training],
        )
        fold_plan = replace(plan, outer=(fold_split,), final=fold_split)
        (expected,) = run_training(cohort, fold_plan, ["logistic"], tmp_path, selection.variables)
        assert fit.predictions[1].prediction.risk[is_held_out] == pytest.approx(
            expected.predictions[0].prediction.risk
        )


def test_fits_are_independent_of_variable_order_and_batching(tmp_path):
    cohort, plan = make_study(simulate_patients("binary"), "kfold")
    config = TrainingConfig(models=["logistic", {"name": "random_forest", "n_estimators": 9}])
    all_fits = train_models(cohort, plan, make_split_selections(plan), config, 1, tmp_path)
    batch_fits = train_models(
        cohort, plan, make_split_selections(plan, VARIABLES[::-1])[2:3], config, 1, tmp_path
    )
    for first_fit, second_fit in zip(all_fits[4:6], batch_fits, strict=True):
        assert np.array_equal(
            first_fit.predictions[0].prediction.risk, second_fit.predictions[0].prediction.risk
        )


def test_tuning_cache_hits_only_for_identical_inputs(tmp_path, monkeypatch):
    spec = MODELS["random_forest"]
    tune = Mock(wraps=spec.tune)
    monkeypatch.setitem(MODELS, spec.name, replace(spec, tune=tune))
    study, model = make_study(simulate_patients("binary")), FOREST | {"min_samples_leaf": 9}
    (first,) = run_training(*study, [model], tmp_path, inner=True)
    (repeated,) = run_training(*study, [model | {"label": "other"}], tmp_path, VARIABLES[::-1])
    assert (tune.call_count, list(first.settings)) == (1, ["max_features", "threshold"])
    assert np.array_equal(
        first.predictions[0].prediction.risk, repeated.predictions[0].prediction.risk
    )
    run_training(*study, [model | {"trials": 3}], tmp_path)
    run_training(*study, [model], tmp_path, VARIABLES[1:])
    run_training(*make_study(simulate_patients("binary", seed=1)), [model], tmp_path)
    assert tune.call_count == len(list(tmp_path.iterdir())) == 4


def test_tuning_selects_large_leaves_on_noise_with_repeated_patients(tmp_path):
    """If rows were resampled, not patients, out-of-bag duplicates would favour small leaves."""
    patients = simulate_patients("binary", 300).take(np.repeat(np.arange(300), 4))
    (fit,) = run_training(*make_study(patients), [FOREST | {"trials": 8}], tmp_path, ["noise"])
    assert fit.settings["min_samples_leaf"] > 25


@pytest.mark.parametrize("task_name", ["binary", "survival", "continuous"])
def test_empty_selection_gives_null_model(task_name, tmp_path):
    cohort, plan = make_study(simulate_patients(task_name))
    y = cohort.main.outcome.y[plan.final.train]
    for fit in run_training(cohort, plan, MODELS_BY_TASK[task_name], tmp_path, ()):
        assert "null model" in fit.notes[0]
        assert fit.predictions[0].prediction.risk == pytest.approx(
            0 if task_name == "survival" else y.mean()
        )
        if task_name == "survival":
            has_event = y["event"] & (y["time"] <= plan.times[-1])
            hazard = sum(1 / np.sum(y["time"] >= time) for time in y["time"][has_event])
            assert fit.predictions[0].prediction.survival[:, -1] == pytest.approx(np.exp(-hazard))


def test_forest_without_splits_has_note(tmp_path):
    models = [FOREST, FOREST | {"label": "huge leaves", "min_samples_leaf": 150}]
    default, constant = run_training(*make_study(simulate_patients("binary")), models, tmp_path)
    assert (default.notes, np.ptp(constant.predictions[0].prediction.risk)) == ((), 0)
    assert "No tree found a split" in constant.notes[0]


def test_own_uses_the_selectors_coefficients(tmp_path):
    cohort, plan = make_study(simulate_patients("binary"))
    assert run_training(cohort, plan, ["own"], tmp_path) == []
    selector_fit = {"coef": {"age": 0.5, "stage=III": 0.25}, "intercept": -1.0}
    (fit,) = run_training(
        cohort, plan, ["own"], tmp_path, ["age", "stage"], inner=True, selector_fit=selector_fit
    )
    table = cohort.main.predictors
    X = np.column_stack([table["age"], table["stage"] == "III"])
    X[:, 0] = X[:, 0].clip(*np.quantile(X[plan.final.train, 0], [0.025, 0.975], method="midpoint"))
    Z = (X - X[plan.final.train].mean(axis=0)) / X[plan.final.train].std(axis=0)
    expected = 1 / (1 + np.exp(1 - Z[plan.final.test] @ [0.5, 0.25]))
    assert fit.predictions[0].prediction.risk == pytest.approx(expected)
    with pytest.raises(FitError, match=r"model 'own' failed on split 1: .*'stage=III'"):
        run_training(cohort, plan, ["own"], tmp_path, ["age"], selector_fit=selector_fit)


def test_platt_matches_scikit_learn_and_never_reverses_a_ranking():
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    risk = rng.random(500)
    y = (rng.random(500) < risk**2).astype(float)
    reference = LogisticRegression(C=25, tol=1e-12).fit(compute_log_odds(risk)[:, None], y)
    assert fit_platt_scaling(risk, y) == pytest.approx(
        (reference.coef_.item(), reference.intercept_.item()), abs=1e-6
    )
    calibrated = fit_platt_scaling(risk, 1 - y).transform(risk)
    assert np.array_equal(np.argsort(calibrated), np.argsort(risk))
    assert calibrated == pytest.approx(1 - y.mean(), abs=0.03)


@pytest.mark.parametrize("criterion", ["youden", "f1", "mcc"])
def test_fitted_threshold_maximises_criterion(criterion):
    from sklearn.metrics import balanced_accuracy_score, f1_score, matthews_corrcoef

    score = {"youden": balanced_accuracy_score, "f1": f1_score, "mcc": matthews_corrcoef}[criterion]
    rng = np.random.default_rng(0)
    risk = rng.random(200).round(1)
    y = (rng.random(200) < risk**2).astype(float)
    best = max(score(y, risk >= threshold) for threshold in np.unique(risk))
    assert score(y, risk >= fit_threshold(risk, y, criterion)) == best


def test_calibration_corrects_class_weight_bias(tmp_path):
    cohort, plan = make_study(simulate_patients("binary", 2000))
    model, prevalence = (
        {"name": "logistic", "class_weight": "balanced"},
        cohort.main.outcome.y.mean(),
    )
    (uncalibrated,) = run_training(cohort, plan, [model], tmp_path, inner=True)
    (fit,) = run_training(
        cohort, plan, [model], tmp_path, inner=True, calibrate=True, threshold="f1"
    )
    assert uncalibrated.predictions[1].prediction.risk.mean() > prevalence + 0.05
    assert "not probabilities" in uncalibrated.notes[0]
    y = cohort.main.outcome.y[plan.final.train]
    calibration = fit_platt_scaling(uncalibrated.predictions[1].prediction.risk, y)
    assert fit.predictions[0].prediction.risk == pytest.approx(
        calibration.transform(uncalibrated.predictions[0].prediction.risk)
    )
    assert fit.predictions[1].prediction.risk.mean() == pytest.approx(y.mean())
    threshold = fit_threshold(fit.predictions[1].prediction.risk, y, "f1")
    assert [prediction.threshold for prediction in list_predictions(fit)] == [threshold] * 2
    assert fit.settings["threshold"] == threshold


@pytest.mark.parametrize("training", [{"calibrate": True}, {"threshold": "youden"}])
def test_calibration_and_fitted_threshold_require_inner_selections(training, tmp_path):
    with pytest.raises(FitError, match="needs inner selections"):
        run_training(*make_study(simulate_patients("binary")), ["logistic"], tmp_path, **training)


@pytest.mark.parametrize(
    ("task_name", "config", "message"),
    [
        ("binary", "logistc", "Did you mean 'logistic'"),
        ("binary", "cox", "'cox' does not support a binary outcome. Choose from 'logistic'"),
        ("survival", "lda", "does not support a survival outcome"),
        ("competing_risks", "cox", "Choose from 'fine_gray', 'cause_specific_cox'"),
        ("competing_risks", "random_survival_forest", "does not support a competing_risks outcome"),
        ("multiclass", {"name": "logistic", "class_weight": "balanced"}, "for binary outcomes"),
        ("binary", {"name": "lda", "splines": True}, "has no option 'splines'"),
        ("binary", {"name": "xgboost", "max_dept": 2}, "Did you mean 'max_depth'"),
        ("binary", {"name": "own", "trials": 2}, "It takes no options"),
        ("binary", {"name": "random_forest", "max_features": 7}, "max_features is 7"),
        ("survival", {"name": "xgboost", "class_weight": "balanced"}, "for binary outcomes"),
    ],
)
def test_check_model_rejects_invalid_config(task_name, config, message):
    with pytest.raises(InputError, match=message):
        check_model(ComponentConfig.model_validate(config), DatasetMetadata(task_name, 100, 5))


@pytest.mark.parametrize("task_name", MODELS_BY_TASK)
def test_default_model_and_training_keys_match_task(task_name):
    metadata = DatasetMetadata(task_name, 100, 5)
    assert [config.name for config in get_default_models(metadata)] == MODELS_BY_TASK[task_name][:1]
    check_training(TrainingConfig(models=MODELS_BY_TASK[task_name]), metadata)
    if task_name != "binary":
        with pytest.raises(InputError, match="calibrate: this key is for binary"):
            check_training(TrainingConfig(calibrate=True), metadata)


def test_linear_models_import_no_slow_library():
    script = (
        "import sys; from models.model_cases import *\n"
        "study = make_study(simulate_patients('binary'))\n"
        "run_training(*study, ['logistic', 'lda'], '.', inner=True, calibrate=True)\n"
        "run_training(*make_study(simulate_patients('survival')), ['cox'], '.')\n"
        "print({'sklearn', 'numba', 'xgboost', 'optuna', 'scipy'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[1])
    assert output.strip() == b"set()"

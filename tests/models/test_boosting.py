"""XGBoost fits do not depend on the order of the rows."""

import numpy as np
import pytest
from models.model_cases import make_selection, simulate_outcome

from selectbench.boosting import (
    BoostingMatrix,
    compute_shap_contributions,
    predict_margin,
    train_booster,
)
from selectbench.models.boosting import XGBOOST, BoostingOptions
from selectbench.models.training_set import TrainingSet
from selectbench.tasks import TASKS, SurvivalOutcome


def simulate_tied_times(row_count):
    """Return rows with five distinct times. Column 0 has an effect, and column 1 is noise."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=row_count), rng.random(row_count) < 0.5])
    time = np.ceil(rng.exponential(2 * np.exp(-0.7 * X[:, 0])))
    return X, SurvivalOutcome.from_arrays(time <= 5, np.minimum(time, 5))


def fit_model(X, outcome, folds, **options):
    data = TrainingSet(X, None, outcome, np.arange(len(X)), folds, make_selection("ab"), np.ones(1))
    configured = BoostingOptions(**options)
    tuned = configured.model_copy(update=XGBOOST.tune(data, configured))
    return XGBOOST.fit(data, tuned).predictor.score


def test_sorting_by_noise_gives_it_no_effect():
    X, outcome = simulate_tied_times(6000)
    order = np.argsort(X[:, 1], kind="stable")
    X, outcome = X[order], outcome.take(order)
    score = fit_model(X, outcome, np.arange(len(X)) % 5)
    exposed, unexposed = (np.column_stack([X[:, 0], np.full(len(X), k)]) for k in (1.0, 0.0))
    assert np.exp((score(exposed) - score(unexposed)).mean()) == pytest.approx(1, abs=0.05)
    booster = train_booster(BoostingMatrix(X, outcome), {"max_depth": 2}, 20).booster
    signal, noise = np.abs(compute_shap_contributions(booster, X[::10])).mean(axis=0)
    assert noise < 0.05 * signal


@pytest.mark.parametrize("task_name", TASKS)
def test_model_is_identical_for_any_row_order(task_name):
    X, outcome = simulate_tied_times(400)
    X = X.round(1)
    if task_name != "survival":
        outcome = simulate_outcome(task_name, X[:, 0], np.random.default_rng(1))
    folds, order = np.arange(len(X)) % 5, np.argsort(X[:, 1], kind="stable")
    expected = fit_model(X, outcome, folds, subsample=0.5)(X)
    actual = fit_model(X[order], outcome.take(order), folds[order], subsample=0.5)(X)
    assert np.ptp(expected) > 0.5
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


def test_converged_stumps_match_efron_estimate_of_statsmodels():
    from statsmodels.duration.hazard_regression import PHReg

    X, outcome = simulate_tied_times(500)
    X = (X[:, :1] > 0).astype(float)
    booster = train_booster(BoostingMatrix(X, outcome), {"lambda": 0, "eta": 1}, 30).booster
    expected = PHReg(outcome.time, X, outcome.event, ties="efron").fit().params
    actual = np.diff(predict_margin(booster, np.array([[0.0], [1.0]])))
    assert actual == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("task_name", ["multiclass", "competing_risks"])
def test_shap_contributions_sum_to_margin(task_name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    outcome = simulate_outcome(task_name, 2 * X[:, 1], rng)
    booster = train_booster(BoostingMatrix(X, outcome), {"max_depth": 2}, 10).booster
    contributions = compute_shap_contributions(booster, X)
    expected_values = predict_margin(booster, X) - contributions.sum(axis=1)
    assert np.ptp(expected_values, axis=0).max() < 1e-5
    assert np.abs(contributions).reshape(*X.shape, -1).sum(axis=(0, 2)).argmax() == 1


def test_base_margin_leaves_no_effect_to_the_column_that_it_explains():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(2000, 1)).astype(float)
    outcome = simulate_outcome("binary", 2 * X[:, 0], rng)
    matrix = BoostingMatrix(X, outcome, base_margin=2 * X[:, 0] - 0.7)
    assert np.ptp(predict_margin(train_booster(matrix, {}, 10).booster, X)) < 0.3


def test_class_absent_from_training_rows_gets_finite_low_margin():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    outcome = simulate_outcome("multiclass", X[:, 0], rng)
    is_training = outcome.y != 2
    training = BoostingMatrix(X[is_training], outcome.take(is_training))
    validation = BoostingMatrix(X, outcome, reference=training)
    booster, losses = train_booster(training, {}, 3, validation)
    assert np.isfinite(losses).all()
    assert (predict_margin(booster, X).argmin(axis=1) == 2).all()


def test_early_stopping_keeps_trees_up_to_lowest_loss():
    X, outcome = simulate_tied_times(400)
    is_training = np.arange(len(X)) < 300
    training = BoostingMatrix(X[is_training], outcome.take(is_training))
    validation = BoostingMatrix(X[~is_training], outcome.take(~is_training), reference=training)
    booster, losses = train_booster(training, {}, 200, validation, early_stopping_rounds=5)
    assert booster.num_boosted_rounds() == losses.argmin() + 1 == len(losses) - 5
    assert validation.compute_loss(booster) == pytest.approx(losses.min(), rel=1e-6)

"""Each model against an independent implementation, and on degenerate data."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from models.model_cases import (
    VARIABLES,
    make_patients,
    make_study,
    run_training,
    simulate_outcome,
    simulate_patients,
)

from selectbench.boosting import train_booster
from selectbench.config.preprocess import PreprocessConfig
from selectbench.forests.survival_trees import SurvivalTreeBuilder
from selectbench.forests.tree_builders import RegressionTreeBuilder, TreeLimits, discretise_columns
from selectbench.models.boosting import BoostingOptions, _BoostingProblem, fit_boosting
from selectbench.models.forest import ForestOptions, OutOfBagAccumulator, _iter_trees, fit_forest
from selectbench.models.registry import MODELS
from selectbench.models.ridge import (
    _compute_log_evidence,
    _project_on_row_space,
    _search_ridge_path,
)
from selectbench.models.training_set import TrainingSet
from selectbench.preprocessing.encoder import Encoder
from selectbench.solver import fit_model, make_loss
from selectbench.tasks import TASKS, BinaryOutcome, ContinuousOutcome, SurvivalOutcome


def encode_holdout(cohort, plan):
    """Return the encoded training rows, their outcome and the encoded test rows."""
    training, test = cohort.main.take(plan.final.train), cohort.main.take(plan.final.test)
    encoder = Encoder.fit(training.predictors[list(VARIABLES)], PreprocessConfig())
    X, X_test = (encoder.transform(rows.predictors) for rows in (training, test))
    return X, training.outcome.y, X_test


def predict_holdout(cohort, plan, model, cache, **overrides):
    return run_training(cohort, plan, [model], cache, **overrides)[0].predictions[0].prediction


def make_training_set(X, outcome):
    rows = np.arange(len(X))
    return TrainingSet(X, None, outcome, rows, rows % 5, None, np.empty(0), 3)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_logistic_matches_scikit_learn(class_weight, tmp_path):
    from sklearn.linear_model import LogisticRegression

    study = make_study(simulate_patients("binary"))
    X, y, X_test = encode_holdout(*study)
    model = {"name": "logistic", "class_weight": class_weight}
    for ridge, C, tolerance in [(0, np.inf, 1e-6), (0.1, 10 / len(y), 1e-6), (None, np.inf, 2e-3)]:
        reference = LogisticRegression(C=C, class_weight=class_weight, tol=1e-12).fit(X, y)
        actual = predict_holdout(*study, model | {"ridge": ridge}, tmp_path).risk
        assert actual == pytest.approx(reference.predict_proba(X_test)[:, 1], abs=tolerance)


def test_cox_curves_match_scikit_survival(tmp_path):
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    cohort, plan = make_study(simulate_patients("survival"))
    X, y, X_test = encode_holdout(cohort, plan)
    reference = CoxPHSurvivalAnalysis().fit(X, y)
    curves = np.array([curve(plan.times) for curve in reference.predict_survival_function(X_test)])
    for model, tolerance in [({"name": "cox", "ridge": 0}, 1e-6), ("cox", 5e-3)]:
        (fit,) = run_training(cohort, plan, [model], tmp_path)
        assert fit.predictions[0].prediction.risk == pytest.approx(
            reference.predict(X_test), abs=tolerance
        )
        assert fit.predictions[0].prediction.survival == pytest.approx(curves, abs=tolerance)
        assert fit.predictions[0].prediction.cut_points == pytest.approx(
            np.quantile(reference.predict(X), [1 / 3, 2 / 3]), abs=tolerance
        )


def test_linear_matches_least_squares(tmp_path):
    study = make_study(simulate_patients("continuous"))
    X, y, X_test = encode_holdout(*study)
    expected = y.mean() + X_test @ np.linalg.lstsq(X, y - y.mean())[0]
    assert predict_holdout(*study, "linear", tmp_path).risk == pytest.approx(expected, abs=0.02)


def test_lda_matches_scikit_learn(tmp_path):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    study = make_study(simulate_patients("binary"))
    X, y, X_test = encode_holdout(*study)
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).predict_proba(X_test)[:, 1]
    exact = predict_holdout(*study, {"name": "lda", "ridge": 0}, tmp_path).risk
    assert exact == pytest.approx(expected, abs=1e-7)
    assert predict_holdout(*study, "lda", tmp_path).risk == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("task_name", TASKS)
def test_row_space_ridge_equals_column_space_ridge(task_name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 70))
    X -= X.mean(axis=0)
    loss = make_loss(simulate_outcome(task_name, X[:, 0], rng).y, TASKS[task_name].loss)
    Z, to_columns = _project_on_row_space(X)
    actual = X.T @ to_columns @ fit_model(Z, loss, ridge=0.3).coef
    assert actual == pytest.approx(fit_model(X, loss, ridge=0.3).coef, abs=1e-7)


def test_evidence_matches_the_gaussian_marginal_likelihood():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 6))
    X -= X.mean(axis=0)
    y = X[:, 0] + rng.normal(size=40)
    loss, centred, differences = make_loss(y), y - y.mean(), []
    for ridge in (0.01, 0.3, 5.0):
        covariance = np.eye(40) + X @ X.T / (40 * ridge)
        quadratic = centred @ np.linalg.solve(covariance, centred)
        exact = -(39 * np.log(quadratic) + np.linalg.slogdet(covariance)[1]) / 2
        fit = _search_ridge_path(X, loss, [ridge], np.zeros(6), 40)
        differences.append(_compute_log_evidence(fit, loss, 40) - exact)
    assert np.ptp(differences) < 1e-6


@pytest.mark.parametrize("model", ["logistic", "lda", "cox", "linear"])
@pytest.mark.parametrize(("signal", "max_loss_ratio"), [(0, 1.05), (2, 0.93)])
def test_wide_fits_are_calibrated(model, signal, max_loss_ratio, tmp_path):
    """The ratio of held-out loss to the null model's is near 1 on noise, and lower otherwise."""
    task_name = MODELS[model].tasks[0].name
    rng = np.random.default_rng(1)
    factors = rng.normal(size=(400, 5))
    X = 0.4 * factors @ rng.normal(size=(5, 1500)) + rng.normal(size=(400, 1500))
    patients = make_patients(X, simulate_outcome(task_name, signal * factors[:, 0], rng))
    cohort, plan = make_study(patients, {"kind": "holdout", "test_size": 0.8})
    loss, losses = make_loss(patients.outcome.y[plan.final.test]), []
    for variables in (patients.predictors.columns, ()):
        risk = predict_holdout(cohort, plan, model, tmp_path, variables=variables).risk
        losses.append(loss.value(np.log(risk / (1 - risk)) if task_name == "binary" else risk))
    assert losses[0] / losses[1] < max_loss_ratio


@pytest.mark.parametrize("model", ["logistic", "lda", "random_forest", "xgboost", "cox"])
def test_fit_handles_separation_collinearity_and_large_mean(model, tmp_path):
    x = np.random.default_rng(0).normal(size=300)
    outcome = (
        SurvivalOutcome.from_arrays(x > -9, 10 - x)
        if model == "cox"
        else BinaryOutcome((x > 0).astype(float))
    )
    cohort, plan = make_study(make_patients({"x": x, "duplicate": x, "year": 2000 + x}, outcome))
    (fit,) = run_training(cohort, plan, [model], tmp_path, ["x", "duplicate", "year"])
    risk, truth = fit.predictions[0].prediction.risk, x[plan.final.test]
    assert fit.converged
    assert np.isfinite(risk).all()
    assert risk[truth > 0.2].min() > risk[truth < -0.2].max()


def test_prior_bounds_effect_of_rare_level_without_events(tmp_path):
    rng = np.random.default_rng(0)
    y, rare = (rng.random(3000) < 0.3).astype(float), np.arange(3000) < 3
    y[rare] = 0
    patients = make_patients(
        {"rare": pd.Categorical(np.where(rare, "yes", "no"))}, BinaryOutcome(y)
    )
    (fit,) = run_training(*make_study(patients, new=patients), ["logistic"], tmp_path, ["rare"])
    assert 0.005 < fit.predictions[1].prediction.risk[0] < 0.15


@pytest.mark.parametrize("task_name", ["binary", "continuous"])
@pytest.mark.parametrize("row_count", [200, 700])
def test_tree_matches_scikit_learn(task_name, row_count):
    from sklearn.tree import DecisionTreeRegressor

    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 4)).round(1)
    outcome, weights = (
        simulate_outcome(task_name, X[:, 0] * X[:, 1], rng),
        rng.uniform(0.5, 2, row_count),
    )
    draw_counts = rng.poisson(1, row_count)
    tree = RegressionTreeBuilder(X, outcome, weights).grow_tree(
        draw_counts, TreeLimits(4, 7, 5), seed=0
    )
    reference = DecisionTreeRegressor(min_samples_leaf=7, max_depth=5, random_state=0)
    reference.fit(X, outcome.y, sample_weight=draw_counts * weights)
    assert len(tree.values) > 5
    assert tree(X[draw_counts > 0])[:, 0] == pytest.approx(
        reference.predict(X[draw_counts > 0]), abs=1e-9
    )


def test_bin_codes_match_bin_edges():
    rng = np.random.default_rng(0)
    adjacent_floats = np.float32(1) + np.arange(3, dtype=np.float32) * np.finfo(np.float32).eps
    X = np.column_stack(
        [rng.normal(size=999), rng.normal(size=999).clip(0), np.tile(adjacent_floats, 333)]
    )
    codes, edges = discretise_columns(X, 256)
    assert (codes == (X.astype(np.float32).T[:, :, None] > edges[:, None]).sum(axis=2)).all()
    assert [len(np.unique(column)) for column in codes[::2]] == [256, 3]


def test_forest_error_matches_scikit_learn():
    from sklearn.ensemble import RandomForestRegressor

    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 9))
    truth = X[:, 0] + X[:, 1] * (X[:, 2] > 0)
    y = truth[:800] + rng.normal(size=800)
    predictor = fit_forest(
        make_training_set(X[:800], ContinuousOutcome(y)), ForestOptions()
    ).predictor
    reference = RandomForestRegressor(100, min_samples_leaf=5, max_features="sqrt", random_state=0)
    risks = predictor.predict_risk(X[800:]), reference.fit(X[:800], y).predict(X[800:])
    errors = [np.mean((risk - truth[800:]) ** 2) for risk in risks]
    assert errors[0] == pytest.approx(errors[1], rel=0.1)


def test_out_of_bag_error_estimate_matches_large_forest():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    data = make_training_set(X, simulate_outcome("binary", X[:, 0], rng))
    builder = RegressionTreeBuilder(X, data.outcome, np.ones(2000))
    accumulator = OutOfBagAccumulator(X, slice(1))
    trees = islice(_iter_trees(builder, data, TreeLimits(2, 2, 99)), 400)
    for tree_index, (tree, out_of_bag_rows) in enumerate(trees):
        accumulator.add_tree(tree, out_of_bag_rows)
        if tree_index == 15:
            early_estimate = accumulator.estimate_error(builder.targets, builder.loss_weights)
    assert early_estimate == pytest.approx(
        np.mean((accumulator.compute_means() - builder.targets) ** 2), rel=0.03
    )


def test_survival_forest_matches_scikit_survival(tmp_path):
    from sksurv.ensemble import RandomSurvivalForest

    cohort, plan = make_study(simulate_patients("survival"))
    X, y, X_test = encode_holdout(cohort, plan)
    reference = RandomSurvivalForest(100, min_samples_leaf=5, random_state=0).fit(X, y)
    curves = np.array([curve(plan.times) for curve in reference.predict_survival_function(X_test)])
    actual = predict_holdout(cohort, plan, "random_survival_forest", tmp_path)
    assert np.corrcoef(actual.risk, reference.predict(X_test))[0, 1] > 0.97
    assert np.abs(actual.survival - curves).mean() < 0.035
    assert (np.diff(actual.survival) <= 1e-12).all()


def test_censoring_weights_recover_the_kaplan_meier_curve():
    patients = simulate_patients("survival")
    builder = SurvivalTreeBuilder(np.zeros((400, 1)), patients.outcome, np.ones(400))
    root_curve = builder.grow_tree(np.ones(400, int), TreeLimits(1, 400, 1), seed=0).values[0, 1:]
    assert (builder.targets * builder.loss_weights).mean(axis=0) == pytest.approx(
        root_curve, abs=1e-9
    )


@pytest.mark.parametrize("task_name", TASKS)
def test_tree_ensemble_matches_xgboost(task_name):
    import xgboost

    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4)).round(1)
    data = make_training_set(X, simulate_outcome(task_name, X[:, 0], rng))
    options = BoostingOptions(n_estimators=20)
    problem = _BoostingProblem(data, options)
    booster = train_booster(problem.make_matrix(), problem.make_parameters(options), 20).booster
    margin = booster.predict(xgboost.DMatrix(X), output_margin=True)
    predictor = fit_boosting(data, options).predictor
    actual = predictor.score(X).reshape(margin.shape) + problem.intercept
    assert margin.std() > 0.1
    assert actual == pytest.approx(
        data.outcome.standardise()[1] + problem.scale * margin.astype(float), abs=1e-4
    )


@pytest.mark.parametrize("model", ["cox", "random_forest", "xgboost"])
def test_survival_with_time_zero_ties_and_times_after_follow_up(model, tmp_path):
    patients = simulate_patients("survival", 200)
    outcome = SurvivalOutcome.from_arrays(patients.outcome.event, patients.outcome.time // 15)
    cohort, plan = make_study(replace(patients, outcome=outcome))
    plan = replace(plan, times=np.array([0, 1, 2, 50.0]))
    options = {"name": model} | ({} if model == "cox" else {"n_estimators": 30})
    survival = predict_holdout(cohort, plan, options, tmp_path).survival
    assert survival[:, 0].mean() == pytest.approx(
        1 - np.mean(outcome.event & (outcome.time == 0)), abs=0.08
    )
    assert (np.diff(survival) <= 1e-12).all()
    assert survival.min() >= 0

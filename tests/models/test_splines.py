"""Shrunken splines, and a linear model's terms in original units."""

import numpy as np
import pytest
from models.model_cases import (
    finalise_pipeline,
    make_patients,
    make_study,
    run_training,
    simulate_outcome,
    simulate_patients,
)

from selectbench.models.splines import SplineBasis, compute_spline_terms
from selectbench.models.terms import extract_terms


def compute_test_errors(compute_eta, row_count, cache):
    """Return the squared errors of the log odds of a linear fit, a shrunken one and a free one."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 8))
    eta = compute_eta(X)
    study = make_study(make_patients(X, simulate_outcome("binary", eta, rng)))
    splines = {"name": "logistic", "splines": True}
    models = ["logistic", splines | {"label": "shrunken"}, splines | {"label": "free", "ridge": 0}]
    risks = [
        fit.predictions[0].prediction.risk
        for fit in run_training(*study, models, cache, list("01234567"))
    ]
    return [np.var(np.log(risk / (1 - risk)) - eta[study[1].final.test]) for risk in risks]


def test_splines_fit_nonlinear_effect(tmp_path):
    linear, shrunken, _ = compute_test_errors(lambda X: np.abs(2 * X[:, 0]) - 1, 1500, tmp_path)
    assert shrunken < 0.25 * linear


def test_splines_shrink_to_linear_effect(tmp_path):
    linear, shrunken, free = compute_test_errors(lambda X: X[:, 0] - X[:, 1], 600, tmp_path)
    assert shrunken - linear < 0.25 * (free - linear)


def test_terms_are_linear_beyond_outer_knots():
    knots = np.array([0.0, 1, 3, 4])
    assert not compute_spline_terms(np.array([-5.0, 0]), knots).any()
    assert np.diff(compute_spline_terms(np.arange(4.0, 9), knots), 2, 0) == pytest.approx(0)


def test_knots_are_distinct_for_tied_values_and_absent_for_few_values():
    rows = np.arange(100.0)
    knots = SplineBasis.fit(np.column_stack([rows % 6, rows * (rows > 80), rows % 7])).knots
    assert list(knots) == [1, 2]
    assert all((np.diff(values) > 0).all() for values in knots.values())


@pytest.mark.parametrize("column_count", [30, 90])
def test_splines_with_too_few_rows_give_linear_fit_and_note(column_count, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, column_count))
    patients = make_patients(X, simulate_outcome("binary", X[:, 0], rng))
    models = ["logistic", {"name": "logistic", "splines": True, "label": "splines"}]
    fits = run_training(*make_study(patients), models, tmp_path, patients.predictors.columns)
    np.testing.assert_equal(*(fit.predictions[0].prediction.risk for fit in fits))
    assert "every effect is linear" in fits[1].notes[-1]


@pytest.mark.parametrize("splines", [False, True])
@pytest.mark.parametrize(
    ("task_name", "model_name"),
    [("survival", "cox"), ("multiclass", "logistic"), ("competing_risks", "cause_specific_cox")],
)
def test_terms_sum_to_linear_predictor(task_name, model_name, splines, tmp_path):
    study, model = (
        make_study(simulate_patients(task_name)),
        {"name": model_name, "splines": splines},
    )
    pipeline = finalise_pipeline(study, model, tmp_path).saved.pipeline
    frame = simulate_patients(task_name, 100, seed=1).predictors
    frame.loc[0, "stage"] = None
    intercept, terms = extract_terms(pipeline)
    actual = intercept + sum(term.compute_contribution(frame[term.variable]) for term in terms)
    scores = pipeline.predictor.score(pipeline.preprocessor.transform(frame))
    assert actual == pytest.approx(scores + pipeline.predictor.intercept, abs=1e-10)
    assert len(terms[0].knots) == (4 if splines else 0)


def test_null_model_has_no_terms_and_trees_have_none(tmp_path):
    study = make_study(simulate_patients("binary"))
    null_model = finalise_pipeline(study, "logistic", tmp_path, variables=())
    assert extract_terms(null_model.saved.pipeline).terms == ()
    trees = finalise_pipeline(study, {"name": "xgboost", "n_estimators": 2}, tmp_path)
    assert extract_terms(trees.saved.pipeline) is None

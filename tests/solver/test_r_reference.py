"""Multinomial, Fine-Gray and stratified fits against the outputs of data/make_reference.R."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from selectbench.solver import fit_model, fit_path, make_loss

DATA_DIRECTORY = Path(__file__).parent / "data"
REFERENCE = json.loads((DATA_DIRECTORY / "reference.json").read_text())
TABLE = np.genfromtxt(DATA_DIRECTORY / "data.csv", delimiter=",", names=True)
X = np.column_stack([TABLE[f"X{j}"] for j in range(1, 9)])


@pytest.mark.parametrize("expected", REFERENCE["multinomial"])
def test_multinomial_path_matches_glmnet(expected):
    path = fit_path(
        X,
        TABLE["class"].astype(int),
        "elastic_net",
        loss="multinomial",
        l1_ratio=expected["alpha"],
        penalty_factors=expected["factors"],
        lambdas=expected["lambdas"],
        tol=1e-10,
    )
    assert_allclose(path.coef, expected["coef"], rtol=0, atol=1e-6)
    assert_allclose(path.intercept, expected["intercept"], rtol=0, atol=1e-6)
    assert_array_equal(path.coef_norms > 0, np.any(expected["coef"], axis=2))


@pytest.mark.parametrize("expected", REFERENCE["fine_gray"])
def test_fine_gray_fit_matches_crr(expected):
    y = np.rec.fromarrays([TABLE["event"].astype(int), TABLE[expected["time_column"]]])
    columns, loss = X[:, expected["columns"]], make_loss(y, "fine_gray")
    model = fit_model(columns, loss)
    assert_allclose(model.coef, expected["coef"], rtol=0, atol=1e-7)
    assert_allclose(model.covariance, expected["covariance"], rtol=0, atol=1e-8)
    assert_allclose(model.standard_errors**2, np.diag(expected["covariance"]), rtol=1e-6)
    assert -loss.n * model.value == pytest.approx(expected["loglik"], abs=1e-8)
    times, hazard = loss.baseline_hazard(columns @ model.coef)
    is_event_time = np.isin(times, expected["baseline_time"])
    assert_allclose(hazard[is_event_time], expected["baseline_hazard"], rtol=1e-7)
    path = fit_path(columns, y, loss="fine_gray", lambdas=[0], tol=1e-10)
    assert_allclose(path.coef[0], expected["coef"], rtol=0, atol=1e-7)


@pytest.mark.parametrize("expected", REFERENCE["stratified_cox"])
def test_stratified_fit_matches_coxph(expected):
    y = np.rec.fromarrays([TABLE["event"] > 0, TABLE["tied_time"]])
    options = {"ties": expected["ties"], "strata": TABLE["site"]}
    model = fit_model(X, make_loss(y, **options))
    assert_allclose(model.coef, expected["coef"], rtol=0, atol=1e-7)
    assert_allclose(model.covariance, expected["covariance"], rtol=0, atol=1e-8)
    assert -model.n * model.value == pytest.approx(expected["loglik"], abs=1e-8)
    path = fit_path(X, y, lambdas=[0], tol=1e-10, **options)
    assert_allclose(path.coef[0], expected["coef"], rtol=0, atol=1e-7)

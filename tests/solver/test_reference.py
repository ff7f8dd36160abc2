"""Comparisons with stored results of cvxpy, glmnet and R's survival package."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from solver.definitions import make_survival_outcome

from selectbench.solver import fit_model, fit_path, make_loss
from selectbench.solver.proximal import exclusive_descent, proximal_gradient


@pytest.fixture(scope="module")
def dataset(reference):
    table = np.loadtxt(reference / "data.csv", delimiter=",", skiprows=1)
    return table[:, 2:], make_survival_outcome(table[:, 1], table[:, 0])


@pytest.fixture(params=range(15))
def case(request, reference):
    cases = json.loads((reference / "penalised.json").read_text())
    case = cases["cases"][request.param]
    name = {"sgl": "sparse_group", "enet": "elastic_net"}.get(case["penalty"], case["penalty"])
    options = {"groups": cases["groups"], "penalty_factors": case["pf"], "ties": "breslow"}
    return case, options | {"penalty": name, "l1_ratio": case["alpha"] or 0.5}


def test_path_solver_matches_reference(dataset, case):
    expected, options = case
    coef = fit_path(*dataset, lambdas=[expected["lam"]], tol=1e-8, **options).coef[0]
    assert_allclose(coef, expected["coef"], rtol=0, atol=1e-6)
    assert_array_equal(coef != 0, np.array(expected["coef"]) != 0)


def test_proximal_gradient_matches_reference(dataset, case):
    expected, options = case
    trace = proximal_gradient(*dataset, lam=expected["lam"], tol=1e-10, **options)
    assert trace.converged
    assert_allclose(trace.coef, expected["coef"], rtol=0, atol=1e-6)
    assert trace.objective[-1] == pytest.approx(expected["objective"], abs=1e-10)


@pytest.mark.parametrize("case", range(3), indirect=True)
def test_exclusive_descent_matches_reference(dataset, case):
    expected, options = case
    trace = exclusive_descent(*dataset, options["groups"], expected["lam"], ties="breslow")
    assert trace.converged
    assert_allclose(trace.coef, expected["coef"], rtol=0, atol=1e-6)
    assert trace.objective[-1] == pytest.approx(expected["objective"], abs=1e-10)


@pytest.mark.parametrize("index", range(6))
def test_cox_model_matches_coxph(dataset, reference, index):
    expected = json.loads((reference / "survival.json").read_text())["coxph"][index]
    X = dataset[0][:, [int(name[1:]) - 1 for name in expected["columns"]]]
    loss = make_loss(dataset[1], ties=expected["ties"])
    model = fit_model(X, loss)
    assert_allclose(model.coef, expected["coef"], atol=1e-7)
    assert_allclose(model.standard_errors, expected["se"], atol=1e-7)
    assert -loss.n * model.value == pytest.approx(expected["loglik"], abs=1e-9)
    score, information = X.T @ loss.null_residuals(), loss.n * loss.hessian(X, np.zeros(loss.n))
    assert score @ np.linalg.solve(information, score) == pytest.approx(expected["score_test"])
    times, hazard = loss.baseline_hazard(X @ model.coef)
    assert_array_equal(times, expected["baseline_time"])
    assert_allclose(hazard, expected["baseline_cumhaz_at_x0"], rtol=1e-7)
    path = fit_path(X, dataset[1], lambdas=[0], ties=expected["ties"], tol=1e-9)
    assert_allclose(path.coef[0], expected["coef"], atol=1e-7)

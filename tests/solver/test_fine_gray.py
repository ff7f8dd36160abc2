"""The Fine-Gray loss, and strata."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from solver.definitions import compute_fine_gray_loss, compute_loss_gradient, make_problem

from selectbench.solver import PathSolver, fit_model, fit_path, make_loss


@pytest.mark.parametrize("spread", [1, 1000])
@pytest.mark.parametrize("variant", ["plain", "heavy_ties"])
def test_loss_matches_its_definition(variant, spread):
    X, y, _ = make_problem(0, 40, 6, "fine_gray", "lasso", variant)
    loss, etas = make_loss(y, "fine_gray"), spread * X + 5000
    values, gradients = zip(*(compute_fine_gray_loss(y, eta) for eta in etas.T), strict=True)
    assert_allclose(loss.value(etas), values)
    assert_allclose([loss.gradient(eta) for eta in etas.T], gradients, atol=1e-10)


def test_loss_without_competing_events_equals_breslow_cox():
    X, y, options = make_problem(1, 60, 8, "breslow", "lasso", "heavy_ties")
    expected = fit_path(X, y, n_lambdas=5, **options).coef
    assert_allclose(fit_path(X, y, n_lambdas=5, loss="fine_gray").coef, expected, atol=1e-12)
    assert_allclose(fit_model(X, y, loss="fine_gray").coef, fit_model(X, y, ties="breslow").coef)


@pytest.mark.parametrize("loss", [None, "cox"])
def test_competing_events_are_never_read_as_cox(loss):
    y = np.rec.fromarrays([[0, 1, 2], [1.0, 2.0, 3.0]])
    with pytest.raises(ValueError, match="loss='fine_gray'"):
        make_loss(y, loss)
    with pytest.raises(ValueError, match="loss='fine_gray'"):
        PathSolver(np.eye(3), y, loss=loss, rows=[0, 1])


def test_cause_without_events_can_be_evaluated_but_not_fitted():
    y = np.rec.fromarrays([[0, 2, 2], [1.0, 2.0, 3.0]])
    assert make_loss(y, "fine_gray").value([1.0, 2.0, 3.0]) == 0
    with pytest.raises(ValueError, match="no events of the cause of interest"):
        fit_path(np.eye(3), y, loss="fine_gray")


def test_unknown_event_code_is_rejected():
    with pytest.raises(ValueError, match="contains 3"):
        make_loss(np.rec.fromarrays([[0, 1, 3], [1.0, 2.0, 3.0]]), "fine_gray")


def test_undetermined_columns_have_huge_standard_errors():
    X, y, _ = make_problem(2, 60, 6, "fine_gray", "lasso")
    X[:, 1], X[:, 2] = X[:, 0], 1.0
    errors = fit_model(X, y, loss="fine_gray").standard_errors
    assert (errors[:3] > 1e3).all()
    assert (errors[3:] < 1).all()


@pytest.mark.parametrize("name", ["efron", "fine_gray"])
def test_stratified_loss_sums_its_strata(name):
    X, y, options = make_problem(3, 60, 6, name, "lasso", "heavy_ties")
    strata, rows = np.array(list("ab") * 30), np.arange(60) >= 10
    strata[y["status"] == 0] = "c"
    loss = make_loss(y, options.get("loss"), strata=strata, offset=X[:, 1]).select_rows(rows)
    X, y, strata = X[rows], y[rows], strata[rows]
    eta = X[:, 0] + X[:, 1]
    expected = compute_loss_gradient(y, eta, options.get("loss"), strata=strata)
    assert_allclose(loss.gradient(X[:, 0]), expected, atol=1e-12)
    hazards = loss.compute_baseline_hazards(X[:, 0])
    expected = make_loss(y[strata == "b"], options.get("loss")).baseline_hazard(eta[strata == "b"])
    assert_allclose(hazards["b"], expected)
    assert not hazards["c"][1].any()


def test_duplicated_stratum_halves_sandwich_covariance():
    X, y, _ = make_problem(4, 60, 6, "fine_gray", "lasso", "heavy_ties")
    loss = make_loss(np.tile(y, 2), "fine_gray", strata=np.repeat([0, 1], 60))
    expected = fit_model(X, y, loss="fine_gray").covariance / 2
    assert_allclose(fit_model(np.vstack([X, X + 1]), loss).covariance, expected, atol=1e-8)


def test_strata_require_survival_loss():
    with pytest.raises(ValueError, match="strata requires loss 'cox' or 'fine_gray'"):
        make_loss([0, 1], strata=[0, 1])

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from solver.definitions import LOSSES, compute_cox_loss, make_problem, make_survival_outcome
from statsmodels.api import OLS, Logit, add_constant

from selectbench.solver import fit_model, make_loss


@pytest.mark.parametrize("spread", [1, 1000])
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_loss_matches_its_definition(ties, spread):
    X, y, _ = make_problem(0, 40, 6, ties, "lasso", "heavy_ties")
    loss, etas = make_loss(y, ties=ties), spread * X + 5000
    values, gradients = zip(*(compute_cox_loss(y, eta, ties) for eta in etas.T), strict=True)
    assert_allclose(loss.value(etas), values)
    assert_allclose([loss.gradient(eta) for eta in etas.T], gradients, atol=1e-10)


def test_logistic_loss_matches_scikit_learn():
    X, y, _ = make_problem(1, 40, 6, "logistic", "lasso")
    assert make_loss(y).value(X[:, 0]) == pytest.approx(log_loss(y, 1 / (1 + np.exp(-X[:, 0]))))
    assert_allclose(make_loss(y).null_residuals(), y - y.mean())


@pytest.mark.parametrize("drift", [0, 1500])
@pytest.mark.parametrize("name", LOSSES)
def test_derivatives_match_finite_differences(name, drift):
    X, y, options = make_problem(2, 40, 6, name, "lasso", "heavy_ties")
    loss = make_loss(y, options.get("loss"), options.get("ties", "efron"))
    coef_shape, h = (6, *loss.predictor_shape), 1e-5
    eta = X @ np.random.default_rng(2).normal(0, 0.4, coef_shape)
    eta -= drift * y["months"] if y.dtype.names else 0
    steps = [h * X @ unit.reshape(coef_shape) for unit in np.eye(np.prod(coef_shape))]
    expected_gradient = [(loss.value(eta + d) - loss.value(eta - d)) / (2 * h) for d in steps]
    assert_allclose((X.T @ loss.gradient(eta)).ravel(), expected_gradient, atol=1e-6)
    expected_hessian = [
        (X.T @ (loss.gradient(eta + d) - loss.gradient(eta - d))).ravel() / (2 * h) for d in steps
    ]
    assert_allclose(loss.hessian(X, eta), expected_hessian, atol=1e-6)


def test_held_out_rows_may_lack_events_or_a_class():
    assert make_loss(make_survival_outcome([0, 0], [1, 2])).value([1.0, 2.0]) == 0
    assert make_loss([1, 1], "logistic").value([0.0, 0.0]) == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    ("loss", "reference_class", "options"), [("squared", OLS, {}), ("logistic", Logit, {"disp": 0})]
)
def test_models_match_statsmodels(loss, reference_class, options):
    X, y, _ = make_problem(3, 200, 6, loss, "lasso")
    X = X * [1, 10, 100, 0.01, 1, 1] + 20
    model, expected = fit_model(X, y), reference_class(y, add_constant(X)).fit(**options)
    assert_allclose([model.intercept, *model.coef], expected.params, rtol=1e-6)
    assert_allclose(model.standard_errors, expected.bse[1:], rtol=1e-6)


def test_ridge_matches_scikit_learn():
    X, y, _ = make_problem(4, 30, 50, "logistic", "lasso")
    expected = LogisticRegression(C=1 / (30 * 0.1), solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(fit_model(X, y, ridge=0.1).coef, expected.coef_[0], atol=1e-7)


@pytest.mark.parametrize(("variant", "p"), [("separation", 6), ("duplicates", 9), ("plain", 60)])
@pytest.mark.parametrize("loss", LOSSES)
def test_models_are_finite_without_unique_optimum(loss, variant, p):
    X, y, options = make_problem(5, 40, p, loss, "lasso", variant)
    loss_function = make_loss(y, options.get("loss"))
    model = fit_model(X, loss_function)
    assert model.converged
    for values in (model.coef, model.intercept, model.hessian):
        assert np.isfinite(values).all()
    assert loss == "squared" or (model.standard_errors > 0).all()
    assert_allclose(X.T @ loss_function.gradient(X @ model.coef + model.intercept), 0, atol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_fit_model_handles_zero_columns_and_distant_start(loss):
    X, y, options = make_problem(6, 60, 6, loss, "lasso")
    loss_function = make_loss(y, options.get("loss"))
    null_eta = np.full(loss_function.target.shape, loss_function.compute_null_intercept())
    assert fit_model(X[:, :0], loss_function).value == pytest.approx(loss_function.value(null_eta))
    expected = fit_model(X, loss_function).coef
    assert_allclose(fit_model(X, loss_function, start=1e3 * np.sign(expected)).coef, expected)


@pytest.mark.parametrize("variant", ["plain", "heavy_ties"])
@pytest.mark.parametrize("name", LOSSES)
def test_tall_models_are_exact_with_row_blocks_and_bfgs_updates(name, variant):
    X, y, options = make_problem(7, 7000, 40, name, "lasso", variant)
    loss = make_loss(y, options.get("loss"), options.get("ties", "efron"))
    model = fit_model(X, loss, intercept=False)
    eta, h = X @ model.coef, 1e-5
    assert_allclose(X.T @ loss.gradient(eta), 0, atol=1e-9)
    step = h * X @ np.eye(1, model.coef.size).reshape(model.coef.shape)
    expected_row = (X.T @ (loss.gradient(eta + step) - loss.gradient(eta - step))).ravel() / (2 * h)
    assert_allclose(model.hessian[0], expected_row, atol=1e-6)
    assert_allclose(
        fit_model(X, loss, start=fit_model(X, loss, ridge=1)).coef,
        fit_model(X, loss).coef,
        atol=1e-8,
    )

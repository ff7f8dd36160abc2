"""The multinomial loss and its small models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from statsmodels.api import MNLogit, add_constant

from selectbench.solver import PathSolver, fit_model, fit_path, make_loss
from selectbench.solver.proximal import proximal_gradient


@pytest.fixture(scope="module")
def dataset():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((150, 5))
    y = (X[:, :4] + rng.gumbel(size=(150, 4))).argmax(axis=1)
    return X * [1, 10, 0.1, 1, 1] + 3, y


def test_loss_matches_scikit_learn(dataset):
    y, etas = dataset[1], np.random.default_rng(1).standard_normal((150, 4, 3))
    loss = make_loss(y, "multinomial")
    expected = [log_loss(y, softmax(etas[..., k], axis=1)) for k in range(3)]
    assert_allclose(loss.value(etas + 1000), expected)
    assert loss.value(etas[..., 0]) == pytest.approx(expected[0])
    assert_allclose(loss.null_residuals(), np.eye(4)[y] - np.bincount(y) / 150)


def test_model_matches_statsmodels(dataset):
    X, y = dataset
    expected = MNLogit(y, add_constant(X)).fit(disp=0)
    model = fit_model(X, y, loss="multinomial")
    # statsmodels fixes the first class at zero; `centring` maps that to a zero sum.
    centring = (np.eye(4) - 1 / 4)[1:]
    assert_allclose([model.intercept, *model.coef], expected.params @ centring, atol=1e-6)
    covariance = expected.cov_params().reshape(3, 6, 3, 6)[:, 1:, :, 1:]
    covariance = np.einsum("ajbl,ak,bm->jklm", covariance, centring, centring).reshape(20, 20)
    assert_allclose(model.covariance, covariance, atol=1e-6)
    assert_allclose(model.standard_errors.ravel() ** 2, np.diag(covariance), rtol=1e-6)


def test_ridge_matches_scikit_learn(dataset):
    expected = LogisticRegression(C=1 / 15, solver="newton-cg", tol=1e-12).fit(*dataset)
    model = fit_model(*dataset, loss="multinomial", ridge=0.1)
    path = fit_path(*dataset, "elastic_net", loss="multinomial", l1_ratio=0, lambdas=0.1, tol=1e-9)
    for coef, intercept in (model.coef, model.intercept), (path.coef[0], path.intercept[0]):
        assert_allclose(coef, expected.coef_.T, atol=1e-6)
        assert_allclose(intercept, expected.intercept_, atol=1e-5)
    assert_allclose(
        softmax(path.predict(dataset[0])[..., 0], axis=1),
        expected.predict_proba(dataset[0]),
        atol=1e-6,
    )


def test_two_classes_equal_logistic_loss(dataset):
    X, y = dataset[0], dataset[1] % 2
    path = fit_path(X, y, loss="multinomial", n_lambdas=6, tol=1e-10)
    expected = fit_path(X, y, n_lambdas=6, tol=1e-10)
    assert_allclose(path.lambdas, np.sqrt(2) * expected.lambdas)
    assert_allclose(np.diff(path.predict(X), axis=1)[:, 0], expected.predict(X), atol=1e-6)


def test_absent_class_can_be_evaluated_but_not_fitted(dataset):
    X, y = dataset
    for loss in (
        make_loss(y, "multinomial").select_rows(y < 3),
        make_loss(y[y < 3], "multinomial", class_count=4),
    ):
        assert loss.value(np.zeros((loss.n, 4))) == pytest.approx(np.log(4))
    with pytest.raises(ValueError, match="no row of class 3"):
        PathSolver(X, y, loss="multinomial", rows=y < 3)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0, 1, -1], "got -1"),
        ([0, 1, 1.5], "got 1.5"),
        ([0, 1, 1e9], "got 1e"),
        ([0, 0, 0], "one class"),
    ],
)
def test_invalid_codes_are_rejected(y, message):
    with pytest.raises(ValueError, match=message):
        fit_path(np.eye(3), y, loss="multinomial")


def test_proximal_gradient_rejects_multinomial_loss(dataset):
    with pytest.raises(ValueError, match="do not support loss='multinomial'"):
        proximal_gradient(*dataset, "lasso", 0.1, loss="multinomial")

"""The papers' algorithms converge to the path solver's minimisers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from solver.definitions import PENALTIES, compute_kkt_residual, make_problem

from selectbench.solver import Path, fit_path, make_loss
from selectbench.solver.proximal import exclusive_descent, lipschitz, proximal_gradient


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", ["squared", "logistic", "efron"])
def test_armijo_steps_descend_to_the_minimiser(loss, penalty):
    X, y, options = make_problem(0, 80, 10, loss, penalty)
    options["penalty_factors"] = np.arange(10) % 3
    trace = proximal_gradient(X, y, lam=0.04, **options)
    path = fit_path(X, y, lambdas=0.04, tol=1e-9, **options)
    assert trace.converged
    assert np.diff(trace.objective).max() < 1e-12
    assert_allclose([*trace.coef, trace.intercept], [*path.coef[0], *path.intercept], atol=2e-6)


def test_varfs_algorithms_agree_and_acceleration_converges_faster():
    X, y, options = make_problem(1, 40, 60, "logistic", "signed")
    options |= {"loss": "squared", "intercept": False}
    U, beta = options["variability"], options["beta"]
    bound = lipschitz(X, U, beta)
    assert bound == pytest.approx(np.linalg.eigvalsh(X.T @ X / 40 + 2 * beta * U @ U.T)[-1])
    plain_trace, accelerated_trace = (
        proximal_gradient(
            X,
            y,
            lam=0.05,
            step=0.5 / bound,
            accelerated=accelerated,
            tol=1e-10,
            max_iter=10**5,
            **options,
        )
        for accelerated in (False, True)
    )
    expected = fit_path(X, y, lambdas=0.05, tol=1e-10, **options).coef[0]
    assert_allclose([plain_trace.coef, accelerated_trace.coef], [expected, expected], atol=1e-6)
    minimum = plain_trace.objective[-1]
    assert accelerated_trace.objective[100] - minimum < (plain_trace.objective[100] - minimum) / 10


def test_zero_tol_runs_max_iter_iterations():
    X, y, options = make_problem(2, 40, 10, "squared", "lasso")
    trace = proximal_gradient(X, y, lam=0.1, max_iter=7, tol=0, **options)
    assert len(trace.objective) == 8
    assert not trace.converged


def test_exclusive_descent_converges_when_curvature_is_underestimated():
    X, y, options = make_problem(3, 60, 8, "efron", "exclusive")
    X[y["status"], :2] *= 0.02
    trace = exclusive_descent(X, y, options["groups"], 0.05)
    assert np.diff(trace.objective).max() < 1e-12
    assert_allclose(
        trace.coef, fit_path(X, y, lambdas=0.05, tol=1e-9, **options).coef[0], atol=1e-6
    )


def test_published_exclusive_update_adds_ridge_term():
    X, y, options = make_problem(4, 80, 12, "breslow", "exclusive")
    groups, lam, loss = options["groups"], 0.1, make_loss(y, ties="breslow")
    H, b = y["status"] @ X**2 / 80, np.zeros(12)
    for j in list(range(12)) * 300:
        score = -X[:, j] @ loss.gradient(X @ b)
        threshold = lam * (abs(b[groups == groups[j]]).sum() - abs(b[j]))
        b[j] = np.sign(score) * max(abs(score) - threshold, 0) / (H[j] + lam)
    published_path = Path([lam], [b], [0.0], None, None)
    # The remaining subgradient equals the gradient of an extra ridge, H_j b_j^2 / 2.
    assert compute_kkt_residual(X, y, published_path, 0, **options) == pytest.approx(
        abs(H * b).max()
    )
    assert abs(H * b).max() > 0.1

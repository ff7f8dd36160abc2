"""An offset is a column whose coefficient is fixed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from solver.definitions import LOSSES, make_problem
from statsmodels.api import GLM, add_constant, families

from selectbench.solver import PathSolver, fit_model, fit_path, make_loss


@pytest.mark.parametrize("loss", LOSSES)
def test_offset_equals_fixed_coefficients(loss):
    X, y, options = make_problem(0, 80, 12, loss, "lasso")
    options |= {"rows": np.arange(80) % 5 > 0, "tol": 1e-10}
    factors = np.r_[0, 0, np.ones(10)]
    full_solver = PathSolver(X, y, penalty_factors=factors, **options)
    expected = full_solver.solve(full_solver.grid(5)[1])
    offset = np.tensordot(X[:, :1], expected.coef[0, :1], 1)
    solver = PathSolver(
        np.asfortranarray(X[:, 1:]), y, offset=offset, penalty_factors=factors[1:], **options
    )
    path = solver.solve(expected.lambdas)
    assert_allclose(path.coef, expected.coef[:, 1:], atol=1e-7)
    assert_allclose(path.intercept, expected.intercept, atol=1e-7)
    first_coef = solver.solve(solver.grid(1) * [1.001, 0.999]).coef[:, 1:]
    assert not first_coef[0].any()
    assert first_coef[1].any()
    model = fit_model(X[options["rows"], 1:], solver.loss)
    assert_allclose(solver.solve(0).coef[0], model.coef, atol=1e-5)
    assert_allclose(solver.loss.null_residuals().sum(axis=0), 0, atol=1e-7)


def test_logistic_model_with_offset_matches_statsmodels():
    X, y, _ = make_problem(1, 200, 6, "logistic", "lasso")
    offset = 2 * X[:, 0] + 30
    expected = GLM(y, add_constant(X[:, 1:]), families.Binomial(), offset=offset - 30).fit()
    model = fit_model(X[:, 1:], make_loss(y, offset=offset))
    assert_allclose([model.intercept + 30, *model.coef], expected.params, atol=1e-6)
    assert_allclose(model.standard_errors, expected.bse[1:], rtol=1e-5)


@pytest.mark.parametrize(
    ("offset", "message"), [([0.0], r"shape \(3,\), got \(1,\)"), ([0, 1, np.nan], "NaN")]
)
def test_invalid_offset_is_rejected(offset, message):
    with pytest.raises(ValueError, match=f"offset .*{message}"):
        fit_path(np.eye(3), [1.0, 2.0, 3.0], offset=offset)

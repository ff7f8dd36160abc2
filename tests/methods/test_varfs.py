import numpy as np
import pandas as pd
import pytest
from methods.tables import TASK_NAMES, compute_zscores, make_table
from scipy.optimize import minimize

from selectbench import VaRFS, fit_path, make_selector
from selectbench.methods.varfs import PRINTED_GRID

U = np.random.default_rng(0).uniform(0, 0.5, (12, 2))


def test_sound_form_minimises_its_objective():
    X, y = make_table()
    Z, selector = compute_zscores(X), VaRFS(variability=U, lam=0.02).fit(X, y)

    def compute_objective(parts):
        coef, size = parts[:12] - parts[12:], parts[:12] + parts[12:]
        error = np.mean((y - y.mean() - Z @ coef) ** 2) / 2
        return error + 5 * np.sum((U.T @ size) ** 2) + 0.02 * size.sum()

    best = minimize(compute_objective, np.zeros(24), bounds=[(0, None)] * 24, tol=1e-14).x
    np.testing.assert_allclose(selector.coef_ * X.std(ddof=0), best[:12] - best[12:], atol=1e-5)


def test_weighted_form_is_a_weighted_lasso():
    X, y = make_table("survival")
    selector = VaRFS(variability=U, form="weighted", beta=2, lam=0.02).fit(X, y)
    path = fit_path(compute_zscores(X), y, penalty_factors=1 + 2 * U.sum(axis=1), lambdas=[0.02])
    np.testing.assert_allclose(selector.coef_ * X.std(ddof=0), path.coef[0], atol=1e-4)


def test_printed_form_is_algorithm_2():
    X, y = make_table()
    Z, lam, beta = compute_zscores(X), 0.7, 0.9
    Q = Z.T @ Z + 2 * beta * U @ U.T
    step, theta, anchor = 1 / (2 * np.linalg.norm(Q, 2)), np.zeros(12), np.zeros(12)
    for k in range(5):
        moved = anchor - step * (Q @ anchor - Z.T @ y)
        new = np.sign(moved) * np.maximum(np.abs(moved) - step * lam, 0)
        theta, anchor = new, new + k / (k + 3) * (new - theta)
    selector = VaRFS(variability=U, form="printed", lam=lam, beta=beta, iterations=5).fit(X, y)
    np.testing.assert_allclose(selector.coef_ * X.std(ddof=0), theta, atol=1e-10)
    assert not selector.converged_


@pytest.mark.parametrize("task_name", TASK_NAMES)
def test_printed_form_tunes_what_is_not_given(task_name):
    selector = make_selector("varfs_paper", variability=U, tune="concordance", lam=0.25)
    selector.set_params(iterations=20).fit(*make_table(task_name))
    assert selector.lambda_ == 0.25
    assert selector.beta_ in PRINTED_GRID
    assert len(selector.selected_) == 5


@pytest.mark.parametrize("task_name", TASK_NAMES)
def test_selection_is_sign_and_scale_invariant(task_name):
    (X, y), site = make_table(task_name), np.arange(200) % 3
    X["x1"] += 0.4 * X["x1"].std() * site
    change = np.random.default_rng(0).uniform(0.01, 100, 12) * np.resize([1, -1], 12)
    first, second = (VaRFS().fit(each, y, site=site) for each in (X, X * change + 7))
    assert list(first.selected_) == list(second.selected_)
    np.testing.assert_allclose(first.scores_, second.scores_, atol=1e-5)


def test_prefers_stable_correlated_variable():
    (X, y), site = make_table(n=300), np.arange(300) % 3
    noise = np.random.default_rng(1).normal(size=300)
    X["x3"] = X["x0"] + 0.9 * X["x0"].std() * noise
    X["x0"] += 0.6 * X["x0"].std() * site
    lasso = list(make_selector("lasso").fit(X, y).selected_)
    assert lasso.index("x0") < lasso.index("x3")
    assert set(VaRFS().fit(X, y, site=site).selected_[:3]) == {"x1", "x2", "x3"}


def test_beta_is_lowered_to_reach_n_features():
    selector = VaRFS(variability=np.ones(12), n_features=6).fit(*make_table())
    assert np.count_nonzero(selector.coef_) == 6
    assert selector.beta_ < 5
    assert selector.notes_ == ("beta was lowered until n_features variables could enter.",)


def test_table_of_variability_is_matched_by_name():
    X, y = make_table()
    named = pd.DataFrame(U, X.columns, ["dose", "reader"])[::-1]
    by_name = VaRFS(variability=named, sources=["reader"]).fit(X, y)
    np.testing.assert_array_equal(by_name.coef_, VaRFS(variability=U[:, 1]).fit(X, y).coef_)
    with pytest.raises(ValueError, match="no row for the columns 'x11'"):
        VaRFS(variability=named[1:]).fit(X, y)


def test_missing_variability_warns_or_raises():
    with pytest.warns(UserWarning, match="no variability"):
        VaRFS().fit(*make_table())
    with pytest.raises(ValueError, match="two sites"):
        VaRFS().fit(*make_table(), site=np.zeros(200))

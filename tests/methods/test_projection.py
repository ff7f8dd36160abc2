"""The reference model, the forward search and the selector, against independent definitions."""

import numpy as np
import pytest
from methods.tables import TASK_NAMES, make_table, simulate_outcome
from scipy.optimize import minimize
from scipy.stats import multivariate_normal, rankdata, zscore
from sklearn.linear_model import LogisticRegression, Ridge

from selectbench import make_selector
from selectbench.methods.reference_model import laplace, sparse_effects
from selectbench.methods.reference_model.forward_search import search_forward
from selectbench.methods.reference_model.laplace import LatentModel, fit_posterior
from selectbench.methods.reference_model.ridge import fit_reference
from selectbench.solver import fit_model, make_loss


def simulate_matrix(n, p, seed=0):
    rng = np.random.default_rng(seed)
    return zscore(rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))), rng


def make_row_model(loss, *blocks):
    """Return the model with the rows as its basis, an intercept and one kernel per block."""
    kernels = tuple(X @ X.T / X.shape[1] for X in blocks)
    return LatentModel(loss, np.eye(loss.n), np.full((loss.n, loss.n), 1e4), kernels)


@pytest.mark.parametrize("task_name", ["binary", "continuous"])
def test_posterior_mode_matches_scikit_learn(task_name):
    X, rng = simulate_matrix(60, 90)
    y = simulate_outcome(task_name, X[:, :20].sum(axis=1) / 5, rng)
    loss = make_loss(y)
    posterior = fit_posterior(make_row_model(loss, X))
    variance = posterior.variances[0] / X.shape[1]
    if task_name == "binary":
        expected = LogisticRegression(C=variance, tol=1e-10).fit(X, y).decision_function(X)
    else:
        expected = Ridge(alpha=1 / variance).fit(X, y).predict(X)
    np.testing.assert_allclose(loss.compute_null_intercept() + posterior.theta, expected, atol=1e-3)


def test_variances_maximise_the_exact_gaussian_posterior():
    X, rng = simulate_matrix(80, 60)
    y = zscore(X[:, :5].sum(axis=1) + rng.normal(size=80))
    model = make_row_model(make_loss(y), X[:, :5], X[:, 5:])

    def compute_objective(logs):
        covariance = np.eye(80) + model.fixed + np.tensordot(np.exp(logs[:2]), model.kernels, 1)
        deviations = (logs[:2] - np.log(laplace.PRIOR_MEDIAN_VARIANCE / 2)) / laplace.PRIOR_LOG_SD
        likelihood = multivariate_normal(cov=np.exp(logs[2]) * covariance).logpdf(y)
        return deviations @ deviations / 2 - likelihood

    posterior = fit_posterior(model)
    expected = np.exp(minimize(compute_objective, np.zeros(3), method="Powell").x)
    np.testing.assert_allclose([*posterior.variances, posterior.dispersion], expected, rtol=0.05)


@pytest.mark.parametrize("rows_per_patient", [1, 3])
def test_held_out_predictions_match_refits_on_ranks(rows_per_patient, monkeypatch):
    monkeypatch.setattr(sparse_effects, "_SPARSE_ROUNDS", 0)  # Leaves a plain ridge.
    X, rng = simulate_matrix(36, 80)
    X = zscore(np.exp(X).round(1))  # Skewed, with ties.
    y, patients = zscore(rng.normal(size=36)), np.arange(36) % (36 // rows_per_patient)
    reference = fit_reference(X, make_loss(y), np.zeros(80, int), np.zeros(80, bool), patients)
    ranks = zscore(rankdata(X, axis=0))
    # At the mode, fitted = kernel @ residuals / alpha, which identifies alpha.
    centred = reference.fitted - reference.fitted.mean()
    alpha = (ranks @ ranks.T @ (y - reference.fitted)) @ centred / (centred @ centred)
    for patient in np.unique(patients):
        test = patients == patient
        expected = Ridge(alpha=alpha).fit(ranks[~test], y[~test]).predict(ranks[test])
        np.testing.assert_allclose(reference.held_out[test], expected, atol=2e-3)


@pytest.mark.parametrize("seed", range(4))
def test_forward_search_matches_brute_force(seed):
    X, rng = simulate_matrix(30, 40, seed)
    variable_index = np.unique(rng.integers(25, size=40), return_inverse=True)[1]
    targets, penalties = rng.normal(size=(30, 2)), rng.uniform(0, 1, 40) * (seed > 0)
    path = search_forward(X, targets, variable_index, penalties, np.array([3]), 6)

    def fit_ridge(variables):
        mask, coef = np.isin(variable_index, variables), np.zeros((40, 2))
        gram = X[:, mask].T @ X[:, mask] / 30 + np.diag(penalties[mask])
        coef[mask] = np.linalg.solve(gram, X[:, mask].T @ targets / 30)
        return np.sum((targets - X @ coef) ** 2) / 30 + (penalties @ coef**2).sum(), coef

    selected = [3]
    for coef in path.coef[1:]:
        candidates = set(variable_index) - set(selected)
        selected.append(min(candidates, key=lambda variable: fit_ridge([*selected, variable])[0]))
        np.testing.assert_allclose(coef, fit_ridge(selected)[1][path.columns], atol=1e-6)
    assert list(path.variables) == selected


@pytest.mark.parametrize("task_name", TASK_NAMES)
def test_large_sample_gives_the_maximum_likelihood_fit(task_name):
    X, y = make_table(task_name, n=5000)
    selector = make_selector("projection").fit(X, y)
    expected = fit_model(X.iloc[:, :3], y)
    assert set(selector.selected_) == {"x0", "x1", "x2"}
    np.testing.assert_allclose(selector.coef_[:3], expected.coef, rtol=0.02)
    assert selector.intercept_ == pytest.approx(expected.intercept, rel=0.03)


@pytest.mark.parametrize("task_name", TASK_NAMES)
def test_sparse_signal_in_a_wide_table_is_not_shrunk_away(task_name):
    X, y = make_table(task_name, n=300, p=2000)
    selector = make_selector("projection").fit(X, y)
    assert set(selector.selected_[:3]) == {"x0", "x1", "x2"}
    assert len(selector.selected_) <= 5
    np.testing.assert_allclose(selector.coef_[:3], fit_model(X.iloc[:, :3], y).coef, rtol=0.25)


def test_noise_gives_nearly_constant_risks():
    spreads = []
    for seed in range(9):
        X, y = make_table(n=100, p=1000, signals=0, seed=seed)
        spreads.append(np.linalg.norm(make_selector("projection").fit(X, y).coef_ * X.std()))
    assert np.median(spreads) < 0.15


def test_groups_keep_genes_from_displacing_clinical_variables():
    counts = np.zeros(2)
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(120, 2000))
        y = simulate_outcome("survival", 0.35 * X[:, :4].sum(axis=1), rng)
        for index, groups in enumerate([None, ["clinical"] * 4 + ["genes"] * 1996]):
            selector = make_selector("projection", feature_groups=groups).fit(X, y)
            counts[index] += selector.get_support()[:4].sum()
    assert counts[1] >= 17 > counts[0]


def test_duplicated_rows_of_a_patient_add_no_information():
    X, y = make_table(n=80, p=200)
    rows = np.tile(np.arange(80), 3)
    expected = make_selector("projection", n_features=3).fit(X, y)
    actual = make_selector("projection", n_features=3).fit(X.iloc[rows], y[rows], patients=rows)
    np.testing.assert_allclose(actual.coef_, expected.coef_, rtol=0.02)


def test_path_has_the_model_of_each_size():
    X, y = make_table(n=60, p=100)
    X.insert(0, "constant", 1.0)
    path = make_selector("projection").fit(X, y).path_
    assert len(path) == 15
    for size in (1, 4, 15):
        selector = make_selector("projection", n_features=size).fit(X, y)
        assert list(selector.selected_) == list(path.index.get_level_values("variable")[:size])
        expected = (selector.coef_ * X.std(ddof=0))[path.columns]
        np.testing.assert_allclose(path.iloc[size - 1], expected, atol=1e-12)


def test_too_many_groups_share_one_penalty_with_a_note():
    X, y = make_table(p=42)
    selector = make_selector("projection", feature_groups=np.arange(42) // 2).fit(X, y)
    assert "share one ridge penalty" in selector.notes_[0]
    np.testing.assert_allclose(selector.coef_, make_selector("projection").fit(X, y).coef_)

import numpy as np
import pytest
from methods.tables import TASK_NAMES, compute_zscores, make_table
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score
from sksurv.metrics import concordance_index_censored

from selectbench import ExclusiveLasso, fit_path, make_selector
from selectbench.methods.inputs import make_default_columns
from selectbench.methods.penalised import lambda_tuning
from selectbench.methods.penalised.concordance import compute_concordance
from selectbench.methods.problem import SelectionProblem
from selectbench.solver import make_loss
from selectbench.tasks import SurvivalOutcome, infer_outcome


def make_problem(X, y, patients=None):
    patients = np.arange(len(X)) if patients is None else patients
    columns = make_default_columns(X.columns.to_numpy())
    return SelectionProblem(
        np.asfortranarray(compute_zscores(X)), infer_outcome(y), columns, patients, 0
    )


def test_own_fit_is_in_the_units_of_the_table():
    X, y = make_table("continuous")
    selector = make_selector("lasso", lam=0.05).fit(X, y)
    reference = Lasso(0.05 * y.std(), tol=1e-12).fit(compute_zscores(X), y)
    np.testing.assert_allclose(
        X @ selector.coef_ + selector.intercept_, reference.predict(compute_zscores(X)), 1e-5
    )


@pytest.mark.parametrize("tune", ["deviance", "concordance"])
def test_cv_curve_matches_separate_fold_fits(tune):
    X, y = make_table()
    Z, curve = compute_zscores(X), make_selector("lasso", tune=tune, n_lambdas=12).fit(X, y).cv_
    fold, errors = make_problem(X, y).assign_folds(5, "tuning", 0), []
    for held_out in (fold == k for k in range(5)):
        C = 1 / (curve.lambdas[3] * np.sum(~held_out))
        model = LogisticRegression(C=C, l1_ratio=1, solver="saga", tol=1e-9, max_iter=9999)
        risk = model.fit(Z[~held_out], y[~held_out]).predict_proba(Z[held_out])[:, 1]
        deviance, auc = 2 * log_loss(y[held_out], risk), roc_auc_score(y[held_out], risk)
        errors.append(deviance if tune == "deviance" else 1 - auc)
    assert curve.mean[3] == pytest.approx(np.mean(errors), rel=1e-4)
    assert curve.se[3] == pytest.approx(np.std(errors, ddof=1) / 5**0.5, rel=1e-3)


def test_cox_deviance_is_verweij_and_van_houwelingen():
    X, y = make_table("survival")
    Z, curve = compute_zscores(X), make_selector("lasso", n_lambdas=12).fit(X, y).cv_
    fold, total = make_problem(X, y).assign_folds(5, "tuning", 0), 0
    for train in (fold != k for k in range(5)):
        eta = Z @ fit_path(Z[train], y[train], lambdas=curve.lambdas[[3]]).coef[0]
        total += 200 * make_loss(y).value(eta) - train.sum() * make_loss(y[train]).value(eta[train])
    assert curve.mean[3] == pytest.approx(2 * total / y["event"].sum(), rel=1e-5)


@pytest.mark.parametrize("task_name", TASK_NAMES)
@pytest.mark.parametrize("name", ["lasso", "exclusive_lasso"])
def test_stopping_early_keeps_the_optimum(name, task_name, monkeypatch):
    X, y = make_table(task_name, n=150, p=100)
    early = make_selector(name).fit(X, y)
    monkeypatch.setattr(lambda_tuning, "_is_past_optimum", lambda *_: False)
    full = make_selector(name).fit(X, y)
    assert len(early.cv_.lambdas) < len(full.cv_.lambdas)
    assert early.lambda_ == full.lambda_


def test_one_standard_error_rule_and_repeats():
    X, y = make_table(p=40)
    best, one_se = (make_selector("lasso", rule=r, cv_repeats=3).fit(X, y) for r in ("min", "1se"))
    curve, lowest = one_se.cv_, np.argmin(one_se.cv_.mean)
    within = curve.lambdas[curve.mean <= curve.mean[lowest] + curve.se[lowest]]
    assert best.lambda_ == curve.lambdas[lowest] < one_se.lambda_ == within.max()
    assert curve.mean[lowest] != make_selector("lasso").fit(X, y).cv_.mean[lowest]


def test_concordance_with_ties():
    rng = np.random.default_rng(0)
    event, time, eta = rng.random(60) < 0.6, rng.integers(9, size=60), rng.integers(5, size=(60, 2))
    expected = [concordance_index_censored(event, time, risk)[0] for risk in eta.T]
    np.testing.assert_allclose(
        compute_concordance(SurvivalOutcome.from_arrays(event, time), 1.0 * eta), expected
    )
    by_value = concordance_index_censored(np.ones(60, bool), 9 - time, eta[:, 0])[0]
    assert compute_concordance(infer_outcome(time), 1.0 * eta)[0] == pytest.approx(by_value)


def test_folds_are_grouped_by_patient_and_stratified():
    X, y = make_table(n=100)
    patients = np.arange(200) // 2
    fold = make_problem(X.iloc[patients], y[patients], patients).assign_folds(5)
    assert (fold[::2] == fold[1::2]).all()
    assert np.ptp(np.bincount(fold[::2], y)) <= 1


@pytest.mark.parametrize("size", range(1, 12, 2))
def test_n_features_is_a_point_on_the_path(size):
    X, y = make_table(p=30)
    selector = make_selector("lasso", n_features=size).fit(X, y)
    coef = fit_path(compute_zscores(X), y, lambdas=[selector.lambda_]).coef[0]
    assert np.count_nonzero(np.abs(coef) > 1e-7) == size
    np.testing.assert_allclose(selector.coef_ * X.std(ddof=0), coef, atol=1e-4)


def test_n_features_beyond_path_is_padded_with_note():
    selector = make_selector("lasso", n_features=25).fit(*make_table("continuous", n=15, p=40))
    assert len(selector.selected_) == 25
    assert "ended short" in selector.notes_[0]


def test_kept_variables_are_not_shrunk():
    X, y = make_table()
    selector = make_selector("lasso", keep=["x0"], lam=9).fit(X, y)
    alone = LogisticRegression(C=np.inf, tol=1e-10).fit(X[["x0"]], y)
    assert selector.coef_[0] == pytest.approx(alone.coef_[0, 0], rel=1e-4)


def test_non_convergence_warns():
    with pytest.warns(ConvergenceWarning):
        selector = make_selector("lasso", lam=0.01, tol=1e-300).fit(*make_table())
    assert not selector.converged_


def test_exclusive_lasso_selects_from_every_group_and_pools_ungrouped():
    X, y = make_table("survival")
    groups = {"x0": "a", "x1": "a", "x3": "b", "x4": "b"}
    selected = set(ExclusiveLasso(feature_groups=groups, lam=1e3).fit(X, y).selected_)
    assert len(selected) == 3
    assert all(selected & group for group in ({"x0", "x1"}, {"x3", "x4"}, {"x2"}))
    assert "one group" in ExclusiveLasso().fit(X, y).notes_[0]


def test_only_sparse_group_lasso_selects_within_groups():
    options = {"feature_groups": np.arange(12) // 4, "lam": 0.08}
    full, sparse = (
        list(make_selector(name, **options).fit(*make_table()).get_support())
        for name in ("group_lasso", "sparse_group_lasso")
    )
    assert full == [True] * 4 + [False] * 8
    assert sparse == [True] * 3 + [False] * 9


def test_ipf_factors_are_inverse_mean_ridge_coefficients():
    X, y = make_table("continuous")
    selector = make_selector("ipf_lasso", feature_groups=np.arange(12) // 4).fit(X, y)
    size = np.abs(Ridge(12).fit(compute_zscores(X), y).coef_).reshape(3, 4).mean(axis=1)
    np.testing.assert_allclose(selector.penalty_factors_[::4], size.max() / size, rtol=1e-3)


@pytest.mark.parametrize("task_name", TASK_NAMES)
def test_rotating_wide_groups_preserves_cv_error(task_name):
    X, y = make_table(task_name, n=40, p=200)
    options = {"feature_groups": np.repeat([0, 1, 2, 1], [6, 60, 100, 34]), "keep": ["x10"]}
    options |= {"n_lambdas": 12, "tol": 1e-9}
    rotated = make_selector("group_lasso", **options).fit(X, y)
    plain = make_selector("sparse_group_lasso", l1_ratio=0, **options).fit(X, y)
    np.testing.assert_allclose(rotated.cv_.mean, plain.cv_.mean, rtol=1e-5)
    np.testing.assert_allclose(rotated.coef_, plain.coef_, atol=1e-6)

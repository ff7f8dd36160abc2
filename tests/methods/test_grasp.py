import numpy as np
import pytest
from methods.tables import TASK_NAMES, compute_zscores, make_factor_table, make_table

from selectbench import GRASP, fit_path, make_selector
from selectbench.methods.importance import shap_importance
from selectbench.solver.proximal import proximal_gradient


def test_weights_and_penalty_follow_their_formulas():
    X, y, variables = make_factor_table()
    selector = GRASP(variables=variables).fit(X, y)
    shap = np.append(selector.importance_[:8], selector.importance_[8:].mean())
    weights = np.exp(-shap) / np.exp(-shap).sum()
    np.testing.assert_allclose(selector.weights_[:9], weights, rtol=1e-6)
    level = np.sqrt([1] * 8 + [3]) - 1 + np.sqrt(2 * np.log(9))
    penalty = 9 * weights * y.std() * level / np.sqrt(len(y))
    groups = np.minimum(np.arange(11), 8)
    path = fit_path(
        compute_zscores(X), y, "group", groups=groups, group_weights=penalty, lambdas=[1]
    )
    np.testing.assert_allclose(selector.coef_ * X.std(ddof=0), path.coef[0], atol=1e-4)
    assert set(selector.selected_) == {"x0", "x1", "x2", "f"}


def test_printed_form_matches_published_algorithm():
    X, y, _ = make_factor_table()
    selector = make_selector("grasp_paper").fit(X, y)
    coded = np.column_stack([compute_zscores(X)[:, :8], X.iloc[:, 8:]])
    lam = np.std(coded - coded.mean(axis=0))
    options = {"groups": np.arange(11), "group_weights": selector.weights_, "intercept": False}
    trace = proximal_gradient(coded, y, "group", lam, **options)
    assert selector.lambda_ == pytest.approx(lam)
    np.testing.assert_allclose(
        X @ selector.coef_ + selector.intercept_, coded @ trace.coef, atol=1e-3
    )


@pytest.mark.parametrize("task_name", TASK_NAMES)
def test_noise_selects_almost_nothing(task_name):
    tables = [make_table(task_name, p=40, signals=0, seed=seed) for seed in range(6)]
    assert np.mean([GRASP().fit(*data).get_support().sum() for data in tables]) <= 1


def test_averaging_splits_lowers_variance_between_seeds(monkeypatch):
    X, y = make_table(p=30)

    def compute_variance():
        importances = [GRASP(random_state=seed).fit(X, y).importance_ for seed in range(4)]
        return np.var(importances, axis=0).sum()

    averaged = compute_variance()
    monkeypatch.setattr(shap_importance, "MAX_SPLITS", 1)
    assert averaged < compute_variance() / 5


def test_declared_groups_and_flat_weights():
    selector = GRASP(feature_groups=np.arange(12) // 4, weights="flat").fit(*make_table())
    assert list(selector.get_support()) == [True] * 4 + [False] * 8
    np.testing.assert_allclose(selector.weights_, 1 / 3)


def test_matched_lasso_has_grasps_size():
    for seed in range(3):
        X, y = make_table(n=120, p=30, signals=3 * seed, seed=seed)
        fits = [make_selector(n, random_state=5).fit(X, y) for n in ("grasp", "lasso_matched")]
        assert len(fits[0].selected_) == len(fits[1].selected_)


def test_large_tables_are_subsampled_with_note(monkeypatch):
    monkeypatch.setattr(shap_importance, "MAX_COLUMNS", 5)
    monkeypatch.setattr(shap_importance, "MAX_TOTAL_CELLS", 1)
    monkeypatch.setattr(shap_importance, "MAX_TRAINING_ROWS", 120)
    selector = GRASP().fit(*make_table())
    assert np.count_nonzero(selector.importance_) <= 5
    assert selector.importance_[:3].all()
    assert len(selector.notes_) == 2


def test_survival_time_of_zero_is_an_event():
    X, y = make_table("survival")
    shifted = y.copy()
    shifted["time"] -= y["time"][y["event"]].min()
    shifted["time"] = shifted["time"].clip(0)
    later = shifted.copy()
    later["time"] += 1
    first, second = (GRASP().fit(X, each).importance_ for each in (shifted, later))
    np.testing.assert_array_equal(first, second)

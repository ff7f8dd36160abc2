import numpy as np
import pytest
from methods.tables import TASK_NAMES, make_table, simulate_outcome
from scipy.stats import binomtest, false_discovery_control

from selectbench import make_selector
from selectbench.methods.importance import boruta


@pytest.mark.parametrize("task_name", TASK_NAMES)
@pytest.mark.parametrize("name", ["boruta", "forest_importance"])
def test_finds_non_monotonic_effect(name, task_name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 30))
    y = simulate_outcome(task_name, 3 * np.abs(X[:, 0]) - 2.4 + 1.5 * X[:, 1], rng)
    selected = make_selector(name).fit(X, y).selected_
    assert set(selected[:2]) == {0, 1}
    assert len(selected) <= (4 if name == "boruta" else 10)


def test_repeated_rows_do_not_confirm_noise():
    X, y = make_table(n=60, p=20, signals=0)
    patients = np.repeat(np.arange(60), 8)
    X, y = X.iloc[patients], y[patients]
    assert len(make_selector("boruta").fit(X, y).selected_) >= 10
    assert len(make_selector("boruta").fit(X, y, patients=patients).selected_) <= 2


@pytest.mark.parametrize("iteration", [5, 8, 20, 60])
def test_decisions_match_corrected_binomial_tests(iteration):
    hit_counts = np.random.default_rng(0).integers(iteration + 1, size=40)
    status = boruta.decide_status(hit_counts, iteration, 0.05)
    for alternative, decision in (("greater", boruta.CONFIRMED), ("less", boruta.REJECTED)):
        p = np.array([binomtest(k, iteration, alternative=alternative).pvalue for k in hit_counts])
        expected = (false_discovery_control(p) <= 0.05) & (p <= 0.05 / iteration)
        np.testing.assert_array_equal(status == decision, expected)


def test_shadow_of_factor_is_a_factor():
    columns = np.tile(np.eye(4), 25)
    shadows = boruta.shuffle_variables(columns, np.zeros(4, int), np.random.default_rng(0))
    assert (shadows.sum(axis=0) == 1).all()
    assert (shadows != columns).any()

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from methods.tables import (
    TASK_NAMES,
    compute_zscores,
    make_factor_table,
    make_table,
    simulate_outcome,
)

from selectbench import make_selector
from selectbench.columns import Variability
from selectbench.methods.inputs import make_default_columns
from selectbench.methods.refinements.consensus import combine_rankings


def fit_reference(task_name, X, y):
    if task_name == "survival":
        return sm.PHReg(y["time"], X, y["event"], ties="efron").fit()
    model = sm.Logit if task_name == "binary" else sm.OLS
    return model(y, sm.add_constant(X)).fit(disp=0)


@pytest.mark.parametrize("task_name", TASK_NAMES)
def test_pruning_finds_the_best_subset_and_refits_it(task_name):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(250, 5))
    y = simulate_outcome(task_name, X @ [1.2, -0.6, 0.3, 0.15, 0], rng)
    ebic_penalty = np.log(y["event"].sum() if task_name == "survival" else 250) + 2 * np.log(5)
    subsets = [list(s) for k in range(1, 6) for s in combinations(range(5), k)]
    best = min(
        subsets, key=lambda s: ebic_penalty * len(s) - 2 * fit_reference(task_name, X[:, s], y).llf
    )
    selector = make_selector("all_features", prune="ebic").fit(X, y)
    assert sorted(selector.selected_) == best
    actual = np.append(selector.intercept_, selector.coef_[best])[task_name == "survival" :]
    np.testing.assert_allclose(actual, fit_reference(task_name, X[:, best], y).params, rtol=1e-5)


@pytest.mark.parametrize("task_name", TASK_NAMES)
def test_pruning_wide_selection_recovers_true_variables(task_name):
    X, y = make_table(task_name, p=300)
    X["x9"] = X["x8"]
    selector = make_selector("all_features", prune="ebic").fit(X, y)
    assert set(selector.selected_) == {"x0", "x1", "x2"}
    assert "top-ranked" in selector.notes_[0]


def test_pruning_keeps_factor_columns_together_and_may_be_empty():
    X, y, variables = make_factor_table()
    selector = make_selector("lasso", variables=variables, prune="ebic").fit(X, y)
    assert set(selector.selected_) == {"x0", "x1", "x2", "f"}
    assert selector.coef_[8:].all()
    null = make_selector("mrmr", prune="ebic").fit(X.iloc[:, 3:8], y)
    assert not null.get_support().any()
    assert null.intercept_ == pytest.approx(np.log(y.mean() / (1 - y.mean())))


def test_stability_selection_meets_bound_and_selects_signals():
    selector = make_selector("wilcoxon", stability=True, stability_pairs=10)
    false_counts = []
    for seed in range(8):
        support = selector.fit(*make_table(n=400, p=100, seed=seed)).get_support()
        assert support[:3].all()
        assert selector.false_selection_bound_ == pytest.approx(7**2 / (0.5 * 100))
        false_counts.append(support[3:].sum())
    assert np.mean(false_counts) <= selector.false_selection_bound_


@pytest.mark.parametrize(
    ("rule", "size", "expected"),
    [
        ("all", None, "a"),
        ("frequency", None, "ab"),
        ("mean_rank", None, "abc"),
        ("mean_rank", 1, "a"),
    ],
)
def test_consensus_rules(rule, size, expected):
    rankings = ["abc", "bad", "cae", "ab"]
    assert "".join(combine_rankings(rankings, rule, size=size)) == expected


def test_consensus_with_empty_rankings_and_must_keep_variables():
    assert combine_rankings([(), ()], "mean_rank") == {}
    assert list(combine_rankings(["abk", "abk"], "mean_rank", ["k"], 2)) == ["a", "k"]


def test_consensus_all_is_subset_of_frequency():
    X, y = make_table(p=60)
    sets = [
        set(make_selector("lasso", consensus=r).fit(X, y).selected_) for r in ("all", "frequency")
    ]
    assert {"x0", "x1", "x2"} <= sets[0] < sets[1]


def run_screening(screen, **sources):
    X, y = make_table(p=4)
    variability = tuple(Variability(name, name, np.array(u)) for name, u in sources.items())
    columns = replace(make_default_columns(X.columns.to_numpy()), variability=variability)
    selector = make_selector("all_features", screen=screen).fit(X, y, columns=columns)
    return np.flatnonzero(selector.get_support()).tolist()


def test_screening_thresholds():
    sources = {"is": [0.26, 0.25, 0, 0], "icc": [0, 0.15, 0.16, 0], "cv": [0, 0.5, 0, 0.51]}
    assert run_screening(True, **sources) == [1]
    assert run_screening(0.3, **sources) == [0, 2]
    assert run_screening({"icc": 0.2}, **sources) == [1, 2]
    assert run_screening(True, given=[4, 1, 3, 2]) == [1, 3]
    assert run_screening(0, given=[4, 1, 3, 2]) == []


def test_refinements_compose():
    (X, y), site = make_table("survival", n=400), np.arange(400) % 2
    X["x1"] += 2 * X["x1"].std() * site
    options = {"screen": True, "stability": True, "stability_pairs": 3, "prune": "ebic"}
    selector = make_selector("lasso", keep=["x9"], consensus="all", n_features=4, **options)
    assert set(
        selector.fit(
            compute_zscores(X), y, site=site, columns=make_default_columns(X.columns.to_numpy())
        ).selected_
    ) == {"x0", "x2", "x9"}

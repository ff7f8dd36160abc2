"""The contract of every selector, built-in or plug-in."""

import pickle

import numpy as np
import pandas as pd
import pytest
from methods.tables import (
    ALL_TASK_NAMES,
    make_factor_table,
    make_table,
    simulate_classes,
    simulate_competing_risks,
)
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from selectbench.config.study import ComponentConfig
from selectbench.errors import InputError
from selectbench.methods.registry import METHOD_NAMES, make_configured_selector, make_selector

PLUGIN = {"name": "mine", "class": "methods.example_plugin.Correlation"}
CONSTANT_METHODS = ("keep_only", "fixed")  # They do not read the outcome.


@pytest.fixture(params=[*(name for name in METHOD_NAMES if name not in CONSTANT_METHODS), "plugin"])
def build_selector(request):
    """Return a function that builds the selector for p columns."""

    def build_selector(p=12, **options):
        name = request.param
        if name == "plugin":
            return make_configured_selector(ComponentConfig.model_validate(PLUGIN)).set_params(
                **options
            )
        required_options = {"steps": 60} if name == "afs" else {}
        if name == "forest_importance":
            required_options["n_estimators"] = 100
        if "varfs" in name and p:
            required_options["variability"] = np.linspace(0, 0.3, p)
        if "lasso" in name and p:
            required_options["feature_groups"] = np.arange(p) % 4
        return make_selector(name, **required_options | options)

    build_selector.name = request.param
    return build_selector


def check_refusal(build_selector, task_name):
    """Return whether the method excludes the task, having checked that `fit` refuses it."""
    if (build_selector.name, task_name) != ("varfs_paper", "multiclass"):
        return False
    with pytest.raises(InputError, match="does not support multiclass outcomes"):
        build_selector().fit(*make_table(task_name))
    return True


@pytest.mark.parametrize("task_name", ALL_TASK_NAMES)
def test_ranks_clear_signals_first_and_keeps_names(build_selector, task_name):
    if check_refusal(build_selector, task_name):
        return
    X, y = make_table(task_name)
    before = X.copy()
    selector = build_selector().fit(X, y)
    assert set(selector.selected_[:3]) == {"x0", "x1", "x2"}
    assert (np.diff(selector.scores_) <= 0).all()
    kept = selector.set_output(transform="pandas").transform(X)
    assert list(kept) == [name for name in X if name in selector.selected_]
    assert (selector.coef_ is not None) == selector.has_own_model
    pd.testing.assert_frame_equal(X, before)


def test_finds_variable_that_separates_one_class(build_selector):
    if check_refusal(build_selector, "multiclass"):
        return
    rng = np.random.default_rng(0)
    X, eta = rng.normal(size=(300, 12)), np.zeros((300, 5))
    eta[:, 2] = 2.5 * X[:, 7] - 1  # The middle class: no trend over the class codes.
    selector = build_selector().fit(X, simulate_classes(eta, rng))
    assert selector.selected_[0] == 7
    if selector.has_own_model:
        assert (selector.coef_.shape, selector.intercept_.shape) == ((12, 5), (5,))
        assert selector.class_labels_[selector.coef_[7].argmax()] == "c"


def test_hazard_decides_on_variable_of_competing_event(build_selector):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12))
    y = simulate_competing_risks(X[:, 4], 2.5 * X[:, 7] + 0.5, rng)
    selector = build_selector().fit(X, y)
    assert 7 in selector.selected_[:2]
    if selector.has_own_model:
        assert selector.coef_[7] < 0 < selector.coef_[4]
    selector = build_selector(hazard="cause_specific").fit(X, y)
    assert (selector.selected_[0], selector.loss_, selector.has_own_model) == (4, "cox", False)


@pytest.mark.parametrize("task_name", ALL_TASK_NAMES)
@pytest.mark.parametrize("name", CONSTANT_METHODS)
def test_constant_method_takes_every_task(name, task_name):
    options = {"include": ["x5"]} if name == "fixed" else {"keep": ["x5"]}
    assert list(make_selector(name, **options).fit(*make_table(task_name)).selected_) == ["x5"]


def test_pipeline_is_reproducible_from_seed(build_selector):
    X, y = make_table()
    pipeline = make_pipeline(build_selector(random_state=3), LogisticRegression(max_iter=2000)).fit(
        X, y
    )
    restored = pickle.loads(pickle.dumps(clone(pipeline).fit(X, y)))
    assert pipeline.score(X, y) > 0.75
    assert restored[0].scores_.tobytes() == pipeline[0].scores_.tobytes()
    assert list(restored[:-1].get_feature_names_out()) == list(pipeline[0].get_feature_names_out())


@pytest.mark.parametrize("size", [1, 4, 9, 30])
def test_n_features_counts_variables_and_a_factor_stays_whole(build_selector, size):
    X, y, variables = make_factor_table()
    selector = build_selector(11, variables=variables, n_features=size).fit(X, y)
    assert len(selector.selected_) == (9 if build_selector.name == "all_features" else min(size, 9))
    assert list(selector.get_support()) == [name in selector.selected_ for name in variables]
    if selector.has_own_model:
        assert not selector.coef_[~selector.get_support()].any()


@pytest.mark.parametrize("options", [{}, {"n_features": 3}, {"prune": "ebic"}])
def test_must_keep_variables_are_selected(build_selector, options):
    selector = build_selector(keep=["x10", "x11"], **options).fit(*make_table("survival"))
    assert {"x10", "x11"} < set(selector.selected_)
    if "n_features" in options and build_selector.name != "all_features":
        assert len(selector.selected_) == 3


def test_keep_only_selects_only_must_keep_variables():
    selector = make_selector("keep_only", keep=["x10", "x11"]).fit(*make_table())
    assert set(selector.selected_) == {"x10", "x11"}


def test_all_variables_may_be_must_keep(build_selector):
    X, y = make_table(p=3)
    assert build_selector(3, keep=[0, 1, 2]).fit(X, y).get_support().all()


def test_selection_is_scale_invariant(build_selector):
    X, y = make_table("continuous")
    first = build_selector().fit(X, y)
    second = build_selector().fit(X * 2.0 ** np.arange(-6, 6), y * 2.0**20)
    assert list(first.selected_) == list(second.selected_)


@pytest.mark.parametrize("task_name", ALL_TASK_NAMES)
def test_degenerate_columns_give_finite_scores(build_selector, task_name):
    if check_refusal(build_selector, task_name):
        return
    X, y = make_table(task_name, n=24, p=40)
    X["x5"], X["x6"], X["x7"] = 0.1, X["x0"], X["x7"] + 2e6
    if task_name == "binary":
        X["x8"] = y
    selector = build_selector(40).fit(X, y)
    assert np.isfinite(selector.scores_).all()
    assert ("x5" in selector.selected_) == (build_selector.name == "all_features")


@pytest.mark.filterwarnings("ignore:No features were selected", "ignore:VaRFS has no variability")
def test_passes_the_estimator_checks(build_selector):
    selector = build_selector(0)
    fast_options = {
        "n_lambdas": 4,
        "steps": 2,
        "iterations": 10,
        "n_estimators": 5,
        "max_iter": 8,
        "cv": 2,
    }
    fast_options |= {"weights": "flat"} if build_selector.name == "grasp" else {}
    selector.set_params(
        **{key: fast_options[key] for key in fast_options if key in selector.get_params()}
    )
    results = check_estimator(selector, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40

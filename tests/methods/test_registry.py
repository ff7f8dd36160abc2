import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from methods.tables import make_table
from sklearn.exceptions import ConvergenceWarning

from selectbench.config.study import ComponentConfig
from selectbench.errors import InputError
from selectbench.methods import registry
from selectbench.records import DatasetMetadata

MINIMAL_METADATA = DatasetMetadata("binary", 100, 10)
FULL_METADATA = DatasetMetadata(
    "survival", 100, 10, sites=3, groups=True, keep=True, sources=("site", "retest")
)
K_BEST = {"name": "mine", "class": "sklearn.feature_selection.SelectKBest"}
parse_config = ComponentConfig.model_validate


@pytest.mark.parametrize(
    ("method", "metadata", "message"),
    [
        ("laso", MINIMAL_METADATA, "Did you mean 'lasso'"),
        ({"name": "lasso", "n_feature": 3}, MINIMAL_METADATA, "Did you mean 'n_features'"),
        ({"name": "lasso", "lambda": 0.1}, MINIMAL_METADATA, "Did you mean 'lam'"),
        ({"name": "lasso", "n_features": 2.5}, MINIMAL_METADATA, "'n_features' cannot be 2.5"),
        ({"name": "lasso", "n_features": 0}, MINIMAL_METADATA, "at least 1"),
        ({"name": "lasso", "lam": float("nan")}, MINIMAL_METADATA, "'lam' cannot be nan"),
        ({"name": "lasso", "tune": "auc"}, MINIMAL_METADATA, "'deviance' or 'concordance'"),
        ({"name": "lasso", "keep": ["age"]}, MINIMAL_METADATA, "'data.keep' sets it"),
        ({"name": "grasp", "rule": "1se"}, MINIMAL_METADATA, "'rule' has no effect"),
        ({"name": "grasp", "use_groups": True}, MINIMAL_METADATA, "needs data.groups"),
        ("varfs", MINIMAL_METADATA, "needs a source of variability"),
        ({"name": "mrmr", "screen": True}, MINIMAL_METADATA, "needs a source of variability"),
        ({"name": "varfs", "sources": ["retests"]}, FULL_METADATA, "Did you mean 'retest'"),
        ({"name": "lasso", "screen": {"sites": 0.2}}, FULL_METADATA, "Did you mean 'site'"),
        ({"name": "lasso", "sources": ["site"]}, FULL_METADATA, "has no effect"),
        ({"name": "lasso", "max_false": 2}, MINIMAL_METADATA, "needs 'stability: true'"),
        ("keep_only", MINIMAL_METADATA, "Name them in data.keep"),
        ({"name": "keep_only", "n_features": 3}, FULL_METADATA, "takes no options"),
        ({"name": "all_features", "stability": True}, MINIMAL_METADATA, "changes nothing"),
        ({"name": "mine", "class": "no_such_package.Mine"}, MINIMAL_METADATA, "cannot import"),
        ({"name": "mine", "class": "Mine"}, MINIMAL_METADATA, "my_package.MyClass"),
        (
            K_BEST | {"class": "sklearn.feature_selection.SelectKbest"},
            MINIMAL_METADATA,
            "'SelectKBest'",
        ),
        (
            K_BEST | {"class": "sklearn.linear_model.Ridge"},
            MINIMAL_METADATA,
            "not a scikit-learn selector",
        ),
        (K_BEST | {"kk": 3}, MINIMAL_METADATA, "Did you mean 'k'"),
        (K_BEST | {"k": -3}, MINIMAL_METADATA, "'k' parameter"),
    ],
)
def test_invalid_method_config_raises(method, metadata, message):
    with pytest.raises(InputError, match=message):
        registry.check_method(parse_config(method), metadata)


def test_all_methods_accept_full_metadata_and_defaults_follow_metadata():
    for name in registry.METHOD_NAMES:
        options = {"include": ["age"]} if name == "fixed" else {}
        registry.check_method(parse_config({"name": name} | options), FULL_METADATA)
    assert registry.get_default_methods(MINIMAL_METADATA) == ("projection", "lasso", "all_features")
    assert {"exclusive_lasso", "varfs", "keep_only"} < set(
        registry.get_default_methods(FULL_METADATA)
    )


def test_get_method_module_does_not_import_sklearn():
    code = (
        "import sys; from selectbench.methods.registry import ComponentConfig, get_method_module; "
        "config = ComponentConfig.model_validate('grasp_paper'); "
        "print(get_method_module(config), 'sklearn' in sys.modules)"
    )
    output = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert output.stdout.split() == ["selectbench.methods.grasp", "False"]
    assert registry.get_method_module(parse_config(K_BEST)) == "sklearn.feature_selection"


def test_make_selector_signature_is_inspectable():
    assert list(inspect.signature(registry.make_selector).parameters) == ["name", "options"]


def test_plugin_accepts_estimator_and_wrapper_options():
    X, y = make_table()
    assert (
        len(registry.make_configured_selector(parse_config(K_BEST | {"k": 6})).fit(X, y).selected_)
        == 6
    )
    pruned = registry.make_configured_selector(
        parse_config(K_BEST | {"k": 6, "prune": "ebic"})
    ).fit(X, y)
    assert set(pruned.selected_) == {"x0", "x1", "x2"}


def make_from_model_config(estimator):
    method = {"class": "sklearn.feature_selection.SelectFromModel", "estimator": estimator}
    return parse_config(K_BEST | method)


def test_nested_plug_in_is_seeded():
    forest = make_from_model_config(
        {"class": "sklearn.ensemble.RandomForestClassifier", "n_estimators": 5}
    )
    scores = [
        registry.make_configured_selector(forest, seed).fit(*make_table()).scores_
        for seed in (1, 1, 2)
    ]
    assert np.array_equal(scores[0], scores[1])
    assert not np.array_equal(scores[0], scores[2])


def test_plugin_non_convergence_is_reported():
    one_iteration = make_from_model_config(
        {"class": "sklearn.linear_model.LogisticRegression", "max_iter": 1}
    )
    with pytest.warns(ConvergenceWarning):
        assert not registry.make_configured_selector(one_iteration).fit(*make_table()).converged_


def test_documented_plugin_matches_example():
    guide = Path(__file__).parents[2] / "docs" / "adding-a-method.md"
    assert Path(__file__).with_name("example_plugin.py").read_text() in guide.read_text()


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"keep": ["age"]}, None, "keep names columns"),
        ({"feature_groups": [1, 2]}, None, "must hold 12 labels"),
        ({"variability": -np.ones(12), "screen": True}, None, "not negative"),
        ({"screen": True}, None, "screen needs variability"),
        ({}, np.ones(200), "one class"),
        ({}, np.arange(200) == 0, "at least 2 patients"),
        ({}, np.ones(200, [("time", float), ("event", bool)])[:9], "inconsistent numbers"),
    ],
)
def test_invalid_fit_input_raises_with_cause(options, y, message):
    X, default_y = make_table()
    with pytest.raises(ValueError, match=message):
        registry.make_selector("lasso", **options).fit(X, default_y if y is None else y)

"""A method's description follows its parameter values."""

import pytest

from selectbench import references
from selectbench.config.study import ComponentConfig
from selectbench.methods import grasp
from selectbench.methods.refinements import pruning
from selectbench.methods.registry import METHOD_NAMES, make_configured_selector, make_selector
from selectbench.report.citations import Citations
from selectbench.report.method_descriptions import render_method_description


def render_description(config):
    return render_method_description(ComponentConfig.model_validate(config), Citations())


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_default_description_matches_parameters(name):
    selector = make_selector(name)
    description, parameters = selector.describe(), selector.get_params()
    assert bool(description.references) == (
        name not in ("wilcoxon", "all_features", "keep_only", "fixed")
    )
    for key, value in description.options:
        assert parameters[key] in (value, None)
    is_tuned = bool(parameters.get("tune")) and name != "lasso_matched"
    assert ("5-fold cross-validation of the deviance" in render_description(name)) == is_tuned


@pytest.mark.parametrize(
    ("config", "present", "absent"),
    [
        ({"name": "lasso", "n_features": 5}, "set to choose 5 variables", "cross-validation"),
        ({"name": "lasso", "lam": 0.1}, "fixed penalty of 0.1", "cross-validation"),
        ({"name": "lasso", "lam": 0.1, "n_features": 1}, "0.1, set to choose 1 variable ", "="),
        ({"name": "lasso", "cv": 10, "tune": "concordance"}, "10-fold", "deviance"),
        ({"name": "lasso", "rule": "1se"}, "rule = 1se", "pruned"),
        ({"name": "lasso", "stability": True}, "stability selection", "cross-validation"),
        ({"name": "lasso", "screen": True}, "high variability", "screen ="),
        ({"name": "lasso", "screen": 0}, "screen = 0", "pruned"),
        ({"name": "lasso_matched", "n_features": 3}, "3 variables", "GRASP"),
        ({"name": "grasp", "weights": "flat"}, "without its SHAP weights", "weighted by"),
        ({"name": "grasp_paper", "weights": "flat"}, "weights = flat", "formula"),
        ({"name": "grasp", "tune": "deviance"}, "cross-validation", "formula"),
        ({"name": "grasp", "consensus": "all", "prune": "ebic"}, "every inner fold", "= all"),
        ({"name": "elastic_net", "l1_ratio": 0.2}, "l1_ratio = 0.2", "0.5"),
        ({"name": "varfs", "beta": 2}, "beta = 2", "5.0"),
        ({"name": "varfs_paper"}, "lam = 0.5, beta = 0.5", "tune"),
        ({"name": "varfs_paper", "lam": 0.3}, "fixed penalty of 0.3", "lam ="),
        ({"name": "varfs_paper", "tune": "concordance"}, "cross-validation", "0.5"),
        ({"name": "varfs_paper", "form": "sound"}, "absolute coefficients", "published"),
        ({"name": "wilcoxon", "fdr": 0.1}, "rate of 0.1", "0.05"),
        ({"name": "mrmr", "n_features": 3}, "scheme = FCQ", "10"),
        ({"name": "all_features", "n_features": 3}, "n_features = 3", "choose"),
        ({"name": "lasso", "class": "mine.Selector"}, "plug-in mine.Selector", "the lasso"),
    ],
)
def test_options_change_description(config, present, absent):
    text = render_description(config)
    assert present in text
    assert absent not in text


def test_references_are_cited_in_order():
    cite = Citations()
    text = render_method_description(
        ComponentConfig.model_validate({"name": "grasp", "prune": "ebic"}), cite
    )
    assert cite.references == [grasp.REFERENCE, references.SHAP, pruning.REFERENCE]
    assert "SHAP values [1, 2]" in text
    assert text.endswith("BIC [3] (“grasp”)")


def test_description_omits_data_parameters():
    selector = make_selector("lasso", keep=["x0"], feature_groups=[0, 1], random_state=4)
    assert selector.describe() == make_selector("lasso").describe()


def test_plugin_selector_describes_its_estimator():
    config = {"name": "mine", "class": "methods.example_plugin.Correlation"}
    selector = make_configured_selector(ComponentConfig.model_validate(config))
    assert selector.describe().name == "the plug-in methods.example_plugin.Correlation"

"""What a selector accepts from a Python caller."""

import numpy as np
import pytest
from methods.tables import make_table
from sklearn.feature_selection import SelectKBest

from selectbench import GRASP, make_selector
from selectbench.config.study import ComponentConfig
from selectbench.errors import InputError
from selectbench.methods.registry import describe_method, make_configured_selector


@pytest.mark.parametrize("codes", [[0, 1, 2], [1.0, 2.0, 3.0, 4.0], range(10)])
def test_class_codes_must_be_declared(codes):
    X, _ = make_table()
    y = np.asarray(codes)[(X["x0"].rank().to_numpy(int) - 1) * len(codes) // len(X)]
    with pytest.raises(InputError, match=r"class codes.*multiclass=True.*continuous=True"):
        make_selector("lasso").fit(X, y)
    selector = make_selector("lasso", continuous=True).fit(X, y)
    assert (selector.loss_, selector.selected_[0]) == ("squared", "x0")
    selector = make_selector("lasso", multiclass=True, lam=0.1).fit(X, y)
    assert (selector.coef_.shape, selector.selected_[0]) == ((12, len(codes)), "x0")


@pytest.mark.parametrize("values", [[0.5, 1.0, 1.5], range(11)])
def test_fractions_and_many_integers_are_continuous(values):
    X, _ = make_table()
    assert make_selector("lasso").fit(X, np.resize(values, len(X))).loss_ == "squared"


@pytest.mark.parametrize(
    ("dtype", "value", "cause"),
    [("str", "II", "non-numeric"), ("category", "II", "non-numeric"), ("Float64", None, "NaN")],
)
def test_invalid_column_is_named(dtype, value, cause):
    X, y = make_table()
    X = X.assign(stage=value).astype({"stage": dtype})
    with pytest.raises(InputError, match=f"{cause}.* columns 'stage'.*TablePreprocessor"):
        make_selector("lasso").fit(X, y)


@pytest.mark.parametrize(
    ("name", "option"),
    [
        *(("lasso", option) for option in ("n_lambdas", "stability_pairs", "cv", "cv_repeats")),
        ("afs", "steps"),
        ("varfs_paper", "iterations"),
        ("boruta", "max_iter"),
        ("forest_importance", "n_estimators"),
    ],
)
def test_excessive_count_is_refused_with_its_limit(name, option):
    with pytest.raises(InputError, match=rf"'{option}' cannot be.*less than or equal to 10+"):
        make_selector(name, **{option: 10**9})


def test_fixed_takes_names_or_indices():
    X, y = make_table()
    assert list(make_selector("fixed", include=["x7", "x2"]).fit(X, y).selected_) == ["x7", "x2"]
    assert list(make_selector("fixed", include=[7, 2]).fit(X.to_numpy(), y).selected_) == [7, 2]
    with pytest.raises(InputError, match="'x77', which is not a predictor"):
        make_selector("fixed", include=["x77"]).fit(X, y)


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"class": SelectKBest, "k": 3}, "SelectKBest"),
        ({"class": SelectKBest(k=3)}, "SelectKBest(k=3)"),
        ({"class": GRASP(n_features=5), "n_features": 3}, "GRASP(n_features=5)"),
    ],
)
def test_plugin_may_be_class_or_estimator(options, name):
    config = ComponentConfig.model_validate({"name": "mine"} | options)
    assert set(make_configured_selector(config).fit(*make_table()).selected_) == {"x0", "x1", "x2"}
    assert describe_method(config).name.endswith(name)

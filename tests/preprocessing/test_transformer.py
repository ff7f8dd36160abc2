import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from studies import make_patients

from selectbench import TablePreprocessor, make_selector
from selectbench.config.preprocess import PreprocessConfig
from selectbench.errors import InputError


@pytest.fixture
def cohort():
    frame = make_patients(300).drop(columns=["months", "status"]).set_axis(range(1000, 1300))
    frame = frame.assign(patient_id=[f"P{k}" for k in range(300)], x3=frame["x3"].astype("Float64"))
    frame.loc[frame.index[::9], ["x3", "stage"]] = None
    return frame.drop(columns="died"), frame["died"]


@pytest.mark.parametrize("selector", [make_selector("lasso"), SelectKBest(k=2)], ids=repr)
def test_raw_frame_goes_through_a_pipeline(cohort, selector):
    pipeline = make_pipeline(TablePreprocessor(), selector, LogisticRegression())
    assert cross_val_score(pipeline, *cohort, cv=3, scoring="roc_auc").min() > 0.8


def test_numbers_match_scikit_learn_on_new_rows(cohort):
    train, test = cohort[0][:200], cohort[0][200:]
    transformer = TablePreprocessor(winsorise=None).fit(train)
    actual = transformer.transform(test[test.columns[::-1]])
    peer = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(train[["x2"]])
    np.testing.assert_allclose(actual[["x2"]], peer.transform(test[["x2"]]))
    pd.testing.assert_index_equal(actual.index, test.index)
    assert list(transformer.dropped_) == ["patient_id"]


def test_selector_keeps_a_factors_dummies_together(cohort):
    X, _ = cohort
    rarest_stage = X["stage"].value_counts().idxmin()
    y = (X["stage"] == rarest_stage) ^ (np.arange(len(X)) % 10 == 1)
    pipeline = make_pipeline(TablePreprocessor(), make_selector("lasso", n_features=1)).fit(X, y)
    assert list(pipeline[-1].selected_) == ["stage"]
    assert [name.partition("=")[0] for name in pipeline.get_feature_names_out()] == ["stage"] * 2


def test_parameters_are_the_config_keys_and_are_validated(cohort):
    assert clone(TablePreprocessor()).get_params() == PreprocessConfig().model_dump()
    with pytest.raises(InputError, match="max_missing"):
        TablePreprocessor(max_missing=2).fit(cohort[0])

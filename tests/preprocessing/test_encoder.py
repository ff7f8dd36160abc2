import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from selectbench.config.preprocess import PreprocessConfig
from selectbench.preprocessing.encoder import Encoder

UNCLIPPED = PreprocessConfig(winsorise=0)


@pytest.mark.parametrize("seed", range(5))
def test_numbers_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(2000, 3, (61 + seed, 8)), columns=list("abcdefgh"))
    table = table.mask(rng.random(table.shape) < 0.2)
    train, test = table[:-20], table[-20:]
    expected = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(train)
    actual = Encoder.fit(train, UNCLIPPED).transform(test[test.columns[::-1]])
    np.testing.assert_allclose(actual, expected.transform(test), atol=1e-9)


def test_factors_match_scikit_learn_with_the_mode_as_reference():
    train = pd.DataFrame({"stage": ["T1", "T2", "T2", "T2", "T3", "T1", np.nan]})
    test = pd.DataFrame({"stage": ["T3", np.nan, "T1", "T2"]})
    steps = SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop=["T2"], sparse_output=False)
    expected = make_pipeline(*steps, StandardScaler()).fit(train).transform(test)
    encoder = Encoder.fit(train.astype("category"), UNCLIPPED)
    np.testing.assert_allclose(encoder.transform(test.astype("category")), expected)
    assert list(encoder.names) == ["stage=T1", "stage=T3"]
    assert list(encoder.describe_columns({}, ()).variable) == ["stage", "stage"]


def test_a_level_that_training_lacks_gets_no_column_and_counts_as_the_reference():
    table = pd.DataFrame({"f": pd.Categorical(["a", "a", "b", "c"])})
    encoder = Encoder.fit(table[:3], UNCLIPPED)
    X = encoder.transform(table)
    assert list(encoder.names) == ["f=b"]
    assert X[3] == X[0]


def test_columns_that_are_constant_or_empty_in_one_fold_are_dropped_there_only():
    table = pd.DataFrame(
        {
            "x": [1.0, 2, 3, 4, 5, 6, 7],
            "constant": [0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 9],
            "empty": [np.nan, np.nan, np.nan, 1, 2, 3, 4],
            "one_level": pd.Categorical(list("aaaaaab")),
            "no_level": pd.Categorical([None, None, None, "a", "a", "b", "b"]),
        }
    )
    assert list(Encoder.fit(table[:3], UNCLIPPED).variable) == ["x"]
    assert list(Encoder.fit(table, UNCLIPPED).variable) == list(table)


def test_filters_spare_must_keep_variables_and_rank_within_groups():
    base = np.arange(10.0)
    table = pd.DataFrame({"age": base / 100, "g1": base, "g2": base * 3, "g3": base * 2})
    table["rare"] = np.where(base < 4, base, np.nan)
    groups = {"age": "clinical", "g1": "genes", "g2": "genes", "g3": "genes"}
    config = PreprocessConfig(most_variable=2)
    assert list(Encoder.fit(table, config, groups).variable) == ["age", "g2", "g3"]
    assert list(Encoder.fit(table, config, groups, keep=["g1", "rare"]).variable) == list(table)


def test_a_subset_needs_only_its_own_variables():
    table = pd.DataFrame({"a": [1.0, 2, 4], "b": [3.0, 1, 0]})
    encoder = Encoder.fit(table, UNCLIPPED)
    subset = encoder.select_variables(["b"]).transform(table[["b"]])
    np.testing.assert_array_equal(subset, encoder.transform(table)[:, 1:])
    assert encoder.select_variables([]).transform(table).shape == (3, 0)

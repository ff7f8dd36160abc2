import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from selectbench.config.preprocess import PreprocessConfig
from selectbench.preprocessing.encoder import Encoder
from selectbench.preprocessing.preprocessor import describe_steps, fit_preprocessor

DEFAULT = PreprocessConfig()


def make_table(row_count, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.lognormal(size=(row_count, 4)), columns=list("abcd"))
    return table.mask(rng.random(table.shape) < [0, 0, 0.1, 0.3])


def test_matches_numpy_quantiles():
    train, test = make_table(250), make_table(50, seed=1) * 3
    assert ((train.count() - 1) % 40).all()  # Otherwise NumPy returns one order statistic.
    lower, upper = np.nanquantile(train, [0.025, 0.975], axis=0, method="midpoint")
    clipped = train.fillna(train.median()).clip(lower, upper, axis=1)
    expected = test.fillna(train.median()).clip(lower, upper, axis=1)
    expected = (expected - clipped.mean()) / clipped.std(ddof=0)
    np.testing.assert_allclose(Encoder.fit(train, DEFAULT).transform(test), expected, atol=1e-12)


@pytest.mark.parametrize("row_count", [3, 20, 41, 81, 500])
def test_no_limit_is_the_value_of_one_row(row_count):
    table = make_table(row_count)[["a", "b"]]
    table.loc[max(2, row_count // 20) :, "b"] = 0.0
    encoder = Encoder.fit(table, DEFAULT)
    for limits in (encoder.lower, encoder.upper):
        assert (np.isclose(table, limits, rtol=1e-9).sum(axis=0) != 1).all()


def test_rare_predictors_keep_their_training_values():
    table = pd.DataFrame({"flag": 0.0, "dose": 0.0, "count": 0.0, "site": "a"}, range(200))
    table.loc[:1, ["flag", "site"]] = 1.0, "b"
    table.loc[:2, "dose"] = [5.0, 9.0, 20.0]
    table.loc[:17, "count"] = np.arange(1.0, 19)
    table = table.astype({"site": "category"})
    encoder, unclipped = (Encoder.fit(table, PreprocessConfig(winsorise=q)) for q in (0.025, None))
    np.testing.assert_array_equal(encoder.transform(table), unclipped.transform(table))
    stray = table[:1].assign(dose=1e9, count=1e9)
    assert (encoder.transform(stray) <= encoder.transform(table).max(axis=0) + 1).all()


def test_result_does_not_depend_on_units():
    table = make_table(100)
    table.loc[5:, "a"] = 0.0
    X, converted = (Encoder.fit(t, DEFAULT).transform(t) for t in (table, 32 - 1.8 * table))
    np.testing.assert_allclose(X, -converted, atol=1e-9)


def test_most_variable_ranks_before_winsorising():
    table = make_table(100)[["a", "b"]] * [1, 10]
    table.loc[0, "a"] = 1e4
    assert list(Encoder.fit(table, PreprocessConfig(most_variable=1)).variable) == ["a"]


def test_limits_survive_json():
    table = make_table(100).assign(flag=np.arange(100.0) % 2, empty=np.nan)
    encoder = Encoder.fit(table, DEFAULT)
    loaded = Encoder.deserialise(json.loads(json.dumps(encoder.serialise(), allow_nan=False)))
    np.testing.assert_array_equal(loaded.transform(table * 9), encoder.transform(table * 9))


def test_table_is_neither_copied_nor_changed():
    values = np.random.default_rng(0).normal(size=(20_000, 400))
    table = pd.DataFrame(values).rename(columns=str)
    tracemalloc.start()
    fit_preprocessor(table, DEFAULT).transform(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * values.nbytes  # The output is one matrix of that size.
    np.testing.assert_array_equal(table, values)


def test_description_follows_config():
    assert "1% and 99% quantiles" in describe_steps(PreprocessConfig(winsorise=0.01))[0]
    assert describe_steps(PreprocessConfig(winsorise=0)) == []

"""Cohort characteristics match pandas, and small counts are suppressed."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from selectbench.cohort.model import Cohort, LoadReport
from selectbench.stages.describe import describe_cohort


def describe_tables(main, **external):
    return describe_cohort(Cohort(main, LoadReport("outcome"), external))


def get_level_counts(main, **external):
    return describe_tables(main, **external).characteristics.get_level_counts("x")


def replace_predictors(patients, values):
    return replace(patients, predictors=pd.DataFrame({"x": values}))


def make_categorical(**counts):
    return pd.Categorical(np.repeat(list(counts), list(counts.values())))


@pytest.mark.parametrize(
    ("task_name", "stratum_count"), [("binary", 2), ("survival", 2), ("continuous", 0)]
)
def test_summaries_match_pandas(make_patients, task_name, stratum_count):
    main = make_patients(task_name, ["a", "b"], 203)
    external = make_patients(task_name, ["a", "b"], 58, seed=1)
    main.predictors.loc[::7, "a"] = np.nan
    description = describe_tables(main, biobank=external)
    strata = [main.predictors[main.outcome.strata == index] for index in range(stratum_count)]
    characteristics = description.characteristics
    for index, table in enumerate([main.predictors, *strata, external.predictors]):
        expected = table[["a", "b"]].quantile([0.25, 0.5, 0.75]).T
        np.testing.assert_allclose(characteristics.quartiles[:2, index], expected)
        assert characteristics.get_level_counts("smoker").counts[0, index] == table["smoker"].sum()
        assert characteristics.strata[index][1] == len(table)
    pd.testing.assert_series_equal(characteristics.missing_fraction, main.predictors.isna().mean())
    size = description.main
    assert (size.row_count, size.missing_cell_count, size.site_count) == (203, 29, 2)
    assert (description.variable_count, description.categorical_count) == (4, 1)


def test_description_has_no_id_rare_level_or_extreme_value(make_patients):
    main = make_patients("survival", ["a"])
    pickled = pickle.dumps(describe_tables(main))
    assert main.predictors["a"].median().tobytes() in pickled
    columns = (main.predictors["a"].to_numpy(), main.outcome.time)
    extremes = [value.tobytes() for column in columns for value in (column.min(), column.max())]
    assert not any(forbidden in pickled for forbidden in (b"MRN-", b"rare-level", *extremes))


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"a": 60, "b": 39, "c": 1}, {"a": 60, "b, or a rare level": 40}),
        ({"a": 94, "b": 3, "c": 3}, {"a": 94, "(other levels)": 6}),
        ({f"l{index}": 1 for index in range(100)}, {"(other levels)": 100}),
    ],
)
def test_rare_levels_are_pooled(make_patients, counts, expected):
    main = replace_predictors(make_patients("continuous", [], 100), make_categorical(**counts))
    levels = get_level_counts(main)
    assert dict(zip(levels.titles, levels.counts[:, 0], strict=True)) == expected


def test_small_count_cannot_be_recovered_by_subtraction(make_patients):
    main = replace_predictors(make_patients("binary", [], 100), make_categorical(a=50, b=30, c=20))
    main.outcome.y[:] = np.repeat([0, 1, 0, 1, 0, 1], [25, 25, 15, 15, 19, 1])
    expected = [[50, 25, 25], [30, np.nan, np.nan], [20, np.nan, np.nan]]
    np.testing.assert_array_equal(get_level_counts(main).counts, expected)


def test_quartiles_of_nine_values_are_withheld(make_patients):
    main = replace_predictors(make_patients("continuous", [], 100), [*range(9), *[np.nan] * 91])
    assert np.isnan(describe_tables(main).characteristics.quartiles).all()


def test_patient_with_several_rows_counts_once(make_patients):
    main = replace_predictors(make_patients("continuous", [], 100), make_categorical(a=80, b=20))
    main.ids[80:] = "one patient"
    description = describe_tables(main)
    assert (description.main.row_count, description.main.patient_count) == (100, 81)
    assert description.characteristics.level_counts["x"].disclosed_levels == ("a",)


def test_external_levels_are_matched_by_name(make_patients):
    main = replace_predictors(make_patients("continuous", [], 100), make_categorical(b=60, c=40))
    external = replace_predictors(make_patients("continuous", [], 50), make_categorical(a=20, c=30))
    levels = get_level_counts(main, biobank=external)
    assert levels.titles == ("b", "c", "(other levels)")
    np.testing.assert_array_equal(levels.counts[:, 1], [0, 30, 20])


@pytest.mark.parametrize(
    ("run_lengths", "title", "expected"),
    [
        ([30, 20, 40, 10], "7", [30, 20, 10]),
        ([30, 20, 1, 49], "7", [69, np.nan, np.nan]),
        ([50, 0, 49, 1], "", [np.nan] * 3),
    ],
)
def test_two_valued_variable_is_counted_unless_rare(make_patients, run_lengths, title, expected):
    values = np.repeat([2.0, 7, 2, 7], run_lengths)
    main = replace_predictors(make_patients("binary", [], 100), values)
    main.outcome.y[:] = np.repeat([0, 1], 50)
    levels = get_level_counts(main)
    assert levels.titles == (title,)
    np.testing.assert_array_equal(levels.counts, [expected])

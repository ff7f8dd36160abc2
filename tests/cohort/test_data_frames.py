"""DataFrames in place of paths in the ``data`` section."""

import json
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal
from pydantic import ValidationError

from selectbench.config.data import DataConfig
from selectbench.datasets.loading import load_cohort
from selectbench.errors import InputError
from selectbench.readers.drop_reasons import DropReason


def load_frames(path, **keys):
    return load_cohort(DataConfig.model_validate({"path": path, "outcome": "died"} | keys), 1)


def assert_patients_equal(actual, expected):
    assert_frame_equal(actual.predictors, expected.predictors, check_exact=True)
    np.testing.assert_array_equal(actual.outcome.y, expected.outcome.y)
    np.testing.assert_array_equal(actual.ids, expected.ids)


@pytest.fixture
def typed_frame(frame):
    """``frame`` with missing values in categorical, nullable and object columns."""
    is_present = frame.index % 7 != 2
    return frame.assign(
        age=frame.age.astype("Int64").where(is_present),
        crp=frame.crp.astype("Float64"),
        sex=pd.Categorical(frame.sex.where(is_present), ["Male", "unused", "Female"]),
        ward=pd.Series(["a", "b", "c", "d"] * 10, dtype="string[pyarrow]").where(is_present),
        dose=pd.Series([Decimal("1.5"), None, Decimal("2.25"), Decimal(4)] * 10),
        visits=(frame.age % 5).astype("uint8"),
        admitted=pd.date_range("2020-01-01", periods=40, tz="UTC"),
        blank=None,
        died=(frame.died == "yes").astype("boolean").where(frame.index != 5),
    )


@pytest.mark.parametrize("method", ["to_parquet", "to_csv"])
@pytest.mark.parametrize("id_column", ["patient", None])
def test_frame_gives_same_cohort_as_file(load, typed_frame, method, id_column):
    original = typed_frame.copy()
    expected = load(getattr(typed_frame, method)(index=False), id=id_column)
    actual = load_frames(typed_frame, id=id_column)
    assert_patients_equal(actual.main, expected.main)
    assert actual.load_report.dropped == expected.load_report.dropped
    assert actual.load_report.flow == expected.load_report.flow
    assert_frame_equal(typed_frame, original)


def test_dtypes_without_arrow_equivalent_match_csv(load, frame):
    frame = frame.assign(
        band=pd.cut(frame.age, [0, 50, 70, 100]),
        month=pd.period_range("2020-01", periods=40, freq="M"),
        sparse=pd.arrays.SparseArray([0, 0, 1.5, 0] * 10),
        mixed=[1, "X", 2, None] * 10,
        mixed_levels=pd.Categorical([1, "X", 2, None] * 10),
    )
    assert_patients_equal(load_frames(frame).main, load(frame).main)


def test_categorical_of_numbers_is_factor(frame):
    cohort = load_frames(frame.assign(stage=pd.Categorical([1, 2, None, 3] * 10)))
    assert list(cohort.main.predictors.stage.cat.categories) == ["1", "2", "3"]


def test_index_is_not_predictor(frame):
    expected = load_frames(frame)
    for index in (frame.age.to_numpy(), "row " + frame.patient.to_numpy()):
        assert_patients_equal(load_frames(frame.set_axis(index)).main, expected.main)
    cohort = load_frames(frame.set_index("größe"))
    assert cohort.load_report.dropped["größe"] is DropReason.FRAME_INDEX


@pytest.mark.parametrize("drop", [True, False])
def test_named_index_serves_as_id(frame, drop):
    actual = load_frames(frame.set_index("patient", drop=drop), id="patient")
    assert_patients_equal(actual.main, load_frames(frame, id="patient").main)


def test_repeated_named_index_requires_id(frame):
    visits = pd.concat([frame, frame.assign(age=frame.age + 1)]).rename(columns={"patient": "key"})
    with pytest.raises(InputError, match="Set 'id: key'"):
        load_frames(visits.set_index("key"))


def test_every_table_key_accepts_frame(load, save, frame):
    rng = np.random.default_rng(0)
    tables = {
        "clinical": frame[:30],
        "genes": pd.DataFrame({"patient": frame.patient[2:], "A": rng.normal(size=38)}),
        "external": frame[30:].assign(A=0.5),
        "repeats": pd.DataFrame({"patient": [*frame.patient[:5]] * 2, "crp": range(10)}),
        "icc": pd.DataFrame({"variable": ["age", "crp"], "icc": [0.5, 0.75]}),
        "groups": pd.DataFrame({"variable": ["age", "A"], "group": ["clinical", "genes"]}),
    }

    def make_keys(sources):
        return {
            "path": [sources["clinical"], {"path": sources["genes"]}],
            "id": "patient",
            "external": {"a": sources["external"], "b": {"path": sources["external"]}},
            "groups": sources["groups"],
            "variability": {
                "retest": {"measure": "icc", "repeats": sources["repeats"]},
                "published": {"measure": "icc", "table": sources["icc"]},
            },
        }

    expected = load(**make_keys({name: save(tables[name], f"{name}.csv") for name in tables}))
    indexed = {name: table.set_index(table.columns[0]) for name, table in tables.items()}
    for sources in (tables, indexed):
        actual = load_frames(**make_keys(sources))
        assert_patients_equal(actual.main, expected.main)
        for name in ("a", "b"):
            assert_patients_equal(actual.external[name], expected.external[name])
        assert actual.groups == expected.groups
        assert_frame_equal(actual.variability[0].repeats, expected.variability[0].repeats)
        assert_series_equal(actual.variability[1].values, expected.variability[1].values)
        assert list(actual.unmatched.values()) == list(expected.unmatched.values())

    data = DataConfig.model_validate(make_keys(tables) | {"outcome": "died"})
    assert data.files() == []
    for dump in (data.model_dump(mode="json"), data.model_dump(exclude_defaults=True)):
        assert json.dumps(dump).count('"<DataFrame>"') == 7
    assert "Female" not in repr(data)
    assert len(load_cohort(pickle.loads(pickle.dumps(data)), 1).main) == 28


def test_external_outcome_coding_is_checked(load, save, frame, tmp_path):
    main, external = frame[:30].assign(died=[0, 1] * 15), frame[30:].assign(died=[1, 2] * 5)
    outcome = {"column": "died", "positive": 1}
    with pytest.raises(InputError, match=r"external 'b'.*'1', '2'"):
        load_frames(main, outcome=outcome, external={"b": external})
    (tmp_path / "b").mkdir()
    with pytest.raises(InputError, match="'1', '2'"):  # The two files have the same name.
        load(main, outcome=outcome, external={"b": save(external, "b/cohort.csv")})


def test_invalid_frames_are_rejected(frame):
    with pytest.raises(InputError, match="no rows"):
        load_frames(frame[:0])
    with pytest.raises(InputError, match="duplicate column names: 'age'"):
        load_frames(frame.rename(columns={"crp": "age"}))
    with pytest.raises(ValidationError, match="path or a pandas DataFrame, got ndarray"):
        load_frames(frame.to_numpy())

"""The checks of new patients, in a saved model, in ``predict`` and in an external cohort."""

import io

import numpy as np
import pandas as pd
import pytest
from models.model_cases import make_study, simulate_patients
from models.test_saved import FORMAT_1, run_finalise, run_predict

from selectbench import load_model
from selectbench.cohort.guards import check_cohort, find_implausible_values
from selectbench.cohort.profile import NumericProfile
from selectbench.config.data import DataConfig
from selectbench.datasets.loading import load_cohort
from selectbench.errors import InputError
from selectbench.tables import read_table


def make_clinic(row_count=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.normal(55, 11, row_count).round(),
            "albumin": rng.normal(3.5, 0.4, row_count).round(2),
            "bilirubin": rng.lognormal(0.5, 1, row_count).round(2),
            "weight (kg)": rng.lognormal(4.35, 0.2, row_count).round(1),
            "sex": rng.integers(0, 2, row_count),
            "grade": rng.integers(1, 5, row_count),
            "stage": rng.choice(["I", "II", "III"], row_count),
            "urea": [f"{value:.1f} mg/dL" for value in rng.uniform(10, 40, row_count)],
        }
    )
    return frame.assign(died=(frame["age"] + rng.normal(0, 20, row_count) > 60).astype(int))


def load_with_external(external, **keys):
    config = {
        "path": make_clinic(),
        "outcome": "died",
        "external": {"new": {"path": external, **keys}},
    }
    return load_cohort(DataConfig.model_validate(config), 1)


def save_clinic_model(directory, signal=True):
    cohort = load_cohort(DataConfig.model_validate({"path": make_clinic(), "outcome": "died"}), 1)
    study = cohort, make_study(cohort.main, "kfold")[1]
    return run_finalise(
        study, "logistic", directory / "model", cohort.main.predictors.columns, signal=signal
    )


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    return save_clinic_model(tmp_path_factory.mktemp("clinic"))


@pytest.mark.parametrize(
    ("name", "convert", "message"),
    [
        ("albumin", lambda x: x * 10, r"is 2\d.* here.*was 2\.\d+ to 4\.\d+ in training"),
        ("bilirubin", lambda x: x * 17.1, "median"),
        ("bilirubin", lambda x: x / 17.1, "median"),
        ("weight (kg)", lambda x: x * 2.205, "median"),
        ("age", lambda x: x * 365.25, "median"),
        ("age", lambda x: (x - 55) / 11, "median"),
        ("sex", lambda x: x + 1, "is coded 1 or 2 here, and was 0 or 1"),
        ("sex", lambda x: 2 * x - 1, "is coded -1 or 1"),
        ("grade", lambda x: x - 1, "is coded 0 to 3 here, and was 1 to 4"),
        ("urea", lambda x: x.str.replace("mg/dL", "mmol/L"), "'mmol/L' here, and was in 'mg/dL'"),
        ("albumin", lambda x: x * np.nan, "is empty in all 120 rows"),
        ("stage", lambda x: None, "is empty"),
    ],
)
def test_other_unit_or_coding_is_refused_until_confirmed(name, convert, message, model_directory):
    frame, model = make_clinic(120, seed=1), load_model(model_directory)
    frame[name] = convert(frame[name])
    for check in (model.predict, load_with_external):
        with pytest.raises(InputError, match=rf"(?s)1 variable.*'{name[:3]}.*{message}.*confirm"):
            check(frame)
    assert model.predict(frame, confirm=name)["prediction"].notna().all()
    assert len(load_with_external(frame, confirm=name).external["new"]) == 120


def test_unit_in_column_name_is_named(model_directory):
    frame = make_clinic(20).rename(columns={"weight (kg)": "Weight [lb]"})
    with pytest.raises(InputError, match=r"'Weight \[lb\]' states another unit"):
        load_model(model_directory).predict(frame)


def test_offset_binary_code_is_refused_in_three_rows(model_directory):
    with pytest.raises(InputError, match="is coded 1 or 2"):
        load_model(model_directory).predict(make_clinic(3).assign(sex=[1, 2, 1]))


def test_high_risk_clinic_raises_no_alarm(model_directory):
    population = make_clinic(4000, seed=2)
    for name in ("age", "bilirubin", "weight (kg)", "grade", "sex"):
        clinic = population.nlargest(200, name)
        clinic["urea"] = clinic["urea"].str.lower()
        assert load_model(model_directory).predict(clinic)["prediction"].notna().all()


@pytest.mark.parametrize("seed", range(3))
def test_site_effects_raise_no_alarm(seed):
    main = load_cohort(DataConfig.model_validate({"simulate": "radiomics"}), seed).main
    for site in set(main.site):
        profile = NumericProfile.fit(main.predictors[main.site != site], {})
        check_cohort(site, main.predictors[main.site == site], {}, profile, (), "")
        assert not find_implausible_values(main.predictors[main.site == site], profile, ())


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("age", 999), ("age", -9), ("albumin", 35), ("albumin", 0), ("sex", 9), ("grade", 99)],
        *[("stage", "IIIA"), ("stage", "3")],
    ],
)
def test_implausible_value_removes_only_its_prediction(name, value, model_directory):
    frame, model = make_clinic(30, seed=1), load_model(model_directory)
    expected = model.predict(frame)
    frame.loc[4, name] = value
    actual = model.predict(frame)
    assert actual.loc[4, ["prediction", "positive"]].isna().all()
    assert f"{name!r} is {value!r}" in actual["note"][4]
    pd.testing.assert_frame_equal(actual.drop(4), expected.drop(4), check_dtype=False)
    assert model.predict(frame[4:5])["note"][4] == actual["note"][4]


def test_external_missing_code_is_refused_and_extreme_value_is_counted():
    frame = make_clinic(60, seed=1)
    frame.loc[4, "age"] = 999
    with pytest.raises(InputError, match=r"(?s)'age' is 999 in row \d.*'missing'"):
        load_with_external(frame)
    frame.loc[4, "age"] = 640
    assert "1 row(s) have a value far outside" in " ".join(
        load_with_external(frame).load_report.notes
    )


def test_clean_random_tables_raise_no_alarm():
    rng, flagged_count, cell_count = np.random.default_rng(0), 0, 0
    for training_count, new_count in rng.choice([3, 10, 40, 100, 600], (40, 2)) + np.array([30, 0]):
        shape = training_count + new_count, 8
        columns = [
            rng.lognormal(0, rng.uniform(0.1, 2, 8), shape),
            rng.exponential(size=shape) * (rng.random(shape) < rng.uniform(0.02, 0.9, 8)),
            rng.poisson(rng.uniform(0.05, 20, 8), shape),
            rng.standard_t(3, shape) + rng.normal(0, 3, 8),
            rng.normal(10, 3, shape).round(),
        ]
        table = (
            pd.DataFrame(np.hstack(columns))
            .mask(rng.random((shape[0], 40)) < 0.1)
            .rename(columns=str)
        )
        profile, new = NumericProfile.fit(table[:training_count], {}), table[training_count:]
        check_cohort("new", new, {}, profile, (), "")
        flagged_count += sum(
            mask.sum() for mask in find_implausible_values(new, profile, ()).values()
        )
        cell_count += new.size
    assert flagged_count < cell_count / 2000


def test_profile_holds_no_single_value():
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(201, 3)), columns=list("abc"))
    state = NumericProfile.fit(table, {}).serialise()
    numbers = [x for values in state.values() for x in values if isinstance(x, float)]
    assert len(numbers) > 20
    assert not np.isin(numbers, table).any()


def test_format_1_is_checked_by_its_means_and_scales():
    model = load_model(FORMAT_1 / "logistic.zip")
    frame = simulate_patients("binary", 50, seed=3).predictors
    assert model.signal is None
    assert model.predict(frame.assign(age=frame["age"] + 20))["prediction"].notna().all()
    with pytest.raises(InputError, match=r"'größe<2' is 1[45]"):
        model.predict(frame.assign(**{"größe<2": frame["größe<2"] * 100}))
    frame.loc[7, "age"] = 999
    assert model.predict(frame)["prediction"].isna().to_numpy().nonzero()[0].tolist() == [7]


def test_format_1_recognises_binary_variable():
    sex = np.arange(90.0) % 3 // 2
    moments = (np.array([statistic(sex)]) for statistic in (np.median, np.mean, np.std))
    profile = NumericProfile.from_moments(np.array(["sex"], object), *moments)
    with pytest.raises(InputError, match="is coded 1 or 2 here, and was 0 or 1"):
        check_cohort("new", pd.DataFrame({"sex": sex + 1}), {}, profile, (), "")


def test_every_row_comes_out_with_its_own_id(model_directory, tmp_path, capsys):
    frame = make_clinic(12).astype(object)
    frame.insert(0, "patient_id", [f"P{k}" if k != 5 else None for k in range(12)])
    frame.iloc[0, 2:] = frame.iloc[-1, 1:] = None
    frame.to_csv(tmp_path / "new.csv", index=False)
    run_predict(model_directory, tmp_path / "new.csv")
    captured = capsys.readouterr()
    table = read_table(io.StringIO(captured.out))
    assert table["id"].tolist() == frame["patient_id"].fillna("").tolist()
    assert table["prediction"].notna().tolist() == [True] * 11 + [False]
    assert table["imputed"][0] == 7
    assert "1 of 12 rows have no prediction" in captured.err


@pytest.mark.parametrize("suffix", [".tsv", ".CSV", ".xlsx", ".parquet"])
def test_output_has_format_of_its_extension(suffix, model_directory, tmp_path):
    frame = make_clinic(4).assign(id=["=1+1", "007", "{=A1}", "a,b"], age=[50, 60, 999, 70])
    frame.to_csv(tmp_path / "new.csv", index=False)
    run_predict(model_directory, tmp_path / "new.csv", "-o", path := tmp_path / f"out{suffix}")
    readers = {".tsv": pd.read_table, ".CSV": pd.read_csv, ".xlsx": pd.read_excel}
    table = readers.get(suffix, pd.read_parquet)(path)
    assert table["id"].tolist() == frame["id"].tolist()
    expected = load_model(model_directory).predict(frame)
    np.testing.assert_allclose(table["prediction"], expected["prediction"], rtol=1e-12)
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match=r"cannot write the format '\.xls'"):
        run_predict(model_directory, tmp_path / "new.csv", "-o", tmp_path / "out.xls")


@pytest.mark.parametrize(("signal", "expected"), [(False, False), (True, True), (np.nan, None)])
def test_predict_repeats_lack_of_signal(signal, expected, tmp_path, capsys):
    directory = save_clinic_model(tmp_path, signal)
    make_clinic(3).to_csv(tmp_path / "new.csv", index=False)
    run_predict(directory, tmp_path / "new.csv")
    assert load_model(directory).signal is expected
    assert ("no evidence of any signal" in capsys.readouterr().err) == (expected is False)

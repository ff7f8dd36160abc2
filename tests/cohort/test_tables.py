"""Several tables: joins, filters, external cohorts, repeated readings and new patients."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pydantic import ValidationError

from selectbench.cohort.alignment import read_patients
from selectbench.config.data import DataConfig
from selectbench.errors import InputError


@pytest.fixture
def genes(frame):
    values = np.random.default_rng(4).normal(size=(38, 3)).round(4)
    return pd.DataFrame(values, [*frame.patient[:2:-1], "7"], ["A", "B", "C"])


def test_features_in_rows_are_transposed_and_joined_exactly(load, save, frame, genes):
    transposed_csv = genes.rename(index=lambda name: f"{name}-tumour").T.to_csv(
        sep="\t", index_label="gene"
    )
    sample = {"column": "sample", "pattern": "(.*)-"}
    tables = [
        save(frame),
        {"path": save(transposed_csv, "genes.tsv"), "transpose": True, "id": sample},
    ]
    cohort = load(path=tables, id="patient")
    assert cohort.main.ids.tolist() == frame.patient[3:].tolist()
    np.testing.assert_array_equal(cohort.main.predictors[list("ABC")], genes.loc[cohort.main.ids])
    assert cohort.main.predictors.age.tolist() == frame.age[3:].tolist()
    assert cohort.unmatched == {"cohort.csv": ("001", "002", "003"), "genes.tsv": ("7",)}
    assert "left out 3 ID(s)" in cohort.load_report.notes[0]
    assert "'001'" not in repr(cohort.load_report)


def test_one_to_many_join(load, save, frame, genes):
    lesions = pd.concat([genes, genes + 1]).reset_index(names="patient")
    main = load(
        path=[save(frame), save(lesions, "lesions.csv")], id="patient", repeated_rows="keep"
    ).main
    assert main.ids.tolist() == [name for name in lesions.patient if name != "7"]
    assert main.predictors.age.tolist() == frame.set_index("patient").age[main.ids].tolist()
    with pytest.raises(InputError, match="each have several rows for one ID"):
        load(path=[save(pd.concat([frame, frame])), "lesions.csv"], id="patient")


def test_invalid_joins(load, save, frame):
    other = frame[["patient", "age"]]
    tables = [save(frame), save(other.assign(patient="P" + other.patient), "other.csv")]
    with pytest.raises(InputError, match=r"no ID is in every table.*'001'.*'P001'"):
        load(path=tables, id="patient")
    save(other.assign(age=other.age**2), "other.csv")
    with pytest.raises(InputError, match=r"both have a column 'age'.*rename"):
        load(path=tables, id="patient")
    tables[1] = {"path": "other.csv", "rename": {"age": "later"}}
    assert load(path=tables, id="patient").main.predictors.later[0] == frame.age[0] ** 2


def test_row_filters(load, frame):
    cohort = load(
        frame, where={"age": {"min": 50, "max": 80}, "sex": {"not": "female"}}, id="patient"
    )
    assert (
        cohort.main.ids.tolist()
        == frame.query("50 <= age <= 80 and sex == 'Male'").patient.tolist()
    )
    with pytest.raises(InputError, match="'where' names 'Mael'"):
        load(frame, where={"sex": "Mael"})


def test_site_from_a_pattern_is_the_default_source_of_variability(load, frame):
    frame["patient"] = ["OU-", "ncc", "NCC", "NCC"] * 10 + frame.patient
    cohort = load(frame, id="patient", site={"column": "patient", "pattern": "^[A-Za-z]+"})
    assert cohort.main.site.tolist() == ["OU", "NCC", "NCC", "NCC"] * 10
    assert [(source.name, source.measure) for source in cohort.variability] == [("site", "is")]
    with pytest.raises(InputError, match=r"finds nothing.*'ncc002'"):
        load(frame, site={"column": "patient", "pattern": "^[A-Z]+"})


def test_repeated_patient_shares_id_or_is_rejected(load, frame):
    repeated = pd.concat([frame, frame[:2].assign(age=20)])
    assert load(repeated, id="patient", repeated_rows="keep").main.ids[-2:].tolist() == [
        "001",
        "002",
    ]
    for keys in ({}, {"exclude": "patient"}):
        with pytest.raises(InputError, match="Set 'id: patient'"):
            load(repeated, **keys)
    assert len(set(load(repeated, confirm="patient").main.ids)) == 42
    with pytest.raises(InputError, match="Set 'id: code'"):
        load(repeated.assign(code="P" + repeated.patient).drop(columns="patient"))
    copied = pd.concat([frame, frame[4:5]]).drop(columns="patient")
    assert load(copied).main.ids[-2:].tolist() == ["40", "5"]


def test_patient_in_main_and_external_table_is_rejected(load, save, frame):
    external = {"b": save(frame[29:], "b.csv")}
    with pytest.raises(InputError, match=r"1 patient.*main table too: '030'"):
        load(frame[:30], id="patient", external=external)
    with pytest.raises(InputError, match=r"1 patient.*same values: row 2 of b.csv"):
        load(frame[:30], external=external)
    save(frame[30:].assign(patient=frame.patient[:10].to_numpy()), "b.csv")
    own_ids_config = {"b": {"path": "b.csv", "own_ids": True}}
    assert len(load(frame[:30], id="patient", external=own_ids_config).external["b"]) == 10


def test_external_table_is_aligned_by_name(load, save, frame):
    other = frame[30:].assign(sex=["MALE", "female ", "Other", "Other", *["Male"] * 6], extra="<1")
    file = save(
        other.iloc[:, ::-1].rename(columns={"crp": "CRP"}).to_csv(sep=";", decimal=","), "b.csv"
    )
    cohort = load(frame[:30], id="patient", external={"b": file})
    predictors = cohort.external["b"].predictors
    assert list(predictors) == list(cohort.main.predictors)
    assert predictors.crp.tolist() == other.crp.tolist()
    assert predictors.sex[:3].tolist() == ["Male", "Female", "Other"]
    assert "2 row(s) have a new level of 'sex'" in cohort.load_report.notes[-1]
    save(other.drop(columns=["age", "crp"]), "b.csv")
    with pytest.raises(InputError, match="lacks 2 of the variables: 'age', 'crp'"):
        load(frame[:30], external={"b": file})
    save(other.assign(sex=["M", "F"] * 5), "b.csv")
    with pytest.raises(InputError, match="'F', and none of the study's"):
        load(frame[:30], external={"b": file})


def test_external_table_with_different_outcome_coding(load, save, frame):
    file = save(frame[30:].assign(died=[1, 2] * 5), "b.csv")
    with pytest.raises(InputError, match=r"b.csv.*'1', '2'"):
        load(frame[:30], external={"b": file})
    with pytest.raises(InputError, match=r"b.csv.*'1', '2'"):
        load(frame[:30], outcome={"column": "died", "positive": True}, external={"b": file})
    coded = {"b": {"path": file, "outcome": {"column": "died", "positive": 2}}}
    assert load(frame[:30], external=coded).external["b"].outcome.y.tolist() == [0, 1] * 5


def test_filter_moves_rows_to_an_external_cohort(load, frame):
    cohort = load(
        frame.assign(year=[2010, 2011, 2012, 2019] * 10),
        external={"late": {"where": {"year": {"min": 2015}}}},
    )
    assert cohort.external["late"].predictors.age.tolist() == frame.age[3::4].tolist()
    assert len(cohort.main) == 30
    assert "year" not in cohort.main.predictors


def test_filter_on_dates(load, frame):
    frame["seen"] = pd.date_range("2020-01-01 09:30", periods=40)
    late = {"late": {"where": {"seen": {"min": date(2020, 1, 31), "max": "2020-02-08"}}}}
    assert load(frame, external=late).external["late"].ids.tolist() == list(map(str, range(31, 40)))
    with pytest.raises(InputError, match=r"'01/01/2020'.*as 2024-01-31"):
        load(frame.assign(seen=frame.seen.dt.strftime("%d/%m/%Y")), external=late)


def test_repeated_readings(load, save, frame):
    ids = ["001", "002", "003", "040", "other"]
    repeats = pd.DataFrame(
        {"patient": [*ids, *ids, "004"], "scan": [2] * 5 + [1] * 6, "CRP": range(11)}
    )
    source = {"measure": "icc", "repeats": save(repeats, "retest.csv"), "reading": "scan"}
    external = {"b": save(frame[30:], "b.csv")}
    cohort = load(frame[:30], id="patient", variability={"retest": source}, external=external)
    (retest,) = cohort.variability
    assert retest.repeats.index.tolist() == np.repeat(["001", "002", "003", "other"], 2).tolist()
    assert retest.repeats.crp.tolist() == [5, 0, 6, 1, 7, 2, 9, 4]
    assert retest.outside == {"other"}
    assert "left out 1 with another number" in cohort.load_report.notes[0]
    assert "covers 1 of 4" in cohort.load_report.notes[1]
    assert "1 patient(s) have an ID that is not in the study" in cohort.load_report.notes[2]


def test_supplied_icc_is_inverted(load, save, frame):
    table = save("feature,icc,cv\nage,0.75,0.3\ncrp,-0.25,2\nother,1,0\n", "given.csv")
    sources = {name: {"measure": name, "table": table, "column": name} for name in ("icc", "cv")}
    icc, cv = load(frame, variability=sources).variability
    assert icc.values.to_dict() == {"age": 0.25, "crp": 1}
    assert cv.values.to_dict() == {"age": 0.3, "crp": 2}
    with pytest.raises(InputError, match="above 1 for 'crp'"):
        load(frame, variability={"x": {"measure": "icc", "table": table, "column": "cv"}})
    with pytest.raises(InputError, match="needs 'site'"):
        load(frame, variability={"x": {"measure": "cv"}})


def test_z_scored_variables_have_no_coefficient_of_variation(load, frame):
    keys = {"site": "sex", "variability": {"spread": {"measure": "cv"}}}
    assert [source.name for source in load(frame, **keys).variability] == ["spread"]
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = ((numbers - numbers.mean()) / numbers.std()).round(4)
    with pytest.raises(InputError, match="centred on 0"):
        load(frame, **keys)


def test_new_patients_need_only_the_models_variables(save, tmp_path):
    save("SEX;junk;patient_id;crp\nMALE;<1;007;1,5\nother;x;7;-99\n")
    variables = {"crp": None, "sex": ["Female", "Male"]}
    new = read_patients(tmp_path / "cohort.csv", variables, missing={"*": ["-99"]})
    sex = pd.Categorical(["Male", "other"], ["Female", "Male", "other"])
    assert_frame_equal(new.predictors, pd.DataFrame({"crp": [1.5, np.nan], "sex": sex}))
    assert new.ids.tolist() == ["007", "7"]


@pytest.mark.parametrize(
    ("text", "variables", "rows"),
    [
        ("crp\n1.5\n", {"crp": None}, 1),
        ("blood pressure\n120\n135\n", {"blood pressure": None}, 2),
        ("crp\n1,5\n2,25\n", {"crp": None}, 2),
        ("sex\nMale\nFemale\n", {"sex": ["Female", "Male"]}, 2),
        ("id,sex\na,Male\nb,Female\nc,\n", {"sex": ["Female", "Male"]}, 3),
        ("id,crp,age\nP 1,1.5,50\nP 2,,\n", {"crp": None}, 2),
        ("id,crp\na,1\nb,2\n", {}, 2),
    ],
)
def test_minimal_tables_of_new_patients(save, tmp_path, text, variables, rows):
    predictors = read_patients(tmp_path / save(text), variables).predictors
    assert predictors.shape == (rows, len(variables))
    assert predictors[:1].notna().all(axis=None)


def test_config_lists_every_file_that_it_reads(tmp_path):
    keys = {
        "path": ["a.csv", {"path": "b.csv", "transpose": True}],
        "id": "id",
        "outcome": "died",
        "groups": "g.csv",
        "external": {"e": {"path": "e.xlsx", "sheet": "x"}},
        "variability": {
            "r": {"measure": "icc", "repeats": "r.csv"},
            "t": {"measure": "given", "table": "t.csv"},
            "p": {"measure": "icc", "download": "prostate_retest"},
        },
    }
    data = DataConfig.model_validate(keys, context={"directory": tmp_path})
    names = ["a.csv", "b.csv", "e.xlsx", "r.csv", "t.csv", "g.csv"]
    assert data.files() == [tmp_path / name for name in names]
    assert DataConfig.model_validate_json(data.model_dump_json()) == data


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"exclued": []}, "Did you mean 'exclude'"),
        ({"builtin": "rhc"}, "exactly one of"),
        ({"outcome": None}, "'outcome' is required"),
        ({"outcome": {"time": "t"}}, "both 'time' and 'event'"),
        ({"outcome": {"column": "x", "binary_at": 5}}, "needs 'time'"),
        ({"path": ["a.csv", "b.csv"]}, "give 'id'"),
        ({"id": {"column": "x", "pattern": "("}}, "not a regular expression"),
        ({"external": {"test": "b.csv"}}, "reserved"),
        ({"external": {"b": {"path": "b.csv", "shet": 1}}}, "Did you mean 'sheet'"),
        ({"variability": {"x": {"measure": "icc"}}}, "use the measure 'is' or 'cv'"),
        ({"encoding": "klingon"}, "unknown encoding"),
    ],
)
def test_invalid_data_section(keys, message):
    with pytest.raises(ValidationError, match=message):
        DataConfig.model_validate({"path": "a.csv", "outcome": "died"} | keys)

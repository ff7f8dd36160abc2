"""Rows that are not patients, and IDs that are not declared."""

import numpy as np
import pandas as pd
import pytest

from selectbench.errors import InputError


@pytest.mark.parametrize(
    ("name", "make_label"),
    [("RID", lambda k: k * 37 % 1009), ("donor", "D{}".format), ("name", "Ann {}b".format)],
)
@pytest.mark.parametrize("is_sorted", [False, True])
def test_undeclared_id_is_rejected_by_its_clusters(load, name, make_label, is_sorted):
    rng = np.random.default_rng(0)
    died, rows = rng.integers(0, 2, 60), np.repeat(np.arange(60), rng.integers(2, 7, 60))
    if is_sorted:
        died = np.sort(died)
    else:
        rows = rng.permutation(rows)
    table = pd.DataFrame(
        {"x": rng.normal(size=len(rows)), name: map(make_label, rows), "died": died[rows]}
    )
    for keys in ({}, {"exclude": name}):
        with pytest.raises(InputError, match=f"Set 'id: {name}'"):
            load(table, **keys)
    assert len(set(load(table, id=name, repeated_rows="keep").main.ids)) == 60
    assert len(load(table, confirm=name).main) == len(rows)


def test_separating_integer_is_not_id(load, patients):
    assert "age" in load(patients.assign(died=patients.age > 60)).main.predictors


def test_copies_of_rows_are_collapsed(load, patients):
    table = pd.concat([patients, patients[:50]]).assign(drug=np.arange(250) % 7)
    cohort = load(table.assign(treatment_id=np.arange(250)), id="patient", exclude="drug")
    assert cohort.main.ids.tolist() == patients.patient.tolist()
    assert cohort.load_report.flow["main"] == [("read", 250), ("without copies of a row", 200)]


def test_patient_level_outcome_needs_repeated_rows(load, save, patients):
    table = pd.concat([patients, patients[:50].assign(crp=1.5)])
    with pytest.raises(InputError, match=r"250 rows belong to 200 patients.*'crp'.*repeated_rows"):
        load(table, id="patient")
    first = load(table, id="patient", repeated_rows="first").main
    assert first.predictors.crp.tolist() == patients.crp.tolist()
    assert len(load(table, id="patient", repeated_rows="keep").main) == 250
    external = {"b": save(table.assign(patient="B" + table.patient), "b.csv")}
    with pytest.raises(InputError, match=r"b\.csv: 250 rows"):
        load(patients, id="patient", external=external)
    assert (
        len(load(patients, id="patient", external=external, repeated_rows="first").external["b"])
        == 200
    )


def test_row_level_outcome_keeps_rows(load, patients):
    lesions = pd.concat([patients, patients.assign(crp=1.5, died=patients.index % 2)])
    assert len(load(lesions, id="patient").main) == 400
    with pytest.raises(InputError, match="'died' differs between a patient's rows"):
        load(lesions, id="patient", repeated_rows="merge")


def test_merge_takes_first_value_of_each_column(load, patients):
    forms = [["patient", "age"], ["patient", "crp", "days"], ["patient", "died"]]
    table = pd.concat([*(patients[names] for names in forms), patients[["patient"]].assign(crp=0)])
    with pytest.raises(InputError, match="repeated_rows"):
        load(table, id="patient")
    cohort = load(table, id="patient", repeated_rows="merge")
    assert np.array_equal(cohort.main.predictors, patients[["age", "crp", "days"]])
    assert cohort.main.outcome.y.tolist() == patients.died.tolist()
    assert "differ in 'crp'" in cohort.load_report.notes[0]


@pytest.mark.parametrize("present_count", [0, 1])
def test_sparse_rows_are_not_one_patient(load, save, present_count):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 8))).add_prefix("x")
    table.iloc[::6] = 0.5
    table.iloc[::6, present_count:] = np.nan
    table["died"] = np.arange(120) // 6 % 2
    cohort = load(table[:80], external={"b": save(table[80:], "b.csv")})
    assert (len(set(cohort.main.ids)), len(cohort.external["b"])) == (80, 40)


@pytest.mark.parametrize("template", ["{}_CT_mask", "{}.01"])
def test_failed_join_names_the_keys(load, save, patients, template):
    other = pd.DataFrame({"row": range(200), "scan": patients.patient.map(template.format)})
    tables = [save(patients), {"path": save(other, "other.csv"), "id": "row"}]
    with pytest.raises(InputError, match=r'"column": "scan", "pattern": "\^\.\{4\}"'):
        load(path=tables, id="patient")

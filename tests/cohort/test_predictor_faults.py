"""Missing codes, other endpoints, wrong types and copies among the predictors."""

import re

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from selectbench.cohort import patterns
from selectbench.cohort.model import CopyOf
from selectbench.config.data import DataConfig
from selectbench.datasets.loading import load_cohort
from selectbench.errors import InputError
from selectbench.readers.drop_reasons import DropReason

SURVIVAL = {"time": "days", "event": "died"}


@pytest.mark.parametrize(
    ("name", "code", "count"),
    [("age", 999, 1), ("age", -1, 4), ("crp", -9, 8), ("crp", 99, 3), ("z", -999, 1), ("z", -99, 4),
     ("smoker", 9, 6), ("smoker", -9, 40), ("smoker", 99, 1)],
)  # fmt: skip
def test_missing_code_is_rejected(load, patients, name, code, count):
    patients = patients.assign(z=np.sin(patients.index).round(3), smoker=patients.index % 2)
    patients.loc[: count - 1, name] = code
    with pytest.raises(InputError, match=f"'{name}' has {code} in {count} row"):
        load(patients)
    assert load(patients, missing={name: code}).main.predictors[name].isna().sum() == count
    assert load(patients, confirm=name).main.predictors[name][0] == code


def test_all_faults_are_reported_at_once(load, patients):
    table = patients.assign(died=patients.died + 1, crp=["<0.5", *patients.crp[1:]])
    table.loc[:3, "age"] = 999
    with pytest.raises(InputError, match=r"(?s)3 faults.*positive.*999.*<0.5"):
        load(table)


@pytest.mark.parametrize("unit", [1, 30.4375])
def test_time_bounded_by_follow_up_is_rejected(load, patients, unit):
    has_relapse = patients.index % 3 > 0
    fraction = np.where(has_relapse, np.random.default_rng(0).random(200), 1)
    table = patients.assign(
        relapse_time=(patients.days * fraction / unit).round(1), relapse=has_relapse
    )
    with pytest.raises(InputError, match=r"'relapse' is the status.*'relapse_time' equals 'days'"):
        load(table, outcome=SURVIVAL)
    assert "relapse" in load(table, outcome=SURVIVAL, confirm="relapse*").main.predictors


@pytest.mark.parametrize("values", [[2001, 2005, 2011, 2008], ["heart", "lung", "other", "lung"]])
def test_column_present_in_some_events_is_rejected(load, patients, values):
    column = pd.Series(values * 50).where((patients.died == 1) & (patients.index % 3 > 0))
    with pytest.raises(InputError, match="'q' is present only in rows with the event"):
        load(patients.assign(q=column), outcome=SURVIVAL)


def test_landmark_and_its_sources_are_rejected(load, patients):
    table = patients.assign(y=patients.died * (patients.days <= 365))
    with pytest.raises(InputError, match="'y' is the event by a fixed value of 'days'"):
        load(table, outcome=SURVIVAL)
    with pytest.raises(InputError, match=r"'days' determines 'y'.*'q' determines 'y'"):
        load(table.rename(columns={"died": "q"}), outcome="y")
    with pytest.raises(InputError, match="'died' records death"):
        load(table, outcome="y", exclude="days")


def test_identifiers_bins_and_metadata_are_typed(load, patients):
    table = patients.assign(
        series=[f"1.2.840.{k * 7919}.{k}" for k in range(200)],
        nodes=["0", "1-3", "4-9", ">=10"] * 50,
        children=["0", "1", "2", "3", ">3"] * 40,
        **{"t2_diagnostics_Mask-original_VoxelNum": np.arange(200) ** 2},
    )
    cohort = load(table)
    assert list(cohort.main.predictors.select_dtypes("category")) == ["nodes", "children"]
    assert cohort.load_report.dropped["series"] == DropReason.IDENTIFIER
    assert cohort.load_report.dropped[table.columns[-1]] == DropReason.RADIOMICS_METADATA


@pytest.mark.parametrize(("unit", "cell"), [("years", "90+ years"), ("mm", ">100 mm")])
def test_odd_cell_among_units_is_named(load, patients, unit, cell):
    table = patients.assign(age=[cell, *(f"{age} {unit}" for age in patients.age[1:])])
    with pytest.raises(InputError, match=re.escape(f"'{cell}' in row 2")):
        load(table)
    ages = load(table, recode={"age": {cell: f"90 {unit}"}}).main.predictors.age
    assert ages.tolist() == [90, *patients.age[1:]]


@pytest.mark.parametrize("template", ["({}+0j)", "{}-1e-07i"])
def test_complex_numbers_are_rejected(load, patients, template):
    with pytest.raises(InputError, match=r"'crp'.*complex numbers"):
        load(patients.assign(crp=patients.crp.map(template.format)))


def test_first_column_stands_for_its_copies(load, patients):
    table = patients.assign(
        months=patients.age * 12,
        nmol=(patients.crp * 9.524).round(1),
        born=2020 - patients.age,
        similar=patients.crp + np.random.default_rng(0).normal(0, 0.05, 200),
        arm=["a", "b"] * 100,
        drug=["yes", "no"] * 100,
    )
    cohort = load(table)
    assert list(cohort.main.predictors) == ["age", "crp", "days", "similar", "arm"]
    assert cohort.load_report.dropped["nmol"] == CopyOf("crp")
    assert load(table, keep="born").load_report.dropped["age"] == CopyOf("born")
    groups = {"a": ["months"], "b": ["born"]}
    assert load(table, groups=groups).groups == {"months": "a", "born": "b"}
    assert load(table, confirm=["age", "born"]).load_report.dropped["months"] == CopyOf("age")


def test_copies_are_found_in_wide_table(patients):
    values = np.random.default_rng(0).normal(size=(40, 4000))
    values[:, 3000:] = 5 - 2 * values[:, :1000]
    table = pd.DataFrame(values).add_prefix("g").assign(died=patients.died)
    dropped = load_cohort(DataConfig(path=table, outcome="died"), 1).load_report.dropped
    expected = {f"g{k + 3000}": CopyOf(f"g{k}") for k in range(1000)}
    assert dropped == expected | {"died": DropReason.OUTCOME}


def test_absurd_settings_are_rejected(load, patients, monkeypatch):
    table = pd.DataFrame({"code": np.arange(15_000), "died": np.arange(15_000) % 2})
    with pytest.raises(InputError, match="15,000 levels, and the limit is 1,000"):
        load(table, types={"code": "categorical"})
    monkeypatch.setattr(patterns, "TIMEOUT_SECONDS", 0.1)
    id_config = {"column": "patient", "pattern": "^(a|a)+$"}
    with pytest.raises(InputError, match="exceeded the limit"):
        load(patients.assign(patient="a" * 60 + patients.patient), id=id_config)
    with pytest.raises(ValidationError, match="repeat counts"):
        load(patients, id=id_config | {"pattern": "((a{999}){999}){999}"})
    with pytest.raises(ValidationError, match="must be <= 200,000,000"):
        load(simulate={"design": "radiomics", "rows": 10**9})


def make_clean_table(seed):
    """Return skewed, zero-inflated, integer-coded and negative columns that drive the outcome."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([30, 80, 300, 1000]))
    columns = {
        "skewed": rng.lognormal(rng.uniform(0, 5), 1.2, n).round(rng.integers(0, 3)),
        "zero_inflated": rng.poisson(rng.uniform(1, 9), n) * (rng.random(n) < 0.3),
        "counts": rng.negative_binomial(1, rng.uniform(0.02, 0.6), n),
        "dose": rng.gamma(1, 30, n).round(1) * (rng.random(n) < 0.5),
        "copy_number": rng.choice([-2, -1, 0, 1, 2], n, p=[0.03, 0.2, 0.5, 0.2, 0.07]),
        "change": rng.normal(rng.uniform(0, 8), rng.uniform(1, 6), n).round(),
        "base_excess": rng.normal(rng.uniform(0, 3), 2, n).round(1),
        "age": rng.integers(18, 100, n),
        "saturation": np.minimum(100 - rng.poisson(4, n), 99),
        "sign": rng.choice([-1, 1], n),
        "score": rng.integers(0, 10, n),
        "flag": (rng.random(n) < 0.3).astype(int),
    }
    table = pd.DataFrame(columns)
    risk = (table.age - 60) / 15 + table.flag
    time = np.ceil(rng.exponential(rng.choice([10, 900]) * np.exp(-risk / 2)))
    died = (rng.logistic(size=n) < risk).astype(int)
    return table.mask(rng.random(table.shape) < rng.choice([0, 0.1])).assign(days=time, died=died)


@pytest.mark.parametrize("seed", range(40))
def test_clean_random_table_has_no_faults(seed):
    table = make_clean_table(seed)
    outcome, excluded = (SURVIVAL, []) if seed % 2 else ("died", ["days"])
    main = load_cohort(DataConfig(path=table, outcome=outcome, exclude=excluded), 1).main
    assert main.predictors.shape == (len(table), 12)

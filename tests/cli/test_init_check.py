"""The ``init`` and ``check`` commands."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from cli.conftest import read_data_section


def test_init_then_check(run_cli, save, frame, tmp_path):
    before = (tmp_path / save(frame, "my cohort.csv")).read_bytes()
    run_cli("init", "my cohort.csv", "--outcome", "DIED")
    summary = json.loads(run_cli("check", "study.yaml", "--json"))["my_cohort"]
    numeric = ["age", "größe", "crp", "months"]
    assert summary == {
        "n": 40,
        "patients": 40,
        "events": (frame.died == "yes").sum(),
        "numeric": numeric,
        "categorical": ["sex"],
        "missing": 2,
        "means": pytest.approx(frame[numeric].mean().to_dict()),
    }
    text = run_cli("check")
    for part in ("died = yes", "sex: 'Female', 'Male'", "crp (5.0%)", "the ID: 'patient'", "jobs"):
        assert part in text
    assert (tmp_path / "my cohort.csv").read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["my cohort.csv", "study.yaml"]


def test_init_overwrites_nothing(run_cli, save, frame, tmp_path):
    save("mine", "study.yaml")
    assert "exists already" in run_cli("init", save(frame), status=1)
    assert "exists already" in run_cli("init", "cohort.csv", "-o", "cohort.csv", status=1)
    assert (tmp_path / "study.yaml").read_text() == "mine"


def test_init_reports_guesses(run_cli, save, frame):
    frame = frame.assign(
        died=frame.died.map({"yes": "Dead", "no": "Alive"}), days=frame.months * 30
    )
    output = run_cli("init", save(frame.rename(columns={"days": "t2"})), "-o", "sub/s.yaml")
    assert "Guessed that the outcome is 'months', 'died'" in output
    assert read_data_section("sub/s.yaml") == {
        "path": "../cohort.csv",
        "id": "patient",
        "outcome": {"time": "months", "event": "died", "positive": ["Dead"]},
        "exclude": ["t2"],
    }
    assert "No faults" in run_cli("check", "sub/s.yaml")


def test_init_reports_unresolved_keys(run_cli, save, frame):
    assert "Still to fix: name the outcome" in run_cli(
        "init", save(frame.rename(columns={"died": "q7"}))
    )
    assert "'outcome' is required" in run_cli("check", status=1)
    save(frame.assign(died=[1, 2] * 20))
    assert "'1', '2'" in run_cli("init", "cohort.csv", "-o", "b.yaml")
    assert "positive" in run_cli("check", "b.yaml", status=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--outcome", "deid"], "Did you mean 'died'"),
        (["--time", "months"], "both 'time' and 'event'"),
        (["--separator", "ab"], "separator"),
    ],
)
def test_init_writes_nothing_for_invalid_options(run_cli, save, frame, options, message):
    assert message in run_cli("init", save(frame), *options, status=1)
    assert not Path("study.yaml").exists()


@pytest.mark.parametrize("name", ["yes", "1", "a: b # c", "it's [x], {y}", "größe*"])
def test_init_quotes_yaml_special_names(run_cli, save, frame, name):
    run_cli("init", save(frame.rename(columns={"died": name})), "--outcome", name, "--name", "no")
    assert json.loads(run_cli("check", "--json"))["no"]["n"] == 40


def test_init_infers_join_keys(run_cli, save, frame):
    genes = pd.DataFrame(
        np.arange(76).reshape(2, 38) ** 2 % 31 / 7, ["A", "B"], frame.patient[2:] + "-01"
    )
    run_cli("init", save(frame), save(genes.to_csv(index_label="gene"), "genes.csv"))
    assert read_data_section()["path"][1]["transpose"]
    assert "2 in cohort.csv: '001', '002'" in run_cli("check")


def test_check_rejects_too_few_events(run_cli, save, frame):
    run_cli("init", save(frame.assign(died=[1] * 3 + [0] * 37)), "--outcome", "died")
    assert "there are 3" in run_cli("check", status=1)


def test_gse31684_config_on_a_generated_series_matrix(run_cli, tmp_path):
    rng, n = np.random.default_rng(0), 93
    status = rng.permutation(["DOD"] * 38 + ["DOC"] * 27 + ["NED"] * 28)
    fields = {
        "gender": rng.choice(["male", "female"], n),
        "rc_stage": rng.choice(["pTa", "pT1", "pT2", "pT3", "pT4"], n),
        "age at rc": rng.uniform(40, 90, n).round(2),
        "nomogram score": rng.uniform(0, 100, n).round(2),
        "smoking pack-years": rng.integers(0, 90, n),
        "last known status": status,
        "recurrence/dod": np.where(status == "DOD", "Yes", "No"),
        "survival.months": rng.exponential(50, n).round(2),
    }
    # As in GEO, a sample that lacks a field has its later ones moved up a line.
    cells = [[f"{key}: {values[k]}" for key, values in fields.items()] for k in range(n)]
    cells[0] = [*cells[0][:3], *cells[0][4:], ""]
    samples = [f"GSM{786491 + k}" for k in range(n)]

    def format_line(label, values):
        return "\t".join([label, *(f'"{value}"' for value in values)])

    probes = [f"{1552256 + k}_a_at" for k in range(59)] + ["AFFX-BioB-5_at"]
    values = pd.DataFrame(rng.normal(7, 1, (60, n)).round(5), probes)
    lines = ['!Series_title\t"Generated"', "", format_line("!Sample_geo_accession", samples)]
    lines += [format_line("!Sample_characteristics_ch1", row) for row in zip(*cells, strict=True)]
    lines += ["!series_matrix_table_begin", format_line('"ID_REF"', samples)]
    text = "\n".join([*lines, values.to_csv(sep="\t", header=False) + "!series_matrix_table_end\n"])
    (tmp_path / "GSE31684_series_matrix.txt.gz").write_bytes(gzip.compress(text.encode()))
    shutil.copy(Path(__file__).parents[2] / "config/gse31684.yaml", tmp_path)
    summary = json.loads(run_cli("check", "gse31684.yaml", "--json"))["gse31684"]
    assert (summary["n"], summary["events"], summary["missing"]) == (93, 65, 1)
    assert summary["numeric"] == ["age at rc", "smoking pack-years", "nomogram score", *probes]
    assert summary["categorical"] == ["rc_stage"]
    assert summary["means"][probes[7]] == pytest.approx(values.iloc[7].mean())
    assert "clinical (4), genes (60)" in run_cli("check", "gse31684.yaml")


@pytest.mark.parametrize(
    ("case", "rows", "events"),
    [
        *((case, 80, 52) for case in (
            "barcode-dots", "barcode-normals", "cnsr-flag", "date-as-time", "gdc-row-per-treatment",
            "join-on-later-column", "other-endpoint-time", "redcap-events",
            "sentinel-codes", "time-missing-for-half-of-deaths", "two-dates", "year-of-death",
        )),
        ("outcome-negative-codes", 74, 47),
        ("seer-age", 78, 52),  # Two times are unknown.
    ],
)  # fmt: skip
def test_init_settles_sample_export(run_cli, shared, case, rows, events):
    assert "study" in run_cli("check", str(shared / "cases" / case / "study.yaml"), status=1)
    run_cli("init", *map(str, sorted((shared / "cases" / case).glob("*.?sv"))))
    (summary,) = json.loads(run_cli("check", "--json")).values()
    assert (summary["n"], summary["patients"], summary["events"]) == (rows, rows, events)


def test_init_proposes_keys_for_gdc_export(run_cli, save, frame):
    is_dead = frame.died == "yes"
    table = pd.DataFrame(
        {
            "cases.submitter_id": frame.patient,
            "demographic.age_at_index": [999, 999, *frame.age[2:]],
            "demographic.days_to_death": (frame.months * 30).where(is_dead),
            "demographic.vital_status": np.where(is_dead, "Dead", "Alive"),
            "diagnoses.days_to_last_follow_up": (frame.months * 30).mask(is_dead),
        }
    )
    rows = [table.assign(**{"treatments.treatment_type": name}) for name in ("Drug", "Surgery")]
    run_cli("init", save(pd.concat(rows).fillna("'--")))
    data = read_data_section()
    assert data["outcome"]["time"] == [table.columns[2], table.columns[4]]
    assert data["missing"] == {"demographic.age_at_index": [999]}
    assert "missing:  # a guess" in Path("study.yaml").read_text()
    assert f"{is_dead.sum()} of 40 patients had the event" in run_cli("check")


def test_init_names_studies_of_one_table_differently(run_cli, save, frame):
    table = save(frame.assign(relapse=[0, 1] * 20))
    paths = ["study.yaml", "relapse.yaml", "sub/again.yaml"]
    for path, outcome in zip(paths, ["died", "relapse", "relapse"], strict=True):
        run_cli("init", table, "--outcome", outcome, "-o", path)
    names = [name for path in paths for name in yaml.safe_load(Path(path).read_bytes())["studies"]]
    assert names == ["cohort", "cohort_relapse", "cohort_relapse_2"]


def test_check_reports_faults_of_every_study(run_cli, save, frame):
    studies = {name: {"data": {"path": save(frame), "outcome": name}} for name in ("sex", "q")}
    save(yaml.safe_dump({"studies": studies}), "study.yaml")
    error = run_cli("check", status=1)
    assert "study 'sex'" in error
    assert "study 'q'" in error


def test_init_stacks_tables_with_the_same_columns(run_cli, save, patients):
    save(patients[:120], "leeds.csv")
    save(
        patients[120:].assign(patient=patients.patient[:80].to_numpy(), bmi=range(20, 100)),
        "york.csv",
    )
    assert "each table is a site" in run_cli("init", "leeds.csv", "york.csv")
    data = read_data_section()
    assert data["stack"] == {"leeds": "leeds.csv", "york": "york.csv"}
    assert data["absent_columns"] == "drop"
    text = run_cli("check")
    assert "leeds (120), york (80)" in text
    assert "absent at a site: 'bmi'" in text

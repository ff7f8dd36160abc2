import json
import os
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from studies import Project, make_patients

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("outcome", "others", "metric"),
    [
        ({"column": "died"}, ["months", "status"], "auc"),
        ({"time": "months", "event": "status"}, ["died"], "c_index"),
    ],
)
def test_a_table_and_its_outcome_are_all_that_a_study_needs(tmp_path, outcome, others, metric):
    make_patients().drop(columns=others).to_csv(tmp_path / "cohort.csv", index=False)
    project = Project(tmp_path).configure({"data": {"path": "cohort.csv", "outcome": outcome}})
    output = project.run_cli()

    assert len(output.splitlines()) <= 25
    assert re.search(r"^20/20 jobs in \d", output, re.MULTILINE)
    headline = json.loads((project.results / "summary.json").read_bytes())["headline"]
    assert f"mine {headline} Report: results/mine/report.html" in " ".join(output.split())
    assert [path.parent.name for path in tmp_path.glob("results/*/report.html")] == ["mine"]
    assert "mine/report.html" in (tmp_path / "results" / "index.html").read_text()
    assert list(project.results.glob("figures/*.png"))
    scores = project.read_table("performance").query("metric == @metric")
    assert len(scores) == 5  # projection and lasso also have their own coefficients
    assert ((scores.lower > 0.6) & (scores.lower < scores.estimate)).all()
    assert set(
        project.read_table("selection").query("method == 'lasso' and rank <= 2").variable
    ) == {
        "x0",
        "x1",
    }
    output = project.run_cli()
    assert "Nothing to be done" in output
    assert output.endswith("results/mine/report.html\n")


def test_the_reported_auc_follows_from_the_predictions_and_the_users_file(finished):
    predictions = finished.read_table("predictions").query("method == 'lasso'")
    died = make_patients()["died"].to_numpy()[predictions["id"] - 1] == "yes"
    folds = predictions.assign(died=died).groupby("split")
    expected = sum(roc_auc_score(fold.died, fold.prediction) for _, fold in folds) / 5
    row = finished.read_table("performance").query("method == 'lasso' and metric == 'pooled_auc'")
    assert row.estimate.item() == pytest.approx(expected, abs=1e-8)

    def compute_auc_within_sites(fold):
        site = make_patients()["hospital"].to_numpy()[fold["id"] - 1]
        died, risk = fold["died"].to_numpy(), fold["prediction"].to_numpy()
        is_pair = died[:, None] & ~died & (site[:, None] == site)
        return (np.sign(risk[:, None] - risk)[is_pair].mean() + 1) / 2

    expected = np.mean([compute_auc_within_sites(fold) for _, fold in folds])
    row = finished.read_table("performance").query("method == 'lasso' and metric == 'auc'")
    assert row.estimate.item() == pytest.approx(expected, abs=1e-8)


def test_tables_are_the_same_bytes_whatever_the_cores_and_batches(finished, tmp_path):
    other = Project.create_binary(tmp_path, batch_size=3)
    other.run("results/mine/tables/performance.tsv", cores=1)
    assert other.read_table_bytes() == finished.read_table_bytes()


def test_snakemakes_own_report_has_captions_and_categories(finished):
    finished.run("--report", "report.zip")
    with zipfile.ZipFile(finished.path / "report.zip") as archive:
        page = archive.read("report/report.html").decode()
    assert "The main tables as one Excel workbook" in page
    assert '"Figures"' in page


def test_a_hostile_label_stays_text_in_paths_and_commands(tmp_path):
    label = "../a '$(touch hacked)' {b}"
    project = Project.create_binary(tmp_path, methods=[{"name": "lasso", "label": label}])
    data_path = (tmp_path / "cohort.csv").rename(tmp_path / "{a} 'b'.csv")
    os.utime(data_path, (2**32, 2**32))  # A date in the future is no error either.
    project.configure(project.study | {"data": project.study["data"] | {"path": data_path.name}})
    project.run("results/mine/tables/performance.tsv")
    assert set(project.read_table("performance").method) == {label}
    assert not list(tmp_path.rglob("hacked"))
    assert len(list(project.results.glob("work/select/*/0.pkl"))) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": {"path": "absent.csv", "outcome": {"column": "died"}}}, "absent.csv"),
        ({"data": {"path": "cohort.csv", "outcome": {"column": "dead"}}}, "'dead'"),
        ({"bootstraps": 10}, "unknown key 'bootstraps'. Did you mean 'bootstrap'?"),
        ({"methods": ["laso"]}, "Did you mean 'lasso'?"),
        ({"split": {"folds": 100}}, "too few"),
    ],
)
def test_a_config_error_is_reported_without_traceback_before_any_job(tmp_path, change, message):
    output = Project.create_binary(tmp_path, **change).run(fails=True)
    assert message in output
    assert "Traceback" not in output
    assert not (tmp_path / "results").exists()


def test_a_suite_stops_at_its_tables_and_is_ranked(tmp_path):
    for seed in range(2):
        make_patients(seed=seed).drop(columns=["months", "status"]).to_csv(
            tmp_path / f"{seed}.csv", index=False
        )
    keys = {"methods": ["wilcoxon", "all_features"], "diagnostics": {"enabled": False}}
    data = {"path": "*.csv", "outcome": "died"}
    project = Project(tmp_path).configure({"data": data, "suite": "s", "bootstrap": 50} | keys)
    papers_snapshot = tmp_path / "results/reference/claims.tsv"
    papers_snapshot.parent.mkdir(parents=True)
    papers_snapshot.touch()

    assert "Leaderboard: results/leaderboard.tsv" in project.run_cli("snapshot")
    leaderboard = pd.read_csv(tmp_path / "results/reference/leaderboard/leaderboard.tsv", sep="\t")
    assert set(leaderboard["method"]) == {"wilcoxon", "all_features"}
    assert (leaderboard["seconds"] > 0).all()
    assert not list(tmp_path.glob("results/*/report.html"))
    assert papers_snapshot.exists()

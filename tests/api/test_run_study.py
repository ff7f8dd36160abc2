import numpy as np
import pandas as pd
import pytest
from studies import Project, make_patients

from selectbench import load_model, run_study
from selectbench.errors import InputError
from selectbench.layout import TABLES
from selectbench.tables import read_table

OUTCOMES = {
    "binary": {"outcome": "died", "exclude": ["months", "status"]},
    "survival": {"outcome": {"time": "months", "event": "status"}, "exclude": ["died"]},
    "continuous": {"outcome": "months", "exclude": ["died", "status"]},
    "multiclass": {"outcome": "grade", "exclude": ["died", "months", "status"]},
    "competing_risks": {
        "outcome": {
            "time": "months",
            "event": "cause",
            "positive": "relapse",
            "competing": "death",
        },
        "exclude": ["died", "status"],
    },
}
QUICK = {"methods": ["lasso", "all_features"], "bootstrap": 50, "diagnostics": {"enabled": False}}


def make_frame(task_name="binary"):
    frame = make_patients().assign(id=lambda table: [f"{k:03}" for k in table.index])
    frame["stage"] = frame["stage"].mask(frame.index % 17 == 0).astype("category")
    rng = np.random.default_rng(1)
    if task_name == "multiclass":
        frame["grade"] = pd.qcut(frame["x0"] + rng.normal(size=len(frame)), 3, ["a", "b", "c"])
    if task_name == "competing_risks":
        cause = rng.choice(["relapse", "death"], len(frame), p=[0.7, 0.3])
        frame["cause"] = np.where(frame["status"], cause, "censored")
    return frame


@pytest.fixture(scope="module")
def result():
    return run_study(make_frame(), id="id", progress=False, **OUTCOMES["binary"], **QUICK)


@pytest.mark.slow
@pytest.mark.parametrize("task_name", OUTCOMES)
def test_tables_equal_the_workflows(tmp_path, task_name):
    frame, data = make_frame(task_name), {"id": "id", "site": "hospital"} | OUTCOMES[task_name]
    keys = {"methods": ["projection", "lasso", "all_features"], "bootstrap": 100}
    frame.to_csv(tmp_path / "cohort.csv", index=False)
    project = Project(tmp_path).configure({"data": {"path": "cohort.csv"} | data} | keys)
    project.run("results/mine/model")

    actual = run_study(frame, name="mine", seed=1, progress=False, **data, **keys)

    assert list(actual.tables) == list(TABLES)
    for name, table in actual.tables.items():
        expected = read_table(project.results / "tables" / f"{name}.tsv")
        pd.testing.assert_frame_equal(table, expected, check_exact=True, obj=name)
    expected = load_model(project.results).predict(frame)
    pd.testing.assert_frame_equal(actual.model.predict(frame), expected)


@pytest.mark.slow
def test_tables_do_not_depend_on_cores(result):
    actual = run_study(
        make_frame(), id="id", cores=2, progress=False, **OUTCOMES["binary"], **QUICK
    )
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(actual.tables[name], table, check_exact=True, obj=name)


@pytest.mark.slow
def test_save_writes_a_study_directory_and_keeps_other_files(result, tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures" / "own.txt").write_text("mine")
    result.save(tmp_path)

    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(read_table(tmp_path / "tables" / f"{name}.tsv"), table)
    assert "data:image/png" in (tmp_path / "report.html").read_text()
    for name in ("figures/performance.pdf", "figures/nomogram.pdf", "model/calculator.html"):
        assert (tmp_path / name).exists()
    assert "The full equation" in (tmp_path / "report.html").read_text()
    assert (tmp_path / "figures" / "own.txt").read_text() == "mine"
    frame = make_frame()
    pd.testing.assert_frame_equal(load_model(tmp_path).predict(frame), result.model.predict(frame))


def test_notebook_view_shows_the_recommended_method_and_estimate(result):
    (row,) = result.tables["recommendation"].query("recommended").itertuples()
    for text in (result._repr_html_(), repr(result)):
        assert row.method in text
        assert f"{row.corrected:.3f}" in text


def test_frame_is_unchanged_and_progress_goes_to_standard_error(capsys):
    frame = make_frame()
    run_study(frame, id="id", name="trial", **OUTCOMES["binary"], **QUICK)
    pd.testing.assert_frame_equal(frame, make_frame())
    captured = capsys.readouterr()
    assert "trial" in captured.err
    assert captured.out == ""


def test_prediction_ids_are_the_frames(result):
    predictions = result.tables["predictions"].query("method == 'lasso'")
    np.testing.assert_array_equal(np.sort(predictions["id"]), make_frame()["id"])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"outcome": "died", "method": ["lasso"]}, "no keyword 'method'. Did you mean 'methods'"),
        ({"outcome": "dead"}, "'dead'"),
        ({}, "'outcome' is required"),
        (OUTCOMES["binary"] | {"methods": ["laso"]}, "Did you mean 'lasso'"),
        (OUTCOMES["binary"] | {"models": ["cox"]}, "binary"),
        ({"outcome": "died", "cores": 0}, "cores must be a positive integer"),
    ],
)
def test_bad_keywords_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        run_study(make_frame(), id="id", **keys)


def test_plugin_model_is_compared_but_not_saved():
    plugin = {"name": "bayes", "class": "sklearn.naive_bayes.GaussianNB"}
    keys = OUTCOMES["binary"] | QUICK | {"models": [plugin, {"name": "xgboost", "n_estimators": 1}]}
    result = run_study(make_frame(), id="id", progress=False, **keys)
    pipelines = result.tables["recommendation"]
    assert pipelines.loc[pipelines["estimate"].idxmax(), "model"] == "bayes"
    assert result.model.model_label == "xgboost"

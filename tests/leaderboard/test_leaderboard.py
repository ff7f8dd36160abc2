"""The leaderboard, against SciPy, published critical values and direct computation."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from selectbench.config.loading import parse_config, read_config, read_yaml
from selectbench.config.study import Study
from selectbench.datasets.loading import get_declared_metadata
from selectbench.datasets.radmlbench import RADMLBENCH_COHORTS
from selectbench.figures.leaderboard_plots import find_cliques
from selectbench.leaderboard.published import read_published_scores, uses_published_protocol
from selectbench.leaderboard.stage import build_leaderboard
from selectbench.leaderboard.statistics import compute_friedman_test
from selectbench.report.index import write_index
from selectbench.reproduction.snapshot import copy_leaderboard_snapshot
from selectbench.stages.planning import resolve_study
from selectbench.tables import write_table
from selectbench.tasks import TASKS

CONFIG_DIRECTORY = Path(__file__).parents[2] / "config"
COHORTS = ["Li2020", "ISPY1", "Dai2023", "Dong2022", "Zhang2023", "WORC-Lipo"]
METHODS = ["lasso", "mrmr", "<b>&"]
SCORES = pd.DataFrame(
    np.random.default_rng(0).normal([0.6, 0.7, 0.65], 0.03, (6, 3)).round(2), COHORTS, METHODS
)


def make_study(cohort_name, **keys):
    defaults = {
        "suite": "radiomics",
        "data": {"download": f"radmlbench/{cohort_name}"},
        "split": {"repeats": 2, "assignment": "sklearn"},
        "methods": METHODS,
        "models": ["logistic"],
    }
    return Study.model_validate(defaults | keys)


def make_tables(scores, metric="auc"):
    """Return a study's tables. Sizes are 10 times the scores, and pooled scores are 0.1 lower."""
    rows = pd.DataFrame({"method": scores.index, "model": "logistic", "estimate": scores.values})
    test_rows = rows.assign(cohort="test", metric=metric, note="no events")
    return {
        "performance": pd.concat([test_rows, test_rows.assign(cohort="external", estimate=0.0)]),
        "repeat_performance": pd.concat(
            [
                rows.assign(repeat=k, estimate=rows.estimate - shift)
                for k, shift in [(1, 0), (2, 0.2)]
            ]
        ),
        "stability": pd.concat(
            [
                rows.assign(metric="size", estimate=10 * rows.estimate),
                rows.assign(metric="nogueira"),
            ]
        ),
        "fits": pd.concat([rows.assign(split=name, converged=True) for name in ("1", "final")]),
    }


@pytest.fixture
def inputs():
    timings = [(name, method, 3.0) for name in COHORTS for method in METHODS] * 2
    return (
        {name: make_study(name) for name in COHORTS},
        {name: make_tables(SCORES.loc[name]) for name in COHORTS},
        pd.DataFrame(timings, columns=["study", "method", "seconds"]),
    )


@pytest.mark.parametrize("task_name", ["multiclass", "competing_risks"])
def test_suite_is_ranked_by_primary_metric_of_its_task(inputs, task_name):
    studies, _, timings = inputs
    task, tables = TASKS[task_name], {}
    for name in COHORTS:
        tables[name] = make_tables(SCORES.loc[name], task.primary_metric)
        tables[name]["performance"]["task"] = task_name
    table = build_leaderboard(studies, tables, timings).table.set_index("method")
    assert set(table["metric"]) == {task.primary_metric}
    assert table["mean"].to_dict() == pytest.approx(SCORES.mean().to_dict())


def test_standings_equal_scipy(inputs):
    leaderboard = build_leaderboard(*inputs)
    table = leaderboard.table.set_index("method")
    assert table.index.tolist() == ["mrmr", "<b>&", "lasso"]
    mean_ranks = stats.rankdata(-SCORES, axis=1).mean(axis=0)
    assert table.loc[METHODS, "mean_rank"].tolist() == pytest.approx(mean_ranks)
    row, mean = table.loc["lasso"], SCORES.lasso.mean()
    assert [row.lower, row.upper] == pytest.approx(
        stats.ttest_1samp(SCORES.lasso, 0).confidence_interval()
    )
    assert [row.difference_lower, row.difference_upper] == pytest.approx(
        stats.ttest_rel(SCORES.lasso, SCORES.mrmr).confidence_interval()
    )
    actual = row[["mean", "size", "stability", "seconds", "cohorts", "missing"]].tolist()
    assert actual == pytest.approx([mean, 10 * mean, mean, 3, 6, 0])
    expected = stats.friedmanchisquare(*SCORES.T.values)
    assert leaderboard.tests.loc[0, ["statistic", "p"]].tolist() == pytest.approx(list(expected))


@pytest.mark.parametrize("seed", range(5))
def test_friedman_with_ties_equals_scipy(seed):
    scores = pd.DataFrame(np.random.default_rng(seed).integers(0, 4, (14, 4)))
    test = compute_friedman_test(scores.rank(axis=1))
    assert [test.statistic, test.p] == pytest.approx(
        list(stats.friedmanchisquare(*scores.T.values))
    )
    assert test.critical_difference == pytest.approx(1.25, abs=0.005)  # Demsar 2006, section 3.2.2


def test_friedman_with_all_ranks_tied_does_not_reject():
    assert compute_friedman_test(pd.DataFrame(np.full((5, 2), 1.5))).p == 1


def test_cliques_are_maximal_runs():
    assert find_cliques(np.array([1, 1.5, 1.9, 2.6, 5]), 1.2) == [(0, 2), (1, 3)]
    assert find_cliques(np.array([1.0, 2, 3]), np.inf) == [(0, 2)]


def test_missing_pipelines_are_listed_unranked_with_reason(inputs):
    studies, tables, timings = inputs
    tables["Li2020"] = make_tables(SCORES.loc["Li2020"].drop("mrmr"))
    tables["ISPY1"] = make_tables(SCORES.loc["ISPY1"].mask(SCORES.columns == "mrmr"))
    tables["Dai2023"] = make_tables(SCORES.loc["Dai2023"].drop("mrmr"))
    studies["Dai2023"] = make_study("Dai2023", methods=["lasso", "<b>&", "absent"])
    tables["Dong2022"]["fits"]["converged"] = False
    leaderboard = build_leaderboard(studies, tables, timings)
    table = leaderboard.table.set_index("method")
    assert table["mean_rank"].isna().to_dict() == {
        "<b>&": False,
        "lasso": False,
        "mrmr": True,
        "absent": True,
    }
    assert table["missing"].tolist() == [0, 0, 3, 6]
    assert table.loc["mrmr", "note"] == (
        "no result ('Li2020'); not configured ('Dai2023'); undefined: no events ('ISPY1'); "
        "2 of its fits did not converge"
    )
    assert table.loc["mrmr", "difference"] == pytest.approx(
        (SCORES.mrmr - SCORES["<b>&"])[3:].mean()
    )
    last_row = leaderboard.published.iloc[-1]
    assert (last_row.method, last_row.note) == ("mrmr", "missing on 3 of 6 cohorts")
    assert np.isnan(last_row["mean"])


def test_study_without_tables_is_missing_for_every_pipeline(inputs):
    del inputs[1]["ISPY1"]
    table = build_leaderboard(*inputs).table
    assert set(table["note"]) == {"no result ('ISPY1')"}
    assert table["mean_rank"].sum() == pytest.approx(6)


def test_suite_is_divided_by_metric_and_avoids_units(inputs):
    studies, tables, timings = inputs
    tables["Li2020"] = make_tables(SCORES.loc["Li2020"], "r2")
    performance = tables["Li2020"]["performance"]
    tables["Li2020"]["performance"] = pd.concat([performance.assign(metric="rmse"), performance])
    tests = build_leaderboard(studies, tables, timings).tests
    assert tests[["metric", "cohorts"]].values.tolist() == [["r2", 1], ["auc", 5]]


def test_published_scores_cover_same_cohorts_and_repeats(inputs, shared):
    inputs[0]["Li2020"] = make_study("Li2020", split={"repeats": 2})
    table = build_leaderboard(*inputs).published.set_index(["origin", "method"])
    source = pd.read_table(shared / "reference/radmlbench_published.tsv")
    source = source[source.dataset.isin(COHORTS[1:]) & (source.repeat < 2)]
    expected = source.groupby("method")[["auc", "variable_count"]].mean()
    np.testing.assert_allclose(table.loc["published"].sort_index()[["mean", "size"]], expected)
    row, mean = table.loc["selectbench", "lasso"], SCORES.lasso[1:].mean() - 0.1
    assert [row["mean"], row.difference] == pytest.approx([mean, mean - expected.auc.max()])
    assert (row.reference, row.cohorts, row.repeats) == (expected.auc.idxmax(), 5, 2)


def test_published_scores_have_every_cohort():
    assert set(read_published_scores()["download"]) == set(RADMLBENCH_COHORTS)


@pytest.mark.parametrize(
    "keys",
    [
        {"split": {"assignment": "sklearn", "folds": 10}},
        {"data": {"download": "radmlbench/Li2020", "exclude": "Mean*"}},
        {"data": {"download": "glioma"}},
    ],
)
def test_other_protocol_is_not_compared_with_published(keys):
    assert not uses_published_protocol(make_study("Li2020", **keys))


@pytest.mark.parametrize(("cohort_count", "figure_count"), [(6, 2), (1, 1), (0, 0)])
def test_index_and_snapshot_show_leaderboard(inputs, tmp_path, cohort_count, figure_count):
    studies, tables, timings = inputs
    tables = {name: tables[name] for name in COHORTS[:cohort_count]}
    leaderboard = build_leaderboard(studies, tables, timings)
    write_table(tmp_path / "leaderboard.tsv", leaderboard.table)
    leaderboard.save_details(tmp_path / "leaderboard")
    write_index({}, tmp_path, leaderboard_path=tmp_path / "leaderboard.tsv")
    page = (tmp_path / "index.html").read_text()
    assert "&lt;b&gt;&amp;" in page
    assert "<b>&" not in page
    assert page.count("<img") == figure_count
    assert ("no result" in page) == (cohort_count < 6)
    assert ("no_selection" in page) == (cohort_count > 0)
    copy_leaderboard_snapshot(tmp_path, tmp_path / "snapshot")
    suffixes = sorted(path.suffix for path in (tmp_path / "snapshot").iterdir())
    assert suffixes == [".png"] * figure_count + [".tsv"] * 4


def test_shipped_suites_plan_without_loading():
    studies = read_config(CONFIG_DIRECTORY / "leaderboard.yaml").studies.values()
    for study in studies:
        resolve_study(study, get_declared_metadata(study.data))
    published = {study.data.download for study in studies if uses_published_protocol(study)}
    assert published == set(RADMLBENCH_COHORTS)
    survival = [study.data for study in studies if study.suite == "survival"]
    assert [get_declared_metadata(data).task_name for data in survival] == ["survival"] * 20


def test_development_config_names_the_mirrored_cohorts(shared):
    path = CONFIG_DIRECTORY / "leaderboard-development.yaml"
    studies = parse_config(read_yaml(path), [path]).studies.values()
    expected = {f"radmlbench/{path.stem}" for path in (shared / "mirror/radmlbench").iterdir()}
    assert {study.data.download for study in studies} == expected

"""The report of tables that the real stages produce."""

import re

import numpy as np
import pytest

from selectbench.cohort.model import Cohort, LoadReport
from selectbench.config.study import RecommendConfig, Study
from selectbench.layout import METRICS
from selectbench.report.answer import Conclusion
from selectbench.resampling.splits import make_resampling_plan
from selectbench.stages.describe import describe_cohort
from selectbench.stages.evaluate import evaluate_method
from selectbench.stages.finalise import finalise_model
from selectbench.stages.report import build_report
from selectbench.stages.select import select_variables
from selectbench.stages.tabulate import tabulate_results
from selectbench.stages.train import train_models
from selectbench.tables import read_tables, write_table
from selectbench.tasks import TASKS

SEED = 1


def run_stages(cohort, study, directory):
    """Return the result tables and the report."""
    plan, cache = make_resampling_plan(cohort, study.split, None, SEED), directory / "cache"
    selections_by_method, evaluations = {}, {}
    for method in study.methods:
        selections = select_variables(
            cohort, plan.splits, method, study.preprocess, study.needs_inner, SEED
        )
        fits = train_models(cohort, plan, selections, study.training, SEED, cache)
        selections_by_method[method.label] = selections
        evaluations[method.label] = evaluate_method(
            cohort, plan, selections, fits, study.preprocess, study.bootstrap, SEED
        )
    for name, table in tabulate_results(cohort, plan, evaluations, {}, RecommendConfig()).items():
        write_table(directory / "tables" / f"{name}.tsv", table)
    tables = read_tables(directory / "tables")
    final_model = finalise_model(
        cohort, plan, selections_by_method, tables["recommendation"], study.training, SEED, cache
    )
    return tables, build_report("study", study, SEED, describe_cohort(cohort), tables, final_model)


@pytest.mark.parametrize("has_signal", [True, False])
@pytest.mark.parametrize(
    ("task_name", "split", "bootstrap"),
    [("binary", "kfold", 200), ("survival", "holdout", 200), ("continuous", "site", 0)],
)
def test_conclusion_follows_data(
    make_patients, parse_page, tmp_path, task_name, split, bootstrap, has_signal
):
    task = TASKS[task_name]
    main, external = (make_patients(task_name, ["marker", "noise"], 300, seed) for seed in (0, 1))
    if has_signal:
        for patients in (main, external):
            y = patients.outcome.y
            risk = -np.log(y["time"]) if task_name == "survival" else y
            patients.predictors["marker"] += 15 * risk / risk.std()
    study = Study(
        data={"builtin": "rhc"},
        split=split,
        methods=[{"name": "wilcoxon", "fdr": 0.001}, "all_features"],
        models=[task.default_model, "own"],
        bootstrap=bootstrap,
    )
    cohort = Cohort(main, LoadReport("the outcome"), {"later": external})
    tables, report = run_stages(cohort, study, tmp_path)
    report.save(tmp_path)
    page = parse_page(report.html)
    assert not re.search(r"\bnan\b|<NA>|\bNone\b(?!:| of)|MRN-|rare-level", page.text)
    if not has_signal:
        assert report.summary.conclusion in (
            Conclusion.EMPTY_SELECTION,
            Conclusion.NOT_ABOVE_CHANCE,
        )
        assert list(tables["recommendation"].query("recommended")["signal"]) == [False]
        return
    performance = tables["performance"].query("cohort == 'test' and metric == @task.primary_metric")
    expected = (
        tables["recommendation"]["corrected"] if split == "kfold" else performance["estimate"]
    ).iloc[0]
    headline = page.get_class_text("headline")
    assert report.summary.conclusion is Conclusion.RECOMMENDED
    assert page.variables == ["marker"]
    assert "wilcoxon" in headline
    assert METRICS[task.primary_metric].label in headline
    assert headline.numbers[:2] == pytest.approx([1, expected], rel=1e-3)

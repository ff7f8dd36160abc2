"""The table look-ups that the figures and the report share."""

import subprocess
import sys

import pandas as pd
import pytest

from selectbench.layout import TABLES
from selectbench.result_tables import ResultTables
from selectbench.tasks import TASKS

PERFORMANCE = pd.DataFrame(
    {"method": ["varfs", "lasso", "varfs"], "cohort": ["test", "test", "leeds"], "metric": "brier"}
)


def test_missing_table_is_empty_with_layout_columns():
    results = ResultTables({})
    assert results["roc"].empty
    assert list(results["roc"]) == TABLES["roc"]
    assert results.get_rows("roc", method="lasso").empty
    assert results.recommended_row is None


def test_get_rows_matches_every_column_value():
    results = ResultTables({"performance": PERFORMANCE})
    assert list(results.get_rows("performance", method="varfs", cohort="test").index) == [0]


def test_methods_and_cohorts_keep_table_order():
    results = ResultTables({"performance": PERFORMANCE})
    assert results.methods == ["varfs", "lasso"]
    assert results.cohorts == ["test", "leeds"]


def test_recommended_row_has_recommended_flag():
    recommendation = pd.DataFrame({"method": ["varfs", "lasso"], "recommended": [False, True]})
    assert ResultTables({"recommendation": recommendation}).recommended_row.method == "lasso"


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_task_is_read_from_its_column(task):
    performance = pd.DataFrame({"metric": task.metrics[:1], "task": task.name})
    results = ResultTables({"performance": performance})
    assert results.task == task
    assert results.primary_metric == task.metrics[0]


@pytest.mark.parametrize("task_name", ["binary", "survival", "continuous"])
def test_task_of_table_without_task_column_is_inferred_from_metrics(task_name):
    performance = pd.DataFrame({"metric": TASKS[task_name].metrics})
    assert ResultTables({"performance": performance}).task == TASKS[task_name]


def test_task_is_none_without_primary_metric():
    results = ResultTables({"performance": PERFORMANCE})
    assert results.task is None
    assert results.primary_metric == ""


def test_module_does_not_import_matplotlib():
    script = "import sys, selectbench.result_tables; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)

"""The figure specs: file names, supported tasks and per-cohort jobs."""

import re
from pathlib import Path

import pytest
from figures.synthetic import make_tables

from selectbench.figures.figure_data import FigureData
from selectbench.figures.registry import FIGURE_SPECS, list_figure_jobs

SURVIVAL_ONLY = {"kaplan_meier", "integrated_brier", "brier_over_time"}
MULTICLASS_ONLY = {"class_roc", "confusion", "class_calibration"}
OTHER_TASKS_ONLY = MULTICLASS_ONLY | {"cumulative_incidence"}


def list_file_names(**options):
    return [job.file_name for job in list_figure_jobs(FigureData(make_tables(**options)))]


def test_specs_match_documented_names_order_and_cohort_flags():
    page = (Path(__file__).parents[2] / "docs" / "figures.md").read_text("utf-8")
    section = page.partition("## The figures of a study")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)`([ 1E]*)\|", section, re.MULTILINE)
    expected = [(file_name, "E" in flags) for file_name, flags in rows]
    assert [(spec.file_name, spec.is_per_cohort) for spec in FIGURE_SPECS] == expected


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("auc", OTHER_TASKS_ONLY | SURVIVAL_ONLY),
        ("c_index", OTHER_TASKS_ONLY | {"errors"}),
        ("rmse", OTHER_TASKS_ONLY | SURVIVAL_ONLY | {"errors", "roc", "decision_curves"}),
        ("brier", set()),  # Not a primary metric, so the task is unknown.
    ],
)
def test_figures_that_do_not_support_task_are_omitted(metric, expected):
    all_names = {spec.file_name for spec in FIGURE_SPECS}
    assert all_names - set(list_file_names(metric=metric)) == expected


def test_per_cohort_figures_have_one_job_per_external_cohort():
    file_names = list_file_names(cohorts=("test", "leeds", "york"))
    assert [name for name in file_names if "external" in name] == [
        f"{name}_external_{index}" for name in ("calibration", "errors") for index in (1, 2)
    ]

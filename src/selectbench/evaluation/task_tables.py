"""The result tables that apply to some tasks only. In other tasks they are empty."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from selectbench.arrays import Ints
from selectbench.cohort.model import Cohort
from selectbench.evaluation.results import (
    EvaluationsByMethod,
    PipelineEvaluation,
    group_by_model_and_cohort,
    iter_pipelines,
)
from selectbench.evaluation.risk_groups import (
    GroupTestResult,
    run_gray_test,
    run_logrank_test,
    tabulate_incidence,
    tabulate_kaplan_meier,
)
from selectbench.tasks import BINARY, COMPETING_RISKS, MULTICLASS, SURVIVAL, SurvivalOutcome, Task


class TaskTable(NamedTuple):
    """A table of ``layout.TABLES``, its ``tasks``, and the function that yields its parts."""

    name: str
    tasks: tuple[Task, ...]
    iter_parts: Callable[[Cohort, EvaluationsByMethod], Iterator[pd.DataFrame]]


def _iter_errors(cohort: Cohort, evaluations: EvaluationsByMethod) -> Iterator[pd.DataFrame]:
    """Yield the number of rows that each exact set of methods misclassifies."""
    for (model, cohort_name), pipelines in group_by_model_and_cohort(evaluations).items():
        rows = next(iter(pipelines.values())).rows
        true_class = cohort.external.get(cohort_name, cohort.main).outcome.strata[rows]
        is_error = pd.DataFrame(
            {method: pipeline.levels != true_class for method, pipeline in pipelines.items()}
        )
        for error, class_index in (("false_positive", 0), ("false_negative", 1)):
            errors = is_error[(true_class == class_index) & is_error.any(axis=1)]
            counts = errors.value_counts(sort=False).sort_index(ascending=False)
            counts = counts.sort_values(ascending=False, kind="stable")
            methods = [
                json.dumps(list(is_error.columns[list(method_mask)]), ensure_ascii=False)
                for method_mask in counts.index
            ]
            key = {"model": model, "cohort": cohort_name, "error": error}
            yield pd.DataFrame({**key, "methods": methods, "count": counts.to_numpy()})


def _iter_confusion(cohort: Cohort, evaluations: EvaluationsByMethod) -> Iterator[pd.DataFrame]:
    labels = cohort.main.outcome.class_labels
    cells = pd.DataFrame(product(labels, labels), columns=["observed_class", "predicted_class"])
    for key, pipeline in iter_pipelines(evaluations):
        true_class = cohort.external.get(key.cohort, cohort.main).outcome.strata[pipeline.rows]
        counts = np.bincount(true_class * len(labels) + pipeline.levels, minlength=len(cells))
        yield cells.assign(count=counts, **key._asdict())


def _iter_group_curves(
    tabulate: Callable[[Any, Ints, int], pd.DataFrame],
    cohort: Cohort,
    evaluations: EvaluationsByMethod,
) -> Iterator[pd.DataFrame]:
    for key, pipeline in iter_pipelines(evaluations):
        outcome, group_index = _get_risk_groups(cohort, key.cohort, pipeline)
        yield tabulate(outcome, group_index, pipeline.level_count).assign(**key._asdict())


def _iter_group_tests(
    run_test: Callable[[Any, Ints, float], GroupTestResult],
    cohort: Cohort,
    evaluations: EvaluationsByMethod,
) -> Iterator[pd.DataFrame]:
    for key, pipeline in iter_pipelines(evaluations):
        outcome, group_index = _get_risk_groups(cohort, key.cohort, pipeline)
        plan = pipeline.estimates[outcome.task.primary_metric].plan
        result = run_test(outcome, group_index, plan.standard_error_factor)
        yield pd.DataFrame([key._asdict() | result._asdict()])


def _get_risk_groups(
    cohort: Cohort, cohort_name: str, pipeline: PipelineEvaluation
) -> tuple[SurvivalOutcome, Ints]:
    """Return the outcome and risk group of each patient's first row.

    The confidence bands and the tests assume independent rows.
    """
    patients = cohort.external.get(cohort_name, cohort.main)
    is_first = ~pd.Index(patients.ids[pipeline.rows]).duplicated()
    outcome = cast(SurvivalOutcome, patients.outcome.take(pipeline.rows[is_first]))
    return outcome, pipeline.levels[is_first].astype(int)


TASK_TABLES = (
    TaskTable("errors", (BINARY,), _iter_errors),
    TaskTable("confusion", (MULTICLASS,), _iter_confusion),
    TaskTable("kaplan_meier", (SURVIVAL,), partial(_iter_group_curves, tabulate_kaplan_meier)),
    TaskTable("logrank", (SURVIVAL,), partial(_iter_group_tests, run_logrank_test)),
    TaskTable(
        "cumulative_incidence", (COMPETING_RISKS,), partial(_iter_group_curves, tabulate_incidence)
    ),
    TaskTable("gray_test", (COMPETING_RISKS,), partial(_iter_group_tests, run_gray_test)),
)

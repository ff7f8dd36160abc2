"""The tabulate stage: join the methods' evaluations, compare them, and recommend a pipeline."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from selectbench.cohort.model import Cohort
from selectbench.config.study import RecommendConfig
from selectbench.evaluation.comparisons import adjust_p_values, compare_estimates
from selectbench.evaluation.results import (
    EvaluationsByMethod,
    MethodEvaluation,
    PipelineEvaluation,
    group_by_model_and_cohort,
    iter_pipelines,
)
from selectbench.evaluation.task_tables import TASK_TABLES
from selectbench.layout import METRICS, TABLES
from selectbench.records import ResamplingPlan
from selectbench.stages.recommend import tabulate_recommendation
from selectbench.tables import join_notes, stack_table
from selectbench.tasks import Task


def tabulate_results(
    cohort: Cohort,
    plan: ResamplingPlan,
    evaluations: EvaluationsByMethod,
    diagnostics: Mapping[str, pd.DataFrame],
    rule: RecommendConfig,
) -> dict[str, pd.DataFrame]:
    """Return every table of ``layout.TABLES``."""
    task, importance = cohort.main.outcome.task, diagnostics.get("importance")
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in TABLES}
    for method, evaluation in evaluations.items():
        for name, table in evaluation.tables.items():
            parts[name].append(table.assign(method=method))
        parts["redundancy"].append(_tabulate_mean_shap(method, evaluation, importance))
    parts["comparisons"] += _iter_comparisons(task, evaluations)
    parts["recommendation"].append(tabulate_recommendation(task, plan, evaluations, rule))
    parts["splits"].append(pd.DataFrame(_iter_split_rows(cohort, plan)))
    for task_table in TASK_TABLES:
        if task in task_table.tasks:
            parts[task_table.name] += task_table.iter_parts(cohort, evaluations)
    tables = {name: stack_table(name, frames) for name, frames in parts.items()}
    # The columns of ``predictions`` depend on the study's classes.
    tables["predictions"] = pd.concat(_iter_predictions(cohort, evaluations), ignore_index=True)
    return tables


def _tabulate_mean_shap(
    method: str, evaluation: MethodEvaluation, importance: pd.DataFrame | None
) -> pd.DataFrame:
    if importance is None or importance.empty:
        return pd.DataFrame()
    variables = evaluation.tables["final_selection"].get("variable", [])
    rows = importance[(importance["method"] == method) & importance["variable"].isin(variables)]
    mean, note = rows["mean_abs_shap"].mean(), "" if len(variables) else "nothing is selected"
    if len(rows) < len(variables):
        mean, note = np.nan, f"SHAP values cover only {len(rows):,} of {len(variables):,} variables"
    row = {"method": method, "metric": "mean_abs_shap", "estimate": mean, "note": note}
    return pd.DataFrame([row])


def _iter_comparisons(task: Task, evaluations: EvaluationsByMethod) -> Iterator[pd.DataFrame]:
    for (model, cohort_name), pipelines in group_by_model_and_cohort(evaluations).items():
        table = pd.DataFrame(
            {"method": method, "reference": reference, **row}
            for method, reference in combinations(pipelines, 2)
            for row in _compare_pipelines(task, pipelines[method], pipelines[reference])
        )
        if not table.empty:
            families = table.groupby(["metric", "test"])["p"]
            p_holm = families.transform(lambda p: adjust_p_values(p.to_numpy()))
            yield table.assign(model=model, cohort=cohort_name, p_holm=p_holm)


def _compare_pipelines(
    task: Task, pipeline: PipelineEvaluation, reference: PipelineEvaluation
) -> Iterator[dict[str, Any]]:
    delong_terms = {}
    if pipeline.delong_terms is not None and reference.delong_terms is not None:
        delong_terms[task.primary_metric] = pipeline.delong_terms - reference.delong_terms
    for metric in task.metrics:
        if not METRICS[metric].is_compared:
            continue
        first, second = pipeline.estimates[metric], reference.estimates[metric]
        reasons = join_notes(first.note, second.note)
        for result in compare_estimates(first, second, delong_terms.get(metric)):
            note = reasons if np.isnan(result.difference) else join_notes(result.note, reasons)
            yield result._asdict() | {"metric": metric, "note": note}


def _iter_predictions(cohort: Cohort, evaluations: EvaluationsByMethod) -> Iterator[pd.DataFrame]:
    for key, pipeline in iter_pipelines(evaluations):
        ids = cohort.external.get(key.cohort, cohort.main).ids
        rows, columns = zip(*pipeline.predictions.values(), strict=True)
        split_names = np.array(list(pipeline.predictions), object)
        yield pd.DataFrame(
            {
                **key._asdict(),
                "split": np.repeat(split_names, list(map(len, rows))),
                "id": ids[np.concatenate(rows)],
                **{name: np.concatenate([part[name] for part in columns]) for name in columns[0]},
            }
        )


def _iter_split_rows(cohort: Cohort, plan: ResamplingPlan) -> Iterator[dict[str, Any]]:
    for split in plan.splits:
        row: dict[str, Any] = {"split": split.name, "repeat": split.repeat, "site": split.site}
        for subset, rows in (("train", split.train), ("test", split.test)):
            event_count = cohort.main.outcome.take(rows).event_count
            row[subset] = len(rows)
            row[f"{subset}_events"] = np.nan if event_count is None else event_count
        yield row

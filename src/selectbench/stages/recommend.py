"""The ``recommendation`` table: the pipeline to save, and the evidence of any signal."""

import numpy as np
import pandas as pd

from selectbench.config.study import RecommendConfig
from selectbench.errors import InputError
from selectbench.evaluation.estimates import Estimate
from selectbench.evaluation.recommendation import Candidate, Recommendation, recommend_pipeline
from selectbench.evaluation.results import EvaluationsByMethod, MethodEvaluation
from selectbench.records import TEST_COHORT, ResamplingPlan
from selectbench.tables import join_notes
from selectbench.tasks import Task


def tabulate_recommendation(
    task: Task, plan: ResamplingPlan, evaluations: EvaluationsByMethod, rule: RecommendConfig
) -> pd.DataFrame:
    """Return a row per pipeline. ``best`` and ``tied`` refer to the candidates of ``rule``."""
    pipelines = {
        (method, model): Candidate(
            estimate, evaluation.size, evaluation.stability, _is_final_selection_empty(evaluation)
        )
        for method, evaluation in evaluations.items()
        for model, estimate in evaluation.ranking_estimates.items()
    }
    keys = [key for key in pipelines if rule.matches(*key)]
    if not keys:
        raise InputError(
            f"recommend: no pipeline has method {rule.method!r} and model {rule.model!r}."
        )
    result = recommend_pipeline([pipelines[key] for key in keys], rule.margin, task.chance_level)
    rows = {
        key: {"method": key[0], "model": key[1], "metric": estimate.metric}
        | {"estimate": estimate.value, "size": size, "stability": stability}
        | {"best": key == keys[result.best_index], "note": estimate.note}
        | {"tied": key in keys and bool(result.is_tied[keys.index(key)]), "recommended": False}
        for key, (estimate, size, stability, _) in pipelines.items()
    }
    method, model = key = keys[result.recommended_index]
    held_out = evaluations[method].pipelines[model, TEST_COHORT].estimates
    has_selection_bias = plan.kind != "holdout" and len(keys) > 1
    lower, upper = result.corrected_interval
    rows[key] |= {
        "recommended": True,
        "corrected": result.corrected_value,
        "lower": lower,
        "upper": upper,
        "signal": not pipelines[key].is_empty
        and _test_signal(task, held_out, result if has_selection_bias else None),
        "note": _format_note(plan, pipelines[key]),
    }
    return pd.DataFrame(rows.values())


def _is_final_selection_empty(evaluation: MethodEvaluation) -> bool:
    return evaluation.tables["final_selection"].empty


def _test_signal(
    task: Task, held_out: dict[str, Estimate], correction: Recommendation | None
) -> bool | None:
    """Whether the 95% interval is above the chance level; None if there is no interval.

    ``correction`` is given if the pipeline was chosen on the ``held_out`` rows.
    """
    chance, estimate = task.chance_level, held_out[task.chance_level.metric]
    if not estimate.value > chance.value:
        return False
    lower = estimate.interval[0]
    if correction is not None and chance.metric == task.primary_metric:
        lower = correction.corrected_interval[0]
    elif correction is not None and (uncorrected := held_out[task.primary_metric].value):
        # 1 - R2 is proportional to the square of the RMSE, which is the metric that is corrected.
        lower = 1 - (1 - lower) * (correction.corrected_value / uncorrected) ** 2
    return None if np.isnan(lower) else bool(lower > chance.value)


def _format_note(plan: ResamplingPlan, recommended: Candidate) -> str:
    notes = [recommended.estimate.note]
    if plan.kind == "holdout":
        notes.append("chosen and corrected on the inner folds of the training rows")
    if recommended.is_empty:
        notes.append("no variables: no candidate with variables was better than the null model")
    if not recommended.estimate.plan.resample_count:
        notes.append("no corrected estimate without the bootstrap")
    return join_notes(*notes)

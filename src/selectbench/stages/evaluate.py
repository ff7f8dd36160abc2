"""The evaluate stage: the results of one method that depend on no other method."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, product
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from selectbench.cohort.model import Cohort, Patients
from selectbench.config.preprocess import PreprocessConfig
from selectbench.evaluation.bootstrap import Z_95
from selectbench.evaluation.class_tables import tabulate_classes
from selectbench.evaluation.cohort_splits import CohortSplits, gather_splits
from selectbench.evaluation.curves import tabulate_calibration, tabulate_mean_curves
from selectbench.evaluation.estimates import (
    Estimate,
    add_out_of_bag,
    aggregate_delong_terms,
    estimate_metrics,
    estimate_primary_metric,
    make_estimate_row,
)
from selectbench.evaluation.results import MethodEvaluation, PipelineEvaluation
from selectbench.evaluation.scorer_registry import make_scorer
from selectbench.evaluation.subsets import iter_site_rows, iter_subgroup_rows
from selectbench.layout import METRICS
from selectbench.records import (
    INNER_COHORT,
    TEST_COHORT,
    FitRecord,
    ResamplingPlan,
    Split,
    SplitSelection,
)
from selectbench.stages.selection_quality import evaluate_selections
from selectbench.tables import join_notes, stack_table

# The kinds of split in which one repeat holds out every row once.
_PARTITIONING_KINDS = ("kfold", "given", "site")


def evaluate_method(
    cohort: Cohort,
    plan: ResamplingPlan,
    selections: Sequence[SplitSelection],
    fits: Sequence[FitRecord],
    preprocess: PreprocessConfig,
    resample_count: int,
    seed: int,
    within_sites: bool = False,
) -> MethodEvaluation:
    """Score one method's fits and selections.

    Parameters
    ----------
    resample_count : the number of bootstrap resamples.
    seed : the study's seed. Methods share resamples only if they get the same one.
    within_sites : whether discrimination compares only patients of the same site.
    """
    selections_by_split = {selection.split: selection for selection in selections}
    ranking_cohort = INNER_COHORT if plan.kind == "holdout" else TEST_COHORT
    parts, pipelines, ranking_estimates = defaultdict(list), {}, {}
    settings = resample_count, seed, within_sites
    # With one thread, rounding does not depend on the number of cores.
    with threadpool_limits(1):
        tables = evaluate_selections(cohort, plan, selections_by_split, preprocess, seed)
        for model in dict.fromkeys(fit.model for fit in fits):
            model_fits = {fit.split: fit for fit in fits if fit.model == model}
            for cohort_name in (TEST_COHORT, *cohort.external):
                data = gather_splits(cohort_name, cohort, plan, model_fits, *settings)
                pipelines[model, cohort_name], cohort_tables = _evaluate_pipeline(data, cohort.main)
                if cohort_name == TEST_COHORT and plan.kind in _PARTITIONING_KINDS:
                    cohort_tables["repeat_performance"] = pd.DataFrame(_iter_repeat_rows(data))
                for name, table in cohort_tables.items():
                    parts[name].append(table.assign(model=model, cohort=cohort_name))
            data = gather_splits(ranking_cohort, cohort, plan, model_fits, *settings)
            ranking_estimates[model] = _estimate_for_ranking(
                data, pipelines.get((model, ranking_cohort))
            )
    tables |= {name: stack_table(name, frames, without="method") for name, frames in parts.items()}
    tables |= _tabulate_fits(plan, selections_by_split, fits)
    stability = tables["stability"].set_index("metric")["estimate"]
    return MethodEvaluation(
        tables, pipelines, ranking_estimates, stability["size"], stability["nogueira"]
    )


def _estimate_for_ranking(data: CohortSplits, pipeline: PipelineEvaluation | None) -> Estimate:
    """Return the primary metric with ``out_of_bag``. ``pipeline`` is reused if it is given."""
    scorers = [make_scorer(held_out) for held_out in data.held_out]
    if pipeline is None:
        return add_out_of_bag(estimate_primary_metric(scorers, data.bootstrap_plan), scorers)
    return add_out_of_bag(pipeline.estimates[scorers[0].task.primary_metric], scorers)


def _evaluate_pipeline(
    data: CohortSplits, main_patients: Patients
) -> tuple[PipelineEvaluation, dict[str, pd.DataFrame]]:
    """Return the evaluation of ``data``, and its tables without their key columns."""
    scorers = [make_scorer(held_out) for held_out in data.held_out]
    estimates = estimate_metrics(scorers, data.bootstrap_plan)
    tables = tabulate_mean_curves(
        scorer.compute_curves(main_patients.outcome.take(split.train))
        for split, scorer in zip(data.splits, scorers, strict=True)
    )
    # Calibration and levels count each row once, by the first split that held it out.
    pooled = data.concatenate(range(len(scorers))).take(data.first_index)
    z = Z_95 * data.bootstrap_plan.standard_error_factor
    tables["calibration"] = tabulate_calibration(pooled, z)
    tables["performance"] = pd.DataFrame(_iter_performance_rows(data, estimates)).assign(
        task=scorers[0].task.name
    )
    tables["site_performance"] = pd.DataFrame(iter_site_rows(data))
    tables["subgroup_performance"] = pd.DataFrame(iter_subgroup_rows(data))
    if data.cohort_name == TEST_COHORT:
        tables["split_performance"] = pd.DataFrame(_iter_split_rows(data.splits, estimates))
    tables |= tabulate_classes(data, pooled, z)
    # Each split has its own threshold or cut points, which ``pooled`` does not keep.
    levels = np.concatenate([scorer.prediction.levels for scorer in scorers])[data.first_index]
    evaluation = PipelineEvaluation(
        estimates,
        aggregate_delong_terms(scorers, data.bootstrap_plan),
        {
            split.name: (rows, scorer.prediction_columns)
            for split, rows, scorer in zip(data.splits, data.rows, scorers, strict=True)
        },
        pooled.patient_index,
        levels.astype(np.int16),
        max(scorer.prediction.level_count for scorer in scorers),
    )
    return evaluation, tables


def _iter_performance_rows(
    data: CohortSplits, estimates: Mapping[str, Estimate]
) -> Iterator[dict[str, Any]]:
    horizon, note = data.held_out[0].prediction.horizon, ""
    if data.is_truncated:
        note = f"at time {horizon:.4g}, as follow-up ends before the study's horizon"
    for metric, estimate in estimates.items():
        if METRICS[metric].is_at_horizon:
            yield make_estimate_row(estimate, note) | {"horizon": horizon}
        else:
            yield make_estimate_row(estimate) | {"horizon": np.nan}


def _iter_split_rows(
    splits: Sequence[Split], estimates: Mapping[str, Estimate]
) -> Iterator[dict[str, Any]]:
    for index, split in enumerate(splits):
        for metric, estimate in estimates.items():
            value = estimate.split_values[index]
            yield {"split": split.name, "site": split.site, "metric": metric, "estimate": value}


def _iter_repeat_rows(data: CohortSplits) -> Iterator[dict[str, Any]]:
    """Yield the primary metric of each repeat's predictions, pooled over its folds."""
    for repeat, group in groupby(enumerate(data.splits), lambda item: item[1].repeat):
        scorer = make_scorer(data.concatenate([index for index, _ in group]))
        (estimate,) = scorer.compute_primary_metric(scorer.unit_weights)
        yield {"repeat": repeat, "metric": scorer.task.primary_metric, "estimate": estimate}


def _tabulate_fits(
    plan: ResamplingPlan, selections: Mapping[str, SplitSelection], fits: Sequence[FitRecord]
) -> dict[str, pd.DataFrame]:
    fits_by_key = {(fit.model, fit.split): fit for fit in fits}
    split_names = [split.name for split in plan.splits if split.name in selections]
    fit_rows, tuning_rows = [], []
    for model, split in product(dict.fromkeys(fit.model for fit in fits), split_names):
        # A final split with no rows to predict has no fit, but its selection is reported.
        fit = fits_by_key.get((model, split), FitRecord(model, split, ()))
        selection, key = selections[split].outer, {"model": model, "split": split}
        fit_rows.append(
            {
                **key,
                "size": len(selection.variables),
                "converged": bool(selection.converged and fit.converged),
                "kkt": np.nan if selection.kkt is None else selection.kkt,
                "note": join_notes(*selection.notes, *fit.notes),
            }
        )
        tuning_rows += [
            {**key, "setting": name, "value": str(value)} for name, value in fit.settings.items()
        ]
    return {"fits": pd.DataFrame(fit_rows), "tuning": pd.DataFrame(tuning_rows)}

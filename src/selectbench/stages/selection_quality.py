"""The part of the evaluate stage that scores selections, independently of any model."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from selectbench.arrays import Ints, Labels, iter_column_blocks
from selectbench.cohort.model import Cohort
from selectbench.config.preprocess import PreprocessConfig
from selectbench.evaluation.arithmetic import compute_nanmean
from selectbench.evaluation.bootstrap import make_bootstrap_plan
from selectbench.evaluation.redundancy import (
    compute_correlation_matrix,
    compute_mean_correlation,
    compute_vif,
)
from selectbench.evaluation.selection_metrics import (
    MetricValue,
    compute_recovery,
    compute_stability,
    make_selection_matrix,
)
from selectbench.layout import ResamplingUnit
from selectbench.preprocessing.preprocessor import Preprocessor, fit_preprocessor
from selectbench.records import ResamplingPlan, Selection, SplitSelection
from selectbench.seeds import derive_seed
from selectbench.tables import join_notes

_VIF_METRICS = ("mean_vif", "max_vif")
_MAX_VIF_VARIABLES = 3000
_CORRELATION_SAMPLE_SIZE = 1000
_MAX_BLOCK_CELLS = 1 << 22


def evaluate_selections(
    cohort: Cohort,
    plan: ResamplingPlan,
    selections: Mapping[str, SplitSelection],
    preprocess: PreprocessConfig,
    seed: int,
) -> dict[str, pd.DataFrame]:
    """Return one method's rows of the selection tables. ``selections`` is keyed by split name."""
    outer = {split.name: selections[split.name].outer for split in plan.outer}
    selection_parts = [
        _tabulate_selection(cohort, selection).assign(split=split_name)
        for split_name, selection in outer.items()
    ]
    final_table = pd.DataFrame()
    if plan.final.name in selections:
        final_table = _tabulate_selection(cohort, selections[plan.final.name].outer)
    split_redundancy = [
        _measure_redundancy(cohort, split.train, outer[split.name].variables, preprocess, seed)
        for split in plan.outer
    ]
    return _tabulate_stability(cohort, plan, selections) | {
        "selection": pd.concat(selection_parts, ignore_index=True),
        "final_selection": final_table,
        "group_counts": pd.DataFrame(_iter_group_count_rows(cohort, outer)),
        "redundancy": pd.DataFrame(_iter_mean_rows(split_redundancy)),
        "recovery": pd.DataFrame(_iter_recovery_rows(cohort, plan, outer)),
    }


def _get_groups(cohort: Cohort, variables: Sequence[str] | pd.Index) -> Labels:
    return np.array([cohort.groups.get(name, "") for name in variables], object)


def _tabulate_selection(cohort: Cohort, selection: Selection) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "variable": np.array(selection.variables, object),
            "rank": np.arange(len(selection.variables)) + 1,
            "score": np.array(selection.scores, float),
            "group": _get_groups(cohort, selection.variables),
        }
    )


def _iter_group_count_rows(
    cohort: Cohort, selections: Mapping[str, Selection]
) -> Iterator[dict[str, Any]]:
    if not cohort.groups:
        return
    groups = dict.fromkeys(cohort.groups.values())
    groups |= dict.fromkeys(_get_groups(cohort, cohort.main.predictors.columns))
    for split, selection in selections.items():
        counts = Counter(_get_groups(cohort, selection.variables))
        yield from ({"split": split, "group": group, "selected": counts[group]} for group in groups)


def _tabulate_stability(
    cohort: Cohort, plan: ResamplingPlan, selections: Mapping[str, SplitSelection]
) -> dict[str, pd.DataFrame]:
    """Return the ``stability`` and ``frequency`` tables."""
    compared: Sequence[Selection] = [selections[split.name].outer for split in plan.outer]
    over = ResamplingUnit.OUTER_SPLITS
    rows = [
        ("size", float(np.mean([len(selection.variables) for selection in compared])), over, "")
    ]
    if plan.kind == "holdout" and (fold_selections := selections[plan.final.name].folds):
        compared, over = fold_selections, ResamplingUnit.INNER_FOLDS
    variables, is_selected = make_selection_matrix([selection.variables for selection in compared])
    metrics = compute_stability(is_selected, max(selection.candidates for selection in compared))
    if cohort.truth is not None and len(set(cohort.truth.variables)) > 1:
        undefined = MetricValue(np.nan, "the true variables differ between replicates")
        metrics = dict.fromkeys(metrics, undefined)
    rows += [(metric, value, over, note) for metric, (value, note) in metrics.items()]
    frequency = pd.DataFrame(
        {
            "variable": variables,
            "group": _get_groups(cohort, variables),
            "frequency": is_selected.mean(axis=0),
        }
    )
    return {
        "stability": pd.DataFrame(rows, columns=["metric", "estimate", "over", "note"]),
        "frequency": frequency.sort_values("frequency", ascending=False, kind="stable"),
    }


def _iter_recovery_rows(
    cohort: Cohort, plan: ResamplingPlan, selections: Mapping[str, Selection]
) -> Iterator[dict[str, Any]]:
    if (truth := cohort.truth) is None:
        return
    split_recovery = pd.DataFrame(
        compute_recovery(
            selections[split.name].variables,
            truth.variables[truth.replicate[split.train[0]]],
            cohort.main.predictors.shape[1],
        )
        for split in plan.outer
    )
    bootstrap_plan = make_bootstrap_plan(plan.kind, plan.outer, resample_count=0, seed=0)
    for metric, column in split_recovery.items():
        values, se, margin = column.to_numpy(), np.nan, np.nan
        if bootstrap_plan.has_independent_splits:
            se, _ = bootstrap_plan.compute_split_standard_error(values)
            margin = bootstrap_plan.compute_split_margin(values)
        mean = float(compute_nanmean(values))
        lower, upper = np.clip([mean - margin, mean + margin], 0, 1)
        yield {"metric": metric, "estimate": mean, "se": se, "lower": lower, "upper": upper}


def _iter_mean_rows(split_metrics: list[dict[str, MetricValue]]) -> Iterator[dict[str, Any]]:
    """Yield each metric's mean over splits, with the number of splits that have each note."""
    for metric in split_metrics[0]:
        values, split_notes = zip(*(metrics[metric] for metrics in split_metrics), strict=True)
        notes = [
            note if count == len(values) else f"{note} in {count} of {len(values)} splits"
            for note, count in Counter(filter(None, split_notes)).items()
        ]
        mean = float(compute_nanmean(values))
        yield {"metric": metric, "estimate": mean, "note": join_notes(*notes)}


def _measure_redundancy(
    cohort: Cohort, rows: Ints, variables: Sequence[str], preprocess: PreprocessConfig, seed: int
) -> dict[str, MetricValue]:
    """Return the metrics of the ``redundancy`` table for ``variables`` in the training ``rows``."""
    if not variables:
        sources = [f"variability:{source.name}" for source in cohort.variability]
        undefined = MetricValue(np.nan, "nothing is selected")
        return dict.fromkeys([*_VIF_METRICS, "mean_correlation", *sources], undefined)
    indices = np.sort(cohort.main.predictors.columns.get_indexer(pd.Index(variables)))
    variability = _measure_mean_variability(cohort, rows, indices, preprocess, seed)
    metrics, note = _get_vif_from_shape(len(rows), len(indices)), ""
    if metrics and len(indices) > _CORRELATION_SAMPLE_SIZE:
        rng = np.random.default_rng(derive_seed(seed, "correlation"))
        indices = np.sort(rng.choice(indices, _CORRELATION_SAMPLE_SIZE, replace=False))
        note = f"from a random {_CORRELATION_SAMPLE_SIZE:,} of the variables"
    blocks = [
        (preprocessor.encoder.variable, preprocessor.transform(table))
        for preprocessor, table in _iter_block_preprocessors(cohort, rows, indices, preprocess)
    ]
    variable_index, _ = pd.factorize(np.concatenate([names for names, _ in blocks]))
    correlation = compute_correlation_matrix([X for _, X in blocks])
    if not metrics:
        vif = compute_vif(correlation, variable_index)
        vif_note = "exact collinearity" if np.isinf(vif).any() else ""
        metrics["mean_vif"] = MetricValue(vif.mean(), vif_note)
        metrics["max_vif"] = MetricValue(vif.max(), vif_note)
    mean = compute_mean_correlation(correlation, variable_index)
    metrics["mean_correlation"] = MetricValue(mean, "only one variable" if np.isnan(mean) else note)
    return metrics | variability


def _get_vif_from_shape(row_count: int, variable_count: int) -> dict[str, MetricValue]:
    """Return the VIF metrics if the shape rules out inverting the correlation matrix, else {}."""
    if variable_count >= row_count:
        value = MetricValue(np.inf, "exact collinearity (no more rows than variables)")
    elif variable_count > _MAX_VIF_VARIABLES:
        value = MetricValue(np.nan, f"not computed above {_MAX_VIF_VARIABLES:,} variables")
    else:
        return {}
    return dict.fromkeys(_VIF_METRICS, value)


def _measure_mean_variability(
    cohort: Cohort, rows: Ints, indices: Ints, preprocess: PreprocessConfig, seed: int
) -> dict[str, MetricValue]:
    """Return each source's mean over the variables at ``indices``, from the selectors' scores."""
    if not cohort.variability:
        return {}
    from selectbench.variability.split_scores import measure_variability

    blocks = []
    for preprocessor, _ in _iter_block_preprocessors(cohort, rows, indices, preprocess):
        encoder = preprocessor.encoder
        sources, _ = measure_variability(cohort, rows, encoder, seed)
        scores = {source.name: source.values for source in sources}
        blocks.append(pd.DataFrame(scores, index=encoder.variable))
    means = pd.concat(blocks).groupby(level=0).mean().mean()
    return {f"variability:{name}": MetricValue(mean) for name, mean in means.items()}


def _iter_block_preprocessors(
    cohort: Cohort, rows: Ints, indices: Ints, preprocess: PreprocessConfig
) -> Iterator[tuple[Preprocessor, pd.DataFrame]]:
    """Yield a fitted preprocessor and its table for each block of the variables at ``indices``.

    Blocks avoid a second copy of a large table.
    """
    predictors = cohort.main.predictors
    for block in iter_column_blocks((len(rows), len(indices)), _MAX_BLOCK_CELLS):
        columns = indices[block]
        # Subset first along the axis that gives the smaller intermediate copy.
        if len(rows) * predictors.shape[1] < len(predictors) * len(columns):
            table = predictors.take(rows).take(columns, axis=1)
        else:
            table = predictors.take(columns, axis=1).take(rows)
        yield fit_preprocessor(table, preprocess, cohort.groups, cohort.keep), table

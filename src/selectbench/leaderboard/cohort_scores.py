"""Every pipeline's result on every cohort of its suite, with the reason for each gap."""

from collections.abc import Mapping

import pandas as pd

from selectbench.config.study import Study
from selectbench.layout import METRICS
from selectbench.records import TEST_COHORT
from selectbench.result_tables import ResultTables, filter_rows

type TablesByStudy = Mapping[str, Mapping[str, pd.DataFrame]]

PIPELINE_KEYS = ["method", "model"]
_VALUE_COLUMNS = ["estimate", "size", "stability", "seconds", "unconverged"]
_COLUMNS = ["suite", "study", *PIPELINE_KEYS, "metric", *_VALUE_COLUMNS, "note"]


def tabulate_cohort_scores(
    studies: Mapping[str, Study], tables: TablesByStudy, timings: pd.DataFrame
) -> pd.DataFrame:
    """Return one row per study and pipeline. A suite with several metrics is divided by metric."""
    scores = {
        name: _score_study(tables[name], filter_rows(timings, study=name))
        for name in studies
        if name in tables and len(tables[name]["performance"])
    }
    parts = []
    for suite in dict.fromkeys(study.suite for study in studies.values() if study.suite):
        members = {name: study for name, study in studies.items() if study.suite == suite}
        metrics = {name: scores[name]["metric"].iloc[0] for name in members if name in scores}
        for metric in dict.fromkeys(metrics.values()) or [""]:
            # A study with no results has no known metric, so it is listed under each.
            group = {name: members[name] for name in members if metrics.get(name, metric) == metric}
            parts.append(_add_missing_rows(group, scores).assign(suite=suite, metric=metric))
    table = pd.concat(parts, ignore_index=True).reindex(columns=_COLUMNS)
    return table.astype(dict.fromkeys(_VALUE_COLUMNS, float))


def _choose_metric(tables: Mapping[str, pd.DataFrame]) -> str:
    """Return the primary metric, or the first without a unit if cohorts' units could differ."""
    metrics = [ResultTables(tables).primary_metric, *tables["performance"]["metric"]]
    return next(metric for metric in metrics if not METRICS[metric].is_on_outcome_scale)


def _score_study(tables: Mapping[str, pd.DataFrame], timings: pd.DataFrame) -> pd.DataFrame:
    rows = filter_rows(tables["performance"], cohort=TEST_COHORT, metric=_choose_metric(tables))
    rows, fits = rows.set_index(PIPELINE_KEYS), tables["fits"]
    methods = rows.index.get_level_values("method")
    stability = tables["stability"].pivot(index="method", columns="metric", values="estimate")
    seconds = timings.groupby("method")["seconds"].sum(min_count=1)
    is_unconverged = ~fits.set_index(PIPELINE_KEYS)["converged"].astype(bool)
    return (
        rows[["metric", "estimate"]]
        .assign(
            size=methods.map(stability["size"]),
            stability=methods.map(stability["nogueira"]),
            seconds=methods.map(seconds / fits.groupby("method")["split"].nunique()),
            unconverged=is_unconverged.groupby(PIPELINE_KEYS).sum(),
            note=("undefined: " + rows["note"]).where(rows["estimate"].isna(), ""),
        )
        .reset_index()
    )


def _add_missing_rows(
    studies: Mapping[str, Study], scores: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    records = {
        (name, row["method"], row["model"]): row
        for name in studies
        if name in scores
        for row in scores[name].to_dict("records")
    }
    pipelines = dict.fromkeys((method, model) for _, method, model in records)
    scored_methods = {method for method, _ in pipelines}
    for study in studies.values():
        labels = [method.label for method in study.methods]
        pipelines |= {(label, ""): None for label in labels if label not in scored_methods}
    return pd.DataFrame(
        {"study": name, "method": method, "model": model}
        | records.get((name, method, model), {"note": _explain_gap(study, method, model)})
        for name, study in studies.items()
        for method, model in pipelines
    )


def _explain_gap(study: Study, method: str, model: str) -> str:
    has_method = method in [config.label for config in study.methods]
    has_model = model in ["", *(config.label for config in study.models)]
    return "no result" if has_method and has_model else "not configured"

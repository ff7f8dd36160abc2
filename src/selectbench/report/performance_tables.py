"""The performance section: each pipeline's metrics, and the differences between methods."""

from typing import Any

import pandas as pd

from selectbench.layout import METRICS
from selectbench.models.registry import get_model_display_name
from selectbench.records import TEST_COHORT
from selectbench.report.description import MIN_DISCLOSED_COUNT
from selectbench.report.display_table import Cell, DisplayTable, Row, make_estimate_cell
from selectbench.report.footnotes import make_footnotes
from selectbench.report.formatting import (
    format_number,
    format_p_value,
    format_series,
    format_significant,
    join_sentences,
)
from selectbench.report.report_data import TEST_NAMES, ReportData, format_cohort, format_pipeline

_THRESHOLD_METRICS = ["sensitivity", "specificity", "accuracy", "f1", "mcc", "net_benefit"]
_SUBGROUP_METRICS = ["brier", "calibration_slope", "calibration_intercept", "r2"]
_MAX_EXPANDED_SITES = 25


def build_performance_tables(results: ReportData) -> list[DisplayTable]:
    tables = [_tabulate_recommendation(results)] if results.pipeline_count > 1 else []
    for cohort in (TEST_COHORT, *results.description.external):
        tables.append(tabulate_performance(results, cohort))
        if results.task.uses_threshold:
            tables.append(_tabulate_classification(results, cohort))
        tables.append(_tabulate_differences(results, cohort))
    return [
        *tables,
        _tabulate_classes(results),
        _tabulate_sites(results),
        _tabulate_subgroups(results),
        _tabulate_group_tests(results, "logrank", "Log-rank tests between risk groups"),
        _tabulate_group_tests(results, "gray_test", "Gray's tests between risk groups"),
    ]


def _format_model_cell(results: ReportData, row: Any) -> str:
    """Return ``row.model``, or "" if the study has one model, so that the column is dropped."""
    return row.model if len(results.study.models) > 1 else ""


def _format_cohort_cell(results: ReportData, row: Any) -> str:
    """Return the name of ``row.cohort``, or "" if the study has no external cohort."""
    name = "held out" if row.cohort == TEST_COHORT else row.cohort
    return name if results.description.external else ""


def _mask_recommended(results: ReportData, rows: pd.DataFrame) -> list[bool]:
    recommended = results.recommended_row
    return ((rows["method"] == recommended.method) & (rows["model"] == recommended.model)).tolist()


def _tabulate_recommendation(results: ReportData) -> DisplayTable:
    pipelines = results["recommendation"].sort_values(
        "estimate", ascending=METRICS[results.primary_metric].better < 0, kind="stable"
    )
    rows: list[Row] = [
        [
            row.method,
            _format_model_cell(results, row),
            Cell(results.format_primary(row.estimate)),
            Cell(format_number(row.size, 1)),
            Cell(format_number(row.stability, 2)),
            ("best" if row.best else "tied" if row.tied else "")
            + (", chosen" if row.recommended else ""),
        ]
        for row in pipelines.itertuples()
    ]
    source = "the inner folds of the training rows" if results.is_holdout else "held-out patients"
    notes = [
        f"{results.primary_label} in {source}; mean number of variables; Nogueira's stability. "
        f"Tied: within {results.margin_phrase} of the best candidate. The smallest, then "
        "most stable, of those is chosen, and is in bold in every table.",
        *make_footnotes(pipelines),
    ]
    header = ["Method", "Model", results.primary_label, "Variables", "Stability", "Standing"]
    return DisplayTable.from_rows(
        "The choice of a pipeline", header, rows, notes, _mask_recommended(results, pipelines)
    )


def tabulate_performance(results: ReportData, cohort: str) -> DisplayTable:
    """Show each pipeline's metrics in ``cohort``, except those that depend on a threshold."""
    scores = results.get_rows("performance", cohort=cohort)
    if results.task.uses_threshold:
        scores = scores[~scores["metric"].isin(_THRESHOLD_METRICS)]
    title = f"Performance in {format_cohort(cohort)}"
    return _tabulate_scores(results, scores, title, is_collapsed=False)


def _tabulate_classification(results: ReportData, cohort: str) -> DisplayTable:
    scores = results.get_rows("performance", cohort=cohort)
    scores = scores[scores["metric"].isin(_THRESHOLD_METRICS)]
    threshold = results.study.threshold
    phrase = f"a risk of {threshold:g}" if isinstance(threshold, float) else "each fit's threshold"
    title = f"Classification at {phrase}, in {format_cohort(cohort)}"
    return _tabulate_scores(results, scores, title, is_collapsed=True)


def _tabulate_scores(
    results: ReportData, scores: pd.DataFrame, title: str, is_collapsed: bool
) -> DisplayTable:
    cells = {
        (row.method, row.model, row.metric): make_estimate_cell(results.make_estimate(row))
        for row in scores.itertuples()
    }
    metrics, pipelines = scores["metric"].unique(), scores.drop_duplicates(["method", "model"])
    rows: list[Row] = [
        [
            row.method,
            _format_model_cell(results, row),
            *(cells.get((row.method, row.model, metric), "") for metric in metrics),
        ]
        for row in pipelines.itertuples()
    ]
    legend = join_sentences(
        "Estimates with 95% intervals." if scores["lower"].notna().any() else "",
        "No row is corrected for the choice of a winner."
        if results.has_selection_bias and (scores["cohort"] == TEST_COHORT).all()
        else "",
        _describe_horizons(scores.dropna(subset="horizon")),
    )
    header = ["Method", "Model", *(METRICS[metric].label for metric in metrics)]
    notes = [legend, *make_footnotes(scores)]
    highlight_mask = _mask_recommended(results, pipelines)
    return DisplayTable.from_rows(title, header, rows, notes, highlight_mask, is_collapsed)


def _describe_horizons(scores: pd.DataFrame) -> str:
    if scores.empty:
        return ""
    metrics = format_series(METRICS[metric].sentence_label for metric in scores["metric"].unique())
    horizons = format_series(dict.fromkeys(map(format_significant, scores["horizon"])))
    return f"For {metrics}, the horizon is {horizons}, in the data's unit of time."


def _tabulate_differences(results: ReportData, cohort: str) -> DisplayTable:
    pairs, method = results.get_differences_from_recommended(cohort), results.recommended_row.method
    rows: list[Row] = [
        [
            row.method,
            make_estimate_cell(results.make_estimate(row, "difference")),
            Cell(format_p_value(row.p)),
            Cell(format_p_value(row.p_holm)),
        ]
        for row in pairs.itertuples()
    ]
    sign = "negative" if METRICS[results.primary_metric].better > 0 else "positive"
    notes = [
        f"A {sign} difference favours {method}. Test: {TEST_NAMES.get(results.main_test or '')}, "
        f"with {get_model_display_name(results.compared_model)}. Holm's adjustment is over all "
        "pairs of methods, which the workbook lists; the 95% intervals are not adjusted.",
        *make_footnotes(pairs),
    ]
    title = (
        f"{results.primary_label} of each other method minus that of {method}, "
        f"in {format_cohort(cohort)}"
    )
    header = ["Method", "Difference", "p", "Holm p"]
    return DisplayTable.from_rows(title, header, rows, notes, is_collapsed=cohort != TEST_COHORT)


def _make_estimate_rows(results: ReportData, scores: pd.DataFrame, label_column: str) -> list[Row]:
    return [
        [
            getattr(row, label_column),
            _format_cohort_cell(results, row),
            Cell(format_number(row.n, 0)),
            make_estimate_cell(results.make_estimate(row)),
        ]
        for row in scores.itertuples()
    ]


def _tabulate_sites(results: ReportData) -> DisplayTable:
    sites = results.get_recommended_rows("site_performance")
    rows = _make_estimate_rows(results, sites, "site")
    return DisplayTable.from_rows(
        f"Performance by site of {format_pipeline(results.recommended_row)}",
        ["Site", "Cohort", "Patients", results.primary_label],
        rows,
        make_footnotes(sites, "site"),
        is_collapsed=len(rows) > _MAX_EXPANDED_SITES,
    )


def _tabulate_subgroups(results: ReportData) -> DisplayTable:
    scores = results.get_recommended_rows("subgroup_performance")
    is_shown = scores["metric"].isin([results.primary_metric, *_SUBGROUP_METRICS])
    scores = scores[is_shown & (scores["n"] >= MIN_DISCLOSED_COUNT)]
    metrics, rows = scores["metric"].unique(), list[Row]()
    for _, level_scores in scores.groupby(["cohort", "variable", "level"], sort=False):
        by_metric = {row.metric: row for row in level_scores.itertuples()}
        first = by_metric[results.primary_metric]
        cells = [make_estimate_cell(results.make_estimate(by_metric[name])) for name in metrics]
        size = Cell(format_number(first.n, 0))
        rows.append(
            [first.variable, first.level, _format_cohort_cell(results, first), size, *cells]
        )
    note = (
        f"Subgroups of fewer than {MIN_DISCLOSED_COUNT} patients are left out. Discrimination is "
        "lower in a subgroup whose patients are more alike, even if the model is right for them."
    )
    return DisplayTable.from_rows(
        f"Performance by subgroup of {format_pipeline(results.recommended_row)}",
        ["Variable", "Level", "Cohort", "Patients", *(METRICS[name].label for name in metrics)],
        rows,
        [note, *make_footnotes(scores, "level")],
    )


def _tabulate_classes(results: ReportData) -> DisplayTable:
    classes = results.get_recommended_rows("class_performance")
    rows = _make_estimate_rows(results, classes, "class_label")
    return DisplayTable.from_rows(
        f"Performance by class of {format_pipeline(results.recommended_row)}",
        ["Class", "Cohort", "Patients", results.primary_label],
        rows,
        ["Each class against the others.", *make_footnotes(classes, "class_label")],
    )


def _tabulate_group_tests(results: ReportData, name: str, title: str) -> DisplayTable:
    tests = results[name]
    rows: list[Row] = [
        [
            row.method,
            _format_model_cell(results, row),
            _format_cohort_cell(results, row),
            Cell(format_number(row.statistic, 1)),
            Cell(format_number(row.df, 0)),
            Cell(format_p_value(row.p)),
        ]
        for row in tests.itertuples()
    ]
    return DisplayTable.from_rows(
        title,
        ["Method", "Model", "Cohort", "Chi-squared", "df", "p"],
        rows,
        ["Groups are cut at the tertiles of the training rows' risks.", *make_footnotes(tests)],
        _mask_recommended(results, tests),
        is_collapsed=True,
    )

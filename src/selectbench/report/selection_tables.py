"""The selection section: the selected variables, their stability, and the final model."""

import math
from typing import NamedTuple

import pandas as pd

from selectbench.report.display_table import Cell, DisplayTable, Row, make_estimate_cell
from selectbench.report.footnotes import make_footnotes
from selectbench.report.formatting import (
    Estimate,
    count_decimals,
    format_count,
    format_number,
    format_percent,
    format_series,
    format_significant,
    join_sentences,
)
from selectbench.report.report_data import ReportData


class _ColumnFormat(NamedTuple):
    label: str
    decimals: int


_MAX_ROWS = 60
_MAX_EXPANDED_ROWS = 25
_QUALITY_COLUMNS = {
    "size": _ColumnFormat("Variables", 1),
    "nogueira": _ColumnFormat("Nogueira", 2),
    "jaccard": _ColumnFormat("Jaccard", 2),
    "asm": _ColumnFormat("ASM", 2),
    "mean_vif": _ColumnFormat("Mean VIF", 2),
    "max_vif": _ColumnFormat("Largest VIF", 2),
    "mean_correlation": _ColumnFormat("Mean |r|", 2),
    "mean_abs_shap": _ColumnFormat("Mean |SHAP|", 3),
}
_VARIABILITY_PREFIX = "variability:"
_RECOVERY_LABELS = {"sensitivity": "Sensitivity", "fdr": "FDR", "f1": "F1", "accuracy": "Accuracy"}


def build_selection_tables(results: ReportData) -> list[DisplayTable]:
    return [
        _tabulate_selected_variables(results),
        _tabulate_effects(results),
        _tabulate_selection_quality(results),
        _tabulate_recovery(results),
        _tabulate_selections_by_method(results),
        _tabulate_settings(results),
        _tabulate_fit_notes(results),
    ]


def get_disclosed_coefficients(results: ReportData) -> pd.DataFrame:
    """Return the final model's coefficients, without the rows that name a rare level."""
    coefficients = results.coefficients
    level_counts = results.description.characteristics.level_counts
    is_disclosed = [
        not row.level
        or {row.level, row.reference} <= set(level_counts[row.variable].disclosed_levels)
        for row in coefficients.itertuples()
    ]
    return coefficients[pd.Series(is_disclosed, coefficients.index, bool)]


def _format_truncation_note(row_count: int, path: str) -> str:
    if row_count <= _MAX_ROWS:
        return ""
    return f"The first {_MAX_ROWS} of {row_count:,} rows; {path} has all."


def _mask_recommended(results: ReportData, methods: list[str]) -> list[bool]:
    return [method == results.recommended_row.method for method in methods]


def _tabulate_selected_variables(results: ReportData) -> DisplayTable:
    selection = results.get_recommended_rows("final_selection").sort_values("rank")
    frequency = results.selection_frequency
    rows: list[Row] = [
        [
            row.variable,
            row.group,
            Cell(f"{row.rank}"),
            Cell(format_percent(frequency[row.variable])) if frequency else "",
        ]
        for row in selection.head(_MAX_ROWS).itertuples()
    ]
    resamples = results.resamples_phrase
    notes = [
        f"Frequency is the share of the {resamples} in which the variable was selected."
        if frequency
        else "",
        "A selected variable helps to predict the outcome; it need not cause it.",
        _format_truncation_note(len(selection), "tables/final_selection.tsv"),
    ]
    return DisplayTable.from_rows(
        f"The variables selected by {results.recommended_row.method}",
        ["Variable", "Group", "Rank", "Frequency"],
        rows,
        notes,
        is_collapsed=len(rows) > _MAX_EXPANDED_ROWS,
    )


def _make_effect_cell(estimate: float, lower: float, upper: float) -> Cell:
    # max() ignores a NaN that is not its first argument, so missing bounds have no effect.
    distance_from_one = max(abs(value - 1) for value in (estimate, lower, upper))
    if 0 < distance_from_one < 0.1:  # Three significant digits would round 1.0004 to 1.00.
        decimals = min(count_decimals(distance_from_one, 2), 8)
        return make_estimate_cell(Estimate(estimate, lower, upper, decimals))
    interval = f"{format_significant(lower)} to {format_significant(upper)}"
    return Cell(format_significant(estimate), "" if math.isnan(lower + upper) else interval)


def _format_contrasts(effects: pd.DataFrame) -> list[str]:
    """Name each row's linear predictor, or return "" for each row if the model has only one."""
    if "class" in effects:
        return (effects["class"] + " against " + effects["reference_class"]).tolist()
    return list(effects.get("cause", [""] * len(effects)))


def _tabulate_effects(results: ReportData) -> DisplayTable:
    ranks = {name: rank for rank, name in enumerate(results.selected_variables)}
    effects = get_disclosed_coefficients(results).sort_values(
        "variable", key=lambda names: names.map(ranks), kind="stable"
    )
    withheld_count, shown = len(results.coefficients) - len(effects), effects.head(_MAX_ROWS)
    rows: list[Row] = [
        [
            row.variable,
            f"{row.level} against {row.reference}" if row.level else "",
            contrast,
            _make_effect_cell(row.estimate, row.lower, row.upper),
        ]
        for row, contrast in zip(shown.itertuples(), _format_contrasts(shown), strict=True)
    ]
    path = "model/coefficients.tsv"
    notes = [
        join_sentences(
            "With 95% intervals." if effects["lower"].notna().any() else "",
            "Effects of numeric variables are per unit.",
        ),
        *make_footnotes(shown, "variable"),
        f"Left out, but in {path}: {format_count(withheld_count, 'effect')} of rare levels."
        if withheld_count
        else "",
        _format_truncation_note(len(effects), path),
    ]
    return DisplayTable.from_rows(
        "Post-selection effects in the final model",
        ["Variable", "Level", "Outcome", next(iter(effects["effect"]), "").capitalize()],
        rows,
        notes,
        is_collapsed=len(rows) > _MAX_EXPANDED_ROWS,
    )


def _tabulate_selection_quality(results: ReportData) -> DisplayTable:
    records = [row for name in ("stability", "redundancy") for row in results[name].itertuples()]
    estimates = {(row.method, row.metric): row.estimate for row in records}
    defined_metrics = dict.fromkeys(row.metric for row in records if not math.isnan(row.estimate))
    columns = {
        metric: column for metric, column in _QUALITY_COLUMNS.items() if metric in defined_metrics
    } | {
        metric: _ColumnFormat(f"Variability ({metric.removeprefix(_VARIABILITY_PREFIX)})", 3)
        for metric in defined_metrics
        if metric.startswith(_VARIABILITY_PREFIX)
    }
    methods = [method.label for method in results.study.methods]
    rows: list[Row] = [
        [
            method,
            *(
                Cell(format_number(estimates.get((method, metric), math.nan), column.decimals))
                for metric, column in columns.items()
            ),
        ]
        for method in methods
    ]
    note_rows = [
        (row.method, columns[row.metric].label, row.note)
        for row in records
        if row.metric in columns
    ]
    notes = [
        "Nogueira's index, the Jaccard index and the adjusted stability measure (ASM) compare the "
        f"selections of the {results.resamples_phrase}; higher is more stable. Variance inflation "
        "(VIF, ∞ for exact collinearity) and correlation (r) are among the selected variables.",
        *make_footnotes(pd.DataFrame(note_rows, columns=["method", "metric", "note"])),
    ]
    header = ["Method", *(column.label for column in columns.values())]
    title = "Size, stability and redundancy of the selections"
    return DisplayTable.from_rows(title, header, rows, notes, _mask_recommended(results, methods))


def _tabulate_recovery(results: ReportData) -> DisplayTable:
    recovery = results["recovery"]
    cells = {
        (row.method, row.metric): make_estimate_cell(results.make_estimate(row))
        for row in recovery.itertuples()
    }
    methods = recovery["method"].unique().tolist()
    return DisplayTable.from_rows(
        "Recovery of the simulation's true variables",
        ["Method", *_RECOVERY_LABELS.values()],
        [[method, *(cells[method, metric] for metric in _RECOVERY_LABELS)] for method in methods],
        ["Means over the splits. FDR is the share of the selected variables that are false."],
        _mask_recommended(results, methods),
    )


def _tabulate_selections_by_method(results: ReportData) -> DisplayTable:
    methods = [method.label for method in results.study.methods]
    rows: list[Row] = []
    for method in methods:
        names = results.get_rows("final_selection", method=method).sort_values("rank")["variable"]
        rows.append([method, Cell(f"{len(names):,}"), format_series(names, 10) or "none"])
    return DisplayTable.from_rows(
        f"Each method's selection from {results.development_phrase}",
        ["Method", "Size", "Variables"],
        rows,
        highlight_mask=_mask_recommended(results, methods),
        is_collapsed=True,
    )


def _tabulate_settings(results: ReportData) -> DisplayTable:
    settings = results.get_recommended_rows("tuning", split=results.final_split)
    rows: list[Row] = [[row.setting, row.value] for row in settings.itertuples()]
    title = "Settings of the final model"
    return DisplayTable.from_rows(title, ["Setting", "Value"], rows, is_collapsed=True)


def _tabulate_fit_notes(results: ReportData) -> DisplayTable:
    fits = results["fits"]
    notes = fits.assign(note=fits["note"].str.split("; ")).explode("note") if len(fits) else fits
    failures = results.get_rows("fits", converged=False).assign(note="did not converge")
    all_notes = pd.concat([failures, notes[notes["note"] != ""]])
    split_counts = all_notes.groupby(["method", "note"], sort=False)["split"].nunique()
    rows: list[Row] = [
        [method, note, Cell(f"{count:,}")] for (method, note), count in split_counts.items()
    ]
    return DisplayTable.from_rows(
        "Notes from the fits",
        ["Method", "Note", "Splits"],
        rows[:_MAX_ROWS],
        [_format_truncation_note(len(rows), "tables/fits.tsv")],
        is_collapsed=True,
    )

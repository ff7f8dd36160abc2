"""Estimates with intervals, one row per method."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from selectbench.figures.canvas import (
    ROW_HEIGHT,
    Canvas,
    CaptionedFigure,
    annotate_empty_axes,
    compute_limits,
)
from selectbench.figures.figure_data import (
    FigureData,
    describe_intervals,
    format_cohort_label,
    format_panel_title,
    split_table,
)
from selectbench.figures.style import REFERENCE_LINE, ArtistKwargs
from selectbench.figures.text_layout import (
    SMALL_FONT_SIZE,
    format_label,
    get_metric_label,
    measure_width,
)
from selectbench.result_tables import filter_rows
from selectbench.tables import add_reversed_comparisons

_MAX_SITES = 16
_ESTIMATE_COLUMNS = ["estimate", "lower", "upper"]

# The tests that give an interval, in order of preference.
_TEST_LABELS = {
    "bootstrap": "bootstrap",
    "paired_t": "paired t",
    "corrected_t": "corrected t",
    "delong": "DeLong",
}


def plot_performance(data: FigureData) -> CaptionedFigure | None:
    table = data.get_rows("performance", metric=data.primary_metric)
    if table.empty:
        return None
    canvas = _draw_annotated_forest_plot(data, table)
    canvas.set_axis_labels(data.metric_label)
    return CaptionedFigure(
        canvas,
        f"{data.metric_label} of each method's variables, by model and cohort, on patients that "
        f"neither the selection nor the model saw; {data.direction_phrase}."
        f"{data.within_sites_note} {describe_intervals(table)} "
        "Methods are scored on the same patients, so judge them by their paired differences, not "
        "by whether intervals overlap.",
    )


def plot_differences(data: FigureData) -> CaptionedFigure | None:
    comparisons = data.get_rows("comparisons", metric=data.primary_metric)
    test = next((test for test in _TEST_LABELS if test in set(comparisons["test"])), None)
    if test is None:
        return None
    table = filter_rows(comparisons, test=test)
    reference, table = _compute_reference_differences(table, data.recommended_method)
    canvas = _draw_annotated_forest_plot(data, table)
    for ax in canvas.axes:
        ax.axvline(0, **REFERENCE_LINE)
        ax.set_xlim(compute_limits(np.append(table[_ESTIMATE_COLUMNS], 0)))
    canvas.set_axis_labels(f"{data.metric_label} minus that of {format_label(reference)}")
    return CaptionedFigure(
        canvas,
        f"The difference in {data.metric_label} between each method and {reference}, on the "
        f"same patients, with 95% {_TEST_LABELS[test]} intervals; {data.direction_phrase}. "
        "An interval that crosses the dashed line does not tell the two methods apart. Intervals "
        "are not adjusted for the number of comparisons; the comparisons table has adjusted tests.",
    )


def plot_site_performance(data: FigureData) -> CaptionedFigure | None:
    table = data.get_rows("site_performance", metric=data.primary_metric, model=data.primary_model)
    panel_tables = split_table(table, "cohort", "site")
    if not panel_tables:
        return None
    largest_sites = sorted(panel_tables, key=lambda key: -panel_tables[key]["n"].max())[:_MAX_SITES]
    titles = [
        f"Site: {format_label(site)} (n = {panel_tables[cohort, site]['n'].max():,.0f})"
        + (f", {format_cohort_label(cohort)}" if table["cohort"].nunique() > 1 else "")
        for cohort, site in largest_sites
    ]
    canvas = _draw_forest_plot(
        data, titles, [panel_tables[key] for key in largest_sites], max_columns=4
    )
    canvas.set_axis_labels(data.metric_label)
    truncation_note = (
        f" The {_MAX_SITES} largest of {len(panel_tables)} sites are shown."
        if len(panel_tables) > _MAX_SITES
        else ""
    )
    return CaptionedFigure(
        canvas,
        f"{data.metric_label} of {data.model_phrase} at each site, on patients it did not "
        f"see. {describe_intervals(table)} Scores that differ between sites warn that the "
        "model may not travel, though small sites differ by chance. Only external cohorts and "
        f"splits by site test a site that is new to the model.{truncation_note}",
    )


def plot_recovery(data: FigureData) -> CaptionedFigure | None:
    panel_tables = split_table(data["recovery"], "metric")
    metrics = [metric for metric in ("accuracy", "fdr", "f1") if (metric,) in panel_tables]
    if not metrics:
        return None
    tables = [panel_tables[metric,] for metric in metrics]
    canvas = _draw_forest_plot(
        data, [get_metric_label(metric) for metric in metrics], tables, max_columns=3
    )
    for ax, metric, table in zip(canvas.axes, metrics, tables, strict=True):
        # Accuracy is near 1 for any small selection, so its lower limit follows the data.
        lower_limit = (
            compute_limits([1, *table["estimate"], *table["lower"]])[0]
            if metric == "accuracy"
            else -0.05
        )
        ax.set_xlim(lower_limit, 1 + 0.05 * (1 - lower_limit))
    return CaptionedFigure(
        canvas,
        "How well each method found the variables that truly carry signal. Accuracy is the share "
        "of all variables rightly kept or left out, the false discovery rate is the share of kept "
        "variables that are noise, and F1 weighs misses against false finds. Points are means "
        f"over splits. {describe_intervals(tables[0])}",
    )


def _draw_forest_plot(
    data: FigureData,
    titles: Sequence[str],
    tables: Sequence[pd.DataFrame],
    max_columns: int,
    gap: float = 0.25,
) -> Canvas:
    """Draw a panel for each table of ``method``, ``estimate``, ``lower`` and ``upper``."""
    combined = pd.concat(tables)
    methods = data.list_methods_in(combined)
    panel_width = float(np.clip(6.4 / min(max_columns, len(tables)) - gap, 1.3, 2.4))
    panel_height = (ROW_HEIGHT if len(methods) > 6 else 0.23) * len(methods) + 0.05
    canvas = Canvas(titles, max_columns, (panel_width, panel_height), (gap, 0.35))
    canvas.set_row_labels([format_label(method) for method in methods])
    for ax, table in zip(canvas.axes, tables, strict=True):
        rows = [methods.index(method) for method in table["method"]]
        styles = [data.styles[method] for method in table["method"]]
        ax.hlines(rows, table["lower"], table["upper"], [style.colour for style in styles])
        for row, style, estimate in zip(rows, styles, table["estimate"], strict=True):
            ax.plot(estimate, row, **style.point)
        if table["estimate"].isna().all():
            annotate_empty_axes(ax, "Not estimable")
        ax.grid(axis="x")
        ax.set_xlim(compute_limits(combined[_ESTIMATE_COLUMNS]))
    return canvas


def _draw_annotated_forest_plot(data: FigureData, table: pd.DataFrame) -> Canvas:
    """Draw a panel per model and cohort, with the estimates as text on its right."""
    table, methods = table.assign(annotation=_format_estimates(table)), data.list_methods_in(table)
    panel_tables = split_table(table, "model", "cohort")
    titles = [format_panel_title(*key) for key in panel_tables]
    gap = measure_width(table["annotation"], SMALL_FONT_SIZE) + 0.35
    canvas = _draw_forest_plot(
        data, titles, list(panel_tables.values()), min(table["cohort"].nunique(), 2), gap
    )
    for ax, panel_table in zip(canvas.axes, panel_tables.values(), strict=True):
        text_kwargs: ArtistKwargs = {
            "transform": ax.get_yaxis_transform(),
            "va": "center",
            "size": SMALL_FONT_SIZE,
        }
        for method, annotation in zip(
            panel_table["method"], panel_table["annotation"], strict=True
        ):
            ax.text(1.04, methods.index(method), annotation, **text_kwargs)
    return canvas


def _format_estimates(table: pd.DataFrame) -> list[str]:
    """Format each estimate and interval. The largest magnitude gets three significant digits."""
    max_magnitude = np.nanmax([0, *table[_ESTIMATE_COLUMNS].abs().max()]) or 0.1
    decimals = int(np.clip(2 - np.floor(np.log10(max_magnitude)), 0, 8))
    format_spec = f"z,.{decimals}f"
    lines = []
    for value, lower, upper in table[_ESTIMATE_COLUMNS].to_numpy():
        interval = "" if np.isnan(lower) else f" ({lower:{format_spec}} to {upper:{format_spec}})"
        lines.append("not estimable" if np.isnan(value) else f"{value:{format_spec}}{interval}")
    return [line.replace("-", "\N{MINUS SIGN}") for line in lines]


def _compute_reference_differences(
    comparisons: pd.DataFrame, preferred: str
) -> tuple[str, pd.DataFrame]:
    """Return the reference method, and each other method's difference from it as ``estimate``.

    The reference is the method with the most comparisons; ``preferred`` wins a tie.
    """
    both_directions = add_reversed_comparisons(comparisons).drop_duplicates(
        ["method", "reference", "model", "cohort"]
    )
    counts = both_directions.groupby("reference", sort=False).size()
    reference = preferred if counts.get(preferred) == counts.max() else counts.idxmax()
    differences = filter_rows(both_directions, reference=reference)
    return reference, differences.rename(columns={"difference": "estimate"})

"""Figures of a multiclass outcome: the confusion matrix, and ROC and calibration by class."""

import pandas as pd
from matplotlib.colors import Normalize

from selectbench.figures.calibration_plots import draw_calibration_bins
from selectbench.figures.canvas import Canvas, CaptionedFigure, annotate_empty_axes
from selectbench.figures.figure_data import FigureData, deduplicate
from selectbench.figures.heatmap import draw_heatmap
from selectbench.figures.style import REFERENCE_LINE, make_legend_handle
from selectbench.figures.text_layout import format_label
from selectbench.records import TEST_COHORT
from selectbench.result_tables import filter_rows

_UNIT_LIMITS = (-0.02, 1.02)


def plot_confusion(data: FigureData, cohort: str = TEST_COHORT) -> CaptionedFigure | None:
    table = data.get_rows("confusion", model=data.primary_model, cohort=cohort)
    if table.empty:
        return None
    method = data.choose_method(table)
    labels = deduplicate(table["observed_class"])
    counts = filter_rows(table, method=method).pivot(
        index="observed_class", columns="predicted_class", values="count"
    )
    counts = counts.loc[labels, labels].astype(float)
    canvas = draw_heatmap(
        counts.div(counts.sum(axis=1), axis=0),
        Normalize(0, 1),
        "Share of the row",
        counts.map("{:,.0f}".format).to_numpy().tolist(),
        row_height=max(0.22, 1.5 / len(labels)),
    )
    canvas.set_axis_labels("Predicted class", "Observed class")
    return CaptionedFigure(
        canvas,
        f"The confusion matrix of {method} with {data.describe_model_and_cohort(cohort)}. Each "
        "cell counts the patients of an observed class who were assigned to a predicted one, and "
        "its colour is their share of the observed class. Correct predictions are on the diagonal.",
    )


def plot_class_roc(data: FigureData, cohort: str = TEST_COHORT) -> CaptionedFigure | None:
    table = data.get_rows("class_roc", model=data.primary_model, cohort=cohort)
    if table.empty:
        return None
    canvas, panel_tables = _make_class_canvas(data, table, "chance")
    for ax, panel_table in zip(canvas.axes, panel_tables, strict=True):
        for method, curve in panel_table.groupby("method", sort=False):
            ax.plot(curve["fpr"].to_numpy(), curve["tpr"].to_numpy(), **data.styles[method].line)
    canvas.set_axis_labels("False positive rate", "Sensitivity")
    return CaptionedFigure(
        canvas,
        "Receiver operating characteristic curves of each class against the rest, for "
        f"{data.describe_model_and_cohort(cohort)}. The nearer a curve runs to the top left "
        "corner, the better the class's probability separates its patients from all others.",
    )


def plot_class_calibration(data: FigureData, cohort: str = TEST_COHORT) -> CaptionedFigure | None:
    table = data.get_rows("class_calibration", model=data.primary_model, cohort=cohort)
    if table.empty:
        return None
    method = data.choose_method(table)
    style, table = data.styles[method], filter_rows(table, method=method)
    canvas, panel_tables = _make_class_canvas(data, table, "perfect calibration")
    for ax, bins in zip(canvas.axes, panel_tables, strict=True):
        draw_calibration_bins(ax, bins, style)
    canvas.set_axis_labels("Predicted probability", "Observed proportion")
    return CaptionedFigure(
        canvas,
        f"Calibration of each class's probability, for {method} with "
        f"{data.describe_model_and_cohort(cohort)}. Patients are cut into up to ten bins of equal "
        "size by that probability. Each point is a bin's mean prediction against the proportion "
        "in the class, and the band joins their 95% intervals.",
    )


def _make_class_canvas(
    data: FigureData, table: pd.DataFrame, diagonal_label: str
) -> tuple[Canvas, list[pd.DataFrame]]:
    """Return a canvas with a unit square per class, and the rows of each panel."""
    labels = deduplicate([*data["class_performance"]["class_label"], *table["class_label"]])
    max_columns, side_length = (3, 1.9) if len(labels) in (3, 5, 6, 9) else (4, 1.45)
    canvas = Canvas(list(map(format_label, labels)), max_columns, (side_length, side_length))
    panel_tables = [filter_rows(table, class_label=label) for label in labels]
    for ax, panel_table in zip(canvas.axes, panel_tables, strict=True):
        ax.set_xlim(_UNIT_LIMITS)
        if panel_table.empty:
            annotate_empty_axes(ax, "Not estimable")
        else:
            ax.plot([0, 1], [0, 1], **REFERENCE_LINE)
    canvas.set_shared_ylim(_UNIT_LIMITS)
    handles = data.make_legend_handles(data.list_methods_in(table), "line")
    canvas.set_legend([*handles, make_legend_handle(diagonal_label, **REFERENCE_LINE)])
    return canvas, panel_tables

"""Curves with every method in one panel: ROC, net benefit and prediction error."""

import pandas as pd
from matplotlib.lines import Line2D

from selectbench.figures.canvas import Canvas, CaptionedFigure, compute_limits
from selectbench.figures.figure_data import FigureData, format_panel_title, split_table
from selectbench.figures.style import REFERENCE_LINE, TEXT_COLOUR, ArtistKwargs, make_legend_handle

_TREAT_NONE_LINE: ArtistKwargs = {"color": TEXT_COLOUR, "linestyle": ":", "linewidth": 0.8}
_MACRO_AVERAGE_NOTE = " Each curve is the mean over classes, each against the rest."


def plot_roc(data: FigureData) -> CaptionedFigure | None:
    if data["roc"].empty:
        return None
    canvas, _ = _draw_method_curves(
        data, data["roc"], "fpr", "tpr", [make_legend_handle("chance", **REFERENCE_LINE)]
    )
    for ax in canvas.axes:
        ax.plot([0, 1], [0, 1], **REFERENCE_LINE)
        ax.set_xlim(-0.02, 1.02)
    canvas.set_shared_ylim((-0.02, 1.02))
    canvas.set_axis_labels("False positive rate", "Sensitivity")
    return CaptionedFigure(
        canvas,
        "Receiver operating characteristic curves on patients that the models did not see. Each "
        "point on a curve is one risk threshold. The nearer a curve runs to the top left corner, "
        "the better the model separates patients with the outcome from those without."
        + (_MACRO_AVERAGE_NOTE if len(data["class_performance"]) else "")
        + data.within_sites_note
        + data.horizon_note,
    )


def plot_decision_curves(data: FigureData) -> CaptionedFigure | None:
    table = data["decision"]
    if table.empty:
        return None
    reference_handles = [
        make_legend_handle("treat all", **REFERENCE_LINE),
        make_legend_handle("treat none", **_TREAT_NONE_LINE),
    ]
    canvas, panel_tables = _draw_method_curves(
        data, table, "threshold", "net_benefit", reference_handles
    )
    for ax, panel_table in zip(canvas.axes, panel_tables, strict=True):
        ax.plot(panel_table.groupby("threshold")["treat_all"].mean(), **REFERENCE_LINE)
        ax.axhline(0, **_TREAT_NONE_LINE)
    max_benefit = max(0.01, table["net_benefit"].max(), table["treat_all"].max())
    canvas.set_shared_ylim((-0.15 * max_benefit, 1.05 * max_benefit))
    beneficial_thresholds = table["threshold"][table["net_benefit"] > 0.01 * max_benefit]
    for ax in canvas.axes:
        ax.set_xlim(0, min(1, 1.25 * max([0.1, *beneficial_thresholds])))
    canvas.set_axis_labels("Risk threshold", "Net benefit")
    return CaptionedFigure(
        canvas,
        "The net benefit of treating patients whose predicted risk passes a threshold: true "
        "positives per patient, less false positives weighted by the odds of that threshold. A "
        "model is of use at the thresholds where its curve lies above both treating all and "
        "treating none. The axes stop a little past the last benefit." + data.horizon_note,
    )


def plot_brier_over_time(data: FigureData) -> CaptionedFigure | None:
    table = data["brier"]
    if table.empty:
        return None
    canvas, panel_tables = _draw_method_curves(
        data, table, "time", "brier", [make_legend_handle("no predictors", **REFERENCE_LINE)]
    )
    for ax, panel_table in zip(canvas.axes, panel_tables, strict=True):
        ax.plot(panel_table.groupby("time")["reference_brier"].mean(), **REFERENCE_LINE)
    canvas.set_shared_ylim((0, compute_limits(table[["brier", "reference_brier"]])[1]))
    canvas.set_axis_labels("Time", "Brier score")
    return CaptionedFigure(
        canvas,
        "The squared error of the predicted risk by each time, weighted for censoring, on patients "
        "that the models did not see. Lower is better. The dashed line predicts the training "
        "rows' overall risk for everyone; a model above it is worse than using no variables.",
    )


def _draw_method_curves(
    data: FigureData, table: pd.DataFrame, x: str, y: str, reference_handles: list[Line2D]
) -> tuple[Canvas, list[pd.DataFrame]]:
    """Draw column ``y`` against ``x``, with a panel per cohort and model and a line per method.

    Return the canvas, and the rows of each panel.
    """
    panel_tables = split_table(table, "cohort", "model")
    side_length = {1: 3.0, 2: 2.6}.get(len(panel_tables), 1.95)
    model_count = table["model"].nunique()
    max_columns = model_count if model_count in (2, 4) else 3
    titles = [format_panel_title(model, cohort) for cohort, model in panel_tables]
    canvas = Canvas(titles, max_columns, (side_length, side_length))
    for ax, panel_table in zip(canvas.axes, panel_tables.values(), strict=True):
        for method, curve in panel_table.groupby("method", sort=False):
            ax.plot(curve[x].to_numpy(), curve[y].to_numpy(), **data.styles[method].line)
    canvas.set_legend(
        [*data.make_legend_handles(data.list_methods_in(table), "line"), *reference_handles]
    )
    return canvas, list(panel_tables.values())

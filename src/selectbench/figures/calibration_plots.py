"""Predicted against observed outcomes, one panel per method."""

import pandas as pd
from matplotlib.axes import Axes

from selectbench.figures.canvas import Canvas, CaptionedFigure, compute_limits
from selectbench.figures.figure_data import FigureData
from selectbench.figures.style import REFERENCE_LINE, MethodStyle
from selectbench.figures.text_layout import format_label
from selectbench.records import TEST_COHORT
from selectbench.result_tables import filter_rows
from selectbench.tasks import Task


def plot_calibration(data: FigureData, cohort: str = TEST_COHORT) -> CaptionedFigure | None:
    table = data.get_rows("calibration", model=data.primary_model, cohort=cohort)
    methods = data.list_methods_in(table)
    if not methods:
        return None
    max_columns, side_length = (3, 1.9) if len(methods) in (1, 2, 3, 5, 6, 9) else (4, 1.45)
    canvas = Canvas(
        [format_label(method) for method in methods], max_columns, (side_length, side_length)
    )
    limits = compute_limits(table[["predicted", "observed", "lower", "upper"]], margin=0.04)
    for ax, method in zip(canvas.axes, methods, strict=True):
        ax.plot(limits, limits, **REFERENCE_LINE)
        draw_calibration_bins(ax, filter_rows(table, method=method), data.styles[method])
        ax.set_xlim(limits)
    canvas.set_shared_ylim(limits)
    # Filtered tables may not identify the task. They get the base class's quantity.
    quantity = (data.task or Task).predicted_quantity
    canvas.set_axis_labels(f"Predicted {quantity}", f"Observed {quantity}")
    return CaptionedFigure(
        canvas,
        f"Calibration of {data.describe_model_and_cohort(cohort)}. Patients are cut into up to "
        f"ten bins of equal size by predicted {quantity}. "
        "Each point is a bin's mean prediction against what was "
        "observed, and the band joins their 95% intervals. Points on the dashed line are well "
        f"calibrated; below it, the model predicts too high a {quantity}.{data.horizon_note}",
    )


def draw_calibration_bins(ax: Axes, bins: pd.DataFrame, style: MethodStyle) -> None:
    columns = ["predicted", "observed", "lower", "upper"]
    x, y, lower, upper = bins.sort_values("predicted")[columns].to_numpy(float).T
    # A constant prediction gives one bin, whose zero-width band needs a visible edge.
    edge_width = 2 if len(x) == 1 else 0
    ax.fill_between(x, lower, upper, color=style.colour, alpha=0.2, linewidth=edge_width)
    ax.plot(x, y, color=style.colour, marker=style.marker, markersize=3.2)

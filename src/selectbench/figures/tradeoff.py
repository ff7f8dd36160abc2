"""Performance against the size and the stability of a selection."""

import pandas as pd

from selectbench.figures.canvas import (
    Canvas,
    CaptionedFigure,
    annotate_empty_axes,
    compute_limits,
    set_log_ticks,
)
from selectbench.figures.figure_data import FigureData, describe_intervals
from selectbench.records import TEST_COHORT


def plot_size_and_stability(data: FigureData) -> CaptionedFigure | None:
    scores = data.get_rows(
        "performance", metric=data.primary_metric, model=data.primary_model, cohort=TEST_COHORT
    )
    if scores.empty or data["stability"].empty:
        return None
    measures = data["stability"].pivot(index="method", columns="metric", values="estimate")
    table = scores.set_index("method").assign(size=measures["size"], stability=measures["nogueira"])
    canvas = Canvas(["", ""], 2, (2.7, 2.2))
    for ax, column in zip(canvas.axes, ("size", "stability"), strict=True):
        ax.grid()
        for method, row in table.dropna(subset=column).iterrows():
            style = data.styles[method]
            ax.plot([row[column]] * 2, [row["lower"], row["upper"]], color=style.colour, alpha=0.4)
            ax.plot(row[column], row["estimate"], markersize=5.5, zorder=3, **style.point)
    _configure_x_axes(canvas, table)
    canvas.set_shared_ylim(compute_limits(table[["estimate", "lower", "upper"]]))
    canvas.left_axes[0].set_ylabel(data.metric_label)
    canvas.set_legend(data.make_legend_handles(data.list_methods_in(scores), "point"))
    return CaptionedFigure(
        canvas,
        f"{data.metric_label} of {data.describe_model_and_cohort(TEST_COHORT)} against the mean "
        "number of variables selected (left) and against Nogueira's stability index (right), "
        "which is 1 when every split selects the same variables and about 0 when they agree only "
        f"by chance. {describe_intervals(table)} For {data.metric_label}, {data.direction_phrase}. "
        "Of methods that perform alike, "
        "prefer the smaller and more stable. Stability is undefined where a method keeps "
        "everything or nothing.",
    )


def _configure_x_axes(canvas: Canvas, table: pd.DataFrame) -> None:
    size_ax, stability_ax = canvas.axes
    max_size = max(table["size"].max(), 3)
    if table["size"].min() >= 1:
        size_ax.set(xscale="log", xlim=(max(0.8, 0.38 * table["size"].min()), 2.1 * max_size))
        set_log_ticks(size_ax.xaxis, tick_count=7)
    else:  # A logarithmic axis cannot show a size of 0.
        size_ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        size_ax.set_xlim(-0.3, 1.4 * max_size)
        size_ax.xaxis.set_major_formatter("{x:,g}")
    size_ax.set_xlabel("Variables selected")
    stability_ax.set(xlabel="Stability", xlim=(min(0, table["stability"].min()) - 0.05, 1.05))
    if table["stability"].isna().all():
        annotate_empty_axes(stability_ax, "Not estimable")

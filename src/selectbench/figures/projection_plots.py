"""The held-out performance of `projection` against its number of variables."""

from matplotlib.ticker import MaxNLocator

from selectbench.figures.canvas import Canvas, CaptionedFigure, compute_limits
from selectbench.figures.figure_data import FigureData
from selectbench.figures.style import GREY, TEXT_COLOUR, make_legend_handle
from selectbench.layout import METRICS

_SELECTED_COLOUR = "#CC6677"


def plot_projection_path(data: FigureData) -> CaptionedFigure | None:
    table = data["projection_path"]
    if table.empty:
        return None
    method, metric = table["method"].iloc[0], METRICS[table["metric"].iloc[0]]
    scores = table.pivot(index="size", columns="split", values="estimate")
    # A mean is drawn only at the sizes that every split reached.
    means, selected = scores.dropna().mean(axis=1), table[table["selected"]]
    canvas = Canvas([""], 1, (4.2, 2.6))
    (ax,) = canvas.axes
    handles, split_count = [], scores.shape[1]
    if split_count > 1:
        ax.plot(scores.index, scores.to_numpy(), color=GREY, linewidth=0.5, alpha=0.6)
        handles.append(make_legend_handle("one split", color=GREY, lw=0.5))
    ax.plot(means.index, means.to_numpy(), color=TEXT_COLOUR, linewidth=1.6)
    mean_label = f"mean of {split_count} splits" if split_count > 1 else "held-out rows"
    handles.append(make_legend_handle(mean_label, color=TEXT_COLOUR, lw=1.6))
    ax.plot(selected["size"], selected["estimate"], "o", color=_SELECTED_COLOUR, markersize=4)
    handles.append(
        make_legend_handle("selected size", color=_SELECTED_COLOUR, marker="o", ms=4, ls="")
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    canvas.set_shared_ylim(compute_limits(table["estimate"]))
    canvas.set_axis_labels("Number of variables", f"Held-out {metric.label}")
    canvas.set_legend(handles)
    return CaptionedFigure(
        canvas,
        f"Held-out {metric.label} of {method} with its own coefficients, as its forward search "
        "adds variables. Each split runs the search and selects a size on its training rows alone. "
        "No result uses these curves, and a size chosen from them has an optimistic score."
        f"{data.get_diagnostic_note('projection_path')}",
    )

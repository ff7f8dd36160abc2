"""Coefficient paths, VaRFS's penalty grid, and the convergence of its algorithms."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize

from selectbench.figures.canvas import Canvas, CaptionedFigure, compute_limits, set_log_ticks
from selectbench.figures.figure_data import FigureData, deduplicate, split_table
from selectbench.figures.heatmap import draw_heatmap
from selectbench.figures.style import GREY, TEXT_COLOUR, ArtistKwargs, make_legend_handle
from selectbench.layout import METRICS

_PENALTY_LABELS = {"exclusive": "Exclusive Lasso", "lasso": "Lasso"}
_ALGORITHM_COLOURS = {"plain": "#CC6677", "accelerated": "#332288"}
_STEP_COLOURS = ("#332288", "#44AA99", "#CC6677")
_SOURCE_LINE_STYLES = {"all": "-", "first": "--"}
_SIGNAL_WIDTH, _NOISE_WIDTH = 1.6, 0.6


def plot_coefficient_paths(data: FigureData) -> CaptionedFigure | None:
    table = data["paths"]
    if table.empty:
        return None
    panel_tables, has_signal_flags = split_table(table, "penalty"), table["signal"].any()
    canvas = Canvas([_PENALTY_LABELS[penalty] for (penalty,) in panel_tables], 2, (3.0, 2.4))
    for ax, panel_table in zip(canvas.axes, panel_tables.values(), strict=True):
        ordered = panel_table.sort_values("signal", kind="stable")  # Signal paths are drawn on top.
        paths = [path for _, path in ordered.groupby(["variable", "level"], sort=False)]
        lines = LineCollection(
            [path[["lambda", "coef"]].to_numpy() for path in paths],
            colors=[data.group_colours(path["group"].iloc[0]) for path in paths],
            linewidths=[
                (_SIGNAL_WIDTH if path["signal"].iloc[0] else _NOISE_WIDTH)
                if has_signal_flags
                else 0.9
                for path in paths
            ],
        )
        ax.add_collection(lines)
        ax.axhline(0, color=GREY, linewidth=0.5)
        ax.set(xscale="log", xlim=(panel_table["lambda"].max(), panel_table["lambda"].min()))
        set_log_ticks(ax.xaxis, tick_count=7)
    canvas.set_shared_ylim(compute_limits([0, *table["coef"]]))
    canvas.set_axis_labels("λ", "Standardised coefficient")
    signal_handles = [
        make_legend_handle("true variable", color=TEXT_COLOUR, lw=_SIGNAL_WIDTH),
        make_legend_handle("noise", color=TEXT_COLOUR, lw=_NOISE_WIDTH),
    ]
    canvas.set_legend(
        [
            *data.group_colours.make_legend_handles(table["group"]),
            *(signal_handles if has_signal_flags else []),
        ]
    )
    return CaptionedFigure(
        canvas,
        "Each line is one coefficient as the penalty λ weakens from left to right, on the "
        "development rows. Under Exclusive Lasso, variables compete within their group, so every "
        "group keeps at least one. The lasso ignores groups and can leave one out altogether. The "
        f"two penalties' λ are not on the same scale.{data.get_diagnostic_note('paths')}",
    )


def plot_varfs_grid(data: FigureData) -> CaptionedFigure | None:
    table = data["varfs_grid"]
    if table.empty:
        return None
    scores, sizes = (
        table.pivot(index="beta", columns="lambda", values=column).iloc[::-1, ::-1]
        for column in ("estimate", "size")
    )
    score_labels = scores.map(lambda score: f"{score:#.3g}" if np.isfinite(score) else "")
    cell_labels = score_labels + sizes.map("\n({:,})".format)
    metric = METRICS[table["metric"].iloc[0]]
    canvas = draw_heatmap(
        scores.rename(index="{:.3g}".format, columns="{:.2g}".format),
        Normalize(*compute_limits(scores, margin=0)),
        f"Held-out {metric.label}",
        cell_labels.to_numpy().tolist(),
        row_height=0.34,
        colour_map="cividis" if metric.better > 0 else "cividis_r",
    )
    canvas.set_axis_labels("λ (sparsity)", "β (variability)")
    return CaptionedFigure(
        canvas,
        f"Held-out {metric.label} of the linear fit of {table['method'].iloc[0]} at each pair of "
        "penalties, with the number of variables in brackets. Yellow is better, and β = 0 ignores "
        "variability. This is a display that chose nothing: the best cell is optimistic, and no "
        f"result elsewhere uses it.{data.get_diagnostic_note('varfs_grid')}",
    )


def plot_convergence(data: FigureData) -> CaptionedFigure | None:
    table = data["convergence"]
    if table.empty:
        return None
    canvas = Canvas(["", ""], 2, (2.7, 2.1), (0.8, 0))
    objective_ax, gap_ax = canvas.axes
    has_multiple_sources, handles = table["sources"].nunique() > 1, []
    for (sources, algorithm), trace in split_table(table, "sources", "algorithm").items():
        line_kwargs: ArtistKwargs = {
            "color": _ALGORITHM_COLOURS[algorithm],
            "linestyle": _SOURCE_LINE_STYLES[sources],
        }
        first_iterations = trace[trace["iteration"] <= 100]
        objective_ax.plot(
            first_iterations["iteration"].to_numpy(),
            first_iterations["objective"].to_numpy(),
            **line_kwargs,
        )
        gap_ax.plot(trace["iteration"].to_numpy(), np.log10(trace["gap"].to_numpy()), **line_kwargs)
        source_label = "all sources" if sources == "all" else "first source"
        label = f"{algorithm}, {source_label}" if has_multiple_sources else algorithm
        handles.append(make_legend_handle(label, **line_kwargs))
    objective_ax.set(xlabel="Iteration", ylabel="Objective")
    gap_ax.set(xlabel="Iteration", ylabel="log₁₀ of the excess over the minimum")
    canvas.set_legend(handles)
    return CaptionedFigure(
        canvas,
        "The objective of VaRFS, as its paper prints it, under plain and accelerated proximal "
        "gradient steps from zero, on the development rows. Left: the first 100 iterations. "
        "Right: how far each run remains above the minimum; a steeper fall is faster. Dashed "
        "and solid lines coincide where the variability term is small beside the loss. The "
        "selections in this report do not rest on these runs."
        + data.get_diagnostic_note("convergence"),
    )


def plot_convergence_rate(data: FigureData) -> CaptionedFigure | None:
    table = data["convergence_rate"]
    if table.empty:
        return None
    canvas = Canvas([""], 1, (3.6, 2.5))
    ax, kappa = canvas.axes[0], np.geomspace(1, max(100, 1.5 * table["kappa"].max()), 200)
    handles = []
    for step, colour in zip(deduplicate(table["step"]), _STEP_COLOURS, strict=True):
        runs = table[table["step"] == step]
        ax.plot(kappa, 1 - step / kappa, color=colour)
        ax.plot(runs["kappa"].to_numpy(), runs["rate"].to_numpy(), "o", color=colour)
        handles.append(make_legend_handle(f"step {step:g} / σmax", color=colour, marker="o"))  # noqa: RUF001
    ax.set(xscale="log", xlim=(0.9, kappa[-1]), ylim=(-0.03, 1.03))
    set_log_ticks(ax.xaxis, tick_count=7)
    canvas.set_axis_labels("Condition number κ", "Share of the error left after a step")
    canvas.set_legend(handles)
    return CaptionedFigure(
        canvas,
        "How fast plain proximal gradient closes in on the VaRFS solution, against the condition "
        "number of the problem; lower is faster. Lines are the theoretical bound for three step "
        "sizes, given in units of one over the largest curvature. Points are rates measured on "
        "growing sets of this study's variables. Correlated variables raise κ and so slow the "
        f"algorithm down.{data.get_diagnostic_note('convergence_rate')}",
    )

"""The output files, and the agreement between figures and result tables."""

import json
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from evaluation import studies
from figures.synthetic import TWELVE_METHODS, make_tables
from matplotlib.colors import to_hex
from PIL import Image

from selectbench.figures import interval_plots, overview, registry, survival_plots, upset
from selectbench.figures.figure_data import FigureData
from selectbench.figures.style import assign_method_styles
from selectbench.stages.figures import draw
from selectbench.tables import read_tables, write_table
from selectbench.tasks import TASKS


def make_minimal_tables(**options):
    tables = make_tables(**options)
    return {name: tables[name] for name in ("performance", "roc", "errors")}


def get_texts(ax):
    return [text.get_text() for text in ax.texts]


def test_each_figure_has_two_files_and_a_caption(tmp_path):
    draw(make_minimal_tables(cohorts=("test", "../elsewhere")), True, tmp_path)
    captions = json.loads((tmp_path / "captions.json").read_text("utf-8"))
    names = ["performance", "roc", "errors", "errors_external_1"]
    assert [record["name"] for record in captions] == names
    assert captions[-1]["title"].endswith("../elsewhere")
    assert all(record["caption"].endswith("The data are simulated.") for record in captions)
    files = {f"{name}.{extension}" for name in names for extension in ("png", "pdf")}
    assert {path.name for path in tmp_path.iterdir()} == {*files, "captions.json"}
    pdf = (tmp_path / "roc.pdf").read_bytes()
    assert b"/CreationDate" not in pdf
    assert b"/Type3" not in pdf
    pixels = np.asarray(Image.open(tmp_path / "roc.png").convert("L"))
    assert (np.r_[pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]] == 255).all()
    assert (pixels[-60:] < 128).any(), "expected legend text in the last 60 pixel rows"


def test_files_are_identical_across_processes_and_rc_params(tmp_path):
    script = (
        "import sys, pandas; from selectbench.stages.figures import draw;"
        "draw(pandas.read_pickle(sys.argv[1]), False, sys.argv[2], threads=2);"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    tables, in_process_directory, subprocess_directory = (
        make_minimal_tables(),
        tmp_path / "here",
        tmp_path / "there",
    )
    in_process_directory.mkdir()
    subprocess_directory.mkdir()
    pd.to_pickle(tables, tmp_path / "tables")
    subprocess.run(
        [sys.executable, "-c", script, tmp_path / "tables", subprocess_directory], check=True
    )
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        draw(tables, False, in_process_directory)
    assert {path.name: path.read_bytes() for path in in_process_directory.iterdir()} == {
        path.name: path.read_bytes() for path in subprocess_directory.iterdir()
    }
    assert "simulated" not in (in_process_directory / "captions.json").read_text("utf-8")


def test_method_styles_are_distinct_and_reserved_styles_are_fixed():
    styles = assign_method_styles(TWELVE_METHODS)
    assert len({(style.colour, style.marker) for style in styles.values()}) == 12
    assert len({(style.colour, style.line_style) for style in styles.values()}) == 12
    assert len({style.colour for style in assign_method_styles(TWELVE_METHODS[4:]).values()}) == 8
    assert assign_method_styles(["mine", "lasso"])["lasso"] == styles["lasso"]


def test_forest_plot_matches_performance_table():
    data = FigureData(make_tables())
    ax, table = interval_plots.plot_performance(data).canvas.axes[0], data["performance"]
    assert [line.get_xdata()[0] for line in ax.lines] == list(table["estimate"])
    assert [to_hex(line.get_color()).upper() for line in ax.lines] == [
        data.styles[method].colour for method in table["method"]
    ]
    assert get_texts(ax) == [
        f"{row.estimate:.3f} ({row.lower:.3f} to {row.upper:.3f})" for row in table.itertuples()
    ]


def test_differences_use_recommended_method_as_reference():
    tables = make_tables()
    tables["comparisons"] = pd.DataFrame(
        [
            ("grasp", "varfs", "bootstrap", 0.1, 0.05, 0.2),
            ("grasp", "lasso", "bootstrap", 0.4, 0.3, 0.5),
            ("varfs", "lasso", "signed_rank", 0.3, np.nan, np.nan),
            ("varfs", "lasso", "bootstrap", 0.3, -0.1, 0.35),
        ],
        columns=["method", "reference", "test", "difference", "lower", "upper"],
    ).assign(model="logistic", cohort="test", metric="auc")
    ax = interval_plots.plot_differences(FigureData(tables)).canvas.axes[0]
    assert ax.get_xlabel() == "AUC minus that of varfs"
    annotations = [text.replace("\N{MINUS SIGN}", "-") for text in get_texts(ax)]
    assert annotations == ["0.100 (0.050 to 0.200)", "-0.300 (-0.350 to 0.100)"]


def test_small_differences_keep_significant_digits_and_zero_line():
    tables = make_tables(methods=("grasp", "lasso"))
    tables["comparisons"][["difference", "lower", "upper"]] = [0.003, 0.0004, 0.005]
    ax = interval_plots.plot_differences(FigureData(tables)).canvas.axes[0]
    assert get_texts(ax) == ["0.00300 (0.00040 to 0.00500)"]
    assert ax.get_xlim()[0] < 0


def test_primary_model_is_common_to_all_methods():
    tables = make_tables(models=("own", "logistic"))
    tables["performance"] = tables["performance"].query("method == 'lasso' or model != 'own'")
    tables["recommendation"] = tables["recommendation"].eval(
        "recommended = method == 'lasso' and model == 'own'"
    )
    assert FigureData(tables).primary_model == "logistic"


def test_numbers_at_risk_are_exact():
    rng, grid = np.random.default_rng(0), np.arange(0, 1000, 10.0)
    times = {"low": rng.uniform(0, 995, 200), "high": rng.uniform(0, 450, 150)}
    rows = [
        (group, time, (exit_times >= time).sum())
        for group, exit_times in times.items()
        for time in [*grid[grid < exit_times.max()], exit_times.max()]
    ]
    tables = make_tables(methods=("lasso",))
    tables["kaplan_meier"] = pd.DataFrame(rows, columns=["risk_group", "time", "at_risk"]).assign(
        method="lasso", model="logistic", cohort="test", survival=0.5, lower=0.4, upper=0.6
    )
    ax = survival_plots.plot_kaplan_meier(FigureData(tables)).canvas.axes[0]
    assert list(ax.get_xticks()) == [0, 200, 400, 600, 800]
    counts = ["\n".join(str((x >= t).sum()) for x in times.values()) for t in ax.get_xticks()]
    assert get_texts(ax)[1:7] == ["low\nhigh", *counts]


def test_upset_plot_sums_false_positives_and_false_negatives():
    tables = make_tables()
    tables["errors"] = pd.DataFrame(
        [
            ("false_positive", '["lasso"]', 7),
            ("false_positive", '["grasp", "lasso"]', 5),
            ("false_negative", '["grasp", "lasso"]', 4),
        ],
        columns=["error", "methods", "count"],
    ).assign(model="logistic", cohort="test")
    bar_ax = upset.plot_shared_errors(FigureData(tables)).canvas.axes[0]
    assert get_texts(bar_ax) == ["9", "7"]
    names = [text.get_text() for text in bar_ax.child_axes[0].get_yticklabels()]
    assert names == ["grasp (9)", "varfs (0)", "lasso (16)"]


@pytest.mark.parametrize(("metric", "expected"), [("auc", [3, 1.5, 1.5]), ("rmse", [1, 2.5, 2.5])])
def test_ranks_follow_the_direction_of_the_metric(metric, expected):
    tables = make_tables(metric=metric)
    tables["performance"]["estimate"] = [0.6, 0.7, 0.7]
    assert list(overview.rank_methods(FigureData(tables))) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task_name", "split", "bootstrap", "expected"),
    [
        ("binary", "holdout", 0, {"roc", "decision_curves", "errors", "differences"}),
        ("survival", "kfold", 50, {"kaplan_meier", "integrated_brier", "brier_over_time", "roc"}),
        ("continuous", "kfold", 50, {"differences"}),
    ],
)
def test_tables_from_evaluation_stage_are_drawn(task_name, split, bootstrap, expected, tmp_path):
    for name, table in studies.tabulate_study(
        *studies.make_study(task_name, split), bootstrap=bootstrap
    ).items():
        write_table(tmp_path / f"{name}.tsv", table)
    figures = {
        job.file_name: job.plot()
        for job in registry.list_figure_jobs(FigureData(read_tables(tmp_path)))
    }
    drawn_names = {name for name, figure in figures.items() if figure}
    assert drawn_names >= expected | {"performance", "calibration", "size_and_stability"}
    assert ("95% intervals" in figures["performance"].caption) == bool(bootstrap)
    assert ("event by time" in figures["calibration"].caption) == TASKS[task_name].uses_horizon
    x_label = figures["calibration"].canvas.axes[-1].get_xlabel()
    assert x_label == f"Predicted {TASKS[task_name].predicted_quantity}"


def test_overview_needs_two_studies_or_simulated_data(tmp_path):
    overview.draw_overview({"only": make_minimal_tables()}, tmp_path)
    assert json.loads((tmp_path / "captions.json").read_text("utf-8")) == []
    overview.draw_overview({"real": make_minimal_tables(), "simulated": make_tables()}, tmp_path)
    assert {path.stem for path in tmp_path.glob("*.png")} == {"ranks", "recovery_by_scenario"}

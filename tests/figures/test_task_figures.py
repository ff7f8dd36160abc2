"""The figures of multiclass and competing-risk studies, from the evaluation stage's tables."""

import numpy as np
from evaluation.studies import CLASS_LABELS, METHODS, make_patients, make_study, tabulate_study
from matplotlib.text import Text

from selectbench.figures.figure_data import FigureData
from selectbench.figures.registry import list_figure_jobs
from selectbench.tables import normalise_table

TWO_METHODS = {name: METHODS[name] for name in ("good", "empty")}


def draw_figures(task_name, **cohort_fields):
    study = make_study(task_name, main=make_patients(task_name, 150, site_count=0), **cohort_fields)
    tables = tabulate_study(*study, TWO_METHODS, bootstrap=20)
    data = FigureData({name: normalise_table(table) for name, table in tables.items()})
    jobs = [job for job in list_figure_jobs(data) if job.category == "Performance"]
    return data, {job.file_name: figure for job in jobs if (figure := job.plot())}


def test_multiclass_figures_show_every_class():
    patients = make_patients("multiclass", 90, 1, site_count=0)
    external = {"york": patients.take(np.flatnonzero(patients.outcome.y != 1))}
    data, figures = draw_figures("multiclass", external=external)
    assert not {"calibration", "decision_curves", "errors"} & set(figures)
    for name in ("class_roc", "class_calibration", "class_roc_external_1"):
        assert tuple(ax.get_title() for ax in figures[name].canvas.axes) == CLASS_LABELS
    assert figures["class_roc_external_1"].canvas.axes[1].texts[0].get_text() == "Not estimable"
    counts = data.get_rows("confusion", method="good", cohort="test")["count"]
    cell_labels = [text.get_text() for text in figures["confusion"].canvas.axes[0].texts]
    assert cell_labels == list(map(str, counts))


def test_competing_risk_figures_show_incidence_and_never_say_survival():
    data, figures = draw_figures("competing_risks")
    assert set(figures) >= {"roc", "calibration", "decision_curves", "brier_over_time"}
    curve = data.get_rows("cumulative_incidence", method="good", risk_group="low")
    line = figures["cumulative_incidence"].canvas.axes[0].lines[0]
    np.testing.assert_array_equal(line.get_ydata(), curve["incidence"])
    for figure in figures.values():
        texts = [text.get_text() for text in figure.canvas.figure.findobj(Text)]
        words = " ".join([figure.caption, *texts]).lower()
        assert "survival" not in words
        assert "kaplan" not in words

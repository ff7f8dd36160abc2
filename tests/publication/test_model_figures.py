"""The nomogram and the forest plot, read from their drawn text and compared with ``predict``."""

import json
import re
from itertools import combinations

import matplotlib.style
import numpy as np
import pandas as pd
import pytest
from publication.published_cases import CASES, fit_case, fit_final_model, simulate_patients
from scipy.special import logit

from selectbench.figures.render import render_figures
from selectbench.figures.style import make_rc_params
from selectbench.publication.published_model import PublishedModel

NOMOGRAM_CASES = [case for case in CASES if case not in ("multiclass", "cause_specific")]


@pytest.fixture(autouse=True)
def _apply_figure_style():
    with matplotlib.style.context(["default", make_rc_params()]):
        yield


def plot_figure(name, model, coefficients):
    jobs = PublishedModel(model, coefficients).list_figure_jobs()
    return next(job for job in jobs if job.file_name == name).plot()


def read_scales(figure):
    """Return each scale's title, and its ticks' labels and x coordinates."""
    scales = []
    for text in figure.canvas.axes[0].texts:
        if text.get_horizontalalignment() == "center":
            scales[-1][1].append((text.get_text(), text.get_position()[0]))
        elif text.get_text():
            scales.append((text.get_text(), []))
    return scales


def parse_ticks(ticks):
    """Return the values and the coordinates, in order of the coordinates."""
    rows = sorted((x, float(label.lstrip("≤≥"))) for label, x in ticks)
    return np.array(rows).T[::-1]


def compare_nomogram_with_predict(model, figure):
    (_, point_ticks), *scales = read_scales(figure)
    points, point_x = parse_ticks(point_ticks)
    rng, frame, totals = np.random.default_rng(0), {}, np.zeros(300)
    for name, levels in model.levels_by_variable.items():
        labels, x = zip(*scales.pop(0)[1], strict=True)
        indices = rng.integers(len(labels), size=len(totals))
        frame[name] = np.take(levels or [float(text.lstrip("≤≥")) for text in labels], indices)
        totals += np.interp(np.take(x, indices), point_x, points)
    (_, total_ticks), *output_scales = scales
    total_x = np.interp(totals, *parse_ticks(total_ticks))
    assert output_scales
    for title, ticks in output_scales:
        times = [float(time) for time in re.findall(r"time (\S+)", title)]
        times = [min(time, model.horizon) for time in times] or None
        expected = model.predict(pd.DataFrame(frame), times, confirm="*").iloc[
            :, -3 if times else 0
        ]
        link = {
            "Predicted": lambda value: value,
            "Risk": (lambda risk: np.log(-np.log1p(-risk))) if times else logit,
            "Survival": lambda survival: np.log(-np.log(survival)),
        }[title.split()[0]]
        values, x = parse_ticks(ticks)
        is_on_scale = (total_x > x[0]) & (total_x < x[-1])
        assert len(values) >= 4
        assert is_on_scale.sum() > 50
        # Platt's rescaled log odds are not exactly linear between two ticks.
        np.testing.assert_allclose(
            np.interp(total_x[is_on_scale], x, link(values)),
            link(expected[is_on_scale]),
            rtol=0,
            atol=0.02 if model.pipeline.calibration else 1e-3,
        )


@pytest.mark.parametrize("case", NOMOGRAM_CASES)
def test_nomogram_reproduces_predict_and_labels_do_not_overlap(case):
    figure = plot_figure("nomogram", *fit_case(case))
    compare_nomogram_with_predict(fit_case(case)[0], figure)
    assert ("changes direction" in figure.caption) == (case != "calibrated")
    boxes = [text.get_window_extent() for text in figure.canvas.axes[0].texts if text.get_text()]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_nomogram_without_caps_reproduces_predict():
    fit = fit_final_model(simulate_patients("binary"), "logistic", preprocess={"winsorise": 0})
    figure = plot_figure("nomogram", *fit)
    compare_nomogram_with_predict(fit[0], figure)
    assert "caps" not in figure.caption


@pytest.mark.parametrize("case", ["multiclass", "cause_specific"])
def test_several_linear_predictors_have_panels_and_no_nomogram(case):
    published = PublishedModel(*fit_case(case))
    (job,) = published.list_figure_jobs()
    assert len(job.plot().canvas.axes) == 2
    assert (
        "linear predictors, and a nomogram shows one" in published.make_equation_section().notes[-1]
    )


@pytest.mark.parametrize("case", ["binary", "survival", "continuous"])
def test_forest_plot_shows_the_predicted_change_between_quartiles(case):
    model, coefficients = fit_case(case)
    (ax,) = plot_figure("effects", model, coefficients).canvas.axes
    labels = [label.get_text() for label in ax.get_yticklabels()]
    estimates = dict(zip(labels, ax.lines[-1].get_xdata(), strict=True))
    assert len(estimates) == len(coefficients)
    predictors = simulate_patients(CASES[case][0]).predictors
    for name in ("age", "bmi", "exp", "smoker"):
        (label,) = (label for label in labels if label.startswith(f"{name}: "))
        values = [float(text) for text in label.split(": ")[1].split(" vs ")]
        quartiles = predictors[name].quantile([0.75, 0.25])
        assert values == pytest.approx(quartiles, abs=0.2 * predictors[name].std())
        prediction = model.predict(predictors.iloc[[0, 0]].assign(**{name: values}))["prediction"]
        upper, lower = logit(prediction) if case == "binary" else prediction
        expected = upper - lower if case == "continuous" else np.exp(upper - lower)
        assert estimates[label] == pytest.approx(expected, rel=0.03, abs=0.03)


def test_figures_are_written_with_captions(tmp_path):
    render_figures(PublishedModel(*fit_case("survival")).list_figure_jobs(), tmp_path)
    captions = json.loads((tmp_path / "captions.json").read_text("utf-8"))
    assert [item["name"] for item in captions] == ["effects", "nomogram"]
    assert (tmp_path / "nomogram.pdf").read_bytes().startswith(b"%PDF")

"""The points score, and its chart."""

import numpy as np
import pandas as pd
import pytest
from models.model_cases import finalise_pipeline, make_study, run_training, simulate_patients

from selectbench.models.archive import load_model
from selectbench.models.points import POINTS

TASK_NAMES = [task.name for task in POINTS.tasks]


def look_up_points(chart, variable, value):
    """Read the chart as a clinician would."""
    rows = chart[chart["variable"] == variable]
    if pd.isna(value):
        is_match = rows["if_missing"]
    elif isinstance(value, str):
        is_match = rows["level"] == value
    else:
        is_match = ~(rows["at_least"] > value) & ~(rows["below"] <= value)
    return rows["points"][is_match].item()


@pytest.mark.parametrize(
    ("task_name", "model", "training"),
    [
        ("binary", "points", {"calibrate": True}),
        ("survival", {"name": "points", "splines": True}, {}),
        ("competing_risks", "points", {}),
        ("continuous", "points", {}),
    ],
)
def test_written_chart_reproduces_predict(task_name, model, training, tmp_path):
    study = make_study(simulate_patients(task_name))
    finalise_pipeline(study, model, tmp_path, **training).save(tmp_path)
    chart, by_total = (
        pd.read_csv(tmp_path / name, sep="\t", float_precision="round_trip")
        for name in ("points.tsv", "points_total.tsv")
    )
    frame = simulate_patients(task_name, 40, seed=1).predictors.drop(columns="noise")
    for variable, rows in chart.dropna(subset="at_least").groupby("variable"):
        frame.loc[: len(rows) - 1, variable] = rows["at_least"].to_numpy()  # Exactly at each cut.
    totals = [
        sum(look_up_points(chart, variable, value) for variable, value in row.items())
        for _, row in frame.iterrows()
    ]
    actual = load_model(tmp_path).predict(frame)[by_total.columns]
    pd.testing.assert_frame_equal(actual, by_total.loc[totals].reset_index(drop=True), rtol=1e-6)
    assert chart["points"].max() == 10
    assert (chart.groupby("variable")["points"].min() == 0).all()
    assert (chart["at_least"][chart["variable"] == "age"].dropna() % 1 == 0).all()


@pytest.mark.parametrize("task", POINTS.tasks, ids=TASK_NAMES)
def test_points_approximate_the_regression(task, tmp_path):
    study = make_study(simulate_patients(task.name, 1000))
    fits = run_training(*study, [task.default_model, "points"], tmp_path)
    expected, actual = (fit.predictions[0].prediction.risk for fit in fits)
    assert np.std(actual - expected) < 0.2 * expected.std()
    assert abs(np.mean(actual - expected)) < 0.05 * expected.std()

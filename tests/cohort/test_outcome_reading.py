"""Outcome parsing, and the detection of predictors that leak the outcome."""

import numpy as np
import pandas as pd
import pytest

from selectbench.errors import InputError
from selectbench.tasks import CONTINUOUS

SURVIVAL = {"time": "months", "event": "died"}


@pytest.mark.parametrize(
    ("no", "yes"),
    [("no", "Yes"), ("FALSE", "true"), ("0", "1"), ("0.0", "1.0"), ("0:LIVING", "1:DECEASED")],
)
def test_boolean_labels_determine_positive_class(load, frame, no, yes):
    cohort = load(frame.assign(died=frame.died.map({"no": no, "yes": yes})))
    assert cohort.main.outcome.y.tolist() == (frame.died == "yes").tolist()
    assert cohort.load_report.outcome == f"died = {yes} (against {no})"


@pytest.mark.parametrize(("no", "yes"), [(1, 2), (2, 1), ("alive", "dead")])
def test_other_labels_need_positive(load, frame, no, yes):
    coded = frame.assign(died=frame.died.map({"no": no, "yes": yes}))
    low, high = sorted([no, yes])
    with pytest.raises(InputError, match=f"'{low}', '{high}'.*positive"):
        load(coded)
    y = load(coded, outcome={"column": "died", "positive": yes}).main.outcome.y
    assert y.tolist() == (frame.died == "yes").tolist()


def test_positive_accepts_yaml_booleans(load, frame):
    for positive, level in [(True, "yes"), (False, "no"), ("YES", "yes")]:
        y = load(frame, outcome={"column": "died", "positive": positive}).main.outcome.y
        assert y.tolist() == (frame.died == level).tolist()
    with pytest.raises(InputError, match=r"'positive' is 'dead', but.*'no', 'yes'"):
        load(frame, outcome={"column": "died", "positive": "dead"})


def test_several_values_can_be_positive(load, frame):
    frame["died"] = ["DOD", "NED", "DOC", "NED"] * 10
    cohort = load(frame, outcome=SURVIVAL | {"positive": ["DOD", "DOC"]})
    assert cohort.main.outcome.event.tolist() == [True, False] * 20


def test_invalid_label_in_boolean_outcome_is_rejected(load, frame):
    frame.loc[4, "died"] = "yse"
    with pytest.raises(InputError, match="'yse' in row 6"):
        load(frame, outcome={"column": "died", "positive": "yes"})


def test_rows_with_no_outcome_are_dropped_and_counted(load, frame):
    frame.loc[[0, 2, 5], "died"] = ["", "NA", "unknown"]
    frame.loc[7, "months"] = np.nan
    cohort = load(frame, outcome=SURVIVAL)
    assert cohort.load_report.flow == {"main": [("read", 40), ("with an outcome", 36)]}
    assert cohort.main.ids[:5].tolist() == ["2", "4", "5", "7", "9"]
    assert cohort.main.predictors.age.tolist() == frame.age.drop([0, 2, 5, 7]).tolist()


def test_continuous_task_is_inferred_or_declared(load, frame):
    outcome = load(frame, outcome="größe").main.outcome
    assert (outcome.task.name, outcome.y.tolist()) == ("continuous", frame["größe"].tolist())
    frame["score"] = [0, 1, 2, 3] * 10
    with pytest.raises(InputError, match="continuous: true"):
        load(frame, outcome="score")
    assert load(frame, outcome={"column": "score", "continuous": True}).main.outcome.y.max() == 3


def test_external_outcome_must_have_main_task(load, save, frame):
    external = {"b": save(frame[30:].assign(crp=[1, 2] * 5), "b.csv")}
    cohort = load(frame[:30], outcome="crp", external=external)
    assert cohort.external["b"].outcome.task == cohort.main.outcome.task == CONTINUOUS
    external = {"b": {"path": "b.csv", "outcome": SURVIVAL}}
    with pytest.raises(InputError, match="outcome is survival, and the main table's is binary"):
        load(frame[:30], external=external)


def test_zero_time_is_accepted_and_negative_time_is_rejected(load, frame):
    frame.loc[2, "months"] = 0
    assert load(frame, outcome=SURVIVAL).main.outcome.time[2] == 0
    frame.loc[6, "months"] = -1.5
    with pytest.raises(InputError, match=r"'months' is negative: '-1.5' in row 8"):
        load(frame, outcome=SURVIVAL)


def test_censoring_before_binary_at_is_never_a_negative(load, frame):
    frame["months"] = [5, 5, 12, 12, 13, *np.arange(35) + 1.5]
    frame["died"] = ["no", "no", "no", "yes", "yes", *["yes"] * 20, *["no"] * 15]
    cohort = load(frame, outcome=SURVIVAL | {"binary_at": 12})
    assert cohort.load_report.flow["main"][-1] == ("not censored before months = 12", 38)
    assert cohort.main.outcome.y.tolist() == [0, 1, 0] + [1] * 11 + [0] * 24
    frame.loc[2, "months"] = 11.9
    with pytest.raises(InputError, match=r"3 of 40 rows \(7.5%\).*survival outcome"):
        load(frame, outcome=SURVIVAL | {"binary_at": 12})


COPIES = {
    "recoded": lambda f: np.where(f.died == "yes", 2, 1),
    "in words": lambda f: np.where(f.died == "yes", "Dead", "Alive"),
    "with gaps": lambda f: (f.died == "no").astype(float).mask(f.index < 4),
    "with causes": lambda f: np.where(f.died == "yes", ["DOD", "DOC"] * 20, "NED"),
    "only known for the dead": lambda f: f["größe"].where(f.died == "yes"),
    "time in days": lambda f: (f.months * 30.44).round(),
    "log time": lambda f: np.log1p(f.months),
    "time in most rows": lambda f: f.months.mask(f.index % 10 == 0, 1.0),
}


@pytest.mark.parametrize("variant", COPIES)
def test_outcome_copy_is_rejected(load, frame, variant):
    frame["other"] = COPIES[variant](frame)
    with pytest.raises(InputError, match=r"1 predictor.*'other' leaks.*exclude.*confirm"):
        load(frame, outcome=SURVIVAL)
    assert "other" in load(frame, outcome=SURVIVAL, confirm="other").main.predictors
    assert "other" not in load(frame, outcome=SURVIVAL, exclude="other").main.predictors


def test_separating_measurement_is_not_outcome_copy(load, frame):
    frame["marker"] = frame["größe"] + 100 * (frame.died == "yes")
    assert "marker" in load(frame).main.predictors


def test_noise_is_not_outcome_copy(load, frame):
    rng = np.random.default_rng(3)
    noise = [
        rng.normal(size=(40, 2000)),
        rng.poisson(0.5, (40, 2000)),
        rng.random((40, 2000)) < 0.5,
    ]
    table = pd.DataFrame(np.hstack(noise)).add_prefix("g").join(frame[["months", "died"]])
    assert load(table, outcome=SURVIVAL).main.predictors.shape == (40, 6000)

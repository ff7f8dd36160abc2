"""Event codings, times and dates that have a wrong reading."""

import numpy as np
import pandas as pd
import pytest

from selectbench.errors import InputError

SURVIVAL = {"time": "days", "event": "died"}
INTERVAL = {"start": "first", "end": "last", "event": "died"}


@pytest.mark.parametrize("name", ["CNSR", "censorship", "isAlive", "event_free", "os.cens"])
def test_non_event_name_needs_positive(load, patients, name):
    table = patients.assign(**{name: 1 - patients.died}).drop(columns="died")
    outcome = {"time": "days", "event": name}
    with pytest.raises(InputError, match="positive: 0"):
        load(table, outcome=outcome)
    event = load(table, outcome=outcome | {"positive": 0}).main.outcome.event
    assert event.tolist() == patients.died.tolist()


@pytest.mark.parametrize(("event", "step"), [(1, 2), (0, 1)])
def test_time_missing_by_event_is_rejected(load, patients, event, step):
    is_moved = (patients.died == event) & (patients.index % step == 0)
    table = patients.assign(days=patients.days.mask(is_moved), other=patients.days.where(is_moved))
    with pytest.raises(InputError, match=f"{is_moved.sum()} of .*list both"):
        load(table, outcome=SURVIVAL, exclude="other")
    main = load(table, outcome={"time": ["other", "days"], "event": "died"}).main
    assert main.outcome.time.tolist() == patients.days.tolist()
    assert list(main.predictors) == ["age", "crp"]
    confirmed = load(table, outcome=SURVIVAL, exclude="other", confirm="days")
    assert len(confirmed.main) == (~is_moved).sum()


def test_time_missing_at_random_is_dropped(load, patients):
    table = patients.assign(days=patients.days.mask(patients.index % 5 == 0))
    assert len(load(table, outcome=SURVIVAL).main) == 160


@pytest.mark.parametrize(
    ("levels", "other"), [((0, 1), -3), ((1, 2), 9), (("Alive", "Dead"), "Lost")]
)
def test_several_non_positive_values_are_rejected(load, patients, levels, other):
    table = patients.assign(died=[other] * 10 + [levels[value] for value in patients.died[10:]])
    outcome = {"column": "died", "positive": levels[1]}
    with pytest.raises(InputError, match=f"'{other}'.*'negative'"):
        load(table, outcome=outcome)
    assert len(load(table, outcome=outcome, missing={"died": other}).main) == 190
    main = load(table, outcome=outcome | {"negative": [levels[0], other]}).main
    assert (len(main), main.outcome.event_count) == (200, patients.died[10:].sum())
    with pytest.raises(InputError, match=f"the values '{other}'"):
        load(table, outcome=outcome | {"negative": levels[0]})


@pytest.mark.parametrize("text", ["Not Reported", "don't know", "9: Unknown"])
def test_unknown_outcome_text_is_missing(load, patients, text):
    table = patients.assign(died=[text] * 10 + ["Alive", "Dead"] * 95)
    main = load(table, outcome={"column": "died", "positive": "Dead"}).main
    assert (len(main), main.outcome.event_count) == (190, 95)


@pytest.mark.parametrize(
    "date_format", ["%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d%b%Y", "%b %d, %Y", "serial"]
)
def test_dates_need_start_and_end(load, patients, date_format):
    first = pd.Timestamp("2010-01-01") + pd.to_timedelta(patients.index.to_series() * 7, "D")
    dates = {"first": first, "last": first + pd.to_timedelta(patients.days, "D")}
    for name, values in dates.items():
        serials = (values - pd.Timestamp("1899-12-30")).dt.days
        dates[name] = serials if date_format == "serial" else values.dt.strftime(date_format)
    table = patients.drop(columns="days").assign(**dates)
    with pytest.raises(InputError, match=r"holds dates.*start:"):
        load(table, outcome={"time": "last", "event": "died"})
    assert load(table, outcome=INTERVAL).main.outcome.time.tolist() == patients.days.tolist()


@pytest.mark.parametrize(
    ("first", "last", "message"),
    [
        ("01/02/2020", "03/04/2021", "day or the month first"),
        ("2020-01-31", "2019-01-31", "before the start"),
        ("2020-01-31", "2021-02-30", "must hold dates"),
        ("2020-01-31", "9999-12-31", "must hold dates"),
        ("2020-01-31", "365", "must hold dates"),
    ],
)
def test_invalid_interval_is_rejected(load, patients, first, last, message):
    with pytest.raises(InputError, match=message):
        load(patients.assign(first=first, last=last), outcome=INTERVAL)


def test_random_date_text_gives_cohort_or_input_error(load, patients):
    rng = np.random.default_rng(0)
    tokens = [
        "2020",
        "-",
        "01",
        "/",
        "31",
        "Jan",
        " ",
        "T",
        "12:30",
        "Z",
        "+99",
        "0000",
        "é",
        "1e9",
    ]
    table, error_count = patients[:30].assign(first="1990-01-01"), 0
    for _ in range(25):
        cells = ["".join(rng.choice(tokens, rng.integers(1, 8))) for _ in range(30)]
        try:
            assert (load(table.assign(last=cells), outcome=INTERVAL).main.outcome.time >= 0).all()
        except InputError:
            error_count += 1
    assert error_count > 0


def test_missing_code_in_time_is_rejected(load, patients):
    patients.loc[:4, "days"] = 9999
    with pytest.raises(InputError, match="'days' has 9999 in 5 row"):
        load(patients, outcome=SURVIVAL)
    assert len(load(patients, outcome=SURVIVAL, missing=[9999]).main) == 195

"""Event columns with competing events."""

import numpy as np
import pytest
from pydantic import ValidationError

from selectbench.errors import InputError
from selectbench.tasks import COMPETING_RISKS, SURVIVAL

STATUSES = ["alive", "relapse", "death"]
RELAPSE = {"time": "days", "event": "status", "positive": "relapse"}
COMPETING = RELAPSE | {"competing": ["death"]}


@pytest.fixture
def table(patients):
    status = np.random.default_rng(2).choice(STATUSES, len(patients))
    return patients.drop(columns="died").assign(status=status)


def test_competing_event_has_its_own_code(load, table):
    cohort = load(table, outcome=COMPETING)
    outcome = cohort.main.outcome
    assert outcome.task == COMPETING_RISKS
    assert outcome.y["event"].tolist() == table.status.map(STATUSES.index).tolist()
    assert outcome.time.tolist() == table.days.tolist()
    assert "relapse (against alive; competing event: death)" in cohort.load_report.outcome


def test_positive_defaults_to_one_beside_competing_codes(load, table):
    table["status"] = [0, 1, 2, 3] * 50
    outcome = {"time": "days", "event": "status", "competing": [2, 3]}
    assert load(table, outcome=outcome).main.outcome.y["event"].tolist() == [0, 1, 2, 2] * 50
    with pytest.raises(InputError, match="say which is the event"):
        load(table, outcome=outcome | {"competing": 2})
    with pytest.raises(InputError, match="has the values '0', '3'"):
        load(table, outcome=outcome | {"positive": 1, "competing": 2})


@pytest.mark.parametrize("keys", [{"competing": []}, {"negative": ["alive", "death"]}])
def test_other_events_are_censored_only_on_request(load, table, keys):
    with pytest.raises(InputError, match=r"'alive', 'death'.*'competing'"):
        load(table, outcome=RELAPSE)
    outcome = load(table, outcome=RELAPSE | keys).main.outcome
    assert outcome.task == SURVIVAL
    assert outcome.event.tolist() == (table.status == "relapse").tolist()


@pytest.mark.parametrize(("status", "key"), [("relapse", "positive"), ("death", "competing")])
def test_cause_with_no_events_is_rejected(load, table, status, key):
    with pytest.raises(InputError, match=f"'{key}' is '{status}', but no row has that"):
        load(table[table.status != status], outcome=COMPETING)
    with pytest.raises(InputError, match=r"no row (has an|with a time has a competing) event"):
        load(table.assign(days=table.days.mask(table.status == status)), outcome=COMPETING)


@pytest.mark.parametrize("status", ["relapse", "death"])
def test_external_cohort_can_lack_a_cause(load, save, table, status):
    rows = table[150:].query("status != @status")
    cohort = load(table[:150], outcome=COMPETING, external={"b": save(rows, "b.csv")})
    assert cohort.external["b"].outcome.y["event"].tolist() == list(
        map(STATUSES.index, rows.status)
    )


def test_value_has_one_role(load, table):
    with pytest.raises(InputError, match="'relapse' of 'status' is both 'positive' and 'compet"):
        load(table, outcome=RELAPSE | {"competing": ["death", "relapse"]})
    with pytest.raises(ValidationError, match="'competing' needs 'time'"):
        load(table, outcome={"column": "status", "competing": "death"})


def test_competing_event_before_binary_at_is_a_negative(load, table):
    table.loc[table.status == "alive", "days"] += 365
    y = load(table, outcome=COMPETING | {"binary_at": 365}).main.outcome.y
    assert y.tolist() == ((table.status == "relapse") & (table.days <= 365)).tolist()
    with pytest.raises(InputError, match="censored before binary_at"):
        load(table, outcome=RELAPSE | {"competing": [], "binary_at": 365})


LEAKS = {
    "cause": lambda table: table.status == "relapse",
    "competing": lambda table: table.status == "death",
    "any": lambda table: table.status != "alive",
    "dead": lambda table: (
        (table.status == "death") | (table.status == "relapse") & (table.age > 60)
    ),
}


@pytest.mark.parametrize("name", LEAKS)
def test_indicator_of_any_cause_is_rejected(load, table, name):
    with pytest.raises(InputError, match=f"1 predictor.*'{name}'"):
        load(table.assign(**{name: LEAKS[name](table).astype(int)}), outcome=COMPETING)

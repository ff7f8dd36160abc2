"""Multiclass outcomes: their labels, the columns that are refused, and leakage."""

import numpy as np
import pytest

from selectbench.errors import InputError
from selectbench.tasks import BINARY, MULTICLASS

SUBTYPES = ["Basal", "HER2", "LumA", "LumB", "Normal"]
DECLARED = {"column": "subtype", "multiclass": True}


@pytest.fixture
def tumours(patients):
    subtype = np.random.default_rng(2).choice(SUBTYPES, len(patients))
    return patients.drop(columns=["days", "died"]).assign(subtype=subtype)


def get_labels(cohort):
    outcome = cohort.main.outcome
    return [outcome.labels[code] for code in outcome.y]


def test_text_labels_are_classes(load, tumours):
    expected = tumours.subtype[4:].tolist()
    tumours.loc[:3, "subtype"] = ["", "Unknown", "not reported", "NA"]
    tumours.loc[4, "subtype"] = f" {tumours.subtype[4].swapcase()} "
    cohort = load(tumours, outcome="subtype")
    assert (cohort.main.outcome.task, get_labels(cohort)) == (MULTICLASS, expected)
    assert cohort.load_report.flow["main"][-1] == ("with an outcome", 196)
    assert cohort.load_report.outcome == "subtype (5 classes: Basal, HER2, LumA, LumB, Normal)"


def test_numeric_codes_need_multiclass(load, tumours):
    tumours["subtype"] = [10.0, 2.0, 1.0, 11.0] * 50
    with pytest.raises(InputError, match="multiclass: true"):
        load(tumours, outcome="subtype")
    cohort = load(tumours, outcome=DECLARED)
    assert cohort.main.outcome.labels == ("1", "2", "10", "11")
    assert get_labels(cohort) == ["10", "2", "1", "11"] * 50


def test_missing_code_is_not_a_class(load, tumours):
    tumours["subtype"] = [1, 2, 3, 99] * 50
    with pytest.raises(InputError, match="99 in 50 row"):
        load(tumours, outcome=DECLARED)
    assert len(load(tumours, outcome=DECLARED, missing=99).main) == 150


@pytest.mark.parametrize(
    "labels",
    [
        ["yes", "no", "partly", "later"],
        ["Alive", "Dead", "Lost to follow-up", "Alive"],
        ["alive", "died of disease", "died of other causes", "alive"],
        ["0:LIVING", "1:DECEASED", "2:MOVED", "0:LIVING"],
        ["positive", "negative", "weak", "negative"],
        ["G1", "G2", "G3", "GX"],
    ],
)
def test_doubtful_labels_need_multiclass(load, tumours, labels):
    tumours["subtype"] = labels * 50
    with pytest.raises(InputError, match="multiclass: true"):
        load(tumours, outcome="subtype")
    assert get_labels(load(tumours, outcome=DECLARED)) == labels * 50


def test_two_labels_and_unknown_are_binary(load, tumours):
    tumours["subtype"] = ["yes", "no", "unknown", "not reported"] * 50
    assert load(tumours, outcome="subtype").main.outcome.task == BINARY
    with pytest.raises(InputError, match="needs at least 3"):
        load(tumours, outcome=DECLARED)


@pytest.mark.parametrize("multiclass", [False, True])
def test_identifier_is_not_an_outcome(load, tumours, multiclass):
    with pytest.raises(InputError, match=r"30 distinct values in 30 rows.*identifier"):
        load(tumours[:30], outcome={"column": "patient", "multiclass": multiclass})


def test_rare_class_is_rejected_with_its_count(load, tumours):
    tumours.loc[:3, "subtype"] = "Claudin"
    with pytest.raises(InputError, match="'Claudin' has 4"):
        load(tumours, outcome="subtype")
    merged = load(tumours, outcome="subtype", recode={"Subtype": {"Claudin": "Basal"}})
    assert get_labels(merged)[:4] == ["Basal"] * 4
    assert merged.recode == {"subtype": {"Claudin": "Basal"}}
    assert len(load(tumours, outcome="subtype", missing={"subtype": "Claudin"}).main) == 196


COPIES = {
    "codes": lambda subtype: subtype.map(dict(zip(SUBTYPES, [3, 1, 5, 2, 4], strict=True))),
    "merged classes": lambda subtype: subtype.str[:3],
    "indicator of one class": lambda subtype: (subtype == "HER2").astype(int),
    "present in one class": lambda subtype: subtype.index.to_series().where(subtype == "LumA") / 7,
}


@pytest.mark.parametrize("variant", COPIES)
def test_copy_of_classes_is_rejected(load, tumours, variant):
    tumours["other"] = COPIES[variant](tumours.subtype)
    with pytest.raises(InputError, match=r"1 predictor.*'other' leaks 'subtype = "):
        load(tumours, outcome="subtype")


def test_separating_measurement_is_not_a_copy_of_classes(load, tumours):
    tumours["marker"] = tumours.crp + 100 * tumours.subtype.map(SUBTYPES.index)
    assert "marker" in load(tumours, outcome="subtype").main.predictors

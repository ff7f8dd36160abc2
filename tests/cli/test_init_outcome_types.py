"""``init`` and ``check`` on multiclass outcomes and competing risks."""

import numpy as np
import pytest
from cli.conftest import read_data_section


def assign_labels(patients, name, labels):
    values = np.random.default_rng(0).permutation(np.resize(labels, len(patients)))
    return patients.drop(columns="died").assign(**{name: values})


@pytest.mark.parametrize(
    ("labels", "expected_roles"),
    [
        ([0, 1, 2, 0], {"positive": ["1"], "competing": ["2"]}),
        (
            ["censored", "relapse", "death", "censored"],
            {"positive": ["relapse"], "competing": ["death"]},
        ),
        (
            ["Alive", "Dead of cancer", "Dead of other causes", "Lost to follow-up"],
            {
                "positive": ["Dead of cancer"],
                "competing": ["Dead of other causes"],
                "negative": ["Alive", "Lost to follow-up"],
            },
        ),
    ],
)
def test_init_proposes_competing_events(run_cli, save, patients, labels, expected_roles):
    output = run_cli("init", save(assign_labels(patients, "status", labels)))
    assert "Guessed competing" in output
    assert read_data_section()["outcome"] == {"time": "days", "event": "status"} | expected_roles
    text = " ".join(run_cli("check").split())
    assert "Censored: 100 (50.0%), Competing event: 50 (25.0%), Event: 50 (25.0%)" in text
    assert "By Riley's criteria, 2 candidate parameter(s)" in text


@pytest.mark.parametrize("labels", [["A", "B", "C", "D", "E"], [1, 2, 3, 4, 5]])
def test_init_proposes_classes(run_cli, save, patients, labels):
    run_cli("init", save(assign_labels(patients, "subtype", labels)))
    assert read_data_section()["outcome"] == {"column": "subtype", "multiclass": True}
    assert f"200 patients. {labels[0]}: 40 (20.0%), {labels[1]}: 40" in run_cli("check")


def test_init_does_not_propose_an_unknown_outcome_as_a_class(run_cli, save, patients):
    labels = ["positive", "negative", "equivocal"]
    run_cli("init", save(assign_labels(patients, "her2", labels)), "--outcome", "her2")
    data = read_data_section()
    assert data["outcome"] == {"column": "her2", "positive": ["positive"]}
    assert data["missing"] == {"her2": ["equivocal"]}

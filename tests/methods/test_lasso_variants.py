"""The relaxed and priority lassos, against glmnet's results from reference/make_glmnet.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from methods.tables import TASK_NAMES, compute_zscores, make_table, simulate_outcome
from numpy.testing import assert_allclose

from selectbench import make_selector
from selectbench.errors import InputError
from selectbench.methods.penalised.base import Penalised
from selectbench.methods.problem import SelectionProblem
from selectbench.tasks import SurvivalOutcome

REFERENCE_DIRECTORY = Path(__file__).parent / "reference"
GLMNET = json.loads((REFERENCE_DIRECTORY / "glmnet.json").read_text())
GROUPS = np.repeat(["clinical", "protein", "gene"], [3, 4, 5])


@pytest.fixture(params=TASK_NAMES)
def case(request, monkeypatch):
    """Return X, y and glmnet's results. Selectors use the folds that glmnet used."""
    table = pd.read_csv(REFERENCE_DIRECTORY / "glmnet.csv")
    monkeypatch.setattr(SelectionProblem, "assign_folds", lambda *_: table["fold"].to_numpy())
    outcomes = {
        "binary": table["binary"],
        "continuous": compute_zscores(table["continuous"]),
        "survival": SurvivalOutcome.from_arrays(table["event"], table["time"]).y,
    }
    return compute_zscores(table.iloc[:, 5:]), outcomes[request.param], GLMNET[request.param]


def test_relaxed_coefficients_match_glmnet(case):
    X, y, expected = case
    for blend in expected["relaxed"]:
        selector = make_selector("relaxed_lasso", lam=GLMNET["lambda"], gamma=blend["gamma"])
        assert_allclose(selector.fit(X, y).coef_, blend["coef"], atol=5e-5)


def test_joint_tuning_matches_cv_glmnet(case, monkeypatch):
    X, y, expected = case
    monkeypatch.setattr(Penalised, "_make_grid", lambda *_: np.array(expected["grid"]))
    selector = make_selector("relaxed_lasso").fit(X, y)
    assert (selector.lambda_, selector.gamma_) == pytest.approx(
        (expected["lambda_min"], expected["gamma_min"])
    )
    errors = selector.cv_.mean
    assert_allclose(errors, expected["deviance"][: len(errors)], rtol=1e-3)


def test_separated_refit_keeps_lasso_coefficients():
    X, _ = make_table()
    y = X["x0"] > X["x0"].median()
    relaxed = make_selector("relaxed_lasso", lam=0.1, gamma=0).fit(X, y)
    assert_allclose(relaxed.coef_, make_selector("lasso", lam=0.1).fit(X, y).coef_)
    assert relaxed.gamma_ == 1
    assert "not identifiable" in relaxed.notes_[0]


@pytest.mark.parametrize("cv_offset", [False, True])
def test_priority_coefficients_match_glmnet_with_offsets(case, cv_offset):
    X, y, expected = case
    selector = make_selector(
        "priority_lasso", lam=GLMNET["lambda"], feature_groups=GROUPS, cv_offset=cv_offset
    )
    key = "priority_cv_offset" if cv_offset else "priority"
    assert_allclose(selector.fit(X, y).coef_, expected[key], atol=2e-5)


@pytest.mark.parametrize("task_name", TASK_NAMES)
def test_first_group_takes_a_shared_signal(task_name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12))
    X[:, 7] = X[:, 0] + 0.1 * rng.normal(size=400)
    # A stronger second effect would attenuate the first group's Cox coefficient.
    y = simulate_outcome(task_name, 1.5 * X[:, 0] + 0.5 * X[:, 8], rng)
    for priority, first, second in ((None, 0, 7), (["gene"], 7, 0)):
        selector = make_selector("priority_lasso", feature_groups=GROUPS, priority=priority)
        coef = selector.fit(X, y).coef_
        assert coef[first] > 3 * abs(coef[second])
        assert 8 in selector.selected_


def test_unknown_priority_group_is_refused():
    selector = make_selector("priority_lasso", feature_groups=GROUPS, priority=["genes"])
    with pytest.raises(InputError, match=r"'genes', which is not a group.*'gene'"):
        selector.fit(*make_table())

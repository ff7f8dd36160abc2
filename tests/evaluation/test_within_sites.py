"""Discrimination that compares only patients of the same site."""

from dataclasses import replace

import numpy as np
import pytest
from evaluation.studies import (
    draw_outcome,
    make_patients,
    make_prediction,
    make_study,
    tabulate_study,
)

from selectbench.evaluation.bootstrap import BootstrapPlan
from selectbench.evaluation.estimates import estimate_metrics
from selectbench.evaluation.scorer import HeldOutPredictions
from selectbench.evaluation.scorer_registry import make_scorer
from selectbench.result_tables import ResultTables
from selectbench.tasks import BINARY, COMPETING_RISKS, SURVIVAL, TASKS, BinaryOutcome

METHOD = {"marker": ("x0",)}


def draw_held_out(task, row_count=90):
    rng = np.random.default_rng(0)
    site_index = rng.integers(4, size=row_count)
    eta = np.round(rng.normal(site_index / 2 - 1), 1)
    prediction = make_prediction(task, eta, np.array([0.5, 1]))
    outcome = draw_outcome(task, eta, rng)
    return HeldOutPredictions(outcome, prediction, np.arange(row_count), site_index)


def make_confounded_patients(task_name, row_count):
    """The site shifts the outcome and x0, which predicts nothing within a site."""
    patients = make_patients(task_name, row_count)
    shift = 1.5 * (np.arange(row_count) % 3 - 1)
    outcome = draw_outcome(TASKS[task_name], shift, np.random.default_rng(1))
    predictors = patients.predictors.assign(x0=patients.predictors["x0"] + shift)
    return replace(patients, predictors=predictors, outcome=outcome)


@pytest.mark.parametrize("task", [BINARY, SURVIVAL, COMPETING_RISKS], ids=lambda task: task.name)
def test_weighted_concordance_equals_count_of_same_site_pairs(task):
    held_out = draw_held_out(task)
    weights = np.random.default_rng(1).poisson(size=len(held_out)).astype(float)
    event, time = held_out.outcome.to_event_times()
    risk, site_index = held_out.prediction.risk, held_out.site_index
    is_pair = event[:, None] & (time[:, None] < time) & (site_index[:, None] == site_index)
    scores = (np.sign(risk[:, None] - risk) + 1) / 2
    expected = np.average(scores, weights=is_pair * np.outer(weights, weights))
    metrics = make_scorer(held_out).compute_metrics(weights[:, None])
    assert metrics[task.primary_metric][0] == pytest.approx(expected, abs=1e-12)


def test_roc_curve_and_delong_variance_follow_within_site_auc():
    scorer = make_scorer(draw_held_out(BINARY, 600))
    estimates = estimate_metrics([scorer], BootstrapPlan(1000, 0))
    _, fpr, columns = scorer.compute_curves(scorer.outcome)["roc"]
    assert np.trapezoid(columns["tpr"], fpr) == pytest.approx(estimates["auc"].value, abs=0.003)
    standard_error = np.linalg.norm(scorer.compute_delong_terms())
    assert standard_error == pytest.approx(estimates["auc"].replicates.std(), rel=0.1)
    pooled = estimate_metrics([scorer.pooled], BootstrapPlan(0, 0))
    assert estimates["pooled_auc"].value == pooled["auc"].value
    assert estimates["average_precision"].value == pooled["average_precision"].value


@pytest.mark.parametrize(
    ("task_name", "split"),
    [
        ("binary", "kfold"),
        ("binary", "holdout"),
        ("multiclass", "kfold"),
        ("survival", "subsample"),
        ("competing_risks", "kfold"),
    ],
)
def test_site_marker_scores_at_chance(task_name, split):
    study = make_study(task_name, split, make_confounded_patients(task_name, 6000))
    results = ResultTables(tabulate_study(*study, METHOD, bootstrap=0, within_sites=True))
    estimates = results["performance"].set_index("metric")["estimate"]
    assert estimates[results.primary_metric] == pytest.approx(0.5, abs=0.04)
    assert results.recommended_row.estimate == pytest.approx(0.5, abs=0.04)
    assert estimates[results.pooled_metric] > 0.65


@pytest.mark.parametrize(("task_name", "split"), [("binary", "site"), ("continuous", "kfold")])
def test_performance_is_unchanged_without_pairs_across_sites(task_name, split):
    study = make_study(task_name, split)
    tables = tabulate_study(*study, METHOD, bootstrap=20, within_sites=True)
    assert tables["performance"].equals(tabulate_study(*study, METHOD, bootstrap=20)["performance"])


def test_outcome_that_is_constant_within_sites_has_reason():
    patients = make_patients("binary", 150)
    patients = replace(patients, outcome=BinaryOutcome((patients.site == "s0").astype(float)))
    tables = tabulate_study(*make_study(main=patients), METHOD, bootstrap=20, within_sites=True)
    rows = tables["performance"].set_index("metric")
    assert np.isnan(rows.loc["auc", "estimate"])
    assert rows.loc["auc", "note"] == "no site has a pair of patients to compare"
    assert np.isfinite(rows.loc["pooled_auc", "estimate"])

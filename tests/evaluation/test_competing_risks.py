"""Competing-risk statistics against R's, which reference/competing_risks.R froze."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from evaluation.studies import METHODS, make_patients, make_study, tabulate_study
from scipy import stats

from selectbench.evaluation.incidence import estimate_incidence
from selectbench.evaluation.risk_groups import run_gray_test, tabulate_incidence
from selectbench.evaluation.scorer import HeldOutPredictions
from selectbench.evaluation.scorer_registry import make_scorer
from selectbench.tasks import CompetingRisksOutcome, CompetingRisksPrediction

EXPECTED = json.loads((Path(__file__).parent / "reference" / "competing_risks.json").read_text())
TIMES = np.array(EXPECTED["times"], float)
RISK, GROUP = np.array(EXPECTED["data"]["risk"]), np.array(EXPECTED["data"]["group"])
OUTCOME = CompetingRisksOutcome.from_arrays(EXPECTED["data"]["event"], EXPECTED["data"]["time"])
INCIDENCE = 0.7 * -np.expm1(-np.outer(np.exp(RISK), TIMES / 12))
HELD_OUT = HeldOutPredictions(
    OUTCOME, CompetingRisksPrediction(RISK, TIMES, 1 - INCIDENCE), np.arange(len(RISK))
)


def compute_metrics(held_out, weights=None):
    scorer = make_scorer(held_out)
    metrics = scorer.compute_metrics(scorer.unit_weights if weights is None else weights)
    return {name: values[0] for name, values in metrics.items()}


def test_metrics_match_r():
    expected = {
        "c_index": EXPECTED["c_index"],
        "td_auc": EXPECTED["td_auc"][-1],
        "brier": EXPECTED["brier"][-1],
        "ibs": np.trapezoid(EXPECTED["brier"], TIMES) / np.ptp(TIMES),
    }
    metrics = compute_metrics(HELD_OUT)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-10)


def test_curves_and_observed_risk_match_r():
    scorer, risk = make_scorer(HELD_OUT), EXPECTED["marginal_incidence"]
    curves = scorer.compute_curves(OUTCOME)
    assert curves["brier"].columns["brier"] == pytest.approx(EXPECTED["brier"], abs=1e-10)
    reference_brier = curves["brier"].columns["reference_brier"]
    assert reference_brier == pytest.approx(EXPECTED["null_brier"], abs=1e-10)
    assert scorer.estimate_observed_mean(1.96).value == pytest.approx(risk, abs=1e-10)
    _, thresholds, columns = curves["decision"]
    expected = risk - (1 - risk) * thresholds / (1 - thresholds)
    assert columns["treat_all"] == pytest.approx(expected, abs=1e-10)


def test_net_benefit_without_censoring_counts_competing_events_as_false_positives():
    held_out = HELD_OUT.take(OUTCOME.y["event"] != 0)
    _, thresholds, columns = make_scorer(held_out).compute_curves(OUTCOME)["decision"]
    is_case = held_out.outcome.event & (held_out.outcome.time <= TIMES[-1])
    is_treated = held_out.prediction.incidence[:, -1] >= thresholds[:, None]
    gains = np.where(is_case, 1, -(thresholds / (1 - thresholds))[:, None])
    assert columns["net_benefit"] == pytest.approx((is_treated * gains).mean(axis=1))


def test_weights_equal_repeated_rows():
    rows = np.random.default_rng(0).integers(len(RISK), size=len(RISK))
    weights = np.bincount(rows, minlength=len(RISK))[:, None].astype(float)
    actual, expected = compute_metrics(HELD_OUT, weights), compute_metrics(HELD_OUT.take(rows))
    for metric in OUTCOME.task.metrics:
        assert actual[metric] == pytest.approx(expected[metric], abs=1e-10)


@pytest.mark.parametrize("group", range(3))
def test_incidence_and_variance_match_cmprsk(group):
    incidence, variance = estimate_incidence(OUTCOME.take(group == GROUP), TIMES)
    assert incidence == pytest.approx(EXPECTED["group_incidence"][group], abs=1e-10)
    assert variance == pytest.approx(EXPECTED["group_variance"][group], abs=1e-10)


def test_incidence_band_is_symmetric_on_log_log_scale():
    table = tabulate_incidence(OUTCOME, GROUP, 3)
    assert table.eval("0 <= lower <= incidence <= upper <= 1").all()
    (row,) = table.query("risk_group == 'high' and time == 4").itertuples()
    incidence, variance = EXPECTED["group_incidence"][2][1], EXPECTED["group_variance"][2][1]
    margin = stats.norm.ppf(0.975) * np.sqrt(variance) / (incidence * -np.log(incidence))
    expected = np.log(-np.log(incidence)) + np.array([margin, -margin])
    assert np.log(-np.log([row.lower, row.upper])) == pytest.approx(expected)


def test_gray_test_matches_cmprsk_and_is_corrected_for_overlap():
    expected = EXPECTED["gray"]
    result = run_gray_test(OUTCOME, GROUP, 1.0)
    assert result[:3] == pytest.approx((expected["stat"], expected["df"], expected["pv"]), abs=1e-9)
    corrected_p = stats.chi2.sf(expected["stat"] / 1.5**2, 2)
    assert run_gray_test(OUTCOME, GROUP, 1.5).p == pytest.approx(corrected_p)


def test_gray_test_is_undefined_if_a_group_is_never_at_risk():
    outcome = CompetingRisksOutcome.from_arrays([0, 0, 1, 2, 1], [1, 1, 2, 3, 4])
    result = run_gray_test(outcome, np.array([0, 0, 1, 1, 1]), 1.0)
    assert np.isnan(result.p)
    assert "too few patients" in result.note


def test_external_cohort_without_event_of_interest_has_reasons():
    patients = make_patients("competing_risks", 60, 1)
    codes = 2 * patients.outcome.competing_event
    external = replace(
        patients, outcome=CompetingRisksOutcome.from_arrays(codes, patients.outcome.time)
    )
    study = make_study("competing_risks", external={"york": external})
    tables = tabulate_study(*study, {"good": METHODS["good"]}, bootstrap=20)
    rows = tables["performance"].query("cohort == 'york'").set_index("metric")
    assert rows.loc[["c_index", "td_auc"], "estimate"].isna().all()
    assert set(rows.loc[["c_index", "td_auc"], "note"]) == {"no event of interest"}
    assert rows.loc["brier", "estimate"] > 0
    assert tables["gray_test"].query("cohort == 'york'")["note"].tolist() == ["no events"]

"""Resamples, intervals and tests."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from evaluation.studies import make_study
from scipy import stats
from sklearn.metrics import roc_auc_score

from selectbench.evaluation import bootstrap
from selectbench.evaluation.bootstrap import (
    BootstrapPlan,
    compute_small_sample_factor,
    make_bootstrap_plan,
)
from selectbench.evaluation.comparisons import (
    adjust_p_values,
    compare_estimates,
    compute_signed_rank_p,
)
from selectbench.evaluation.estimates import (
    Estimate,
    add_out_of_bag,
    aggregate_delong_terms,
    estimate_metrics,
    estimate_primary_metric,
)
from selectbench.evaluation.proportions import compute_wilson_interval
from selectbench.evaluation.scorer import HeldOutPredictions
from selectbench.evaluation.scorer_registry import make_scorer
from selectbench.tasks import BinaryOutcome, BinaryPrediction

HOLDOUT_PLAN = BootstrapPlan(300, 1)
FIVE_FOLD_PLAN = replace(HOLDOUT_PLAN, test_train_ratio=0.25)


def make_scorers(y, risk, fold_count=1, patient_index=None):
    rows = np.arange(len(y))
    held_out = HeldOutPredictions(
        BinaryOutcome(np.array(y, float)),
        BinaryPrediction(np.array(risk, float)),
        rows if patient_index is None else patient_index,
    )
    return [make_scorer(held_out.take(fold)) for fold in np.array_split(rows, fold_count)]


def estimate_auc(scorers, plan=HOLDOUT_PLAN):
    return add_out_of_bag(estimate_primary_metric(scorers, plan), scorers)


def make_split_estimate(split_values, plan, metric="auc"):
    return Estimate(metric, plan, np.array(split_values), np.empty(0))


def get_interval_width(estimate):
    return np.ptp(estimate.interval)


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    return y, 1 / (1 + np.exp(0.5 - y - rng.normal(size=200)))


def test_replicates_equal_metric_on_resampled_patients(sample):
    y, risk = sample
    counts = np.hstack(list(HOLDOUT_PLAN.iter_draw_counts(200)))
    assert counts.shape == (200, 300)
    assert (counts.sum(axis=0) == 200).all()
    estimate = estimate_auc(make_scorers(y, risk))
    for b in (0, 299):
        is_out_of_bag = counts[:, b] == 0
        assert estimate.replicates[b] == pytest.approx(
            roc_auc_score(y, risk, sample_weight=counts[:, b])
        )
        assert estimate.out_of_bag[b] == pytest.approx(
            roc_auc_score(y[is_out_of_bag], risk[is_out_of_bag])
        )
    estimates = estimate_metrics(make_scorers(y, risk), HOLDOUT_PLAN)
    assert (estimates["auc"].replicates == estimate.replicates).all()


def test_resamples_are_independent_of_block_size(monkeypatch):
    expected = np.hstack(list(HOLDOUT_PLAN.iter_draw_counts(101)))
    monkeypatch.setattr(bootstrap, "_CACHE_CELLS", 1)
    assert (np.hstack(list(HOLDOUT_PLAN.iter_draw_counts(101))) == expected).all()


def test_duplicated_patient_rows_do_not_narrow_interval(sample):
    y, risk = sample
    original = make_scorers(y, risk)
    tripled = make_scorers(np.tile(y, 3), np.tile(risk, 3), 1, np.tile(np.arange(200), 3))
    assert estimate_auc(tripled).interval == pytest.approx(estimate_auc(original).interval)
    expected, actual = (aggregate_delong_terms(s, HOLDOUT_PLAN) for s in (original, tripled))
    assert actual @ actual == pytest.approx(expected @ expected, rel=0.01)


def test_identical_repeats_do_not_narrow_interval(sample):
    scorers = make_scorers(*sample, fold_count=5)
    repeated = estimate_auc(scorers * 10, replace(FIVE_FOLD_PLAN, repeat_count=10))
    assert repeated.interval == pytest.approx(estimate_auc(scorers, FIVE_FOLD_PLAN).interval)


def test_independent_repeats_have_uncertainty_of_one_repeat():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    single_plan = BootstrapPlan(2000, 1, test_train_ratio=0.25)
    repeated_plan = replace(single_plan, repeat_count=7)
    scorers = [scorer for _ in range(7) for scorer in make_scorers(y, rng.random(200), 5)]
    single, repeated = estimate_auc(scorers[:5], single_plan), estimate_auc(scorers, repeated_plan)
    assert get_interval_width(repeated) == pytest.approx(get_interval_width(single), rel=0.1)
    delong_error = np.linalg.norm(aggregate_delong_terms(scorers, repeated_plan))
    assert delong_error == pytest.approx(repeated.replicates.std(), rel=0.1)
    expected, _ = single_plan.compute_split_standard_error(single.split_values)
    actual, _ = repeated_plan.compute_split_standard_error(np.tile(single.split_values, 7))
    assert actual == pytest.approx(expected, rel=0.1)


def test_overlapping_splits_scale_intervals_of_estimates_and_differences(sample):
    y, risk = sample
    a, b = make_scorers(y, risk, 5), make_scorers(y, np.roll(risk, 2), 5)
    assert get_interval_width(estimate_auc(a, FIVE_FOLD_PLAN)) == pytest.approx(
        1.5 * get_interval_width(estimate_auc(a))
    )

    def compute_margins(plan):
        terms = aggregate_delong_terms(a, plan) - aggregate_delong_terms(b, plan)
        results = compare_estimates(estimate_auc(a, plan), estimate_auc(b, plan), terms)
        return np.array([r.upper - r.difference for r in results if r.test != "signed_rank"])

    assert compute_margins(FIVE_FOLD_PLAN) == pytest.approx(1.5 * compute_margins(HOLDOUT_PLAN))


@pytest.mark.parametrize(
    ("split", "variance_factor"),
    [
        ("holdout", 1),
        ("kfold", 2.25),
        ("site", 2.5),
        ("subsample", 2 + 3 / 7),
        ({"folds": 10}, 2.97),
    ],
)
def test_standard_error_factor_by_split_kind(split, variance_factor):
    _, plan = make_study(split=split)
    factor = make_bootstrap_plan(plan.kind, plan.outer, 0, 0).standard_error_factor
    assert factor**2 == pytest.approx(variance_factor, rel=0.01)


@pytest.mark.parametrize(
    ("split", "repeat_count"),
    [({"repeats": 3}, 3), ({"kind": "subsample", "repeats": 100}, 5), ("site", 1)],
)
def test_repeat_count_by_split_kind(split, repeat_count):
    _, plan = make_study(split=split)
    assert make_bootstrap_plan(plan.kind, plan.outer, 0, 0).repeat_count == repeat_count


def test_small_sample_factor_matches_simulation():
    rng = np.random.default_rng(0)
    counts, values = rng.poisson(size=(200_000, 2)), rng.normal(size=(200_000, 2))
    is_nonempty = counts.sum(axis=1) > 0
    counts, values = counts[is_nonempty], values[is_nonempty]
    deviations = (counts * values).sum(axis=1) / counts.sum(axis=1) - values.mean(axis=1)
    expected = np.sqrt(0.5 / deviations.var())
    assert compute_small_sample_factor([(2,)]) == pytest.approx(expected, rel=0.01)
    assert compute_small_sample_factor([(10, 40), (0, 3)]) == 1


def test_delong_matches_proc(reference):
    data = pd.read_csv(reference / "delong.csv")
    expected = json.loads((reference / "delong.json").read_text())
    a, b = (make_scorers(data["label"], data[column]) for column in ("score_a", "score_b"))
    terms_a, terms_b = (aggregate_delong_terms(scorers, HOLDOUT_PLAN) for scorers in (a, b))
    actual = [terms_a @ terms_a, terms_b @ terms_b, terms_a @ terms_b]
    assert actual == pytest.approx([expected[key] for key in ("var_a", "var_b", "cov")], abs=1e-12)
    _, result = compare_estimates(estimate_auc(a), estimate_auc(b), terms_a - terms_b)
    assert result.p == pytest.approx(expected["p_two_sided"], abs=1e-10)
    assert [result.lower, result.upper] == pytest.approx(expected["ci95_difference"], abs=1e-10)


def test_t_tests_match_scipy_and_nadeau_bengio():
    a, b = np.random.default_rng(0).uniform(0.5, 0.9, (2, 10))
    plan = BootstrapPlan(0, 0, has_independent_splits=True)
    paired, _ = compare_estimates(make_split_estimate(a, plan), make_split_estimate(b, plan))
    expected = stats.ttest_rel(a, b)
    assert (paired.test, paired.p) == ("paired_t", pytest.approx(expected.pvalue))
    assert (paired.lower, paired.upper) == pytest.approx(tuple(expected.confidence_interval()))
    plan = BootstrapPlan(0, 0, test_train_ratio=1 / 4)
    corrected, signed_rank = compare_estimates(
        make_split_estimate(a, plan), make_split_estimate(b, plan)
    )
    t = (a - b).mean() / np.sqrt((1 / 10 + 1 / 4) * (a - b).var(ddof=1))
    assert corrected.p == pytest.approx(2 * stats.t.sf(abs(t), 9))
    assert "overlap" in signed_rank.note


@pytest.mark.parametrize(("size", "decimals"), [(5, 9), (10, 0), (30, 9), (100, 9), (100, 1)])
def test_signed_rank_matches_scipy(size, decimals):
    differences = np.random.default_rng(size).normal(0.3, size=size).round(decimals)
    expected = stats.wilcoxon(differences).pvalue
    assert compute_signed_rank_p(differences) == pytest.approx(expected, abs=1e-10)


def test_identical_pipelines_have_p_of_one(sample):
    estimate = estimate_auc(make_scorers(*sample, fold_count=5), FIVE_FOLD_PLAN)
    results = compare_estimates(estimate, estimate, np.zeros(200))
    assert [result.p for result in results] == [1] * 4


@pytest.mark.parametrize(
    ("p_values", "expected"),
    [
        ([0.04, np.nan, 0.001, 0.04, 0.7, 0.012], [0.12, np.nan, 0.005, 0.12, 0.7, 0.048]),
        ([0.6, 0.7], [1, 1]),
        ([np.nan, 0.03], [np.nan, 0.03]),
        ([np.nan], [np.nan]),
    ],
)
def test_holm_adjustment_excludes_missing_values(p_values, expected):
    assert adjust_p_values(np.array(p_values)) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("count", [0, 1, 11, 30])
@pytest.mark.parametrize("z", [1.96, 2.94])
def test_wilson_interval_matches_scipy_and_contains_proportion(count, z):
    expected = stats.binomtest(count, 30).proportion_ci(1 - 2 * stats.norm.sf(z), "wilson")
    proportion, lower, upper = compute_wilson_interval(count / 30, 30, z)
    assert (lower, upper) == pytest.approx(tuple(expected), abs=1e-10)
    assert 0 <= lower <= proportion <= upper <= 1

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from selectbench.cohort.model import Cohort, GroundTruth, LoadReport, Patients
from selectbench.config.split import SplitConfig
from selectbench.errors import InputError
from selectbench.resampling.splits import make_resampling_plan
from selectbench.tasks import BinaryOutcome, ContinuousOutcome, SurvivalOutcome

KINDS = ["holdout", "kfold", "subsample", "site"]


def make_cohort(outcome, ids=None, site=None):
    n = len(outcome)
    ids = np.arange(n) if ids is None else ids
    site = np.array(list("abc"))[ids % 3] if site is None else site
    patients = Patients(pd.DataFrame({"x": np.zeros(n)}), outcome, ids.astype(str), site)
    return Cohort(patients, LoadReport("test"))


def make_binary_outcome(n, positives):
    return BinaryOutcome((np.arange(n) < positives).astype(float))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(5))
def test_a_patient_is_never_on_both_sides_of_any_split(kind, seed):
    rng = np.random.default_rng(seed)
    ids = rng.integers(0, 120, 300)
    outcome = [
        BinaryOutcome(rng.integers(0, 2, 300).astype(float) * (ids % 2)),
        SurvivalOutcome.from_arrays(rng.random(300) < 0.5, rng.exponential(size=300)),
        ContinuousOutcome(rng.normal(size=300) + 5 * (ids % 2)),
    ][seed % 3]
    config = SplitConfig(kind=kind)
    plan = make_resampling_plan(make_cohort(outcome, ids), config, None, seed)
    assert len(plan.splits) == config.count_splits(sites=3, replicates=1)
    for split in plan.splits:
        assert sorted([*split.train, *split.test]) == list(range(300))
        assert not set(ids[split.train]) & set(ids[split.test])
        assert pd.Series(split.inner).groupby(ids[split.train]).nunique().max() == 1


def test_kfold_tests_each_row_once_per_repeat_and_is_stratified():
    outcome = make_binary_outcome(103, 21)
    plan = make_resampling_plan(make_cohort(outcome), SplitConfig(repeats=2), None, 1)
    for repeat in (1, 2):
        tests = [split.test for split in plan.outer if split.repeat == repeat]
        assert sorted(np.concatenate(tests)) == list(range(103))
        assert {outcome.take(rows).event_count for rows in tests} == {4, 5}
        assert {len(rows) for rows in tests} == {20, 21}
    assert set(plan.outer[0].test) != set(plan.outer[5].test)


def test_holdout_keeps_its_share_of_each_class_out_of_the_final_fit():
    outcome = make_binary_outcome(200, 50)
    plan = make_resampling_plan(make_cohort(outcome), SplitConfig(kind="holdout"), None, 1)
    assert plan.splits == (plan.final,)
    assert (len(plan.final.test), outcome.take(plan.final.test).event_count) == (40, 10)


def test_each_replicate_is_split_on_its_own():
    truth = GroundTruth(np.arange(300) % 3, (frozenset(),) * 3)
    cohort = replace(make_cohort(make_binary_outcome(300, 120)), truth=truth)
    plan = make_resampling_plan(cohort, SplitConfig(kind="replicate"), None, 1)
    for k, split in enumerate(plan.outer):
        assert (len(split.train), len(split.test)) == (50, 50)
        assert set(truth.replicate[[*split.train, *split.test]]) == {k}
    with pytest.raises(InputError, match="needs kind 'replicate'"):
        make_resampling_plan(cohort, SplitConfig(), None, 1)


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        (make_binary_outcome(100, 3), "too few positive patients for 5 folds: there are 3"),
        (make_binary_outcome(100, 96), "too few negative patients for 5 folds: there are 4"),
        (
            SurvivalOutcome.from_arrays(np.arange(100) < 2, np.arange(100.0)),
            "with an event .* there are 2",
        ),
    ],
)
def test_too_few_events_are_refused_with_their_count(outcome, message):
    with pytest.raises(InputError, match=message):
        make_resampling_plan(make_cohort(outcome), SplitConfig(), None, 1)


def test_a_patient_at_two_sites_is_refused_when_sites_are_left_out():
    ids = np.array([0, *range(99)])
    cohort = make_cohort(make_binary_outcome(100, 50), ids, np.array(["a", "b"] * 50))
    with pytest.raises(InputError, match="patients '0' have rows at more than one site"):
        make_resampling_plan(cohort, SplitConfig(kind="site"), None, 1)


def test_the_default_horizon_is_inside_follow_up_when_most_are_censored_on_the_last_day():
    time = np.minimum(np.arange(1.0, 101), 30)
    cohort = make_cohort(SurvivalOutcome.from_arrays(time < 30, time))
    assert make_resampling_plan(cohort, SplitConfig(), None, 1).times[-1] == 29
    with pytest.raises(InputError, match="not inside follow-up, which ends at 30"):
        make_resampling_plan(cohort, SplitConfig(), 30, 1)

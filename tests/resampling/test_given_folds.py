"""Folds that a table or scikit-learn dictates, and the estimate that pools them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

from selectbench import run_study
from selectbench.cohort.model import Cohort, LoadReport, Patients
from selectbench.config.split import SplitConfig
from selectbench.datasets.loading import get_metadata
from selectbench.errors import InputError
from selectbench.resampling.splits import count_splits, make_resampling_plan
from selectbench.tasks import BinaryOutcome

IDS = np.array([f"{k:03}" for k in range(60)], object)
Y = np.random.default_rng(0).permutation(np.arange(60) < 25).astype(float)
FOLDS = pd.DataFrame({"id": IDS, "fold": np.arange(60) % 3 + 9})


def make_cohort(ids=IDS, y=Y):
    predictors = pd.DataFrame({"x": np.zeros(len(y))})
    return Cohort(Patients(predictors, BinaryOutcome(y), ids), LoadReport("test"))


def make_plan(folds, cohort=None):
    config = SplitConfig(kind="given", path=folds)
    return make_resampling_plan(cohort or make_cohort(), config, None, 1)


def test_sklearn_assignment_equals_repeated_stratified_kfold():
    plan = make_resampling_plan(
        make_cohort(), SplitConfig(repeats=3, assignment="sklearn"), None, 7
    )
    expected = [
        (repeat + 1, train.tolist(), test.tolist())
        for repeat in range(3)
        for train, test in RepeatedStratifiedKFold(n_repeats=1, random_state=repeat).split(Y, Y)
    ]
    assert [(s.repeat, s.train.tolist(), s.test.tolist()) for s in plan.outer] == expected


def test_sklearn_assignment_keeps_a_patient_on_one_side():
    ids, config = np.tile(IDS, 2), SplitConfig(assignment="sklearn")
    for split in make_resampling_plan(make_cohort(ids, np.tile(Y, 2)), config, None, 1).outer:
        assert not set(ids[split.train]) & set(ids[split.test])


def test_given_splits_are_numbered_by_repeat_then_fold(tmp_path):
    blocks = FOLDS.assign(fold=np.arange(60) // 30, repeat=10)
    table = pd.concat([blocks, FOLDS.assign(repeat=9)]).sample(frac=1, random_state=0)
    table.rename(columns=str.title).to_csv(path := tmp_path / "folds.csv", index=False)
    plan = make_plan(path)
    assert [(split.name, split.repeat, split.test.tolist()) for split in plan.outer] == [
        *((str(k + 1), 1, list(range(k, 60, 3))) for k in range(3)),
        ("4", 2, list(range(30))),
        ("5", 2, list(range(30, 60))),
    ]
    assert all(sorted([*split.train, *split.test]) == list(range(60)) for split in plan.outer)
    assert count_splits(SplitConfig(kind="given", path=path), get_metadata(make_cohort())) == 6


@pytest.mark.parametrize("copy_count", [1, 2])
def test_given_fold_takes_all_rows_of_a_patient(copy_count):
    plan = make_plan(pd.concat([FOLDS] * copy_count), make_cohort(np.tile(IDS, 2), np.tile(Y, 2)))
    assert plan.outer[0].test.tolist() == list(range(0, 120, 3))


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (FOLDS[1:], "'000' are missing"),
        (pd.concat([FOLDS, FOLDS[:1].assign(id="x")]), "'x' are unknown"),
        (pd.concat([FOLDS, FOLDS[:1]]), "'000' are repeated"),
        (pd.concat([FOLDS, FOLDS[:1].assign(fold=10)]), "'000' are in more than one fold"),
        (pd.concat([FOLDS.assign(repeat=1), FOLDS[1:].assign(repeat=2)]), "repeat 2: .* missing"),
        (FOLDS.assign(fold=FOLDS.fold.mask(IDS == "002")), "has no fold in"),
        (FOLDS.assign(fold=1), "there is one fold"),
        (FOLDS.rename(columns={"fold": "cv"}), "has no column 'fold'"),
        (FOLDS.assign(fold=Y), "too few"),
    ],
)
def test_invalid_folds_are_refused(folds, message):
    with pytest.raises(InputError, match=message):
        make_plan(folds)


def test_repeat_performance_equals_auc_of_pooled_predictions():
    x = Y[:, None] + 2 * np.random.default_rng(1).normal(size=(60, 2))
    frame = pd.DataFrame({"id": IDS, "y": Y, "a": x[:, 0], "b": x[:, 1]})
    folds = pd.concat([FOLDS.assign(repeat=0), FOLDS.assign(repeat=1, fold=np.arange(60) // 20)])
    tables = run_study(
        frame,
        outcome="y",
        id="id",
        methods=["all_features"],
        split={"kind": "given", "path": folds},
        bootstrap=0,
        diagnostics={"enabled": False},
        progress=False,
    ).tables
    pooled = tables["predictions"].merge(frame).merge(tables["splits"], on="split")
    expected = [roc_auc_score(rows.y, rows.prediction) for _, rows in pooled.groupby("repeat")]
    assert tables["repeat_performance"]["estimate"].tolist() == pytest.approx(expected)

"""The recommendation rule, its bias correction, and the test for any signal."""

import numpy as np
import pandas as pd
import pytest
from evaluation.studies import (
    METHODS,
    evaluate_fits,
    make_selections_and_fits,
    make_study,
    tabulate_study,
)
from evaluation.test_inference import estimate_auc, make_scorers, make_split_estimate
from scipy import stats

from selectbench.config.study import RecommendConfig, Study
from selectbench.errors import InputError
from selectbench.evaluation.bootstrap import BootstrapPlan
from selectbench.evaluation.recommendation import Candidate, recommend_pipeline
from selectbench.records import DatasetMetadata
from selectbench.stages.planning import resolve_study
from selectbench.stages.tabulate import tabulate_results
from selectbench.tasks import BINARY, CONTINUOUS

SPLIT_PLAN = BootstrapPlan(0, 0, test_train_ratio=0.25)


def recommend_values(pipelines, task=BINARY, margin=0.01):
    """Each pipeline is a value and then a candidate's other fields. Splits vary widely."""
    candidates = [
        Candidate(
            make_split_estimate(
                value + 0.2 * (-1) ** index * np.array([-1, 0, 1]), SPLIT_PLAN, task.primary_metric
            ),
            *fields,
        )
        for index, (value, *fields) in enumerate(pipelines)
    ]
    return recommend_pipeline(candidates, margin, task.chance_level)


def get_recommended_row(tables):
    (row,) = tables["recommendation"].query("recommended").itertuples()
    return row


def test_smallest_then_most_stable_pipeline_within_margin_is_recommended():
    pipelines = [(0.7, 9, 1), (0.699, 4, np.nan), (0.69, 4, 0.6), (0.695, 4, 0.2), (0.689, 1, 1)]
    result = recommend_values(pipelines)
    assert list(result.is_tied) == [True] * 4 + [False]
    assert (result.best_index, result.recommended_index) == (0, 2)
    assert recommend_values(pipelines, margin=0).recommended_index == 0


def test_wide_interval_does_not_favour_a_smaller_pipeline():
    assert recommend_values([(0.624, 2), (0.714, 40)]).recommended_index == 1


@pytest.mark.parametrize("scale", [1, 1000])
def test_rmse_margin_is_relative(scale):
    pipelines = [(2 * scale, 9), (2.019 * scale, 3), (2.021 * scale, 1)]
    assert recommend_values(pipelines, CONTINUOUS).recommended_index == 1


@pytest.mark.parametrize(
    ("task", "empty_value", "other_value", "expected_index"),
    [
        (BINARY, 0.5, 0.505, 1),
        (BINARY, 0.7, 0.55, 1),  # Only the final selection is empty.
        (BINARY, 0.5, 0.3, 1),
        (BINARY, 0.5, np.nan, 0),
        (CONTINUOUS, 1.0, 0.999, 1),
        (CONTINUOUS, 1.0, 1.001, 0),
    ],
)
def test_empty_model_is_recommended_only_if_nothing_can_be_better(
    task, empty_value, other_value, expected_index
):
    pipelines = [(empty_value, 0, np.nan, True), (other_value, 30)]
    assert recommend_values(pipelines, task).recommended_index == expected_index


@pytest.mark.parametrize("seed", range(20))
def test_recommended_value_is_within_margin_of_the_best(seed):
    rng = np.random.default_rng(seed)
    values, sizes, margin = rng.uniform(0.6, 0.7, 8), rng.integers(1, 5, 8), rng.uniform(0, 0.05)
    index = recommend_values(zip(values, sizes, strict=True), margin=margin).recommended_index
    is_tied = values >= values.max() - margin
    assert is_tied[index]
    assert sizes[index] == sizes[is_tied].min()


def test_single_pipeline_has_no_bias_correction():
    y = np.arange(200) % 2
    estimate = estimate_auc(make_scorers(y, (y + np.random.default_rng(0).random(200) * 2) / 3))
    result = recommend_pipeline([Candidate(estimate, 1)], 0.01, BINARY.chance_level)
    assert (result.corrected_value, *result.corrected_interval) == pytest.approx(
        (estimate.value, *estimate.interval)
    )


def test_correction_removes_selection_bias():
    rng, y, uncorrected, corrected = np.random.default_rng(0), np.arange(100) % 2, [], []
    for seed in range(60):
        plan = BootstrapPlan(100, seed)
        candidates = [
            Candidate(estimate_auc(make_scorers(y, rng.random(100)), plan), size)
            for size in range(1, 13)
        ]
        result = recommend_pipeline(candidates, 0.01, BINARY.chance_level)
        uncorrected.append(candidates[result.recommended_index].estimate.value)
        corrected.append(result.corrected_value)
    assert np.mean(uncorrected) > 0.57
    assert np.mean(corrected) == pytest.approx(0.5, abs=3 * stats.sem(corrected))


@pytest.mark.parametrize("task_name", ["binary", "survival", "continuous"])
def test_signal_is_claimed_for_true_predictors_only(task_name):
    study = make_study(task_name)
    assert get_recommended_row(tabulate_study(*study)).signal is True
    noise = {name: (name,) for name in ("x2", "x3", "x4", "x5")}
    assert get_recommended_row(tabulate_study(*study, noise)).signal is False
    assert pd.isna(get_recommended_row(tabulate_study(*study, bootstrap=0)).signal)


def test_named_pipeline_is_recommended_without_correction():
    cohort, plan = make_study()
    evaluations = {
        label: evaluate_fits(cohort, plan, *make_selections_and_fits(cohort, plan, variables))
        for label, variables in METHODS.items()
    }
    rule = RecommendConfig(method="weak", model="sum")
    row = get_recommended_row(tabulate_results(cohort, plan, evaluations, {}, rule))
    assert (row.method, row.corrected) == ("weak", pytest.approx(row.estimate))


@pytest.mark.parametrize(
    ("recommend", "message"),
    [
        ({"method": "laso"}, "no method 'laso'. Did you mean 'lasso'"),
        ({"model": "xgboost"}, "no model 'xgboost'"),
        ({"method": "mrmr", "model": "own"}, "own coefficients"),
        ({"model": "own", "exclude_models": ["own"]}, "no pipeline is left"),
    ],
)
def test_unknown_pipeline_is_refused_before_fitting(recommend, message):
    keys = {"methods": ["lasso", "mrmr"], "models": ["logistic", "own"], "recommend": recommend}
    study = Study.model_validate({"data": {"builtin": "rhc"}} | keys)
    with pytest.raises(InputError, match=message):
        resolve_study(study, DatasetMetadata(BINARY.name, 100, 10))


@pytest.mark.parametrize(
    ("keys", "row_count", "models", "repeats"),
    [
        ({}, 1000, ["logistic", "own"], 3),
        ({}, 1001, ["logistic", "own"], 1),
        ({"split": {"folds": 5}}, 100, ["logistic", "own"], 1),
        ({"methods": ["lasso"]}, 100, ["logistic"], 1),
        ({"methods": ["projection"], "models": ["lda"]}, 100, ["lda"], 1),
    ],
)
def test_defaults_apply_only_to_keys_that_are_not_given(keys, row_count, models, repeats):
    study = Study.model_validate({"data": {"builtin": "rhc"}} | keys)
    resolved = resolve_study(study, DatasetMetadata(BINARY.name, row_count, 10))
    assert ([model.name for model in resolved.models], resolved.split.repeats) == (models, repeats)

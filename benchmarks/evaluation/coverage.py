"""Measure the coverage of intervals and the type I error rate of tests, by simulation.

python benchmarks/evaluation/coverage.py [NAME ...] [--tasks TASK ...] [--runs COUNT]

NAME is held_out, cross_validated, designs, selection_bias or logrank. The default is all of them.
--tasks limits the outcome types, and --runs replaces each simulation's number of runs.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from selectbench.cohort.model import Cohort, LoadReport, Patients
from selectbench.config.split import SplitConfig
from selectbench.config.study import RecommendConfig
from selectbench.evaluation.bootstrap import BootstrapPlan, make_bootstrap_plan
from selectbench.evaluation.comparisons import compare_estimates
from selectbench.evaluation.estimates import (
    add_out_of_bag,
    aggregate_delong_terms,
    estimate_metrics,
    estimate_primary_metric,
)
from selectbench.evaluation.recommendation import Candidate, recommend_pipeline
from selectbench.evaluation.risk_groups import run_gray_test, run_logrank_test
from selectbench.evaluation.scorer import HeldOutPredictions
from selectbench.evaluation.scorer_registry import make_scorer
from selectbench.resampling.splits import make_resampling_plan
from selectbench.tasks import (
    BINARY,
    COMPETING_RISKS,
    MULTICLASS,
    SURVIVAL,
    TASKS,
    Task,
    find_for_task,
)

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from evaluation.studies import draw_outcome, make_prediction

TIMES = np.linspace(0, 1, 31)[1:]
SIGNALS = {"no": 0.0, "weak": 0.25, "strong": 1.0}
BLOCK_SIZE = 20
PIPELINES = ((0, 3), (1, 3), (0, 20), (1, 20))
"""Each pipeline's block index and selection size. Consecutive pairs have equal performance."""


class NullModel(NamedTuple):
    """The residual of a task's model without variables."""

    tasks: tuple[Task, ...]
    compute_residual: Callable


def compute_martingale_residual(outcome):
    return outcome.event - outcome.time * outcome.event_count / outcome.time.sum()


NULL_MODELS = (
    # The simulated classes are ordered by the linear predictor.
    NullModel((BINARY, MULTICLASS), lambda outcome: outcome.y - outcome.y.mean()),
    NullModel((SURVIVAL, COMPETING_RISKS), compute_martingale_residual),
)


def iter_equivalent_scorers(task, row_count, rng):
    """Yield two fixed models of equal performance: one signal, plus independent noise."""
    signal = rng.normal(size=row_count)
    outcome = draw_outcome(task, signal - 0.7, rng)
    for _ in range(2):
        eta = 0.8 * (signal + rng.normal(0, 0.6, row_count)) - 0.6
        prediction = make_prediction(task, eta, TIMES, threshold=0.4)
        yield make_scorer(HeldOutPredictions(outcome, prediction, np.arange(row_count)))


def estimate_population_values(task, rng):
    scorers = (next(iter_equivalent_scorers(task, 200_000, rng)) for _ in range(10))
    values = [pd.DataFrame(scorer.compute_metrics(scorer.unit_weights)) for scorer in scorers]
    return pd.concat(values).mean()


def is_covered(value, interval):
    return interval[0] <= value <= interval[1]


def subtract_delong_terms(scorers, reference_scorers, plan):
    terms = aggregate_delong_terms(scorers, plan)
    return None if terms is None else terms - aggregate_delong_terms(reference_scorers, plan)


def simulate_held_out(tasks, run_count=2000, row_count=300):
    for task in tasks:
        rng, indicators = np.random.default_rng(1), defaultdict(list)
        truth = estimate_population_values(task, rng)
        for seed in range(run_count):
            plan, (a, b) = BootstrapPlan(1000, seed), iter_equivalent_scorers(task, row_count, rng)
            estimates = estimate_metrics([a], plan)
            for metric, estimate in estimates.items():
                indicators[f"covers {metric}"].append(is_covered(truth[metric], estimate.interval))
            reference = estimate_primary_metric([b], plan)
            terms = subtract_delong_terms([a], [b], plan)
            for result in compare_estimates(estimates[reference.metric], reference, terms):
                indicators[f"rejects {result.test}"].append(result.p < 0.05)
        for name, values in indicators.items():
            yield {"outcome": task.name, "quantity": name, "rate": np.mean(values)}


def draw_dataset(task, row_count, signal, block_count, intercept, rng):
    """Draw blocks of ``BLOCK_SIZE`` variables. The first 3 of each are equally predictive."""
    X = rng.normal(size=(row_count, block_count, BLOCK_SIZE))
    latent = rng.normal(size=(row_count, 3))
    X[:, :, :3] = 0.9 * latent[:, None] + np.sqrt(1 - 0.9**2) * X[:, :, :3]
    return X, draw_outcome(task, intercept + 1.3 * signal * latent.sum(axis=1), rng)


def fit_coefficients(X, outcome, size):
    """Return the score statistics, with 0 for all but the ``size`` largest in magnitude."""
    score = find_for_task(NULL_MODELS, outcome.task).compute_residual(outcome) @ X
    return score * (np.abs(score) >= np.sort(np.abs(score))[-size])


def draw_splits(outcome, split_config, seed):
    ids = np.arange(len(outcome))
    cohort = Cohort(Patients(pd.DataFrame(), outcome, ids, ids % 4), LoadReport(""))
    return make_resampling_plan(cohort, SplitConfig(**split_config), None, seed).outer


def make_risk_scorer(outcome, risk, patient_index):
    """Return a scorer of ``risk``, which is scaled so that no probability saturates."""
    prediction = make_prediction(outcome.task, risk / (risk.std() or 1), TIMES[-1:])
    return make_scorer(HeldOutPredictions(outcome, prediction, patient_index))


def simulate_study(task, row_count, signal, split_config, pipelines, intercept, rng, seed):
    """Cross-validate each pipeline, and score its first fit on new patients."""
    block_count = 1 + max(block for block, _ in pipelines)
    X, outcome = draw_dataset(task, row_count, signal, block_count, intercept, rng)
    new_X, new_outcome = draw_dataset(task, 500, signal, block_count, intercept, rng)
    splits = draw_splits(outcome, split_config, seed)
    plan = make_bootstrap_plan(split_config["kind"], splits, 400, seed)
    for block, size in pipelines:
        coefs = [
            fit_coefficients(X[split.train, block], outcome.take(split.train), size)
            for split in splits
        ]
        scorers = [
            make_risk_scorer(outcome.take(split.test), X[split.test, block] @ coef, split.test)
            for split, coef in zip(splits, coefs, strict=True)
        ]
        new_scorer = make_risk_scorer(new_outcome, new_X[:, block] @ coefs[0], np.arange(500))
        estimate = add_out_of_bag(estimate_primary_metric(scorers, plan), scorers)
        yield scorers, estimate, new_scorer.compute_primary_metric(new_scorer.unit_weights)[0]


def measure_error_rates(
    task, row_count, signal_name, split_config, run_count, pipelines=PIPELINES, intercept=0.0
):
    """The true value is the mean, on new patients, of the ``pipelines`` of the same size."""
    rng, rejections = np.random.default_rng(2), defaultdict(list)
    sizes = np.array([size for _, size in pipelines], float)
    intervals, new_values, recommendations, uncorrected = [], [], [], []
    for seed in range(run_count):
        results = simulate_study(
            task, row_count, SIGNALS[signal_name], split_config, pipelines, intercept, rng, seed
        )
        scorers, estimates, values = zip(*results, strict=True)
        intervals.append([estimate.interval for estimate in estimates])
        new_values.append(values)
        for i in range(0, len(pipelines), 2):
            terms = subtract_delong_terms(scorers[i], scorers[i + 1], estimates[i].plan)
            for result in compare_estimates(estimates[i], estimates[i + 1], terms):
                rejections[result.test].append(result.p < 0.05)
        candidates = list(map(Candidate, estimates, sizes, strict=True))
        margin = RecommendConfig().margin
        recommendations.append(recommend_pipeline(candidates, margin, task.chance_level))
        uncorrected.append(estimates[recommendations[-1].recommended_index].value)
    truth = pd.Series(np.mean(new_values, axis=0)).groupby(sizes).transform("mean").to_numpy()
    lower, upper = np.transpose(intervals, (2, 0, 1))
    recommended_truth = truth[[result.recommended_index for result in recommendations]]
    corrected_errors = [result.corrected_value for result in recommendations] - recommended_truth
    corrected_intervals = [result.corrected_interval for result in recommendations]
    return {
        "outcome": task.name,
        "n": row_count,
        "signal": signal_name,
        "truth": truth[0],
        "coverage": ((lower <= truth) & (truth <= upper)).mean(),
        **{test: np.mean(is_rejected) for test, is_rejected in rejections.items()},
        "raw_bias": (uncorrected - recommended_truth).mean(),
        "corrected_bias": corrected_errors.mean(),
        "se": corrected_errors.std() / np.sqrt(run_count),
        "corrected_coverage": np.mean(
            list(map(is_covered, recommended_truth, corrected_intervals, strict=True))
        ),
    }


def simulate_cross_validation(tasks, run_count=400):
    for task in [task for model in NULL_MODELS for task in model.tasks if task in tasks]:
        for row_count in (100, 300):
            for signal_name in SIGNALS:
                yield measure_error_rates(
                    task, row_count, signal_name, {"kind": "kfold"}, run_count
                )


def simulate_designs(tasks, run_count=200):
    if BINARY not in tasks:
        return
    designs = {
        "5 x 10 folds": ({"kind": "kfold", "folds": 10, "repeats": 5}, 100, 0.0),
        "10 folds": ({"kind": "kfold", "folds": 10}, 100, 0.0),
        "20 subsamples": ({"kind": "subsample"}, 100, 0.0),
        "100 subsamples": ({"kind": "subsample", "repeats": 100}, 100, 0.0),
        "4 sites": ({"kind": "site"}, 100, 0.0),
        "10 folds, 13% events": ({"kind": "kfold", "folds": 10}, 200, -1.9),
    }
    for name, (split_config, row_count, intercept) in designs.items():
        for signal_name in ("no", "weak"):
            yield {"design": name} | measure_error_rates(
                BINARY, row_count, signal_name, split_config, run_count, intercept=intercept
            )


def simulate_selection_bias(tasks, run_count=400):
    """Select among 12 pipelines of one size, each on its own block of noise."""
    pipelines = [(block, 3) for block in range(12)]
    if BINARY in tasks:
        yield measure_error_rates(BINARY, 100, "no", {"kind": "kfold"}, run_count, pipelines)


def simulate_group_tests(tasks, run_count=500):
    for task, run_test in ((SURVIVAL, run_logrank_test), (COMPETING_RISKS, run_gray_test)):
        if task in tasks:
            yield {"outcome": task.name} | measure_group_test(task, run_test, run_count)


def measure_group_test(task, run_test, run_count, row_count=150):
    """Test between cross-validated risk tertiles of noise, without and with the correction."""
    rng, rejections = np.random.default_rng(3), []
    for seed in range(run_count):
        X, outcome = draw_dataset(task, row_count, 0, 1, 0, rng)
        splits, group_index = (
            draw_splits(outcome, {"kind": "kfold"}, seed),
            np.empty(row_count, int),
        )
        for split in splits:
            risk = X[:, 0] @ fit_coefficients(X[split.train, 0], outcome.take(split.train), 3)
            cut_points = np.quantile(risk[split.train], [1 / 3, 2 / 3])
            group_index[split.test] = np.searchsorted(cut_points, risk[split.test])
        factor = make_bootstrap_plan("kfold", splits, 0, 0).standard_error_factor
        result = run_test(outcome, group_index, factor)
        rejections.append(np.array([chdtrc(result.df, result.statistic), result.p]) < 0.05)
    return dict(zip(("uncorrected", "corrected"), np.mean(rejections, axis=0), strict=True))


SIMULATIONS = {
    "held_out": simulate_held_out,
    "cross_validated": simulate_cross_validation,
    "designs": simulate_designs,
    "selection_bias": simulate_selection_bias,
    "logrank": simulate_group_tests,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*", choices=SIMULATIONS)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--runs", type=int)
    arguments = parser.parse_args()
    options = {"run_count": arguments.runs} if arguments.runs else {}
    for name in arguments.names or SIMULATIONS:
        rows = SIMULATIONS[name]([TASKS[task_name] for task_name in arguments.tasks], **options)
        print(name, pd.DataFrame(rows).round(3).to_string(index=False), sep="\n", flush=True)

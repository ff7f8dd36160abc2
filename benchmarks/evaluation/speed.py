"""Time the bootstrap against loops over scikit-learn and scikit-survival, and the stages at scale.

python benchmarks/evaluation/speed.py [peers | memory | stages ...]

Times are CPU seconds on one thread. Memory is the peak of what NumPy and Python allocate.
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score
from sksurv.metrics import concordance_index_censored
from threadpoolctl import threadpool_limits

from selectbench.cohort.model import GroundTruth
from selectbench.evaluation.bootstrap import BootstrapPlan
from selectbench.evaluation.estimates import estimate_metrics, estimate_primary_metric
from selectbench.evaluation.scorer import HeldOutPredictions
from selectbench.evaluation.scorer_registry import make_scorer
from selectbench.stages.tabulate import tabulate_results
from selectbench.tables import write_table
from selectbench.tasks import BINARY, SURVIVAL

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from evaluation.studies import (
    evaluate_fits,
    make_patients,
    make_prediction,
    make_selections_and_fits,
    make_study,
)

PLAN = BootstrapPlan(1000, 0)
TIMES = np.linspace(0, 1, 31)[1:]


class Measurement(NamedTuple):
    """A call's ``result`` and CPU time. ``peak_mb`` is 0 unless tracemalloc is tracing."""

    result: Any
    seconds: float
    peak_mb: float


def measure_call(function, *arguments):
    tracemalloc.reset_peak()
    initial_bytes, start = tracemalloc.get_traced_memory()[0], time.process_time()
    result = function(*arguments)
    seconds = time.process_time() - start
    return Measurement(result, seconds, (tracemalloc.get_traced_memory()[1] - initial_bytes) / 1e6)


def make_held_out(task, row_count):
    patients = make_patients(task.name, row_count, site_count=0)
    prediction = make_prediction(task, patients.predictors["x0"].to_numpy(), TIMES)
    return HeldOutPredictions(patients.outcome, prediction, np.arange(row_count))


def bootstrap_primary_metric(held_out):
    return estimate_primary_metric([make_scorer(held_out)], PLAN)


def bootstrap_all_metrics(held_out):
    return estimate_metrics([make_scorer(held_out)], PLAN)


def compute_sklearn_auc(outcome, risk):
    return roc_auc_score(outcome.y, risk)


def compute_sksurv_c_index(outcome, risk):
    return concordance_index_censored(outcome.event, outcome.time, risk)[0]


def bootstrap_in_loop(held_out, compute_metric, resample_count):
    """Draw and score the first ``resample_count`` resamples of ``PLAN``, one at a time."""
    rng, values = np.random.default_rng(PLAN.seed), []
    for _ in range(resample_count):
        rows = rng.integers(len(held_out), size=len(held_out), dtype=np.uint32)
        values.append(compute_metric(held_out.outcome.take(rows), held_out.prediction.risk[rows]))
    return values


def compare_with_libraries():
    cases = [
        (BINARY, compute_sklearn_auc, 200, 200),
        (BINARY, compute_sklearn_auc, 15_000, 1000),
        (SURVIVAL, compute_sksurv_c_index, 200, 200),
        (SURVIVAL, compute_sksurv_c_index, 15_000, 8),
    ]
    for task, compute_metric, row_count, loop_count in cases:
        held_out = make_held_out(task, row_count)
        bootstrap_all_metrics(make_held_out(task, 50))  # Loads the kernels.
        estimate, seconds, _ = measure_call(bootstrap_primary_metric, held_out)
        expected, loop_seconds, _ = measure_call(
            bootstrap_in_loop, held_out, compute_metric, loop_count
        )
        loop_seconds *= PLAN.resample_count / loop_count
        print(
            f"{estimate.metric}, {row_count:,} rows: {seconds:.3f} s against {loop_seconds:.1f} s "
            f"(from {loop_count}), {loop_seconds / seconds:.0f}x; "
            f"all metrics {measure_call(bootstrap_all_metrics, held_out).seconds:.3f} s; "
            f"largest difference {np.abs(estimate.replicates[:loop_count] - expected).max():.0e}"
        )


def measure_memory():
    tracemalloc.start()
    for task in (BINARY, SURVIVAL):
        _, seconds, peak_mb = measure_call(bootstrap_all_metrics, make_held_out(task, 500_000))
        print(f"{task.name}, 500,000 rows, all metrics: {seconds:.0f} s, {peak_mb:.0f} MB")
    tracemalloc.stop()


def time_study(name, cohort, plan, selection_size, method_count, trace_memory=False):
    variables = tuple(cohort.main.predictors.columns[:selection_size])
    selections, fits = make_selections_and_fits(cohort, plan, variables)
    if trace_memory:
        tracemalloc.start()
    evaluation, seconds, peak_mb = measure_call(evaluate_fits, cohort, plan, selections, fits, 1000)
    tracemalloc.stop()
    evaluations = {f"method {index}": evaluation for index in range(method_count)}
    tables, tabulate_seconds, _ = measure_call(tabulate_results, cohort, plan, evaluations, {}, 0)
    with tempfile.TemporaryDirectory() as directory:
        write_seconds = sum(
            measure_call(write_table, Path(directory, "table.tsv"), table).seconds
            for table in tables.values()
        )
    memory = f", {peak_mb:.0f} MB" if trace_memory else ""
    print(
        f"{name}: {seconds:.1f} s per pipeline{memory}; tables of {method_count} methods "
        f"{tabulate_seconds:.1f} s, written in {write_seconds:.1f} s "
        f"({len(tables['predictions']):,} predictions)"
    )


def time_stages():
    main = make_patients("survival", 170, variable_count=20, site_count=0)
    study = make_study(split={"kind": "subsample", "repeats": 100}, main=main)
    time_study("170 rows, 100 splits", *study, selection_size=20, method_count=10)
    main = make_patients("survival", 100_000, variable_count=30, site_count=0)
    truth = GroundTruth(np.arange(100_000) // 1000, (frozenset({"x0", "x1"}),) * 100)
    study = make_study(split="replicate", main=main, truth=truth)
    time_study("100 replicates", *study, selection_size=30, method_count=8)
    study = make_study(main=make_patients("binary", 500, variable_count=100_000, site_count=0))
    time_study("100,000 selected, 5 folds", *study, selection_size=100_000, method_count=2)
    for task in (BINARY, SURVIVAL):
        study = make_study(main=make_patients(task.name, 400_000, variable_count=20, site_count=10))
        name = f"{task.name}, 400,000 rows, 10 sites, 5 folds"
        time_study(name, *study, selection_size=20, method_count=5, trace_memory=True)


BENCHMARKS = {"peers": compare_with_libraries, "memory": measure_memory, "stages": time_stages}

if __name__ == "__main__":
    with threadpool_limits(1):
        for name in sys.argv[1:] or BENCHMARKS:
            BENCHMARKS[name]()

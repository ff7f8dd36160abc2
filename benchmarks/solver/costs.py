"""Measure start-up time, scaling with data size, and exclusive paths against lasso paths."""

import argparse
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from resource import RUSAGE_SELF, getrusage

import cases
import numpy as np
import peers
import psutil

from selectbench.solver import PathSolver, fit_path


def measure_cpu_seconds(function, *args, **options):
    start = time.process_time()
    function(*args, **options)
    return time.process_time() - start


def measure_start_up():
    """CPU seconds from a new process to the end of its first small path."""
    logistic_problem = cases.Problem("dataOvarian1", "logistic", "lasso", 0.1)
    cox_problem = cases.Problem("dataOvarian1", "cox", "lasso", 0.1)
    print("| solver | CPU seconds |\n|---|---|")
    with tempfile.TemporaryDirectory() as cache_directory:
        for state in ("compiling", "cached"):
            cpu_seconds = peers.time_first_fit(
                peers.SELECTBENCH, cox_problem, NUMBA_CACHE_DIR=cache_directory
            )
            print(f"| selectbench, {state} | {cpu_seconds:.1f} |", flush=True)
    for peer in peers.PEERS:
        cpu_seconds = peers.time_first_fit(
            peer, cox_problem if "cox" in peer.losses["lasso"] else logistic_problem
        )
        print(f"| {peer.name} | {cpu_seconds:.1f} |", flush=True)


def _measure_size(n, p):
    X, times, event, _ = cases.simulate_dataset(n, p)
    y = np.rec.fromarrays([event, times])
    fit_path(X[:50, :10], y[:50], n_lambdas=2)
    initial_rss = psutil.Process().memory_info().rss
    first_seconds = measure_cpu_seconds(fit_path, X, y, min_ratio=0.05)
    peak_rss = getrusage(RUSAGE_SELF).ru_maxrss * (1024 if psutil.LINUX else 1)
    return (
        min(first_seconds, measure_cpu_seconds(fit_path, X, y, min_ratio=0.05)),
        (peak_rss - initial_rss) / 1e6,
        X.nbytes / 1e6,
    )


def measure_scaling():
    """Cox lasso paths to 0.05 of lambda_max, each in a new process."""
    print("| size | CPU seconds | X, MB | peak beyond X, MB |\n|---|---|---|---|")
    for n, p in ((40_000, 200), (400_000, 200), (500, 10_000), (500, 100_000)):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            cpu_seconds, extra_mb, matrix_mb = pool.submit(_measure_size, n, p).result()
        print(
            f"| {n:,} x {p:,} | {cpu_seconds:.2f} | {matrix_mb:.0f} | {extra_mb:.0f} |", flush=True
        )


def _make_exclusive_grid(X, y, groups, support_size):
    """Return 100 lambdas from the default start to `support_size` non-zero coefficients."""
    solver = PathSolver(X, y, "exclusive", groups=groups)
    fine_grid = solver.grid(400, 1e-8)
    min_lambda = next(
        lam for lam in fine_grid if np.count_nonzero(solver.solve(lam).coef) >= support_size
    )
    return np.geomspace(fine_grid[0], min_lambda, 100)


def measure_exclusive_paths():
    """Cox paths of 100 lambdas that end at the same number of variables, with five groups."""
    print(
        "| data | lasso down to | variables | lasso ms | exclusive ms | ratio |\n"
        + "|---" * 6
        + "|"
    )
    for name in (*cases.SIMULATED_DATASETS, *cases.COHORTS):
        X, times, event, *_ = cases.load_dataset(name)
        y, groups = np.rec.fromarrays([event, times]), np.arange(X.shape[1]) * 5 // X.shape[1]
        for min_ratio in (0.01, 0.1):
            support_size = np.count_nonzero(fit_path(X, y, min_ratio=min_ratio).coef[-1])
            options = {
                "groups": groups,
                "lambdas": _make_exclusive_grid(X, y, groups, support_size),
            }
            timings = [
                (
                    measure_cpu_seconds(fit_path, X, y, min_ratio=min_ratio),
                    measure_cpu_seconds(fit_path, X, y, "exclusive", **options),
                )
                for _ in range(5)
            ]
            lasso_ms, exclusive_ms = 1000 * np.min(timings, axis=0)
            print(
                f"| {name} | {min_ratio} | {support_size} "
                f"| {lasso_ms:.1f} | {exclusive_ms:.1f} | {exclusive_ms / lasso_ms:.2f} |"
            )


if __name__ == "__main__":
    benchmarks = {
        "start_up": measure_start_up,
        "growth": measure_scaling,
        "exclusive": measure_exclusive_paths,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=benchmarks)
    requested_name = parser.parse_args().only
    os.environ.update(peers.SINGLE_THREAD_ENVIRONMENT)
    for name in [requested_name] if requested_name else benchmarks:
        print(f"\n{benchmarks[name].__doc__}\n")
        benchmarks[name]()

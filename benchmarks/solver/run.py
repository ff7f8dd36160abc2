"""Time paths of 100 lambdas beside adelie, glmnet and other peers, at equal accuracy.

Measurements are kept in benchmarks/.work/solver, so a second call resumes the first.
"""

import argparse
import json
import re
import statistics

import cases
import peers
from threadpoolctl import threadpool_limits

ACCURACIES = (1e-4, 1e-6)
RESULTS_PATH = peers.WORK_DIRECTORY / "results.json"


def choose_next_tolerance(solver, accuracy, cpu_limit, runs):
    """Return the tolerance to try after `runs` of (tol, seconds, kkt), or None to stop.

    It targets a KKT residual of 0.75 * `accuracy`, so that a peer does not over-solve the problem.
    """
    if not runs:
        return accuracy if solver.tolerance_exponent == 1 else 1e-7
    tol, seconds, kkt = runs[-1]
    passing_residuals = [run[2] for run in runs if run[2] is not None and run[2] <= accuracy]
    if passing_residuals and (
        max(passing_residuals) > accuracy / 2 or kkt not in passing_residuals
    ):
        return None
    if kkt == float("inf") or (seconds >= cpu_limit and not passing_residuals):
        return None
    return tol if kkt is None else tol * min(0.75 * accuracy / kkt, 10) ** solver.tolerance_exponent


def search_tolerance(solver, problem, accuracy, cpu_limit, runs):
    for _ in range(6):
        if tol := choose_next_tolerance(solver, accuracy, cpu_limit, runs):
            runs.append((tol, *peers.run_fit(solver, problem, tol, cpu_limit)))


def summarise_runs(runs, accuracy):
    """Return (seconds, "=") at this accuracy, (seconds, ">") if stopped, or (inf, "failed")."""
    if times := [seconds for _, seconds, kkt in runs if kkt is not None and kkt <= accuracy]:
        return min(times), "="
    return runs[-1][1], "failed" if runs[-1][2] == float("inf") else ">"


def measure_peers(problem, solvers, cpu_limit, results):
    """Run each peer until it meets the accuracy, or exceeds `cpu_limit` or the best peer time."""
    for accuracy in ACCURACIES:
        current_limit = cpu_limit
        for solver in solvers:
            runs = results.setdefault(solver.name, [])
            search_tolerance(solver, problem, accuracy, current_limit, runs)
            seconds, status = summarise_runs(runs, accuracy)
            current_limit = min(current_limit, seconds) if status == "=" else current_limit


def measure_selectbench(problem):
    runs = [(tol, *peers.run_fit(peers.SELECTBENCH, problem, tol, 60)) for tol in ACCURACIES]
    if any(kkt is None or kkt > tol * (1 + 1e-6) for tol, _, kkt in runs):
        raise SystemExit(f"selectbench missed its tolerance on {problem.name}: {runs}")
    return runs


def compare_with_peers(results, accuracy):
    """Return our time, and the fastest peer's name, time and status."""
    selectbench_seconds = next(
        seconds for tol, seconds, _ in results["selectbench"] if tol == accuracy
    )
    peer_results = [
        (*summarise_runs(runs, accuracy), name)
        for name, runs in results.items()
        if name != "selectbench"
    ]
    finished = [result for result in peer_results if result[1] == "="]
    stopped = [result for result in peer_results if result[1] == ">"]
    return selectbench_seconds, min(finished or stopped, default=None)


def format_cell(selectbench_seconds, fastest_peer):
    if fastest_peer is None:
        return f"{1000 * selectbench_seconds:.1f} / every peer failed"
    seconds, status, name = fastest_peer
    prefix = ">" if status == ">" else ""
    peer_time = f"{prefix}{1000 * seconds:,.0f} {name}"
    speedup = f"{prefix}{seconds / selectbench_seconds:.1f}"
    return f"{1000 * selectbench_seconds:.1f} / {peer_time} = **{speedup}**"


def print_tables(problems, results):
    for min_ratio in sorted({problem.min_ratio for problem in problems}):
        print(f"\nDown to {min_ratio} of lambda_max: our ms / the fastest peer's ms = ratio\n")
        print("| loss | penalty | data | KKT 1e-4 | KKT 1e-6 |\n|---|---|---|---|---|")
        ratios = []
        for problem in sorted(problems, key=lambda p: (p.loss, p.penalty != "lasso")):
            if problem.min_ratio == min_ratio:
                pairs = [
                    compare_with_peers(results[problem.name], accuracy) for accuracy in ACCURACIES
                ]
                ratios += [
                    fastest_peer[0] / selectbench_seconds
                    for selectbench_seconds, fastest_peer in pairs
                    if fastest_peer
                ]
                cells = [
                    problem.loss,
                    problem.penalty,
                    problem.data,
                    *(format_cell(*p) for p in pairs),
                ]
                print(f"| {' | '.join(cells)} |")
        if ratios:
            print(f"\nRatios: minimum {min(ratios):.1f}, median {statistics.median(ratios):.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="regex, such as cox-lasso-500x500")
    parser.add_argument("--cap", type=float, default=4, help="CPU seconds for one peer's path")
    parser.add_argument("--skip", nargs="+", default=[], choices=[p.name for p in peers.PEERS])
    parser.add_argument(
        "--redo", choices=["selectbench", "all"], help="discard earlier measurements"
    )
    options = parser.parse_args()
    problems = [problem for problem in cases.PROBLEMS if re.search(options.pattern, problem.name)]
    if not problems:
        parser.error(f"no case matches; they are named like {cases.PROBLEMS[0].name}")
    peers.WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    results = json.loads(RESULTS_PATH.read_text()) if RESULTS_PATH.exists() else {}
    for problem in problems:
        problem_results = {} if options.redo == "all" else results.get(problem.name, {})
        if options.redo or "selectbench" not in problem_results:
            problem_results["selectbench"] = measure_selectbench(problem)
        supporting_peers = [
            p for p in peers.PEERS if problem.loss in p.losses.get(problem.penalty, ())
        ]
        pending_peers = [
            p for p in supporting_peers if p.name not in (*options.skip, *problem_results)
        ]
        measure_peers(problem, pending_peers, options.cap, problem_results)
        results[problem.name] = problem_results
        RESULTS_PATH.with_suffix(".new").write_text(json.dumps(results))
        RESULTS_PATH.with_suffix(".new").replace(RESULTS_PATH)
        print(
            problem.name,
            *(format_cell(*compare_with_peers(problem_results, a)) for a in ACCURACIES),
            sep="; ",
            flush=True,
        )
    print_tables(problems, results)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

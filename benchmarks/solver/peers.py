"""Install the peer solvers in separate environments, and run any solver under a CPU time limit."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cases
import numpy as np
import psutil

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
ENVIRONMENTS_DIRECTORY = SCRIPT_DIRECTORY.parent / ".envs"
WORK_DIRECTORY = SCRIPT_DIRECTORY.parent / ".work" / "solver"
SINGLE_THREAD_ENVIRONMENT = {
    f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")
}
REQUIREMENTS = {
    "adelie": ["adelie==1.1.52"],  # It needs NumPy below 2.
    "comprisk": ["comprisk==0.8.0"],
    "skglm": ["skglm==0.5", "celer==0.7.4", "scikit-survival==0.28.0"],
}


@dataclass(frozen=True, eq=False)
class Solver:
    name: str
    environment: str | None
    losses: dict[str, tuple[str, ...]]  # By penalty.
    tolerance_exponent: int  # Its tolerance is proportional to the KKT residual to this power.


COMMON_LOSSES = ("cox", "logistic")
GLMNET_LOSSES = (*COMMON_LOSSES, "multinomial")
SELECTBENCH = Solver(
    "selectbench", None, {"lasso": (*GLMNET_LOSSES, "fine_gray"), "group": COMMON_LOSSES}, 1
)
PEERS = (
    Solver("adelie", "adelie", {"lasso": GLMNET_LOSSES, "group": COMMON_LOSSES}, 2),
    Solver("glmnet", "r", {"lasso": GLMNET_LOSSES}, 2),
    Solver("comprisk", "comprisk", {"lasso": ("fine_gray",)}, 1),
    Solver("coxnet", "skglm", {"lasso": ("cox",)}, 2),
    Solver("skglm", "skglm", {"lasso": COMMON_LOSSES, "group": ("logistic",)}, 1),
    Solver("celer", "skglm", {"lasso": ("logistic",)}, 1),
)


@cache
def ensure_interpreter(environment):
    """Return an environment's Python or Rscript, installing the environment if it is missing."""
    if environment is None:
        return sys.executable
    if environment == "r":
        return _ensure_rscript()
    python = ENVIRONMENTS_DIRECTORY / environment / "bin" / "python"
    if not python.exists():
        # The newest for which adelie has a build.
        _create_environment(environment, "python=3.12", "pip")
    subprocess.run([python, "-m", "pip", "install", "-q", *REQUIREMENTS[environment]], check=True)
    return python


def _ensure_rscript():
    local_rscript = ENVIRONMENTS_DIRECTORY / "r" / "bin" / "Rscript"
    for rscript in filter(None, (shutil.which(local_rscript), shutil.which("Rscript"))):
        if not subprocess.run([rscript, "-e", "library(glmnet)"], capture_output=True).returncode:
            return rscript
    _create_environment("r", "r-glmnet")
    return local_rscript


def _create_environment(environment, *packages):
    if not shutil.which("micromamba"):
        sys.exit(f"Installing the peers' environment {environment!r} needs micromamba on PATH.")
    command = ["micromamba", "create", "-qyp", ENVIRONMENTS_DIRECTORY / environment, *packages]
    subprocess.run([*command, "-c", "conda-forge", "--override-channels"], check=True)


def build_worker_command(solver):
    """Return the command of a solver's worker."""
    script = (
        [SCRIPT_DIRECTORY / "worker.R"]
        if solver.environment == "r"
        else [SCRIPT_DIRECTORY / "worker.py", solver.name]
    )
    return [ensure_interpreter(solver.environment), *script]


@cache
def _start_worker(solver):
    with (WORK_DIRECTORY / f"{solver.name}.log").open("w") as log:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        return subprocess.Popen(
            build_worker_command(solver),
            text=True,
            env=os.environ | SINGLE_THREAD_ENVIRONMENT,
            **pipes,
        )


@cache
def _write_dataset(name):
    X, *outcomes = cases.load_dataset(name)
    data_directory = WORK_DIRECTORY / name
    data_directory.mkdir(parents=True, exist_ok=True)
    X.T.tofile(data_directory / "X")
    np.concatenate(outcomes).tofile(data_directory / "y")
    return data_directory


def _write_problem(problem, tol):
    data_directory = _write_dataset(problem.data)
    problem_directory = data_directory / problem.name
    problem_directory.mkdir(exist_ok=True)
    fields = vars(problem) | {
        "data": str(data_directory),
        "n": len(cases.load_dataset(problem.data)[0]),
        "tol": tol,
    }
    fields["group_size"] = cases.GROUP_SIZE if problem.penalty == "group" else 1
    (problem_directory / "problem.json").write_text(json.dumps(fields))
    (problem_directory / "problem.dcf").write_text(
        "".join(f"{k}: {v}\n" for k, v in fields.items())
    )
    cases.make_lambda_grid(problem).tofile(problem_directory / "lambdas")
    (problem_directory / "result").unlink(missing_ok=True)
    return problem_directory


def _wait_or_kill(pid, cpu_limit):
    """Wait for process `pid`. Kill it and return True if it exceeds `cpu_limit` CPU seconds."""
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(pid)
        while child.status() != psutil.STATUS_ZOMBIE:
            if sum(child.cpu_times()[:2]) > cpu_limit:
                child.kill()
                return True
            time.sleep(0.02)
    return False


def run_fit(solver, problem, tol, cpu_limit):
    """Return a fit's CPU seconds and KKT residual.

    The residual is None if the fit exceeded `cpu_limit`, and infinite if it failed or returned an
    incomplete path.
    """
    problem_directory = _write_problem(problem, tol)
    worker = _start_worker(solver)
    print(problem_directory, file=worker.stdin, flush=True)
    if not (reply := worker.stdout.readline()):
        sys.exit(f"{solver.name} stopped: see {WORK_DIRECTORY / solver.name}.log")
    # The margin covers repeated short fits and writing the result.
    was_killed = _wait_or_kill(int(reply), cpu_limit + 1.1)
    print(file=worker.stdin, flush=True)
    if was_killed:
        return cpu_limit, None
    if not (problem_directory / "result").exists():
        return 0.0, np.inf
    result = np.fromfile(problem_directory / "result")
    (problem_directory / "result").unlink()
    path = result[1:].reshape(-1, cases.load_dataset(problem.data)[0].shape[1] + 1)
    lambda_count = len(cases.make_lambda_grid(problem))
    if len(path) != lambda_count * problem.predictor_count or not np.isfinite(path).all():
        return result[0], np.inf
    path = path.reshape(lambda_count, problem.predictor_count, -1)
    # celer fits no intercept, so its KKT residual is that of the problem without one.
    intercept = None if solver.name == "celer" else path[..., 0]
    return result[0], cases.compute_kkt_residual(problem, path[..., 1:], intercept)


def time_first_fit(solver, problem, **environment):
    """Return the CPU seconds that a new worker takes to start and fit one small path."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    environment |= SINGLE_THREAD_ENVIRONMENT
    with subprocess.Popen(
        build_worker_command(solver), text=True, env=os.environ | environment, **pipes
    ) as worker:
        print(_write_problem(problem, 1e-4), file=worker.stdin, flush=True)
        child_pid = int(worker.stdout.readline())
        seconds = sum(psutil.Process(worker.pid).cpu_times()[:2])
        _wait_or_kill(child_pid, 0)
        worker.communicate("\n")
    return seconds

"""Time one Python solver, in its own environment. Needs only NumPy and that solver.

Each input line is the path of a problem directory. The fit runs in a child process, whose PID is
printed so that the benchmark can kill it at the CPU limit. `worker.R` does the same for glmnet.
"""

import json
import os
import sys
import time
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace

import numpy as np

OUTCOME_NAMES = ("time", "event", "label", "cause", "code")


def make_survival_outcome(case):
    return np.rec.fromarrays([case.event > 0, case.time])


def fit_selectbench(case):
    from selectbench.solver import fit_path

    match case.loss:
        case "cox":
            y = make_survival_outcome(case)
        case "fine_gray":
            y = np.rec.fromarrays([case.cause, case.time])
        case _:
            y = case.code if case.loss == "multinomial" else case.label
    groups = np.arange(case.X.shape[1]) // case.group_size
    path = fit_path(
        case.X,
        y,
        case.penalty,
        loss=case.loss,
        groups=groups,
        lambdas=case.lambdas,
        ties="breslow",
        tol=case.tol,
    )
    return lambda: (np.moveaxis(path.coef, 1, -1), path.intercept)


def fit_adelie(case):
    import adelie as ad

    # adelie divides multinomial loss by the number of classes.
    class_count = int(case.code.max()) + 1 if case.loss == "multinomial" else 1
    if case.loss == "cox":
        glm = ad.glm.cox(np.zeros(len(case.time)), case.time, case.event, tie_method="breslow")
    elif case.loss == "multinomial":
        glm = ad.glm.multinomial(np.eye(class_count)[case.code.astype(int)])
    else:
        glm = ad.glm.binomial(case.label)
    state = ad.grpnet(
        case.X,
        glm,
        groups=np.arange(0, case.X.shape[1], case.group_size),
        lmda_path=case.lambdas / class_count,
        penalty=np.ones(case.X.shape[1]) if case.loss == "multinomial" else None,
        tol=case.tol,
        irls_tol=case.tol,
        max_iters=10**9,
        intercept=case.loss != "cox",
        early_exit=False,
        progress_bar=False,
    )
    shape = (-1, case.X.shape[1], class_count)
    return lambda: (state.betas.toarray().reshape(shape).swapaxes(1, 2), state.intercepts)


def fit_comprisk(case):
    from comprisk import penalized_fine_gray

    # Only the path is timed, as for the other solvers, so skip its standard errors.
    penalized_fine_gray._sandwich_se_path = lambda X, coef, *_: np.zeros_like(coef)
    model = penalized_fine_gray.PenalizedFineGrayRegression(
        lambdas=case.lambdas, standardize=False, tol=case.tol, max_iter=10**6
    )
    model.fit(case.X, time=case.time, event=case.cause.astype(int))
    return lambda: (model.coef_path_.T, np.zeros(len(case.lambdas)))


def fit_coxnet(case):
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    model = CoxnetSurvivalAnalysis(alphas=case.lambdas, l1_ratio=1.0, tol=case.tol, max_iter=10**9)
    model.fit(case.X, make_survival_outcome(case))
    return lambda: (model.coef_.T, np.zeros(model.coef_.shape[1]))


def fit_skglm(case):
    from skglm import datafits, penalties, solvers

    (n, p), is_logistic = case.X.shape, case.loss == "logistic"
    y = 2 * case.label - 1 if is_logistic else np.column_stack([case.time, case.event])
    starts = np.append(np.arange(0, p, case.group_size), p).astype(np.int32)
    layout = (starts, np.arange(p, dtype=np.int32))
    if case.penalty == "group":
        datafit, solver_class = datafits.LogisticGroup(*layout), solvers.GroupProxNewton
        penalty = penalties.WeightedGroupL2(1.0, np.sqrt(np.diff(starts)), *layout)
    else:
        datafit = datafits.Logistic() if is_logistic else datafits.Cox(use_efron=False)
        solver_class, penalty = solvers.ProxNewton, penalties.L1(1.0)
    solver = solver_class(tol=case.tol, max_iter=1000, fit_intercept=is_logistic)
    coef, eta, path = np.zeros(p + is_logistic), np.zeros(n), np.zeros((len(case.lambdas), p + 1))
    for k, penalty.alpha in enumerate(case.lambdas):
        coef = solver.solve(case.X, y, datafit, penalty, coef, eta)[0]
        path[k, : len(coef)] = coef
    return lambda: (path[:, :p], path[:, p])


def fit_celer(case):
    from celer import celer_path

    n = len(case.label)
    options = {"alphas": case.lambdas * n, "tol": case.tol, "max_iter": 1000, "use_PN": True}
    coef = celer_path(case.X, 2 * case.label - 1, "logreg", **options)[1]
    return lambda: (coef.T, np.zeros(coef.shape[1]))


def read_problem(problem_directory):
    case = SimpleNamespace(**json.loads((problem_directory / "problem.json").read_text()))
    case.X = np.fromfile(Path(case.data) / "X").reshape(-1, case.n).T
    outcomes = np.fromfile(Path(case.data) / "y").reshape(-1, case.n)
    vars(case).update(zip(OUTCOME_NAMES, outcomes, strict=True))
    case.lambdas = np.fromfile(problem_directory / "lambdas")
    return case


def measure_fit(fit, case, problem_directory):
    """Write the minimum CPU time of up to seven fits, then the intercepts and coefficients."""
    seconds = []
    while len(seconds) < 7 and sum(seconds) < 0.8:
        start = time.process_time()
        get_solution = fit(case)
        seconds.append(time.process_time() - start)
    coef, intercept = get_solution()
    path = np.column_stack([np.ravel(intercept), coef.reshape(-1, case.X.shape[1])])
    np.append(min(seconds), path).tofile(problem_directory / "result")


def warm_up(fit, case):
    """Import and compile outside the timing, on a 60 x 10 subproblem."""
    subproblem = {name: getattr(case, name)[:60].copy() for name in OUTCOME_NAMES}
    subproblem |= {"X": case.X[:60, :10].copy("F"), "lambdas": np.array([0.1, 0.05]), "tol": 1e-4}
    fit(SimpleNamespace(**vars(case) | subproblem))


def serve_requests(fit):
    for line in sys.stdin:
        problem_directory = Path(line.strip())
        case = read_problem(problem_directory)
        with redirect_stdout(sys.stderr):
            warm_up(fit, case)
        if (child_pid := os.fork()) == 0:
            os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
            measure_fit(fit, case, problem_directory)
            os._exit(0)
        print(child_pid, flush=True)
        # Delay reaping, so that the PID stays valid while the benchmark polls it.
        sys.stdin.readline()
        os.waitpid(child_pid, 0)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The benchmark's KKT check decides convergence.
    fit_functions = {
        "selectbench": fit_selectbench,
        "adelie": fit_adelie,
        "comprisk": fit_comprisk,
        "coxnet": fit_coxnet,
        "skglm": fit_skglm,
        "celer": fit_celer,
    }
    serve_requests(fit_functions[sys.argv[1]])

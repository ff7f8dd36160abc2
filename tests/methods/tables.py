"""Small tables with known signal, for the selectors' tests."""

import numpy as np
import pandas as pd

from selectbench.tasks import CompetingRisksOutcome, SurvivalOutcome

TASK_NAMES = ("binary", "survival", "continuous")
ALL_TASK_NAMES = (*TASK_NAMES, "multiclass", "competing_risks")


def simulate_classes(eta, rng):
    """Draw labels a, b, ... from the softmax of `eta`."""
    return np.array(list("abcdef"))[(eta + rng.gumbel(size=eta.shape)).argmax(axis=1)]


def simulate_competing_risks(risk, competing_risk, rng):
    """Draw (event, time) from the log hazards of the two causes, with about 20% censored."""
    times = rng.exponential(np.exp(-np.array([np.full(len(risk), -0.7), risk, competing_risk])))
    return CompetingRisksOutcome.from_arrays(times.argmin(axis=0), times.min(axis=0)).y


def simulate_outcome(task_name, risk, rng):
    if task_name == "binary":
        return 1 * (risk + rng.logistic(size=len(risk)) > 0)
    if task_name == "multiclass":
        return simulate_classes(np.outer(risk, [-1, 0, 1]) + np.array([0, 1, 0]), rng)
    if task_name == "competing_risks":
        return simulate_competing_risks(risk, np.full(len(risk), -0.7), rng)
    if task_name == "continuous":
        return 50 + 10 * (risk + rng.normal(size=len(risk)))
    return SurvivalOutcome.from_arrays(
        rng.random(len(risk)) < 0.7, rng.exponential(np.exp(-risk))
    ).y


def make_table(task_name="binary", n=200, p=12, signals=3, seed=0):
    """Columns x0, x1, ... in various units. The first `signals` of them carry the risk."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n, p))
    y = simulate_outcome(task_name, 1.5 * Z[:, :signals].sum(axis=1), rng)
    return pd.DataFrame(Z * rng.uniform(0.5, 20, p) + rng.normal(0, 9, p)).add_prefix("x"), y


def compute_zscores(X):
    return ((X - X.mean()) / X.std(ddof=0)).to_numpy()


def make_factor_table(task_name="binary", n=300):
    """x0 to x2 and the last level of a four-level factor carry the risk."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(n, 8))).add_prefix("x")
    level = rng.integers(4, size=n)
    y = simulate_outcome(
        task_name, X.iloc[:, :3].sum(axis=1).to_numpy() + 3 * (level == 3) - 0.7, rng
    )
    variables = [*X.columns, "f", "f", "f"]
    return X.assign(**{f"f={k}": 1.0 * (level == k) for k in (1, 2, 3)}), y, variables

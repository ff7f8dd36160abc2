"""The benchmark's data sets and problems, and the KKT check applied to every solver."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.special import softmax

# Values are counts of distinct times; 0 means no ties.
SIMULATED_DATASETS = {"500x500": 0, "93x54675": 0, "200x2000": 0, "30000x100": 200, "3000x50": 0}
COHORTS = ("rhc", "gse4335", "dataOvarian1")
GROUP_SIZE = 5
CLASS_COUNT = 4


@dataclass(frozen=True)
class Problem:
    data: str
    loss: str
    penalty: str
    min_ratio: float  # The last lambda over the first.

    @property
    def predictor_count(self):
        return CLASS_COUNT if self.loss == "multinomial" else 1

    @property
    def name(self):
        return f"{self.loss}-{self.penalty}-{self.data}-{self.min_ratio}"


PROBLEMS = [
    Problem(data, loss, penalty, min_ratio)
    for data, loss, penalty, min_ratio in product(
        ("500x500", "93x54675", "200x2000", "30000x100", *COHORTS),
        ("cox", "logistic"),
        ("lasso", "group"),
        (0.01, 0.1),
    )
] + [
    Problem(data, loss, "lasso", min_ratio)
    for data, loss, min_ratio in product(
        ("200x2000", "3000x50"), ("multinomial", "fine_gray"), (0.01, 0.1)
    )
]


def simulate_dataset(n, p, distinct_times=0, seed=0):
    """Return X with AR(1) correlation 0.5 and 10 informative columns, times, events and classes."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((p, n)).T
    for j in range(1, p):
        X[:, j] = 0.5 * X[:, j - 1] + np.sqrt(0.75) * X[:, j]
    eta = X[:, rng.choice(p, 10, replace=False)] @ rng.choice([-0.5, 0.5], 10)
    event_time, censoring_time = rng.exponential(np.exp(-eta)), rng.exponential(3, n)
    time = np.minimum(event_time, censoring_time)
    if distinct_times:
        time = time.argsort().argsort() * distinct_times // n + 1.0
    return X, time, event_time <= censoring_time, rng.logistic(size=n) < eta


def _simulate_extra_outcomes(X, event, seed=1):
    """Return competing-risk codes, in which about a third of events compete, and class codes."""
    rng = np.random.default_rng(seed)
    cause = event * (1 + (rng.random(len(X)) < 0.35))
    scores = X[:, rng.choice(X.shape[1], 10, replace=False)] @ rng.normal(0, 0.5, (10, CLASS_COUNT))
    return cause, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def _load_cohort(name):
    import pandas as pd
    from SurvSet.data import SurvLoader

    table = SurvLoader().load_dataset(name)["df"]
    numeric_columns = table.filter(regex="^num_").astype(float)
    dummies = pd.get_dummies(table.filter(regex="^fac_").astype(str), drop_first=True)
    X = np.hstack([numeric_columns.to_numpy(), dummies.to_numpy(float)])
    X = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
    event = table["event"].to_numpy(bool)
    # glmnet rejects times of zero. Adding 1 preserves their order, and so the Cox loss.
    return X[:, X.std(axis=0) > 0], table["time"].to_numpy(float) + 1, event, event


@cache
def load_dataset(name):
    """Return z-scored X in Fortran order, times, events, binary classes, causes and class codes."""
    if name in SIMULATED_DATASETS:
        X, *outcomes = simulate_dataset(*map(int, name.split("x")), SIMULATED_DATASETS[name])
    else:
        X, *outcomes = _load_cohort(name)
    X = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0))
    outcomes += _simulate_extra_outcomes(X, outcomes[1])
    return X, *(np.asarray(outcome, float) for outcome in outcomes)


def _compute_residuals(problem, eta):
    """Return the gradient of loss / n in eta, of shape (lambdas, predictors, n); Breslow's ties."""
    _, time, event, label, cause, code = load_dataset(problem.data)
    if problem.loss == "logistic":
        return ((1 + np.tanh(eta / 2)) / 2 - label) / len(label)
    if problem.loss == "multinomial":
        return (softmax(eta, axis=1) - (np.arange(CLASS_COUNT)[:, None] == code)) / len(code)
    order = np.argsort(time)
    time, eta = time[order], eta[..., order]
    cause = (cause if problem.loss == "fine_gray" else event)[order]
    first, stop = np.searchsorted(time, time, "left"), np.searchsorted(time, time, "right")
    censored_counts = np.bincount(first, cause == 0, len(time))
    survival = np.append(1, np.cumprod(1 - censored_counts / (len(time) - first)))[first]
    risk = np.exp(eta - eta.max(axis=-1, keepdims=True))
    competing_risk = risk * (cause == 2) / survival
    at_risk = risk[..., ::-1].cumsum(axis=-1)[..., ::-1][..., first]
    at_risk += survival * (competing_risk.cumsum(axis=-1) - competing_risk)[..., first]
    jumps = (cause == 1) / at_risk
    weighted_hazard = (survival * jumps).cumsum(axis=-1)
    expected = risk * jumps.cumsum(axis=-1)[..., stop - 1]
    expected += competing_risk * (weighted_hazard[..., -1:] - weighted_hazard[..., stop - 1])
    return (expected - (cause == 1))[..., np.argsort(order)] / len(time)


def _compute_block_norms(problem, values):
    """Return each column's block norm, and the weight of that block."""
    if problem.penalty == "lasso":
        return np.linalg.norm(values, axis=1, keepdims=True), 1.0
    starts = np.arange(0, values.shape[2], GROUP_SIZE)
    sizes = np.diff(starts, append=values.shape[2])
    norms = np.sqrt(np.add.reduceat(values**2, starts, axis=2))
    return np.repeat(norms, sizes, axis=2), np.repeat(np.sqrt(sizes), sizes)


@cache
def make_lambda_grid(problem):
    """Return the 100 lambdas, from the smallest at which every coefficient is zero."""
    X = load_dataset(problem.data)[0]
    null_eta = np.zeros((1, problem.predictor_count, len(X)))
    norms, weights = _compute_block_norms(problem, _compute_residuals(problem, null_eta) @ X)
    return (norms / weights).max() * np.geomspace(1, problem.min_ratio, 100)


def compute_kkt_residual(problem, coef, intercept=None):
    """Return the sup norm of the minimum-norm subgradient, maximised over the path.

    `coef` has shape (lambdas, predictors, p), and `intercept` (lambdas, predictors).
    """
    X = load_dataset(problem.data)[0]
    residuals = _compute_residuals(
        problem, coef @ X.T + (0 if intercept is None else intercept[..., None])
    )
    gradient = residuals @ X
    norms, weights = _compute_block_norms(problem, coef)
    threshold = make_lambda_grid(problem)[:, None, None] * weights
    zero_subgradient = gradient * np.maximum(
        1 - threshold / (_compute_block_norms(problem, gradient)[0] + 1e-300), 0
    )
    subgradient = np.where(
        norms > 0, gradient + threshold * coef / (norms + 1e-300), zero_subgradient
    )
    intercept_residual = 0 if intercept is None else np.abs(residuals.sum(axis=2)).max()
    max_residual = np.maximum(np.abs(subgradient).max(), intercept_residual)
    # A path that diverged has failed.
    return float(max_residual) if np.isfinite(max_residual) else np.inf

"""Measure, by simulation, whether the selectors find the true variables.

python benchmarks/methods/truth.py [pruning | noise | signals | new_site | stability ...]
"""

import sys
from itertools import product

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from selectbench import make_selector
from selectbench.config.data import DataConfig
from selectbench.config.preprocess import PreprocessConfig
from selectbench.config.split import SplitConfig
from selectbench.config.study import ComponentConfig
from selectbench.datasets.loading import load_cohort
from selectbench.resampling.splits import make_resampling_plan
from selectbench.stages.select import select_variables
from selectbench.tasks import SurvivalOutcome

OUTCOMES = {
    "binary": lambda risk, rng: risk + rng.logistic(size=len(risk)) > 0,
    "survival": lambda risk, rng: make_survival_outcome(rng.exponential(np.exp(-risk)), rng),
    "continuous": lambda risk, rng: risk + rng.normal(size=len(risk)),
}


def make_survival_outcome(time, rng):
    censored_at = rng.exponential(2, len(time))
    return SurvivalOutcome.from_arrays(time <= censored_at, np.minimum(time, censored_at)).y


def simulate_independent(n, p, signals, task_name, seed):
    """Standard normal columns, of which the first few have a coefficient of 1."""
    rng = np.random.default_rng([seed, n, p])
    X = rng.normal(size=(n, p))
    return X, OUTCOMES[task_name](X[:, :signals].sum(axis=1), rng)


def select_by_split(cohort, splits, method, seed):
    method_config = ComponentConfig.model_validate(method)
    selections = select_variables(cohort, splits, method_config, PreprocessConfig(), False, seed)
    return [list(each.outer.variables) for each in selections]


def measure_pruning(replicates=20):
    """F1 in the Exclusive Lasso paper's nine settings, with 500 training rows."""
    methods = {
        "exclusive_lasso": "exclusive_lasso",
        "exclusive_lasso, pruned": {"name": "exclusive_lasso", "prune": "ebic"},
        "lasso, pruned": {"name": "lasso", "prune": "ebic"},
    }
    for scenario, signals in product((1, 2, 3), (5, 10, 20)):
        design = {"scenario": scenario, "signals": signals, "replicates": replicates}
        seed = 100 * scenario + signals
        cohort = load_cohort(DataConfig(simulate={"design": "exclusive_lasso", **design}), seed)
        splits = make_resampling_plan(cohort, SplitConfig(kind="replicate"), None, seed).outer
        row = {"scenario": scenario, "signals": signals}
        for label, method in methods.items():
            pairs = zip(
                select_by_split(cohort, splits, method, seed), cohort.truth.variables, strict=True
            )
            row[label] = np.mean([2 * len(b & {*a}) / (len(a) + len(b)) for a, b in pairs])
        yield row


def measure_noise(replicates=40):
    """The mean number of variables selected from pure noise, at n = 200."""
    for task_name, p in product(OUTCOMES, (80, 1000)):
        row = {"outcome": task_name, "variables": p}
        for name, runs in (("grasp", replicates), ("grasp_paper", 5)):
            data = (simulate_independent(200, p, 0, task_name, seed) for seed in range(runs))
            row[name] = np.mean([make_selector(name).fit(*d).get_support().sum() for d in data])
        yield row


def measure_signals(replicates=5):
    """True and false selections with 4 signals, at n = 5,000."""
    for p in (5, 20, 100, 1000):
        row = {"variables": p}
        for name, runs in (("grasp", replicates), ("grasp_paper", 1)):
            data = (simulate_independent(5000, p, 4, "binary", seed) for seed in range(runs))
            support = np.array([make_selector(name).fit(*d).get_support() for d in data])
            row[f"{name} true"] = support[:, :4].sum() / runs
            row[f"{name} false"] = support[:, 4:].sum() / runs
        yield row


SITE_METHODS = {
    "lasso": {"name": "lasso"},
    "varfs": {"name": "varfs"},
    "varfs, weighted": {"name": "varfs", "form": "weighted"},
    "lasso, screened": {"name": "lasso", "screen": True},
    "varfs_paper": {"name": "varfs_paper"},
}


def measure_new_site(cohorts=30):
    """AUC at a new site, of a logistic model on each method's variables."""
    designs = {"strong_proxies": run_strong_proxies, "radiomics": run_radiomics}
    for design, run_design in designs.items():
        aucs = pd.DataFrame([run_design(seed) for seed in range(cohorts)])
        for label in aucs:
            gain = aucs[label] - aucs["lasso"]
            means = {"auc": aucs[label].mean(), "gain": gain.mean(), "se": gain.sem()}
            yield {"design": design, "method": label, **means}


def compute_auc(X, y, new_X, new_y):
    if not X.shape[1]:
        return 0.5
    return roc_auc_score(
        new_y, LogisticRegression(max_iter=1000).fit(X, y).decision_function(new_X)
    )


def run_strong_proxies(seed):
    """Cases are 0.6 sd higher in 5 stable features, and 1.2 sd in 5 that fail at the new site.

    Those 5, and 25 of the 90 null features, shift from site to site with an sd of 1.
    """
    rng, column = np.random.default_rng(seed), np.arange(100)
    stable, failing = column < 5, (column >= 5) & (column < 10)

    def simulate_patients(site, effect):
        y = rng.random(len(site)) < 0.5
        shift = rng.normal(size=(site.max() + 1, 100)) * (failing | (column >= 75))
        return rng.normal(size=(len(site), 100)) + np.outer(y, effect) + shift[site], y

    site = np.arange(240) % 3
    X, y = simulate_patients(site, 0.6 * stable + 1.2 * failing)
    new_X, new_y = simulate_patients(np.zeros(1000, int), 0.6 * stable)
    supports = {
        label: make_selector(**method).fit(X, y, site=site).get_support()
        for label, method in SITE_METHODS.items()
    }
    supports["true variables"] = stable
    return {label: compute_auc(X[:, s], y, new_X[:, s], new_y) for label, s in supports.items()}


def run_radiomics(seed):
    """The project's radiomics simulator at its defaults, through the select stage."""
    cohort = load_cohort(DataConfig(simulate={"design": "radiomics"}), seed)
    main, new = cohort.main, cohort.external["new_site"]
    final = [make_resampling_plan(cohort, SplitConfig(), None, seed).final]
    sets = {
        label: select_by_split(cohort, final, method, seed)[0]
        for label, method in SITE_METHODS.items()
    }
    sets["true variables"] = sorted(cohort.truth.variables[0])
    return {
        label: compute_auc(
            main.predictors[names], main.outcome.y, new.predictors[names], new.outcome.y
        )
        for label, names in sets.items()
    }


def measure_stability(replicates=20):
    """False selections under stability selection of the lasso, at n = 200 and p = 200."""
    for task_name, true, max_false in product(("binary", "survival"), (0, 4), (1.0, 4.0)):
        selector = make_selector("lasso", stability=True, max_false=max_false)
        runs = []
        for seed in range(replicates):
            support = selector.fit(
                *simulate_independent(200, 200, true, task_name, seed)
            ).get_support()
            runs.append(
                (support[:true].sum(), support[true:].sum(), selector.false_selection_bound_)
            )
        means = dict(zip(("true", "false", "bound"), np.mean(runs, axis=0), strict=True))
        yield {"outcome": task_name, "signals": true, "max_false": max_false, **means}


if __name__ == "__main__":
    studies = {
        "pruning": measure_pruning,
        "noise": measure_noise,
        "signals": measure_signals,
        "new_site": measure_new_site,
        "stability": measure_stability,
    }
    for name in sys.argv[1:] or studies:
        print(studies[name].__doc__)
        print(pd.DataFrame(studies[name]()).round(3).to_string(index=False), end="\n\n", flush=True)

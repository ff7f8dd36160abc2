"""`projection` beside the lasso and a ridge on all variables: the tables of docs/projection.md.

    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/methods/projection.py COMMAND

COMMAND is `speed`, `simulation`, `survival`, or `radiomics DIRECTORY` with radMLBench's files.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold
from speed import make_table
from truth import OUTCOMES

from selectbench import make_selector
from selectbench.methods.penalised.concordance import compute_concordance
from selectbench.methods.targets import read_outcome
from selectbench.models.ridge import RidgeOptions, fit_ridge
from selectbench.models.training_set import TrainingSet
from selectbench.solver import fit_model, make_loss
from selectbench.tasks import SurvivalOutcome

SURVIVAL_SUITES = {
    "wide": "DBCD AML_Bull NSBCD dataOvarian1 wpbc phpl04K8a",
    "clinical and omics": "nki70 gse1992 gse4335",
    "clinical": "whas500 smarto rhc pbc Pbc3 GBSG2 rott2 flchain colon TRACE grace",
}
# Recorded after baseline, a model's prediction, or the site.
EXCLUDED = ["pid", "fac_chapter", "num_los", "fac_metastasis", "num_surv2md1", "fac_group"]
CLINICAL_PATTERN = r"(?i)fac_|num_(age|grade|size)$"


def preprocess(train, test):
    """Impute, winsorise and z-score both matrices, with the statistics of `train`."""
    if np.isnan(train).any() or np.isnan(test).any():
        medians = np.nanmedian(train, axis=0)
        train, test = (np.where(np.isnan(X), medians, X) for X in (train, test))
    minimum, low, high, maximum = np.quantile(train, [0, 0.025, 0.975, 1], axis=0)
    is_exempt = (low == high) | ((train == minimum) | (train == maximum)).all(axis=0)
    limits = np.where(is_exempt, [minimum, maximum], [low, high])
    train, test = train.clip(*limits), test.clip(*limits)
    mean, scale = train.mean(axis=0), np.where(np.ptp(train, axis=0), train.std(axis=0), np.inf)
    return (train - mean) / scale, (test - mean) / scale


def predict(name, train, y, test, **options):
    """Return the linear predictor of `test`, and the number of variables."""
    if name == "ridge":
        data = TrainingSet(train, None, read_outcome(y, len(y)), None, None, None, None)
        fit = fit_ridge(data, make_loss(y), RidgeOptions())
        return test @ fit.coef + fit.model.intercept, np.nan
    selector = make_selector(name, **options).fit(train, y)
    return test @ selector.coef_ + selector.intercept_, len(selector.selected_)


def cross_validate(X, y, names, **options):
    """Yield each method's concordance on radMLBench's folds, pooled and as a mean over folds."""
    outcome = read_outcome(y, len(y))
    for repeat in range(3):
        splitter = RepeatedStratifiedKFold(n_splits=5, n_repeats=1, random_state=repeat)
        eta, sizes, fold_scores = np.empty((len(y), len(names))), [], []
        for train, test in splitter.split(X, outcome.strata):
            X_train, X_test = preprocess(X[train], X[test])
            fits = [predict(name, X_train, y[train], X_test, **options) for name in names]
            eta[test] = np.column_stack([predictor for predictor, _ in fits])
            sizes.append([size for _, size in fits])
            fold_scores.append(compute_concordance(outcome.take(test), eta[test]))
        yield pd.DataFrame(
            {
                "method": names,
                "pooled": compute_concordance(outcome, eta),
                "by fold": np.mean(fold_scores, axis=0),
                "size": np.mean(sizes, axis=0),
            }
        )


def print_suite(title, tables):
    table = pd.concat(tables).groupby("method", sort=False)
    summary = table.mean().assign(median_size=table["size"].median())
    print(title, summary.round(4), sep="\n", flush=True)


def run_radiomics(directory):
    tables = []
    for path in sorted(Path(directory).glob("*.gz")):
        frame = pd.read_csv(path).drop(columns="ID")
        y = frame.pop("Target").to_numpy()
        tables += cross_validate(frame.to_numpy(float), y, ["projection", "ridge"])
    print_suite("radiomics", tables)


def run_survival():
    from SurvSet.data import SurvLoader

    for suite, cohorts in SURVIVAL_SUITES.items():
        tables = []
        for cohort in cohorts.split():
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                frame = SurvLoader().load_dataset(cohort)["df"]
            y = SurvivalOutcome.from_arrays(frame.pop("event") > 0, frame.pop("time")).y
            frame = frame.drop(columns=EXCLUDED, errors="ignore")
            frame = pd.get_dummies(frame, prefix_sep="=", drop_first=True)
            variables = frame.columns.str.split("=").str[0]
            options = {"variables": variables}
            if suite == "clinical and omics":
                options["feature_groups"] = np.where(
                    variables.str.match(CLINICAL_PATTERN), "a", "b"
                )
            names = ["projection", "ridge", "lasso"]
            tables += cross_validate(frame.to_numpy(float), y, names, **options)
        print_suite(suite, tables)


def run_simulation():
    """Print discrimination and calibration in 2,000 new rows, as medians of 20 binary cohorts."""
    rows = []
    for n, p in ((200, 2000), (300, 100), (2000, 30)):
        for signal, count in (("none", 0), ("sparse", 5), ("dense", p)):
            for seed in range(20):
                rng = np.random.default_rng(seed)
                X = rng.normal(size=(n + 2000, p))
                y = OUTCOMES["binary"](2 * X[:, :count].sum(axis=1) / max(count, 1) ** 0.5, rng)
                outcome = read_outcome(y[n:], 2000)
                for name in ("projection", "lasso"):
                    eta, size = predict(name, X[:n], y[:n], X[n:])
                    auc = compute_concordance(outcome, eta[:, None])[0]
                    slope = fit_model(eta[:, None], y[n:]).coef[0]
                    loss = float(make_loss(y[n:]).value(eta))
                    rows.append((f"{n} x {p}", signal, name, size, auc, loss, slope))
    columns = ["table", "signal", "method", "size", "auc", "log loss", "slope"]
    print(pd.DataFrame(rows, columns=columns).groupby(columns[:3], sort=False).median().round(3))


def run_speed():
    for n, p in ((150, 1000), (500, 100_000), (400_000, 200)):
        for task_name in OUTCOMES:
            X, y, _ = make_table(n, p, task_name)
            start = time.process_time()
            size = len(make_selector("projection").fit(X, y).selected_)
            seconds = time.process_time() - start
            print(f"{n:,} x {p:,} {task_name}: {seconds:.2f} s, {size} variables", flush=True)


if __name__ == "__main__":
    commands = {
        "radiomics": run_radiomics,
        "survival": run_survival,
        "simulation": run_simulation,
        "speed": run_speed,
    }
    commands[sys.argv[1]](*sys.argv[2:])

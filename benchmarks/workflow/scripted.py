"""The two studies as a baseline script without selectbench: scripted.py STUDY

It reads cohort.csv and splits.json in the working directory, uses both cores, and writes
scripted.json. It uses the libraries' optimisations: out-of-bag tuning with pruning,
warm-started paths, and SHAP on a sample. It draws no figure and writes no report.
"""

import json
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

CORE_COUNT, RESAMPLE_COUNT, TRIAL_COUNT, FOLD_COUNT = 2, 1000, 30, 5
NHANES_LAMBDA_COUNT, MRMR_SIZE, GENE_COUNT = 20, 20, 5000
STAGE_SECONDS = Counter()


@contextmanager
def time_stage(name):
    start = time.perf_counter()
    yield
    STAGE_SECONDS[name] += time.perf_counter() - start


def make_encoder():
    factors = make_pipeline(
        SimpleImputer(strategy="most_frequent"),
        OneHotEncoder(drop="first", sparse_output=False, handle_unknown="ignore"),
    )
    columns = make_column_transformer(
        (factors, make_column_selector(dtype_include=object)),
        remainder=SimpleImputer(strategy="median"),
    )
    return make_pipeline(columns, StandardScaler())


def draw_bootstrap_indices(row_count):
    return np.random.default_rng(0).integers(row_count, size=(RESAMPLE_COUNT, row_count))


def select_by_lasso(X, y):
    from sklearn.linear_model import LogisticRegressionCV

    max_lambda = np.abs(X.T @ (y - y.mean())).max()
    model = LogisticRegressionCV(
        Cs=1 / np.geomspace(max_lambda, max_lambda / 1e4, NHANES_LAMBDA_COUNT),
        l1_ratios=[1],
        solver="liblinear",
        scoring="neg_log_loss",
        cv=FOLD_COUNT,
        n_jobs=CORE_COUNT,
        use_legacy_attributes=False,
    )
    return np.flatnonzero(model.fit(X, y).coef_)


def select_by_shap(X, y):
    import shap
    from xgboost import XGBClassifier

    train, valid = next(StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=0).split(X, y))
    model = XGBClassifier(n_estimators=100, max_bin=64, n_jobs=CORE_COUNT).fit(X[train], y[train])
    sample = np.random.default_rng(0).choice(valid, 1000, replace=False)
    importance = np.abs(shap.TreeExplainer(model).shap_values(X[sample])).mean(axis=0)
    return np.flatnonzero(importance > np.median(importance))


def select_by_mrmr(X, y):
    from mrmr import mrmr_classif

    return mrmr_classif(pd.DataFrame(X), pd.Series(y), MRMR_SIZE, n_jobs=1, show_progress=False)


def fit_tuned_logistic(X, y):
    from sklearn.linear_model import LogisticRegressionCV

    model = LogisticRegressionCV(
        Cs=TRIAL_COUNT,
        l1_ratios=[0],
        solver="newton-cholesky",
        scoring="neg_log_loss",
        cv=FOLD_COUNT,
        n_jobs=CORE_COUNT,
        use_legacy_attributes=False,
    )
    return model.fit(X, y)


def fit_tuned_forest(X, y):
    import optuna
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import brier_score_loss

    def evaluate_trial(trial):
        default_max_features = X.shape[1] ** -0.5
        forest = RandomForestClassifier(
            min_samples_leaf=trial.suggest_int("min_samples_leaf", 5, len(X) // 40, log=True),
            max_features=trial.suggest_float(
                "max_features", default_max_features / 3, 3 * default_max_features, log=True
            ),
            oob_score=True,
            warm_start=True,
            n_jobs=CORE_COUNT,
            random_state=0,
        )
        for tree_count in (33, 66, 100):
            forest.set_params(n_estimators=tree_count).fit(X, y)
            error = brier_score_loss(y, forest.oob_decision_function_[:, 1])
            trial.report(error, tree_count)
            if trial.should_prune():
                raise optuna.TrialPruned
        return error

    pruner = optuna.pruners.MedianPruner(n_startup_trials=3)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(evaluate_trial, n_trials=TRIAL_COUNT)
    forest = RandomForestClassifier(300, n_jobs=CORE_COUNT, random_state=0, **study.best_params)
    return forest.fit(X, y)


def bootstrap_auc(y, risk):
    from sklearn.metrics import roc_auc_score

    bootstrap_values = [
        roc_auc_score(y[rows], risk[rows]) for rows in draw_bootstrap_indices(len(y))
    ]
    return roc_auc_score(y, risk), *np.percentile(bootstrap_values, [2.5, 97.5])


def run_nhanes(table, splits):
    ((train, test),) = splits
    y = table.pop("outcome").to_numpy()
    with time_stage("select"):
        encoder = make_encoder().fit(table.iloc[train])
        X = encoder.transform(table)
        selectors = {"lasso": select_by_lasso, "shap": select_by_shap, "mrmr": select_by_mrmr}
        selections = {name: select(X[train], y[train]) for name, select in selectors.items()}
    with time_stage("train"):
        risks = {
            (method, model): fit(X[train][:, selected], y[train]).predict_proba(
                X[test][:, selected]
            )[:, 1]
            for method, selected in selections.items()
            for model, fit in {
                "logistic": fit_tuned_logistic,
                "random_forest": fit_tuned_forest,
            }.items()
        }
    with time_stage("evaluate"):
        estimates = Parallel(CORE_COUNT)(
            delayed(bootstrap_auc)(y[test], risk) for risk in risks.values()
        )
    return [(*key, *values) for key, values in zip(risks, estimates, strict=True)]


def select_by_coxnet(X, y, l1_ratio):
    """Fit one path per fold, and score all its lambdas in one matrix product."""
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    def compute_log_likelihood(eta, y):
        at_risk = y["time"][y["event"], None] <= y["time"]
        return (eta[y["event"]] - np.log(at_risk @ np.exp(eta))).sum(axis=0)

    full_path = CoxnetSurvivalAnalysis(l1_ratio=l1_ratio, alpha_min_ratio=0.01).fit(X, y)
    score = np.zeros(len(full_path.alphas_))
    for train, _ in StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=0).split(X, y["event"]):
        path = CoxnetSurvivalAnalysis(l1_ratio=l1_ratio, alphas=full_path.alphas_)
        eta = X @ path.fit(X[train], y[train]).coef_
        score = score[: eta.shape[1]]
        score += (compute_log_likelihood(eta, y) - compute_log_likelihood(eta[train], y[train]))[
            : len(score)
        ]
    return np.flatnonzero(full_path.coef_[:, score.argmax()])


def select_on_split(table, y, train):
    genes = table.select_dtypes("number").iloc[train].var().nlargest(GENE_COUNT).index
    table = table[[*table.select_dtypes(object), *genes]]
    X = make_encoder().fit(table.iloc[train]).transform(table)
    ratios = {"lasso": 1.0, "elastic_net": 0.5}
    return {
        name: X[:, select_by_coxnet(X[train], y[train], ratio)] for name, ratio in ratios.items()
    }


def predict_cox_risk(X, y, train, test):
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    if not X.shape[1]:
        return np.zeros(len(test))
    return (
        CoxPHSurvivalAnalysis(alpha=X.shape[1], ties="efron")
        .fit(X[train], y[train])
        .predict(X[test])
    )


def bootstrap_c_index(y, risk):
    from sksurv.metrics import concordance_index_censored

    samples = [np.arange(len(y)), *draw_bootstrap_indices(len(y))]
    return [
        concordance_index_censored(y["event"][rows], y["time"][rows], risk[rows])[0]
        for rows in samples
    ]


def run_gse4335(table, splits):
    from sksurv.util import Surv

    y = Surv.from_arrays(table.pop("event"), table.pop("time"))
    with time_stage("select"):
        selections = Parallel(CORE_COUNT)(
            delayed(select_on_split)(table, y, train) for train, _ in splits
        )
    rows = []
    for method in selections[0]:
        with time_stage("train"):
            risks = [
                predict_cox_risk(X[method], y, *split)
                for X, split in zip(selections, splits, strict=True)
            ]
        with time_stage("evaluate"):
            pairs = zip(splits, risks, strict=True)
            bootstrap_values = Parallel(CORE_COUNT)(
                delayed(bootstrap_c_index)(y[test], risk) for (_, test), risk in pairs
            )
        means = np.mean(bootstrap_values, axis=0)
        rows.append((method, "cox", means[0], *np.percentile(means[1:], [2.5, 97.5])))
    return rows


if __name__ == "__main__":
    with time_stage("load"):
        cohort = pd.read_csv("cohort.csv", low_memory=False)
    run_study = {"nhanes": run_nhanes, "gse4335": run_gse4335}[sys.argv[1]]
    performance = run_study(cohort, json.loads(Path("splits.json").read_text()))
    Path("scripted.json").write_text(
        json.dumps({"seconds": STAGE_SECONDS, "performance": performance})
    )

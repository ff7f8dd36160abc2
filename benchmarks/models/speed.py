"""Time the downstream models on NHANES, beside scikit-learn and scikit-survival.

    python benchmarks/models/speed.py [peers] [large] [logistic] [random_forest] [xgboost]

Times are CPU seconds on one thread, without imports. Both sides get the same encoded rows and
hyperparameters, fit once and predict the hold-out. The other parts time whole train
jobs: ``large`` on simulated tables, and each model's name that model, tuned, on NHANES.
"""

import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from threadpoolctl import threadpool_limits

from selectbench.cohort.model import Cohort, LoadReport, Patients
from selectbench.config.data import DataConfig
from selectbench.config.preprocess import PreprocessConfig
from selectbench.config.split import SplitConfig
from selectbench.config.study import TrainingConfig
from selectbench.datasets.loading import load_cohort
from selectbench.models.forest import ForestOptions, fit_forest
from selectbench.models.linear import RegressionOptions, fit_regression
from selectbench.models.training_set import TrainingSet
from selectbench.preprocessing.encoder import Encoder
from selectbench.records import Selection, SplitSelection
from selectbench.resampling.splits import make_resampling_plan
from selectbench.stages.train import train_models
from selectbench.tasks import BinaryOutcome, SurvivalOutcome

SURVIVAL = {"outcome": {"time": "months", "event": "dead"}}


def load_nhanes(**data_config):
    cohort = load_cohort(DataConfig(download="nhanes", **data_config), 1)
    return cohort, make_resampling_plan(cohort, SplitConfig(kind="holdout"), None, 1)


def time_call(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def compute_concordance(outcome, risk):
    """Return Harrell's C, which for a binary outcome is the AUC."""
    return concordance_index_censored(*outcome.to_event_times(), risk)[0]


def time_one_sample(study, row_count, fit_model, options, peer, seed):
    cohort, plan = study
    training = cohort.main.take(
        np.random.default_rng(seed).permutation(plan.final.train)[:row_count]
    )
    test = cohort.main.take(plan.final.test)
    encoder = Encoder.fit(training.predictors, PreprocessConfig())
    X, X_test = encoder.transform(training.predictors), encoder.transform(test.predictors)
    patient_index = np.arange(len(X))
    data = TrainingSet(
        X, encoder, training.outcome, patient_index, patient_index % 5, None, plan.times
    )

    def run_model(data):
        return fit_model(data, options).predictor.predict_risk(X_test)

    def run_peer():
        fitted = peer.fit(X, training.outcome.y)
        return fitted.predict_proba(X_test)[:, 1] if is_classifier(peer) else fitted.predict(X_test)

    run_model(data.take(patient_index < 150))  # Loads the compiled kernels.
    (risk, seconds), (peer_risk, peer_seconds) = time_call(run_model, data), time_call(run_peer)
    scores = [compute_concordance(test.outcome, values) for values in (risk, peer_risk)]
    return seconds, peer_seconds, *scores


def compare_with_peer(name, study, row_count, *comparison, sample_count=1):
    runs = [time_one_sample(study, row_count, *comparison, seed) for seed in range(sample_count)]
    seconds, peer_seconds, score, peer_score = np.mean(runs, axis=0)
    print(
        f"{name}, {row_count or len(study[1].final.train)} rows: {seconds:.3f} s against "
        f"{peer_seconds:.3f} s ({peer_seconds / seconds:.1f}x); "
        f"AUC or C {score:.4f} against {peer_score:.4f}"
    )


def run_peer_comparisons():
    binary, survival = load_nhanes(), load_nhanes(**SURVIVAL)
    unpenalised = RegressionOptions(ridge=1e-6)
    newton = LogisticRegression(C=50, solver="newton-cholesky", tol=1e-8)
    compare_with_peer("logistic", binary, None, fit_regression, unpenalised, newton)
    compare_with_peer(
        "cox",
        survival,
        5000,
        fit_regression,
        unpenalised,
        CoxPHSurvivalAnalysis(5e-3, ties="efron"),
    )
    for row_count, tree_count, leaf_size, sample_count in [(150, 50, 5, 30), (None, 100, 18, 1)]:
        settings = {"n_estimators": tree_count, "min_samples_leaf": leaf_size}
        peer = RandomForestClassifier(**settings, random_state=0)
        compare_with_peer(
            "random_forest",
            binary,
            row_count,
            fit_forest,
            ForestOptions(**settings),
            peer,
            sample_count=sample_count,
        )
    settings = {"n_estimators": 30, "min_samples_leaf": 9}
    peer = RandomSurvivalForest(**settings, random_state=0)
    compare_with_peer(
        "random_survival_forest", survival, 5000, fit_forest, ForestOptions(**settings), peer
    )


def time_train_job(cohort, plan, model, inner_fold_count=0):
    variables = tuple(cohort.main.predictors)
    selection = Selection(variables, (0.0,) * len(variables), len(variables))
    selections = [SplitSelection(plan.final.name, selection, (selection,) * inner_fold_count)]
    config = TrainingConfig(models=[model])
    with tempfile.TemporaryDirectory() as cache:
        (fit,), seconds = time_call(train_models, cohort, plan, selections, config, 1, Path(cache))
    return fit, seconds


def time_tuned_model(name):
    cohort, plan = load_nhanes()
    fit, seconds = time_train_job(cohort, plan, {"name": name, "trials": 30}, inner_fold_count=5)
    auc = roc_auc_score(cohort.main.outcome.y[plan.final.test], fit.predictions[0].prediction.risk)
    print(f"{name}, 30 trials and 6 fits: {seconds:.1f} s; AUC {auc:.4f}; {fit.settings}")


def time_large_tables():
    rng = np.random.default_rng(0)
    for row_count, column_count in [(500, 100_000), (400_000, 200)]:
        X = pd.DataFrame(
            rng.standard_normal((column_count, row_count)).T, map(str, range(row_count)), copy=False
        )
        X.columns = X.columns.astype(str)
        event = rng.exponential(np.exp(-X.iloc[:, :3].sum(axis=1).to_numpy() / 2))
        outcomes = {
            "logistic": BinaryOutcome((event < 0.3).astype(float)),
            "cox": SurvivalOutcome.from_arrays(event < 1, np.minimum(event, 1)),
        }
        for name, outcome in outcomes.items():
            cohort = Cohort(Patients(X, outcome, X.index.to_numpy()), LoadReport("simulated"))
            plan = make_resampling_plan(cohort, SplitConfig(kind="holdout"), None, 1)
            seconds = time_train_job(cohort, plan, name)[1]
            peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            print(
                f"{name}, {row_count} x {column_count}: {seconds:.1f} s; "
                f"peak so far {peak_gigabytes:.1f} GB"
            )


if __name__ == "__main__":
    benchmarks = {"peers": run_peer_comparisons, "large": time_large_tables}
    benchmarks |= {
        name: partial(time_tuned_model, name) for name in ("logistic", "random_forest", "xgboost")
    }
    with threadpool_limits(1):
        for name in sys.argv[1:] or benchmarks:
            benchmarks[name]()

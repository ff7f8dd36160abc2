"""Score the default study's recommendation on patients that it never saw: defaults.py [noise]

Each development cohort is cut into thirds. The whole default study runs on two of them, and its
recommended model is scored on the other. With `noise`, the study runs on tables without any signal.
Results are cached in benchmarks/.work, so an interrupted run resumes.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from snakemake.utils import update_config

from selectbench import run_study
from selectbench.api import run_loaded_study
from selectbench.config.loading import parse_config, read_yaml
from selectbench.config.study import Study
from selectbench.datasets.loading import load_cohort
from selectbench.resampling.stratification import assign_stratified_folds

ROOT = Path(__file__).parents[2]
CONFIGS = [ROOT / "config" / f"{name}.yaml" for name in ("leaderboard", "leaderboard-development")]
CACHE_DIRECTORY = ROOT / "benchmarks" / ".work" / "defaults"
OUTER_FOLD_COUNT, SEED = 3, 1
NO_DIAGNOSTICS = {"enabled": False}
NOISE_RUN_COUNT, NOISE_SHAPE = 100, (100, 200)


def compute_once(name, function, *arguments):
    path = CACHE_DIRECTORY / f"{name}.json"
    if not path.exists():
        text = json.dumps(function(*arguments))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return json.loads(path.read_text())


def get_recommended_row(result):
    return next(result.tables["recommendation"].query("recommended").itertuples())


def score_outer_fold(name, data, fold):
    cohort = load_cohort(data, SEED)
    patients, task = cohort.main, cohort.main.outcome.task
    rng = np.random.default_rng(SEED)
    is_outer = assign_stratified_folds(patients.outcome.strata, OUTER_FOLD_COUNT, rng) == fold
    cohort = replace(
        cohort,
        main=patients.take(np.flatnonzero(~is_outer)),
        external={"outer": patients.take(np.flatnonzero(is_outer))},
    )
    study = Study(data=data, diagnostics=NO_DIAGNOSTICS)
    result = run_loaded_study(cohort, study, name, SEED, process_count=1, progress=False)
    recommended, performance = get_recommended_row(result), result.tables["performance"]
    is_outer_row = performance["cohort"].eq("outer") & performance["metric"].eq(task.primary_metric)
    scores = performance[is_outer_row].set_index(["method", "model"])["estimate"]
    return {
        "method": recommended.method,
        "size": len(result.model.levels_by_variable),
        "corrected": recommended.corrected,
        "recommended": scores[recommended.method, recommended.model],
        "all_features": scores["all_features", task.default_model],
        "lasso": scores["lasso", task.default_model],
    }


def summarise_suite(rows):
    """Standard errors are over cohorts."""
    summary = {"median size": rows["size"].median(), "empty": (rows["size"] == 0).sum()}
    summary |= rows["method"].value_counts().add_prefix("times recommended: ").to_dict()
    means = rows.groupby("cohort").mean(numeric_only=True)
    summary |= {"cohorts": len(means), "recommended": means["recommended"].mean()}
    for name in ("all_features", "lasso", "corrected"):
        difference = means["recommended"] - means[name]
        summary[name] = means[name].mean()
        summary[f"recommended - {name}"] = f"{difference.mean():+.4f} (SE {difference.sem():.4f})"
    return summary


def report_cohorts():
    values = {}
    for path in CONFIGS:
        update_config(values, read_yaml(path))
    studies = parse_config(values, CONFIGS).studies
    rows = pd.DataFrame(
        {"suite": study.suite, "cohort": name}
        | compute_once(f"{name}-{fold}", score_outer_fold, name, study.data, fold)
        for fold in range(OUTER_FOLD_COUNT)
        for name, study in studies.items()
        if study.suite in ("radiomics", "survival")
    )
    summaries = {suite: summarise_suite(part) for suite, part in rows.groupby("suite")}
    print(pd.DataFrame(summaries).to_string())


def score_noise(seed):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=NOISE_SHAPE)).add_prefix("x")
    frame["y"] = frame.index % 2
    result = run_study(frame, outcome="y", seed=seed, diagnostics=NO_DIAGNOSTICS, progress=False)
    row = get_recommended_row(result)
    return {"uncorrected": row.estimate, "corrected": row.corrected, "signal": float(row.signal)}


def report_noise():
    rows = [compute_once(f"noise-{seed}", score_noise, seed) for seed in range(NOISE_RUN_COUNT)]
    print(pd.DataFrame(rows).agg(["mean", "sem"]).T.round(3).to_string())


if __name__ == "__main__":
    report_noise() if sys.argv[1:] == ["noise"] else report_cohorts()

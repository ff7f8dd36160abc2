"""selectbench against a plain script of the same study: versus_script.py [nhanes] [gse4335]

Both start from the same CSV file and use the same outer splits, on two cores.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from harness import (
    WORK_DIRECTORY,
    make_empty_directory,
    measure_command,
    read_result_table,
    read_stage_seconds,
    run_studies,
)
from scripted import GENE_COUNT, MRMR_SIZE, NHANES_LAMBDA_COUNT, TRIAL_COUNT

from selectbench.config.data import DataConfig
from selectbench.datasets.loading import load_cohort
from selectbench.store import load_pickle

SOURCES = {"nhanes": {"download": "nhanes"}, "gse4335": {"builtin": "gse4335"}}
STUDIES = {
    "nhanes": {
        "data": {"path": "cohort.csv", "outcome": {"column": "outcome"}},
        "split": {"kind": "holdout"},
        "methods": [
            {"name": "lasso", "n_lambdas": NHANES_LAMBDA_COUNT},
            "shap",
            {"name": "mrmr", "n_features": MRMR_SIZE},
        ],
        "models": [{"name": name, "trials": TRIAL_COUNT} for name in ("logistic", "random_forest")],
    },
    "gse4335": {
        "data": {"path": "cohort.csv", "outcome": {"time": "time", "event": "event"}},
        "split": {"kind": "subsample", "repeats": 20},
        "preprocess": {"most_variable": GENE_COUNT},
        "methods": ["lasso", "elastic_net"],
    },
}


def write_cohort(name, output_directory):
    patients = load_cohort(DataConfig(**SOURCES[name]), 1).main
    y = patients.outcome.y
    outcome = pd.DataFrame(y if y.dtype.names else {"outcome": y.astype(int)})
    pd.concat([outcome, patients.predictors], axis=1).to_csv(
        output_directory / "cohort.csv", index=False
    )


def run_script(name, output_directory):
    package_directory = WORK_DIRECTORY.with_name(".envs") / "script"
    if not package_directory.exists():
        packages = ["mrmr-selection", "category-encoders", "polars", "polars-runtime-32"]
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--target", package_directory, *packages], check=True)
    plan = load_pickle(output_directory / "results" / name / "work" / "plan.pkl")
    splits = [(split.train.tolist(), split.test.tolist()) for split in plan.outer]
    (output_directory / "splits.json").write_text(json.dumps(splits))
    paths = os.pathsep.join([str(package_directory), *sys.path])
    script = [sys.executable, Path(__file__).with_name("scripted.py").resolve(), name]
    usage = measure_command(["env", f"PYTHONPATH={paths}", *script], output_directory)
    return usage, json.loads((output_directory / "scripted.json").read_text())


def run_until_tables(name, cohort_path):
    """Run the stages that the script has: no diagnostics, figures, final model or report."""
    output_directory = make_empty_directory(f"versus-{name}-tables")
    shutil.copy(cohort_path, output_directory)
    study = STUDIES[name] | {"diagnostics": {"enabled": False}}
    usage = run_studies(output_directory, {name: study}, "--until", "tables")
    return usage | read_stage_seconds(output_directory, name)


def compare_study(name):
    output_directory = make_empty_directory(f"versus-{name}")
    write_cohort(name, output_directory)
    workflow_usage = run_studies(output_directory, {name: STUDIES[name]})
    script_usage, script_output = run_script(name, output_directory)
    times = {
        "selectbench": workflow_usage | read_stage_seconds(output_directory, name),
        "script": script_usage | script_output["seconds"],
    }
    times["tables only"] = run_until_tables(name, output_directory / "cohort.csv")
    key_columns, value_columns = ["method", "model"], ["estimate", "lower", "upper"]
    scores = read_result_table(output_directory, name, "performance")
    scores = scores.query("metric in ['auc', 'c_index']")
    scripted = pd.DataFrame(script_output["performance"], columns=key_columns + value_columns)
    print(f"\n{name}: {script_usage['wall_s'] / workflow_usage['wall_s']:.1f} times as fast")
    print(pd.DataFrame(times).round(1).to_string())
    merged = scores[key_columns + value_columns].merge(
        scripted, on=key_columns, suffixes=("", "_script")
    )
    print(merged.round(3).to_string(index=False), flush=True)


if __name__ == "__main__":
    for study in sys.argv[1:] or STUDIES:
        compare_study(study)

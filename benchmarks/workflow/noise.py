"""Run the workflow on pure noise, where the expected AUC is 0.5: noise.py [COHORTS]"""

import sys

import numpy as np
import pandas as pd
from harness import make_empty_directory, read_result_table, run_studies

ROW_COUNT, COLUMN_COUNT = 100, 5000
METHODS = [
    *("grasp", "grasp_paper", "exclusive_lasso", "varfs", "varfs_paper", "lasso", "elastic_net"),
    *("group_lasso", "sparse_group_lasso", "ipf_lasso", "mrmr", "wilcoxon", "shap", "afs"),
    "all_features",
    {"name": "wilcoxon", "consensus": "all", "n_features": 50, "label": "wilcoxon_consensus"},
    {"name": "lasso", "consensus": "all", "n_features": 20, "label": "lasso_consensus"},
]


def write_cohort(path, seed):
    rng = np.random.default_rng(seed)
    names = [f"{'abcde'[j % 5]}{j}" for j in range(COLUMN_COUNT)]
    cohort = pd.DataFrame(rng.standard_normal((ROW_COUNT, COLUMN_COUNT)).round(3), columns=names)
    cohort.assign(y=np.arange(ROW_COUNT) % 2, centre=rng.integers(3, size=ROW_COUNT)).to_parquet(
        path
    )
    groups = {letter: [f"{letter}[0-9]*"] for letter in "abcde"}
    return {"path": path.name, "outcome": {"column": "y"}, "site": "centre", "groups": groups}


def read_scores(output_directory, study):
    pipelines = read_result_table(output_directory, study, "recommendation")
    corrected = pipelines.query("recommended")["corrected"].item()
    summary_scores = {
        "best, uncorrected": pipelines["estimate"].max(),
        "recommended, corrected": corrected,
    }
    return dict(zip(pipelines["method"], pipelines["estimate"], strict=True)) | summary_scores


if __name__ == "__main__":
    output_directory = make_empty_directory("noise")
    studies = {
        f"noise{seed}": {
            "data": write_cohort(output_directory / f"{seed}.parquet", seed),
            "methods": METHODS,
            "diagnostics": {"enabled": False},
        }
        for seed in range(int(sys.argv[1]) if sys.argv[1:] else 10)
    }
    print(run_studies(output_directory, studies, "--until", "tables"))
    score_table = pd.DataFrame([read_scores(output_directory, study) for study in studies])
    print(score_table.agg(["mean", "sem"]).T.round(3).to_string())

"""Time and memory of whole studies, from a CSV file to the report: scale.py [CASE ...]"""

import sys

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import make_empty_directory, read_result_table, read_stage_seconds, run_studies
from pyarrow import csv


def simulate_binary(risk, rng):
    """Return the outcome's columns and its config."""
    died = (risk + rng.logistic(size=len(risk)) > 1).astype(int)
    return {"died": died}, {"column": "died"}


def simulate_survival(risk, rng):
    """Return the outcome's columns and its config."""
    event_time = rng.exponential(3000 * np.exp(-risk))
    censoring_time = rng.uniform(500, 3000, len(risk))
    days = np.ceil(np.minimum(event_time, censoring_time))
    died = (event_time < censoring_time).astype(int)
    return {"days": days, "died": died}, {"time": "days", "event": "died"}


PAPER_METHODS = ["grasp", "exclusive_lasso", "varfs"]
CASES = {
    "minimal": (300, 30, simulate_binary, PAPER_METHODS),
    "long-binary-tenth": (40_000, 200, simulate_binary, [*PAPER_METHODS, "lasso"]),
    "long-survival-tenth": (40_000, 200, simulate_survival, [*PAPER_METHODS, "lasso"]),
    "wide-binary-tenth": (500, 10_000, simulate_binary, [*PAPER_METHODS, "lasso"]),
    "wide-survival-tenth": (500, 10_000, simulate_survival, [*PAPER_METHODS, "lasso"]),
    "long-binary": (400_000, 200, simulate_binary, [*PAPER_METHODS, "lasso"]),
    "long-survival": (400_000, 200, simulate_survival, [*PAPER_METHODS, "lasso"]),
    "wide-binary": (500, 100_000, simulate_binary, [*PAPER_METHODS, "lasso"]),
    "wide-survival": (500, 100_000, simulate_survival, [*PAPER_METHODS, "lasso"]),
}


def write_cohort(path, row_count, column_count, simulate_outcome):
    """Write a cohort and return its ``data`` config.

    Adjacent columns have correlation 0.5, ten have an effect, and every seventh has a site shift.
    """
    rng = np.random.default_rng(0)
    X, site = rng.standard_normal((column_count, row_count)), rng.integers(4, size=row_count)
    for j in range(1, column_count):
        X[j] = 0.5 * X[j - 1] + 0.75**0.5 * X[j]
    risk = np.linspace(0.3, 0.8, 10) @ X[:: column_count // 10]
    X[::7] += 0.3 * site
    values = {f"{'abcde'[5 * j // column_count]}{j}": x.round(4) for j, x in enumerate(X)}
    outcome_columns, outcome = simulate_outcome(risk, rng)
    csv.write_csv(pa.table(values | outcome_columns | {"centre": site}), path)
    groups = {letter: [f"{letter}[0-9]*"] for letter in "abcde"}
    return {"path": path.name, "outcome": outcome, "site": "centre", "groups": groups}


def run_case(name):
    row_count, column_count, simulate_outcome, methods = CASES[name]
    output_directory = make_empty_directory(f"scale-{name}")
    data = write_cohort(output_directory / "cohort.csv", row_count, column_count, simulate_outcome)
    measurements = run_studies(output_directory, {"study": {"data": data, "methods": methods}})
    recommended_estimate = (
        read_result_table(output_directory, "study", "recommendation")
        .query("recommended")["estimate"]
        .item()
    )
    return {
        "case": name,
        **measurements,
        "performance": recommended_estimate,
        **read_stage_seconds(output_directory, "study"),
    }


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        print(pd.DataFrame([run_case(case)]).round(2).to_string(index=False), flush=True)

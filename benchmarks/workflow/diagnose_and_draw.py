"""CPU time of the diagnose and figures stages.

python benchmarks/workflow/diagnose_and_draw.py diagnose ROWS VARIABLES
python benchmarks/workflow/diagnose_and_draw.py draw results/STUDY
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

from selectbench.cohort.model import Cohort, LoadReport, Patients, VariabilitySource
from selectbench.config.study import ComponentConfig, Study
from selectbench.records import Selection, SplitSelection
from selectbench.resampling.splits import make_resampling_plan
from selectbench.stages.diagnose import compute_diagnostics
from selectbench.stages.figures import draw
from selectbench.tables import read_tables
from selectbench.tasks import SurvivalOutcome


def make_survival_cohort(row_count: int, variable_count: int) -> Cohort:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        rng.normal(size=(variable_count, row_count)).T,
        [*range(row_count)],
        [f"x{j}" for j in range(variable_count)],
        copy=False,
    )
    times = rng.exponential(np.exp(-0.5 * table.iloc[:, :5].sum(axis=1)))
    outcome, ids = (
        SurvivalOutcome.from_arrays(rng.random(row_count) < 0.6, times),
        np.arange(row_count).astype(str),
    )
    return Cohort(
        Patients(table, outcome, ids, rng.choice(list("abcd"), row_count)),
        LoadReport("simulated"),
        groups={name: f"group{j % 5}" for j, name in enumerate(table.columns)},
        variability=(VariabilitySource("site", "is"),),
    )


def time_diagnose(row_count: str, variable_count: str) -> None:
    """Run every diagnostic, for four methods under five-fold cross-validation."""
    cohort = make_survival_cohort(int(row_count), int(variable_count))
    names = tuple(cohort.main.predictors.columns)
    sizes = {"varfs": 5, "exclusive_lasso": 20, "lasso": 50, "all_features": len(names)}
    study = Study.model_construct(methods=tuple(map(ComponentConfig.model_validate, sizes)))
    plan = make_resampling_plan(cohort, study.split, None, 0)
    selections = {
        method: [
            SplitSelection(split.name, Selection(names[:size], (0.0,) * size, len(names)))
            for split in plan.splits
        ]
        for method, size in sizes.items()
    }
    start = time.process_time()
    compute_diagnostics(cohort, plan, selections, study, 0)
    print(f"{time.process_time() - start:.1f} s, with the imports of shap, xgboost and numba")
    tracemalloc.start()
    compute_diagnostics(cohort, plan, selections, study, 0)
    print(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB of arrays beyond the cohort")


def time_draw(study_directory: str) -> None:
    tables = read_tables(Path(study_directory, "tables"), Path(study_directory, "diagnostics"))
    with tempfile.TemporaryDirectory() as output_directory:
        start = time.process_time()
        draw(tables, False, Path(output_directory))
        seconds = time.process_time() - start
        figure_count = len(list(Path(output_directory).glob("*.pdf")))
    mean_seconds = seconds / figure_count
    print(f"{figure_count} figures in {seconds:.1f} s: {mean_seconds:.2f} s each, as PNG and PDF")


if __name__ == "__main__":
    {"diagnose": time_diagnose, "draw": time_draw}[sys.argv[1]](*sys.argv[2:])

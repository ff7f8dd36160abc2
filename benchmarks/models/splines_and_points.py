"""Discrimination of splines and points scores against the linear model, with every variable.

Run: python benchmarks/models/splines_and_points.py
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from lifelines.utils import concordance_index

from selectbench.config.data import DataConfig
from selectbench.config.split import SplitConfig
from selectbench.config.study import TrainingConfig
from selectbench.datasets.loading import load_cohort
from selectbench.records import Selection, SplitSelection
from selectbench.resampling.splits import make_resampling_plan
from selectbench.stages.train import train_models

CLINICAL_COHORTS = (
    *("whas500", "smarto", "rhc", "pbc", "Pbc3", "GBSG2"),
    *("rott2", "flchain", "colon", "TRACE", "grace"),
)


def compute_concordances(data, models):
    """Return each model's mean C-index over five folds."""
    cohort = load_cohort(DataConfig.model_validate(data), 1)
    plan = make_resampling_plan(cohort, SplitConfig(kind="kfold"), None, 1)
    variables = tuple(cohort.main.predictors)
    selection = Selection(variables, (0.0,) * len(variables), len(variables))
    selections = [SplitSelection(split.name, selection) for split in plan.outer]
    with tempfile.TemporaryDirectory() as cache:
        fits = train_models(cohort, plan, selections, TrainingConfig(models=models), 1, Path(cache))
    values = {}
    for fit in fits:
        test = fit.predictions[0]
        event, time = cohort.main.outcome.take(test.rows).to_event_times()
        concordance = concordance_index(time, -test.prediction.risk, event)
        values.setdefault(fit.model, []).append(concordance)
    return {model: np.mean(concordances) for model, concordances in values.items()}


def list_models(linear_model):
    return [
        {"name": name, "splines": splines, "label": f"{name}+splines" if splines else name}
        for name in (linear_model, "points")
        for splines in (False, True)
    ]


def main():
    outcome, results = {"time": "time", "event": "event"}, {}
    for name in CLINICAL_COHORTS:
        data = {"builtin": name, "outcome": outcome}
        results[name] = compute_concordances(data, list_models("cox"))
        print(name, *(f"{key} {value:.4f}" for key, value in results[name].items()), flush=True)
    print("Mean", pd.DataFrame(results).mean(axis=1).round(4).to_dict(), flush=True)


if __name__ == "__main__":
    main()

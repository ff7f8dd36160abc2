from dataclasses import astuple, replace

import numpy as np
import pytest
from studies import make_patients

from selectbench.config.study import Study
from selectbench.datasets.loading import load_cohort
from selectbench.records import INNER_COHORT, TEST_COHORT
from selectbench.resampling.splits import make_resampling_plan
from selectbench.stages.select import select_variables
from selectbench.stages.train import train_models

METHODS = [
    {"name": "grasp", "consensus": "all"},
    {"name": "exclusive_lasso", "prune": "ebic"},
    {"name": "varfs", "n_features": 3},
    "lasso",
    "all_features",
]
STUDIES = {
    "binary": {
        "outcome": {"column": "died"},
        "exclude": ["months", "status"],
        "models": ["logistic", {"name": "random_forest", "trials": 2}],
        "calibrate": True,
        "threshold": "youden",
    },
    "survival": {
        "outcome": {"time": "months", "event": "status"},
        "exclude": ["died"],
        "models": ["cox", "own"],
    },
}


def fit_everything(directory, table, kind, method, plan=None):
    """The external cohort never changes, so its predictions stand for the fitted model."""
    directory.mkdir()
    table.to_csv(directory / "cohort.csv", index=False)
    make_patients(seed=1).to_csv(directory / "probe.csv", index=False)
    keys = dict(STUDIES[kind])
    data = {"path": "cohort.csv", "site": "hospital", "external": {"probe": "probe.csv"}}
    data |= {"outcome": keys.pop("outcome"), "exclude": keys.pop("exclude")}
    values = {"data": data, "split": {"kind": "holdout", "inner_folds": 3}, "methods": [method]}
    values["preprocess"] = {"most_variable": 5}
    study = Study.model_validate(values | keys, context={"directory": directory})
    cohort = load_cohort(study.data, 1)
    plan = plan or make_resampling_plan(cohort, study.split, None, 1)
    selections = select_variables(cohort, plan.splits, study.methods[0], study.preprocess, True, 1)
    return (
        plan,
        selections,
        train_models(cohort, plan, selections, study.training, 1, directory / "cache"),
    )


@pytest.mark.parametrize("kind", STUDIES)
@pytest.mark.parametrize("method", METHODS, ids=str)
def test_held_out_rows_change_no_selection_and_no_fitted_model(tmp_path, kind, method):
    table = make_patients(400)
    table[["x0", "x1"]] *= 2  # The variance filter must spare the signals.
    plan, selections, fits = fit_everything(tmp_path / "before", table, kind, method)

    other = make_patients(400, seed=2).assign(
        x3=lambda t: 1000 * t.x3, x4=np.nan, stage="IV", hospital="east"
    )
    table.iloc[plan.final.test] = other.iloc[plan.final.test]
    _, new_selections, new_fits = fit_everything(tmp_path / "after", table, kind, method, plan)

    assert selections[0].outer.variables
    assert new_selections == selections
    for fit, new in zip(fits, new_fits, strict=True):
        assert replace(fit, predictions=()).__dict__ == replace(new, predictions=()).__dict__
        unchanged = {
            before.cohort: all(
                map(
                    np.array_equal,
                    astuple(before.prediction),
                    astuple(after.prediction),
                    strict=True,
                )
            )
            for before, after in zip(fit.predictions, new.predictions, strict=True)
        }
        assert unchanged == {TEST_COHORT: False, INNER_COHORT: True, "probe": True}

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from evaluation.studies import make_patients, make_study, tabulate_study
from sklearn.metrics import roc_auc_score


def test_subgroup_auc_equals_scikit_learn_on_its_held_out_rows():
    patients = make_patients("binary", 400, site_count=0)
    sex = np.random.default_rng(0).choice(["f", "m", ""], 400, p=[0.5, 0.4, 0.1])
    patients = replace(patients, subgroups=pd.DataFrame({"sex": sex}, dtype=object))
    cohort, plan = make_study(split="holdout", main=patients)
    table = tabulate_study(cohort, plan, {"weak": ("x1",)})["subgroup_performance"]

    rows = table.query("metric == 'auc'")
    assert list(rows["level"]) == ["f", "m"]
    assert "calibration_slope" in set(table["metric"])
    for row in rows.itertuples():
        test = plan.final.test[sex[plan.final.test] == row.level]
        y, risk = patients.outcome.y[test], patients.predictors["x1"].iloc[test]
        assert (row.n, row.events) == (len(test), y.sum())
        assert row.estimate == pytest.approx(roc_auc_score(y, risk))
        assert row.lower < row.estimate < row.upper

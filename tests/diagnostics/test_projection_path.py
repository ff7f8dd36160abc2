from dataclasses import replace

import numpy as np
import pytest
from diagnostics.test_diagnose import PREPROCESS, TASK_NAMES, make_cohort, run_diagnostics
from sklearn.metrics import roc_auc_score

from selectbench.config.split import SplitConfig
from selectbench.config.study import ComponentConfig
from selectbench.figures.figure_data import FigureData
from selectbench.figures.projection_plots import plot_projection_path
from selectbench.preprocessing.preprocessor import fit_preprocessor
from selectbench.resampling.splits import make_resampling_plan
from selectbench.stages.select import select_variables

SELECTED = {"projection": ("ldh",)}


def make_kfold_plan(cohort):
    return make_resampling_plan(cohort, SplitConfig(kind="kfold", folds=3, repeats=1), None, 0)


def test_selected_size_has_the_auc_of_the_select_stage():
    cohort = make_cohort("binary")
    plan, config = make_kfold_plan(cohort), PREPROCESS
    table = run_diagnostics(cohort, plan, SELECTED)["projection_path"].query("selected")
    method = ComponentConfig(name="projection", label="projection")
    selections = select_variables(cohort, plan.outer, method, config, False, 0)
    for split, selection, row in zip(plan.outer, selections, table.itertuples(), strict=True):
        preprocessor = fit_preprocessor(cohort.main.take(split.train).predictors, config)
        test = cohort.main.take(split.test)
        coef = [selection.outer.coef.get(name, 0) for name in preprocessor.encoder.names]
        expected = roc_auc_score(test.outcome.y, preprocessor.transform(test.predictors) @ coef)
        assert (row.split, row.size) == (split.name, len(selection.outer.variables))
        assert row.estimate == pytest.approx(expected)


@pytest.mark.parametrize("task_name", TASK_NAMES)
def test_every_size_is_scored_and_drawn(task_name):
    tables = run_diagnostics(make_cohort(task_name), selected=SELECTED)
    table = tables["projection_path"]
    assert list(table["size"]) == list(range(1, 11))
    assert list(table["variable"][:2]) == ["ldh", "stage"]
    assert table["estimate"][1] > table["estimate"][0] > 0.65
    (ax,) = plot_projection_path(FigureData(tables)).canvas.axes
    np.testing.assert_allclose(ax.lines[0].get_ydata(), table["estimate"])


def test_split_with_one_test_class_is_omitted():
    cohort = make_cohort("binary")
    plan = make_kfold_plan(cohort)
    first, *others = plan.outer
    first = replace(first, test=first.test[cohort.main.outcome.y[first.test] == 1])
    tables = run_diagnostics(cohort, replace(plan, outer=(first, *others)), SELECTED)
    assert set(tables["projection_path"]["split"]) == {split.name for split in others}
    assert "It uses 2 of the 3 splits." in list(tables["remarks"]["note"])

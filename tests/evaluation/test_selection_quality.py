"""Stability, redundancy and recovery."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from evaluation.studies import make_patients, make_study
from statsmodels.stats.outliers_influence import variance_inflation_factor

from selectbench.cohort.model import GroundTruth, VariabilitySource
from selectbench.config.preprocess import PreprocessConfig
from selectbench.evaluation.selection_metrics import compute_stability, make_selection_matrix
from selectbench.records import Selection, SplitSelection
from selectbench.stages import selection_quality


def measure_stability(selections, p):
    return compute_stability(make_selection_matrix(selections)[1], p)


def test_stability_matches_definitions():
    rng, p = np.random.default_rng(0), 12
    selections = [set(rng.choice(p, k, replace=False).astype(str)) for k in (3, 5, 8, 9, 4)]
    pairs = [(len(a & b), len(a), len(b)) for a, b in combinations(selections, 2)]
    Z = np.array([[str(j) in selection for j in range(p)] for selection in selections])
    expected = {
        "jaccard": np.mean([r / (a + b - r) for r, a, b in pairs]),
        "asm": np.mean([(r - a * b / p) / (min(a, b) - max(0, a + b - p)) for r, a, b in pairs]),
        "nogueira": 1 - Z.var(axis=0, ddof=1).mean() / (Z.mean() * (1 - Z.mean())),
    }
    actual = {name: metric.value for name, metric in measure_stability(selections, p).items()}
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    ("selections", "note"),
    [([(), ()], "nothing is"), ([("a", "b")] * 2, "every variable"), ([("a",)], "only one")],
)
def test_undefined_stability_is_nan_with_note(selections, note):
    value, reason = measure_stability(selections, 2)["nogueira"]
    assert np.isnan(value)
    assert note in reason


def evaluate_variables(cohort, plan, selected, final=None, folds=()):
    def make_selection(variables):
        return Selection(tuple(variables), (1.0,) * len(variables), cohort.main.predictors.shape[1])

    selections = {
        split.name: SplitSelection(
            split.name,
            make_selection(final if final and split.name == "final" else selected),
            folds=tuple(map(make_selection, folds)),
        )
        for split in plan.splits
    }
    preprocess = PreprocessConfig(winsorise=0)  # The references read the raw values.
    return selection_quality.evaluate_selections(cohort, plan, selections, preprocess, 0)


def index_by_metric(table, column="estimate"):
    return table.set_index("metric")[column]


def make_patients_with(**columns):
    main = make_patients("binary", 150)
    return replace(main, predictors=main.predictors.assign(**columns))


@pytest.mark.parametrize("max_cells", [1 << 22, 250])
def test_redundancy_matches_statsmodels_on_training_rows(max_cells, monkeypatch):
    monkeypatch.setattr(selection_quality, "_MAX_BLOCK_CELLS", max_cells)
    cohort, plan = make_study(
        split="holdout", main=make_patients_with(z=lambda X: X.x0 + X.x1 + X.x5 + 2000)
    )
    selected = ["z", "x0", "x1", "x2", "x3"]
    X = cohort.main.predictors.iloc[plan.final.train][selected]
    vif = [variance_inflation_factor(sm.add_constant(X).to_numpy(), j) for j in range(1, 6)]
    correlation = np.abs(X.corr().to_numpy()[np.triu_indices(5, 1)]).mean()
    actual = index_by_metric(evaluate_variables(cohort, plan, selected)["redundancy"])
    assert list(actual) == pytest.approx([np.mean(vif), np.max(vif), correlation], abs=1e-8)


def test_redundancy_excludes_dummies_of_same_factor():
    stages = pd.Categorical(np.random.default_rng(0).choice(list("abcd"), 150))
    actual = index_by_metric(
        evaluate_variables(*make_study(main=make_patients_with(stage=stages)), ["stage"])[
            "redundancy"
        ]
    )
    assert actual["max_vif"] == pytest.approx(1)
    assert np.isnan(actual["mean_correlation"])


@pytest.mark.parametrize("collinear_column", [lambda X: X.x0, lambda X: 0.1 * X.x0 - 0.7 * X.x1])
def test_exact_collinearity_gives_infinite_vif(collinear_column):
    table = evaluate_variables(
        *make_study(main=make_patients_with(z=collinear_column)), ["x0", "x1", "z"]
    )["redundancy"]
    assert index_by_metric(table)["mean_vif"] == np.inf
    assert index_by_metric(table, "note")["mean_vif"] == "exact collinearity"


def test_redundancy_with_more_variables_than_rows():
    cohort, plan = make_study(
        split="holdout", main=make_patients("binary", 50, variable_count=1500)
    )
    table = evaluate_variables(cohort, plan, cohort.main.predictors.columns)["redundancy"]
    assert index_by_metric(table)["max_vif"] == np.inf
    assert index_by_metric(table)["mean_correlation"] == pytest.approx(
        np.sqrt(2 / np.pi / 39), rel=0.02
    )
    assert "random 1,000" in index_by_metric(table, "note")["mean_correlation"]


def test_variability_is_mean_over_selected_variables():
    source = VariabilitySource("scanner", "given", pd.Series({"x0": 0.1, "x1": 0.5, "x2": 0.9}))
    table = evaluate_variables(*make_study(variability=(source,)), ["x0", "x1"])["redundancy"]
    assert index_by_metric(table)["variability:scanner"] == pytest.approx(0.3)


def test_final_split_affects_only_final_selection():
    cohort, plan = make_study(groups={"x0": "a", "x5": "b"})
    expected, actual = (
        evaluate_variables(cohort, plan, ["x0", "x1"]),
        evaluate_variables(cohort, plan, ["x0", "x1"], ["x5"]),
    )
    assert list(actual.pop("final_selection")["variable"]) == ["x5"]
    for name, table in actual.items():
        pd.testing.assert_frame_equal(table, expected[name])
    counts = expected["group_counts"].query("split == '1'")
    assert dict(zip(counts["group"], counts["selected"], strict=True)) == {"a": 1, "b": 0, "": 1}


def test_holdout_measures_stability_over_inner_folds():
    tables = evaluate_variables(
        *make_study(split="holdout"), ["x0"], folds=[["x1", "x0"], ["x0", "x2"]]
    )
    assert index_by_metric(tables["stability"])[["size", "jaccard"]].tolist() == pytest.approx(
        [1, 1 / 3]
    )
    assert index_by_metric(tables["stability"], "over")["jaccard"] == "inner folds"
    assert tables["frequency"]["variable"].tolist() == ["x0", "x1", "x2"]
    assert tables["frequency"]["frequency"].tolist() == [1, 0.5, 0.5]


def test_recovery_uses_true_variables_of_each_replicate():
    truth = GroundTruth(
        np.arange(150) // 75, (frozenset({"x0", "x1"}), frozenset({"x0", "x2", "x3"}))
    )
    tables = evaluate_variables(*make_study(split="replicate", truth=truth), ["x0", "x1"])
    expected = {"accuracy": 0.75, "f1": 0.7, "fdr": 0.25, "sensitivity": 2 / 3}
    assert dict(index_by_metric(tables["recovery"])) == pytest.approx(expected)
    assert index_by_metric(tables["recovery"], "se")["f1"] == pytest.approx(0.3)
    assert "differ between replicates" in index_by_metric(tables["stability"], "note")["jaccard"]

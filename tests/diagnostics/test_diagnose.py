from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from methods.tables import simulate_outcome
from sklearn.linear_model import Lasso
from sklearn.metrics import roc_auc_score

from selectbench.cohort.model import Cohort, LoadReport, Patients, VariabilitySource
from selectbench.config.preprocess import PreprocessConfig
from selectbench.config.split import SplitConfig
from selectbench.config.study import ComponentConfig, DiagnosticsConfig, Study
from selectbench.diagnostics import sample
from selectbench.errors import InputError
from selectbench.records import Selection, SplitSelection
from selectbench.resampling.splits import make_resampling_plan
from selectbench.stages.diagnose import compute_diagnostics
from selectbench.stages.figures import draw
from selectbench.tables import read_tables, write_table
from selectbench.tasks import BinaryOutcome, ContinuousOutcome, SurvivalOutcome, infer_outcome

TASK_NAMES = ("binary", "survival", "continuous")
PREPROCESS = PreprocessConfig(winsorise=None)  # The expected values are of the raw columns.
SELECTED = {
    "exclusive_lasso": ("ldh", "stage", "g0"),
    "varfs": ("g1", "ldh"),
    "lasso": (),
    "mrmr": ("g0", "g2"),
}


def make_cohort(task_name, n=400, genes=8):
    """Risk steps up where ldh passes 170, and rises with stage III and with g1."""
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(n, genes))).add_prefix("g")
    table["ldh"] = rng.uniform(100, 240, n)
    table["stage"] = pd.Categorical(rng.choice(["I", "II", "III"], n))
    risk = (
        3 * (table["ldh"] > 170) + 2 * (table["stage"] == "III") + 0.5 * table["g1"] - 2
    ).to_numpy()
    outcome = {
        "binary": BinaryOutcome(1.0 * (rng.logistic(size=n) < risk)),
        "survival": SurvivalOutcome.from_arrays(
            rng.random(n) < 0.7, rng.exponential(np.exp(-risk)).round(2)
        ),
        "continuous": ContinuousOutcome(1e6 + 50 * (risk + rng.normal(size=n))),
    }.get(task_name) or infer_outcome(simulate_outcome(task_name, risk, rng))
    given = pd.Series(np.linspace(0, 0.7, genes), table.columns[:genes])
    return Cohort(
        Patients(table, outcome, np.array([f"patient{k}" for k in range(n)], object)),
        LoadReport("outcome"),
        groups=dict.fromkeys(given.index, "genes"),
        variability=(
            VariabilitySource("retest", "icc", given),
            VariabilitySource("reader", "given", given[::-1].set_axis(given.index)),
        ),
    )


def make_holdout_plan(cohort):
    return make_resampling_plan(cohort, SplitConfig(kind="holdout"), None, 0)


def run_diagnostics(cohort, plan=None, selected=SELECTED, options=(), **diagnostics):
    plan = plan or make_holdout_plan(cohort)
    selections = {
        method: [
            SplitSelection(split.name, Selection(names, tuple(range(len(names), 0, -1)), 10))
            for split in plan.splits
        ]
        for method, names in selected.items()
    }
    study = Study.model_construct(
        methods=tuple(
            ComponentConfig(name=name, label=name, options=dict(options)) for name in selected
        ),
        preprocess=PREPROCESS,
        diagnostics=DiagnosticsConfig(**diagnostics),
    )
    return compute_diagnostics(cohort, plan, selections, study, 1)


@pytest.fixture(scope="module", params=TASK_NAMES)
def case(request):
    cohort = make_cohort(request.param)
    return cohort.main.take(make_holdout_plan(cohort).final.train), run_diagnostics(cohort)


def test_threshold_of_a_step_is_found(case):
    thresholds = case[1]["shap_thresholds"].set_index("method")
    assert set(thresholds["variable"]) == {"ldh"}
    assert thresholds["threshold"][["exclusive_lasso", "varfs"]].between(160, 180).all()
    assert (thresholds["note"][["lasso", "mrmr"]] == "not selected").all()


def test_importance_is_by_variable_and_follows_the_signal(case):
    importance = case[1]["importance"].set_index(["method", "variable"])["mean_abs_shap"]
    assert set(importance.index) == {(m, v) for m, names in SELECTED.items() for v in names}
    assert list(importance["exclusive_lasso"].sort_values().index) == ["g0", "stage", "ldh"]


def test_tables_have_no_patient_level_data(case):
    training, tables = case
    assert tables["shap_bins"]["n"].min() >= 5
    for table in tables.values():
        assert "patient" not in table.to_csv()
        assert not np.isin(table.select_dtypes("number"), training.predictors["ldh"]).any()


def test_discriminability_matches_reference_libraries(case):
    training, tables = case
    outcome, table = training.outcome, tables["variability"].query("source == 'retest'")
    for row in table[table["variable"] != "stage"].itertuples():
        x = training.predictors[row.variable]
        expected = {
            "binary": lambda x: roc_auc_score(outcome.y, x),
            "survival": lambda x: concordance_index(outcome.time, x, outcome.event),
            "continuous": lambda x: concordance_index(outcome.y, x),
        }[outcome.task.name](x)
        assert row.discriminability == pytest.approx(max(expected, 1 - expected))
    assert table.set_index("variable")["variability"]["g7"] == 0.7
    assert set(table["threshold"]) == {0.15}


def test_exclusive_lasso_keeps_every_group_where_the_lasso_starts_empty(case):
    active = case[1]["paths"].query("coef != 0")
    assert (active.query("penalty == 'exclusive'").groupby("lambda")["group"].nunique() == 2).all()
    first = case[1]["paths"].query("penalty == 'lasso'").groupby("lambda")["coef"].max()
    assert first.iloc[-1] == pytest.approx(0, abs=1e-9)


def test_traces_converge_and_rates_meet_bound(case):
    traces, rates = case[1]["convergence"], case[1]["convergence_rate"]
    assert set(traces["sources"]) == {"all", "first"}
    for (_, algorithm), trace in traces.groupby(["sources", "algorithm"]):
        assert trace["gap"].iloc[-1] < 1e-8 * trace["gap"].iloc[0]
        assert algorithm == "accelerated" or (np.diff(trace["objective"]) < 1e-9).all()
    assert len(rates) >= 12
    assert (rates["rate"] <= rates["bound"] + 1e-6).all()
    assert (rates["rate"] > 0).all()


@pytest.mark.parametrize("task_name", ["multiclass", "competing_risks"])
def test_diagnostics_follow_their_declared_tasks(task_name):
    cohort = make_cohort(task_name)
    tables = run_diagnostics(cohort, selected=SELECTED | {"projection": ("ldh",)}, variable="ldh")
    for name in ("shap_thresholds", "convergence", "convergence_rate"):
        assert (name in tables) == (task_name == "competing_risks")
    assert ("has no effect" in tables["remarks"].to_csv()) == (task_name == "multiclass")
    importance = tables["importance"].query("method == 'exclusive_lasso'")
    assert list(importance.sort_values("mean_abs_shap")["variable"]) == ["g0", "stage", "ldh"]
    for name, column in (("variability", "discriminability"), ("paths", "coef")):
        assert tables[name].groupby("variable")[column].max().idxmax() == "ldh"
    assert tables["varfs_grid"]["estimate"].max() > 0.65
    assert tables["projection_path"]["estimate"][1] > 0.65


def test_diagnostics_compare_within_sites():
    cohort = make_cohort("continuous")
    site = np.arange(400) % 2
    cohort.main.predictors["g5"] += 9 * site
    outcome = ContinuousOutcome(cohort.main.outcome.y + 900 * site)
    cohort = replace(cohort, main=replace(cohort.main, outcome=outcome, site=site.astype(str)))
    tables = run_diagnostics(cohort, selected={"projection": (), "exclusive_lasso": ()})
    assert tables["projection_path"]["variable"][0] == "ldh"
    assert tables["paths"].groupby("variable")["coef"].max().idxmax() == "ldh"


def test_grid_without_variability_is_a_lasso_scored_on_test_rows():
    cohort = make_cohort("binary")
    cohort.main.predictors.pop("stage")
    split, X = make_holdout_plan(cohort).final, cohort.main.predictors.to_numpy()
    Z, y = (X - X[split.train].mean(axis=0)) / X[split.train].std(axis=0), cohort.main.outcome.y
    grid = run_diagnostics(cohort, selected={"varfs": ()})["varfs_grid"].query("beta == 0")
    for lam, size, estimate in grid[["lambda", "size", "estimate"]].to_numpy():
        reference = Lasso(lam, tol=1e-10).fit(Z[split.train], y[split.train])
        assert size == np.count_nonzero(reference.coef_)
        assert estimate == pytest.approx(
            roc_auc_score(y[split.test], reference.predict(Z[split.test]))
        )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("varfs_paper", {}),
        ("varfs", {"form": "weighted", "consensus": "all", "sources": ["reader"]}),
        ("varfs", {"n_features": 3, "screen": True, "prune": "ebic", "beta": 2}),
    ],
)
def test_grid_supports_every_varfs_form(name, options):
    cohort = replace(make_cohort("survival", n=150), keep=("stage",))
    plan = make_resampling_plan(cohort, SplitConfig(), None, 0)
    grid = run_diagnostics(cohort, plan, {name: ("ldh",)}, options)["varfs_grid"]
    assert len(grid) == grid["beta"].nunique() * grid["lambda"].nunique() >= 30
    assert grid["size"].min() >= 1
    assert grid["estimate"].max() > 0.5


def test_test_rows_affect_only_grid_estimates():
    cohort = make_cohort("binary")
    plan, changed = make_holdout_plan(cohort), cohort.main.predictors.copy()
    changed.loc[plan.final.test, ["ldh", "g1"]] *= -3
    before = run_diagnostics(cohort, plan)
    after = run_diagnostics(replace(cohort, main=replace(cohort.main, predictors=changed)), plan)
    assert not before["varfs_grid"].pop("estimate").equals(after["varfs_grid"].pop("estimate"))
    for name, table in before.items():
        pd.testing.assert_frame_equal(table, after[name], check_exact=True)


def test_large_data_are_sampled_with_caption_remark(monkeypatch, tmp_path):
    monkeypatch.setattr(sample, "MAX_ROWS", 150)
    monkeypatch.setattr(sample, "MAX_VARIABLES", 12)
    cohort = make_cohort("binary", genes=60)
    tables = run_diagnostics(cohort, selected=SELECTED | {"mrmr": ("g59",)})
    variables = set(tables["variability"]["variable"])
    assert len(variables) == 12
    assert {"g59", "ldh", "stage", "g0", "g1"} <= variables
    assert tables["shap_bins"].groupby("method")["n"].sum().eq(150).all()
    assert tables["remarks"]["note"].str.contains("random 150 of 320 training rows").all()
    for name in ("paths", "remarks"):
        write_table(tmp_path / f"{name}.tsv", tables[name])
    draw(read_tables(tmp_path), False, tmp_path)
    assert "Of 62 variables it uses 12" in (tmp_path / "captions.json").read_text("utf-8")


def test_only_applicable_diagnostics_run():
    cohort = make_cohort("binary")
    assert run_diagnostics(cohort, enabled=False) == {}
    tables = run_diagnostics(replace(cohort, variability=()), selected={"lasso": ()})
    assert set(tables) == {"importance", "remarks"}
    assert tables["importance"].empty


def test_named_variable_is_shown_without_its_missing_values():
    cohort = make_cohort("binary")
    cohort.main.predictors.loc[::4, "g2"] = np.nan
    tables = run_diagnostics(cohort, selected={"mrmr": ("g0", "g2")}, variable="g2")
    observed_count = (
        cohort.main.predictors["g2"][make_holdout_plan(cohort).final.train].notna().sum()
    )
    assert tables["shap_bins"]["n"].sum() == observed_count


@pytest.mark.parametrize(("name", "hint"), [("LDH", "Did you mean 'ldh'"), ("stage", "numeric")])
def test_named_variable_must_be_a_number(name, hint):
    with pytest.raises(InputError, match=hint):
        run_diagnostics(make_cohort("binary"), variable=name)

"""The evaluate and tabulate stages, from fits to written tables."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from evaluation.studies import (
    CLASS_LABELS,
    METHODS,
    evaluate_fits,
    make_patients,
    make_selections_and_fits,
    make_study,
    tabulate_study,
)
from lifelines import KaplanMeierFitter
from scipy import stats
from sklearn.metrics import roc_auc_score
from sksurv.nonparametric import kaplan_meier_estimator

from selectbench.cohort.model import GroundTruth
from selectbench.config.study import RecommendConfig
from selectbench.evaluation.risk_groups import run_logrank_test, tabulate_kaplan_meier
from selectbench.evaluation.task_tables import TASK_TABLES
from selectbench.layout import METRICS, TABLES
from selectbench.stages.tabulate import tabulate_results
from selectbench.tables import read_table, write_table
from selectbench.tasks import TASKS, BinaryOutcome, SurvivalOutcome

TRUTH = GroundTruth(np.arange(150) // 50, (frozenset({"x0", "x1"}),) * 3)
GOOD_METHOD = {"good": METHODS["good"]}


def get_row(table, **key):
    (row,) = table[(table[list(key)] == pd.Series(key)).all(axis=1)].itertuples()
    return row


@pytest.mark.parametrize("task_name", TASKS)
@pytest.mark.parametrize("split", ["holdout", "kfold", "subsample", "site", "replicate"])
def test_every_task_and_split_kind_has_every_table(task_name, split):
    truth = TRUTH if split == "replicate" else None
    tables = tabulate_study(
        *make_study(
            task_name, split, truth=truth, external={"external": make_patients(task_name, 60, 1)}
        )
    )
    probability_columns = [f"probability_{label}" for label in CLASS_LABELS]
    extra_columns = probability_columns if task_name == "multiclass" else []
    expected_columns = TABLES | {"predictions": TABLES["predictions"] + extra_columns}
    assert {name: list(table) for name, table in tables.items()} == expected_columns
    performance = tables["performance"]
    assert list(performance["method"].unique()) == list(METHODS)
    assert list(performance["cohort"].unique()) == ["test", "external"]
    assert (performance["estimate"].notna() | (performance["note"] != "")).all()
    defined = performance.dropna(subset="estimate")
    assert defined.eval("lower - 1e-12 <= estimate <= upper + 1e-12").all()
    assert tables["recommendation"][["best", "recommended"]].sum().tolist() == [1, 1]
    assert get_row(tables["recommendation"], best=True).method == "good"
    assert np.isfinite(get_row(tables["recommendation"], recommended=True).corrected)
    assert tables["comparisons"].dropna(subset="p").eval("p <= p_holm <= 1").all()
    for task_table in TASK_TABLES:
        assert tables[task_table.name].empty == (TASKS[task_name] not in task_table.tasks)


@pytest.mark.parametrize(
    ("task_name", "expected_tables", "horizon_metrics", "uncompared_metrics"),
    [
        (
            "binary",
            {"errors", "roc", "decision"},
            set(),
            {
                "sensitivity",
                "specificity",
                "calibration_slope",
                "calibration_intercept",
                "net_benefit",
            },
        ),
        (
            "survival",
            {"kaplan_meier", "logrank", "brier", "roc", "decision"},
            {"uno_c", "td_auc", "brier", "ibs"},
            set(),
        ),
        ("multiclass", {"roc"}, set(), set()),
        ("competing_risks", {"brier", "roc", "decision"}, {"td_auc", "brier", "ibs"}, set()),
        ("continuous", set(), set(), set()),
    ],
)
@pytest.mark.parametrize("split", ["holdout", "kfold"])
def test_tables_and_metrics_by_task(
    task_name, split, expected_tables, horizon_metrics, uncompared_metrics
):
    tables = tabulate_study(*make_study(task_name, split), bootstrap=20)
    optional_tables = ("errors", "kaplan_meier", "logrank", "brier", "roc", "decision")
    assert {name for name in optional_tables if len(tables[name])} == expected_tables
    performance = tables["performance"]
    assert tuple(performance["metric"].unique()) == TASKS[task_name].metrics
    assert set(performance.dropna(subset="horizon")["metric"]) == horizon_metrics
    assert set(performance["metric"]) - set(tables["comparisons"]["metric"]) == uncompared_metrics


def test_docs_name_every_table_column_and_metric():
    page = (Path(__file__).parents[2] / "docs" / "outputs.md").read_text()
    names = {*TABLES, *METRICS, *(column for columns in TABLES.values() for column in columns)}
    assert {
        name for name in names if f"`{name}`" not in page and f"# {name}\n" not in page
    } == set()


def test_written_predictions_reproduce_metrics(tmp_path):
    cohort, plan = make_study(split={"kind": "kfold", "repeats": 2})
    tables = tabulate_study(cohort, plan, GOOD_METHOD)
    write_table(tmp_path / "p.tsv", tables["predictions"])
    written = read_table(tmp_path / "p.tsv")
    pd.testing.assert_frame_equal(written, tables["predictions"], check_exact=True)
    y = pd.Series(cohort.main.outcome.y, cohort.main.ids)
    aucs = [
        roc_auc_score(y[rows["id"]], rows["prediction"]) for _, rows in written.groupby("split")
    ]
    assert len(aucs) == 10
    assert get_row(tables["performance"], metric="auc").estimate == pytest.approx(np.mean(aucs))


def test_tsv_round_trip_preserves_text_and_missing_values(tmp_path):
    table = pd.DataFrame(
        {
            "variable": ['a"b', "tab\there", "two\nlines", "007", "NA", "größe", ""],
            "estimate": [0.25, np.nan, np.inf, -1e-300, 3.0, 1e22, 0.0],
            "test": range(7),
            "tied": [True, False] * 3 + [True],
        }
    )
    for rows in (table, table[:0]):
        write_table(tmp_path / "t.tsv", rows)
        expected = rows.to_csv(sep="\t", index=False, float_format="%.10g", lineterminator="\n")
        assert (tmp_path / "t.tsv").read_bytes() == expected.encode()
        pd.testing.assert_frame_equal(
            read_table(tmp_path / "t.tsv"), rows, check_dtype=len(rows) > 0
        )


def test_results_are_independent_of_fit_order_and_other_methods():
    cohort, plan = make_study("survival")
    selections, fits = make_selections_and_fits(cohort, plan, METHODS["good"])
    single_method = {"good": evaluate_fits(cohort, plan, selections[::-1], fits[::-1])}
    all_methods = tabulate_study(cohort, plan)
    for name, table in tabulate_results(cohort, plan, single_method, {}, RecommendConfig()).items():
        if len(table) and "method" in table and name != "recommendation":
            pd.testing.assert_frame_equal(table, all_methods[name][: len(table)], check_exact=True)


def test_recommendation_is_independent_of_holdout_and_external_rows():
    cohort, plan = make_study(
        split="holdout", external={"external": make_patients("binary", 60, 1)}
    )
    y, external = cohort.main.outcome.y.copy(), cohort.external["external"]
    y[plan.final.test] = 1 - y[plan.final.test]
    flipped = replace(
        cohort,
        main=replace(cohort.main, outcome=BinaryOutcome(y)),
        external={"external": replace(external, outcome=BinaryOutcome(1 - external.outcome.y))},
    )
    before, after = tabulate_study(cohort, plan), tabulate_study(flipped, plan)
    choices = [tables["recommendation"].drop(columns="signal") for tables in (before, after)]
    pd.testing.assert_frame_equal(*choices)
    # The evidence of a signal comes from the held-out rows.
    signals = [get_row(t["recommendation"], recommended=True).signal for t in (before, after)]
    assert signals == [True, False]
    assert not before["performance"].equals(after["performance"])


@pytest.mark.parametrize("methods", [GOOD_METHOD, METHODS])
@pytest.mark.parametrize("split", ["holdout", "kfold"])
def test_zero_resamples_give_recommendation_without_intervals(methods, split):
    tables = tabulate_study(*make_study(split=split), methods, bootstrap=0)
    assert tables["performance"][["lower", "upper"]].isna().all(axis=None)
    assert "bootstrap" not in set(tables["comparisons"]["test"])
    recommended = get_row(tables["recommendation"], recommended=True)
    assert np.isnan(recommended.corrected)
    assert "without the bootstrap" in recommended.note


def test_recommended_null_model_has_note():
    tables = tabulate_study(*make_study(), {"empty": ()})
    assert "no width" in get_row(tables["performance"], method="empty", metric="auc").note
    recommended = get_row(tables["recommendation"], recommended=True)
    assert (recommended.method, recommended.corrected, recommended.signal) == ("empty", 0.5, False)
    assert "null model" in recommended.note


def test_method_specific_model_and_unfitted_final_split():
    cohort, plan = make_study()
    selections, fits = make_selections_and_fits(cohort, plan, METHODS["good"])
    own_fits = [replace(fit, model="own") for fit in fits[:-1]]
    evaluations = {
        "a": evaluate_fits(cohort, plan, selections, fits[:-1]),
        "b": evaluate_fits(cohort, plan, selections, fits[:-1] + own_fits),
    }
    tables = tabulate_results(cohort, plan, evaluations, {}, RecommendConfig())
    assert list(tables["recommendation"]["model"]) == ["sum", "sum", "own"]
    assert set(tables["comparisons"]["model"]) == {"sum"}
    assert get_row(tables["fits"], method="b", model="own", split="final").size == 2


def test_independent_replicates_have_t_interval():
    tables = tabulate_study(*make_study(split="replicate", truth=TRUTH))
    scores = tables["split_performance"].query("method == 'weak' and metric == 'brier'")["estimate"]
    actual = get_row(tables["performance"], method="weak", metric="brier")
    expected = stats.t.interval(0.95, 2, scores.mean(), stats.sem(scores))
    assert (actual.lower, actual.upper) == pytest.approx(expected)
    assert set(tables["comparisons"]["test"]) == {"paired_t", "signed_rank"}


def test_site_with_one_class_is_nan_with_reason():
    main = make_patients("binary", 150)
    main = replace(main, outcome=BinaryOutcome(main.outcome.y * (main.site != "s2")))
    tables = tabulate_study(*make_study(split="site", main=main))
    site = get_row(tables["site_performance"], method="good", site="s2")
    assert (np.isnan(site.estimate), site.n, site.note) == (True, 50, "only one class")
    expected = tables["site_performance"].query("method == 'good'")["estimate"].mean()
    overall = get_row(tables["performance"], method="good", metric="auc")
    assert overall.estimate == pytest.approx(expected)
    assert "2 of 3 splits" in overall.note


def truncate_follow_up(patients, max_time):
    event, time = patients.outcome.event, patients.outcome.time
    outcome = SurvivalOutcome.from_arrays(event & (time <= max_time), np.minimum(time, max_time))
    return replace(patients, outcome=outcome)


def test_short_follow_up_gives_earlier_horizon_with_note():
    external = {
        name: truncate_follow_up(make_patients("survival", 80, 1), max_time)
        for name, max_time in (("short", 0.52), ("exact", 1.5), ("none", 0.01))
    }
    tables = tabulate_study(*make_study("survival", horizon=1.5, external=external), GOOD_METHOD)
    short, exact, none = (
        get_row(tables["performance"], cohort=name, metric="ibs") for name in external
    )
    assert short.horizon == pytest.approx(0.5)
    assert short.lower < short.estimate < short.upper
    assert "at time 0.5" in short.note
    assert tables["brier"].query("cohort == 'short'")["time"].max() == short.horizon
    assert (exact.horizon, exact.note) == (1.5, "")
    assert (np.isnan(none.estimate), none.note) == (True, "follow-up ends before the horizon")


def test_sites_with_unequal_follow_up():
    main = make_patients("survival", 150)
    main = truncate_follow_up(
        main, np.where(main.site == "s0", np.inf, np.where(main.site == "s1", 1, 0.3))
    )
    assert main.outcome.time[main.outcome.event].max() > 1
    performance = tabulate_study(
        *make_study("survival", "site", main=main, horizon=0.9), GOOD_METHOD
    )["performance"]
    assert performance["estimate"].notna().all()
    assert get_row(performance, metric="uno_c").note == ""
    assert "2 of 3 splits (in the others, follow-up ends" in get_row(performance, metric="ibs").note


def test_external_cohort_without_events():
    external = make_patients("survival", 40, 1)
    external = replace(external, outcome=SurvivalOutcome.from_arrays(False, external.outcome.time))
    tables = tabulate_study(*make_study("survival", external={"external": external}))
    key = {"method": "good", "cohort": "external"}
    assert get_row(tables["performance"], **key, metric="c_index").note == "no comparable pairs"
    assert get_row(tables["logrank"], **key).note == "no events"


def test_error_counts_sum_to_false_positives_of_each_method():
    cohort, plan = make_study()
    tables = tabulate_study(cohort, plan)
    y = pd.Series(cohort.main.outcome.y, cohort.main.ids)
    errors = tables["errors"].query("error == 'false_positive'")
    for method, rows in tables["predictions"].groupby("method"):
        expected = ((rows["prediction"] >= 0.5) & (y[rows["id"]].to_numpy() == 0)).sum()
        has_method = [method in json.loads(methods) for methods in errors["methods"]]
        assert errors["count"][has_method].sum() == expected


def test_curves_count_each_patient_once_under_repeats():
    tables = tabulate_study(
        *make_study("survival", {"kind": "kfold", "repeats": 3}, horizon=0.2), GOOD_METHOD
    )
    assert tables["calibration"]["n"].sum() == 150
    assert tables["kaplan_meier"].query("time == 0")["at_risk"].sum() == 150
    survival = tables["kaplan_meier"].query("time == 0.5").set_index("risk_group")["survival"]
    assert survival["high"] < survival["low"]


def get_lowest_calibration_bin(task_name):
    """Return an external cohort's first calibration row, its risks and outcome, and the plan."""
    external = make_patients(task_name, 300, 1)
    cohort, plan = make_study(task_name, external={"external": external})
    tables = tabulate_study(cohort, plan, GOOD_METHOD)
    risk = tables["predictions"].query("cohort == 'external'")["prediction"].to_numpy()
    rows = np.argsort(risk)[:30]
    first_row = tables["calibration"].query("cohort == 'external'").iloc[0]
    return first_row, risk[rows], external.outcome.take(rows), plan


def test_binary_calibration_bin_has_wilson_interval():
    actual, risk, outcome, _ = get_lowest_calibration_bin("binary")
    limits = stats.binomtest(outcome.event_count, 30).proportion_ci(method="wilson")
    expected = [risk.mean(), outcome.event_count / 30, *limits]
    assert list(actual[["predicted", "observed", "lower", "upper"]]) == pytest.approx(expected)


def test_survival_calibration_bin_matches_kaplan_meier():
    actual, _, outcome, plan = get_lowest_calibration_bin("survival")
    survival = KaplanMeierFitter().fit(outcome.time, outcome.event).predict(plan.times[-1])
    assert actual["observed"] == pytest.approx(1 - survival)


def test_risk_groups_match_r_and_scikit_survival(reference):
    data = pd.read_csv(reference / "data.csv")
    outcome = SurvivalOutcome.from_arrays(data["event"], data["time"])
    for case in json.loads((reference / "survival.json").read_text())["logrank"]:
        actual = run_logrank_test(outcome, np.array(case["labels"]), 1.0)
        assert [actual.statistic, actual.df, actual.p] == pytest.approx(
            [case[key] for key in ("chisq", "df", "p")], abs=1e-10
        )
    time, survival, band = kaplan_meier_estimator(outcome.event, outcome.time, conf_type="log-log")
    curve = tabulate_kaplan_meier(outcome, np.zeros(80, int), 1).set_index("time").loc[time[:-1]]
    assert curve[["survival", "lower", "upper"]].to_numpy() == pytest.approx(
        np.c_[survival, band.T][:-1]
    )
    assert list(curve["at_risk"].iloc[:3]) == [80, 62, 53]


def test_mean_shap_requires_every_selected_variable():
    importance = pd.DataFrame(
        {
            "method": ["good", "good", "noise"],
            "variable": ["x0", "x1", "x2"],
            "mean_abs_shap": [3, 1, 1],
        }
    )
    table = tabulate_study(*make_study(), diagnostics={"importance": importance})["redundancy"]
    assert get_row(table, method="good", metric="mean_abs_shap").estimate == 2
    assert "1 of 3" in get_row(table, method="noise", metric="mean_abs_shap").note

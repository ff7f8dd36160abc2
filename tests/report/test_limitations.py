"""Each limitation is reported under its condition, with the numbers that triggered it."""

import numpy as np
import pandas as pd
import pytest

from selectbench.report.limitations import LimitationKind as Kind

RECOMMENDED = "method == 'grasp'"


@pytest.mark.parametrize(
    ("options", "kind", "expected_numbers"),
    [
        ({"is_simulated": True}, Kind.SIMULATED_DATA, []),
        ({"row_count": 150}, Kind.FEW_EVENTS, [57, 100]),
        ({"split": "holdout"}, Kind.FEW_EVENTS, [47, 100]),
        ({"row_count": 99, "task_name": "continuous"}, Kind.FEW_PATIENTS, [99]),
        ({"row_count": 29, "task_name": "continuous"}, Kind.MANY_VARIABLES, [3, 29, 10]),
        ({"split": "site"}, Kind.FIXED_SITES, [2]),
        ({}, Kind.NO_EXTERNAL_COHORT, []),
        ({"is_final_model_converged": False}, Kind.FINAL_MODEL_NOT_CONVERGED, []),
    ],
)
def test_study_setting_triggers_limitation(make_study, options, kind, expected_numbers):
    summary, page = make_study(**options).render()
    assert kind in summary.limitations
    assert page.get_limitation_text(kind).numbers == expected_numbers


def test_events_per_variable_counts_rarer_class(make_study):
    study = make_study().update_rows("splits", "split == 'final'", train_events=571)
    _, page = study.render()
    assert page.get_limitation_text(Kind.MANY_VARIABLES).numbers == [3, 29, 10]


@pytest.mark.parametrize(
    ("table_name", "query", "values", "kind", "expected_numbers"),
    [
        ("recommendation", RECOMMENDED, {"stability": 0.2}, Kind.UNSTABLE_SELECTION, [0.2, 1, 0]),
        (
            "recommendation",
            RECOMMENDED,
            {"stability": 0.6},
            Kind.PARTLY_STABLE_SELECTION,
            [0.6, 1, 0],
        ),
        (
            "fits",
            "method == 'lasso' and split == '2'",
            {"converged": False},
            Kind.FITS_NOT_CONVERGED,
            [1, 18],
        ),
        (
            "fits",
            "split == '2'",
            {"converged": False},
            Kind.FITS_NOT_CONVERGED,
            [3, 18, 1],
        ),
        (
            "performance",
            "metric == 'auc' and cohort == 'test'",
            {"estimate": 0.995},
            Kind.SUSPECTED_LEAKAGE,
            [],
        ),
        (
            "performance",
            "metric == 'calibration_slope' and cohort == 'test'",
            {"estimate": 0.5, "lower": 0.3, "upper": 0.7},
            Kind.POOR_CALIBRATION,
            [0.5, 0.3, 0.7, 1],
        ),
        ("redundancy", "metric == 'max_vif'", {"estimate": 12.5}, Kind.COLLINEAR_VARIABLES, [12.5]),
        ("redundancy", "metric == 'max_vif'", {"estimate": np.inf}, Kind.COLLINEAR_VARIABLES, []),
    ],
)
def test_table_value_triggers_only_its_limitation(
    make_study, table_name, query, values, kind, expected_numbers
):
    study = make_study(external=("biobank",)).update_rows(table_name, query, **values)
    summary, page = study.render()
    assert summary.limitations == (kind,)
    assert page.get_limitation_text(kind).numbers == expected_numbers


def test_study_that_passes_every_check_has_no_limitation(make_study):
    summary, page = make_study(external=("biobank",)).render()
    assert summary.limitations == ()
    assert "automatic checks" in page.get_class_text("limitations")


@pytest.mark.parametrize(("brier_at_horizon", "is_reported"), [(0.23, False), (0.26, True)])
def test_brier_score_is_checked_at_horizon_only(make_study, brier_at_horizon, is_reported):
    study = make_study(task_name="survival")
    curve = {"time": [12, 36], "brier": [0.3, brier_at_horizon], "reference_brier": [0.1, 0.245]}
    study.tables["brier"] = pd.DataFrame(curve).assign(method="grasp", model="cox", cohort="test")
    summary, page = study.render()
    assert (Kind.POOR_SURVIVAL_PROBABILITIES in summary.limitations) == is_reported
    if is_reported:
        assert page.get_limitation_text(Kind.POOR_SURVIVAL_PROBABILITIES).numbers == [0.26, 0.245]


def test_caution_is_a_limitation_and_note_is_not(make_study):
    study = make_study()
    study.cohort.load_report.cautions.append("the {genes} were preselected.")
    study.cohort.load_report.notes.append("Read as UTF-8.")
    _, page = study.render()
    assert "The {genes} were preselected." in page.get_limitation_text(Kind.DATA_CAUTION)
    assert "UTF-8" not in page.get_section_text("answer")
    assert "UTF-8" in page.get_section_text("cohort")


def test_only_selected_variables_are_checked_for_missing_values(make_study):
    study = make_study()
    study.cohort.main.predictors.loc[:199, ["age", "pulse"]] = np.nan
    _, page = study.render()
    text = page.get_limitation_text(Kind.MISSING_VALUES)
    assert "age" in text
    assert text.numbers == [33]


def test_every_kind_has_a_distinct_heading():
    assert len({kind.heading for kind in Kind}) == len(Kind)

"""The conclusion, and the numbers in the headline and the findings."""

import re

import numpy as np
import pytest

from selectbench.report.answer import Conclusion, Question
from selectbench.report.limitations import LimitationKind

RECOMMENDED = "method == 'grasp'"
HELD_OUT_AUC = f"{RECOMMENDED} and metric == 'auc' and cohort == 'test'"
AUC = {"estimate": 0.8, "lower": 0.7, "upper": 0.9}
NO_INTERVAL = {"lower": np.nan, "upper": np.nan}


def test_cross_validation_reports_corrected_estimate(make_study):
    summary, page = make_study().update_rows("performance", HELD_OUT_AUC, **AUC).render()
    assert summary.conclusion is Conclusion.RECOMMENDED
    headline = page.get_class_text("headline")
    assert headline == summary.headline
    assert "grasp with logistic regression" in headline
    assert headline.numbers == [3, 0.701, 0.623, 0.779]
    # Folds, the uncorrected estimate, pipelines, and the corrected estimate.
    expected = [5, 0.8, 0.7, 0.9, 3, 0.701, 0.623, 0.779]
    assert page.findings[Question.PERFORMANCE].numbers == expected
    assert page.findings[Question.SIGNAL].numbers == [0.701, 0.623, 0.779, 0.5]


def test_findings_give_selection_best_pipeline_and_site_range(make_study):
    _, page = make_study().render()
    assert page.variables == ["age", "albumin", "stage"]
    assert page.findings[Question.VARIABLES].numbers == [3, 6]
    assert "One was" in page.findings[Question.VARIABLES]
    assert "lasso with logistic regression" in page.findings[Question.RECOMMENDATION]
    assert page.findings[Question.RECOMMENDATION].numbers == [2, 0.01, 0.76, 0.75, 3.4, 2.4]
    assert re.search("0.690.*south.*0.810.*north", page.findings[Question.GENERALISATION])


def test_holdout_reports_uncorrected_estimate(make_study):
    _, page = make_study(split="holdout").update_rows("performance", HELD_OUT_AUC, **AUC).render()
    assert page.get_class_text("headline").numbers == [3, 0.8, 0.7, 0.9]
    assert page.findings[Question.PERFORMANCE].numbers == [120, 0.8, 0.7, 0.9]
    assert 0.701 not in page.get_section_text("answer").numbers
    assert "corrected" not in page.get_section_text("answer").lower()


def test_single_pipeline_is_not_recommended_compared_or_corrected(make_study):
    summary, page = make_study(methods=("grasp",)).render()
    assert summary.conclusion is Conclusion.ONLY_PIPELINE
    assert "grasp" in summary.headline
    assert "recommended" not in summary.headline.lower()
    assert Question.RECOMMENDATION not in page.findings
    assert page.findings[Question.DIFFERENCES].numbers == []
    assert "corrected" not in page.get_section_text("answer").lower()


def test_empty_selection_is_not_recommended(make_study):
    summary, page = make_study().clear_selection().render()
    assert summary.conclusion is Conclusion.EMPTY_SELECTION
    assert summary.headline.startswith("No variables")
    assert page.get_class_text("headline").numbers == []
    assert "empty final" in page.findings[Question.PERFORMANCE]
    limitation = page.get_limitation_text(LimitationKind.EMPTY_SELECTIONS)
    assert "grasp" in limitation
    assert limitation.numbers == [5, 5]


@pytest.mark.parametrize(
    ("signal", "answer", "expected"),
    [(True, "Yes", Conclusion.RECOMMENDED), (False, "No", Conclusion.NOT_ABOVE_CHANCE)],
)
def test_signal_decides_the_headline(make_study, signal, answer, expected):
    summary, page = make_study().update_rows("recommendation", RECOMMENDED, signal=signal).render()
    assert summary.conclusion is expected
    assert summary.headline.startswith("Recommended") == signal
    assert page.findings[Question.SIGNAL].startswith(answer)


def test_pipeline_named_in_config_is_not_corrected(make_study):
    study = make_study(config={"recommend": {"method": "grasp"}})
    summary, page = study.update_rows("performance", HELD_OUT_AUC, **AUC).render()
    assert summary.conclusion is Conclusion.NAMED_IN_CONFIG
    assert page.get_class_text("headline").numbers == [3, 0.8, 0.7, 0.9]


def test_continuous_outcome_is_compared_with_its_mean(make_study):
    study = make_study(task_name="continuous")
    assert study.build_report().summary.conclusion is Conclusion.RECOMMENDED
    study.update_rows("performance", "metric == 'r2'", estimate=0.02, lower=-0.03, upper=0.06)
    study.update_rows("recommendation", RECOMMENDED, signal=False)
    summary, page = study.render()
    assert summary.conclusion is Conclusion.NOT_ABOVE_CHANCE
    assert study.task.chance_level.label in summary.headline
    assert page.findings[Question.SIGNAL].numbers == [0.02, -0.03, 0.06, 0]


def test_small_rmse_keeps_four_significant_digits(make_study):
    values = {"estimate": 3e-5, "corrected": 3.1416e-5, "lower": 2e-5, "upper": 4e-5}
    study = make_study(task_name="continuous").update_rows("recommendation", RECOMMENDED, **values)
    _, page = study.render()
    assert page.get_class_text("headline").numbers == [3, 3.142e-5, 2e-5, 4e-5]


def test_undefined_metric_is_reported_with_its_note(make_study):
    study = make_study()
    study.update_rows("recommendation", "size > 0", estimate=np.nan, corrected=np.nan)
    study.update_rows(
        "performance", "metric == 'auc'", estimate=np.nan, note="one class", **NO_INTERVAL
    )
    summary, page = study.update_rows("comparisons", "p > 0", p=np.nan, p_holm=np.nan).render()
    assert summary.conclusion is Conclusion.UNDEFINED_METRIC
    assert summary.headline.startswith("No pipeline")
    assert "one class" in page.findings[Question.PERFORMANCE]
    assert "unknown" in page.findings[Question.DIFFERENCES]
    assert "AUC" in page.get_limitation_text(LimitationKind.UNDEFINED_METRICS)
    assert not re.search(r"\bnan\b", page.text)


def test_estimate_without_bootstrap_is_marked_as_uncorrected(make_study):
    study = make_study(config={"bootstrap": 0})
    study.update_rows("performance", HELD_OUT_AUC, **AUC)
    study.update_rows("performance", "estimate < 9", **NO_INTERVAL)
    study.update_rows("recommendation", RECOMMENDED, corrected=np.nan, signal=None, **NO_INTERVAL)
    summary, page = study.render()
    assert page.get_class_text("headline").numbers == [3, 0.8]
    assert "not corrected" in summary.headline
    assert {LimitationKind.SELECTION_BIAS, LimitationKind.NO_INTERVAL} <= set(summary.limitations)
    assert page.findings[Question.SIGNAL].startswith("Unknown")
    assert "95% CI" not in page.get_section_text("answer")


def test_headline_names_external_cohort_at_chance_level(make_study):
    study = make_study(external=("biobank",))
    assert "biobank" not in study.build_report().summary.headline
    external_auc = "cohort == 'biobank' and metric == 'auc'"
    study.update_rows("performance", external_auc, estimate=0.53, lower=0.47, upper=0.59)
    summary, page = study.render()
    assert "biobank" in summary.headline
    assert page.findings[Question.GENERALISATION].numbers[:4] == [300, 0.53, 0.47, 0.59]
    assert page.get_limitation_text(LimitationKind.WORSE_IN_EXTERNAL_DATA).numbers == [0.701]


def test_differences_use_adjusted_p_values(make_study):
    _, page = make_study().update_rows("comparisons", "p > 0", p=0.02, p_holm=0.06).render()
    finding = page.findings[Question.DIFFERENCES]
    assert "no pair" in finding
    assert finding.numbers[0] == 0.06


@pytest.mark.parametrize(("task_name", "expected"), [("binary", "worse"), ("continuous", "better")])
def test_difference_follows_metric_direction(make_study, task_name, expected):
    """The recommended method is the pair's reference, and the other has the larger value."""
    study = make_study(task_name=task_name)
    study.update_rows("recommendation", "size > 0", recommended=False)
    study.update_rows("recommendation", "method == 'lasso'", recommended=True)
    pair = "method == 'grasp' and reference == 'lasso'"
    study.update_rows("comparisons", pair, difference=0.1, lower=0.05, upper=0.16, p_holm=0.01)
    _, page = study.render()
    finding = page.findings[Question.DIFFERENCES]
    assert finding.numbers == [1, 3, 0.05]
    assert re.findall(r"(better|worse) than (\w+)", finding) == [(expected, "grasp")]
    assert "all_features" in finding
    (table,) = (rows for title, rows in page.tables.items() if "minus" in title)
    assert table[1][1].numbers == [0.1, 0.05, 0.16]

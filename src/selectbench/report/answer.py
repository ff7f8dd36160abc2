"""The report's opening section. Each sentence is a function of the result tables."""

import math
from dataclasses import dataclass
from enum import StrEnum, auto

from selectbench.layout import METRICS, POOLED_METRICS
from selectbench.models.registry import get_model_display_name
from selectbench.records import TEST_COHORT
from selectbench.report.display_table import Cell
from selectbench.report.formatting import (
    Estimate,
    format_count,
    format_number,
    format_p_value,
    format_percent,
    format_series,
    join_sentences,
)
from selectbench.report.report_data import TEST_NAMES, ReportData, format_pipeline

SIGNIFICANCE_LEVEL = 0.05
_MAX_LISTED_VARIABLES = 15


class Conclusion(StrEnum):
    """Whether the chosen pipeline is recommended and, if not, the reason."""

    RECOMMENDED = auto()
    ONLY_PIPELINE = auto()
    NAMED_IN_CONFIG = auto()
    EMPTY_SELECTION = auto()
    UNDEFINED_METRIC = auto()
    NOT_ABOVE_CHANCE = auto()


class Question(StrEnum):
    """The headings of the findings."""

    VARIABLES = "Which variables?"
    PERFORMANCE = "How good is it?"
    SIGNAL = "Is there evidence of any signal?"
    GENERALISATION = "Does it hold elsewhere?"
    RECOMMENDATION = "Why this method?"
    DIFFERENCES = "Do the methods differ?"


@dataclass(frozen=True)
class Answer:
    """The opening section.

    Attributes
    ----------
    variables : the first selected variables, and then the count of any others.
    key_numbers : a label and a value for each tile below the headline.
    findings : a paragraph for each question that applies.
    """

    conclusion: Conclusion
    headline: str
    variables: list[str]
    key_numbers: list[tuple[str, Cell]]
    findings: dict[Question, str]


def build_answer(results: ReportData) -> Answer:
    findings = {
        Question.VARIABLES: _describe_selection(results),
        Question.PERFORMANCE: _describe_performance(results),
        Question.SIGNAL: _describe_signal(results),
        Question.GENERALISATION: _describe_generalisation(results),
        Question.RECOMMENDATION: _describe_recommendation(results),
        Question.DIFFERENCES: _describe_differences(results),
    }
    variables = results.selected_variables[:_MAX_LISTED_VARIABLES]
    if omitted_count := len(results.selected_variables) - len(variables):
        variables.append(f"and {omitted_count:,} more")
    conclusion = _get_conclusion(results)
    return Answer(
        conclusion,
        _format_headline(results, conclusion),
        variables,
        _list_key_numbers(results),
        {question: text for question, text in findings.items() if text},
    )


def format_subtitle(results: ReportData) -> str:
    description = results.description
    parts = [
        f"{results.task.name.capitalize()} outcome",
        format_count(description.main.patient_count, "patient"),
        format_count(description.variable_count, "variable"),
        format_count(len(results.study.methods), "method"),
        results.resampling_phrase,
    ]
    return " · ".join(parts)


def _get_chance_metric(results: ReportData, cohort: str = TEST_COHORT) -> Estimate:
    """Return the estimate in ``cohort`` that is compared with ``task.chance_level``."""
    metric = results.task.chance_level.metric
    if metric == results.primary_metric and cohort == TEST_COHORT:
        return results.reported_estimate
    return results.get_performance(metric, cohort)


def _is_not_above_chance(results: ReportData, cohort: str) -> bool:
    """Whether the lower bound, or the estimate if it has no interval, is <= the chance level."""
    estimate = _get_chance_metric(results, cohort)
    value = estimate.lower if estimate.has_interval else estimate.value
    return value <= results.task.chance_level.value


def _get_conclusion(results: ReportData) -> Conclusion:
    if not results.selected_variables:
        return Conclusion.EMPTY_SELECTION
    if not results.reported_estimate.is_defined:
        return Conclusion.UNDEFINED_METRIC
    if results.has_signal is False:
        return Conclusion.NOT_ABOVE_CHANCE
    if results.candidate_count > 1:
        return Conclusion.RECOMMENDED
    return Conclusion.NAMED_IN_CONFIG if results.pipeline_count > 1 else Conclusion.ONLY_PIPELINE


def _format_headline(results: ReportData, conclusion: Conclusion) -> str:
    pipeline, chance = format_pipeline(results.recommended_row), results.task.chance_level.label
    subject = "the pipeline chosen" if results.pipeline_count > 1 else "the only pipeline run"
    size = format_count(len(results.selected_variables), "variable")
    score = f"{results.primary_label} {results.reported_estimate}"
    if results.has_selection_bias and not results.is_bias_corrected:
        score += ", not corrected for the choice"
    match conclusion:
        case Conclusion.EMPTY_SELECTION:
            return (
                f"No variables can be recommended: {subject}, {pipeline}, "
                f"selected none from {results.development_phrase}."
            )
        case Conclusion.UNDEFINED_METRIC:
            return (
                f"No pipeline can be recommended: the {results.primary_label} of {subject}, "
                f"{pipeline}, could not be estimated."
            )
        case Conclusion.NOT_ABOVE_CHANCE:
            return (
                f"No evidence of a signal: {subject}, {pipeline} on {size}, was not shown "
                f"to predict better than {chance}. It has {score}."
            )
        case Conclusion.RECOMMENDED:
            prefix = "Recommended"
        case Conclusion.ONLY_PIPELINE:
            prefix = "The only pipeline run"
        case Conclusion.NAMED_IN_CONFIG:
            prefix = "The pipeline named in the config"
    failed_cohorts = format_series(
        name for name in results.description.external if _is_not_above_chance(results, name)
    )
    return join_sentences(
        f"{prefix}: {pipeline}, on {size}. It has {score}.",
        f"It was not shown to beat {chance} in {failed_cohorts}." if failed_cohorts else "",
    )


def _list_key_numbers(results: ReportData) -> list[tuple[str, Cell]]:
    def make_cell(estimate: Estimate) -> Cell:
        detail = f"95% CI {estimate.interval_text}" if estimate.has_interval else "no interval"
        return Cell(estimate.value_text, detail)

    description, label = results.description, results.primary_label
    qualifier = "corrected" if results.is_bias_corrected else "held out"
    key_numbers = [(f"{label}, {qualifier}", make_cell(results.reported_estimate))]
    key_numbers += [
        (f"{label} in {name}", make_cell(results.get_performance(results.primary_metric, name)))
        for name in description.external
    ]
    size = Cell(f"{len(results.selected_variables):,}", f"of {description.variable_count:,}")
    key_numbers.append(("Variables", size))
    if not math.isnan(stability := results.recommended_row.stability):
        cell = Cell(format_number(stability, 2), "1 is identical, 0 random")
        key_numbers.append(("Stability", cell))
    main = description.main
    events = "" if main.event_count is None else format_count(main.event_count, main.event_noun)
    return [*key_numbers, ("Patients", Cell(f"{main.patient_count:,}", events))]


def _describe_selection(results: ReportData) -> str:
    selected, variable_count = results.selected_variables, results.description.variable_count
    subject = f"From {results.development_phrase}, {results.recommended_row.method}"
    if not selected:
        return (
            f"{subject} selected none of the {format_count(variable_count, 'variable')}, "
            "so the saved model gives every patient the same prediction."
        )
    if len(selected) == variable_count:
        return f"{subject} kept every variable."
    forced = [name for name in selected if name in results.description.keep]
    return join_sentences(
        f"{subject} selected {len(selected):,} of the {variable_count:,} variables.",
        _describe_frequency(results),
        f"The config forced in {format_series(forced)}." if forced else "",
    )


def _describe_frequency(results: ReportData) -> str:
    label = results.recommended_row.method
    options = next(method.options for method in results.study.methods if method.label == label)
    if results.is_holdout and options.get("consensus"):
        return (
            "They are a consensus of the inner folds, so the stability and frequencies shown are "
            "those of the single folds, not of the consensus."
        )
    frequencies = list(results.selection_frequency.values())
    if not frequencies:
        return ""
    always_selected_count = frequencies.count(1)
    if len(frequencies) == 1:
        subject = "It was" if always_selected_count else "It was not"
    else:
        subjects = {0: "None was", 1: "One was", len(frequencies): "All were"}
        subject = subjects.get(always_selected_count, f"Of these, {always_selected_count:,} were")
    return f"{subject} selected in every one of the {results.resamples_phrase}."


def _describe_performance(results: ReportData) -> str:
    label, uncorrected = results.primary_label, results.get_performance(results.primary_metric)
    if not uncorrected.is_defined:
        return f"The {label} of held-out patients is {_format_undefined(results, TEST_COHORT)}."
    if results.is_holdout:
        test_row_count = results["splits"]["test"].iloc[0]
        measurement = (
            f"In the {test_row_count:,} held-out rows, which played no part in fitting or choosing "
            f"the pipeline, its {label} is {uncorrected}."
        )
    else:
        measurement = (
            f"Estimated from {results.resampling_phrase}, with selection redone in each training "
            f"set, the pipeline's {label} is {uncorrected}."
        )
    is_only_final_empty = not results.selected_variables and results.recommended_row.size > 0
    return join_sentences(
        measurement,
        _describe_site_comparison(results),
        _describe_correction(results, uncorrected) if results.is_bias_corrected else "",
        "That describes the models of the training sets, not the empty final one."
        if is_only_final_empty
        else "",
        _describe_recovery(results),
    )


def _describe_site_comparison(results: ReportData) -> str:
    if not results.compares_within_sites:
        return ""
    pooled = results.get_performance(POOLED_METRICS[results.primary_metric])
    if not pooled.is_defined or results.study.split.kind == "site":
        return ""
    return (
        "That compares patients of the same site. With sites pooled it is "
        f"{pooled.value_text}, which also credits the model for telling sites apart."
    )


def _describe_correction(results: ReportData, uncorrected: Estimate) -> str:
    bias = f"having picked it from {results.candidate_count} pipelines on the same data"
    corrected = results.reported_estimate
    if str(corrected) == str(uncorrected):
        return f"Correcting for {bias} leaves that unchanged."
    return f"Corrected for {bias}, the {results.primary_label} is {corrected}: quote this one."


def _describe_signal(results: ReportData) -> str:
    chance, estimate = results.task.chance_level, _get_chance_metric(results)
    reference = f"{chance.value:g}, the value of {chance.label}"
    if not results.selected_variables:
        return "No. The saved model has no variables."
    if not estimate.is_defined:
        return ""
    measurement = f"The {METRICS[chance.metric].sentence_label} is {estimate}."
    if results.has_signal is None:
        return (
            f"Unknown. {measurement} Without an interval, it cannot be tested against {reference}."
        )
    correction = ", corrected for the choice of a pipeline," if results.is_bias_corrected else ""
    if results.has_signal:
        return f"Yes. {measurement} Its interval{correction} lies above {reference}."
    subject = f"Its interval{correction}" if estimate.has_interval else "It"
    return (
        f"No. {measurement} {subject} does not lie above {reference}. A larger cohort may still "
        "show a signal. The model is saved, but its predictions may be no better than "
        f"{chance.label}."
    )


def _describe_recovery(results: ReportData) -> str:
    sensitivity = results.get_selection_metric("recovery", "sensitivity")
    fdr = results.get_selection_metric("recovery", "fdr")
    if math.isnan(sensitivity) or math.isnan(fdr):
        return ""
    return (
        f"On average the method found {format_percent(sensitivity)} of the simulation's true "
        f"variables, with a false discovery rate of {format_percent(fdr)}."
    )


def _format_undefined(results: ReportData, cohort: str) -> str:
    """Return "undefined", with the notes on the primary metric in ``cohort``."""
    rows = results.get_recommended_rows("performance", cohort=cohort, metric=results.primary_metric)
    return "undefined" + "".join(f" ({note})" for note in rows["note"] if note)


def _describe_generalisation(results: ReportData) -> str:
    label, sentences = results.primary_label, []
    for name, size in results.description.external.items():
        estimate = results.get_performance(results.primary_metric, name)
        value = str(estimate) if estimate.is_defined else _format_undefined(results, name)
        sentences.append(
            f"In the external cohort {name} ({format_count(size.patient_count, 'patient')}), "
            f"the final model's {label} is {value}."
        )
    sites = results.get_recommended_rows("site_performance", cohort=TEST_COHORT)
    sites = sites.dropna(subset="estimate")
    if len(sites) > 1:
        lowest, highest = sites.sort_values("estimate").iloc[[0, -1]].itertuples()
        validation = (
            "each left out of training in turn"
            if results.study.split.kind == "site"
            else "none left out of training"
        )
        sentences.append(
            f"Across {len(sites)} sites, {validation}, the {label} ranges from "
            f"{results.format_primary(lowest.estimate)} at “{lowest.site}” to "
            f"{results.format_primary(highest.estimate)} at “{highest.site}”."
        )
    return join_sentences(*sentences)


def _describe_recommendation(results: ReportData) -> str:
    if results.pipeline_count == 1:
        return ""
    if results.candidate_count == 1:
        return (
            "The config names it, so its performance is not corrected for a choice. If it was "
            "named after these results were seen, its performance is optimistic."
        )
    recommended, label = results.recommended_row, results.primary_label
    best = next(results.get_rows("recommendation", best=True).itertuples())
    if math.isnan(best.estimate):
        return f"No pipeline has a defined {label}, so the choice says nothing of merit."
    rows = "the inner folds of the training rows" if results.is_holdout else "held-out patients"
    tied_count = len(results.get_rows("recommendation", tied=True))
    best_value = results.format_primary(best.estimate)
    if recommended.Index != best.Index:
        return (
            f"It is the smallest, then the most stable, of {tied_count} pipelines within "
            f"{results.margin_phrase} of the best. The best in {rows} was "
            f"{format_pipeline(best)}: {label} "
            f"{best_value} against {results.format_primary(recommended.estimate)}, with "
            f"{format_number(best.size, 1)} variables on average against "
            f"{format_number(recommended.size, 1)}."
        )
    if not results.selected_variables:
        return f"No pipeline with variables had a better {label} in {rows} than the null model."
    return join_sentences(
        f"It had the best {label} of the {results.candidate_count} pipelines in {rows} "
        f"({best_value}).",
        f"{format_count(tied_count - 1, 'other')} came within {results.margin_phrase} of it, but "
        "none is smaller."
        if tied_count > 1
        else "",
    )


def _describe_differences(results: ReportData) -> str:
    if len(results.study.methods) == 1:
        return "Only one method was run, so there is nothing to compare."
    label = results.primary_label
    all_pairs = results.get_rows(
        "comparisons", cohort=TEST_COHORT, metric=results.primary_metric, test=results.main_test
    ).dropna(subset="p_holm")
    pairs = all_pairs[all_pairs["model"] == results.compared_model]
    if results.main_test is None or pairs.empty:
        return f"That is unknown: no difference in {label} could be tested."
    test = f"{TEST_NAMES[results.main_test]}, Holm-adjusted"
    model = get_model_display_name(results.compared_model)
    other_pairs = all_pairs.drop(pairs.index)
    significant_count = int((pairs["p_holm"] < SIGNIFICANCE_LEVEL).sum())
    other_significant_count = int((other_pairs["p_holm"] < SIGNIFICANCE_LEVEL).sum())
    other_models_sentence = (
        f"With the other models, {other_significant_count or 'none'} of "
        f"{format_count(len(other_pairs), 'pair')} differed."
        if len(other_pairs)
        else ""
    )
    if significant_count:
        return join_sentences(
            "Yes." if significant_count == len(pairs) else "Some do.",
            f"With {model}, {significant_count} of {format_count(len(pairs), 'pair')} of methods "
            f"differed in {label} ({test} p < {SIGNIFICANCE_LEVEL}).",
            _describe_differences_from_recommended(results),
            other_models_sentence,
        )
    max_difference = pairs[["lower", "upper"]].abs().max(axis=None)
    return join_sentences(
        "It depends on the model." if other_significant_count else "They cannot be told apart.",
        f"With {model}, no pair of methods differed in {label} "
        f"({test}; smallest p = {format_p_value(pairs['p_holm'].min())}).",
        other_models_sentence,
        "That does not show them to be equal: the intervals allow a difference of up to "
        f"{results.format_primary(max_difference)}."
        if max_difference > 0
        else "",
    )


def _describe_differences_from_recommended(results: ReportData) -> str:
    pairs = results.get_differences_from_recommended(TEST_COHORT).dropna(subset="p_holm")
    improvement = -pairs["difference"] * METRICS[results.primary_metric].better
    is_significant = pairs["p_holm"] < SIGNIFICANCE_LEVEL
    masks = {
        "did better than": is_significant & (improvement > 0),
        "did worse than": is_significant & (improvement < 0),
        "could not be told from": ~is_significant,
    }
    clauses = [
        f"{relation} {format_series(pairs['method'][mask])}"
        for relation, mask in masks.items()
        if mask.any()
    ]
    method = results.recommended_row.method
    return f"The chosen method, {method}, {'; it '.join(clauses)}." if clauses else ""

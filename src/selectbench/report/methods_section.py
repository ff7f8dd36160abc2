"""The methods section, generated from the study's config and result tables."""

from dataclasses import dataclass

from selectbench import __version__, references
from selectbench.layout import METRICS
from selectbench.preprocessing.preprocessor import describe_steps
from selectbench.report.citations import Citations
from selectbench.report.description import VariabilityOrigin
from selectbench.report.formatting import (
    add_full_stop,
    format_count,
    format_series,
    format_significant,
    join_sentences,
)
from selectbench.report.method_descriptions import render_method_description
from selectbench.report.model_descriptions import render_model_description
from selectbench.report.report_data import TEST_NAMES, ReportData

_METRIC_REFERENCES = {
    "c_index": (references.HARRELL,),
    "uno_c": (references.UNO,),
    "ibs": (references.IBS,),
    "net_benefit": (references.DECISION_CURVE,),
}
_TEST_REFERENCES = {"corrected_t": (references.CORRECTED_T_TEST,), "delong": (references.DELONG,)}
_MEASURE_NAMES = {
    "is": "the instability score",
    "icc": "one minus the intraclass correlation",
    "cv": "the coefficient of variation",
    "given": "a value",
}
_ORIGIN_PHRASES = {
    VariabilityOrigin.SITES: "across sites",
    VariabilityOrigin.REPEATS: "over repeated readings",
    VariabilityOrigin.SUPPLIED: "as supplied",
}
_THRESHOLD_CRITERIA = {"youden": "Youden's index", "f1": "F1", "mcc": "the Matthews correlation"}


@dataclass(frozen=True)
class MethodsSection:
    """The text on each topic, in reading order. A topic that does not apply is empty."""

    data: str
    predictors: str
    sample_size: str
    resampling: str
    preprocessing: str
    missing_values: str
    selection: str
    models: str
    model_output: str
    metrics: str
    intervals: str
    comparisons: str
    sites: str
    stability: str
    recommendation: str
    software: str

    @property
    def paragraphs(self) -> list[str]:
        return [
            join_sentences(self.data, self.predictors, self.sample_size, self.resampling),
            join_sentences(
                self.preprocessing,
                self.missing_values,
                self.selection,
                self.models,
                self.model_output,
            ),
            join_sentences(
                self.metrics,
                self.intervals,
                self.comparisons,
                self.sites,
                self.stability,
                self.recommendation,
                self.software,
            ),
        ]


def build_methods_section(results: ReportData, cite: Citations) -> MethodsSection:
    # The arguments are in reading order, since cite numbers references in order of its calls.
    return MethodsSection(
        data=_describe_data(results),
        predictors=_describe_predictors(results),
        sample_size=size.describe() if (size := results.description.sample_size) else "",
        resampling=_describe_resampling(results),
        preprocessing=_describe_preprocessing(results),
        missing_values=_describe_missing_values(results),
        selection=_describe_selection(results, cite),
        models=_describe_models(results, cite),
        model_output=_describe_model_output(results),
        metrics=_describe_metrics(results, cite),
        intervals=_describe_intervals(results, cite),
        comparisons=_describe_comparisons(results, cite),
        sites="Performance was also computed within each site."
        if len(results["site_performance"])
        else "",
        stability=_describe_stability(results, cite),
        recommendation=_describe_recommendation(results, cite),
        software=f"The analysis ran in selectbench {__version__} under "
        f"Snakemake{cite(references.SNAKEMAKE)}, with seed {results.seed}.",
    )


def _describe_data(results: ReportData) -> str:
    description, main = results.description, results.description.main
    noun = "simulated patient" if description.load_report.simulated else "patient"
    text = f"The main table held {format_count(main.patient_count, noun)}"
    if main.row_count != main.patient_count:
        text += f" in {main.row_count:,} rows"
    if description.replicate_count > 1:
        text += f" in {description.replicate_count} independent data sets"
    if main.site_count > 1:
        text += f" from {main.site_count} sites"
    if main.event_count is not None:
        text += f", with {format_count(main.event_count, main.event_noun)}"
    return f"{text}. " + add_full_stop(f"Outcome: {description.load_report.outcome}")


def _describe_predictors(results: ReportData) -> str:
    description = results.description
    grouped_count = sum(description.group_sizes.values())
    grouped = "All" if grouped_count == description.variable_count else f"{grouped_count:,}"
    groups = format_count(len(description.group_sizes), "declared group")
    return join_sentences(
        f"The candidates were {format_count(description.variable_count, 'variable')}, "
        f"{description.categorical_count or 'none'} of them categorical.",
        f"{grouped} of the variables belonged to {groups}." if grouped_count else "",
        f"Every method had to keep {format_series(description.keep)}." if description.keep else "",
    )


def _describe_resampling(results: ReportData) -> str:
    description, study = results.description, results.study
    scheme = results.resampling_phrase
    if study.split.kind not in ("site", "given"):
        scheme += ", stratified by outcome"
    if description.main.row_count > description.main.patient_count:
        scheme += ", with all rows of a patient on one side"
    has_inner_folds = study.needs_inner or any(
        method.options.get("consensus") for method in study.methods
    )
    external = format_series(description.external)
    return join_sentences(
        f"Performance was estimated from {scheme}.",
        "Preprocessing, selection, tuning and fitting used training rows only.",
        f"Each training set was cut into {study.split.inner_folds} inner folds, in which "
        "preprocessing and selection were redone."
        if has_inner_folds
        else "",
        f"The final model was fitted to {results.development_phrase}"
        + (f" and applied unchanged to {external}." if external else "."),
    )


def _describe_preprocessing(results: ReportData) -> str:
    description, max_variables = results.description, results.study.preprocess.most_variable
    scope = " of each group" if description.group_sizes else ""
    return join_sentences(
        f"In each training set, only the {max_variables:,} numeric variables{scope} with the "
        "largest variance were kept."
        if max_variables
        else "",
        *describe_steps(results.study.preprocess),
        "Categorical variables were coded against their commonest level."
        if description.categorical_count
        else "",
        "Constant columns were dropped and the others standardised.",
    )


def _describe_missing_values(results: ReportData) -> str:
    if not any(size.missing_cell_count for size in results.description.table_sizes):
        return "No predictor had missing values."
    max_missing = results.study.preprocess.max_missing
    return join_sentences(
        f"Variables missing in over {max_missing * 100:g}% of a training set were dropped from it."
        if max_missing < 1
        else "",
        "Missing values were replaced by the training median or the commonest level.",
    )


def _describe_selection(results: ReportData, cite: Citations) -> str:
    methods = [render_method_description(config, cite) for config in results.study.methods]
    sources = [
        f"{_MEASURE_NAMES[measure]} {_ORIGIN_PHRASES[origin]} (“{name}”)"
        for name, (measure, origin) in results.description.variability.items()
    ]
    return join_sentences(
        f"Variables were selected by {format_count(len(methods), 'method')}: {'; '.join(methods)}.",
        "Selection compared patients within their site."
        if results.study.within_sites and results.description.main.site_count > 1
        else "",
        f"A variable's variability was {format_series(sources)}." if sources else "",
    )


def _describe_models(results: ReportData, cite: Citations) -> str:
    models = [
        render_model_description(config, results.task.name, cite) for config in results.study.models
    ]
    count = "a model" if len(models) == 1 else f"{len(models)} models"
    return f"Each selection was passed to {count}: {'; '.join(models)}."


def _describe_model_output(results: ReportData) -> str:
    threshold = results.study.threshold
    phrase = (
        f"the risk that maximised {_THRESHOLD_CRITERIA[threshold]} in out-of-fold predictions"
        if isinstance(threshold, str)
        else f"a risk of {threshold:g}"
    )
    return results.task.describe_predictions(phrase, results.study.calibrate)


def _describe_metrics(results: ReportData, cite: Citations) -> str:
    def format_metric(metric: str) -> str:
        return METRICS[metric].sentence_label + cite(*_METRIC_REFERENCES.get(metric, ()))

    performance = results["performance"]
    primary = format_metric(results.primary_metric)
    secondary = format_series(
        format_metric(metric)
        for metric in performance["metric"].unique()
        if metric != results.primary_metric
    )
    horizon = performance["horizon"].max()
    return join_sentences(
        f"The primary metric was the {primary}"
        + (f"; also computed: {secondary}." if secondary else "."),
        f"Time-dependent metrics used a horizon of {format_significant(horizon)}."
        if results.task.uses_horizon and horizon > 0
        else "",
        "Discrimination compared only patients of the same site."
        if results.compares_within_sites
        else "",
        "Each was computed within each split and then averaged."
        if results.outer_split_count > 1
        else "",
    )


def _describe_intervals(results: ReportData, cite: Citations) -> str:
    resample_count = results.study.bootstrap
    if results.description.replicate_count > 1:
        return "The 95% intervals of held-out performance are t intervals over the replicates."
    if not resample_count:
        return "No bootstrap intervals were computed."
    return join_sentences(
        f"The 95% intervals came from {resample_count:,} bootstrap resamples of patients, "
        "shared by all methods.",
        "Those of the main table were widened for the overlap between "
        f"splits{cite(references.CORRECTED_T_TEST)}."
        if results.outer_split_count > 1
        else "",
    )


def _describe_comparisons(results: ReportData, cite: Citations) -> str:
    if results.main_test is None:
        return ""
    test = TEST_NAMES[results.main_test] + cite(*_TEST_REFERENCES.get(results.main_test, ()))
    return (
        f"Methods were compared by {test}, with Holm's adjustment{cite(references.HOLM)} over all "
        "pairs for each model."
    )


def _describe_stability(results: ReportData, cite: Citations) -> str:
    if results["recommendation"]["stability"].isna().all():
        return ""
    return (
        f"The stability of selection over the {results.resamples_phrase} was measured by "
        f"Nogueira's index{cite(references.NOGUEIRA)}."
    )


def _describe_recommendation(results: ReportData, cite: Citations) -> str:
    if results.candidate_count == 1:
        return "The final pipeline was named in the config." if results.pipeline_count > 1 else ""
    rows = "the inner folds of the training rows" if results.is_holdout else "held-out rows"
    return join_sentences(
        "The recommended pipeline was the smallest, then the most stable, of those whose "
        f"{results.primary_label} in {rows} was within {results.margin_phrase} of the best.",
        "Its performance was corrected for that choice by bootstrap bias-corrected "
        f"cross-validation{cite(references.BOOTSTRAP_BIAS_CORRECTION)}, which replayed the "
        "whole rule; where that scored worse, the estimate and its interval were moved by the "
        "difference."
        if results.is_bias_corrected
        else "",
    )

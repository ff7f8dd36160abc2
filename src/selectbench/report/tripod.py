"""The items of the TRIPOD+AI checklist (2024) that can be filled in from a study's results."""

from collections.abc import Sequence

from selectbench import references
from selectbench.report.citations import Citations
from selectbench.report.cohort_tables import format_size_details
from selectbench.report.display_table import DisplayTable, Row
from selectbench.report.formatting import add_full_stop, format_count, format_series, join_sentences
from selectbench.report.limitations import Limitation
from selectbench.report.methods_section import MethodsSection
from selectbench.report.report_data import ReportData, format_pipeline

# The number of lettered sub-items, for each item that has them.
_SUBITEM_COUNTS = {3: 3, 5: 2, 6: 3, 8: 3, 9: 3, 12: 7, 18: 6, 20: 3, 23: 2, 27: 3}
CHECKLIST_ITEMS = [
    f"{number}{letter}"
    for number in range(1, 28)
    for letter in "abcdefg"[: _SUBITEM_COUNTS.get(number, 0)] or [""]
]


def tabulate_checklist(
    results: ReportData, methods: MethodsSection, limitations: Sequence[Limitation], cite: Citations
) -> DisplayTable:
    candidates = [*_list_method_items(results, methods), *_list_result_items(results, limitations)]
    rows: list[Row] = [[item, topic, text] for item, topic, text in candidates if text]
    filled_items = {row[0] for row in rows}
    unfilled_items = [item for item in CHECKLIST_ITEMS if item not in filled_items]
    note = (
        f"Numbers follow the checklist{cite(references.TRIPOD)}. The text is a start: most items "
        "also ask for a rationale or clinical detail. Left to the authors: "
        f"{format_series(unfilled_items, len(unfilled_items))}."
    )
    header = ["Item", "Topic", "This run"]
    return DisplayTable.from_rows("What this run can fill in", header, rows, [note])


def _list_method_items(results: ReportData, methods: MethodsSection) -> list[tuple[str, str, str]]:
    load_report = results.description.load_report
    has_external = bool(results.description.external)
    updating = "None: external cohorts only scored the model." if has_external else ""
    return [
        ("5a", "Source of data", load_report.credit),
        ("7", "Data preparation", "See the flow of rows and the notes under Cohort."),
        ("8a", "Outcome", add_full_stop(load_report.outcome)),
        ("9a", "Initial predictors", methods.predictors),
        ("10", "Sample size", methods.sample_size),
        ("11", "Missing data", methods.missing_values),
        ("12a", "Use of the data", methods.resampling),
        ("12b", "Handling of predictors", methods.preprocessing),
        ("12c", "Model building", "See the second paragraph of Methods."),
        ("12d", "Clusters", methods.sites),
        ("12e", "Measures", join_sentences(methods.metrics, methods.comparisons)),
        ("12f", "Model updating", updating),
        ("13", "Class imbalance", _describe_class_weights(results)),
        ("14", "Fairness", _describe_subgroups(results)),
        ("15", "Model output", methods.model_output),
    ]


def _describe_subgroups(results: ReportData) -> str:
    variables = format_series(results["subgroup_performance"]["variable"].unique())
    return f"Performance was also computed by {variables}: see Performance." if variables else ""


def _describe_class_weights(results: ReportData) -> str:
    if not results.task.uses_threshold:
        return ""
    labels = [model.label for model in results.study.models if model.options.get("class_weight")]
    if labels:
        return f"Classes were given equal weight in {format_series(labels)}."
    return "No resampling or class weights were used."


def _list_result_items(
    results: ReportData, limitations: Sequence[Limitation]
) -> list[tuple[str, str, str]]:
    description = results.description
    sizes = [
        f"{name}: {format_count(size.patient_count, 'patient')}, {format_size_details(size)}"
        for name, size in [("Main table", description.main), *description.external.items()]
    ]
    flow = [f"{size.rstrip(', ')}." for size in sizes]
    scores = [
        f"{results.primary_label} {results.reported_estimate} in held-out patients"
        + (", corrected for the choice of pipeline" if results.is_bias_corrected else ""),
        *(
            f"{results.get_performance(results.primary_metric, name)} in {name}"
            for name in description.external
        ),
    ]
    has_sites = len(results["site_performance"]) > 0
    headings = [add_full_stop(limitation.kind.heading) for limitation in limitations]
    return [
        ("20a", "Flow of participants", join_sentences(*flow, "See the diagram under Cohort.")),
        ("20b", "Characteristics", "See Table 1."),
        (
            "20c",
            "Development against evaluation data",
            "See Table 1." if description.external else "",
        ),
        ("21", "Size of each analysis", "See the table of splits under Cohort."),
        (
            "22",
            "The model",
            f"The pipeline {format_pipeline(results.recommended_row)} is saved as model/model.zip, "
            f"with {format_count(len(results.selected_variables), 'variable')}. "
            "The command selectbench predict applies it.",
        ),
        ("23a", "Performance", add_full_stop("; ".join(scores))),
        (
            "23b",
            "Performance across clusters",
            "See the table by site under Performance." if has_sites else "",
        ),
        ("26", "Limitations", join_sentences(*headings)),
        (
            "27a",
            "Unavailable inputs",
            "The saved model replaces a missing value by the training median or commonest level.",
        ),
    ]

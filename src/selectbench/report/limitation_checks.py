"""The checks that find a study's limitations. docs/report.md lists their thresholds."""

import math
from collections.abc import Iterator

from selectbench import references
from selectbench.layout import METRICS
from selectbench.records import TEST_COHORT
from selectbench.report.formatting import format_count, format_number, format_percent, format_series
from selectbench.report.limitations import Limitation, LimitationKind
from selectbench.report.report_data import ReportData, format_cohort

_MIN_EVENTS = 100
_MIN_EVENTS_PER_VARIABLE = 10
_MIN_PARTLY_STABLE_INDEX = 0.4
_MIN_STABLE_INDEX = 0.75
_MAX_PLAUSIBLE_SCORE = 0.98
_MAX_VIF = 10
_MAX_MISSING_FRACTION = 0.2
_CALIBRATION_TARGETS = {"calibration_slope": 1, "calibration_intercept": 0}
_CALIBRATION_TOLERANCE = 0.2


def find_limitations(results: ReportData) -> list[Limitation]:
    """Return the limitations that apply, in decreasing order of severity."""
    checks = (
        _check_data_source,
        _check_suspected_leakage,
        _check_convergence,
        _check_test_sample_size,
        _check_events_per_variable,
        _check_stability,
        _check_empty_selections,
        _check_uncertainty,
        _check_undefined_metrics,
        _check_external_validity,
        _check_calibration,
        _check_brier_score,
        _check_collinearity,
        _check_missing_values,
    )
    return [limitation for check in checks for limitation in check(results)]


def _check_data_source(results: ReportData) -> Iterator[Limitation]:
    load_report = results.description.load_report
    if load_report.simulated:
        yield Limitation(LimitationKind.SIMULATED_DATA)
    for caution in load_report.cautions:
        sentence = caution[:1].upper() + caution[1:]
        yield Limitation(LimitationKind.DATA_CAUTION, {"caution": sentence})


def _check_suspected_leakage(results: ReportData) -> Iterator[Limitation]:
    score = results.get_performance(results.task.chance_level.metric).value
    if score > _MAX_PLAUSIBLE_SCORE and not results.description.load_report.simulated:
        yield Limitation(LimitationKind.SUSPECTED_LEAKAGE)


def _check_convergence(results: ReportData) -> Iterator[Limitation]:
    failed = results.get_rows("fits", converged=False)
    if len(failed):
        recommended_count = len(results.get_recommended_rows("fits", converged=False))
        yield Limitation(
            LimitationKind.FITS_NOT_CONVERGED,
            {
                "failed_count": len(failed),
                "fits": format_count(len(results["fits"]), "fit"),
                "methods": format_series(failed["method"].unique()),
                "recommended_count": recommended_count or "none",
            },
        )
    if not results.is_final_model_converged:
        yield Limitation(LimitationKind.FINAL_MODEL_NOT_CONVERGED)


def _check_test_sample_size(results: ReportData) -> Iterator[Limitation]:
    main, external = results.description.main, results.description.external
    if results.outer_split_count == 1:
        split = results["splits"].iloc[0]
        sizes = {"the held-out rows": (split["test"], split["test_events"])}
    else:
        sizes = {"the main table": (main.row_count, main.event_count)}
    sizes |= {name: (size.row_count, size.event_count) for name, size in external.items()}
    information = {name: results.task.count_information(*size) for name, size in sizes.items()}
    small_counts = format_series(
        f"{format_count(count, noun)} in {name}"
        for name, (count, noun) in information.items()
        if count < _MIN_EVENTS
    )
    if small_counts and main.event_count is None:
        yield Limitation(LimitationKind.FEW_PATIENTS, {"counts": small_counts})
    elif small_counts:
        yield Limitation(
            LimitationKind.FEW_EVENTS,
            {"counts": small_counts, "min_count": _MIN_EVENTS},
            (references.VALIDATION_SAMPLE_SIZE,),
        )


def _check_events_per_variable(results: ReportData) -> Iterator[Limitation]:
    split = results.get_rows("splits", split=results.final_split).iloc[0]
    count, noun = results.task.count_information(split["train"], split["train_events"])
    variable_count = len(results.selected_variables)
    if count < _MIN_EVENTS_PER_VARIABLE * variable_count:
        has_events = results.description.main.event_count is not None
        yield Limitation(
            LimitationKind.MANY_VARIABLES,
            {
                "variables": format_count(variable_count, "variable"),
                "information": format_count(count, noun),
                "min_count": _MIN_EVENTS_PER_VARIABLE,
            },
            (references.EVENTS_PER_VARIABLE,) if has_events else (),
        )


def _check_stability(results: ReportData) -> Iterator[Limitation]:
    stability = results.recommended_row.stability
    is_proper_subset = 0 < len(results.selected_variables) < results.description.variable_count
    if stability < _MIN_STABLE_INDEX and is_proper_subset:
        yield Limitation(
            LimitationKind.UNSTABLE_SELECTION
            if stability < _MIN_PARTLY_STABLE_INDEX
            else LimitationKind.PARTLY_STABLE_SELECTION,
            {"resamples": results.resamples_phrase, "stability": format_number(stability, 2)},
            (references.NOGUEIRA,),
        )


def _check_empty_selections(results: ReportData) -> Iterator[Limitation]:
    selections = results["fits"].drop_duplicates(["method", "split"])
    outer_selections = selections[selections["split"] != "final"]
    methods = format_series(
        f"{method} in {(sizes == 0).sum()} of {format_count(len(sizes), 'split')}"
        for method, sizes in outer_selections.groupby("method", sort=False)["size"]
        if (sizes == 0).any()
    )
    if methods:
        yield Limitation(LimitationKind.EMPTY_SELECTIONS, {"methods": methods})


def _check_uncertainty(results: ReportData) -> Iterator[Limitation]:
    if results.has_selection_bias and not results.is_bias_corrected:
        yield Limitation(LimitationKind.SELECTION_BIAS)
    if results.reported_estimate.is_defined and not results.reported_estimate.has_interval:
        advice = "" if results.study.bootstrap else " Set bootstrap above 0 to get one."
        yield Limitation(
            LimitationKind.NO_INTERVAL, {"metric": results.primary_label, "advice": advice}
        )


def _check_undefined_metrics(results: ReportData) -> Iterator[Limitation]:
    performance = results.get_recommended_rows("performance")
    undefined = performance[performance["estimate"].isna()]
    metrics = "; ".join(
        f"{format_series(METRICS[name].sentence_label for name in rows['metric'])} "
        f"in {format_cohort(cohort)}"
        for cohort, rows in undefined.groupby("cohort", sort=False)
    )
    if metrics:
        yield Limitation(LimitationKind.UNDEFINED_METRICS, {"metrics": metrics})


def _check_external_validity(results: ReportData) -> Iterator[Limitation]:
    description, metric = results.description, results.primary_metric
    sign, internal = METRICS[metric].better, results.reported_estimate
    estimates = {name: results.get_performance(metric, name) for name in description.external}
    worse_cohorts = format_series(
        name
        for name, estimate in estimates.items()
        if max(sign * estimate.lower, sign * estimate.upper) < sign * internal.value
    )
    if worse_cohorts:
        yield Limitation(
            LimitationKind.WORSE_IN_EXTERNAL_DATA,
            {
                "cohorts": worse_cohorts,
                "metric": results.primary_label,
                "estimate": internal.value_text,
            },
        )
    if results.study.split.kind == "site":
        yield Limitation(LimitationKind.FIXED_SITES, {"site_count": description.main.site_count})
    elif not description.external and not description.load_report.simulated:
        yield Limitation(LimitationKind.NO_EXTERNAL_COHORT)


def _check_calibration(results: ReportData) -> Iterator[Limitation]:
    clauses = []
    for cohort in (TEST_COHORT, *results.description.external):
        for metric, target in _CALIBRATION_TARGETS.items():
            estimate = results.get_performance(metric, cohort)
            excludes_target = estimate.lower > target or estimate.upper < target
            if excludes_target and abs(estimate.value - target) > _CALIBRATION_TOLERANCE:
                clauses.append(
                    f"in {format_cohort(cohort)} the {METRICS[metric].sentence_label} is "
                    f"{estimate}, where {target} is ideal"
                )
    if clauses:
        yield Limitation(LimitationKind.POOR_CALIBRATION, {"estimates": "; ".join(clauses)})


def _check_brier_score(results: ReportData) -> Iterator[Limitation]:
    """Compare the Brier score at the horizon with that of the Kaplan-Meier estimate."""
    curves = results.get_recommended_rows("brier")
    at_horizon = curves.sort_values("time").drop_duplicates("cohort", keep="last")
    scores = format_series(
        f"{format_number(row.brier)} against {format_number(row.reference_brier)} in "
        f"{format_cohort(row.cohort)}"
        for row in at_horizon.itertuples()
        if row.brier > row.reference_brier
    )
    if scores and results.selected_variables:
        yield Limitation(LimitationKind.POOR_SURVIVAL_PROBABILITIES, {"scores": scores})


def _check_collinearity(results: ReportData) -> Iterator[Limitation]:
    vif = results.get_selection_metric("redundancy", "max_vif")
    if vif > _MAX_VIF and len(results.selected_variables) > 1:
        text = "sometimes infinite" if math.isinf(vif) else f"{format_number(vif, 1)} on average"
        yield Limitation(LimitationKind.COLLINEAR_VARIABLES, {"vif": text})


def _check_missing_values(results: ReportData) -> Iterator[Limitation]:
    fractions = results.description.characteristics.missing_fraction[results.selected_variables]
    variables = [
        f"{name} ({format_percent(fraction)})"
        for name, fraction in fractions[fractions > _MAX_MISSING_FRACTION].items()
    ]
    if variables:
        yield Limitation(LimitationKind.MISSING_VALUES, {"variables": format_series(variables, 5)})

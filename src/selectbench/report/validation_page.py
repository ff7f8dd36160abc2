"""The page that ``selectbench validate`` writes."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from selectbench import __version__
from selectbench.layout import METRICS
from selectbench.models.saved import SavedModel
from selectbench.publication.formula import NO_SIGNAL_WARNING
from selectbench.publication.recalibration import Recalibration
from selectbench.publication.validation_cohort import ValidationCohort
from selectbench.report.display_table import Cell, DisplayTable, Row, make_estimate_cell
from selectbench.report.embedded_figures import EmbeddedFigure, group_by_category
from selectbench.report.formatting import (
    Estimate,
    count_decimals,
    format_count,
    format_number,
    format_percent,
    format_series,
)
from selectbench.report.page import render_template

# The usual minimum for an external validation: this many events, and as many non-events.
_MIN_INFORMATION = 100
_MAX_VARIABLE_ROWS = 30


def render_validation_page(
    model: SavedModel,
    cohort: ValidationCohort,
    tables: Mapping[str, pd.DataFrame],
    figures: Sequence[EmbeddedFigure],
    recalibration: Recalibration | None,
    resample_count: int,
) -> str:
    performance, outcome = tables["performance"], cohort.patients.outcome
    metric, estimate = next(_iter_estimates(performance))
    key_numbers = [("Rows", Cell(f"{len(outcome):,}", f"of {cohort.read_count:,} read"))]
    if outcome.event_count is not None:
        key_numbers.append(
            (outcome.task.information_unit.capitalize(), Cell(f"{outcome.information:,}"))
        )
    key_numbers.append((METRICS[metric].label, make_estimate_cell(estimate)))
    source_name = Path(cohort.source).name
    return render_template(
        "validation.html",
        title=f"Validation on {source_name}",
        model=model,
        headline=f"On {format_count(len(set(cohort.patients.ids)), 'patient')}, the model's "
        f"{METRICS[metric].sentence_label} was {estimate}.",
        outcome_description=cohort.outcome_description,
        key_numbers=key_numbers,
        limitations=[
            {"heading": heading, "body": body} for heading, body in _iter_limitations(model, cohort)
        ],
        tables=[
            _make_performance_table(performance, resample_count),
            _make_variable_table(model, cohort),
        ],
        figures=group_by_category(figures),
        recalibration=recalibration and _describe_recalibration(recalibration),
        notes=[note.replace(cohort.source, source_name) for note in cohort.notes],
        version=__version__,
    )


def _iter_estimates(performance: pd.DataFrame) -> Iterator[tuple[str, Estimate]]:
    for row in performance.itertuples():
        is_scaled = METRICS[row.metric].is_on_outcome_scale
        decimals = count_decimals(row.estimate, 3) if is_scaled else 3
        yield row.metric, Estimate(row.estimate, row.lower, row.upper, decimals)


def _make_performance_table(performance: pd.DataFrame, resample_count: int) -> DisplayTable:
    rows: list[Row] = [
        [
            METRICS[metric].label,
            Cell(estimate.value_text),
            Cell(estimate.interval_text),
            Cell("" if pd.isna(row.horizon) else f"{row.horizon:.6g}"),
            row.note,
        ]
        for (metric, estimate), row in zip(
            _iter_estimates(performance), performance.itertuples(), strict=True
        )
    ]
    note = f"Intervals are from {resample_count:,} bootstrap resamples of the patients."
    return DisplayTable.from_rows(
        "Performance of the model as it was saved",
        ["Metric", "Estimate", "95% CI", "At time", "Note"],
        rows,
        [note] if resample_count else [],
    )


def _make_variable_table(model: SavedModel, cohort: ValidationCohort) -> DisplayTable:
    fractions = model.mark_imputed(cohort.patients.predictors).mean()
    fractions = fractions.sort_values(ascending=False, kind="stable")
    note = f"These are the {_MAX_VARIABLE_ROWS} most often imputed of {len(fractions):,} variables."
    return DisplayTable.from_rows(
        "The model's variables, and how often each was missing or had a new level",
        ["Variable", "Imputed"],
        [[name, Cell(format_percent(x))] for name, x in fractions.head(_MAX_VARIABLE_ROWS).items()],
        [note] if len(fractions) > _MAX_VARIABLE_ROWS else [],
    )


def _iter_limitations(model: SavedModel, cohort: ValidationCohort) -> Iterator[tuple[str, str]]:
    outcome = cohort.patients.outcome
    yield (
        "Independence is not checked",
        "The model holds no patient's ID or row. If any of these patients helped to develop or "
        "recalibrate it, the estimates are too good.",
    )
    if model.signal is False:
        yield "No signal in development", NO_SIGNAL_WARNING
    if outcome.information < _MIN_INFORMATION:
        yield (
            "Small sample",
            f"The number of {outcome.task.information_unit} is {outcome.information}. A validation "
            f"usually needs at least {_MIN_INFORMATION}.",
        )
    if dropped_count := cohort.read_count - len(outcome):
        yield "Rows left out", f"The outcome is unknown in {format_count(dropped_count, 'row')}."


def _describe_recalibration(recalibration: Recalibration) -> str:
    slopes = recalibration.slopes
    slope_text = (
        "kept as they were"
        if set(slopes) == {1}
        else f"multiplied by {format_series(map(format_number, slopes))}"
        + (", for the event of interest and the competing event" if len(slopes) > 1 else "")
    )
    return (
        "model/model.zip is a new model. Its intercept or baseline hazard was estimated on these "
        f"patients, and its effects were {slope_text}. Everything else on this page is of the "
        "original model, which is unchanged. Validate the new one on other patients."
    )

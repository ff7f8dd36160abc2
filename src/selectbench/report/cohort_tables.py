"""The cohort section: the flow of rows, the characteristics and the splits."""

import math
from collections import defaultdict
from collections.abc import Iterator

from selectbench.arrays import Floats
from selectbench.report.description import (
    MIN_DISCLOSED_COUNT,
    MIN_QUARTILE_SAMPLE,
    LevelCounts,
    TableSize,
)
from selectbench.report.display_table import Cell, DisplayTable, Row
from selectbench.report.formatting import (
    NA,
    format_count,
    format_number,
    format_percent,
    format_series,
    format_significant,
)
from selectbench.report.report_data import ReportData

_VARIABLES_IF_NONE_SELECTED = 10
_MAX_SPLITS = 25
_WITHHELD = Cell("*")


def build_flow_diagrams(results: ReportData) -> dict[str, list[Cell]]:
    """Return each table's steps, from the rows read to the rows analysed, by title."""
    description, flow = results.description, results.description.load_report.flow
    main_steps = next((flow[name] for name in flow if name not in description.external), [])
    diagrams = {"Main table": _build_flow_diagram(main_steps, description.main)}
    for name, size in description.external.items():
        diagrams[f"External cohort {name}"] = _build_flow_diagram(flow.get(name, []), size)
    return diagrams


def _build_flow_diagram(steps: list[tuple[str, int]], size: TableSize) -> list[Cell]:
    cells = []
    for index, (step, row_count) in enumerate(steps):
        dropped_count = steps[index - 1][1] - row_count if index else 0
        detail = f"{step} ({dropped_count:,} fewer)" if dropped_count > 0 else step
        cells.append(Cell(format_count(row_count, "row"), detail))
    patients = format_count(size.patient_count, "patient")
    return [*cells, Cell(f"{patients} analysed", format_size_details(size))]


def format_size_details(size: TableSize) -> str:
    """Return the row count if it differs from the patient count, and the events and sites."""
    details = []
    if size.row_count != size.patient_count:
        details.append(format_count(size.row_count, "row"))
    if size.event_count is not None:
        event_rate = format_percent(size.event_count / size.row_count)
        details.append(f"{format_count(size.event_count, size.event_noun)} ({event_rate})")
    if size.site_count:
        details.append(format_count(size.site_count, "site"))
    return ", ".join(details)


def build_cohort_tables(results: ReportData) -> list[DisplayTable]:
    return [
        tabulate_characteristics(results),
        _tabulate_dropped_columns(results),
        _tabulate_splits(results),
    ]


def tabulate_characteristics(results: ReportData, max_variables: int = 30) -> DisplayTable:
    """Show up to ``max_variables`` selected variables, then the others if all fit."""
    description, characteristics = results.description, results.description.characteristics
    all_names = characteristics.missing_fraction.index
    other_names = all_names.tolist() if len(all_names) <= max_variables else description.keep
    names = list(dict.fromkeys([*results.selected_variables[:max_variables], *other_names]))
    names = names or all_names[:_VARIABLES_IF_NONE_SELECTED].tolist()
    rows: list[Row] = []
    if characteristics.outcome_quartiles is not None:
        assert results.task.summary_title is not None
        cells = map(_make_quartile_cell, characteristics.outcome_quartiles)
        rows.append([results.task.summary_title, "", *cells, ""])
    for name in names:
        missing_cell = Cell(format_percent(characteristics.missing_fraction[name]))
        if level_counts := characteristics.get_level_counts(name):
            rows += _iter_level_rows(name, level_counts, missing_cell)
        else:
            quartiles = characteristics.quartiles[all_names.get_loc(name)]
            rows.append([name, "", *map(_make_quartile_cell, quartiles), missing_cell])
    notes = [
        "Median with quartiles, or patients with their share of those who have a value. "
        "Missing values are counted in the main table.",
        f"{len(names):,} of {len(all_names):,} variables are shown, starting with any selected."
        if len(names) < len(all_names)
        else "",
        "A patient with several rows is described by the first."
        if any(size.row_count > size.patient_count for size in description.table_sizes)
        else "",
        f"* Withheld: a count below {MIN_DISCLOSED_COUNT}, one that would reveal it, or quartiles "
        f"of fewer than {MIN_QUARTILE_SAMPLE} patients."
        if any(_WITHHELD in row for row in rows)
        else "",
    ]
    strata = [Cell(title, f"n = {count:,}") for title, count in characteristics.strata]
    header: Row = ["Variable", "Level", *strata, "Missing"]
    return DisplayTable.from_rows("Characteristics", header, rows, notes)


def _make_quartile_cell(quartiles: Floats) -> Cell:
    if math.isnan(quartiles[1]):
        return _WITHHELD
    lower, median, upper = map(format_significant, quartiles)
    return Cell(median, f"{lower} to {upper}")


def _make_count_cell(count: float, total: float) -> Cell:
    if math.isnan(count):
        return _WITHHELD
    return Cell(f"{format_number(count, 0)} ({format_percent(count / total)})" if total else NA)


def _iter_level_rows(name: str, levels: LevelCounts, missing_cell: Cell) -> Iterator[Row]:
    for index, (title, counts) in enumerate(zip(levels.titles, levels.counts, strict=True)):
        cells = map(_make_count_cell, counts, levels.observed_counts, strict=True)
        yield ["", title, *cells, ""] if index else [name, title, *cells, missing_cell]


def _tabulate_dropped_columns(results: ReportData) -> DisplayTable:
    columns_by_reason = defaultdict(list)
    for column, reason in results.description.load_report.dropped.items():
        columns_by_reason[reason].append(column)
    rows: list[Row] = [
        [str(reason), Cell(f"{len(columns):,}"), format_series(columns)]
        for reason, columns in columns_by_reason.items()
    ]
    title, header = "Columns that are not predictors", ["Reason", "Columns", "Names"]
    return DisplayTable.from_rows(title, header, rows, is_collapsed=True)


def _tabulate_splits(results: ReportData) -> DisplayTable:
    def make_cell(count: float) -> str | Cell:
        return "" if math.isnan(count) else Cell(format_number(count, 0))

    splits = results["splits"]
    count_columns = ["train", "train_events", "test", "test_events"]
    rows: list[Row] = [
        [row["split"], row["site"], *(make_cell(row[column]) for column in count_columns)]
        for row in splits.head(_MAX_SPLITS).to_dict("records")
    ]
    title = f"Rows and {results.task.event_noun}s in each split"
    header = ["Split", "Held-out site", "Training rows", "Events", "Test rows", "Events"]
    notes = [f"The first {len(rows)} of {len(splits):,} splits."] if len(rows) < len(splits) else []
    return DisplayTable.from_rows(title, header, rows, notes, is_collapsed=True)

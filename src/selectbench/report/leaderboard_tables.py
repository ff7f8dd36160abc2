"""The tables of the index page's leaderboard section."""

from pathlib import Path
from typing import Any

import pandas as pd

from selectbench.layout import METRICS
from selectbench.report.display_table import Cell, DisplayTable, Row, make_estimate_cell
from selectbench.report.formatting import (
    Estimate,
    format_count,
    format_number,
    format_p_value,
    format_significant,
)
from selectbench.result_tables import filter_rows
from selectbench.tables import read_table

_STANDINGS_NOTE = (
    "Intervals are 95% t intervals over cohorts. The difference from the first row is paired by "
    "cohort, and is not adjusted for the choice of that row or for multiple comparisons. Stability "
    "is Nogueira's index, and seconds are CPU time per selection."
)
_UNRANKED_NOTE = (
    "A pipeline that is missing on a cohort has no rank and comes last. Its mean is over other "
    "cohorts than the rest: compare it by its difference."
)
_PUBLISHED_NOTE = (
    "The AUC is pooled over each repeat's five folds, as published, so it differs from the mean "
    "over folds. All rows have the same cohorts, folds and repeats. Published scores are from "
    "Demircioglu, Benchmarking feature projection methods in radiomics (Scientific Reports, 2025), "
    "whose pipelines tuned the number of features and one of four classifiers. Differences are "
    "paired by cohort, with unadjusted 95% t intervals."
)


def tabulate_leaderboard(leaderboard_path: Path) -> list[DisplayTable]:
    """Return each suite's standings, and then its comparison with published scores, if any."""
    details_directory = leaderboard_path.with_suffix("")
    standings = read_table(leaderboard_path)
    tests = read_table(details_directory / "tests.tsv")
    published = read_table(details_directory / "published.tsv")
    tables = []
    for suite, suite_tests in tests.groupby("suite", sort=False):
        for test in suite_tests.itertuples():
            rows = filter_rows(standings, suite=suite, metric=test.metric)
            tables.append(_tabulate_standings(rows, test))
        if len(rows := filter_rows(published, suite=suite)):
            tables.append(_tabulate_published(rows))
    return tables


def _make_estimate_cells(row: Any) -> list[Cell]:
    difference = Estimate(row.difference, row.difference_lower, row.difference_upper)
    is_reference = (difference.value, difference.lower, difference.upper) == (0, 0, 0)
    return [
        make_estimate_cell(Estimate(row.mean, row.lower, row.upper)),
        Cell("0") if is_reference else make_estimate_cell(difference),
    ]


def _tabulate_standings(standings: pd.DataFrame, test: Any) -> DisplayTable:
    rows: list[Row] = [
        [
            row.method,
            row.model,
            *_make_estimate_cells(row),
            Cell(format_number(row.mean_rank, 1)),
            Cell(format_number(row.size, 1)),
            Cell(format_number(row.stability, 2)),
            Cell(format_significant(row.seconds)),
            Cell(f"{row.cohorts} of {row.cohorts + row.missing}" if row.missing else ""),
        ]
        for row in standings.itertuples()
    ]
    notes = [_describe_test(test), _STANDINGS_NOTE]
    if standings["mean_rank"].isna().any():
        notes.append(_UNRANKED_NOTE)
    for note, group in standings[standings["note"] != ""].groupby("note", sort=False):
        labels = (group["method"] + ", " + group["model"]).str.removesuffix(", ")
        notes.append(f"{'; '.join(labels)}: {note}.")
    label = METRICS[test.metric].label if test.metric else "Mean"
    header = ["Method", "Model", label, "Difference", "Mean rank", "Variables", "Stability"]
    title = f"{test.suite}: means over {format_count(test.cohorts, 'cohort')}"
    return DisplayTable.from_rows(title, [*header, "Seconds", "Cohorts"], rows, notes)


def _describe_test(test: Any) -> str:
    if pd.isna(test.p):
        return "Friedman's test needs at least two cohorts and two ranked pipelines."
    p = format_p_value(test.p)
    return (
        f"Friedman's test of equal ranks among {test.pipelines} pipelines: χ² = "
        f"{format_number(test.statistic, 1)} on {format_count(int(test.df), 'degree')} of freedom, "
        f"p {p.replace('<', '< ') if '<' in p else f'= {p}'}."
    )


def _tabulate_published(published: pd.DataFrame) -> DisplayTable:
    rows: list[Row] = [
        [
            row.origin,
            row.method,
            row.model,
            *_make_estimate_cells(row),
            Cell("all" if row.method == "no_selection" else format_number(row.size, 1)),
            row.note,
        ]
        for row in published.itertuples()
    ]
    first = published.iloc[0]
    title = (
        f"{first['suite']}: beside the published scores, on "
        f"{format_count(first['cohorts'], 'cohort')} and {format_count(first['repeats'], 'repeat')}"
    )
    difference = f"Difference from published {first['reference']}"
    header = ["Source", "Method", "Model", "Pooled AUC", difference, "Variables", "Note"]
    is_published = published["origin"] == "published"
    return DisplayTable.from_rows(title, header, rows, [_PUBLISHED_NOTE], is_published)

"""The leaderboard stage: rank the pipelines of each suite, from its studies' tables."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from selectbench.config.study import Study
from selectbench.errors import InputError
from selectbench.figures.leaderboard_plots import draw_leaderboard
from selectbench.leaderboard.cohort_scores import TablesByStudy, tabulate_cohort_scores
from selectbench.leaderboard.published import compare_with_published
from selectbench.leaderboard.standings import rank_suite
from selectbench.store import StrPath
from selectbench.tables import write_tables


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """``table`` is ``leaderboard.tsv``. docs/leaderboard.md explains the columns of each table."""

    table: pd.DataFrame
    cohorts: pd.DataFrame
    tests: pd.DataFrame
    published: pd.DataFrame

    def save_details(self, output_directory: StrPath) -> None:
        """Write the figures, and every table but ``table``."""
        tables = {"cohorts": self.cohorts, "tests": self.tests, "published": self.published}
        write_tables(output_directory, tables)
        draw_leaderboard(self.table, self.tests, Path(output_directory))


def build_leaderboard(
    studies: Mapping[str, Study], tables: TablesByStudy, timings: pd.DataFrame
) -> Leaderboard:
    """Rank the pipelines of the ``studies`` that have a ``suite``.

    Parameters
    ----------
    studies : by name, with their default methods and models filled in.
    tables : by study, its ``INPUT_TABLES``. A study that is absent is reported as missing.
    timings : the columns ``study``, ``method`` and ``seconds``, the CPU time of select jobs.
    """
    studies = {name: study for name, study in studies.items() if study.suite is not None}
    if not studies:
        raise InputError("a leaderboard needs at least one study with the key 'suite'.")
    scores = tabulate_cohort_scores(studies, tables, timings)
    suites = [rank_suite(rows) for _, rows in scores.groupby(["suite", "metric"], sort=False)]
    return Leaderboard(
        pd.concat([standings for standings, _ in suites], ignore_index=True),
        scores,
        pd.DataFrame([test for _, test in suites]),
        compare_with_published(studies, tables, scores),
    )

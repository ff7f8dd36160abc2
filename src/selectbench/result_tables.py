"""Look-ups in a study's result tables, shared by the figures and the report."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from selectbench.layout import POOLED_METRICS, TABLES
from selectbench.tasks import BINARY, CONTINUOUS, SURVIVAL, TASKS, Task


@dataclass(frozen=True, eq=False)
class ResultTables:
    """A study's tables by name. Look-ups are cached, so ``tables`` must not be modified."""

    tables: Mapping[str, pd.DataFrame]

    def __getitem__(self, name: str) -> pd.DataFrame:
        """Return table ``name``. A missing table is empty, with its ``layout.TABLES`` columns."""
        if name in self.tables:
            return self.tables[name]
        return pd.DataFrame(columns=TABLES.get(name, []))

    def get_rows(self, name: str, /, **column_values: object) -> pd.DataFrame:
        """Return the rows of table ``name`` whose columns equal ``column_values``."""
        return filter_rows(self[name], **column_values)

    @cached_property
    def recommended_row(self) -> Any:
        """The recommended row of ``recommendation`` as a named tuple; None if there is none."""
        return next(self.get_rows("recommendation", recommended=True).itertuples(), None)

    @cached_property
    def task(self) -> Task | None:
        """The task of ``performance``; None if its primary metric was filtered out."""
        performance = self["performance"]
        # A table without the column ``task`` predates the tasks that share a primary metric.
        names = set(performance.get("task", [])) & set(TASKS)
        tasks = [TASKS[name] for name in names] or [BINARY, SURVIVAL, CONTINUOUS]
        metrics = set(performance["metric"])
        return next((task for task in tasks if task.primary_metric in metrics), None)

    @property
    def primary_metric(self) -> str:
        """The metric that ranks pipelines; empty if ``task`` is None."""
        return self.task.primary_metric if self.task else ""

    @cached_property
    def pooled_metric(self) -> str:
        """The primary metric's name across sites, if ``performance`` has it; else empty."""
        metric = POOLED_METRICS.get(self.primary_metric, "")
        return metric if metric in set(self["performance"]["metric"]) else ""

    @cached_property
    def methods(self) -> list[str]:
        """The method labels, in the order of ``performance``."""
        return self["performance"]["method"].unique().tolist()

    @cached_property
    def cohorts(self) -> list[str]:
        """The cohort names, in the order of ``performance``."""
        return self["performance"]["cohort"].unique().tolist()


def filter_rows(table: pd.DataFrame, /, **column_values: object) -> pd.DataFrame:
    """Return the rows of ``table`` whose columns equal ``column_values``."""
    for column, value in column_values.items():
        table = table[table[column] == value]
    return table

"""A study's result tables, with the styles and caption text that its figures share."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal

import pandas as pd
from matplotlib.lines import Line2D

from selectbench.figures.style import (
    GroupColours,
    MethodStyle,
    assign_method_styles,
    make_legend_handle,
)
from selectbench.figures.text_layout import format_label, get_metric_label
from selectbench.layout import METRICS
from selectbench.records import TEST_COHORT
from selectbench.result_tables import ResultTables

CONTROL_METHOD = "all_features"
"""The method that keeps every variable. Figures of selections exclude it."""

TOP_RANK_COUNT = 5
"""The number of variables per method in ``FigureData.top_ranked``."""

_OWN_MODEL = "own"


class FigureData(ResultTables):
    """The input of every plot function."""

    @cached_property
    def selectors(self) -> list[str]:
        """``methods`` without ``CONTROL_METHOD``."""
        return [method for method in self.methods if method != CONTROL_METHOD]

    @cached_property
    def styles(self) -> dict[str, MethodStyle]:
        return assign_method_styles(self.methods)

    @cached_property
    def group_colours(self) -> GroupColours:
        """The colours of variable groups. Groups with highly ranked variables take priority."""
        ranked = self["final_selection"].sort_values("rank", kind="stable")
        tables = (ranked[ranked["method"] != CONTROL_METHOD], self["variability"], self["paths"])
        return GroupColours(
            group for table in tables if "group" in table for group in table["group"].unique()
        )

    @property
    def top_ranked(self) -> pd.DataFrame:
        """The rows of ``final_selection`` with each selector's top ``TOP_RANK_COUNT`` variables."""
        table = self["final_selection"]
        return table[(table["rank"] <= TOP_RANK_COUNT) & table["method"].isin(self.selectors)]

    @property
    def recommended_method(self) -> str:
        """The recommended method's label; empty if there is no recommendation."""
        return self.recommended_row.method if self.recommended_row else ""

    @cached_property
    def common_models(self) -> list[str]:
        """The models fitted for the most methods, which normally means for all of them."""
        method_counts = self["performance"].groupby("model", sort=False)["method"].nunique()
        return list(method_counts.index[method_counts == method_counts.max()])

    @cached_property
    def primary_model(self) -> str:
        """The model of single-model figures: the recommended one, or else the first common one."""
        if self.recommended_row and self.recommended_row.model in self.common_models:
            return self.recommended_row.model
        return next(iter(self.common_models), "")

    @property
    def metric_label(self) -> str:
        return get_metric_label(self.primary_metric)

    @property
    def model_phrase(self) -> str:
        """``primary_model`` as a noun phrase."""
        if self.primary_model == _OWN_MODEL:
            return "each selector's own fit"
        return f"the {self.primary_model} model"

    @property
    def direction_phrase(self) -> str:
        """Whether higher or lower values of ``primary_metric`` are better."""
        return "higher is better" if METRICS[self.primary_metric].better > 0 else "lower is better"

    @property
    def horizon_note(self) -> str:
        """A caption sentence that gives the horizon, with a leading space; empty without one."""
        horizons = self["performance"].groupby("cohort", sort=False)["horizon"].max().dropna()
        if horizons.empty:
            return ""
        times = " or ".join(deduplicate(f"{time:.6g}" for time in horizons))
        qualifier = ", as each cohort's follow-up allows" if horizons.nunique() > 1 else ""
        return f" The outcome is an event by time {times}{qualifier}."

    @property
    def within_sites_note(self) -> str:
        """A caption sentence, with a leading space, if discrimination is within sites."""
        return " Patients are compared only within their site." if self.pooled_metric else ""

    def list_methods_in(self, table: pd.DataFrame, include_control: bool = True) -> list[str]:
        """Return the methods that have rows in ``table``, in the order of ``methods``."""
        present = set(table["method"])
        candidates = self.methods if include_control else self.selectors
        return [method for method in candidates if method in present]

    def choose_method(self, table: pd.DataFrame) -> str:
        """Return the method of a single-method figure: the recommended one, or else the first."""
        methods = self.list_methods_in(table)
        return self.recommended_method if self.recommended_method in methods else methods[0]

    def make_legend_handles(
        self, methods: Iterable[str], artist_type: Literal["line", "point"]
    ) -> list[Line2D]:
        return [
            make_legend_handle(format_label(method), **getattr(self.styles[method], artist_type))
            for method in methods
        ]

    def get_diagnostic_note(self, diagnostic: str) -> str:
        """Return the note on ``diagnostic`` in ``remarks``, with a leading space; or ``""``."""
        if self["remarks"].empty:
            return ""
        notes = self.get_rows("remarks", diagnostic=diagnostic)["note"]
        return "".join(f" {note}" for note in notes)

    def describe_model_and_cohort(self, cohort: str) -> str:
        """Return the noun phrase for ``primary_model`` evaluated on ``cohort``."""
        patients = "held-out patients" if cohort == TEST_COHORT else f"the external cohort {cohort}"
        return f"{self.model_phrase} on {patients}"


def format_model_label(model: str) -> str:
    return "selector's own fit" if model == _OWN_MODEL else format_label(model)


def format_cohort_label(cohort: str) -> str:
    return format_label("held out" if cohort == TEST_COHORT else f"{cohort} (external)")


def format_panel_title(model: str, cohort: str) -> str:
    return f"{format_model_label(model)}, {format_cohort_label(cohort)}"


def describe_intervals(table: pd.DataFrame) -> str:
    """Return a caption sentence on the ``lower`` and ``upper`` columns, which may be all NaN."""
    return "Lines are 95% intervals." if table["lower"].notna().any() else "It has no intervals."


def deduplicate[Value](values: Iterable[Value]) -> list[Value]:
    """Return the distinct values in order of first occurrence."""
    return list(dict.fromkeys(values))


def split_table(table: pd.DataFrame, *columns: str) -> dict[Any, pd.DataFrame]:
    """Group ``table`` by ``columns``. Keys are tuples.

    Keys sort lexicographically, with each column's values in order of first occurrence.
    """
    orders = [deduplicate(table[column]) for column in columns]
    groups = dict(iter(table.groupby(list(columns), sort=False)))
    keys = sorted(groups, key=lambda key: list(map(list.index, orders, key, strict=True)))
    return {key: groups[key] for key in keys}

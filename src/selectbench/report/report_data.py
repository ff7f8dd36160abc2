"""The inputs of a report, with the look-ups that its sections share."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from selectbench.config.study import Study
from selectbench.layout import METRICS, POOLED_METRICS
from selectbench.models.registry import get_model_display_name
from selectbench.records import TEST_COHORT
from selectbench.report.description import Description
from selectbench.report.formatting import Estimate, count_decimals, format_count, format_number
from selectbench.result_tables import ResultTables
from selectbench.tables import add_reversed_comparisons
from selectbench.tasks import Task

TEST_NAMES = {
    "paired_t": "paired t-test over replicates",
    "bootstrap": "paired bootstrap",
    "corrected_t": "corrected resampled t-test",
    "delong": "DeLong's test",
}
"""The tests of a difference between methods, in order of priority."""

_RESAMPLING_TEMPLATES = {
    "holdout": "a single random hold-out of {test_size}",
    "kfold": "{fold_count}-fold cross-validation{repeats}",
    "subsample": "{splits} with {test_size} held out",
    "given": "cross-validation on folds that were supplied with the data",
    "site": "leave-one-site-out validation over {site_count} sites",
    "replicate": "{replicates} with {test_size} held out",
}


@dataclass(frozen=True, eq=False)
class ReportData(ResultTables):
    """A finished study.

    Attributes
    ----------
    coefficients : of the final model. An empty text cell is ``""``.
    is_final_model_converged : False if the final model's fit did not converge.
    """

    name: str
    study: Study
    seed: int
    description: Description
    coefficients: pd.DataFrame
    is_final_model_converged: bool

    @cached_property
    def task(self) -> Task:
        return self.description.task

    def get_recommended_rows(self, name: str, /, **column_values: object) -> pd.DataFrame:
        """Return ``get_rows`` for the recommended method and, if the table has one, model."""
        columns = self[name].columns.intersection(["method", "model"])
        pipeline = {column: getattr(self.recommended_row, column) for column in columns}
        return self.get_rows(name, **pipeline, **column_values)

    def get_performance(self, metric: str, cohort: str = TEST_COHORT) -> Estimate:
        """Return the recommended pipeline's uncorrected ``metric`` in ``cohort``."""
        rows = self.get_recommended_rows("performance", cohort=cohort, metric=metric)
        return next(map(self.make_estimate, rows.itertuples()), Estimate())

    def get_selection_metric(self, name: str, metric: str) -> float:
        """Return the recommended method's ``metric`` from table ``name``; NaN if it is absent."""
        return next(iter(self.get_recommended_rows(name, metric=metric)["estimate"]), math.nan)

    def get_differences_from_recommended(self, cohort: str) -> pd.DataFrame:
        """Return the ``main_test`` rows of each other method minus the recommended method."""
        pairs = self.get_rows(
            "comparisons",
            cohort=cohort,
            model=self.compared_model,
            metric=self.primary_metric,
            test=self.main_test,
        )
        ordered_pairs = add_reversed_comparisons(pairs).sort_index()
        return ordered_pairs[ordered_pairs["reference"] == self.recommended_row.method]

    def make_estimate(self, row: Any, column: str = "estimate") -> Estimate:
        """Return ``column`` of a row that has the fields ``metric``, ``lower`` and ``upper``."""
        return Estimate(getattr(row, column), row.lower, row.upper, self._get_decimals(row.metric))

    def format_primary(self, value: float) -> str:
        """Format a value of the primary metric."""
        return format_number(value, self._get_decimals(self.primary_metric))

    def _get_decimals(self, metric: str) -> int:
        # The metrics of the recovery table, such as fdr, are not in METRICS.
        if metric in METRICS and METRICS[metric].is_on_outcome_scale:
            return count_decimals(self.recommended_row.estimate, 4)
        return 3

    @cached_property
    def selected_variables(self) -> list[str]:
        """The recommended method's final selection, by rank."""
        selection = self.get_recommended_rows("final_selection")
        return selection.sort_values("rank")["variable"].tolist()

    @cached_property
    def selection_frequency(self) -> dict[str, float]:
        """The selection frequency of each of ``selected_variables``.

        It is empty if selection ran only once, or if replicates have different true variables.
        """
        if self.description.replicate_count > 1 and math.isnan(self.recommended_row.stability):
            return {}
        if not self.is_holdout and self.outer_split_count <= 1:
            return {}
        frequency = self.get_recommended_rows("frequency").set_index("variable")["frequency"]
        return frequency.reindex(self.selected_variables, fill_value=0).to_dict()

    @property
    def has_rare_levels(self) -> bool:
        """Whether a selected factor has a level that is too rare for the report to name."""
        level_counts = self.description.characteristics.level_counts
        selected = (level_counts[name] for name in self.selected_variables if name in level_counts)
        return any(set(counts.titles) != set(counts.disclosed_levels) for counts in selected)

    @property
    def compares_within_sites(self) -> bool:
        return self["performance"]["metric"].isin(POOLED_METRICS.values()).any().item()

    @property
    def title(self) -> str:
        return self.study.title or self.name

    @property
    def primary_label(self) -> str:
        return METRICS[self.primary_metric].label

    @property
    def pipeline_count(self) -> int:
        return len(self["recommendation"])

    @cached_property
    def candidate_count(self) -> int:
        """The number of pipelines that the study's ``recommend`` allows."""
        table = self["recommendation"]
        return sum(map(self.study.recommend.matches, table["method"], table["model"], strict=True))

    @property
    def has_signal(self) -> bool | None:
        """Whether the recommended pipeline beat chance; None if that could not be tested."""
        signal = self.recommended_row.signal
        return None if pd.isna(signal) else bool(signal)

    @property
    def margin_phrase(self) -> str:
        """The loss in the primary metric that the recommendation accepts for fewer variables."""
        margin = self.study.recommend.margin
        is_relative = METRICS[self.primary_metric].is_on_outcome_scale
        return f"{margin * 100:g}%" if is_relative else f"{margin:g}"

    @property
    def is_holdout(self) -> bool:
        return self.study.split.kind == "holdout"

    @property
    def outer_split_count(self) -> int:
        return int((self["splits"]["split"] != "final").sum())

    @property
    def final_split(self) -> str:
        """The name of the split to whose training rows the final model is fitted."""
        return "1" if self.is_holdout else "final"

    @property
    def has_selection_bias(self) -> bool:
        """Whether the recommended pipeline was chosen on the rows that score it."""
        return not self.is_holdout and self.candidate_count > 1

    @property
    def is_bias_corrected(self) -> bool:
        return self.has_selection_bias and not math.isnan(self.recommended_row.corrected)

    @cached_property
    def reported_estimate(self) -> Estimate:
        """The primary metric in the headline: bias-corrected if possible, otherwise held out."""
        if self.is_bias_corrected:
            return self.make_estimate(self.recommended_row, "corrected")
        return self.get_performance(self.primary_metric)

    @cached_property
    def main_test(self) -> str | None:
        """The first key of ``TEST_NAMES`` that was run on the primary metric, if any."""
        tests = set(self.get_rows("comparisons", metric=self.primary_metric)["test"])
        return next((test for test in TEST_NAMES if test in tests), None)

    @cached_property
    def compared_model(self) -> str:
        """The recommended model or, if only one method has it, the first that several have."""
        models = self.get_rows("comparisons", metric=self.primary_metric)["model"].unique().tolist()
        recommended = self.recommended_row.model
        return recommended if recommended in models or not models else models[0]

    @property
    def development_phrase(self) -> str:
        """The name of the rows to which the final model is fitted."""
        if self.description.replicate_count > 1:
            return "the first simulated data set"
        return "the training rows" if self.is_holdout else "the whole main table"

    @property
    def resamples_phrase(self) -> str:
        """The name of the resamples over which selection frequency and stability are computed."""
        return "inner folds" if self.is_holdout else "training sets"

    @property
    def resampling_phrase(self) -> str:
        """The name of the outer resampling scheme."""
        split = self.study.split
        return _RESAMPLING_TEMPLATES[split.kind].format(
            test_size=f"{split.test_size * 100:.3g}%",
            fold_count=split.folds,
            repeats=f" repeated {split.repeats} times" if split.repeats > 1 else "",
            splits=format_count(split.repeats, "random split"),
            site_count=self.description.main.site_count,
            replicates=format_count(self.description.replicate_count, "simulated data set"),
        )


def format_pipeline(row: Any) -> str:
    """Return the name of the pipeline of a row with the fields ``method`` and ``model``."""
    return f"{row.method} with {get_model_display_name(row.model)}"


def format_cohort(cohort: str) -> str:
    return "held-out patients" if cohort == TEST_COHORT else f"the external cohort {cohort}"

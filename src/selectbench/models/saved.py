"""A study's recommended pipeline, and its predictions for new patients."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from selectbench.arrays import Floats, Labels
from selectbench.cohort.alignment import NewPatients, align_patients
from selectbench.cohort.guards import check_cohort, describe_training_range, find_implausible_values
from selectbench.cohort.profile import NumericProfile
from selectbench.cohort.table import Table
from selectbench.errors import InputError, format_list
from selectbench.models.pipeline import Pipeline
from selectbench.models.predictor import PointsScore
from selectbench.readers.column_names import expand_patterns
from selectbench.readers.sheet import from_frame

_MAX_REASONS = 3


@dataclass(frozen=True, eq=False)
class SavedModel:
    """A study's recommended pipeline.

    Attributes
    ----------
    outcome_description : the outcome's columns and positive class, as text.
    method_label, model_label : as in the study's config.
    missing_codes : the study's additional codes for a missing value, by variable. The key ``"*"``
        applies to every variable.
    profile : the aggregates of the numeric variables, against which new patients are checked.
    signal : whether the study showed evidence of any signal; None if that is unknown.
    horizon, follow_up : the default and the maximum prediction time; None unless
        ``pipeline.task.uses_horizon``.
    replacements : the study's ``recode``: by variable, the text that replaces each whole cell.
    outcome_config, outcome_levels : as in ``Cohort``. None and empty in format 1.
    """

    pipeline: Pipeline
    outcome_description: str
    method_label: str
    model_label: str
    missing_codes: Mapping[str, tuple[str, ...]]
    profile: NumericProfile
    signal: bool | None = None
    horizon: float | None = None
    follow_up: float | None = None
    replacements: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    outcome_config: Mapping[str, Any] | None = None
    outcome_levels: tuple[str, ...] = ()

    @property
    def levels_by_variable(self) -> dict[str, list[str] | None]:
        """The required variables: a factor's levels, reference first, or None if it is numeric."""
        encoder = self.pipeline.encoder
        levels: dict[str, Any] = {}
        for name, level, reference in zip(
            encoder.variable, encoder.level, encoder.reference, strict=True
        ):
            levels[name] = None if level is None else [*levels.get(name, [reference]), level]
        return levels

    def predict(
        self,
        frame: pd.DataFrame,
        times: Sequence[float] | None = None,
        *,
        confirm: str | Sequence[str] = (),
    ) -> pd.DataFrame:
        """Predict new patients.

        Parameters
        ----------
        frame : one row per patient. The model's variables are found by name; others are ignored.
        times : for survival outcomes, the times at which to predict the probability of being
            event-free or, with competing risks, the cumulative incidence. The default is the
            study's horizon.
        confirm : the variables, or patterns, whose values are right although they are unlike those
            in training. They are not checked, and a new level counts as the reference level.

        Returns
        -------
        A table with ``frame``'s index and the columns that ``selectbench predict`` writes.

        Raises
        ------
        InputError : if a variable is absent or empty, or has another unit or coding.
        """
        table = Table((from_frame("the data frame", frame),)).recode_cells(self.replacements)
        patients = align_patients(table.with_missing(self.missing_codes), self.levels_by_variable)
        return self.score(patients, times, confirm).set_axis(frame.index)

    def score(
        self,
        patients: NewPatients,
        times: Sequence[float] | None = None,
        confirm: str | Sequence[str] = (),
    ) -> pd.DataFrame:
        """Like ``predict``, for ``patients`` that already have the model's names and types."""
        curve_times, predictors = self._resolve_times(times), patients.predictors
        patterns = [confirm] if isinstance(confirm, str) else confirm
        confirmed = set(expand_patterns(patterns, self.levels_by_variable, "confirm", "the model"))
        override = "name them after --confirm, or in confirm= in Python"
        check_cohort(patients.source, predictors, patients.units, self.profile, confirmed, override)
        X = self.pipeline.preprocessor.transform(predictors)
        table = pd.DataFrame(self.pipeline.predict(X, curve_times).to_columns())
        if isinstance(score := self.pipeline.predictor.score, PointsScore):
            table["points"] = score.compute_totals(X)
        is_imputed = self.mark_imputed(predictors)
        notes = self._explain_unscorable_rows(predictors, is_imputed, confirmed)
        if (is_unscorable := notes != "").any():
            nullable_types = dict.fromkeys(table.select_dtypes("integer"), "Int64")
            table = table.astype(nullable_types)[~is_unscorable].reindex(table.index)
        imputed_counts = is_imputed.sum(axis=1).astype(int).to_numpy()
        return table.assign(imputed=np.where(is_unscorable, 0, imputed_counts), note=notes)

    def _explain_unscorable_rows(
        self, predictors: pd.DataFrame, is_imputed: pd.DataFrame, confirmed: Collection[str]
    ) -> Labels:
        """Return the reason why each row gets no prediction, or ``""`` if it gets one."""
        reasons: defaultdict[int, list[str]] = defaultdict(list)
        for name, mask in find_implausible_values(predictors, self.profile, confirmed).items():
            expected = describe_training_range(self.profile, name)
            for row, value in predictors[name][mask].items():
                reasons[row].append(f"{name!r} is {value:g}, and was {expected} in training")
        for name, levels in self.levels_by_variable.items():
            if levels is not None and name not in confirmed:
                for row, level in predictors[name][is_imputed[name]].dropna().items():
                    reasons[row].append(
                        f"{name!r} is {level!r}, which is not among {format_list(levels)}"
                    )
        notes = np.full(len(predictors), "", object)
        for row, texts in reasons.items():
            suffix = (
                f"; and {len(texts) - _MAX_REASONS:,} more" if len(texts) > _MAX_REASONS else ""
            )
            notes[row] = f"No prediction: {'; '.join(texts[:_MAX_REASONS])}{suffix}."
        if predictors.shape[1]:
            notes[predictors.isna().all(axis=1)] = "No prediction: every variable is missing."
        return notes

    def mark_imputed(self, predictors: pd.DataFrame) -> pd.DataFrame:
        """Mark the cells that are missing, or hold a level that no training row had."""
        is_imputed = predictors.isna()
        for name, levels in self.levels_by_variable.items():
            if levels is not None:
                is_imputed[name] = ~predictors[name].isin(levels)
        return is_imputed

    def _resolve_times(self, times: Sequence[float] | None) -> Floats | None:
        """Validate ``times``, remove duplicates, and apply the default."""
        task = self.pipeline.task
        if not task.uses_horizon:
            if times is not None:
                raise InputError(f"times are for survival models, and this one is {task.name}.")
            return None
        assert self.follow_up is not None
        resolved = pd.unique(np.array(self.horizon if times is None else times, float, ndmin=1))
        if invalid_times := [f"{time:g}" for time in resolved if not 0 <= time <= self.follow_up]:
            raise InputError(
                f"cannot predict at {format_list(invalid_times)}: times must be within the model's "
                f"follow-up, from 0 to {self.follow_up:g}, in the unit of its outcome "
                f"({self.outcome_description})."
            )
        return resolved

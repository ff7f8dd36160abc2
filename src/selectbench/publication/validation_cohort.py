"""The patients on whom a saved model is validated, checked as an external cohort's are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from selectbench.arrays import Labels
from selectbench.cohort.alignment import align_predictors
from selectbench.cohort.external import check_outcome_coding, check_predictors, match_classes
from selectbench.cohort.faults import filter_unconfirmed, raise_faults
from selectbench.cohort.model import Patients
from selectbench.cohort.outcome_parsing import ParsedOutcome, parse_outcome
from selectbench.cohort.table import Table
from selectbench.config.outcome_config import OutcomeConfig
from selectbench.errors import InputError
from selectbench.models.saved import SavedModel
from selectbench.readers.column_names import match_column_names

# Weeks to days, at 7, is a common conversion. Follow-up is seldom this much longer in one unit.
_MAX_FOLLOW_UP_RATIO = 4
# The saved keys that an option makes void.
_REPLACED_KEYS = {
    "column": ("time", "start", "end", "event", "binary_at"),
    "time": ("column", "start", "end"),
    "event": ("column",),
    "positive": ("negative",),
}


@dataclass(frozen=True, eq=False)
class ValidationCohort:
    """The rows of ``source`` that have an outcome.

    Attributes
    ----------
    read_count : the number of rows, including those without an outcome.
    notes : sentences on how the table was read. They hold no patient's ID or values.
    """

    source: str
    patients: Patients
    outcome_description: str
    read_count: int
    notes: tuple[str, ...]


def load_validation_cohort(
    model: SavedModel, table: Table, outcome_keys: Mapping[str, Any], confirm: Sequence[str] = ()
) -> ValidationCohort:
    """Parse the outcome and the model's variables.

    Parameters
    ----------
    outcome_keys : the keys of ``OutcomeConfig`` that differ from those of the model's study.
    confirm : the columns, or patterns, that are not checked against the training rows.
    """
    task, config = model.pipeline.task, _resolve_outcome_config(model, outcome_keys)
    parsed = parse_outcome(table, config, task)
    if parsed.outcome.task != task:
        raise InputError(
            f"{table.source}: its outcome is {parsed.outcome.task.name}, and the model's is "
            f"{task.name} ({model.outcome_description}). See selectbench validate --help."
        )
    confirmed = set(table.expand_patterns(confirm, "--confirm"))
    raise_faults(filter_unconfirmed(parsed.faults, confirmed))
    outcome = parsed.outcome
    if labels := model.pipeline.class_labels:
        outcome = match_classes(outcome, labels, table.source)
    elif "positive" not in outcome_keys and model.outcome_config is not None:
        check_outcome_coding(parsed, model.outcome_levels, "Name the event with --positive.")
    if not set(match_column_names(config.columns, confirmed)):
        _check_time_unit(model, parsed, config)
    predictors, notes = align_predictors(parsed.table, model.levels_by_variable)
    confirmed_variables = set(match_column_names(model.levels_by_variable, confirmed))
    notes += check_predictors(
        table.source,
        "name them after --confirm",
        parsed.table,
        predictors,
        model.profile,
        confirmed_variables,
    )
    return ValidationCohort(
        table.source,
        Patients(predictors, outcome, _get_patient_ids(parsed.table)),
        parsed.description,
        len(table),
        (*(note for sheet in table.sheets for note in sheet.notes), *notes),
    )


def _get_patient_ids(table: Table) -> Labels:
    """Return the IDs. A row without one is a patient of its own."""
    ids = table.get_patient_ids() if table.ids is None else table.ids
    return np.array([text or f"\n{index}" for index, text in enumerate(ids)], object)


def _resolve_outcome_config(model: SavedModel, outcome_keys: Mapping[str, Any]) -> OutcomeConfig:
    if model.outcome_config is None and not outcome_keys:
        raise InputError(
            f"the model does not record its outcome's columns ({model.outcome_description}). Name "
            "them with --outcome, or with --time and --event, and the event with --positive."
        )
    void_keys = {key for option in outcome_keys for key in _REPLACED_KEYS.get(option, ())}
    saved_keys = model.outcome_config or {}
    keys = {key: value for key, value in saved_keys.items() if key not in void_keys}
    try:
        return OutcomeConfig.model_validate(keys | dict(outcome_keys))
    except ValidationError as error:
        message = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f"outcome: {message} See selectbench validate --help.") from None


def _check_time_unit(model: SavedModel, parsed: ParsedOutcome, config: OutcomeConfig) -> None:
    follow_up = parsed.outcome.follow_up
    if model.follow_up is not None and follow_up > _MAX_FOLLOW_UP_RATIO * model.follow_up:
        raise InputError(
            f"{parsed.table.source}: follow-up ends at {follow_up:g}, and ended at "
            f"{model.follow_up:g} in training ({model.outcome_description}). Convert the times to "
            f"the model's unit. If they are in it, name {config.columns[0]!r} after --confirm."
        )

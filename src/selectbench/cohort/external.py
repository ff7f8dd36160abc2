"""External cohorts: alignment with the main table, and checks that no patient is in both."""

from dataclasses import replace

import numpy as np
import pandas as pd

from selectbench.cohort.alignment import align_predictors, get_variable_levels
from selectbench.cohort.guards import (
    check_cohort,
    describe_training_range,
    find_implausible_values,
    is_missing_code,
    raise_for_faults,
)
from selectbench.cohort.model import Patients
from selectbench.cohort.outcome_parsing import ParsedOutcome, parse_outcome
from selectbench.cohort.patient_ids import compute_fingerprints, hash_rows
from selectbench.cohort.profile import NumericProfile
from selectbench.cohort.subsampling import sample_rows
from selectbench.cohort.table import Table, read_table
from selectbench.cohort.units import read_cell_units
from selectbench.config.data import DataConfig
from selectbench.errors import InputError, format_list
from selectbench.readers.cells import normalise_level, parse_boolean
from selectbench.tasks import MulticlassOutcome, Outcome


def read_external_tables(data: DataConfig) -> dict[str, Table]:
    """Read the external cohorts that have a ``path``."""
    tables = {}
    for name, config in data.external.items():
        if config.path:
            table = read_table(config.path, data.patient_id, f"external {name!r} DataFrame")
            tables[name] = table.filter_rows(config.where)
    return tables


def align_external_cohort(
    name: str, table: Table, main: Patients, main_parsed: ParsedOutcome, data: DataConfig, seed: int
) -> tuple[Patients, Table, list[str]]:
    """Return the cohort's patients, ``table`` restricted to their rows, and notes."""
    config = data.external.get(name)
    outcome_config = (config and config.outcome) or data.outcome
    assert outcome_config is not None
    main_task = main.outcome.task
    parsed = parse_outcome(table, outcome_config, main_task)
    if parsed.outcome.task != main_task:
        raise InputError(
            f"{table.source}: its outcome is {parsed.outcome.task.name}, and the main table's is "
            f"{main_task.name}. Give the external cohort {name!r} an 'outcome' of that type."
        )
    source = f"external {name!r} ({table.source})"
    if main.outcome.class_labels:
        outcome = match_classes(parsed.outcome, main.outcome.class_labels, source)
        parsed = replace(parsed, outcome=outcome)
    elif config and config.path and not config.outcome:
        advice = f"Give the external cohort {name!r} its own 'outcome'."
        check_outcome_coding(parsed, main_parsed.levels, advice)
    if data.sample.rows:
        parsed = sample_rows(parsed, data.sample.rows, None, seed)
    predictors, notes = align_predictors(parsed.table, get_variable_levels(main.predictors))
    patterns = (*data.confirm, *(config.confirm if config else ()))
    confirmed = set(main_parsed.table.expand_patterns(patterns, "'confirm'"))
    profile = NumericProfile.fit(
        main.predictors, read_cell_units(main_parsed.table, main.predictors)
    )
    override = "list them under this external cohort's 'confirm'"
    notes += check_predictors(source, override, parsed.table, predictors, profile, confirmed)
    patients = Patients(predictors, parsed.outcome, parsed.table.get_patient_ids())
    has_ids = main_parsed.table.ids is not None and table.ids is not None
    if has_ids and not (config and config.own_ids):
        _check_disjoint_ids(name, main, patients)
    else:
        _check_disjoint_rows(name, main, patients, parsed.table)
    return patients, parsed.table, notes


def check_predictors(
    source: str,
    override: str,
    table: Table,
    predictors: pd.DataFrame,
    profile: NumericProfile,
    confirmed: set[str],
) -> list[str]:
    """Reject other units, codings and missing codes. Return a note on other extreme values.

    Rows with extreme values are scored, since leaving them out would bias the validation. In a
    message, ``source`` names the cohort and ``override`` says how to confirm a variable.
    """
    check_cohort(
        source, predictors, read_cell_units(table, predictors), profile, confirmed, override
    )
    masks, faults = find_implausible_values(predictors, profile, confirmed), {}
    for variable, mask in masks.items():
        values = predictors[variable].to_numpy()
        if (is_code := mask & is_missing_code(values)).any():
            faults[variable] = (
                f"is {values[is_code][0]:g} in {table.sheets[0].format_rows(is_code)}, and was "
                f"{describe_training_range(profile, variable)} in training"
            )
    raise_for_faults(
        source, faults, f"List these codes under 'missing'. If they are measurements, {override}."
    )
    if not masks:
        return []
    row_count = np.logical_or.reduce(list(masks.values())).sum()
    return [
        f"{source}: {row_count:,} row(s) have a value far outside the training range of "
        f"{format_list(masks)}. They are scored, within any winsorising limits."
    ]


def match_classes(outcome: Outcome, main_labels: tuple[str, ...], source: str) -> MulticlassOutcome:
    """Recode ``outcome`` to ``main_labels``, by label. The cohort may lack some of the classes."""
    codes = {normalise_level(label): code for code, label in enumerate(main_labels)}
    labels = outcome.class_labels
    if unknown_labels := [label for label in labels if normalise_level(label) not in codes]:
        raise InputError(
            f"{source}: its outcome has the class(es) {format_list(unknown_labels)}, and the "
            f"study's classes are {format_list(main_labels)}. Use the study's labels, or leave "
            "those rows out."
        )
    main_codes = np.array([codes[normalise_level(label)] for label in labels])
    return MulticlassOutcome(main_codes[outcome.y], main_labels)


def check_outcome_coding(parsed: ParsedOutcome, main_levels: tuple[str, ...], advice: str) -> None:
    """Reject unknown levels: ``positive: 1`` has opposite meanings under 0/1 and 1/2 coding."""
    is_boolean = None not in map(parse_boolean, (*main_levels, *parsed.levels))
    is_subset = set(map(normalise_level, parsed.levels)) <= set(map(normalise_level, main_levels))
    if not is_boolean and not is_subset:
        raise InputError(
            f"{parsed.table.source}: its outcome has the values {format_list(parsed.levels)}, and "
            f"the main table's has {format_list(main_levels)}. {advice}"
        )


def _check_disjoint_ids(name: str, main: Patients, external: Patients) -> None:
    ids = pd.Index(external.ids)
    if len(shared_ids := ids[ids.isin(main.ids)].unique()):
        raise InputError(
            f"external {name!r}: {len(shared_ids):,} patient(s) are in the main table too: "
            f"{format_list(shared_ids)}. Remove them from one table. If the tables use the same "
            "IDs for different patients, give the external cohort 'own_ids: true'."
        )


def _check_disjoint_rows(name: str, main: Patients, external: Patients, table: Table) -> None:
    fingerprints = compute_fingerprints(main.predictors, len(external))
    if fingerprints is None:
        return
    if (is_shared := np.isin(hash_rows(external.predictors), fingerprints)).any():
        raise InputError(
            f"external {name!r}: {is_shared.sum():,} patient(s) are in the main table too, with "
            f"the same values: {table.sheets[0].format_rows(is_shared)} of {table.source}. Remove "
            "them from one table."
        )

"""Assembly of a cohort from tables, for a user's data, public cohorts and simulations alike."""

from dataclasses import replace

from selectbench.cohort.column_copies import find_column_copies
from selectbench.cohort.external import align_external_cohort, read_external_tables
from selectbench.cohort.faults import Fault, collect_fault, filter_unconfirmed, raise_faults
from selectbench.cohort.groups import read_groups
from selectbench.cohort.main_table import MainTable, prepare_main_table, resolve_patient_rows
from selectbench.cohort.model import Cohort, LoadReport, Patients
from selectbench.cohort.outcome_parsing import parse_outcome
from selectbench.cohort.raw_dataset import RawDataset, compute_checksums
from selectbench.cohort.stacking import get_stack
from selectbench.cohort.subgroup_columns import read_external_subgroups, read_subgroups
from selectbench.cohort.subsampling import sample_columns
from selectbench.cohort.table import Table
from selectbench.cohort.type_inference import (
    TypedColumns,
)
from selectbench.cohort.units import read_cell_units
from selectbench.cohort.variability_sources import build_variability_sources, check_qualified_ids
from selectbench.config.data import DataConfig
from selectbench.errors import InputError
from selectbench.readers.column_names import match_column_names


def assemble_cohort(dataset: RawDataset, data: DataConfig, seed: int, credit: str = "") -> Cohort:
    """Raise ``InputError`` if the tables are invalid or inconsistent with ``data``."""
    prepared = prepare_main_table(dataset.table, data, seed)
    raise_faults(prepared.faults)
    parsed, typed = prepared.parsed_outcome, prepared.typed_columns
    assert parsed is not None
    assert data.outcome is not None
    outcome_config = data.outcome.model_dump(mode="json", exclude_defaults=True)
    table, missing_codes = parsed.table, prepared.missing_codes
    keep = _resolve_kept_variables(table, data, typed)
    groups = dataset.groups if data.groups is None else None
    groups = groups or read_groups(data.groups, table, dict.fromkeys(typed.predictors.columns))
    predictors = sample_columns(typed, data.sample.columns, groups, keep, seed)
    if copies := find_column_copies(predictors, groups, {*keep, *prepared.confirmed}):
        predictors = predictors.drop(columns=list(copies))
    notes = [*_collect_notes(table), *typed.notes]
    subgroups = read_subgroups(table, data.subgroups, data.outcome.columns)
    main = Patients(predictors, parsed.outcome, prepared.ids, prepared.site, subgroups)

    external_tables = dataset.external | prepared.external_tables | read_external_tables(data)
    flow, unmatched, external = {"main": list(table.flow)}, dict(table.unmatched), {}
    faults: list[Fault] = []
    stack = get_stack(table)
    original_ids = stack.get_original_ids() if stack and stack.has_qualified_ids else None
    if original_ids is not None:  # IDs that repeat between sites cannot identify a shared patient.
        configs = {
            name: config.model_copy(update={"own_ids": True})
            for name, config in data.external.items()
        }
        data = data.model_copy(update={"external": configs})
    for name, external_table in external_tables.items():
        with collect_fault(faults):
            rows = _prepare_external_table(name, external_table, prepared, data)
            patients, used_table, alignment_notes = align_external_cohort(
                name, rows, main, parsed, data, seed
            )
            external[name] = replace(
                patients,
                subgroups=read_external_subgroups(used_table, patients.predictors, subgroups),
            )
            flow[name] = list(used_table.flow)
            unmatched |= used_table.unmatched
            external_notes = (*_collect_notes(used_table), *alignment_notes)
            notes += [note for note in external_notes if note not in notes]
    raise_faults(faults)

    variability, variability_notes = build_variability_sources(
        dataset.variability, main, external, missing_codes
    )
    if original_ids is not None:
        check_qualified_ids(variability, original_ids)
    if (truth := dataset.truth) is not None:
        truth = replace(truth, replicate=truth.replicate[table.sheets[0].positions])
    load_report = LoadReport(
        outcome=parsed.description,
        flow=flow,
        dropped={**typed.dropped, **copies},
        notes=notes + variability_notes,
        checksums=dataset.checksums | compute_checksums(data.files()),
        credit=credit,
        simulated=truth is not None,
    )
    groups = {name: groups[name] for name in predictors.columns if name in groups}
    units = read_cell_units(table, predictors)
    return Cohort(
        main,
        load_report,
        external,
        groups,
        keep,
        variability,
        truth,
        missing_codes,
        unmatched,
        units,
        {table.find_column(name, "'recode'")[1]: cells for name, cells in data.recode.items()},
        None if truth else outcome_config,
        parsed.levels,
    )


def _prepare_external_table(name: str, table: Table, main: MainTable, data: DataConfig) -> Table:
    """Apply the main table's missing codes, ``repeated_rows`` and outcome checks to ``table``."""
    config = data.external.get(name)
    outcome = (config and config.outcome) or data.outcome
    assert outcome is not None
    assert main.parsed_outcome is not None
    if config and config.path:  # Rows of the main table are recoded already.
        table = table.recode_cells(data.recode)
    table = table.with_missing(main.missing_codes)
    variables = match_column_names(main.typed_columns.predictors.columns, table.sheet_by_column)
    unused_columns = table.sheet_by_column.keys() - variables.values()
    table, faults = resolve_patient_rows(table, data, outcome, unused_columns)
    parsed = parse_outcome(table, outcome, main.parsed_outcome.outcome.task)
    raise_faults(filter_unconfirmed(faults + parsed.faults, main.confirmed))
    return table


def _resolve_kept_variables(table: Table, data: DataConfig, typed: TypedColumns) -> tuple[str, ...]:
    for name in match_column_names(data.keep, table.sheet_by_column).values():
        if name in typed.dropped:
            raise InputError(f"keep: {name!r} is not a predictor ({typed.dropped[name]}).")
    names = table.expand_patterns(data.keep, "'keep'")
    return tuple(name for name in names if name not in typed.dropped)


def _collect_notes(table: Table) -> list[str]:
    notes = [note for sheet in table.sheets for note in sheet.notes]
    return notes + [
        f"{source}: left out {len(ids):,} ID(s) that are not in every table."
        for source, ids in table.unmatched.items()
    ]

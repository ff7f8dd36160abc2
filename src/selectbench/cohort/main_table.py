"""Preparation of the main table: its rows, outcome and predictors, and every fault in them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from selectbench.arrays import Labels
from selectbench.cohort.endpoints import find_other_endpoints
from selectbench.cohort.faults import Fault, collect_fault, filter_unconfirmed
from selectbench.cohort.leakage import find_outcome_copies
from selectbench.cohort.missing_codes import find_predictor_code_faults
from selectbench.cohort.non_predictors import get_name_drop_reasons, has_id_name
from selectbench.cohort.outcome_parsing import ParsedOutcome, parse_outcome
from selectbench.cohort.patient_ids import assign_patient_ids, find_undeclared_id_faults
from selectbench.cohort.repeated_rows import resolve_repeated_rows
from selectbench.cohort.site_columns import reconcile_site_columns
from selectbench.cohort.site_comparison import (
    compare_site_outcomes,
    compare_site_predictors,
    find_shared_patient_faults,
)
from selectbench.cohort.stacking import get_stack
from selectbench.cohort.subsampling import sample_rows
from selectbench.cohort.table import Table, extract_labels
from selectbench.cohort.type_inference import (
    TypedColumns,
    check_has_predictors,
    collect_column_types,
    make_factor,
)
from selectbench.config.data import DataConfig, OutcomeConfig
from selectbench.errors import InputError
from selectbench.readers.column_names import match_column_names
from selectbench.readers.drop_reasons import DropReason

_MAX_LISTED_LEAKS = 12


@dataclass(frozen=True, eq=False)
class MainTable:
    """The typed main table, before the alignment of other tables.

    Attributes
    ----------
    parsed_outcome : None if it cannot be parsed. ``faults`` then has the reason.
    external_tables : the rows that an external cohort's ``where`` removed, by cohort name.
    missing_codes : the config's ``missing``, with its patterns expanded to column names.
    confirmed : the config's ``confirm``, with its patterns expanded.
    faults : the reasons to refuse the study, those of the rows and the outcome first.
    """

    parsed_outcome: ParsedOutcome | None
    typed_columns: TypedColumns
    ids: Labels
    site: Labels | None
    external_tables: dict[str, Table]
    missing_codes: dict[str, tuple[str, ...]]
    confirmed: frozenset[str]
    faults: list[Fault]


def prepare_main_table(table: Table, data: DataConfig, seed: int) -> MainTable:
    """Filter the rows, parse the outcome, type the predictors, and check them all."""
    assert data.outcome is not None
    missing_codes = _expand_missing_codes(table, data)
    confirmed = frozenset(table.expand_patterns(data.confirm, "'confirm'"))
    if (
        not data.has_user_tables and data.outcome.column
    ):  # No class of a named cohort means unknown.
        confirmed |= {data.outcome.column}
    for name in data.recode:
        table.find_column(name, "'recode'")
    table = table.recode_cells(data.recode).with_missing(missing_codes).filter_rows(data.where)
    external_tables = {}
    for name, config in data.external.items():
        if not config.path:
            is_external = table.evaluate_conditions(config.where)
            external_tables[name] = table.select_rows(is_external, f"in the external cohort {name}")
            table = table.select_rows(~is_external, f"outside the external cohort {name}")
    names = table.sheet_by_column
    inferred_reasons = get_name_drop_reasons(names)
    for sheet in table.sheets:
        inferred_reasons |= sheet.dropped
    dropped = {
        name: reason
        for name, reason in inferred_reasons.items()
        if name in names and name not in data.types
    } | _get_declared_drop_reasons(table, data)
    table, faults = resolve_patient_rows(table, data, data.outcome, dropped)
    parsed, site = None, None
    with collect_fault(faults):
        parsed = parse_outcome(table, data.outcome)
        if get_stack(table):
            faults += compare_site_outcomes(table, parsed, data.outcome)
        faults += parsed.faults
        if data.sample.rows:
            parsed = sample_rows(parsed, data.sample.rows, _read_sites(parsed.table, data), seed)
        table = parsed.table
    with collect_fault(faults):
        site = _read_sites(table, data)
    typed = _type_predictors(table, data, dropped, confirmed)
    predictors, components = typed.predictors, parsed.components if parsed else {}
    ids, id_notes = assign_patient_ids(table, predictors)
    typed.notes += id_notes
    if predictors.shape[1]:
        leak_faults = _find_leak_faults(table.source, predictors, components, confirmed)
        faults += find_undeclared_id_faults(table, ids, predictors, typed.dropped, components)
        if get_stack(table):
            faults += find_shared_patient_faults(table, predictors, components)
        faults += leak_faults + find_predictor_code_faults(table, predictors)
    faults = filter_unconfirmed(faults + typed.faults, confirmed)
    return MainTable(parsed, typed, ids, site, external_tables, missing_codes, confirmed, faults)


def resolve_patient_rows(
    table: Table, data: DataConfig, outcome: OutcomeConfig, dropped: Collection[str]
) -> tuple[Table, list[Fault]]:
    """Apply ``repeated_rows``. Identifiers and ``dropped`` columns do not distinguish rows."""
    outcome_columns = [table.find_column(name, "the outcome")[1] for name in outcome.columns]
    ignored = {*dropped, *table.id_columns}
    if data.repeated_rows is None and table.ids is not None:
        ignored |= set(filter(has_id_name, table.sheet_by_column))
    ignored -= {*outcome_columns, data.site and data.site.column}
    return resolve_repeated_rows(table, data.repeated_rows, outcome_columns, ignored)


def _type_predictors(
    table: Table, data: DataConfig, dropped: dict[str, DropReason], confirmed: Collection[str]
) -> TypedColumns:
    declared_types = {
        name: column_type
        for pattern, column_type in data.types.items()
        for name in table.expand_patterns([pattern], "'types'")
    }
    names = [name for name in table.sheet_by_column if name not in dropped]
    typed = collect_column_types(table, names, declared_types)
    typed.dropped = dropped | typed.dropped
    if stack := get_stack(table):
        kept_names = {*confirmed, *table.expand_patterns(data.keep, "'keep'")}
        reconcile_site_columns(stack, typed, data.absent_columns, kept_names)
        site_faults, site_notes = compare_site_predictors(stack, typed.predictors, confirmed)
        typed.faults += site_faults
        typed.notes += site_notes
    if not typed.faults:
        with collect_fault(typed.faults):
            check_has_predictors(table.source, typed)
    return typed


def _find_leak_faults(
    source: str,
    predictors: pd.DataFrame,
    components: Mapping[str, np.ndarray],
    confirmed: Collection[str],
) -> list[Fault]:
    copies = find_outcome_copies(predictors, components)
    endpoints = find_other_endpoints(predictors, components)
    evidence_by_kind = {
        "the outcome under another name": {name: f"leaks {copies[name]!r}" for name in copies},
        "other endpoints": {name: endpoints[name] for name in endpoints if name not in copies},
    }
    faults = []
    for kind, evidence in evidence_by_kind.items():
        if names := [name for name in evidence if name not in confirmed]:
            details = "; ".join(f"{name!r} {evidence[name]}" for name in names[:_MAX_LISTED_LEAKS])
            message = (
                f"{source}: {len(names):,} predictor(s) are {kind}: {details}. List them under "
                "'exclude', or under 'confirm' if they are known before the outcome."
            )
            faults.append(Fault(message, proposal={"exclude": names}))
    return faults


def _expand_missing_codes(table: Table, data: DataConfig) -> dict[str, tuple[str, ...]]:
    codes_by_column: dict[str, tuple[str, ...]] = {}
    for pattern, codes in data.missing.items():
        for name in ["*"] if pattern == "*" else table.expand_patterns([pattern], "'missing'"):
            codes_by_column[name] = codes_by_column.get(name, ()) + codes
    return codes_by_column


def _get_declared_drop_reasons(table: Table, data: DataConfig) -> dict[str, DropReason]:
    names, reasons = table.sheet_by_column, {}
    if data.include:
        included = set(table.expand_patterns(data.include, "'include'"))
        reasons = {name: DropReason.NOT_INCLUDED for name in names if name not in included}
    reasons |= dict.fromkeys(table.expand_patterns(data.exclude, "'exclude'"), DropReason.EXCLUDED)
    for config in data.external.values():
        if not config.path:
            filter_columns = match_column_names(config.where, names).values()
            reasons |= dict.fromkeys(filter_columns, DropReason.EXTERNAL_FILTER)
    if data.site:
        reasons[table.find_column(data.site.column, "'site'")[1]] = DropReason.SITE
    reasons |= dict.fromkeys(table.id_columns, DropReason.ID)
    outcome_columns = match_column_names(data.outcome.columns if data.outcome else (), names)
    return reasons | dict.fromkeys(outcome_columns.values(), DropReason.OUTCOME)


def _read_sites(table: Table, data: DataConfig) -> Labels | None:
    if data.site is None:
        stack = get_stack(table)
        return None if stack is None else stack.get_text(stack.label_column)
    sheet, name = table.find_column(data.site.column, "'site'")
    sites = extract_labels(sheet, name, data.site)
    if (is_missing := sites == "").any():
        raise InputError(
            f"{sheet.source}: the site {name!r} is missing in {sheet.format_rows(is_missing)}. "
            f"Fill these cells, or leave the rows out with where: {{{name}: {{not: ''}}}}."
        )
    return np.asarray(make_factor(*pd.factorize(sites)), object)

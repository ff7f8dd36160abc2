"""Reconciliation of the columns of a stack: those that a site lacks, or spells differently."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, iter_column_blocks
from selectbench.cohort.faults import Fault
from selectbench.cohort.stacking import StackedSheet
from selectbench.cohort.type_inference import TypedColumns, get_cell_unit, make_factor
from selectbench.cohort.units import find_other_unit_columns
from selectbench.errors import format_list
from selectbench.readers.cells import parse_boolean
from selectbench.readers.drop_reasons import DropReason

_MIN_EMPTY_ROWS = 5
_MAX_CHANCE = 1e-3
_MIN_MEASURED_VALUES = 6
_MAX_SAMPLE_ROWS = 50


def reconcile_site_columns(
    sheet: StackedSheet, typed: TypedColumns, rule: str | None, kept_names: Collection[str]
) -> None:
    """Update ``typed``. ``rule`` is the config's ``absent_columns``.

    A variable that is constant within each site is dropped, unless it is in ``kept_names``.
    """
    typed.faults += _find_cell_unit_faults(sheet, typed)
    _merge_boolean_spellings(typed)
    names, labels = typed.predictors.columns, list(sheet.parts)
    is_absent, is_constant = _summarise_by_site(sheet, typed.predictors)
    is_site_marker = is_constant & ~names.isin(kept_names)
    is_absent &= ~is_site_marker
    absent_by_site = {
        label: names[mask].tolist()
        for label, mask in zip(labels, is_absent, strict=True)
        if mask.any()
    }
    dropped = dict.fromkeys(names[is_site_marker], DropReason.CONSTANT_PER_SITE)
    if rule == "drop":
        dropped |= dict.fromkeys(names[is_absent.any(axis=0)], DropReason.ABSENT_AT_SITE)
    elif rule == "impute":
        typed.notes += [
            f"Site {label!r} lacks {format_list(absent)}. The values are imputed from each split's "
            "training rows."
            for label, absent in absent_by_site.items()
        ]
    elif absent_by_site:
        typed.faults.append(_make_absence_fault(sheet, absent_by_site))
    if dropped:
        typed.dropped |= dropped
        typed.predictors = typed.predictors.drop(columns=list(dropped))


def _summarise_by_site(sheet: StackedSheet, predictors: pd.DataFrame) -> tuple[Bools, Bools]:
    """Mark the absent variables, with the shape (sites, variables), and the site-constant ones.

    A column that a site has is absent if it is empty there, and chance cannot explain that.
    """
    names, indices = predictors.columns, sheet.part_indices
    is_absent = np.zeros((len(sheet.parts), len(names)), bool)
    sites, sizes = np.unique(indices, return_counts=True)
    is_constant = np.full(len(names), len(sites) > 1)
    for block in iter_column_blocks(predictors.shape):
        frame = predictors.iloc[:, block]
        codes = {
            name: column.cat.codes.where(column.notna())
            for name, column in frame.select_dtypes("category").items()
        }
        groups = pd.DataFrame(frame.assign(**codes).to_numpy(float)).groupby(indices)
        counts = groups.count().to_numpy()
        is_constant[block] &= ~(groups.max() > groups.min()).to_numpy().any(axis=0)
        missing_rates = 1 - counts.sum(axis=0) / np.maximum(sizes @ (counts > 0), 1)
        is_improbable = missing_rates ** sizes[:, None] < _MAX_CHANCE
        is_absent[sites, block] = (
            (counts == 0) & is_improbable & (sizes >= _MIN_EMPTY_ROWS)[:, None]
        )
    parts = list(sheet.parts.values())
    for index in sites:
        is_absent[index] |= ~names.isin(parts[index].sheet_by_column)
    return is_absent, is_constant


def _make_absence_fault(sheet: StackedSheet, absent_by_site: dict[str, list[str]]) -> Fault:
    details, unit_hints = [], {}
    for label, absent in list(absent_by_site.items())[:8]:
        part = sheet.parts[label]
        details.append(f"{label!r} ({part.source}) lacks {format_list(absent)}")
        for name, column in find_other_unit_columns(absent, part.sheet_by_column).items():
            unit_hints[frozenset((name, column))] = (
                f" {column!r} states another unit than {name!r}."
            )
    message = (
        f"{len(absent_by_site):,} site(s) lack a variable, or have no value of it: "
        f"{'; '.join(details)}.{''.join(list(unit_hints.values())[:8])} If it has another name "
        "there, give that table 'rename'. Otherwise set absent_columns: drop (leave such "
        "variables out) or impute (treat them as missing at those sites)."
    )
    return Fault(message, proposal={} if unit_hints else {"absent_columns": "drop"})


def _merge_boolean_spellings(typed: TypedColumns) -> None:
    """Merge the levels of a factor that is yes/no at one site and 1/0 or TRUE/FALSE at another."""
    merged_names = []
    for name, column in typed.predictors.select_dtypes("category").items():
        levels = column.cat.categories
        booleans = list(map(parse_boolean, levels))
        if len(levels) > 2 and None not in booleans and not any(":" in level for level in levels):
            texts = ["yes" if boolean else "no" for boolean in booleans]
            typed.predictors[name] = make_factor(column.cat.codes.to_numpy(np.intp), texts)
            merged_names.append(name)
    if merged_names:
        typed.notes.append(f"Merged the spellings of yes and no in {format_list(merged_names)}.")


def _find_cell_unit_faults(sheet: StackedSheet, typed: TypedColumns) -> list[Fault]:
    """Find the measurements that did not parse as numbers because the sites' units differ."""
    names = [name for name, reason in typed.dropped.items() if reason == DropReason.TOO_MANY_LEVELS]
    faults, indices = [], sheet.part_indices
    for name in [*names, *typed.predictors.select_dtypes("category")]:
        site_by_unit: dict[str, str] = {}
        for index, label in enumerate(sheet.parts):
            rows = np.flatnonzero(indices == index)[:_MAX_SAMPLE_ROWS]
            if unit := _get_common_unit(sheet.take(rows).factorise(name)[1]):
                site_by_unit.setdefault(unit, label)
        if len(site_by_unit) > 1:
            details = ", and ".join(
                f"in {unit!r} at {site!r}" for unit, site in site_by_unit.items()
            )
            faults.append(Fault(f"{name!r} is {details}. Convert it to one unit, or exclude it."))
    return faults


def _get_common_unit(texts: Sequence[str]) -> str | None:
    units = set(map(get_cell_unit, texts))
    return units.pop() if len(units) == 1 and len(texts) >= _MIN_MEASURED_VALUES else None

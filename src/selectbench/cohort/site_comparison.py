"""Checks that the sites of a stack use the same units and codes, and have different patients.

Each site is compared with the largest one.
"""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, Floats, Ints
from selectbench.cohort.faults import Fault
from selectbench.cohort.guards import find_range_faults
from selectbench.cohort.non_predictors import get_radiomics_families
from selectbench.cohort.outcome_classes import factorise_classes
from selectbench.cohort.outcome_parsing import ParsedOutcome
from selectbench.cohort.patient_ids import compute_fingerprints, has_outcome_clusters
from selectbench.cohort.profile import NumericProfile
from selectbench.cohort.stacking import StackedSheet, get_stack
from selectbench.cohort.table import Table
from selectbench.config.data import OutcomeConfig
from selectbench.errors import format_list
from selectbench.readers.cells import parse_boolean

_MAX_CHANCE = 1e-3
_MIN_SPREAD_RATIO = 1.5
_MIN_OUTCOME_RATIO = 6  # Days to weeks, at 7, is the smallest conversion of a time.
_MIN_OUTCOME_ROWS = 10
_MIN_ASSAY_VARIABLES = 100
_MIN_BATCH_VARIABLES = 10


def compare_site_predictors(
    sheet: StackedSheet, predictors: pd.DataFrame, confirmed: Collection[str]
) -> tuple[list[Fault], list[str]]:
    """Return the faults of variables with another unit or coding, and notes on batch effects."""
    predictors = predictors.loc[:, ~predictors.columns.isin(confirmed)]
    numeric, factors = predictors.select_dtypes(float), predictors.select_dtypes("category")
    differences: dict[str, str] = {}
    profile, notes = None, []
    is_signed = (numeric.min() < 0).to_numpy()
    for label, rows, reference, reference_rows in _iter_site_pairs(sheet):
        profile = profile or NumericProfile.fit(numeric[reference_rows], {})
        found = _find_other_units(numeric[rows], profile, reference)
        if batch_names := _find_batch_effects(found, profile, is_signed):
            notes.append(
                f"{len(batch_names):,} variable(s) have another scale at {label!r} than at "
                f"{reference!r}, like a batch effect: {format_list(sorted(batch_names), 5)}."
            )
        for name, column in factors.items():
            codes, levels = column.cat.codes.to_numpy(np.intp), column.cat.categories
            if text := _compare_levels(codes, levels, rows, reference_rows, len(sheet.parts)):
                found[str(name)] = f"{text} at {reference!r}"
        for name in found:
            if name not in batch_names:
                differences.setdefault(
                    name, f"{_describe_site(sheet, label)}: {name!r} {found[name]}"
                )
    advice = (
        "Convert it, or give that table 'recode', or exclude it. If the difference is real, list "
        "the column under 'confirm'."
    )
    return [Fault(f"{text}. {advice}", (name,)) for name, text in differences.items()], notes


def compare_site_outcomes(
    table: Table, parsed: ParsedOutcome, config: OutcomeConfig
) -> list[Fault]:
    """Find sites with no outcome, or with another coding or unit. ``table`` has every row."""
    before, sheet = get_stack(table), get_stack(parsed.table)
    assert before is not None
    assert sheet is not None
    labels = list(sheet.parts)
    faults = [
        Fault(
            f"{_describe_site(sheet, labels[index])}: no row has an outcome in "
            f"{format_list(config.columns)}. Give that table 'rename', or remove it from 'stack'."
        )
        for index in np.setdiff1d(before.part_indices, sheet.part_indices)
    ]
    columns = tuple(parsed.table.find_column(name, "the outcome")[1] for name in config.columns)
    class_column, codes, levels = columns[-1], np.empty(0, np.intp), pd.Index([])
    if parsed.levels:
        codes, texts = factorise_classes(sheet, class_column, parsed.levels)
        codes, levels = _merge_equal_booleans(codes, texts)
    for label, rows, reference, reference_rows in _iter_site_pairs(sheet):
        prefix = _describe_site(sheet, label)
        if parsed.levels and (text := _compare_levels(codes, levels, rows, reference_rows, 1)):
            message = (
                f"{prefix}: the outcome {class_column!r} {text} at {reference!r}. Give that table "
                "'recode', or list the column under 'confirm' if the codes mean the same."
            )
            faults.append(Fault(message, (class_column,), blocks_proposals=True))
        for name, values in parsed.components.items():
            if text := _compare_magnitudes(values, rows, reference_rows):
                message = (
                    f"{prefix}: {name!r} {text} at {reference!r}, like another unit. Convert it, "
                    "or list the column under 'confirm' if the difference is real."
                )
                faults.append(Fault(message, columns))
    return faults


def find_shared_patient_faults(
    table: Table, predictors: pd.DataFrame, components: Mapping[str, Floats]
) -> list[Fault]:
    """Find patients at several sites: by identical rows, or by IDs that share their outcome."""
    sheet = get_stack(table)
    assert sheet is not None
    fingerprints = compute_fingerprints(predictors, len(predictors))
    if fingerprints is not None:
        _, first_rows, inverse = np.unique(fingerprints, return_index=True, return_inverse=True)
        if (is_shared := sheet.part_indices[first_rows[inverse]] != sheet.part_indices).any():
            message = (
                f"stack: {is_shared.sum():,} row(s) have the same values as a row of an earlier "
                f"table: {sheet.format_rows(is_shared)}. Keep each patient at one site."
            )
            return [Fault(message)]
    if not sheet.has_qualified_ids or not components:
        return []
    is_first = ~pd.Index(table.get_patient_ids()).duplicated()
    outcomes = pd.DataFrame(dict(components))[is_first].groupby(list(components)).ngroup()
    codes = pd.factorize(sheet.get_original_ids()[is_first])[0]
    if not has_outcome_clusters(codes, outcomes.to_numpy()):
        return []
    message = (
        f"stack: {(np.bincount(codes) > 1).sum():,} ID(s) are in several tables and share their "
        "outcome, so they seem to be the same patients. Join such tables under 'path', or give "
        "repeated readings to 'variability'. If they are different patients, list "
        f"{table.id_columns[0]!r} under 'confirm'."
    )
    return [Fault(message, table.id_columns)]


def _iter_site_pairs(sheet: StackedSheet) -> Iterator[tuple[str, Bools, str, Bools]]:
    """Yield the label and row mask of each site but the largest, and those of the largest."""
    labels, indices = list(sheet.parts), sheet.part_indices
    largest = int(np.bincount(indices).argmax())
    for index in np.setdiff1d(indices, [largest]):
        yield labels[index], indices == index, labels[largest], indices == largest


def _describe_site(sheet: StackedSheet, label: str) -> str:
    return f"site {label!r} ({sheet.parts[label].source})"


def _find_other_units(
    numeric: pd.DataFrame, profile: NumericProfile, reference: str
) -> dict[str, str]:
    """Omit shifts that leave the spread as it is. They are site effects, which a study models."""
    faults = find_range_faults(numeric, profile, f"at {reference!r}")
    indices = pd.Index(profile.variable).get_indexer(pd.Index(list(faults)))
    lower, upper = numeric[list(faults)].quantile([0.25, 0.75]).to_numpy()
    spread, expected = upper - lower, profile.spread[indices]
    is_shift = (spread < expected * _MIN_SPREAD_RATIO) & (expected < spread * _MIN_SPREAD_RATIO)
    is_shift &= np.isnan(profile.min_code[indices])
    return {
        name: faults[name] for name, shifted in zip(faults, is_shift, strict=True) if not shifted
    }


def _find_batch_effects(
    names: Collection[str], profile: NumericProfile, is_signed: Bools
) -> set[str]:
    """Return those of ``names`` that are assay features, whose scale depends on the instrument.

    In a wide table, these are the variables that are negative at any site, or all if many differ.
    """
    batch_names = set(get_radiomics_families(names))
    if len(profile.variable) >= _MIN_ASSAY_VARIABLES:
        is_assay = is_signed | (len(names) >= _MIN_BATCH_VARIABLES)
        batch_names |= set(names) & set(profile.variable[is_assay & np.isnan(profile.min_code)])
    return batch_names


def _merge_equal_booleans(codes: Ints, texts: list[str]) -> tuple[Ints, pd.Index]:
    """Give yes and 1 one code, because they are the same outcome."""
    first_texts: dict[object, str] = {}
    keys = [text if parse_boolean(text) is None else parse_boolean(text) for text in texts]
    merged = [first_texts.setdefault(key, text) for key, text in zip(keys, texts, strict=True)]
    merged_codes, levels = pd.factorize(pd.Index(merged))
    return np.append(merged_codes, -1)[codes], pd.Index(levels)


def _compare_levels(
    codes: Ints, levels: pd.Index, rows: Bools, reference_rows: Bools, test_count: int
) -> str | None:
    """Describe both sets of levels if each site has a level that the other lacks beyond chance."""
    counts = np.array(
        [
            np.bincount(codes[mask] + 1, minlength=len(levels) + 1)[1:]
            for mask in (rows, reference_rows)
        ]
    )
    sizes = counts.sum(axis=1, keepdims=True)
    # The chance that all rows of a level fall at one of the two sites, at most.
    chances = (sizes / max(sizes.sum(), 1)) ** counts
    chances = np.minimum(chances, (1 - counts / max(sizes.sum(), 1)) ** sizes[::-1])
    is_exclusive = (counts[::-1] == 0) & (chances * len(levels) * test_count < _MAX_CHANCE)
    if not is_exclusive.any(axis=1).all():
        return None
    here, there = (format_list(levels[row > 0]) for row in counts)
    return f"has the values {here} here, and {there}"


def _compare_magnitudes(values: Floats, rows: Bools, reference_rows: Bools) -> str | None:
    """Compare the upper quartiles of a time or a continuous outcome."""
    if np.isin(values, (0, 1)).all() or rows.sum() < _MIN_OUTCOME_ROWS:
        return None
    here, there = (np.quantile(np.abs(values[mask]), 0.75) for mask in (rows, reference_rows))
    if max(here, there) < _MIN_OUTCOME_RATIO * min(here, there) or not min(here, there):
        return None
    return f"has an upper quartile of {here:.4g} here, and of {there:.4g}"

"""Variability sources: comparisons of sites, repeated readings, and values per variable."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from selectbench.cohort.alignment import align_predictors, get_variable_levels
from selectbench.cohort.model import Patients, VariabilitySource
from selectbench.cohort.raw_dataset import VariabilityInput
from selectbench.cohort.table import Table
from selectbench.errors import InputError, format_list
from selectbench.readers.numbers import parse_numeric_column

_MIN_REPEATED_PATIENTS = 3


def build_variability_sources(
    inputs: Mapping[str, VariabilityInput],
    main: Patients,
    external: Mapping[str, Patients],
    missing_codes: Mapping[str, tuple[str, ...]],
) -> tuple[tuple[VariabilitySource, ...], list[str]]:
    """Validate ``inputs`` against the cohort. Return the sources, and notes on their coverage."""
    levels = get_variable_levels(main.predictors)
    variables = [name for name in levels if levels[name] is None]
    external_ids = [patient_id for patients in external.values() for patient_id in patients.ids]
    sources, notes = [], []
    for name, spec in inputs.items():
        if spec.measure == "cv" and (spec.table is None or spec.has_repeats):
            _check_not_centred(name, main.predictors[variables])
        if spec.table is None:
            if main.site is None:
                raise InputError(f"variability {name!r} compares sites, so the study needs 'site'.")
            if len(set(main.site)) > 1:
                sources.append(VariabilitySource(name, spec.measure))
            else:
                notes.append(f"Variability {name!r} is left out: there is one site only.")
            continue
        if spec.has_repeats:
            table = spec.table.with_missing(missing_codes)
            source, source_notes = _parse_repeats(name, spec, table, variables)
            source = _exclude_external_patients(source, main.ids, external_ids)
            if source.outside:
                source_notes.append(
                    f"Variability {name!r}: {len(source.outside):,} patient(s) have an ID that is "
                    "not in the study, so their readings inform every fold."
                )
        else:
            source, source_notes = _parse_values(name, spec, spec.table, variables)
        sources.append(source)
        notes += source_notes
    return tuple(sources), notes


def check_qualified_ids(
    sources: Sequence[VariabilitySource], original_ids: Collection[str]
) -> None:
    """Reject readings whose IDs lack their site. They would inform every fold."""
    for source in sources:
        if ambiguous_ids := sorted(source.outside.intersection(original_ids)):
            raise InputError(
                f"variability {source.name!r}: the study's IDs repeat between sites, so the IDs "
                f"{format_list(ambiguous_ids, 3)} are ambiguous. Write each as site/ID."
            )


def _check_not_centred(name: str, predictors: pd.DataFrame) -> None:
    """Reject centred variables, because the coefficient of variation divides by the mean."""
    if (predictors.mean().abs() < 1e-3 * predictors.std()).mean() > 0.5:
        raise InputError(
            f"variability {name!r}: most variables are centred on 0, so they have no coefficient "
            "of variation. Give their raw values, or use the measure 'is' or 'icc'."
        )


def _parse_repeats(
    name: str, spec: VariabilityInput, table: Table, variables: Sequence[str]
) -> tuple[VariabilitySource, list[str]]:
    """Keep the patients with the modal number of readings, and sort each one's readings."""
    if table.ids is None:
        raise InputError(
            f"{table.source}: repeated readings are paired by patient. Give the study, or this "
            "table, an 'id'."
        )
    columns = _match_variables(name, variables, table.sheet_by_column, table.source)
    readings, _ = align_predictors(table, dict.fromkeys(columns.values()))
    ids = table.get_patient_ids()
    readings.columns, readings.index = pd.Index(columns), pd.Index(ids)
    counts = pd.Series(ids).map(Counter(ids)).to_numpy()
    if not (counts > 1).any():
        raise InputError(f"{table.source}: no patient has more than one row, so none is repeated.")
    modal_count = int(pd.Series(counts[(counts > 1) & ~readings.index.duplicated()]).mode().min())
    order = np.arange(len(ids))
    if spec.column:
        sheet, column = table.find_column(spec.column, "'reading'")
        order = pd.factorize(sheet.get_text(column), sort=True)[0]
        if pd.MultiIndex.from_arrays([ids, order]).has_duplicates:
            raise InputError(f"{table.source}: a patient has the same {column!r} in two rows.")
    rows = np.lexsort((order, pd.factorize(ids)[0]))
    readings = readings.take(rows[counts[rows] == modal_count])
    patient_count, dropped_count = (
        len(readings) // modal_count,
        len(set(ids[counts != modal_count])),
    )
    if patient_count < _MIN_REPEATED_PATIENTS:
        raise InputError(
            f"{table.source}: fewer than {_MIN_REPEATED_PATIENTS} patients have {modal_count} "
            "readings each."
        )
    note = f"Variability {name!r}: {modal_count} readings of each of {patient_count:,} patients"
    note += f"; left out {dropped_count:,} with another number." if dropped_count else "."
    source = VariabilitySource(name, spec.measure, repeats=readings)
    return source, [note, *_describe_coverage(name, len(columns), len(variables))]


def _exclude_external_patients(
    source: VariabilitySource, main_ids: Collection[str], external_ids: Collection[str]
) -> VariabilitySource:
    """Drop the readings of external patients, and set ``outside`` to the IDs in no table."""
    assert source.repeats is not None
    index = source.repeats.index
    repeats = source.repeats[index.isin(main_ids) | ~index.isin(external_ids)]
    outside = frozenset(repeats.index[~repeats.index.isin(main_ids)])
    return replace(source, repeats=repeats, outside=outside)


def _parse_values(
    name: str, spec: VariabilityInput, table: Table, variables: Sequence[str]
) -> tuple[VariabilitySource, list[str]]:
    """Parse a table with a row per variable, whose first column holds the variable names."""
    name_column, *value_columns = table.sheet_by_column
    if spec.column is None and len(value_columns) != 1:
        raise InputError(
            f"{table.source}: variability {name!r} needs 'column', one of "
            f"{format_list(value_columns)}."
        )
    sheet, column = table.find_column(spec.column or value_columns[0], "'column'")
    values = pd.Series(parse_numeric_column(sheet, column), sheet.get_text(name_column)).dropna()
    if values.index.has_duplicates:
        duplicates = values.index[values.index.duplicated()]
        raise InputError(
            f"{table.source}: it lists {format_list(duplicates)} twice. Keep one row for each."
        )
    is_icc = spec.measure == "icc"
    if (is_invalid := values > 1 + 1e-9 if is_icc else values < 0).any():
        raise InputError(
            f"{table.source}: {column!r} is {'above 1' if is_icc else 'negative'} for "
            f"{format_list(values.index[is_invalid])}. Correct it, or choose another 'measure'."
        )
    matches = _match_variables(name, variables, values.index.tolist(), table.source)
    values = pd.Series(values[list(matches.values())].to_numpy(), list(matches))
    source = VariabilitySource(name, spec.measure, (1 - values).clip(0, 1) if is_icc else values)
    return source, _describe_coverage(name, len(values), len(variables))


def _match_variables(
    name: str, variables: Sequence[str], candidates: Collection[str], source: str
) -> dict[str, str]:
    """Map variables to ``candidates``: exactly, or else ignoring case and punctuation."""

    def normalise(text: str) -> str:
        return re.sub(r"(?<=\d)[\W_]0(?=[\W_]mm)|[\W_]", "", text).casefold()

    available = set(candidates)
    counts = Counter(map(normalise, candidates)) + Counter(map(normalise, variables))
    by_key = {key: text for text in candidates if counts[key := normalise(text)] == 2}
    matches = {
        variable: variable if variable in available else by_key.get(normalise(variable))
        for variable in variables
    }
    if not any(matches.values()):
        raise InputError(
            f"{source}: variability {name!r} has none of the study's numeric variables, such as "
            f"{format_list(variables[:3])}. Give them the same names."
        )
    return {variable: match for variable, match in matches.items() if match is not None}


def _describe_coverage(name: str, covered_count: int, variable_count: int) -> list[str]:
    if covered_count == variable_count:
        return []
    return [
        f"Variability {name!r} covers {covered_count:,} of {variable_count:,} numeric variables. "
        "The others count as stable."
    ]

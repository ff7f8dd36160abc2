"""Type inference: each column becomes numeric or a factor, or is dropped with a reason."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa

from selectbench.arrays import Bools, Floats, iter_column_blocks
from selectbench.cohort.faults import Fault, collect_fault, raise_faults
from selectbench.cohort.non_predictors import get_numeric_drop_reasons, get_text_drop_reason
from selectbench.cohort.table import Table
from selectbench.errors import InputError, format_list
from selectbench.readers.cells import normalise_level
from selectbench.readers.drop_reasons import DropReason
from selectbench.readers.numbers import check_finite, check_numeric, parse_numbers
from selectbench.readers.sheet import BLOCK_CELLS, Sheet

MAX_DECLARED_LEVELS = 1000
_MAX_NUMERIC_CODES = 10
_COMPLEX_NUMBER = re.compile(r"\(?[-+]?[\d.]+(e[-+]?\d+)? ?[-+] ?[\d.]+(e[-+]?\d+)?[ij]\)?")
_RANGE = re.compile(r"[^\d]{0,2}\d[\d.,]* ?(-|\N{EN DASH}|to) ?[^\d]{0,2}\d[\d.,]*[^\d]*")
_OPEN_RANGE = re.compile(r"[>≥]=? ?\d+|\d+ or more")
_MEASUREMENT = re.compile(r"[<>≤≥~]=? ?-?[\d.,]+.*|-?[\d.,]+ ?(%|[^\W\d]{2}.*)|-?[\d.,]+ \S.*")
_NUMBER_WITH_UNIT = re.compile(r"([$€£]?) ?(-?\d[\d.,]*)( ?[%€]| [^\W\d][^\s\d]*|)")


@dataclass
class TypedColumns:
    """The typed predictors, the reason for each dropped column, and notes on conversions."""

    predictors: pd.DataFrame = field(default_factory=pd.DataFrame)
    dropped: dict[str, DropReason] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)


def infer_column_types(
    table: Table, names: Sequence[str], declared_types: Mapping[str, str]
) -> TypedColumns:
    """Type the columns ``names``. One in ``declared_types`` is dropped only if it is constant."""
    typed = collect_column_types(table, names, declared_types)
    raise_faults(typed.faults)
    return typed


def collect_column_types(
    table: Table, names: Sequence[str], declared_types: Mapping[str, str]
) -> TypedColumns:
    """As ``infer_column_types``, but omit each invalid column and add its error to ``faults``."""
    typed, frames, requested_names = TypedColumns(), [], set(names)
    for sheet in table.sheets:
        sheet_names = [name for name in sheet.columns if name in requested_names]
        frames += _convert_sheet(sheet, sheet_names, declared_types, typed)
    typed_names = {name for frame in frames for name in frame.columns.tolist()}
    kept_names = [name for name in names if name in typed_names]
    typed.predictors = concatenate_columns(frames, kept_names)
    return typed


def concatenate_columns(frames: list[pd.DataFrame], names: list[str]) -> pd.DataFrame:
    """Return the columns ``names`` of ``frames``, in that order, with no copy where possible."""
    frames = [frame for frame in frames if frame.shape[1]] or frames
    combined = frames[0] if len(frames) == 1 else pd.concat(frames, axis=1, copy=False)
    return combined if combined.columns.tolist() == names else combined[names]


def iter_numeric_blocks(predictors: pd.DataFrame) -> Iterator[tuple[pd.Index, Floats]]:
    """Yield the names and values of the numeric columns, in blocks of bounded size."""
    indices = np.flatnonzero(predictors.dtypes.to_numpy() == np.dtype(float))
    for block in iter_column_blocks((len(predictors), len(indices)), BLOCK_CELLS):
        yield predictors.columns[indices[block]], predictors.iloc[:, indices[block]].to_numpy(float)


def _convert_sheet(
    sheet: Sheet, names: list[str], declared_types: Mapping[str, str], typed: TypedColumns
) -> list[pd.DataFrame]:
    """Return the numeric columns and the factors. Add drop reasons and notes to ``typed``."""
    types = dict.fromkeys(sheet.factors, "categorical") | dict(declared_types)
    factor_names = [name for name in names if types.get(name) == "categorical"]
    names = [name for name in names if types.get(name) != "categorical"]
    values, is_text = parse_numbers(sheet, names)
    is_numeric = np.asarray(~is_text.any(axis=0))
    for index in np.flatnonzero(~is_numeric):
        name, is_text_cell = names[index], is_text[:, index]
        if (unitless := parse_with_unit(sheet, name)) is not None:
            values[:, index], is_numeric[index] = unitless, True
            typed.notes.append(
                f"Read {name!r} as numbers, without the unit that all its cells have."
            )
            continue
        with collect_fault(typed.faults):
            if name in declared_types:
                check_numeric(sheet, name, is_text_cell)
            if fault := _find_measurement_fault(sheet, name, is_text_cell):
                typed.faults.append(fault)
            elif reason := get_text_drop_reason(sheet, name, bool(is_text_cell.mean() > 0.5)):
                typed.dropped[name] = reason
            else:
                _check_mixed_column(sheet, name, values[:, index], is_text_cell)
                factor_names.append(name)
    values[:, ~is_numeric] = np.nan
    with collect_fault(typed.faults):
        check_finite(sheet, names, values)
    for index in np.flatnonzero(np.fmax(np.fmax.reduce(values), -np.fmin.reduce(values)) > 1e100):
        values[:, index], is_numeric[index] = np.nan, False
    typed.dropped |= get_numeric_drop_reasons(names, values, is_numeric, declared_types)
    is_kept = is_numeric & ~pd.Index(names).isin(typed.dropped)
    numbers = pd.DataFrame(values, columns=pd.Index(names, dtype=object), copy=False)
    factors = _convert_factors(sheet, factor_names, typed)
    return [numbers if is_kept.all() else numbers.loc[:, is_kept], factors]


def _convert_factors(sheet: Sheet, names: list[str], typed: TypedColumns) -> pd.DataFrame:
    factors, merged_names = {}, []
    for name in names:
        codes, texts = sheet.factorise(name)
        if len(texts) > MAX_DECLARED_LEVELS:
            message = (
                f"{sheet.source}: the factor {name!r} has {len(texts):,} levels, and the limit is "
                f"{MAX_DECLARED_LEVELS:,}. Merge its levels, or exclude it."
            )
            typed.faults.append(Fault(message, proposal={"exclude": [name]}))
            continue
        factor = make_factor(codes, texts)
        level_count = len(factor.categories)
        if level_count < 2:
            typed.dropped[name] = DropReason.CONSTANT if level_count else DropReason.EMPTY
            continue
        factors[name] = factor
        if len(texts) > level_count:
            merged_names.append(name)
    if merged_names:
        typed.notes.append(
            f"Merged levels that differ only in case or spacing: {format_list(merged_names)}."
        )
    return pd.DataFrame(factors, index=pd.RangeIndex(len(sheet)))


def make_factor(
    codes: np.ndarray, texts: Sequence[str], known_levels: Iterable[str] = ()
) -> pd.Categorical:
    """Return ``texts[codes]`` as a factor in which the spellings of each level are merged.

    A level has its spelling in ``known_levels``, or else its most frequent one.
    """
    counts = np.bincount(codes + 1, minlength=len(texts) + 1)[1:]
    spellings = {normalise_level(level): level for level in known_levels}
    for _, text in sorted(zip(-counts, texts, strict=True)):
        spellings.setdefault(normalise_level(text), " ".join(text.split()))
    levels = pd.Index(sorted(spellings.values()), dtype=object)
    level_indices = levels.get_indexer(
        pd.Index([spellings[normalise_level(text)] for text in texts], dtype=object)
    )
    return pd.Categorical.from_codes(np.append(level_indices, -1)[codes], levels)


def parse_with_unit(sheet: Sheet, name: str) -> Floats | None:
    """Parse a column of numbers that all have one unit, such as ``12%``, or else return None."""
    sample = sheet.take(np.arange(len(sheet))[:1000]).get_text(name)
    if not any(map(_NUMBER_WITH_UNIT.fullmatch, sample)):
        return None
    codes, texts = sheet.factorise(name)
    parts = [match.groups() for text in texts if (match := _NUMBER_WITH_UNIT.fullmatch(text))]
    units = {(prefix + suffix).strip() for prefix, _, suffix in parts}
    if len(parts) < len(texts) or len(units) != 1:
        return None
    cells = pa.array([*(number for _, number, _ in parts), ""]).take(codes % (len(parts) + 1))
    unitless_sheet = Sheet(sheet.source, {name: cells}, np.arange(len(codes)), sheet.decimal)
    values, is_text = parse_numbers(unitless_sheet, [name])
    return None if is_text.any() else values[:, 0]


def _find_measurement_fault(sheet: Sheet, name: str, is_text: Bools) -> Fault | None:
    """Find complex numbers, or numbers with a unit among which some cells have another form."""
    sample = sheet.take(np.flatnonzero(is_text)[:1000]).get_text(name)
    texts = [text for text in dict.fromkeys(sample) if len(text) < 100]
    prefix = f"{sheet.source}: column {name!r} must hold numbers, but has"
    if sum(map(bool, map(_COMPLEX_NUMBER.fullmatch, texts))) > len(texts) / 2:
        return Fault(
            f"{prefix} complex numbers: {sheet.format_cells(name, is_text)}. Save their real "
            "parts, or exclude the column."
        )
    units = Counter(filter(None, map(get_cell_unit, texts)))
    if max(units.values(), default=0) <= max(_MAX_NUMERIC_CODES, len(texts) / 2):
        return None
    unit = units.most_common(1)[0][0]
    codes, distinct = sheet.factorise(name)
    is_odd = np.array([*(get_cell_unit(text) != unit for text in distinct), False])
    if not is_odd.any():
        return None
    # A top-coded value, such as "90+ years", is proposed as its bound.
    bounds = {text: re.sub(r"[+<>≤≥=]", "", text).strip() for text in compress(distinct, is_odd)}
    bounds = {text: bound for text, bound in bounds.items() if get_cell_unit(bound) == unit}
    message = (
        f"{prefix} {sheet.format_cells(name, is_odd[codes])}, unlike its other cells in {unit!r}. "
        "Replace them under 'recode', or list the text under 'missing', or exclude the column."
    )
    return Fault(message, proposal={"recode": {name: bounds}} if bounds else {})


def get_cell_unit(text: str) -> str | None:
    match = _NUMBER_WITH_UNIT.fullmatch(text)
    return (match[1] + match[3]).strip() if match else None


def _check_mixed_column(sheet: Sheet, name: str, values: Floats, is_text: Bools) -> None:
    """Reject a mix of numbers and text, unless the numbers are a few codes, as in 1, 2, X."""
    numbers = values[~np.isnan(values)]
    if not len(numbers):
        return
    distinct, texts = np.unique(numbers), set(sheet.get_text(name)[is_text])
    has_few_numbers = len(distinct) <= _MAX_NUMERIC_CODES
    are_codes = len(distinct) <= len(numbers) / 2 and (distinct % 1 == 0).all()
    is_mostly_text = len(numbers) < is_text.sum()
    are_bins = any(map(_RANGE.fullmatch, texts)) or all(map(_OPEN_RANGE.fullmatch, texts))
    if has_few_numbers and are_codes and are_bins:  # as in 0, 1-3, >=4
        return
    has_measurements = any(map(_MEASUREMENT.fullmatch, texts))
    if has_measurements or not (has_few_numbers and (are_codes or is_mostly_text)):
        alternative_fix = f", or set types: {{{name}: categorical}}, or exclude it"
        check_numeric(sheet, name, is_text, alternative_fix)


def check_has_predictors(source: str, typed: TypedColumns) -> None:
    if not typed.predictors.shape[1]:
        dropped = list(typed.dropped.items())[:8]
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in dropped)
        raise InputError(f"{source}: no column is left as a predictor. {reasons}")

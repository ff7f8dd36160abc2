"""Parsing of text as numbers, with a decimal point or comma and any thousands separator."""

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from selectbench.arrays import Bools, Floats, iter_column_blocks
from selectbench.errors import InputError
from selectbench.readers.cells import MISSING_MARKERS, UNKNOWN_MARKERS, normalise_level
from selectbench.readers.durations import parse_durations
from selectbench.readers.sheet import BLOCK_CELLS, Sheet

UNKNOWN_MARK = "?"
"""The decimal mark is undetermined: ``1,234`` and ``1.234`` are both ambiguous."""

PRESUMED_POINT = ""
"""There is no evidence of a decimal comma: ``1.234`` is a decimal, and ``1,234`` is ambiguous."""

_COMMON_MISSING_MARKERS = pa.array(sorted(MISSING_MARKERS | set(map(str.upper, MISSING_MARKERS))))
_THOUSANDS_SEPARATOR_BY_MARK = {".": ",", ",": "."}
_OTHER_THOUSANDS_SEPARATORS = " '\N{RIGHT SINGLE QUOTATION MARK}"
_NONSTANDARD_NEGATIVE = (
    "^(?:[\N{MINUS SIGN}\N{EN DASH}](\\d.*)|\\((\\d[\\d.,]*)\\)|(\\d[\\d.,]*)-)$"
)
_SAMPLE_SIZE = 200
_MAX_MAGNITUDE = 1e100  # Larger values can overflow a variance, so they count as infinite.


def detect_decimal_mark(sheet: Sheet, is_comma_likely: bool = False) -> str:
    """Return the decimal mark of a sample of unambiguous cells, or one of the two sentinels."""
    names = [name for name, cells in sheet.columns.items() if cells.type == pa.string()]
    point_count = comma_count = 0
    if names:
        rows = sheet.rows[:: len(sheet) // _SAMPLE_SIZE + 1]
        sampled_names = names[:: len(names) // _SAMPLE_SIZE + 1]
        cells = pa.concat_arrays([sheet.columns[name].take(rows) for name in sampled_names])
        fits_point, fits_comma = (~np.isnan(_parse_with_mark(cells, mark)) for mark in ".,")
        point_count = int((fits_point & ~fits_comma).sum())
        comma_count = int((fits_comma & ~fits_point).sum())
    if point_count > 10 * comma_count or comma_count > 10 * point_count:
        return "." if point_count > comma_count else ","
    return UNKNOWN_MARK if comma_count or is_comma_likely else PRESUMED_POINT


def parse_numbers(sheet: Sheet, names: Sequence[str]) -> tuple[Floats, Bools]:
    """Return the columns as floats, NaN where missing, and the mask of non-numeric cells."""
    values = np.empty((len(sheet), len(names)), order="F")
    is_text = np.zeros(values.shape, bool, order="F")
    offset = 0
    runs = groupby(names, lambda name: (sheet.columns[name].type, sheet.get_missing_codes(name)))
    for (_, missing_codes), run in runs:
        run_names = list(run)
        shape = len(sheet.columns[run_names[0]]), len(run_names)
        for block in iter_column_blocks(shape, BLOCK_CELLS):
            target = np.s_[:, offset + block.start : offset + block.stop]
            values[target], is_text[target] = _parse_block(sheet, run_names[block], missing_codes)
        offset += len(run_names)
    return values, is_text


def parse_numeric_column(sheet: Sheet, name: str) -> Floats:
    """Parse a column that must hold only finite numbers and missing values."""
    values, is_text = parse_numbers(sheet, [name])
    check_numeric(sheet, name, is_text[:, 0])
    check_finite(sheet, [name], values)
    return values[:, 0]


def check_numeric(sheet: Sheet, name: str, is_text: Bools, alternative_fix: str = "") -> None:
    if is_text.any():
        raise InputError(
            f"{sheet.source}: column {name!r} must hold numbers, but has "
            f"{sheet.format_cells(name, is_text)}. Correct these cells, or list the text under "
            f"'missing'{alternative_fix}."
        )


def check_finite(sheet: Sheet, names: Sequence[str], values: Floats) -> None:
    magnitudes = np.fmax(np.fmax.reduce(values, axis=0), -np.fmin.reduce(values, axis=0))
    if len(columns := np.flatnonzero(magnitudes > _MAX_MAGNITUDE)):
        locations = ", ".join(
            f"{names[index]!r} ({sheet.format_rows(abs(values[:, index]) > _MAX_MAGNITUDE)})"
            for index in columns[:8]
        )
        raise InputError(
            f"{sheet.source}: infinite values in {len(columns):,} column(s): {locations}. "
            "Correct these cells, set 'missing: [inf, -inf]', or exclude the columns."
        )


def _parse_block(
    sheet: Sheet, names: list[str], missing_codes: tuple[str, ...]
) -> tuple[Floats, Bools]:
    cells, shape = sheet.concatenate_cells(names), (len(names), len(sheet))
    is_text = np.zeros(shape, bool)
    if cells.type != pa.string():
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False).reshape(shape)
    elif (cast_values := _try_cast(cells, sheet.decimal)) is not None:
        values = cast_values.reshape(shape)
    else:
        values, is_text = _parse_with_both_marks(sheet, names, cells, missing_codes)
    if missing_codes:
        codes = np.concatenate([_parse_with_mark(pa.array(missing_codes), mark) for mark in ".,"])
        values = np.where(np.isin(values, codes), np.nan, values)
    return values.T, is_text.T


def _try_cast(cells: pa.Array, decimal: str) -> Floats | None:
    """Fast path: cast cells that are all unformatted numbers or missing, or else return None."""
    if pc.any(is_missing := pc.is_in(cells, _COMMON_MISSING_MARKERS)).as_py():
        cells = pc.if_else(is_missing, None, cells)
    if decimal in (",", UNKNOWN_MARK) and pc.any(pc.match_substring(cells, ".")).as_py():
        return None
    if decimal == ",":
        cells = pc.replace_substring(cells, ",", ".")
    try:
        cells[:50].cast(pa.float64())  # A failing cast is slow, so test a few cells first.
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _parse_with_both_marks(
    sheet: Sheet, names: list[str], cells: pa.Array, missing_codes: tuple[str, ...]
) -> tuple[Floats, Bools]:
    """Parse under both marks. A column's unambiguous cells select one, or else ``sheet.decimal``.

    The results have the shape (columns, rows).
    """
    encoded = cells.fill_null("").dictionary_encode()
    texts = pc.utf8_lower(pc.utf8_normalize(encoded.dictionary, "NFKC"))
    texts = pc.replace_substring_regex(texts, _NONSTANDARD_NEGATIVE, r"-\1\2\3")
    indices = encoded.indices.to_numpy().reshape(len(names), len(sheet))
    with_point, with_comma = (_parse_with_mark(texts, mark)[indices] for mark in ".,")
    fits_point, fits_comma = ~np.isnan(with_point), ~np.isnan(with_comma)
    markers = MISSING_MARKERS | UNKNOWN_MARKERS
    markers |= {normalise_level(code).lower() for code in missing_codes}
    is_missing = np.asarray(pc.is_in(texts, pa.array(sorted(markers))))[indices]
    is_text = ~fits_point & ~fits_comma & ~is_missing
    if is_text.any() and pc.any(pc.match_substring(texts, "day")).as_py():
        days, has_days = (array[indices] for array in parse_durations(texts))
        # Among bare numbers, whose unit is unknown, a duration remains text.
        is_duration = has_days.any(axis=1) & (~np.isnan(days) | is_missing).all(axis=1)
        days[is_missing] = np.nan
        with_point[is_duration] = with_comma[is_duration] = days[is_duration]
        is_text[is_duration] = False
    has_points = (fits_point & ~fits_comma).any(axis=1)
    has_commas = (~fits_point & fits_comma).any(axis=1)
    is_undetermined = has_points == has_commas
    if sheet.decimal in (UNKNOWN_MARK, PRESUMED_POINT):
        is_ambiguous = np.abs(with_point) > np.abs(with_comma)
        if sheet.decimal == UNKNOWN_MARK:
            is_ambiguous |= np.abs(with_point) < np.abs(with_comma)
        is_ambiguous &= is_undetermined[:, None]
        for index in np.flatnonzero(is_ambiguous.any(axis=1) & (is_text.mean(axis=1) < 0.5)):
            raise InputError(
                f"{sheet.source}: column {names[index]!r} is ambiguous: in "
                f"{sheet.format_cells(names[index], is_ambiguous[index])}, the mark could separate "
                "decimals or thousands. Set the file's decimal mark beside its 'path': "
                'decimal: "," or decimal: "."'
            )
    uses_comma = np.where(is_undetermined, sheet.decimal == ",", has_commas)[:, None]
    return np.where(~fits_point | (uses_comma & fits_comma), with_comma, with_point), is_text


def _parse_with_mark(cells: pa.Array, mark: str) -> Floats:
    """Return each cell's value under the decimal mark ``mark``, or NaN if it is not a number."""
    decimal = re.escape(mark)
    thousands = f"[{_THOUSANDS_SEPARATOR_BY_MARK[mark]}{_OTHER_THOUSANDS_SEPARATORS}]"
    integer = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)"
    grammar = rf"(?i)^[+-]?(({integer}({decimal}\d*)?|{decimal}\d+)(e[+-]?\d+)?|inf(inity)?)$"
    valid = pc.if_else(pc.match_substring_regex(cells, grammar), cells, None)
    normalised = pc.replace_substring(pc.replace_substring_regex(valid, thousands, ""), ",", ".")
    return normalised.cast(pa.float64()).to_numpy(zero_copy_only=False)

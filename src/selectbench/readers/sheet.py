"""The table of one file or DataFrame, before its columns are typed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from selectbench.arrays import Bools, Ints, Labels
from selectbench.errors import InputError, format_list
from selectbench.readers.cells import MISSING_MARKERS, normalise_level
from selectbench.readers.drop_reasons import DropReason
from selectbench.readers.duplicate_names import resolve_duplicate_columns
from selectbench.readers.durations import convert_to_days
from selectbench.readers.size_limits import check_size

ROW_LABEL = "row_label"
"""The name given to an unnamed first column."""

BLOCK_CELLS = 1 << 18
"""The cells per block of columns: few calls for a wide table, and little memory for a long one."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Named columns, and the indices of the rows that are in use.

    Attributes
    ----------
    source : the file's name, for messages.
    columns : trimmed text, or numbers if the format stores them as such.
    rows : indices into the columns. Messages show ``rows + 1``, a spreadsheet's row numbers.
    decimal : the result of ``numbers.detect_decimal_mark``, or the config's decimal mark.
    factors : the columns that the format declares categorical.
    dropped : the reason for each column that the layout excludes from the predictors.
    missing_codes : additional codes for a missing value, by column. ``"*"`` is every column.
    axis : the file's axis along which ``rows`` run: "column" if the sheet was transposed.
    unfiltered_rows : ``rows`` before the first call of ``take``, if there was one.
    """

    source: str
    columns: dict[str, pa.Array]
    rows: Ints
    decimal: str = "."
    factors: frozenset[str] = frozenset()
    dropped: dict[str, DropReason] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    missing_codes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    axis: Literal["row", "column"] = "row"
    unfiltered_rows: Ints | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, rows=self.rows[rows], unfiltered_rows=self._data_rows)

    @property
    def _data_rows(self) -> Ints:
        return self.rows if self.unfiltered_rows is None else self.unfiltered_rows

    @property
    def positions(self) -> Ints:
        """Each row's index among the file's data rows, which exclude titles and blank rows."""
        return np.searchsorted(self._data_rows, self.rows)

    def get_missing_codes(self, name: str) -> tuple[str, ...]:
        return (*self.missing_codes.get("*", ()), *self.missing_codes.get(name, ()))

    def concatenate_cells(self, names: Sequence[str]) -> pa.Array:
        """Return the cells of columns of one type, in column-major order."""
        columns = [self.columns[name] for name in names]
        if self._is_contiguous:
            parts = [column.slice(self.rows[0], len(self)) for column in columns]
            return parts[0] if len(parts) == 1 else pa.concat_arrays(parts)
        offsets = np.arange(len(names))[:, None] * len(columns[0])
        return pa.concat_arrays(columns).take((offsets + self.rows).ravel())

    @cached_property
    def _is_contiguous(self) -> bool:
        return len(self) > 0 and bool((np.diff(self.rows) == 1).all())

    def get_text_array(self, name: str) -> pa.Array:
        """Return a column's cells as written, with ``""`` for an empty cell."""
        return cast_to_text(self.concatenate_cells([name])).fill_null("")

    def get_text(self, name: str) -> Labels:
        """Return ``get_text_array(name)`` as a NumPy array."""
        return self.get_text_array(name).to_numpy(zero_copy_only=False)

    def factorise(self, name: str) -> tuple[Ints, list[str]]:
        """Return each row's index into the distinct texts, or -1 if missing, and those texts."""
        encoded = self.get_text_array(name).dictionary_encode()
        texts = encoded.dictionary.to_pylist()
        markers = MISSING_MARKERS | set(map(normalise_level, self.get_missing_codes(name)))
        is_present = np.array([normalise_level(text) not in markers for text in texts], bool)
        codes = np.where(is_present, np.cumsum(is_present) - 1, -1)
        return codes[encoded.indices.to_numpy()], np.array(texts, object)[is_present].tolist()

    def format_rows(self, mask: Bools) -> str:
        """Format row numbers for a message, such as ``rows 3, 8``."""
        numbers = self.rows[mask] + 1
        noun = f"{self.axis}s" if len(numbers) > 1 else self.axis
        suffix = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
        return f"{noun} {', '.join(map(str, numbers[:5]))}{suffix}"

    def format_cells(self, name: str, mask: Bools) -> str:
        """Format cells for a message, such as ``'<0.5', '12 mg' in rows 3, 8``."""
        cells = dict.fromkeys(text[:40] for text in self.get_text(name)[mask])
        return f"{format_list(cells, 5)} in {self.format_rows(mask)}"


def from_arrow(
    source: str, names: Sequence[str], arrays: Sequence[pa.Array], renamed: Collection[str] = ()
) -> Sheet:
    """Convert typed Arrow arrays to a sheet. For ``renamed``, see ``resolve_duplicate_columns``."""
    if len(set(map(len, arrays))) > 1:
        raise InputError(f"{source}: its columns differ in length. Export the table as CSV.")
    names = [" ".join(name.split()) for name in names]
    columns, notes = resolve_duplicate_columns(source, names, arrays, renamed)
    types = {name: cells.type for name, cells in columns.items()}
    return Sheet(
        source,
        {name: _normalise_type(cells) for name, cells in columns.items()},
        np.arange(len(arrays[0]) if arrays else 0),
        factors=frozenset(name for name in types if pa.types.is_dictionary(types[name])),
        dropped={name: DropReason.NON_SCALAR for name in types if _is_unsupported(types[name])},
        notes=notes,
    )


def from_series(
    source: str, names: Sequence[str], columns: Sequence[pd.Series], renamed: Collection[str] = ()
) -> Sheet:
    """Convert Series of equal length to a sheet. Their indices are ignored."""
    check_size(source, len(columns[0]) if columns else 0, len(columns))
    return from_arrow(source, names, list(map(_convert_series, columns)), renamed)


def from_frame(source: str, frame: pd.DataFrame, renamed: Collection[str] = ()) -> Sheet:
    """Convert a DataFrame to a sheet. Its index is ignored."""
    is_float = (frame.dtypes == np.float64).to_numpy()
    floats = iter(np.ascontiguousarray(frame.loc[:, is_float].to_numpy(float).T))
    arrays = [
        pa.array(next(floats), from_pandas=True)
        if is_float_column
        else _convert_series(frame.iloc[:, index])
        for index, is_float_column in enumerate(is_float)
    ]
    return from_arrow(source, [str(name) for name in frame.columns], arrays, renamed)


def from_indexed_frame(source: str, frame: pd.DataFrame, renamed: Collection[str] = ()) -> Sheet:
    """Convert a DataFrame to a sheet whose first columns are its index, marked as dropped.

    Index levels that are named like a column are omitted, and so are unnamed levels, except for a
    single level of non-numeric row labels.
    """
    sheet, index = from_frame(source, frame, renamed), frame.index
    if index.names == [None] and not pd.api.types.is_numeric_dtype(index):
        reason, index = DropReason.ROW_LABEL, index.rename(ROW_LABEL)
    else:
        reason = DropReason.FRAME_INDEX
    is_kept = [name is not None and str(name) not in sheet.columns for name in index.names]
    if not any(is_kept):
        return sheet
    levels = from_frame(source, index.to_frame(index=False).loc[:, is_kept])
    return replace(
        levels,
        columns=levels.columns | sheet.columns,
        factors=levels.factors | sheet.factors,
        dropped=dict.fromkeys(levels.columns, reason) | sheet.dropped,
        notes=sheet.notes,
    )


def _convert_series(series: pd.Series) -> pa.Array:
    """Convert as for Parquet, or to text as for CSV if Arrow has no type for the values."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        levels = _convert_series(series.cat.categories.to_series())
        return pa.DictionaryArray.from_arrays(codes, levels, mask=codes < 0)
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    try:
        cells = pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:  # such as a mix of numbers and text
        cells = None
    if cells is None or isinstance(cells.type, pa.BaseExtensionType):  # intervals and periods
        cells = pa.array(series.astype("string"), from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _is_unsupported(dtype: pa.DataType) -> bool:
    return pa.types.is_nested(dtype) or pa.types.is_binary(dtype)


def _normalise_type(cells: pa.Array) -> pa.Array:
    """Cast to float64, int64 or trimmed text. Durations become days."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_duration(cells.type):
        return convert_to_days(cells)
    if pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
        return cells if cells.type == pa.float64() else cells.cast(pa.float64())
    if pa.types.is_signed_integer(cells.type):
        return cells.cast(pa.int64())
    if _is_unsupported(cells.type):
        return pa.nulls(len(cells), pa.string())
    return pc.utf8_trim_whitespace(cells.cast(pa.string()))


def cast_to_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        # Integer values are often IDs, which must not be formatted as 1.2e+10.
        is_integer = pc.and_(pc.equal(cells, pc.floor(cells)), pc.less(pc.abs(cells), 2.0**63))
        integers = pc.if_else(is_integer, cells, 0.0).cast(pa.int64(), safe=False)
        return pc.if_else(is_integer, integers.cast(pa.string()), cells.cast(pa.string()))
    return cells.cast(pa.string())

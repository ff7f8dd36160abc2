"""The cells of a spreadsheet or text file, before its table is located."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from selectbench.arrays import Bools, Ints, iter_column_blocks
from selectbench.readers.sheet import BLOCK_CELLS


@dataclass(frozen=True, eq=False)
class Grid:
    """Every cell of a file, as trimmed text.

    Attributes
    ----------
    is_filled : the mask of non-empty cells, of shape (rows, columns).
    field_counts : for a text file, the number of fields in each row.
    """

    columns: list[pa.Array]
    is_filled: Bools
    field_counts: Ints | None = None

    @classmethod
    def from_columns(cls, columns: list[pa.ChunkedArray], field_counts: Ints | None = None) -> Self:
        """Trim ``columns``. Its elements are set to None block by block, to release memory."""
        height = len(columns[0]) if columns else 0
        is_filled, trimmed = np.empty((height, len(columns)), bool, order="F"), []
        for block in iter_column_blocks(is_filled.shape, BLOCK_CELLS):
            width = block.stop - block.start
            flat = pa.concat_arrays([chunk for cells in columns[block] for chunk in cells.chunks])
            columns[block] = [None] * width
            flat = pc.utf8_trim_whitespace(flat)
            is_filled[:, block] = pc.binary_length(flat).to_numpy().reshape(width, height).T
            trimmed += [flat.slice(index * height, height) for index in range(width)]
        return cls(trimmed, is_filled, field_counts)

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[str]]) -> Self:
        columns = zip(*rows, strict=True)
        return cls.from_columns([pa.chunked_array([cells], pa.string()) for cells in columns])

    def get_row(self, row: int, columns: Ints | None = None) -> list[str]:
        """Return the cells of ``row`` in ``columns``, by default in all columns."""
        indices = range(len(self.columns)) if columns is None else columns
        return [self.columns[index][row].as_py() for index in indices]

"""A formatted table, independent of the output format."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from selectbench.report.formatting import Estimate


class Cell(NamedTuple):
    """``detail``, such as an interval, is shown below ``text`` in a smaller font."""

    text: str
    detail: str = ""
    is_numeric: bool = True


Row = list[str | Cell]


def make_estimate_cell(estimate: Estimate) -> Cell:
    return Cell(estimate.value_text, estimate.interval_text)


@dataclass(frozen=True)
class DisplayTable:
    """A table of formatted cells.

    Attributes
    ----------
    highlighted_rows : the indices of the rows that are shown in bold.
    is_collapsed : whether the HTML page shows only the title until it is clicked.
    """

    title: str
    header: list[Cell]
    rows: list[list[Cell]]
    notes: tuple[str, ...] = ()
    highlighted_rows: frozenset[int] = frozenset()
    is_collapsed: bool = False

    @classmethod
    def from_rows(
        cls,
        title: str,
        header: Sequence[str | Cell],
        rows: Iterable[Row],
        notes: Iterable[str] = (),
        highlight_mask: Iterable[bool] = (),
        is_collapsed: bool = False,
    ) -> Self:
        """Convert strings to text cells, and drop empty columns and empty or duplicate notes."""
        cells = [[_to_cell(value) for value in row] for row in rows]
        columns = [j for j in range(len(header)) if any(row[j].text for row in cells)]
        return cls(
            title,
            [
                _to_cell(header[j])._replace(is_numeric=any(row[j].is_numeric for row in cells))
                for j in columns
            ],
            [[row[j] for j in columns] for row in cells],
            tuple(dict.fromkeys(filter(None, notes))),
            frozenset(index for index, flag in enumerate(highlight_mask) if flag),
            is_collapsed,
        )


def _to_cell(value: str | Cell) -> Cell:
    return value if isinstance(value, Cell) else Cell(value, is_numeric=False)

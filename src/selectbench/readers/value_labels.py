"""The value labels of SPSS, Stata, SAS and R's haven package."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from selectbench.errors import format_list
from selectbench.readers.cells import MISSING_MARKERS, UNKNOWN_MARKERS, normalise_level

_MISSING_VALUE_LABELS = (
    MISSING_MARKERS | UNKNOWN_MARKERS | {"refused", "don't know", "not applicable", "no answer"}
)


def apply_value_labels(codes: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    """Return a factor if every code has a label, or else the codes with missing ones masked."""
    present = codes.dropna()
    if present[present != ""].isin(list(labels)).all():
        return codes.map(labels).astype("category")
    missing_codes = [
        code for code, label in labels.items() if normalise_level(label) in _MISSING_VALUE_LABELS
    ]
    return codes.mask(codes.isin(missing_codes)).infer_objects()


def describe_partial_labels(source: str, names: Sequence[str]) -> tuple[str, ...]:
    """Return the note on the labelled columns ``names`` that did not become factors, if any."""
    note = f"{source}: {format_list(names)} label only some of their values, so the codes are used."
    return (note,) if names else ()

"""The agreement of selections with each other (stability) and with the truth (recovery)."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from selectbench.arrays import Bools
from selectbench.evaluation.arithmetic import compute_nanmean, divide_or_nan


class MetricValue(NamedTuple):
    """A selection metric's ``value``, and a ``note`` on why it is missing or limited."""

    value: float
    note: str = ""


def make_selection_matrix(selections: Sequence[Sequence[str]]) -> tuple[pd.Index, Bools]:
    """Return the selected variables by first occurrence, and a mask of (selections, variables)."""
    names = pd.Index([name for selection in selections for name in selection], object)
    variable_index, variables = pd.factorize(names)
    sizes = [len(selection) for selection in selections]
    is_selected = np.zeros((len(selections), len(variables)), bool)
    is_selected[np.repeat(np.arange(len(selections)), sizes), variable_index] = True
    return pd.Index(variables), is_selected


def compute_stability(is_selected: Bools, candidate_count: int) -> dict[str, MetricValue]:
    """Return Jaccard's index, Lustgarten's ASM and Nogueira's index of a selection matrix."""
    selection_count, p = len(is_selected), max(candidate_count, is_selected.shape[1])
    if selection_count < 2:
        undefined = MetricValue(np.nan, "only one selection")
        return dict.fromkeys(("jaccard", "asm", "nogueira"), undefined)
    indicator = is_selected.astype(np.float32)
    first, second = np.triu_indices(selection_count, 1)
    overlap = (indicator @ indicator.T)[first, second].astype(float)
    sizes = is_selected.sum(axis=1)
    k1, k2, k = sizes[first], sizes[second], sizes.mean()
    overlap_range = np.minimum(k1, k2) - np.maximum(0, k1 + k2 - p)
    asm = divide_or_nan(overlap - divide_or_nan(k1 * k2, p), overlap_range)
    frequency = is_selected.mean(axis=0)
    variance = selection_count / (selection_count - 1) * (frequency * (1 - frequency)).sum()
    values = {
        "jaccard": float(compute_nanmean(divide_or_nan(overlap, k1 + k2 - overlap))),
        # The overlap with an empty or full set equals its expectation, so that pair's ASM is 0.
        "asm": np.nan if np.isnan(asm).all() else float(np.nan_to_num(asm).mean()),
        "nogueira": float(1 - divide_or_nan(variance, k * (1 - divide_or_nan(k, p)))),
    }
    reason = "too many selections are empty or full"
    if k in (0, p):
        reason = "every variable is selected" if k else "nothing is selected"
    return {
        name: MetricValue(value, reason if np.isnan(value) else "")
        for name, value in values.items()
    }


def compute_recovery(
    selected: Collection[str], true_variables: frozenset[str], variable_count: int
) -> dict[str, float]:
    """Return the metrics of the ``recovery`` table for one selection."""
    tp = len(true_variables.intersection(selected))
    fp, fn = len(selected) - tp, len(true_variables) - tp
    return {
        "accuracy": 1 - (fp + fn) / variable_count,
        "f1": float(divide_or_nan(2 * tp, len(selected) + len(true_variables))),
        "fdr": fp / max(len(selected), 1),
        "sensitivity": float(divide_or_nan(tp, len(true_variables))),
    }

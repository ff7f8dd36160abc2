"""Detection of predictors that are copies of the outcome or of its time.

``values`` has the shape (rows, columns), ``target`` is one component of the outcome, and each
test returns one flag per column.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, Floats, Ints, iter_column_blocks
from selectbench.readers.sheet import BLOCK_CELLS

_MAX_SAMPLE_ROWS = 2000


def find_outcome_copies(
    predictors: pd.DataFrame, components: Mapping[str, Floats]
) -> dict[str, str]:
    """Map each predictor that copies one of the outcome's ``components`` to that one's name.

    A measurement that only separates the classes is not a copy.
    """
    is_factor = np.array([isinstance(dtype, pd.CategoricalDtype) for dtype in predictors.dtypes])
    numeric_columns = np.flatnonzero(~is_factor)
    # A coded copy of a multiclass outcome has a value per class, and can have one for unknown.
    detect_indicator_copies = partial(_is_indicator_copy, max_codes=max(4, len(components) + 1))
    copies: dict[str, str] = {}
    for name, target in components.items():
        is_indicator = bool(np.isin(target, (0, 1)).all())
        rows = _sample_rows(target, is_indicator)
        sample = predictors if len(rows) == len(target) else predictors.take(rows)
        is_copy = np.zeros(len(is_factor), bool)
        detect_copies = detect_indicator_copies if is_indicator else _is_numeric_copy
        for block in iter_column_blocks((len(rows), len(numeric_columns)), BLOCK_CELLS):
            values = sample.iloc[:, numeric_columns[block]].to_numpy(float)
            is_copy[numeric_columns[block]] = detect_copies(values, target[rows])
        for index in np.flatnonzero(is_factor & is_indicator):
            is_copy[index] = _is_determined_by_levels(predictors.iloc[:, index].array.codes, target)
        copies |= dict.fromkeys(predictors.columns[is_copy], name)
    return copies


def _sample_rows(target: Floats, is_indicator: bool) -> Ints:
    """Return evenly spaced rows, sampled within each class if ``target`` is an indicator."""
    if is_indicator:
        strata = [np.flatnonzero(target == value) for value in (0, 1)]
    else:
        strata = [np.arange(len(target))]
    return np.sort(np.concatenate([rows[:: len(rows) // _MAX_SAMPLE_ROWS + 1] for rows in strata]))


def _matches_indicator(flags: Bools, is_present: Bools, target: Floats) -> Bools:
    """Test if ``flags`` equals ``target`` or its negation, up to 2% of the minority class."""
    is_positive = target[:, None] == 1
    minority_count = np.minimum(
        (is_present & is_positive).sum(axis=0), (is_present & ~is_positive).sum(axis=0)
    )
    mismatch_count = (is_present & (flags != is_positive)).sum(axis=0)
    mismatch_count = np.minimum(mismatch_count, is_present.sum(axis=0) - mismatch_count)
    return (
        (minority_count >= 3)
        & (mismatch_count <= minority_count / 50)
        & (is_present.mean(axis=0) > 0.25)
    )


def _is_indicator_copy(values: Floats, target: Floats, max_codes: int) -> Bools:
    is_present = ~np.isnan(values)
    # Present in one class only, such as a date of death.
    is_copy = _matches_indicator(is_present, np.ones_like(is_present), target)
    has_few_values = (np.diff(np.sort(values[:200], axis=0), axis=0) > 0).sum(axis=0) < max_codes
    # A time to the event that is constant, such as 0 or 30, in the rows without an event.
    negatives, positives = values[target == 0], values[target == 1]
    if len(negatives) >= 20 and len(positives) >= 10:
        is_constant = (negatives == negatives[0]).all(axis=0)
        is_copy |= is_constant & ~has_few_values & ((positives == negatives[0]).mean(axis=0) < 0.05)
    # Status codes such as 0, 1, 2, each of which occurs in one class only.
    for index in np.flatnonzero(has_few_values & ~is_copy & _has_pure_extremes(values, target)):
        is_copy[index] = _is_determined_by_levels(pd.factorize(values[:, index])[0], target)
    return is_copy


def _has_pure_extremes(values: Floats, target: Floats) -> Bools:
    """Fast prefilter: test if over 90% of the rows at each extreme value are of one class."""
    masks = values == np.fmin.reduce(values), values == np.fmax.reduce(values)
    positive_rates = [(target @ mask) / np.maximum(mask.sum(axis=0), 1) for mask in masks]
    return (np.abs(np.array(positive_rates) - 0.5) > 0.4).all(axis=0)


def _is_determined_by_levels(codes: np.ndarray, target: Floats) -> bool:
    """Return whether a factor's levels, or its missingness (code -1), determine ``target``."""
    is_present, counts = codes >= 0, np.bincount(codes + 1)
    is_mostly_positive = np.bincount(codes + 1, target) > counts / 2
    by_level, by_missingness = _matches_indicator(
        np.column_stack([is_mostly_positive[codes + 1], is_present]),
        np.column_stack([is_present, np.ones_like(is_present)]),
        target,
    )
    # With fewer than four rows per level, the levels would fit any target by chance.
    has_large_levels = (len(counts) - 1) * 4 <= max(int(is_present.sum()), 8)
    return bool(by_missingness or (by_level and has_large_levels))


def _is_numeric_copy(values: Floats, target: Floats) -> Bools:
    """Test for a linear or monotone transform of ``target``, with tolerance for rounding."""
    is_present = ~np.isnan(values)
    counts = np.maximum(is_present.sum(axis=0), 1)
    x, y = np.where(is_present, values, 0), is_present * target[:, None]
    x, y = (is_present * (z - z.sum(axis=0) / counts) for z in (x, y))
    norms = np.sqrt((x * x).sum(axis=0)) * np.sqrt((y * y).sum(axis=0))
    min_correlation = np.where(counts >= 12, 0.999, 1 - 1e-9)
    is_correlated = np.abs((x * y).sum(axis=0)) >= min_correlation * norms
    is_linear = (counts >= 5) & (norms > 0) & is_correlated
    _, sorted_rows = np.unique(target, return_index=True)
    steps = np.diff(values[sorted_rows], axis=0)
    increases, decreases = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    is_monotone = (np.minimum(increases, decreases) == 0) & (np.maximum(increases, decreases) >= 4)
    is_monotone &= (~np.isnan(steps)).sum(axis=0) >= 14
    rows = sorted_rows[target[sorted_rows] != 0][:: len(sorted_rows) // 100 + 1]
    return is_linear | is_monotone | _is_mostly_proportional(values[rows], target[rows])


def _is_mostly_proportional(values: Floats, target: Floats) -> Bools:
    """Test for a constant ratio in 75% of the rows, as between times to progression and death."""
    if len(target) < 12:
        return np.zeros(values.shape[1], bool)
    counts = (~np.isnan(values)).sum(axis=0)
    ratio = np.sort(values / target[:, None], axis=0)[counts // 2, np.arange(len(counts))]
    is_close = np.abs(values - ratio * target[:, None]) < 0.005 * np.abs(ratio) * target.std()
    return (counts >= 12) & (is_close.sum(axis=0) >= 0.75 * counts)

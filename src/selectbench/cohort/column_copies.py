"""Detection of predictors that are copies of one another, also in another unit.

The outcome is never read. Columns are sorted by a random projection of their z-scores, which
puts copies next to each other, and only such neighbours are compared cell by cell.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from selectbench.arrays import Floats, iter_column_blocks
from selectbench.cohort.model import CopyOf
from selectbench.readers.sheet import BLOCK_CELLS

_MIN_ROWS = 20
_MAX_SAMPLE_ROWS = 2000
_PROJECTION_COUNT = 12
_NEIGHBOUR_COUNT = 32
_MIN_CORRELATION = 0.9995
# Four standard deviations of the difference of projections at ``_MIN_CORRELATION``.
_MAX_PROJECTION_DISTANCE = 4 * np.sqrt(2 * (1 - _MIN_CORRELATION))


def find_column_copies(
    predictors: pd.DataFrame, groups: Mapping[str, str], protected: Collection[str]
) -> dict[str, CopyOf]:
    """Map each redundant column to the one that stands for it.

    That is the first in ``protected``, else the first with a group, else the first in the table.
    A column in ``protected`` is never redundant, and each group retains a column of its own.
    """
    if len(predictors) < _MIN_ROWS:
        return {}
    copies, protected = {}, set(protected)
    for indices in _find_copy_sets(predictors):
        names = predictors.columns[sorted(indices)]
        ranked = sorted(names, key=lambda name: (name not in protected, name not in groups))
        first_by_group: dict[str | None, str] = {None: ranked[0]}
        for name in ranked:
            original = first_by_group.setdefault(groups.get(name), name)
            if name != original and name not in protected:
                copies[name] = CopyOf(original)
    return copies


def _find_copy_sets(predictors: pd.DataFrame) -> list[list[int]]:
    """Return the column indices of each set of copies."""
    is_factor = predictors.dtypes.to_numpy() != np.dtype(float)
    factor_codes = {
        index: pd.factorize(predictors.iloc[:, index])[0].astype(np.int16)
        for index in np.flatnonzero(is_factor).tolist()
    }
    factor_sets = defaultdict(list)
    for index, codes in factor_codes.items():
        factor_sets[codes.tobytes()].append(index)
    numeric_indices = np.flatnonzero(~is_factor)
    sets: dict[int, list[int]] = {}
    for first, second in _iter_candidate_pairs(predictors, numeric_indices):
        first_set, second_set = (sets.setdefault(index, [index]) for index in (first, second))
        if first_set is second_set:
            continue
        x, y = (predictors.iloc[:, members[0]].to_numpy() for members in (first_set, second_set))
        if _is_linear_copy(x, y):
            smaller, larger = sorted((first_set, second_set), key=len)
            larger += smaller
            sets |= dict.fromkeys(smaller, larger)
    numeric_sets = [members for index, members in sets.items() if members[0] == index]
    return [members for members in (*factor_sets.values(), *numeric_sets) if len(members) > 1]


def _iter_candidate_pairs(
    predictors: pd.DataFrame, indices: np.ndarray
) -> Iterator[tuple[int, int]]:
    sample = predictors.iloc[:: len(predictors) // _MAX_SAMPLE_ROWS + 1]
    directions = np.random.default_rng(0).standard_normal((len(sample), _PROJECTION_COUNT))
    projections = np.empty((len(indices), _PROJECTION_COUNT))
    for block in iter_column_blocks((len(sample), len(indices)), BLOCK_CELLS):
        values = sample.iloc[:, indices[block]].to_numpy(float)
        is_present = ~np.isnan(values)
        values = np.where(is_present, values, 0)
        values = is_present * (values - values.sum(axis=0) / np.maximum(is_present.sum(axis=0), 1))
        norms = np.linalg.norm(values, axis=0)
        projections[block] = np.abs(values.T @ directions) / np.where(norms > 0, norms, 1)[:, None]
    order = np.argsort(projections[:, 0], kind="stable")
    projections, indices = np.asfortranarray(projections[order]), indices[order]
    # Beyond a few thousand columns, neighbours are too dense to find rounded copies among them.
    is_wide = len(indices) > 100 * _NEIGHBOUR_COUNT
    max_distance = 1e-3 if is_wide else _MAX_PROJECTION_DISTANCE
    for offset in range(1, min(_NEIGHBOUR_COUNT + 1, len(indices))):
        close = np.arange(len(indices) - offset)
        for values in projections.T:
            close = close[np.abs(values[close + offset] - values[close]) < max_distance]
        yield from zip(indices[close].tolist(), indices[close + offset].tolist(), strict=True)


def _is_linear_copy(x: Floats, y: Floats) -> bool:
    """Test if ``y = a * x + b`` up to the rounding of both, with the same missing cells."""
    is_present = ~np.isnan(x)
    if is_present.sum() < _MIN_ROWS or not np.array_equal(is_present, ~np.isnan(y)):
        return False
    x, y = x[is_present], y[is_present]
    x_scores, y_scores = ((values - values.mean()) / values.std() for values in (x, y))
    correlation = (x_scores * y_scores).mean()
    if not abs(correlation) >= _MIN_CORRELATION:
        return False
    error = np.abs(y_scores - np.sign(correlation) * x_scores).max()
    if error < 1e-9:
        return True
    tolerance = 0.75 * sum(_get_resolution(values) / values.std() for values in (x, y))
    # Two sparse columns that share one outlier are correlated, but are not copies.
    return bool(error <= tolerance and error < 0.1 * np.ptp(np.percentile(x_scores, [25, 75])))


def _get_resolution(values: Floats) -> float:
    """Return the last decimal place in use, or else single precision."""
    precision = 1e-6 * float(np.abs(values).max())
    for decimals in range(7):
        if np.abs(values - values.round(decimals)).max() <= 1e-6 * precision:
            return max(10.0**-decimals, precision)
    return precision

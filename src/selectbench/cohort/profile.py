"""Aggregates of the numeric variables in training, against which new patients are checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
import pandas as pd

from selectbench.arrays import Floats, Labels, iter_column_blocks

_TAIL_FRACTION = 0.005
_MIN_VALUE_COUNT = 20
_MAX_CODE_SPAN = 9
_MIN_CODE_COUNT = 5
_MIN_MARGIN_WIDTHS = 3
_PLAUSIBLE_RATIO = 4

# For a model that stores only means and scales.
_ASSUMED_COUNT = 100
_RANGE_DEVIATIONS = 4
_PLAUSIBLE_DEVIATIONS, _SKEWED_PLAUSIBLE_DEVIATIONS = 20, 100


@dataclass(frozen=True, eq=False)
class NumericProfile:
    """Every array has one entry per numeric variable. NaN disables the checks that read it.

    A quantile is the midpoint of two order statistics, and so not the value of one row alone. The
    zeros of a variable that is never negative are left out, since they are 0 in any unit.

    Attributes
    ----------
    missing_fraction : of the training rows.
    count : the number of values behind the quantiles.
    low, median, high : the 0.5%, 50% and 99.5% quantiles.
    spread : the interquartile range.
    is_nonnegative, has_zeros, is_binary : flags, as 0 or 1.
    min_plausible, max_plausible : the bounds beyond which one value is taken as an error.
    min_code, max_code : the range of a variable that holds a few consecutive integers, or two.
    units : the unit in the cells, for the variables that had one.
    """

    variable: Labels
    missing_fraction: Floats
    count: Floats
    low: Floats
    median: Floats
    high: Floats
    spread: Floats
    is_nonnegative: Floats
    has_zeros: Floats
    min_plausible: Floats
    max_plausible: Floats
    min_code: Floats
    max_code: Floats
    is_binary: Floats
    units: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def fit(cls, predictors: pd.DataFrame, units: Mapping[str, str]) -> Self:
        """Summarise the numeric columns of training rows."""
        indices = np.flatnonzero(predictors.dtypes == np.float64)
        arrays = {key: np.empty(len(indices)) for key in _STATISTICS}
        for block in iter_column_blocks((len(predictors), len(indices))):
            values = np.asfortranarray(predictors.iloc[:, indices[block]].to_numpy(float))
            for key, statistic in _summarise_columns(np.sort(values, axis=0)).items():
                arrays[key][block] = statistic
        names = predictors.columns.to_numpy(object)[indices]
        return cls(names, **arrays, units={name: units[name] for name in names if name in units})

    @classmethod
    def from_moments(cls, names: Labels, median: Floats, mean: Floats, scale: Floats) -> Self:
        """Approximate the profile of a format 1 model. The bounds are wide, as skew is unknown."""
        code = np.floor(mean)
        is_binary = np.isclose(scale**2, (mean - code) * (code + 1 - mean), rtol=1e-9, atol=0)
        low, high = mean - _RANGE_DEVIATIONS * scale, mean + _RANGE_DEVIATIONS * scale
        margin = scale * np.where(low > 0, _PLAUSIBLE_DEVIATIONS, _SKEWED_PLAUSIBLE_DEVIATIONS)
        return cls(
            variable=names,
            missing_fraction=np.zeros(len(names)),
            count=np.full(len(names), float(_ASSUMED_COUNT)),
            low=low,
            median=median,
            high=high,
            spread=scale,
            is_nonnegative=((median > 0) & (mean > scale / 4)).astype(float),
            has_zeros=(low <= 0).astype(float),
            min_plausible=np.where(low > median / 3, low / _PLAUSIBLE_RATIO, mean - margin),
            max_plausible=np.maximum(mean + margin, _PLAUSIBLE_RATIO * high),
            min_code=np.where(is_binary, code, np.nan),
            max_code=np.where(is_binary, code + 1, np.nan),
            is_binary=is_binary.astype(float),
        )

    def serialise(self) -> dict[str, Any]:
        """Return the saved model's ``profile``, with null for NaN."""
        state: dict[str, Any] = {"variable": self.variable.tolist(), "units": dict(self.units)}
        for key in _STATISTICS:
            state[key] = [x if np.isfinite(x) else None for x in getattr(self, key).tolist()]
        return state

    @classmethod
    def deserialise(cls, state: Mapping[str, Any]) -> Self:
        """Invert ``serialise``."""
        names = np.array(state["variable"], object)
        arrays = {key: np.array(state[key], float).reshape(len(names)) for key in _STATISTICS}
        return cls(names, **arrays, units=dict(state["units"]))


# These names are the keys of the file format.
_STATISTICS = [item.name for item in fields(NumericProfile)][1:-1]


def _summarise_columns(ordered: Floats) -> dict[str, Any]:
    """Return the ``_STATISTICS`` of columns that are sorted with missing values last."""
    columns = np.arange(ordered.shape[1])
    present_count = len(ordered) - np.isnan(ordered).sum(axis=0)
    last = np.maximum(present_count - 1, 0)
    minimum, maximum = ordered[0], ordered[last, columns]
    first = np.minimum(np.where(minimum == 0, (ordered == 0).sum(axis=0), 0), last)
    count = last - first + 1

    def compute_quantile(fraction: float) -> Floats:
        rank = np.minimum(first + (fraction * (count - 1)).astype(np.intp), np.maximum(last - 1, 0))
        midpoint = (ordered[rank, columns] + ordered[np.minimum(rank + 1, last), columns]) / 2
        return np.where(count >= _MIN_VALUE_COUNT, midpoint, np.nan)

    bottom, low, lower_quartile, median, upper_quartile, high, top = map(
        compute_quantile, (0, _TAIL_FRACTION, 0.25, 0.5, 0.75, 1 - _TAIL_FRACTION, 1)
    )
    # Heavy tails widen the margin: the range is then many times the interquartile range.
    width, spread = top - bottom, upper_quartile - lower_quartile
    margin = width * np.maximum(_MIN_MARGIN_WIDTHS, width / np.where(spread > 0, spread, np.nan))
    is_far_from_zero = (minimum > 0) & (bottom > median / 2)
    min_code, max_code, is_binary = _find_codes(ordered, minimum, maximum)
    return {
        "missing_fraction": 1 - present_count / len(ordered),
        "count": count,
        "low": low,
        "median": median,
        "high": high,
        "spread": spread,
        "is_nonnegative": minimum >= 0,
        "has_zeros": minimum == 0,
        "min_plausible": np.where(
            is_far_from_zero, bottom / _PLAUSIBLE_RATIO, np.minimum(bottom, 0) - margin
        ),
        "max_plausible": np.maximum(top + margin, _PLAUSIBLE_RATIO * high),
        "min_code": min_code,
        "max_code": max_code,
        "is_binary": is_binary,
    }


def _find_codes(ordered: Floats, minimum: Floats, maximum: Floats) -> Floats:
    """Return ``min_code``, ``max_code`` and ``is_binary`` as rows."""
    result = np.tile([[np.nan], [np.nan], [0.0]], len(minimum))
    span = maximum - minimum
    for j in np.flatnonzero((minimum % 1 == 0) & (span >= 1) & (span <= _MAX_CODE_SPAN)):
        values = ordered[~np.isnan(ordered[:, j]), j]
        if (values == values.round()).all():
            counts = np.bincount((values - minimum[j]).astype(np.intp))
            is_pair = not counts[1:-1].any() and counts[[0, -1]].min() >= _MIN_CODE_COUNT
            if counts.all() or is_pair:
                result[:, j] = minimum[j], maximum[j], is_pair or span[j] == 1
    return result

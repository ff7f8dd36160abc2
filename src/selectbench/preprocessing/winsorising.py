"""Winsorising: the limits to which a numeric variable is clipped, from its training quantiles.

The encoder computes and applies them within its own pass over blocks of columns, so winsorising
adds neither a sort nor a copy of the table.
"""

import numpy as np

from selectbench.arrays import Floats, Ints

_DOMINANT_FRACTION = 0.9


def compute_limits(ordered: Floats, counts: Ints, fraction: float) -> tuple[Floats, Floats]:
    """Return each column's lower and upper limit.

    A limit is the midpoint of the two order statistics around the quantile, so it is never the
    value of one row alone. Two kinds of column keep all their training values, because clipping
    would remove their information:

    - One with at most two distinct values has infinite limits.
    - One whose quantiles coincide, or in which one value fills 90% of the rows, has limits that
      enclose its training range.

    Parameters
    ----------
    ordered : training values, sorted within each column, with missing values last.
    counts : each column's number of values that are not missing.
    fraction : the lower quantile, which is also the fraction of rows above the upper one.
    """
    columns, last = np.arange(len(counts)), np.maximum(counts - 1, 0)

    def take(ranks: Ints) -> Floats:
        return ordered[ranks, columns]

    outer = np.floor(fraction * last).astype(np.intp)
    inner = np.minimum(outer + 1, last)
    lower, upper = (take(outer) + take(inner)) / 2, (take(last - outer) + take(last - inner)) / 2
    is_binary = ~((ordered > ordered[0]) & (ordered < take(last))).any(axis=0)
    is_dominated = (ordered == take(last // 2)).sum(axis=0) >= _DOMINANT_FRACTION * counts
    if (is_enclosed := (is_dominated | (lower == upper)) & ~is_binary).any():
        lower[is_enclosed], upper[is_enclosed] = compute_enclosing_range(ordered[:, is_enclosed])
    lower[is_binary], upper[is_binary] = -np.inf, np.inf
    return lower, upper


def compute_enclosing_range(values: Floats) -> tuple[Floats, Floats]:
    """Return bounds on each non-constant column of ``values`` that disclose no single value.

    A bound is the extreme value if several rows share it. Otherwise it is the mean plus or minus
    the smallest whole number of standard deviations that passes the extreme.
    """
    mean, deviation = np.nanmean(values, axis=0), np.nanstd(values, axis=0)

    def round_outwards(extreme: Floats) -> Floats:
        distance = (np.floor(np.abs(extreme - mean) / deviation) + 1) * deviation
        is_shared = (values == extreme).sum(axis=0) > 1
        return np.where(is_shared, extreme, mean + np.copysign(distance, extreme - mean))

    return round_outwards(np.nanmin(values, axis=0)), round_outwards(np.nanmax(values, axis=0))


def describe_winsorising(fraction: float) -> str:
    """Return the sentence for the report's methods section."""
    return (
        f"Numeric variables were winsorised at the training {fraction * 100:g}% and "
        f"{100 - fraction * 100:g}% quantiles, except those with two values or one dominant value."
    )

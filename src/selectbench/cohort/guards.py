"""Checks of new patients against training, shared by external cohorts and saved models.

A real shift moves patients within, or a little beyond, the range that training covered. Another
unit or coding moves many of them outside it, and that is what these checks look for.
"""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, Floats, iter_column_blocks
from selectbench.cohort.profile import NumericProfile
from selectbench.cohort.units import find_unit_conflicts
from selectbench.errors import InputError

_MIN_ROW_COUNT = 5
_MIN_OUTSIDE_FRACTION = 1 / 3
_MIN_NEW_CODE_FRACTION = 0.1
_MIN_UNIT_RATIO = 1.8  # Pounds to kilograms, at 2.2, is the smallest common conversion.
_MIN_SPREAD_RATIO = 1.5
_FALSE_ALARM_RATE = 1e-3
_MAX_LISTED_FAULTS = 8
_HIGH_MISSING_CODES = (99, 999, 9999, 99999)
_LOW_MISSING_CODES = (-1, -7, -8, -9, -88, -99, -999, -9999)


def check_cohort(
    source: str,
    predictors: pd.DataFrame,
    units: Mapping[str, str],
    profile: NumericProfile,
    confirmed: Collection[str],
    override: str,
) -> None:
    """Raise ``InputError`` if a variable is empty, or has another unit or coding than in training.

    Parameters
    ----------
    predictors, units : the new patients' aligned variables, and the units in their cells.
    confirmed : the variables that are not checked.
    override : how the user confirms a variable, for the message.
    """
    faults = _find_empty_variables(predictors, profile) | find_range_faults(predictors, profile)
    faults |= find_unit_conflicts(units, profile.units)
    raise_for_faults(
        source,
        {name: fault for name, fault in faults.items() if name not in confirmed},
        f"Convert, recode or fill these columns. If the values are right as they are, {override}.",
    )


def find_range_faults(
    predictors: pd.DataFrame, profile: NumericProfile, reference: str = "in training"
) -> dict[str, str]:
    """Describe each other unit or coding. ``reference`` names the profile's rows."""
    faults: dict[str, str] = {}
    for block in iter_column_blocks((len(predictors), len(profile.variable))):
        values = predictors[profile.variable[block]].to_numpy(float)
        faults |= _find_other_ranges(values, profile, block, reference)
        faults |= _find_other_codings(values, profile, block, reference)
    return faults


def raise_for_faults(source: str, faults: Mapping[str, str], advice: str) -> None:
    """Raise one ``InputError`` that lists the fault of each variable, if there is any."""
    if faults:
        lines = [f"  {name!r} {fault}." for name, fault in faults.items()][:_MAX_LISTED_FAULTS]
        if len(faults) > len(lines):
            lines.append(f"  And {len(faults) - len(lines):,} more.")
        heading = f"{source}: {len(faults):,} variable(s) do not match the training rows:"
        raise InputError("\n".join([heading, *lines, advice]))


def find_implausible_values(
    predictors: pd.DataFrame, profile: NumericProfile, confirmed: Collection[str]
) -> dict[str, Bools]:
    """Return the mask of implausible rows for each numeric variable that has any."""
    masks = {}
    for block in iter_column_blocks((len(predictors), len(profile.variable))):
        names = profile.variable[block]
        values = predictors[names].to_numpy(float)
        is_implausible = (values < profile.min_plausible[block]) | (
            values > profile.max_plausible[block]
        )
        is_implausible |= _mark_new_codes(values, profile, block) & (profile.is_binary[block] > 0)
        is_implausible |= (profile.is_nonnegative[block] > 0) & np.isin(values, _LOW_MISSING_CODES)
        is_implausible |= (values > 5 * profile.max_code[block].clip(1)) & is_missing_code(values)
        for j in np.flatnonzero(is_implausible.any(axis=0)):
            if names[j] not in confirmed:
                masks[names[j]] = is_implausible[:, j]
    return masks


def is_missing_code(values: Floats) -> Bools:
    """Mark the values that registries commonly write for a missing one."""
    return np.isin(values, _HIGH_MISSING_CODES + _LOW_MISSING_CODES)


def describe_training_range(profile: NumericProfile, name: str) -> str:
    """Return a phrase such as ``2.1 to 4.5``."""
    return _format_training_range(profile, int(np.flatnonzero(profile.variable == name)[0]))


def _format_training_range(profile: NumericProfile, index: int) -> str:
    if not np.isnan(profile.min_code[index]):
        conjunction = "or" if profile.is_binary[index] else "to"
        return f"{profile.min_code[index]:g} {conjunction} {profile.max_code[index]:g}"
    low, high = profile.low[index], profile.high[index]
    if np.isnan(low):
        return "never negative"
    is_from_zero = profile.is_nonnegative[index] and profile.has_zeros[index]
    return f"{0 if is_from_zero else low:.4g} to {high:.4g}"


def _find_empty_variables(predictors: pd.DataFrame, profile: NumericProfile) -> dict[str, str]:
    """In fewer than ``_MIN_ROW_COUNT`` rows, an empty variable is ordinary missingness."""
    if len(predictors) < _MIN_ROW_COUNT:
        return {}
    fractions = dict(zip(profile.variable, profile.missing_fraction, strict=True))
    return {
        name: f"is empty in all {len(predictors):,} rows"
        for block in iter_column_blocks(predictors.shape)
        for name in predictors.columns[block][predictors.iloc[:, block].isna().all().to_numpy()]
        if fractions.get(name, 0) ** len(predictors) < _FALSE_ALARM_RATE
    }


def _find_other_ranges(
    values: Floats, profile: NumericProfile, block: slice, reference: str
) -> dict[str, str]:
    """Find the variables of which a third of the values are outside the training range.

    For a variable that can be negative, the range is extended by its own width on each side.
    """
    values = np.where((profile.has_zeros[block] > 0) & (values == 0), np.nan, values)
    low, high = profile.low[block], profile.high[block]
    margin = np.where(profile.is_nonnegative[block], 0, high - low)
    outside_counts = ((values < low - margin) | (values > high + margin)).sum(axis=0)
    counts = (~np.isnan(values)).sum(axis=0)
    is_suspect = outside_counts >= np.maximum(_MIN_ROW_COUNT, _MIN_OUTSIDE_FRACTION * counts)
    faults = {}
    for j in np.flatnonzero(is_suspect & np.isnan(profile.min_code[block])):
        index = block.start + int(j)
        present = values[~np.isnan(values[:, j]), j]
        if _is_shift(present, profile, index) or _is_chance(
            outside_counts[j], counts[j], profile, index
        ):
            continue
        new_low, new_median, new_high = np.quantile(present, [0.005, 0.5, 0.995])
        median = profile.median[index]
        faults[profile.variable[index]] = (
            f"is {new_low:.4g} to {new_high:.4g} here (median {new_median:.4g}), and was "
            f"{_format_training_range(profile, index)} {reference} (median {median:.4g})"
        )
    return faults


def _is_shift(values: Floats, profile: NumericProfile, index: int) -> bool:
    """Test whether the median, or the spread of nearby values, rules out another unit."""
    lower_quartile, new_median, upper_quartile = np.quantile(values, [0.25, 0.5, 0.75])
    median, spread = profile.median[index], profile.spread[index]
    if (
        profile.is_nonnegative[index]
        and median / _MIN_UNIT_RATIO < new_median < median * _MIN_UNIT_RATIO
    ):
        return True
    is_nearby = abs(new_median - median) < profile.high[index] - profile.low[index]
    new_spread = upper_quartile - lower_quartile
    return bool(is_nearby and spread / _MIN_SPREAD_RATIO < new_spread < spread * _MIN_SPREAD_RATIO)


def _is_chance(outside_count: int, count: int, profile: NumericProfile, index: int) -> bool:
    """Test whether sampling explains ``outside_count``, with Bonferroni's correction.

    If all rows are exchangeable, the number outside two order statistics is beta-binomial.
    """
    from scipy.stats import betabinom

    tail_count = 4 + 0.01 * profile.count[index]
    inside_count = profile.count[index] + 1 - tail_count
    p_value = betabinom.sf(outside_count - 1, count, tail_count, inside_count)
    return bool(p_value * len(profile.variable) > _FALSE_ALARM_RATE)


def _mark_new_codes(values: Floats, profile: NumericProfile, block: slice) -> Bools:
    low, high = profile.min_code[block], profile.max_code[block]
    is_between = (values > low) & (values < high) & (profile.is_binary[block] > 0)
    return (values < low) | (values > high) | is_between


def _find_other_codings(
    values: Floats, profile: NumericProfile, block: slice, reference: str
) -> dict[str, str]:
    """Find the coded variables whose codes are offset by one, or are largely new."""
    new_counts = _mark_new_codes(values, profile, block).sum(axis=0)
    faults = {}
    for j in np.flatnonzero(new_counts):
        index, present = block.start + int(j), values[~np.isnan(values[:, j]), j]
        codes, fraction = np.unique(present), new_counts[j] / len(present)
        low, high = profile.min_code[index], profile.max_code[index]
        is_offset = any(low + k <= codes[0] and codes[-1] <= high + k for k in (-1, 1))
        has_many_rows = new_counts[j] >= _MIN_ROW_COUNT
        # With codes 1 and 2 for 0 and 1, the rows that hold a valid 1 are wrong too.
        if (
            is_offset
            and fraction >= _MIN_NEW_CODE_FRACTION
            and (has_many_rows or profile.is_binary[index])
        ) or (has_many_rows and fraction >= _MIN_OUTSIDE_FRACTION):
            shown = (
                " or ".join(f"{code:g}" for code in codes)
                if len(codes) <= 2
                else f"{codes[0]:g} to {codes[-1]:g}"
            )
            expected = _format_training_range(profile, index)
            faults[profile.variable[index]] = (
                f"is coded {shown} here, and was {expected} {reference}"
            )
    return faults

"""Detection of predictors that are other endpoints, and so are recorded during follow-up."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, Floats
from selectbench.cohort.non_predictors import join_name_words
from selectbench.cohort.type_inference import iter_numeric_blocks

_MAX_SAMPLE_ROWS = 4000
_MAX_STATUS_COLUMNS = 500
_MAX_LOG_CHANCE = np.log(1e-4)
_UNIT_RATIOS = (1, 7, 12, 30, 30.4375, 365.25)
_UNIT = "(time|days?|weeks|months?|years?)"
_ENDPOINT_NAME = re.compile(
    rf"(os|dfs|pfs|dss|rfs|efs|mfs|dmfs|pfi|dfi) ?({_UNIT}|status|event|ind)"
    rf"|(.* )?((disease|progression|relapse|recurrence|event) free|overall) (survival|status).*"
)
_FOLLOW_UP_NAME = re.compile(
    rf"(.* )?((surv(ival)?|follow ?up|fu) ?{_UNIT}"
    rf"|{_UNIT} (to|of) (death|event|last .*|follow ?up))( .*)?|follow ?up|time"
)
_NAME_PREFILTER = re.compile("time|day|week|month|year|status|event|ind|surv|follow")
_DEATH_NAME = re.compile(r"\b(died|dead|death|dth|deceased|mortality|vital status)\d*\b")
_ROLE_WORDS = re.compile(rf"\b({_UNIT}|to|status|event|flag|ind)\b")


def find_other_endpoints(
    predictors: pd.DataFrame, components: Mapping[str, Floats]
) -> dict[str, str]:
    """Map each predictor that is another endpoint to a phrase that gives the evidence.

    ``components`` are the outcome's indicators and its time or value, by name.
    """
    step = len(predictors) // _MAX_SAMPLE_ROWS + 1
    sample = predictors.iloc[::step]
    targets = {name: values[::step] for name, values in components.items()}
    indicators = {name: y for name, y in targets.items() if np.isin(components[name], (0, 1)).all()}
    times = {name: y for name, y in targets.items() if name not in indicators}
    found: dict[str, str] = {}
    statuses = _get_two_valued_columns(sample) if indicators else {}
    for name, target in indicators.items():
        found |= _find_present_in_one_class(sample, name, target)
        found |= _find_nested_deaths(statuses, name, target)
        if not times:
            found |= _find_landmark_sources(sample, statuses, name, target)
            found |= _find_follow_up_times(sample, name, target)
    for name, time in times.items() if indicators else ():
        bounded = _find_bounded_times(sample, name, time)
        event = next(iter(indicators.values())) == 1
        found |= _find_status_columns(statuses, bounded) | bounded
        for status, masks in statuses.items():
            if any(_is_landmark(mask, event, time[:, None])[0] for mask in masks):
                found[status] = f"is the event by a fixed value of {name!r}"
    for name in _filter_time_names(predictors):
        if _ENDPOINT_NAME.fullmatch(join_name_words(name)):
            found.setdefault(name, "is named as a survival endpoint")
    return found


def _filter_time_names(predictors: pd.DataFrame) -> list[str]:
    """Return the names that ``_ENDPOINT_NAME`` or ``_FOLLOW_UP_NAME`` can match."""
    return [name for name in predictors.columns.tolist() if _NAME_PREFILTER.search(name.lower())]


def _get_two_valued_columns(sample: pd.DataFrame) -> dict[str, tuple[Bools, Bools]]:
    """Return the row mask of each value, for two-valued columns at either end of the table."""
    names = sample.columns
    columns = {}
    for name in dict.fromkeys([*names[:_MAX_STATUS_COLUMNS], *names[-_MAX_STATUS_COLUMNS:]]):
        codes, values = pd.factorize(sample[name])
        if len(values) == 2:
            columns[name] = (codes == 0, codes == 1)
    return columns


def _compute_log_chances(is_member: Bools) -> Floats:
    """Return, at index k, the log probability that k random rows are all in ``is_member``."""
    drawn = np.arange(is_member.sum())
    return np.append(0, np.cumsum(np.log((len(drawn) - drawn) / (len(is_member) - drawn))))


def _find_present_in_one_class(sample: pd.DataFrame, name: str, target: Floats) -> dict[str, str]:
    """Find columns such as a year of death, which can be missing for some of the deaths too."""
    is_present = sample.notna().to_numpy()
    found: dict[str, str] = {}
    for value, phrase in ((1, "with"), (0, "without")):
        is_member = target == value
        inside, outside = is_present[is_member].sum(axis=0), is_present[~is_member].sum(axis=0)
        is_pure = outside <= (inside + outside) * (1 - is_member.mean()) / 25
        log_chance = _compute_log_chances(is_member)[inside] + np.log(sample.shape[1])
        names = sample.columns[is_pure & (log_chance < _MAX_LOG_CHANCE)]
        found |= dict.fromkeys(names, f"is present only in rows {phrase} the event of {name!r}")
    return found


def _is_landmark(is_positive: Bools, has_event: Bools, times: Floats) -> Bools:
    """Test, per column of ``times``, if ``is_positive`` means an event up to a threshold."""
    is_late = has_event & ~is_positive
    if (is_positive & ~has_event).any() or min(is_positive.sum(), is_late.sum()) < 5:
        return np.zeros(times.shape[1], bool)
    is_ordered = np.fmax.reduce(times[is_positive]) < np.fmin.reduce(times[is_late])
    is_significant = _compute_log_chances(is_positive[has_event])[-1] < 1.5 * _MAX_LOG_CHANCE
    is_complete = np.isnan(times[has_event]).mean(axis=0) < 0.1
    return is_ordered & is_significant & is_complete & (np.fmin.reduce(times) >= 0)


def _find_landmark_sources(
    sample: pd.DataFrame, statuses: Mapping[str, tuple[Bools, Bools]], name: str, target: Floats
) -> dict[str, str]:
    """Find the time and the status from which an outcome such as death in a year was derived."""
    candidates = [
        (status, is_positive, has_event)
        for status, masks in statuses.items()
        for has_event in masks
        for is_positive in (target == 1, target == 0)
        if has_event[is_positive].all() and _compute_log_chances(has_event)[is_positive.sum()] < -5
    ]
    found = {}
    for status, is_positive, has_event in candidates[:10]:
        for names, values in iter_numeric_blocks(sample):
            for time_name in names[_is_landmark(is_positive, has_event, values)]:
                found[time_name] = f"determines {name!r} together with {status!r}"
                found[status] = f"determines {name!r} together with {time_name!r}"
    return found


def _find_nested_deaths(
    statuses: Mapping[str, tuple[Bools, Bools]], name: str, target: Floats
) -> dict[str, str]:
    """Find death at another horizon: one of its values occurs in one class of ``target`` only."""
    return {
        status: f"records death, and one of its values determines {name!r}"
        for status, masks in statuses.items()
        if _DEATH_NAME.search(join_name_words(status))
        for mask in masks
        for is_member in (target == 1, target == 0)
        if is_member[mask].all() and _compute_log_chances(is_member)[mask.sum()] < _MAX_LOG_CHANCE
    }


def _find_follow_up_times(sample: pd.DataFrame, name: str, target: Floats) -> dict[str, str]:
    """Find columns that are named as a follow-up time and depend on ``target`` (|z| > 4)."""
    found = {}
    for column in _filter_time_names(sample):
        if _FOLLOW_UP_NAME.fullmatch(join_name_words(column)) and sample[column].dtype == float:
            ranks = sample[column].rank().to_numpy()
            correlation = _correlate(ranks[:, None], target)[0]
            if abs(correlation) * np.sqrt(np.isfinite(ranks).sum()) > 4:
                found[column] = f"is a follow-up time that depends on {name!r}"
    return found


def _correlate(values: Floats, target: Floats) -> Floats:
    """Return each column's correlation with ``target``, with mean imputation; 0 if constant."""
    is_present = ~np.isnan(values)
    filled = np.where(is_present, values, 0)
    x = is_present * (filled - filled.sum(axis=0) / np.maximum(is_present.sum(axis=0), 1))
    y = target - target.mean()
    norms = np.linalg.norm(x, axis=0) * np.linalg.norm(y)
    return y @ x / np.where(norms > 0, norms, np.inf)


def _find_bounded_times(sample: pd.DataFrame, name: str, time: Floats) -> dict[str, str]:
    """Find times that often equal ``time``, in some unit, and are otherwise on one side of it."""
    found = {}
    for names, values in iter_numeric_blocks(sample):
        is_candidate = (_correlate(values, time) > 0.2) & (np.fmin.reduce(values) >= 0)
        names, values = names[is_candidate], values[:, is_candidate]
        counts = np.isfinite(values).sum(axis=0)
        for ratio in {*_UNIT_RATIOS, *(1 / ratio for ratio in _UNIT_RATIOS)}:
            expected = ratio * time[:, None]
            # Either column can be rounded to one decimal after a conversion.
            tolerance = 1e-9 if ratio == 1 else 0.002 * expected + 0.051 * max(ratio, 1)
            is_equal = np.abs(values - expected) <= tolerance
            is_above = values > expected + tolerance
            above, equal = is_above.sum(axis=0), is_equal.sum(axis=0)
            below = counts - above - equal
            is_bounded = (np.minimum(above, below) <= equal / 15) & (equal >= 0.1 * counts)
            for index in np.flatnonzero(is_bounded):
                matched = time[is_equal[:, index]]
                if len(np.unique(matched)) >= 6 and matched.max() >= np.median(time):
                    side = "above" if above[index] <= below[index] else "below"
                    found[names[index]] = (
                        f"equals {name!r} in {equal[index] / counts[index]:.0%} of rows and is "
                        f"hardly ever {side} it"
                    )
    return found


def _find_status_columns(
    statuses: Mapping[str, object], times: Mapping[str, str]
) -> dict[str, str]:
    """Pair a time such as ``days_to_relapse`` with its status, such as ``relapse``."""

    def get_stem(name: str) -> tuple[str, ...]:
        return tuple(_ROLE_WORDS.sub("", join_name_words(name)).split())

    time_by_stem = {get_stem(name): name for name in times}
    return {
        name: f"is the status of {time_by_stem[stem]!r}"
        for name in statuses
        if (stem := get_stem(name)) and stem in time_by_stem
    }

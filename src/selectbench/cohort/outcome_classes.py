"""Parsing of a class or event column. A value is positive, negative, competing or missing."""

import re
from collections.abc import Sequence
from itertools import chain, combinations, compress
from typing import Any, NamedTuple

import numpy as np

from selectbench.arrays import Bools, Floats
from selectbench.cohort.faults import Fault
from selectbench.cohort.non_predictors import join_name_words
from selectbench.cohort.status_words import is_censoring_label, is_unknown_class_label
from selectbench.cohort.type_inference import make_factor
from selectbench.config.data import OutcomeConfig
from selectbench.errors import InputError, format_list
from selectbench.readers.cells import UNKNOWN_MARKERS, matches_level, normalise_level, parse_boolean
from selectbench.readers.numbers import parse_numbers
from selectbench.readers.sheet import Sheet

_UNKNOWN_LEVEL = re.compile(
    r"(\d+ )?(unk|unknown( .*)?|.* unknown|missing( .*)?|no (data|answer|information)|refused"
    r"|declined|(don t|dont|do not) know|prefer not to .*|pending|indeterminate|undetermined"
    r"|unevaluable|unspecified|unbekannt|inconnu|desconocido"
    r"|not (known|reported|recorded|stated|specified"
    r"|available|applicable|assessed|evaluated|evaluable|done|collected|documented|determined))"
)
_NON_EVENT_NAME = re.compile(
    r"cnsr|censor|censur|zensi|alive|\b(cens|cen|living|lives|lived|surviv(ed|or|ors|ing)|lebt|lebend"
    r"|vivant|vivo|(no|non|not|without) (event|death|dead|relapse|recurrence|progression))\b|free$"
)
_CODE_LEVEL = re.compile(r"-\d+|9+|(77|88|98)\d*")


class Indicator(NamedTuple):
    """A class or event column. ``values`` is 1 if positive, 0 if negative and NaN if missing.

    A row with a competing event has the value 0.
    """

    values: Floats
    is_competing: Bools
    description: str
    levels: tuple[str, ...]
    faults: list[Fault]


def factorise_classes(
    sheet: Sheet, name: str, declared: Sequence[str] = ()
) -> tuple[np.ndarray, list[str]]:
    """Return each row's class index and the classes. Missing and unknown values have index -1.

    A value in ``declared`` is a class even if its text means unknown.
    """
    factor = make_factor(*sheet.factorise(name))
    unknown = [
        level
        for level in factor.categories
        if normalise_level(level) in UNKNOWN_MARKERS
        or _UNKNOWN_LEVEL.fullmatch(join_name_words(level))
        if not any(matches_level(value, level) for value in declared)
    ]
    factor = factor.remove_categories(unknown)
    return factor.codes, list(factor.categories)


def has_non_event_name(name: str) -> bool:
    """Return whether ``name`` suggests that 1 marks the absence of the event, as in ``CNSR``."""
    return bool(_NON_EVENT_NAME.search(join_name_words(name)))


def parse_indicator(sheet: Sheet, name: str, config: OutcomeConfig, is_external: bool) -> Indicator:
    declared = {
        "positive": config.positive or ("True",),
        "negative": config.negative,
        "competing": config.competing or (),
    }
    codes, level_list = factorise_classes(sheet, name, [*chain(*declared.values())])
    if not level_list:
        raise InputError(f"{sheet.source}: the outcome {name!r} is empty.")
    levels = np.array(level_list, object)
    masks = {key: _match_levels(values, level_list).any(axis=0) for key, values in declared.items()}
    is_positive, is_negative, is_competing = masks.values()
    if not config.positive:
        _check_default_positive(sheet.source, name, level_list, is_competing, bool(config.event))
    if not (is_external and (is_positive.any() or (~is_competing).sum() <= 1)):
        _check_values_occur(sheet.source, name, "positive", config.positive, level_list)
    if not is_external:
        _check_values_occur(sheet.source, name, "competing", declared["competing"], level_list)
    for first, second in combinations(masks, 2):
        if len(shared := levels[masks[first] & masks[second]]):
            raise InputError(
                f"{sheet.source}: {format_list(shared)} of {name!r} is both {first!r} and "
                f"{second!r}."
            )
    is_declared = is_positive | is_negative | is_competing
    _check_boolean_levels(sheet, name, codes, list(map(parse_boolean, levels)), is_declared)
    positive_text, competing_text, negative_text = (
        " or ".join(levels[mask][:12])
        for mask in (is_positive, is_competing, ~is_positive & ~is_competing)
    )
    contrasts = [f"against {negative_text}"] if negative_text else []
    contrasts += [f"competing event: {competing_text}"] if competing_text else []
    return Indicator(
        np.append(is_positive, np.nan)[codes],
        np.append(is_competing, False)[codes],
        f"{name} = {positive_text}" + (f" ({'; '.join(contrasts)})" if contrasts else ""),
        tuple(levels),
        _find_undeclared_level_faults(sheet.source, name, levels[~is_declared].tolist(), config),
    )


def _check_default_positive(
    source: str, name: str, levels: list[str], is_competing: Bools, is_event: bool
) -> None:
    """Raise ``InputError`` unless yes, true or 1 clearly marks the event."""
    prefix = f"{source}: column {name!r} has the values {format_list(levels, 12)}"
    if None in map(parse_boolean, compress(levels, ~is_competing)):
        advice = (
            "List the events that preclude it, such as death, under 'competing'."
            if is_event
            else "For a score, add 'continuous: true' instead, and for three or more classes "
            "'multiclass: true'."
        )
        raise InputError(
            f"{prefix}, so say which is the event: add 'positive: ...' to the outcome. It can be "
            f"a list. {advice}"
        )
    is_labelled = all(":" in level for level in levels)  # as in 1:DECEASED
    if is_event and not is_labelled and has_non_event_name(name):
        raise InputError(
            f"{prefix}, and its name suggests that it marks the rows without the event. Say which "
            "value is the event: add 'positive: 0' to the outcome if 1 means censored or alive, "
            "or else 'positive: 1'."
        )


def _check_values_occur(
    source: str, name: str, key: str, values: Sequence[str], levels: list[str]
) -> None:
    if absent := list(compress(values, ~_match_levels(values, levels).any(axis=1))):
        raise InputError(
            f"{source}: {key!r} is {format_list(absent)}, but no row has that: column {name!r} has "
            f"the values {format_list(levels, 12)}."
        )


def _match_levels(values: Sequence[str], levels: Sequence[str]) -> Bools:
    """Return whether each config value denotes each level, with the shape (values, levels)."""
    are_booleans = None not in map(parse_boolean, levels)
    matches = [
        (are_booleans and parse_boolean(value) == parse_boolean(level))
        or matches_level(value, level)
        for value in values
        for level in levels
    ]
    return np.array(matches, bool).reshape(len(values), len(levels))


def _find_undeclared_level_faults(
    source: str, name: str, levels: list[str], config: OutcomeConfig
) -> list[Fault]:
    """Return a fault unless ``levels``, which the config does not name, are the one negative."""
    meanings = {level if parse_boolean(level) is None else parse_boolean(level) for level in levels}
    is_all_censored = config.competing == () and not config.negative
    if is_all_censored or len(meanings) <= (0 if config.negative else 1):
        return []
    message = (
        f"{source}: besides the event, the outcome {name!r} has the values "
        f"{format_list(levels, 12)}, and an unknown outcome must not count as no event. List those "
        f"that mean unknown under missing: {{{name}: [...]}}, and those that mean no event under "
        "the outcome's 'negative'."
    )
    if config.event:
        message += (
            " List those that preclude the event, such as death from another cause, under the "
            "outcome's 'competing': censoring them overstates the risk. 'competing: []' censors "
            "them all."
        )
    return [Fault(message, (name,), _propose_level_roles(name, levels, config))]


def _propose_level_roles(name: str, levels: list[str], config: OutcomeConfig) -> dict[str, Any]:
    """Return the ``data`` keys that probably account for the undeclared ``levels``."""
    unknown = [
        level
        for level in levels
        if _CODE_LEVEL.fullmatch(level)
        or (is_unknown_class_label(level) and not (config.event and is_censoring_label(level)))
    ]
    if 0 < len(unknown) < len(levels):
        return {"missing": {name: unknown}}
    if not config.event:
        return {"outcome": {"negative": [*config.negative, *levels]}}
    censored = list(filter(is_censoring_label, levels))
    if not censored:
        return {}
    causes = [*(config.competing or ()), *(level for level in levels if level not in censored)]
    roles = {"competing": causes, "negative": censored if len(censored) > 1 else []}
    return {"outcome": {key: values for key, values in roles.items() if values}}


def _check_boolean_levels(
    sheet: Sheet, name: str, codes: np.ndarray, booleans: list[bool | None], is_declared: Bools
) -> None:
    """Reject other text, such as "lost" or "yse", in a yes/no column. It would count as no."""
    if not {True, False} <= set(booleans):
        return
    _, is_text = parse_numbers(sheet, [name])
    is_invalid_level = np.array([boolean is None for boolean in booleans]) & ~is_declared
    is_invalid = np.append(is_invalid_level, False)[codes] & is_text[:, 0]
    if is_invalid.any() and not any(
        re.match(r"\d+:", text) for text in sheet.get_text(name)[is_invalid]
    ):
        raise InputError(
            f"{sheet.source}: the outcome {name!r} is neither yes nor no for "
            f"{sheet.format_cells(name, is_invalid)}. Correct these cells, or list the text under "
            "'missing'."
        )

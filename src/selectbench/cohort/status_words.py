"""The probable meanings of an outcome's labels, for refusals and for the guesses of ``init``."""

import re
from collections.abc import Sequence

from selectbench.cohort.non_predictors import join_name_words
from selectbench.readers.cells import parse_boolean

DEATH_WORDS = "died|dead|death|deceased|mortality"

_CENSORED = re.compile(
    r"((still )?alive|living|censor\w*|cens|none|ned|healthy|(\w+ )?free"
    r"|no (event|evidence|relapse|recurrence|progression|failure))"
    r"( (?!with )\w+)*"
)
_LOST = re.compile(r"lost( .*)?|ltfu?|lfu|withdr\w+( .*)?|drop(ped)? ?out|emigrated|transferred")
_UNCERTAIN = re.compile(
    r"equivocal|uncertain|unclear|unsure|not sure|maybe|ambiguous|inconclusive|invalid|excluded"
    r"|un(classified|classifiable|assigned|tested)|(not|non) (classified|tested|diagnostic)"
    r"|cannot be .*|tbd|n ?[dek]|[gtnm]?x"
)
_DEATH = re.compile(rf"(.* )?({DEATH_WORDS}|dod|doc|nrm|trm)( .*)?")
_OTHER_CAUSE = re.compile(r"(.* )?(other|non\w*|unrelated|without|competing|doc|nrm|trm)( .*)?")
_OPPOSITE_LABELS = (("positive", "negative"), ("pos", "neg"), ("case", "control"))


def _matches(pattern: re.Pattern[str], label: str) -> bool:
    """Match the words of ``label``, without a code as in ``2:DEAD``."""
    return bool(pattern.fullmatch(join_name_words(re.sub(r"^\d+: ?", "", label))))


def is_censoring_label(label: str) -> bool:
    return parse_boolean(label) is False or _matches(_CENSORED, label) or _matches(_LOST, label)


def is_unknown_class_label(label: str) -> bool:
    """Return whether ``label``, such as "lost" or "equivocal", is probably not a class."""
    return _matches(_LOST, label) or _matches(_UNCERTAIN, label)


def has_binary_labels(labels: Sequence[str]) -> bool:
    """Return whether ``labels`` include yes and no, alive and dead, or a like pair."""
    words = set(map(join_name_words, labels))
    booleans = {parse_boolean(label) for label in labels if ":" not in label}
    return (
        booleans >= {True, False}
        or any(words.issuperset(pair) for pair in _OPPOSITE_LABELS)
        or all(any(_matches(pattern, label) for label in labels) for pattern in (_CENSORED, _DEATH))
    )


def guess_cause_of_interest(labels: Sequence[str]) -> str | None:
    """Return the cause among an event column's ``labels`` with which the others compete."""
    causes = [label for label in labels if not is_censoring_label(label)]
    if len(causes) == len(labels):
        return None
    causes = [label for label in causes if not _matches(_OTHER_CAUSE, label)]
    causes = [label for label in causes if not _matches(_DEATH, label)] or causes
    if len(causes) > 1:
        causes = [label for label in causes if parse_boolean(label)]
    return causes[0] if len(causes) == 1 else None

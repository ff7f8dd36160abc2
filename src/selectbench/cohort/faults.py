"""Faults in a study's data, collected so that one pass reports all of them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from selectbench.errors import InputError

_MAX_LISTED_FAULTS = 15


@dataclass(frozen=True)
class Fault:
    """One reason to refuse a study.

    Attributes
    ----------
    message : names the file, the column, the cause and the fix.
    columns : the fault is void if ``confirm`` lists one of these.
    proposal : the keys of the ``data`` section that probably fix it, for ``init``.
    blocks_proposals : later faults can be effects of this one, so ``init`` ignores their proposals.
    """

    message: str
    columns: tuple[str, ...] = ()
    proposal: Mapping[str, Any] = field(default_factory=dict)
    blocks_proposals: bool = False


@contextmanager
def collect_fault(faults: list[Fault]) -> Iterator[None]:
    """Append an ``InputError`` of the block to ``faults``, for a later ``raise_faults``."""
    try:
        yield
    except InputError as error:
        faults.append(Fault(str(error)))


def filter_unconfirmed(faults: Iterable[Fault], confirmed: Collection[str]) -> list[Fault]:
    return [fault for fault in faults if not any(name in confirmed for name in fault.columns)]


def format_faults(faults: Sequence[Fault]) -> str:
    messages = list(dict.fromkeys(fault.message for fault in faults))
    if len(messages) <= 1:
        return "".join(messages)
    lines = [f"{len(messages):,} faults:", *(f"- {text}" for text in messages[:_MAX_LISTED_FAULTS])]
    if len(messages) > _MAX_LISTED_FAULTS:
        lines.append(f"- and {len(messages) - _MAX_LISTED_FAULTS:,} more.")
    return "\n".join(lines)


def raise_faults(faults: Sequence[Fault]) -> None:
    """Raise one ``InputError`` that lists ``faults``, if there are any."""
    if faults:
        raise InputError(format_faults(faults))

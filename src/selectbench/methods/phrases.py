"""The phrases from which a selector builds its description."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from selectbench.descriptions import Clause, ComponentDescription


class Phrase(NamedTuple):
    """Report text, the ``references`` that it cites, and the ``options`` whose values it states."""

    text: str
    references: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


def build_description(
    name: Phrase, clauses: Sequence[Phrase], options: Mapping[str, object]
) -> ComponentDescription:
    """Combine the phrases, and list the ``options`` that none of them states."""
    stated_options = {option for phrase in (name, *clauses) for option in phrase.options}
    return ComponentDescription(
        name.text,
        name.references,
        tuple(Clause(clause.text, clause.references) for clause in clauses),
        tuple((key, value) for key, value in options.items() if key not in stated_options),
    )

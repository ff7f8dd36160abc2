"""What methods and models say about themselves in a report's methods section."""

from typing import NamedTuple


class ComponentDescription(NamedTuple):
    """A method or a model as it was configured.

    The report writes ``name``, the citation marks of ``references``, and then each clause.

    Attributes
    ----------
    name : a noun phrase, such as "the lasso".
    references : the full text of each work to cite.
    clauses : further phrases, such as how the size or the penalty was set, each with the works
        that it cites.
    options : the options that neither ``name`` nor ``clauses`` state.
    """

    name: str
    references: tuple[str, ...] = ()
    clauses: tuple[Clause, ...] = ()
    options: tuple[tuple[str, object], ...] = ()


class Clause(NamedTuple):
    text: str
    references: tuple[str, ...] = ()

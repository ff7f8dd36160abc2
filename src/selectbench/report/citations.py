"""The numbering of a report's references, in order of first use."""


class Citations:
    """Call with references to get a citation mark such as `` [2, 5]``, with a leading space."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def __call__(self, *references: str) -> str:
        numbers = sorted(
            self._numbers.setdefault(reference, len(self._numbers) + 1) for reference in references
        )
        return f" {numbers}" if numbers else ""

    @property
    def references(self) -> list[str]:
        """The references cited so far, in the order of their numbers."""
        return list(self._numbers)

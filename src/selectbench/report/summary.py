"""The content of ``summary.json``, from which the index page is built."""

import json
from dataclasses import asdict, dataclass
from typing import Self

from selectbench.report.answer import Conclusion
from selectbench.report.limitations import LimitationKind

SUMMARY_FILE_NAME = "summary.json"


@dataclass(frozen=True)
class ReportSummary:
    """A study's headline, and the kinds of its limitations in decreasing order of severity."""

    title: str
    subtitle: str
    is_simulated: bool
    conclusion: Conclusion
    headline: str
    limitations: tuple[LimitationKind, ...]

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False, indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        fields = json.loads(text)
        fields["conclusion"] = Conclusion(fields["conclusion"])
        fields["limitations"] = tuple(map(LimitationKind, fields["limitations"]))
        return cls(**fields)

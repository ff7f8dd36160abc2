"""The description of a named or simulated cohort."""

from dataclasses import dataclass
from typing import Any

from selectbench.records import DatasetMetadata


@dataclass(frozen=True)
class DatasetSpec:
    """``defaults`` holds keys of the ``data`` section. ``caution`` states a known limitation."""

    defaults: dict[str, Any]
    metadata: DatasetMetadata
    credit: str = ""
    caution: str = ""

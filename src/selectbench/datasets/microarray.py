"""The multiclass cohorts of the R package datamicroarray."""

from selectbench.datasets.spec import DatasetSpec
from selectbench.records import DatasetMetadata
from selectbench.tasks import MULTICLASS

MICROARRAY_DIRECTORY = "microarray"
CLASS_COLUMN = "class"


def _make_spec(rows: int, variables: int, source: str, caution: str = "") -> DatasetSpec:
    return DatasetSpec(
        {"outcome": {"column": CLASS_COLUMN, "multiclass": True}},
        DatasetMetadata(MULTICLASS.name, rows, variables),
        f"{source}, from the R package datamicroarray.",
        caution,
    )


MICROARRAY_COHORTS = {
    "khan": _make_spec(63, 2308, "Small round blue cell tumours (Khan et al. 2001)"),
    "sorlie": _make_spec(
        85,
        456,
        "Breast cancer subtypes (Sorlie et al. 2001)",
        "The subtypes may have been defined by clustering these genes in these samples, which "
        "would make every estimate optimistic.",
    ),
    "christensen": _make_spec(217, 1413, "DNA methylation by tissue (Christensen et al. 2009)"),
}

"""The 50 radiomics cohorts of radMLBench. Their published sizes allow planning with no download."""

from importlib.resources import files

from selectbench.datasets.spec import DatasetSpec
from selectbench.records import DatasetMetadata
from selectbench.tasks import BINARY

RADMLBENCH_PREFIX = "radmlbench/"

_CAUTION = (
    "The features were imputed and z-scored on all patients before they were published, so those "
    "steps have seen the test rows."
)


def _read_specs() -> dict[str, DatasetSpec]:
    lines = files(__package__).joinpath("radmlbench_sizes.tsv").read_text().splitlines()
    return {
        RADMLBENCH_PREFIX + name: DatasetSpec(
            {"outcome": "Target"},
            DatasetMetadata(BINARY.name, int(rows), int(variables)),
            f"The radiomics cohort {name}, from radMLBench (Demircioglu 2024), which cites its "
            "source. The data keep their owners' licence.",
            _CAUTION,
        )
        for name, rows, variables in map(str.split, lines[1:])
    }


RADMLBENCH_COHORTS = _read_specs()

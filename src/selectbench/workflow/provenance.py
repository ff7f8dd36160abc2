"""The record that each job leaves of what it read, ran and wrote.

A job's outputs are current if its record equals the one that it would write now. Neither dates nor
``.snakemake/`` are consulted, so the answer is the same in a copy of the project.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from selectbench.store import hash_file, read_json, read_manifest, write_json
from selectbench.workflow.fingerprint import hash_values

DIRECTORY_NAME = "provenance"

# These params do not change a job's outputs.
_UNRECORDED_PARAMS = {"captions", "checked_cohort"}

type Checksums = dict[str, str | None]


@dataclass(frozen=True)
class JobSpec:
    """A job as its rule declares it. ``record_path`` is its ``log.provenance``."""

    record_path: Path
    params: Mapping[str, Any]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @classmethod
    def from_snakemake(cls, job: Any) -> Self:
        """Take a job of Snakemake's DAG, or the ``snakemake`` object of a script."""
        params = {key: value for key, value in job.params.items() if key not in _UNRECORDED_PARAMS}
        paths = (tuple(map(str, files)) for files in (job.input, job.output))
        return cls(Path(job.log.provenance), params, *paths)

    @property
    def directory(self) -> Path:
        """The study's directory, or the results directory for a job that spans studies."""
        return next(path.parent for path in self.record_path.parents if path.name == DIRECTORY_NAME)

    def is_current(self, hash_function: Callable[[str], str | None]) -> bool:
        record = read_json(self.record_path)
        return (
            record is not None
            and bool(self.outputs)
            and record["params"] == make_portable(self.params)
            and record["inputs"] == hash_paths(self.inputs, hash_function)
            and record["outputs"] == hash_paths(self.outputs, hash_function)
        )

    def write_record(self, input_checksums: Checksums) -> None:
        """The record is private, because a row filter in ``params`` may list patients' IDs."""
        record = {
            "params": make_portable(self.params),
            "inputs": input_checksums,
            "outputs": hash_paths(self.outputs),
        }
        write_json(self.record_path, record, is_private=True)


def hash_path(path: str) -> str | None:
    """Hash a file, or the files that a directory's manifest lists. None if it does not exist."""
    if not Path(path).is_dir():
        return hash_file(path)
    return hash_values({name: hash_file(Path(path, name)) for name in read_manifest(path) or ()})


def hash_paths(
    paths: Iterable[str], hash_function: Callable[[str], str | None] = hash_path
) -> Checksums:
    checksums: Checksums = make_portable({path: hash_function(path) for path in paths})
    return checksums


def make_portable(value: Any) -> Any:
    """Return ``value`` as JSON would, with paths under the working directory relative to it."""
    prefix = json.dumps(f"{Path.cwd()}/").removesuffix('"')
    return json.loads(json.dumps(value, default=str).replace(prefix, '"'), parse_constant=str)

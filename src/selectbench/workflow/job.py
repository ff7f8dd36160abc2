"""What every script in ``workflow/scripts`` shares. It is imported by each job, so it is light."""

import os
import signal
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from selectbench.errors import InputError
from selectbench.store import load_pickle
from selectbench.workflow.fingerprint import hash_values
from selectbench.workflow.provenance import Checksums, JobSpec, hash_paths, make_portable
from selectbench.workflow.usage import record_resource_usage

_PARENT_POLL_SECONDS = 0.5


@contextmanager
def record_job(snakemake: Any) -> Iterator[None]:
    """Send the block's messages to the job's log. On success, write its benchmark and record."""
    spec = JobSpec.from_snakemake(snakemake)
    _redirect_output(snakemake.log.messages)
    try:
        with _exit_with_parent(snakemake.parent_pid):
            input_checksums = hash_paths(spec.inputs)
            _check_unchanged(spec.params.get("checksums", {}), input_checksums)
            with record_resource_usage(Path(snakemake.log.benchmark)):
                yield
            spec.write_record(input_checksums)
    except (InputError, OSError) as error:
        sys.exit("\n".join([f"error: {error}", *getattr(error, "__notes__", [])]))
    except Exception:  # noqa: BLE001
        sys.exit(traceback.format_exc().rstrip())


def load_batches(paths: Sequence[str]) -> list[Any]:
    return [item for path in paths for item in load_pickle(path)]


def load_batches_by_method(labels: Sequence[str], paths: Sequence[str]) -> dict[str, list[Any]]:
    """``paths`` has the same number of batches for each method, in the order of ``labels``."""
    return {label: load_batches(batch) for label, batch in _group_paths(labels, paths).items()}


def read_tables_by_study(names: Sequence[str], *path_lists: Sequence[str]) -> dict[str, Any]:
    """Each list has the same number of tables or directories for each study, in order."""
    from selectbench.tables import read_tables

    groups = [_group_paths(names, paths) for paths in path_lists]
    return {
        name: read_tables(*(path for group in groups for path in group[name])) for name in names
    }


def get_tuning_directory(cohort_path: str, code: Mapping[str, Any]) -> Path:
    """Return where a study's jobs share tuned hyperparameters. It differs for different code."""
    checksums = [value for name, value in code["source"].items() if not name.startswith("stages/")]
    return Path(cohort_path).with_name("tuning") / hash_values(checksums, code["libraries"])


def _group_paths(keys: Sequence[str], paths: Sequence[str]) -> dict[str, list[str]]:
    """Divide ``paths`` into consecutive groups of equal size, one for each key."""
    size = len(paths) // len(keys)
    return {key: list(paths)[index * size : (index + 1) * size] for index, key in enumerate(keys)}


def _check_unchanged(planned_checksums: Mapping[str, str], checksums: Checksums) -> None:
    """The number of splits and the default methods were derived from the planned content."""
    for path, checksum in make_portable(planned_checksums).items():
        if checksums.get(path, checksum) != checksum:
            raise InputError(f"{path} has changed since this run started. Run again.")


def _redirect_output(path: str) -> None:
    """The log is private, because a message may quote a patient's row."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
        os.dup2(descriptor, stream.fileno())
    os.close(descriptor)


@contextmanager
def _exit_with_parent(parent_pid: int) -> Iterator[None]:
    """Stop the job if Snakemake is killed. A timer is used, as a thread would make fork unsafe."""

    def check_parent(*_: object) -> None:
        try:
            os.kill(parent_pid, 0)
        except ProcessLookupError:
            signal.setitimer(signal.ITIMER_REAL, 0)
            sys.exit(f"error: Snakemake (process {parent_pid}) has ended. Run again to resume.")

    signal.signal(signal.SIGALRM, check_parent)
    signal.siginterrupt(signal.SIGALRM, False)
    signal.setitimer(signal.ITIMER_REAL, _PARENT_POLL_SECONDS, _PARENT_POLL_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)

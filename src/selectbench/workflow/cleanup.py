"""Before a run starts: check whose results it would replace, and remove those that are stale.

Otherwise a run that fails half-way would leave an old report beside new tables.
"""

import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from selectbench.errors import InputError
from selectbench.store import (
    PARTIAL_PREFIX,
    clear_directory,
    read_json,
    read_manifest,
    remove_output,
    write_json,
)
from selectbench.workflow.provenance import DIRECTORY_NAME, JobSpec, make_portable

REPLACE_VARIABLE = "SELECTBENCH_REPLACE"

_OWNER_PATH = Path(DIRECTORY_NAME, "owner.json")
_PAGE_NAMES = ("report.html", "tables.xlsx", "tables.tex", "summary.json")


def check_owner(directory: Path, owner: Mapping[str, Any]) -> None:
    """Raise ``InputError`` if the study in ``directory`` was computed from another config.

    ``owner`` has the paths of the ``config_files`` and a checksum of the study's ``data`` section.
    Adding or dropping a file of overrides, or renaming the config, makes no other config.
    """
    if (recorded := read_json(directory / _OWNER_PATH)) is None:
        return
    files, recorded_files = set(make_portable(owner["config_files"])), set(recorded["config_files"])
    if files <= recorded_files or recorded_files <= files:
        return
    other_files = sorted(recorded_files - files)
    if recorded["data"] == owner["data"] and not any(Path(file).exists() for file in other_files):
        return
    raise InputError(
        f"{directory} holds a study of another config, {', '.join(other_files)}. Rename the study "
        f"to keep both. To replace it, pass --replace to 'selectbench run', or set "
        f"{REPLACE_VARIABLE}=1."
    )


def write_owner(directory: Path, owner: Mapping[str, Any]) -> None:
    write_json(directory / _OWNER_PATH, make_portable(owner), is_private=True)


def prepare_directory(directory: Path, is_study: bool) -> None:
    """Make the subdirectories with patient-level data private, and remove interrupted writes."""
    for name in ("logs", DIRECTORY_NAME, *(["work"] if is_study else [])):
        (directory / name).mkdir(parents=True, exist_ok=True)
        restrict_to_owner(directory / name)
    # Below the results directory are studies that another run may be writing.
    for path in list(directory.glob(f"{'**/' if is_study else ''}{PARTIAL_PREFIX}*/")):
        shutil.rmtree(path)


def restrict_to_owner(path: Path) -> None:
    if (mode := path.stat().st_mode) & 0o077:
        path.chmod(mode & ~0o077)


def remove_stale_results(
    pending_jobs: Sequence[JobSpec], study_directories: Collection[Path]
) -> None:
    """Remove the outputs of ``pending_jobs``, and the results that were derived from them.

    A derived file in ``work/`` stays: nobody reads it without checking its record.
    """
    for job in pending_jobs:
        _remove_outputs(job.outputs, job.record_path)
    stale_paths = {path for job in pending_jobs for path in job.outputs}
    directories = {*study_directories, *(directory.parent for directory in study_directories)}
    directories |= {job.directory for job in pending_jobs}
    records = {
        path: record
        for directory in directories
        for path in (directory / DIRECTORY_NAME).rglob("*.json")
        if "inputs" in (record := read_json(path) or {})
    }
    for directory in study_directories:
        # The index also shows the studies of other configs, which are not among its inputs.
        if index_record := records.get(directory.parent / DIRECTORY_NAME / "index.json"):
            index_record["inputs"][make_portable(directory / "summary.json")] = None
    while derived := [path for path in records if stale_paths & records[path]["inputs"].keys()]:
        for path in derived:
            outputs = records.pop(path)["outputs"]
            stale_paths.update(outputs)
            if not all(map(_is_intermediate, outputs)):
                _remove_outputs(filter(_is_inside_project, outputs), path)


def remove_unrecorded_results(directory: Path) -> None:
    """Remove the pages, figures and model of a study that has no provenance."""
    if not any((directory / DIRECTORY_NAME).glob("*.json")):
        for name in (*_PAGE_NAMES, "model", "figures"):
            _remove_outputs([str(directory / name)], directory / _OWNER_PATH)


def _remove_outputs(paths: Iterable[str], record_path: Path) -> None:
    """An output that the user has edited since its record was written is kept as ``NAME.bak``."""
    checksums = (read_json(record_path) or {}).get("outputs", {})
    for name in paths:
        path = Path(name)
        if path.is_dir():
            _clear_output_directory(path)
        elif name in checksums and not _is_intermediate(name):
            remove_output(path, checksums[name])
        else:
            path.unlink(missing_ok=True)
    record_path.unlink(missing_ok=True)


def _clear_output_directory(directory: Path) -> None:
    """Without a manifest, as version 0.1 left it, the files are recognised by name."""
    if read_manifest(directory) is not None:
        clear_directory(directory)
        return
    figures = read_json(directory / "captions.json") or []
    names = [f"{figure['name']}.{suffix}" for figure in figures for suffix in ("png", "pdf")]
    for name in (*names, "captions.json", "coefficients.tsv", "simulations.tsv"):
        (directory / Path(name).name).unlink(missing_ok=True)
    # The config of this model is unknown, so it is kept as a backup.
    remove_output(directory / "model.zip", None)


def _is_intermediate(path: str) -> bool:
    return Path(path).suffix == ".pkl"


def _is_inside_project(path: str) -> bool:
    """A record that was copied from another project may name that project's files."""
    return not Path(path).is_absolute()

"""Atomic writes, directories shared with the user, and the pickles that stages pass on."""

import hashlib
import json
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

StrPath = str | os.PathLike[str]

PARTIAL_PREFIX = ".partial-"
MANIFEST_NAME = ".manifest.json"
"""In a directory that may also hold the user's files, the checksums of those written here."""


@contextmanager
def write_atomically(path: StrPath, *, is_private: bool = False) -> Iterator[Path]:
    """Yield a temporary path for a file or a directory, and rename it to ``path`` on success.

    A file that replaces another keeps its permissions. With ``is_private``, for patient-level
    data, a new file is readable by its owner only.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=PARTIAL_PREFIX) as directory:
        temporary_path = Path(directory) / target.name
        try:
            yield temporary_path
        except OSError as error:
            # The error of a failed write, as on a full disk, has no file name.
            error.filename = error.filename or str(target)
            raise
        if temporary_path.is_dir() and target.is_dir():
            shutil.rmtree(target)
        elif target.exists():
            shutil.copymode(target, temporary_path)
        elif is_private:
            temporary_path.chmod(temporary_path.stat().st_mode & 0o700)
        temporary_path.replace(target)


def write_json(path: StrPath, value: object, *, is_private: bool = False) -> None:
    with write_atomically(path, is_private=is_private) as temporary_path:
        temporary_path.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def read_json(path: StrPath) -> Any:
    """Return the content of a file from `write_json`, or None if it is absent or truncated."""
    try:
        return json.loads(Path(path).read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None


def hash_file(path: StrPath) -> str | None:
    """Return the SHA-256 of a file, or None if it does not exist."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except FileNotFoundError:
        return None


@contextmanager
def update_directory(path: StrPath) -> Iterator[Path]:
    """Yield an empty directory. On success its files replace those of the previous update.

    Other files in ``path`` are the user's, and are kept.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=PARTIAL_PREFIX) as directory:
        staging = Path(directory)
        yield staging
        files = sorted(file for file in staging.rglob("*") if file.is_file())
        manifest = {file.relative_to(staging).as_posix(): hash_file(file) for file in files}
        if read_manifest(target) is not None:
            clear_directory(target)
            for name, checksum in manifest.items():
                remove_output(target / name, checksum)
        # The manifest comes first, so that an interruption leaves no file unlisted.
        write_json(target / MANIFEST_NAME, manifest)
        for name in manifest:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staging / name, target / name)


def read_manifest(directory: StrPath) -> dict[str, str] | None:
    """Return the checksums by name of the files from `update_directory`, if it was called."""
    manifest = read_json(Path(directory, MANIFEST_NAME))
    return manifest and {
        name: checksum
        for name, checksum in manifest.items()
        if not Path(name).is_absolute() and ".." not in Path(name).parts
    }


def clear_directory(directory: StrPath) -> None:
    """Remove the files that `update_directory` wrote."""
    if manifest := read_manifest(directory):
        for name, checksum in manifest.items():
            remove_output(Path(directory, name), checksum)
        write_json(Path(directory, MANIFEST_NAME), {})


def remove_output(path: Path, checksum: str | None) -> None:
    """Remove a file that was written with ``checksum``. If it differs, rename it ``NAME.bak``."""
    if (actual_checksum := hash_file(path)) is None:
        return
    if actual_checksum == checksum:
        path.unlink()
        return
    backups = (path.with_name(f"{path.name}.bak{index or ''}") for index in count())
    path.rename(next(backup for backup in backups if not backup.exists()))


def save_pickle(path: StrPath, value: object) -> None:
    """Write a stage's output. It may hold patients' rows, so only its owner can read it."""
    with write_atomically(path, is_private=True) as temporary, temporary.open("wb") as file:
        pickle.dump(value, file, protocol=5)


def load_pickle(path: StrPath) -> Any:
    """Load the output of an earlier stage. It is never called on a user's files."""
    with Path(path).open("rb") as file:
        return pickle.load(file)

"""Checksummed, resumable downloads, with a local mirror for machines without a network."""

import os
import sys
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from selectbench.errors import InputError

if TYPE_CHECKING:
    import requests

MIRROR_VARIABLE = "SELECTBENCH_MIRROR"
CACHE_VARIABLE = "SELECTBENCH_CACHE"
MAX_RETRIES = 4
BACKOFF_FACTOR = 0.5
_MAX_CONNECTION_RETRIES = 2
_MAX_RETRY_AFTER_SECONDS = 60
_TIMEOUT_SECONDS = 30


class RemoteFile(NamedTuple):
    """``name`` is the file's path relative to the mirror and to the cache."""

    name: str
    checksum: str
    url: str


def list_remote_files() -> list[RemoteFile]:
    lines = files(__package__).joinpath("registry.txt").read_text().splitlines()
    return [RemoteFile(*line.split()) for line in lines]


def fetch_cohort_files(cohort_name: str) -> dict[str, Path]:
    """Return the verified paths of a cohort's files, by file name.

    They are the files in the directory ``cohort_name``, or the one file with that stem.
    """
    return {
        Path(remote.name).name: fetch_file(remote)
        for remote in list_remote_files()
        if cohort_name in (remote.name.partition("/")[0], remote.name.rpartition(".")[0])
    }


def fetch_file(remote: RemoteFile) -> Path:
    """Return the file from the read-only mirror or the cache, or else download it to the cache."""
    import pooch

    mirror = os.environ.get(MIRROR_VARIABLE)
    if mirror and not Path(mirror).is_dir():
        raise InputError(
            f"{MIRROR_VARIABLE} is {mirror!r}, which is not a directory. Correct or unset it."
        )
    if mirror and (mirrored_path := Path(mirror, remote.name)).is_file():
        if not pooch.hashes.hash_matches(str(mirrored_path), remote.checksum):
            instruction = _format_manual_download(remote, mirrored_path)
            raise InputError(f"{mirrored_path} has the wrong checksum. {instruction}")
        return mirrored_path
    target = Path(os.environ.get(CACHE_VARIABLE) or pooch.os_cache("selectbench"), remote.name)
    pooch.get_logger().setLevel("WARNING")

    def download(url: str, temporary_path: str, _: object) -> None:
        print(f"Downloading {remote.name}", file=sys.stderr)
        _download_resumably(url, Path(temporary_path), target.with_name(f"{target.name}.part"))

    try:
        return Path(
            pooch.retrieve(remote.url, remote.checksum, target.name, target.parent, None, download)
        )
    except OSError as error:  # This includes requests.RequestException.
        cause = f"could not be downloaded ({type(error).__name__}: {error})"
    except ValueError:
        cause = "was downloaded with the wrong checksum, and discarded"
    raise InputError(
        f"{remote.name} {cause}. Run again to retry. {_format_manual_download(remote, target)} "
        f"With no network, {MIRROR_VARIABLE} can name a directory that holds {remote.name}."
    )


def _format_manual_download(remote: RemoteFile, target: Path) -> str:
    return f"You can fetch {remote.url} ({remote.checksum}) yourself and put it at {target}."


def _create_session() -> requests.Session:
    """Return a session that retries connection errors, 429 and 5xx, with exponential backoff."""
    import requests
    from requests.adapters import HTTPAdapter
    from urllib3.util import Retry

    retry = Retry(
        total=MAX_RETRIES,
        connect=_MAX_CONNECTION_RETRIES,
        read=_MAX_CONNECTION_RETRIES,
        status_forcelist=(429, *range(500, 600)),
        backoff_factor=BACKOFF_FACTOR,
        retry_after_max=_MAX_RETRY_AFTER_SECONDS,
        raise_on_status=False,
    )
    session = requests.Session()
    for prefix in ("http://", "https://"):
        session.mount(prefix, HTTPAdapter(max_retries=retry))
    return session


def _download_resumably(url: str, temporary_path: Path, partial_path: Path) -> None:
    """Download to ``temporary_path``. ``partial_path`` keeps an incomplete file between runs."""
    with suppress(FileNotFoundError):
        partial_path.replace(temporary_path)  # Atomic, so only one concurrent job resumes it.
    try:
        with _create_session() as session:
            # urllib3 does not retry errors in a streamed body, so those are resumed here.
            while not _download_remainder(session, url, temporary_path):
                pass
    except BaseException:
        if temporary_path.stat().st_size:
            temporary_path.replace(partial_path)
        raise


def _download_remainder(session: requests.Session, url: str, path: Path) -> bool:
    """Append the missing bytes to ``path``. Return False if only some of them were received."""
    import requests

    offset = path.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})
    with session.get(url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        if response.status_code == requests.codes.range_not_satisfiable:
            return True  # No bytes remain, and the caller verifies the checksum.
        response.raise_for_status()
        try:
            is_resumed = response.status_code == requests.codes.partial_content
            with path.open("ab" if is_resumed else "wb") as file:
                file.writelines(response.iter_content(1 << 14))
        except requests.RequestException:
            if path.stat().st_size > offset:
                return False
            raise
    return True

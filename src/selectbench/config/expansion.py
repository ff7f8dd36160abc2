"""Shorthands that are expanded before validation: ``defaults``, and one study per cohort."""

import glob
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from selectbench.errors import InputError

type Keys = dict[str, Any]

NAME_PLACEHOLDER = "{name}"
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")


def merge_keys(defaults: Mapping[str, Any], keys: Mapping[str, Any]) -> Keys:
    """Return ``defaults`` overridden by ``keys``. A section is merged key by key, one level deep.

    A section with another ``kind`` replaces the default, whose keys would not apply to it.
    """
    merged = {**defaults, **keys}
    for key, section in keys.items():
        default = defaults.get(key)
        if isinstance(section, dict) and isinstance(default, dict):
            default_kind = default.get("kind", "kfold")
            if section.get("kind", default_kind) == default_kind:
                merged[key] = default | section
    return merged


def expand_study(name: str, study: Keys, directory: Path) -> dict[str, Keys]:
    """Return one study per cohort, named ``NAME-LABEL``, or else ``study`` alone.

    The cohorts are the files that a glob in ``data.path`` matches, relative to ``directory``, or a
    list in ``data.builtin`` or ``data.download``. Each label replaces ``NAME_PLACEHOLDER``.
    """
    data = study.get("data")
    for key, value in data.items() if isinstance(data, dict) else ():
        location = f"config: studies.{name}.data.{key}"
        if key == "path" and is_glob(value) and not (directory / value).exists():
            sources = match_files(value, directory, location)
        elif key in ("builtin", "download") and isinstance(value, list):
            sources = _index_by_label(map(str, value), lambda item: Path(item).name, location)
        else:
            continue
        studies = {}
        for label, source in sources.items():
            studies[f"{name}-{label}"] = keys = _fill_placeholder(study, label)
            keys["data"][key] = source
        return studies
    return {name: study}


def is_glob(value: Any) -> bool:
    return isinstance(value, str) and ("*" in value or "?" in value)


def label_files(paths: Iterable[str], location: str) -> dict[str, str]:
    """Return ``paths`` by their stems, or by their directories' names if all stems are equal."""
    paths = list(paths)
    if len(paths) > 1 and len({_get_stem(Path(path).name) for path in paths}) == 1:
        return _index_by_label(paths, lambda path: Path(path).absolute().parent.name, location)
    return _index_by_label(paths, lambda path: _get_stem(Path(path).name), location)


def match_files(pattern: str, directory: Path, location: str) -> dict[str, str]:
    """Return paths by label: the file's stem, or its directory's name if only that is a glob."""
    expanded = Path(pattern).expanduser()
    matches = glob.glob(str(expanded), root_dir=directory, recursive=True)  # noqa: PTH207
    # Excel keeps a lock file "~$NAME" beside an open workbook.
    paths = sorted(
        path
        for path in matches
        if (directory / path).is_file() and not Path(path).name.startswith("~$")
    )
    if not paths:
        raise InputError(f"{location}: {pattern!r} matches no file in {directory}.")
    first = next(index for index, part in enumerate(expanded.parts) if is_glob(part))

    def make_label(path: str) -> str:
        *parents, file_name = Path(path).parts[first:]
        return "-".join([*parents, _get_stem(file_name)] if is_glob(expanded.name) else parents)

    return _index_by_label(paths, make_label, location)


def _get_stem(file_name: str) -> str:
    path = Path(file_name)
    return Path(path.stem).stem if path.suffix.lower() in _COMPRESSION_SUFFIXES else path.stem


def _index_by_label(
    sources: Iterable[str], make_label: Callable[[str], str], location: str
) -> dict[str, str]:
    sources_by_label: dict[str, str] = {}
    for source in sources:
        label = make_label(source)
        if (other := sources_by_label.setdefault(label, source)) != source:
            raise InputError(
                f"{location}: {other!r} and {source!r} would both be named {label!r}. Rename one, "
                "or leave it out."
            )
    if not sources_by_label:
        raise InputError(f"{location}: the list is empty. Name at least one cohort.")
    return sources_by_label


def _fill_placeholder(value: Any, label: str) -> Any:
    if isinstance(value, dict):
        return {key: _fill_placeholder(item, label) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill_placeholder(item, label) for item in value]
    return value.replace(NAME_PLACEHOLDER, label) if isinstance(value, str) else value

"""Config files, read and validated."""

import sys
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field, ValidationError

from selectbench.config.claim import Claim
from selectbench.config.expansion import Keys, expand_study, merge_keys
from selectbench.config.section import Section
from selectbench.config.study import Study
from selectbench.config.yaml_loader import StrictLoader
from selectbench.errors import InputError, suggest_name
from selectbench.store import StrPath


class Config(Section):
    """``defaults`` is empty after ``parse_config``, which merges it into the studies."""

    seed: int = 1
    studies: dict[str, Study] = Field(min_length=1)
    defaults: dict[str, Any] = Field(default_factory=dict, exclude=True)
    claims: tuple[Claim, ...] = ()


def read_yaml(path: StrPath) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as file:
            content = yaml.load(file, StrictLoader)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"cannot read the config: {error}") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: a config is a mapping with the key 'studies'.")
    return content


def read_config(path: StrPath) -> Config:
    return parse_config(read_yaml(path), [path])


def parse_config(values: Mapping[str, Any], files: Sequence[StrPath]) -> Config:
    """Validate the merged ``values`` of some config files.

    A study's paths are relative to the last file that gives its data. The files' directories become
    importable, so that a plug-in can be next to its config.
    """
    contents = [(Path(file).resolve().parent, read_yaml(file)) for file in files]
    directories: dict[str, Path] = {}
    for directory, content in contents:
        if str(directory) not in sys.path:
            sys.path.append(str(directory))
        directories |= {
            name: directory
            for name, keys in _get_studies(content).items()
            if "data" in keys or name not in directories
        }
    studies: dict[str, Study] = {}
    for family, family_keys in _get_studies(values).items():
        directory = directories.get(family, Path.cwd())
        defaults = _collect_defaults(family, values, [content for _, content in contents])
        for name, keys in expand_study(
            family, merge_keys(defaults, family_keys), directory
        ).items():
            if name in studies:
                raise InputError(f"config: two studies are named {name!r}. Rename one.")
            studies[name] = validate_section(Study, keys, ("studies", family), directory)
    config_keys = {**values, "studies": studies, "defaults": {}}
    return validate_section(Config, config_keys, (), Path.cwd())


def _collect_defaults(name: str, values: Mapping[str, Any], contents: Sequence[Keys]) -> Keys:
    """Return the ``defaults`` of the study ``name``.

    They come from the files that name it, the files that name no study, and what ``values`` holds
    beyond all files, which is from the command line.
    """
    overrides = _get_defaults(values)
    for content in contents:
        overrides = _subtract_keys(overrides, _get_defaults(content))
    blocks = [
        _get_defaults(content) for content in contents if name in (_get_studies(content) or [name])
    ]
    return reduce(merge_keys, [*blocks, overrides], {})


def _subtract_keys(keys: Keys, other: Keys) -> Keys:
    """Return the items of ``keys``, at any depth, that ``other`` does not have."""
    remainder = {}
    for key, value in keys.items():
        if isinstance(value, dict) and isinstance(other.get(key), dict):
            if section := _subtract_keys(value, other[key]):
                remainder[key] = section
        elif key not in other or other[key] != value:
            remainder[key] = value
    return remainder


def _get_defaults(values: Mapping[str, Any]) -> Keys:
    defaults = values.get("defaults", {})
    if not isinstance(defaults, dict):
        raise InputError("config: 'defaults' is a mapping of study keys, such as {bootstrap: 200}.")
    for key in defaults:
        if key not in Study.model_fields:
            advice = suggest_name(str(key), Study.model_fields)
            raise InputError(f"config: defaults: unknown key {key!r}. {advice}")
    return defaults


def _get_studies(values: Mapping[str, Any]) -> dict[str, Any]:
    studies = values.get("studies", {})
    if not isinstance(studies, dict) or not all(isinstance(s, dict) for s in studies.values()):
        raise InputError("config: 'studies' maps each study's name to its keys, such as 'data'.")
    return {str(name): study for name, study in studies.items()}


def validate_section[S: Section](
    section: type[S], values: Any, location: tuple[str, ...], directory: Path
) -> S:
    """Validate ``values``, found at key path ``location``. Paths resolve against ``directory``."""
    try:
        return section.model_validate(values, context={"directory": directory})
    except ValidationError as error:
        messages = [
            ".".join(map(str, (*location, *detail["loc"]))) + ": " + detail["msg"]
            for detail in error.errors()
        ]
        lines = [message.removeprefix(": ").replace("Value error, ", "") for message in messages]
        raise InputError("config: " + "\n  ".join(lines)) from error

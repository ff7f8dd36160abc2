"""Checksums of the source code, and versions of the libraries, that each rule runs."""

import ast
import hashlib
import json
import re
import site
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selectbench.errors import InputError
from selectbench.libraries import NUMERICAL_LIBRARIES, READER_LIBRARIES, get_versions
from selectbench.store import hash_file

if TYPE_CHECKING:
    from selectbench.config.study import ComponentConfig

PACKAGE = Path(__file__).parent.parent

_COHORT = ("cohort", "config", "readers", "tasks")
_FITTING = (*_COHORT, "forests", "preprocessing", "resampling", "solver", "variability")
_SCORING = (*_FITTING, "evaluation")
_REPORTING = (*_SCORING, "figures", "methods", "models", "report")
_TEXT_MODULES = ("descriptions.py", "references.py", "result_tables.py")

RULE_SOURCES = {
    "load": (*_COHORT, "datasets"),
    "split": (*_COHORT, "resampling"),
    "describe": (*_COHORT, "stages/describe.py", "report", "preprocessing", *_TEXT_MODULES),
    "select": (*_SCORING, "stages/select.py"),
    "train": (*_FITTING, "models", "stages/train.py"),
    "evaluate": (*_SCORING, "stages/evaluate.py", "stages/selection_quality.py"),
    "diagnose": (*_SCORING, "diagnostics", "methods", "stages/diagnose.py"),
    "tables": (*_SCORING, "stages/recommend.py", "stages/tabulate.py"),
    "finalise": (
        *_SCORING,
        "figures",
        "models",
        "publication",
        *_TEXT_MODULES,
        "stages/finalise.py",
    ),
    "figures": (*_SCORING, "figures", "models", "publication", "stages/figures.py", *_TEXT_MODULES),
    **dict.fromkeys(["report", "overview", "leaderboard", "index", "claims", "snapshot"], (".",)),
}
"""The files and directories of the package that each rule's outputs depend on.

Every rule also depends on the top-level modules, except `_UNSHARED_MODULES`. `hash_method` covers
the part of ``methods`` that a select job runs.
"""

_UNSHARED_MODULES = {"__init__.py", "__main__.py", "api.py", *_TEXT_MODULES}
_DRAWING_LIBRARIES = ("fonttools", "jinja2", "matplotlib", "xlsxwriter")
_IMPORT_LINE = re.compile(r"^\s*(?:from|import)\s.*", re.MULTILINE)


def hash_values(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


@cache
def hash_source(name: str) -> str:
    """Hash a file or a directory, given relative to the package."""
    if not (path := PACKAGE / name).exists():
        raise FileNotFoundError(f"RULE_SOURCES lists {path}, which does not exist")
    return _hash_files(_list_files(path), PACKAGE)


@cache
def hash_rule_sources(rule: str) -> dict[str, str]:
    checksums = {name: hash_source(name) for name in sorted(RULE_SOURCES[rule])}
    return {"shared": _hash_files(_list_shared_files(), PACKAGE), **checksums}


def list_rule_files(rule: str) -> set[Path]:
    """List the files that `hash_rule_sources` covers."""
    files = {path for name in RULE_SOURCES[rule] for path in _list_files(PACKAGE / name)}
    return files | set(_list_shared_files())


def _list_shared_files() -> list[Path]:
    modules = [path for path in PACKAGE.glob("*.py") if path.name not in _UNSHARED_MODULES]
    return [*modules, PACKAGE / "workflow" / "job.py"]


def get_rule_libraries(rule: str) -> dict[str, str]:
    is_drawing = {".", "figures"} & set(RULE_SOURCES[rule])
    readers = READER_LIBRARIES if rule in ("load", "split") else ()
    return get_versions(*NUMERICAL_LIBRARIES, *readers, *(_DRAWING_LIBRARIES if is_drawing else ()))


def hash_method(method: ComponentConfig) -> str:
    """Hash the code of one method, so that another method's edit or addition does not change it."""
    if "class" not in method.options:
        return _hash_builtin_method(method.name)
    modules = sorted(set(_iter_plugin_modules(method.options)))
    return hash_values(hash_source("methods"), *map(_hash_plugin, modules))


def hash_plugin_models(models: Iterable[ComponentConfig]) -> str:
    modules = {module for model in models for module in _iter_plugin_modules(model.options)}
    return hash_values(*map(_hash_plugin, sorted(modules)))


def list_method_files(name: str) -> set[Path]:
    """List the shared files of ``methods``, the method's module, and the methods that these use."""
    module_by_name = _get_method_modules()
    paths = {module: _get_module_path(module) for module in module_by_name.values()}
    shared_files = set(_list_files(PACKAGE / "methods")) - set(paths.values())
    pending = [paths.pop(module_by_name[name]), *shared_files]
    for path in pending:
        pending += [paths.pop(module) for module in _find_method_modules(path) if module in paths]
    return set(pending)


@cache
def _hash_builtin_method(name: str) -> str:
    registry_path = PACKAGE / "methods" / "registry.py"
    registry = ast.parse(registry_path.read_bytes())
    for node in registry.body:  # Keep only this method's entry in the table of methods.
        match node:
            case ast.Assign(targets=[ast.Name("_METHODS")], value=ast.Dict() as table):
                index = [ast.unparse(key) for key in table.keys if key].index(repr(name))
                node.value = table.values[index]
    files = list_method_files(name) - {registry_path}
    return hash_values(ast.unparse(registry), _hash_files(files, PACKAGE))


@cache
def _get_method_modules() -> dict[str, str]:
    from selectbench.config.study import ComponentConfig
    from selectbench.methods.registry import METHOD_NAMES, get_method_module

    return {name: get_method_module(ComponentConfig.model_validate(name)) for name in METHOD_NAMES}


def _get_module_path(module: str) -> Path:
    return PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")


@cache
def _find_method_modules(path: Path) -> set[str]:
    return set(re.findall(r"selectbench\.methods[\w.]*", path.read_text(encoding="utf-8")))


def _iter_plugin_modules(options: Mapping[str, Any]) -> Iterator[str]:
    """Yield the top-level module of each ``class``. An option may be a mapping with its own."""
    if "class" in options:
        yield str(options["class"]).partition(".")[0]
    for value in options.values():
        if isinstance(value, Mapping):
            yield from _iter_plugin_modules(value)


@cache
def _hash_plugin(module: str) -> str:
    """Hash a module or package and, unless it is installed, its neighbours that it imports."""
    if (spec := find_spec(module)) is None:
        raise InputError(f"cannot import {module!r}.")
    root = Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))
    files = _list_files(root, "*.py")
    if str(root.parent) not in (*site.getsitepackages(), site.getusersitepackages()):
        neighbours = {path.stem: path for path in root.parent.iterdir() if path.suffix == ".py"}
        neighbours |= {path.name: path for path in root.parent.iterdir() if path.is_dir()}
        neighbours.pop(PACKAGE.name, None)
        for path in files:
            imports = " ".join(_IMPORT_LINE.findall(path.read_text("utf-8", errors="replace")))
            for name in neighbours.keys() & set(re.findall(r"\w+", imports)):
                files += _list_files(neighbours.pop(name), "*.py")
    return _hash_files(set(files), root.parent)


def _list_files(path: Path, pattern: str = "*") -> list[Path]:
    """List the files at or under ``path``, without caches, hidden files and editors' backups."""
    if path.is_file():
        return [path]
    files = []
    for directory, directory_names, file_names in path.walk():
        directory_names[:] = set(directory_names) - {"__pycache__", "bundle"}
        names = [name for name in file_names if name[0] not in ".#" and name[-1] != "~"]
        files += [directory / name for name in names if Path(name).match(pattern)]
    return files


def _hash_files(paths: Iterable[Path], root: Path) -> str:
    return hash_values({path.relative_to(root).as_posix(): _hash_once(path) for path in paths})


_hash_once = cache(hash_file)

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from studies import ROOT


def get_imported_packages(directory):
    for path in directory.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def find_undeclared_packages(directory, requirements):
    declared = {canonicalize_name(Requirement(text).name) for text in requirements}
    local = {"selectbench", *(path.stem for path in directory.iterdir())}
    distributions = packages_distributions()
    return {
        package
        for package in set(get_imported_packages(directory)) - sys.stdlib_module_names - local
        if not declared & set(map(canonicalize_name, distributions.get(package, ())))
    }


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    runtime, development = project["dependencies"], project["optional-dependencies"]["dev"]
    assert find_undeclared_packages(ROOT / "src", runtime) == set()
    assert find_undeclared_packages(ROOT / "tests", runtime + development) == set()

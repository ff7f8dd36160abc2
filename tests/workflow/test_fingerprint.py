"""The declared sources of each rule, against the import graph that grimp builds."""

import re
from pathlib import Path

import grimp
import pytest
from studies import ROOT

from selectbench.config.study import ComponentConfig
from selectbench.methods.registry import METHOD_NAMES, get_method_module
from selectbench.workflow import fingerprint
from selectbench.workflow.fingerprint import PACKAGE, RULE_SOURCES

# These hold only the text of the report, which a rule that fits or scores never reads.
TEXT_FILES = {PACKAGE / name for name in ("__init__.py", "descriptions.py", "references.py")}


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("selectbench", exclude_type_checking_imports=True, cache_dir=None)


def list_imported_files(graph, modules):
    modules = {*modules, *(name for each in modules for name in graph.find_upstream_modules(each))}
    stems = [PACKAGE.parent.joinpath(*module.split(".")) for module in modules]
    paths = {stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py") for stem in stems}
    return paths - TEXT_FILES


@pytest.mark.parametrize("rule", RULE_SOURCES)
def test_a_rule_hashes_every_module_that_its_script_imports(graph, rule):
    script = (ROOT / "workflow" / "scripts" / f"run_{rule}.py").read_text()
    modules = re.findall(r"^from (selectbench\.(?!workflow)\S+)", script, re.MULTILINE)
    files = list_imported_files(graph, modules)
    hashed_files = fingerprint.list_rule_files(rule)
    if rule == "select":
        for name in METHOD_NAMES:
            method_module = get_method_module(ComponentConfig.model_validate(name))
            method_files = files | list_imported_files(graph, [method_module])
            assert method_files - hashed_files - fingerprint.list_method_files(name) == set(), name
    else:
        assert files - hashed_files == set()


def test_a_plugins_hash_covers_the_neighbours_that_it_imports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "helpers").mkdir()
    texts = {"my_plugin.py": "from helpers import a", "helpers/a.py": "import leaf", "leaf.py": ""}
    for name, text in (texts | {"unrelated.py": ""}).items():
        Path(tmp_path, name).write_text(text)
    method = ComponentConfig.model_validate({"name": "mine", "class": "my_plugin.Mine"})

    def hash_after_edit(name):
        with Path(tmp_path, name).open("a") as file:
            file.write("\nEDITED = True")
        fingerprint._hash_plugin.cache_clear()
        fingerprint._hash_once.cache_clear()
        return fingerprint.hash_method(method)

    checksums = [hash_after_edit(name) for name in [*texts, "unrelated.py"]]
    assert len(set(checksums[:3])) == 3
    assert checksums[3] == checksums[2]

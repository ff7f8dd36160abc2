import pkgutil
import re

from studies import ROOT

import selectbench


def test_api_page_lists_exactly_the_exported_names_and_each_one_imports():
    table = (ROOT / "docs" / "api.md").read_text().partition("## All names")[2]
    names = []
    for cell in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE):
        first, *others = re.findall(r"`(.*?)`", cell)
        names += [first, *(f"{first.rpartition('.')[0]}.{name}" for name in others)]
    assert all(pkgutil.resolve_name(name) is not None for name in names)
    top_level = {name.removeprefix("selectbench.") for name in names if name.count(".") == 1}
    assert top_level == set(selectbench.__all__)

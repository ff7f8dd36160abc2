import re
import sys

import pytest
from studies import ROOT, Project

pytestmark = pytest.mark.slow


def test_the_documented_module_example_runs_beside_a_users_script(finished, tmp_path):
    project = Project.create_binary(tmp_path)
    page = (ROOT / "docs" / "workflow.md").read_text()
    snakefile, script = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[:2]
    (tmp_path / "Snakefile").write_text(snakefile.replace("path/to/selectbench", str(ROOT)))
    (tmp_path / "list_methods.py").write_text(script)
    command = [sys.executable, "-m", "snakemake", "--cores", "2"]
    project.execute(command)

    tables = tmp_path / "analysis/results/mine/tables"
    assert {
        path.name: path.read_bytes() for path in tables.iterdir()
    } == finished.read_table_bytes()
    assert (tmp_path / "methods/mine.txt").read_text().split() == ["all_features", "lasso"]
    assert not (tmp_path / "results").exists()
    assert "Nothing to be done" in project.execute(command)

    project.configure(project.study | {"bootstrap": 50})
    assert "rule list_methods:" in project.execute([*command, "--dry-run"])

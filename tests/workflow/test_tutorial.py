import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from studies import ROOT

pytestmark = pytest.mark.slow


def test_the_tutorial_runs_from_a_wheel_in_a_directory_with_a_space(tmp_path):
    home, project = tmp_path / "site packages", tmp_path / "my study"
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--quiet"]
    pip = [sys.executable, "-m", "pip", "install", *offline, "--target", home, ROOT]
    subprocess.run(pip, check=True)
    assert (home / "selectbench/datasets/registry.txt").exists()
    search = os.pathsep.join([str(home / "bin"), str(Path(sys.executable).parent), os.defpath])
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    project.mkdir()
    completed = subprocess.run(
        ["bash", "-ec", "".join(blocks)],
        cwd=project,
        env=os.environ | {"PYTHONPATH": str(home), "PATH": search},
        capture_output=True,
        text=True,
    )
    assert completed.returncode == 0, completed.stdout + completed.stderr
    assert list(home.rglob("*.nbc")), "the installed copy did not run"
    assert "num_pnodes" in (project / "results/breast/report.html").read_text()
    risks = pd.read_csv(project / "risks.tsv", sep="\t")
    assert len(risks) == 3
    assert (risks["survival_730"] > risks["survival_1825"]).all()

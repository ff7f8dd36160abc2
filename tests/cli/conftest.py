from pathlib import Path

import pytest
import yaml
from cohort.conftest import patients

from selectbench.cli import main

__all__ = ["patients"]


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run_main(*arguments, status=0):
        assert main(list(arguments)) == status, capsys.readouterr().err
        output = capsys.readouterr()
        return output.err if status else output.out

    return run_main


def read_data_section(path="study.yaml"):
    (study,) = yaml.safe_load(Path(path).read_bytes())["studies"].values()
    return study["data"]

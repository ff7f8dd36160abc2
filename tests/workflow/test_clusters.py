import os
import re
from pathlib import Path

import pytest
import yaml
from studies import ROOT, Project

pytestmark = pytest.mark.slow


@pytest.mark.skipif(
    not os.environ.get("SELECTBENCH_TEST_SLURM"), reason="opt in with SELECTBENCH_TEST_SLURM=1"
)
def test_slurm_gives_the_tables_of_a_local_run(finished, tmp_path):
    project = Project.create_binary(tmp_path)
    flags = ["--profile", ROOT / "profiles" / "slurm", "--retries", "0"]
    flags += ["--slurm-no-account", "--slurm-status-command", "squeue"]
    flags += ["--slurm-init-seconds-before-status-checks", "2"]
    output = project.run(*flags, cores=8, prefix=[Path(__file__).with_name("with-slurm")])
    assert project.read_table_bytes() == finished.read_table_bytes()
    assert len(re.findall("submitted with SLURM jobid", output)) == 5  # for 14 jobs


def test_the_generic_profile_submits_through_qsub(finished, tmp_path):
    """Its jobs do not use the fork server, unlike those of ``finished``."""
    project = Project.create_binary(tmp_path / "study")
    qsub = tmp_path / "qsub"
    qsub.write_text(
        f'#!/bin/bash\necho "$@" >> {tmp_path}/submitted\nbash "${{@: -1}}" >&2\necho 1\n'
    )
    qsub.chmod(0o755)
    flags = [
        "--profile",
        ROOT / "profiles" / "cluster-generic",
        "--seconds-between-status-checks",
        "1",
    ]
    project.run(*flags, cores=8, env={"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert project.read_table_bytes() == finished.read_table_bytes()
    submitted = (tmp_path / "submitted").read_text().splitlines()
    assert len(submitted) == 5
    assert all(re.search(r"ncpus=\d+:mem=\d+mb -l walltime=\d+ ", line) for line in submitted)


def test_the_conda_environment_pins_what_the_lock_does():
    environment = yaml.safe_load((ROOT / "envs" / "environment.yaml").read_text())
    pins = environment["dependencies"][-1]["pip"]
    locked = (ROOT / "envs" / "requirements.txt").read_text().splitlines()
    assert {pin.split()[0] for pin in pins} <= {line.split()[0] for line in locked}
    assert any(pin.startswith("scikit-learn==") for pin in pins)

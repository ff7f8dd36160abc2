"""Refresh the parts of results/reference that this config makes."""

from pathlib import Path

from selectbench.errors import InputError
from selectbench.reproduction.snapshot import copy_leaderboard_snapshot, copy_snapshot
from selectbench.store import update_directory
from selectbench.workflow.job import record_job

inputs = snakemake.input

with record_job(snakemake):
    results = Path(inputs.page).parent
    if not inputs.claims and not inputs.leaderboard:
        raise InputError("'snapshot' needs a config with 'claims', or a study with 'suite'.")
    if inputs.claims:
        with update_directory(results / "reference") as directory:
            copy_snapshot(results, [Path(path).parent.name for path in inputs.reports], directory)
    if inputs.leaderboard:
        with update_directory(results / "reference" / "leaderboard") as directory:
            copy_leaderboard_snapshot(results, directory)

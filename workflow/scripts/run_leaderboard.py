"""Rank the pipelines over the cohorts of each suite."""

from pathlib import Path

import pandas as pd

from selectbench.config.study import Study
from selectbench.leaderboard.stage import build_leaderboard
from selectbench.store import update_directory
from selectbench.tables import read_table, write_table
from selectbench.workflow.job import read_tables_by_study, record_job

inputs, outputs, params = snakemake.input, snakemake.output, snakemake.params

with record_job(snakemake):
    results = Path(outputs.leaderboard).parent
    studies = {name: Study(**settings) for name, settings in params.studies.items()}
    timings = pd.DataFrame(
        [
            (study, method, read_table(results / path)["cpu_time"].item())
            for study, method, path in params.benchmarks
            if (results / path).exists()
        ],
        columns=["study", "method", "seconds"],
    )
    tables = read_tables_by_study(list(studies), inputs.tables)
    leaderboard = build_leaderboard(studies, tables, timings)
    with update_directory(outputs.details) as directory:
        leaderboard.save_details(directory)
    write_table(outputs.leaderboard, leaderboard.table)

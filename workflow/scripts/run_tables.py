"""Compare the methods, recommend one, and write the result tables."""

from pathlib import Path

from selectbench.config.study import RecommendConfig
from selectbench.stages.tabulate import tabulate_results
from selectbench.store import load_pickle
from selectbench.tables import read_tables, write_table
from selectbench.workflow.job import record_job

inputs, outputs, params = snakemake.input, snakemake.output, snakemake.params

with record_job(snakemake):
    cohort, plan = load_pickle(inputs.cohort), load_pickle(inputs.plan)
    evaluations = dict(zip(params.labels, map(load_pickle, inputs.evaluations), strict=True))
    diagnostics, rule = read_tables(inputs.diagnostics), RecommendConfig(**params.recommend)
    tables = tabulate_results(cohort, plan, evaluations, diagnostics, rule)
    for path in map(Path, outputs.tables):
        write_table(path, tables[path.stem])

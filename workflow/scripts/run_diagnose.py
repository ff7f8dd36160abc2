"""Fit what only figures need."""

from selectbench.config.study import Study
from selectbench.stages.diagnose import compute_diagnostics
from selectbench.store import load_pickle, update_directory
from selectbench.tables import write_tables
from selectbench.workflow.job import load_batches_by_method, record_job

inputs, outputs, params = snakemake.input, snakemake.output, snakemake.params

with record_job(snakemake):
    cohort, plan = load_pickle(inputs.cohort), load_pickle(inputs.plan)
    selections = load_batches_by_method(params.labels, inputs.selections)
    tables = compute_diagnostics(cohort, plan, selections, Study(**params.study), params.seed)
    with update_directory(outputs.diagnostics) as directory:
        write_tables(directory, tables)

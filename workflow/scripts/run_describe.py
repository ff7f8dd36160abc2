"""Summarise the cohort for the report."""

from selectbench.stages.describe import describe_cohort
from selectbench.store import load_pickle, save_pickle
from selectbench.workflow.job import record_job

inputs, outputs = snakemake.input, snakemake.output

with record_job(snakemake):
    save_pickle(outputs.description, describe_cohort(load_pickle(inputs.cohort)))

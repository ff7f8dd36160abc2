"""Read and type a study's tables, unless this run has already done so to check them."""

from selectbench.config.data import DataConfig
from selectbench.datasets.loading import load_cohort
from selectbench.store import save_pickle
from selectbench.workflow.checked_cohorts import load_checked_cohort
from selectbench.workflow.job import record_job

outputs, params = snakemake.output, snakemake.params

with record_job(snakemake):
    cohort = load_checked_cohort(params.checked_cohort)
    if cohort is None:
        cohort = load_cohort(DataConfig.model_validate(params.data), params.seed)
    save_pickle(outputs.cohort, cohort)

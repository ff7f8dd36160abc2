"""Cut the rows into outer splits and inner folds."""

from selectbench.config.split import SplitConfig
from selectbench.resampling.splits import make_resampling_plan
from selectbench.store import load_pickle, save_pickle
from selectbench.workflow.job import record_job

inputs, outputs, params = snakemake.input, snakemake.output, snakemake.params

with record_job(snakemake):
    cohort, split = load_pickle(inputs.cohort), SplitConfig.model_validate(params.split)
    save_pickle(outputs.plan, make_resampling_plan(cohort, split, params.horizon, params.seed))

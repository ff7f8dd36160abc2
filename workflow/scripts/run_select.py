"""Run one method on the training rows of a batch of splits."""

from selectbench.config.preprocess import PreprocessConfig
from selectbench.config.study import ComponentConfig
from selectbench.stages.select import select_variables
from selectbench.store import load_pickle, save_pickle
from selectbench.workflow.job import record_job

inputs, outputs, params = snakemake.input, snakemake.output, snakemake.params

with record_job(snakemake):
    cohort, plan = load_pickle(inputs.cohort), load_pickle(inputs.plan)
    splits = plan.splits[slice(*params.split_range)]
    method, preprocess = ComponentConfig(**params.method), PreprocessConfig(**params.preprocess)
    selections = select_variables(
        cohort, splits, method, preprocess, params.needs_inner, params.seed, params.within_sites
    )
    save_pickle(outputs.selections, selections)

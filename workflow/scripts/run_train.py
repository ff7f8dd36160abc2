"""Fit every model to one method's selections, and predict the held-out rows."""

from selectbench.config.study import TrainingConfig
from selectbench.stages.train import train_models
from selectbench.store import load_pickle, save_pickle
from selectbench.workflow.job import get_tuning_directory, record_job

inputs, outputs, params = snakemake.input, snakemake.output, snakemake.params

with record_job(snakemake):
    cohort, plan = load_pickle(inputs.cohort), load_pickle(inputs.plan)
    selections, training = load_pickle(inputs.selections), TrainingConfig(**params.training)
    cache = get_tuning_directory(inputs.cohort, params.code)
    save_pickle(outputs.fits, train_models(cohort, plan, selections, training, params.seed, cache))

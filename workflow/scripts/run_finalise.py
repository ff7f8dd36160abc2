"""Refit the recommended pipeline on all development rows, and save it."""

from selectbench.config.study import TrainingConfig
from selectbench.publication.published_model import PublishedModel
from selectbench.stages.finalise import finalise_model
from selectbench.store import load_pickle, save_pickle, update_directory
from selectbench.tables import read_table
from selectbench.workflow.job import get_tuning_directory, load_batches_by_method, record_job

inputs, outputs, params = snakemake.input, snakemake.output, snakemake.params

with record_job(snakemake):
    cohort, plan = load_pickle(inputs.cohort), load_pickle(inputs.plan)
    selections = load_batches_by_method(params.labels, inputs.selections)
    recommendation, training = read_table(inputs.recommendation), TrainingConfig(**params.training)
    cache = get_tuning_directory(inputs.cohort, params.code)
    model = finalise_model(cohort, plan, selections, recommendation, training, params.seed, cache)
    with update_directory(outputs.model) as directory:
        model.save(directory)
        PublishedModel(model.saved).save(directory)
    save_pickle(outputs.final_fit, model)

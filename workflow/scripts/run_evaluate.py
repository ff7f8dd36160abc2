"""Score and bootstrap one method's predictions."""

from selectbench.config.preprocess import PreprocessConfig
from selectbench.stages.evaluate import evaluate_method
from selectbench.store import load_pickle, save_pickle
from selectbench.workflow.job import load_batches, record_job

inputs, outputs, params = snakemake.input, snakemake.output, snakemake.params

with record_job(snakemake):
    cohort, plan = load_pickle(inputs.cohort), load_pickle(inputs.plan)
    selections, fits = load_batches(inputs.selections), load_batches(inputs.fits)
    settings = (
        PreprocessConfig(**params.preprocess),
        params.bootstrap,
        params.seed,
        params.within_sites,
    )
    save_pickle(outputs.evaluation, evaluate_method(cohort, plan, selections, fits, *settings))

"""Draw every figure that the tables have data for."""

from selectbench.publication.published_model import PublishedModel
from selectbench.stages.figures import draw
from selectbench.store import load_pickle, update_directory
from selectbench.tables import read_tables
from selectbench.workflow.job import record_job

inputs, outputs = snakemake.input, snakemake.output

with record_job(snakemake):
    tables = read_tables(*inputs.tables, inputs.diagnostics)
    is_simulated = load_pickle(inputs.description).load_report.simulated
    model = load_pickle(inputs.final_fit)
    model_figures = PublishedModel(model.saved, model.coefficients).list_figure_jobs()
    with update_directory(outputs.figures) as directory:
        draw(tables, is_simulated, directory, snakemake.threads, model_figures)

"""Draw the figures that span studies."""

from selectbench.evaluation.simulations import tabulate_simulations
from selectbench.figures.overview import draw_overview
from selectbench.store import update_directory
from selectbench.tables import write_table
from selectbench.workflow.job import read_tables_by_study, record_job

inputs, outputs, params = snakemake.input, snakemake.output, snakemake.params

with record_job(snakemake):
    studies = read_tables_by_study(params.names, inputs.tables, inputs.diagnostics)
    with update_directory(outputs.overview) as directory:
        draw_overview(studies, directory)
        if len(simulations := tabulate_simulations(studies)):
            write_table(directory / "simulations.tsv", simulations)

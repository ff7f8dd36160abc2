"""Write a study's page, workbook and LaTeX tables."""

from pathlib import Path

from selectbench.config.study import Study
from selectbench.publication.published_model import PublishedModel
from selectbench.report.embedded_figures import read_figures
from selectbench.stages.report import REPORT_TABLES, build_report
from selectbench.store import load_pickle
from selectbench.tables import read_table
from selectbench.workflow.job import record_job

inputs, outputs, params = snakemake.input, snakemake.output, snakemake.params

with record_job(snakemake):
    paths = {Path(path).stem: path for path in inputs.tables}
    model = load_pickle(inputs.final_fit)
    report = build_report(
        params.name,
        Study(**params.study),
        params.config_seed,
        load_pickle(inputs.description),
        {name: read_table(paths[name]) for name in REPORT_TABLES},
        model,
        read_figures(inputs.figures),
        PublishedModel(model.saved).make_equation_section(),
    )
    report.save(Path(outputs.page).parent)

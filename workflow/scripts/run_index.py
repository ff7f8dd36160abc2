"""Link the studies' reports."""

from pathlib import Path

from selectbench.report.index import write_index
from selectbench.workflow.job import record_job

inputs, outputs, params = snakemake.input, snakemake.output, snakemake.params

with record_job(snakemake):
    results = Path(outputs.page).parent
    own_paths = map(Path, [*inputs.summaries, *inputs.claims, *inputs.leaderboard])
    # This run has removed another config's result if it was derived from a replaced study.
    other_paths = filter(Path.exists, (results / path for path in params.other_results))
    paths = [*own_paths, *other_paths]
    studies = {path.parent.name: path.parent for path in paths if path.name == "summary.json"}
    tables = {path.name: path for path in paths}
    write_index(studies, results, tables.get("claims.tsv"), tables.get("leaderboard.tsv"))

"""Judge the papers' claims by the results of their studies."""

from selectbench.config.claim import Claim
from selectbench.reproduction.claims import judge_claims
from selectbench.tables import write_table
from selectbench.workflow.job import read_tables_by_study, record_job

inputs, outputs, params = snakemake.input, snakemake.output, snakemake.params

with record_job(snakemake):
    claims = [Claim(**statement) for statement in params.statements]
    studies = read_tables_by_study(params.names, inputs.tables, inputs.diagnostics)
    write_table(outputs.claims, judge_claims(claims, studies))

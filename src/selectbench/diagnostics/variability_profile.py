"""Each variable's variability, with its univariate concordance."""

import pandas as pd

from selectbench.diagnostics.sample import DiagnosticResult, DiagnosticSample
from selectbench.methods.penalised.concordance import compute_discriminability
from selectbench.methods.refinements.screening import get_threshold


def compute_variability_table(sample: DiagnosticSample) -> DiagnosticResult:
    """Return a row per source and variable. A factor takes the largest value of its dummies."""
    problem = sample.problem
    discriminability = compute_discriminability(problem.outcome, problem.X)
    variables = pd.DataFrame(
        {
            "variable": problem.columns.variable[problem.first_column],
            "group": problem.columns.group[problem.first_column],
            "metric": problem.outcome.task.concordance_metric,
            "discriminability": problem.compute_maxima(discriminability),
        }
    )
    sources = [
        variables.assign(
            source=source.name,
            measure=source.measure,
            variability=problem.compute_maxima(source.values),
            threshold=get_threshold(source),
        )
        for source in problem.columns.variability
    ]
    return {"variability": pd.concat(sources)}, sample.remarks + sample.variability_notes

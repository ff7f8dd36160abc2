"""The diagnose stage: aggregate tables from fits that only figures use."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from selectbench.cohort.model import Cohort
from selectbench.config.study import Study
from selectbench.diagnostics.sample import DiagnosticResult, DiagnosticSample
from selectbench.diagnostics.shap_values import compute_shap_tables
from selectbench.methods.registry import make_configured_selector
from selectbench.records import ResamplingPlan, Split, SplitSelection


def compute_diagnostics(
    cohort: Cohort,
    plan: ResamplingPlan,
    selections_by_method: Mapping[str, Sequence[SplitSelection]],
    study: Study,
    seed: int,
) -> dict[str, pd.DataFrame]:
    """Return the diagnostics that apply to a study, by name. docs/figures.md has their columns."""
    if not study.diagnostics.enabled:
        return {}

    def make_sample(split: Split) -> DiagnosticSample:
        selections = {
            method: next(each.outer for each in by_split if each.split == split.name)
            for method, by_split in selections_by_method.items()
        }
        return DiagnosticSample(
            cohort, split, selections, study.preprocess, seed, study.within_sites
        )

    final_sample = make_sample(plan.final)
    largest_split = max(plan.outer, key=lambda split: len(split.test))
    scored_sample = final_sample if largest_split is plan.final else make_sample(largest_split)
    outer_samples = [make_sample(split) for split in plan.outer]
    tables: dict[str, pd.DataFrame] = {}
    remarks = []
    diagnostics = _iter_diagnostics(final_sample, scored_sample, outer_samples, study)
    for name, (diagnostic_tables, sentences) in diagnostics:
        tables |= diagnostic_tables
        if sentences:
            remarks.append((name, " ".join(sentences)))
    return tables | {"remarks": pd.DataFrame(remarks, columns=["diagnostic", "note"])}


def _iter_diagnostics(
    final_sample: DiagnosticSample,
    scored_sample: DiagnosticSample,
    outer_samples: Sequence[DiagnosticSample],
    study: Study,
) -> Iterator[tuple[str, DiagnosticResult]]:
    """Yield each applicable diagnostic. Imports are lazy: numba and scikit-learn load slowly."""
    yield "shap", compute_shap_tables(final_sample, study.diagnostics.variable)
    if not len(final_sample.full_preprocessor.encoder.variable):
        return
    methods = [method for method in study.methods if "class" not in method.options]
    if exclusive := next((method for method in methods if method.name == "exclusive_lasso"), None):
        from selectbench.diagnostics.paths import compute_coefficient_paths

        hazard = make_configured_selector(exclusive).hazard
        yield "paths", compute_coefficient_paths(final_sample, hazard)
    if projection := next((method for method in methods if method.name == "projection"), None):
        from selectbench.diagnostics.projection_path import evaluate_projection_path

        label, selector = projection.label, make_configured_selector(projection)
        yield "projection_path", evaluate_projection_path(outer_samples, label, selector)
    if not final_sample.cohort.variability:
        return
    from selectbench.diagnostics.variability_profile import compute_variability_table

    yield "variability", compute_variability_table(final_sample)
    varfs_methods = [
        method for name in ("varfs", "varfs_paper") for method in methods if method.name == name
    ]
    if varfs_methods:
        from selectbench.diagnostics import convergence, varfs_grid

        label, selector = varfs_methods[0].label, make_configured_selector(varfs_methods[0])
        yield "varfs_grid", varfs_grid.evaluate_penalty_grid(scored_sample, label, selector)
        if final_sample.cohort.main.outcome.task in convergence.TASKS:
            yield "convergence", convergence.compute_convergence_traces(final_sample)
            yield "convergence_rate", convergence.compute_convergence_rates(final_sample)

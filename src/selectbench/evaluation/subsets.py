"""Performance within the sites and the subgroups of a cohort."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from selectbench.arrays import Labels
from selectbench.evaluation.bootstrap import BootstrapPlan
from selectbench.evaluation.cohort_splits import CohortSplits
from selectbench.evaluation.estimates import (
    count_rows_by_patient,
    estimate_metrics,
    estimate_primary_metric,
    make_estimate_row,
)
from selectbench.evaluation.scorer import HeldOutPredictions, Scorer
from selectbench.evaluation.scorer_registry import make_scorer
from selectbench.seeds import derive_seed


def iter_site_rows(data: CohortSplits) -> Iterator[dict[str, Any]]:
    """Yield the rows of ``site_performance``."""
    if data.patients.site is None:
        return
    held_out = [split.take_horizon() for split in data.held_out]
    for site, scorers, plan in _iter_subsets(data, held_out, data.patients.site):
        row = make_estimate_row(estimate_primary_metric(scorers, plan))
        yield {"site": site, "n": np.count_nonzero(count_rows_by_patient(scorers))} | row


def iter_subgroup_rows(data: CohortSplits) -> Iterator[dict[str, Any]]:
    """Yield the rows of ``subgroup_performance``. A row without a value is in no subgroup."""
    if data.patients.subgroups is None:
        return
    scored_rows = np.unique(np.concatenate(data.rows))
    for variable, column in data.patients.subgroups.items():
        labels = column.mask(column == "").to_numpy(object)
        for level, scorers, plan in _iter_subsets(data, data.held_out, labels):
            outcome = data.patients.outcome.take(scored_rows[labels[scored_rows] == level])
            counts = {
                "n": np.count_nonzero(count_rows_by_patient(scorers)),
                "events": np.nan if outcome.event_count is None else outcome.event_count,
            }
            for estimate in estimate_metrics(scorers, plan).values():
                yield {"variable": variable, "level": level} | counts | make_estimate_row(estimate)


def _iter_subsets(
    data: CohortSplits, held_out: Sequence[HeldOutPredictions], labels: Labels
) -> Iterator[tuple[str, list[Scorer], BootstrapPlan]]:
    """Yield each held-out label, with a scorer for each split that has it and their plan."""
    codes, names = pd.factorize(labels, sort=True)
    splits = [(split, codes[rows]) for split, rows in zip(held_out, data.rows, strict=True)]
    for code, name in enumerate(names):
        scorers = [
            make_scorer(split.take(row_codes == code))
            for split, row_codes in splits
            if code in row_codes
        ]
        if not scorers:
            continue
        plan = replace(data.bootstrap_plan, seed=derive_seed(data.bootstrap_plan.seed, name))
        if len(scorers) == 1:  # One fit needs no correction for overlapping splits.
            plan = BootstrapPlan(plan.resample_count, plan.seed)
        yield name, scorers, plan

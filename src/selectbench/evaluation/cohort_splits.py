"""One model's held-out predictions for one cohort, gathered over the splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from selectbench.arrays import Ints
from selectbench.cohort.model import Cohort, Patients
from selectbench.evaluation.bootstrap import BootstrapPlan, make_bootstrap_plan
from selectbench.evaluation.scorer import HeldOutPredictions
from selectbench.layout import POOLED_METRICS
from selectbench.records import (
    INNER_COHORT,
    TEST_COHORT,
    CohortPrediction,
    FitRecord,
    ResamplingPlan,
    Split,
)
from selectbench.seeds import derive_seed


@dataclass(frozen=True, eq=False)
class CohortSplits:
    """One model's predictions for one cohort. Each sequence has one entry per split.

    Attributes
    ----------
    rows : the indices in ``patients`` of the rows of ``held_out``.
    is_truncated : whether follow-up ends before the study's horizon, so that curves end earlier.
    site_index : the site of each row of ``patients``, if discrimination is within sites.
    """

    cohort_name: str
    patients: Patients
    splits: Sequence[Split]
    rows: Sequence[Ints]
    held_out: Sequence[HeldOutPredictions]
    bootstrap_plan: BootstrapPlan
    is_truncated: bool
    site_index: Ints | None

    @cached_property
    def first_index(self) -> Ints:
        """The index in the concatenated splits at which each row is first held out, by row."""
        return np.unique(np.concatenate(self.rows), return_index=True)[1]

    def concatenate(self, split_indices: Sequence[int]) -> HeldOutPredictions:
        """Join some splits, at the horizon. ``patient_index`` holds the indices in ``patients``."""
        parts = [self.held_out[index].take_horizon() for index in split_indices]
        rows = np.concatenate([self.rows[index] for index in split_indices])
        prediction = type(parts[0].prediction).concatenate([part.prediction for part in parts])
        site_index = None if self.site_index is None else self.site_index[rows]
        return HeldOutPredictions(self.patients.outcome.take(rows), prediction, rows, site_index)


def gather_splits(
    cohort_name: str,
    cohort: Cohort,
    plan: ResamplingPlan,
    fits_by_split: Mapping[str, FitRecord],
    resample_count: int,
    seed: int,
    within_sites: bool,
) -> CohortSplits:
    patients = cohort.external.get(cohort_name, cohort.main)
    splits = plan.outer if cohort_name == TEST_COHORT else (plan.final,)
    records = [_get_prediction(fits_by_split[split.name], cohort_name) for split in splits]
    if cohort_name == INNER_COHORT:
        splits, records = _split_by_inner_fold(plan.final, records[0])
    rows = [record.rows for record in records]
    follow_up = patients.outcome.take(np.concatenate(rows)).follow_up
    patient_index, _ = pd.factorize(patients.ids)
    held_out = [
        HeldOutPredictions(
            patients.outcome.take(record.rows),
            record.prediction.truncate(follow_up),
            patient_index[record.rows],
        )
        for record in records
    ]
    site_index = None
    if (
        within_sites
        and patients.site is not None
        and patients.outcome.task.primary_metric in POOLED_METRICS
    ):
        site_index, _ = pd.factorize(patients.site)
        # If no split has two sites, the pooled metric would only repeat the primary one.
        if any(np.ptp(site_index[split_rows]) for split_rows in rows):
            held_out = [
                replace(part, site_index=site_index[split_rows])
                for part, split_rows in zip(held_out, rows, strict=True)
            ]
    bootstrap_seed = derive_seed(seed, "bootstrap", cohort_name)
    return CohortSplits(
        cohort_name,
        patients,
        splits,
        rows,
        held_out,
        make_bootstrap_plan(plan.kind, splits, resample_count, bootstrap_seed),
        is_truncated=held_out[0].prediction.horizon < records[0].prediction.horizon,
        site_index=site_index,
    )


def _get_prediction(fit: FitRecord, cohort_name: str) -> CohortPrediction:
    return {record.cohort: record for record in fit.predictions}[cohort_name]


def _split_by_inner_fold(
    split: Split, record: CohortPrediction
) -> tuple[tuple[Split, ...], list[CohortPrediction]]:
    """Return a split and a prediction for each inner fold of ``split``."""
    rows, prediction = record.rows, record.prediction
    fold_index = split.inner[pd.Index(split.train).get_indexer(rows)]
    masks = [fold_index == index for index in np.unique(fold_index)]
    splits = tuple(replace(split, train=rows[~mask], test=rows[mask]) for mask in masks)
    return splits, [
        replace(record, rows=rows[mask], prediction=prediction.take(mask)) for mask in masks
    ]

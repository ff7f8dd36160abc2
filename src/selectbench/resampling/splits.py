"""Outer splits and inner folds: stratified, with all of a patient's rows on one side."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from selectbench.arrays import Bools, Ints, Labels
from selectbench.cohort.model import Cohort, Patients
from selectbench.config.split import SplitConfig
from selectbench.errors import InputError, format_list
from selectbench.records import DatasetMetadata, ResamplingPlan, Split
from selectbench.resampling.given_folds import read_given_folds
from selectbench.resampling.stratification import (
    assign_stratified_folds,
    get_patient_strata,
    sample_stratified_mask,
)
from selectbench.seeds import derive_seed


class _Partition(NamedTuple):
    """An outer split without its inner folds. ``site`` is the held-out site, if any."""

    train: Ints
    test: Ints
    repeat: int = 1
    site: str = ""


def make_resampling_plan(
    cohort: Cohort, config: SplitConfig, horizon: float | None, seed: int
) -> ResamplingPlan:
    """Split the main table. Raises ``InputError`` if it has too few events for the splits."""
    patients = cohort.main
    _check_replicates(cohort, config)
    if horizon is not None and not patients.outcome.task.uses_horizon:
        raise InputError("horizon: this key is for survival outcomes. Remove it.")

    def make_split(name: str, partition: _Partition) -> Split:
        sampler, fold_count = _PatientSampler(patients, partition.train), config.inner_folds
        sampler.check_stratum_sizes(fold_count, f"{fold_count} inner folds of split {name}")
        inner = sampler.assign_folds(fold_count, derive_seed(seed, "inner", name))
        return Split(name, partition.train, partition.test, inner, partition.repeat, partition.site)

    partitions = _PARTITIONERS[config.kind](cohort, config, seed)
    outer = tuple(make_split(str(k), partition) for k, partition in enumerate(partitions, start=1))
    if config.kind == "holdout":
        final = outer[0]
    else:
        rows = np.arange(len(patients))
        if cohort.truth is not None:
            rows = rows[cohort.truth.replicate == 0]
        final = make_split("final", _Partition(rows, rows[:0]))
    return ResamplingPlan(config.kind, outer, final, patients.outcome.make_curve_times(horizon))


def count_splits(config: SplitConfig, metadata: DatasetMetadata) -> int:
    """Return the number of splits, including the final one. Given folds are read to count them."""
    if config.kind == "given":
        return read_given_folds(config).split_count + 1
    return config.count_splits(metadata.sites, metadata.replicates)


class _PatientSampler:
    """Samples the patients among some rows by stratum, and returns a value for each row."""

    def __init__(self, patients: Patients, rows: Ints) -> None:
        self.patient_index, _ = pd.factorize(patients.ids[rows])
        self.strata = get_patient_strata(self.patient_index, patients.outcome.take(rows).strata)
        self.stratum_names = patients.outcome.stratum_names

    def check_stratum_sizes(self, min_count: int, purpose: str) -> None:
        counts = np.bincount(self.strata, minlength=len(self.stratum_names))
        for name, count in zip(self.stratum_names, counts, strict=True):
            if name and count < min_count:
                raise InputError(
                    f"split: too few {name} for {purpose}: there are {count}, and at least "
                    f"{min_count} are needed. Lower 'folds' or 'inner_folds', or choose another "
                    "kind of split."
                )

    def assign_folds(self, fold_count: int, seed: int) -> Ints:
        rng = np.random.default_rng(seed)
        return assign_stratified_folds(self.strata, fold_count, rng)[self.patient_index]

    def assign_sklearn_folds(self, fold_count: int, random_state: int) -> Ints:
        """Return the folds of scikit-learn, for the patients in order of their first row."""
        from sklearn.model_selection import RepeatedStratifiedKFold

        splitter = RepeatedStratifiedKFold(
            n_splits=fold_count, n_repeats=1, random_state=random_state
        )
        fold = np.empty(len(self.strata), np.intp)
        for index, (_, test) in enumerate(splitter.split(self.strata, self.strata)):
            fold[test] = index
        return fold[self.patient_index]

    def sample_test_mask(self, fraction: float, seed: int) -> Bools:
        rng = np.random.default_rng(seed)
        return sample_stratified_mask(self.strata, fraction, rng)[self.patient_index]


def _partition_kfold(cohort: Cohort, config: SplitConfig, seed: int) -> Iterator[_Partition]:
    rows = np.arange(len(cohort.main))
    sampler = _PatientSampler(cohort.main, rows)
    sampler.check_stratum_sizes(config.folds, f"{config.folds} folds")
    if config.assignment == "sklearn" and np.bincount(sampler.strata).max() < config.folds:
        raise InputError(
            f"split: assignment 'sklearn' needs a stratum with at least {config.folds} patients. "
            "Lower 'folds', or remove 'assignment'."
        )
    for repeat in range(1, config.repeats + 1):
        if config.assignment == "sklearn":
            fold = sampler.assign_sklearn_folds(config.folds, random_state=repeat - 1)
        else:
            fold = sampler.assign_folds(config.folds, derive_seed(seed, "outer", repeat))
        yield from _iter_fold_partitions(fold, repeat)


def _partition_given(cohort: Cohort, config: SplitConfig, seed: int) -> Iterator[_Partition]:
    for repeat, fold in enumerate(read_given_folds(config).assign_rows(cohort.main.ids), start=1):
        yield from _iter_fold_partitions(fold, repeat)


def _iter_fold_partitions(fold: Ints, repeat: int) -> Iterator[_Partition]:
    for index in range(fold.max() + 1):
        yield _Partition(np.flatnonzero(fold != index), np.flatnonzero(fold == index), repeat)


def _partition_subsample(cohort: Cohort, config: SplitConfig, seed: int) -> Iterator[_Partition]:
    rows = np.arange(len(cohort.main))
    for repeat in range(1, config.repeats + 1):
        yield _sample_holdout(cohort.main, rows, config.test_size, repeat, seed)


def _partition_replicates(cohort: Cohort, config: SplitConfig, seed: int) -> Iterator[_Partition]:
    assert cohort.truth is not None
    for k in range(len(cohort.truth.variables)):
        rows = np.flatnonzero(cohort.truth.replicate == k)
        yield _sample_holdout(cohort.main, rows, config.test_size, k + 1, seed)


def _sample_holdout(
    patients: Patients, rows: Ints, test_size: float, repeat: int, seed: int
) -> _Partition:
    sampler = _PatientSampler(patients, rows)
    sampler.check_stratum_sizes(2, "a training and a test set")
    is_test = sampler.sample_test_mask(test_size, derive_seed(seed, "outer", repeat))
    return _Partition(rows[~is_test], rows[is_test], repeat)


def _partition_by_site(cohort: Cohort, config: SplitConfig, seed: int) -> Iterator[_Partition]:
    site = cohort.main.site
    if site is None or len(names := sorted(set(site))) < 2:
        raise InputError("split: kind 'site' needs data.site, a column with at least two sites.")
    _check_one_site_per_patient(cohort.main.ids, site)
    for name in names:
        yield _Partition(np.flatnonzero(site != name), np.flatnonzero(site == name), site=name)


_PARTITIONERS = {
    "holdout": _partition_subsample,
    "subsample": _partition_subsample,
    "kfold": _partition_kfold,
    "given": _partition_given,
    "site": _partition_by_site,
    "replicate": _partition_replicates,
}


def _check_one_site_per_patient(ids: Labels, site: Labels) -> None:
    id_per_site = pd.DataFrame({"id": ids, "site": site}).drop_duplicates()["id"]
    if len(shared_ids := id_per_site[id_per_site.duplicated()].unique()):
        raise InputError(
            f"split: patients {format_list(shared_ids)} have rows at more than one site, so "
            "leaving a site out would train on them too. Keep one site's rows for each, or split "
            "by 'kfold'."
        )


def _check_replicates(cohort: Cohort, config: SplitConfig) -> None:
    replicate_count = 0 if cohort.truth is None else len(cohort.truth.variables)
    if config.kind == "replicate" and replicate_count == 0:
        raise InputError("split: kind 'replicate' is for simulated data.")
    if config.kind != "replicate" and replicate_count > 1:
        raise InputError("split: a simulation with several replicates needs kind 'replicate'.")

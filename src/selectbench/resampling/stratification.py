"""Stratified random assignment of patients."""

import numpy as np

from selectbench.arrays import Bools, Ints


def get_patient_strata(patient_index: Ints, row_strata: Ints) -> Ints:
    """Return each patient's highest stratum, so an event in any row counts for the patient."""
    strata = np.zeros(patient_index.max(initial=-1) + 1, np.intp)
    np.maximum.at(strata, patient_index, row_strata)
    return strata


def assign_stratified_folds(strata: Ints, fold_count: int, rng: np.random.Generator) -> Ints:
    """Return each patient's fold. Sizes differ by at most one, overall and in each stratum."""
    return _get_shuffled_ranks(strata, rng) % fold_count


def sample_stratified_mask(strata: Ints, fraction: float, rng: np.random.Generator) -> Bools:
    """Mark ``fraction`` of each stratum, with at least one patient marked and one unmarked."""
    sizes = np.bincount(strata)
    sample_sizes = np.clip(np.round(fraction * sizes), 1, sizes - 1)
    limits = sizes.cumsum() - sizes + sample_sizes
    return _get_shuffled_ranks(strata, rng) < limits[strata.astype(np.intp)]


def _get_shuffled_ranks(strata: Ints, rng: np.random.Generator) -> Ints:
    """Return each patient's index after a shuffle and a stable sort by ``strata``."""
    shuffled = rng.permutation(len(strata))
    return np.argsort(shuffled[np.argsort(strata[shuffled], kind="stable")])

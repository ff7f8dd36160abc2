"""Measures of how much a feature varies for reasons other than the patient. Higher is worse.

Each takes raw values, skips missing ones, and gives NaN for a column that it cannot measure.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from selectbench.arrays import Floats, Ints, Labels, iter_column_blocks
from selectbench.columns import Variability
from selectbench.seeds import derive_seed

TEST_COUNT = 200
"""About this many rank-sum tests make up an instability score."""

MIN_ROWS, MAX_ROWS = 4, 30
"""Bounds on a test's rows per site. With fewer it cannot reject; with more, power grows with n."""

MAX_CV = 10.0
"""A coefficient of variation has no upper limit as the mean nears zero, so it is capped."""

DEFAULT_THRESHOLDS = {"is": 0.25, "cv": 0.5, "icc": 0.15}
"""The VaRFS paper's limits, with higher as worse: an ICC below 0.85 is 1 - ICC above 0.15."""


def get_default_threshold(measure: str, scores: Floats) -> float:
    """Return the highest score that counts as stable: the measure's limit, else the median."""
    return DEFAULT_THRESHOLDS.get(measure) or float(np.median(scores))


def compute_instability(
    X: Floats, site: Labels, strata: Ints | None = None, seed: int = 0
) -> Floats:
    """Return the fraction of rank-sum tests between sites that are significant at 0.05.

    Each test compares random three quarters of two sites' rows, at most 30 of each, within one of
    `strata`, so that a difference in prevalence between sites does not flag a good predictor.
    """
    from selectbench.variability.rank_tests import count_rejections  # Imports numba.

    rejected, tested = np.zeros((2, X.shape[1]))
    for rows, samples in _iter_site_comparisons(site, strata, np.random.default_rng(seed)):
        for block in iter_column_blocks((len(rows), X.shape[1])):
            values = np.ascontiguousarray(X[rows, block].T, dtype=float)
            order, work = np.argsort(values, axis=1), np.empty((6, samples.shape[2]))
            count_rejections(values, order, samples, work, rejected[block], tested[block])
    return _compute_ratio(rejected, tested)


def _iter_site_comparisons(
    site: Labels, strata: Ints | None, rng: np.random.Generator
) -> Iterator[tuple[Ints, Floats]]:
    """Yield the rows of two sites, and for each a (rows, tests) indicator of its subsamples."""
    codes = pd.factorize(site)[0]
    pairs: list[tuple[Ints, Ints]] = []
    if strata is None:
        strata = np.zeros(len(site), np.intp)
    for stratum in np.unique(strata)[::-1]:
        cells = [
            np.flatnonzero((strata == stratum) & (codes == code)) for code in range(codes.max() + 1)
        ]
        pairs += combinations([cell for cell in cells if _get_subsample_size(cell) >= MIN_ROWS], 2)
    for k in rng.permutation(len(pairs))[:TEST_COUNT]:
        tests = range(max(TEST_COUNT // len(pairs), 1))
        draws = [
            np.array([rng.choice(cell, _get_subsample_size(cell), replace=False) for _ in tests])
            for cell in pairs[k]
        ]
        rows = np.unique(np.concatenate(draws, axis=1))
        indicators = np.zeros((2, len(rows), len(tests)))
        for side, drawn in enumerate(draws):
            indicators[side, np.searchsorted(rows, drawn.T), tests] = 1
        yield rows, indicators


def _get_subsample_size(cell: Ints) -> int:
    return min(round(0.75 * len(cell)), MAX_ROWS)


def measure_site_variability(X: Floats, site: Labels, strata: Ints, seed: int) -> Variability:
    """Return the instability of the columns of `X` as a source named "site"."""
    scores = compute_instability(X, site, strata, derive_seed(seed, "instability"))
    if np.isnan(scores).any():
        raise ValueError("site needs two sites that each have 5 rows of the same outcome class.")
    return Variability("site", "is", scores)


def compute_icc(readings: Floats) -> Floats:
    """Return ICC(2,1), absolute agreement, from readings of shape (patients, readings, columns).

    A patient who lacks any reading of a column is left out for that column.
    """
    k = readings.shape[1]
    complete = ~np.isnan(readings).any(axis=1, keepdims=True)
    n = complete.sum(axis=(0, 1))
    minimum = np.min(readings, axis=(0, 1), where=complete, initial=np.inf)
    values = np.where(complete, readings - np.where(n > 0, minimum, 0), 0)
    values = (values - _compute_ratio(values.sum(axis=(0, 1)), n * k)) * complete
    patient = values.mean(axis=1, keepdims=True)
    reading = _compute_ratio(values.sum(axis=0), n)
    msr = _compute_ratio(k * (patient**2).sum(axis=(0, 1)), n - 1)
    msc = n * (reading**2).sum(axis=0) / (k - 1)
    errors = (values - patient - reading) * complete
    mse = _compute_ratio((errors**2).sum(axis=(0, 1)), (n - 1) * (k - 1))
    return _compute_ratio(msr - mse, msr + (k - 1) * mse + _compute_ratio(k * (msc - mse), n))


def compute_site_cv(X: Floats, site: Labels) -> Floats:
    """Return the standard deviation of the sites' means divided by their absolute mean."""
    means = pd.DataFrame(X, copy=False).groupby(site).mean()
    return _compute_cv(means.std().to_numpy(), means.mean().to_numpy())


def compute_repeat_cv(X: Floats, patient: Labels) -> Floats:
    """Return the mean over patients of their readings' standard deviation over |mean|."""
    readings = pd.DataFrame(X, copy=False).groupby(patient)
    patient_cvs = _compute_cv(readings.std().to_numpy(), readings.mean().to_numpy())
    return _compute_ratio(np.nansum(patient_cvs, axis=0), (~np.isnan(patient_cvs)).sum(axis=0))


def _compute_cv(deviation: Floats, mean: Floats) -> Floats:
    ratio = _compute_ratio(deviation, np.maximum(np.abs(mean), deviation / MAX_CV))
    return np.where(deviation == 0, 0.0, ratio)


def _compute_ratio(numerator: Floats, denominator: Floats | Ints) -> Floats:
    """Divide, with NaN wherever the denominator is not positive."""
    return np.divide(
        numerator, denominator, out=np.full(np.shape(numerator), np.nan), where=denominator > 0
    )

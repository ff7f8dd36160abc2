import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from selectbench.variability import measures
from selectbench.variability.measures import (
    compute_icc,
    compute_instability,
    compute_repeat_cv,
    compute_site_cv,
)

# Shrout and Fleiss (1979), table 2: six targets by four judges. They print ICC(2,1) = 0.29.
RATINGS = np.array(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float
)


def test_instability_counts_scipys_rejections(monkeypatch):
    monkeypatch.setattr(measures, "TEST_COUNT", 30)
    rng = np.random.default_rng(0)
    site, strata = np.arange(120) % 3, rng.random(120) < 0.5
    X = rng.normal(size=(120, 8)) + np.outer(site, np.linspace(0, 1, 8))
    X[:, ::2] = X[:, ::2].round()
    X[rng.random(X.shape) < 0.1] = np.nan
    significant = []
    for rows, samples in measures._iter_site_comparisons(site, strata, np.random.default_rng(4)):
        for first, second in samples.transpose(2, 0, 1) > 0:
            assert len({*site[rows[first]]}) == len({*strata[rows[first | second]]}) == 1
            test = mannwhitneyu(
                X[rows[first]], X[rows[second]], method="asymptotic", nan_policy="omit"
            )
            significant.append(test.pvalue < 0.05)
    np.testing.assert_allclose(
        compute_instability(X, site, strata, 4), np.mean(significant, axis=0)
    )


def test_difference_in_prevalence_is_not_instability():
    rng = np.random.default_rng(0)
    site = np.arange(600) % 2
    y = rng.random(600) < np.where(site, 0.8, 0.2)
    X = rng.normal(size=(600, 40)) + 1.5 * y[:, None]
    assert compute_instability(X, site).mean() > 0.5
    assert compute_instability(X, site, y).mean() < 0.1


def test_instability_does_not_grow_with_the_cohort():
    rng = np.random.default_rng(0)
    site = np.arange(20_000) % 2
    X = rng.normal(size=(20_000, 5)) + 0.15 * site[:, None]
    assert compute_instability(X, site).max() < 0.2


def test_icc_is_shrout_and_fleiss():
    readings = np.stack([RATINGS, 1e9 + RATINGS, np.full((6, 4), 0.1), RATINGS], axis=2)
    readings[0, 1, 3] = np.nan
    actual = compute_icc(readings)
    assert actual[:2] == pytest.approx(0.29, abs=5e-3)
    assert np.isnan(actual[2])
    assert actual[3] == pytest.approx(compute_icc(RATINGS[1:, :, None])[0])


def test_coefficients_of_variation():
    X = np.array([[1, 5, -1], [3, 5, 1], [6, 5, 1], [6, np.nan, -1]])
    label = np.array(["a", "a", "b", "b"])
    np.testing.assert_allclose(compute_site_cv(X, label), [np.std([2, 6], ddof=1) / 4, 0, 0])
    np.testing.assert_allclose(compute_repeat_cv(X, label), [2**0.5 / 4, 0, measures.MAX_CV])

"""Inference in which a cohort is the unit of observation (Demsar 2006)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from selectbench.layout import METRICS

_CONFIDENCE = 0.95


class MeanEstimate(NamedTuple):
    mean: float
    lower: float
    upper: float


class FriedmanTest(NamedTuple):
    """``critical_difference`` is Nemenyi's, in mean ranks, at the 5% level."""

    statistic: float
    df: float
    p: float
    critical_difference: float


def estimate_mean(values: pd.Series, metric: str | None = None) -> MeanEstimate:
    """Return the mean of the defined ``values``, and a t interval within ``metric``'s range."""
    mean = values.mean()
    half_width = stats.t.ppf((1 + _CONFIDENCE) / 2, values.count() - 1) * values.sem()
    bounds = (METRICS[metric].lower_bound, METRICS[metric].upper_bound) if metric else (None, None)
    return MeanEstimate(mean, *np.clip([mean - half_width, mean + half_width], *bounds))


def estimate_difference(values: pd.Series, reference_values: pd.Series) -> dict[str, float]:
    """Return the columns of the mean paired difference, over the cohorts that have both values."""
    columns = ("difference", "difference_lower", "difference_upper")
    return dict(zip(columns, estimate_mean(values - reference_values), strict=True))


def compute_friedman_test(ranks: pd.DataFrame) -> FriedmanTest:
    """Test ``ranks``, of shape (cohorts, pipelines), with the correction for ties.

    Unlike SciPy's test, this accepts two pipelines, and gives p = 1 if all are always tied.
    """
    cohort_count, pipeline_count = ranks.shape
    if min(ranks.shape) < 2:
        return FriedmanTest(np.nan, np.nan, np.nan, np.nan)
    centred, df = ranks.to_numpy() - (pipeline_count + 1) / 2, pipeline_count - 1
    total = (centred**2).sum()
    statistic = df * (centred.sum(axis=0) ** 2).sum() / total if total else 0.0
    quantile = stats.studentized_range.ppf(_CONFIDENCE, pipeline_count, np.inf)
    rank_error = np.sqrt(pipeline_count * (pipeline_count + 1) / (12 * cohort_count))
    return FriedmanTest(statistic, df, stats.chi2.sf(statistic, df), quantile * rank_error)

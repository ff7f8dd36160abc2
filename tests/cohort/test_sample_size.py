"""Riley's minimum sample size, against frozen outputs of R's pmsampsize."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from selectbench.cohort.sample_size import (
    assess_sample_size,
    compute_binary_size,
    compute_continuous_size,
    compute_survival_size,
)


@pytest.mark.parametrize(
    ("outcome_type", "compute_size"),
    [
        ("binary", compute_binary_size),
        ("survival", compute_survival_size),
        ("continuous", compute_continuous_size),
    ],
)
def test_size_equals_pmsampsize(outcome_type, compute_size):
    cases = pd.read_table(Path(__file__).parent / "reference/pmsampsize.tsv")
    cases = cases[cases.type == outcome_type]
    assert len(cases) == 24
    sizes = list(map(compute_size, cases.parameters, cases.value, cases.r_squared, strict=True))
    assert sizes == cases["size"].tolist()


def test_continuous_size_estimates_the_mean_within_ten_percent():
    """pmsampsize 1.1.3 stops this search after one step, so the definition is the reference."""
    sizes = np.arange(10, 5000)
    margins = stats.t.ppf(0.975, sizes - 4) * 2 * np.sqrt(0.85 / sizes)
    assert compute_continuous_size(3, 2) == sizes[margins <= 0.1][0]


def test_assessment_counts_patients_and_factor_levels(load, patients):
    table = patients.assign(stage=["I", "II", "III", "IV"] * 50)
    size = assess_sample_size(load(table, outcome={"time": "days", "event": "died"}).main)
    supported_count, event_fraction = size.supported_parameter_count, table.died.mean()
    assert (size.patient_count, size.parameter_count) == (200, 5)
    assert size.required_count == compute_survival_size(5, event_fraction)
    assert compute_survival_size(supported_count, event_fraction) <= 200
    assert compute_survival_size(supported_count + 1, event_fraction) > 200
    assert not size.is_sufficient
    assert assess_sample_size(load(table, outcome="stage").main) is None


def test_centred_outcome_needs_no_relative_margin(load, patients):
    table = patients.assign(crp=patients.crp - patients.crp.mean())
    assert assess_sample_size(load(table, outcome="crp").main).required_count == 234 + 3

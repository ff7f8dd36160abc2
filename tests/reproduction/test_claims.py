from math import nan

import pandas as pd
import pytest

from selectbench.config.claim import Claim
from selectbench.errors import InputError
from selectbench.reproduction.claims import get_verdict, judge_claims

COMPARISONS = pd.DataFrame(
    [
        ("new", "a", "auc", "bootstrap", 0.05, 0.02, 0.08),
        ("b", "new", "auc", "bootstrap", -0.03, -0.07, 0.01),
        ("b", "new", "auc", "delong", 0.9, 0.9, 0.9),
        ("new", "a", "ibs", "bootstrap", 0.02, 0.01, 0.04),
    ],
    columns=["method", "reference", "metric", "test", "difference", "lower", "upper"],
)


def make_recovery_table(estimate):
    return pd.DataFrame({"method": ["new", "a"], "estimate": [estimate, 0.5], "se": [0.03, 0.04]})


TABLES_BY_STUDY = {
    "real": {"comparisons": COMPARISONS},
    "sim-1": {"recovery": make_recovery_table(0.9)},
    "sim-2": {"recovery": make_recovery_table(0.7)},
}


def judge_claim(**overrides):
    text_fields = dict.fromkeys(["paper", "claim", "published", "data"], "")
    claim = Claim(
        **text_fields, **{"studies": "real", "method": "new", "against": ["a"]} | overrides
    )
    row = judge_claims([claim], TABLES_BY_STUDY).iloc[0]
    return pytest.approx([row.measured, row.lower, row.upper], abs=1e-4), row.verdict, row.closest


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((0.2, 0.1, 0.3, 0), "reproduced"),
        ((0.2, 0, 0.3, 0), "inconclusive"),
        ((0.02, 0.01, 0.03, 0.08), "not reproduced"),
        ((-0.001, -0.005, 0.003, -0.01), "reproduced"),
        ((3, nan, nan, 0), "reproduced"),
        ((0, nan, nan, 0), "not reproduced"),
        ((nan, nan, nan, 0), "inconclusive"),
    ],
)
def test_verdict_compares_interval_with_bar(values, expected):
    assert get_verdict(*values) == expected


def test_smallest_lead_decides_in_either_pair_order():
    result = judge_claim(where={"metric": "auc"}, against=["a", "b"])
    assert result == ([0.03, -0.01, 0.07], "inconclusive", "b in real")


def test_higher_error_is_a_negative_lead():
    result = judge_claim(where={"metric": "ibs"}, better="lower")
    assert result == ([-0.02, -0.04, -0.01], "not reproduced", "a in real")


def test_smallest_unpaired_lead_over_studies_decides():
    result = judge_claim(studies="sim-*", table="recovery")
    assert result == ([0.2, 0.102, 0.298], "reproduced", "a in sim-2")


@pytest.mark.parametrize("overrides", [{"studies": "other"}, {"against": ["a", "absent"]}])
def test_unknown_study_or_comparator_raises(overrides):
    with pytest.raises(InputError, match="claims: "):
        judge_claim(**overrides)

"""The measured lead and the verdict of each published claim."""

import math
from collections.abc import Mapping, Sequence
from enum import StrEnum
from fnmatch import fnmatchcase

import pandas as pd

from selectbench.config.claim import Claim
from selectbench.errors import InputError
from selectbench.tables import add_reversed_comparisons

Tables = Mapping[str, pd.DataFrame]

# A difference, and the lower and upper bounds of its 95% interval.
_Difference = tuple[float, float, float]

_PAIRED_TESTS = ["bootstrap", "paired_t"]
_NORMAL_QUANTILE = 1.959964


class Verdict(StrEnum):
    """The values of the column ``verdict`` in ``claims.tsv``."""

    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not reproduced"
    INCONCLUSIVE = "inconclusive"


def judge_claims(claims: Sequence[Claim], tables_by_study: Mapping[str, Tables]) -> pd.DataFrame:
    """Return the table ``claims.tsv``, with one row per claim."""
    return pd.DataFrame([_judge_claim(claim, tables_by_study) for claim in claims])


def get_verdict(measured: float, lower: float, upper: float, bar: float) -> Verdict:
    """Compare the interval with ``bar``, or ``measured`` itself if ``lower`` is NaN."""
    if math.isnan(lower):
        lower = upper = measured
    if lower > bar:
        return Verdict.REPRODUCED
    return Verdict.NOT_REPRODUCED if upper <= bar else Verdict.INCONCLUSIVE


def _judge_claim(claim: Claim, tables_by_study: Mapping[str, Tables]) -> dict[str, object]:
    leads = pd.DataFrame(
        [
            (f"{comparator} in {study_name}", *lead)
            for study_name, tables in tables_by_study.items()
            if fnmatchcase(study_name, claim.studies)
            for comparator in claim.against
            for lead in _compute_leads(claim, tables, comparator, study_name)
        ],
        columns=["closest", "measured", "lower", "upper"],
    )
    if leads.empty:
        raise InputError(f"claims: no study name matches {claim.studies!r}.")
    # The claim must hold for every comparator, model and study, so the minimum decides.
    minima = leads[["measured", "lower", "upper"]].min(skipna=False).to_dict()
    return {
        **claim.model_dump(include={"paper", "claim", "published"}),
        **minima,
        "verdict": get_verdict(**minima, bar=claim.bar).value,
        "bar": claim.bar,
        "data": claim.data,
        "closest": leads.sort_values("measured", kind="stable")["closest"].iloc[0],
    }


def _compute_leads(
    claim: Claim, tables: Tables, comparator: str, study_name: str
) -> list[_Difference]:
    """Return ``claim.method`` minus ``comparator``, signed so that positive favours the claim."""
    rows = tables[claim.table]
    for column, value in claim.where.items():
        rows = rows[rows[column].astype(str) == value]
    if claim.table == "comparisons":
        differences = _get_paired_differences(claim, rows, comparator)
    else:
        differences = _compute_unpaired_differences(claim, rows, comparator)
    if not differences:
        raise InputError(
            f"claims: table {claim.table!r} of study {study_name!r} does not compare "
            f"{claim.method!r} with {comparator!r} where {claim.where}."
        )
    if claim.better == "higher":
        return differences
    return [(-value, -upper, -lower) for value, lower, upper in differences]


def _get_paired_differences(claim: Claim, rows: pd.DataFrame, comparator: str) -> list[_Difference]:
    rows = add_reversed_comparisons(rows[rows["test"].isin(_PAIRED_TESTS)])
    pairs = rows[(rows["method"] == claim.method) & (rows["reference"] == comparator)]
    return [(row.difference, row.lower, row.upper) for row in pairs.itertuples()]


def _compute_unpaired_differences(
    claim: Claim, rows: pd.DataFrame, comparator: str
) -> list[_Difference]:
    """Return the difference of two means, with an interval if ``rows`` has a column ``se``."""
    method_rows = rows[rows[claim.by] == claim.method]
    comparator_rows = rows[rows[claim.by] == comparator]
    if method_rows.empty or comparator_rows.empty:
        return []
    difference = float(method_rows[claim.column].mean() - comparator_rows[claim.column].mean())
    half_width = math.nan
    if "se" in rows:
        standard_error = math.hypot(method_rows["se"].mean(), comparator_rows["se"].mean())
        half_width = _NORMAL_QUANTILE * standard_error
    return [(difference, difference - half_width, difference + half_width)]

"""Published AUCs on radMLBench beside this run's, on the same cohorts, folds and repeats.

``radmlbench_published.tsv`` is computed from the results of Aydin Demircioglu, "Benchmarking
feature projection methods in radiomics" (Scientific Reports, 2025), in the repository
aydindemircioglu/radPCA at d81d261b (MIT licence).
"""

from collections.abc import Mapping
from importlib.resources import as_file, files

import pandas as pd

from selectbench.config.study import Study
from selectbench.datasets.radmlbench import RADMLBENCH_PREFIX
from selectbench.leaderboard.cohort_scores import PIPELINE_KEYS, TablesByStudy
from selectbench.leaderboard.statistics import estimate_difference, estimate_mean
from selectbench.tables import read_table

_PUBLISHED_FOLD_COUNT = 5
_ENTRY_KEYS = ["origin", *PIPELINE_KEYS]
_COLUMNS = [
    *("suite", *_ENTRY_KEYS, "mean", "lower", "upper", "size", "reference", "difference"),
    *("difference_lower", "difference_upper", "cohorts", "repeats", "note"),
]


def read_published_scores() -> pd.DataFrame:
    """Return the pooled AUCs by ``download`` name and ``repeat``, from 1 as in a study."""
    with as_file(files(__package__) / "radmlbench_published.tsv") as path:
        table = read_table(path).rename(columns={"auc": "estimate", "variable_count": "size"})
    return table.assign(
        download=RADMLBENCH_PREFIX + table.pop("dataset"), repeat=table["repeat"] + 1, model=""
    )


def uses_published_protocol(study: Study) -> bool:
    """Whether ``study`` takes a radMLBench file whole, and splits it into the published folds."""
    return (
        (study.data.download or "").startswith(RADMLBENCH_PREFIX)
        and set(study.data.model_dump(exclude_defaults=True)) == {"download"}
        and (study.split.assignment, study.split.folds) == ("sklearn", _PUBLISHED_FOLD_COUNT)
    )


def compare_with_published(
    studies: Mapping[str, Study], tables: TablesByStudy, scores: pd.DataFrame
) -> pd.DataFrame:
    """Return each suite's pooled AUCs and the published ones, best first.

    ``scores`` is the result of ``tabulate_cohort_scores``.
    """
    parts = [
        tables[name]["repeat_performance"].assign(study=name, download=study.data.download)
        for name, study in studies.items()
        if name in tables and uses_published_protocol(study)
    ]
    if not parts:
        return pd.DataFrame(columns=_COLUMNS)
    keys = ["study", *PIPELINE_KEYS]
    measured = pd.concat(parts).merge(scores[["suite", *keys, "size"]], on=keys)
    published = read_published_scores()
    comparisons = [
        _compare_suite(rows, published).assign(suite=suite)
        for suite, rows in measured.groupby("suite", sort=False)
    ]
    return pd.concat(comparisons, ignore_index=True)[_COLUMNS]


def _compare_suite(measured: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    published = published.merge(measured[["study", "download", "repeat"]].drop_duplicates())
    measured = measured[measured["repeat"].isin(published["repeat"])]
    table = pd.concat([measured.assign(origin="selectbench"), published.assign(origin="published")])
    by_repeat = table.pivot(index=["study", "repeat"], columns=_ENTRY_KEYS, values="estimate")
    estimates = by_repeat.groupby("study").mean().mask(by_repeat.isna().groupby("study").any())
    sizes = table.pivot_table("size", "study", _ENTRY_KEYS).mean()
    reference = estimates[["published"]].mean().idxmax()
    rows = []
    for entry, values in estimates.items():
        row = dict(zip(_ENTRY_KEYS, entry, strict=True)) | {"cohorts": values.count(), "note": ""}
        if values.notna().all():
            row |= estimate_mean(values, "auc")._asdict() | {"size": sizes.get(entry)}
            row |= estimate_difference(values, estimates[reference])
        else:  # A mean over fewer cohorts would not be comparable.
            row["note"] = f"missing on {values.isna().sum()} of {len(values)} cohorts"
        rows.append(row | {"reference": reference[1], "repeats": published["repeat"].nunique()})
    return pd.DataFrame(rows).sort_values("mean", ascending=False, kind="stable")

"""One suite's means and ranks over its cohorts."""

from typing import Any

import pandas as pd

from selectbench.errors import format_list
from selectbench.layout import METRICS
from selectbench.leaderboard.cohort_scores import PIPELINE_KEYS
from selectbench.leaderboard.statistics import (
    compute_friedman_test,
    estimate_difference,
    estimate_mean,
)
from selectbench.tables import join_notes

_COLUMNS = [
    *("suite", "method", "model", "metric", "mean", "lower", "upper", "mean_rank", "size"),
    *("stability", "seconds", "cohorts", "missing", "difference", "difference_lower"),
    *("difference_upper", "unconverged", "note"),
]


def rank_suite(scores: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Return the leaderboard's rows, best first, and the row of Friedman's test.

    Only the pipelines with an estimate on every scored cohort are ranked. The others follow them,
    since their means are over other cohorts. ``difference`` is from the first row, and paired.

    Parameters
    ----------
    scores : the rows of ``tabulate_cohort_scores`` for one suite and metric.
    """
    suite, metric = scores[["suite", "metric"]].iloc[0]
    sign = METRICS[metric].better if metric else 1
    estimates = scores.pivot(index="study", columns=PIPELINE_KEYS, values="estimate")
    ranks = (sign * estimates.dropna(how="all")).dropna(axis=1).rank(axis=1, ascending=False)
    mean_ranks = ranks.mean().reindex(estimates.columns)
    order = pd.DataFrame({"is_unranked": mean_ranks.isna(), "loss": -sign * estimates.mean()})
    pipelines = order.sort_values(["is_unranked", "loss"]).index
    scores_by_pipeline = scores.groupby(PIPELINE_KEYS)
    rows = [
        {"suite": suite, "method": method, "model": model, "metric": metric}
        | estimate_mean(estimates[method, model], metric)._asdict()
        | estimate_difference(estimates[method, model], estimates[pipelines[0]])
        | _summarise_cohorts(scores_by_pipeline.get_group((method, model)))
        | {"mean_rank": mean_ranks[method, model]}
        for method, model in pipelines
    ]
    counts = {"cohorts": len(ranks), "pipelines": mean_ranks.count()}
    test = {"suite": suite, "metric": metric} | counts | compute_friedman_test(ranks)._asdict()
    return pd.DataFrame(rows, columns=_COLUMNS), test


def _summarise_cohorts(scores: pd.DataFrame) -> dict[str, Any]:
    is_missing = scores["estimate"].isna()
    scored, unconverged_count = scores[~is_missing], int(scores["unconverged"].sum())
    notes = [
        f"{reason} ({format_list(names, 3)})"
        for reason, names in scores[is_missing].groupby("note")["study"]
    ]
    if unconverged_count:
        notes.append(f"{unconverged_count:,} of its fits did not converge")
    return {
        "size": scored["size"].mean(),
        "stability": scored["stability"].mean(),
        "seconds": scored["seconds"].mean(skipna=False),
        "cohorts": len(scored),
        "missing": int(is_missing.sum()),
        "unconverged": unconverged_count,
        "note": join_notes(*notes),
    }

"""Consensus: combine the selections made without each fold of the training rows."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectFunction, SelectionProblem, SelectionResult

FOLD_COUNT = 5
_TEXT_BY_RULE = {
    "all": "keeping the variables chosen in every inner fold",
    "frequency": "keeping the variables chosen in most inner folds",
    "mean_rank": "combined over the inner folds by mean rank",
}


def describe_consensus(rule: str) -> Phrase:
    return Phrase(_TEXT_BY_RULE[rule], options=("consensus",))


def combine_rankings[Name: Hashable](
    rankings: Sequence[Sequence[Name]],
    rule: str,
    keep: Sequence[Name] = (),
    size: int | None = None,
) -> dict[Name, float]:
    """Return the consensus variables, best first, with their scores.

    Parameters
    ----------
    rankings : each fold's selection, best first.
    rule : "all" keeps what every fold chose, and "frequency" what more than half did.
        "mean_rank" keeps the `size` best by score; by default, the folds' median size.
    keep : variables that are selected under every rule.

    A variable's score is its mean Borda count over the folds, from 1 for the first rank down to 0
    where it was not chosen, so it orders variables as their mean rank does.
    """
    max_length = max(map(len, rankings))
    votes = Counter(name for ranking in rankings for name in ranking)
    borda_counts = Counter(dict.fromkeys(keep, 0))
    for ranking in rankings:
        borda_counts.update({name: max_length - rank for rank, name in enumerate(ranking)})
    order = sorted(borda_counts, key=lambda name: (-borda_counts[name], -votes[name]))
    candidates = [name for name in order if name not in keep]
    if rule == "mean_rank":
        size = int(np.ceil(np.median(list(map(len, rankings))))) if size is None else size
        consensus = candidates[: max(size - len(keep), 0)]
    else:
        min_votes = len(rankings) if rule == "all" else len(rankings) // 2 + 1
        consensus = [name for name in candidates if votes[name] >= min_votes]
    selected, max_borda_count = {*consensus, *keep}, max(max_length, 1) * len(rankings)
    return {name: borda_counts[name] / max_borda_count for name in order if name in selected}


def run_consensus(
    method: SelectFunction, problem: SelectionProblem, rule: str, size: int | None
) -> SelectionResult:
    """Apply a method without each of five folds, and combine its selections."""
    fold = problem.assign_folds(FOLD_COUNT, "consensus")
    fold_results = [
        problem.run_on_rows(method, fold != k, "consensus", k) for k in range(fold.max() + 1)
    ]
    rankings = [result.variables.tolist() for result in fold_results]
    consensus = combine_rankings(rankings, rule, np.flatnonzero(problem.is_kept).tolist(), size)
    result = SelectionResult(np.array(list(consensus), np.intp), np.array(list(consensus.values())))
    return result.merge_convergence(*fold_results)

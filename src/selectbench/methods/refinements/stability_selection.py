"""Complementary-pairs stability selection (Shah and Samworth, JRSS B, 2013).

A method that chooses q of p variables is run on both halves of random splits, and the variables
chosen in a fraction tau > 1/2 of the halves are kept. Among the variables that the method chooses
no more often than chance would (q / p), the expected number kept is at most q^2 / ((2 tau - 1) p).
This is their Theorem 1, which assumes nothing about the method or the data.
"""

from dataclasses import dataclass

import numpy as np

from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectFunction, SelectionProblem, SelectionResult

REFERENCE = (
    "Shah RD, Samworth RJ. Variable selection with error control: another look at stability "
    "selection. J R Stat Soc B 2013;75:55-80."
)
DESCRIPTION = Phrase("within complementary-pairs stability selection", (REFERENCE,), ("stability",))


@dataclass(frozen=True)
class StabilitySettings:
    pairs: int
    threshold: float
    max_false: float

    def compute_size(self, problem: SelectionProblem) -> int:
        """Return the largest selection on a half sample that keeps the bound within `max_false`."""
        candidate_count = (~problem.is_kept).sum()
        selected_count = int(
            np.sqrt(self.max_false * (2 * self.threshold - 1) * candidate_count) + 1e-9
        )
        return int(problem.is_kept.sum() + max(selected_count, 1))

    def compute_bound(self, selected_count: float, candidate_count: int) -> float:
        return selected_count**2 / ((2 * self.threshold - 1) * max(candidate_count, 1))


def run_stability_selection(
    method: SelectFunction, problem: SelectionProblem, settings: StabilitySettings
) -> SelectionResult:
    """Select the variables whose frequency over half samples reaches `settings.threshold`."""
    counts, convergence = np.zeros(problem.variable_count), problem.select_kept()
    for pair in range(settings.pairs):
        half = problem.assign_folds(2, "stability", pair)
        for side in (0, 1):
            result = problem.run_on_rows(method, half == side, "stability", pair, side)
            counts[result.variables] += 1
            convergence = convergence.merge_convergence(result)
    frequency = counts / (2 * settings.pairs)
    bound = settings.compute_bound(frequency[~problem.is_kept].sum(), int((~problem.is_kept).sum()))
    return (
        problem.select_passing(frequency, frequency >= settings.threshold)
        .merge_convergence(convergence)
        .add_notes(f"Stability selection expects at most {bound:.2g} false selections.")
        .add_details(frequency=frequency[problem.variable_index], false_selection_bound=bound)
    )

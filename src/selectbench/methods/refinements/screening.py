"""Threshold screening: drop the variables that vary too much, then select among the rest."""

from collections.abc import Mapping

import numpy as np

from selectbench.columns import Variability
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectFunction, SelectionProblem, SelectionResult
from selectbench.variability.measures import get_default_threshold

Screen = bool | float | Mapping[str, float]


def describe_screening(screen: Screen) -> Phrase:
    """Return the report's clause. It does not state thresholds that `screen` overrides."""
    stated_options = ("screen",) if screen is True else ()
    return Phrase("after dropping variables of high variability", options=stated_options)


def run_with_screening(
    method: SelectFunction, problem: SelectionProblem, screen: Screen
) -> SelectionResult:
    """Apply a method to the variables of which no column is above any source's threshold."""
    if not problem.columns.variability:
        raise ValueError("screen needs variability: pass variability=, or fit(X, y, site=labels).")
    passing = np.ones(problem.variable_count, bool)
    for source in problem.columns.variability:
        passing &= problem.compute_maxima(source.values) <= get_threshold(source, screen)
    result = problem.run_on_columns(method, passing[problem.variable_index])
    return (
        result if passing.any() else result.add_notes("No variable passed the variability screen.")
    )


def get_threshold(source: Variability, screen: Screen = True) -> float:
    """Return the threshold in `screen`, else the measure's default, else the source's median."""
    threshold = screen.get(source.name, True) if isinstance(screen, Mapping) else screen
    if not isinstance(threshold, bool | np.bool_):
        return threshold
    return get_default_threshold(source.measure, source.values)

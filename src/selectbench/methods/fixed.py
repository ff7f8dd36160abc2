"""A comparator whose variables are named in advance, such as those of a published model."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from selectbench.errors import InputError, format_list, suggest_name
from selectbench.methods.base import ALL_TASKS, Selector, declare_parameters
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult
from selectbench.records import DatasetMetadata


@declare_parameters
class Fixed(Selector):
    """Keeps the variables in `include` and those in `keep`. It never reads the outcome.

    Parameters
    ----------
    include : list of str or int
        Variable names, or column indices if X has no names. A score is 1 / position in the list.
    """

    include: list[str | int] | None = None

    tasks = ALL_TASKS
    reads_outcome = False

    def check_options(self) -> None:
        super().check_options()
        if self.n_features is not None or self.stability or self.consensus:
            raise InputError(
                "'n_features', 'stability' and 'consensus' do not apply: 'include' sets the "
                "variables."
            )

    def check_study(self, metadata: DatasetMetadata) -> None:
        super().check_study(metadata)
        self._get_included()
        if numbers := [name for name in self.include or () if not isinstance(name, str)]:
            raise InputError(f"'include' takes names in a study. Quote {numbers[0]} if it is one.")

    def check_names(self, variables: Collection[Any], groups: Collection[Any]) -> None:
        known_names = set(variables)
        for name in self._get_included():
            if name not in known_names:
                hint = suggest_name(str(name), [*map(str, variables)])
                raise InputError(f"'include' names {name!r}, which is not a predictor. {hint}")

    def _get_included(self) -> list[str | int]:
        if not self.include:
            raise InputError("it needs a list of variables, such as 'include: [age, bilirubin]'.")
        return list(dict.fromkeys(self.include))

    def _describe_method(self) -> Phrase:
        return Phrase("a comparator with prespecified variables")

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        included = pd.Index(self._get_included())
        names = problem.columns.variable[problem.first_column]
        position = included.get_indexer(pd.Index(names))
        scores = np.where(position >= 0, 1 / (1 + position.clip(0)), 0.0)
        result = problem.select_passing(scores, position >= 0)
        if len(missing := included[~included.isin(names)]):
            return result.add_notes(
                f"These variables of 'include' were constant in the training rows, or were removed "
                f"by preprocessing or screening: {format_list(missing)}."
            )
        return result

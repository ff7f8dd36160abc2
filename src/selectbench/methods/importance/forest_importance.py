"""The top variables by impurity importance in extremely randomised trees."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from selectbench import references
from selectbench.arrays import Floats
from selectbench.forests.extra_trees import ExtraTreeBuilder, PatientSampler
from selectbench.methods.base import ALL_TASKS, Selector, declare_parameters
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult

TreeCount = Annotated[int, Field(ge=1, le=100_000)]

DEFAULT_SIZE = 10


@declare_parameters
class ForestImportance(Selector):
    """Keeps the `n_features` variables whose splits lower the impurity most.

    By default it keeps 10 besides those in `keep`. A factor's score is the sum over its columns.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    min_samples_leaf : int, optional
        By default, 1 per 200 patients and at least 1. Smaller leaves of a large cohort mostly
        fit noise, which spreads importance over all continuous variables.
    """

    n_estimators: TreeCount = 500
    min_samples_leaf: PositiveInt | None = None

    tasks = ALL_TASKS

    @property
    def importance_(self) -> Floats:
        """By column, its fraction of the total decrease in impurity."""
        return self._get_detail("importance")

    def _describe_method(self) -> Phrase:
        return Phrase(
            f"impurity importance in {self.n_estimators:,} extremely randomised trees",
            (references.EXTRA_TREES,),
            ("n_estimators",),
        )

    def _describe_default_size(self) -> list[Phrase]:
        return [Phrase(f"keeping the top {DEFAULT_SIZE} variables")]

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        rng = problem.make_rng("forest")
        sampler = PatientSampler(problem.patients, rng)
        leaf_size = self.min_samples_leaf or max(len(sampler.draw_rows()) // 200, 1)
        builder = ExtraTreeBuilder(
            problem.X, problem.loss.null_residuals(), rng, min_leaf_size=leaf_size
        )
        for _ in range(self.n_estimators):
            builder.add_tree(sampler.draw_rows())
        scores = np.bincount(problem.variable_index, builder.importances).astype(float)
        default_size = DEFAULT_SIZE + int(problem.is_kept.sum())
        result = problem.select_top(
            scores, default_size if self.n_features is None else self.n_features
        )
        return result.add_notes(*sampler.notes).add_details(importance=builder.importances)

"""The SHAP baseline of the GRASP paper."""

import numpy as np

from selectbench import references
from selectbench.arrays import Floats
from selectbench.methods.base import ALL_TASKS, Selector, declare_parameters
from selectbench.methods.importance.shap_importance import compute_shap_importance
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult


@declare_parameters
class ShapSelector(Selector):
    """Keeps the variables whose mean |SHAP| in an XGBoost model is above the median.

    A factor's score is the sum over its columns.
    """

    tasks = ALL_TASKS

    @property
    def importance_(self) -> Floats:
        """Mean |SHAP| by column."""
        return self._get_detail("importance")

    def _describe_method(self) -> Phrase:
        return Phrase("mean absolute SHAP values", (references.SHAP,))

    def _describe_default_size(self) -> list[Phrase]:
        return [Phrase("keeping those above the median")]

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        importance = compute_shap_importance(problem, validated=False)
        scores = np.bincount(problem.variable_index, importance.values).astype(float)
        result = problem.select_passing(scores, scores > np.median(scores), self.n_features)
        return result.add_notes(*importance.notes).add_details(importance=importance.values)

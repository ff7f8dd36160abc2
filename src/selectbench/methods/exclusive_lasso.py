"""The Exclusive Lasso, from "Time-to-event prediction for grouped variables using Exclusive Lasso".

    loss / n + lambda / 2 * sum_g (sum_{j in g} |b_j|)^2        (eq. 2.2 and 2.3)

Variables compete within a group, and every group keeps at least one. The paper has Cox loss;
logistic and squared loss take the same penalty. Its Algorithm 1, with the term that it omits
restored, is `solver.proximal.exclusive_descent`, and reaches the same minimiser more slowly.
"""

from typing import TYPE_CHECKING

import numpy as np

from selectbench.arrays import Floats
from selectbench.methods.base import declare_parameters
from selectbench.methods.penalised.base import Penalised, PenaltyTerms
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult

if TYPE_CHECKING:
    from selectbench.solver import PathSolver

REFERENCE = (
    "Campbell F, Allen GI. Within group variable selection through the exclusive lasso. Electron "
    "J Stat 2017;11:4220-4257."
)
COX_REFERENCE = (
    "Ravi D, Groll A. Time-to-event prediction for grouped variables using Exclusive Lasso. "
    "arXiv:2504.01520, 2025."
)


@declare_parameters
class ExclusiveLasso(Penalised):
    """Selects from every one of `feature_groups`. Variables in none form one further group.

    It takes the parameters of `Penalised`. Cross-validation alone keeps many false variables,
    which `prune="ebic"` removes.
    """

    def _describe_method(self) -> Phrase:
        return Phrase("the Exclusive Lasso", (REFERENCE, COX_REFERENCE))

    def _terms(self, problem: SelectionProblem) -> PenaltyTerms:
        return {"penalty": "exclusive", "groups": problem.index_groups(pool_ungrouped=True)}

    def _make_grid(self, path: PathSolver) -> Floats:
        # The first lambda is only an estimate, and strong signals put the optimum far below it.
        grid = super()._make_grid(path)
        return np.append(grid, grid[1 : len(grid) // 2] * grid[-1] / grid[0])

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        result = super()._select(problem)
        if (problem.columns.group != "").any():
            return result
        return result.add_notes("No groups are declared, so all variables compete as one group.")

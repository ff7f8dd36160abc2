"""The lasso at GRASP's size, as a control for the effect of selection size."""

from typing import ClassVar

from selectbench.errors import InputError
from selectbench.methods.base import declare_parameters
from selectbench.methods.grasp import GRASP
from selectbench.methods.penalised.lasso import Lasso
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem, SelectionResult


@declare_parameters
class MatchedLasso(Lasso):
    """The lasso with as many variables as default GRASP chooses from the same rows and seed.

    `n_features`, if given, is the size of both.
    """

    seed_label: ClassVar[str | None] = "grasp"

    @property
    def cross_validates(self) -> bool:
        return False

    def _describe_default_size(self) -> list[Phrase]:
        return [Phrase("stopped at the size of GRASP's selection")]

    def check_options(self) -> None:
        super().check_options()
        if self.lam is not None:
            raise InputError("'lam' does not apply: GRASP's size sets lambda. Use 'lasso'.")

    def _select(self, problem: SelectionProblem) -> SelectionResult:
        if self.n_features is not None:
            return super()._select(problem)
        grasp = GRASP(ties=self.ties)._select(problem)
        return self._copy_with_size(len(grasp.variables))._select(problem).merge_convergence(grasp)

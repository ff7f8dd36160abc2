"""The sparse group lasso (Simon, Friedman, Hastie and Tibshirani, JCGS, 2013).

lambda [ a sum_j |b_j| + (1 - a) sum_g sqrt(size_g) |b_g|_2 ]
"""

from typing import Annotated, Any

from pydantic import Field

from selectbench.methods.base import declare_parameters
from selectbench.methods.penalised.base import PenaltyTerms
from selectbench.methods.penalised.group_lasso import GroupLasso
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem

REFERENCE = (
    "Simon N, Friedman J, Hastie T, Tibshirani R. A sparse-group lasso. J Comput Graph Stat "
    "2013;22:231-245."
)


@declare_parameters
class SparseGroupLasso(GroupLasso):
    """Sparse among groups and within them. `l1_ratio` is a in the module's formula."""

    l1_ratio: Annotated[float, Field(ge=0, le=1)] = 0.95

    def _describe_method(self) -> Phrase:
        return Phrase("the sparse group lasso", (REFERENCE,))

    def _get_reported_options(self) -> dict[str, Any]:
        return {"l1_ratio": self.l1_ratio}

    def _terms(self, problem: SelectionProblem) -> PenaltyTerms:
        return super()._terms(problem) | {"penalty": "sparse_group", "l1_ratio": self.l1_ratio}

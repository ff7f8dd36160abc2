"""The lasso: loss / n + lambda sum_j |b_j| (Tibshirani, JRSS B, 1996)."""

from selectbench.methods.base import declare_parameters
from selectbench.methods.penalised.base import Penalised, PenaltyTerms
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem

REFERENCE = (
    "Tibshirani R. Regression shrinkage and selection via the lasso. J R Stat Soc B "
    "1996;58:267-288."
)


@declare_parameters
class Lasso(Penalised):
    """The lasso, cross-validated by default. It takes the parameters of `Penalised`."""

    def _describe_method(self) -> Phrase:
        return Phrase("the lasso", (REFERENCE,))

    def _terms(self, problem: SelectionProblem) -> PenaltyTerms:
        return {"penalty": "lasso"}

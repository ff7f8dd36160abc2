"""The elastic net: lambda sum_j (a |b_j| + (1 - a) b_j^2 / 2) (Zou and Hastie, JRSS B, 2005)."""

from typing import Annotated, Any

from pydantic import Field

from selectbench.methods.base import declare_parameters
from selectbench.methods.penalised.base import Penalised, PenaltyTerms
from selectbench.methods.phrases import Phrase
from selectbench.methods.problem import SelectionProblem

REFERENCE = (
    "Zou H, Hastie T. Regularization and variable selection via the elastic net. J R Stat Soc B "
    "2005;67:301-320."
)


@declare_parameters
class ElasticNet(Penalised):
    """The elastic net. It takes the parameters of `Penalised`, and `l1_ratio`, which is a."""

    l1_ratio: Annotated[float, Field(gt=0, le=1)] = 0.5

    def _describe_method(self) -> Phrase:
        return Phrase("the elastic net", (REFERENCE,))

    def _get_reported_options(self) -> dict[str, Any]:
        return {"l1_ratio": self.l1_ratio}

    def _terms(self, problem: SelectionProblem) -> PenaltyTerms:
        return {"penalty": "elastic_net", "l1_ratio": self.l1_ratio}

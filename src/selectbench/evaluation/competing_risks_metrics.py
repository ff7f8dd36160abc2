"""Metrics of a predicted cumulative incidence."""

from typing import cast

from selectbench.arrays import Floats
from selectbench.evaluation.incidence import estimate_incidence
from selectbench.evaluation.survival_metrics import SurvivalScorer
from selectbench.tasks import COMPETING_RISKS, CompetingRisksOutcome, SurvivalOutcome


class CompetingRisksScorer(SurvivalScorer):
    """A row with a competing event is a control from then on, and is not censored."""

    tasks = (COMPETING_RISKS,)

    def get_undefined_reason(self, metric: str) -> str:
        if metric not in ("brier", "ibs") and not self.outcome.event_count:
            return "no event of interest"
        return super().get_undefined_reason(metric)

    @staticmethod
    def _estimate_marginal_risk(outcome: SurvivalOutcome, times: Floats) -> tuple[Floats, Floats]:
        return estimate_incidence(cast(CompetingRisksOutcome, outcome), times)

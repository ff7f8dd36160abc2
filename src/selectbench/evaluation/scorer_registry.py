"""The scorer of each task."""

import numpy as np

from selectbench.evaluation.binary_metrics import BinaryScorer
from selectbench.evaluation.competing_risks_metrics import CompetingRisksScorer
from selectbench.evaluation.continuous_metrics import ContinuousScorer
from selectbench.evaluation.multiclass_metrics import MulticlassScorer
from selectbench.evaluation.scorer import HeldOutPredictions, Scorer
from selectbench.evaluation.survival_metrics import SurvivalScorer
from selectbench.tasks import find_for_task

SCORERS: tuple[type[Scorer], ...] = (
    BinaryScorer,
    MulticlassScorer,
    SurvivalScorer,
    CompetingRisksScorer,
    ContinuousScorer,
)


def make_scorer(held_out: HeldOutPredictions) -> Scorer:
    """Return the scorer for the task of ``held_out.outcome``."""
    is_finite = np.isfinite(held_out.prediction.risk)
    if not is_finite.all():
        non_finite_count = np.count_nonzero(~is_finite.reshape(len(held_out), -1).all(axis=1))
        raise ValueError(
            f"prediction.risk must be finite, got NaN or infinity in {non_finite_count} of "
            f"{len(held_out)} rows"
        )
    return find_for_task(SCORERS, held_out.outcome.task)(held_out)

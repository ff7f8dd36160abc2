"""The input of every model's fit."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from selectbench.arrays import Bools, Floats, Ints
from selectbench.models.families import get_family
from selectbench.models.predictor import Predictor, Score
from selectbench.records import Selection
from selectbench.tasks import Outcome

if TYPE_CHECKING:  # It imports pandas, which describing a model does not need.
    from selectbench.preprocessing.encoder import Encoder


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Encoded training rows.

    Attributes
    ----------
    X, encoder : the z-scored columns of the selected variables, and their description.
    patient_index, fold_index : each row's patient and inner fold, from 0.
    times : ``ResamplingPlan.times``, at which curves will be predicted.
    """

    X: Floats
    encoder: Encoder
    outcome: Outcome
    patient_index: Ints
    fold_index: Ints
    selection: Selection
    times: Floats | None
    seed: int = 0

    def take(self, rows: Bools) -> Self:
        return replace(
            self,
            X=self.X[rows],
            outcome=self.outcome.take(rows),
            patient_index=np.unique(self.patient_index[rows], return_inverse=True)[1],
            fold_index=self.fold_index[rows],
        )

    def make_predictor(self, score: Score, intercept: float | Floats) -> Predictor:
        """Return the predictor of a ``score`` on the scale of ``task.link``."""
        family = get_family(self.outcome.task)
        return family.make_predictor(score, intercept, self.X, self.outcome, self.times)

"""Metrics of a predicted value."""

from functools import cached_property

import numpy as np

from selectbench.arrays import Floats
from selectbench.evaluation.arithmetic import divide_or_nan
from selectbench.evaluation.scorer import Curve, ObservedMean, Scorer
from selectbench.tasks import CONTINUOUS, ContinuousOutcome, ContinuousPrediction


class ContinuousScorer(Scorer[ContinuousOutcome, ContinuousPrediction]):
    tasks = (CONTINUOUS,)

    @property
    def sample_sizes(self) -> tuple[int, ...]:
        return (len(self.outcome),)

    @property
    def predicted_values(self) -> Floats:
        return self.prediction.risk

    def compute_primary_metric(self, weights: Floats) -> Floats:
        return self.compute_metrics(weights)["rmse"]

    def compute_metrics(self, weights: Floats) -> dict[str, Floats]:
        sums = self._row_terms @ weights
        mse, mean, mean_square = divide_or_nan(sums[1:], sums[0])
        variance = mean_square - mean**2
        has_variance = variance > 1e-12 * mean_square
        return {"rmse": np.sqrt(mse), "r2": 1 - divide_or_nan(mse, variance * has_variance)}

    def get_undefined_reason(self, metric: str) -> str:
        return "the outcome does not vary"

    def compute_curves(self, training_outcome: ContinuousOutcome) -> dict[str, Curve]:
        return {}

    def estimate_observed_mean(self, z: float) -> ObservedMean:
        y = self.outcome.y
        margin = z * np.sqrt(divide_or_nan(y.var(), len(y) - 1))
        return ObservedMean(y.mean(), y.mean() - margin, y.mean() + margin)

    @cached_property
    def _row_terms(self) -> Floats:
        """Terms, of shape (4, rows): 1, the squared error, and the centred y and its square."""
        y = self.outcome.y
        centred = y - y.mean()
        return np.array([np.ones(len(y)), (y - self.prediction.risk) ** 2, centred, centred**2])

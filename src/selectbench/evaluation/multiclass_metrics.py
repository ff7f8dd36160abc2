"""Metrics of predicted class probabilities."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selectbench.arrays import Floats
from selectbench.evaluation.arithmetic import divide_or_nan
from selectbench.evaluation.proportions import compute_wilson_interval
from selectbench.evaluation.ranking import FPR_GRID, Ranking
from selectbench.evaluation.scorer import Curve, HeldOutPredictions, ObservedMean, Scorer
from selectbench.tasks import MULTICLASS, MulticlassOutcome, MulticlassPrediction


class MulticlassScorer(Scorer[MulticlassOutcome, MulticlassPrediction]):
    """A mean over classes is NaN if a class is absent: a mean over fewer is another quantity."""

    tasks = (MULTICLASS,)

    def __init__(
        self, held_out: HeldOutPredictions[MulticlassOutcome, MulticlassPrediction]
    ) -> None:
        super().__init__(held_out)
        if self.outcome.labels != self.prediction.class_labels:
            raise ValueError(
                f"prediction.class_labels must equal outcome.labels, {self.outcome.labels}, "
                f"got {self.prediction.class_labels}"
            )
        self._class_index = np.arange(len(self.outcome.labels))[:, None]
        self._is_observed = self.outcome.strata == self._class_index

    @property
    def sample_sizes(self) -> tuple[int, ...]:
        return tuple(self._is_observed.sum(axis=1).tolist())

    @property
    def predicted_values(self) -> Floats:
        """The probability of the predicted class."""
        return self.prediction.risk.max(axis=1)

    @property
    def prediction_columns(self) -> dict[str, NDArray[Any]]:
        return self.prediction.to_columns()

    def compute_primary_metric(self, weights: Floats) -> Floats:
        return np.mean([ranking.compute_areas(weights)[0] for ranking in self._rankings], axis=0)

    def compute_metrics(self, weights: Floats) -> dict[str, Floats]:
        sums = self._row_terms @ weights
        observed, predicted, correct = np.split(sums[2:], 3)
        total_weight = observed.sum(axis=0)
        log_loss, brier = divide_or_nan(sums[:2], total_weight)
        covariance = correct.sum(axis=0) * total_weight - (observed * predicted).sum(axis=0)
        observed_variance = total_weight**2 - (observed**2).sum(axis=0)
        predicted_variance = total_weight**2 - (predicted**2).sum(axis=0)
        # The MCC is 0 with one predicted class, and NaN with one observed class.
        mcc_scale = np.sqrt(observed_variance * np.maximum(predicted_variance, 1))
        return {
            "auc": self.compute_primary_metric(weights),
            "accuracy": divide_or_nan(correct.sum(axis=0), total_weight),
            "balanced_accuracy": divide_or_nan(correct, observed).mean(axis=0),
            "f1": divide_or_nan(2 * correct, (observed + predicted) * (observed > 0)).mean(axis=0),
            "mcc": divide_or_nan(covariance, mcc_scale),
            "log_loss": log_loss,
            "brier": brier,
        }

    def get_undefined_reason(self, metric: str) -> str:
        sizes = zip(self.outcome.labels, self.sample_sizes, strict=True)
        absent_labels = [repr(label) for label, size in sizes if not size]
        return f"no patient of class {' or '.join(absent_labels)}"

    def compute_curves(self, training_outcome: MulticlassOutcome) -> dict[str, Curve]:
        curves = [ranking.compute_roc_curve(self.unit_weights[:, 0]) for ranking in self._rankings]
        mean_tpr = np.mean([curve.columns["tpr"] for curve in curves], axis=0)
        return {"roc": Curve("fpr", FPR_GRID, {"tpr": mean_tpr})}

    def estimate_observed_mean(self, z: float) -> ObservedMean:
        is_correct = self.prediction.levels == self.outcome.strata
        return compute_wilson_interval(is_correct.mean(), len(is_correct), z)

    @cached_property
    def _rankings(self) -> list[Ranking]:
        """The ranking of each class against the rest."""
        return [
            Ranking(probability, is_case, self.site_rows)
            for probability, is_case in zip(self.prediction.risk.T, self._is_observed, strict=True)
        ]

    @cached_property
    def _row_terms(self) -> Floats:
        """Each row's log loss and squared error, and three indicators per class."""
        probabilities, observed = self.prediction.risk.T, self._is_observed
        predicted = self.prediction.levels == self._class_index
        likelihood = np.maximum((probabilities * observed).sum(axis=0), np.finfo(float).eps)
        squared_error = ((probabilities - observed) ** 2).sum(axis=0)
        return np.vstack(
            [-np.log(likelihood), squared_error, observed, predicted, observed & predicted]
        )

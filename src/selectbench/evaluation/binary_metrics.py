"""Metrics of a predicted probability."""

from functools import cached_property

import numpy as np

from selectbench.arrays import Floats
from selectbench.evaluation.arithmetic import divide_or_nan
from selectbench.evaluation.logistic_calibration import (
    compute_intercept_terms,
    compute_log_odds,
    compute_slope_terms,
)
from selectbench.evaluation.net_benefit import compute_decision_curve, compute_net_benefit
from selectbench.evaluation.proportions import compute_wilson_interval
from selectbench.evaluation.ranking import Ranking
from selectbench.evaluation.scorer import Curve, HeldOutPredictions, ObservedMean, Scorer
from selectbench.tasks import BINARY, BinaryOutcome, BinaryPrediction


class BinaryScorer(Scorer[BinaryOutcome, BinaryPrediction]):
    tasks = (BINARY,)

    def __init__(self, held_out: HeldOutPredictions[BinaryOutcome, BinaryPrediction]) -> None:
        super().__init__(held_out)
        self._is_case = self.outcome.strata == 1
        self._ranking = Ranking(self.prediction.risk, self._is_case, self.site_rows)

    @property
    def sample_sizes(self) -> tuple[int, ...]:
        return int(self._is_case.sum()), int((~self._is_case).sum())

    @property
    def predicted_values(self) -> Floats:
        return self.prediction.risk

    def compute_primary_metric(self, weights: Floats) -> Floats:
        return self._ranking.compute_areas(weights)[0]

    def compute_metrics(self, weights: Floats) -> dict[str, Floats]:
        auc, average_precision = self._ranking.compute_areas(weights)
        if self.pooled:  # Precision is no statistic of pairs.
            _, average_precision = self.pooled._ranking.compute_areas(weights)
        sums = self._row_terms @ weights
        total_weight = sums[:4].sum(axis=0)
        tp, fp, fn, tn, brier, slope, intercept = divide_or_nan(sums, total_weight)
        margins = np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        # The MCC is 0 with one predicted class, and NaN, like the AUC, with one observed class.
        mcc = np.where(margins > 0, divide_or_nan(tp * tn - fp * fn, margins), 0 * auc)
        return {
            "auc": auc,
            "average_precision": average_precision,
            "accuracy": tp + tn,
            "f1": divide_or_nan(2 * tp, (2 * tp + fp + fn) * (tp + fn > 0)),
            "mcc": mcc,
            "sensitivity": divide_or_nan(tp, tp + fn),
            "specificity": divide_or_nan(tn, tn + fp),
            "brier": brier,
            "calibration_slope": slope,
            "calibration_intercept": intercept,
            "net_benefit": compute_net_benefit(tp, fp, self.prediction.threshold),
        }

    def get_undefined_reason(self, metric: str) -> str:
        if metric == "net_benefit":
            return "the threshold is not below 1"
        if 0 in self.sample_sizes:
            return "only one class"
        if np.ptp(self._log_odds) == 0:
            return "all predictions are equal"
        return "the predictions separate the classes"

    def compute_curves(self, training_outcome: BinaryOutcome) -> dict[str, Curve]:
        row_weights = self.unit_weights[:, 0]
        return {
            "roc": self._ranking.compute_roc_curve(row_weights),
            "decision": compute_decision_curve(self.prediction.risk, self._is_case, row_weights),
        }

    def estimate_observed_mean(self, z: float) -> ObservedMean:
        return compute_wilson_interval(self._is_case.mean(), len(self._is_case), z)

    def compute_delong_terms(self) -> Floats | None:
        """Return each row's placement value, centred and scaled (DeLong et al., 1988)."""
        concordant, total = self._ranking.count_pairs_by_row()
        if not total.any():
            return None
        influence = (concordant - total * concordant.sum() / total.sum()) / (total.sum() / 2)
        class_size = np.where(self._is_case, *self.sample_sizes)
        return influence * np.sqrt(divide_or_nan(class_size, class_size - 1))

    @cached_property
    def _log_odds(self) -> Floats:
        return compute_log_odds(self.prediction.risk)

    @cached_property
    def _row_terms(self) -> Floats:
        """Terms, of shape (7, rows), whose weighted means give the metrics that need no ranks."""
        observed, predicted = self._is_case, self.prediction.levels == 1
        return np.array(
            [
                observed & predicted,
                ~observed & predicted,
                observed & ~predicted,
                ~observed & ~predicted,
                (self.prediction.risk - observed) ** 2,
                compute_slope_terms(self._log_odds, observed, self.unit_weights[:, 0]),
                compute_intercept_terms(self._log_odds, observed),
            ]
        )

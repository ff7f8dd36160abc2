"""Platt scaling and decision thresholds, both fitted to out-of-fold risks of a binary outcome."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from selectbench.arrays import Floats
from selectbench.models.predictor import compute_log_odds, expit
from selectbench.solver import fit_model

MIN_SLOPE = 0.01
"""A negative slope would reverse the model's ranking, and a slope of 0 would tie every row."""

_PRIOR_SD = 5.0


class PlattScaling(NamedTuple):
    """A logistic regression on the log odds of a risk."""

    slope: float
    intercept: float

    def transform(self, risk: Floats) -> Floats:
        return expit(self.intercept + self.slope * compute_log_odds(risk))


def fit_platt_scaling(risk: Floats, y: Floats) -> PlattScaling:
    """Regress ``y`` on the log odds of ``risk``, with a slope of at least ``MIN_SLOPE``."""
    log_odds = compute_log_odds(risk)
    ridge = 1 / (_PRIOR_SD**2 * len(y))
    model = fit_model(log_odds[:, None], y, loss="logistic", ridge=ridge)
    if model.coef[0] >= MIN_SLOPE:
        return PlattScaling(float(model.coef[0]), model.intercept)
    null_intercept = np.log(y.mean() / (1 - y.mean()))
    return PlattScaling(MIN_SLOPE, float(null_intercept - MIN_SLOPE * log_odds.mean()))


# tp and fp are the counts of true and false positives at each candidate threshold.
def _compute_youden(tp: Floats, fp: Floats, positive_count: float, negative_count: float) -> Floats:
    return tp / positive_count - fp / negative_count


def _compute_f1(tp: Floats, fp: Floats, positive_count: float, negative_count: float) -> Floats:
    return 2 * tp / (tp + fp + positive_count)


def _compute_mcc(tp: Floats, fp: Floats, positive_count: float, negative_count: float) -> Floats:
    row_count = positive_count + negative_count
    margin_product = positive_count * negative_count * (tp + fp) * (row_count - tp - fp)
    return (tp * negative_count - fp * positive_count) / np.sqrt(np.maximum(margin_product, 1))


_CRITERIA: dict[str, Callable[[Floats, Floats, float, float], Floats]] = {
    "youden": _compute_youden,
    "f1": _compute_f1,
    "mcc": _compute_mcc,
}


def fit_threshold(risk: Floats, y: Floats, criterion: str) -> float:
    """Return the threshold that maximises ``criterion``, midway between two values of ``risk``."""
    values, value_index = np.unique(risk, return_inverse=True)
    tp, fp = (np.bincount(value_index, weights)[::-1].cumsum()[::-1] for weights in (y, 1 - y))
    best_index = int(_CRITERIA[criterion](tp, fp, tp[0], fp[0]).argmax())
    if best_index == 0:
        return 0.0
    lower, upper = values[best_index - 1], values[best_index]
    return float(max((lower + upper) / 2, np.nextafter(lower, upper)))

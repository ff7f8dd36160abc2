"""The calibration slope and intercept of a predicted risk, as terms of a weighted mean."""

import numpy as np
from scipy.special import expit, logit

from selectbench.arrays import Bools, Floats

# Forests predict exactly 0 and 1, whose log odds are infinite.
_MIN_PROBABILITY = 1e-6
_MAX_NEWTON_ITERATIONS = 200


def compute_log_odds(probability: Floats) -> Floats:
    return logit(np.clip(probability, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY))


def compute_slope_terms(log_odds: Floats, is_case: Bools, row_weights: Floats) -> Floats:
    """Return the row terms of the slope. They are NaN unless cases and controls overlap."""
    cases, controls = (log_odds[mask & (row_weights > 0)] for mask in (is_case, ~is_case))
    if not (
        cases.min(initial=np.inf) < controls.max(initial=-np.inf)
        and controls.min(initial=np.inf) < cases.max(initial=-np.inf)
    ):
        return np.full(len(log_odds), np.nan)
    scale = log_odds.std()
    X = np.c_[np.ones(len(log_odds)), (log_odds - log_odds.mean()) / scale]
    return _compute_logistic_terms(X, np.zeros(len(X)), is_case, row_weights) / scale


def compute_intercept_terms(log_odds: Floats, is_case: Bools) -> Floats:
    """Return the row terms of the intercept at a slope of 1. They are NaN with one class."""
    if is_case.all() or not is_case.any():
        return np.full(len(log_odds), np.nan)
    ones = np.ones(len(log_odds))
    return _compute_logistic_terms(ones[:, None], log_odds, is_case, ones)


def _compute_logistic_terms(X: Floats, offset: Floats, y: Bools, row_weights: Floats) -> Floats:
    """Fit a logistic model, and return its last coefficient plus each row's influence on it.

    The weighted mean of these terms is one Newton step towards the weighted fit. Unlike a refit,
    it is finite in a resample whose classes are separated. All terms are NaN if the fit does not
    converge.
    """

    def compute_loss(eta: Floats) -> float:
        return float(row_weights @ (np.logaddexp(0, eta) - y * eta))

    coef = np.zeros(X.shape[1])
    coef[0] = logit(np.average(y, weights=row_weights)) - offset.mean()
    for _ in range(_MAX_NEWTON_ITERATIONS):
        eta = offset + X @ coef
        p = expit(eta)
        influence = (X * (y - p)[:, None]) @ np.linalg.inv(X.T * (row_weights * p * (1 - p)) @ X)
        step = row_weights @ influence
        if np.abs(step).max() <= 1e-10 * (1 + np.abs(coef).max()):
            return coef[-1] + row_weights.sum() * influence[:, -1]
        max_loss = compute_loss(eta) * (1 + 1e-12)
        while compute_loss(eta + X @ step) > max_loss:
            step /= 2
        coef += step
    return np.full(len(y), np.nan)

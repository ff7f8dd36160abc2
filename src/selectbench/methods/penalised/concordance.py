"""Harrell's concordance of several predictors, for tuning. For a binary outcome it is the AUC."""

import numpy as np
from scipy.special import log_softmax

from selectbench.arrays import Floats
from selectbench.tasks import BinaryOutcome, Outcome


def compute_concordance(outcome: Outcome, eta: Floats) -> Floats:
    """Return the fraction of comparable pairs that each column of `eta` orders correctly.

    A tie in `eta` counts 0.5. With no comparable pair, the result is 0.5. For K classes, `eta`
    has the shape (rows, K, predictors), and the result is the mean AUC of each class's probability.
    """
    if outcome.class_labels:
        log_probabilities = log_softmax(eta, axis=1)
        aucs = [
            compute_concordance(binary, log_probabilities[:, k])
            for k, binary in _split_by_class(outcome).items()
        ]
        return np.mean(aucs, axis=0)
    from selectbench.evaluation.kernels import sweep_pairs  # Imports numba.

    event, time = outcome.to_event_times()
    order = np.argsort(time, kind="stable")
    first_later_index = np.searchsorted(time[order], time[order], side="right") * event[order]
    unit_weights, concordances = np.ones((len(order), 1)), []
    for risk in eta[order].T:
        risk_rank = np.unique(risk, return_inverse=True)[1] + 1
        trees, sums = np.zeros((2, risk_rank.max() + 1, 1), np.float32), np.zeros((3, 2, 1))
        sweep_pairs(
            unit_weights,
            unit_weights,
            order,
            first_later_index,
            risk_rank,
            np.ones(len(order), bool),
            trees,
            sums,
        )
        concordant, comparable = sums[:2, 0, 0]
        concordances.append(concordant / comparable if comparable else 0.5)
    return np.array(concordances)


def has_comparable_pair(outcome: Outcome) -> bool:
    """Whether `compute_concordance` has any pair of rows to compare."""
    if outcome.class_labels:
        return len(np.unique(outcome.y)) > 1
    event, time = outcome.to_event_times()
    return bool((event & (time < time.max())).any())


def compute_discriminability(outcome: Outcome, X: Floats) -> Floats:
    """Return each column's concordance in its better direction; for classes, its mean over them."""
    parts = _split_by_class(outcome).values() if outcome.class_labels else [outcome]
    concordances = np.array([compute_concordance(part, X) for part in parts])
    return np.maximum(concordances, 1 - concordances).mean(axis=0)


def _split_by_class(outcome: Outcome) -> dict[int, Outcome]:
    """Return each class that has a row against the rest, by class index."""
    return {k: BinaryOutcome(1.0 * (outcome.y == k)) for k in np.unique(outcome.y).tolist()}

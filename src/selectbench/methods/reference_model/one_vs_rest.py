"""A multinomial reference model from one logistic model per class.

K separate fits cost K n^3, where a joint fit costs (K - 1)^3 n^3. Each class also gets its own
penalties and large effects.
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logit

from selectbench.arrays import Floats
from selectbench.methods.baselines import fit_intercept
from selectbench.solver import Loss, MultinomialLoss, make_loss

# The first-order conversion is too flat for strong effects, by at most 1 / (1 - prevalence).
_SCALE_BOUNDS = (1.0, 2.0)


def split_loss(loss: Loss) -> list[Loss]:
    """Return the logistic loss of each class against the rest, or any other `loss` alone."""
    if not isinstance(loss, MultinomialLoss):
        return [loss]
    offsets = logit(loss.compute_probabilities(_make_null_predictor(loss)))
    return [
        make_loss(target, "logistic", offset=None if loss.offset is None else offset)
        for target, offset in zip(loss.target.T, offsets.T, strict=True)
    ]


def combine_predictors(loss: Loss, fitted: Floats, held_out: Floats) -> tuple[Floats, Floats]:
    """Return the predictors of `loss`, from one column for each of `split_loss`.

    To first order, a class's softmax predictor is (1 - prevalence) times its log-odds. One further
    factor minimises the multinomial loss of `held_out`.
    """
    if not isinstance(loss, MultinomialLoss):
        return fitted[:, 0], held_out[:, 0]
    complements = 1 - loss.target.mean(axis=0)
    fitted, held_out = (_centre_both_axes(eta * complements) for eta in (fitted, held_out))

    def compute_loss(scale: float) -> float:
        return float(loss.value(scale * held_out + fit_intercept(loss, scale * held_out)))

    scale = minimize_scalar(compute_loss, bounds=_SCALE_BOUNDS, options={"xatol": 0.01}).x
    return scale * fitted, scale * held_out


def _make_null_predictor(loss: Loss) -> Floats:
    return np.full(loss.target.shape, loss.compute_null_intercept())


def _centre_both_axes(eta: Floats) -> Floats:
    centred = eta - eta.mean(axis=0)
    return centred - centred.mean(axis=1, keepdims=True)

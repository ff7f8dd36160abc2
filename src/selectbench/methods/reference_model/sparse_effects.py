"""Prior variances for the few columns whose effects are too large for a ridge penalty.

A column's own variance makes its posterior mean that of a spike-and-slab prior, given the rest of
the model. Variances only grow, because two copies of a column would each displace the other.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from selectbench.arrays import Bools, Floats, Ints
from selectbench.methods.reference_model.laplace import LatentModel, Posterior, fit_posterior

_SLAB_VARIANCE = 0.25  # Of a large coefficient, in units of the dispersion.
_SPARSE_ROUNDS = 6
_MAX_CANDIDATES = 1000
_MIN_PROBABILITY = 0.05
_EM_ITERATIONS = 20
_PRIOR_EFFECT_COUNT = 0.1  # At 1, pure noise often gets large effects.
_MIN_VARIANCE_RATIO = 2 / 3


def fit_with_sparse_effects(
    model: LatentModel, loadings: Floats, keep: Bools, patients: Ints | None
) -> tuple[Posterior, Bools]:
    """Return the posterior, and a mask of the columns that have their own prior variance.

    Parameters
    ----------
    loadings : the columns in the coordinates of `model.basis`.
    patients : each row's patient index if the rows are the basis, and otherwise None.
    """
    posterior = fit_posterior(model)
    # It is estimated once: each added column shrinks the residuals, and would admit more columns.
    variance_ratio = 1.0 if patients is None else _estimate_variance_ratio(posterior, patients)
    variances = np.zeros(len(keep))
    for _ in range(_SPARSE_ROUNDS):
        scores, dispersion = posterior.score @ loadings, variance_ratio * posterior.dispersion
        order = np.argsort(-np.where(variances > 0, np.inf, np.abs(scores)))
        candidates = order[~keep[order]][:_MAX_CANDIDATES]
        columns = loadings[:, candidates]
        precisions = (columns * (posterior.score_covariance @ columns)).sum(axis=0).clip(1e-12)
        # Remove each column's own variance from its statistics (Tipping and Faul, 2003).
        inflation = 1 / (1 - variances[candidates] * precisions).clip(1e-12)
        z_squared = inflation * scores[candidates] ** 2 / (precisions * dispersion)
        precisions *= inflation
        slab_ratio = np.maximum(_SLAB_VARIANCE * precisions, z_squared - 1)
        probability = _estimate_slab_probabilities(z_squared, slab_ratio, int((~keep).sum()))
        shrinkage = np.where(probability > _MIN_PROBABILITY, probability, 0)
        proposed = shrinkage * slab_ratio / (1 + (1 - shrinkage) * slab_ratio) / precisions
        if (proposed <= 1.1 * variances[candidates]).all():
            break
        variances[candidates] = np.maximum(variances[candidates], proposed)
        active = loadings[:, variances > 0]
        fixed = model.fixed + (active * variances[variances > 0]) @ active.T
        posterior = fit_posterior(replace(model, fixed=fixed), posterior)
    return posterior, variances > 0


def _estimate_slab_probabilities(z_squared: Floats, slab_ratio: Floats, test_count: int) -> Floats:
    """Return the probability that z ~ N(0, 1 + slab_ratio) and not N(0, 1).

    The share of such columns among `test_count` is estimated by EM.
    """
    log_bayes_factors = (z_squared * slab_ratio / (1 + slab_ratio) - np.log1p(slab_ratio)) / 2
    probabilities = np.zeros(len(z_squared))
    for _ in range(_EM_ITERATIONS):
        share = (probabilities.sum() + _PRIOR_EFFECT_COUNT) / (test_count + 2)
        probabilities = expit(logit(share) + log_bayes_factors)
    return probabilities


def _estimate_variance_ratio(posterior: Posterior, patients: Ints) -> float:
    """Return the variance of the patients' residuals, as a fraction of its expected value.

    With one latent value per row, the Laplace approximation overstates the variance of a score
    statistic, which hides moderate effects.
    """
    residuals = np.bincount(patients, posterior.score)
    same_patient = patients[:, None] == patients
    expected = posterior.dispersion * posterior.score_covariance[same_patient].sum()
    return float(np.clip(residuals @ residuals / max(expected, 1e-300), _MIN_VARIANCE_RATIO, 1))

"""One baseline per site: an offset for a loss with an intercept, and otherwise a stratum."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from selectbench.arrays import Floats, Ints, Labels
from selectbench.solver import Loss, make_loss
from selectbench.solver.losses import ProportionalHazardsLoss
from selectbench.solver.losses.base import Intercept
from selectbench.tasks import Outcome

MIN_SITE_PATIENTS = 5
"""Smaller sites share one baseline: their own means would absorb much of their rows' variance."""

# By loss: its link, and the rows at the overall mean that keep a one-class site's offset finite.
_LINKS: dict[str, tuple[Callable[[Floats], Floats], float]] = {
    "squared": (np.asarray, 0.0),
    "logistic": (logit, 1.0),
    "multinomial": (np.log, 1.0),
}
_EVENT_PSEUDOCOUNT, _HAZARD_ITERATIONS = 0.5, 20


def index_baselines(sites: Labels, patients: Labels) -> Ints | None:
    """Return each row's baseline index, from 0, or None if all rows share one baseline."""
    codes = pd.factorize(sites)[0]
    patient_counts = pd.Series(patients).groupby(codes).nunique().to_numpy()
    baselines = pd.factorize(np.where(patient_counts[codes] < MIN_SITE_PATIENTS, -1, codes))[0]
    return baselines if baselines.any() else None


def list_site_rows(baselines: Ints | None) -> list[Ints | slice]:
    """Return the rows of each baseline."""
    if baselines is None:
        return [slice(None)]
    return [np.flatnonzero(baselines == code) for code in np.unique(baselines)]


def centre_within_sites(values: Floats, baselines: Ints | None) -> Floats:
    """Return `values` minus their site's mean. Without `baselines`, return them unchanged."""
    if baselines is None:
        return values
    centred = np.empty_like(values)
    for rows in list_site_rows(baselines):
        site_values = values[rows]
        shifted = site_values - site_values[0]  # A constant becomes exactly zero.
        centred[rows] = shifted - shifted.mean(axis=0)
    return centred


def compute_site_offsets(outcome: Outcome, loss_name: str, baselines: Ints) -> Floats:
    """Return each row's site intercept in the null model, minus the pooled intercept.

    For a partial likelihood it is the site's log hazard ratio.
    """
    loss = make_loss(outcome.y, loss_name)
    if not loss.has_intercept:
        return _fit_site_hazard_ratios(loss, baselines)
    link, pseudocount = _LINKS[loss_name]
    offsets, mean = np.empty(loss.target.shape), loss.target.mean(axis=0)
    for rows in list_site_rows(baselines):
        target = loss.target[rows]
        site_mean = (target.sum(axis=0) + pseudocount * mean) / (len(target) + pseudocount)
        offsets[rows] = link(site_mean) - link(mean)
    return offsets


def _fit_site_hazard_ratios(loss: Loss, baselines: Ints) -> Floats:
    """Repeatedly add the log of each site's observed over its expected events."""
    eta, observed = np.zeros(loss.n), np.bincount(baselines, loss.target) + _EVENT_PSEUDOCOUNT
    for _ in range(_HAZARD_ITERATIONS):
        expected = observed + loss.n * np.bincount(baselines, loss.gradient(eta))
        eta += np.log(observed / expected)[baselines]
    return eta


def align_site_times(outcome: Outcome, baselines: Ints) -> Outcome:
    """Replace each time by its site's cumulative hazard, for a learner that takes no strata.

    The order within a site is unchanged, and all sites then have about the same baseline hazard.
    An outcome without times is returned as it is.
    """
    loss = make_loss(outcome.y, outcome.task.loss)
    if not isinstance(loss, ProportionalHazardsLoss):
        return outcome
    y = outcome.y.copy()
    for rows in list_site_rows(baselines):
        site_loss = loss.select_rows(np.arange(loss.n)[rows])
        times, hazard = site_loss.baseline_hazard(np.zeros(site_loss.n))
        y["time"][rows] = hazard[np.searchsorted(times, site_loss.time)]
    return replace(outcome, y=y)


def make_loss_arguments(outcome: Outcome, loss_name: str, baselines: Ints | None) -> dict[str, Any]:
    """Return the keywords of `make_loss` and `PathSolver` that give each site its baseline."""
    if baselines is None:
        return {"loss": loss_name}
    if loss_name in _LINKS:
        return {"loss": loss_name, "offset": compute_site_offsets(outcome, loss_name, baselines)}
    return {"loss": loss_name, "strata": baselines}


def fit_intercept(loss: Loss, eta: Floats) -> Intercept:
    """Return the intercept that minimises `loss` with `eta` as a further offset."""
    shifted_loss = copy(loss)
    shifted_loss.offset = eta if loss.offset is None else loss.offset + eta
    return shifted_loss.compute_null_intercept()

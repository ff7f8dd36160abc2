"""A loss as the arrays that the kernels read, and the buffers of its derivatives."""

from typing import Any, NamedTuple

import numpy as np

from selectbench.arrays import Floats, Ints
from selectbench.solver.losses import (
    FineGrayLoss,
    LogisticLoss,
    Loss,
    MultinomialLoss,
    ProportionalHazardsLoss,
    StratifiedLoss,
)
from selectbench.solver.losses.multinomial import make_contrasts
from selectbench.solver.penalties import Indices

SQUARED, LOGISTIC, MULTINOMIAL, PROPORTIONAL_HAZARDS = range(4)


class Likelihood(NamedTuple):
    """A loss and its derivatives at the last evaluated eta.

    `ProportionalHazardsLoss` defines the risk sets. Prefixes are those of one stratum's rows, and
    an array by prefix has one more entry than rows for each stratum.
    """

    kind: int
    is_centred: bool  # Whether the loss is invariant to adding a constant to eta.
    rows: Indices  # The fitted rows of X, in the loss's order.
    hessian_order: Indices  # Indices of `rows`, with each stratum's competing events moved first.
    target: Floats
    offset: Floats  # By row of X. Empty if there is none.
    contrasts: Floats  # Maps a column's coefficient vector to its coefficients by class.
    stratum_start: Indices  # (strata + 1, 2): the first index in `rows` and in `tie_start`.
    tie_start: Indices  # By distinct event time.
    risk_set_size: Indices  # By distinct event time.
    uses_efron: bool
    censoring_survival: Floats  # This and the next two are empty except for Fine-Gray loss.
    competing_weight: Floats
    competing_risk: Floats  # `competing_weight` * exp(eta), at a `log_scale` of zero.
    risk: Floats  # exp(eta - log_scale). Multinomial loss uses it as a buffer.
    weight: Floats  # A row's weight in the Hessian.
    log_scale: Floats  # By prefix of the rows: the shift of eta that prevents overflow.
    risk_sums: Floats  # By prefix. Logistic and multinomial loss store the odds here.
    hazard_jumps: Floats  # By prefix. Logistic and multinomial loss store the probabilities here.
    intercept: Floats  # One for each row of `contrasts`.
    intercept_buffer: Floats  # Three vectors and a Hessian, for the multinomial intercepts.
    residual: Floats  # The gradient in eta, by row of X; zero in rows that are not fitted.


def make_loss_contrasts(loss: Loss) -> Floats:
    """Return the basis of the kernels' coefficient vectors: [[1]] except for multinomial loss."""
    return (
        make_contrasts(loss.class_count) if isinstance(loss, MultinomialLoss) else np.ones((1, 1))
    )


def allocate_likelihood(loss: Loss, rows: Ints, row_count: int, intercept: bool) -> Likelihood:
    """Return the state of `loss`, whose rows are `rows` of the `row_count` rows of X."""
    n, contrasts = loss.n, make_loss_contrasts(loss)
    class_count, vector_size = contrasts.shape
    offset = np.zeros((vector_size, 0 if loss.offset is None else row_count))
    if loss.offset is not None:
        offset[:, rows] = (loss.offset.reshape(n, -1) @ contrasts).T
    kind, order, strata = SQUARED, np.arange(n), []
    match loss:
        case LogisticLoss():
            kind = LOGISTIC
        case MultinomialLoss():
            kind = MULTINOMIAL
        case ProportionalHazardsLoss():
            strata = [(order, loss)]
        case StratifiedLoss():
            strata = loss.strata
    if strata:
        kind = PROPORTIONAL_HAZARDS
        order = np.concatenate([indices[stratum.order] for indices, stratum in strata])
    prefix_count = class_count * n + max(len(strata), 1)
    return Likelihood(
        kind=kind,
        is_centred=bool(intercept) or not loss.has_intercept,
        rows=rows[order].astype(np.uint32),
        hessian_order=_get_hessian_order([stratum for _, stratum in strata], n),
        target=loss.target[order].T.ravel(),
        offset=offset.ravel(),
        contrasts=contrasts,
        **_describe_risk_sets([stratum for _, stratum in strata], n),
        risk=np.ones(n),
        weight=np.ones(n),
        log_scale=np.zeros(prefix_count),
        risk_sums=np.zeros(prefix_count),
        hazard_jumps=np.zeros(prefix_count),
        intercept=np.full(class_count, loss.compute_null_intercept() if intercept else 0.0),
        intercept_buffer=np.zeros((class_count + 3, class_count)),
        residual=np.zeros(vector_size * row_count),
    )


def _get_hessian_order(strata: list[ProportionalHazardsLoss], n: int) -> Indices:
    order, start = np.arange(n, dtype=np.uint32), 0
    for loss in strata:
        if isinstance(loss, FineGrayLoss):
            order[start : start + loss.n] = start + np.argsort(
                loss.competing_weight == 0, kind="stable"
            )
        start += loss.n
    return order


def _describe_risk_sets(strata: list[ProportionalHazardsLoss], n: int) -> dict[str, Any]:
    """Return the fields of `Likelihood` that concatenate the risk sets of `strata`."""
    tie_starts, sizes, stratum_sizes = [np.zeros(0)], [np.zeros(0)], [(0, 0)]
    for loss in strata:
        is_first_tie = loss.tie_start == loss.event_positions
        tie_starts.append(loss.tie_start[is_first_tie])
        sizes.append(loss.risk_set_size[is_first_tie])
        stratum_sizes.append((loss.n, len(sizes[-1])))
    fine_gray = [loss for loss in strata if isinstance(loss, FineGrayLoss)]
    return {
        "stratum_start": np.cumsum(stratum_sizes if strata else [(0, 0), (n, 0)], axis=0).astype(
            np.uint32
        ),
        "tie_start": np.concatenate(tie_starts).astype(np.uint32),
        "risk_set_size": np.concatenate(sizes).astype(np.uint32),
        "uses_efron": any(loss.tie_weight.any() for loss in strata),
        "censoring_survival": np.concatenate(
            [[], *(loss.censoring_survival for loss in fine_gray)]
        ),
        "competing_weight": np.concatenate([[], *(loss.competing_weight for loss in fine_gray)]),
        "competing_risk": np.zeros(n if fine_gray else 0),
    }

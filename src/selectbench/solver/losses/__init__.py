"""The losses, and the choice of one from the outcome."""

import numpy as np
from numpy.typing import ArrayLike

from selectbench.arrays import Floats, Labels
from selectbench.solver.losses.base import LogisticLoss, Loss, SquaredLoss
from selectbench.solver.losses.cox import CoxLoss, ProportionalHazardsLoss
from selectbench.solver.losses.fine_gray import CAUSE_OF_INTEREST, CENSORED, COMPETING, FineGrayLoss
from selectbench.solver.losses.multinomial import MultinomialLoss
from selectbench.solver.losses.stratified import StratifiedLoss
from selectbench.solver.validation import as_floats, as_offset, require_finite

__all__ = [
    "CoxLoss",
    "FineGrayLoss",
    "LogisticLoss",
    "Loss",
    "MultinomialLoss",
    "ProportionalHazardsLoss",
    "SquaredLoss",
    "StratifiedLoss",
    "infer_loss_name",
    "make_loss",
]

_LOSS_NAMES = ("squared", "logistic", "multinomial", "cox", "fine_gray")


def make_loss(
    y: ArrayLike,
    loss: str | None = None,
    ties: str = "efron",
    *,
    offset: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    class_count: int | None = None,
) -> Loss:
    """Return the loss for the outcome y.

    Parameters
    ----------
    y : array of shape (n,)
        A structured array of (event, time) is Cox, two distinct values are logistic with the
        larger as the case, and other numbers are squared error.
    loss : {"squared", "logistic", "multinomial", "cox", "fine_gray"}, optional
        Overrides that choice. Pass it for held-out rows, which may contain only one class.
        "multinomial" takes class codes from 0. "fine_gray" takes (event, time), where event is
        0 if censored, 1 for the cause of interest and 2 for a competing event.
    ties : {"efron", "breslow"}
        How Cox loss treats events at the same time. Fine-Gray loss always uses Breslow's method.
    offset : array of shape (n,), or (n, K) for multinomial loss, optional
        A fixed term of the linear predictor.
    strata : array of shape (n,), optional
        Labels of the rows that share a baseline hazard, for Cox and Fine-Gray loss.
    class_count : int, optional
        The K of multinomial loss. By default it is the largest code plus one.
    """
    outcome = np.asarray(y)
    if ties not in ("efron", "breslow"):
        raise ValueError(f"ties must be 'efron' or 'breslow', got {ties!r}.")
    if outcome.ndim != 1 or not len(outcome):
        raise ValueError(f"y must be a non-empty vector, got shape {outcome.shape}.")
    name = loss or infer_loss_name(outcome)
    loss_function = _construct_loss(outcome, name, ties, class_count)
    if strata is not None:
        if not isinstance(loss_function, ProportionalHazardsLoss):
            raise ValueError(f"strata requires loss 'cox' or 'fine_gray', got loss={name!r}.")
        loss_function = StratifiedLoss(loss_function, np.array(strata))
    loss_function.offset = as_offset(offset, loss_function.target.shape)
    return loss_function


def _construct_loss(y: Labels, name: str, ties: str, class_count: int | None) -> Loss:
    if name not in _LOSS_NAMES:
        raise ValueError(f"loss must be one of {', '.join(_LOSS_NAMES)}, got {name!r}.")
    if (name in ("cox", "fine_gray")) != bool(y.dtype.names):
        raise ValueError(
            "y must be a structured array of (event, time) if and only if loss is 'cox' or "
            f"'fine_gray', got loss={name!r} and dtype {y.dtype}."
        )
    match name:
        case "cox":
            expected = "the 0/1 event indicator, or pass loss='fine_gray' if 2 is a competing event"
            return CoxLoss(*_split_event_and_time(y, (0, 1), expected), ties)
        case "fine_gray":
            codes = (CENSORED, CAUSE_OF_INTEREST, COMPETING)
            expected = "0 (censored), 1 (the cause of interest) or 2 (a competing event)"
            return FineGrayLoss(*_split_event_and_time(y, codes, expected))
        case "logistic":
            return LogisticLoss(_encode_binary_target(y))
        case "multinomial":
            return _construct_multinomial_loss(y, class_count)
    return SquaredLoss(require_finite(as_floats(y, "y"), "y").copy())


def _construct_multinomial_loss(y: Labels, class_count: int | None) -> Loss:
    codes = require_finite(as_floats(y, "y"), "y")
    # Without `class_count`, the bound keeps a measurement from being read as millions of classes.
    stop = len(codes) if class_count is None else class_count
    if (is_invalid := (codes < 0) | (codes >= stop) | (codes % 1 != 0)).any():
        bound_name = "the row count" if class_count is None else "class_count"
        raise ValueError(
            f"y must hold integer class codes >= 0 and below {bound_name}, {stop}, for "
            f"multinomial loss, got {codes[is_invalid][0]:g}."
        )
    return MultinomialLoss(codes.astype(np.intp), class_count or int(codes.max()) + 1)


def infer_loss_name(y: Labels) -> str:
    """Return the name of the loss that `make_loss` chooses for y."""
    if y.dtype.names:
        return "cox"
    return "logistic" if y.dtype == bool or len(_find_classes(y)) == 2 else "squared"


def _find_classes(y: Labels) -> Labels:
    if y.dtype.kind in "US" or all(isinstance(label, str) for label in y):
        return np.unique(y)
    return np.unique(require_finite(as_floats(y, "y"), "y"))


def _encode_binary_target(y: Labels) -> Floats:
    classes = _find_classes(y)
    if len(classes) == 2:
        return (y == classes[1]).astype(np.float64)
    if len(classes) == 1 and classes[0] in (0, 1):
        return y.astype(np.float64)
    raise ValueError(f"y must have two classes for logistic loss, got {len(classes)}.")


def _split_event_and_time(
    y: Labels, codes: tuple[int, ...], expected: str
) -> tuple[Floats, Floats]:
    field_names = y.dtype.names or ()
    if len(field_names) != 2:
        raise ValueError(f"A structured y must have two fields (event, time), got {field_names}.")
    event, time = (require_finite(as_floats(y[name], "y"), "y").copy() for name in field_names)
    if (is_invalid := ~np.isin(event, codes)).any():
        raise ValueError(
            f"The first field of y, {field_names[0]!r}, contains {event[is_invalid][0]:g}; "
            f"it must be {expected}."
        )
    return event, time

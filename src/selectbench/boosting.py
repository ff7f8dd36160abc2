"""Every XGBoost fit of the project, made independent of the order of the rows.

XGBoost reads that order in two places. Its Cox objective takes tied times as ordered, which gives
an effect to any column by which a file is sorted, so the solver's Efron loss replaces it. Its
subsampling and quantile sketches read rows by position, so rows are first sorted by their content.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selectbench.arrays import Floats, Ints
from selectbench.solver import make_loss
from selectbench.tasks import Outcome

if TYPE_CHECKING:
    from xgboost import Booster, DMatrix

# The losses that are a sum over independent rows, for which XGBoost's own objective is exact.
_NATIVE_OBJECTIVES = {
    "logistic": "binary:logistic",
    "multinomial": "multi:softprob",
    "squared": "reg:squarederror",
}
# The number of rows at which a class without any starts, so that its margin is finite.
_ABSENT_CLASS_COUNT = 0.5


class BoostingMatrix:
    """Binned rows in canonical order, with their loss.

    Parameters
    ----------
    X : complete rows, in any order.
    outcome : XGBoost holds labels as 32-bit floats, so pass the result of ``Outcome.standardise``.
    weights : of the rows. A partial likelihood supports none.
    reference : for validation rows, the training rows, whose bins they share.
    base_margin : each row's starting margin, (rows,) or (rows, classes). It replaces the null model
        in training and in ``compute_loss``, but not in ``predict_margin``.
    """

    def __init__(
        self,
        X: Floats,
        outcome: Outcome,
        weights: Floats | None = None,
        *,
        max_bin: int = 256,
        reference: BoostingMatrix | None = None,
        base_margin: Floats | None = None,
    ) -> None:
        import xgboost

        self._objective = _NATIVE_OBJECTIVES.get(outcome.task.loss)
        if weights is not None and self._objective is None:
            raise ValueError(f"weights must be None for the loss {outcome.task.loss!r}.")
        values = np.ascontiguousarray(X, np.float32)
        order = _find_canonical_order(values, outcome.y)
        self._weights = None if weights is None else weights[order]
        self._class_count = len(outcome.class_labels) or None
        self._loss = make_loss(outcome.y[order], outcome.task.loss, class_count=self._class_count)
        self._max_bin: int = max_bin if reference is None else reference._max_bin
        self.dmatrix: DMatrix = xgboost.QuantileDMatrix(
            values[order],
            outcome.y[order] if self._class_count else self._loss.target,
            weight=self._weights,
            base_margin=None if base_margin is None else base_margin[order],
            ref=None if reference is None else reference.dmatrix,
            max_bin=self._max_bin,
            nthread=1,
        )

    def make_parameters(self) -> dict[str, Any]:
        """Return the parameters that start a booster at the null model of these rows."""
        parameters: dict[str, Any] = {"max_bin": self._max_bin, "nthread": 1, "base_score": 0.0}
        if self._objective is None:
            return parameters
        parameters["objective"] = self._objective
        mean = np.average(self._loss.target, axis=0, weights=self._weights)
        if self._class_count is None:
            return parameters | {"base_score": float(mean)}
        # For several classes, XGBoost reads base_score as margins.
        margins = np.log(np.where(mean > 0, mean, _ABSENT_CLASS_COUNT / self._loss.n))
        base_score = (margins - margins.mean()).tolist()
        return parameters | {"num_class": self._class_count, "base_score": base_score}

    def add_tree(self, booster: Booster, tree_index: int) -> None:
        """Run one round of boosting on these rows."""
        objective = self._compute_derivatives if self._objective is None else None
        booster.update(self.dmatrix, tree_index, objective)

    def compute_loss(self, booster: Booster) -> float:
        """Return the log loss, the root mean squared error or the partial likelihood loss."""
        if self._objective is None:
            return float(self._loss.value(booster.predict(self.dmatrix, output_margin=True)))
        return float(booster.eval(self.dmatrix).rpartition(":")[2])

    def _compute_derivatives(self, margin: NDArray[Any], _: DMatrix) -> tuple[Floats, Floats]:
        """Return a partial likelihood's gradient, and each row's expected number of events.

        The expected number is an upper bound on the diagonal of the Hessian.
        """
        gradient = self._loss.n * self._loss.gradient(margin.astype(float))
        return gradient, np.maximum(gradient + self._loss.target, 0)


class BoostingResult(NamedTuple):
    """A booster, and the validation loss after each tree that was grown, if there was any."""

    booster: Booster
    validation_losses: Floats


def train_booster(
    training: BoostingMatrix,
    parameters: Mapping[str, Any],
    tree_count: int,
    validation: BoostingMatrix | None = None,
    early_stopping_rounds: int | None = None,
) -> BoostingResult:
    """Grow up to ``tree_count`` trees, or that many for each class, on one thread.

    Parameters
    ----------
    parameters : XGBoost's, without the objective, ``base_score`` and ``max_bin``.
    early_stopping_rounds : stop after this many trees without a lower loss on ``validation``, and
        keep the trees up to the lowest.
    """
    import xgboost

    matrices = [item.dmatrix for item in (training, validation) if item is not None]
    booster = xgboost.Booster({**parameters, **training.make_parameters()}, matrices)
    losses: list[float] = []
    best_index = 0
    for tree_index in range(tree_count):
        training.add_tree(booster, tree_index)
        if validation is not None:
            losses.append(validation.compute_loss(booster))
            if losses[-1] < losses[best_index]:
                best_index = tree_index
            if tree_index - best_index == early_stopping_rounds:
                break
    if losses and early_stopping_rounds:
        booster = booster[: best_index + 1]
    return BoostingResult(booster, np.array(losses))


def predict_margin(booster: Booster, X: Floats) -> Floats:
    """Return the linear predictor of each row, with its intercept: (rows,) or (rows, classes)."""
    return np.asarray(booster.inplace_predict(X, predict_type="margin"), float)


def compute_shap_contributions(booster: Booster, X: Floats) -> Floats:
    """Return the SHAP value of each cell of ``X``, on the scale of the linear predictor.

    The shape is that of ``X``, with a last axis of classes if each has a linear predictor.
    """
    import xgboost

    matrix = xgboost.DMatrix(np.ascontiguousarray(X, np.float32), nthread=1)
    contributions = booster.predict(matrix, pred_contribs=True)[..., :-1]
    return np.moveaxis(contributions, -1, 1).astype(float)


def _find_canonical_order(X: NDArray[np.float32], y: NDArray[Any]) -> Ints:
    """Order rows by a fixed random projection, and then by outcome. Only identical rows tie."""
    direction = np.random.default_rng(0).normal(size=X.shape[1])
    outcome_keys = [y[name] for name in y.dtype.names] if y.dtype.names else [y]
    return np.lexsort([*outcome_keys, np.einsum("ij,j->i", X, direction)])

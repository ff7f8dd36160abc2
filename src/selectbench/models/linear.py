"""Logistic, multinomial, Cox and linear regression."""

from functools import partial
from typing import override

import numpy as np

from selectbench import references
from selectbench.arrays import Floats
from selectbench.descriptions import Clause, ComponentDescription
from selectbench.models.base import ClassWeightOptions, FitResult, ModelSpec
from selectbench.models.predictor import LinearScore, expit
from selectbench.models.ridge import (
    RidgeOptions,
    describe_ridge_model,
    fit_ridge,
    fit_spline_ridge,
    get_shrinkage_notes,
    is_wide,
)
from selectbench.models.splines import KNOT_QUANTILES, SplineBasis, orthonormalise_terms
from selectbench.models.training_set import TrainingSet
from selectbench.solver import LogisticLoss, Loss, Model, make_loss
from selectbench.tasks import BINARY, CONTINUOUS, MULTICLASS, SURVIVAL, Task

_LOGISTIC_NAMES = {BINARY: "logistic regression", MULTICLASS: "multinomial logistic regression"}
_NO_SPLINES_NOTE = "Splines would need as many terms as rows, or more, so every effect is linear."


class RegressionOptions(RidgeOptions):
    splines: bool = False


class LogisticOptions(RegressionOptions, ClassWeightOptions):
    """The options of ``logistic``."""


class WeightedLogisticLoss(LogisticLoss):
    """Logistic loss with row weights whose mean is 1."""

    def __init__(self, target: Floats, weights: Floats) -> None:
        super().__init__(target)
        self.weights = weights

    @override
    def compute_null_intercept(self) -> float:
        return float(np.log(self.weights @ self.target / (self.weights @ (1 - self.target))))

    @override
    def gradient(self, eta: Floats) -> Floats:
        return self.weights * super().gradient(eta)

    @override
    def hessian(self, X: Floats, eta: Floats) -> Floats:
        return super().hessian(X * np.sqrt(self.weights)[:, None], eta)

    @override
    def _compute_total_loss(self, eta: Floats) -> Floats:
        return np.logaddexp(0, (1 - 2 * self.target) * eta) @ self.weights


def fit_regression(data: TrainingSet, options: RegressionOptions) -> FitResult:
    """Fit a linear score under ``task.loss``."""
    weights = options.compute_row_weights(data.outcome)
    loss = make_loss(data.outcome.y, data.outcome.task.loss)
    if np.ptp(weights) > 0:
        loss = WeightedLogisticLoss(loss.target, weights)
    basis = SplineBasis.fit(data.X) if options.splines and not is_wide(data.X) else SplineBasis()
    has_enough_rows = data.X.shape[1] + basis.term_count < len(data.X)
    if basis.term_count and has_enough_rows:
        return _fit_splines(data, basis, loss, options)
    fit = fit_ridge(data, loss, options)
    result = FitResult(
        data.make_predictor(LinearScore(fit.coef), fit.model.intercept),
        fit.hyperparameters,
        fit.model.converged,
        get_shrinkage_notes(fit, options),
        None if is_wide(data.X) else _compute_covariance(data.X, loss, fit.model),
    )
    return result.add_note(_NO_SPLINES_NOTE) if options.splines and not has_enough_rows else result


def _fit_splines(
    data: TrainingSet, basis: SplineBasis, loss: Loss, options: RegressionOptions
) -> FitResult:
    design = orthonormalise_terms(data.X, basis)
    fit = fit_spline_ridge(data, design.matrix, loss, options)
    coef = design.rotation @ fit.coef
    flat_rotation = np.kron(design.rotation, np.eye(coef.size // len(coef)))
    return FitResult(
        data.make_predictor(LinearScore(coef, basis), fit.model.intercept - design.shift @ coef),
        fit.hyperparameters,
        fit.model.converged,
        get_shrinkage_notes(fit, options),
        flat_rotation @ _compute_covariance(design.matrix, loss, fit.model) @ flat_rotation.T,
    )


def _compute_covariance(X: Floats, loss: Loss, model: Model) -> Floats:
    if not isinstance(loss, WeightedLogisticLoss):
        return model.covariance
    # Class weights are not frequencies, so this is the sandwich estimator.
    eta = X @ model.coef + model.intercept
    centre = np.average(X, axis=0, weights=loss.weights * expit(eta) * expit(-eta))
    influence = np.linalg.solve(model.hessian, (X - centre).T * loss.gradient(eta))
    return influence @ influence.T


def describe_regression(
    name: str, citations: tuple[str, ...], options: RegressionOptions, task: Task
) -> ComponentDescription:
    """Describe the model ``name``, with its penalty and any splines."""
    description = describe_ridge_model(name, citations, options, task)
    clauses = description.clauses
    if options.splines:
        text = f"with restricted cubic splines on {len(KNOT_QUANTILES)} knots for numeric variables"
        if options.ridge is None:
            text += ", whose nonlinear terms had their own penalty, chosen by marginal likelihood"
        clauses += (Clause(text, (references.SPLINES,)),)
    return description._replace(
        clauses=clauses, options=options.list_configured("trials", "splines")
    )


def _describe_logistic(options: RegressionOptions, task: Task) -> ComponentDescription:
    return describe_regression(_LOGISTIC_NAMES[task], (), options, task)


LOGISTIC: ModelSpec[RegressionOptions] = ModelSpec(
    name="logistic",
    display_name="logistic regression",
    tasks=tuple(_LOGISTIC_NAMES),
    options_type=LogisticOptions,
    seed_name="linear",
    fit=fit_regression,
    describe=_describe_logistic,
)
COX = ModelSpec(
    name="cox",
    display_name="Cox regression",
    tasks=(SURVIVAL,),
    options_type=RegressionOptions,
    seed_name="linear",
    fit=fit_regression,
    describe=partial(
        describe_regression, "Cox regression with Efron's method for ties", (references.COX,)
    ),
)
LINEAR = ModelSpec(
    name="linear",
    display_name="linear regression",
    tasks=(CONTINUOUS,),
    options_type=RegressionOptions,
    seed_name="linear",
    fit=fit_regression,
    describe=partial(describe_regression, "linear regression", ()),
)

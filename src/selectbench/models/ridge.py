"""The ridge fit that the linear models share.

With enough events per column the fit is maximum likelihood, apart from a weak prior that matters
only under separation or collinearity. With fewer, the penalty is chosen by the Laplace
approximation to the marginal likelihood, which needs no folds and no random numbers.
"""

from dataclasses import dataclass, replace

import numpy as np

from selectbench.arrays import Floats
from selectbench.descriptions import Clause, ComponentDescription
from selectbench.models.base import Hyperparameters, ModelOptions, NonNegativeFinite, TrialCount
from selectbench.models.training_set import TrainingSet
from selectbench.solver import Loss, Model, SquaredLoss, fit_model
from selectbench.tasks import Task

MIN_EVENTS_PER_COLUMN = 10
_PRIOR_SD = 5.0
_MIN_PATH_LENGTH = 13
# The prior variance of the linear predictor at the start and at the end of the path.
_PATH_VARIANCE_RANGE = (1e-2, 1e4)
# Likewise, the prior variance of the sum of the nonlinear terms.
_SPLINE_VARIANCE_RANGE = (3e-3, 1e2)
# The path stops once the log marginal likelihood is this far below its maximum.
_MAX_LOG_EVIDENCE_DROP = 2.0


class RidgeOptions(ModelOptions):
    ridge: NonNegativeFinite | None = None
    trials: TrialCount = 0


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """A ridge solution.

    Attributes
    ----------
    model : in the columns of X or, if X is wide, in a basis of its row space.
    coef : by column of X.
    penalties : the total penalty on each of ``model.coef``.
    tuned_ridge : the penalty that maximises the marginal likelihood; None if it was not tuned.
    spline_ridge : likewise, the penalty on the nonlinear terms of splines.
    """

    model: Model
    coef: Floats
    penalties: Floats
    tuned_ridge: float | None = None
    spline_ridge: float | None = None

    @property
    def hyperparameters(self) -> Hyperparameters:
        values = {"ridge": self.tuned_ridge, "spline_ridge": self.spline_ridge}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def degrees_of_freedom(self) -> float:
        shrinkage = self.penalties @ np.diag(np.linalg.inv(self.model.hessian))
        return float(len(self.penalties) - shrinkage)


def fit_ridge(data: TrainingSet, loss: Loss, options: RidgeOptions) -> RidgeFit:
    """Minimise ``loss`` under ``options.ridge`` or, if it is None, by this module's rule."""
    X, to_columns = _project_on_row_space(data.X) if is_wide(data.X) else (data.X, None)
    sample_size = _compute_sample_size(data, options)
    units = _compute_prior_units(X) if to_columns is None else np.ones(X.shape[1])
    prior_penalties = (units / _PRIOR_SD) ** 2 / sample_size
    column_count = data.X.shape[1]
    has_few_events = data.outcome.information < MIN_EVENTS_PER_COLUMN * column_count
    if options.ridge is None and (has_few_events or options.trials):
        variances = np.geomspace(*_PATH_VARIANCE_RANGE, max(options.trials, _MIN_PATH_LENGTH))
        ridges = column_count / sample_size / variances
        fit = _search_ridge_path(X, loss, ridges, prior_penalties, sample_size)
    else:
        penalties = prior_penalties if options.ridge is None else np.full(X.shape[1], options.ridge)
        model = fit_model(X, loss, ridge=penalties)
        fit = RidgeFit(model, model.coef, penalties)
    if to_columns is None:
        return fit
    return replace(fit, coef=data.X.T @ (to_columns @ fit.coef))


def fit_spline_ridge(
    data: TrainingSet, design: Floats, loss: Loss, options: RidgeOptions
) -> RidgeFit:
    """Like ``fit_ridge``, for a ``design`` of the columns and then their nonlinear terms.

    The columns keep the penalty of the fit without those terms. The terms have a second one, which
    is chosen by marginal likelihood and is at least as large.
    """
    if options.ridge is not None:
        return fit_ridge(replace(data, X=design), loss, options)
    linear, sample_size = fit_ridge(data, loss, options), _compute_sample_size(data, options)
    column_count = data.X.shape[1]
    term_count = design.shape[1] - column_count
    variances = np.geomspace(*_SPLINE_VARIANCE_RANGE, max(options.trials, _MIN_PATH_LENGTH))
    fit = _search_ridge_path(
        design,
        loss,
        term_count / sample_size / variances,
        np.r_[linear.penalties, np.full(term_count, linear.penalties.min())],
        sample_size,
        slice(column_count, None),
    )
    return replace(fit, tuned_ridge=linear.tuned_ridge, spline_ridge=fit.tuned_ridge)


def describe_ridge_model(
    name: str, references: tuple[str, ...], options: RidgeOptions, task: Task
) -> ComponentDescription:
    """Describe the model ``name``, with the rule by which ``fit_ridge`` sets its penalty."""
    configured = options.list_configured("trials")
    if options.ridge is not None:
        return ComponentDescription(name, references, options=configured)
    rule = "with a ridge penalty chosen by marginal likelihood"
    if not options.trials:
        rule = (
            "by maximum likelihood with a weak normal prior or, with fewer than "
            f"{MIN_EVENTS_PER_COLUMN} {task.information_unit} per column, {rule}"
        )
    return ComponentDescription(name, references, (Clause(rule),), configured)


def get_shrinkage_notes(fit: RidgeFit, options: RidgeOptions) -> tuple[str, ...]:
    """Return a note if ``fit`` has a tuned penalty that ``options`` did not request."""
    if fit.tuned_ridge is None or options.trials:
        return ()
    return ("Too little data for this many columns, so a ridge penalty shrinks the fit.",)


def is_wide(X: Floats) -> bool:
    return X.shape[1] >= len(X)


def _compute_sample_size(data: TrainingSet, options: RidgeOptions) -> float:
    """Return Kish's effective sample size, which is the row count unless classes are weighted."""
    return float(len(data.X) / np.mean(options.compute_row_weights(data.outcome) ** 2))


def _compute_prior_units(X: Floats) -> Floats:
    """Return, for each z-scored column, the change whose effect has the prior's variance.

    It is one standard deviation or, in a column with two values, their difference. A rare level's
    standard deviation is so small that a prior on that scale would not bound its effect.
    """
    minimum, maximum = X.min(axis=0), X.max(axis=0)
    has_two_values = np.isclose(-minimum * maximum, 1)  # Equality in the Bhatia-Davis inequality.
    return np.where(has_two_values, maximum - minimum, 1.0)


def _project_on_row_space(X: Floats) -> tuple[Floats, Floats]:
    """Return Z and A such that, if z is the ridge solution on Z, ``X.T @ A @ z`` is that on X."""
    eigenvalues, eigenvectors = np.linalg.eigh(X @ X.T)
    is_nonzero = eigenvalues > 1e-10 * eigenvalues[-1]
    singular_values = np.sqrt(eigenvalues[is_nonzero])
    basis = eigenvectors[:, is_nonzero]
    return basis * singular_values, basis / singular_values


def _search_ridge_path(
    X: Floats,
    loss: Loss,
    ridges: Floats,
    prior_penalties: Floats,
    sample_size: float,
    columns: slice = slice(None),
) -> RidgeFit:
    """Return the fit with the largest marginal likelihood.

    Each of ``ridges``, which must be decreasing, is added to ``prior_penalties[columns]``.
    """
    fits: list[RidgeFit] = []
    log_evidence: list[float] = []
    for ridge in ridges:
        penalties = prior_penalties.copy()
        penalties[columns] += ridge
        model = fit_model(X, loss, ridge=penalties, start=fits[-1].model if fits else None)
        fits.append(RidgeFit(model, model.coef, penalties, float(ridge)))
        log_evidence.append(_compute_log_evidence(fits[-1], loss, sample_size))
        is_past_maximum = log_evidence[-1] < max(log_evidence) - _MAX_LOG_EVIDENCE_DROP
        if is_past_maximum or ridge < prior_penalties.min():
            break
    return fits[np.argmax(log_evidence)]


def _compute_log_evidence(fit: RidgeFit, loss: Loss, sample_size: float) -> float:
    """Return the log marginal likelihood, up to a constant."""
    objective = fit.model.value + float(np.sum(fit.penalties @ fit.coef**2)) / 2
    predictor_count = fit.coef.size // len(fit.coef)
    log_prior_precision = predictor_count * np.log(fit.penalties).sum()
    complexity = np.linalg.slogdet(fit.model.hessian)[1] - log_prior_precision
    if isinstance(loss, SquaredLoss):  # The residual variance is profiled out.
        return float(-((sample_size - 1) * np.log(max(objective, 1e-300)) + complexity) / 2)
    return float(-sample_size * objective - complexity / 2)

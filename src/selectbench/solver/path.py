"""Regularisation paths: the warm-started solver and `fit_path` on top of it."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from selectbench.arrays import Bools, Floats, Ints
from selectbench.solver import lambda_grid
from selectbench.solver.kernels import driver, state
from selectbench.solver.kernels.loss_state import make_loss_contrasts
from selectbench.solver.losses import make_loss
from selectbench.solver.penalties import PenaltyOptions, make_penalty
from selectbench.solver.regression import fit_model
from selectbench.solver.sparse_group_filter import SparseGroupFilter
from selectbench.solver.validation import as_matrix, require_finite, require_non_negative


@dataclass(frozen=True)
class Path:
    """Solutions in the order of their `lambdas`.

    Attributes
    ----------
    coef : ndarray of shape (len(lambdas), p)
        For multinomial loss, (len(lambdas), p, K), centred over classes.
    intercept : ndarray of shape (len(lambdas),)
        Zero for Cox and Fine-Gray loss. For multinomial loss, (len(lambdas), K), centred.
    kkt : ndarray
        The sup norm of the objective's smallest subgradient, over all columns. For multinomial
        loss, the largest Euclidean norm of its rows.
    converged : ndarray of bool
        Whether `kkt` is within the tolerance.
    """

    lambdas: Floats
    coef: Floats
    intercept: Floats
    kkt: Floats
    converged: Bools

    @property
    def coef_norms(self) -> Floats:
        """Shape (len(lambdas), p): each |coefficient|, or the norm of a column's K coefficients."""
        return np.abs(self.coef) if self.coef.ndim == 2 else np.linalg.norm(self.coef, axis=2)

    def predict(self, X: ArrayLike) -> Floats:
        """Return the linear predictors without any offset, with lambdas on the last axis."""
        return np.tensordot(np.asarray(X), np.moveaxis(self.coef, 0, -1), 1) + self.intercept.T


class PathSolver:
    """One penalised problem, solved at any lambda with a warm start from the last solution.

    It takes the arguments of `fit_path` except those of the grid, and `rows`: the indices or mask
    of the rows to fit. A float64 X in Fortran order is read in place, so solvers for several folds
    share it, and it must not be modified while they are in use. Any other X is copied once.
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        penalty: str = "lasso",
        *,
        rows: ArrayLike | None = None,
        loss: str | None = None,
        offset: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        intercept: bool = True,
        ties: str = "efron",
        tol: float = 1e-6,
        max_iter: int = 5000,
        **options: Unpack[PenaltyOptions],
    ) -> None:
        if not tol > 0:
            raise ValueError(f"tol must be > 0, got {tol}.")
        if max_iter < 1:
            raise ValueError(f"max_iter must be >= 1, got {max_iter}.")
        outcome = np.atleast_1d(y)
        matrix = as_matrix(X, len(outcome))
        if not matrix.shape[1]:
            raise ValueError(f"X must have at least one column, got shape {matrix.shape}.")
        row_indices = np.arange(len(outcome))[slice(None) if rows is None else np.asarray(rows)]
        self.loss = make_loss(outcome, loss, ties, offset=offset, strata=strata)
        if rows is not None:
            self.loss = self.loss.select_rows(row_indices)
        self.loss.require_fittable()
        self.tol, self.max_iter = float(tol), int(max_iter)
        self._penalty = make_penalty(penalty, matrix.shape[1], **options)
        columns, row_indices = _to_column_major(matrix, row_indices)
        self._allocate_state = partial(
            state.allocate_state, columns, row_indices, self.loss, intercept=intercept
        )
        self._contrasts = make_loss_contrasts(self.loss)
        self._kernel_penalty = self._penalty.expand_to_vectors(self._contrasts.shape[1])
        self._state = self._allocate_state(self._kernel_penalty)
        self._is_filtered = False
        self._initialise_null_model(row_indices, intercept)
        self._column_filter = SparseGroupFilter(self._state.design, self._penalty)
        if self._column_filter.is_excluded.any():
            self._is_filtered = True
            self._reset_state(self._get_start_vectors()[np.argsort(self._penalty.column)])

    def _get_start_vectors(self) -> Floats:
        """Return a view of the kernels' starting point, with one row of contrasts per column."""
        return self._state.work.trial_coef.reshape(-1, self._contrasts.shape[1])

    def _initialise_null_model(self, rows: Ints, intercept: bool) -> None:
        """Start from the fit of the unpenalised columns, and compute the largest default lambda."""
        design, penalty = self._state.design, self._penalty
        is_unpenalised = penalty.get_unpenalised_mask()
        if 0 < is_unpenalised.sum() < len(rows):
            columns = design.X[penalty.column[is_unpenalised, None], rows].T
            coef = fit_model(columns, self.loss, intercept=intercept).coef
            self._get_start_vectors()[is_unpenalised] = (
                coef.reshape(len(coef), -1) @ self._contrasts
            )
        self._lambda = self._effective_tol = 0.0
        self._solve_lambdas(np.zeros(0))
        require_finite(design.norm, "X")
        gradient = self._state.screening.cached_gradient.reshape(len(penalty.column), -1)
        self._null_weight = float(self._state.likelihood.weight.mean())
        self._lambda = self._max_lambda = lambda_grid.compute_max_lambda(
            penalty, np.hypot.reduce(gradient, axis=1, initial=0.0), self._compute_null_curvature()
        )
        # If the data have a small scale, every initial gradient is below an absolute tolerance.
        gradient_bound = design.norm.max() * np.linalg.norm(self._state.likelihood.residual)
        self._effective_tol = (
            min(self.tol, 1e-3 * gradient_bound) if gradient_bound > 0 else self.tol
        )

    def _compute_null_curvature(self) -> Floats:
        norm = self._state.design.norm[self._penalty.column]
        return self._null_weight * norm**2 / self.loss.n

    def grid(self, n_lambdas: int = 100, min_ratio: float | None = None) -> Floats:
        """Return the default lambdas, decreasing geometrically to `min_ratio` times the first."""
        if min_ratio is None:
            min_ratio = lambda_grid.get_default_min_ratio(self._penalty, self.loss.n)
        if n_lambdas < 1:
            raise ValueError(f"n_lambdas must be >= 1, got {n_lambdas}.")
        if not 0 < min_ratio <= 1:
            raise ValueError(f"min_ratio must be in (0, 1], got {min_ratio}.")
        return self._max_lambda * np.geomspace(1, min_ratio, n_lambdas)

    def solve(self, lambdas: ArrayLike) -> Path:
        """Solve at one lambda or several. They may lie above or below the last."""
        values = np.array(require_non_negative(lambdas, "lambdas"), ndmin=1)
        if values.ndim != 1 or not len(values):
            raise ValueError(
                f"lambdas must be a number or a non-empty vector, got shape {values.shape}."
            )
        return self._solve_lambdas(values)

    def _solve_lambdas(self, lambdas: Floats) -> Path:
        coef = np.zeros((len(lambdas), len(self._penalty.column), len(self._contrasts)))
        intercept, kkt = np.zeros((len(lambdas), len(self._contrasts))), np.zeros(len(lambdas))

        def run_kernel(order: Ints) -> None:
            settings = (self._lambda, self._effective_tol, self.max_iter)
            driver.solve_path(
                *self._state, self._kernel_penalty, lambdas, order, *settings, coef, intercept, kkt
            )
            self._lambda = float(lambdas[order[-1]]) if len(order) else self._lambda

        order = np.argsort(-lambdas, kind="stable")
        if not self._is_filtered:
            run_kernel(order)
        else:
            for k in order:
                run_kernel(np.array([k]))
                while self._column_filter.add_violators(
                    coef[k], self._state.likelihood.residual, self._lambda
                ):
                    self._reset_state(coef[k] @ self._contrasts)
                    coef[k] = 0.0
                    run_kernel(np.array([k]))
        if not self.loss.predictor_shape:
            coef, intercept = coef[..., 0], intercept[:, 0]
        return Path(lambdas, coef, intercept, kkt, kkt <= self.tol)

    def _reset_state(self, vectors: Floats) -> None:
        """Allocate the state for the filter's included columns, starting from `vectors`."""
        penalty = self._column_filter.get_reduced_penalty()
        self._kernel_penalty = penalty.expand_to_vectors(self._contrasts.shape[1])
        intercept = self._state.likelihood.intercept
        self._state = self._allocate_state(self._kernel_penalty)
        self._get_start_vectors()[:] = vectors[penalty.column]
        self._state.likelihood.intercept[:] = intercept


def _to_column_major(X: Floats, rows: Ints) -> tuple[Floats, Ints]:
    """Return X transposed with contiguous columns, and the indices of `rows` in that array."""
    can_share_memory = X.flags.f_contiguous and X.flags.aligned and 2 * len(rows) > len(X)
    if can_share_memory and np.bincount(rows).max() == 1:
        return X.T, rows
    columns = np.empty((X.shape[1], len(rows)))
    for start in range(0, len(rows), 256):  # Row blocks fit in the CPU cache.
        columns[:, start : start + 256] = X[rows[start : start + 256]].T
    return columns, np.arange(len(rows))


def fit_path(
    X: ArrayLike,
    y: ArrayLike,
    penalty: str = "lasso",
    *,
    lambdas: ArrayLike | None = None,
    n_lambdas: int = 100,
    min_ratio: float | None = None,
    loss: str | None = None,
    offset: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    intercept: bool = True,
    ties: str = "efron",
    tol: float = 1e-6,
    max_iter: int = 5000,
    **options: Unpack[PenaltyOptions],
) -> Path:
    """Minimise loss / n + lambda * penalty at each lambda.

    Parameters
    ----------
    X : array of shape (n, p)
        Used as given, without scaling, and never changed.
    y : array of shape (n,)
        A structured array of (event, time) is Cox, two values are logistic, and other numbers
        are squared error.
    penalty : {"lasso", "elastic_net", "group", "sparse_group", "exclusive", "variability"}
        docs/solver.md has the formulas.
    lambdas : array, optional
        All are solved, and returned in the order given.
    n_lambdas, min_ratio
        Without `lambdas`: the size of the default grid, and its last value over its first.
    loss : {"squared", "logistic", "multinomial", "cox", "fine_gray"}, optional
        Overrides the loss that y implies. `make_loss` describes y for each.
    offset : array of shape (n,), or (n, K) for multinomial loss, optional
        A fixed term of the linear predictor.
    strata : array of shape (n,), optional
        Labels of the rows that share a baseline hazard, for Cox and Fine-Gray loss.
    intercept : bool
        Whether to fit an unpenalised intercept. Cox and Fine-Gray models have none.
    ties : {"efron", "breslow"}
    tol : float
        The bound on each solution's KKT residual.
    max_iter : int
        The maximum number of steps at one lambda.
    groups : array of shape (p,)
        Any labels, in any order, for the group, sparse group and exclusive penalties.
    l1_ratio : float, default 0.5
        The weight of the L1 term in the elastic net (0 is ridge) and the sparse group lasso.
    penalty_factors : array of shape (p,), optional
        Multiplies each column's penalty, and is not rescaled. Zero leaves a column unpenalised.
    group_weights : mapping from label to weight, or array in sorted label order, optional
        Replaces sqrt(size), or 1 in the exclusive penalty.
    variability : array of shape (p, sources)
        The scores u_v of the term beta * sum_v (u_v . |b|)^2, which lambda does not multiply.
    beta : float, default 1
    signed : bool, default False
        Use b in place of |b| in that term, as the VaRFS paper prints it.

    Warns
    -----
    RuntimeWarning
        If a KKT residual exceeds `tol`. `Path.converged` identifies those solutions.
    """
    solver = PathSolver(
        X,
        y,
        penalty,
        loss=loss,
        offset=offset,
        strata=strata,
        intercept=intercept,
        ties=ties,
        tol=tol,
        max_iter=max_iter,
        **options,
    )
    path = solver.solve(solver.grid(n_lambdas, min_ratio) if lambdas is None else lambdas)
    if not path.converged.all():
        warnings.warn(
            f"{np.sum(~path.converged)} of {len(path.lambdas)} solutions did not converge: the "
            f"largest KKT residual is {path.kkt.max():.2g} and tol is {tol:.2g}.",
            RuntimeWarning,
            stacklevel=2,
        )
    return path


def compile_kernels() -> None:
    """Load the path solver's kernels, compiling them into numba's cache if they are not there.

    Call it once before starting parallel jobs, so that they do not each compile the kernels.
    """
    PathSolver([[0.0], [1.0]], [0.0, 1.0])

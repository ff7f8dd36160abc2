"""Solutions satisfy the KKT conditions, and `Path.kkt` equals the reference residual."""

import zlib

import numpy as np
import pytest
from solver.definitions import (
    DATA_VARIANTS,
    LOSSES,
    PENALTIES,
    compute_kkt_residual,
    make_problem,
    make_survival_outcome,
)

from selectbench.solver import PathSolver, fit_path


def assert_kkt_satisfied(X, y, path, options, tol=1e-6, stride=3):
    assert path.converged.all()
    for k in range(len(path.lambdas) - 1, -1, -stride):
        residual = compute_kkt_residual(X, y, path, k, **options)
        # Rounding a large intercept changes the gradient of a column with a large mean.
        margin = 0.1 * tol + np.spacing(np.abs(path.intercept[k]).max()) * np.abs(X).max()
        assert residual <= tol + margin
        assert residual == pytest.approx(path.kkt[k], abs=margin)


@pytest.mark.parametrize("variant", DATA_VARIANTS)
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_paths_are_optimal(loss, penalty, variant):
    seed = zlib.crc32(f"{loss} {penalty} {variant}".encode())
    rng = np.random.default_rng(seed)
    for n, p in ((50, 12), (25, 70)):
        X, y, options = make_problem(seed, n, p, loss, penalty, variant)
        if rng.random() < 0.5:
            options["penalty_factors"] = rng.uniform(0.5, 2, p) * (rng.permutation(p) > 1)
        if "groups" in options and rng.random() < 0.5:
            options["group_weights"] = dict(enumerate(rng.uniform(0.5, 2, p)))
        assert_kkt_satisfied(X, y, fit_path(X, y, n_lambdas=8, **options), options, stride=4)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_screened_columns_satisfy_kkt(loss, penalty):
    X, y, options = make_problem(1, 40, 1200, loss, penalty)
    assert_kkt_satisfied(X, y, fit_path(X, y, n_lambdas=60, **options), options)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", ["squared", "logistic", "multinomial"])
def test_paths_without_intercept_are_optimal(loss, penalty):
    X, y, options = make_problem(2, 60, 15, loss, penalty)
    X, options["intercept"] = X + 1, False
    path = fit_path(X, y, n_lambdas=7, **options)
    assert_kkt_satisfied(X, y, path, options)
    assert not path.intercept.any()


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", ["logistic", "efron", "fine_gray", "multinomial"])
def test_warm_starts_in_any_direction(loss, penalty):
    X, y, options = make_problem(3, 40, 300, loss, penalty)
    solver = PathSolver(X, y, **options)
    for lam in solver.grid(12)[[11, 0, 6, 3, 3, 9, 1]]:
        assert_kkt_satisfied(X, y, solver.solve(lam), options)


@pytest.mark.parametrize("variant", DATA_VARIANTS)
@pytest.mark.parametrize("loss", ["squared", "logistic", "efron", "multinomial"])
def test_excluded_sparse_group_columns_satisfy_kkt(loss, variant):
    X, y, options = make_problem(5, 30, 1500, loss, "sparse_group", variant)
    rng = np.random.default_rng(5)
    options |= {"groups": rng.choice(4, 1500, p=[0.6, 0.35, 0.04, 0.01]), "l1_ratio": 0.9}
    options["penalty_factors"] = rng.uniform(0.5, 2, 1500) * (rng.permutation(1500) > 1)
    solver = PathSolver(X, y, **options)
    assert_kkt_satisfied(X, y, solver.solve(solver.grid(12)[[8, 0, 3]]), options, stride=1)
    assert_kkt_satisfied(X, y, solver.solve(solver.grid(12)[[5, 11]]), options, stride=1)


def test_cox_path_is_optimal_when_exp_eta_overflows():
    X = np.linspace(1, -1, 400)[:, None]
    y = make_survival_outcome(np.ones(400), np.arange(400))
    path = fit_path(X, y, lambdas=[1e-5], tol=1e-8)
    assert np.ptp(X @ path.coef[0]) > 2000
    assert_kkt_satisfied(X, y, path, {}, tol=1e-8)


@pytest.mark.parametrize("competing_rows", [slice(0, 2), slice(200, 202), slice(0)])
def test_fine_gray_path_is_optimal_when_exp_eta_overflows(competing_rows):
    X, event = np.linspace(1, -1, 400)[:, None], np.where(np.arange(400) % 7 == 3, 0, 1)
    X[competing_rows], event[competing_rows] = -1, 2
    y, options = np.rec.fromarrays([event, np.arange(400)]), {"loss": "fine_gray"}
    path = fit_path(X, y, lambdas=[1e-5], tol=1e-8, **options)
    assert np.ptp(X @ path.coef[0]) > 2000
    assert_kkt_satisfied(X, y, path, options, tol=1e-8)


@pytest.mark.parametrize("variant", ["plain", "heavy_ties", "separation"])
@pytest.mark.parametrize("penalty", ["lasso", "sparse_group", "exclusive"])
@pytest.mark.parametrize("loss", ["efron", "breslow", "fine_gray"])
def test_stratified_paths_are_optimal(loss, penalty, variant):
    X, y, options = make_problem(6, 60, 30, loss, penalty, variant)
    options["strata"] = np.random.default_rng(6).choice(list("abc"), 60)
    options["strata"][np.flatnonzero(y["status"] != 1)[:2]] = "d"  # A stratum without events.
    options["strata"][np.flatnonzero(y["status"] == 1)[0]] = "e"  # A stratum of one row.
    assert_kkt_satisfied(X, y, fit_path(X, y, n_lambdas=8, **options), options)


def test_unconverged_solution_warns_and_reports_residual():
    X, y, options = make_problem(4, 60, 40, "efron", "lasso")
    with pytest.warns(RuntimeWarning, match="1 of 2 solutions did not converge"):
        path = fit_path(X, y, lambdas=[10, 0.01], max_iter=1, **options)
    assert path.converged.tolist() == [True, False]
    assert path.kkt[1] == pytest.approx(compute_kkt_residual(X, y, path, 1, **options))

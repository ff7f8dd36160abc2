"""The compiled kernels against NumPy, and their compilation cache."""

import os
import pickle
import shutil
import subprocess
import sys
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from solver.definitions import LOSSES, PENALTIES, make_problem

from selectbench.solver import PathSolver, fit_path
from selectbench.solver.kernels import driver, jit, linalg


def test_vectorised_exp_matches_numpy():
    x = np.linspace(-400, 400, 20_001)
    values = x.copy()
    njit(lambda a: linalg.apply_vectorised_exp(a, len(a)))(values)
    assert_allclose(values, np.exp(x), rtol=1e-13)


def test_cholesky_updates_match_numpy():
    extend = njit(lambda L, panel, a, b: linalg.extend_cholesky(L, panel, a, b, 1e-6))
    rng = np.random.default_rng(0)
    A = np.corrcoef(rng.standard_normal((23, 60)))
    L, panel = np.full((28, 32), 1e3, np.float32), np.zeros((4, 32), np.float32)
    for first, stop in ((0, 10), (10, 11), (11, 23)):
        L[first:stop, :23] = A[first:stop]
        assert extend(L, panel, first, stop)
    for removed_index in range(23):
        shrunk, submatrix = L.copy(), np.delete(np.delete(A, removed_index, 0), removed_index, 1)
        linalg.shrink_cholesky.py_func(shrunk, 23, removed_index, np.zeros(50))
        factor = np.tril(shrunk[:22, :22], -1) + np.diag(1 / np.diag(shrunk)[:22])
        assert_allclose(factor, np.linalg.cholesky(submatrix), atol=1e-5)


def test_every_problem_shares_one_compiled_signature():
    for loss, penalty in zip(cycle(LOSSES), PENALTIES):
        X, y, options = make_problem(0, 20, 8, loss, penalty)
        for matrix in (X.astype(np.float32), np.asfortranarray(X), X[::-1]):
            fit_path(matrix, y, lambdas=1, tol=1, **options)
    fit_path(X[:, :1], y, n_lambdas=1)
    assert len(driver.solve_path.signatures) == 1


def test_unpickled_solver_gives_identical_solution():
    X, y, options = make_problem(1, 30, 300, "efron", "lasso")
    solver = PathSolver(X, y, **options)
    first, second = solver.grid(3)[1:]
    solver.solve(first)
    copy = pickle.loads(pickle.dumps(solver))
    assert_array_equal(copy.solve(second).coef, solver.solve(second).coef)


@pytest.fixture
def copied_package(tmp_path):
    package = Path(jit.__file__).parents[2]
    shutil.copytree(
        package / "solver",
        tmp_path / "selectbench/solver",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    shutil.copy(package / "arrays.py", tmp_path / "selectbench")
    (tmp_path / "selectbench/__init__.py").touch()
    return tmp_path


def run_cache_name_script(working_directory, **environment):
    code = "from selectbench.solver.kernels.driver import solve_path as f; print(f.__qualname__)"
    return subprocess.run(
        [sys.executable, "-c", code],
        cwd=working_directory,
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )


def test_editing_callee_changes_cache_name(copied_package):
    assert run_cache_name_script(copied_package).stdout.strip() == driver.solve_path.__qualname__
    with (copied_package / "selectbench/solver/kernels/linalg.py").open("a") as file:
        file.write("# An edit.\n")
    assert run_cache_name_script(copied_package).stdout.strip() != driver.solve_path.__qualname__


def test_unwritable_cache_directories_only_warn(copied_package):
    blocked_path = copied_package / "selectbench/solver/kernels/__pycache__"
    blocked_path.touch()  # A file at the directory's path blocks writes even for root.
    assert not run_cache_name_script(copied_package, HOME=str(copied_package)).stderr
    assert "NUMBA_CACHE_DIR" in run_cache_name_script(copied_package, HOME=str(blocked_path)).stderr


@pytest.mark.slow
def test_compiled_and_cached_results_are_bit_identical(tmp_path):
    code = (
        "import numpy as np; from selectbench import fit_path;"
        "X = np.random.default_rng(0).normal(size=(200, 300));"
        "print(fit_path(X, X[:, :9].sum(axis=1) > X[:, 9]).coef.tobytes().hex())"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    compiled_output = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert list(tmp_path.rglob("*.nbc"))
    is_identical = compiled_output == subprocess.check_output(
        [sys.executable, "-c", code], env=environment
    )
    assert is_identical

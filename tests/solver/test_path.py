import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import enet_path
from solver.definitions import LOSSES, PENALTIES, make_problem, make_survival_outcome

from selectbench.solver import PathSolver, fit_model, fit_path


def test_squared_loss_matches_scikit_learn():
    X, y, _ = make_problem(0, 50, 80, "squared", "lasso")
    path = fit_path(X, y, "elastic_net", l1_ratio=0.7, n_lambdas=10, tol=1e-10)
    centred = X - X.mean(axis=0), y - y.mean()
    expected = enet_path(*centred, l1_ratio=0.7, alphas=path.lambdas, tol=1e-13, max_iter=10**5)[1]
    assert_allclose(path.coef, expected.T, atol=1e-7)


@pytest.mark.parametrize("unpenalised_count", [0, 2])
@pytest.mark.parametrize("penalty", ["lasso", "elastic_net", "group", "sparse_group", "absolute"])
@pytest.mark.parametrize("loss", LOSSES)
def test_grid_starts_where_the_first_variable_enters(loss, penalty, unpenalised_count):
    X, y, options = make_problem(1, 80, 20, loss, penalty)
    solver = PathSolver(X, y, penalty_factors=np.arange(20) >= unpenalised_count, **options)
    coef = solver.solve(solver.grid()[0] * np.array([1, 0.99])).coef
    assert not coef[0, unpenalised_count:].any()
    assert coef[1, unpenalised_count:].any()


def test_exclusive_grid_starts_near_one_variable_per_group():
    X, y, _ = make_problem(2, 200, 200, "efron", "lasso")
    groups = np.arange(200) % 10
    sizes = np.count_nonzero(fit_path(X, y, "exclusive", groups=groups, n_lambdas=5).coef, axis=1)
    assert 10 <= sizes[0] <= 15
    assert sizes[-1] > 60


@pytest.mark.parametrize("penalty", PENALTIES)
def test_zero_penalty_factor_leaves_column_unpenalised(penalty):
    X, y, options = make_problem(3, 80, 12, "efron", penalty)
    path = fit_path(X, y, lambdas=[1e9], penalty_factors=np.arange(12) > 1, **options)
    assert_allclose(path.coef[0, :2], fit_model(X[:, :2], y).coef, atol=1e-5)


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("loss", LOSSES)
def test_excluded_rows_do_not_affect_solution(loss, layout):
    X, y, options = make_problem(4, 90, 30, loss, "group")
    X, rows, lambdas = np.array(X, order=layout), np.arange(90) % 4 > 0, [0.1, 0.02]
    path = PathSolver(X, y, rows=rows, tol=1e-9, **options).solve(lambdas)
    subset_path = fit_path(X[rows], y[rows], lambdas=lambdas, tol=1e-9, **options)
    assert_allclose(path.coef, subset_path.coef, atol=1e-6)
    X[~rows], y[~rows] = 1e6 * X[~rows] + 5, y[~rows][::-1]
    perturbed_path = PathSolver(X, y, rows=np.flatnonzero(rows), tol=1e-9, **options).solve(lambdas)
    assert_array_equal(perturbed_path.coef, path.coef)
    assert_array_equal(perturbed_path.intercept, path.intercept)


def test_repeated_rows_count_twice():
    X, y, _ = make_problem(5, 40, 8, "efron", "lasso")
    rows = np.random.default_rng(0).integers(40, size=40)
    path = PathSolver(np.asfortranarray(X), y, rows=rows).solve(0.05)
    assert_allclose(path.coef, fit_path(X[rows], y[rows], lambdas=0.05).coef)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_results_do_not_depend_on_batches_or_layout(penalty):
    X, y, options = make_problem(6, 50, 60, "efron", penalty)
    full_path = fit_path(X, y, n_lambdas=12, **options)
    solver = PathSolver(np.asfortranarray(X), y, **options)
    assert_array_equal([solver.solve(lam).coef[0] for lam in full_path.lambdas], full_path.coef)


def test_lambdas_are_returned_in_input_order():
    X, y, _ = make_problem(7, 50, 10, "logistic", "lasso")
    path = fit_path(X, y, lambdas=[0.01, 5, 0.1])
    assert_array_equal(path.lambdas, [0.01, 5, 0.1])
    assert_array_equal(path.coef[[1, 2, 0]], fit_path(X, y, lambdas=[5, 0.1, 0.01]).coef)


@pytest.mark.parametrize("layout", ["C", "F"])
@pytest.mark.parametrize("loss", LOSSES)
def test_read_only_inputs_are_accepted(loss, layout):
    X, y, options = make_problem(8, 40, 10, loss, "absolute")
    X, factors, lambdas = np.array(X, order=layout), np.ones(10), np.array([0.01, 0.1])
    for array in (X, y, factors, lambdas, options["variability"]):
        array.flags.writeable = False
    assert fit_path(X, y, penalty_factors=factors, lambdas=lambdas, **options).converged.all()


def test_group_and_class_labels_may_be_strings():
    X, y, _ = make_problem(9, 60, 6, "logistic", "lasso")
    numeric_path = fit_path(X, y, "group", groups=[1, 0, 1, 2, 0, 2], group_weights=[1, 2, 3])
    weights = {"c": 3, "a": 1, "b": 2}
    string_path = fit_path(
        X, np.where(y, "yes", "no"), "group", groups=list("babcac"), group_weights=weights
    )
    assert_array_equal(string_path.coef, numeric_path.coef)


@pytest.mark.parametrize("scale", [1e-8, 1e3])
def test_solution_is_equivariant_to_scale_of_x(scale):
    X, y, _ = make_problem(10, 80, 20, "squared", "lasso")
    expected = fit_path(X, y, n_lambdas=10).coef
    assert_allclose(fit_path(X * scale, y, n_lambdas=10).coef * scale, expected, atol=0.01)


def test_constant_columns_stay_zero():
    _, y, _ = make_problem(11, 30, 6, "logistic", "lasso")
    path = fit_path(np.full((30, 3), 0.1), y, "elastic_net", l1_ratio=0, n_lambdas=3)
    assert not path.coef.any()
    assert_allclose(path.intercept, np.log(y.mean() / (1 - y.mean())))


VALID_X = np.arange(12.0).reshape(4, 3) ** 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"X": np.where(VALID_X == 4, np.nan, VALID_X)}, "X contains NaN"),
        ({"X": np.where(VALID_X == 0, np.inf, VALID_X)}, "X contains NaN or infinite"),
        ({"X": VALID_X[:3]}, "X has 3 rows but y has 4"),
        ({"X": VALID_X[:, 0]}, "two dimensions"),
        ({"X": VALID_X[:, :0]}, r"at least one column, got shape \(4, 0\)"),
        ({"X": [["a"]] * 4}, "array of numbers"),
        ({"y": [0, 1, np.nan, 1]}, "y contains NaN"),
        ({"y": np.ones((4, 2))}, "vector"),
        ({"y": np.ones(4, bool)}, "only one class"),
        ({"y": [0, 1, 2, 1], "loss": "logistic"}, "two classes"),
        ({"y": make_survival_outcome([0, 0, 0, 0], [1, 2, 3, 4])}, "no events"),
        ({"y": make_survival_outcome([1, 0, 0, 0], [1, np.nan, 3, 4])}, "y contains NaN"),
        ({"y": np.rec.fromarrays([[5.0, 2, 3, 4], [True] * 4])}, "event indicator"),
        ({"loss": "cox"}, "structured"),
        ({"ties": "exact"}, "ties must be"),
        ({"penalty": "scad"}, "penalty must be one of"),
        ({"penalty": "group"}, "needs groups"),
        ({"penalty": "group", "groups": [0, 1]}, "groups must have shape"),
        ({"penalty": "group", "groups": [0, 1, np.nan]}, "groups contains NaN"),
        ({"penalty": "group", "groups": ["a", None, "b"]}, "none missing"),
        ({"penalty": "group", "groups": [0, 1, 1], "group_weights": {0: 1}}, "no weight for"),
        ({"penalty": "variability"}, "needs variability"),
        ({"penalty": "variability", "variability": np.ones((2, 3))}, r"shape \(3, sources\)"),
        (
            {"penalty": "variability", "variability": np.ones(3), "beta": -1},
            "beta must be >= 0, got -1",
        ),
        ({"penalty_factors": [1, -1, 1]}, "must be >= 0, got -1"),
        ({"l1_ratio": 2}, "between 0 and 1"),
        ({"lambdas": [-1]}, "must be >= 0, got -1"),
        ({"lambdas": []}, "non-empty"),
        ({"min_ratio": 0}, r"min_ratio must be in \(0, 1\], got 0"),
        ({"n_lambdas": 0}, "n_lambdas must be >= 1, got 0"),
        ({"tol": 0}, "tol must be > 0, got 0"),
        ({"max_iter": 0}, "max_iter must be >= 1, got 0"),
    ],
)
def test_invalid_input_raises_descriptive_error(overrides, message):
    with pytest.raises(ValueError, match=message):
        fit_path(**{"X": VALID_X, "y": [0, 1, 0, 1]} | overrides)

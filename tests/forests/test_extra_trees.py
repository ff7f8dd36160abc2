import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from selectbench.forests import extra_trees
from selectbench.forests.extra_trees import ExtraTreeBuilder, PatientSampler


def make_data(n=150, p=16):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)).astype(np.float32)
    X[:, 2], X[:, 3] = X[:, 2] > 0, 1
    return X, X[:, 0] + X[:, 1] ** 2 + 2 * X[:, 2] + rng.normal(size=n), rng


@pytest.mark.parametrize("output_count", [1, 3])
def test_tree_matches_its_definition(output_count):
    X, y, rng = make_data()
    targets = np.column_stack([y, X[:, 4], X[:, 5]])[:, :output_count]
    builder, rows = ExtraTreeBuilder(X, targets, rng, min_leaf_size=4, max_depth=5), np.arange(100)
    tree, gains = builder.grow_tree(rows), np.zeros(X.shape[1])

    def check_node(node, rows, depth):
        """Check the subtree's leaves, add its gains, and return the node's squared error."""
        error = targets[rows].var(axis=0).sum() * len(rows)
        assert len(rows) >= 4
        assert depth <= 5
        if (column := tree.feature[node]) < 0:
            assert_allclose(tree(X[rows]) - targets[rows].mean(axis=0), 0, atol=1e-12)
            return error
        is_left, (left, right) = X[rows, column] <= tree.threshold[node], tree.children[node]
        gain = error - check_node(left, rows[is_left], depth + 1)
        gain -= check_node(right, rows[~is_left], depth + 1)
        gains[column] += gain
        return error

    check_node(0, rows, 0)
    assert_allclose(builder.importances, gains / gains.sum(), atol=1e-12)


@pytest.mark.parametrize("forest_type", [ExtraTreesClassifier, ExtraTreesRegressor])
def test_importances_match_scikit_learn(forest_type):
    X, y, rng = make_data()
    y = 1.0 * (y > 2) if forest_type is ExtraTreesClassifier else y
    builder = ExtraTreeBuilder(X, y, rng)
    for _ in range(2_000):
        builder.add_tree(np.arange(len(X)))
    expected = forest_type(300, max_features="sqrt", random_state=0).fit(X, y)
    assert_allclose(builder.importances, expected.feature_importances_, atol=0.012)


def test_sampler_draws_one_random_row_per_patient(monkeypatch):
    patients = np.array([2, 0, 1, 0, 2, 2, 3])
    sampler = PatientSampler(patients, np.random.default_rng(0))
    draws = np.array([sampler.draw_rows() for _ in range(50)])
    assert (patients[draws] == np.arange(4)).all()
    assert set(draws.ravel()) == set(range(7))
    monkeypatch.setattr(extra_trees, "MAX_TREE_ROWS", 3)
    assert len(set(patients[sampler.draw_rows()])) == 3
    assert "sample of 3 patients" in sampler.notes[0]

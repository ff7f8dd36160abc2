import numpy as np
import pytest
from lifelines.statistics import logrank_test
from methods.tables import TASK_NAMES, compute_zscores, make_factor_table, make_table
from scipy.stats import false_discovery_control, mannwhitneyu
from sklearn.feature_selection import f_classif, f_regression
from sklearn.metrics import mutual_info_score

from selectbench import make_selector
from selectbench.methods.importance import afs
from selectbench.solver import make_loss


def compute_wilcoxon_scores(X, y):
    selector = make_selector("wilcoxon", n_features=X.shape[1]).fit(X.to_numpy(), y)
    return selector.scores_[np.argsort(selector.selected_)]


def test_wilcoxon_is_the_rank_sum_test_with_ties():
    X, y = make_table(p=30, signals=8)
    X = (X / X.std()).round()
    p = mannwhitneyu(X[y == 1], X[y == 0], use_continuity=False).pvalue
    np.testing.assert_allclose(compute_wilcoxon_scores(X, y), -np.log10(p), atol=1e-9)
    support = make_selector("wilcoxon").fit(X, y).get_support()
    assert list(support) == list(false_discovery_control(p) <= 0.05)


def test_wilcoxon_is_the_log_rank_test_for_survival():
    X, y = make_table("survival", p=5)
    X, y["time"] = X.median() < X, np.ceil(3 * y["time"])
    time, event = y["time"], y["event"]
    p = [logrank_test(time[x], time[~x], event[x], event[~x]).p_value for x in X.to_numpy().T]
    np.testing.assert_allclose(compute_wilcoxon_scores(X, y), -np.log10(p), atol=1e-9)


def select_greedily(relevance, redundancy, combine, size):
    selected = [int(np.argmax(relevance))]
    while len(selected) < size:
        criterion = combine(relevance, np.maximum(redundancy[:, selected], 1e-3).mean(axis=1))
        criterion[selected] = -np.inf
        selected.append(int(np.argmax(criterion)))
    return selected


def make_correlated_table(task_name):
    X, y = make_table(task_name, p=20)
    Z = compute_zscores(X)
    return Z + 0.8 * np.roll(Z, 3, axis=1), y


@pytest.mark.parametrize(
    ("task_name", "test"), [("binary", f_classif), ("continuous", f_regression)]
)
def test_fcq_by_its_definition(task_name, test):
    X, y = make_correlated_table(task_name)
    expected = select_greedily(test(X, y)[0], np.abs(np.corrcoef(X.T)), np.divide, 10)
    assert list(make_selector("mrmr").fit(X, y).selected_) == expected


@pytest.mark.parametrize(("scheme", "combine"), [("MID", np.subtract), ("MIQ", np.divide)])
def test_information_schemes_by_their_definition(scheme, combine):
    X, y = make_correlated_table("binary")
    states = np.digitize((X - X.mean(axis=0)) / X.std(axis=0), [-0.5, 0.5]).T
    relevance = np.array([mutual_info_score(x, y) for x in states])
    redundancy = np.array([[mutual_info_score(a, b) for a in states] for b in states])
    selector = make_selector("mrmr", scheme=scheme, n_features=8).fit(X, y)
    assert list(selector.selected_) == select_greedily(relevance, redundancy, combine, 8)


def test_mrmr_skips_duplicate_column():
    X, y = make_table(signals=1)
    X["x5"] = -X["x0"]
    assert not {"x0", "x5"} <= set(make_selector("mrmr", n_features=2).fit(X, y).selected_)


def test_shap_keeps_variables_above_the_median():
    X, y, variables = make_factor_table()
    selector = make_selector("shap", variables=variables).fit(X, y)
    assert set(selector.selected_) == {"x0", "x1", "x2", "f"}
    assert selector.scores_[selector.selected_ == "f"] == pytest.approx(
        selector.importance_[8:].sum()
    )


@pytest.mark.parametrize("task_name", TASK_NAMES)
def test_afs_gradient_against_finite_differences(task_name):
    X, y = make_table(task_name, n=20, p=4)
    X, loss, rng = compute_zscores(X), make_loss(y), np.random.default_rng(0)
    network = afs.Network(4, rng, np.float64)
    network.weights += rng.normal(0, 0.1, len(network.weights))
    for layer, gradient in zip(network.layers, network.layer_gradients, strict=True):
        network.backpropagate(X, loss)
        direction = 1e-7 * rng.normal(size=layer.shape)
        predicted = np.sum(gradient * direction)
        layer += direction
        above = loss.value(network.backpropagate(X, loss))
        layer -= 2 * direction
        below = loss.value(network.backpropagate(X, loss))
        assert (above - below) / 2 == pytest.approx(predicted, rel=1e-3, abs=1e-13)


def test_afs_still_ranks_signal_first_when_fully_trained():
    selector = make_selector("afs").fit(*make_table(n=400, p=25))
    assert set(selector.selected_[:3]) == {"x0", "x1", "x2"}
    assert list(selector.get_support()) == list(selector.attention_ > selector.attention_.mean())


def test_afs_prescreens_wide_tables_with_note():
    selector = make_selector("afs", steps=5).fit(*make_table(p=1001))
    assert np.count_nonzero(selector.attention_) == 500
    assert selector.attention_[:3].all()
    assert "500 columns" in selector.notes_[0]

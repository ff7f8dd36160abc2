"""Multiclass and competing-risk selection, against independent references."""

from itertools import combinations

import numpy as np
import pytest
import statsmodels.api as sm
from methods.tables import (
    make_factor_table,
    make_table,
    simulate_classes,
    simulate_competing_risks,
)
from scipy import stats
from scipy.special import softmax
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mutual_info_score, roc_auc_score

from selectbench import make_selector
from selectbench.errors import InputError
from selectbench.methods.filters.wilcoxon import compute_log_tail
from selectbench.methods.importance.afs import Network
from selectbench.methods.penalised.concordance import compute_concordance
from selectbench.methods.plugin import Plugin
from selectbench.records import DatasetMetadata
from selectbench.solver import make_loss
from selectbench.tasks import MulticlassOutcome, infer_outcome

TASK_NAMES = ("multiclass", "competing_risks")


def test_wilcoxon_is_the_kruskal_wallis_test():
    X, y = make_table("multiclass")
    X = (X / 5).round()
    selector = make_selector("wilcoxon", n_features=12).fit(X, y)
    expected = [
        stats.kruskal(*(X[name][y == k] for k in "abc")).pvalue for name in selector.selected_
    ]
    np.testing.assert_allclose(10**-selector.scores_, expected, rtol=1e-8)


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 3, 8, 9])
def test_log_tail_matches_scipy_and_stays_finite(degrees_of_freedom):
    statistics = np.array([0, 0.3, 5, 900, 1e5, 2e5])
    actual = compute_log_tail(statistics, degrees_of_freedom)
    expected = stats.chi2.logsf(statistics[:4], degrees_of_freedom)
    np.testing.assert_allclose(actual[:4], expected, atol=1e-12)
    assert actual[4] > actual[5] > -np.inf


def test_fine_gray_score_test_holds_its_level():
    rng = np.random.default_rng(0)
    y = simulate_competing_risks(np.zeros(300), np.zeros(300), rng)
    X = np.hstack([rng.normal(size=(300, 1000)), rng.random((300, 1000)) < 0.1])
    p_values = 10 ** -make_selector("wilcoxon", n_features=2000).fit(X, y).scores_
    assert 0.035 < np.mean(p_values < 0.05) < 0.065


@pytest.mark.parametrize("scheme", ["FCQ", "MID"])
def test_mrmr_starts_with_most_relevant_variable(scheme):
    for seed in range(8):
        X, y = make_table("multiclass", n=60, signals=0, seed=seed)
        states = np.digitize(stats.zscore(X), [-0.5, 0.5])
        information = [mutual_info_score(y, column) for column in states.T]
        relevance = f_classif(X, y)[0] if scheme == "FCQ" else information
        selector = make_selector("mrmr", scheme=scheme, n_features=1).fit(X, y)
        assert selector.selected_[0] == X.columns[np.argmax(relevance)]


def test_concordance_is_the_macro_auc():
    rng = np.random.default_rng(0)
    eta = rng.normal(size=(80, 4, 2))
    y = simulate_classes(eta[:, :, 0], rng)
    expected = [roc_auc_score(y, softmax(each.T, axis=1), multi_class="ovr") for each in eta.T]
    np.testing.assert_allclose(compute_concordance(infer_outcome(y), eta), expected)


@pytest.mark.parametrize("seed", range(4))
def test_pruning_counts_k_minus_one_coefficients_per_column(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(250, 4))
    y = simulate_classes(np.outer(X @ [1, 0.45, 0.35, 0.3], [-1, 0, 1]), rng)
    subsets = [list(subset) for size in range(1, 5) for subset in combinations(range(4), size)]
    fits = [sm.MNLogit(y, sm.add_constant(X[:, subset])).fit(disp=0) for subset in subsets]
    penalty = 2 * np.log(250) + 2 * np.log(4)
    best = np.argmin([penalty * len(s) - 2 * fit.llf for s, fit in zip(subsets, fits, strict=True)])
    selector = make_selector("all_features", prune="ebic").fit(X, y)
    assert sorted(selector.selected_) == subsets[best]
    actual = softmax(X @ selector.coef_ + selector.intercept_, axis=1)
    np.testing.assert_allclose(actual, fits[best].predict(), rtol=1e-5)


def test_projection_probabilities_approach_the_true_model():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3400, 30))
    eta = np.outer(X[:, 0], [-1.5, -0.5, 0.5, 1.5]) + np.outer(X[:, 1], [0, 2, 0, 0])
    y = simulate_classes(eta, rng)
    selector = make_selector("projection").fit(X[:400], y[:400])
    risk = softmax(X[400:] @ selector.coef_ + selector.intercept_, axis=1)
    null_loss = stats.entropy(np.unique(y, return_counts=True)[1])
    true_gain = null_loss - log_loss(y[400:], softmax(eta[400:], axis=1))
    assert null_loss - log_loss(y[400:], risk) > 0.85 * true_gain
    assert set(selector.selected_[:2]) == {0, 1}
    assert list(selector.path_[1].columns) == list("abcd")


def test_grasp_rarely_selects_noise_for_many_classes():
    sizes = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        y = simulate_classes(np.tile([1.5, 1, 0, 0, 0, -0.5], (200, 1)), rng)
        selector = make_selector("grasp", weights="flat").fit(rng.normal(size=(200, 100)), y)
        sizes.append(len(selector.selected_))
    assert np.mean(sizes) < 0.6


def test_afs_gradient_matches_finite_differences_for_classes():
    rng = np.random.default_rng(0)
    X, loss = rng.random((9, 4)), make_loss(np.arange(9) % 3, "multinomial")
    network = Network(4, rng, np.float64, (3,))
    network.weights += rng.normal(0, 0.05, len(network.weights))
    network.backpropagate(X, loss)
    direction = rng.normal(0, 1e-7, len(network.weights))
    expected = 2 * network.gradient @ direction
    network.weights += direction
    above = loss.value(network.backpropagate(X, loss))
    network.weights -= 2 * direction
    assert above - loss.value(network.backpropagate(X, loss)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("task_name", TASK_NAMES)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("lasso", {"stability": True, "stability_pairs": 5, "n_features": 4}),
        ("lasso", {"consensus": "all", "n_features": 4}),
        ("lasso", {"tune": "concordance", "prune": "ebic", "n_lambdas": 10}),
        ("group_lasso", {"screen": True, "n_features": 4}),
        ("varfs", {"form": "weighted", "n_features": 4}),
        ("relaxed_lasso", {"n_features": 4, "keep": ["x0"]}),
        ("projection", {"n_features": 4, "keep": ["x0"]}),
    ],
)
def test_options_recover_signals_and_factor(task_name, name, options):
    X, y, variables = make_factor_table(task_name, n=500)
    site = np.arange(len(X)) % 2
    selector = make_selector(name, variables=variables, **options).fit(X, y, site=site)
    assert set(selector.selected_) == {"x0", "x1", "x2", "f"}


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.array(["rare", *np.resize(["a", "b"], 199)]), "rarest class.*class 'rare': 1"),
        (MulticlassOutcome(np.arange(200) % 2, ("a", "b", "c")), "no patient of the classes 'c'"),
        (np.arange(200).astype(str), "y has 200 classes"),
    ],
)
def test_unusable_classes_are_refused(y, message):
    X, selector = make_table()[0], make_selector("lasso", n_lambdas=4)
    with pytest.raises(InputError, match=message):
        selector.fit(X, y)


def test_folds_are_limited_by_events_of_interest():
    X, y = make_table("competing_risks")
    y["event"][np.flatnonzero(y["event"] == 1)[1:]] = 2
    with pytest.raises(InputError, match=r"at least 2 events.*event of interest: 1"):
        make_selector("lasso").fit(X, y)


def test_event_codes_without_censoring_warn():
    X, y = make_table("competing_risks")
    y["event"][y["event"] == 0] = 2
    with pytest.warns(UserWarning, match="no event code 0.*subtract 1"):
        make_selector("wilcoxon").fit(X, y)


def test_cause_specific_hazard_is_cox_with_competing_events_censored():
    X, y = make_table("competing_risks")
    selector = make_selector("lasso", lam=0.05, hazard="cause_specific")
    censored = y.copy()
    censored["event"] = y["event"] == 1
    expected = make_selector("lasso", lam=0.05).fit(X, censored).coef_
    np.testing.assert_array_equal(selector.fit(X, y).coef_, expected)
    assert "cause-specific hazard" in selector.describe().clauses[-1].text
    with pytest.raises(InputError, match="needs competing events, but the outcome is survival"):
        selector.check_study(DatasetMetadata("survival", 100, 10))
    with pytest.raises(InputError, match="needs competing events, but the outcome is binary"):
        selector.fit(*make_table())


def test_plugin_is_ranked_by_its_coefficients_over_classes():
    plugin = Plugin(estimator=SelectFromModel(LogisticRegression(), threshold=0), n_features=3)
    assert set(plugin.fit(*make_table("multiclass")).selected_) == {"x0", "x1", "x2"}


def test_plugin_without_loss_is_noted_as_cause_specific():
    estimator = SelectKBest(lambda X, y: np.abs(X.T @ make_loss(y).null_residuals()), k=3)
    plugin = Plugin(estimator=estimator).fit(*make_table("competing_risks"))
    assert set(plugin.selected_) == {"x0", "x1", "x2"}
    assert "cause-specific" in plugin.notes_[0]

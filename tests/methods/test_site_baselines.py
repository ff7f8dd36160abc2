"""Selection within sites."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from methods.tables import ALL_TASK_NAMES, simulate_outcome
from methods.test_select_stage import make_cohort, make_first_split, replace_rows
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from statsmodels.duration.survfunc import survdiff

from selectbench import make_selector
from selectbench.config.preprocess import PreprocessConfig
from selectbench.config.study import ComponentConfig
from selectbench.errors import InputError
from selectbench.methods.baselines import index_baselines
from selectbench.methods.registry import METHOD_NAMES
from selectbench.preprocessing.encoder import Encoder
from selectbench.stages.select import select_variables

SITE_EFFECTS = np.array([-1.5, -0.5, 0.5, 1.5])
MARKERS = {"x8", "x9", "x10", "x11"}


def make_site_table(task_name, effect=0.0, seed=0, n=320):
    """x0 has `effect`. The markers' levels follow the sites' risks; x10 and x11 are 0 or 1."""
    rng = np.random.default_rng(seed)
    site = np.arange(n) % 4
    X = rng.normal(size=(n, 12))
    X[:, 8:] += SITE_EFFECTS[site, None]
    X[:, [6, 7, 10, 11]] = X[:, [6, 7, 10, 11]] > 0
    y = simulate_outcome(task_name, SITE_EFFECTS[site] + effect * X[:, 0], rng)
    return pd.DataFrame(X).add_prefix("x"), y, site


def build_selector(name, **options):
    fast_options = {"steps": 100, "n_estimators": 60, "n_lambdas": 10, "max_iter": 20}
    parameters = make_selector(name).get_params()
    options |= {key: value for key, value in fast_options.items() if key in parameters}
    if "varfs" in name:
        options["variability"] = np.zeros(12)
    return make_selector(name, **options)


@pytest.mark.parametrize(
    ("index", "name"), list(enumerate(n for n in METHOD_NAMES if n not in ("fixed", "keep_only")))
)
def test_signal_ranks_above_site_markers(index, name):
    task_name = ALL_TASK_NAMES[index % 5]
    X, y, site = make_site_table(task_name, effect=0.9)
    options = {"prune": "ebic"} if name == "all_features" else {}
    assert build_selector(name, **options).fit(X, y, baselines=site).selected_[0] == "x0"


@pytest.mark.parametrize(
    ("name", "task_name", "options"),
    [
        *(("lasso", task_name, {}) for task_name in ALL_TASK_NAMES),
        ("projection", "survival", {}),
        ("wilcoxon", "binary", {}),
        ("wilcoxon", "competing_risks", {}),
        ("mrmr", "binary", {"scheme": "MID"}),
        ("forest_importance", "survival", {}),
        ("shap", "binary", {}),
        ("shap", "survival", {}),
        ("shap", "competing_risks", {}),
    ],
)
def test_site_markers_are_selected_as_often_as_other_noise(name, task_name, options):
    """A third of the columns are markers, so chance selects 16 in 12 selections of 4."""
    selector, marker_count = build_selector(name, n_features=4, **options), 0
    for seed in range(12):
        X, y, site = make_site_table(task_name, seed=seed)
        marker_count += len(MARKERS.intersection(selector.fit(X, y, baselines=site).selected_))
    assert marker_count <= 23
    assert len(MARKERS.intersection(selector.fit(X, y).selected_)) >= 2


@pytest.mark.parametrize("name", ["lasso", "projection"])
def test_own_fit_beats_pooled_fit_at_new_site(name):
    gains = []
    for seed in range(5):
        X, y, site = make_site_table("binary", 0.7, seed)
        new_X, new_y, new_site = make_site_table("binary", 0.7, seed + 100, n=4000)
        new_X, new_y = new_X[new_site == 1], new_y[new_site == 1]
        within, pooled = (
            roc_auc_score(new_y, new_X @ build_selector(name).fit(X, y, baselines=labels).coef_)
            for labels in (site, None)
        )
        gains.append(within - pooled)
    assert np.mean(gains) > 0.02


@pytest.mark.parametrize("task_name", ["continuous", "survival"])
def test_slopes_are_those_of_site_intercepts_or_strata(task_name):
    X, y, site = make_site_table(task_name, effect=0.7)
    selector = make_selector("lasso", lam=0.0, tol=1e-9).fit(X, y, baselines=site)
    if task_name == "survival":
        expected = sm.PHReg(y["time"], X, y["event"], strata=site, ties="efron").fit().params
    else:
        expected = sm.OLS(y, np.hstack([X, np.eye(4)[site]])).fit().params[:12]
        assert np.mean(X @ selector.coef_ + selector.intercept_) == pytest.approx(y.mean())
    np.testing.assert_allclose(selector.coef_, expected, atol=1e-6)


def test_wilcoxon_is_the_stratified_log_rank_test():
    X, y, site = make_site_table("survival")
    selector = make_selector("wilcoxon", n_features=1).fit(X[["x10"]], y, baselines=site)
    _, expected = survdiff(y["time"], y["event"], X["x10"], strata=site)
    assert 10 ** -selector.scores_[0] == pytest.approx(expected)


def test_site_level_variable_is_noted_and_stays_in_controls():
    X, y, site = make_site_table("binary", effect=1)
    X["beds"] = 100.1 * site
    selector = make_selector("lasso", n_features=13).fit(X, y, baselines=site)
    assert "beds" not in selector.selected_
    assert "constant within each site" in selector.notes_[-1]
    for name, options in [
        ("all_features", {}),
        ("fixed", {"include": ["beds"]}),
        ("projection", {"keep": ["beds"]}),
        ("lasso", {"keep": ["beds"], "prune": "ebic"}),
    ]:
        assert "beds" in make_selector(name, **options).fit(X, y, baselines=site).selected_


def test_variability_is_measured_before_centring():
    X, y, site = make_site_table("binary")
    selector = make_selector("wilcoxon", screen=True, n_features=12)
    assert not {"x8", "x9"} & set(selector.fit(X, y, site=site, baselines=site).selected_)


def test_one_class_site_is_accepted_unless_all_are():
    X, y, site = make_site_table("binary", effect=1.5)
    y[site == 0] = 0
    selector = make_selector("lasso", stability=True, stability_pairs=5)
    assert "x0" in selector.fit(X, y, baselines=site).selected_
    with pytest.raises(InputError, match=r"constant within each site.*within_sites: false"):
        selector.fit(X, site % 2, baselines=site)


def test_small_sites_share_a_baseline():
    sites = np.array(list("aaaaabbccccc"), object)
    patients = np.array([0, 1, 2, 3, 4, 5, 6, 7, 7, 7, 7, 7])
    assert list(index_baselines(sites, patients)) == [0] * 5 + [1] * 7
    assert index_baselines(sites[5:], patients[5:]) is None


@pytest.mark.parametrize("name", ["lasso", "varfs", "projection"])
def test_stage_gives_calibrated_own_fit_from_training_rows(name):
    cohort = make_cohort()
    cohort.main.predictors["x0"] += 20 * (cohort.main.site == "a")
    split, method = make_first_split(cohort), ComponentConfig.model_validate(name)

    def run_selection(cohort):
        config = PreprocessConfig()
        return select_variables(cohort, [split], method, config, False, 7, True)[0].outer

    selection, training = run_selection(cohort), cohort.main.take(split.train)
    assert any("within sites" in note for note in selection.notes)
    encoder = Encoder.fit(training.predictors, PreprocessConfig())
    coef = [selection.coef.get(column, 0) for column in encoder.names]
    risk = expit(encoder.transform(training.predictors) @ coef + selection.intercept)
    assert risk.mean() == pytest.approx(training.outcome.y.mean(), abs=1e-6)
    assert run_selection(replace_rows(cohort, split.test)) == selection

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from methods.tables import ALL_TASK_NAMES, TASK_NAMES, make_table
from scipy.special import expit, softmax

from selectbench.cohort.model import Cohort, LoadReport, Patients, VariabilitySource
from selectbench.config.preprocess import PreprocessConfig
from selectbench.config.split import SplitConfig
from selectbench.config.study import ComponentConfig
from selectbench.errors import InputError
from selectbench.methods.base import Selector
from selectbench.methods.penalised.lasso import Lasso
from selectbench.methods.registry import METHOD_NAMES, has_own_model
from selectbench.preprocessing.encoder import Encoder
from selectbench.resampling.splits import make_resampling_plan
from selectbench.stages.select import select_variables
from selectbench.tasks import infer_outcome
from selectbench.variability.measures import compute_icc
from selectbench.variability.split_scores import measure_variability


def make_cohort(task_name="binary", seed=0):
    (X, y), rng = make_table(task_name, seed=seed), np.random.default_rng(seed + 50)
    ids = np.array([f"p{i}" for i in range(len(X))], object)
    repeats = X.iloc[np.arange(80) // 2, :6].set_axis(ids[np.arange(80) // 2])
    repeats += rng.normal(0, 2, repeats.shape)
    X.loc[rng.random(len(X)) < 0.1, "x4"] = np.nan
    X["stage"] = pd.Categorical(rng.choice(["I", "II", "III"], len(X)))
    sources = (
        VariabilitySource("site", "is"),
        VariabilitySource("retest", "icc", repeats=repeats),
        VariabilitySource("table", "given", pd.Series({"x7": 0.4, "x0": 0.1})),
    )
    patients = Patients(X, infer_outcome(y), ids, rng.choice(["a", "b"], len(X)).astype(object))
    groups = {"x0": "g", "x5": "g"}
    return Cohort(patients, LoadReport(""), groups=groups, keep=("stage",), variability=sources)


def make_first_split(cohort):
    return make_resampling_plan(cohort, SplitConfig(), None, 1).outer[0]


def run_selection(cohort, method, inner=False, split=None):
    method = ComponentConfig.model_validate(method)
    return select_variables(
        cohort, [split or make_first_split(cohort)], method, PreprocessConfig(), inner, 7
    )[0]


def replace_rows(cohort, rows):
    """Replace the predictors, outcome, site and repeated readings of `rows`."""
    main, other = cohort.main, make_cohort(cohort.main.outcome.task.name, seed=9)
    X, y, site = main.predictors.copy(), main.outcome.y.copy(), main.site.copy()
    X.iloc[rows] = other.main.predictors.iloc[rows]
    y[rows], site[rows] = other.main.outcome.y[rows], "c"
    first, retest, last = cohort.variability
    repeats = retest.repeats.copy()
    repeats[repeats.index.isin(main.ids[rows])] *= -3
    changed = Patients(X, infer_outcome(y), main.ids, site)
    return replace(
        cohort, main=changed, variability=(first, replace(retest, repeats=repeats), last)
    )


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_selection_is_independent_of_test_rows(name):
    cohort = make_cohort(TASK_NAMES[METHOD_NAMES.index(name) % 3])
    split, method = (
        make_first_split(cohort),
        {"name": name}
        | {"afs": {"steps": 60}, "fixed": {"include": ["x0", "x1", "x2"]}}.get(name, {}),
    )
    result = run_selection(cohort, method)
    signals = set() if name == "keep_only" else {"x0", "x1", "x2"}
    assert {*signals, "stage"} <= set(result.outer.variables)
    assert result.outer.candidates == 13
    assert (result.outer.coef is not None) == has_own_model(ComponentConfig.model_validate(method))
    assert run_selection(replace_rows(cohort, split.test), method, split=split) == result


@pytest.mark.parametrize("consensus", [None, "mean_rank"])
def test_inner_selection_is_independent_of_its_fold(consensus):
    cohort = make_cohort()
    split, method = make_first_split(cohort), {"name": "varfs", "consensus": consensus}
    before = run_selection(cohort, method, True)
    after = run_selection(replace_rows(cohort, split.train[split.inner == 2]), method, True, split)
    assert (after.inner[2], after.folds[2]) == (before.inner[2], before.folds[2])
    assert after.inner != before.inner


@pytest.mark.parametrize(("inner", "fits"), [(False, 5), (True, 15)])
def test_consensus_reuses_cached_fits(inner, fits, monkeypatch):
    calls, fit = [], Selector.fit
    monkeypatch.setattr(Selector, "fit", lambda *a, **k: calls.append(1) or fit(*a, **k))
    result = run_selection(make_cohort(), {"name": "lasso", "consensus": "all"}, inner)
    assert len(calls) == fits
    assert len(result.inner) == 5 * inner
    assert set(result.outer.variables) == set.intersection(*({*f.variables} for f in result.folds))
    assert result.outer.coef is None


def test_selection_is_independent_of_batching():
    cohort, method = make_cohort(), ComponentConfig.model_validate("grasp")
    splits = make_resampling_plan(cohort, SplitConfig(), None, 1).outer[:2]
    batched = select_variables(cohort, splits, method, PreprocessConfig(), False, 7)
    assert batched[1] == run_selection(cohort, "grasp", split=splits[1])


@pytest.mark.parametrize("name", ["lasso", "varfs", "varfs_paper"])
def test_own_fit_predicts_calibrated_log_odds(name):
    cohort = make_cohort()
    training, selection = (
        cohort.main.take(make_first_split(cohort).train),
        run_selection(cohort, name).outer,
    )
    encoder = Encoder.fit(training.predictors, PreprocessConfig()).select_variables(
        selection.variables
    )
    eta = encoder.transform(training.predictors) @ [selection.coef[n] for n in encoder.names]
    risk = expit(eta + selection.intercept)
    assert risk.mean() == pytest.approx(training.outcome.y.mean(), abs=1e-5)
    assert risk.std() > 0.2


@pytest.mark.parametrize("name", ["projection", "varfs"])
def test_own_multiclass_fit_has_one_value_per_class(name):
    cohort = make_cohort("multiclass")
    training = cohort.main.take(make_first_split(cohort).train)
    selection = run_selection(cohort, name).outer
    assert {type(value) for value in (selection.intercept, *selection.coef.values())} == {tuple}
    encoder = Encoder.fit(training.predictors, PreprocessConfig())
    coef = [selection.coef.get(column, (0, 0, 0)) for column in encoder.names]
    risk = softmax(encoder.transform(training.predictors) @ coef + selection.intercept, axis=1)
    np.testing.assert_allclose(risk.mean(axis=0), np.bincount(training.outcome.y) / len(risk), 1e-4)
    assert np.mean(risk.argmax(axis=1) == training.outcome.y) > 0.5


def test_cause_specific_selection_has_no_own_fit():
    cohort, method = make_cohort("competing_risks"), {"name": "lasso", "hazard": "cause_specific"}
    assert run_selection(cohort, "lasso").outer.coef["x0"] > 0
    assert run_selection(cohort, method).outer.coef is None
    assert not has_own_model(ComponentConfig.model_validate(method))


@pytest.mark.parametrize("task_name", ALL_TASK_NAMES)
def test_no_candidates_gives_empty_selection(task_name):
    cohort = make_cohort(task_name)
    constant = replace(cohort.main, predictors=pd.DataFrame({"x": np.ones(200)}))
    selection = run_selection(replace(cohort, main=constant), "lasso").outer
    assert (selection.variables, selection.coef) == ((), {})
    assert run_selection(replace(cohort, keep=()), {"name": "lasso", "lam": 9}).outer.coef == {}


def test_non_convergence_reaches_the_selection():
    selection = run_selection(make_cohort(), {"name": "lasso", "lam": 0.01, "tol": 1e-300}).outer
    assert not selection.converged


def test_failure_names_the_method_the_split_and_the_cause(monkeypatch):
    monkeypatch.setattr(Lasso, "_terms", lambda *_: 1 / 0)
    with pytest.raises(RuntimeError, match=r"'mine' failed on split 1: ZeroDivisionError"):
        run_selection(make_cohort(), {"name": "lasso", "label": "mine"})


def measure_sources(cohort, rows, names=None):
    encoder = Encoder.fit(cohort.main.take(rows).predictors, PreprocessConfig())
    sources, notes = measure_variability(cohort, rows, encoder, 7, names)
    return pd.DataFrame({source.name: source.values for source in sources}, encoder.names), notes


def test_sources_use_training_and_non_study_patients():
    cohort = make_cohort()
    retest = cohort.variability[1]
    repeats = retest.repeats.rename(index={"p39": "volunteer"})
    retest = replace(retest, repeats=repeats, outside=frozenset({"volunteer"}))
    cohort = replace(cohort, variability=(retest, cohort.variability[2]))
    scores, notes = measure_sources(cohort, np.arange(20, 200))
    expected = 1 - compute_icc(repeats[40:].to_numpy().reshape(20, 2, 6))
    np.testing.assert_allclose(scores["retest"], np.append(expected.clip(0, 1), np.full(8, 0.15)))
    assert scores["table"][lambda u: u != 0.25].to_dict() == {"x0": 0.1, "x7": 0.4}
    assert "does not cover 7 variables" in notes[0]
    assert list(measure_sources(cohort, np.arange(200), ["table"])[0]) == ["table"]


def test_source_that_the_training_rows_cannot_measure_is_noted():
    cohort = make_cohort()
    rows = 40 + np.flatnonzero(cohort.main.site[40:] == "a")
    scores, notes = measure_sources(cohort, rows, ["site", "retest"])
    assert not scores.to_numpy().any()
    assert ["had no effect" in note for note in notes] == [True, True]


@pytest.mark.parametrize("options", [{}, {"form": "weighted"}])
def test_uncovered_copy_is_not_favoured_over_stable_variable(options):
    cohort = make_cohort()
    X = cohort.main.predictors.assign(copy=cohort.main.predictors["x0"])
    source = VariabilitySource("table", "icc", pd.Series({"x0": 0.05, "x1": 0.02, "x7": 0.6}))
    cohort = replace(cohort, main=replace(cohort.main, predictors=X), variability=(source,))
    method = {"name": "varfs", "screen": True, "n_features": 4} | options
    assert set(run_selection(cohort, method).outer.variables) == {"x0", "x1", "x2", "stage"}


def test_fixed_selects_included_variables_and_notes_constant_ones():
    cohort = make_cohort()
    cohort.main.predictors["x3"] = 1.0
    selection = run_selection(cohort, {"name": "fixed", "include": ["x9", "x3", "x4"]}).outer
    assert selection.variables == ("x9", "x4", "stage")
    assert "'x3'" in selection.notes[0]


def test_fixed_refuses_unknown_variable_before_any_fit(monkeypatch):
    monkeypatch.delattr(Selector, "fit")
    with pytest.raises(InputError, match=r"method 'fixed': 'include' names 'stgae'.*'stage'"):
        run_selection(make_cohort(), {"name": "fixed", "include": ["x0", "stgae"]})

"""Plug-in models: scikit-learn and scikit-survival estimators that a config names by ``class``."""

import numpy as np
import pytest
from models.model_cases import finalise_pipeline, make_study, run_training, simulate_patients
from models.test_fits import encode_holdout, predict_holdout
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import BayesianRidge
from sklearn.naive_bayes import GaussianNB

from selectbench.config.study import ComponentConfig, TrainingConfig
from selectbench.errors import InputError
from selectbench.models.registry import check_training, describe_model
from selectbench.records import DatasetMetadata
from selectbench.tasks import BINARY, TASKS

SURVIVAL_COX = "sksurv.linear_model.CoxPHSurvivalAnalysis"


def make_config(plugin, **options):
    return {"name": "mine", "class": plugin, **options}


@pytest.mark.parametrize("task_name", ["binary", "multiclass"])
def test_classifier_gives_its_own_probabilities(task_name, tmp_path):
    study = make_study(simulate_patients(task_name))
    X, y, X_test = encode_holdout(*study)
    expected = GaussianNB(var_smoothing=0.5).fit(X, y).predict_proba(X_test)
    model = make_config("sklearn.naive_bayes.GaussianNB", var_smoothing=0.5)
    actual = predict_holdout(*study, model, tmp_path).risk
    assert actual == pytest.approx(expected[:, 1] if task_name == "binary" else expected)


def test_regressor_gives_its_own_values(tmp_path):
    study = make_study(simulate_patients("continuous"))
    X, y, X_test = encode_holdout(*study)
    actual = predict_holdout(*study, make_config(BayesianRidge), tmp_path).risk
    assert actual == pytest.approx(BayesianRidge().fit(X, y).predict(X_test))


def test_survival_model_gives_its_own_curves(tmp_path):
    study = make_study(simulate_patients("survival"))
    actual = predict_holdout(*study, make_config(SURVIVAL_COX), tmp_path)
    expected = predict_holdout(*study, {"name": "cox", "ridge": 0}, tmp_path)
    assert actual.risk == pytest.approx(expected.risk, abs=1e-6)
    assert actual.survival == pytest.approx(expected.survival, abs=1e-6)


@pytest.mark.parametrize(
    ("task_name", "plugin"),
    [
        ("binary", "sklearn.svm.LinearSVC"),
        ("multiclass", "sklearn.linear_model.RidgeClassifier"),
        ("survival", "sksurv.svm.FastSurvivalSVM"),
        ("competing_risks", SURVIVAL_COX),
    ],
)
def test_linear_scores_are_converted_to_risks_near_the_default_model(task_name, plugin, tmp_path):
    study = make_study(simulate_patients(task_name))
    fits = run_training(*study, [make_config(plugin), TASKS[task_name].default_model], tmp_path)
    actual, expected = (
        list(fit.predictions[0].prediction.to_columns().values())[
            0 if task_name == "binary" else -1
        ]
        for fit in fits
    )
    assert np.abs(actual - expected).mean() < 0.03
    assert "out-of-fold scores" in fits[0].notes[0]


def test_estimator_object_is_seeded_and_left_unfitted(tmp_path):
    study, estimator = make_study(simulate_patients("binary")), ExtraTreesClassifier(3)
    first, second = (
        predict_holdout(*study, make_config(estimator), tmp_path, inner=True).risk for _ in range(2)
    )
    np.testing.assert_equal(first, second)
    assert len(np.unique(first)) == 4
    assert vars(estimator) == vars(ExtraTreesClassifier(3)) | {"estimator": estimator.estimator}


def test_convergence_warning_is_recorded(tmp_path):
    model = make_config("sklearn.linear_model.LogisticRegression", max_iter=1)
    with pytest.warns(ConvergenceWarning):
        (fit,) = run_training(*make_study(simulate_patients("binary")), [model], tmp_path)
    assert (fit.converged, fit.notes) == (False, ("The plug-in raised a ConvergenceWarning.",))


def test_plugin_is_never_saved(tmp_path):
    final = finalise_pipeline(
        make_study(simulate_patients("binary")), make_config(GaussianNB), tmp_path
    )
    with pytest.raises(TypeError, match="'mine' is a plug-in, which cannot be saved"):
        final.save(tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("task_name", "model", "message"),
    [
        ("binary", make_config("sklearn.svm.SVR"), "needs a classifier, and .*SVR is a regressor"),
        ("survival", make_config("sklearn.svm.SVC"), "needs a survival model"),
        ("continuous", make_config(SURVIVAL_COX), "needs a regressor"),
        ("binary", make_config("sklearn.decomposition.PCA"), "not a scikit-learn estimator with"),
        ("binary", make_config("sklearn.svm.SVC", kernal="rbf"), "Did you mean 'kernel'"),
        ("binary", make_config("sklearn.svm.SVC", C=-1), "'mine': .*cannot be built"),
        ("binary", make_config("sklearn.svm.SVC"), "no model to recommend.*'logistic'"),
    ],
)
def test_check_rejects_invalid_plugin(task_name, model, message):
    with pytest.raises(InputError, match=message):
        check_training(TrainingConfig(models=[model]), DatasetMetadata(task_name, 100, 5))


def test_description_does_not_import_the_plugin():
    config = ComponentConfig.model_validate(make_config("absent.Model", depth=2))
    description = describe_model(config, BINARY)
    assert (description.name, description.options) == ("the plug-in absent.Model", (("depth", 2),))

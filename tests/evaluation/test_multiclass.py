"""Multiclass metrics and tables against scikit-learn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from evaluation.studies import CLASS_LABELS, METHODS, make_patients, make_study, tabulate_study
from sklearn import metrics

from selectbench.evaluation.scorer import HeldOutPredictions
from selectbench.evaluation.scorer_registry import make_scorer
from selectbench.tasks import MulticlassOutcome, MulticlassPrediction

GOOD_METHOD = {"good": METHODS["good"]}


def make_held_out(y, probabilities, labels=("a", "b", "c", "d")):
    prediction = MulticlassPrediction(probabilities, labels)
    return HeldOutPredictions(MulticlassOutcome(y, labels), prediction, np.arange(len(y)))


@pytest.mark.parametrize("vote_count", [0, 4, 100_000], ids=["constant", "ties", "no ties"])
def test_weighted_metrics_match_scikit_learn(vote_count):
    rng = np.random.default_rng(vote_count)
    truth = rng.dirichlet(np.arange(1, 5), 150)
    y = rng.multinomial(1, truth).argmax(axis=1)
    probabilities = np.tile([0.1, 0.2, 0.3, 0.4], (len(y), 1))
    if vote_count:
        probabilities = rng.multinomial(vote_count, truth) / vote_count
    weights = np.c_[np.ones(len(y)), rng.poisson(size=len(y))]
    actual = make_scorer(make_held_out(y, probabilities)).compute_metrics(weights)
    for index, counts in enumerate(weights.T.astype(int)):
        observed, scores = y.repeat(counts), probabilities.repeat(counts, axis=0)
        predicted = scores.argmax(axis=1)
        expected = {
            "auc": metrics.roc_auc_score(observed, scores, multi_class="ovr"),
            "accuracy": metrics.accuracy_score(observed, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(observed, predicted),
            "f1": metrics.f1_score(observed, predicted, average="macro"),
            "mcc": metrics.matthews_corrcoef(observed, predicted),
            "log_loss": metrics.log_loss(observed, scores),
            "brier": metrics.brier_score_loss(observed, scores),
        }
        assert {name: actual[name][index] for name in actual} == pytest.approx(expected, abs=1e-10)


def test_mismatched_class_labels_raise():
    held_out = make_held_out(np.arange(4), np.eye(4))
    with pytest.raises(ValueError, match=r"must equal outcome\.labels"):
        make_scorer(replace(held_out, prediction=MulticlassPrediction(np.eye(4), tuple("dcba"))))


def test_class_tables_follow_from_predictions():
    cohort, plan = make_study("multiclass")
    tables = tabulate_study(cohort, plan, GOOD_METHOD, bootstrap=20)
    labels = pd.Series(np.array(CLASS_LABELS)[cohort.main.outcome.y], cohort.main.ids)
    predictions = tables["predictions"].assign(observed=lambda rows: rows["id"].map(labels))
    expected = metrics.confusion_matrix(predictions["observed"], predictions["prediction"])
    confusion = tables["confusion"].set_index(["observed_class", "predicted_class"])["count"]
    np.testing.assert_array_equal(confusion.unstack(), expected)
    for row in tables["class_performance"].itertuples():
        column = f"probability_{row.class_label}"
        aucs = [
            metrics.roc_auc_score(rows["observed"] == row.class_label, rows[column])
            for _, rows in predictions.groupby("split")
        ]
        assert (row.estimate, row.n) == pytest.approx(
            (np.mean(aucs), sum(labels == row.class_label))
        )
        curve = tables["class_roc"].query("class_label == @row.class_label")
        assert np.trapezoid(curve["tpr"], curve["fpr"]) == pytest.approx(row.estimate, abs=0.01)
        bins = tables["class_calibration"].query("class_label == @row.class_label")
        assert bins["observed"] @ bins["n"] == pytest.approx(row.n)
        assert bins["predicted"] @ bins["n"] == pytest.approx(predictions[column].sum())


def test_class_absent_from_external_cohort_has_reason():
    patients = make_patients("multiclass", 90, 1)
    external = patients.take(np.flatnonzero(patients.outcome.y != 1))
    study = make_study("multiclass", external={"york": external})
    tables = tabulate_study(*study, GOOD_METHOD, bootstrap=20)
    rows = tables["performance"].query("cohort == 'york'")
    undefined = rows[rows["estimate"].isna()]
    assert set(undefined["metric"]) == {"auc", "balanced_accuracy", "f1"}
    assert set(undefined["note"]) == {"no patient of class 'her2'"}
    classes = tables["class_performance"].query("cohort == 'york'")
    assert classes["estimate"].isna().tolist() == [False, True, False]

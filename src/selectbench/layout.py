"""The tables that every study has, and the metrics in them. docs/outputs.md explains each."""

from enum import StrEnum
from math import inf
from typing import Literal, NamedTuple

_COLUMNS = {
    "performance": "method model cohort metric estimate lower upper horizon note task",
    "split_performance": "method model split site metric estimate",
    "repeat_performance": "method model repeat metric estimate",
    "site_performance": "method model cohort site n metric estimate lower upper note",
    "subgroup_performance": "method model cohort variable level metric estimate lower upper n "
    "events note",
    "comparisons": "method reference model cohort metric difference lower upper test p p_holm note",
    "recommendation": "method model metric estimate size stability best tied recommended "
    "corrected lower upper signal note",
    "predictions": "method model cohort split id prediction",
    "selection": "method split variable rank score group",
    "final_selection": "method variable rank score group",
    "frequency": "method variable group frequency",
    "group_counts": "method split group selected",
    "stability": "method metric estimate over note",
    "redundancy": "method metric estimate note",
    "recovery": "method metric estimate se lower upper",
    "fits": "method model split size converged kkt note",
    "tuning": "method model split setting value",
    "splits": "split repeat site train test train_events test_events",
    "roc": "method model cohort fpr tpr",
    "calibration": "method model cohort predicted observed lower upper n",
    "decision": "method model cohort threshold net_benefit treat_all",
    "errors": "model cohort error methods count",
    "brier": "method model cohort time brier reference_brier",
    "kaplan_meier": "method model cohort risk_group time survival lower upper at_risk",
    "logrank": "method model cohort statistic df p note",
    "cumulative_incidence": "method model cohort risk_group time incidence lower upper at_risk",
    "gray_test": "method model cohort statistic df p note",
    "confusion": "method model cohort observed_class predicted_class count",
    "class_performance": "method model cohort class_label n metric estimate lower upper note",
    "class_roc": "method model cohort class_label fpr tpr",
    "class_calibration": "method model cohort class_label predicted observed lower upper n",
}

TABLES = {name: columns.split() for name, columns in _COLUMNS.items()}
"""The columns of each table. A table that does not apply to a study is empty."""


class Metric(NamedTuple):
    """The properties of one performance metric. ``Task.metrics`` lists those of each task.

    Attributes
    ----------
    label, sentence_label : its name as a title, and inside a sentence.
    better : 1 if higher is better, -1 if lower is, and 0 if a value in between is optimal.
    lower_bound, upper_bound : its range, to which intervals are clipped.
    is_at_horizon : whether it depends on the horizon, in a task with ``uses_horizon``.
    is_compared : whether the ``comparisons`` table tests its differences between methods.
    is_on_outcome_scale : whether it has the outcome's unit.
    """

    label: str
    sentence_label: str
    better: Literal[-1, 0, 1] = 1
    lower_bound: float = 0.0
    upper_bound: float = 1.0
    is_at_horizon: bool = False
    is_compared: bool = True
    is_on_outcome_scale: bool = False


METRICS = {
    "auc": Metric("AUC", "AUC"),
    "average_precision": Metric("Average precision", "average precision"),
    "accuracy": Metric("Accuracy", "accuracy"),
    "balanced_accuracy": Metric("Balanced accuracy", "balanced accuracy"),
    "f1": Metric("F1", "F1"),
    "mcc": Metric("MCC", "MCC", lower_bound=-1),
    "sensitivity": Metric("Sensitivity", "sensitivity", is_compared=False),
    "specificity": Metric("Specificity", "specificity", is_compared=False),
    "c_index": Metric("C-index", "C-index"),
    "pooled_auc": Metric("AUC, sites pooled", "AUC with sites pooled", is_compared=False),
    "pooled_c_index": Metric(
        "C-index, sites pooled", "C-index with sites pooled", is_compared=False
    ),
    "uno_c": Metric("Uno's C", "Uno's C", is_at_horizon=True),
    "td_auc": Metric("Time-dependent AUC", "time-dependent AUC", is_at_horizon=True),
    "log_loss": Metric("Log loss", "log loss", better=-1, upper_bound=inf),
    # The multiclass score is a sum over classes, so it can exceed 1.
    "brier": Metric("Brier score", "Brier score", better=-1, upper_bound=2, is_at_horizon=True),
    "ibs": Metric(
        "Integrated Brier score", "integrated Brier score", better=-1, is_at_horizon=True
    ),
    "calibration_slope": Metric(
        "Calibration slope",
        "calibration slope",
        better=0,
        lower_bound=-inf,
        upper_bound=inf,
        is_compared=False,
    ),
    "calibration_intercept": Metric(
        "Calibration intercept",
        "calibration intercept",
        better=0,
        lower_bound=-inf,
        upper_bound=inf,
        is_compared=False,
    ),
    "net_benefit": Metric("Net benefit", "net benefit", lower_bound=-inf, is_compared=False),
    "rmse": Metric("RMSE", "RMSE", better=-1, upper_bound=inf, is_on_outcome_scale=True),
    "r2": Metric("R²", "R²", lower_bound=-inf),
}

POOLED_METRICS = {"auc": "pooled_auc", "c_index": "pooled_c_index"}
"""For each primary metric that can compare patients within sites, its name across sites."""


class ResamplingUnit(StrEnum):
    """The values of ``stability.over``: what selections are compared across."""

    OUTER_SPLITS = "outer splits"
    INNER_FOLDS = "inner folds"


class MissingThreshold(StrEnum):
    """The values of ``shap_thresholds.note`` that say why a method has no SHAP curve."""

    NOT_SELECTED = "not selected"
    TOO_FEW_PATIENTS = "too few patients"

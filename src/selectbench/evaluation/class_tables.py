"""The tables of each class of a multiclass outcome against the rest."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from selectbench.evaluation.cohort_splits import CohortSplits
from selectbench.evaluation.curves import tabulate_calibration, tabulate_mean_curves
from selectbench.evaluation.estimates import estimate_primary_metric, make_estimate_row
from selectbench.evaluation.scorer import HeldOutPredictions
from selectbench.evaluation.scorer_registry import make_scorer
from selectbench.tasks import BinaryOutcome, BinaryPrediction


def tabulate_classes(
    data: CohortSplits, pooled: HeldOutPredictions, z: float
) -> dict[str, pd.DataFrame]:
    """Return the tables by name; none if the outcome has no ``class_labels``.

    ``pooled`` has each held-out row once, and calibration limits are at ``z`` standard errors.
    """
    parts = defaultdict(list)
    for index, label in enumerate(pooled.outcome.class_labels):
        scorers = [make_scorer(_binarise_class(held_out, index)) for held_out in data.held_out]
        estimate = estimate_primary_metric(scorers, data.bootstrap_plan)
        if estimate.undefined_reasons:
            reason = f"no pair of a patient of class {label!r} and one of another class"
            estimate = replace(estimate, undefined_reasons=(reason,))
        class_rows = pooled.patient_index[pooled.outcome.strata == index]
        row = {"n": len(np.unique(data.patients.ids[class_rows])), **make_estimate_row(estimate)}
        curves = tabulate_mean_curves(scorer.compute_curves(scorer.outcome) for scorer in scorers)
        tables = {
            "class_performance": pd.DataFrame([row]),
            "class_roc": curves["roc"],
            "class_calibration": tabulate_calibration(_binarise_class(pooled, index), z),
        }
        for name, table in tables.items():
            parts[name].append(table.assign(class_label=label))
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def _binarise_class(held_out: HeldOutPredictions, class_index: int) -> HeldOutPredictions:
    return replace(
        held_out,
        outcome=BinaryOutcome((held_out.outcome.strata == class_index).astype(float)),
        prediction=BinaryPrediction(held_out.prediction.risk[:, class_index]),
    )

"""The evaluate stage's output, which the tabulate stage reads."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from selectbench.arrays import Floats, Ints
from selectbench.evaluation.estimates import Estimate


@dataclass(frozen=True, eq=False)
class PipelineEvaluation:
    """One pipeline's results on one cohort.

    Attributes
    ----------
    estimates : by metric.
    delong_terms : the primary metric's ``aggregate_delong_terms``.
    predictions : the row indices and their ``Scorer.prediction_columns``, by split name.
    rows : the sorted, unique indices of the predicted rows.
    levels : for each of ``rows``, its predicted class or risk group in the first split that held
        it out, in [0, ``level_count``).
    """

    estimates: dict[str, Estimate]
    delong_terms: Floats | None
    predictions: dict[str, tuple[Ints, dict[str, NDArray[Any]]]]
    rows: Ints
    levels: NDArray[np.int16]
    level_count: int


@dataclass(frozen=True, eq=False)
class MethodEvaluation:
    """One method's results over all its splits and models.

    Attributes
    ----------
    tables : its rows of the tables that depend on no other method, without the ``method`` column.
    pipelines : by model and cohort.
    ranking_estimates : by model, the primary metric on the rows that the recommendation may use.
    size, stability : the mean number of variables, and Nogueira's index.
    """

    tables: dict[str, pd.DataFrame]
    pipelines: dict[tuple[str, str], PipelineEvaluation]
    ranking_estimates: dict[str, Estimate]
    size: float
    stability: float


class PipelineKey(NamedTuple):
    """The key columns of a pipeline's rows in a result table."""

    method: str
    model: str
    cohort: str


type EvaluationsByMethod = Mapping[str, MethodEvaluation]


def iter_pipelines(
    evaluations: EvaluationsByMethod,
) -> Iterator[tuple[PipelineKey, PipelineEvaluation]]:
    for method, evaluation in evaluations.items():
        for (model, cohort_name), pipeline in evaluation.pipelines.items():
            yield PipelineKey(method, model, cohort_name), pipeline


def group_by_model_and_cohort(
    evaluations: EvaluationsByMethod,
) -> dict[tuple[str, str], dict[str, PipelineEvaluation]]:
    """Return the pipelines by model and cohort, and then by method."""
    groups: dict[tuple[str, str], dict[str, PipelineEvaluation]] = {}
    for key, pipeline in iter_pipelines(evaluations):
        groups.setdefault((key.model, key.cohort), {})[key.method] = pipeline
    return groups

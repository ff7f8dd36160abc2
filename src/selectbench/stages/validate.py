"""The validate stage: score a saved model on patients from outside its study."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from selectbench.arrays import Floats
from selectbench.cohort.model import Patients
from selectbench.errors import InputError
from selectbench.evaluation.bootstrap import Z_95, BootstrapPlan
from selectbench.evaluation.class_tables import tabulate_classes
from selectbench.evaluation.cohort_splits import CohortSplits
from selectbench.evaluation.curves import tabulate_calibration, tabulate_mean_curves
from selectbench.evaluation.estimates import estimate_metrics, make_estimate_row
from selectbench.evaluation.scorer import HeldOutPredictions
from selectbench.evaluation.scorer_registry import make_scorer
from selectbench.figures.figure_data import FigureData
from selectbench.figures.registry import FIGURE_SPECS
from selectbench.figures.render import FigureJob, render_figures
from selectbench.layout import METRICS
from selectbench.models.archive import FILE_NAME, save_model
from selectbench.models.saved import SavedModel
from selectbench.publication.published_model import PublishedModel
from selectbench.publication.recalibration import Recalibration, recalibrate_model
from selectbench.publication.validation_cohort import ValidationCohort
from selectbench.report.embedded_figures import read_figures
from selectbench.report.validation_page import render_validation_page
from selectbench.store import StrPath, write_atomically
from selectbench.tables import stack_table, write_tables
from selectbench.tasks import Prediction

_COHORT_NAME = "validation"
_FIGURE_NAMES = ("calibration", "class_calibration", "roc", "decision_curves")


@dataclass(frozen=True, eq=False)
class Validation:
    """The performance of ``model`` on ``cohort``. ``tables`` have the columns of a study's."""

    model: SavedModel
    cohort: ValidationCohort
    tables: dict[str, pd.DataFrame]
    resample_count: int
    recalibration: Recalibration | None

    def save(self, output_directory: StrPath) -> None:
        """Create ``output_directory``, with the report, tables, figures and any new model."""
        check_output_directory(output_directory)
        with write_atomically(output_directory) as root:
            write_tables(root / "tables", self.tables)
            (root / "figures").mkdir()
            render_figures(list(self._iter_figure_jobs()), root / "figures")
            if self.recalibration is not None:
                save_model(self.recalibration.model, root / "model" / FILE_NAME)
                PublishedModel(self.recalibration.model).save(root / "model")
            figures = read_figures(root / "figures")
            page = render_validation_page(
                self.model,
                self.cohort,
                self.tables,
                figures,
                self.recalibration,
                self.resample_count,
            )
            (root / "report.html").write_bytes(page.encode())

    def _iter_figure_jobs(self) -> Iterator[FigureJob]:
        data, specs = FigureData(self.tables), {spec.file_name: spec for spec in FIGURE_SPECS}
        for spec in (specs[name] for name in _FIGURE_NAMES):
            if self.model.pipeline.task in spec.tasks:
                plot = partial(spec.plot, data, *([_COHORT_NAME] if spec.is_per_cohort else []))
                yield FigureJob(spec.file_name, spec.title, spec.category, plot)


def check_output_directory(path: StrPath) -> None:
    """Raise ``InputError`` if ``path`` exists, so that no model or report is ever overwritten."""
    if Path(path).exists(follow_symlinks=False):
        raise InputError(f"{path} exists already. Name a new directory with --output.")


def validate_model(
    model: SavedModel,
    cohort: ValidationCohort,
    horizon: float | None = None,
    resample_count: int = 1000,
    seed: int = 1,
    recalibrate: Literal["intercept", "slope"] | None = None,
) -> Validation:
    """Score ``model`` as the evaluate stage scores an external cohort.

    Parameters
    ----------
    horizon : the time of the metrics and of calibration. The default is the model's.
    recalibrate : what a new model estimates again. ``slope`` includes the intercept.
    """
    patients, pipeline = cohort.patients, model.pipeline
    times = _make_curve_times(model, cohort, horizon)
    with threadpool_limits(1):
        prediction = pipeline.predict(pipeline.preprocessor.transform(patients.predictors), times)
        tables = _tabulate_results(patients, prediction, BootstrapPlan(resample_count, seed))
        recalibration = None
        if recalibrate is not None:
            recalibration = recalibrate_model(model, patients, times, recalibrate == "slope")
    key = {"method": model.method_label, "model": model.model_label, "cohort": _COHORT_NAME}
    tables = {name: stack_table(name, [table.assign(**key)]) for name, table in tables.items()}
    return Validation(model, cohort, tables, resample_count, recalibration)


def _make_curve_times(
    model: SavedModel, cohort: ValidationCohort, horizon: float | None
) -> Floats | None:
    outcome = cohort.patients.outcome
    if model.horizon is None or model.follow_up is None:
        if horizon is not None:
            raise InputError(
                f"--horizon is for survival models, and this one is {outcome.task.name}."
            )
        return None
    horizon = model.horizon if horizon is None else horizon
    if not 0 < horizon <= model.follow_up:
        raise InputError(
            f"--horizon must be in the model's follow-up, (0, {model.follow_up:g}], got {horizon:g}"
        )
    try:
        return outcome.make_curve_times(horizon)
    except InputError as error:
        raise InputError(
            f"{cohort.source}: {error} Check that its times are in the model's unit "
            f"({model.outcome_description}), or give an earlier --horizon."
        ) from None


def _tabulate_results(
    patients: Patients, prediction: Prediction, plan: BootstrapPlan
) -> dict[str, pd.DataFrame]:
    held_out = HeldOutPredictions(patients.outcome, prediction, pd.factorize(patients.ids)[0])
    scorer = make_scorer(held_out)
    rows = [
        make_estimate_row(estimate)
        | {"horizon": prediction.horizon if METRICS[metric].is_at_horizon else np.nan}
        for metric, estimate in estimate_metrics([scorer], plan).items()
    ]
    curves = tabulate_mean_curves([scorer.compute_curves(patients.outcome)])
    # The reference of the Brier curve is the training rows' estimate, which a saved model lacks.
    curves.pop("brier", None)
    row_indices = [np.arange(len(patients))]
    data = CohortSplits(_COHORT_NAME, patients, (), row_indices, [held_out], plan, False, None)
    pooled = data.concatenate([0])
    return {
        "performance": pd.DataFrame(rows).assign(task=scorer.task.name),
        "calibration": tabulate_calibration(pooled, Z_95),
        **curves,
        **tabulate_classes(data, pooled, Z_95),
    }

"""The specs of a study's figures, in report order."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from selectbench.figures import (
    calibration_plots,
    chord,
    class_plots,
    curve_plots,
    interval_plots,
    optimisation,
    projection_plots,
    selection_plots,
    shap_plots,
    survival_plots,
    tradeoff,
    upset,
    variability_plots,
)
from selectbench.figures.canvas import CaptionedFigure
from selectbench.figures.figure_data import FigureData
from selectbench.figures.render import FigureJob
from selectbench.records import TEST_COHORT
from selectbench.tasks import BINARY, COMPETING_RISKS, CONTINUOUS, MULTICLASS, SURVIVAL, TASKS, Task


@dataclass(frozen=True)
class FigureSpec:
    """The declaration of one figure.

    Attributes
    ----------
    file_name : without an extension. It is public: docs/figures.md lists it.
    plot : takes a ``FigureData``, and returns None if the tables have no data for the figure.
    tasks : the tasks that the figure supports.
    is_per_cohort : whether ``plot`` is called again with each external ``cohort``.
    """

    file_name: str
    title: str
    category: str
    plot: Callable[..., CaptionedFigure | None]
    tasks: tuple[Task, ...]
    is_per_cohort: bool = False

    def make_jobs(self, data: FigureData) -> list[FigureJob]:
        """Return the figure's job, and one more per external cohort if ``is_per_cohort``."""
        jobs = [FigureJob(self.file_name, self.title, self.category, partial(self.plot, data))]
        if self.is_per_cohort:
            external_cohorts = [cohort for cohort in data.cohorts if cohort != TEST_COHORT]
            # File names use an index, because a cohort's name may not be a valid file name.
            for index, cohort in enumerate(external_cohorts, start=1):
                file_name, title = f"{self.file_name}_external_{index}", f"{self.title}: {cohort}"
                plot = partial(self.plot, data, cohort=cohort)
                jobs.append(FigureJob(file_name, title, self.category, plot))
        return jobs


_PERFORMANCE = "Performance"
_SELECTION = "Selection"
_VARIABILITY = "Variability"
_OPTIMISATION = "Penalties and optimisation"
_ALL_TASKS = tuple(TASKS.values())
_TIME_TO_EVENT_TASKS = (SURVIVAL, COMPETING_RISKS)

FIGURE_SPECS = (
    FigureSpec(
        "performance",
        "Performance of each method",
        _PERFORMANCE,
        interval_plots.plot_performance,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "differences",
        "Paired differences between methods",
        _PERFORMANCE,
        interval_plots.plot_differences,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "size_and_stability",
        "Performance against size and stability",
        _PERFORMANCE,
        tradeoff.plot_size_and_stability,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "projection_path",
        "Performance against the number of variables",
        _PERFORMANCE,
        projection_plots.plot_projection_path,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "sites",
        "Performance by site",
        _PERFORMANCE,
        interval_plots.plot_site_performance,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "roc",
        "ROC curves",
        _PERFORMANCE,
        curve_plots.plot_roc,
        tasks=(BINARY, MULTICLASS, *_TIME_TO_EVENT_TASKS),
    ),
    FigureSpec(
        "class_roc",
        "ROC curves by class",
        _PERFORMANCE,
        class_plots.plot_class_roc,
        tasks=(MULTICLASS,),
        is_per_cohort=True,
    ),
    FigureSpec(
        "confusion",
        "Confusion matrix",
        _PERFORMANCE,
        class_plots.plot_confusion,
        tasks=(MULTICLASS,),
        is_per_cohort=True,
    ),
    FigureSpec(
        "class_calibration",
        "Calibration by class",
        _PERFORMANCE,
        class_plots.plot_class_calibration,
        tasks=(MULTICLASS,),
        is_per_cohort=True,
    ),
    FigureSpec(
        "calibration",
        "Calibration",
        _PERFORMANCE,
        calibration_plots.plot_calibration,
        tasks=(BINARY, *_TIME_TO_EVENT_TASKS, CONTINUOUS),
        is_per_cohort=True,
    ),
    FigureSpec(
        "decision_curves",
        "Decision curves",
        _PERFORMANCE,
        curve_plots.plot_decision_curves,
        tasks=(BINARY, *_TIME_TO_EVENT_TASKS),
    ),
    FigureSpec(
        "kaplan_meier",
        "Survival by risk group",
        _PERFORMANCE,
        survival_plots.plot_kaplan_meier,
        tasks=(SURVIVAL,),
        is_per_cohort=True,
    ),
    FigureSpec(
        "cumulative_incidence",
        "Cumulative incidence by risk group",
        _PERFORMANCE,
        survival_plots.plot_incidence,
        tasks=(COMPETING_RISKS,),
        is_per_cohort=True,
    ),
    FigureSpec(
        "integrated_brier",
        "Integrated Brier score by split",
        _PERFORMANCE,
        survival_plots.plot_integrated_brier,
        tasks=_TIME_TO_EVENT_TASKS,
    ),
    FigureSpec(
        "brier_over_time",
        "Brier score over time",
        _PERFORMANCE,
        curve_plots.plot_brier_over_time,
        tasks=_TIME_TO_EVENT_TASKS,
    ),
    FigureSpec(
        "errors",
        "Errors that methods share",
        _PERFORMANCE,
        upset.plot_shared_errors,
        tasks=(BINARY,),
        is_per_cohort=True,
    ),
    FigureSpec(
        "recovery",
        "Recovery of the true variables",
        _SELECTION,
        interval_plots.plot_recovery,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "selection_frequency",
        "Selection frequency",
        _SELECTION,
        selection_plots.plot_selection_frequency,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "top_variables",
        "Most often selected variables",
        _SELECTION,
        selection_plots.plot_top_variables,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "group_counts",
        "Variables selected from each group",
        _SELECTION,
        selection_plots.plot_group_counts,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "shared_variables",
        "Top variables that methods share",
        _SELECTION,
        chord.plot_shared_variables,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "shap_effect",
        "SHAP main effect and threshold",
        _SELECTION,
        shap_plots.plot_shap_effect,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "variability",
        "Variability against discriminability",
        _VARIABILITY,
        variability_plots.plot_variability,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "parallel_coordinates",
        "Profiles of the top variables",
        _VARIABILITY,
        variability_plots.plot_parallel_coordinates,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "coefficient_paths",
        "Coefficient paths of Exclusive Lasso and the lasso",
        _OPTIMISATION,
        optimisation.plot_coefficient_paths,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "varfs_grid",
        "Sensitivity of VaRFS to its penalties",
        _OPTIMISATION,
        optimisation.plot_varfs_grid,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "convergence",
        "Plain against accelerated convergence",
        _OPTIMISATION,
        optimisation.plot_convergence,
        tasks=_ALL_TASKS,
    ),
    FigureSpec(
        "convergence_rate",
        "Convergence rate against condition number",
        _OPTIMISATION,
        optimisation.plot_convergence_rate,
        tasks=_ALL_TASKS,
    ),
)


def list_figure_jobs(data: FigureData) -> list[FigureJob]:
    """Return the jobs of the figures that support ``data.task``.

    If ``data.task`` is None, as with filtered tables, every figure has a job.
    """
    specs = [spec for spec in FIGURE_SPECS if data.task is None or data.task in spec.tasks]
    return [job for spec in specs for job in spec.make_jobs(data)]

"""A whole study in memory. It calls the same stage functions as the workflow's rules."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from selectbench.cohort.model import Cohort
from selectbench.config.data import DataConfig
from selectbench.config.loading import validate_section
from selectbench.config.study import ComponentConfig, Study
from selectbench.datasets.loading import get_metadata, load_cohort
from selectbench.errors import InputError, suggest_name
from selectbench.models.final_model import FinalModel
from selectbench.models.saved import SavedModel
from selectbench.publication.published_model import EquationSection, PublishedModel
from selectbench.records import FitRecord, ResamplingPlan, Split, SplitSelection
from selectbench.report.description import Description
from selectbench.report.document import Report
from selectbench.report.embedded_figures import EmbeddedFigure, read_figures
from selectbench.resampling.splits import make_resampling_plan
from selectbench.stages.describe import describe_cohort
from selectbench.stages.diagnose import compute_diagnostics
from selectbench.stages.evaluate import evaluate_method
from selectbench.stages.finalise import finalise_model
from selectbench.stages.planning import check_variable_names, derive_study_seed, resolve_study
from selectbench.stages.report import build_report
from selectbench.stages.select import select_variables
from selectbench.stages.tabulate import tabulate_results
from selectbench.stages.train import train_models
from selectbench.store import StrPath
from selectbench.tables import normalise_table, write_tables


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    """The result of `run_study`. A notebook shows it as a summary of the report.

    Attributes
    ----------
    name : the study's name.
    tables : the result tables by name, as in ``results/<study>/tables``.
    diagnostics : the tables that only figures read, by name.
    """

    name: str
    tables: dict[str, pd.DataFrame]
    diagnostics: dict[str, pd.DataFrame]
    _study: Study
    _seed: int
    _description: Description
    _final_model: FinalModel
    _cores: int

    @property
    def model(self) -> SavedModel:
        """The recommended pipeline, refitted on all development rows."""
        assert self._final_model.saved is not None
        return self._final_model.saved

    @property
    def coefficients(self) -> pd.DataFrame:
        """The effects of a linear `model`, as in ``model/coefficients.tsv``."""
        return self._final_model.coefficients

    def save(self, directory: StrPath) -> None:
        """Write the tables, figures, report and model, as the workflow does for a study.

        Files with the same names are replaced, and other files in ``directory`` are kept.
        """
        from selectbench.stages.figures import draw

        root = Path(directory)
        # An interrupted save must not leave an earlier study's report beside these tables.
        (root / "report.html").unlink(missing_ok=True)
        write_tables(root / "tables", self.tables)
        write_tables(root / "diagnostics", self.diagnostics)
        self._final_model.save(root / "model")
        published = PublishedModel(self.model, self.coefficients)
        published.save(root / "model")
        (root / "figures").mkdir(exist_ok=True)
        is_simulated = self._description.load_report.simulated
        draw(
            self.tables | self.diagnostics,
            is_simulated,
            root / "figures",
            self._cores,
            published.list_figure_jobs(),
        )
        self._build_report(read_figures(root / "figures"), published.make_equation_section()).save(
            root
        )

    def _build_report(
        self, figures: Sequence[EmbeddedFigure] = (), equation: EquationSection | None = None
    ) -> Report:
        inputs = self._description, self.tables, self._final_model, figures, equation
        return build_report(self.name, self._study, self._seed, *inputs)

    def _repr_html_(self) -> str:
        return self._build_report().summary_html

    def __repr__(self) -> str:
        return f"<StudyResult {self.name!r}: {self._build_report().summary.headline}>"


def run_study(
    frame: pd.DataFrame | StrPath | list[Any] | None = None,
    *,
    name: str = "study",
    seed: int = 1,
    cores: int | Literal["all"] = 1,
    progress: bool = True,
    **keys: Any,
) -> StudyResult:
    """Select, train, evaluate and recommend, with the same tables as the workflow.

    Parameters
    ----------
    frame : a row per patient, with missing values and categoricals as they are. It takes the
        config's ``data.path``, so it can also be a file, or a list of tables to join. Omit it
        with ``builtin``, ``download`` or ``simulate``.
    name, seed : together they determine every random number.
    cores : the number of processes. Results do not depend on it.
    progress : whether to show a progress bar on standard error.
    **keys : the keys of a study and of its ``data``, such as ``outcome``, ``id`` and ``methods``.

    Raises
    ------
    InputError
        For an error in the keys or the data, before anything is fitted.

    Examples
    --------
    >>> result = run_study(frame, outcome="died", methods=["lasso", "grasp"])
    >>> result.tables["performance"]
    """
    process_count = (os.process_cpu_count() or 1) if cores == "all" else cores
    if not isinstance(process_count, int) or process_count < 1:
        raise InputError(f"cores must be a positive integer or 'all', got {cores!r}.")
    if not isinstance(seed, int):
        raise InputError(f"seed must be an int, got {seed!r}.")
    study = _parse_study(frame, keys)
    cohort = load_cohort(study.data, derive_study_seed(name, seed))
    return run_loaded_study(cohort, study, name, seed, process_count, progress)


def run_loaded_study(
    cohort: Cohort, study: Study, name: str, seed: int, process_count: int, progress: bool
) -> StudyResult:
    """Run every stage after loading. ``seed`` is the config's."""
    study_seed = derive_study_seed(name, seed)
    study = resolve_study(study, get_metadata(cohort))
    plan = make_resampling_plan(cohort, study.split, study.horizon, study_seed)
    check_variable_names(study, cohort)

    job_count = len(study.methods) * (len(plan.splits) + 1) + 2
    with (
        TemporaryDirectory() as cache_directory,
        Parallel(process_count, return_as="generator") as parallel,
        tqdm(desc=name, total=job_count, unit="job", leave=False, disable=not progress) as bar,
    ):

        def run_jobs(jobs: list[Callable[[], Any]]) -> list[Any]:
            results = []
            for result in parallel(map(delayed(_call_single_threaded), jobs)):
                results.append(result)
                bar.update()
            return results

        stages = _Stages(cohort, plan, study, study_seed, Path(cache_directory))
        tables, diagnostics, final_model = stages.run_all(run_jobs)
    description = describe_cohort(cohort)
    return StudyResult(
        name, tables, diagnostics, study, seed, description, final_model, process_count
    )


def _parse_study(frame: Any, keys: dict[str, Any]) -> Study:
    """Sort flat keywords into the study and its ``data`` section, and validate them."""
    valid_keys = [key for key in (*DataConfig.model_fields, *Study.model_fields) if key != "data"]
    for key in keys:
        if key not in valid_keys:
            raise InputError(f"run_study has no keyword {key!r}. {suggest_name(key, valid_keys)}")
    data = {key: value for key, value in keys.items() if key in DataConfig.model_fields}
    values = {key: value for key, value in keys.items() if key not in data}
    if frame is not None:
        if "path" in data:
            raise InputError("run_study takes the table as its first argument or as 'path'.")
        data["path"] = frame
    return validate_section(Study, values | {"data": data}, (), Path.cwd())


def _call_single_threaded[Result](job: Callable[[], Result]) -> Result:
    """Use one BLAS thread, as a workflow job does, so that sums round identically."""
    with threadpool_limits(1):
        return job()


@dataclass(frozen=True, eq=False)
class _Stages:
    """The stages after splitting, in the order of the workflow. ``seed`` is the study's."""

    cohort: Cohort
    plan: ResamplingPlan
    study: Study
    seed: int
    cache_directory: Path

    def run_all(
        self, run_jobs: Callable[[list[Callable[[], Any]]], list[Any]]
    ) -> tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame], FinalModel]:
        """Return the tables, the diagnostics and the final model."""
        cohort, plan, study, seed = self.cohort, self.plan, self.study, self.seed
        labels = [method.label for method in study.methods]
        pairs = [(method, split) for method in study.methods for split in plan.splits]
        selections: dict[str, list[SplitSelection]] = {label: [] for label in labels}
        fits: dict[str, list[FitRecord]] = {label: [] for label in labels}
        outputs = run_jobs([partial(self.select_and_train, *pair) for pair in pairs])
        for (method, _), (split_selections, split_fits) in zip(pairs, outputs, strict=True):
            selections[method.label] += split_selections
            fits[method.label] += split_fits

        settings = study.preprocess, study.bootstrap, seed, study.within_sites
        jobs: list[Callable[[], Any]] = [
            partial(evaluate_method, cohort, plan, selections[label], fits[label], *settings)
            for label in labels
        ]
        diagnostics, *evaluations = run_jobs(
            [partial(compute_diagnostics, cohort, plan, selections, study, seed), *jobs]
        )
        diagnostics = {name: normalise_table(table) for name, table in diagnostics.items()}
        evaluations_by_method = dict(zip(labels, evaluations, strict=True))
        tables = _call_single_threaded(
            partial(
                tabulate_results,
                cohort,
                plan,
                evaluations_by_method,
                diagnostics,
                study.recommend,
            )
        )
        tables = {name: normalise_table(table) for name, table in tables.items()}
        inputs = selections, tables["recommendation"], study.training, seed, self.cache_directory
        (final_model,) = run_jobs([partial(finalise_model, cohort, plan, *inputs)])
        return tables, diagnostics, final_model

    def select_and_train(
        self, method: ComponentConfig, split: Split
    ) -> tuple[list[SplitSelection], list[FitRecord]]:
        cohort, study, seed = self.cohort, self.study, self.seed
        selections = select_variables(
            cohort, [split], method, study.preprocess, study.needs_inner, seed, study.within_sites
        )
        cache = self.cache_directory
        return selections, train_models(cohort, self.plan, selections, study.training, seed, cache)

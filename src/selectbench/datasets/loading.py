"""The entry point for loading a study's cohort. pandas is imported only by ``load_cohort``."""

from dataclasses import replace
from typing import TYPE_CHECKING

from selectbench.cohort.task_inference import get_declared_task
from selectbench.config.data import DataConfig
from selectbench.datasets.registry import (
    RETEST_CREDIT,
    apply_defaults,
    get_dataset_spec,
    get_variability_configs,
)
from selectbench.records import DatasetMetadata

if TYPE_CHECKING:
    from selectbench.cohort.model import Cohort


def load_cohort(data: DataConfig, seed: int) -> Cohort:
    """Read, type and check a study's data. Raise ``InputError`` with the cause and the fix."""
    from selectbench.cohort.assembly import assemble_cohort
    from selectbench.datasets.raw_sources import load_raw_dataset

    spec, data = get_dataset_spec(data), apply_defaults(data)
    credits = [spec.credit] if spec else []
    if any(config and config.download for config in get_variability_configs(data).values()):
        credits.append(RETEST_CREDIT)
    cohort = assemble_cohort(load_raw_dataset(data, seed), data, seed, " ".join(credits).strip())
    if spec and spec.caution:
        cohort.load_report.cautions.append(spec.caution)
    return cohort


def get_metadata(cohort: Cohort) -> DatasetMetadata:
    main = cohort.main
    return DatasetMetadata(
        main.outcome.task.name,
        rows=len(main),
        variables=main.predictors.shape[1],
        sites=0 if main.site is None else len(set(main.site)),
        groups=bool(cohort.groups),
        keep=bool(cohort.keep),
        sources=tuple(source.name for source in cohort.variability),
        replicates=1 if cohort.truth is None else len(cohort.truth.variables),
    )


def get_declared_metadata(data: DataConfig) -> DatasetMetadata | None:
    """Return the metadata of a named or simulated cohort without loading it. Sizes are approximate.

    Return None if loading is required: for a user's tables, and if ``data`` changes a named
    cohort's sites or does not declare the task of its own outcome.
    """
    if (spec := get_dataset_spec(data)) is None:
        return None
    metadata = spec.metadata
    task = metadata.task if data.outcome is None else get_declared_task(data.outcome)
    filters_rows = data.where or any(not config.path for config in data.external.values())
    if task is None or data.site or (metadata.sites and filters_rows):
        return None
    return replace(
        metadata,
        task_name=task.name,
        rows=min(metadata.rows, data.sample.rows or metadata.rows),
        variables=min(metadata.variables, data.sample.columns or metadata.variables),
        groups=metadata.groups if data.groups is None else bool(data.groups),
        keep=bool(data.keep),
        sources=tuple(get_variability_configs(data)),
    )

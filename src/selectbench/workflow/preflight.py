"""A study checked against its data, with its defaults filled in and its splits cut into jobs."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel

from selectbench.config.study import Study
from selectbench.errors import InputError
from selectbench.libraries import NUMERICAL_LIBRARIES, READER_LIBRARIES, get_versions
from selectbench.records import DatasetMetadata
from selectbench.stages.planning import check_variable_names, derive_study_seed, resolve_study
from selectbench.store import hash_file, read_json, write_json
from selectbench.workflow.checked_cohorts import keep_checked_cohort
from selectbench.workflow.fingerprint import hash_source, hash_values

if TYPE_CHECKING:
    from selectbench.cohort.model import Cohort

# To amortise its start-up, a job takes splits until they total this many cells.
_BATCH_CELLS = 60_000_000
_BATCH_SPLITS = 128


class Plan(BaseModel, frozen=True):
    """What the rules need to know of a study.

    Attributes
    ----------
    seed : the study's own, derived from ``config_seed`` and ``name``.
    splits : the number of splits, the final one included.
    checksums : the SHA-256 of each of the user's files, by path.
    """

    name: str
    study: Study
    config_seed: int
    seed: int
    metadata: DatasetMetadata
    splits: int
    checksums: dict[str, str] = {}

    @property
    def cells(self) -> int:
        return self.metadata.rows * self.metadata.variables

    @property
    def batches(self) -> list[tuple[int, int]]:
        """Where each job's run of splits starts and stops."""
        splits_per_batch = _BATCH_CELLS * self.metadata.replicates // max(self.cells, 1)
        size = self.study.batch_size or min(max(splits_per_batch, 1), _BATCH_SPLITS)
        count = math.ceil(self.splits / size)
        return [(self.splits * k // count, self.splits * (k + 1) // count) for k in range(count)]

    @property
    def jobs(self) -> int:
        study_job_count = 8 if self.study.suite is None else 4
        return study_job_count + len(self.study.methods) * (2 * len(self.batches) + 1)


def plan_study(name: str, study: Study, seed: int, cohort: Cohort) -> Plan:
    """Check that a loaded cohort can be split as asked, and suits the methods and models."""
    from selectbench.datasets.loading import get_metadata
    from selectbench.resampling.splits import make_resampling_plan

    plan = _make_plan(name, study, seed, get_metadata(cohort))
    make_resampling_plan(cohort, plan.study.split, study.horizon, plan.seed)
    check_variable_names(study, cohort)
    return plan


def check_and_plan_study(
    name: str, study: Study, seed: int, cache_path: Path, config_key: str
) -> Plan:
    """Plan a study before any job starts. A user's files are read once for each version of them.

    The plan is saved with ``config_key``, by which `read_saved_plan` recognises it.
    """
    try:
        files = [*study.data.files(), *study.split.files()]
        checksums = {str(path): _hash_user_file(path) for path in files}
        code = hash_source("."), get_versions(*NUMERICAL_LIBRARIES, *READER_LIBRARIES)
        # The default split depends on whether the config has that key, which the dump omits.
        settings = study.model_dump_json(), sorted(study.model_fields_set)
        key = hash_values(name, settings, seed, checksums, code)
        saved = read_json(cache_path) or {}
        if saved.get("key") != key:
            plan = _load_and_plan(name, study, seed).model_copy(update={"checksums": checksums})
            saved = {"key": key, "plan": plan.model_dump(mode="json")}
    except InputError as error:
        raise InputError(f"study {name!r}: {error}") from error
    if saved.get("config_key") != config_key:
        write_json(cache_path, saved | {"config_key": config_key}, is_private=True)
    return Plan.model_validate(saved["plan"])


def read_saved_plan(cache_path: Path, config_key: str) -> Plan | None:
    """Return the plan that was last made from this config, without reading the user's files."""
    saved = read_json(cache_path) or {}
    return Plan.model_validate(saved["plan"]) if saved.get("config_key") == config_key else None


def _hash_user_file(path: Path) -> str:
    try:
        checksum, cause = hash_file(path), "No such file or directory"
    except OSError as error:
        checksum, cause = None, str(error.strerror)
    if checksum is None:
        raise InputError(f"cannot read {path}: {cause}. Paths are relative to the config file.")
    return checksum


def _load_and_plan(name: str, study: Study, seed: int) -> Plan:
    from selectbench.datasets.loading import get_declared_metadata, load_cohort

    # Given folds, and the default study's repeats, depend on which rows are left after loading.
    has_filters = study.data.where or study.data.external
    needs_rows = study.split.kind == "given" or (has_filters and not study.methods)
    if not needs_rows and (metadata := get_declared_metadata(study.data)) is not None:
        return _make_plan(name, study, seed, metadata)
    cohort = load_cohort(study.data, derive_study_seed(name, seed))
    plan = plan_study(name, study, seed, cohort)
    keep_checked_cohort(study.data.model_dump(mode="json"), plan.seed, cohort)
    return plan


def _make_plan(name: str, study: Study, seed: int, metadata: DatasetMetadata) -> Plan:
    from selectbench.resampling.splits import count_splits

    study = resolve_study(study, metadata)
    return Plan(
        name=name,
        study=study,
        config_seed=seed,
        seed=derive_study_seed(name, seed),
        metadata=metadata,
        splits=count_splits(study.split, metadata),
    )

"""Every use of Snakemake's private API. pyproject.toml limits its version for that reason.

The hooks act only on jobs whose rule has a ``provenance`` log and a ``code`` param, and leave a
user's rules alone. They are set on Snakemake's classes, because ``onstart`` does not run in a
module, and does under ``--touch``.
"""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr
from functools import cache, partial, partialmethod
from io import StringIO
from logging import Handler
from pathlib import Path
from typing import Any

import snakemake.cli
from snakemake.dag import DAG
from snakemake.exceptions import WorkflowError
from snakemake.io import _IOFile, directory, flag, is_flagged
from snakemake.logging import LoggerManager
from snakemake.scheduling.job_scheduler import JobScheduler
from snakemake.script import PythonScript
from snakemake.settings.types import DeploymentMethod

from selectbench.store import MANIFEST_NAME, clear_directory, read_manifest
from selectbench.workflow import cleanup, server
from selectbench.workflow.fingerprint import PACKAGE
from selectbench.workflow.provenance import JobSpec, hash_path
from selectbench.workflow.run_context import STATE_DIRECTORY, RunContext, exit_on_input_error

_SHARED_FLAG = "shared_directory"
_BOOKKEEPING_FILES = {MANIFEST_NAME, ".snakemake_timestamp"}

# Runs before each script. Most jobs are short, and collecting garbage while libraries load would
# add a third to them. Snakemake caps the threads of BLAS and OpenMP, but not numba's.
_PREAMBLE = """\
import gc, os; gc.set_threshold(50_000); os.environ["NUMBA_NUM_THREADS"] = str(snakemake.threads); \
sys.path += {import_directories!r}; snakemake.parent_pid = {parent_pid}
"""


class _State:
    """What the hooks know of this process. A module that is used twice has two contexts."""

    def __init__(self) -> None:
        self.context_by_rule: dict[str, RunContext] = {}
        self.import_directories = [str(PACKAGE.parent)]
        self.server_address: str | None = None
        self.executed_dag: Any = None
        self.working_directory = Path()


_STATE = _State()


def shared_directory(path: str) -> Any:
    """Like ``directory()``, but the user's own files in it are never removed."""
    return flag(directory(path), _SHARED_FLAG)


def uses_conda(workflow: Any) -> bool:
    return DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method


def accelerate_jobs(workflow: Any) -> None:
    """Run this process's local jobs in forks of a server that has imported the libraries."""
    is_executing = workflow.is_main_process and not workflow.output_settings.dryrun
    if server.IS_ENABLED and is_executing and not uses_conda(workflow):
        _STATE.server_address = server.start_server()


def track_provenance(workflow: Any, context: RunContext) -> None:
    """Decide from their records which jobs to run. Call it after the rules are defined."""
    _install_hooks()
    for rule in workflow.rules:
        if "provenance" in rule.log.keys():  # noqa: SIM118
            _STATE.context_by_rule.setdefault(rule.name, context)
    _STATE.import_directories += [str(path.parent) for path in context.config_files]


def run_snakemake(flags: list[str], wrap_handler: Callable[[Handler], Handler] | None) -> int:
    """Run Snakemake in this process, and return its exit status.

    Unless it is asked for a dry run or a quiet one, it logs to ``wrap_handler(its own handler)``.
    Its log file is unchanged.
    """

    def make_handler(manager: Any, original: Any) -> Any:
        handler, settings = original(manager), manager.settings
        if wrap_handler is None or settings.dryrun or settings.quiet or settings.printshellcmds:
            return handler
        return wrap_handler(handler)

    _wrap(LoggerManager, "_default_streamhandler", make_handler)
    if wrap_handler is not None:
        snakemake.cli.parse_args = partial(_parse_without_profile_notice, snakemake.cli.parse_args)
    try:
        snakemake.cli.main(flags)
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def list_current_outputs(name: str) -> list[Path]:
    """After a run, list the outputs with this name that it needed and that are up to date."""
    if (dag := _STATE.executed_dag) is None:
        return []
    return [
        _STATE.working_directory / path
        for job in filter(_is_tracked, dag.jobs)
        if (path := job.output.get(name)) and (dag.finished(job) or not dag.needrun(job))
    ]


@cache
def _install_hooks() -> None:
    _wrap(DAG, "update_needrun", _update_needrun)
    _wrap(DAG, "check_output_mtime", _check_output_mtime)
    _wrap(JobScheduler, "schedule", _schedule)
    _wrap(_IOFile, "remove", _remove_file)
    _wrap(PythonScript, "get_preamble", _get_preamble)
    _wrap(PythonScript, "execute_script", _execute_script)


def _wrap(cls: type, name: str, hook: Callable[..., Any]) -> None:
    """Replace a method by ``hook``, which gets the original after ``self``."""
    setattr(cls, name, partialmethod(hook, getattr(cls, name)))


def _parse_without_profile_notice(original: Any, flags: list[str]) -> Any:
    messages = StringIO()
    try:
        with redirect_stderr(messages):
            return original(flags)
    finally:
        sys.stderr.write(re.sub(r"\AUsing .* default command line.*\n", "", messages.getvalue()))


def _is_tracked(job: Any) -> bool:
    return job.log.get("provenance") is not None and job.params.get("code") is not None


async def _update_needrun(dag: Any, original: Any, *args: Any, **kwargs: Any) -> None:
    """Force the stale jobs, and hide the current ones from Snakemake's comparison of dates."""
    if not dag.workflow.is_main_process:
        await original(dag, *args, **kwargs)
        return
    hash_once = cache(hash_path)
    current_jobs: set[Any] = set()
    stale_jobs: set[Any] = set()
    for job in (job for level in dag.toposorted() for job in level):
        if dag.finished(job):
            current_jobs.add(job)
        elif _is_tracked(job):
            dependencies = set(dag.job_dependencies(job))
            is_forced = job.rule in dag.forcerules or not dag.forcefiles.isdisjoint(job.output)
            with exit_on_input_error():
                is_stale = (
                    is_forced
                    or not stale_jobs.isdisjoint(dependencies)
                    or not JobSpec.from_snakemake(job).is_current(hash_once)
                )
            if is_stale:
                stale_jobs.add(job)
                dag.forcefiles.update(job.output)
            elif current_jobs >= dependencies:
                current_jobs.add(job)
    dag.finished = current_jobs.__contains__
    try:
        await original(dag, *args, **kwargs)
    finally:
        del dag.finished
    if dag.workflow.executor_plugin is not None and not (dag.workflow.dryrun or dag.workflow.touch):
        _STATE.executed_dag, _STATE.working_directory = dag, Path.cwd()


async def _check_output_mtime(dag: Any, original: Any, job: Any, *args: Any) -> None:
    """Dates decide nothing for a tracked job, so a data file dated in the future is no error."""
    if not _is_tracked(job):
        await original(dag, job, *args)


def _schedule(scheduler: Any, original: Any) -> Any:
    workflow = scheduler.workflow
    if workflow.is_main_process and not workflow.touch:
        with exit_on_input_error():
            _prepare_run(workflow, filter(_is_tracked, workflow.dag.needrun_jobs()))
    # Snakemake's submission limiter, which no flag turns off, leaves a timer running for every
    # finished job. Over a few hundred local jobs their wake-ups would take a whole core.
    if workflow.local_exec:
        scheduler.job_rate_limiter = None
    return original(scheduler)


def _prepare_run(workflow: Any, jobs: Iterable[Any]) -> None:
    specs, owners, has_fits = [], {}, False
    for job in jobs:
        specs.append(spec := JobSpec.from_snakemake(job))
        context = _STATE.context_by_rule.get(job.rule.name)
        if context and "study" in job.wildcards_dict and spec.directory not in owners:
            owners[spec.directory] = context.describe_owner(job.wildcards.study)
        has_fits |= "method" in job.wildcards_dict
    if os.environ.get(cleanup.REPLACE_VARIABLE) != "1":
        for study_directory, owner in owners.items():
            cleanup.check_owner(study_directory, owner)
    if workflow.dryrun or not specs:
        return
    cleanup.restrict_to_owner(STATE_DIRECTORY)  # Its metadata and logs quote params.
    for checked_cohort in (STATE_DIRECTORY / "plans").glob("*.pkl"):  # left by version 0.1
        checked_cohort.unlink()
    for study_directory, owner in owners.items():
        cleanup.remove_unrecorded_results(study_directory)
        cleanup.write_owner(study_directory, owner)
    for path in {spec.directory for spec in specs}:
        cleanup.prepare_directory(path, is_study=path in owners)
    cleanup.remove_stale_results(specs, owners)
    is_forked = _STATE.server_address is not None and workflow.local_exec
    if has_fits and not is_forked and not uses_conda(workflow):
        from selectbench.solver import compile_kernels

        compile_kernels()


async def _remove_file(file: Any, original: Any, *args: Any, **kwargs: Any) -> None:
    if is_flagged(file, _SHARED_FLAG) and (path := Path(file)).is_dir():
        if read_manifest(path) is not None:
            clear_directory(path)
        if {each.name for each in path.iterdir()} - _BOOKKEEPING_FILES or path.is_symlink():
            return
    await original(file, *args, **kwargs)


def _get_preamble(script: Any, original: Any) -> str:
    """Plug-ins are next to their config, and a conda environment holds only the libraries."""
    preamble = str(original(script))
    if not _is_tracked(script):
        return preamble
    directories = list(dict.fromkeys(_STATE.import_directories))
    return preamble + _PREAMBLE.format(import_directories=directories, parent_pid=os.getpid())


def _execute_script(script: Any, original: Any, path: str, **kwargs: Any) -> None:
    is_isolated = (
        script.conda_env or script.container_img or script.env_modules or script.shadow_dir
    )
    if not (_STATE.server_address and _is_tracked(script)) or is_isolated or script.bench_record:
        original(script, path, **kwargs)
        return
    environment = os.environ | {"TMPDIR": str(script.resources.tmpdir)}
    try:
        status = server.run_script(_STATE.server_address, path, environment)
    except ConnectionError as error:
        raise WorkflowError("the fork server has ended. Run again to resume.") from error
    if status:
        raise subprocess.CalledProcessError(status, f"{sys.executable} {path}")

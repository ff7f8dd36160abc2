"""A whole run as the rules see it: its studies' directory names, settings and resources."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from selectbench.config.loading import Config, parse_config
from selectbench.config.study import ComponentConfig
from selectbench.errors import InputError, suggest_name
from selectbench.store import hash_file
from selectbench.workflow.fingerprint import hash_values
from selectbench.workflow.preflight import Plan, check_and_plan_study, read_saved_plan
from selectbench.workflow.provenance import DIRECTORY_NAME, make_portable

STATE_DIRECTORY = Path(".snakemake")
_RESERVED_NAMES = {
    *("benchmarks", "claims.tsv", "index.html", "leaderboard", "leaderboard.tsv", "logs"),
    *("overview", "readme.md", "reference"),
}

# Copies of the table that a rule holds at its peak, and its minutes per million cells and split.
_COSTS = {"load": (5, 0.1), "select": (6, 0.5), "train": (5, 0.5), "evaluate": (4, 0.1)}
_OTHER_COST = (3, 0.05)


def make_slug(name: str) -> str:
    """Return a name that is safe as one part of a path: itself, if it already is."""
    safe = re.sub(r"[^\w.+-]|^[.-]", "_", name)[:60] or "_"
    return name if safe == name != DIRECTORY_NAME else f"{safe}-{hash_values(name)[:6]}"


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """Exit with the error's message alone. Snakemake would add a traceback to an exception."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)


class RunContext:
    """Studies and methods are keyed by their slugs, which are the rules' wildcards.

    Nothing is computed until a rule asks for it. A cluster job, which parses the Snakefile again,
    reads the plan of its own study as the main process saved it.

    Parameters
    ----------
    values : the merged content of ``config_files``.
    """

    def __init__(
        self, values: Mapping[str, Any], config_files: Sequence[Path], is_main_process: bool = True
    ) -> None:
        self.config_files = [Path(path).resolve() for path in config_files]
        self._values, self._is_main_process = values, is_main_process
        self._plans: dict[str, Plan] = {}
        self._settings: dict[str, dict[str, Any]] = {}

    @cached_property
    def config(self) -> Config:
        with exit_on_input_error():
            return parse_config(self._values, self.config_files)

    @cached_property
    def study_names(self) -> dict[str, str]:
        """The name of each study, by slug."""
        names = {make_slug(name): name for name in self.config.studies}
        taken_names = set(_RESERVED_NAMES)
        with exit_on_input_error():
            for slug, name in names.items():
                if slug.casefold() in taken_names:
                    raise InputError(f"config: results/{name} is taken. Rename the study {name!r}.")
                taken_names.add(slug.casefold())
        return names

    def list_studies(self, in_suite: bool | None) -> list[str]:
        """List the studies that are in a suite and stop at their tables, the others, or all."""
        return [
            slug
            for slug, name in self.study_names.items()
            if in_suite in (None, self.config.studies[name].suite is not None)
        ]

    def get_targets(self) -> dict[str, list[str]]:
        """Return the files of each study by its name, and of each family by the part before "-"."""
        targets: dict[str, list[str]] = {}
        suite_studies = self.list_studies(in_suite=True)
        for slug in self.study_names:
            targets.setdefault(slug, []).append(f"results/{slug}/report.html")
            if (family := slug.partition("-")[0]) != slug:
                file_name = "tables/performance.tsv" if slug in suite_studies else "report.html"
                targets.setdefault(family, []).append(f"results/{slug}/{file_name}")
        return targets

    def get_plan(self, slug: str) -> Plan:
        if slug not in self._plans:
            with exit_on_input_error():
                self._plans[slug] = self._make_plan(slug)
        return self._plans[slug]

    def get_settings(self, slug: str) -> dict[str, Any]:
        """Return the keys of a study as JSON values, with its defaults filled in."""
        if slug not in self._settings:
            study = self.get_plan(slug).study
            self._settings[slug] = study.model_dump(mode="json", exclude={"batch_size"})
        return self._settings[slug]

    def get_methods(self, slug: str) -> dict[str, ComponentConfig]:
        return {make_slug(method.label): method for method in self.get_plan(slug).study.methods}

    def describe_owner(self, slug: str) -> dict[str, Any]:
        """Return what `cleanup.check_owner` compares."""
        data = make_portable(self.get_settings(slug)["data"])
        return {"config_files": self.config_files, "data": hash_values(data)}

    def hash_other_results(self, results_directory: Path) -> dict[str, str]:
        """Hash the files for the index that this config does not make, by relative path."""
        own_paths = {f"{slug}/summary.json" for slug in self.list_studies(in_suite=False)}
        own_paths |= {"claims.tsv"} if self.config.claims else set()
        own_paths |= {"leaderboard.tsv"} if self.list_studies(in_suite=True) else set()
        records = sorted(results_directory.glob(f"*/{DIRECTORY_NAME}/report.json"))
        paths = [f"{record.parents[1].name}/summary.json" for record in records]
        return {
            path: checksum
            for path in [*paths, "claims.tsv", "leaderboard.tsv"]
            if path not in own_paths and (checksum := hash_file(results_directory / path))
        }

    def estimate_memory_mb(self, rule: str, slug: str, attempt: int) -> int:
        copies, _ = _COSTS.get(rule, _OTHER_COST)
        return (1000 + copies * 8 * self.get_plan(slug).cells // 10**6) * 2 ** (attempt - 1)

    def estimate_minutes(self, rule: str, slug: str, attempt: int) -> int:
        plan = self.get_plan(slug)
        _, rate = _COSTS.get(rule, _OTHER_COST)
        splits = max(stop - start for start, stop in plan.batches)
        fits = splits * (1 + plan.study.needs_inner * plan.study.split.inner_folds)
        return round(
            15 + fits * (0.1 + rate * plan.cells / plan.metadata.replicates / 1e6)
        ) * 2 ** (attempt - 1)

    def _make_plan(self, slug: str) -> Plan:
        cache_path = STATE_DIRECTORY / "plans" / f"{slug}.json"
        if not self._is_main_process and (plan := read_saved_plan(cache_path, self._config_key)):
            # A plug-in's module is looked up, to hash it, beside its config.
            sys.path += {str(path.parent) for path in self.config_files} - set(sys.path)
            return plan
        if slug not in self.study_names:
            advice = suggest_name(slug, self.study_names)
            raise InputError(f"the config has no study {slug!r}. {advice}")
        name = self.study_names[slug]
        study, seed = self.config.studies[name], self.config.seed
        return check_and_plan_study(name, study, seed, cache_path, self._config_key)

    @cached_property
    def _config_key(self) -> str:
        return hash_values(repr(self._values), str(self.config_files))

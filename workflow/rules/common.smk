import json
import re
from functools import cache
from operator import attrgetter
from pathlib import Path

from selectbench.config.loading import read_yaml
from selectbench.config.study import TrainingConfig
from selectbench.layout import TABLES
from selectbench.workflow.checked_cohorts import locate_checked_cohort
from selectbench.workflow.fingerprint import (
    get_rule_libraries,
    hash_method,
    hash_plugin_models,
    hash_rule_sources,
    hash_values,
)
from selectbench.workflow.run_context import RunContext
from selectbench.workflow.snakemake_hooks import (
    accelerate_jobs,
    shared_directory,
    track_provenance,
    uses_conda,
)

RULES_DIRECTORY = workflow.current_basedir
ENVIRONMENT = "../../envs/environment.yaml"
SUMMARY_TABLES = [name for name in TABLES if name != "predictions"]


def make_run_context():
    files = list(dict.fromkeys(workflow.configfiles))
    if "studies" in config:
        return RunContext(config, files, workflow.is_main_process)
    # Not `configfile:`, which would merge a user's studies into the default ones.
    default_path = RULES_DIRECTORY.join("../../config/config.yaml").get_path_or_uri(
        secret_free=True
    )
    values = read_yaml(default_path) | config
    return RunContext(values, [default_path, *files], workflow.is_main_process)


RUN = make_run_context()


wildcard_constraints:
    study="[^/]+",
    method="[^/]+",
    batch=r"\d+",


def get_logs(directory, name):
    """A job's messages, its time and memory, and the record of what it read, ran and wrote."""
    return {
        "messages": f"{directory}/logs/{name}.log",
        "benchmark": f"{directory}/benchmarks/{name}.tsv",
        "provenance": f"{directory}/provenance/{name}.json",
    }


def get_study_targets():
    """A target for each study and family of studies. Cluster jobs need none."""
    taken_names = {"default", *(each.name for each in workflow.rules)}
    targets = RUN.get_targets() if workflow.is_main_process else {}
    return {name: files for name, files in targets.items() if name not in taken_names}


# Inputs


def list_data_files(wildcards):
    return RUN.get_plan(wildcards.study).study.data.files()


def list_split_files(wildcards):
    return RUN.get_plan(wildcards.study).study.split.files()


def declare_inputs(list_files):
    """Snakemake would take braces in a path for a wildcard. `get_checksums` tracks such a file."""
    return lambda wildcards: [path for path in list_files(wildcards) if "{" not in str(path)]


def collect_job_files(pattern):
    """The files of one method's jobs or, in a rule with no method, those of all methods."""

    def list_files(wildcards):
        methods = wildcards.get("method") or list(RUN.get_methods(wildcards.study))
        batches = range(len(RUN.get_plan(wildcards.study).batches))
        paths = collect(pattern, study=wildcards.study, method=methods, batch=batches)
        return list(dict.fromkeys(paths))

    return list_files


def collect_study_files(pattern, in_suite=False, **values):
    """The files of the studies that have reports, or of those in suites, or with None of all."""
    return lambda wildcards: collect(pattern, study=RUN.list_studies(in_suite), **values)


def collect_leaderboard_tables(wildcards):
    from selectbench.leaderboard import INPUT_TABLES

    pattern = "results/{study}/tables/{table}.tsv"
    return collect(pattern, study=RUN.list_studies(in_suite=True), table=INPUT_TABLES)


def get_overview(wildcards):
    return ["results/overview"] if RUN.list_studies(in_suite=False) else []


def get_claims(wildcards):
    return ["results/claims.tsv"] if RUN.config.claims else []


def get_leaderboard(wildcards):
    return ["results/leaderboard.tsv", "results/leaderboard"] if RUN.list_studies(True) else []


# Params


def get_setting(key):
    """One key of the study's config, with its defaults filled in."""
    return lambda wildcards: RUN.get_settings(wildcards.study)[key]


def get_settings(without):
    """The study's config, except the keys that the rule does not read."""

    def select_keys(wildcards):
        settings = RUN.get_settings(wildcards.study)
        return {key: value for key, value in settings.items() if key not in without}

    return select_keys


def get_planned(attribute):
    """An attribute of the study's `selectbench.workflow.preflight.Plan`."""
    return lambda wildcards: attrgetter(attribute)(RUN.get_plan(wildcards.study))


def get_checksums(list_files):
    """The checksums that the user's files had when the study was planned."""

    def select_checksums(wildcards):
        checksums = RUN.get_plan(wildcards.study).checksums
        return {str(path): checksums[str(path)] for path in list_files(wildcards)}

    return select_checksums


def get_checked_cohort(wildcards, input):
    """Snakemake does not compare a param that takes `input`, and this one differs in each run."""
    data, seed = RUN.get_settings(wildcards.study)["data"], RUN.get_plan(wildcards.study).seed
    return locate_checked_cohort(data, seed)


def get_method(wildcards):
    return RUN.get_methods(wildcards.study)[wildcards.method].model_dump()


def hash_method_code(wildcards):
    return hash_method(RUN.get_methods(wildcards.study)[wildcards.method])


def hash_model_code(wildcards):
    return hash_plugin_models(RUN.get_plan(wildcards.study).study.models)


def get_split_range(wildcards):
    return RUN.get_plan(wildcards.study).batches[int(wildcards.batch)]


def get_training(wildcards):
    return {key: RUN.get_settings(wildcards.study)[key] for key in TrainingConfig.model_fields}


def list_labels(wildcards):
    return [method.label for method in RUN.get_plan(wildcards.study).study.methods]


def list_study_names(in_suite):
    return lambda wildcards: [RUN.study_names[slug] for slug in RUN.list_studies(in_suite)]


def get_suite_settings(wildcards):
    return {RUN.study_names[slug]: RUN.get_settings(slug) for slug in RUN.list_studies(True)}


def list_select_benchmarks(wildcards):
    """For each select job of the suites: its study, method and file in the results directory."""
    return [
        (RUN.study_names[study], method.label, f"{study}/benchmarks/select/{slug}/{batch}.tsv")
        for study in RUN.list_studies(in_suite=True)
        for slug, method in RUN.get_methods(study).items()
        for batch in range(len(RUN.get_plan(study).batches))
    ]


def list_claims(wildcards):
    return [claim.model_dump(mode="json") for claim in RUN.config.claims]


def hash_other_results(wildcards, output):
    return RUN.hash_other_results(Path(output.page).parent)


def describe_code(rule):
    """Checksums of a rule's script and source packages, and the versions of its libraries."""

    def hash_workflow_file(path):
        with workflow.sourcecache.open(RULES_DIRECTORY.join(path)) as file:
            return hash_values(file.read())

    @cache
    def describe():
        is_isolated = uses_conda(workflow)
        return {
            "script": hash_workflow_file(f"../scripts/run_{rule}.py"),
            "source": hash_rule_sources(rule),
            "libraries": (
                hash_workflow_file(ENVIRONMENT) if is_isolated else get_rule_libraries(rule)
            ),
        }

    return lambda wildcards: describe()


def read_captions(wildcards, output):
    """For `snakemake --report`: the captions of the figures drawn so far, escaped for reST."""
    captions_path = Path(output[0], "captions.json")
    figures = json.loads(captions_path.read_bytes()) if captions_path.exists() else []
    texts = {
        each["name"]: " ".join(f"{each['title']}. {each['caption']}".split()) for each in figures
    }
    return {name: re.sub(r"([^\w ]|_)", r"\\\1", text) for name, text in texts.items()}


# Resources


def estimate_memory(rule):
    return lambda wildcards, attempt: RUN.estimate_memory_mb(rule, wildcards.study, attempt)


def estimate_runtime(rule):
    return lambda wildcards, attempt: RUN.estimate_minutes(rule, wildcards.study, attempt)

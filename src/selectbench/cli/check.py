"""Validate a config and its data, and show what was understood.

Nothing is fitted and nothing is written. For each study it prints the rows, the outcome, the
type of each variable, what was left out and why, and the size of the run.
"""

import argparse
import json
from pathlib import Path

from selectbench.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", type=Path, nargs="?", default="study.yaml", help="default: %(default)s"
    )
    parser.add_argument(
        "--json",
        action="store_true",
        help="print rows, events, types, missing cells and means of the predictors as JSON",
    )


def main(args: argparse.Namespace) -> int:
    from selectbench.cli.check_summary import format_summary, summarise_cohort
    from selectbench.config.loading import read_config
    from selectbench.datasets.loading import load_cohort
    from selectbench.stages.planning import derive_study_seed
    from selectbench.workflow.preflight import plan_study

    config, summaries = read_config(args.config), {}
    errors = []
    for name, study in config.studies.items():
        try:
            cohort = load_cohort(study.data, derive_study_seed(name, config.seed))
            plan = plan_study(name, study, config.seed, cohort)
        except InputError as error:
            errors.append(f"study {name!r}: {error}")
            continue
        if args.json:
            summaries[name] = summarise_cohort(cohort)
            continue
        methods, models = plan.study.methods, plan.study.models
        run_sections = {
            "methods": [", ".join(method.label for method in methods)],
            "models": [", ".join(model.label for model in models)],
            "run": [
                f"{plan.splits:,} split(s) ({study.split.kind}, the final fit included), "
                f"{plan.splits * len(methods) * len(models):,} models, {plan.jobs:,} jobs"
            ],
        }
        print(format_summary(name, cohort, run_sections), end="\n\n", flush=True)
    if errors:
        raise InputError("\n".join(errors))
    print(json.dumps(summaries, indent=2) if args.json else "No faults found.")
    return 0

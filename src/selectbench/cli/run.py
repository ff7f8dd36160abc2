"""Run the studies of a config, and write results/ in the current directory.

Called again, it resumes an interrupted run and redoes only what a change affects.
Other flags go to Snakemake, such as --dry-run, or --unlock after a run was killed.
"""

import argparse
import atexit
import gc
import os
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel bundles the workflow; a checkout has it at its top level.
ROOT = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parent.parent


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, help="a config file, such as init writes")
    parser.add_argument("-c", "--cores", default="all", help="how many cores to use (default: all)")
    parser.add_argument(
        "--profile",
        help="slurm, cluster-generic, or the directory of a Snakemake profile of your own",
    )
    parser.add_argument(
        "--replace",
        action="store_true",
        help="replace a study of the same name that another config wrote",
    )
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="show Snakemake's log, not a progress bar"
    )


def main(args: argparse.Namespace) -> int:
    from selectbench.workflow import server

    if server.IS_ENABLED:
        server.start_server()  # It loads its libraries while this process loads Snakemake.
    gc.set_threshold(50_000)  # Collecting garbage would add a third to the imports.
    from selectbench.cli.console import ConsoleHandler
    from selectbench.cli.run_summary import format_run_summary
    from selectbench.config.loading import read_config
    from selectbench.workflow import snakemake_hooks
    from selectbench.workflow.cleanup import REPLACE_VARIABLE

    read_config(args.config)  # with no studies, the workflow would run the default ones
    if args.replace:
        os.environ[REPLACE_VARIABLE] = "1"
    atexit.register(gc.freeze)
    try:
        status = snakemake_hooks.run_snakemake(
            _build_flags(args), None if args.verbose else ConsoleHandler
        )
    except KeyboardInterrupt:
        status = 130
    if summary := format_run_summary(snakemake_hooks.list_current_outputs):
        print(summary)
    return status


def _build_flags(args: argparse.Namespace) -> list[str]:
    flags = [*args.snakemake_flags]
    flags += ["--snakefile", str(ROOT / "Snakefile"), "--configfile", str(args.config.resolve())]
    flags += ["--cores", args.cores, "--workflow-profile", str(ROOT / "profiles" / "default")]
    if args.profile:
        bundled_profile = ROOT / "profiles" / args.profile
        flags += ["--profile", str(bundled_profile) if bundled_profile.is_dir() else args.profile]
    return flags

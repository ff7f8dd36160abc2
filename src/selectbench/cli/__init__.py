"""Benchmark feature selection for clinical prediction, from a table to a report."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from selectbench import __version__
from selectbench.errors import InputError

COMMANDS = ("init", "check", "run", "predict", "validate", "schema")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="selectbench", description=__doc__, suggest_on_error=True)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        text = str(module.__doc__)
        command = commands.add_parser(
            name,
            help=text.splitlines()[0],
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.set_defaults(main=module.main)
    args, unknown = parser.parse_known_args(argv)
    if unknown and args.command != "run":
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    args.snakemake_flags = unknown
    try:
        return int(args.main(args))
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1

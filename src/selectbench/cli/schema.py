"""Print the JSON schema of a config, with which an editor completes and checks its keys."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command has no arguments."""


def main(args: argparse.Namespace) -> int:
    from selectbench.config.schema import format_schema

    print(format_schema())
    return 0

"""Write a commented study.yaml for your table.

Name the outcome with --outcome, or with --time and --event. Whatever you leave out is guessed
from the column names, and marked as a guess. Tables with the same columns are stacked as sites,
and others are joined on the patient's ID. No file is ever overwritten.

examples:
  selectbench init cohort.xlsx --outcome died
  selectbench init clinical.csv genes.tsv --id patient --time months --event status --positive dead
  selectbench init leeds.csv york.csv hull.csv --outcome died
"""

import argparse
import os
import re
import shlex
from itertools import chain, count
from pathlib import Path
from typing import Any

from selectbench.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tables", type=Path, nargs="+", metavar="TABLE")
    columns = {
        "outcome": "a binary, multiclass or continuous outcome",
        "time": "a survival outcome's follow-up time",
        "event": "a survival outcome's status",
        "id": "the patient's ID",
        "site": "the hospital, scanner or study",
    }
    for name, help_text in columns.items():
        parser.add_argument(f"--{name}", metavar="COLUMN", help=help_text)
    parser.add_argument(
        "--positive", action="append", metavar="VALUE", help="what marks an event; can be repeated"
    )
    parser.add_argument(
        "--competing",
        action="append",
        metavar="VALUE",
        help="what marks an event that precludes it, such as death; can be repeated",
    )
    parser.add_argument("--multiclass", action="store_true", help="each value is a class")
    parser.add_argument("--binary-at", type=float, metavar="TIME", help="predict an event by then")
    parser.add_argument("--name", help="the study's name (default: the first table's, or sites)")
    parser.add_argument(
        "-o", "--output", type=Path, default="study.yaml", help="default: %(default)s"
    )
    read_group = parser.add_argument_group("for a first table that cannot be read without them")
    read_group.add_argument("--sheet", help="the Excel sheet")
    read_group.add_argument("--header", type=int, metavar="ROW", help="the row of column names")
    read_group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','")
    read_group.add_argument("--separator", metavar="CHARACTER")
    read_group.add_argument("--encoding", help="such as cp1251")
    read_group.add_argument("--transpose", action="store_true", help="features are in rows")


def main(args: argparse.Namespace) -> int:
    from pydantic import ValidationError

    from selectbench.cli.config_inference import infer_config
    from selectbench.cli.config_template import render_config
    from selectbench.config.data import ReadOptions

    if args.output.exists() or args.output.is_symlink():
        raise InputError(f"{args.output} exists already. Choose another name with --output.")
    options = {key: value for key, value in vars(args).items() if value not in (None, False)}
    outcome_keys = ("time", "event", "positive", "competing", "multiclass", "binary_at")
    outcome: dict[str, Any] = {key: options[key] for key in outcome_keys if key in options}
    if args.outcome:
        outcome = {"event" if args.time and not args.event else "column": args.outcome} | outcome
    read_options = {key: options[key] for key in ReadOptions.model_fields if key in options}
    try:
        config = infer_config(args.tables, read_options, outcome, args.id, args.site)
    except ValidationError as error:
        first_error = error.errors()[0]
        message = first_error["msg"].removeprefix("Value error, ")
        raise InputError(
            f"{first_error['loc'][-1]}: {message} See selectbench init --help."
        ) from error
    name = _make_study_name(
        args.name or ("sites" if config.is_stack else args.tables[0].name.split(".")[0])
    )
    if not args.name:
        outcome_name = config.outcome.get("column") or config.outcome.get("event") or "study"
        name = _make_unique_name(name, outcome_name, args.output.parent)
    text = render_config(config, name, args.output.parent)
    args.output.parent.mkdir(parents=True, exist_ok=True)
    with args.output.open("x", encoding="utf-8") as file:
        file.write(text)
    print(f"Wrote {args.output}, with the study {name!r}.", *config.messages, sep="\n")
    if config.load_error:
        print(f"Still to fix: {config.load_error}")
    print(f"Read it through, then: selectbench check {shlex.quote(str(args.output))}")
    return 0


def _make_study_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", text).strip("_-") or "study"


def _make_unique_name(name: str, outcome_name: str, output_directory: Path) -> str:
    """Append ``outcome_name`` if ``name`` is in use, because its results would be replaced.

    A name is in use if it has results, or is a key in a config that ``init`` could have written.
    """
    paths = {*output_directory.glob("*.y*ml"), *Path().glob("*.y*ml"), *Path().glob("*/*.y*ml")}
    used_names = {path.name.casefold() for path in Path("results").glob("*")}
    for path in paths:
        if path.is_file() and os.access(path, os.R_OK):
            text = path.read_text("utf-8", errors="replace").casefold()
            used_names |= set(
                re.findall(r"^ +['\"]?([\w-]+)['\"]?:\s+(?:#.*\s+)*data:", text, re.MULTILINE)
            )
    qualified = _make_study_name(f"{name}_{outcome_name}")
    candidates = chain([name, qualified], (f"{qualified}_{number}" for number in count(2)))
    return next(candidate for candidate in candidates if candidate.casefold() not in used_names)

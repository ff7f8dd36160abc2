"""Validate a saved model on a table of other patients.

The table needs the model's variables and the outcome, and may be in any format that a study reads.
The result is a new directory with report.html, tables and figures. The model is never changed.

examples:
  selectbench validate results/mortality york.csv
  selectbench validate model.zip york.csv --time months --event dead --recalibrate slope
"""

import argparse
import sys
from pathlib import Path

from selectbench.cli.predict import add_table_arguments, read_table_argument
from selectbench.errors import InputError

_MAX_RESAMPLE_COUNT = 100_000
_OUTCOME_KEYS = ("column", "time", "event", "positive", "negative", "competing", "binary_at")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="model.zip, its directory, or results/STUDY")
    parser.add_argument("table", type=Path, help="the patients, with their outcomes")
    parser.add_argument(
        "-o", "--output", type=Path, help="the directory to create (default: validation-TABLE)"
    )
    parser.add_argument(
        "--recalibrate",
        choices=["intercept", "slope"],
        help="also save a new model with these patients' intercept or baseline hazard; 'slope' "
        "also rescales all its effects by one factor",
    )
    parser.add_argument(
        "--horizon",
        type=float,
        metavar="TIME",
        help="the time of the metrics (default: the model's)",
    )
    parser.add_argument(
        "--confirm",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="columns or patterns whose values are right although unlike those in training",
    )
    parser.add_argument(
        "--bootstrap", type=int, default=1000, metavar="N", help="resamples (default: %(default)s)"
    )
    parser.add_argument("--seed", type=int, default=1, help="of the resamples (default: 1)")
    group = parser.add_argument_group("the outcome (default: as in the model's study)")
    group.add_argument("--outcome", dest="column", metavar="COLUMN", help="a class or a number")
    group.add_argument("--time", metavar="COLUMN", help="the follow-up time, in the model's unit")
    group.add_argument("--event", metavar="COLUMN", help="the status at that time")
    for key, meaning in {
        "positive": "the event",
        "negative": "no event",
        "competing": "a competing event",
    }.items():
        group.add_argument(
            f"--{key}", action="append", metavar="VALUE", help=f"marks {meaning}; can be repeated"
        )
    group.add_argument("--binary-at", type=float, metavar="TIME", help="an event by then")
    add_table_arguments(parser)


def main(args: argparse.Namespace) -> int:
    from selectbench.models.archive import load_model
    from selectbench.publication.validation_cohort import load_validation_cohort
    from selectbench.stages.validate import check_output_directory, validate_model

    if not 0 <= args.bootstrap <= _MAX_RESAMPLE_COUNT:
        raise InputError(
            f"--bootstrap must be in [0, {_MAX_RESAMPLE_COUNT}], got {args.bootstrap}."
        )
    if args.seed < 0:
        raise InputError(f"--seed must be >= 0, got {args.seed}.")
    output_directory = args.output or Path(f"validation-{args.table.name.split('.')[0]}")
    check_output_directory(output_directory)
    model = load_model(args.model)
    outcome_keys = {
        key: value for key in _OUTCOME_KEYS if (value := getattr(args, key)) is not None
    }
    table = read_table_argument(args, model)
    cohort = load_validation_cohort(model, table, outcome_keys, args.confirm)
    for note in (f"Validating on {cohort.outcome_description}", *cohort.notes):
        print(note, file=sys.stderr)
    validation = validate_model(
        model, cohort, args.horizon, args.bootstrap, args.seed, args.recalibrate
    )
    validation.save(output_directory)
    metrics = validation.tables["performance"][["metric", "estimate", "lower", "upper"]]
    print(metrics.to_string(index=False, float_format="{:.3f}".format, na_rep="NA"))
    print(f"Wrote {output_directory / 'report.html'}")
    if args.recalibrate:
        print(f"Wrote the recalibrated model to {output_directory / 'model'}")
    return 0

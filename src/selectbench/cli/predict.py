"""Score new patients with a study's saved model.

The table needs only the model's variables, in any order, and may be in any format that a study
reads. The result has one row per row of the table: id, prediction, then positive (binary outcomes),
probability_CLASS (multiclass), risk_group and survival_TIME (survival) or risk_group and risk_TIME
(competing risks), then imputed, the number of that row's variables which were missing, and note,
the reason if the row has no prediction.
"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from selectbench.cli.prediction_files import check_output_path, write_predictions
from selectbench.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from selectbench.cohort.table import Table
    from selectbench.models.saved import SavedModel

_READER_OPTIONS = {
    "sheet": "the sheet of a workbook",
    "header": "the row that holds the column names, from 1",
    "separator": "the character between cells",
    "decimal": "the decimal mark: . or ,",
    "encoding": "the text encoding, such as cp1252",
}
_MAX_LISTED_VARIABLES = 8
_NO_SIGNAL_WARNING = (
    "Warning: the study that made this model showed no evidence of any signal, so these "
    "predictions may be no better than chance."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="model.zip, its directory, or results/STUDY")
    parser.add_argument("table", type=Path, help="the patients to score")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        help="the .tsv, .csv, .xlsx or .parquet file to write (default: print tab-separated text)",
    )
    parser.add_argument(
        "--confirm",
        nargs="+",
        action="extend",
        default=[],
        metavar="VARIABLE",
        help="variables or patterns whose values are right although unlike those in training; a "
        "new level then counts as the reference level",
    )
    parser.add_argument(
        "--times",
        type=float,
        nargs="+",
        metavar="TIME",
        help="the times at which to predict the probability of being event-free or, with "
        "competing risks, the cumulative incidence, in the unit of the study's follow-up "
        "(default: the study's horizon)",
    )
    add_table_arguments(parser)


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that ``read_table_argument`` reads."""
    parser.add_argument(
        "--id", help="the ID column (default: one with a name such as id, else the row number)"
    )
    reader_group = parser.add_argument_group("reader options (default: detected from the file)")
    for key, help_text in _READER_OPTIONS.items():
        reader_group.add_argument(f"--{key}", help=help_text)
    reader_group.add_argument(
        "--transpose", action="store_true", help="the patients are in columns"
    )


def read_table_argument(args: argparse.Namespace, model: SavedModel) -> Table:
    """Read ``args.table`` with the missing codes and replacements of ``model``'s study."""
    from pydantic import ValidationError

    from selectbench.cohort.alignment import read_new_table

    options = {key: getattr(args, key) for key in _READER_OPTIONS}
    options["transpose"] = args.transpose or None
    try:
        return read_new_table(
            args.table, args.id, model.missing_codes, model.replacements, **options
        )
    except ValidationError as error:
        detail = error.errors()[0]
        raise InputError(f"{detail['loc'][0]}: {detail['input']}: {detail['msg']}.") from None


def main(args: argparse.Namespace) -> int:
    from selectbench.cohort.alignment import align_patients
    from selectbench.models.archive import find_model, load_model

    model_path = find_model(args.model)
    if args.output:
        check_output_path(args.output, model_path, args.table)
    model = load_model(model_path)
    patients = align_patients(read_table_argument(args, model), model.levels_by_variable)
    table = model.score(patients, args.times, args.confirm)
    table.insert(0, "id", patients.ids)
    summary = (
        f"Predicting with {model.model_label} on the variables of {model.method_label}: "
        f"{model.outcome_description}"
    )
    notes = [summary, *patients.notes]
    if model.signal is False:
        notes.append(_NO_SIGNAL_WARNING)
    notes += _describe_imputation(model.mark_imputed(patients.predictors)[table["note"] == ""])
    for note in (*notes, *_describe_unscored_rows(table)):
        print(note, file=sys.stderr)
    if args.output:
        write_predictions(args.output, table)
    else:
        table.to_csv(sys.stdout, sep="\t", index=False, lineterminator="\n")
    return 0


def _describe_unscored_rows(table: pd.DataFrame) -> list[str]:
    notes = table["note"][table["note"] != ""]
    if notes.empty:
        return []
    return [
        f"{len(notes):,} of {len(table):,} rows have no prediction; the column 'note' gives each "
        "reason. Correct those cells, or name the variable after --confirm if they are right."
    ]


def _describe_imputation(is_imputed: pd.DataFrame) -> list[str]:
    """Return a note on the variables with the most imputed cells, if any cell is imputed."""
    counts = is_imputed.sum().sort_values(ascending=False, kind="stable")
    counts = counts[counts > 0]
    if counts.empty:
        return []
    listed_counts = counts.iloc[:_MAX_LISTED_VARIABLES]
    text = ", ".join(f"{name!r} in {count:,}" for name, count in listed_counts.items())
    omitted_count = len(counts) - len(listed_counts)
    suffix = f" (and {omitted_count:,} more variables)" if omitted_count else ""
    return [f"Imputed from the training rows: {text} of {len(is_imputed):,} rows{suffix}."]

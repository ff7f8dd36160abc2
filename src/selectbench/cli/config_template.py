"""The text of the config that ``selectbench init`` writes."""

import os
from pathlib import Path
from typing import Any

import yaml

from selectbench.cli.config_inference import InferredConfig
from selectbench.errors import format_list
from selectbench.readers.drop_reasons import DropReason

_ROLE_REASONS = (DropReason.ID, DropReason.SITE, DropReason.OUTCOME, DropReason.EXCLUDED)
_GUESS_COMMENT = "a guess: please check"
_OPTIONAL_KEYS = """\
      # keep: [age]                             # in every model, never penalised
      # types: {stage: categorical}             # for codes that are stored as numbers
      # missing: [-99]                          # beside the usual NA, n/a and empty cells
      # where: {age: {min: 18}}                 # which rows to use
      # groups: {clinical: [age, stage], genes: ["ENSG*"]}
      # external: {other_hospital: other.csv}   # only ever scored
    # split: {kind: kfold, folds: 5}            # or holdout, subsample, site
    # methods: [projection, lasso, grasp, all_features]
    # models: [random_forest]                   # by default, those that suit the outcome
"""


def render_config(config: InferredConfig, name: str, output_directory: Path) -> str:
    """Return the YAML text. Its paths are relative to ``output_directory``."""
    tables = [
        table | {"path": _make_relative(table["path"], output_directory)} for table in config.tables
    ]
    if len(tables) == 1:
        lines = [_format_entry(key, value) for key, value in tables[0].items()]
    elif config.is_stack:
        lines = [f"stack:  # one table per site; {_GUESS_COMMENT}"]
        for label, table in zip(config.source_keys["stack"], tables, strict=True):
            value = table if len(table) > 1 else table["path"]
            lines.append(f"  {_format_entry(_format_value(label), value)}")
    else:
        lines = [
            f"path:  # joined on the ID; {_GUESS_COMMENT}",
            *(f"  - {_format_value(table)}" for table in tables),
        ]
    id_comment = _GUESS_COMMENT if "id" in config.guessed_keys else ""
    lines.append(_format_entry("id", config.id, id_comment) if config.id else "# id: patient_id")
    lines += _format_outcome(config)
    if config.site or not config.is_stack:
        lines.append(_format_entry("site", config.site) if config.site else "# site: hospital")
    if rule := config.proposals.get("absent_columns"):
        lines.append(_format_entry("absent_columns", rule, f"{_GUESS_COMMENT}; drop or impute"))
    if rule := config.proposals.get("repeated_rows"):
        lines.append(
            _format_entry("repeated_rows", rule, f"{_GUESS_COMMENT}; first, merge or keep")
        )
    if codes_by_column := config.proposals.get("missing"):
        lines.append(f"missing:  # {_GUESS_COMMENT}; move a column with real values to confirm")
        lines += [
            f"  {_format_entry(_format_value(column), codes)}"
            for column, codes in codes_by_column.items()
        ]
    if replacements := config.proposals.get("recode"):
        lines.append(_format_entry("recode", replacements, _GUESS_COMMENT))
    lines.append("# Every other column is a predictor. Exclude all that were recorded too late")
    lines.append("# to be known when a prediction is made. Names or globs:")
    excluded = config.proposals.get("exclude", [])
    lines.append(_format_entry("exclude", excluded, _GUESS_COMMENT if excluded else ""))
    dropped = [column for column, reason in config.dropped.items() if reason not in _ROLE_REASONS]
    if dropped:
        lines.append(f"# Left out anyway (`selectbench check` says why): {format_list(dropped)}")
    return (
        "# Check with `selectbench check`, then start with `selectbench run`.\n"
        "# Paths are relative to this file.\n"
        f"seed: 1\nstudies:\n  {_format_value(name)}:\n    data:\n"
        + "".join(f"      {line}\n" for line in lines)
        + _OPTIONAL_KEYS
    )


def _format_outcome(config: InferredConfig) -> list[str]:
    if not config.outcome.keys() & {"column", "event"}:
        return [
            "# TO DO: give one of these.",
            f"# outcome: {_format_value({'column': next(iter(config.candidates), 'died')})}",
            "# outcome: {time: months, event: status}",
        ]
    if config.candidates:
        comment = f"TO DO: add positive, from {format_list(config.candidates, 12)}"
    else:
        comment = _GUESS_COMMENT if "outcome" in config.guessed_keys else ""
    return [_format_entry("outcome", config.outcome, comment)]


def _make_relative(path: Path, directory: Path) -> str:
    """Return ``path`` relative to ``directory``, unless it is absolute and outside of it."""
    if path.is_absolute() and not path.is_relative_to(directory.resolve()):
        return str(path)
    return Path(os.path.relpath(path.parent.resolve() / path.name, directory.resolve())).as_posix()


def _format_entry(key: str, value: Any, comment: str = "") -> str:
    entry = f"{key}: {_format_value(value)}"
    return f"{entry}  # {comment}" if comment else entry


def _format_value(value: Any) -> str:
    """Return ``value`` as one line of flow-style YAML, with quotes where they are required."""
    text = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=1 << 30
    )
    return text.strip()[1:-1]

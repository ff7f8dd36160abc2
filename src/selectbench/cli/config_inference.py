"""Inference of a ``data`` section from a user's tables, for ``selectbench init``."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from selectbench.cli.outcome_inference import (
    guess_follow_up,
    guess_outcome,
    guess_positive,
    has_classes,
)
from selectbench.cohort.alignment import guess_id_column
from selectbench.cohort.faults import format_faults
from selectbench.cohort.join_keys import find_join_keys
from selectbench.cohort.main_table import prepare_main_table
from selectbench.cohort.outcome_classes import factorise_classes
from selectbench.cohort.stacking import read_site_stack, read_user_tables
from selectbench.cohort.status_words import has_binary_labels, is_unknown_class_label
from selectbench.cohort.task_inference import MIN_CLASSES, has_continuous_values
from selectbench.config.data import DataConfig, TableConfig
from selectbench.config.expansion import label_files
from selectbench.errors import InputError, format_list
from selectbench.readers.cells import matches_level, parse_boolean
from selectbench.readers.column_names import normalise_name, resolve_name
from selectbench.readers.drop_reasons import DropReason
from selectbench.readers.files import read_sheet
from selectbench.readers.numbers import parse_numbers
from selectbench.readers.sheet import ROW_LABEL, Sheet

_MAX_PROPOSAL_ROUNDS = 5
_REGISTRY_ID_NAME = re.compile(r"(cases?[._])?submitter_id|bcr_patient_barcode", re.IGNORECASE)
# The bookkeeping and follow-up columns of an export, by a column that identifies its format.
_NON_PREDICTORS_BY_MARKER = {
    r"redcap_\w+": r"redcap_\w+|\w+_complete",
    r"CNSR": r"PARAM(CD|N)?|EVNTDESC|CNSDTDSC|SRC(DOM|VAR|SEQ)|ADY|AVALU|ASEQ|DTHFL",
    r"cases\.submitter_id": r"(treatments|follow_ups)\..*",
    r"(.*\.)?days_to_death": r"(.*\.)?(cause_of_death.*|year_of_death"
    r"|(days_to_)?last_known_disease_status|progression_or_recurrence|days_to_recurrence"
    r"|(days_to_)?lost_to_followup|treatment_type|treatment_or_therapy)",
    r"Survival months": r"COD to .*|SEER .*death classification|Survival months flag"
    r"|Year of (follow-up|death) recode",
}
# In a TCGA barcode, the sample types 01 to 09 are tumours and 10 to 19 are normal tissue.
_NORMAL_BARCODE = re.compile(r"TCGA.\w\w.\w{4}.1\d")
_TUMOUR_BARCODE_PATTERN = r"^.{13}0\d"


@dataclass
class InferredConfig:
    """The keys of a ``data`` section that were given or inferred.

    Attributes
    ----------
    guessed_keys : the keys whose values were inferred.
    proposals : further keys, such as ``exclude`` and ``missing``, that fix faults in the data.
    candidates : the two-valued columns if ``outcome`` is unknown, or else the outcome's levels if
        ``positive`` is unknown.
    messages : a sentence on each inference, for the terminal.
    is_stack : whether ``tables`` are one per site, and not to be joined.
    load_error : the reason why the study does not load yet, if any.
    """

    tables: list[dict[str, Any]]
    id: str | None
    site: str | None
    outcome: dict[str, Any]
    guessed_keys: set[str] = field(default_factory=set)
    proposals: dict[str, Any] = field(default_factory=dict)
    dropped: dict[str, DropReason] = field(default_factory=dict)
    candidates: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    is_stack: bool = False
    load_error: str = ""

    @property
    def source_keys(self) -> dict[str, Any]:
        """The key ``path``, or ``stack`` with each table labelled by its file's name."""
        if not self.is_stack:
            return {"path": self.tables}
        labels = label_files((str(table["path"]) for table in self.tables), "stack")
        return {"stack": dict(zip(labels, self.tables, strict=True))}


def infer_config(
    paths: Sequence[Path],
    read_options: dict[str, Any],
    outcome: dict[str, Any],
    id_column: str | None,
    site_column: str | None,
) -> InferredConfig:
    """Infer the keys that are not given. ``read_options`` apply to the first table.

    An unreadable file or an unknown column raises ``InputError``. Errors in loading the study are
    returned in ``load_error``.
    """
    tables: list[dict[str, Any]] = [{"path": path} for path in paths]
    tables[0] |= read_options
    sheets = [read_sheet(TableConfig.model_validate(table)) for table in tables]
    sheet_by_column = {name: sheet for sheet in reversed(sheets) for name in sheet.columns}
    source = " + ".join(sheet.source for sheet in sheets)
    outcome_columns = {
        key: resolve_name(outcome[key], sheet_by_column, "the outcome", source)
        for key in outcome.keys() & {"column", "time", "event"}
    }
    config = InferredConfig(
        tables,
        id_column and resolve_name(id_column, sheet_by_column, "--id", source),
        site_column and resolve_name(site_column, sheet_by_column, "--site", source),
        outcome | outcome_columns,
    )
    if id_column is None and (guessed_id := _guess_id(sheets[0])):
        config.id = guessed_id
        config.guessed_keys.add("id")
        config.messages.append(f"Took {guessed_id!r} as the patient's ID.")
    if len(sheets) > 1 and _have_same_columns(sheets, outcome_columns.values()):
        config.is_stack = True
        tables[1:] = [read_options | table for table in tables[1:]]
        stack = {
            label: [TableConfig.model_validate(table)]
            for label, table in config.source_keys["stack"].items()
        }
        sheet_by_column = read_site_stack(stack, None).sheet_by_column
        config.messages.append(
            "Guessed that each table is a site, because they share their columns."
        )
    elif len(sheets) > 1:
        _infer_join_keys(config, sheets)
    if not outcome_columns:
        _guess_outcome(config, sheet_by_column)
    if time := config.outcome.get("time"):
        _guess_follow_up(config, sheet_by_column, time)
    if class_column := config.outcome.get("column") or config.outcome.get("event"):
        _guess_class_roles(config, sheet_by_column[class_column], class_column)
    if outcome_columns or class_column:
        _exclude_export_columns(config, sheet_by_column)
        _try_loading(config)
    return config


def _guess_id(sheet: Sheet) -> str | None:
    return next(filter(_REGISTRY_ID_NAME.fullmatch, sheet.columns), None) or guess_id_column(sheet)


def _have_same_columns(sheets: Sequence[Sheet], outcome_columns: Collection[str]) -> bool:
    """Test if each table has the outcome, and over half of its and the first table's columns."""
    names = [set(map(normalise_name, sheet.columns)) for sheet in sheets]
    outcome_names = set(map(normalise_name, outcome_columns))
    return all(
        outcome_names <= each and len(each & names[0]) > max(len(each), len(names[0])) / 2
        for each in names
    )


def _infer_join_keys(config: InferredConfig, sheets: list[Sheet]) -> None:
    """Find the first table's IDs in a column or the header of each other table."""
    if config.id is None or config.id not in sheets[0].columns:
        raise InputError("several tables are joined on an ID. Name the first one's with --id.")
    ids = set(sheets[0].get_text(config.id))
    for table, sheet in zip(config.tables[1:], sheets[1:], strict=True):
        keys = find_join_keys(ids, sheet, config.id) or {}
        table |= {key: value for key, value in keys.items() if value != config.id}
        if not isinstance(table.get("id"), dict):
            continue
        name = ROW_LABEL if "transpose" in keys else table["id"]["column"]
        labels = sheet.columns if "transpose" in keys else sheet.get_text(name)
        if any(map(_NORMAL_BARCODE.match, labels)):
            table["where"] = {name: {"matches": _TUMOUR_BARCODE_PATTERN}}
            config.messages.append(f"Guessed that only the tumour samples of {sheet.source} count.")


def _guess_outcome(config: InferredConfig, sheet_by_column: dict[str, Sheet]) -> None:
    if guess := guess_outcome(sheet_by_column):
        config.outcome = guess | config.outcome
        config.guessed_keys.add("outcome")
        config.messages.append(f"Guessed that the outcome is {format_list(guess.values())}.")
        return
    columns = list(sheet_by_column.items())[:300]
    config.candidates = [name for name, sheet in columns if has_classes(sheet, name, 2)]
    candidates = format_list(config.candidates) or "none"
    config.load_error = f"name the outcome. Columns with two values: {candidates}"


def _guess_follow_up(config: InferredConfig, sheet_by_column: dict[str, Sheet], time: str) -> None:
    if (guess := guess_follow_up(sheet_by_column, time)) != {"time": time}:
        config.outcome = guess | {
            key: value for key, value in config.outcome.items() if key != "time"
        }
        config.guessed_keys.add("outcome")
        config.messages.append(f"Guessed that follow-up is given by {guess}.")


def _guess_class_roles(config: InferredConfig, sheet: Sheet, name: str) -> None:
    if config.outcome.keys() & {"positive", "multiclass"} or has_continuous_values(
        parse_numbers(sheet, [name])[0]
    ):
        return
    declared = config.outcome.get("competing", ())
    levels = [
        level
        for level in factorise_classes(sheet, name)[1]
        if not any(matches_level(str(value), level) for value in declared)
    ]
    is_event = "event" in config.outcome
    if not is_event and (unknown_labels := list(filter(is_unknown_class_label, levels))):
        _add_proposal(config, {"missing": {name: unknown_labels}})
        levels = [level for level in levels if level not in unknown_labels]
    if positive := guess_positive(name, levels, is_event):
        config.outcome["positive"] = positive
        config.guessed_keys.add("outcome")
        config.messages.append(f"Guessed that {positive[0]!r} marks the event.")
    elif not is_event and len(levels) >= MIN_CLASSES and not has_binary_labels(levels):
        config.outcome["multiclass"] = True
        config.guessed_keys.add("outcome")
        config.messages.append(f"Guessed that each value is a class: {format_list(levels, 12)}.")
    elif None in map(parse_boolean, levels):
        config.candidates = levels


def _exclude_export_columns(config: InferredConfig, names: Collection[str]) -> None:
    for marker, pattern in _NON_PREDICTORS_BY_MARKER.items():
        if any(map(re.compile(marker).fullmatch, names)):
            matches = filter(re.compile(pattern).fullmatch, names)
            if excluded := [name for name in matches if name not in config.outcome.values()]:
                _add_proposal(config, {"exclude": excluded})


def _add_proposal(config: InferredConfig, proposal: Mapping[str, Any]) -> None:
    for key, value in proposal.items():
        if key == "id":
            config.id = value
        elif key == "outcome":
            config.outcome |= value
            config.messages += [f"Guessed {role}: {format_list(value[role])}." for role in value]
        elif key == "exclude":
            config.proposals[key] = [*config.proposals.get(key, ()), *value]
        elif key == "recode":
            config.proposals[key] = config.proposals.get(key, {}) | value
        elif key == "missing":
            codes_by_column = config.proposals.setdefault(key, {})
            for name, codes in value.items():
                merged = {*codes_by_column.get(name, ()), *map(_parse_code, codes)}
                codes_by_column[name] = sorted(
                    merged, key=lambda code: (isinstance(code, str), code)
                )
        else:
            config.proposals[key] = value
        config.guessed_keys.add(key)


def _parse_code(code: str | float) -> str | float:
    """Return a numeric ``code`` as a number, so that the config shows it without quotes."""
    try:
        number = float(code)
    except ValueError:
        return code
    return int(number) if number.is_integer() else number


def _try_loading(config: InferredConfig) -> None:
    """Load the main table, and apply the proposals of its faults until none has one.

    The faults that remain become ``load_error``.
    """
    table = None
    for _ in range(_MAX_PROPOSAL_ROUNDS):
        keys = config.source_keys | {"id": config.id, "site": config.site}
        data = DataConfig.model_validate(keys | {"outcome": config.outcome} | config.proposals)
        try:
            if table is None or table.ids is None:
                table = read_user_tables(data)
            main = prepare_main_table(table, data, seed=0)
        except InputError as error:
            config.load_error = str(error)
            break
        config.dropped, config.load_error = main.typed_columns.dropped, format_faults(main.faults)
        faults = takewhile(lambda fault: not fault.blocks_proposals, main.faults)
        if not (proposals := [fault.proposal for fault in faults if fault.proposal]):
            break
        # The other checks depend on which rows are patients, so those keys are settled first.
        row_proposals = [keys for keys in proposals if keys.keys() & {"id", "repeated_rows"}]
        for proposal in row_proposals[:1] or proposals:
            _add_proposal(config, proposal)
    for key, value in config.proposals.items():
        config.messages.append(
            f"Guessed {key}: {value if isinstance(value, str) else format_list(value)}."
        )

"""The config, checksums and versions of a run, without directories, times or patient IDs."""

import platform
from pathlib import PurePath
from typing import Any

import yaml

from selectbench import __version__
from selectbench.config.plugin_classes import format_plugin
from selectbench.config.split import SplitConfig
from selectbench.config.study import ComponentConfig
from selectbench.libraries import NUMERICAL_LIBRARIES, get_versions
from selectbench.readers.drop_reasons import DropReason
from selectbench.report.display_table import DisplayTable, Row
from selectbench.report.report_data import ReportData

_LEADING_KEYS = ("title", "data", "split", "methods")
_KEYS_WITH_CELL_VALUES = ("where", "missing")


def format_config(results: ReportData) -> str:
    """Return the study's config as YAML, without directories or values of possible identifiers."""
    study = results.study
    split_defaults = dict(SplitConfig.model_validate(study.split.kind))
    split = {
        key: value
        for key, value in study.split.model_dump().items()
        if value != split_defaults[key]
    }
    settings = study.model_dump(exclude_none=True, exclude={"batch_size"}) | {
        "data": study.data.model_dump(exclude_defaults=True),
        "split": {"kind": study.split.kind} | split,
        "methods": [_to_config_item(config) for config in study.methods],
        "models": [_to_config_item(config) for config in study.models],
    }
    settings = {key: settings[key] for key in _LEADING_KEYS if key in settings} | settings
    redacted = _redact_config(settings, _get_non_identifying_columns(results))
    config = {"seed": results.seed, "studies": {results.name: redacted}}
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None)


def _to_config_item(config: ComponentConfig) -> str | dict[str, Any]:
    """Return the shortest item of ``methods`` or ``models`` that gives ``config``."""
    label = {} if config.label == config.name else {"label": config.label}
    if not label and not config.options:
        return config.name
    options = {
        key: format_plugin(value) if isinstance(value, type) or hasattr(value, "fit") else value
        for key, value in config.options.items()
    }
    return {"name": config.name, **label, **options}


def _get_non_identifying_columns(results: ReportData) -> set[str]:
    """Return the casefolded names of the columns that are known not to identify patients.

    Any other column may be an identifier that was excluded before its cells were inspected.
    """
    description, site = results.description, results.study.data.site
    reasons = {DropReason.OUTCOME, DropReason.CONSTANT, DropReason.DATES}
    if site is not None and site.pattern is None:  # A pattern finds the site in a longer code.
        reasons.add(DropReason.SITE)
    dropped = [name for name, why in description.load_report.dropped.items() if why in reasons]
    predictors = description.characteristics.missing_fraction.index
    return {name.casefold() for name in ("*", *predictors, *dropped)}


def _redact_config(value: Any, disclosed_columns: set[str]) -> Any:
    """Reduce paths to file names, and withhold the cell values of other columns."""
    if isinstance(value, dict):
        redacted = {key: _redact_config(item, disclosed_columns) for key, item in value.items()}
        for key in _KEYS_WITH_CELL_VALUES:
            if isinstance(by_column := redacted.get(key), dict):
                withheld = [name for name in by_column if name.casefold() not in disclosed_columns]
                by_column |= dict.fromkeys(withheld, "(withheld)")
        return redacted
    if isinstance(value, list | tuple):
        return [_redact_config(item, disclosed_columns) for item in value]
    return value.name if isinstance(value, PurePath) else value


def build_provenance_tables(results: ReportData) -> list[DisplayTable]:
    checksums = results.description.load_report.checksums
    versions = {"selectbench": __version__, "Python": platform.python_version()}
    versions |= get_versions(*NUMERICAL_LIBRARIES, "matplotlib", "snakemake")
    file_rows: list[Row] = [[name, checksum] for name, checksum in checksums.items()]
    version_rows: list[Row] = [[package, version] for package, version in versions.items()]
    tables = [
        DisplayTable.from_rows("Data", ["File", "SHA-256"], file_rows),
        DisplayTable.from_rows("Software", ["Package", "Version"], version_rows),
    ]
    return [table for table in tables if table.rows]

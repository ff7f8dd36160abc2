"""A small copy of a run's aggregate results, to keep under version control."""

import shutil
from collections.abc import Iterable
from pathlib import Path

# An allowlist, so that no table with patient-level rows is copied.
_TABLES = ("performance", "recommendation", "stability", "redundancy", "recovery")
_REAL_COHORT_TABLES = ("comparisons", "site_performance", "logrank")
_FIGURES = ("performance", "shap_effect", "kaplan_meier", "integrated_brier", "varfs_grid")


def copy_snapshot(
    results_directory: Path, study_names: Iterable[str], output_directory: Path
) -> None:
    """Copy the claims, the overview, and each study's main tables and figures."""
    paths = [
        results_directory / "claims.tsv",
        *results_directory.glob("overview/*.png"),
        *results_directory.glob("overview/*.tsv"),
    ]
    for study_name in study_names:
        paths += _list_study_files(results_directory / study_name)
    for path in paths:
        if path.suffix != ".tsv" or _has_rows(path):
            target = output_directory / path.relative_to(results_directory)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)


def copy_leaderboard_snapshot(results_directory: Path, output_directory: Path) -> None:
    """Copy the leaderboard's tables and PNG figures, none of which has patient-level rows."""
    output_directory.mkdir(parents=True, exist_ok=True)
    details = [
        *results_directory.glob("leaderboard/*.tsv"),
        *results_directory.glob("leaderboard/*.png"),
    ]
    for path in [results_directory / "leaderboard.tsv", *details]:
        shutil.copyfile(path, output_directory / path.name)


def _list_study_files(study_directory: Path) -> list[Path]:
    tables_directory = study_directory / "tables"
    paths = [tables_directory / f"{name}.tsv" for name in _TABLES]
    is_simulated = _has_rows(tables_directory / "recovery.tsv")
    if not is_simulated:
        paths += [tables_directory / f"{name}.tsv" for name in _REAL_COHORT_TABLES]
        paths += [path for path in study_directory.glob("figures/*.png") if path.stem in _FIGURES]
    return paths


def _has_rows(table_path: Path) -> bool:
    return len(table_path.read_bytes().splitlines()) > 1

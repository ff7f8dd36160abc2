"""NHANES 2001-2014, assembled from the survey's raw files and its linked mortality files.

``nhanes-variables.csv`` lists the variables. In its sources, ``|`` separates the names that one
question has had in different cycles.
"""

import gzip
import io
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import pandas as pd

from selectbench.cohort.raw_dataset import RawDataset, compute_checksums
from selectbench.cohort.table import make_table
from selectbench.config.data import ColumnConfig
from selectbench.datasets.download import fetch_cohort_files
from selectbench.readers.sheet import from_frame

CYCLES = dict(zip("BCDEFGH", range(2001, 2015, 2), strict=True))
_MORTALITY_FIELDS = {"SEQN": (0, 6), "eligible": (14, 15), "dead": (15, 16), "months": (45, 48)}
# Answers not listed, such as "refused" and "don't know", become missing.
_YES_NO = {1: 1.0, 2: 0.0}


def read_variable_list() -> pd.DataFrame:
    with files(__package__).joinpath("nhanes-variables.csv").open() as file:
        return pd.read_csv(file, index_col="feature")


def load_nhanes() -> RawDataset:
    paths, variables = fetch_cohort_files("nhanes"), read_variable_list()
    cycles = [_load_cycle(letter, paths, variables) for letter in CYCLES]
    sheet = from_frame("nhanes", pd.concat(cycles, ignore_index=True))
    table = make_table(sheet, ColumnConfig(column="SEQN"))
    return RawDataset(
        table, groups=variables["group"].to_dict(), checksums=compute_checksums(paths.values())
    )


def _load_cycle(letter: str, paths: Mapping[str, Path], variables: pd.DataFrame) -> pd.DataFrame:
    """Return the cycle's adults who were examined and have mortality follow-up."""
    year = CYCLES[letter]
    parts = [_read_xport(paths[name]) for name in paths if name.endswith(f"_{letter}.xpt.gz")]
    raw = pd.concat(parts, axis=1)
    raw = raw.loc[(raw["RIDAGEYR"] >= 20) & (raw["RIDSTATR"] == 2), ~raw.columns.duplicated()]
    mortality = pd.read_fwf(
        paths[f"NHANES_{year}_{year + 1}_MORT_2019_PUBLIC.dat"],
        colspecs=list(_MORTALITY_FIELDS.values()),
        names=list(_MORTALITY_FIELDS),
        na_values=".",
        index_col="SEQN",
    )
    followed_up = mortality[(mortality["eligible"] == 1) & mortality["months"].notna()]
    columns = {name: _extract_variable(raw, str(name), row) for name, row in variables.iterrows()}
    table = followed_up[["months", "dead"]].join(pd.DataFrame(columns), how="inner")
    return table.assign(cycle=year).sort_index().reset_index(names="SEQN")


def _read_xport(path: Path) -> pd.DataFrame:
    import pyreadstat  # pandas would read each zero as 5.4e-79

    content = io.BytesIO(gzip.decompress(path.read_bytes()))
    frame, _ = pyreadstat.read_xport(content, encoding="latin1", disable_datetime_conversion=True)
    return frame.set_index(frame.pop("SEQN").astype(int))


def _extract_variable(raw: pd.DataFrame, name: str, definition: pd.Series) -> pd.Series:
    if name in _DERIVED_VARIABLES:
        values = _DERIVED_VARIABLES[name](raw)
    else:
        values = raw[
            next(source for source in definition["nhanes_source"].split("|") if source in raw)
        ]
    if definition["type"] == "categorical":
        levels = definition["unit_or_levels"].split("; ")
        return values.map(dict(enumerate(levels, start=1))).astype(pd.CategoricalDtype(levels))
    return values.map(_YES_NO) if definition["type"] == "binary" else values


def _derive_smoking_status(raw: pd.DataFrame) -> pd.Series:
    """Return 1 for never (under 100 cigarettes in a lifetime), 2 for former and 3 for current."""
    current_status = raw["SMQ040"].map({3: 2, 1: 3, 2: 3})
    return current_status.where(raw["SMQ020"] == 1).mask(raw["SMQ020"] == 2, 1)


def _compute_mean_pressure(raw: pd.DataFrame, prefix: str) -> pd.Series:
    readings = raw[[f"{prefix}{number}" for number in (1, 2, 3, 4)]]
    return readings[readings > 0].mean(axis=1)


_DERIVED_VARIABLES = {
    "smoking": _derive_smoking_status,
    "systolic_bp": lambda raw: _compute_mean_pressure(raw, "BPXSY"),
    "diastolic_bp": lambda raw: _compute_mean_pressure(raw, "BPXDI"),
    "irregular_pulse": lambda raw: 3 - raw["BPXPULS"],  # 1 is regular, 2 irregular
}

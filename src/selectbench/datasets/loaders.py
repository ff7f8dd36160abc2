"""Loaders of the public cohorts. Their outcomes and other defaults are in ``registry``."""

import warnings
from importlib.resources import as_file, files

import pandas as pd

from selectbench.cohort.raw_dataset import RawDataset, VariabilityInput, compute_checksums
from selectbench.cohort.table import Table, make_table, read_table
from selectbench.config.data import ColumnConfig, TableConfig
from selectbench.datasets.download import fetch_cohort_files
from selectbench.datasets.microarray import CLASS_COLUMN, MICROARRAY_COHORTS, MICROARRAY_DIRECTORY
from selectbench.datasets.nhanes import load_nhanes
from selectbench.datasets.radmlbench import RADMLBENCH_COHORTS
from selectbench.readers.sheet import ROW_LABEL, from_frame

# PyRadiomics renamed these features after the prostate cohort was published.
_RENAMED_SHAPE_FEATURES = {
    "original_shape_Volume": "original_shape_VoxelVolume",
    "original_shape_MajorAxis": "original_shape_MajorAxisLength",
    "original_shape_MinorAxis": "original_shape_MinorAxisLength",
}


def load_builtin(name: str) -> RawDataset:
    """Load a cohort from the SurvSet package."""
    from SurvSet.data import SurvLoader

    with warnings.catch_warnings():
        # SurvSet's tables were pickled under NumPy 1.
        warnings.filterwarnings("ignore", r"numpy\.core", DeprecationWarning)
        frame = SurvLoader().load_dataset(name)["df"]
    if name == "rhc":  # "missing" means that there is no secondary disease.
        frame["fac_cat2"] = frame["fac_cat2"].cat.rename_categories({"missing": "none"})
    table = make_table(from_frame(name, frame), ColumnConfig(column="pid"))
    with as_file(files("SurvSet") / "resources" / "pickles" / f"{name}.pickle") as path:
        return RawDataset(table, checksums=compute_checksums([path]))


def load_downloaded(name: str) -> RawDataset:
    """Load a cohort from the mirror or the cache, after downloading it if necessary."""
    if name in RADMLBENCH_COHORTS:
        return _load_single_table(name, ColumnConfig(column="ID"))
    if name in MICROARRAY_COHORTS:
        return _load_microarray(name)
    loaders = {
        "nhanes": load_nhanes,
        "bladder": lambda: _load_single_table("bladder", None),
        "glioma": lambda: _load_single_table("glioma", ColumnConfig(column="ID")),
        "ispy2": _load_ispy2,
    }
    return loaders[name]()


def load_prostate_retest() -> Table:
    """Load two scans per patient, with a row for each segmented structure."""
    paths = fetch_cohort_files("prostate_retest").values()
    configs = [TableConfig(path=path, rename=_RENAMED_SHAPE_FEATURES) for path in paths]
    return read_table(configs, ColumnConfig(column="study", pattern="^[^_]+"))


def _load_single_table(name: str, id_config: ColumnConfig | None) -> RawDataset:
    paths = fetch_cohort_files(name).values()
    table = read_table([TableConfig(path=path) for path in paths], id_config)
    return RawDataset(table, checksums=compute_checksums(paths))


def _load_microarray(name: str) -> RawDataset:
    """Read an R list of the matrix ``x`` and the factor ``y``. Unnamed columns are numbered."""
    from rdata import read_rda

    (path,) = fetch_cohort_files(f"{MICROARRAY_DIRECTORY}/{name}").values()
    cohort = read_rda(path, default_encoding="ascii")[name]
    matrix = cohort["x"]
    frame = pd.DataFrame(matrix.to_pandas() if hasattr(matrix, "to_pandas") else matrix)
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = pd.Index([f"gene_{index + 1}" for index in frame.columns])
    frame = frame.assign(**{CLASS_COLUMN: list(cohort["y"])})
    return RawDataset(
        make_table(from_frame(name, frame), None), checksums=compute_checksums([path])
    )


def _load_ispy2() -> RawDataset:
    paths = fetch_cohort_files("ispy2")
    image, clinical, iccs = (
        TableConfig(path=paths[f"{name}.csv"])
        for name in ("image_features", "clinical_features", "iccs")
    )
    icc_table = read_table([iccs], None)
    return RawDataset(
        read_table([image, clinical], ColumnConfig(column=ROW_LABEL)),
        variability={
            column.lower(): VariabilityInput("icc", icc_table, column)
            for column in ("Perturbation", "Interphase", "Interobserver")
        },
        checksums=compute_checksums(paths.values()),
    )

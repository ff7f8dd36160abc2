from pathlib import Path

import pytest

from selectbench.config.data import TableConfig
from selectbench.readers.files import read_sheet


@pytest.fixture
def read(tmp_path, save):
    """Read ``content`` into a sheet."""

    def read_content(content, name="cohort.csv", keep_sparse_rows=False, **keys):
        config = TableConfig(path=tmp_path / save(content, name), **keys)
        return read_sheet(config, keep_sparse_rows=keep_sparse_rows)

    return read_content


@pytest.fixture(scope="session")
def samples():
    """The contents, by name, of the synthetic files that Python's dependencies cannot write."""
    paths = sorted((Path(__file__).parent / "samples").glob("*.*"))
    return {path.name: path.read_bytes() for path in paths if path.stem != "make_samples"}


@pytest.fixture
def read_cells(read):
    """Read ``content``, and return each column's cells as text."""

    def read_content(content, **keys):
        sheet = read(content, **keys)
        return {name: sheet.get_text(name).tolist() for name in sheet.columns}

    return read_content

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from selectbench.config.data import DataConfig
from selectbench.datasets.loading import load_cohort

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The directory of public sample files and mirrored cohorts, outside the project."""
    directory = ROOT.parent / "shared"
    if not directory.is_dir():
        pytest.skip("needs the public sample files in ../shared")
    return directory


@pytest.fixture(scope="session")
def reference():
    """The directory of values from R survival, glmnet, pROC and cvxpy."""
    return ROOT / "tests" / "data" / "reference"


@pytest.fixture
def frame():
    """Forty synthetic patients."""
    rng, n = np.random.default_rng(0), 40
    table = pd.DataFrame(
        {
            "patient": [f"{k:03d}" for k in range(1, n + 1)],
            "age": rng.integers(30, 90, n),
            "größe": rng.normal(170, 9, n).round(1),
            "crp": rng.gamma(2, 2, n).round(3),
            "sex": rng.choice(["Female", "Male"], n),
            "months": rng.exponential(20, n).round(1),
            "died": rng.choice(["no", "yes"], n),
        }
    )
    table.loc[[3, 9], "crp"] = np.nan
    return table


@pytest.fixture
def save(tmp_path):
    """Write a data frame, text or bytes to a file, and return its name."""

    def save_file(content, name="cohort.csv"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return save_file


@pytest.fixture
def load(tmp_path, save):
    """Load a cohort from ``content``, or from the keys alone."""

    def load_content(content=None, seed=1, **keys):
        if content is not None:
            keys["path"] = save(content)
        if "path" in keys:
            keys.setdefault("outcome", "died")
        data = DataConfig.model_validate(keys, context={"directory": tmp_path})
        assert DataConfig.model_validate_json(data.model_dump_json()) == data
        return load_cohort(data, seed)

    return load_content

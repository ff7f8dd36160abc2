import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def patients():
    """Two hundred synthetic patients with a survival outcome."""
    rng, n = np.random.default_rng(1), 200
    return pd.DataFrame(
        {
            "patient": [f"P{k:03d}" for k in range(n)],
            "age": rng.integers(30, 90, n),
            "crp": rng.gamma(2, 2, n).round(2),
            "days": rng.exponential(600, n).astype(int) + 1,
            "died": rng.integers(0, 2, n),
        }
    )

"""CPU seconds of every selector at its defaults, on a tall and a wide table.

OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/methods/speed.py [NAME ...]
"""

import sys
import time
from itertools import product

import numpy as np
from scipy.signal import lfilter
from truth import OUTCOMES

from selectbench import make_selector
from selectbench.methods.registry import METHOD_NAMES

SHAPES = ((30_000, 100), (100, 50_000))
GROUPED = ("exclusive_lasso", "group_lasso", "sparse_group_lasso", "ipf_lasso")


def make_table(n, p, task_name):
    """Neighbours correlate at 0.5, ten columns carry signal, and there are four sites."""
    rng = np.random.default_rng(0)
    X = lfilter([0.75**0.5], [1, -0.5], rng.normal(size=(n, p)), axis=1)
    return (
        X,
        OUTCOMES[task_name](X[:, :: p // 10] @ rng.uniform(0.3, 1.2, 10), rng),
        np.arange(n) % 4,
    )


def time_selector(name, X, y, site):
    p = X.shape[1]
    options = {"feature_groups": np.arange(p) * 10 // p} if name in GROUPED else {}
    start = time.process_time()
    selector = make_selector(name, **options).fit(X, y, site=site)
    assert selector.converged_ or name == "varfs_paper"
    return time.process_time() - start


if __name__ == "__main__":
    cases = list(product(SHAPES, OUTCOMES))
    tables = [make_table(*shape, task_name) for shape, task_name in cases]
    print(
        "| selector |", " | ".join(f"{n:,} x {p:,} {task_name}" for (n, p), task_name in cases), "|"
    )
    for name in sys.argv[1:] or METHOD_NAMES:
        time_selector(name, *make_table(100, 20, "binary"))  # Imports and the kernels' cache.
        times = (f"{time_selector(name, *data):.1f}" for data in tables)
        print(f"| `{name}` |", " | ".join(times), "|", flush=True)

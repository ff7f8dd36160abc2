"""mRMR beside mrmr-selection and mrmrs: the same order, and CPU time on one thread.

pip install mrmr-selection==0.2.8 mrmrs==0.1.3
OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=1 RAYON_NUM_THREADS=1 \
    python benchmarks/methods/mrmr_peers.py
"""

import time
from functools import partial
from itertools import product

import mrmr
import mrmrs
import pandas as pd
import polars as pl
from speed import make_table

from selectbench import make_selector

PEER = {"binary": mrmr.mrmr_classif, "continuous": mrmr.mrmr_regression}
TASK = {"binary": "classification", "continuous": "regression"}


def time_function(function, runs):
    """Return a function's result and its minimum CPU time in milliseconds."""
    times = []
    for _ in range(runs):
        start = time.process_time()
        result = function()
        times.append(1000 * (time.process_time() - start))
    return result, min(times)


def compare_with_peers(n, p, task_name, size):
    """Each tool gets the table in its own form, built before the clock starts."""
    X, y, _ = make_table(n, p, task_name)
    y = y.astype(int) if task_name == "binary" else y
    frame = pd.DataFrame(X).add_prefix("x")
    polar = pl.DataFrame(X, schema=list(frame.columns))
    selector, selectbench_ms = time_function(
        partial(make_selector("mrmr", n_features=size).fit, frame, y), 7
    )
    _, rust_ms = time_function(
        partial(mrmrs.mrmr, polar, pl.Series("y", y), size, TASK[task_name]), 7
    )
    order, python_ms = time_function(
        partial(PEER[task_name], frame, pd.Series(y), K=size, n_jobs=1, show_progress=False), 1
    )
    return {
        "shape": f"{n} x {p}",
        "outcome": task_name,
        "n_features": size,
        "same order": list(selector.selected_) == order,
        "selectbench ms": selectbench_ms,
        "mrmrs ms": rust_ms,
        "mrmr-selection ms": python_ms,
        "mrmrs / selectbench": rust_ms / selectbench_ms,
    }


if __name__ == "__main__":
    cases = product(((200, 2000), (5000, 500)), PEER, (10, 30))
    rows = [compare_with_peers(*shape, task_name, size) for shape, task_name, size in cases]
    print(pd.DataFrame(rows).round(1).to_string(index=False))

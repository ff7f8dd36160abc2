"""The agreement of GRASP's selections between seeds, on radMLBench files.

python benchmarks/methods/grasp_seeds.py FILE.gz ...
"""

import sys
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from selectbench import make_selector

SEEDS = range(4)


def main() -> None:
    means = []
    for path in map(Path, sys.argv[1:]):
        table = pd.read_csv(path)
        X, y = table.drop(columns=["ID", "Target"]).to_numpy(float), table["Target"]
        start = time.process_time()
        sets = [set(make_selector("grasp", random_state=s).fit(X, y).selected_) for s in SEEDS]
        seconds = (time.process_time() - start) / len(SEEDS)
        # A pair of empty selections is left out. One empty selection counts as 0.
        if indices := [len(a & b) / len(a | b) for a, b in combinations(sets, 2) if a | b]:
            means.append(np.mean(indices))
        jaccard = f"{means[-1]:.2f}" if indices else "NA"
        print(path.stem, X.shape, [*map(len, sets)], jaccard, f"{seconds:.2f} s", flush=True)
    print(f"Mean Jaccard index {np.mean(means):.3f} on {len(means)} cohorts")


if __name__ == "__main__":
    main()

"""`boruta` against the PyPI package of that name: agreement and CPU time.

pip install boruta
python benchmarks/methods/boruta_peer.py
"""

import time

import numpy as np
from boruta import BorutaPy
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from selectbench import make_selector

TREE_COUNT, MAX_DEPTH, MAX_ITER = 100, 5, 30


def main() -> None:
    for n, p in ((200, 300),):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(n, p))
        X[:, :10] += 0.7 * rng.normal(size=(n, 1))
        y = 1 * (0.5 * X[:, :10].sum(axis=1) + rng.logistic(size=n) > 0)
        selector = make_selector(
            "boruta", n_estimators=TREE_COUNT, max_depth=MAX_DEPTH, max_iter=MAX_ITER
        ).fit(X, y)
        start = time.process_time()
        support = selector.fit(X, y).get_support()
        seconds = time.process_time() - start
        print(f"{n} x {p}: {support[:10].sum()} true, {support[10:].sum()} false, {seconds:.2f} s")
        for forest_type in (ExtraTreesClassifier, RandomForestClassifier):
            peer = BorutaPy(
                forest_type(max_depth=MAX_DEPTH), TREE_COUNT, max_iter=MAX_ITER + 1, random_state=0
            )
            start = time.process_time()
            peer_support = peer.fit(X, y).support_
            ratio = (time.process_time() - start) / seconds
            print(
                f"  BorutaPy, {forest_type.__name__}: {peer_support[:10].sum()} true, "
                f"{peer_support[10:].sum()} false, Jaccard index "
                f"{(support & peer_support).sum() / (support | peer_support).sum():.2f}, "
                f"{ratio:.0f} times as long",
                flush=True,
            )


if __name__ == "__main__":
    main()

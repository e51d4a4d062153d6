"""How fit time and working memory grow with rows and features. It needs Linux.

    python benchmarks/scaling.py [--rows 100000] [--features 20] [--threads 1] [--only TEXT]

Each model is fitted at a base size, at 10 times the rows and at 10 times the features, each in a
process of its own. Working memory is the peak resident size during `fit`, less that before it and
less the fitted model. Its budget is 4 times the float32 size of X, and for each thread twice that
size and 100 bytes a row.
"""

import argparse
import math
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from sklearn.base import clone, is_classifier

import cyboost as cb

MODELS = {
    "200 Gini stumps": cb.AdaBoostClassifier(n_estimators=200),
    "200 DecisionStumps": cb.AdaBoostClassifier(cb.DecisionStump(), n_estimators=200),
    "AdaBoost.R2, 50 rounds": cb.AdaBoostRegressor(),
    "regression forest, 4 trees": cb.RandomForestRegressor(4),
    "classification forest, 10 trees": cb.RandomForestClassifier(10),
    "extra regression trees, 4": cb.ExtraTreesRegressor(4),
}
GROWTH = 10


def make_data(n_rows, n_features, classes):
    """Friedman's first problem, with X in float64 as most callers hold it."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, n_features))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
    y += 10 * X[:, 3] + 5 * X[:, 4] + rng.normal(size=n_rows)
    return X, y > np.median(y) if classes else y


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(name, n_rows, n_features, n_threads, repeats):
    """The least seconds that a fit takes, and the working bytes of the first."""
    model = clone(MODELS[name]).set_params(n_jobs=n_threads, random_state=0)
    X, y = make_data(n_rows, n_features, is_classifier(model))
    clone(model).fit(X[:200], y[:200])  # loads the kernels

    def timed_fit():
        start = time.perf_counter()
        model.fit(X, y)
        return time.perf_counter() - start

    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = resident_bytes("VmRSS")
    seconds = [timed_fit()]
    model_bytes = model._trees.nodes.nbytes + model._trees.values.nbytes
    working = resident_bytes("VmHWM") - before - model_bytes
    seconds += [timed_fit() for _ in range(repeats - 1)]
    return min(seconds), working


def measure_apart(*case):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, *case).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--features", type=int, default=20, help="5 or more")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="run the models whose name contains this")
    args = parser.parse_args()

    rows, features = args.rows, args.features
    shapes = [(rows, features), (GROWTH * rows, features), (rows, GROWTH * features)]
    n_log_n = GROWTH * math.log(GROWTH * rows) / math.log(rows)
    print(f"Threads: {args.threads}. For {GROWTH} times the rows, n log n is {n_log_n:.1f}.\n")
    print("| model | X | seconds | growth | working MB | growth | over float32 X | of budget |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name in (name for name in MODELS if args.only in name):
        base = None
        for n_rows, n_features in shapes:
            seconds, working = measure_apart(name, n_rows, n_features, args.threads, args.repeats)
            base = base or (seconds, working)
            size = 4 * n_rows * n_features
            budget = 4 * size + args.threads * (2 * size + 100 * n_rows)
            print(
                f"| {name} | {n_rows:,} by {n_features} | {seconds:.3f} | {seconds / base[0]:.1f} "
                f"| {working / 1e6:.1f} | {working / base[1]:.1f} | {working / size:.1f} "
                f"| {working / budget:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

"""scikit-learn's estimators with the patch on: python benchmarks/patch.py

CPU times on one thread, taken in turns, on the "large" sets of the other benchmarks. A fit is
compared with cyboost's own estimator, and a prediction with the same call without the patch.
"""

import time

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.datasets import make_classification, make_friedman1

import cyboost

MODELS = [
    ("AdaBoostClassifier", {"n_estimators": 200}),
    ("AdaBoostRegressor", {"n_estimators": 50}),
    ("GradientBoostingClassifier", {"n_estimators": 100}),
    ("GradientBoostingRegressor", {"n_estimators": 100}),
    ("RandomForestClassifier", {"n_estimators": 20}),
    ("RandomForestRegressor", {"n_estimators": 10}),
    ("ExtraTreesClassifier", {"n_estimators": 20}),
    ("RandomForestClassifier", {"n_estimators": 50, "max_depth": 6}),
]
N_ROWS, BATCHES = 100_000, (1, 10_000)


def least_seconds(calls, n_turns):
    """Each call is a pair: whether the patch is on, and a function."""
    times = np.empty((n_turns, len(calls)))
    for turn, at in np.ndindex(times.shape):
        is_patched, call = calls[at]
        (cyboost.patch_sklearn if is_patched else cyboost.unpatch_sklearn)()
        start = time.process_time()
        call()
        times[turn, at] = time.process_time() - start
    return times.min(axis=0)


def measure(name, parameters):
    ours, theirs = (getattr(of, name)(random_state=0, **parameters) for of in (cyboost, ensemble))
    if is_classifier(ours):
        X, y = make_classification(N_ROWS, 50, n_informative=20, random_state=0)
    else:
        X, y = make_friedman1(N_ROWS, 20, noise=1, random_state=0)
    fits = least_seconds([(False, lambda: ours.fit(X, y)), (True, lambda: theirs.fit(X, y))], 2)
    cells = [f"{seconds:.2f} s" for seconds in fits]
    for n_rows in BATCHES:
        calls = [(on, lambda n_rows=n_rows: theirs.predict(X[:n_rows])) for on in (False, True)]
        cells.append("{:.1f} → {:.1f} ms".format(*1e3 * least_seconds(calls, 3)))
    return cells


def main():
    print("| | cyboost's fit | patched fit | predict 1 row | predict 10,000 |")
    print("|---|--:|--:|--:|--:|")
    for name, parameters in MODELS:
        call = ", ".join(f"{key}={value}" for key, value in parameters.items())
        print(f"| `{name}({call})` | {' | '.join(measure(name, parameters))} |", flush=True)


if __name__ == "__main__":
    main()

"""AdaBoost's held-out log loss, over that of the best scale for those very rows.

    python benchmarks/probabilities.py FOLDER

The peer is scikit-learn's CalibratedClassifierCV, with temperature scaling on five folds, around
the same model. "fit" is a fit's time over that of its rounds alone.
"""

import sys
import time
from pathlib import Path
from statistics import geometric_mean
from unittest import mock

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss

from cyboost import AdaBoostClassifier, DecisionTreeClassifier

SETS = ["adult", "covertype93k", "letter", "mnist5k", "skin", "spambase"]
FLOOR = np.log(np.finfo(float).eps)  # which `log_loss` puts under a log probability


def least_loss(model: AdaBoostClassifier, X: pd.DataFrame, y: np.ndarray) -> float:
    votes = model.decision_function(X)
    votes = np.c_[-votes, votes] if votes.ndim == 1 else votes

    def loss(log_scale: float) -> float:
        logs = log_softmax(np.exp(log_scale) * votes / votes.std(), axis=1)
        return -logs[np.arange(len(y)), y].clip(FLOOR).mean()

    near = min(np.arange(-6, 8, 0.25), key=loss)  # with the floor, the loss is not convex
    return minimize_scalar(loss, bounds=(near - 0.25, near + 0.25)).fun


def fit_ratio(model: AdaBoostClassifier, X: pd.DataFrame, y: np.ndarray) -> float:
    """The least of three runs of each, taken in turns."""

    def seconds() -> float:
        start = time.perf_counter()
        model.fit(X, y)
        return time.perf_counter() - start

    bare, whole = [], []
    for _ in range(3):
        with mock.patch("cyboost._estimators.adaboost_classifier.choose_scale", return_value=1.0):
            bare.append(seconds())
        whole.append(seconds())
    return min(whole) / min(bare)


def main(folder: Path) -> None:
    for algorithm in "SAMME", "SAMME.R":
        rows = []
        for name in SETS:
            X = pd.read_parquet(folder / f"{name}.parquet").sample(frac=1, random_state=3)
            y, n = pd.factorize(X.pop("target"), sort=True)[0], len(X) * 3 // 4
            for depth in 1, 3, 7:
                member = DecisionTreeClassifier(max_depth=depth)
                model = AdaBoostClassifier(member, n_estimators=100, algorithm=algorithm)
                slowdown = fit_ratio(model.set_params(random_state=3), X[:n], y[:n])
                peer = CalibratedClassifierCV(model, method="temperature", ensemble=False)
                least = least_loss(model, X[n:], y[n:])
                losses = (
                    log_loss(y[n:], each.predict_proba(X[n:])) / least
                    for each in (model, peer.fit(X[:n], y[:n]))
                )
                rows.append((name, depth, *losses, slowdown))
        table = pd.DataFrame(rows, columns=["set", "depth", "cyboost", "peer", "fit"])
        print(algorithm, table.round(3).to_string(index=False), sep="\n")
        print(table[["cyboost", "peer"]].agg(geometric_mean).round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

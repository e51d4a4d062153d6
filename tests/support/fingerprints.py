"""Hashes of all that a model learns and says. As a script, it prints them for every estimator."""

import hashlib
import json
import warnings

import numpy as np
from every_estimator import ESTIMATORS, answers, fitted, toy, trees_of
from scipy.sparse import csr_array
from sklearn.base import clone

LAYOUTS = ["dense", "wide", "sparse"]


def fingerprint(model, layout, n_rows, n_features, **parameters):
    """Fit on float targets and weights, with missing values and a column of few values."""
    X, y = toy(model, n_rows, n_features)
    X[::11, 1], X[:, 2] = np.nan, X[:, 2].round()
    if layout == "wide":
        X[:, 0] = 1e9 + X[:, 0]
    X = csr_array(X) if layout == "sparse" else X
    if hasattr(model, "oob_score"):
        model = clone(model).set_params(bootstrap=True, oob_score=True)
    with warnings.catch_warnings(action="ignore"):  # of rows that are never out of bag
        found = fitted(model, X, y, np.random.default_rng(0).exponential(size=n_rows), **parameters)
    arrays = [answers(found, X), answers(found, X[:3]), found.feature_importances_]
    for name in ("estimator_weights_", "oob_prediction_", "oob_decision_function_", "oob_score_"):
        arrays.append(getattr(found, name, 0))
    for tree in trees_of(found):
        arrays += [tree.feature, tree.threshold, tree.value, tree.impurity]
    return hashlib.sha256(b"".join(np.asarray(array).tobytes() for array in arrays)).hexdigest()


def every_fingerprint():
    return {
        f"{name}, {layout}": fingerprint(model, layout, 1500, 11)
        for name, model in ESTIMATORS.items()
        for layout in LAYOUTS
    }


if __name__ == "__main__":
    print(json.dumps(every_fingerprint()))

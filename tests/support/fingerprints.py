"""Hashes of what models learn and predict, on cases that take every path through the kernels.

fingerprints.json holds the expected ones. Only a change that is meant to alter models may rewrite
it, by `python tests/support/fingerprints.py > tests/support/fingerprints.json`.

The hashes hold on any machine. The data come from RandomState, whose stream is frozen, by
arithmetic that IEEE 754 defines to the bit. Logarithms and exponentials are not so defined: the
few that boosting takes in Python are replaced here by correctly rounded ones, and for those that
entropy and the Poisson deviance take in C, `libm_fingerprint` tells whether they are the same.
"""

import hashlib
import json
import math
import warnings
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
from every_estimator import answers, trees_of
from scipy.sparse import csc_array, csr_array
from sklearn.base import clone, is_classifier

import cyboost as cb
from cyboost._model import votes
from cyboost._training.adaboost import algorithms

GOLDEN = Path(__file__).with_suffix(".json")
TREE_FIELDS = (
    *("children_left", "children_right", "feature", "threshold", "missing_go_to_left"),
    *("impurity", "n_node_samples", "weighted_n_node_samples", "value"),
)


@dataclass(frozen=True)
class Case:
    model: object
    n_rows: int = 1500
    n_features: int = 11
    n_classes: int = 3
    n_outputs: int = 1
    layout: str = "dense"  # or "sparse", or "float64" for a column that float32 would flatten
    missing: bool = False
    fractional: bool = False  # weights and targets are fractions, not whole numbers

    @property
    def uses_libm(self):
        parameters = self.model.get_params()
        criterion = parameters.get("criterion") or parameters.get("estimator__criterion")
        return criterion in ("entropy", "poisson")

    def data(self):
        """X, y and weights. Columns are by turns continuous, mostly zero, of 9 values and of 2."""
        random = np.random.RandomState(0)
        X = random.random_sample((self.n_rows, self.n_features)) * 4 - 2
        X[:, 1::4] *= random.random_sample(X[:, 1::4].shape) < 0.3
        X[:, 2::4] = np.floor(X[:, 2::4] * 2.25)
        X[:, 3::4] = X[:, 3::4] > 1
        X[:, -1], X[:, -2] = 7, X[:, 2]  # a constant, and a copy whose splits all tie
        signal = 2 * X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] - X[:, 4] * X[:, 4]
        y = signal[:, None] + 3 * random.random_sample((self.n_rows, self.n_outputs))
        y -= y.min()
        if is_classifier(self.model):
            y = y.argsort(0, kind="stable").argsort(0) * self.n_classes // self.n_rows
        elif not self.fractional:
            y = np.floor(10 * y)
        weights = None
        if self.fractional:
            weights = random.random_sample(self.n_rows) * (np.arange(self.n_rows) % 13 > 0)
            if self.n_rows > 8192:  # NumPy's releases add more in different orders, so be exact
                weights = np.floor(weights * 2**30) / 2**30
        if self.missing:
            X[::11, 0], X[signal > 3, 5], X[::3, 6] = np.nan, np.nan, np.nan
        if self.layout == "float64":
            X[:, 0] += 1e9
        X = csr_array(X) if self.layout == "sparse" else X
        return X, y[:, 0] if self.n_outputs == 1 else y, weights


def _on_every_input(models):
    inputs = {
        "whole": {},
        "fractional": {"fractional": True, "missing": True},
        "float64": {"layout": "float64", "missing": True},
        "sparse": {"layout": "sparse", "fractional": True, "missing": True},
    }
    return {
        f"{name}, {kind}": Case(model, **options)
        for name, model in models.items()
        for kind, options in inputs.items()
    }


def _forest(kind, n_estimators=3, max_features=0.5, **parameters):
    return kind(n_estimators, max_features=max_features, random_state=0, **parameters)


def _tree(kind, **parameters):
    return kind(random_state=0, **parameters)


def _boost(estimator=None, n_estimators=25, kind=cb.AdaBoostClassifier, **parameters):
    return kind(estimator, n_estimators=n_estimators, random_state=0, **parameters)


def _r2(estimator=None, n_estimators=12, **parameters):
    return _boost(estimator, n_estimators, cb.AdaBoostRegressor, **parameters)


RFC, RFR = cb.RandomForestClassifier, cb.RandomForestRegressor
ETC, ETR = cb.ExtraTreesClassifier, cb.ExtraTreesRegressor
DTC, DTR = cb.DecisionTreeClassifier, cb.DecisionTreeRegressor
STUMP = cb.DecisionStump()
MONOTONIC = {"monotonic_cst": [1, 0, 0, 1, -1, 0, 0, 0, 0, 0, 0]}
LEAF_RULES = {"min_samples_leaf": 7, "min_samples_split": 30, "min_weight_fraction_leaf": 0.004}
ROUGH = {"fractional": True, "missing": True}

CASES = _on_every_input(
    {
        "forest, gini": _forest(RFC),
        "forest, entropy": _forest(RFC, criterion="entropy"),
        "forest, squared error": _forest(RFR),
        "forest, absolute error": _forest(RFR, 2, criterion="absolute_error"),
        "forest, poisson": _forest(RFR, criterion="poisson"),
        "extra trees, gini": _forest(ETC),
        "extra trees, entropy": _forest(ETC, criterion="entropy"),
        "extra trees, squared error": _forest(ETR),
        "extra trees, absolute error": _forest(ETR, 2, criterion="absolute_error"),
        "extra trees, poisson": _forest(ETR, criterion="poisson"),
        "tree, gini": _tree(DTC),
        "tree, squared error": _tree(DTR),
        "best first, gini": _tree(DTC, max_leaf_nodes=60),
        "best first, squared error": _tree(DTR, max_leaf_nodes=200),
        "leaf rules, gini": _tree(DTC, min_impurity_decrease=1e-3, **LEAF_RULES),
        "leaf rules, squared error": _tree(DTR, max_depth=7, **LEAF_RULES),
        "leaf rules, random": _tree(cb.ExtraTreeRegressor, max_features=None, **LEAF_RULES),
        "stump": STUMP,
        "SAMME, gini stumps": _boost(),
        "SAMME, error stumps": _boost(STUMP),
        "SAMME, trees": _boost(DTC(max_depth=3), 8),
        "SAMME.R, stumps": _boost(algorithm="SAMME.R"),
        "R2": _r2(),
    }
) | {
    "two classes, forest": Case(_forest(RFC), n_classes=2),
    "two classes, weighted tree": Case(_tree(DTC), n_classes=2, **ROUGH),
    "two classes, entropy": Case(_tree(DTC, criterion="entropy"), n_classes=2, **ROUGH),
    "two classes, extra trees": Case(_forest(ETC), n_classes=2),
    "two classes, gini stumps": Case(_boost(None, 300), n_classes=2),
    "two classes, error stumps": Case(_boost(STUMP, 300), n_classes=2, **ROUGH),
    "two classes, sparse stumps": Case(_boost(), n_features=40, n_classes=2, layout="sparse"),
    "two classes, SAMME.R": Case(_boost(algorithm="SAMME.R"), n_classes=2),
    "12 classes, forest": Case(_forest(RFC), n_classes=12),
    "12 classes, gini stumps": Case(_boost(), n_classes=12),
    "12 classes, error stumps": Case(_boost(STUMP), n_classes=12, **ROUGH),
    "300 classes, forest": Case(_forest(RFC, 2), n_classes=300),
    "300 classes, entropy": Case(_tree(DTC, criterion="entropy"), n_classes=300, **ROUGH),
    "300 classes, extra trees": Case(_forest(ETC, 2), n_classes=300),
    "300 classes, gini stumps": Case(_boost(None, 5), n_classes=300),
    "300 classes, error stumps": Case(_boost(STUMP, 5), n_classes=300),
    "3 outputs, gini": Case(_forest(RFC), n_outputs=3),
    "3 outputs, entropy": Case(_tree(DTC, criterion="entropy"), n_outputs=3, **ROUGH),
    "3 outputs, squared error": Case(_forest(RFR), n_outputs=3, **ROUGH),
    "3 outputs, absolute error": Case(_tree(DTR, criterion="absolute_error"), 400, n_outputs=3),
    "3 outputs, poisson": Case(_tree(DTR, criterion="poisson"), n_outputs=3),
    "6 outputs, extra trees": Case(_forest(ETR), n_outputs=6),
    "monotonic, gini": Case(_forest(RFC, **MONOTONIC), n_classes=2),
    "monotonic, squared error": Case(_forest(RFR, **MONOTONIC), fractional=True),
    "monotonic, absolute error": Case(_tree(DTR, criterion="absolute_error", **MONOTONIC)),
    "monotonic, extra trees": Case(_forest(ETR, **MONOTONIC)),
    "monotonic, sparse": Case(_tree(DTR, **MONOTONIC), layout="sparse"),
    "pruned, gini": Case(_tree(DTC, ccp_alpha=1e-3)),
    "pruned, squared error": Case(_forest(RFR, ccp_alpha=0.01), **ROUGH),
    "balanced classes": Case(_forest(RFC, class_weight="balanced_subsample")),
    "unranked, gini": Case(_tree(DTC, max_features=5), 300, 400, **ROUGH),
    "unranked, squared error": Case(_tree(DTR, max_features=5), 300, 400, layout="float64"),
    "tight packing": Case(_forest(RFC, 2, 9, max_depth=9), 20_000, 100, missing=True),
    "large nodes, gini": Case(_tree(DTC, max_depth=4), 70_000),
    "large nodes, squared error": Case(_tree(DTR, max_depth=4), 70_000, **ROUGH),
    "early exit from the vote": Case(_forest(RFC, 40, max_depth=6)),
    "SAMME.R, trees": Case(_boost(DTC(max_depth=2), 8, algorithm="SAMME.R"), **ROUGH),
    "R2, square loss": Case(_r2(loss="square"), **ROUGH),
    "R2, exponential loss": Case(_r2(loss="exponential", learning_rate=0.5)),
    "R2, deep trees": Case(_r2(DTR(), 5), **ROUGH),
    "weights at the floor": Case(_boost(None, 200, learning_rate=1.9), 200, n_classes=2),
    "threads by rows, gini stumps": Case(_boost(None, 12), 120_000, n_classes=2),
    "threads by rows, error stumps": Case(_boost(STUMP, 12), 50_000, 19, **ROUGH),
    "threads by columns, stumps": Case(_boost(None, 12), 3000, 300),
    "threads, SAMME.R": Case(_boost(None, 6, algorithm="SAMME.R"), 50_000, 19),
    "threads, SAMME trees": Case(_boost(DTC(max_depth=3), 3), 20_000, 60, **ROUGH),
    "threads, R2": Case(_r2(None, 3), 50_000, 19),
}


def _correctly_rounded(function):
    scalar = cache(lambda x: float(function(Decimal(x))))
    return lambda x: np.vectorize(scalar, [float])(np.asarray(x, float))[()]


_log, _exp = _correctly_rounded(Decimal.ln), _correctly_rounded(Decimal.exp)
_log1p = _correctly_rounded(lambda x: (1 + x).ln())


@contextmanager
def portable_boosting():
    """Make the weights of boosting the same on every machine."""

    def replacing(module, **functions):
        return SimpleNamespace(**vars(module) | functions)

    with (
        patch.object(algorithms, "math", replacing(math, log=_log, exp=_exp, log1p=_log1p)),
        patch.object(algorithms, "np", replacing(np, log=_log, exp=_exp)),
        patch.object(votes, "np", replacing(np, log=_log)),
    ):
        yield


def _digest(arrays):
    """Of the values alone, whatever their dtypes."""
    content = b"".join(np.asarray(array, "<f8").tobytes() for array in arrays)
    return hashlib.sha256(content).hexdigest()[:16]


def libm_fingerprint():
    points = np.random.RandomState(0).random_sample(100_000).tolist()
    return _digest([[math.log(x) for x in points], [math.log1p(x - 0.5) for x in points]])


def _learned(model):
    for tree in trees_of(model):
        yield from (getattr(tree, field) for field in TREE_FIELDS)
    yield from (getattr(model, name, 0) for name in ("estimator_weights_", "estimator_errors_"))
    yield model.feature_importances_


def _predicted(model, X):
    """Through each path: batches, single rows, other layouts, stages, leaves and whole paths."""
    X = X[:2000]
    is_boosted = hasattr(model, "staged_predict")
    finest = "decision_function" if is_boosted else "predict_proba"
    methods = ["predict", finest] if is_classifier(model) else ["predict"]
    other_layout = np.asfortranarray(X) if isinstance(X, np.ndarray) else csc_array(X)
    for method in methods:
        yield from (getattr(model, method)(rows) for rows in (X, X[:3], X[:40], other_layout))
    if is_boosted:
        yield from getattr(model, f"staged_{methods[-1]}")(X[:300])
    if hasattr(model, "apply"):
        yield from (model.apply(X), model.apply(X[:3]))
        path = model.decision_path(X[:100])
        yield (path[0] if isinstance(path, tuple) else path).indices


def fingerprint(case, n_jobs=1):
    """A hash of the fitted model, and one of its predictions."""
    X, y, weights = case.data()
    model = clone(case.model)
    if hasattr(model, "n_jobs"):
        model.set_params(n_jobs=n_jobs)
    with portable_boosting(), warnings.catch_warnings(action="ignore"):
        model.fit(X, y, weights)
        return f"{_digest(_learned(model))} {_digest(_predicted(model, X))}"


def unfrozen_fingerprint(case, n_jobs=1):
    """A hash of probabilities and out-of-bag results, which holds only on one machine."""
    X, y, weights = case.data()
    model = clone(case.model).set_params(n_jobs=n_jobs)
    if hasattr(model, "oob_score"):
        model.set_params(bootstrap=True, oob_score=True)
    with warnings.catch_warnings(action="ignore"):  # of rows that are never out of bag
        model.fit(X, y, weights)
    names = "oob_prediction_", "oob_decision_function_", "oob_score_"
    return _digest([answers(model, X), *(getattr(model, name, 0) for name in names)])


if __name__ == "__main__":
    hashes = {name: fingerprint(case) for name, case in CASES.items()}
    print(json.dumps({"libm": libm_fingerprint()} | hashes, indent=2))

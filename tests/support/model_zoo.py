"""Small fitted models that between them use every estimator and every kind of fitted state."""

import dataclasses
import hashlib
import warnings
from functools import cache

import numpy as np
import pandas as pd
import sklearn.tree
from every_estimator import members
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, is_classifier

import cyboost as cb
from cyboost._model.packed_trees import PackedTrees, unpack
from cyboost._model.trees import Trees

NAMES = [name for name in cb.__all__ if name.endswith(("Classifier", "Regressor", "Stump"))]
N_ROWS = 120


def make(name, **parameters):
    model = getattr(cb, name)()
    small = {"n_estimators": 5, "random_state": 0}
    known = {key: value for key, value in small.items() if key in model.get_params()}
    return model.set_params(**{**known, **parameters})


def make_rows(kind, seed=0):
    """Rows of one kind, and a number for each that depends on all their columns."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N_ROWS, 4))
    X[:, 3] = rng.integers(0, 4, N_ROWS)
    signal = X @ [1, 1, -1, 1] + 0.3 * rng.normal(size=N_ROWS)
    if kind != "plain":
        gaps = rng.random((N_ROWS, 4)) < 0.1
        X[gaps] = np.nan
        signal += 3 * gaps[:, 0]
    if kind == "wide":
        X[:, 1] = 1.8e12 + np.round(100 * X[:, 1])
    if kind == "frame":
        X = pd.DataFrame(
            {
                'a "size"\n/ m²': X[:, 0],
                "when": pd.Timestamp("2026-01-01") + pd.to_timedelta(np.round(30 * X[:, 1]), "s"),
                "label": pd.Categorical(np.round(X[:, 2]) / 10),
                "$": pd.Series(X[:, 3]).map({0: "nan", 1: "北", 2: "b", 3: "=1+1"}),
            }
        )
    return X, signal


def target_for(model, signal, n_classes=3):
    if not is_classifier(model):
        return signal
    cuts = np.quantile(signal, np.arange(1, n_classes) / n_classes)
    return np.array(["low", "mid", "high"])[np.digitize(signal, cuts)]


def two_outputs(model, signal):
    if not is_classifier(model):
        return np.column_stack([signal, np.sin(signal)])
    return np.column_stack([np.digitize(signal, [0, 2]) + 5, signal > 1])


CASES = {
    **{f"{name}-{kind}": (name, kind, {}) for name in NAMES for kind in ("nan", "wide", "frame")},
    **{
        f"{name}-outputs": (name, "nan", {})
        for name in NAMES
        if "Boost" not in name and "Stump" not in name
    },
    "quantiles": ("RandomForestRegressor", "frame", {"quantiles": True, "oob_score": True}),
    "forest-weighted": ("RandomForestClassifier", "nan", {"oob_score": True, "max_samples": 0.5}),
    "unbagged-weighted": ("ExtraTreesRegressor", "nan", {"quantiles": True, "max_depth": 4}),
    "best-first": (
        "RandomForestRegressor",
        "nan",
        {"max_leaf_nodes": 9, "criterion": "absolute_error"},
    ),
    "pruned": ("DecisionTreeClassifier", "nan", {"ccp_alpha": 0.02, "criterion": "entropy"}),
    "monotonic": ("RandomForestRegressor", "plain", {"monotonic_cst": np.array([1, 0, -1, 0])}),
    "audit": ("RandomForestClassifier", "nan", {"native": False, "max_leaf_nodes": 7}),
    "one-leaf": ("RandomForestRegressor", "nan", {"min_samples_split": 1000}),
    "class-weight": (
        "RandomForestClassifier",
        "nan",
        {"class_weight": {"low": 2, "mid": 1, "high": 0.5}},
    ),
    "real": ("AdaBoostClassifier", "nan", {"algorithm": "SAMME.R"}),
    "real-binary": ("AdaBoostClassifier", "nan", {"algorithm": "SAMME.R"}),
    "boosted-binary": ("AdaBoostClassifier", "plain", {"probability": "sklearn"}),
    "textbook-binary": ("AdaBoostClassifier", "plain", {"estimator": cb.DecisionStump()}),
    "deep": (
        "AdaBoostClassifier",
        "plain",
        {"estimator": sklearn.tree.DecisionTreeClassifier(max_depth=3)},
    ),
    "gradient-binary": ("GradientBoostingClassifier", "nan", {"max_depth": 1, "init": "zero"}),
    "exponential-binary": ("GradientBoostingClassifier", "plain", {"loss": "exponential"}),
    "huber-weighted": (
        "GradientBoostingRegressor",
        "plain",
        {"loss": "huber", "subsample": 0.7, "n_iter_no_change": 2},
    ),
    "stopped": (
        "AdaBoostRegressor",
        "plain",
        {"early_stopping": True, "n_estimators": 40, "n_iter_no_change": 2},
    ),
}


@cache
def fitted(case):
    """The model of a case, which is shared and must not be changed, and rows new to it."""
    name, kind, parameters = CASES[case]
    model, (X, signal) = make(name, **parameters), make_rows(kind)
    y = target_for(model, signal, 2 if case.endswith("binary") else 3)
    y = two_outputs(model, signal) if case.endswith("outputs") else y
    weights = np.random.default_rng(0).random(N_ROWS) if case.endswith("weighted") else None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
        return model.fit(X, y, weights), make_rows(kind, seed=1)[0]


def answers(model, X):
    """All that the model says about the rows."""
    found = {"predict": model.predict(X), "importances": model.feature_importances_}
    for method in ("predict_proba", "decision_function", "apply"):
        if hasattr(model, method):
            found[method] = getattr(model, method)(X)
    if getattr(model, "_leaf_targets", None) is not None:
        found["quantiles"] = model.predict_quantiles(X, [0.1, 0.5])
    if getattr(model, "_calibration", None) is not None:
        found["interval"] = model.predict_interval(X, 0.5)
    if hasattr(model, "estimators_"):
        found["member"] = members(model)[-1].predict(X)
    return found


def assert_identical(got, wanted, path="model"):
    """The same types, shapes and bits, all the way down."""
    got, wanted = (unpack(x) if isinstance(x, PackedTrees) else x for x in (got, wanted))
    assert type(got) is type(wanted), path
    if isinstance(wanted, Trees):
        got, wanted = got.without_unused_tables(), wanted.without_unused_tables()
    if isinstance(wanted, BaseEstimator):
        got, wanted = ({k: v for k, v in vars(x).items() if k != "_derived"} for x in (got, wanted))
    elif dataclasses.is_dataclass(wanted):
        names = [field.name for field in dataclasses.fields(wanted)]
        got, wanted = ({name: getattr(x, name) for name in names} for x in (got, wanted))
    elif isinstance(wanted, np.random.RandomState):
        got, wanted = got.get_state(), wanted.get_state()
    if isinstance(wanted, dict):
        assert got.keys() == wanted.keys(), path
        for key in wanted:
            assert_identical(got[key], wanted[key], f"{path}.{key}")
    elif isinstance(wanted, list | tuple):
        for i, pair in enumerate(zip(got, wanted, strict=True)):
            assert_identical(*pair, f"{path}[{i}]")
    elif isinstance(wanted, np.ndarray):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), path
        if wanted.dtype.kind in "OT" or wanted.dtype.char == "g":
            assert_identical(got.tolist(), wanted.tolist(), path)
        else:
            assert got.tobytes() == wanted.tobytes(), path
    else:
        assert_array_equal(got, wanted, path)


def digest(model):
    """A hash of every number in the model's trees."""
    names = (
        "children_left children_right feature threshold missing_go_to_left value impurity "
        "n_node_samples weighted_n_node_samples"
    )
    found = hashlib.sha256()
    for member in members(model):
        for name in names.split():
            found.update(getattr(member.tree_, name).astype("<f8").tobytes())
    return found.hexdigest()

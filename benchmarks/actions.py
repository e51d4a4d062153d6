"""What a row measures. An action sets a library up, untimed, and returns a task of `timing`."""

import ctypes
import gc
import re
import tempfile
from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import sklearn.inspection
from sklearn.metrics import accuracy_score, r2_score

import cyboost
from benchmarks.data import TEST_ROWS, Data, scaled
from benchmarks.engines import ENGINES
from benchmarks.explainers import EXPLAINERS
from benchmarks.libraries import BUILDERS, Model
from benchmarks.timing import Extrapolated, Measured, Timed

SERVED_TRAINING_ROWS = 10_000
SINGLE_ROWS = 1000
ANSWER_ROWS = 20  # that are compared between libraries which are given the same trees
QUANTILES = [0.05, 0.5, 0.95]
# Boosters that bin are missing here, since their later rounds are cheaper than their first.
LINEAR_IN_TREES = ("scikit-learn", "intelex", "aoclda", "quantile-forest")
LINEAR_IN_ROWS = ("shap", "shapiq", "XGBoost")


@dataclass(frozen=True)
class Trial:
    library: str
    model: Model
    data: Data
    seed: int
    scale: float
    full: bool

    @property
    def ours(self):
        return self.library == "cyboost"

    def fit(self, n_trees=None):
        model = replace(self.model, n_trees=n_trees or self.model.n_trees)
        estimator = BUILDERS[self.library](model, self.data, self.seed)
        estimator.fit(self.data.X, self.data.y)
        return estimator

    def served(self):
        """cyboost's model of the first rows. Every library is given these same trees."""
        X, y = self.data.X[:SERVED_TRAINING_ROWS], self.data.y[:SERVED_TRAINING_ROWS]
        return BUILDERS["cyboost"](self.model, self.data, self.seed).fit(X, y)

    def batch(self):
        """The test rows as float32, repeated if they are too few."""
        X = self.data.X_test
        return X[np.arange(TEST_ROWS) % X.shape[0]].astype(np.float32)

    def linear_task(self, call, size, describe, libraries):
        if self.library in libraries and not self.full:
            return Extrapolated(call, size, describe)
        return Timed(partial(call, size), describe)


def answer(values):
    return {"answer": np.asarray(values, float)[:ANSWER_ROWS].tolist()}


def after_a_first_call(call, describe=lambda result: {}, n_items=1):
    """The first call may build what later ones use."""
    call()
    return Timed(call, describe, n_items)


def warm_up(trial):
    """Keep imports and other costs of a library's first fit out of its figures."""
    X = np.random.default_rng(0).random((50, 4))
    y = (X[:, 0] + X[:, 1] > 1).astype(int)
    replace(trial, model=replace(trial.model, options=()), data=Data(X, y, X, y)).fit(1)


def fit(trial):
    def describe(estimator):
        metric = accuracy_score if trial.model.classification else r2_score
        X, y = trial.data.X_test[:TEST_ROWS], trial.data.y_test[:TEST_ROWS]
        predicted = np.reshape(estimator.predict(X), y.shape)
        scores = map(metric, np.atleast_2d(y.T), np.atleast_2d(predicted.T))
        facts = {"score": round(float(np.mean([*scores])), 4)}
        if trial.ours and trial.model.adaboost and len(estimator.estimators_) < trial.model.n_trees:
            facts["stopped_at"] = len(estimator.estimators_)
        return facts

    warm_up(trial)
    return trial.linear_task(trial.fit, trial.model.n_trees, describe, LINEAR_IN_TREES)


def predict(trial):
    X = trial.batch()
    return after_a_first_call(partial(ENGINES[trial.library](trial.served(), X), X), answer)


def predict_one_row(trial):
    """The mean over many different rows, as one row over and over would stay in the cache."""
    X = trial.batch()
    call = ENGINES[trial.library](trial.served(), X)
    n_rows = ANSWER_ROWS if "scikit-learn" in trial.library else SINGLE_ROWS  # it takes ms
    rows = [X[i : i + 1] for i in range(n_rows)]
    found = answer(np.ravel([call(row) for row in rows]))
    return Timed(lambda: deque(map(call, rows), 0), lambda result: found, n_rows)


def call_method(trial, name):
    """Another method that takes a batch. What a staged one yields is dropped."""
    model = trial.served() if trial.ours else cyboost.to_sklearn(trial.served())
    call = partial(getattr(model, name), trial.batch())
    return after_a_first_call((lambda: deque(call(), 0)) if "staged" in name else call)


def predict_quantiles(trial):
    forest = trial.fit()
    call = forest.predict_quantiles if trial.ours else forest.predict
    return after_a_first_call(partial(call, trial.batch(), QUANTILES))


def shap_values(trial, n_rows, pairs=False, n_background=0):
    X = trial.data.X[-scaled(n_rows, trial.scale) :]
    background = trial.data.X[:n_background] if n_background else None
    call, first = EXPLAINERS[trial.library](trial.served(), X, pairs, background)
    if trial.library != "woodelf":  # whose every call starts afresh
        call(X[:1])
    return trial.linear_task(
        lambda size: call(X[:size]), len(X), lambda result: answer(first(result)), LINEAR_IN_ROWS
    )


def partial_dependence(trial, kind):
    """On a grid of 100 by 100 points, for each of which scikit-learn predicts 1,000 rows."""
    forest, X = trial.served(), trial.data.X[:1000]
    options = {"features": [0, 1], "kind": kind}
    if trial.ours:
        return after_a_first_call(partial(cyboost.partial_dependence, forest, X, **options))
    brute = partial(sklearn.inspection.partial_dependence, cyboost.to_sklearn(forest), X, **options)
    side = np.linspace(0.05, 0.95, 100)

    def call(size):
        return brute(method="brute", custom_values={0: side[:size], 1: side})

    return trial.linear_task(call, len(side), lambda result: {}, ["scikit-learn"])


def use_file(trial, what):
    """scikit-learn's model goes through joblib."""
    model, save, load = trial.served(), cyboost.save, cyboost.load
    n_nodes = count_nodes(trial.served())
    if not trial.ours:
        model, save, load = cyboost.to_sklearn(model), joblib.dump, joblib.load
    folder = tempfile.TemporaryDirectory()  # it lasts as long as the calls that name it
    calls = {
        "save": lambda: save(model, f"{folder.name}/model"),
        "load": lambda: load(f"{folder.name}/model"),
    }
    calls["save"]()
    if what == "size":
        return Measured(Path(folder.name, "model").stat().st_size / n_nodes, "bytes a node")
    return after_a_first_call(calls[what])


def count_nodes(forest):
    return sum(tree.tree_.node_count for tree in forest)


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def held_bytes():
    """What the process holds once freed memory is given back. It needs Linux and glibc."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return resident_bytes("VmRSS")


def watch_memory(call):
    """The bytes that the result of `call` holds, and those that the call needed besides."""
    before = held_bytes()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    result = call()
    peak, after = resident_bytes("VmHWM"), held_bytes()
    del result
    return after - before, peak - after


def fit_memory(trial):
    warm_up(trial)
    return Measured(watch_memory(trial.fit)[1] / (4 * trial.data.X.size), "times X")


def batch_memory(trial):
    model, X = trial.served(), trial.data.X
    model.predict(X[:1])
    _, peak = watch_memory(partial(model.predict, X))
    return Measured(peak / 1e6, "MB")


def fitted_memory(trial):
    def fit_and_predict():
        forest = trial.fit()
        forest.predict(trial.batch())
        return forest

    n_nodes = count_nodes(fit_and_predict())
    return Measured(watch_memory(fit_and_predict)[0] / n_nodes, "bytes a node")


def loaded_memory(trial):
    def load_and_predict():
        loaded = cyboost.load(f"{folder}/model")
        loaded.predict(X)
        return loaded

    forest, X = trial.served(), trial.batch()
    with tempfile.TemporaryDirectory() as folder:
        cyboost.save(forest, f"{folder}/model")
        load_and_predict()  # for its imports
        return Measured(watch_memory(load_and_predict)[0] / count_nodes(forest), "bytes a node")

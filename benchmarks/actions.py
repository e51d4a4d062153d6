"""What a row measures. An action takes a Trial and returns a cell: a value, and perhaps a score."""

import pickle
import re
import subprocess
import sys
import tempfile
from collections import deque
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path
from time import perf_counter

import joblib
import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from benchmarks.data import Data
from benchmarks.libraries import BORROWERS, BUILDERS, Model, OnnxSession, export_with_skl2onnx

REPEAT_SECONDS = 0.1
PROBE_SECONDS = 0.2
QUANTILES = [0.05, 0.5, 0.95]
EXPLAINED_ROWS = 20

_served = {}  # the last fitted model, for the next row that needs the same one


@dataclass(frozen=True)
class Trial:
    library: str
    model: Model
    data: Data
    n_threads: int
    seed: int
    full: bool

    @property
    def ours(self):
        return self.library == "cyboost"

    def fit(self):
        data = self.data
        estimator = BUILDERS[self.library](self.model, data, self.n_threads, self.seed)
        weights = {} if data.weights is None else {"sample_weight": data.weights}
        estimator.fit(data.X, data.y, **weights)
        return estimator

    def with_trees(self, n_trees):
        return replace(self, model=replace(self.model, n_trees=n_trees))

    def fitted(self):
        key = joblib.hash(self)
        if key not in _served:
            _served.clear()
            _served[key] = self._borrow() if self.library in BORROWERS else self.fit()
        return _served[key]

    def _borrow(self):
        import cyboost

        fitted = cyboost.to_sklearn(replace(self, library="cyboost").fit())
        if self.library == "onnxruntime":
            return OnnxSession(fitted, self.data.X, self.n_threads)
        return fitted

    def score(self, estimator):
        metric = accuracy_score if self.model.classification else r2_score
        y = self.data.y_test
        predicted = np.reshape(estimator.predict(self.data.X_test), y.shape)
        return float(np.mean([*map(metric, np.atleast_2d(y.T), np.atleast_2d(predicted.T))]))


def clock(call, min_calls=1):
    """The least wall time of `call`, repeated while that is cheap, and its last result."""
    times, stop = [], perf_counter() + REPEAT_SECONDS
    while len(times) < min_calls or perf_counter() < stop:
        start = perf_counter()
        result = call()
        times.append(perf_counter() - start)
    return min(times), result


def count_trees(estimator, model):
    """AdaBoost may stop before the number of rounds that was asked for."""
    boosted = hasattr(estimator, "estimator_weights_")
    return len(estimator.estimators_) if boosted else model.n_trees


def fit(trial):
    """A whole fit. cyboost and LightGBM, which are quick, always grow all the trees."""
    _warm_up(trial)
    if trial.model.equal_trees and not (trial.full or trial.library in ("cyboost", "LightGBM")):
        estimate = _estimate_fit(trial)
        if estimate:
            return estimate
    seconds, estimator = clock(trial.fit)
    n_trees = count_trees(estimator, trial.model)
    return {"value": seconds, "score": trial.score(estimator), "n_trees": n_trees}


def _warm_up(trial):
    """Keep imports and other costs of a library's first call out of its times."""
    X = np.random.default_rng(0).random((50, 4))
    y = (X[:, 0] + X[:, 1] > 1).astype(int)
    model = replace(trial.model, n_trees=1, options={})
    replace(trial, model=model, data=Data(X, y, X, y)).fit()


def _estimate_fit(trial):
    """Extend the line through two smaller fits, or give None if the whole fit is no dearer.

    The larger fit is grown until the difference stands clear of the one-off costs.
    """
    n_trees, few = trial.model.n_trees, trial.n_threads
    if n_trees <= 3 * few:
        return None
    first, _ = clock(trial.with_trees(few).fit)
    more = few * (1 + ceil(PROBE_SECONDS / first))
    while more < n_trees / 2:
        second, estimator = clock(trial.with_trees(more).fit)
        if count_trees(estimator, trial.with_trees(more).model) < more:
            return None
        if second - first > max(first, PROBE_SECONDS) / 2:
            seconds = first + (second - first) * (n_trees - few) / (more - few)
            cheap = seconds < 4 * PROBE_SECONDS
            return None if cheap else {"value": seconds, "scaled_from": [few, more]}
        more *= 3
    return None


def _time(call):
    """After an untimed call, which may build what the later ones use."""
    call()
    return {"value": clock(call, min_calls=2)[0]}


def predict(trial):
    estimator = trial.fitted()
    return _time(partial(estimator.predict, trial.data.X_test)) | {"score": trial.score(estimator)}


def batch(method, trial):
    """Any other method of a fitted model that takes the test rows."""
    return _time(partial(getattr(trial.fitted(), method), trial.data.X_test))


def predict_one_row(trial):
    """The mean over many different rows, as one row over and over would stay in the cache."""
    call, X = trial.fitted().predict, trial.data.X_test
    once, _ = clock(partial(call, X[:1]), min_calls=2)
    rows = [X[i : i + 1] for i in range(min(len(X), ceil(PROBE_SECONDS / 4 / once)))]
    return {"value": _time(lambda: deque(map(call, rows), 0))["value"] / len(rows)}


def staged_predict(trial):
    estimator = trial.fitted()
    return _time(lambda: deque(estimator.staged_predict(trial.data.X_test), 0))


def predict_quantiles(trial):
    estimator = trial.fitted()
    call = estimator.predict_quantiles if trial.ours else estimator.predict
    return _time(partial(call, trial.data.X_test, QUANTILES))


def shap_values(trial):
    import cyboost

    estimator, X = trial.fitted(), trial.data.X_test[:EXPLAINED_ROWS]
    if trial.ours:
        return _time(partial(cyboost.shap_values, estimator, X))
    import shap

    return _time(partial(shap.TreeExplainer(estimator).shap_values, X, check_additivity=False))


def oob_importances(trial):
    import cyboost

    return _time(partial(cyboost.oob_importances, trial.fitted(), trial.data.X, trial.data.y))


def _with_file(trial, measure):
    import cyboost

    save, load = (cyboost.save, cyboost.load) if trial.ours else (joblib.dump, joblib.load)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        save(trial.fitted(), path)
        return measure(partial(save, trial.fitted(), path), partial(load, path), path)


def save(trial):
    return _with_file(trial, lambda save, load, path: _time(save))


def load(trial):
    return _with_file(trial, lambda save, load, path: _time(load))


def file_size(trial):
    n_nodes = sum(tree.tree_.node_count for tree in trial.fitted().estimators_)
    size = _with_file(trial, lambda save, load, path: path.stat().st_size)
    return {"value": size / n_nodes, "unit": "bytes a node"}


def to_sklearn(trial):
    import cyboost

    return _time(partial(cyboost.to_sklearn, trial.fitted()))


def from_sklearn(trial):
    import cyboost

    return _time(partial(cyboost.from_sklearn, cyboost.to_sklearn(trial.fitted())))


def to_onnx(trial):
    import cyboost

    export = cyboost.to_onnx if trial.ours else partial(export_with_skl2onnx, X=trial.data.X)
    return _time(partial(export, trial.fitted()))


def import_time(trial):
    """Each in a new Python."""
    code = (
        "import time;"
        f"start = time.perf_counter(); import {'cyboost' if trial.ours else 'sklearn.ensemble'};"
        "print(time.perf_counter() - start)"
    )
    command = [sys.executable, "-P", "-c", code]
    return {"value": min(float(subprocess.check_output(command)) for _ in range(9))}


def working_memory(trial):
    """The peak that a fit adds, less the model, in float32 sizes of X. For a new Linux process."""

    def resident(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    _warm_up(trial)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident("VmRSS")
    estimator = trial.fit()
    added = resident("VmHWM") - before
    added -= len(pickle.dumps(vars(estimator)))  # its arrays as they are held, not packed
    return {"value": added / (4 * trial.data.X.size), "unit": "times X"}

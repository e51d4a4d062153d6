"""Gradient boosting equals a slow oracle, and scikit-learn wherever no two splits tie."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import real_data
import sklearn.ensemble
import split_oracle
from gradient_oracle import Oracle
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression, LogisticRegression

import cyboost as cb
from cyboost._kernels import SIMD
from cyboost._threads import Workers

# The name of each loss, and the number of classes.
LOSSES = [
    *((name, 0) for name in ("squared_error", "absolute_error", "huber", "quantile")),
    *(("log_loss", 2), ("log_loss", 4), ("exponential", 2)),
]
each_loss = pytest.mark.parametrize(("loss", "n_classes"), LOSSES)


def booster(library, loss, n_classes, **parameters):
    kind = library.GradientBoostingClassifier if n_classes else library.GradientBoostingRegressor
    return kind(loss=loss, **{"random_state": 0, **parameters})


def scores_of(model, X):
    return getattr(model, "decision_function", model.predict)(X).reshape(X.shape[0], -1)


def assert_splits_are_best(tree, X, residuals, weights):
    visits = tree.decision_path(X).toarray().astype(bool)
    for node in np.flatnonzero(tree.tree_.children_left >= 0):
        rows = visits[:, node]
        problem = "squared_error", residuals[rows], weights[rows]
        splits = split_oracle.every_split(X[rows])
        least = min(split_oracle.split_loss(*problem, left) for left in splits)
        found = split_oracle.split_loss(*problem, visits[rows, tree.tree_.children_left[node]])
        assert found <= least + 1e-10 * (weights[rows] @ residuals[rows] ** 2)


@pytest.mark.parametrize("seed", range(6))
@each_loss
def test_every_round_is_the_oracles(loss, n_classes, seed):
    rng = np.random.default_rng(seed)
    n_rows, rate = [9, 40, 70, 70, 300, 600][seed], 0.3
    X = split_oracle.random_features(rng, n_rows, 3, missing=seed % 2).round(seed < 4)
    y = split_oracle.random_signal(rng, X)
    y = split_oracle.to_classes(y, n_classes) if n_classes else y.round(seed)
    weights = [np.ones(n_rows), rng.poisson(2, n_rows) * 1.0, rng.random(n_rows)][seed % 3]
    settings = {"subsample": 0.7 if seed in (1, 3, 5) else 1, "learning_rate": rate}
    model, bags = booster(cb, loss, n_classes, n_estimators=3, max_depth=2, **settings), []
    given = weights if seed % 3 else None
    model.fit(X, y, given, lambda i, model, variables: bags.append(variables["sample_mask"].copy()))

    scores = np.tile(model._initial_scores, (n_rows, 1))
    for at, (trees, bag) in enumerate(zip(model.estimators_, bags, strict=True)):
        assert bag.sum() == int(settings["subsample"] * n_rows)
        oracle, rows = Oracle(loss, 0.9, y, weights, scores.copy()), bag & (weights > 0)
        for column, tree in enumerate(trees):
            assert_splits_are_best(tree, X[rows], oracle.residuals(column)[rows], weights[rows])
            leaves = tree.apply(X)
            steps = [oracle.step(column, rows & (leaves == leaf)) for leaf in np.unique(leaves)]
            assert_allclose(tree.tree_.value[np.unique(leaves), 0, 0], steps, 1e-10, 1e-13)
            scores[:, column] += rate * tree.predict(X)
        losses = oracle.losses(scores)
        assert model.train_score_[at] == pytest.approx(np.average(losses, 0, weights * bag), 1e-12)
        if not bag.all():
            before, after = (
                np.average(each, 0, weights * ~bag)
                for each in (oracle.losses(oracle.scores), losses)
            )
            before = model.oob_scores_[at - 1] if at else before
            assert model.oob_scores_[at] == pytest.approx(after, 1e-12)
            assert model.oob_improvement_[at] == pytest.approx(before - after, 1e-9)
    assert_array_equal(scores_of(model, X), scores)


def wavy(n_classes, n_rows=500):
    X, y = make_friedman1(n_rows, 6, noise=1, random_state=0)
    cuts = np.quantile(y, np.arange(1, n_classes) / max(n_classes, 1))
    return X.astype(np.float32), np.digitize(y, cuts) if n_classes else y


def assert_same_fit(ours, theirs, X):
    assert ours.n_estimators_ == theirs.n_estimators_
    assert_allclose(ours.train_score_, theirs.train_score_, rtol=1e-10)
    assert_allclose(scores_of(ours, X), scores_of(theirs, X), rtol=1e-9, atol=1e-11)


SETTINGS = {
    "plain": {},
    "random": {"subsample": 0.6, "max_features": 3},
    "stopped": {"n_iter_no_change": 2, "tol": 0.1, "subsample": 0.8, "learning_rate": 0.4},
    "from zero": {"init": "zero", "max_leaf_nodes": 5, "max_depth": None},
    "pruned": {"ccp_alpha": 0.002, "min_weight_fraction_leaf": 0.1},
    "from a linear model": {"init": None},
}


@pytest.mark.parametrize("setting", SETTINGS)
@each_loss
def test_the_same_seed_gives_scikit_learns_model(loss, n_classes, setting):
    X, y = wavy(n_classes)
    weights = np.random.default_rng(0).random(len(y)) * (np.arange(len(y)) % 9 > 0)  # no ties
    parameters = {"n_estimators": 8, "min_samples_leaf": 15, **SETTINGS[setting]}
    if setting == "from a linear model":
        parameters["init"] = LogisticRegression() if n_classes else LinearRegression()
    if setting == "from zero" and not n_classes:
        y = y - np.median(y)
    ours, theirs = (
        booster(library, loss, n_classes, **parameters).fit(X, y, weights)
        for library in (cb, sklearn.ensemble)
    )
    assert_same_fit(ours, theirs, X)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert ours.estimators_.shape == theirs.estimators_.shape
    assert ours.apply(X).shape == theirs.apply(X).shape
    assert ours.max_features_ == theirs.max_features_
    assert ours.n_trees_per_iteration_ == theirs.n_trees_per_iteration_
    if "subsample" in parameters:
        first = int(loss == "huber")  # theirs starts from a loss with a delta of 0.5
        assert_allclose(ours.oob_scores_, theirs.oob_scores_, rtol=1e-10)
        assert_allclose(ours.oob_improvement_[first:], theirs.oob_improvement_[first:], atol=1e-10)
    suffixes = ("predict", "predict_proba", "decision_function") if n_classes else ("predict",)
    for name in (*suffixes, *["predict_log_proba"] * bool(n_classes)):
        assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), rtol=1e-9, atol=1e-11)
    for name in suffixes:
        stages = (list(getattr(each, f"staged_{name}")(X)) for each in (ours, theirs))
        assert_allclose(*stages, rtol=1e-9, atol=1e-11)
    if "init" not in parameters:
        assert repr(ours.init_) == repr(theirs.init_)
        name = "predict_proba" if n_classes else "predict"
        assert_allclose(getattr(ours.init_, name)(X), getattr(theirs.init_, name)(X), rtol=1e-12)


def test_a_warm_start_that_begins_to_subsample_draws_as_scikit_learn_does():
    X, y = wavy(0)
    models = [booster(each, "huber", 0, warm_start=True) for each in (cb, sklearn.ensemble)]
    for n_rounds, subsample in ((2, 1.0), (4, 0.5), (6, 0.7)):
        for model in models:
            model.set_params(n_estimators=n_rounds, subsample=subsample, max_features=2)
            model.set_params(min_samples_leaf=15).fit(X, y)
    assert_same_fit(*models, X)


@pytest.mark.parametrize(
    ("name", "loss", "n_classes"),
    [
        *(("california", loss, 0) for loss, _ in LOSSES[:3]),
        *(("spambase", "log_loss", 2), ("spambase", "exponential", 2), ("letter", "log_loss", 26)),
    ],
)
def test_real_data(name, loss, n_classes):
    X, y = (part[:2000] for part in real_data.load(name))
    X, n_rounds = X.fillna(0), 2 if n_classes > 2 else 10
    models = (
        booster(each, loss, n_classes, n_estimators=n_rounds) for each in (cb, sklearn.ensemble)
    )
    assert_same_fit(*(model.fit(X, y) for model in models), X)


def digest_of_large_fits(n_jobs):
    """On enough rows for every pass to be shared among threads."""
    found = hashlib.sha256()
    for index, (loss, n_classes) in enumerate(LOSSES):
        X, y = wavy(n_classes, 41_001)
        weights = None if index % 2 else np.random.default_rng(0).random(len(y))
        model = booster(cb, loss, n_classes, n_estimators=2, n_jobs=n_jobs)
        model.set_params(subsample=0.8 if index % 3 == 2 else 1).fit(np.c_[X, X**2], y, weights)
        for numbers in (model.train_score_, *(tree.tree_.value for tree in model.estimators_.flat)):
            found.update(numbers.tobytes())
    return found.hexdigest()


def test_the_same_bits_on_any_threads_and_instruction_set(monkeypatch):
    expected, pools, start_pool = digest_of_large_fits(1), [], Workers.spin_pool

    def spy(*arguments):
        pools.append(start_pool(*arguments))
        return pools[-1]

    monkeypatch.setattr(Workers, "spin_pool", spy)
    assert digest_of_large_fits(2) == expected
    assert all(pool is not None for pool in pools)
    if SIMD != "baseline":
        code = f"import {Path(__file__).stem} as module; print(module.digest_of_large_fits(1))"
        folders = os.pathsep.join(str(Path(each).parent) for each in (__file__, real_data.__file__))
        environment = os.environ | {"CYBOOST_SIMD": "baseline", "PYTHONPATH": folders}
        printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
        assert printed.strip() == expected

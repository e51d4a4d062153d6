"""The scores of many levels, and that no row's target reaches a tree that leaves the row out."""

import numpy as np
import pandas as pd
import pytest
from model_zoo import assert_identical
from numpy.testing import assert_array_equal
from scipy.stats import spearmanr

import cyboost as cb
from cyboost._data.targets import Target
from cyboost._training.nominal import LevelEncoder


def encode(level, y, weights=None):
    encoder = LevelEncoder(np.float32(level[:, None]), Target(y[:, None]), np.int32([60]))
    wider = encoder.widen()
    return encoder.encode(wider, weights, 0).table(1), wider


def test_scores_follow_the_means_at_any_scale():
    rng = np.random.default_rng(0)
    level = np.arange(59).repeat(30)
    y = rng.normal(size=59)[level] + rng.normal(size=len(level))
    table, _ = encode(level, y)
    assert table[59] == -1
    assert spearmanr(table[:59], np.bincount(level, y)).statistic > 0.9999
    for y_unit, weight_unit in (2.0**900, 2.0**-900), (2.0**-900, 2.0**900):
        assert_array_equal(encode(level, y * y_unit, np.full(len(y), weight_unit))[0], table)


def test_a_rows_own_target_does_not_raise_its_score():
    rng = np.random.default_rng(0)
    level = np.arange(60).repeat(5)
    correlations = []
    for noise in rng.normal(size=(40, 300)):
        scores = encode(level, 2 * (level % 2) + noise)[1][:, 1]
        correlations.append(np.corrcoef(scores[scores >= 0], noise[scores >= 0])[0, 1])
    assert abs(np.mean(correlations)) < 0.03  # the mean of all five rows would give over 0.1


def test_levels_are_scored_only_if_they_differ():
    rng = np.random.default_rng(0)
    level = np.arange(60).repeat([300, 300, *[3] * 58])
    noises, effect = rng.normal(size=(100, len(level))), 0.25 * (level == 0) - 0.25 * (level == 1)
    assert 2 <= sum(encode(level, y)[0].max() >= 0 for y in noises) <= 15
    assert sum(encode(level, y + effect)[0].max() >= 0 for y in noises) >= 97


def frame_and_targets(n_rows=600):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({n: rng.integers(n, size=n_rows) for n in (4, 40, 200, 10**6)})
    X = X.astype("category").rename(columns=str).assign(x=rng.normal(size=n_rows))
    y = rng.normal(size=200)[X["200"].astype(int)] + X["4"].astype(int) % 2 + X.x
    return X, y.to_numpy()


TARGETS = {
    "one output": lambda y: y,
    "outputs": lambda y: np.c_[y, y**2],
    "two classes": lambda y: y > 0,
    "classes": lambda y: np.round(2 * y).clip(-4, 4).astype(int),
}


@pytest.mark.parametrize("form", TARGETS)
@pytest.mark.parametrize("family", ["RandomForest", "ExtraTrees"])
def test_a_tree_is_the_same_whatever_the_targets_of_the_rows_that_it_left_out(family, form):
    X, y = frame_and_targets()
    y, weights = TARGETS[form](y), 1 + np.arange(len(y)) % 3
    kind = getattr(cb, family + ("Classifier" if "classes" in form else "Regressor"))
    first = kind(1, bootstrap=True, random_state=0).fit(X, y, weights)
    left_out = np.setdiff1d(np.arange(len(y)), first.estimators_samples_[0])
    y = y.copy()
    y[left_out] = y[left_out[::-1]]
    assert (first._trees.nodes["table"] > 0).any()
    assert_identical(
        kind(1, bootstrap=True, random_state=0).fit(X, y, weights)._trees, first._trees
    )


def test_no_tree_sees_the_targets_of_the_early_stopping_split():
    X, y = frame_and_targets()
    model = cb.AdaBoostRegressor(n_estimators=5, early_stopping=True, random_state=0)
    seen = []

    def scorer(_, rows, targets):
        seen.append(rows.index)
        return len(seen)

    first = model.set_params(scoring=scorer).fit(X, y)._trees
    y = y.copy()
    y[seen[0]] += 100
    assert_identical(model.fit(X, y)._trees, first)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_each_leaf_keeps_the_targets_that_made_its_value(n_jobs):
    X, y = frame_and_targets()
    forest = cb.RandomForestRegressor(6, quantiles=True, n_jobs=n_jobs, random_state=0).fit(X, y)
    kept, trees = forest._leaf_targets, forest._trees
    is_leaf = trees.nodes["left"] < 0
    means = np.add.reduceat(kept.values[kept.ranks] * kept.fractions, kept.starts[:-1][is_leaf])
    assert means == pytest.approx(trees.values[is_leaf, 0, 0])


@pytest.mark.parametrize(
    "model", [cb.RandomForestClassifier(), cb.AdaBoostClassifier(), cb.GradientBoostingClassifier()]
)
def test_two_warm_fits_through_a_file_make_the_trees_of_one(model, tmp_path):
    X, y = frame_and_targets()
    whole = model.set_params(n_estimators=12, random_state=0).fit(X, y > 0).predict_proba(X)
    cb.save(model.set_params(n_estimators=5).fit(X, y > 0), tmp_path / "model")
    resumed = cb.load(tmp_path / "model").set_params(n_estimators=12, warm_start=True)
    assert_array_equal(resumed.fit(X, y > 0).predict_proba(X), whole)

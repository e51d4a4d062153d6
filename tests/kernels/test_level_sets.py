"""Splits by sets of levels, against trying every set."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from growing import CRITERIA, assert_same_bits, make_rules, make_target
from numpy.testing import assert_allclose, assert_array_equal

import cyboost as cb
from cyboost._model.level_tables import BY_SET
from cyboost._model.paths import leaves_of
from cyboost._threads import Workers
from cyboost._training.grower import Grower
from cyboost._training.nominal import Encoding, LevelEncoder


def children_impurity(tree):
    nodes = tree.tree_
    return (nodes.impurity * nodes.weighted_n_node_samples)[1:].sum()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_the_root_takes_the_best_of_all_sets(criterion, seed):
    rng = np.random.default_rng(seed)
    level, weights = rng.integers(7, size=400), rng.random(400) + 0.5
    y = rng.poisson(rng.exponential(2, 7)[level])
    kind = cb.DecisionTreeRegressor
    if criterion in ("gini", "entropy"):
        kind, y = cb.DecisionTreeClassifier, y > 1
    stump = kind(criterion=criterion, max_depth=1)
    sets = (levels for size in (1, 2, 3) for levels in combinations(range(7), size))
    best = min(children_impurity(stump.fit(np.isin(level, s)[:, None], y, weights)) for s in sets)
    X = pd.DataFrame({"level": [None if code == 6 else f"k{code}" for code in level]})
    assert children_impurity(stump.fit(X, y, weights)) == pytest.approx(best, rel=1e-12)


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
def test_several_classes_or_outputs_find_the_set_that_matters(criterion):
    rng = np.random.default_rng(0)
    level, chosen = rng.integers(12, size=900), [0, 3, 4, 7, 11]
    y = np.where(np.isin(level, chosen), rng.integers(2, size=900), rng.integers(2, 5, 900))
    kind = cb.DecisionTreeClassifier if criterion == "gini" else cb.DecisionTreeRegressor
    y = y if criterion == "gini" else np.c_[rng.random(900), y, -y]
    tree = kind(criterion=criterion, max_depth=1, categorical_features=[0]).fit(level[:, None], y)
    left = set(tree.tree_.left_categories(0))
    assert set(chosen) in (left, set(range(12)) - left)


def test_levels_that_do_not_differ_are_seldom_split_by_sets():
    rng, stump = np.random.default_rng(0), cb.DecisionTreeRegressor(max_depth=1)
    X = pd.DataFrame({"level": pd.Categorical(rng.integers(20, size=500))})
    fits = (stump.fit(X, rng.normal(size=500), rng.exponential(size=500)) for _ in range(200))
    assert np.mean([each._trees.nodes["table"][0] == BY_SET for each in fits]) < 0.15


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_bounds_change_nothing_and_rows_reach_the_leaves_that_they_were_given(
    criterion, n_outputs, splitter
):
    rng, n_levels = np.random.default_rng(0), np.int32([0, 5, 40, 2, 300])
    X = np.asfortranarray(rng.integers([50, 5, 40, 2, 300], size=(1500, 5)), np.float32)
    means = rng.exponential(size=(5, 300))[np.arange(5), X.astype(int)].sum(axis=1)
    y = rng.poisson((means / 6 + 2 * (X[:, 1] % 2))[:, None], (1500, n_outputs)).clip(max=3)
    target, weights = make_target(y, criterion), rng.poisson(1, 1500) * (rng.random(1500) + 1)
    rules = make_rules(criterion, 5, splitter=splitter, max_features=3, min_samples_leaf=2)
    encoding = Encoding(X, LevelEncoder(X, target, n_levels), weights, 0)
    with Workers(1) as workers:
        growers = [
            Grower(encoding.X, target, rules, workers, nominal=encoding.columns, exhaustive=each)
            for each in (False, True)
        ]
        tree, reference = (grower.grow(weights, 7) for grower in growers)
        given = growers[0].training_leaves(tree)
    assert_same_bits(tree, reference)
    assert BY_SET in tree.nodes["table"]
    assert_array_equal(leaves_of(tree, encoding.X)[weights > 0], given[weights > 0])
    translated = encoding.translate(tree)
    assert translated.nodes["feature"].max() == 4
    leaves, is_leaf = encoding.leaves(translated), tree.nodes["left"] < 0
    assert_allclose(np.bincount(leaves, weights)[is_leaf], tree.nodes["weight"][is_leaf])

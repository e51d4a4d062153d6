from math import factorial

import numpy as np
import pytest
from made_trees import FORMS, goes_left, random_rows, random_trees, slow_leaves
from numpy.testing import assert_allclose, assert_array_equal

from cyboost._model import shapley
from cyboost._model.shapley import shapley_values


def expectation(nodes, values, X, known, at=0):
    """The tree's mean output when only the features in the bit set `known` are given."""
    node = nodes[at]
    if node["left"] < 0:
        return np.tile(values[at], (len(X), 1))
    left = nodes["weight"][node["left"]] / node["weight"]
    if known >> node["feature"] & 1:
        left = goes_left(node, X[:, [node["feature"]]].astype(float))
    below = [expectation(nodes, values, X, known, node[side]) for side in ("left", "right")]
    return left * below[0] + (1 - left) * below[1]


def by_definition(trees, X):
    n = X.shape[1]
    parts = [trees.slice(tree, tree + 1) for tree in range(len(trees))]
    worth = [
        sum(expectation(part.nodes, part.values[:, 0], X, known) for part in parts)
        for known in range(2**n)
    ]
    values = np.zeros((len(X), n, trees.values.shape[2]))
    for known in range(2**n):
        for feature in (f for f in range(n) if not known >> f & 1):
            orders = factorial(known.bit_count()) * factorial(n - 1 - known.bit_count())
            values[:, feature] += orders * (worth[known | 1 << feature] - worth[known])
    return values / factorial(n), worth[0][0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_features", "width"), [(1, 1), (2, 3), (5, 1), (6, 7)])
def test_values_are_those_of_the_definition(n_features, width, dtype):
    rng = np.random.default_rng(n_features)
    trees = random_trees(rng, [0, 1, 4, 40], n_features, width)
    X = random_rows(rng, 35, n_features, dtype)
    values, expected = by_definition(trees, X)
    for form in FORMS.values():
        found = shapley_values(trees, trees.values[:, 0], form(X))
        assert_allclose(found[0], values, rtol=0, atol=1e-12)
        assert_allclose(found[1], expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("depth", "n_features"), [(3000, 10), (400, 1000)])
def test_values_add_up_in_very_deep_trees(depth, n_features):
    rng = np.random.default_rng(0)
    trees = random_trees(rng, [depth], n_features, chain=True)
    X = random_rows(rng, 9, n_features)
    values, expected = shapley_values(trees, trees.values[:, 0], X)
    outputs = trees.values[slow_leaves(trees, X)[:, 0], 0]
    assert_allclose(values.sum(axis=1) + expected, outputs, rtol=0, atol=1e-9)


def test_a_row_depends_on_neither_batch_nor_threads(monkeypatch):
    monkeypatch.setattr(shapley, "STEPS_PER_THREAD", 1)
    rng = np.random.default_rng(0)
    trees, X = random_trees(rng, [90, 200], 12, 3), random_rows(rng, 75, 12)
    values = shapley_values(trees, trees.values[:, 0], X)[0]
    assert_array_equal(shapley_values(trees, trees.values[:, 0], X, 7)[0], values)
    assert_array_equal(shapley_values(trees, trees.values[:, 0], X[40:41])[0], values[40:41])

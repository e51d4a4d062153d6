from fractions import Fraction
from itertools import combinations, product
from math import comb

import numpy as np
import pytest
from made_trees import (
    FORMS,
    goes_left,
    level_goes_left,
    random_codes,
    random_rows,
    random_trees,
    slow_leaves,
    with_level_splits,
)
from numpy.testing import assert_allclose, assert_array_equal
from shapley_oracle import by_definition, shapley_index

from cyboost._model import shapley
from cyboost._model import trees as trees_module
from cyboost._model.shapley import shapley_values


def expectation(tree, X, known, at=0):
    """The tree's mean output when only the features in the bit set `known` are given."""
    node = tree.nodes[at]
    if node["left"] < 0:
        return np.tile(tree.values[at, 0], (len(X), 1))
    left = tree.nodes["weight"][node["left"]] / node["weight"]
    if known >> node["feature"] & 1 and node["table"]:
        left = np.c_[[level_goes_left(node, tree.tables, code) for code in X[:, node["feature"]]]]
    elif known >> node["feature"] & 1:
        left = goes_left(node, X[:, [node["feature"]]].astype(float))
    below = [expectation(tree, X, known, node[side]) for side in ("left", "right")]
    return left * below[0] + (1 - left) * below[1]


def outputs_of(trees, X):
    return trees.values[slow_leaves(trees, X), 0].sum(axis=1)


def path_worths(trees, X):
    """By the bit set of the known features."""
    parts = [trees.only(tree) for tree in range(len(trees))]
    return [sum(expectation(part, X, known) for part in parts) for known in range(2 ** X.shape[1])]


def background_worths(trees, X, background):
    n, worths = X.shape[1], []
    for known in range(2**n):
        mixed = np.where(known >> np.arange(n) & 1, X[:, None], background).reshape(-1, n)
        worths.append(outputs_of(trees, mixed).reshape(len(X), len(background), -1).mean(axis=1))
    return worths


def choose_walk(monkeypatch, by_pairs):
    monkeypatch.setattr(shapley, "_prefers_pairs", lambda run, *_: by_pairs & (run.n_slots > 0))


@pytest.fixture(params=[False, True], ids=["patterns", "pairs"])
def _each_walk(request, monkeypatch):
    choose_walk(monkeypatch, request.param)


def interaction_values(trees, X, n_threads=1):
    out = np.zeros((*X.shape, X.shape[1], trees.n_classes))
    return shapley_values(trees, trees.values[:, 0], X, n_threads, out=out)[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_features", "width"), [(1, 1), (2, 3), (5, 1), (6, 7)])
def test_values_are_those_of_the_definition(n_features, width, dtype):
    rng = np.random.default_rng(n_features)
    trees = random_trees(rng, [0, 1, 4, 40], n_features, width)
    X = random_rows(rng, 35, n_features, dtype)
    values, expected = by_definition(path_worths(trees, X))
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


@pytest.mark.parametrize(("n_features", "width"), [(1, 1), (2, 3), (6, 2)])
def test_interactions_are_those_of_the_definition(n_features, width):
    rng = np.random.default_rng(n_features)
    trees, X = random_trees(rng, [0, 1, 4, 40], n_features, width), random_rows(rng, 19, n_features)
    worths = path_worths(trees, X)
    for form in FORMS.values():
        found = interaction_values(trees, form(X))
        assert_array_equal(found, found.swapaxes(1, 2))
        assert_allclose(found.sum(axis=2), by_definition(worths)[0], rtol=0, atol=1e-12)
        for i, j in combinations(range(n_features), 2):
            assert_allclose(found[:, i, j], shapley_index(worths, i, j) / 2, rtol=0, atol=1e-12)


# With few rows the patterns that occur are listed, and with many all of them.
@pytest.mark.parametrize(("n_rows", "n_others"), [(1, 1), (5, 7), (40, 3), (3, 40)])
@pytest.mark.parametrize(("n_features", "width"), [(1, 1), (5, 3)])
@pytest.mark.usefixtures("_each_walk")
def test_background_values_are_those_of_the_definition(n_features, width, n_rows, n_others):
    rng = np.random.default_rng(n_rows)
    trees = random_trees(rng, [0, 1, 4, 40], n_features, width)
    X, background = (random_rows(rng, n, n_features) for n in (n_rows, n_others))
    values, expected = by_definition(background_worths(trees, X, background))
    for form in FORMS.values():
        found = shapley_values(trees, trees.values[:, 0], form(X), 1, form(background))
        assert_allclose(found[0], values, rtol=0, atol=1e-12)
        assert_allclose(found[1], expected, rtol=0, atol=1e-12)


@pytest.mark.usefixtures("_each_walk")
def test_values_follow_every_kind_of_split_on_levels():
    rng = np.random.default_rng(0)
    trees = with_level_splits(rng, random_trees(rng, [3, 30], 3), ["wide", "table", "hash"])
    X, background = random_codes(rng, 9, 3), random_codes(rng, 11, 3)
    values, _ = by_definition(background_worths(trees, X, background))
    found, _ = shapley_values(trees, trees.values[:, 0], X, 1, background)
    assert_allclose(found, values, rtol=0, atol=1e-12)
    worths, pairs = path_worths(trees, X), interaction_values(trees, X)
    found, _ = shapley_values(trees, trees.values[:, 0], X)
    assert_allclose(found, by_definition(worths)[0], rtol=0, atol=1e-12)
    assert_allclose(pairs[:, 0, 2], shapley_index(worths, 0, 2) / 2, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("depth", "n_features"), [(40, 12), (60, 30), (400, 300)])
@pytest.mark.usefixtures("_each_walk")
def test_background_values_on_paths_of_many_features(depth, n_features):
    """Only the features in which a row and a background row differ can matter to that pair."""
    rng = np.random.default_rng(0)
    trees = random_trees(rng, [depth], n_features, chain=True)
    splits = np.flatnonzero(trees.nodes["left"] >= 0)
    trees.nodes["threshold"][splits] = 0.5  # so rows of zeros stay on the chain
    X, background = np.zeros((2, 4, n_features), np.float32)
    late = trees.nodes["feature"][splits[len(splits) // 3 :]]
    for row in *X[1:], *background[1:]:
        row[rng.choice(late, 2)] = 1
    values = np.zeros((*X.shape, 1))
    for row, other in np.ndindex(4, 4):
        differing = np.flatnonzero(X[row] != background[other])
        mixed = np.tile(background[other], (2 ** len(differing), 1))
        known = np.arange(len(mixed))[:, None] >> np.arange(len(differing)) & 1
        mixed[:, differing] = np.where(known, X[row, differing], mixed[:, differing])
        worths = outputs_of(trees, mixed)
        for at, feature in enumerate(differing):
            values[row, feature] += shapley_index(worths, at) / 4
    found, _ = shapley_values(trees, trees.values[:, 0], X, 1, background)
    assert np.count_nonzero(values) > 8
    assert_allclose(found, values, rtol=0, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_features", "chain"), [(12, False), (200, False), (90, True)])
def test_both_walks_give_the_same_bits(n_features, chain, dtype, monkeypatch):
    rng = np.random.default_rng(0)
    trees = random_trees(rng, [0, 150, 400], n_features, 3, chain=chain)
    X, background = (random_rows(rng, n, n_features, dtype) for n in (300, 77))
    results = []
    for by_pairs in False, True:
        choose_walk(monkeypatch, by_pairs)
        results.append(shapley_values(trees, trees.values[:, 0], X, 1, background))
    for by_patterns, by_pairs in zip(*results, strict=True):
        assert_array_equal(by_pairs, by_patterns)
    values, expected = results[0]
    assert_allclose(values.sum(axis=1) + expected, outputs_of(trees, X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("n_others", [1, 100, 10**4, 10**8])
def test_weights_keep_their_precision_and_have_exact_sums(n_others):
    weights = shapley._shapley_weights(8, n_others)
    for a, c in product(range(1, 9), range(9)):
        found = weights[0, a, c]
        assert found / weights[0, 1, 0] == pytest.approx(1 / (a * comb(a + c, a)), rel=1e-13)
        assert Fraction(found * n_others) == Fraction(found) * n_others


@pytest.mark.parametrize("kind", ["path", "background", "interactions"])
def test_a_row_depends_on_neither_batch_nor_threads(kind, monkeypatch):
    monkeypatch.setattr(shapley, "STEPS_PER_THREAD", 1)
    monkeypatch.setattr(trees_module, "VALUES_PER_RUN", 500)
    rng = np.random.default_rng(0)
    trees, X = random_trees(rng, [90, 200, 0], 12, 3), random_rows(rng, 4200, 12)

    def explain(rows, n_threads=1):
        if kind == "interactions":
            return interaction_values(trees, rows, n_threads)
        background = X[:70] if kind == "background" else None
        values, expected = shapley_values(trees, trees.values[:, 0], rows, n_threads, background)
        assert_allclose(values[-3:].sum(1) + expected, outputs_of(trees, rows[-3:]), atol=1e-12)
        return values

    values = explain(X)
    assert_array_equal(explain(X, 7), values)
    assert_array_equal(explain(X[-1:]), values[-1:])

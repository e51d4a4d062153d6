"""Every fast path of prediction against one slow walk."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import pytest
from made_trees import FORMS, random_rows, random_trees, slow_leaves, slow_median
from numpy.testing import assert_allclose, assert_array_equal

from cyboost._model import paths, serving
from cyboost._model.serving import LeafFinder, LeafMedian, LeafSum
from cyboost._model.shapley import shapley_values
from cyboost._threads import Workers

SHAPES = {  # splits of each tree, features
    "leaves": ([0, 0], 2),
    "one tree": ([200], 5),
    "one tree of many features": ([200], 120),
    "stumps": ([0, *[1] * 150, 0], 3),
    "shallow": ([7, 3, 0, 6, 7, 1] * 25, 9),
    "around the limit of top splits": ([254, 255, 256, 257], 4),
    "deep": ([900, 40, 1200], 16),
    "chains": ([1500, 900], 3),
}
BATCHES = [0, 1, 5, 6, 15, 16, 64, 65, 129]


@cache
def case(shape, dtype, width=1):
    rng = np.random.default_rng(width)
    splits, n_features = SHAPES[shape]
    trees = random_trees(rng, splits, n_features, width, chain=shape == "chains")
    X = random_rows(rng, 300, n_features, dtype)
    return trees, X, trees.values[slow_leaves(trees, X), 0]


def path_of(predictor, X):
    return predictor.predictor_for(X).describe_path(len(X))


def check_batches(predictor, X, expected):
    assert {path_of(predictor, X[:size])["block_chunks"] > 0 for size in BATCHES} == {False, True}
    for form in FORMS.values():
        assert_array_equal(predictor.predict(form(X), 1), expected)
        for size in BATCHES:
            rows = slice(90, 90 + size)
            assert_array_equal(predictor.predict(form(X[rows]), 1), expected[rows])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
class TestShapes:
    def test_sums_are_in_tree_order(self, shape, dtype):
        trees, X, outputs = case(shape, dtype)
        predictor, sums = LeafSum(trees, trees.values[:, 0]), outputs.cumsum(axis=1)
        check_batches(predictor, X, sums[:, -1])
        assert_array_equal(np.stack(list(predictor.staged(X)), axis=1), sums)

    def test_leaves(self, shape, dtype):
        trees, X, _ = case(shape, dtype)
        finder, expected = LeafFinder(trees), slow_leaves(trees, X) - trees.offsets[:-1]
        for form in FORMS.values():
            for size in [*BATCHES, len(X)]:
                assert_array_equal(finder.find(form(X[:size])).T, expected[:size])

    @pytest.mark.parametrize("kind", ["random", "equal", "zero", "uneven"])
    def test_medians(self, shape, dtype, kind):
        trees, X, outputs = case(shape, dtype)
        random = np.random.default_rng(0).random(len(trees))
        weights = {"random": random, "equal": 0.1 + 0 * random, "zero": 0 * random}.get(
            kind, 1e-100**random
        )
        predictor = LeafMedian(trees, weights)
        check_batches(predictor, X, slow_median(outputs[:, :, 0], weights))
        for n, stage in enumerate(predictor.staged(X[:9]), 1):
            assert_array_equal(stage, slow_median(outputs[:9, :n, 0], weights[:n]))


@pytest.mark.parametrize("width", [2, 3, 4, 5, 40])
@pytest.mark.parametrize("shape", ["shallow", "deep"])
def test_wide_values(shape, width):
    trees, X, outputs = case(shape, np.float32, width)
    check_batches(LeafSum(trees, trees.values[:, 0]), X, outputs.cumsum(axis=1)[:, -1])


@pytest.mark.parametrize("width", [1, 7])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", ["leaves", "stumps", "shallow"])
def test_regrouping_changes_only_the_rounding(shape, dtype, width):
    trees, X, outputs = case(shape, dtype, width)
    predictor = LeafSum(trees, trees.values[:, 0], regroup=True)
    sums = predictor.predict(X)
    assert path_of(predictor, X)["trees"] == (X.shape[1] if shape == "stumps" else len(trees))
    assert_allclose(sums, outputs.sum(axis=1), rtol=0, atol=1e-12)
    check_batches(predictor, X, sums)


def test_more_features_than_a_narrow_link_can_name():
    rng = np.random.default_rng(0)
    trees, X = random_trees(rng, [36_000], 1_000_000), random_rows(rng, 3, 1_000_000)
    expected = np.tile(trees.values[slow_leaves(trees, X)[:, 0], 0], (9, 1))
    predictor = LeafSum(trees, trees.values[:, 0])
    assert_array_equal(predictor.predict(np.tile(X, (9, 1))), expected)
    assert_array_equal(predictor.predict(FORMS["csr"](X)), expected[:3])
    path = path_of(predictor, np.tile(X, (9, 1)))
    assert (path["word_bytes"], path["block_chunks"]) == (8, 0)


@pytest.mark.parametrize(("shape", "all_on_top"), [("shallow", True), ("deep", False)])
def test_only_small_trees_apply_every_split_to_every_row(shape, all_on_top):
    trees, X, _ = case(shape, np.float32)
    path = path_of(LeafSum(trees, trees.values[:, 0]), X)
    assert path["word_bytes"] == 4
    assert (path["depth_below_tops"] == 0) == all_on_top


def test_a_lone_tree_of_many_features_is_not_flattened(monkeypatch):
    trees, X, outputs = case("one tree of many features", np.float32)
    monkeypatch.delattr(serving.flatten, "flatten_trees")
    assert_array_equal(LeafSum(trees, trees.values[:, 0]).predict(X), outputs[:, 0])


@pytest.mark.parametrize("form", ["rows", "csr"])
def test_many_blocks_on_any_threads(form, monkeypatch):
    monkeypatch.setattr(paths, "STEPS_PER_THREAD", 1)
    trees, X, outputs = case("deep", np.float32)
    rows, weights = np.random.default_rng(0).integers(50, len(X), size=5000), np.ones(len(trees))
    batch = FORMS[form](X[rows])
    assert 1 < path_of(LeafSum(trees, trees.values[:, 0]), X[rows])["block_chunks"] < 20
    for predictor, expected in [
        (LeafSum(trees, trees.values[:, 0]), outputs.cumsum(axis=1)[rows, -1]),
        (LeafMedian(trees, weights), slow_median(outputs[rows, :, 0], weights)),
    ]:
        with ThreadPoolExecutor(3) as callers:
            for result in callers.map(predictor.predict, [batch] * 3, [1, 2, 7]):
                assert_array_equal(result, expected)


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("task", ["sum", "median", "apply", "shapley"])
def test_long_work_can_be_interrupted(task, n_threads, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    trees, X, _ = case("chains", np.float32)
    X, values = np.tile(X, (300, 1)), trees.values[:, 0]
    calls = {
        "sum": LeafSum(trees, values).predict,
        "median": LeafMedian(trees, np.ones(len(trees))).predict,
        "apply": LeafFinder(trees).find,
        "shapley": partial(shapley_values, trees, values),
    }
    monkeypatch.setattr(Workers, "checkpoint", interrupt)
    monkeypatch.setattr(serving, "lone_checkpoint", interrupt)
    with pytest.raises(KeyboardInterrupt):
        calls[task](X, n_threads)

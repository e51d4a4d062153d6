"""Merging and loading take the memory of the trees that there are, however uneven their sizes."""

import tracemalloc

import numpy as np
from numpy.testing import assert_array_equal

import cyboost as cb


def test_a_large_first_tree_is_no_measure_of_the_rest(tmp_path):
    X = np.random.default_rng(0).random((20_000, 1))
    forest = cb.RandomForestRegressor(1, bootstrap=False).fit(X, X[:, 0])
    leaf = cb.DecisionTreeRegressor().fit(X[:1], X[:1, 0])
    tracemalloc.start()
    try:
        forest.estimators_ = [forest[0], *[leaf] * 300]
        cb.save(forest, tmp_path / "uneven")
        loaded = cb.load(tmp_path / "uneven")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 * forest._trees.nodes.nbytes
    assert_array_equal(loaded.predict(X[:9]), forest.predict(X[:9]))

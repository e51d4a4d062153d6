"""Every way of walking a tree, on random splits by sets, tables and hashes."""

import numpy as np
import pytest
from made_trees import FORMS, random_codes, random_trees, slow_leaves, with_level_splits
from numpy.testing import assert_allclose, assert_array_equal

from cyboost._format.trees import read_trees, write_trees
from cyboost._model import flat_trees
from cyboost._model.level_tables import BY_HASH, BY_SET
from cyboost._model.paths import leaves_of
from cyboost._model.serving import LeafFinder, LeafSum
from cyboost._model.shapley import shapley_values
from cyboost._model.trees import join_trees

KINDS = {"narrow sets": ["narrow"], "sets": ["narrow", "wide"], "tables": ["table"]}
KINDS["all"] = ["narrow", "wide", "table", "hash"]
SHAPES = {"stumps": [1] * 40 + [0], "shallow": [7, 31, 0, 12] * 3 + [2] * 130, "deep": [300, 900]}


def problem(shape, kinds, dtype=np.float32, n_rows=230):
    rng = np.random.default_rng(len(shape) + len(kinds))
    trees = with_level_splits(rng, random_trees(rng, SHAPES[shape], 4, 2), KINDS[kinds])
    return trees, random_codes(rng, n_rows, 4, dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("kinds", "score_slots"), [*((each, 48) for each in KINDS), ("all", 0)])
@pytest.mark.parametrize("shape", SHAPES)
def test_all_walks_reach_the_same_leaves(shape, kinds, score_slots, dtype, monkeypatch):
    monkeypatch.setattr(flat_trees, "MAX_SCORE_SLOTS", score_slots)
    trees, X = problem(shape, kinds, dtype)
    leaves, values = slow_leaves(trees, X), trees.values[:, 0]
    for matrix in (FORMS[form](X) for form in ("rows", "columns", "strided")):
        assert_array_equal(leaves_of(trees.only(1), matrix), leaves[:, 1] - trees.offsets[1])
        for rows in slice(3), slice(100, None), slice(None):  # one at a time, without NaN, with it
            found = LeafFinder(trees).find(matrix[rows]).T
            assert_array_equal(found + trees.offsets[:-1], leaves[rows])
            sums = LeafSum(trees, values, regroup=True).predict(matrix[rows])
            assert_allclose(sums, values[leaves[rows]].sum(axis=1), rtol=0, atol=1e-12)


def test_shapley_values_add_up():
    trees, X = problem("deep", "all", n_rows=40)
    values, expected = shapley_values(trees, trees.values[:, 0], X)
    outputs = trees.values[slow_leaves(trees, X), 0].sum(axis=1)
    assert_allclose(values.sum(axis=1) + expected, outputs, rtol=0, atol=1e-10)


def test_trees_keep_their_tables_when_they_are_joined_and_stored():
    (first, X), (second, _) = problem("shallow", "all"), problem("deep", "tables")
    parts = [first.only(1), second.only(0), first.only(3)]
    stored = read_trees(write_trees(join_trees(parts)), 4).unpacked()
    for at, part in enumerate(parts):
        assert_array_equal(slow_leaves(stored.only(at), X), slow_leaves(part, X))
    assert set(stored.nodes["table"]) >= set(range(1, len(stored.tables) + 1))


@pytest.mark.parametrize(
    ("table", "threshold"), [(99, 0), (-3, 0), (BY_SET, -1), (BY_SET, 2.0**53), (BY_HASH, 2.0**32)]
)
def test_an_impossible_split_is_refused_on_load(table, threshold):
    trees = random_trees(np.random.default_rng(0), [1], 1)
    trees.nodes["table"][0], trees.nodes["threshold"][0] = table, threshold
    with pytest.raises(ValueError, match=r"table that does not exist|impossible set"):
        read_trees(write_trees(trees), 1).slice(0, 1)

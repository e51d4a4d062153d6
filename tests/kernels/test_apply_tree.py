import numpy as np
import pytest
from made_trees import FORMS, random_rows, random_trees, slow_leaves
from numpy.testing import assert_array_equal

from cyboost._kernels.predict import apply_tree


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_splits", [0, 1, 7, 32, 33, 64, 65, 500, 2000])
def test_find_leaves_equals_a_slow_walk(n_splits, dtype):
    rng = np.random.default_rng(n_splits)
    tree = random_trees(rng, [n_splits], 6, chain=n_splits == 2000)
    X = random_rows(rng, 515, 6, dtype)
    expected = slow_leaves(tree, X)[:, 0]
    for matrix in (form(X) for form in FORMS.values()):
        for size in [None, 0, 3, 300]:
            rows = None if size is None else rng.integers(len(X), size=size, dtype=np.int32)
            out = np.full(len(X) if rows is None else size, -1, np.int32)
            apply_tree.find_leaves(tree, matrix, out, rows)
            assert_array_equal(out, expected if rows is None else expected[rows])

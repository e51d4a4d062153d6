"""The ranked matrix against np.unique."""

from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from seeds import seeds
from split_oracle import random_features, to_sparse

from cyboost._threads import Workers
from cyboost._training.ranking import matrix_for_random_thresholds, rank_matrix

MISSING = -1


def slow_ranks(column):
    return np.where(np.isnan(column), MISSING, np.unique(column, return_inverse=True)[1])


def unpack(matrix):
    """Read the bit fields as packed_ranks.pxd describes them."""
    n_rows, n_features = matrix.values.shape
    row_bytes = 4 * (matrix.fields[0, -1] // 4 + 1)
    byte, shift, mask, bias = matrix.fields[:4, :n_features]
    starts = np.arange(n_rows)[:, None] * row_bytes + byte
    words = matrix.packed.view(np.uint8)[starts[..., None] + np.arange(4)].view("<u4")[..., 0]
    return (words >> shift & mask) - bias


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("tight", [False, True])
@pytest.mark.parametrize("seed", seeds(6))
def test_packed_rows_hold_the_ranks(dtype, tight, seed):
    rng = np.random.default_rng(seed)
    X = random_features(rng, rng.choice([3, 200, 2500]), 70, missing=seed % 2).astype(dtype)
    limits = np.finfo(dtype)
    extremes = [
        limits.min,
        -1,
        -limits.smallest_subnormal,
        -0.0,
        0.0,
        1 + limits.eps,
        1,
        limits.max,
    ]
    X[:, 1] = rng.choice(np.array(extremes, dtype), len(X))
    with Workers(1 + seed % 3) as workers:
        matrix = rank_matrix(X, workers, tight)
    assert_array_equal(unpack(matrix), np.apply_along_axis(slow_ranks, 0, X))


@pytest.mark.parametrize("seed", seeds(6))
def test_sparse_ranks_leave_a_place_for_zero(seed):
    X = random_features(np.random.default_rng(seed), 300, 12, missing=seed % 2)
    ranks = np.apply_along_axis(slow_ranks, 0, np.vstack([X, np.zeros(12)]))
    assert_array_equal(unpack(rank_matrix(to_sparse(X), Workers(1), seed % 3 == 0)), ranks[:-1])
    wide = to_sparse(np.hstack([X, np.zeros((300, 400), np.float32)]))
    sparse = rank_matrix(wide, Workers(1), tight=False).sparse
    assert_array_equal(sparse.zero_ranks[:12], ranks[-1])
    for feature in range(12):
        entries = sparse.entries[slice(*wide.indptr[feature : feature + 2])]
        rows, keys = entries.view(np.int32).reshape(-1, 2).T
        assert_array_equal(entries, np.sort(entries))
        assert_array_equal(np.sort(rows), np.flatnonzero(X[:, feature]))
        assert_array_equal(keys, ranks[rows, feature])


@pytest.mark.parametrize(("n_values", "is_packed"), [(1, True), (10**6, False)])
def test_a_sparse_matrix_is_packed_only_if_that_takes_little_room(n_values, is_packed):
    rng = np.random.default_rng(0)
    X = rng.integers(1, n_values + 1, (20_000, 10)) * (rng.random((20_000, 10)) < 0.04)
    X = to_sparse(X.astype(np.float32))
    for matrix in rank_matrix(X, Workers(1), False), matrix_for_random_thresholds(X, Workers(1)):
        assert (matrix.packed is not None) == is_packed == (matrix.sparse is None)


def test_a_ranked_matrix_cannot_be_changed():
    matrix = rank_matrix(np.eye(3, dtype=np.float32), Workers(1), tight=False)
    with pytest.raises(ValueError, match="read-only"):
        matrix.packed[0] = 0
    with pytest.raises(FrozenInstanceError):
        matrix.packed = None

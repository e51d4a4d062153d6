"""The ranked matrix against np.unique."""

from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from seeds import seeds
from split_oracle import random_features, to_sparse

from cyboost._threads import Workers
from cyboost._training.ranking import rank_matrix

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
    sparse = to_sparse(X)
    matrix = rank_matrix(sparse, Workers(1), tight=False)
    for feature, column in enumerate(X.T):
        *expected, zero_rank = slow_ranks(np.append(column, 0))
        entries = slice(*sparse.indptr[feature : feature + 2])
        assert matrix.zero_ranks[feature] == zero_rank
        assert_array_equal(matrix.entry_ranks[entries], np.take(expected, sparse.indices[entries]))


def test_a_ranked_matrix_cannot_be_changed():
    matrix = rank_matrix(np.eye(3, dtype=np.float32), Workers(1), tight=False)
    with pytest.raises(ValueError, match="read-only"):
        matrix.packed[0] = 0
    with pytest.raises(FrozenInstanceError):
        matrix.packed = None

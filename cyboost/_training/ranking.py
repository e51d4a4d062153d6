"""Rank the columns of X once, for all the trees that will be grown on it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cyboost._kernels.data import rank_encode
from cyboost._threads import Workers
from cyboost._types import Indices, Matrix


@dataclass(frozen=True, eq=False)
class RankedMatrix:
    """X, and what the tree builder needs to know of its order. ranked_matrix.pxd is its view.

    The arrays that are derived from X are read-only, and those of no use to a fit are None.
    """

    values: Matrix
    # Dense: the ranks as bit fields, row by row, and the table of those fields.
    packed: Indices | None = None
    fields: Indices | None = None
    # Sparse: the rank of each stored entry in its column, and of zero in each column.
    entry_ranks: Indices | None = None
    zero_ranks: Indices | None = None
    # Dense, for random thresholds: by feature, whether a value is missing.
    has_missing: Indices | None = None

    def __post_init__(self) -> None:
        for array in self.packed, self.fields, self.entry_ranks, self.zero_ranks, self.has_missing:
            if array is not None:
                array.flags.writeable = False


def rank_columns(X: Matrix, workers: Workers) -> tuple[Indices, Indices]:
    """Return the ranks of a dense X, of shape (features, rows), and a table of their ranges."""
    ranks, fields = np.empty(X.shape[::-1], np.int32), rank_encode.new_fields(X.shape[1])
    workers.map_slices(
        partial(rank_encode.rank_dense, X, ranks, fields, workers.checkpoint), X.shape[1]
    )
    return ranks, fields


def rank_matrix(X: Matrix, workers: Workers, tight: bool) -> RankedMatrix:
    """Rank a dense or CSC matrix. With `tight`, the fields of a long row may straddle words."""
    if isinstance(X, np.ndarray):
        ranks, fields = rank_columns(X, workers)
        packed = rank_encode.lay_out(fields, len(X), tight)
        workers.map_slices(
            partial(rank_encode.pack, ranks, fields, packed, workers.checkpoint), len(X)
        )
        return RankedMatrix(X, packed=packed, fields=fields)
    entries, zeros = np.empty(X.nnz, np.int32), np.empty(X.shape[1], np.int32)
    rank_features = partial(rank_encode.rank_sparse, X, entries, zeros, workers.checkpoint)
    workers.map_slices(rank_features, X.shape[1])
    return RankedMatrix(X, entry_ranks=entries, zero_ranks=zeros)


def matrix_for_random_thresholds(X: Matrix) -> RankedMatrix:
    """Random thresholds need no ranks. They read a dense X by row, and must know where NaN is."""
    if not isinstance(X, np.ndarray):
        return RankedMatrix(X)
    X = np.ascontiguousarray(X)
    has_missing = np.zeros(X.shape[1], np.int32)
    if np.isnan(X.max()):  # which is far quicker than by column
        has_missing[np.isnan(X.max(axis=0))] = 1
    return RankedMatrix(X, has_missing=has_missing)

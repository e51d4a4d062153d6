"""Rank the columns of X once, for all the trees that will be grown on it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cyboost._kernels.data import bin_encode, rank_encode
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
    # Dense, for boosting: the owner of bins that last for the fit.
    bins: "bin_encode.BinEncoder | None" = None
    # Sparse: the rank of each stored entry in its column, and of zero in each column.
    entry_ranks: Indices | None = None
    zero_ranks: Indices | None = None
    # Dense, for random thresholds: by feature, whether a value is missing.
    has_missing: Indices | None = None

    def __post_init__(self) -> None:
        for array in self.packed, self.fields, self.entry_ranks, self.zero_ranks, self.has_missing:
            if array is not None:
                array.flags.writeable = False


class RewritableMatrix:
    """One thread's copy of a dense matrix, some of whose columns each tree fills anew."""

    def __init__(self, shared: RankedMatrix, rewritten: Iterable[int]) -> None:
        self.values = np.array(shared.values)
        self._rewritten = np.fromiter(rewritten, np.int32)
        self._packed = None if shared.packed is None else shared.packed.copy()
        packed = None if self._packed is None else self._packed.view()
        self.ranked = replace(shared, values=self.values, packed=packed)

    def update_ranks(self) -> None:
        if self._packed is not None and self.ranked.fields is not None:
            rank_encode.repack(self.values, self._rewritten, self.ranked.fields, self._packed)


def rank_columns(X: Matrix, workers: Workers) -> tuple[Indices, Indices]:
    """Return the ranks of a dense X, of shape (features, rows), and a table of their ranges."""
    ranks, fields = np.empty(X.shape[::-1], np.int32), rank_encode.new_fields(X.shape[1])
    workers.map_slices(
        partial(rank_encode.rank_dense, X, ranks, fields, workers.checkpoint), X.shape[1]
    )
    return ranks, fields


def _pack(ranks: Indices, fields: Indices, workers: Workers, tight: bool) -> Indices:
    packed = rank_encode.lay_out(fields, ranks.shape[1], tight)
    pack_rows = partial(rank_encode.pack, ranks, fields, packed, workers.checkpoint)
    workers.map_slices(pack_rows, ranks.shape[1])
    return packed


def bin_matrix(X: Matrix, workers: Workers, n_channels: int) -> RankedMatrix:
    """Rank a dense X, and give it lasting bins for histograms of so many channels."""
    ranks, fields = np.empty(X.shape[::-1], np.int32), rank_encode.new_fields(X.shape[1])
    bins = bin_encode.BinEncoder(X, ranks, fields, n_channels, workers.checkpoint)
    workers.map_slices(bins.rank_columns, X.shape[1])
    bins.lay_out()
    workers.map_slices(bins.encode_rows, len(X))
    return RankedMatrix(X, packed=_pack(ranks, fields, workers, False), fields=fields, bins=bins)


def rank_matrix(
    X: Matrix, workers: Workers, tight: bool, rewritten: Mapping[int, int] = {}
) -> RankedMatrix:
    """Rank a dense or CSC matrix. With `tight`, the fields of a long row may straddle words.

    The `rewritten` columns get room for NaN and the integers up to the one given.
    """
    if isinstance(X, np.ndarray):
        ranks, fields = rank_columns(X, workers)
        for column, highest in rewritten.items():
            rank_encode.reserve_field(fields, column, highest)
        return RankedMatrix(X, packed=_pack(ranks, fields, workers, tight), fields=fields)
    entries, zeros = np.empty(X.nnz, np.int32), np.empty(X.shape[1], np.int32)
    rank_features = partial(rank_encode.rank_sparse, X, entries, zeros, workers.checkpoint)
    workers.map_slices(rank_features, X.shape[1])
    return RankedMatrix(X, entry_ranks=entries, zero_ranks=zeros)


def matrix_for_random_thresholds(X: Matrix, rewritten: Iterable[int] = ()) -> RankedMatrix:
    """Random thresholds need no ranks. They read a dense X by row, and must know where NaN is."""
    if not isinstance(X, np.ndarray):
        return RankedMatrix(X)
    X = np.ascontiguousarray(X)
    has_missing = np.zeros(X.shape[1], np.int32)
    has_missing[list(rewritten)] = 1
    if np.isnan(X.max()):  # which is far quicker than by column
        has_missing[np.isnan(X.max(axis=0))] = 1
    return RankedMatrix(X, has_missing=has_missing)

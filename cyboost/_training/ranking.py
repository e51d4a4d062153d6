"""Rank the columns of X once, for all the trees that will be grown on it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csc_matrix

from cyboost._kernels.data import bin_encode, rank_encode
from cyboost._threads import Workers
from cyboost._types import Indices, Matrix

# A sparse X is packed like a dense one if that is quicker, and takes little more room than X does.
MAX_CELLS_PER_ENTRY = 32
MAX_PACKED_WORDS_PER_ENTRY = 6


@dataclass(frozen=True, eq=False)
class SparseEntries:
    """A CSC matrix's entries by column and by row, as ranked_matrix.pxd describes them."""

    entries: NDArray[np.uint64]
    zero_ranks: Indices | None
    row_starts: NDArray[np.int64]
    row_features: Indices

    @classmethod
    def of(cls, X: csc_array, entries: NDArray[np.uint64], zero_ranks: Indices | None) -> Self:
        # Unlike the array class, this one narrows its indices if it can.
        pattern = csc_matrix((np.ones(X.nnz, np.bool_), X.indices, X.indptr), X.shape).tocsr()
        starts, features = pattern.indptr.astype(np.int64), np.asarray(pattern.indices, np.int32)
        return cls(entries, zero_ranks, starts, features)


@dataclass(frozen=True, eq=False)
class RankedMatrix:
    """X, and what the tree builder needs to know of its order. ranked_matrix.pxd is its view.

    Nothing changes the arrays that are derived from X, and those of no use to a fit are None.
    """

    values: Matrix
    # The ranks as bit fields, row by row, and the table of those fields.
    packed: Indices | None = None
    fields: Indices | None = None
    # For random thresholds the fields hold values, and this tells which features have NaN.
    has_missing: Indices | None = None
    # Dense, for boosting: the owner of bins that last for the fit.
    bins: "bin_encode.BinEncoder | None" = None
    # Sparse, unless it is packed.
    sparse: SparseEntries | None = None

    def __post_init__(self) -> None:
        for array in self.packed, self.fields, self.has_missing:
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
        fields = self.ranked.fields
        if self._packed is None or fields is None:
            return
        if self.ranked.has_missing is None:
            rank_encode.repack(self.values, self._rewritten, fields, self._packed)
        else:
            rank_encode.pack_values(self.values, self._rewritten, fields, self._packed, None)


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
    entries, zeros = np.empty(X.nnz, np.uint64), np.empty(X.shape[1], np.int32)
    rank_features = partial(rank_encode.rank_sparse, X, entries, zeros, workers.checkpoint)
    workers.map_slices(rank_features, X.shape[1])
    if _is_dense_enough(X) and _fits(X, fields := rank_encode.measure_sparse(X, entries, zeros)):
        packed = rank_encode.lay_out(fields, X.shape[0], tight)
        rank_encode.pack_sparse(X, entries, zeros, fields, packed, workers.checkpoint)
        return RankedMatrix(X, packed=packed, fields=fields)
    return RankedMatrix(X, sparse=SparseEntries.of(X, entries, zeros))


def _is_dense_enough(X: Matrix) -> bool:
    return bool(X.shape[0] * X.shape[1] <= MAX_CELLS_PER_ENTRY * X.size)


def _fits(X: Matrix, fields: Indices) -> bool:
    n_words = X.shape[0] * rank_encode.place_fields(fields, False)
    return bool(n_words <= MAX_PACKED_WORDS_PER_ENTRY * X.size)


def matrix_for_random_thresholds(
    X: Matrix, workers: Workers, rewritten: Collection[int] = ()
) -> RankedMatrix:
    """Random thresholds need no ranks. They read packed values, unless those are float64."""
    if X.dtype == np.float32 and _is_dense_enough(X):
        fields = rank_encode.measure_values(X, workers.checkpoint)
        for column in rewritten:
            rank_encode.reserve_floats(fields, column)
        if _fits(X, fields):
            packed = rank_encode.lay_out(fields, X.shape[0], False)
            packed.fill(0)  # a fresh page that is read before it is written faults twice
            rank_encode.set_value_biases(fields)
            features = np.arange(X.shape[1], dtype=np.int32)
            rank_encode.pack_values(X, features, fields, packed, workers.checkpoint)
            has_missing = _has_missing(X)
            has_missing[list(rewritten)] = 1
            return RankedMatrix(X, packed=packed, fields=fields, has_missing=has_missing)
    if isinstance(X, np.ndarray):
        return RankedMatrix(X)
    if X.dtype == np.float32:
        entries = X.data.view(np.int32).astype(np.int64)
    else:
        entries = np.arange(X.nnz) - np.repeat(X.indptr[:-1], np.diff(X.indptr))
    entries <<= 32
    entries |= X.indices
    return RankedMatrix(X, sparse=SparseEntries.of(X, entries.view(np.uint64), None))


def borrow_values(X: NDArray[np.float32]) -> RankedMatrix:
    """For random thresholds, take the rows of a C-contiguous X as if they had been packed."""
    fields = rank_encode.new_fields(X.shape[1])
    for column in range(X.shape[1]):
        rank_encode.reserve_floats(fields, column)
    rank_encode.place_fields(fields, False)
    packed = X.view(np.int32).ravel()
    return RankedMatrix(X, packed=packed, fields=fields, has_missing=_has_missing(X))


def _has_missing(X: Matrix) -> Indices:
    has_missing = np.zeros(X.shape[1], np.int32)
    if not isinstance(X, np.ndarray):
        has_missing[np.searchsorted(X.indptr, np.flatnonzero(np.isnan(X.data)), "right") - 1] = 1
    elif np.isnan(X.max()):  # which is far quicker than by column
        has_missing[np.isnan(X.max(axis=0))] = 1
    return has_missing

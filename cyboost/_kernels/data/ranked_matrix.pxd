# X as trees are grown on it: a borrowed view of _training.ranking.RankedMatrix.
#
# A split depends only on the order of a feature's values, so the searches read ranks. The values
# themselves are read only to place thresholds. Nothing here changes during a fit, and all trees
# and threads share it.

from libc.stdint cimport int32_t, int64_t, uint64_t

from cyboost._kernels.common.arena cimport address_of
from cyboost._kernels.common.matrix cimport Matrix, view_matrix
from cyboost._kernels.data.binned_matrix cimport BinnedMatrix
from cyboost._kernels.data.packed_ranks cimport PackedRanks, view_packed_ranks


cdef enum Storage:
    DENSE_RANKED  # ranks packed row by row, also of a sparse X that is dense enough
    PACKED_VALUES  # the same for random thresholds, which read values
    DENSE_RAW  # where neither would pay, and float64 for random thresholds
    SPARSE  # CSC


cdef struct RankedMatrix:
    Storage storage
    Matrix values
    PackedRanks packed  # DENSE_RANKED and PACKED_VALUES
    const BinnedMatrix* binned  # DENSE_RANKED, if it has lasting bins
    const int32_t* has_missing  # PACKED_VALUES: by feature
    bint any_missing
    bint is_borrowed  # PACKED_VALUES: the rows are X's own, where equal values may differ in bits
    # SPARSE: each column's entries, as items of (key, row). Keys are ranks, which ascend. For
    # random thresholds they are the bits of a float32, or else an index into the column's values.
    const uint64_t* entries
    const int32_t* zero_ranks  # by feature
    const int64_t* row_starts  # the indptr and indices of CSR
    const int32_t* row_features


cdef inline const int32_t* optional_ints(object array) except? NULL:
    return NULL if array is None else <int32_t*>address_of(array)


cdef inline void view_ranked_matrix(RankedMatrix* view, object X) except *:
    """Fill in a zeroed view, which is valid for as long as the caller holds X."""
    view.values = view_matrix(X.values)
    view.has_missing = optional_ints(X.has_missing)
    view.any_missing = X.has_missing is not None and X.has_missing.any()
    if X.sparse is not None:
        view.storage, view.entries = SPARSE, <uint64_t*>address_of(X.sparse.entries)
        view.zero_ranks = optional_ints(X.sparse.zero_ranks)
        view.row_starts = <int64_t*>address_of(X.sparse.row_starts)
        view.row_features = optional_ints(X.sparse.row_features)
    elif X.packed is None:
        view.storage = DENSE_RAW
    else:
        view.storage = DENSE_RANKED if X.has_missing is None else PACKED_VALUES
        view.packed = view_packed_ranks(
            optional_ints(X.packed), optional_ints(X.fields), X.fields.shape[1]
        )
        view.is_borrowed = <const void*>view.packed.words == view.values.data
        view.packed.tight |= view.is_borrowed  # no padding follows, so no vector may be loaded
    if X.bins is not None:
        view.binned = <BinnedMatrix*>address_of(X.bins.view)
        view.packed.by_column, view.packed.n_rows = view.binned.ranks, view.values.n_rows

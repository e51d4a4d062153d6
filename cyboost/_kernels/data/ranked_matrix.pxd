# X as trees are grown on it: a borrowed view of _training.ranking.RankedMatrix.
#
# A split depends only on the order of a feature's values, so the searches read ranks. The values
# themselves are read only to place thresholds. Nothing here changes during a fit, and all trees
# and threads share it.

from libc.stdint cimport int32_t

from cyboost._kernels.common.arena cimport address_of
from cyboost._kernels.common.matrix cimport Matrix, view_matrix
from cyboost._kernels.data.binned_matrix cimport BinnedMatrix
from cyboost._kernels.data.packed_ranks cimport PackedRanks, view_packed_ranks


cdef enum Storage:
    DENSE_RANKED  # ranks packed row by row
    DENSE_RAW  # no ranks: for random thresholds, or where ranking every column would not pay
    SPARSE  # CSC; with ranks, unless the thresholds are random


cdef struct RankedMatrix:
    Storage storage
    Matrix values
    PackedRanks packed  # DENSE_RANKED
    const BinnedMatrix* binned  # DENSE_RANKED, if it has lasting bins
    const int32_t* has_missing  # DENSE_RAW with random thresholds: by feature
    const int32_t* entry_ranks  # SPARSE: by stored entry, its rank in its column
    const int32_t* zero_ranks  # SPARSE: by feature, the rank of zero


cdef inline const int32_t* optional_ints(object array) except? NULL:
    return NULL if array is None else <int32_t*>address_of(array)


cdef inline void view_ranked_matrix(RankedMatrix* view, object X) except *:
    """Fill in a zeroed view, which is valid for as long as the caller holds X."""
    view.values = view_matrix(X.values)
    view.has_missing = optional_ints(X.has_missing)
    view.entry_ranks, view.zero_ranks = optional_ints(X.entry_ranks), optional_ints(X.zero_ranks)
    if view.values.starts != NULL:
        view.storage = SPARSE
    elif X.packed is None:
        view.storage = DENSE_RAW
    else:
        view.storage = DENSE_RANKED
        view.packed = view_packed_ranks(
            optional_ints(X.packed), optional_ints(X.fields), X.fields.shape[1]
        )
    if X.bins is not None:
        view.binned = <BinnedMatrix*>address_of(X.bins.view)
        view.packed.by_column, view.packed.n_rows = view.binned.ranks, view.values.n_rows

# Random thresholds, for extremely randomized trees (Geurts, Ernst and Wehenkel, 2006).
#
# A threshold turns its feature into one of two ranks, 0 on the left and 1 on the right, which the
# exact search and the partition take like any others. Nothing is sorted.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from cyboost._kernels.common.arena cimport new_doubles
from cyboost._kernels.common.matrix cimport Matrix, dense_cell, stored
from cyboost._kernels.common.node cimport goes_left
from cyboost._kernels.common.radix_sort cimport key_of
from cyboost._kernels.data.ranked_matrix cimport DENSE_RAW, SPARSE, RankedMatrix
from cyboost._kernels.random.feature_sampler cimport LARGEST_DRAW, FeatureSampler, next_random
from cyboost._kernels.tree.search.sparse cimport SparseColumn
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples


cdef struct RandomThreshold:
    int32_t draw  # out of LARGEST_DRAW: how far along the feature's range it lies
    bint has_missing
    bint missing_left
    double value  # once it has been placed


cdef struct NodeValues:  # one feature's values in a node; if X is sparse, only the stored ones
    const RankedMatrix* X
    const NodeSamples* node
    double* values
    Py_ssize_t size


cdef struct ValueRange:
    double low
    double high
    bint has_missing


cdef inline void allocate_node_values(
    NodeValues* loaded, const RankedMatrix* X, const NodeSamples* node, list arena
) except *:
    loaded.X, loaded.node, loaded.values = X, node, new_doubles(arena, X.values.n_rows)


cdef inline void load_values(
    NodeValues* loaded, const SparseColumn* sparse, int32_t feature
) noexcept nogil:
    """Gather a feature's values. If X is sparse, its entries have been found."""
    cdef const Matrix* X = &loaded.X.values
    cdef const int32_t* rows = loaded.node.rows
    cdef double* values = loaded.values
    cdef Py_ssize_t i
    if loaded.X.storage == SPARSE:
        loaded.size = sparse.n_entries
        for i in range(loaded.size):
            values[i] = stored(X, X.starts[feature] + key_of(sparse.entries[i]))
    else:
        loaded.size = loaded.node.size
        for i in range(loaded.size):
            values[i] = dense_cell(X, rows[i], feature)


cdef inline ValueRange find_range(const NodeValues* loaded) noexcept nogil:
    """Return the range of the loaded values, and of the zeros in the node's other rows."""
    cdef const double* values = loaded.values
    cdef ValueRange found = ValueRange(0, 0, False)
    cdef Py_ssize_t i
    if loaded.size == loaded.node.size:
        found.low, found.high = INFINITY, -INFINITY
    for i in range(loaded.size):
        found.low, found.high = min(found.low, values[i]), max(found.high, values[i])
        found.has_missing |= values[i] != values[i]
    return found


cdef inline bint draw_threshold(
    RandomThreshold* threshold,
    FeatureSampler* sampler,
    NodeValues* loaded,
    const SparseColumn* sparse,
    int32_t feature,
) noexcept nogil:
    """Return whether a feature varies in the node and, if so, make its random choices."""
    cdef const RankedMatrix* X = loaded.X
    cdef const int32_t* rows = loaded.node.rows
    cdef Py_ssize_t i
    cdef double first
    cdef ValueRange found
    if X.storage == DENSE_RAW and not X.has_missing[feature]:
        first, threshold.has_missing = dense_cell(&X.values, rows[0], feature), False
        for i in range(1, loaded.node.size):
            if dense_cell(&X.values, rows[i], feature) != first:
                break
        else:
            return False
    else:
        load_values(loaded, sparse, feature)
        found = find_range(loaded)
        threshold.has_missing = found.has_missing
        if found.low > found.high or (found.low == found.high and not found.has_missing):
            return False
    threshold.missing_left = threshold.has_missing and next_random(sampler) % 2
    threshold.draw = next_random(sampler)
    return True


cdef inline void place_threshold(
    RandomThreshold* threshold, double low, double high
) noexcept nogil:
    """Set a drawn threshold's value, now that the feature's range is known."""
    threshold.value = (high - low) * threshold.draw / <double>LARGEST_DRAW + low
    if threshold.value == INFINITY:  # the range overflowed
        threshold.value = low / 2 + high / 2
    if not threshold.value < high:
        threshold.value = low


cdef inline void rank_by_side(
    const NodeValues* loaded, double threshold, bint missing_left, int32_t* ranks
) noexcept nogil:
    """Write 0 for each loaded value that goes left, and 1 for the others."""
    cdef const double* values = loaded.values
    cdef Py_ssize_t i
    for i in range(loaded.size):
        ranks[i] = not goes_left(values[i], threshold, missing_left)

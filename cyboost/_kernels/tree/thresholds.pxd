# Each threshold lies midway between the values of two rows, which the partition has found.
#
# Nothing else reads X itself, so those are cache misses. They are asked for when a node is split,
# and read a batch of splits later.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from cyboost._kernels.common.matrix cimport Matrix, cell
from cyboost._kernels.common.node cimport Node
from cyboost._kernels.common.simd cimport prefetch
from cyboost._kernels.data.argsort_column cimport midpoint
from cyboost._kernels.tree.partition cimport Boundary

cdef enum:
    THRESHOLD_BATCH = 64


cdef struct PendingThresholds:
    const Matrix* X
    Py_ssize_t size
    int32_t nodes[THRESHOLD_BATCH]
    Boundary boundaries[THRESHOLD_BATCH]


cdef inline void queue_threshold(
    PendingThresholds* pending, Node* nodes, int32_t index, Boundary boundary
) noexcept nogil:
    cdef const Matrix* X = pending.X
    cdef const char* column
    cdef Py_ssize_t item_size = 8 if X.is_double else 4
    if pending.size == THRESHOLD_BATCH:
        place_thresholds(pending, nodes)
    pending.nodes[pending.size], pending.boundaries[pending.size] = index, boundary
    pending.size += 1
    if X.starts == NULL:
        column = <const char*>X.data + item_size * X.feature_step * nodes[index].feature
        prefetch(column + item_size * X.row_step * boundary.below)
        prefetch(column + item_size * X.row_step * max(boundary.above, 0))


cdef inline void place_thresholds(PendingThresholds* pending, Node* nodes) noexcept nogil:
    cdef Py_ssize_t i
    cdef Node* node
    cdef Boundary rows
    cdef double below, above
    for i in range(pending.size):
        node, rows = nodes + pending.nodes[i], pending.boundaries[i]
        below = cell(pending.X, rows.below, node.feature)
        above = cell(pending.X, rows.above, node.feature) if rows.above >= 0 else INFINITY
        node.threshold = midpoint(below, above) if above < INFINITY else INFINITY
    pending.size = 0

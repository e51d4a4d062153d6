# An upper bound on the gain of each column of a sparse X, from one pass over all its entries.
#
# Features are drawn in random order, and to fetch a short column costs more than to search it. A
# large node that draws most of them reads X from front to back first, and then fetches only a few.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport allocate, new_doubles
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt
from cyboost._kernels.common.radix_sort cimport MISSING, index_of, key_of
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix
from cyboost._kernels.gain.criterion cimport ABSOLUTE_ERROR
from cyboost._kernels.tree.rules cimport Rules
from cyboost._kernels.tree.search.exact cimport one_sum_coefficient
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    ABSENT = -1  # the bound of a column that has no entry in the node
    # Beyond these, too many of the entries would be of no concern to the node.
    MAX_ROWS_PER_OWN_ROW = 8
    MAX_FEATURES_PER_DRAWN = 3


cdef struct RowSums:
    double weight
    double total  # of weighted y


cdef struct ColumnBounds:
    const RankedMatrix* X
    const NodeSamples* node
    RowSums* rows  # by row of X; zero outside the node
    double* bounds  # by feature; infinite unless the column is absent or sure to vary


cdef inline void allocate_column_bounds(
    ColumnBounds* columns, const RankedMatrix* X, const NodeSamples* node, list arena
) except *:
    """Leave X NULL if no node will have a use for them."""
    cdef const Rules* rules = node.rules
    if rules.exhaustive or rules.random_thresholds or rules.criterion == ABSOLUTE_ERROR:
        return
    if MAX_FEATURES_PER_DRAWN * <Py_ssize_t>rules.max_features < X.values.n_features:
        return
    columns.X, columns.node = X, node
    columns.rows = <RowSums*>allocate(arena, X.values.n_rows, sizeof(RowSums))
    columns.bounds = new_doubles(arena, X.values.n_features)


cdef inline bint column_bounds_pay(const ColumnBounds* columns) noexcept nogil:
    return (
        columns.X != NULL
        and columns.node.one_sum
        and MAX_ROWS_PER_OWN_ROW * columns.node.size >= columns.X.values.n_rows
    )


cdef inline int bound_columns(ColumnBounds* columns, InterruptCheck* interrupt) except -1 nogil:
    cdef const NodeSamples* node = columns.node
    cdef const RankedMatrix* X = columns.X
    cdef Py_ssize_t i, feature, first, size
    cdef double coefficient = one_sum_coefficient(node)
    memset(columns.rows, 0, X.values.n_rows * sizeof(RowSums))
    for i in range(node.size):
        columns.rows[node.rows[i]] = RowSums(node.weights[i], node.weighted_y[i])
    for feature in range(X.values.n_features):
        first = X.values.starts[feature]
        size = X.values.starts[feature + 1] - first
        columns.bounds[feature] = bound_column(
            columns, X.entries + first, size, X.zero_ranks[feature], coefficient
        )
        check_interrupt(interrupt, 2 * size + 2)
    return 0


cdef inline double bound_column(
    const ColumnBounds* columns,
    const uint64_t* entries,
    Py_ssize_t size,
    int32_t zero_rank,
    double coefficient,
) noexcept nogil:
    """As in sparse_scan.pxd, the side without zeros is summed."""
    cdef Py_ssize_t n_negative = 0
    cdef double weight = 0, highest = 0
    if size == 0:
        return ABSENT
    if key_of(entries[size - 1]) == MISSING:
        return INFINITY
    while n_negative < size and key_of(entries[n_negative]) < zero_rank:
        n_negative += 1
    if n_negative:
        weight += raise_bound(columns, entries, 0, n_negative, 1, &highest)
    weight += raise_bound(columns, entries, size - 1, n_negative - 1, -1, &highest)
    if weight == columns.node.total.weight:
        return INFINITY
    return coefficient * highest if weight else ABSENT


cdef inline double raise_bound(
    const ColumnBounds* columns,
    const uint64_t* entries,
    Py_ssize_t at,
    Py_ssize_t stop,
    Py_ssize_t step,
    double* highest,
) noexcept nogil:
    """Raise `highest` to each S ** 2 / (W_left * W_right) on the way, and return the weight."""
    cdef const NodeSamples* node = columns.node
    cdef const RowSums* rows = columns.rows
    cdef double weight = 0, total = 0, residual, node_weight = node.total.weight
    cdef double mean = node.means[node.channels.size - 1], top = highest[0]
    cdef uint64_t entry
    while at != stop:
        entry = entries[at]
        weight += rows[index_of(entry)].weight
        total += rows[index_of(entry)].total
        at += step
        if at == stop or key_of(entries[at]) != key_of(entry):
            residual = total - weight * mean
            top = max(top, residual * residual / (weight * (node_weight - weight)))  # not if NaN
    highest[0] = top
    return weight

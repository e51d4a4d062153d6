# One feature's ranks for the rows of a node, which is all that the exact search and the partition
# know of X. Any integers that order the rows as the feature does will serve.

from libc.stdint cimport int32_t, uint64_t

from cyboost._kernels.common.arena cimport new_doubles, new_ints
from cyboost._kernels.common.matrix cimport Matrix, dense_cell
from cyboost._kernels.common.radix_sort cimport (
    MISSING,
    SortBuffers,
    index_of,
    key_of,
    new_sort_buffers,
)
from cyboost._kernels.common.simd cimport (
    LANES,
    gather_ints,
    ints,
    lane_numbers,
    lanes_below,
    load_ints,
    mask_to_bits,
    select_ints,
    splat_ints,
    store_ints,
)
from cyboost._kernels.data.argsort_column cimport Column, sort_column
from cyboost._kernels.data.packed_ranks cimport Field, PackedRanks, find_field, read_field
from cyboost._kernels.tree.slices cimport MAX_SLICES, for_slices, is_shared
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    PAST_THE_END = 0x7FFFFFFF  # the rank that fills up the last vector
    NOT_LOADED = -1


cdef struct NodeColumn:
    int32_t* ranks  # by position; MISSING for NaN
    int32_t feature  # or NOT_LOADED
    bint has_missing


cdef struct NodeRanker:  # ranks a column within one node, where X has no ranks
    void* values  # of X's type
    SortBuffers by_value


cdef inline void allocate_column(NodeColumn* column, Py_ssize_t n_rows, list arena) except *:
    column.ranks = new_ints(arena, n_rows)


cdef inline void finish_column(
    NodeColumn* column, Py_ssize_t n, int32_t feature, bint has_missing
) noexcept nogil:
    """Complete a column whose n ranks have been written one by one."""
    store_ints(column.ranks + n, splat_ints(PAST_THE_END))
    column.feature, column.has_missing = feature, has_missing


cdef inline bint read_ranks(
    Field field,
    const NodeSamples* node,
    const int32_t* unpacked,
    Py_ssize_t step,
    int32_t* ranks,
    Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    """Fill a range of positions, and return whether a value is missing."""
    cdef const int32_t* rows = node.rows
    cdef ints rank, signs = splat_ints(0), offsets = lane_numbers() * splat_ints(LANES)
    while start < stop:
        if unpacked == NULL:
            rank = read_field(&field, rows + start)
        elif step == 1:
            rank = load_ints(unpacked + start)
        else:
            rank = gather_ints(unpacked + start * LANES, <const int32_t*>&offsets)
        rank = select_ints(lanes_below(stop - start), rank, splat_ints(PAST_THE_END))
        store_ints(ranks + start, rank)
        signs |= rank
        start += LANES
    return mask_to_bits(signs) != 0


cdef struct ColumnLoad:
    Field field
    const NodeSamples* node
    const int32_t* unpacked
    Py_ssize_t step
    int32_t* ranks
    bint has_missing[MAX_SLICES]


cdef inline void load_slice(
    void* context, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef ColumnLoad* task = <ColumnLoad*>context
    task.has_missing[index] = read_ranks(
        task.field, task.node, task.unpacked, task.step, task.ranks, start, stop
    )


cdef inline void load_column(
    NodeColumn* column,
    const PackedRanks* packed,
    const NodeSamples* node,
    int32_t feature,
    const int32_t* unpacked,
    Py_ssize_t step,
) noexcept nogil:
    """Gather a feature's ranks, unless the column holds them.

    If they are `unpacked` already, 1 or LANES apart, they are copied from there. Else it is NULL.
    """
    if column.feature == feature:
        return
    cdef ColumnLoad task
    cdef Py_ssize_t i
    cdef Field field = find_field(packed, feature)
    column.feature, column.has_missing = feature, False
    if not is_shared(node.pool, node.size):
        column.has_missing = read_ranks(field, node, unpacked, step, column.ranks, 0, node.size)
        return
    task.field, task.node, task.ranks = field, node, column.ranks
    task.unpacked, task.step = unpacked, step
    for i in range(for_slices(node.pool, load_slice, &task, node.size)):
        column.has_missing |= task.has_missing[i]


cdef inline void allocate_ranker(NodeRanker* ranker, Py_ssize_t n_rows, list arena) except *:
    ranker.values, ranker.by_value = new_doubles(arena, n_rows), new_sort_buffers(arena, n_rows)


cdef inline bint rank_column(
    NodeColumn* column,
    NodeRanker* ranker,
    const Matrix* X,
    const NodeSamples* node,
    int32_t feature,
) noexcept nogil:
    """Fill the column by sorting a dense feature's values, and return whether they vary."""
    cdef Py_ssize_t i, n = node.size
    cdef Matrix gathered = X[0]
    cdef Column all_rows = Column(0, 1, n)
    cdef const uint64_t* items
    gathered.data = ranker.values
    for i in range(n):
        if gathered.is_double:
            (<double*>ranker.values)[i] = dense_cell(X, node.rows[i], feature)
        else:
            (<float*>ranker.values)[i] = dense_cell(X, node.rows[i], feature)
    items = sort_column(&gathered, &all_rows, ranker.by_value.items, ranker.by_value.spare)
    for i in range(n):
        column.ranks[index_of(items[i])] = key_of(items[i])
    finish_column(column, n, feature, key_of(items[n - 1]) == MISSING)
    return key_of(items[0]) != key_of(items[n - 1])

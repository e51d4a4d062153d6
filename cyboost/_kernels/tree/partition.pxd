# The rows of a tree, ordered so that each node owns one slice of them.
#
# Partitioning is stable, so every slice ascends and a node reads X from front to back. Every entry,
# also in the padding, is always a row of X: vector loops may fetch rows beyond their node's.

from libc.stdint cimport INT32_MIN, int32_t
from libc.string cimport memcpy

from cyboost._kernels.common.arena cimport new_ints
from cyboost._kernels.common.radix_sort cimport MISSING
from cyboost._kernels.common.simd cimport (
    LANES,
    compress,
    equal,
    greater,
    int_lane,
    ints,
    lanes_below,
    load_ints,
    mask_to_bits,
    max_ints,
    popcount,
    reduce_max_ints,
    select_ints,
    splat_ints,
    store_ints,
    trailing_zeros,
)
from cyboost._kernels.tree.bag cimport listed_row
from cyboost._kernels.tree.split cimport Split


cdef struct Partition:
    int32_t* rows
    int32_t* right_rows  # while a slice is being partitioned


cdef struct Boundary:  # where a split has divided its slice
    int32_t n_left
    int32_t below  # a row with the highest rank that is at most the split's
    int32_t above  # a row with the lowest rank beyond it, or -1 if only missing values go right


cdef struct ArgMax:  # in each lane, the row that has scored highest
    ints score
    ints row


cdef inline void allocate_partition(Partition* partition, Py_ssize_t n_rows, list arena) except *:
    partition.rows, partition.right_rows = new_ints(arena, n_rows), new_ints(arena, n_rows)


cdef inline Py_ssize_t select_rows(
    Partition* partition, const double* weights, const int32_t* listed, Py_ssize_t n_listed
) noexcept nogil:
    """Start a tree on the listed rows of positive weight, and return their number."""
    cdef int32_t* rows = partition.rows
    cdef Py_ssize_t i, row, n = 0
    for i in range(n_listed):
        rows[n] = row = listed_row(listed, i)
        n += weights[row] > 0
    return n


cdef inline void update_argmax(ArgMax* best, ints scores, ints rows) noexcept nogil:
    best.row = select_ints(greater(scores, best.score), rows, best.row)
    best.score = max_ints(scores, best.score)


cdef inline int32_t reduce_argmax(const ArgMax* best) noexcept nogil:
    cdef ints is_highest = equal(best.score, splat_ints(reduce_max_ints(best.score)))
    return int_lane(best.row, trailing_zeros(mask_to_bits(is_highest)))


cdef inline Boundary partition_rows(
    Partition* partition, Py_ssize_t start, Py_ssize_t n, const int32_t* ranks, const Split* split
) noexcept nogil:
    """Move the left rows of a slice to its front, given their ranks in the split's feature."""
    cdef int32_t* rows = partition.rows + start
    cdef int32_t* right_rows = partition.right_rows
    cdef Py_ssize_t i = 0, n_left = 0
    cdef ints next_node = load_ints(rows + n)  # which a whole vector may overwrite
    cdef ints last_left = splat_ints(split.rank), none = splat_ints(INT32_MIN)
    cdef ints missing_right = splat_ints(0 if split.missing_left else -1)
    cdef ints rank, row, inside, is_above, is_missing
    cdef ArgMax below, above
    cdef unsigned int right
    below.score = above.score = none
    below.row = above.row = splat_ints(-1)
    while i < n:
        rank, row, inside = load_ints(ranks + i), load_ints(rows + i), lanes_below(n - i)
        is_above, is_missing = greater(rank, last_left) & inside, equal(rank, splat_ints(MISSING))
        update_argmax(&below, select_ints(inside ^ is_above, rank, none), row)
        update_argmax(&above, select_ints(is_above, -rank, none), row)
        right = mask_to_bits(is_above | (is_missing & missing_right) | ~inside)
        store_ints(rows + n_left, compress(row, right ^ ((1 << LANES) - 1)))
        store_ints(right_rows + i - n_left, compress(row, right))
        n_left += LANES - popcount(right)
        i += LANES
    memcpy(rows + n_left, right_rows, (n - n_left) * sizeof(int32_t))
    store_ints(rows + n, next_node)
    return Boundary(n_left, reduce_argmax(&below), reduce_argmax(&above))

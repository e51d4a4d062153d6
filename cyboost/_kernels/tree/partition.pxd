# The rows of a tree, ordered so that each node owns one slice of them.
#
# Partitioning is stable, so every slice ascends and a node reads X from front to back. Every entry,
# also in the padding, is always a row of X: vector loops may fetch rows beyond their node's.

from libc.stdint cimport INT32_MIN, int32_t, uint32_t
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
    lane_numbers,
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
from cyboost._kernels.common.spin_pool cimport SpinPool
from cyboost._kernels.tree.bag cimport listed_row
from cyboost._kernels.tree.slices cimport MAX_SLICES, for_slices, is_shared
from cyboost._kernels.tree.split cimport Split

cdef enum:
    ROWS_AHEAD = 128  # of padding


cdef struct Partition:
    int32_t* rows
    int32_t* right_rows  # while a slice is being partitioned
    int32_t* left_rows  # if threads share that
    SpinPool* pool
    Py_ssize_t n_divided  # slices, in this tree


cdef struct Boundary:  # where a split has divided its slice
    int32_t n_left
    int32_t below  # a row with the highest rank that is at most the split's
    int32_t above  # a row with the lowest rank beyond it, or -1 if only missing values go right


cdef struct ArgMax:  # in each lane, the row that has scored highest
    ints score
    ints row


cdef inline void allocate_partition(
    Partition* partition, Py_ssize_t n_rows, SpinPool* pool, list arena
) except *:
    partition.rows = new_ints(arena, n_rows + ROWS_AHEAD)
    partition.right_rows = new_ints(arena, n_rows)
    partition.pool, partition.left_rows = pool, new_ints(arena, n_rows if pool != NULL else 0)


cdef inline Py_ssize_t select_rows(
    Partition* partition, const double* weights, const int32_t* listed, Py_ssize_t n_listed
) noexcept nogil:
    """Start a tree on the listed rows of positive weight, and return their number.

    NULL lists the first rows of X, and weighs them all 1.
    """
    cdef int32_t* rows = partition.rows
    cdef Py_ssize_t i, row, n = 0, n_positive = n_listed
    partition.n_divided = 0
    if weights != NULL and listed == NULL:
        n_positive = 0
        for i in range(n_listed):
            n_positive += weights[i] > 0
    if weights == NULL or (listed == NULL and n_positive == n_listed):
        for i in range(n_listed):
            rows[i] = listed_row(listed, i)
        return n_listed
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


cdef struct Division:  # of some rows
    Py_ssize_t n_left
    ArgMax below
    ArgMax above


cdef inline Division divide_rows(
    const int32_t* rows,
    const int32_t* ranks,
    Py_ssize_t n,
    const Split* split,
    int32_t* left_rows,
    int32_t* right_rows,
) noexcept nogil:
    """Copy each row to its side. `left_rows` may be `rows`. Whole vectors are written."""
    cdef Py_ssize_t i = 0, n_left = 0
    cdef ints first_right = splat_ints(split.rank + 1), zero = splat_ints(0)
    cdef ints missing_right = splat_ints(0 if split.missing_left else -1)
    cdef ints rank, row, key, outside = splat_ints(n - 1) - lane_numbers()  # where it is negative
    cdef ArgMax below, above
    cdef Division found
    cdef unsigned int right
    below.score = zero
    above.score = below.row = above.row = splat_ints(-1)
    while i < n:
        rank, row = load_ints(ranks + i), load_ints(rows + i)
        # The ranks wrap around, so that the first on the right is least and the last left greatest.
        key = ((rank - first_right) ^ splat_ints(INT32_MIN)) & ~greater(zero, outside)
        update_argmax(&below, key, row)
        update_argmax(&above, ~key, row)
        right = mask_to_bits(key | outside | (rank & missing_right))
        outside -= splat_ints(LANES)
        store_ints(left_rows + n_left, compress(row, right ^ ((1 << LANES) - 1)))
        store_ints(right_rows + i - n_left, compress(row, right))
        n_left += LANES - popcount(right)
        i += LANES
    found.n_left, found.below, found.above = n_left, below, above
    return found


cdef struct SharedPartition:
    const Partition* partition
    int32_t* rows
    const int32_t* ranks
    const Split* split
    Py_ssize_t n_left
    Py_ssize_t left_before[MAX_SLICES]
    Division divisions[MAX_SLICES]


cdef inline void divide_slice(
    void* context, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef SharedPartition* task = <SharedPartition*>context
    task.divisions[index] = divide_rows(
        task.rows + start,
        task.ranks + start,
        stop - start,
        task.split,
        task.partition.left_rows + start,
        task.partition.right_rows + start,
    )


cdef inline void place_slice(
    void* context, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef const SharedPartition* task = <SharedPartition*>context
    cdef Py_ssize_t before = task.left_before[index], n_left = task.divisions[index].n_left
    memcpy(task.rows + before, task.partition.left_rows + start, n_left * sizeof(int32_t))
    memcpy(
        task.rows + task.n_left + start - before,
        task.partition.right_rows + start,
        (stop - start - n_left) * sizeof(int32_t),
    )


cdef inline Division divide_by_slices(
    const Partition* partition,
    int32_t* rows,
    Py_ssize_t n,
    const int32_t* ranks,
    const Split* split,
) noexcept nogil:
    cdef SharedPartition task
    cdef const Division* part
    cdef Py_ssize_t index, n_slices
    task.partition, task.rows, task.ranks, task.split = partition, rows, ranks, split
    n_slices = for_slices(partition.pool, divide_slice, &task, n)
    cdef Division whole = task.divisions[0]
    task.left_before[0] = 0
    for index in range(1, n_slices):
        part, task.left_before[index] = task.divisions + index, whole.n_left
        whole.n_left += part.n_left
        update_argmax(&whole.below, part.below.score, part.below.row)
        update_argmax(&whole.above, part.above.score, part.above.row)
    task.n_left = whole.n_left
    for_slices(partition.pool, place_slice, &task, n)
    return whole


cdef inline Boundary partition_pair(
    int32_t* rows, const int32_t* ranks, const Split* split
) noexcept nogil:
    cdef bint second_is_below = <uint32_t>ranks[0] > <uint32_t>split.rank
    cdef bint is_missing = ranks[not second_is_below] == MISSING
    cdef int32_t below = rows[second_is_below], other = rows[not second_is_below]
    rows[0], rows[1] = below, other
    return Boundary(1, below, -1 if is_missing else other)


cdef inline Boundary partition_rows(
    Partition* partition, Py_ssize_t start, Py_ssize_t n, const int32_t* ranks, const Split* split
) noexcept nogil:
    """Move the left rows of a slice to its front, given their ranks in the split's feature."""
    cdef int32_t* rows = partition.rows + start
    cdef ints next_node = load_ints(rows + n)  # which a whole vector may overwrite
    cdef Division found
    partition.n_divided += 1
    if n == 2:  # a third of a full tree's splits
        return partition_pair(rows, ranks, split)
    if is_shared(partition.pool, n):
        found = divide_by_slices(partition, rows, n, ranks, split)
    else:
        found = divide_rows(rows, ranks, n, split, rows, partition.right_rows)
        if n - found.n_left <= LANES:
            store_ints(rows + found.n_left, load_ints(partition.right_rows))
        else:
            memcpy(rows + found.n_left, partition.right_rows, (n - found.n_left) * sizeof(int32_t))
        store_ints(rows + n, next_node)
    return Boundary(found.n_left, reduce_argmax(&found.below), reduce_argmax(&found.above))


cdef struct LeafList:  # for a pass that writes each row's leaf
    const int32_t* rows  # the partition's
    bint is_shared
    const int32_t* spans  # for each leaf: its node's number, and the start and stop of its rows
    Py_ssize_t n_leaves
    int32_t* leaves  # by row of X


cdef inline Py_ssize_t first_at_least(
    const int32_t* rows, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t row
) noexcept nogil:
    cdef Py_ssize_t middle
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (middle + 1, stop) if rows[middle] < row else (start, middle)
    return start


cdef inline void write_leaves(
    void* context, Py_ssize_t _, Py_ssize_t first_row, Py_ssize_t stop_row
) noexcept nogil:
    """A slice is a range of the rows of X, so that no two threads write to one cache line."""
    cdef const LeafList* task = <LeafList*>context
    cdef const int32_t* rows = task.rows
    cdef int32_t* leaves = task.leaves
    cdef Py_ssize_t leaf, i, start, stop
    cdef int32_t node
    for leaf in range(task.n_leaves):
        node, start, stop = task.spans[3 * leaf], task.spans[3 * leaf + 1], task.spans[3 * leaf + 2]
        if task.is_shared:
            start = first_at_least(rows, start, stop, first_row)
            stop = first_at_least(rows, start, stop, stop_row)
        for i in range(start, stop):
            leaves[rows[i]] = node

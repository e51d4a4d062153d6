# Branch and bound for nodes of at most 16 rows, where a full tree makes most of its splits.
#
# Nothing is sorted. Each row's rank in turn is the threshold, and is compared with every other
# row's, in LANES features at once. The comparisons sum the right side, and list its rows as bits.
# In so small a node many features divide the rows alike, and of those only the first in the order
# of ties can win, so only that one goes to the exact search.
#
# A *block* is one group's candidates for one direction of the missing values: a vector a row.

from libc.stdint cimport INT32_MAX, int32_t

from cyboost._kernels.common.arena cimport new_floats, new_ints
from cyboost._kernels.common.simd cimport (
    LANES,
    abs_ints,
    equal,
    floats,
    greater,
    greater_equal,
    int_lane,
    ints,
    load_floats,
    load_ints,
    mask_to_bits,
    max_floats,
    max_ints,
    min_ints,
    reduce_max_floats,
    reduce_max_ints,
    select_floats,
    select_ints,
    shift_right,
    splat_floats,
    splat_ints,
    store_floats,
    store_ints,
    to_floats,
    trailing_zeros,
)
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix
from cyboost._kernels.gain.bin_bounds cimport BoundTerms, gain_bound, splat_terms
from cyboost._kernels.tree.bounds.int32_rows cimport Int32Rows, bound_needed
from cyboost._kernels.tree.bounds.one_threshold cimport (
    bound_by_output,
    new_class_sums,
    residuals_or_dummy,
)
from cyboost._kernels.tree.bounds.tile cimport RankRange, Slots, Tile, allocate_tile, load_tile
from cyboost._kernels.tree.search.column cimport NodeColumn, load_column
from cyboost._kernels.tree.search.exact cimport ExactSearch, search_ranks, start_feature
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    MAX_SMALL_ROWS = 16
    ROW_BITS = (1 << MAX_SMALL_ROWS) - 1
    # A candidate's priority is order * ORDER_STEP + missing_left * MAX_SMALL_ROWS + position.
    ORDER_STEP = 2 * MAX_SMALL_ROWS
    MAX_BOUNDED_FEATURES = 1 << 24  # so that it fits 31 bits
    EXCLUDED = -1  # in place of a bound


cdef struct TopCandidate:  # in each lane, the one of highest bound
    floats bound
    ints right_rows


cdef struct SmallNodeBounds:
    const RankedMatrix* X
    const Int32Rows* rows
    const Slots* slots
    Tile tile
    ints* class_sums
    Py_ssize_t n_blocks
    float* bounds  # [block][position][lane]
    int32_t* right_rows  # the same: a bit for each position that goes right
    int32_t* priorities  # [block][lane]: that of position 0, or negative in an idle lane


cdef inline void allocate_small_node_bounds(
    SmallNodeBounds* small,
    const RankedMatrix* X,
    const Int32Rows* rows,
    const Slots* slots,
    Py_ssize_t n_slots,
    list arena,
) except *:
    cdef Py_ssize_t n_rows = min(X.values.n_rows, <Py_ssize_t>MAX_SMALL_ROWS)
    small.X, small.rows, small.slots = X, rows, slots
    allocate_tile(&small.tile, n_rows, arena)
    small.class_sums = new_class_sums(arena, rows.node)
    small.bounds = new_floats(arena, 2 * n_slots * n_rows)
    small.right_rows = new_ints(arena, 2 * n_slots * n_rows)
    small.priorities = new_ints(arena, 2 * n_slots)


cdef inline TopCandidate no_candidate() noexcept nogil:
    cdef TopCandidate top
    top.bound, top.right_rows = splat_floats(EXCLUDED), splat_ints(0)
    return top


cdef inline void update_top(TopCandidate* top, floats bound, ints right_rows) noexcept nogil:
    top.right_rows = select_ints(greater_equal(top.bound, bound), top.right_rows, right_rows)
    top.bound = max_floats(top.bound, bound)


cdef inline ints count_rows(ints bits) noexcept nogil:
    """Count the set bits among the low 16 of each lane."""
    cdef ints pairs = splat_ints(0x3333)
    bits -= shift_right(bits, splat_ints(1)) & splat_ints(0x5555)
    bits = (bits & pairs) + (shift_right(bits, splat_ints(2)) & pairs)
    bits = (bits + shift_right(bits, splat_ints(4))) & splat_ints(0x0F0F)
    return (bits + shift_right(bits, splat_ints(8))) & splat_ints(0x1F)


cdef inline void bound_small_node(SmallNodeBounds* small, TopCandidate* top) noexcept nogil:
    """Bound every threshold of every slot, and find the top candidates."""
    # A row's weight in the high bits and its own bit in the low ones, so that one sum gives both.
    cdef int32_t tags[MAX_SMALL_ROWS]
    cdef const NodeSamples* node = small.rows.node
    cdef const int32_t* weights = small.rows.weights
    cdef Py_ssize_t i, slot = 0, n = node.size
    cdef int32_t weight = 0
    cdef RankRange ranks
    cdef ints priorities
    for i in range(n):
        weight += weights[i] & ~ROW_BITS
        tags[i] = (weights[i] & ~ROW_BITS) | (1 << i)
    small.n_blocks, top[0] = 0, no_candidate()
    while slot < small.slots.size:
        ranks = load_tile(&small.tile, small.X, node, small.slots, slot)
        priorities = load_ints(small.slots.orders + slot) * splat_ints(ORDER_STEP)
        if mask_to_bits(ranks.has_missing):  # their rank is the lowest, until its sign is cleared
            bound_block(small, priorities + splat_ints(MAX_SMALL_ROWS), tags, weight, top)
            for i in range(n * LANES):
                small.tile.ranks[i] &= INT32_MAX
        bound_block(small, priorities, tags, weight, top)
        slot += LANES


cdef inline void bound_block(
    SmallNodeBounds* small, ints priorities, const int32_t* tags, int32_t weight, TopCandidate* top
) noexcept nogil:
    """Add a block: bound the threshold at each row of the tile. `weight` is that of all tags."""
    cdef const Int32Rows* rows = small.rows
    cdef const NodeSamples* node = rows.node
    cdef BoundTerms terms = splat_terms(&rows.quantization)
    cdef Py_ssize_t i, j, n = node.size, block = small.n_blocks
    cdef const int32_t* ranks = small.tile.ranks
    cdef const int32_t* residuals = residuals_or_dummy(rows)
    cdef float* bounds = small.bounds + block * n * LANES
    cdef int32_t* all_right_rows = small.right_rows + block * n * LANES
    cdef bint one_sum = node.one_sum
    cdef int32_t min_rows = 1 if node.repeats else <int32_t>node.rules.min_samples_leaf
    cdef ints threshold, is_right, right, residual, right_rows, allowed, count
    cdef floats lighter, bound
    cdef TopCandidate best = top[0]
    small.n_blocks += 1
    store_ints(small.priorities + block * LANES, priorities)
    for i in range(n):
        threshold = load_ints(ranks + i * LANES)
        right = residual = splat_ints(0)
        for j in range(n):
            is_right = greater(load_ints(ranks + j * LANES), threshold)
            right += is_right & splat_ints(tags[j])
            residual += is_right & splat_ints(residuals[j])
        right_rows = right & splat_ints(ROW_BITS)
        right -= right_rows
        lighter = to_floats(min_ints(right, splat_ints(weight) - right))
        if one_sum:
            bound = gain_bound(&terms, to_floats(abs_ints(residual)), lighter)
        else:
            bound = bound_by_output(rows, &small.tile, &terms, threshold, lighter, small.class_sums)
        allowed = greater(right_rows, splat_ints(0))
        allowed &= greater(threshold | priorities, splat_ints(-1))  # neither missing nor idle
        if min_rows > 1:
            count = count_rows(right_rows)
            allowed &= greater(min_ints(count, splat_ints(n) - count), splat_ints(min_rows - 1))
        bound = select_floats(allowed, bound, splat_floats(EXCLUDED))
        store_floats(bounds + i * LANES, bound)
        store_ints(all_right_rows + i * LANES, right_rows)
        update_top(&best, bound, right_rows)
    top[0] = best


cdef inline int32_t exclude_alike(
    SmallNodeBounds* small, int32_t right_rows, TopCandidate* top
) noexcept nogil:
    """Exclude all candidates that divide the rows like this, and find the top ones of the rest.

    Return the priority of the first of those excluded.
    """
    cdef Py_ssize_t block, i, at = 0, n = small.rows.node.size
    cdef float* bounds = small.bounds
    cdef const int32_t* all_right_rows = small.right_rows
    cdef ints left_rows = splat_ints(right_rows ^ ((1 << n) - 1)), alike, theirs, precedence
    cdef ints highest = splat_ints(0)  # precedence, which counts down from INT32_MAX
    cdef floats bound
    cdef TopCandidate best = no_candidate()
    for block in range(small.n_blocks):
        precedence = max_ints(load_ints(small.priorities + block * LANES), splat_ints(0))
        precedence = splat_ints(INT32_MAX) - precedence
        for i in range(n):
            theirs, bound = load_ints(all_right_rows + at), load_floats(bounds + at)
            alike = equal(theirs, splat_ints(right_rows)) | equal(theirs, left_rows)
            alike &= greater_equal(bound, splat_floats(0))
            highest = max_ints(highest, alike & (precedence - splat_ints(i)))
            bound = select_floats(alike, splat_floats(EXCLUDED), bound)
            store_floats(bounds + at, bound)
            update_top(&best, bound, theirs)
            at += LANES
    top[0] = best
    return INT32_MAX - reduce_max_ints(highest)


cdef inline void search_small_node(
    SmallNodeBounds* small, TopCandidate* top, ExactSearch* search, NodeColumn* column
) noexcept nogil:
    """Search the candidates in order of bound, until none reaches the best gain."""
    cdef int32_t priority, order, lane, rank
    cdef float bound = reduce_max_floats(top.bound)
    while bound >= bound_needed(small.rows, search.best.min_gain):
        lane = trailing_zeros(mask_to_bits(greater_equal(top.bound, splat_floats(bound))))
        priority = exclude_alike(small, int_lane(top.right_rows, lane), top)
        order = priority // ORDER_STEP
        load_column(column, &small.X.packed, search.node, small.slots.drawn[order], NULL, 0)
        start_feature(search, column.feature, order)
        rank = column.ranks[priority % MAX_SMALL_ROWS]
        search_ranks(search, column, rank, rank)
        bound = reduce_max_floats(top.bound)

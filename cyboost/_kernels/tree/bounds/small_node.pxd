# The bounds of nodes of at most 32 rows, where a full tree makes most of its splits.
#
# Nothing is sorted. Each row's rank in turn is the threshold, and is compared with every other
# row's, in LANES features at once. The comparisons sum the right side, and list its rows as bits.
# In so small a node many features divide the rows alike, and of those only the first in the order
# of ties can win, so only that one goes on.
#
# A *block* is one group's candidates for one direction of the missing values: a vector a row.
# Thresholds are taken by *quads*, of four, so that each row is loaded once for all of them.
# If the features fill at most half a vector, the block is *folded*: the other half has the same
# features, with the later half of the thresholds.

from libc.stdint cimport INT32_MAX, int32_t, uint32_t

from cyboost._kernels.common.arena cimport allocate, new_floats, new_ints
from cyboost._kernels.common.radix_sort cimport MISSING
from cyboost._kernels.common.simd cimport (
    LANES,
    abs_ints,
    equal,
    floats,
    greater,
    greater_equal,
    int_lane,
    ints,
    lane_numbers,
    lanes_below,
    load_floats,
    load_ints,
    mask_to_bits,
    max_floats,
    max_ints,
    min_ints,
    permute,
    reduce_max_floats,
    reduce_max_ints,
    select_floats,
    select_ints,
    shift_left,
    shift_right,
    splat_floats,
    splat_ints,
    sqrt_floats,
    store_floats,
    store_ints,
    to_floats,
    trailing_zeros,
)
from cyboost._kernels.data.packed_ranks cimport Fields, PackedRanks, find_fields, read_fields
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix
from cyboost._kernels.gain.bin_bounds cimport BoundTerms, gain_bound, splat_terms
from cyboost._kernels.tree.bounds.small_rows cimport (
    MAX_SMALL_ROWS,
    TAG_ROWS,
    SmallRows,
    allocate_small_rows,
    quantize_small_rows,
)
from cyboost._kernels.tree.bounds.tile cimport Slots
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    QUAD = 4
    ROW_BITS = (1 << TAG_ROWS) - 1
    # A candidate's priority is order * ORDER_STEP + missing_left * MAX_SMALL_ROWS + position.
    ORDER_STEP = 2 * MAX_SMALL_ROWS
    MAX_BOUNDED_FEATURES = 1 << 24  # so that it fits 31 bits
    EXCLUDED = -1  # in place of a bound
    # Two lists are summed in each pass over the pairs of rows. With more, bins take less time.
    MAX_PAIRS = 1200
    ALWAYS_SMALL = 8  # rows


cdef struct TopCandidate:  # in each lane, the one of highest bound
    floats bound
    ints right_rows


cdef struct RightSide:  # of a threshold, in each lane
    ints rows  # as bits
    ints weight
    ints residual  # of the first channel


cdef struct Block:
    int32_t slot  # the first of its group
    bint missing_left


cdef struct SmallNodeBounds:
    const PackedRanks* packed
    const Slots* slots
    SmallRows rows
    int32_t* ranks  # of one group: [position][lane]
    uint32_t members  # the bits that stand for the node's rows
    Block* blocks
    Py_ssize_t n_blocks
    Py_ssize_t block_size  # in vectors
    Py_ssize_t fold  # the position at which the upper lanes start: 0, or else `block_size`
    float* bounds  # [block][position][lane]
    int32_t* right_rows  # the same, as bits
    int32_t* priorities  # [block][lane]: that of the first position, or negative in an idle lane


cdef inline void allocate_small_node_bounds(
    SmallNodeBounds* small,
    const RankedMatrix* X,
    const NodeSamples* node,
    const Slots* slots,
    Py_ssize_t n_slots,
    list arena,
) except *:
    cdef Py_ssize_t n_rows = min(X.values.n_rows + QUAD, <Py_ssize_t>MAX_SMALL_ROWS)
    small.packed, small.slots = &X.packed, slots
    allocate_small_rows(&small.rows, node, arena)
    small.ranks = new_ints(arena, (n_rows + 2 * QUAD) * LANES)
    small.blocks = <Block*>allocate(arena, 2 * n_slots // LANES, sizeof(Block))
    small.bounds = new_floats(arena, 2 * n_slots * n_rows)
    small.right_rows = new_ints(arena, 2 * n_slots * n_rows)
    small.priorities = new_ints(arena, 2 * n_slots)


cdef inline bint is_small(const NodeSamples* node) noexcept nogil:
    """Under monotonic constraints, two splits that divide rows alike may not both be allowed."""
    cdef Py_ssize_t n = node.size
    if n > MAX_SMALL_ROWS or node.rules.monotonic != NULL:
        return False
    return node.one_sum or n <= ALWAYS_SMALL or n * n * (node.channels.size // 2 + 1) <= MAX_PAIRS


cdef inline TopCandidate no_candidate() noexcept nogil:
    cdef TopCandidate top
    top.bound, top.right_rows = splat_floats(EXCLUDED), splat_ints(0)
    return top


cdef inline void update_top(TopCandidate* top, floats bound, ints right_rows) noexcept nogil:
    top.right_rows = select_ints(greater_equal(top.bound, bound), top.right_rows, right_rows)
    top.bound = max_floats(top.bound, bound)


cdef inline ints count_rows(ints bits) noexcept nogil:
    """Count the set bits of each lane."""
    cdef ints pairs = splat_ints(0x33333333), last = shift_right(bits, splat_ints(31))
    bits &= splat_ints(INT32_MAX)  # so that nothing overflows
    bits -= shift_right(bits, splat_ints(1)) & splat_ints(0x55555555)
    bits = (bits & pairs) + (shift_right(bits, splat_ints(2)) & pairs)
    bits = (bits + shift_right(bits, splat_ints(4))) & splat_ints(0x0F0F0F0F)
    bits += shift_right(bits, splat_ints(8))
    return last + ((bits + shift_right(bits, splat_ints(16))) & splat_ints(0x3F))


cdef inline ints fold_lanes(ints vector) noexcept nogil:
    """Return its lower half twice."""
    return permute(vector, lane_numbers() & splat_ints(LANES // 2 - 1))


cdef inline bint unpack_quads(
    SmallNodeBounds* small, Fields fields, bint in_one_vector
) noexcept nogil:
    """Fill `ranks`, with missing values after the node's own. Return False if it has none."""
    cdef const NodeSamples* node = small.rows.node
    cdef const int32_t* rows = node.rows
    cdef const int32_t* words = small.packed.words + fields.first_word
    cdef int32_t* ranks = small.ranks
    cdef Py_ssize_t j, i = 0, n = node.size, step = small.packed.row_size
    cdef ints rank, signs = splat_ints(0)
    fields.in_one_vector = in_one_vector
    while i < n:
        for j in range(QUAD):
            rank = read_fields(&fields, words + rows[min(i + j, n - 1)] * step)
            store_ints(ranks + (i + j) * LANES, rank)
            signs |= rank
        i += QUAD
    for j in range(2 * QUAD - 1):
        store_ints(ranks + (n + j) * LANES, splat_ints(MISSING))
    return mask_to_bits(signs) != 0


cdef inline void bound_small_node(
    SmallNodeBounds* small, RightSide* table, TopCandidate* top
) noexcept nogil:
    """Bound every threshold of every slot, and find the top candidates.

    Unless it is NULL, `table` gets the right sides, as [block][MAX_SMALL_ROWS].
    """
    cdef const Slots* slots = small.slots
    cdef Py_ssize_t i, n = small.rows.node.size
    cdef int32_t slot = 0
    cdef Fields fields
    cdef bint has_missing
    quantize_small_rows(&small.rows)
    small.members = <uint32_t>-1 >> (MAX_SMALL_ROWS - n)
    small.n_blocks, small.block_size, top[0] = 0, (n + QUAD - 1) & -QUAD, no_candidate()
    small.fold = 0
    if table == NULL and slots.size <= LANES // 2:
        small.fold = small.block_size = (n + 2 * QUAD - 1) // (2 * QUAD) * QUAD
    while slot < slots.size:
        if slots.in_place:
            fields = find_fields(small.packed, &slot, True)
        else:
            fields = find_fields(small.packed, slots.features + slot, False)
        if small.fold:
            fields.offsets, fields.shifts = fold_lanes(fields.offsets), fold_lanes(fields.shifts)
            fields.masks, fields.biases = fold_lanes(fields.masks), fold_lanes(fields.biases)
        if fields.in_one_vector:  # each call compiles to a loop of its own
            has_missing = unpack_quads(small, fields, True)
        else:
            has_missing = unpack_quads(small, fields, False)
        if has_missing:  # their rank is the lowest, until its sign is cleared
            bound_block(small, Block(slot, True), table, top)
            for i in range(n * LANES):
                small.ranks[i] &= INT32_MAX
        bound_block(small, Block(slot, False), table, top)
        slot += LANES


cdef struct QuadSums:  # of two lists, over the rows above each of four thresholds
    ints first[QUAD]
    ints second[QUAD]


cdef inline void clear_sums(QuadSums* sums) noexcept nogil:
    cdef Py_ssize_t t
    for t in range(QUAD):
        sums.first[t] = sums.second[t] = splat_ints(0)


cdef inline void add_rows_above(
    QuadSums* sums,
    const int32_t* thresholds,
    const int32_t* ranks,
    const int32_t* two_lists,
    Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    cdef Py_ssize_t i, t
    cdef ints rank, first, second, is_right
    for i in range(start, stop):
        rank = load_ints(ranks + i * LANES)
        first, second = splat_ints(two_lists[i]), splat_ints(two_lists[MAX_SMALL_ROWS + i])
        for t in range(QUAD):
            is_right = greater(rank, load_ints(thresholds + t * LANES))
            sums.first[t] += is_right & first
            sums.second[t] += is_right & second


cdef inline void sum_right_sides(
    const SmallNodeBounds* small, const int32_t* thresholds, RightSide* sides
) noexcept nogil:
    """Fill the sides of four thresholds."""
    cdef const int32_t* lists = small.rows.lists
    cdef Py_ssize_t t, n = small.rows.node.size
    cdef QuadSums sums
    clear_sums(&sums)
    add_rows_above(&sums, thresholds, small.ranks, lists, 0, min(n, <Py_ssize_t>TAG_ROWS))
    for t in range(QUAD):
        sides[t].rows = sums.first[t] & splat_ints(ROW_BITS)
    if n > TAG_ROWS:
        for t in range(QUAD):
            sums.first[t] ^= sides[t].rows
        add_rows_above(&sums, thresholds, small.ranks, lists, TAG_ROWS, n)
        for t in range(QUAD):
            sides[t].rows |= shift_left(sums.first[t], splat_ints(TAG_ROWS))
    for t in range(QUAD):
        sides[t].weight = shift_right(sums.first[t], splat_ints(TAG_ROWS))
        sides[t].residual = sums.second[t]


cdef inline void add_other_channels(
    const SmallNodeBounds* small, const int32_t* thresholds, floats* lengths
) noexcept nogil:
    """Turn four residual sums of the first channel into the lengths of those of all."""
    cdef const float* coefficients = small.rows.coefficients
    cdef Py_ssize_t t, k = 1
    cdef floats first, second
    cdef QuadSums sums
    for t in range(QUAD):
        lengths[t] *= lengths[t] * splat_floats(coefficients[0])
    while k < small.rows.n_channels:
        clear_sums(&sums)
        add_rows_above(
            &sums,
            thresholds,
            small.ranks,
            small.rows.lists + (k + 1) * MAX_SMALL_ROWS,
            0,
            small.rows.node.size,
        )
        for t in range(QUAD):
            first, second = to_floats(sums.first[t]), to_floats(sums.second[t])
            lengths[t] += first * first * splat_floats(coefficients[k])
            lengths[t] += second * second * splat_floats(coefficients[k + 1])
        k += 2
    for t in range(QUAD):
        lengths[t] = sqrt_floats(lengths[t])


cdef struct BlockWriter:  # what it takes to bound and record one threshold after another
    BoundTerms terms
    ints weight  # of the node
    int32_t size
    int32_t min_rows
    float* bounds
    int32_t* right_rows
    TopCandidate top  # of all blocks so far


cdef inline void start_block(
    BlockWriter* out, const SmallNodeBounds* small, Py_ssize_t block
) noexcept nogil:
    cdef const NodeSamples* node = small.rows.node
    out.terms = splat_terms(&small.rows.quantization)
    out.weight, out.size = splat_ints(small.rows.quantization.unit_sum), node.size
    out.min_rows = 1 if node.bag.repeats else <int32_t>node.rules.min_samples_leaf
    out.bounds = small.bounds + block * small.block_size * LANES
    out.right_rows = small.right_rows + block * small.block_size * LANES


cdef inline void add_candidate(
    BlockWriter* out, ints right_rows, ints right_weight, floats residual
) noexcept nogil:
    """`residual` is the length of the side's residual sum. No rows means no candidate."""
    cdef floats lighter = to_floats(min_ints(right_weight, out.weight - right_weight))
    cdef floats bound = gain_bound(&out.terms, residual, lighter)
    cdef ints count, refused = equal(right_rows, splat_ints(0))
    if out.min_rows > 1:
        count = count_rows(right_rows)
        refused = greater(splat_ints(out.min_rows), min_ints(count, splat_ints(out.size) - count))
    bound = select_floats(refused, splat_floats(EXCLUDED), bound)
    store_floats(out.bounds, bound)
    store_ints(out.right_rows, right_rows)
    update_top(&out.top, bound, right_rows)
    out.bounds += LANES
    out.right_rows += LANES


cdef inline ints block_priorities(const SmallNodeBounds* small, Py_ssize_t index) noexcept nogil:
    cdef Block block = small.blocks[index]
    cdef ints orders = load_ints(small.slots.orders + block.slot)
    return orders * splat_ints(ORDER_STEP) + splat_ints(block.missing_left * MAX_SMALL_ROWS)


cdef inline void bound_block(
    SmallNodeBounds* small, Block block, RightSide* table, TopCandidate* top
) noexcept nogil:
    """Add a block: bound the threshold at each of `ranks`."""
    cdef Py_ssize_t t, i = 0, index = small.n_blocks
    cdef int32_t thresholds[QUAD * LANES]
    cdef const int32_t* ranks
    cdef ints is_lower = lanes_below(LANES // 2)
    cdef RightSide sides[QUAD]
    cdef floats lengths[QUAD]
    cdef BlockWriter out
    small.blocks[index], small.n_blocks, out.top = block, index + 1, top[0]
    cdef ints priorities = block_priorities(small, index)
    if small.fold:
        priorities = fold_lanes(priorities) + (splat_ints(small.fold) & ~is_lower)
    store_ints(small.priorities + index * LANES, priorities)
    start_block(&out, small, index)
    while i < small.block_size:
        for t in range(QUAD):
            ranks = small.ranks + (i + t) * LANES
            store_ints(
                thresholds + t * LANES,
                select_ints(is_lower, load_ints(ranks), load_ints(ranks + small.fold * LANES)),
            )
        sum_right_sides(small, thresholds, sides)
        for t in range(QUAD):
            lengths[t] = to_floats(abs_ints(sides[t].residual))
        if small.rows.n_channels > 1:
            add_other_channels(small, thresholds, lengths)
        for t in range(QUAD):  # neither a missing value nor an idle lane is a threshold
            sides[t].rows &= greater(load_ints(thresholds + t * LANES) | priorities, splat_ints(-1))
            add_candidate(&out, sides[t].rows, sides[t].weight, lengths[t])
            if table != NULL:
                table[index * MAX_SMALL_ROWS + i + t] = sides[t]
        i += QUAD
    top[0] = out.top


cdef struct Candidate:
    float bound  # or EXCLUDED, if there is none left
    uint32_t one_side  # its rows, as bits


cdef inline Candidate top_candidate(const TopCandidate* top) noexcept nogil:
    cdef float bound = reduce_max_floats(top.bound)
    cdef int lane = trailing_zeros(mask_to_bits(greater_equal(top.bound, splat_floats(bound))))
    return Candidate(bound, int_lane(top.right_rows, lane))


cdef inline int32_t exclude_alike(
    SmallNodeBounds* small, uint32_t one_side, TopCandidate* top
) noexcept nogil:
    """Exclude all candidates that divide the rows like this, and find the top ones of the rest.

    Return the priority of the first of those excluded.
    """
    cdef Py_ssize_t block, at, n = min(small.rows.node.size, small.block_size)
    cdef float* bounds = small.bounds
    cdef const int32_t* right_rows = small.right_rows
    cdef ints other_side = splat_ints(one_side ^ small.members)
    cdef ints highest = splat_ints(0)  # precedence, which counts down from INT32_MAX
    cdef ints alike, theirs, precedence
    cdef floats bound
    cdef TopCandidate best = no_candidate()
    for block in range(small.n_blocks):
        precedence = max_ints(load_ints(small.priorities + block * LANES), splat_ints(0))
        precedence, at = splat_ints(INT32_MAX) - precedence, block * small.block_size * LANES
        for _ in range(n):
            theirs, bound = load_ints(right_rows + at), load_floats(bounds + at)
            alike = equal(theirs, splat_ints(one_side)) | equal(theirs, other_side)
            alike &= greater_equal(bound, splat_floats(0))
            highest = max_ints(highest, alike & precedence)
            precedence -= splat_ints(1)
            bound = select_floats(alike, splat_floats(EXCLUDED), bound)
            store_floats(bounds + at, bound)
            update_top(&best, bound, theirs)
            at += LANES
    top[0] = best
    return INT32_MAX - reduce_max_ints(highest)

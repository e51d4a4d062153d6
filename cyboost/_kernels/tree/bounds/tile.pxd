# The bounds take LANES features at a time, one in each lane of a vector.
#
# Each drawn feature gets a *slot*, and LANES slots make a *group*. A *tile* holds one group's ranks
# for the rows of a node, unpacked.

from libc.stdint cimport int32_t

from cyboost._kernels.common.arena cimport new_ints
from cyboost._kernels.common.simd cimport (
    LANES,
    bits_to_mask,
    int_lane,
    ints,
    lanes_below,
    mask_to_bits,
    max_ints,
    min_unsigned,
    prefetch,
    reduce_max_ints,
    reduce_min_unsigned,
    select_ints,
    splat_ints,
    store_ints,
)
from cyboost._kernels.data.packed_ranks cimport (
    Field,
    Fields,
    PackedRanks,
    find_field,
    find_fields,
    read_field,
    read_fields,
)
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    IDLE = -1
    NO_SLOT = -1
    IN_PLACE_RATIO = 8  # features stay in their own slots if at most one in so many would be idle
    # The rows of a large node are far apart in memory, and are fetched ahead unless they are long.
    MIN_PREFETCHED_ROWS = 256
    MAX_PREFETCHED_LINES = 6
    CACHED_WORDS = 1 << 20
    PREFETCH_DISTANCE = 24  # in rows
    WORDS_PER_LINE = 16


cdef struct Slots:
    const int32_t* drawn  # the features that vary, in the order drawn
    Py_ssize_t size
    bint in_place  # slot f is feature f, so a group's fields lie side by side
    int32_t* features  # by slot, unless they are in place
    int32_t* orders  # by slot: the feature's index in `drawn`, or IDLE


cdef struct Tile:
    int32_t* ranks  # [position][lane], or [lane][NodeSamples.stride] if it is by column
    bint by_column
    Py_ssize_t first_slot


cdef struct RankRange:  # of a group in a node
    ints lowest  # that is not missing
    ints highest
    ints has_missing  # negative if so


cdef inline Py_ssize_t max_slots(Py_ssize_t n_features, Py_ssize_t max_features) noexcept:
    """Return the most slots that `assign_slots` can use, with room to fill the last group."""
    return min(max_features + max_features // (IN_PLACE_RATIO - 1) + 1, n_features) + LANES


cdef inline void allocate_slots(
    Slots* slots, const int32_t* drawn, Py_ssize_t capacity, list arena
) except *:
    slots.drawn = drawn
    slots.features, slots.orders = new_ints(arena, capacity), new_ints(arena, capacity)


cdef inline void allocate_tile(Tile* tile, Py_ssize_t n_rows, list arena) except *:
    tile.ranks = new_ints(arena, (n_rows + LANES) * LANES)


cdef inline void assign_slots_in_order(Slots* slots, Py_ssize_t n_drawn) noexcept nogil:
    """Give the drawn features consecutive slots. Idle lanes repeat the first feature."""
    cdef const int32_t* drawn = slots.drawn
    cdef int32_t* features = slots.features
    cdef int32_t* orders = slots.orders
    cdef Py_ssize_t slot
    slots.in_place, slots.size = False, n_drawn
    store_ints(orders + n_drawn, splat_ints(IDLE))
    store_ints(features + n_drawn, splat_ints(drawn[0]))
    for slot in range(n_drawn):
        features[slot], orders[slot] = drawn[slot], slot


cdef inline void assign_slots(
    Slots* slots, Py_ssize_t n_drawn, Py_ssize_t n_features
) noexcept nogil:
    """Give the drawn features slots: in place, if nearly all features were drawn."""
    cdef const int32_t* drawn = slots.drawn
    cdef int32_t* orders = slots.orders
    cdef Py_ssize_t i
    if n_drawn < n_features - n_features // IN_PLACE_RATIO:
        assign_slots_in_order(slots, n_drawn)
        return
    slots.in_place, slots.size = True, n_features
    store_ints(orders + n_features, splat_ints(IDLE))
    if n_drawn < n_features:
        for i in range(n_features):
            orders[i] = IDLE
    for i in range(n_drawn):
        orders[drawn[i]] = i


cdef inline RankRange unpack_rows(
    Tile* tile,
    const PackedRanks* packed,
    const NodeSamples* node,
    Fields fields,
    bint in_one_vector,
    int n_prefetched_lines,
) noexcept nogil:
    cdef const int32_t* rows = node.rows
    cdef const int32_t* words = packed.words + fields.first_word
    cdef int32_t* ranks = tile.ranks
    cdef Py_ssize_t i, line, n = node.size, step = packed.row_size
    cdef RankRange found
    cdef ints rank, lowest = splat_ints(-1), highest = lowest, signs = splat_ints(0)
    fields.in_one_vector = in_one_vector
    for i in range(n):
        for line in range(n_prefetched_lines):
            prefetch(words + rows[min(i + PREFETCH_DISTANCE, n - 1)] * step + line * WORDS_PER_LINE)
        rank = read_fields(&fields, words + rows[i] * step)
        store_ints(ranks + i * LANES, rank)
        lowest, highest = min_unsigned(lowest, rank), max_ints(highest, rank)
        signs |= rank
    found.lowest, found.highest, found.has_missing = lowest, highest, signs
    return found


cdef inline RankRange load_tile(
    Tile* tile, const RankedMatrix* X, const NodeSamples* node, const Slots* slots, int32_t slot
) noexcept nogil:
    """Unpack the group that starts at this slot. Each call below compiles to a loop of its own."""
    cdef const PackedRanks* packed = &X.packed
    cdef const int32_t* features = &slot if slots.in_place else slots.features + slot
    cdef Fields fields = find_fields(packed, features, slots.in_place)
    cdef bint is_small = node.size < MIN_PREFETCHED_ROWS
    cdef int n_lines
    tile.first_slot, tile.by_column = slot, False
    if fields.in_one_vector:
        if is_small or X.values.n_rows * packed.row_size < CACHED_WORDS:
            return unpack_rows(tile, packed, node, fields, True, 0)
        return unpack_rows(tile, packed, node, fields, True, 1)
    n_lines = 2 + reduce_max_ints(fields.offsets) // (4 * WORDS_PER_LINE)
    if is_small or n_lines > MAX_PREFETCHED_LINES:
        return unpack_rows(tile, packed, node, fields, False, 0)
    return unpack_rows(tile, packed, node, fields, False, n_lines)


cdef inline RankRange load_tile_by_column(
    Tile* tile, const RankedMatrix* X, const NodeSamples* node, const Slots* slots, Py_ssize_t slot
) noexcept nogil:
    """Unpack the last group, if it has so few features that most lanes would be idle."""
    cdef const int32_t* rows = node.rows
    cdef Py_ssize_t lane, i, n = node.size
    cdef int32_t* ranks
    cdef ints rank, first, lowest, highest, signs, own
    cdef Field field
    cdef RankRange found
    found.lowest = found.highest = found.has_missing = splat_ints(0)
    tile.first_slot, tile.by_column = slot, True
    for lane in range(slots.size - slot):
        field = find_field(
            &X.packed, slot + lane if slots.in_place else slots.features[slot + lane]
        )
        ranks, i = tile.ranks + lane * node.stride, 0
        lowest = highest = signs = first = splat_ints(int_lane(read_field(&field, rows), 0))
        while i < n:
            rank = select_ints(lanes_below(n - i), read_field(&field, rows + i), first)
            store_ints(ranks + i, rank)
            lowest, highest = min_unsigned(lowest, rank), max_ints(highest, rank)
            signs |= rank
            i += LANES
        own = bits_to_mask(1 << lane)
        found.lowest |= own & splat_ints(reduce_min_unsigned(lowest))
        found.highest |= own & splat_ints(reduce_max_ints(highest))
        found.has_missing |= own & splat_ints(-<int32_t>(mask_to_bits(signs) != 0))
    return found

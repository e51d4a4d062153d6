# The bounds take LANES features at a time, one in each lane of a vector.
#
# Each drawn feature gets a *slot*, and LANES slots make a *group*. A *tile* holds one group's ranks
# for the rows of a node, unpacked.

from libc.stdint cimport int32_t

from cyboost._kernels.common.arena cimport new_ints
from cyboost._kernels.common.simd cimport (
    LANES,
    bits_to_mask,
    ints,
    lanes_below,
    mask_to_bits,
    max_ints,
    min_unsigned,
    prefetch,
    reduce_max_ints,
    reduce_min_unsigned,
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
    MAX_BY_COLUMN = 3  # features; a larger group is taken row by row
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
    int n_lines,  # of each row, to fetch ahead
) noexcept nogil:
    cdef const int32_t* rows = node.rows
    cdef const int32_t* words = packed.words + fields.first_word
    cdef int32_t* ranks = tile.ranks
    cdef Py_ssize_t i, line, n = node.size, step = packed.row_size
    cdef RankRange found
    cdef ints rank, lowest = splat_ints(-1), highest = lowest, signs = splat_ints(0)
    cdef const int32_t* ahead
    cdef Py_ssize_t last_word = 0 if in_one_vector else reduce_max_ints(fields.offsets) // 4
    fields.in_one_vector = in_one_vector
    for i in range(n):
        ahead = words + rows[i + PREFETCH_DISTANCE] * step
        for line in range(n_lines):
            prefetch(ahead + (line * WORDS_PER_LINE if line + 1 < n_lines else last_word))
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
    if n_lines == 2:
        return unpack_rows(tile, packed, node, fields, False, 2)
    if n_lines == 3:
        return unpack_rows(tile, packed, node, fields, False, 3)
    return unpack_rows(tile, packed, node, fields, False, n_lines)


cdef inline RankRange unpack_columns(
    Tile* tile, const Field* fields, const NodeSamples* node, int n_lanes
) noexcept nogil:
    """Read all the features of a row together, so that it is fetched only once."""
    cdef const int32_t* rows = node.rows
    cdef int32_t* ranks = tile.ranks
    cdef Py_ssize_t lane, i = 0, n = node.size, stride = node.stride
    cdef ints rank, own
    cdef Field field
    cdef ints unpacked[MAX_BY_COLUMN]
    cdef ints lowest[MAX_BY_COLUMN]
    cdef ints highest[MAX_BY_COLUMN]
    cdef ints signs[MAX_BY_COLUMN]
    cdef RankRange found
    for lane in range(n_lanes):
        lowest[lane] = highest[lane] = splat_ints(-1)
        signs[lane] = splat_ints(0)
    while i < n:
        for lane in range(n_lanes):
            field, field.step = fields[lane], fields.step  # which shows that they share offsets
            unpacked[lane] = read_field(&field, rows + i)
        for lane in range(n_lanes):
            rank = unpacked[lane]
            store_ints(ranks + lane * stride + i, rank)
            signs[lane] |= rank & lanes_below(n - i)
            rank |= ~lanes_below(n - i)
            lowest[lane] = min_unsigned(lowest[lane], rank)
            highest[lane] = max_ints(highest[lane], rank)
        i += LANES
    found.lowest = found.highest = found.has_missing = splat_ints(0)
    for lane in range(n_lanes):
        own = bits_to_mask(1 << lane)
        found.lowest |= own & splat_ints(reduce_min_unsigned(lowest[lane]))
        found.highest |= own & splat_ints(reduce_max_ints(highest[lane]))
        found.has_missing |= own & splat_ints(-<int32_t>(mask_to_bits(signs[lane]) != 0))
    return found


cdef inline RankRange load_tile_by_column(
    Tile* tile, const RankedMatrix* X, const NodeSamples* node, const Slots* slots, Py_ssize_t slot
) noexcept nogil:
    """Unpack the last group, if it has so few features that most lanes would be idle."""
    cdef Py_ssize_t lane, n_lanes = slots.size - slot
    cdef Field fields[MAX_BY_COLUMN]
    tile.first_slot, tile.by_column = slot, True
    for lane in range(n_lanes):
        fields[lane] = find_field(
            &X.packed, slot + lane if slots.in_place else slots.features[slot + lane]
        )
    if n_lanes == 1:  # each call compiles to a loop of its own
        return unpack_columns(tile, fields, node, 1)
    if n_lanes == 2:
        return unpack_columns(tile, fields, node, 2)
    return unpack_columns(tile, fields, node, MAX_BY_COLUMN)

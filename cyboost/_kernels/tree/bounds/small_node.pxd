# The screen for nodes of at most 16 rows, where a full tree spends most of its splits.
#
# Nothing is sorted. Each row in turn is the cut, and is compared with every other row, in LANES
# features at once. The comparisons sum the right side, and note who is in it as bits. In so small
# a node many features part the rows alike: only the first of those needs the exact search.

from libc.stdint cimport INT32_MAX, int32_t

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
from cyboost._kernels.gain.bin_bounds cimport Limits, ceiling, spread_limits
from cyboost._kernels.tree.bounds.int32_rows cimport (
    Extent,
    gain_beyond,
    load_tile,
    lone_pulls,
    screen_bar,
)
from cyboost._kernels.tree.engine cimport Engine, Screen
from cyboost._kernels.tree.search.exact cimport load_column, search_keys, try_feature

cdef enum:
    MOST_PAIRED_ROWS = 16
    MEMBER_BITS = (1 << MOST_PAIRED_ROWS) - 1


cdef struct Leader:  # the highest ceiling in each lane, and its right side
    floats gain
    ints members


cdef inline Leader no_leader() noexcept nogil:
    cdef Leader leader
    leader.gain, leader.members = splat_floats(-1), splat_ints(0)
    return leader


cdef inline void follow(Leader* leader, floats gain, ints members) noexcept nogil:
    leader.members = select_ints(greater_equal(leader.gain, gain), leader.members, members)
    leader.gain = max_floats(leader.gain, gain)


cdef inline ints count_members(ints members) noexcept nogil:
    members -= shift_right(members, splat_ints(1)) & splat_ints(0x5555)
    members = (
        (members & splat_ints(0x3333)) + (shift_right(members, splat_ints(2)) & splat_ints(0x3333))
    )
    members = (members + shift_right(members, splat_ints(4))) & splat_ints(0x0F0F)
    return (members + shift_right(members, splat_ints(8))) & splat_ints(0x1F)


cdef inline void bound_sheet(
    Engine* e, Py_ssize_t sheet, ints turns, const int32_t* tags, int32_t weight, Leader* leader
) noexcept nogil:
    """A sheet is one group's candidates for one way of the missing values: a vector a row."""
    cdef Limits limits = spread_limits(&e.screen.rounding)
    cdef Py_ssize_t i, j, n = e.sample.size
    cdef const int32_t* tile = e.screen.bench.tile
    cdef const int32_t* pulls = lone_pulls(e)
    cdef float* bounds = e.screen.bounds + sheet * n * LANES
    cdef int32_t* all_members = e.screen.members + sheet * n * LANES
    cdef bint single = e.sample.single
    cdef int32_t fewest = 1 if e.bag.repeats else <int32_t>e.rules.min_samples_leaf
    cdef ints cut, above, right, pull, members, allowed, count
    cdef floats lighter, gain
    cdef Leader best = leader[0]
    store_ints(e.screen.turns + sheet * LANES, turns)
    for i in range(n):
        cut = load_ints(tile + i * LANES)
        right = pull = splat_ints(0)
        for j in range(n):
            above = greater(load_ints(tile + j * LANES), cut)
            right += above & splat_ints(tags[j])
            pull += above & splat_ints(pulls[j])
        members = right & splat_ints(MEMBER_BITS)
        right -= members
        lighter = to_floats(min_ints(right, splat_ints(weight) - right))
        if single:
            gain = ceiling(&limits, to_floats(abs_ints(pull)), lighter)
        else:
            gain = gain_beyond(e, &limits, cut, lighter)
        allowed = greater(members, splat_ints(0)) & greater(cut | turns, splat_ints(-1))
        if fewest > 1:
            count = count_members(members)
            allowed &= greater(min_ints(count, splat_ints(n) - count), splat_ints(fewest - 1))
        gain = select_floats(allowed, gain, splat_floats(-1))
        store_floats(bounds + i * LANES, gain)
        store_ints(all_members + i * LANES, members)
        follow(&best, gain, members)
    leader[0] = best


cdef inline int32_t strike_out(
    Engine* e, Py_ssize_t n_sheets, int32_t members, Leader* leader
) noexcept nogil:
    """Drop all candidates that part the rows like this. Return the turn of the first of them."""
    cdef Screen* screen = &e.screen
    cdef Py_ssize_t sheet, i, at = 0, n = e.sample.size
    cdef ints mirrored = splat_ints(members ^ ((1 << n) - 1)), alike, theirs, turns
    cdef ints earliest = splat_ints(0)  # counts down from INT32_MAX
    cdef floats gain
    cdef Leader best = no_leader()
    for sheet in range(n_sheets):
        turns = (
            splat_ints(INT32_MAX) - max_ints(load_ints(screen.turns + sheet * LANES), splat_ints(0))
        )
        for i in range(n):
            theirs, gain = load_ints(screen.members + at), load_floats(screen.bounds + at)
            alike = equal(theirs, splat_ints(members)) | equal(theirs, mirrored)
            alike &= greater_equal(gain, splat_floats(0))
            earliest = max_ints(earliest, alike & (turns - splat_ints(i)))
            gain = select_floats(alike, splat_floats(-1), gain)
            store_floats(screen.bounds + at, gain)
            follow(&best, gain, theirs)
            at += LANES
    leader[0] = best
    return INT32_MAX - reduce_max_ints(earliest)


cdef inline void search_pairs(Engine* e) noexcept nogil:
    """A candidate's turn is its feature's visit, then the way of missing values, then its row."""
    cdef int32_t tags[MOST_PAIRED_ROWS]  # a row's weight in the high bits, its own bit in the low
    cdef Screen* screen = &e.screen
    cdef Py_ssize_t i, slot = 0, n_sheets = 0, n = e.sample.size
    cdef Leader leader = no_leader()
    cdef int32_t weight = 0, turn, visit, lane, cut
    cdef Extent extent
    cdef ints turns
    cdef float top
    for i in range(n):
        weight += screen.weights[i] & ~MEMBER_BITS
        tags[i] = (screen.weights[i] & ~MEMBER_BITS) | (1 << i)
    while slot < screen.n_slots:
        extent = load_tile(e, slot)
        turns = load_ints(screen.visits + slot) * splat_ints(2 * MOST_PAIRED_ROWS)
        if mask_to_bits(extent.signs):  # their key is the lowest, until its sign is cleared
            bound_sheet(e, n_sheets, turns + splat_ints(MOST_PAIRED_ROWS), tags, weight, &leader)
            n_sheets += 1
            for i in range(n * LANES):
                screen.bench.tile[i] &= INT32_MAX
        bound_sheet(e, n_sheets, turns, tags, weight, &leader)
        n_sheets += 1
        slot += LANES
    screen.bench.work.small_nodes += 1
    screen.bench.work.bins_bounded += n * e.draw.n_varying
    while True:
        top = reduce_max_floats(leader.gain)
        if not top >= screen_bar(e):
            return
        lane = trailing_zeros(mask_to_bits(greater_equal(leader.gain, splat_floats(top))))
        turn = strike_out(e, n_sheets, int_lane(leader.members, lane), &leader)
        visit = turn // (2 * MOST_PAIRED_ROWS)
        load_column(e, screen.drawn[visit], NULL, 0)
        try_feature(e, screen.drawn[visit], visit)
        cut = e.search.column[turn % MOST_PAIRED_ROWS]
        search_keys(e, cut, cut)

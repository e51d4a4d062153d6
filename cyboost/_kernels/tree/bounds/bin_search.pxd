# The search of a node whose bins have been bounded: by large_node.pxd, or by kept_histograms.pxd.
#
# It hands the exact search only the bins whose bound reaches the best gain so far.

from libc.stdint cimport int32_t, uint8_t

from cyboost._kernels.common.arena cimport allocate, new_floats, new_ints
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt
from cyboost._kernels.common.simd cimport (
    LANES,
    greater,
    ints,
    load_ints,
    select_floats,
    splat_floats,
    splat_ints,
    store_floats,
)
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix
from cyboost._kernels.gain.bin_bounds cimport HistogramBounds
from cyboost._kernels.tree.bounds.int32_rows cimport Int32Rows, bound_needed
from cyboost._kernels.tree.bounds.tile cimport IDLE, Slots, Tile
from cyboost._kernels.tree.search.column cimport NodeColumn, load_column
from cyboost._kernels.tree.search.exact cimport ExactSearch, search_ranks, start_feature
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    MAX_PASSES = 8
    SCAN_COST = 24  # of sorting and scanning a row, in vector passes over it
    SEARCHED = -1  # in place of a bound


# May lower those of a slot's bounds that are at least `needed`, and their maximum.
ctypedef void (*Tighten)(void* context, Py_ssize_t slot, float needed) noexcept nogil


cdef struct BoundedGroup:
    float* bounds  # [bin][lane]
    const uint8_t* multi_valued  # by bin, a bit for each lane; NULL for all but the first bin


cdef struct BinBounds:
    const RankedMatrix* X
    const Int32Rows* rows
    const Slots* slots
    const Tile* tile  # NULL, or one that may still hold a group's ranks
    Tighten tighten  # or NULL
    void* context
    BoundedGroup* groups
    # By slot. Bin b ends at the rank lowest + (b << shift), and the last takes in `highest`.
    int32_t* lowest
    int32_t* highest
    int32_t* shifts
    float* max_bounds
    float* estimates  # the highest bound at a bin's edge, which is close to a real gain


cdef inline void allocate_bin_bounds(
    BinBounds* bins,
    const RankedMatrix* X,
    const Int32Rows* rows,
    const Slots* slots,
    Py_ssize_t n_slots,
    list arena,
) except *:
    bins.X, bins.rows, bins.slots = X, rows, slots
    bins.groups = <BoundedGroup*>allocate(arena, n_slots // LANES, sizeof(BoundedGroup))
    bins.estimates, bins.max_bounds = new_floats(arena, n_slots), new_floats(arena, n_slots)
    bins.lowest, bins.highest = new_ints(arena, n_slots), new_ints(arena, n_slots)
    bins.shifts = new_ints(arena, n_slots)


cdef inline ints lanes_in_use(const BinBounds* bins, Py_ssize_t slot) noexcept nogil:
    return greater(load_ints(bins.slots.orders + slot), splat_ints(IDLE))


cdef inline void record_group(
    const BinBounds* bins, Py_ssize_t slot, const HistogramBounds* found
) noexcept nogil:
    """Note the highest bounds of the group that starts at this slot."""
    cdef ints in_use = lanes_in_use(bins, slot)
    store_floats(
        bins.max_bounds + slot, select_floats(in_use, found.max_bounds, splat_floats(SEARCHED))
    )
    store_floats(
        bins.estimates + slot, select_floats(in_use, found.edge_bounds, splat_floats(SEARCHED))
    )


cdef inline float* bounds_of_slot(const BinBounds* bins, size_t slot) noexcept nogil:
    """Return the bound of the slot's first bin. The others follow, LANES apart."""
    return bins.groups[slot // LANES].bounds + slot % LANES


cdef inline Py_ssize_t bin_of_rank(
    const BinBounds* bins, Py_ssize_t slot, int32_t rank
) noexcept nogil:
    return 1 + ((rank - bins.lowest[slot] - 1) >> bins.shifts[slot])


cdef inline bint is_multi_valued(const BinBounds* bins, size_t slot, Py_ssize_t b) noexcept nogil:
    cdef const uint8_t* flags = bins.groups[slot // LANES].multi_valued
    return bins.shifts[slot] > 0 and b > 0 if flags == NULL else flags[b] >> slot % LANES & 1


cdef inline int search_bins(
    const BinBounds* bins, ExactSearch* search, NodeColumn* column, InterruptCheck* interrupt
) except -1 nogil:
    """Search the bins that may hold the best split, those of the most promising slot first.

    At first it also prunes below 99.9% of the best estimate. That is a guess, since the rules on
    leaves may forbid that split. If no split reaches it, it is halved; in the last pass it is 0.
    """
    cdef Py_ssize_t i, slot, first = 0, n_slots = bins.slots.size
    cdef const float* max_bounds = bins.max_bounds
    cdef float guess, needed
    cdef int n_passes
    for slot in range(n_slots):
        if bins.estimates[slot] > bins.estimates[first]:
            first = slot
    guess = 0.999 * bins.estimates[first]
    for n_passes in range(1, MAX_PASSES + 1):
        needed = max(bound_needed(bins.rows, search.best.min_gain), guess)
        for i in range(-1, n_slots):
            slot = first if i < 0 else i
            if max_bounds[slot] >= needed and bins.tighten != NULL:
                bins.tighten(bins.context, slot, needed)
            if max_bounds[slot] >= needed:
                search_slot(bins, slot, needed, search, column)
                check_interrupt(interrupt, search.node.size)
                needed = max(bound_needed(bins.rows, search.best.min_gain), guess)
        if bound_needed(bins.rows, search.best.min_gain) >= guess:
            break
        guess = guess / 2 if n_passes < MAX_PASSES - 1 else 0
    return 0


cdef inline void search_slot(
    const BinBounds* bins, Py_ssize_t slot, float needed, ExactSearch* search, NodeColumn* column
) noexcept nogil:
    """Search the slot's bins whose bound is at least `needed`, in runs, and mark them SEARCHED."""
    cdef const NodeSamples* node = search.node
    cdef const Tile* tile = bins.tile
    cdef Py_ssize_t lane = slot % LANES, b, edge, first = -1, last = -1, step = 1
    cdef float* bounds = bounds_of_slot(bins, slot)
    cdef int32_t lowest = bins.lowest[slot], width = 1 << bins.shifts[slot]
    cdef Py_ssize_t n_bins = 1 + bin_of_rank(bins, slot, bins.highest[slot])
    cdef int32_t order = bins.slots.orders[slot], feature = bins.slots.drawn[order]
    cdef const int32_t* unpacked = NULL
    cdef float max_left = SEARCHED
    if tile != NULL and tile.first_slot == slot - lane:
        unpacked = tile.ranks + lane * (node.stride if tile.by_column else 1)
        step = 1 if tile.by_column else LANES
    load_column(column, &bins.X.packed, node, feature, unpacked, step)
    start_feature(search, feature, order)
    for b in range(n_bins):
        if bounds[b * LANES] < needed:
            max_left = max(bounds[b * LANES], max_left)
            continue
        bounds[b * LANES] = SEARCHED
        edge = b - is_multi_valued(bins, slot, b)  # the bin at whose end the search must start
        # A run takes in a short gap, as a new run would cost another pass over the node.
        if last >= 0 and (edge - last) * SCAN_COST > n_bins:
            search_ranks(search, column, lowest + first * width, lowest + last * width)
            last = -1
        if last < 0:
            first = edge
        last = b
    if last >= 0:
        search_ranks(search, column, lowest + first * width, lowest + last * width)
    bins.max_bounds[slot] = max_left

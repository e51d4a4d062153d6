# Branch and bound for all but the smallest nodes.
#
# `bound_bins` spreads each feature's ranks over up to 1,024 bins, and puts an upper bound on the
# gain of every split in a bin (gain/bin_bounds.pxd). Threads may share that, group by group.
# `search_bins` then hands the exact search only the bins whose bound reaches the best gain so far.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport allocate, new_floats, new_ints
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt
from cyboost._kernels.common.simd cimport (
    LANES,
    bit_length,
    floats,
    greater,
    ints,
    load_floats,
    load_ints,
    max_floats,
    reduce_max_floats,
    select_floats,
    splat_floats,
    splat_ints,
    store_floats,
    store_ints,
)
from cyboost._kernels.common.spin_pool cimport DYNAMIC, THREAD_PADDING, SpinPool, parallel_for
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix
from cyboost._kernels.gain.bin_bounds cimport HistogramBounds, bound_class_bins, bound_residual_bins
from cyboost._kernels.gain.criterion cimport first_channel
from cyboost._kernels.tree.bounds.histogram cimport (
    MAX_BY_COLUMN,
    Binning,
    choose_bins,
    fill_histogram,
)
from cyboost._kernels.tree.bounds.int32_rows cimport MAX_BOUNDED_CHANNELS, Int32Rows, bound_needed
from cyboost._kernels.tree.bounds.one_threshold cimport bound_threshold, new_class_sums
from cyboost._kernels.tree.bounds.tile cimport (
    IDLE,
    NO_SLOT,
    RankRange,
    Slots,
    Tile,
    allocate_tile,
    load_tile,
    load_tile_by_column,
)
from cyboost._kernels.tree.counters cimport WorkCounters
from cyboost._kernels.tree.search.column cimport NodeColumn, load_column
from cyboost._kernels.tree.search.exact cimport ExactSearch, search_ranks, start_feature
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    MIN_BIN_BITS = 4
    CACHED_BIN_BITS = 8  # so many bins fit the first-level cache
    MAX_BIN_BITS = 10
    MAX_PASSES = 8
    MIN_PARALLEL_CELLS = 1 << 14  # of a node: rows times slots
    SCAN_COST = 12  # of sorting and scanning a row, in vector passes over it
    SEARCHED = -1  # in place of a bound


cdef struct GroupScratch:  # what one thread needs to bound a group
    Tile tile
    int32_t* histogram  # all zero between uses
    ints* class_sums
    uint8_t* multi_valued  # by bin
    float* output_bounds  # of one output, before they are added to the others'
    WorkCounters work
    char padding[THREAD_PADDING]


cdef struct BinBounds:
    const RankedMatrix* X
    const Int32Rows* rows
    const Slots* slots
    SpinPool* pool
    Py_ssize_t n_threads
    GroupScratch* scratch  # by thread
    int bin_bits
    float* bounds  # [group][bin][lane]
    float* estimates  # by group: the highest bound at a bin's edge, which is close to a real gain
    # By slot:
    float* max_bounds
    int32_t* lowest
    int32_t* highest
    int32_t* shifts


cdef inline void allocate_bin_bounds(
    BinBounds* bins,
    const RankedMatrix* X,
    const Int32Rows* rows,
    const Slots* slots,
    Py_ssize_t n_slots,
    SpinPool* pool,
    list arena,
) except *:
    cdef Py_ssize_t thread, n_rows = X.values.n_rows
    cdef Py_ssize_t n_bins = (1 << choose_bin_bits(n_rows, 2)) + 2
    # Residuals take two channels of int64.
    cdef Py_ssize_t n_channels = min(
        max(rows.node.max_channels, 4), <Py_ssize_t>MAX_BOUNDED_CHANNELS
    )
    cdef GroupScratch* scratch
    bins.X, bins.rows, bins.slots = X, rows, slots
    bins.pool, bins.n_threads = pool, 1 if pool == NULL else pool.n_threads
    bins.bounds = new_floats(arena, n_slots * n_bins)
    bins.estimates, bins.max_bounds = new_floats(arena, n_slots), new_floats(arena, n_slots)
    bins.lowest, bins.highest = new_ints(arena, n_slots), new_ints(arena, n_slots)
    bins.shifts = new_ints(arena, n_slots)
    bins.scratch = <GroupScratch*>allocate(arena, bins.n_threads, sizeof(GroupScratch))
    for thread in range(bins.n_threads):
        scratch = bins.scratch + thread
        allocate_tile(&scratch.tile, n_rows, arena)
        scratch.histogram = new_ints(arena, n_bins * n_channels * LANES)
        scratch.class_sums = new_class_sums(arena, rows.node)
        scratch.multi_valued = <uint8_t*>allocate(arena, n_bins, 1)
        scratch.output_bounds = new_floats(arena, n_bins * LANES)


cdef inline int choose_bin_bits(Py_ssize_t n_rows, Py_ssize_t n_channels) noexcept nogil:
    """Allow about one bin a row: fewer if each holds many classes, or if they outgrow the cache."""
    cdef int bits = bit_length(2 * n_rows // max(n_channels, 2))
    if bits > CACHED_BIN_BITS:
        return min(max(bits - 4, <int>CACHED_BIN_BITS), <int>MAX_BIN_BITS)
    return max(bits, <int>MIN_BIN_BITS)


cdef inline float* bounds_of_slot(const BinBounds* bins, Py_ssize_t slot) noexcept nogil:
    """Return the bound of the slot's first bin. The others follow, LANES apart."""
    cdef Py_ssize_t lane = <size_t>slot % LANES
    return bins.bounds + (slot - lane) * ((1 << bins.bin_bits) + 1) + lane


cdef inline int bound_bins(BinBounds* bins, InterruptCheck* interrupt) except -1 nogil:
    """Bound every bin of every slot."""
    cdef const NodeSamples* node = bins.rows.node
    cdef Py_ssize_t n_slots = bins.slots.size, n_groups = (n_slots + LANES - 1) // LANES
    cdef SpinPool* pool = NULL
    bins.bin_bits = choose_bin_bits(node.size, node.channels.size // node.n_outputs)
    bins.scratch.tile.first_slot = NO_SLOT
    bins.scratch.work.large_nodes += 1
    if bins.pool != NULL and n_groups > 1 and node.size * n_slots >= MIN_PARALLEL_CELLS:
        pool = bins.pool
        bins.scratch.work.parallel_nodes += 1
    return parallel_for(pool, bound_group, bins, n_groups, DYNAMIC, interrupt)


cdef inline Py_ssize_t bound_group(
    void* context, Py_ssize_t group, Py_ssize_t thread
) noexcept nogil:
    """A task that bounds one group. It writes only that group's results and its own scratch."""
    cdef const BinBounds* bins = <BinBounds*>context
    cdef const NodeSamples* node = bins.rows.node
    cdef GroupScratch* scratch = bins.scratch + thread
    cdef Py_ssize_t slot = group * LANES, n_lanes = bins.slots.size - slot
    cdef ints in_use = greater(load_ints(bins.slots.orders + slot), splat_ints(IDLE))
    cdef RankRange ranks
    cdef HistogramBounds found
    if n_lanes <= MAX_BY_COLUMN:
        ranks = load_tile_by_column(&scratch.tile, bins.X, node, bins.slots, slot)
        scratch.work.groups_by_column += 1
    else:
        ranks = load_tile(&scratch.tile, bins.X, node, bins.slots, slot)
    cdef Binning binning = choose_bins(&ranks, in_use, bins.bin_bits)
    binning.n_lanes = min(n_lanes, <Py_ssize_t>LANES)
    found.bounds = bounds_of_slot(bins, slot)
    found.max_bounds = found.edge_bounds = splat_floats(0)
    if not scratch.tile.by_column and has_few_thresholds(bins.rows, &binning):
        bound_by_threshold(bins.rows, &binning, scratch, &found)
    else:
        bound_by_histogram(bins.rows, &binning, scratch, &found)
    scratch.work.bins_bounded += binning.n_bins * binning.n_lanes
    store_ints(bins.lowest + slot, ranks.lowest)
    store_ints(bins.highest + slot, ranks.highest)
    store_ints(bins.shifts + slot, binning.shifts)
    store_floats(
        bins.max_bounds + slot, select_floats(in_use, found.max_bounds, splat_floats(SEARCHED))
    )
    bins.estimates[group] = reduce_max_floats(
        select_floats(in_use, found.edge_bounds, splat_floats(0))
    )
    return LANES * node.size * node.n_outputs


cdef inline bint has_few_thresholds(const Int32Rows* rows, const Binning* binning) noexcept nogil:
    """Whether a pass over the tile for each threshold takes less time than a histogram."""
    cdef Py_ssize_t limit = 1 + binning.n_lanes // 2 * rows.has_residuals
    return binning.n_bins - 1 <= limit and not (binning.multi_valued or binning.any_missing)


cdef inline void bound_by_threshold(
    const Int32Rows* rows, const Binning* binning, GroupScratch* scratch, HistogramBounds* found
) noexcept nogil:
    cdef Py_ssize_t b, last = binning.n_bins - 1
    cdef floats bound
    for b in range(last):
        bound = bound_threshold(
            rows, &scratch.tile, binning.lowest + splat_ints(b), scratch.class_sums
        )
        store_floats(found.bounds + b * LANES, bound)
        found.edge_bounds = found.max_bounds = max_floats(found.max_bounds, bound)
    store_floats(found.bounds + last * LANES, splat_floats(SEARCHED))  # it leaves no row right
    scratch.work.groups_by_threshold += 1


cdef inline void bound_by_histogram(
    const Int32Rows* rows, const Binning* binning, GroupScratch* scratch, HistogramBounds* found
) noexcept nogil:
    cdef float* bounds = found.bounds
    cdef Py_ssize_t output, b
    cdef floats total
    scratch.multi_valued[0], scratch.multi_valued[1] = 0, binning.multi_valued
    if not rows.has_residuals:
        memset(scratch.multi_valued + 1, binning.multi_valued, binning.n_bins - 1)
    found.cells, found.n_bins = scratch.histogram, binning.n_bins
    found.multi_valued = scratch.multi_valued
    for output in range(rows.node.n_outputs):
        bound_output(rows, binning, scratch, found, output)
        for b in range(binning.n_bins if output else 0):  # the outputs' gains add up
            total = load_floats(bounds + b * LANES) + load_floats(found.bounds + b * LANES)
            store_floats(bounds + b * LANES, total)
            found.max_bounds = max_floats(found.max_bounds, total)
        found.bounds = scratch.output_bounds


cdef inline void bound_output(
    const Int32Rows* rows,
    const Binning* binning,
    GroupScratch* scratch,
    HistogramBounds* found,
    Py_ssize_t output,
) noexcept nogil:
    """Fill the histogram for one output, bound its bins, and zero it again."""
    cdef Py_ssize_t first = 0, n_channels = 2
    cdef int missing_left
    if not rows.has_residuals:
        first = first_channel(&rows.node.channels, output)
        n_channels = rows.node.channels.ends[output] - first
    found.n_channels = n_channels
    fill_histogram(scratch.histogram, rows, &scratch.tile, binning, output, first, n_channels)
    for missing_left in range(1 + binning.any_missing):
        found.missing_left = missing_left
        if not rows.has_residuals:
            bound_class_bins(
                found,
                &rows.quantization,
                rows.means + first,
                rows.coefficients + first,
                <int32_t*>scratch.class_sums,
            )
        elif binning.multi_valued:  # each of these calls compiles to a loop of its own
            bound_residual_bins(found, &rows.quantization, True)
        else:
            bound_residual_bins(found, &rows.quantization, False)
    memset(
        scratch.histogram,
        0,
        (binning.n_bins + 1) * n_channels * (1 + rows.has_residuals) * sizeof(ints),
    )


cdef inline int search_bins(
    BinBounds* bins, ExactSearch* search, NodeColumn* column, InterruptCheck* interrupt
) except -1 nogil:
    """Search the bins that may hold the best split, those of the most promising slot first.

    At first it also prunes below 99% of the best estimate. That is a guess, since the rules on
    leaves may forbid that split. If no split reaches it, it is halved; in the last pass it is 0.
    """
    cdef Py_ssize_t i, slot, first = 0, n_slots = bins.slots.size
    cdef const float* max_bounds = bins.max_bounds
    cdef float guess = 0, needed
    cdef int n_passes
    for i in range((n_slots + LANES - 1) // LANES):
        guess = max(bins.estimates[i], guess)
    for slot in range(n_slots):
        if max_bounds[slot] > max_bounds[first]:
            first = slot
    guess *= 0.99
    for n_passes in range(1, MAX_PASSES + 1):
        needed = max(bound_needed(bins.rows, search.best.min_gain), guess)
        for i in range(-1, n_slots):
            slot = first if i < 0 else i
            if max_bounds[slot] >= needed:
                search_slot(bins, slot, needed, search, column)
                check_interrupt(interrupt, search.node.size)
                needed = max(bound_needed(bins.rows, search.best.min_gain), guess)
        if bound_needed(bins.rows, search.best.min_gain) >= guess:
            break
        guess = guess / 2 if n_passes < MAX_PASSES - 1 else 0
    return 0


cdef inline void search_slot(
    BinBounds* bins, Py_ssize_t slot, float needed, ExactSearch* search, NodeColumn* column
) noexcept nogil:
    """Search the slot's bins whose bound is at least `needed`, in runs, and mark them SEARCHED."""
    cdef const NodeSamples* node = search.node
    cdef const Tile* tile = &bins.scratch.tile
    cdef Py_ssize_t lane = slot % LANES, b, first = -1, last = -1
    cdef float* bounds = bounds_of_slot(bins, slot)
    cdef int32_t lowest = bins.lowest[slot], shift = bins.shifts[slot]
    cdef Py_ssize_t n_bins = 2 + ((bins.highest[slot] - lowest - 1) >> shift)
    cdef int32_t order = bins.slots.orders[slot], feature = bins.slots.drawn[order]
    cdef const int32_t* unpacked = NULL
    cdef float max_left = SEARCHED
    if tile.first_slot == slot - lane:
        unpacked = tile.ranks + lane * (node.stride if tile.by_column else 1)
    load_column(column, &bins.X.packed, node, feature, unpacked, 1 if tile.by_column else LANES)
    start_feature(search, feature, order)
    for b in range(n_bins):
        if bounds[b * LANES] < needed:
            max_left = max(bounds[b * LANES], max_left)
            continue
        bounds[b * LANES] = SEARCHED
        # A run takes in a short gap, as a new run would cost another pass over the node.
        if first >= 0 and (b - last - (shift > 0)) * SCAN_COST > n_bins:
            search_ranks(search, column, lowest + (first << shift), lowest + (last << shift))
            first = -1
        if first < 0:
            first = b - (shift > 0 and b > 0)
        last = b
    if first >= 0:
        search_ranks(search, column, lowest + (first << shift), lowest + (last << shift))
    bins.max_bounds[slot] = max_left

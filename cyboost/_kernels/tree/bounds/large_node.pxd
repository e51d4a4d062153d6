# Bounds for all but the smallest nodes, from bins that are made for the node.
#
# `bound_bins` spreads each feature's ranks over bins, and puts an upper bound on the gain of every
# split in a bin (gain/bin_bounds.pxd). Threads may share that, group by group. In a *huge* node,
# where 32 bits and 1,024 bins would hide a weak signal, there are more of both.

from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport allocate, new_floats, new_ints
from cyboost._kernels.common.interrupt cimport InterruptCheck
from cyboost._kernels.common.simd cimport (
    LANES,
    bit_length,
    floats,
    ints,
    load_floats,
    max_floats,
    splat_floats,
    splat_ints,
    store_floats,
    store_ints,
)
from cyboost._kernels.common.spin_pool cimport DYNAMIC, THREAD_PADDING, SpinPool, parallel_for
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix
from cyboost._kernels.gain.bin_bounds cimport (
    HistogramBounds,
    bound_class_bins,
    bound_residual_bins,
    bound_two_class_bins,
)
from cyboost._kernels.gain.criterion cimport first_channel
from cyboost._kernels.tree.bounds.bin_search cimport (
    SEARCHED,
    BinBounds,
    allocate_bin_bounds,
    lanes_in_use,
    record_group,
)
from cyboost._kernels.tree.bounds.histogram cimport Binning, choose_bins, fill_histogram
from cyboost._kernels.tree.bounds.int32_rows cimport MAX_BOUNDED_CHANNELS, Int32Rows, quantize_rows
from cyboost._kernels.tree.bounds.int64_histogram cimport (
    UNKNOWN,
    Conversion,
    Int32Scratch,
    Int64Cells,
    allow_for_drift,
    bound_int64_cells,
    find_conversion,
    is_precise,
    new_int32_scratch,
)
from cyboost._kernels.tree.bounds.int64_rows cimport (
    Frame,
    choose_frame,
    choose_units_for_frames,
    count_channels,
)
from cyboost._kernels.tree.bounds.one_threshold cimport bound_threshold, new_class_sums
from cyboost._kernels.tree.bounds.tile cimport (
    MAX_BY_COLUMN,
    NO_SLOT,
    RankRange,
    Slots,
    Tile,
    allocate_tile,
    load_tile,
    load_tile_by_column,
)
from cyboost._kernels.tree.counters cimport WorkCounters
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    MIN_BIN_BITS = 4
    CACHED_BIN_BITS = 8  # so many bins fit the first-level cache
    MAX_BIN_BITS = 10
    MAX_HUGE_BIN_BITS = 12  # and so many the second
    MIN_HUGE_ROWS = 1 << 17
    MIN_PARALLEL_CELLS = 1 << 14  # of a node: rows times slots


cdef struct GroupScratch:  # what one thread needs to bound a group
    Tile tile
    int32_t* histogram  # all zero between uses
    ints* class_sums
    Int32Scratch rounded  # in a huge node
    uint8_t* multi_valued  # by bin
    float* output_bounds  # of one output, before they are added to the others'
    WorkCounters work
    char padding[THREAD_PADDING]


cdef struct LargeNodeBounds:
    BinBounds bins
    Int32Rows* rows
    SpinPool* pool
    Py_ssize_t n_threads
    GroupScratch* scratch  # by thread
    int bin_bits
    float* bounds  # [group][bin][lane]
    bint has_frames  # a huge node has, unless it is counted: counts are exact in 32 bits
    Frame* frames  # by output


cdef inline void allocate_large_node_bounds(
    LargeNodeBounds* large,
    const RankedMatrix* X,
    Int32Rows* rows,
    const Slots* slots,
    Py_ssize_t n_slots,
    SpinPool* pool,
    list arena,
) except *:
    cdef Py_ssize_t thread, n_rows = X.values.n_rows
    cdef bint may_be_huge = n_rows >= MIN_HUGE_ROWS
    cdef Py_ssize_t n_bins = (1 << choose_bin_bits(n_rows, 2, may_be_huge)) + 2
    # Residuals take two channels of int64, or in a huge node up to four.
    cdef Py_ssize_t n_channels = min(
        max(rows.node.max_channels, 4), <Py_ssize_t>MAX_BOUNDED_CHANNELS
    )
    cdef GroupScratch* scratch
    allocate_bin_bounds(&large.bins, X, rows, slots, n_slots, arena)
    large.rows, large.pool, large.n_threads = rows, pool, 1 if pool == NULL else pool.n_threads
    large.bounds = new_floats(arena, n_slots * n_bins)
    large.frames = <Frame*>allocate(arena, rows.node.n_outputs * may_be_huge, sizeof(Frame))
    large.scratch = <GroupScratch*>allocate(arena, large.n_threads, sizeof(GroupScratch))
    large.bins.tile = &large.scratch.tile
    for thread in range(large.n_threads):
        scratch = large.scratch + thread
        allocate_tile(&scratch.tile, n_rows, arena)
        scratch.histogram = new_ints(arena, n_bins * n_channels * LANES * (1 + may_be_huge))
        scratch.class_sums = new_class_sums(arena, rows.node)
        scratch.multi_valued = <uint8_t*>allocate(arena, n_bins, 1)
        scratch.output_bounds = new_floats(arena, n_bins * LANES)
        if may_be_huge:
            scratch.rounded = new_int32_scratch(arena, n_bins, n_channels)


cdef inline int choose_bin_bits(
    Py_ssize_t n_rows, Py_ssize_t n_channels, bint is_huge
) noexcept nogil:
    """Allow about one bin a row: fewer if each holds many classes, or if they outgrow the cache.

    To prune in pure noise, a huge node needs a few times the square root of its rows.
    """
    cdef int bits = bit_length(2 * n_rows // max(n_channels, 2))
    if is_huge:
        return min(bits // 2 + 2, <int>MAX_HUGE_BIN_BITS)
    if bits > CACHED_BIN_BITS:
        return min(max(bits - 4, <int>CACHED_BIN_BITS), <int>MAX_BIN_BITS)
    return max(bits, <int>MIN_BIN_BITS)


cdef inline bint choose_frames(LargeNodeBounds* large) noexcept nogil:
    """Start on a huge node. Return False if it is so lopsided that 64 bits would not help."""
    cdef Py_ssize_t output
    cdef Conversion to
    choose_units_for_frames(large.rows)
    for output in range(large.rows.node.n_outputs):
        large.frames[output] = choose_frame(large.rows, output, False)
        to = find_conversion(large.rows, large.frames + output)
        if not is_precise(&to):
            return False
        allow_for_drift(large.rows, &to)
    return True


cdef inline int bound_bins(LargeNodeBounds* large, InterruptCheck* interrupt) except -1 nogil:
    """Bound every bin of every slot."""
    cdef const NodeSamples* node = large.rows.node
    cdef Py_ssize_t n_slots = large.bins.slots.size, n_groups = (n_slots + LANES - 1) // LANES
    cdef SpinPool* pool = NULL
    cdef bint is_huge = node.size >= MIN_HUGE_ROWS and (node.is_counted or choose_frames(large))
    large.has_frames = is_huge and not node.is_counted
    if not large.has_frames:
        quantize_rows(large.rows)
    large.bin_bits = choose_bin_bits(node.size, node.channels.size // node.n_outputs, is_huge)
    large.scratch.tile.first_slot = NO_SLOT
    large.scratch.work.large_nodes += 1
    large.scratch.work.huge_nodes += is_huge
    if large.pool != NULL and n_groups > 1 and node.size * n_slots >= MIN_PARALLEL_CELLS:
        pool = large.pool
        large.scratch.work.parallel_nodes += 1
    return parallel_for(pool, bound_group, large, n_groups, DYNAMIC, interrupt)


cdef inline Py_ssize_t bound_group(
    void* context, Py_ssize_t group, Py_ssize_t thread
) noexcept nogil:
    """A task that bounds one group. It writes only that group's results and its own scratch."""
    cdef const LargeNodeBounds* large = <LargeNodeBounds*>context
    cdef const BinBounds* bins = &large.bins
    cdef const NodeSamples* node = bins.rows.node
    cdef GroupScratch* scratch = large.scratch + thread
    cdef Py_ssize_t slot = group * LANES, n_lanes = bins.slots.size - slot
    cdef RankRange ranks
    cdef HistogramBounds found
    if n_lanes <= MAX_BY_COLUMN:
        ranks = load_tile_by_column(&scratch.tile, bins.X, node, bins.slots, slot)
        scratch.work.groups_by_column += 1
    else:
        ranks = load_tile(&scratch.tile, bins.X, node, bins.slots, slot)
    cdef Binning binning = choose_bins(&ranks, lanes_in_use(bins, slot), large.bin_bits)
    binning.n_lanes = min(n_lanes, <Py_ssize_t>LANES)
    bins.groups[group].bounds = found.bounds = large.bounds + slot * ((1 << large.bin_bits) + 1)
    found.max_bounds = found.edge_bounds = splat_floats(0)
    if has_few_thresholds(bins.rows, &binning) and not (scratch.tile.by_column or large.has_frames):
        bound_by_threshold(bins.rows, &binning, scratch, &found)
    else:
        bound_by_histogram(large, &binning, scratch, &found)
    scratch.work.bins_bounded += binning.n_bins * binning.n_lanes
    store_ints(bins.lowest + slot, ranks.lowest)
    store_ints(bins.highest + slot, ranks.highest)
    store_ints(bins.shifts + slot, binning.shifts)
    record_group(bins, slot, &found)
    return LANES * node.size * node.n_outputs


cdef inline bint has_few_thresholds(const Int32Rows* rows, const Binning* binning) noexcept nogil:
    """Whether a pass over the tile for each threshold takes less time than a histogram."""
    cdef bint in_registers = rows.has_residuals or rows.node.one_sum
    cdef Py_ssize_t limit = 1 + binning.n_lanes // 2 * in_registers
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
    const LargeNodeBounds* large,
    const Binning* binning,
    GroupScratch* scratch,
    HistogramBounds* found,
) noexcept nogil:
    cdef const Int32Rows* rows = large.rows
    cdef float* bounds = found.bounds
    cdef Py_ssize_t output, b
    cdef floats total
    scratch.multi_valued[0], scratch.multi_valued[1] = 0, binning.multi_valued
    if large.has_frames or not (rows.has_residuals or rows.node.one_sum):
        memset(scratch.multi_valued + 1, binning.multi_valued, binning.n_bins - 1)
    found.cells, found.n_bins = scratch.histogram, binning.n_bins
    found.multi_valued = scratch.multi_valued
    for output in range(rows.node.n_outputs):
        if large.has_frames:
            bound_huge_output(rows, large.frames + output, binning, scratch, found)
        else:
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
    fill_histogram(scratch.histogram, rows, NULL, &scratch.tile, binning, output, first, n_channels)
    for missing_left in range(1 + binning.any_missing):
        found.missing_left = missing_left
        if rows.has_residuals and binning.multi_valued:  # each call compiles to a loop of its own
            bound_residual_bins(found, &rows.quantization, True, True)
        elif rows.has_residuals:
            bound_residual_bins(found, &rows.quantization, True, False)
        elif rows.node.one_sum and binning.multi_valued:
            bound_two_class_bins(found, &rows.quantization, rows.means, True)
        elif rows.node.one_sum:
            bound_two_class_bins(found, &rows.quantization, rows.means, False)
        else:
            bound_class_bins(
                found,
                &rows.quantization,
                rows.means + first,
                rows.coefficients + first,
                <int32_t*>scratch.class_sums,
            )
    memset(
        scratch.histogram,
        0,
        (binning.n_bins + 1) * n_channels * (1 + rows.has_residuals) * sizeof(ints),
    )


cdef inline void bound_huge_output(
    const Int32Rows* rows,
    const Frame* frame,
    const Binning* binning,
    GroupScratch* scratch,
    HistogramBounds* found,
) noexcept nogil:
    """The same in 64 bits."""
    cdef Py_ssize_t first = 0, n_channels = count_channels(frame)
    if rows.node.is_classification:
        first = first_channel(&rows.node.channels, frame.output)
        n_channels = rows.node.channels.ends[frame.output] - first
    cdef Conversion to = find_conversion(rows, frame)
    cdef Int64Cells cells = Int64Cells(
        <uint64_t*>scratch.histogram, n_channels * LANES, LANES, NULL, binning.any_missing, UNKNOWN
    )
    fill_histogram(
        scratch.histogram, rows, frame, &scratch.tile, binning, frame.output, first, n_channels
    )
    bound_int64_cells(&to, &cells, &scratch.rounded, found)
    memset(scratch.histogram, 0, (binning.n_bins + 1) * cells.bin_step * sizeof(uint64_t))

# A second level of bins, inside those lasting bins that the first could not prune.
#
# Lasting bins are not fitted to the node, so some are too wide, above all where its range of a
# feature ends. To divide one reads only that bin's rows, from the presorted column. That spares the
# exact search a pass over the whole node for a feature that cannot win.
#
# LANES bins of one feature are divided at a time, each in its own lane of a small histogram. There
# bin 0 has all the rows before them, so the usual bounds apply.

from libc.stdint cimport INT32_MAX, UINT16_MAX, int32_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport allocate, new_floats, new_ints, new_longs
from cyboost._kernels.common.simd cimport (
    LANES,
    bit_length,
    compress,
    equal,
    gather_unaligned,
    ints,
    lane_numbers,
    lanes_below,
    load_ints,
    mask_to_bits,
    popcount,
    splat_floats,
    splat_ints,
    store_floats,
    store_ints,
)
from cyboost._kernels.common.spin_pool cimport DYNAMIC, THREAD_PADDING, parallel_for
from cyboost._kernels.data.binned_matrix cimport BinGroup, BinnedMatrix
from cyboost._kernels.data.presorted_column cimport SortedColumn, bin_start
from cyboost._kernels.gain.bin_bounds cimport HistogramBounds
from cyboost._kernels.tree.bounds.bin_search cimport SCAN_COST, SEARCHED, BinBounds, bounds_of_slot
from cyboost._kernels.tree.bounds.int64_histogram cimport (
    Conversion,
    Int32Scratch,
    Int64Cells,
    bound_int64_cells,
    new_int32_scratch,
    view_kept_cells,
)
from cyboost._kernels.tree.bounds.int64_rows cimport BATCH_ROWS, convert_rows, count_channels
from cyboost._kernels.tree.bounds.kept_histograms cimport HistogramStore, KeptHistogram

cdef enum:
    MAX_FINE_BITS = 9
    MAX_FINE_BINS = (1 << MAX_FINE_BITS) + 2  # with the rows before them, and the missing values
    # Costs, in vector passes over a row:
    ENTRY_COST = 4  # of reading an entry of the presorted column
    CHANNEL_COST = 1000  # of the fine histograms
    LOAD_COST = 2  # of gathering a feature's ranks
    MIN_SHARED_ENTRIES = 4096


cdef struct FineScratch:  # one thread's
    uint64_t* cells  # [channel][bin][lane]
    float* bounds
    Int32Scratch rounded
    Py_ssize_t n_summed  # of the feature's first bins
    uint64_t* before  # by channel: their sum
    char padding[THREAD_PADDING]


cdef struct FineBins:
    const HistogramStore* store
    const BinBounds* bins
    const Conversion* conversion
    const KeptHistogram* histogram  # the node's
    float* imbalances  # by group, of that histogram
    uint8_t* multi_valued
    FineScratch* scratch  # by thread
    # The bins that are to be divided:
    Py_ssize_t slot
    const SortedColumn* column
    int32_t* wide
    Py_ssize_t n_wide
    int fine_bits


cdef inline void allocate_fine_bins(
    FineBins* fine,
    const HistogramStore* store,
    const BinBounds* bins,
    const Conversion* conversion,
    list arena,
) except *:
    cdef Py_ssize_t thread, n_channels = store.max_channels
    cdef FineScratch* scratch
    fine.store, fine.bins, fine.conversion = store, bins, conversion
    fine.imbalances = new_floats(arena, store.X.n_groups)
    fine.wide = new_ints(arena, store.X.max_bins)
    fine.multi_valued = <uint8_t*>allocate(arena, MAX_FINE_BINS, 1)
    memset(fine.multi_valued + 1, 0xFF, MAX_FINE_BINS - 1)
    fine.scratch = <FineScratch*>allocate(arena, store.n_threads, sizeof(FineScratch))
    for thread in range(store.n_threads):
        scratch = fine.scratch + thread
        scratch.cells = <uint64_t*>new_longs(arena, n_channels * MAX_FINE_BINS * LANES)
        scratch.before = <uint64_t*>new_longs(arena, n_channels)
        scratch.bounds = new_floats(arena, MAX_FINE_BINS * LANES)
        scratch.rounded = new_int32_scratch(arena, MAX_FINE_BINS, n_channels)


cdef inline void tighten_slot(void* context, Py_ssize_t slot, float needed) noexcept nogil:
    """Lower the bounds of a slot's promising bins, if that should save time."""
    cdef FineBins* fine = <FineBins*>context
    cdef const BinnedMatrix* X = fine.store.X
    cdef const SortedColumn* column = X.columns + X.features[slot]
    cdef float* bounds = bounds_of_slot(fine.bins, slot)
    cdef Py_ssize_t b, n_entries = 0, n_wide = 0, n_runs = 0, last = -1
    cdef float highest = SEARCHED
    if not fine.bins.shifts[slot]:
        return
    for b in range(column.n_bins):
        if bounds[b * LANES] >= needed and column.bins[b].multi_valued:
            n_entries += column.bins[b].end - bin_start(column, b)
            fine.wide[n_wide] = b
            n_wide += 1
            n_runs += last < 0 or (b - last) * SCAN_COST > column.n_bins
            last = b
    # The exact search would pass over the node for each run, and sort the rows inside the runs. If
    # an edge is high enough, one run remains in any case.
    cdef double n_passes = n_runs - 1 if fine.bins.estimates[slot] >= needed else n_runs + LOAD_COST
    n_passes += <double>SCAN_COST / 2 * n_entries / fine.store.n_rows
    cdef Py_ssize_t n_channels = count_channels(&fine.histogram.frame)
    cdef Py_ssize_t cost = ENTRY_COST * n_entries + CHANNEL_COST * n_channels
    if n_wide == 0 or cost > n_passes * fine.bins.rows.node.size:
        return
    fine.slot, fine.column, fine.n_wide = slot, column, n_wide
    fine.fine_bits = bit_length(n_entries // (2 * n_channels * n_wide))
    fine.fine_bits = min(max(fine.fine_bits, 2), <int>MAX_FINE_BITS)
    for b in range(fine.store.n_threads):
        fine.scratch[b].n_summed = column.n_bins  # which makes it start afresh
    if fine.store.pool != NULL and n_wide > LANES and n_entries >= MIN_SHARED_ENTRIES:
        parallel_for(fine.store.pool, tighten_bins, fine, 1 + (n_wide - 1) // LANES, DYNAMIC, NULL)
    else:
        for b in range(1 + (n_wide - 1) // LANES):
            tighten_bins(fine, b, 0)
    for b in range(column.n_bins):
        highest = max(bounds[b * LANES], highest)
    fine.bins.max_bounds[slot] = highest
    fine.store.work.rows_refined += n_entries


cdef inline Py_ssize_t tighten_bins(
    void* context, Py_ssize_t item, Py_ssize_t thread
) noexcept nogil:
    """The task that gives each of LANES wide bins the highest bound of its fine bins."""
    cdef const FineBins* fine = <FineBins*>context
    cdef FineScratch* scratch = fine.scratch + thread
    cdef const int32_t* wide = fine.wide + item * LANES
    cdef Py_ssize_t lane, n_lanes = min(fine.n_wide - item * LANES, <Py_ssize_t>LANES)
    cdef Py_ssize_t n_bins = 1 + (1 << fine.fine_bits), size = (n_bins + 1) * LANES  # of a channel
    cdef Int64Cells cells = view_kept_cells(
        fine.bins.rows.node, scratch.cells, size, fine.column.n_missing > 0
    )
    cdef float* bounds = bounds_of_slot(fine.bins, fine.slot)
    cdef float highest[LANES]
    cdef HistogramBounds found
    memset(scratch.cells, 0, count_channels(&fine.histogram.frame) * size * sizeof(uint64_t))
    for lane in range(n_lanes):
        add_other_bins(fine, scratch, wide[lane], scratch.cells + lane, size)
        add_own_rows(fine, wide[lane], scratch.cells + LANES + lane, size)
    cells.imbalance = fine.imbalances[fine.slot // LANES]
    found.n_bins, found.multi_valued, found.bounds = n_bins, fine.multi_valued, scratch.bounds
    found.max_bounds = found.edge_bounds = splat_floats(0)
    bound_int64_cells(fine.conversion, &cells, &scratch.rounded, &found)
    store_floats(highest, found.max_bounds)
    for lane in range(n_lanes):
        bounds[wide[lane] * LANES] = min(highest[lane], bounds[wide[lane] * LANES])
    return 0


cdef inline void add_other_bins(
    const FineBins* fine,
    FineScratch* scratch,
    Py_ssize_t wide,
    uint64_t* cells,
    Py_ssize_t channel_size,
) noexcept nogil:
    """Fill a lane's first fine bin, and its last with the missing values."""
    cdef const BinGroup* group = fine.store.X.groups + fine.slot // LANES
    cdef const uint64_t* coarse = fine.histogram.cells + group.first_cell + fine.slot % LANES
    cdef Py_ssize_t channel, b, first = scratch.n_summed if scratch.n_summed < wide else 0
    cdef uint64_t before
    for channel in range(count_channels(&fine.histogram.frame)):
        before = scratch.before[channel] if first else 0
        for b in range(first, wide):
            before += coarse[b * LANES]
        cells[0] = scratch.before[channel] = before
        if fine.column.n_missing:
            cells[channel_size - LANES] = coarse[group.n_bins * LANES]
        coarse += fine.store.channel_size
        cells += channel_size
    scratch.n_summed = wide


cdef inline void add_own_rows(
    const FineBins* fine, Py_ssize_t wide, uint64_t* cells, Py_ssize_t channel_size
) noexcept nogil:
    """Spread those of a bin's rows that are in the node over fine bins, in their sorted order."""
    cdef const KeptHistogram* histogram = fine.histogram
    cdef const uint16_t* owners = fine.store.owners
    cdef Py_ssize_t first = bin_start(fine.column, wide)
    cdef const int32_t* entries = fine.column.entries + first
    cdef Py_ssize_t i, part, n, start = 0, size = fine.column.bins[wide].end - first
    cdef int shift = max(bit_length(size - 1) - fine.fine_bits, 0)
    cdef ints row, marks, owner = splat_ints(histogram.owner)
    cdef unsigned int own
    cdef int32_t rows[BATCH_ROWS + LANES]
    cdef int32_t places[BATCH_ROWS]
    cdef int32_t channels[BATCH_ROWS]
    cdef uint64_t amounts[BATCH_ROWS]
    while start < size:
        n, i = 0, start
        while i < min(start + BATCH_ROWS, size):
            row = load_ints(entries + i) & splat_ints(INT32_MAX)
            marks = gather_unaligned(owners, <const int32_t*>&row, 2) & splat_ints(UINT16_MAX)
            own = mask_to_bits(equal(marks, owner) & lanes_below(size - i))
            store_ints(rows + n, compress(row, own))
            store_ints(places + n, compress(splat_ints(i) + lane_numbers(), own))
            n += popcount(own)
            i += LANES
        store_ints(rows + n, splat_ints(0))
        for part in range(histogram.frame.n_parts):
            convert_rows(&histogram.frame, part, rows, n, amounts, channels)
            for i in range(n):
                cells[channels[i] * channel_size + (places[i] >> shift) * LANES] += amounts[i]
        start += BATCH_ROWS

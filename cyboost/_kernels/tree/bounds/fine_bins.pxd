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

from cyboost._kernels.common.arena cimport allocate, new_floats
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
    SETUP_COST = 2000
    LOAD_COST = 2  # of gathering a feature's ranks


cdef struct FineBins:
    const HistogramStore* store
    const BinBounds* bins
    const Conversion* conversion
    const KeptHistogram* histogram  # the node's
    float* imbalances  # by group, of that histogram
    uint64_t* cells  # [channel][bin][lane]
    uint64_t* before  # by channel: the sum of the feature's bins so far
    float* bounds
    uint8_t* multi_valued
    Int32Scratch scratch


cdef struct WideBins:  # of one slot, that are to be divided
    Py_ssize_t slot
    const SortedColumn* column
    int fine_bits
    Py_ssize_t n_summed  # bins, in `before`
    Py_ssize_t n_lanes
    Py_ssize_t by_lane[LANES]


cdef inline void allocate_fine_bins(
    FineBins* fine,
    const HistogramStore* store,
    const BinBounds* bins,
    const Conversion* conversion,
    list arena,
) except *:
    cdef Py_ssize_t n_channels = store.max_channels
    fine.store, fine.bins, fine.conversion = store, bins, conversion
    fine.imbalances = new_floats(arena, store.X.n_groups)
    fine.cells = <uint64_t*>allocate(arena, n_channels * MAX_FINE_BINS * LANES, sizeof(uint64_t))
    fine.before = <uint64_t*>allocate(arena, n_channels, sizeof(uint64_t))
    fine.bounds = new_floats(arena, MAX_FINE_BINS * LANES)
    fine.multi_valued = <uint8_t*>allocate(arena, MAX_FINE_BINS, 1)
    memset(fine.multi_valued + 1, 0xFF, MAX_FINE_BINS - 1)
    fine.scratch = new_int32_scratch(arena, MAX_FINE_BINS, n_channels)


cdef inline void tighten_slot(void* context, Py_ssize_t slot, float needed) noexcept nogil:
    """Lower the bounds of a slot's promising bins, if that should save time."""
    cdef FineBins* fine = <FineBins*>context
    cdef const BinnedMatrix* X = fine.store.X
    cdef const SortedColumn* column = X.columns + X.features[slot]
    cdef float* bounds = bounds_of_slot(fine.bins, slot)
    cdef Py_ssize_t b, n_entries = 0, n_wide = 0, n_runs = 0, last = -1
    cdef float highest = SEARCHED
    cdef WideBins wide
    if not fine.bins.shifts[slot]:
        return
    for b in range(column.n_bins):
        if bounds[b * LANES] >= needed and column.bins[b].multi_valued:
            n_entries += column.bins[b].end - bin_start(column, b)
            n_wide += 1
            n_runs += last < 0 or (b - last) * SCAN_COST > column.n_bins
            last = b
    # The exact search would pass over the node for each run, and sort the rows inside the runs. If
    # an edge is high enough, one run remains in any case.
    cdef double n_passes = n_runs - 1 if fine.bins.estimates[slot] >= needed else n_runs + LOAD_COST
    n_passes += <double>SCAN_COST / 2 * n_entries / fine.store.n_rows
    if n_wide == 0 or ENTRY_COST * n_entries + SETUP_COST > n_passes * fine.bins.rows.node.size:
        return
    wide.slot, wide.column, wide.n_summed, wide.n_lanes = slot, column, 0, 0
    wide.fine_bits = min(max(bit_length(n_entries // n_wide) - 2, 2), <int>MAX_FINE_BITS)
    memset(fine.before, 0, fine.store.max_channels * sizeof(uint64_t))
    for b in range(last + 1):
        if bounds[b * LANES] >= needed and column.bins[b].multi_valued:
            wide.by_lane[wide.n_lanes] = b
            wide.n_lanes += 1
            if wide.n_lanes == LANES or b == last:
                tighten_bins(fine, &wide)
                wide.n_lanes = 0
    for b in range(column.n_bins):
        highest = max(bounds[b * LANES], highest)
    fine.bins.max_bounds[slot] = highest
    fine.store.work.rows_refined += n_entries


cdef inline void tighten_bins(FineBins* fine, WideBins* wide) noexcept nogil:
    """Give each of these bins the highest bound of its fine bins."""
    cdef Py_ssize_t lane, b, n_bins = 1 + (1 << wide.fine_bits)
    cdef Py_ssize_t size = (n_bins + 1) * LANES  # of a channel
    cdef Int64Cells cells = view_kept_cells(
        fine.bins.rows.node, fine.cells, size, wide.column.n_missing > 0
    )
    cdef float* bounds = bounds_of_slot(fine.bins, wide.slot)
    cdef float highest[LANES]
    cdef HistogramBounds found
    memset(fine.cells, 0, count_channels(&fine.histogram.frame) * size * sizeof(uint64_t))
    for lane in range(wide.n_lanes):
        add_other_bins(fine, wide, lane, size)
        add_own_rows(fine, wide, lane, size)
    cells.imbalance = fine.imbalances[wide.slot // LANES]
    found.n_bins, found.multi_valued, found.bounds = n_bins, fine.multi_valued, fine.bounds
    found.max_bounds = found.edge_bounds = splat_floats(0)
    bound_int64_cells(fine.conversion, &cells, &fine.scratch, &found)
    store_floats(highest, found.max_bounds)
    for lane in range(wide.n_lanes):
        b = wide.by_lane[lane]
        bounds[b * LANES] = min(highest[lane], bounds[b * LANES])


cdef inline void add_other_bins(
    FineBins* fine, WideBins* wide, Py_ssize_t lane, Py_ssize_t channel_size
) noexcept nogil:
    """Fill a lane's first fine bin, and its last with the missing values."""
    cdef const BinGroup* group = fine.store.X.groups + wide.slot // LANES
    cdef const uint64_t* coarse = fine.histogram.cells + group.first_cell + wide.slot % LANES
    cdef uint64_t* cells = fine.cells + lane
    cdef uint64_t before
    cdef Py_ssize_t channel, b
    for channel in range(count_channels(&fine.histogram.frame)):
        before = fine.before[channel]
        for b in range(wide.n_summed, wide.by_lane[lane]):
            before += coarse[b * LANES]
        cells[0] = fine.before[channel] = before
        if wide.column.n_missing:
            cells[channel_size - LANES] = coarse[group.n_bins * LANES]
        coarse += fine.store.channel_size
        cells += channel_size
    wide.n_summed = wide.by_lane[lane]


cdef inline void add_own_rows(
    FineBins* fine, const WideBins* wide, Py_ssize_t lane, Py_ssize_t channel_size
) noexcept nogil:
    """Spread those of a bin's rows that are in the node over fine bins, in their sorted order."""
    cdef const KeptHistogram* histogram = fine.histogram
    cdef const uint16_t* owners = fine.store.owners
    cdef Py_ssize_t first = bin_start(wide.column, wide.by_lane[lane])
    cdef const int32_t* entries = wide.column.entries + first
    cdef Py_ssize_t i, part, n, start = 0, size = wide.column.bins[wide.by_lane[lane]].end - first
    cdef int shift = max(bit_length(size - 1) - wide.fine_bits, 0)
    cdef uint64_t* cells = fine.cells + LANES + lane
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

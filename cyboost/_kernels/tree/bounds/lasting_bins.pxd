# Bounds from bins that last for a whole fit, for the large nodes of boosted trees.
#
# A node reads them off its kept histogram, which it has inherited or else sums from its rows. The
# search may then tighten them by fine_bins.pxd.

from libc.math cimport fabs
from libc.stdint cimport int32_t

from cyboost._kernels.common.arena cimport allocate, new_floats, new_ints
from cyboost._kernels.common.interrupt cimport InterruptCheck
from cyboost._kernels.common.simd cimport (
    LANES,
    ints,
    load_ints,
    reduce_max_ints,
    splat_floats,
    store_floats,
)
from cyboost._kernels.common.spin_pool cimport DYNAMIC, SpinPool, parallel_for
from cyboost._kernels.data.binned_matrix cimport BinGroup, BinnedMatrix
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix
from cyboost._kernels.gain.bin_bounds cimport HistogramBounds, Quantization
from cyboost._kernels.tree.bounds.bin_search cimport BinBounds, allocate_bin_bounds, record_group
from cyboost._kernels.tree.bounds.fine_bins cimport FineBins, allocate_fine_bins, tighten_slot
from cyboost._kernels.tree.bounds.int32_rows cimport Int32Rows, bound_needed
from cyboost._kernels.tree.bounds.int64_histogram cimport (
    Conversion,
    Int32Scratch,
    Int64Cells,
    allow_for_drift,
    bound_int64_cells,
    find_conversion,
    is_precise,
    new_int32_scratch,
    view_kept_cells,
)
from cyboost._kernels.tree.bounds.int64_rows cimport (
    choose_frame,
    choose_units_for_frames,
    count_channels,
)
from cyboost._kernels.tree.bounds.kept_histograms cimport (
    HistogramStore,
    KeptHistogram,
    allocate_store,
    complete_unlisted_bins,
    fill_kept_histogram,
    has_room,
    release_histogram,
    remove_rows,
    take_histogram,
)
from cyboost._kernels.tree.bounds.set_bound cimport bound_sets
from cyboost._kernels.tree.bounds.tile cimport IDLE, Slots
from cyboost._kernels.tree.counters cimport WorkCounters
from cyboost._kernels.tree.nominal cimport NominalColumns, has_sets, is_nominal
from cyboost._kernels.tree.search.best_split cimport BestSplit
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    MIN_PARALLEL_CELLS = 1 << 13  # of a histogram
    MIN_ROWS = 32
    CACHED_KEPT_CELLS = 1 << 18
    MAX_OFFSET = 8  # of a node's mean from its frame's centre, in the node's standard deviations


cdef struct LastingBins:
    const BinnedMatrix* X
    Int32Rows* rows
    HistogramStore store
    Py_ssize_t min_rows  # a smaller node is quicker with bins of its own
    Slots slots
    BinBounds bins
    Int32Scratch* scratch  # by thread
    KeptHistogram* histogram  # of the node being searched, or NULL
    Conversion conversion
    FineBins fine
    # By slot: the number of bins of a feature that is split by sets, or 0, and a bound on all sets.
    int32_t* n_set_bins
    float* set_bounds


cdef struct Siblings:
    KeptHistogram* left
    KeptHistogram* right


cdef inline Py_ssize_t choose_min_rows(const BinnedMatrix* X, Py_ssize_t n_channels) noexcept:
    """A kept cell costs a third of what a fresh bin does for a row and feature, if it is cached.

    Rows that list only some of their cells are that much cheaper to sum than to bin afresh.
    """
    cdef Py_ssize_t n_cells = X.n_cells * n_channels
    cdef bint is_cheap = n_cells <= CACHED_KEPT_CELLS or X.any_unlisted
    return MIN_ROWS + n_cells // X.n_slots * (1 if is_cheap else 4) // 3


cdef inline void allocate_lasting_bins(
    LastingBins* lasting,
    const RankedMatrix* X,
    const NominalColumns* nominal,
    Int32Rows* rows,
    const int32_t* drawn,
    SpinPool* pool,
    InterruptCheck* interrupt,
    WorkCounters* work,
    list arena,
) except *:
    cdef const BinnedMatrix* binned = X.binned
    cdef Py_ssize_t slot, group, thread, feature, n_slots = binned.n_slots + LANES
    cdef Py_ssize_t n_channels = rows.node.max_channels if rows.node.is_classification else 4
    cdef HistogramStore* store = &lasting.store
    cdef BinBounds* bins = &lasting.bins
    cdef float* bounds = new_floats(arena, binned.n_cells)
    lasting.X, lasting.rows = binned, rows
    lasting.min_rows = choose_min_rows(binned, max(rows.node.max_channels, 2))
    allocate_store(store, binned, X.values.n_rows, n_channels, pool, interrupt, work, arena)
    lasting.slots.drawn, lasting.slots.size = drawn, binned.n_slots
    lasting.slots.orders = new_ints(arena, n_slots)
    allocate_bin_bounds(bins, X, rows, &lasting.slots, n_slots, arena)
    bins.tighten, bins.context = tighten_slot, &lasting.fine
    for group in range(binned.n_groups):
        bins.groups[group].bounds = bounds + binned.groups[group].first_cell
        bins.groups[group].multi_valued = binned.groups[group].multi_valued
    lasting.n_set_bins, lasting.set_bounds = new_ints(arena, n_slots), new_floats(arena, n_slots)
    for slot in range(binned.n_slots):
        feature = binned.features[slot]
        if is_nominal(nominal, feature) and has_sets(nominal, feature):
            lasting.n_set_bins[slot] = binned.columns[feature].n_bins
        bins.shifts[slot] = binned.shifts[feature]
        bins.lowest[slot] = (1 << binned.shifts[feature]) - 1
        bins.highest[slot] = (binned.columns[feature].n_bins << binned.shifts[feature]) - 1
    lasting.scratch = <Int32Scratch*>allocate(arena, store.n_threads, sizeof(Int32Scratch))
    for thread in range(store.n_threads):
        lasting.scratch[thread] = new_int32_scratch(arena, binned.max_bins, n_channels)
    allocate_fine_bins(&lasting.fine, store, bins, &lasting.conversion, arena)


cdef inline int provide_histogram(LastingBins* lasting) except -1 nogil:
    """See that the node has a histogram that suits it, or none.

    One that it has inherited may be too coarse for it, or be centred too far from its mean.
    """
    cdef const NodeSamples* node = lasting.rows.node
    cdef HistogramStore* store = &lasting.store
    cdef Conversion* to = &lasting.conversion
    if lasting.histogram == NULL and not (node.size >= lasting.min_rows and has_room(store)):
        return 0
    choose_units_for_frames(lasting.rows)
    if lasting.histogram == NULL:
        lasting.histogram = take_histogram(store)
    else:
        to[0] = find_conversion(lasting.rows, &lasting.histogram.frame)
        if is_precise(to) and (node.is_classification or fabs(to.offset) < MAX_OFFSET):
            return 0
    lasting.histogram.frame = choose_frame(lasting.rows, 0, True)
    to[0] = find_conversion(lasting.rows, &lasting.histogram.frame)
    if not is_precise(to):
        release_histogram(store, lasting.histogram)
        lasting.histogram = NULL
        return 0
    return fill_kept_histogram(store, lasting.histogram, node.rows, node.size, NULL)


cdef inline int divide_histogram(
    LastingBins* lasting, Py_ssize_t n_left, Siblings* children
) except -1 nogil:
    """Turn the histogram of the node just split into those of its children that are large."""
    cdef HistogramStore* store = &lasting.store
    cdef KeptHistogram* larger = lasting.histogram
    cdef KeptHistogram* smaller = NULL
    cdef const int32_t* rows = lasting.rows.node.rows
    cdef Py_ssize_t n_right = lasting.rows.node.size - n_left, n_smaller = min(n_left, n_right)
    if n_left > n_right:
        rows += n_left
    if max(n_left, n_right) < lasting.min_rows:
        return 0
    lasting.histogram = NULL
    if n_smaller >= lasting.min_rows and has_room(store):
        smaller = take_histogram(store)
        smaller.frame = larger.frame
        fill_kept_histogram(store, smaller, rows, n_smaller, larger)
    else:
        remove_rows(store, larger, rows, n_smaller)
    children[0] = Siblings(larger, smaller) if n_left > n_right else Siblings(smaller, larger)
    return 0


cdef inline int bound_lasting_bins(LastingBins* lasting, Py_ssize_t n_drawn) except -1 nogil:
    """Bound every bin of the drawn features."""
    cdef const BinnedMatrix* X = lasting.X
    cdef HistogramStore* store = &lasting.store
    cdef int32_t* orders = lasting.slots.orders
    cdef Py_ssize_t i
    for i in range(X.n_groups * LANES):
        orders[i] = IDLE
    for i in range(n_drawn):
        orders[X.slots[lasting.slots.drawn[i]]] = i
    lasting.fine.histogram = lasting.histogram
    allow_for_drift(lasting.rows, &lasting.conversion)
    store.work.lasting_nodes += 1
    store.work.bins_bounded += X.n_cells
    return parallel_for(
        store.pool if X.n_cells >= MIN_PARALLEL_CELLS else NULL,
        bound_lasting_group,
        lasting,
        X.n_groups,
        DYNAMIC,
        store.interrupt,
    )


cdef inline Py_ssize_t bound_lasting_group(
    void* context, Py_ssize_t index, Py_ssize_t thread
) noexcept nogil:
    """The task that bounds one group."""
    cdef const LastingBins* lasting = <LastingBins*>context
    cdef const BinGroup* group = lasting.X.groups + index
    cdef Int64Cells cells = view_kept_cells(
        lasting.rows.node,
        lasting.histogram.cells + group.first_cell,
        lasting.store.channel_size,
        group.any_missing,
    )
    cdef HistogramBounds found
    if group.any_unlisted:
        complete_unlisted_bins(&lasting.store, lasting.histogram, group)
    found.n_bins, found.multi_valued = group.n_bins, group.multi_valued
    found.bounds = lasting.bins.groups[index].bounds
    found.max_bounds = found.edge_bounds = splat_floats(0)
    cdef Quantization quantization = bound_int64_cells(
        &lasting.conversion, &cells, lasting.scratch + thread, &found
    )
    cdef ints n_set_bins = load_ints(lasting.n_set_bins + index * LANES)
    if reduce_max_ints(n_set_bins):
        store_floats(
            lasting.set_bounds + index * LANES,
            bound_sets(lasting.rows, &quantization, &found, n_set_bins, group.any_missing),
        )
    lasting.fine.imbalances[index] = cells.imbalance
    record_group(&lasting.bins, index * LANES, &found)
    return group.n_bins * LANES * count_channels(&lasting.histogram.frame)


cdef inline bint sets_may_win(
    const LastingBins* lasting, int32_t feature, const BestSplit* best
) noexcept nogil:
    cdef float bound = lasting.set_bounds[lasting.X.slots[feature]]
    return not bound < bound_needed(lasting.rows, best.min_gain)

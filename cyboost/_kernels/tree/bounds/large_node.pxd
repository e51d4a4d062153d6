# The screen for all but the smallest nodes: bin, bound, refine.
#
# Each feature's keys in the node are spread over up to 1024 bins. From a bin's sums follows
# the largest excess that any cut inside it can have, and so a ceiling on its gain. The exact
# search then visits only the bins whose ceiling reaches the best split so far.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from cyboost._kernels.common.interrupt cimport check_interrupt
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
from cyboost._kernels.common.spin_pool cimport DYNAMIC, parallel_for
from cyboost._kernels.gain.bin_bounds cimport (
    HistogramBounds,
    Limits,
    bound_class_bins,
    bound_residual_bins,
    spread_limits,
)
from cyboost._kernels.gain.criterion cimport first_channel
from cyboost._kernels.tree.bounds.histogram cimport MOST_COLUMNS, Plan, count_rows, plan_bins
from cyboost._kernels.tree.bounds.int32_rows cimport (
    Extent,
    bound_cut,
    load_columns,
    load_tile,
    screen_bar,
)
from cyboost._kernels.tree.engine cimport Bench, Engine, Screen
from cyboost._kernels.tree.search.exact cimport load_column, search_keys, try_feature

cdef enum:
    FEWEST_BIN_BITS = 4
    CACHED_BIN_BITS = 8  # so many fit the first-level cache
    MOST_BIN_BITS = 10
    MOST_ATTEMPTS = 8
    MOST_BINS = (1 << MOST_BIN_BITS) + 2
    MOST_CLASSES = 256  # with more, a histogram costs more than a sort
    FEWEST_SHARED = 1 << 14  # cells of a node, if a pool is to screen it
    SCAN_COST = 12  # of sorting and scanning a row, in passes over it


cdef inline int bin_bits(const Engine* e) noexcept nogil:
    """About one bin a row; fewer if each holds many classes, or if they outgrow the cache."""
    cdef Py_ssize_t n_channels = max(e.sample.channels.size // e.data.n_outputs, 2)
    cdef int bits = bit_length(2 * e.sample.size // n_channels)
    if bits > CACHED_BIN_BITS:
        return min(max(bits - 4, <int>CACHED_BIN_BITS), <int>MOST_BIN_BITS)
    return max(bits, <int>FEWEST_BIN_BITS)


cdef inline void bound_output(
    Engine* e, const Plan* plan, HistogramBounds* histogram, Py_ssize_t output
) noexcept nogil:
    cdef Screen* screen = &e.screen
    cdef Py_ssize_t first = 0
    cdef int way
    histogram.n_channels = 2
    if not screen.has_pulls:
        first = first_channel(&e.sample.channels, output)
        histogram.n_channels = e.sample.channels.ends[output] - first
    count_rows(e, plan, output, first, histogram.n_channels)
    for way in range(1 + plan.any_missing):
        histogram.missing_left = way
        if not screen.has_pulls:
            bound_class_bins(
                histogram,
                &screen.rounding,
                screen.shares + first,
                screen.coefficients + first,
                screen.bench.class_sums,
            )
        elif plan.multi_valued:
            bound_residual_bins(histogram, &screen.rounding, True)
        else:
            bound_residual_bins(histogram, &screen.rounding, False)
    memset(
        screen.bench.cells,
        0,
        (plan.n_bins + 1) * histogram.n_channels * (1 + screen.has_pulls) * sizeof(ints),
    )


cdef inline void bound_by_histogram(
    Engine* e, const Plan* plan, HistogramBounds* histogram
) noexcept nogil:
    cdef uint8_t* multi_valued = e.screen.bench.multi_valued
    cdef float* bounds = histogram.bounds
    cdef Py_ssize_t output, b
    cdef floats total
    multi_valued[0], multi_valued[1] = 0, plan.multi_valued
    if not e.screen.has_pulls:
        memset(multi_valued + 1, plan.multi_valued, plan.n_bins - 1)
    histogram.cells, histogram.n_bins, histogram.multi_valued = (
        e.screen.bench.cells, plan.n_bins, multi_valued
    )
    for output in range(e.data.n_outputs):
        bound_output(e, plan, histogram, output)
        for b in range(plan.n_bins if output else 0):  # the outputs' gains add up
            total = load_floats(bounds + b * LANES) + load_floats(histogram.bounds + b * LANES)
            store_floats(bounds + b * LANES, total)
            histogram.max_bounds = max_floats(histogram.max_bounds, total)
        histogram.bounds = e.screen.bench.spare_bounds


cdef inline bint has_few_cuts(const Engine* e, const Plan* plan) noexcept nogil:
    """So few that a pass over the tile for each takes less time than a histogram."""
    cdef Py_ssize_t most = 1 + min(plan.n_lanes, <Py_ssize_t>LANES) // 2 * e.screen.has_pulls
    return plan.n_bins - 1 <= most and not (plan.multi_valued or plan.any_missing)


cdef inline void bound_each_cut(
    const Engine* e, const Plan* plan, HistogramBounds* histogram
) noexcept nogil:
    cdef Limits limits = spread_limits(&e.screen.rounding)
    cdef Py_ssize_t b
    cdef floats bound
    for b in range(plan.n_bins - 1):
        bound = bound_cut(e, &limits, plan.lowest + splat_ints(b))
        store_floats(histogram.bounds + b * LANES, bound)
        histogram.edge_bounds = histogram.max_bounds = max_floats(histogram.max_bounds, bound)
    store_floats(histogram.bounds + (plan.n_bins - 1) * LANES, splat_floats(-1))


cdef inline float* bounds_of(const Screen* screen, Py_ssize_t slot) noexcept nogil:
    cdef Py_ssize_t lane = <size_t>slot % LANES
    return screen.bounds + (slot - lane) * ((1 << screen.bin_bits) + 1) + lane


cdef inline void bound_group(Engine* e, Py_ssize_t group) noexcept nogil:
    """Put a ceiling on each of the group's bins."""
    cdef Screen* screen = &e.screen
    cdef Py_ssize_t slot = group * LANES
    cdef ints busy = greater(load_ints(screen.visits + slot), splat_ints(-1))
    cdef Py_ssize_t n_lanes = screen.n_slots - slot
    cdef bint by_column = n_lanes <= MOST_COLUMNS
    cdef Extent extent = load_columns(e, slot, n_lanes) if by_column else load_tile(e, slot)
    cdef Plan plan = plan_bins(&extent, busy, screen.bin_bits)
    cdef HistogramBounds histogram
    plan.n_lanes, histogram.bounds = n_lanes, bounds_of(screen, slot)
    histogram.max_bounds = histogram.edge_bounds = splat_floats(0)
    if not by_column and has_few_cuts(e, &plan):
        bound_each_cut(e, &plan, &histogram)
        screen.bench.work.groups_by_threshold += 1
    else:
        bound_by_histogram(e, &plan, &histogram)
    screen.bench.work.groups_by_column += by_column
    screen.bench.work.bins_bounded += plan.n_bins * min(n_lanes, <Py_ssize_t>LANES)
    store_ints(screen.lowest + slot, extent.lowest)
    store_ints(screen.highest + slot, extent.highest)
    store_ints(screen.shifts + slot, plan.shifts)
    store_floats(screen.tops + slot, select_floats(busy, histogram.max_bounds, splat_floats(-1)))
    screen.hints[group] = reduce_max_floats(
        select_floats(busy, histogram.edge_bounds, splat_floats(0))
    )


cdef inline Py_ssize_t bound_at_bench(
    void* engine, Py_ssize_t group, Py_ssize_t thread
) noexcept nogil:
    cdef Engine* e = <Engine*>engine
    if thread:
        e = e.helpers + thread - 1
    bound_group(e, group)
    return LANES * e.sample.size * e.data.n_outputs


cdef inline int bound_groups(Engine* e, Py_ssize_t n_groups) except -1 nogil:
    cdef Py_ssize_t i
    cdef Bench bench
    if e.pool == NULL or n_groups == 1 or e.sample.size * e.screen.n_slots < FEWEST_SHARED:
        return parallel_for(NULL, bound_at_bench, e, n_groups, DYNAMIC, &e.interrupt)
    e.screen.bench.work.parallel_nodes += 1
    for i in range(e.pool.n_threads - 1):
        bench = e.helpers[i].screen.bench
        e.helpers[i] = e[0]
        e.helpers[i].screen.bench = bench
    return parallel_for(e.pool, bound_at_bench, e, n_groups, DYNAMIC, &e.interrupt)


cdef inline void refine(Engine* e, Py_ssize_t slot, float level) noexcept nogil:
    """Search the slot's bins whose ceiling reaches the level, and strike them out."""
    cdef Screen* screen = &e.screen
    cdef Py_ssize_t lane = slot % LANES, b, first = -1, last = -1
    cdef float* bounds = bounds_of(screen, slot)
    cdef int32_t lowest = screen.lowest[slot], shift = screen.shifts[slot]
    cdef Py_ssize_t n_bins = 2 + ((screen.highest[slot] - lowest - 1) >> shift)
    cdef float top = -1
    cdef int32_t feature = screen.drawn[screen.visits[slot]]
    cdef Py_ssize_t step = screen.bench.row_step
    cdef int32_t* tile = screen.bench.tile + lane * (e.sample.stride if step == 1 else 1)
    cdef bint in_tile = slot - lane == screen.bench.tiled_slot
    load_column(e, feature, tile if in_tile else NULL, step)
    try_feature(e, feature, screen.visits[slot])
    for b in range(n_bins):
        if bounds[b * LANES] < level:
            top = max(bounds[b * LANES], top)
            continue
        bounds[b * LANES] = -1
        # A run takes in a short gap, as a new run would cost another pass over the node.
        if first >= 0 and (b - last - (shift > 0)) * SCAN_COST > n_bins:
            search_keys(e, lowest + (first << shift), lowest + (last << shift))
            first = -1
        if first < 0:
            first = b - (shift > 0 and b > 0)
        last = b
    if first >= 0:
        search_keys(e, lowest + (first << shift), lowest + (last << shift))
    screen.tops[slot] = top


cdef inline int search_bins(Engine* e) except -1 nogil:
    cdef Screen* screen = &e.screen
    cdef Py_ssize_t slot, group, first = 0, n_groups = (screen.n_slots + LANES - 1) // LANES
    cdef float hint = 0, level
    cdef int attempt
    screen.bin_bits, screen.bench.tiled_slot = bin_bits(e), -1
    screen.bench.work.large_nodes += 1
    bound_groups(e, n_groups)
    for group in range(n_groups):
        hint = max(screen.hints[group], hint)
    for slot in range(screen.n_slots):
        if screen.tops[slot] > screen.tops[first]:
            first = slot
    # The hint stands in for the bar until a split confirms it. Rules on leaves may not allow one.
    hint *= 0.99
    for attempt in range(MOST_ATTEMPTS):
        for slot in range(-1, screen.n_slots):
            level = max(screen_bar(e), hint)
            if screen.tops[first if slot < 0 else slot] >= level:
                refine(e, first if slot < 0 else slot, level)
                check_interrupt(&e.interrupt, e.sample.size)
        if screen_bar(e) >= hint:
            break
        hint = hint / 2 if attempt < MOST_ATTEMPTS - 2 else 0
    return 0

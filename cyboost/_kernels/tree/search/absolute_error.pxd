# The exact search for absolute error, whose best value is a median and so does not follow from a
# side's sums. It evaluates only the splits that bounds/median_grid.pxd cannot rule out.
#
# Rows join a side one by one, each at its place in the node's order of y, and a cursor follows the
# median. It seldom moves far. When it must, a pyramid of sums lets it take strides of 8, 64, ...
# places, so that a feature costs n log n at worst.

from libc.float cimport DBL_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from cyboost._kernels.common.arena cimport new_doubles, new_ints
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt
from cyboost._kernels.common.radix_sort cimport (
    MISSING,
    SortBuffers,
    index_of,
    key_of,
    make_item,
    new_sort_buffers,
    sort_items,
)
from cyboost._kernels.common.simd cimport (
    LANES,
    greater,
    ints,
    lane_numbers,
    load_ints,
    shift_left,
    splat_ints,
    store_ints,
)
from cyboost._kernels.tree.bounds.median_grid cimport (
    MedianGrid,
    allocate_median_grid,
    subtract_least_losses,
)
from cyboost._kernels.tree.counters cimport WorkCounters
from cyboost._kernels.tree.search.best_split cimport BestSplit, update_best
from cyboost._kernels.tree.split cimport Split
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples, leaves_are_big_enough

cdef enum:
    FAN_BITS = 3
    FAN = 1 << FAN_BITS
    MAX_LEVELS = 11  # FAN ** MAX_LEVELS exceeds any number of rows
    ROW_COST = 48  # in cells of X visited
    # So few rows are sorted by counting, for each, the keys below its own.
    POSITION_BITS = 6
    MAX_COUNTED_ROWS = 1 << POSITION_BITS
    MAX_COUNTED_RANK = (1 << 31 - POSITION_BITS) - 1


cdef struct MedianSearch:
    const NodeSamples* node
    InterruptCheck* interrupt
    WorkCounters* work
    SortBuffers by_rank
    double* weights  # a pyramid of sums over places: each level adds up FAN cells of the one below
    double* totals  # the same, of weighted_y
    MedianGrid grid
    double* bounds  # by number of rows on the left; minus infinity where no split is left to try
    int32_t* cuts  # those numbers, ascending, for the splits being evaluated
    # By cut: the left side's, and then the right side's.
    double* losses
    double* medians  # only under monotonic constraints


cdef struct MedianCursor:  # over the rows of one side
    double* weights
    double* totals
    Py_ssize_t levels[MAX_LEVELS + 1]  # where each level of the pyramid starts
    Py_ssize_t n_levels
    Py_ssize_t at
    double weight_below  # of the places before `at`
    double total_below
    double weight
    double total


cdef inline void allocate_median_search(
    MedianSearch* search,
    const NodeSamples* node,
    InterruptCheck* interrupt,
    WorkCounters* work,
    list arena,
) except *:
    cdef Py_ssize_t n = node.bag.target.n_rows, pyramid = n + n // (FAN - 1) + MAX_LEVELS
    search.node, search.interrupt, search.work = node, interrupt, work
    search.by_rank = new_sort_buffers(arena, n)
    search.weights, search.totals = new_doubles(arena, pyramid), new_doubles(arena, pyramid)
    allocate_median_grid(&search.grid, node, arena)
    search.bounds, search.cuts = new_doubles(arena, n), new_ints(arena, n)
    search.losses = new_doubles(arena, 2 * n)
    if node.rules.monotonic != NULL:
        search.medians = new_doubles(arena, 2 * n)


cdef inline void start_cursor(MedianCursor* c, MedianSearch* search, Py_ssize_t n) noexcept nogil:
    c.weights, c.totals = search.weights, search.totals
    c.levels[0], c.levels[1], c.n_levels = 0, n + 1, 1
    while n > FAN * FAN:
        n >>= FAN_BITS
        c.levels[c.n_levels + 1] = c.levels[c.n_levels] + n + 1
        c.n_levels += 1
    memset(c.weights, 0, c.levels[c.n_levels] * sizeof(double))
    memset(c.totals, 0, c.levels[c.n_levels] * sizeof(double))
    c.at = 0
    c.weight_below = c.total_below = c.weight = c.total = 0


cdef inline void insert_row(
    MedianCursor* c, Py_ssize_t place, double weight, double weighted_y
) noexcept nogil:
    cdef Py_ssize_t level
    for level in range(c.n_levels):
        c.weights[c.levels[level] + (place >> FAN_BITS * level)] += weight
        c.totals[c.levels[level] + (place >> FAN_BITS * level)] += weighted_y
    c.weight += weight
    c.total += weighted_y
    c.weight_below += weight * (place < c.at)
    c.total_below += weighted_y * (place < c.at)


cdef inline void seek_weight(MedianCursor* c, double weight) noexcept nogil:
    """Move to the place at which the cumulative weight first reaches this one."""
    cdef Py_ssize_t level = 0, cell
    while c.weight_below >= weight:
        if level + 1 < c.n_levels and (c.at >> FAN_BITS * level) % FAN == 0:
            level += 1
            continue
        c.at -= <Py_ssize_t>1 << FAN_BITS * level
        cell = c.levels[level] + (c.at >> FAN_BITS * level)
        c.weight_below -= c.weights[cell]
        c.total_below -= c.totals[cell]
    while True:
        cell = c.levels[level] + (c.at >> FAN_BITS * level)
        if c.weight_below + c.weights[cell] < weight:
            c.weight_below += c.weights[cell]
            c.total_below += c.totals[cell]
            c.at += <Py_ssize_t>1 << FAN_BITS * level
            level += level + 1 < c.n_levels and (c.at >> FAN_BITS * level) % FAN == 0
        elif level:
            level -= 1
        else:
            return


cdef inline double median_at(const MedianCursor* c, const double* sorted_y) noexcept nogil:
    """Return the median: midway between two rows, if the first completes exactly half."""
    cdef Py_ssize_t after = c.at + 1
    if 2 * (c.weight_below + c.weights[c.at]) != c.weight:
        return sorted_y[c.at]
    while c.weights[after] == 0:
        after += 1
    return sorted_y[c.at] / 2 + sorted_y[after] / 2


cdef inline int add_losses(
    MedianSearch* search, const uint64_t* items, Py_ssize_t n_cuts, Py_ssize_t output, bint is_right
) except -1 nogil:
    """Add one output's loss on one side of each cut to `search.losses`."""
    cdef const NodeSamples* node = search.node
    cdef Py_ssize_t n = node.size, k, cut, position, n_rows = 0, n_wanted
    cdef const double* sorted_y = node.sorted_y + output * node.stride
    cdef const double* weighted_y = node.weighted_y + output * node.stride
    cdef const int32_t* places = node.sorted_places + output * node.stride
    cdef double* losses = search.losses + is_right * n_cuts
    cdef double median, centre = node.centres[output] * node.y_scale
    cdef MedianCursor c
    start_cursor(&c, search, n)
    for k in range(n_cuts):
        cut = n_cuts - 1 - k if is_right else k
        n_wanted = n - search.cuts[cut] if is_right else search.cuts[cut]
        check_interrupt(search.interrupt, (n_wanted - n_rows) * ROW_COST)
        while n_rows < n_wanted:
            position = index_of(items[n - 1 - n_rows if is_right else n_rows])
            insert_row(&c, places[position], node.weights[position], weighted_y[position])
            n_rows += 1
        seek_weight(&c, c.weight / 2)
        median = sorted_y[c.at] * node.y_scale - centre
        losses[cut] += c.total - 2 * c.total_below + median * (2 * c.weight_below - c.weight)
        if node.rules.monotonic != NULL:
            search.medians[is_right * n_cuts + cut] = median_at(&c, sorted_y)
    return 0


cdef inline double bound_splits(MedianSearch* search, const uint64_t* items) noexcept nogil:
    """Bound the split between each two items of different rank, and return the highest bound."""
    cdef const NodeSamples* node = search.node
    cdef double* bounds = search.bounds
    cdef double left = 0, margin = search.grid.margin, highest = -INFINITY
    cdef Py_ssize_t n_left, output
    cdef int32_t rank
    cdef bint is_split
    for n_left in range(1, node.size):
        rank = key_of(items[n_left - 1])
        is_split = (rank != MISSING) & (rank != key_of(items[n_left]))
        bounds[n_left] = margin if is_split else -INFINITY
    if node.rules.min_samples_leaf > 1 or node.min_leaf_weight:
        for n_left in range(1, node.size):
            left += node.weights[index_of(items[n_left - 1])]
            if not leaves_are_big_enough(node, left if node.repeats else n_left, left):
                bounds[n_left] = -INFINITY
    for output in range(node.n_outputs):
        subtract_least_losses(&search.grid, items, output, bounds)
    for n_left in range(1, node.size):
        highest = max(bounds[n_left], highest)
    return highest


cdef inline int evaluate_splits(
    MedianSearch* search, const uint64_t* items, double needed, Split* candidate, BestSplit* best
) except -1 nogil:
    """Offer the splits left to try that have the bound needed."""
    cdef const NodeSamples* node = search.node
    cdef Py_ssize_t output, n_left, cut, n_cuts = 0, n_outputs = node.n_outputs
    cdef const double* losses = search.losses
    cdef double left = 0, right, proxy
    for n_left in range(1, node.size):
        search.cuts[n_cuts] = n_left
        n_cuts += search.bounds[n_left] >= max(needed, -DBL_MAX)
    if n_cuts == 0:
        return 0
    search.work.splits_evaluated += n_cuts
    memset(search.losses, 0, 2 * n_cuts * sizeof(double))
    for output in range(n_outputs):
        add_losses(search, items, n_cuts, output, False)
        add_losses(search, items, n_cuts, output, True)
    n_left = 0
    for cut in range(n_cuts):
        while n_left < search.cuts[cut]:
            left += node.weights[index_of(items[n_left])]
            n_left += 1
        right, search.bounds[n_left] = node.total.weight - left, -INFINITY
        candidate.rank = key_of(items[n_left - 1])
        candidate.left_count = left if node.repeats else n_left
        if node.rules.monotonic != NULL:
            candidate.left_value = search.medians[cut]
            candidate.right_value = search.medians[n_cuts + cut]
        proxy = -right * (losses[n_cuts + cut] / (right * n_outputs))
        proxy -= left * (losses[cut] / (left * n_outputs))
        update_best(best, node, candidate, proxy)
    return 0


cdef inline int scan_medians(
    MedianSearch* search, const uint64_t* items, Split* candidate, BestSplit* best
) except -1 nogil:
    """Evaluate the splits of highest bound, and then any other that may still win."""
    cdef double highest = bound_splits(search, items)
    if not search.node.rules.exhaustive:
        search.work.bins_bounded += search.node.size - 1
    if highest >= best.proxy:
        evaluate_splits(search, items, highest, candidate, best)
        evaluate_splits(search, items, best.proxy, candidate, best)
    return 0


cdef inline uint64_t* sort_ranks(
    const int32_t* ranks, Py_ssize_t n, const SortBuffers* buffers
) noexcept nogil:
    """Return an item of (rank, position) for each row, in order."""
    cdef int32_t keys[MAX_COUNTED_ROWS]
    cdef int32_t places[MAX_COUNTED_ROWS]
    cdef int32_t highest = 0
    cdef Py_ssize_t i, j
    cdef ints own, n_below
    for i in range(n):
        highest = max(ranks[i], highest)
    if n > MAX_COUNTED_ROWS or highest >= MAX_COUNTED_RANK:
        for i in range(n):
            buffers.items[i] = make_item(ranks[i], i)
        return sort_items(buffers.items, buffers.spare, n)
    for i in range((n + LANES - 1) // LANES):  # the column is padded to whole vectors
        own = shift_left(
            load_ints(ranks + i * LANES) & splat_ints(MAX_COUNTED_RANK), splat_ints(POSITION_BITS)
        )
        store_ints(keys + i * LANES, own | (lane_numbers() + splat_ints(i * LANES)))
    for i in range((n + LANES - 1) // LANES):
        own, n_below = load_ints(keys + i * LANES), splat_ints(0)
        for j in range(n):
            n_below -= greater(own, splat_ints(keys[j]))
        store_ints(places + i * LANES, n_below)
    for i in range(n):
        buffers.items[places[i]] = make_item(ranks[i], i)
    return buffers.items


cdef inline int search_medians(
    MedianSearch* search, const int32_t* ranks, Split* candidate, BestSplit* best
) except -1 nogil:
    """Offer every split of a column. The candidate comes with its feature and order."""
    cdef Py_ssize_t n = search.node.size, n_missing = 0
    cdef uint64_t* items = sort_ranks(ranks, n, &search.by_rank)
    cdef uint64_t* missing_first
    while n_missing < n and key_of(items[n - 1 - n_missing]) == MISSING:
        n_missing += 1
    check_interrupt(search.interrupt, n * ROW_COST)
    search.work.rows_scanned += n
    candidate.has_missing, candidate.missing_left = n_missing > 0, False
    scan_medians(search, items, candidate, best)
    if n_missing:
        missing_first = search.by_rank.items
        if missing_first == items:
            missing_first = search.by_rank.spare
        memcpy(missing_first, items + n - n_missing, n_missing * sizeof(uint64_t))
        memcpy(missing_first + n_missing, items, (n - n_missing) * sizeof(uint64_t))
        candidate.missing_left = True
        scan_medians(search, missing_first, candidate, best)
    return 0

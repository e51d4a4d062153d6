# Upper bounds for random thresholds through a dense float32 X: one split for each feature.
#
# There are no ranks. The tile holds the values themselves, as integers in the same order, and the
# pass that fills it also finds the ranges in which the thresholds are placed.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t

from cyboost._kernels.common.arena cimport new_floats, new_ints
from cyboost._kernels.common.float_order cimport ordered_ints, ordered_threshold
from cyboost._kernels.common.matrix cimport Matrix
from cyboost._kernels.common.simd cimport (
    LANES,
    bits_to_mask,
    floats,
    gather_ints,
    greater,
    greater_equal,
    ints,
    load_ints,
    max_floats,
    min_floats,
    prefetch,
    select_ints,
    splat_floats,
    splat_ints,
    store_floats,
    store_ints,
)
from cyboost._kernels.tree.bounds.int32_rows cimport Int32Rows
from cyboost._kernels.tree.bounds.one_threshold cimport bound_threshold, new_class_sums
from cyboost._kernels.tree.bounds.tile cimport (
    MIN_PREFETCHED_ROWS,
    PREFETCH_DISTANCE,
    Slots,
    Tile,
    allocate_tile,
)
from cyboost._kernels.tree.search.best_split cimport BestSplit
from cyboost._kernels.tree.search.random_thresholds cimport RandomThreshold, place_threshold
from cyboost._kernels.tree.split cimport NO_SPLIT
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    MAX_LISTED_ROWS = 8  # in larger nodes, few splits divide the rows alike


cdef struct RandomBounds:
    const Matrix* X
    const Int32Rows* rows
    const Slots* slots  # in the order drawn
    Tile tile
    ints* class_sums
    float* bounds  # by slot
    int32_t* divisions  # by slot, in a small node: a bit for each row that leaves the first row


cdef inline void allocate_random_bounds(
    RandomBounds* random,
    const Matrix* X,
    const Int32Rows* rows,
    const Slots* slots,
    Py_ssize_t n_slots,
    list arena,
) except *:
    random.X, random.rows, random.slots = X, rows, slots
    allocate_tile(&random.tile, X.n_rows, arena)
    random.class_sums = new_class_sums(arena, rows.node)
    random.bounds, random.divisions = new_floats(arena, n_slots), new_ints(arena, n_slots)


cdef inline void bound_random_group(
    RandomBounds* random, Py_ssize_t slot, RandomThreshold* thresholds
) noexcept nogil:
    """Place the thresholds, given by lane, of the group that starts at this slot; bound each."""
    cdef float lows[LANES]
    cdef float highs[LANES]
    cdef int32_t limits[LANES]
    cdef const int32_t* cells = <const int32_t*>random.X.data
    cdef const int32_t* rows = random.rows.node.rows
    cdef const int32_t* features = random.slots.features + slot
    cdef const int32_t* ahead
    cdef int32_t* ranks = random.tile.ranks
    cdef Py_ssize_t i, lane, n = random.rows.node.size, step = random.X.row_step
    cdef Py_ssize_t n_lanes = min(random.slots.size - slot, <Py_ssize_t>LANES)
    cdef floats values, low = splat_floats(INFINITY), high = -low
    cdef ints rank, missing = splat_ints(INT32_MAX)  # or, to go left, its complement
    for lane in range(n_lanes):
        missing ^= bits_to_mask(thresholds[lane].missing_left << lane)
    for i in range(n):
        if n >= MIN_PREFETCHED_ROWS:
            ahead = cells + rows[min(i + PREFETCH_DISTANCE, n - 1)] * step
            prefetch(ahead + features[0])
            prefetch(ahead + features[n_lanes - 1])
        values = <floats>gather_ints(cells + rows[i] * step, features)
        rank = select_ints(greater_equal(values, values), ordered_ints(values), missing)
        low, high = min_floats(values, low), max_floats(values, high)
        store_ints(ranks + i * LANES, rank)
    store_floats(lows, low)
    store_floats(highs, high)
    store_ints(limits, missing)
    for lane in range(n_lanes):
        place_threshold(thresholds + lane, lows[lane], highs[lane])
        limits[lane] = ordered_threshold(thresholds[lane].value)
    rank = load_ints(limits)
    store_floats(
        random.bounds + slot, bound_threshold(random.rows, &random.tile, rank, random.class_sums)
    )
    if n <= MAX_LISTED_ROWS:
        store_ints(random.divisions + slot, list_division(ranks, n, rank))


cdef inline ints list_division(const int32_t* ranks, Py_ssize_t n, ints threshold) noexcept nogil:
    """Return a bit for each row that goes another way than the first."""
    cdef ints first = greater(load_ints(ranks), threshold), bits = splat_ints(0)
    cdef Py_ssize_t i
    for i in range(1, n):
        bits += bits - (greater(load_ints(ranks + i * LANES), threshold) ^ first)
    return bits


cdef inline bint may_win(
    const RandomBounds* random, int32_t order, float needed, const BestSplit* best
) noexcept nogil:
    """Whether a split has the bound needed, and is not a later copy of the best split."""
    if not random.bounds[order] >= needed:
        return False
    cdef const NodeSamples* node = random.rows.node
    if node.size > MAX_LISTED_ROWS or node.rules.monotonic != NULL:
        return True
    if best.split.feature == NO_SPLIT or order < best.split.order:
        return True
    return random.divisions[order] != random.divisions[best.split.order]

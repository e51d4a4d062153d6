# Random cuts, for extremely randomised trees. A cut turns a feature into keys of 0 (left) and
# 1 (right), and the screen and the exact search take it from there. Nothing is sorted.

from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int32_t, uint64_t

from cyboost._kernels.common.float_order cimport ordered_ints, ordered_threshold
from cyboost._kernels.common.matrix cimport dense_cell, stored
from cyboost._kernels.common.node cimport goes_left
from cyboost._kernels.common.radix_sort cimport index_of, key_of, make_item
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
from cyboost._kernels.gain.bin_bounds cimport Limits, spread_limits
from cyboost._kernels.random.feature_sampler cimport LARGEST_DRAW, next_random
from cyboost._kernels.tree.bounds.int32_rows cimport FEWEST_PREFETCHED, LOOK_AHEAD, bound_cut
from cyboost._kernels.tree.engine cimport Cut, Engine, Split

cdef enum:
    MOST_LISTED = 8  # rows; in larger nodes, few cuts part them alike


cdef struct Range:
    double low
    double high
    bint has_missing


cdef inline void load_values(Engine* e, int32_t feature, Py_ssize_t n) noexcept nogil:
    """Gather n values: the node's, or if X is sparse those of the items just found."""
    cdef double* values = e.search.values
    cdef Py_ssize_t i
    if e.data.X.starts == NULL:
        for i in range(n):
            values[i] = dense_cell(&e.data.X, e.sample.rows[i], feature)
    else:
        for i in range(n):
            values[i] = stored(&e.data.X, e.data.X.starts[feature] + key_of(e.search.items[i]))


cdef inline Range find_range(const Engine* e, Py_ssize_t n) noexcept nogil:
    """Of the n loaded values, and the zeros of the node's other rows."""
    cdef const double* values = e.search.values
    cdef Range found = Range(0, 0, False)
    cdef Py_ssize_t i
    if n == e.sample.size:
        found.low, found.high = INFINITY, -INFINITY
    for i in range(n):
        found.low, found.high = min(found.low, values[i]), max(found.high, values[i])
        found.has_missing |= values[i] != values[i]
    return found


cdef inline bint draw_cut(Engine* e, int32_t feature, Py_ssize_t n, Cut* cut) noexcept nogil:
    """Make the random choices for a feature, if it varies. `place_cut` completes them."""
    cdef Py_ssize_t i
    cdef double first
    cdef Range found
    if e.data.X.starts == NULL and not e.data.incomplete[feature]:
        first, cut.has_missing = dense_cell(&e.data.X, e.sample.rows[0], feature), False
        for i in range(1, n):
            if dense_cell(&e.data.X, e.sample.rows[i], feature) != first:
                break
        else:
            return False
    else:
        load_values(e, feature, n)
        found = find_range(e, n)
        cut.has_missing = found.has_missing
        if found.low > found.high or (found.low == found.high and not found.has_missing):
            return False
    cut.number = next_random(&e.draw)
    cut.missing_left = cut.has_missing and next_random(&e.draw) % 2
    return True


cdef inline void place_cut(Cut* cut, double low, double high) noexcept nogil:
    cut.threshold = (high - low) * cut.number / <double>LARGEST_DRAW + low
    if cut.threshold == INFINITY:  # the range overflowed
        cut.threshold = low / 2 + high / 2
    if not cut.threshold < high:
        cut.threshold = low


cdef inline int32_t side_key(double value, const Cut* cut) noexcept nogil:
    return not goes_left(value, cut.threshold, cut.missing_left)


cdef inline void apply_cut(Engine* e, Py_ssize_t n, Cut cut) noexcept nogil:
    """Key the loaded values: in `search.column`, or if X is sparse in their items."""
    cdef const double* values = e.search.values
    cdef int32_t* column = e.search.column
    cdef uint64_t* items = e.search.items
    cdef Py_ssize_t i
    if e.data.X.starts == NULL:
        for i in range(n):
            column[i] = side_key(values[i], &cut)
    else:
        for i in range(n):
            items[i] = make_item(side_key(values[i], &cut), index_of(items[i]))


cdef inline void bound_cuts(Engine* e, Py_ssize_t slot) noexcept nogil:
    """Place the cuts of a group of features of a float32 X, and put a ceiling on each."""
    cdef float lows[LANES]
    cdef float highs[LANES]
    cdef int32_t keys[LANES]
    cdef const int32_t* cells = <const int32_t*>e.data.X.data
    cdef const int32_t* rows = e.sample.rows
    cdef const int32_t* features = e.screen.features + slot
    cdef int32_t* tile = e.screen.bench.tile
    cdef Py_ssize_t i, lane, n = e.sample.size, step = e.data.X.row_step
    cdef Py_ssize_t n_lanes = min(e.screen.n_slots - slot, <Py_ssize_t>LANES)
    cdef floats values, low = splat_floats(INFINITY), high = -low
    cdef Limits limits = spread_limits(&e.screen.rounding)
    cdef Cut* cuts = e.search.cuts + slot
    cdef ints bits, missing = splat_ints(INT32_MAX)
    for lane in range(n_lanes):
        missing ^= bits_to_mask(cuts[lane].missing_left << lane)
    for i in range(n):
        if n >= FEWEST_PREFETCHED:
            prefetch(cells + rows[min(i + LOOK_AHEAD, n - 1)] * step + features[0])
            prefetch(cells + rows[min(i + LOOK_AHEAD, n - 1)] * step + features[n_lanes - 1])
        bits = gather_ints(cells + rows[i] * step, features)
        values = <floats>bits
        bits = select_ints(greater_equal(values, values), ordered_ints(values), missing)
        low, high = min_floats(values, low), max_floats(values, high)
        store_ints(tile + i * LANES, bits)
    store_floats(lows, low)
    store_floats(highs, high)
    store_ints(keys, missing)
    for lane in range(n_lanes):
        place_cut(cuts + lane, lows[lane], highs[lane])
        keys[lane] = ordered_threshold(cuts[lane].threshold)
    bits = load_ints(keys)
    store_floats(e.screen.tops + slot, bound_cut(e, &limits, bits))
    if n <= MOST_LISTED:
        store_ints(e.screen.members + slot, list_members(tile, n, bits))


cdef inline ints list_members(const int32_t* tile, Py_ssize_t n, ints cut) noexcept nogil:
    """A bit for each row that goes another way than the first."""
    cdef ints first = greater(load_ints(tile), cut), members = splat_ints(0)
    cdef Py_ssize_t i
    for i in range(1, n):
        members += members - (greater(load_ints(tile + i * LANES), cut) ^ first)
    return members


cdef inline bint repeats_best(const Engine* e, int32_t visit) noexcept nogil:
    """Whether a cut comes after the best one, and parts the rows alike."""
    cdef const Split* best = &e.search.best
    if e.sample.size > MOST_LISTED or best.feature < 0 or e.rules.monotonic != NULL:
        return False
    return visit > best.visit and e.screen.members[visit] == e.screen.members[best.visit]

# What the screens share. A screen puts a ceiling on the gain of many candidates at once, so
# that only a few reach the exact search. It may be as rough as it likes, but never too low.

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.stdint cimport int32_t

from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    abs_ints,
    bits_to_mask,
    doubles,
    floats,
    greater,
    int_lane,
    ints,
    lanes_below,
    load_doubles,
    load_ints,
    mask_to_bits,
    max_ints,
    min_ints,
    min_unsigned,
    prefetch,
    reduce_max_ints,
    reduce_min_unsigned,
    reduce_sum_ints,
    select_ints,
    splat_doubles,
    splat_floats,
    splat_ints,
    sqrt_floats,
    store_ints,
    to_floats,
    to_ints,
)
from cyboost._kernels.data.packed_ranks cimport (
    Field,
    Fields,
    field_of,
    find_fields,
    read_field,
    read_fields,
)
from cyboost._kernels.gain.bin_bounds cimport Limits, ceiling
from cyboost._kernels.gain.criterion cimport first_channel
from cyboost._kernels.tree.engine cimport Engine, Sample, Screen

cdef enum:
    WEIGHT_UNITS = 1 << 30
    # Rows of a large node are far apart in memory, and are fetched ahead if they are not long.
    FEWEST_PREFETCHED = 256
    MOST_PREFETCHED_LINES = 6
    CACHED_WORDS = 1 << 20
    LOOK_AHEAD = 24
    WORDS_PER_LINE = 16


cdef struct Extent:  # of a group's keys in a node
    ints lowest
    ints highest
    ints signs  # negative where a value is missing


cdef inline float screen_bar(const Engine* e) noexcept nogil:
    """The search's bar in the screen's units, less a margin for float32. Never negative."""
    return max(e.search.bar * e.screen.gain_unit * (1 - 1e-4), 0)


cdef inline void assign_slots(Engine* e) noexcept nogil:
    """Lay the drawn features out in groups: where they are, if nearly all were drawn."""
    cdef Screen* screen = &e.screen
    cdef Py_ssize_t n_features = e.data.X.n_features, n_drawn = e.draw.n_varying, slot
    cdef int32_t* features = screen.features
    cdef int32_t* visits = screen.visits
    cdef const int32_t* drawn = screen.drawn
    screen.in_place = n_drawn >= n_features - n_features // 8 and not e.rules.random_cuts
    screen.n_slots = n_features if screen.in_place else n_drawn
    store_ints(visits + screen.n_slots, splat_ints(-1))
    if screen.in_place:
        if n_drawn < n_features:
            for slot in range(n_features):
                visits[slot] = -1
        for slot in range(n_drawn):
            visits[drawn[slot]] = slot
    else:
        store_ints(features + n_drawn, splat_ints(drawn[0]))
        for slot in range(n_drawn):
            features[slot], visits[slot] = drawn[slot], slot


cdef inline Extent unpack_rows(Engine* e, Fields fields, bint near, int n_lines) noexcept nogil:
    cdef const int32_t* rows = e.sample.rows
    cdef const int32_t* packed = e.data.keys.packed + fields.first_word
    cdef int32_t* tile = e.screen.bench.tile
    cdef Py_ssize_t i, line, n = e.sample.size, step = e.data.keys.row_size
    cdef Extent extent
    cdef ints keys, lowest = splat_ints(-1), highest = lowest, signs = splat_ints(0)
    fields.near = near
    for i in range(n):
        for line in range(n_lines):
            prefetch(packed + rows[min(i + LOOK_AHEAD, n - 1)] * step + line * WORDS_PER_LINE)
        keys = read_fields(&fields, packed + rows[i] * step)
        store_ints(tile + i * LANES, keys)
        lowest, highest = min_unsigned(lowest, keys), max_ints(highest, keys)
        signs |= keys
    extent.lowest, extent.highest, extent.signs = lowest, highest, signs
    return extent


cdef inline Extent load_tile(Engine* e, int32_t slot) noexcept nogil:
    """Unpack the keys of the group that starts at this slot. Each case gets a loop of its own."""
    cdef const int32_t* features = &slot if e.screen.in_place else e.screen.features + slot
    cdef Fields fields = find_fields(&e.data.keys, features, e.screen.in_place)
    cdef bint is_small = e.sample.size < FEWEST_PREFETCHED
    cdef int n_lines
    e.screen.bench.tiled_slot, e.screen.bench.row_step = slot, LANES
    if fields.near and (is_small or e.data.X.n_rows * e.data.keys.row_size < CACHED_WORDS):
        return unpack_rows(e, fields, True, 0)
    if fields.near:
        return unpack_rows(e, fields, True, 1)
    n_lines = 2 + reduce_max_ints(fields.places) // (4 * WORDS_PER_LINE)
    if is_small or n_lines > MOST_PREFETCHED_LINES:
        return unpack_rows(e, fields, False, 0)
    return unpack_rows(e, fields, False, n_lines)


cdef inline Extent load_columns(Engine* e, Py_ssize_t slot, Py_ssize_t n_lanes) noexcept nogil:
    """The same for a group of few features, which would leave most lanes idle: column by column."""
    cdef const int32_t* rows = e.sample.rows
    cdef Py_ssize_t lane, i, n = e.sample.size
    cdef int32_t* column
    cdef ints keys, first, lowest, highest, signs, own
    cdef Field field
    cdef Extent extent
    extent.lowest = extent.highest = extent.signs = splat_ints(0)
    e.screen.bench.tiled_slot, e.screen.bench.row_step = slot, 1
    for lane in range(n_lanes):
        i = slot + lane
        field = field_of(&e.data.keys, i if e.screen.in_place else e.screen.features[i])
        column, i = e.screen.bench.tile + lane * e.sample.stride, 0
        lowest = highest = signs = first = splat_ints(int_lane(read_field(&field, rows), 0))
        while i < n:
            keys = select_ints(lanes_below(n - i), read_field(&field, rows + i), first)
            store_ints(column + i, keys)
            lowest, highest = min_unsigned(lowest, keys), max_ints(highest, keys)
            signs |= keys
            i += LANES
        own = bits_to_mask(1 << lane)
        extent.lowest |= own & splat_ints(reduce_min_unsigned(lowest))
        extent.highest |= own & splat_ints(reduce_max_ints(highest))
        extent.signs |= own & splat_ints(-<int32_t>(mask_to_bits(signs) != 0))
    return extent


cdef inline void start_screen(Engine* e) noexcept nogil:
    """Round the node's rows to integers, and bound what the rounding can hide."""
    cdef const Sample* s = &e.sample
    cdef Screen* screen = &e.screen
    cdef Py_ssize_t i = 0, n = s.size
    cdef const double* weights = s.weights
    cdef int32_t* units = screen.weights
    cdef double scale = WEIGHT_UNITS / s.total.weight, least
    cdef doubles scales = splat_doubles(scale), low, high
    cdef ints some, total = splat_ints(0), lightest = splat_ints(-1)
    while i < n:
        low, high = load_doubles(weights + i), load_doubles(weights + i + DOUBLE_LANES)
        some = to_ints(low * scales, high * scales)
        store_ints(units + i, some)
        total += some
        lightest = min_unsigned(lightest, some | ~lanes_below(n - i))
        i += LANES
    least = scale if e.bag.repeats else reduce_min_unsigned(lightest)
    screen.rounding.unit_sum, screen.rounding.total = reduce_sum_ints(total), WEIGHT_UNITS
    screen.rounding.min_weight = max(e.rules.min_samples_leaf * least, s.min_leaf_weight * scale)
    screen.has_pulls = s.single or e.data.labels == NULL
    if screen.has_pulls:
        round_pulls(e, scale)
    else:
        bound_classes(e)
    assign_slots(e)


cdef inline void round_pulls(Engine* e, double weight_scale) noexcept nogil:
    cdef const Sample* s = &e.sample
    cdef Screen* screen = &e.screen
    cdef Py_ssize_t output, i, n = s.size, n_outputs = e.data.n_outputs
    cdef Py_ssize_t skipped = s.channels.size - n_outputs  # of two classes, the first
    cdef const double* weights = s.weights
    cdef const double* amounts
    cdef int32_t* pulls
    cdef doubles means, scales, low, high
    cdef double weight = s.total.weight, spread = s.squares, emphasis = 0, steepest = 0, mean, scale
    for output in range(skipped, s.channels.size):
        mean = s.means[output]
        spread -= s.total.sums[output] * mean
        emphasis = max(s.coefficients[output] + skipped * s.coefficients[0], emphasis)
        steepest = max(max(s.highest - mean, mean - s.lowest), steepest)
    # By Cauchy-Schwarz, the sizes of the pulls sum to at most sqrt(weight * spread).
    spread = max(max(spread, 0) + 8 * DBL_EPSILON * s.squares, 1e-60 * weight)
    scale = WEIGHT_UNITS / sqrt(weight * spread)
    for output in range(n_outputs):
        amounts, pulls = s.amounts + output * s.stride, screen.pulls + output * s.stride
        means, scales, i = splat_doubles(s.means[skipped + output]), splat_doubles(scale), 0
        while i < n:
            low = load_doubles(amounts + i) - load_doubles(weights + i) * means
            high = load_doubles(amounts + i + DOUBLE_LANES)
            high -= load_doubles(weights + i + DOUBLE_LANES) * means
            store_ints(pulls + i, to_ints(low * scales, high * scales))
            i += LANES
    screen.rounding.error = n + 16
    screen.rounding.weight_per_residual = weight_scale / (scale * steepest)
    screen.gain_unit = 1 / (emphasis * spread)


cdef inline void bound_classes(Engine* e) noexcept nogil:
    """With three classes or more, the excess is the length of a vector with one entry a class."""
    cdef const Sample* s = &e.sample
    cdef double total = 0, centre = 0, steepest = 0
    cdef Py_ssize_t k
    for k in range(s.channels.size):
        e.screen.shares[k], e.screen.coefficients[k] = s.means[k], s.coefficients[k]
        total += s.coefficients[k]
        centre += s.coefficients[k] * s.means[k] * s.means[k]
        steepest = max(s.coefficients[k] * (1 - 2 * s.means[k]), steepest)
    e.screen.rounding.error = (2 * s.size + 512) * sqrt(total)  # 512 covers float32 at this size
    e.screen.rounding.weight_per_residual = 1 / sqrt(centre + steepest)
    e.screen.gain_unit = 1 / s.total.weight


cdef inline const int32_t* lone_pulls(const Engine* e) noexcept nogil:
    """For loops that sum pulls and then ask if they matter. Stale ones could overflow."""
    return e.screen.pulls if e.sample.single else e.screen.weights


cdef inline floats bound_cut(const Engine* e, const Limits* limits, ints cut) noexcept nogil:
    """A ceiling on the gain of one cut through the tile."""
    cdef const int32_t* tile = e.screen.bench.tile
    cdef const int32_t* weights = e.screen.weights
    cdef const int32_t* pulls = lone_pulls(e)
    cdef ints above, right = splat_ints(0), pull = right
    cdef Py_ssize_t i
    for i in range(e.sample.size):
        above = greater(load_ints(tile + i * LANES), cut)
        right += above & splat_ints(weights[i])
        pull += above & splat_ints(pulls[i])
    cdef floats lighter = to_floats(min_ints(right, splat_ints(e.screen.rounding.unit_sum) - right))
    if e.sample.single:
        return ceiling(limits, to_floats(abs_ints(pull)), lighter)
    return gain_beyond(e, limits, cut, lighter)


cdef inline floats gain_beyond(
    const Engine* e, const Limits* limits, ints cut, floats lighter
) noexcept nogil:
    """The same for many classes or outputs, given the weight on the cut's lighter side."""
    cdef floats gain = splat_floats(0)
    cdef Py_ssize_t output
    for output in range(e.data.n_outputs):
        if e.screen.has_pulls:
            gain += ceiling(limits, pull_beyond(e, cut, output), lighter)
        else:
            gain += ceiling(limits, class_excess_beyond(e, cut, output), lighter)
    return gain


cdef inline floats pull_beyond(const Engine* e, ints cut, Py_ssize_t output) noexcept nogil:
    cdef const int32_t* pulls = e.screen.pulls + output * e.sample.stride
    cdef ints pull = splat_ints(0)
    cdef Py_ssize_t i
    for i in range(e.sample.size):
        pull += greater(load_ints(e.screen.bench.tile + i * LANES), cut) & splat_ints(pulls[i])
    return to_floats(abs_ints(pull))


cdef inline floats class_excess_beyond(const Engine* e, ints cut, Py_ssize_t output) noexcept nogil:
    cdef const Sample* s = &e.sample
    cdef const int32_t* classes = s.classes + output * s.stride
    cdef const int32_t* tile = e.screen.bench.tile
    cdef const int32_t* weights = e.screen.weights
    cdef ints* rights = <ints*>e.screen.bench.class_sums
    cdef Py_ssize_t i, k, first = first_channel(&s.channels, output), end = s.channels.ends[output]
    cdef ints right = splat_ints(0), weight
    cdef floats excess, length = splat_floats(0)
    for i in range(s.size):
        weight = greater(load_ints(tile + i * LANES), cut) & splat_ints(weights[i])
        rights[classes[i]] += weight
        right += weight
    for k in range(first, end):
        excess = to_floats(rights[k]) - to_floats(right) * splat_floats(s.means[k])
        length += splat_floats(s.coefficients[k]) * excess * excess
        rights[k] = splat_ints(0)
    return sqrt_floats(length)

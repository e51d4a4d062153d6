# A score for each random threshold through packed values, which tells which are worth evaluating.
#
# One pass unpacks a group of features and finds the ranges in which their thresholds lie. Another
# sums the left sides, exactly. For squared error and one output of Gini the score is then the proxy
# itself, to the bit, so only the winner is evaluated. Otherwise it is the bound on the gain.

from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint64_t

from cyboost._kernels.common.arena cimport new_doubles, new_floats, new_ints
from cyboost._kernels.common.float_order cimport float32_threshold
from cyboost._kernels.common.radix_sort cimport index_of, make_item
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    doubles,
    floats,
    gather_ints,
    greater,
    greater_equal,
    greater_equal_doubles,
    high_doubles,
    ints,
    keep_high,
    keep_low,
    load_as_doubles,
    load_doubles,
    load_floats,
    load_ints,
    low_doubles,
    mask_to_bits,
    max_floats,
    max_ints,
    min_floats,
    prefetch,
    reduce_max_ints,
    select_floats,
    select_ints,
    splat_doubles,
    splat_floats,
    splat_ints,
    store_doubles,
    store_floats,
    store_ints,
)
from cyboost._kernels.data.packed_ranks cimport Fields, find_fields, read_fields
from cyboost._kernels.data.packed_values cimport to_values
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix
from cyboost._kernels.gain.criterion cimport GINI, SQUARED_ERROR
from cyboost._kernels.random.feature_sampler cimport LARGEST_DRAW
from cyboost._kernels.tree.bounds.int32_rows cimport MAX_BOUNDED_CHANNELS
from cyboost._kernels.tree.bounds.tile cimport (
    CACHED_WORDS,
    MIN_PREFETCHED_ROWS,
    NO_SLOT,
    PREFETCH_DISTANCE,
    Slots,
)
from cyboost._kernels.tree.search.best_split cimport BestSplit
from cyboost._kernels.tree.search.random_thresholds cimport RandomThresholds
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples, Side


cdef struct RandomScores:
    const RankedMatrix* X
    const NodeSamples* node
    const Slots* slots
    const RandomThresholds* thresholds
    bint are_proxies
    float* tile  # [position][lane], and then a row of NaN
    int32_t* class_counts  # [channel][bank][lane], of one group; all zero between uses
    # By slot:
    double* values  # of the thresholds
    double* scores  # minus infinity if the leaves would be too small
    double* counts  # of the left side
    double* weights
    double* sums  # [slot // DOUBLE_LANES][channel][slot % DOUBLE_LANES]


cdef struct LeftSides:  # of DOUBLE_LANES thresholds
    doubles count
    doubles weight


cdef inline void allocate_random_scores(
    RandomScores* random,
    const RankedMatrix* X,
    const NodeSamples* node,
    const Slots* slots,
    const RandomThresholds* thresholds,
    Py_ssize_t n_slots,
    list arena,
) except *:
    random.X, random.node, random.slots, random.thresholds = X, node, slots, thresholds
    random.are_proxies = node.rules.criterion == SQUARED_ERROR or (
        node.rules.criterion == GINI and node.n_outputs == 1
    )
    random.tile = new_floats(arena, node.stride * LANES)
    random.values, random.scores = new_doubles(arena, n_slots), new_doubles(arena, n_slots)
    random.counts, random.weights = new_doubles(arena, n_slots), new_doubles(arena, n_slots)
    cdef Py_ssize_t n_channels = min(node.max_channels, <Py_ssize_t>MAX_BOUNDED_CHANNELS)
    random.class_counts = new_ints(arena, 2 * n_channels * LANES)
    random.sums = new_doubles(arena, (n_slots + 2 * DOUBLE_LANES) * n_channels)


cdef inline void score_group(RandomScores* random, int32_t slot) noexcept nogil:
    """Score the thresholds of the group that starts at this slot."""
    cdef const Slots* slots = random.slots
    cdef float lows[LANES]
    cdef float highs[LANES]
    cdef int32_t orders[LANES]
    cdef const int32_t* features = &slot if slots.in_place else slots.features + slot
    cdef Fields fields = find_fields(&random.X.packed, features, slots.in_place)
    cdef Py_ssize_t lane = 0
    cdef doubles low, high, threshold, score
    cdef const NodeSamples* node = random.node
    cdef bint is_unweighted = node.bag.unit_weights and node.max_channels == 1
    cdef Py_ssize_t n_words = random.X.values.n_rows * random.X.packed.row_size
    cdef ints is_drawn, drawn = load_ints(slots.orders + slot)
    if node.size >= MIN_PREFETCHED_ROWS and n_words >= CACHED_WORDS:
        unpack_values(random, fields, fields.in_one_vector, True, lows, highs)
    elif fields.in_one_vector:  # each call compiles to a loop of its own
        unpack_values(random, fields, True, False, lows, highs)
    else:
        unpack_values(random, fields, False, False, lows, highs)
    store_ints(orders, max_ints(drawn, splat_ints(0)))  # idle lanes borrow the first threshold
    if random.X.any_missing:
        send_missing_left(random, orders)
    cdef ints draws = gather_ints(random.thresholds.draws, orders)
    while lane < LANES:
        # As `place_threshold` does. The range of floats cannot overflow a double.
        low, high = load_as_doubles(lows + lane), load_as_doubles(highs + lane)
        threshold = (high - low) * half_of(draws, lane) / splat_doubles(LARGEST_DRAW) + low
        threshold = select_doubles(greater_equal_doubles(threshold, high), low, threshold)
        store_doubles(random.values + slot + lane, threshold)
        lane += DOUBLE_LANES
    if node.is_counted:
        count_left_sides(random, slot)
    elif is_unweighted:
        sum_unweighted_sides(random, slot)
    lane = 0
    while lane < min(slots.size - slot, <Py_ssize_t>LANES):
        if not (node.is_counted or is_unweighted):
            sum_left_sides(random, slot + lane)
        score = score_sides(random, slot + lane)
        is_drawn = greater_equal_doubles(half_of(drawn, lane), splat_doubles(0))
        store_doubles(
            random.scores + slot + lane, select_doubles(is_drawn, score, splat_doubles(-INFINITY))
        )
        lane += DOUBLE_LANES


cdef inline void unpack_values(
    RandomScores* random, Fields fields, bint in_one_vector, bint is_far, float* lows, float* highs
) noexcept nogil:
    """Fill the tile, and find its range in each lane."""
    cdef const int32_t* words = random.X.packed.words + fields.first_word
    cdef const int32_t* rows = random.node.rows
    cdef const int32_t* ahead
    cdef float* tile = random.tile
    cdef Py_ssize_t i, n = random.node.size, step = random.X.packed.row_size
    cdef Py_ssize_t last_word = LANES - 1 if in_one_vector else reduce_max_ints(fields.offsets) // 4
    cdef floats values, low = splat_floats(INFINITY), high = -low
    fields.in_one_vector = in_one_vector
    for i in range(n):
        if is_far:
            ahead = words + rows[i + PREFETCH_DISTANCE] * step
            prefetch(ahead)
            prefetch(ahead + last_word)
        values = to_values(read_fields(&fields, words + rows[i] * step), fields.biases)
        low, high = min_floats(values, low), max_floats(values, high)
        store_floats(tile + i * LANES, values)
    store_floats(tile + n * LANES, splat_floats(NAN))
    store_floats(lows, low)
    store_floats(highs, high)


cdef inline void send_missing_left(RandomScores* random, const int32_t* orders) noexcept nogil:
    """NaN goes right of any threshold. In the lanes where it should not, make it minus infinity."""
    cdef ints lanes = greater(gather_ints(random.thresholds.missing_left, orders), splat_ints(0))
    cdef floats values, missing = select_floats(lanes, splat_floats(-INFINITY), splat_floats(NAN))
    cdef Py_ssize_t i
    for i in range(random.node.size if mask_to_bits(lanes) else 0):
        values = load_floats(random.tile + i * LANES)
        store_floats(
            random.tile + i * LANES, select_floats(greater_equal(values, values), values, missing)
        )


cdef inline doubles half_of(ints vector, Py_ssize_t first_lane) noexcept nogil:
    return high_doubles(vector) if first_lane else low_doubles(vector)


cdef inline doubles select_doubles(ints mask, doubles yes, doubles no) noexcept nogil:
    return <doubles>select_ints(mask, <ints>yes, <ints>no)


cdef inline doubles if_left(doubles threshold, const float* values, double term) noexcept nogil:
    """Return the term in the lanes where a row of the tile goes left, and zero in the others."""
    cdef ints is_left = greater_equal_doubles(threshold, load_as_doubles(values))
    return <doubles>(is_left & <ints>splat_doubles(term))


cdef inline floats float_limits(const RandomScores* random, size_t slot) noexcept nogil:
    """Return a group's thresholds as floats that divide the rows alike."""
    cdef float limits[LANES]
    cdef Py_ssize_t lane
    for lane in range(LANES):
        limits[lane] = float32_threshold(random.values[slot + lane])
    return load_floats(limits)


cdef inline void store_counts(double* target, Py_ssize_t step, ints counts) noexcept nogil:
    store_doubles(target, low_doubles(counts))
    store_doubles(target + step * DOUBLE_LANES, high_doubles(counts))


cdef inline void count_left_sides(RandomScores* random, size_t slot) noexcept nogil:
    """Sum a whole group's left sides in a counted node."""
    cdef const NodeSamples* node = random.node
    cdef const int32_t* counts = node.counts
    cdef const int32_t* second_counts = node.second_counts
    cdef const int32_t* channels = node.row_channels
    cdef const float* tile = random.tile
    cdef Py_ssize_t i, k, n = node.size, n_channels = node.channels.size
    cdef double* sums = random.sums + slot * n_channels
    cdef ints* by_class = <ints*>random.class_counts
    cdef floats limits = float_limits(random, slot)
    cdef ints is_left, own, n_rows = splat_ints(0), weight = n_rows, second = n_rows
    if node.one_sum:
        for i in range(n):
            is_left = greater_equal(limits, load_floats(tile + i * LANES))
            n_rows -= is_left
            weight += is_left & splat_ints(counts[i])
            second += is_left & splat_ints(second_counts[i])
        store_counts(sums, 2, weight - second)
        store_counts(sums + DOUBLE_LANES, 2, second)
    else:  # even and odd rows are summed apart, so that neither waits for the other
        for i in range(n):
            is_left = greater_equal(limits, load_floats(tile + i * LANES))
            n_rows -= is_left
            by_class[2 * channels[i] + (i & 1)] += is_left & splat_ints(counts[i])
        for k in range(n_channels):
            own = by_class[2 * k] + by_class[2 * k + 1]
            by_class[2 * k] = by_class[2 * k + 1] = splat_ints(0)
            weight += own
            store_counts(sums + k * DOUBLE_LANES, n_channels, own)
    store_counts(random.weights + slot, 1, weight)
    store_counts(random.counts + slot, 1, weight if node.repeats else n_rows)


cdef inline void sum_unweighted_sides(RandomScores* random, size_t slot) noexcept nogil:
    """The same in a regression of one output, whose rows all weigh 1."""
    cdef const double* weighted_y = random.node.weighted_y
    cdef const float* tile = random.tile
    cdef floats limits = float_limits(random, slot)
    cdef ints is_left, n_rows = splat_ints(0)
    cdef doubles low = splat_doubles(0), high = low
    cdef Py_ssize_t i
    for i in range(random.node.size):
        is_left = greater_equal(limits, load_floats(tile + i * LANES))
        n_rows -= is_left
        low += keep_low(splat_doubles(weighted_y[i]), is_left)
        high += keep_high(splat_doubles(weighted_y[i]), is_left)
    store_doubles(random.sums + slot, low)
    store_doubles(random.sums + slot + DOUBLE_LANES, high)
    store_counts(random.weights + slot, 1, n_rows)
    store_counts(random.counts + slot, 1, n_rows)


cdef inline void sum_left_sides(RandomScores* random, size_t slot) noexcept nogil:
    """Sum half a group in any other node. Even and odd rows are summed apart here too."""
    cdef doubles threshold = load_doubles(random.values + slot)
    cdef const NodeSamples* node = random.node
    cdef const double* weights = node.weights
    cdef const double* weighted_y
    cdef const int32_t* channels
    cdef const float* tile = random.tile + slot % LANES
    cdef Py_ssize_t output, i, k, n = node.size, n_channels = node.channels.size
    cdef doubles* sums = <doubles*>(random.sums + slot * n_channels)
    cdef doubles zero = splat_doubles(0), even, odd, even_weight, odd_weight
    cdef LeftSides left = LeftSides(zero, zero)
    if node.one_sum or not node.is_classification:
        for output in range(node.n_outputs):
            weighted_y = node.weighted_y + output * node.stride
            even = odd = even_weight = odd_weight = zero
            for i in range(0, n, 2):
                even += if_left(threshold, tile + i * LANES, weighted_y[i])
                even_weight += if_left(threshold, tile + i * LANES, weights[i])
                odd += if_left(threshold, tile + (i + 1) * LANES, weighted_y[i + 1])
                odd_weight += if_left(threshold, tile + (i + 1) * LANES, weights[i + 1])
            sums[n_channels - node.n_outputs + output] = even + odd
            left.weight = even_weight + odd_weight
        if node.is_classification:
            sums[0] = left.weight - sums[1]
    else:  # the odd rows borrow the room of the next slots
        for k in range(n_channels):
            sums[k] = sums[n_channels + k] = zero
        for output in range(node.n_outputs):
            channels = node.row_channels + output * node.stride
            for i in range(n):
                k = channels[i] + (n_channels & -(i & 1))
                sums[k] += if_left(threshold, tile + i * LANES, weights[i])
        for k in range(n_channels):
            sums[k] += sums[n_channels + k]
        for k in range(node.channels.ends[0]):
            left.weight += sums[k]
    if node.repeats or (node.bag.integer_weights and node.total.weight == n):
        left.count = left.weight
    else:
        for i in range(n):
            left.count += if_left(threshold, tile + i * LANES, 1)
    store_doubles(random.counts + slot, left.count)
    store_doubles(random.weights + slot, left.weight)


cdef inline doubles score_sides(const RandomScores* random, size_t slot) noexcept nogil:
    """The proxies are those of `side_proxy`, operation for operation."""
    cdef const NodeSamples* node = random.node
    cdef const doubles* sums = <const doubles*>(random.sums + slot * node.channels.size)
    cdef LeftSides left = LeftSides(
        load_doubles(random.counts + slot), load_doubles(random.weights + slot)
    )
    cdef doubles weight = splat_doubles(node.total.weight), right = weight - left.weight
    cdef doubles zero = splat_doubles(0), one = splat_doubles(1), rest, score
    cdef doubles left_squares = zero, right_squares = zero
    cdef Py_ssize_t k
    for k in range(node.channels.size):
        if random.are_proxies:
            rest = splat_doubles(node.total.sums[k]) - sums[k]
            left_squares += sums[k] * sums[k]
            right_squares += rest * rest
        else:
            rest = sums[k] - left.weight * splat_doubles(node.means[k])
            left_squares += splat_doubles(node.coefficients[k]) * rest * rest
    if not random.are_proxies:
        score = left_squares * weight / (left.weight * right)
    elif node.is_classification:
        score = -left.weight * (one - left_squares / (left.weight * left.weight))
        score -= right * (one - right_squares / (right * right))
    else:
        score = left_squares / left.weight + right_squares / right
    cdef doubles min_count = splat_doubles(node.rules.min_samples_leaf)
    cdef doubles min_weight = splat_doubles(node.min_leaf_weight)
    cdef ints big_enough = (
        greater_equal_doubles(left.count, min_count)
        & greater_equal_doubles(splat_doubles(node.total.count) - left.count, min_count)
        & greater_equal_doubles(left.weight, min_weight)
        & greater_equal_doubles(right, min_weight)
    )
    return select_doubles(big_enough, score, splat_doubles(-INFINITY))


cdef inline int32_t take_top_score(RandomScores* random, const BestSplit* best) noexcept nogil:
    """Return the slot of highest score that was drawn first, or NO_SLOT if it cannot win."""
    cdef const int32_t* orders = random.slots.orders
    cdef double* scores = random.scores
    cdef double top = -INFINITY
    cdef Py_ssize_t slot, n_slots = random.slots.size
    cdef uint64_t first = -1
    for slot in range(n_slots):
        top = max(scores[slot], top)
    if top == -INFINITY or top < (best.proxy if random.are_proxies else best.min_gain):
        return NO_SLOT
    for slot in range(n_slots):
        first = min(make_item(orders[slot], slot) | -<uint64_t>(scores[slot] != top), first)
    scores[index_of(first)] = -INFINITY
    return index_of(first)


cdef inline const float* values_in_tile(const RandomScores* random, size_t slot) noexcept nogil:
    """Return a slot's values, LANES apart, if it is in the last group. Otherwise return NULL."""
    cdef size_t last = random.slots.size - 1
    return random.tile + slot % LANES if slot // LANES == last // LANES else NULL


cdef inline void read_left_side(const RandomScores* random, size_t slot, Side* left) noexcept nogil:
    cdef Py_ssize_t k, n_channels = random.node.channels.size, lane = slot % DOUBLE_LANES
    cdef const double* sums = random.sums + (slot - lane) * n_channels + lane
    left.count, left.weight = random.counts[slot], random.weights[slot]
    for k in range(n_channels):
        left.sums[k] = sums[k * DOUBLE_LANES]

# The screen for all but the smallest nodes: bucket, bound, refine.
#
# Each feature's keys in the node are spread over up to 1024 buckets. From a bucket's sums follows
# the largest excess that any cut inside it can have, and so a ceiling on its gain. The exact
# search then visits only the buckets whose ceiling reaches the best split so far.
#
# Bucket 0 is the lowest key alone, since that is often a column's zeros. Bucket b ends at key
# lowest + (b << shift). One more bucket, after the last, takes the missing values.

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.stdlib cimport abs as magnitude
from libc.string cimport memcpy, memset

from cyboost._kernels.criterion cimport first_channel
from cyboost._kernels.engine cimport Engine, Screen
from cyboost._kernels.exact cimport load_column, search_keys, try_feature
from cyboost._kernels.lanes cimport (
    LANES,
    abs_floats,
    abs_ints,
    all_floats,
    all_ints,
    choose_floats,
    equal,
    first_halves,
    floats,
    greater,
    ints,
    lane_numbers,
    largest_of_floats,
    largest_of_ints,
    load_floats,
    load_ints,
    mask_bits,
    max_floats,
    max_ints,
    min_ints,
    min_unsigned,
    pair_places,
    second_halves,
    shift_left,
    shift_right,
    sqrt_floats,
    store_floats,
    store_ints,
    to_floats,
)
from cyboost._kernels.pulse cimport beat
from cyboost._kernels.screen cimport (
    Extent,
    Limits,
    ceiling,
    load_tile,
    screen_bar,
    spread_limits,
)
from cyboost._kernels.sort cimport bit_length

cdef enum:
    FEWEST_BUCKET_BITS = 4
    CACHED_BUCKET_BITS = 8  # so many fit the first-level cache
    MOST_BUCKET_BITS = 10
    MOST_ATTEMPTS = 8
    MOST_BUCKETS = (1 << MOST_BUCKET_BITS) + 2
    MOST_CLASSES = 256  # with more, a histogram costs more than a sort
    CHUNK = 128  # rows
    SCAN_COST = 12  # of sorting and scanning a row, in passes over it


cdef struct Sweep:  # one pass over a group's histogram
    Py_ssize_t output
    Py_ssize_t first_channel
    Py_ssize_t n_channels
    Py_ssize_t n_buckets
    ints lowest
    ints shifts
    ints exact  # lanes in which each bucket is one key
    bint missing_left
    float* bounds
    floats tops
    floats hints  # the best ceilings at bucket ends, which real splits should come close to


cdef inline int bucket_bits(const Engine* e) noexcept nogil:
    """About one bucket a row; fewer if each holds many classes, or if they outgrow the cache."""
    cdef Py_ssize_t n_channels = max(e.sample.channels.size // e.data.n_outputs, 2)
    cdef int bits = bit_length(2 * e.sample.size // n_channels)
    if bits > CACHED_BUCKET_BITS:
        return min(max(bits - 4, <int>CACHED_BUCKET_BITS), <int>MOST_BUCKET_BITS)
    return max(bits, <int>FEWEST_BUCKET_BITS)


cdef inline void add_to_cells(
    Engine* e,
    const int32_t* places,
    const int32_t* weights,
    const int32_t* pulls,
    Py_ssize_t size,
    int n_lanes,
) noexcept nogil:
    cdef int32_t* cells = e.screen.cells
    cdef Py_ssize_t i, lane
    cdef int64_t pair
    cdef int32_t weight
    if e.screen.has_pulls:
        for i in range(size):
            pair = (<int64_t>magnitude(pulls[i]) << 32) | <uint32_t>weights[i]
            for lane in range(n_lanes):
                (<int64_t*>cells)[<uint32_t>places[i * LANES + lane]] += pair
    else:
        for i in range(size):
            weight = weights[i]
            for lane in range(n_lanes):
                cells[<uint32_t>places[i * LANES + lane]] += weight


cdef inline void count_rows(Engine* e, const Sweep* sweep, Py_ssize_t n_lanes) noexcept nogil:
    """Fill the histogram, laid out as [bucket][channel][lane], from the tile.

    If rows have pulls, a cell is a weight and the size of a pull in one int64, and the
    channel is the pull's sign. Otherwise a cell is a weight, and the channel is the class.
    """
    cdef int32_t places[CHUNK * LANES]
    cdef int32_t channels[CHUNK]
    cdef const int32_t* tile = e.screen.tile
    cdef const int32_t* weights = e.screen.weights
    cdef const int32_t* pulls = e.screen.pulls + sweep.output * e.sample.stride
    cdef const int32_t* classes = e.sample.classes + sweep.output * e.sample.stride
    cdef int32_t n_buckets = sweep.n_buckets, first = sweep.first_channel
    cdef bint has_pulls = e.screen.has_pulls
    cdef ints step = all_ints(LANES * sweep.n_channels), shifts = sweep.shifts, keys, buckets
    cdef ints offset = shift_left(all_ints(1), shifts) - all_ints(1) - sweep.lowest
    cdef ints lanes = pair_places() if has_pulls else lane_numbers()
    cdef Py_ssize_t start = 0, size, i
    while start < e.sample.size:
        size = min(e.sample.size - start, <Py_ssize_t>CHUNK)
        for i in range(size):
            if has_pulls:
                channels[i] = LANES * <int32_t>(pulls[start + i] < 0)
            else:
                channels[i] = LANES * (classes[start + i] - first)
        for i in range(size):
            keys = load_ints(tile + (start + i) * LANES)
            buckets = shift_right(keys + offset, shifts) | greater(all_ints(0), keys)
            buckets = min_unsigned(buckets, all_ints(n_buckets))
            store_ints(places + i * LANES, buckets * step + all_ints(channels[i]) + lanes)
        # Each constant gets a loop of its own, unrolled. An idle lane does no harm.
        if n_lanes == 1:
            add_to_cells(e, places, weights + start, pulls + start, size, 1)
        elif n_lanes == 2:
            add_to_cells(e, places, weights + start, pulls + start, size, 2)
        elif n_lanes == 3:
            add_to_cells(e, places, weights + start, pulls + start, size, 3)
        elif n_lanes == 4:
            add_to_cells(e, places, weights + start, pulls + start, size, 4)
        else:
            add_to_cells(e, places, weights + start, pulls + start, size, LANES)
        start += size


cdef inline void record(
    Sweep* sweep, Py_ssize_t bucket, floats inside, floats at_end
) noexcept nogil:
    cdef floats bound = choose_floats(sweep.exact, at_end, inside) if bucket else at_end
    if sweep.missing_left:
        bound = max_floats(bound, load_floats(sweep.bounds + bucket * LANES))
    store_floats(sweep.bounds + bucket * LANES, bound)
    sweep.tops, sweep.hints = max_floats(sweep.tops, bound), max_floats(sweep.hints, at_end)


cdef struct Bucket:
    ints weight
    ints rise  # the positive pulls
    ints fall


cdef inline Bucket read_bucket(const int32_t* cells) noexcept nogil:
    cdef ints a = load_ints(cells), b = load_ints(cells + LANES)
    cdef ints c = load_ints(cells + 2 * LANES), d = load_ints(cells + 3 * LANES)
    cdef Bucket bucket
    bucket.weight = first_halves(a + c, b + d)
    bucket.rise, bucket.fall = second_halves(a, b), second_halves(c, d)
    return bucket


cdef inline void sweep_pulls(const Engine* e, Sweep* shared) noexcept nogil:
    """Inside a bucket, the excess can gain at most its rise and lose at most its fall."""
    cdef Sweep sweep = shared[0]
    cdef Limits limits = spread_limits(&e.screen)
    cdef const int32_t* cells = e.screen.cells
    cdef ints total = all_ints(e.screen.weight), left = all_ints(0), excess = left, reach, lighter
    cdef Bucket bucket
    cdef Py_ssize_t b
    if sweep.missing_left:
        bucket = read_bucket(cells + sweep.n_buckets * 4 * LANES)
        left, excess = bucket.weight, bucket.rise - bucket.fall
    for b in range(sweep.n_buckets):
        bucket = read_bucket(cells + b * 4 * LANES)
        reach = max_ints(excess + bucket.rise, bucket.fall - excess)
        lighter = min_ints(left, total - left - bucket.weight)
        left += bucket.weight
        excess += bucket.rise - bucket.fall
        record(
            &sweep,
            b,
            ceiling(&limits, to_floats(reach), to_floats(lighter)),
            ceiling(&limits, to_floats(abs_ints(excess)), to_floats(min_ints(left, total - left))),
        )
    shared[0] = sweep


cdef inline ints weigh_bucket(const int32_t* cells, Py_ssize_t n_classes) noexcept nogil:
    cdef ints weight = all_ints(0)
    cdef Py_ssize_t k
    for k in range(n_classes):
        weight += load_ints(cells + k * LANES)
    return weight


cdef inline void sweep_classes(const Engine* e, Sweep* shared) noexcept nogil:
    """The same, class by class: a class's own rows raise its excess, and the others lower it."""
    cdef float shares[MOST_CLASSES]
    cdef float emphases[MOST_CLASSES]
    cdef Sweep sweep = shared[0]
    cdef Limits limits = spread_limits(&e.screen)
    cdef Py_ssize_t b, k, n_classes = sweep.n_channels, size = n_classes * LANES
    cdef const int32_t* cells = e.screen.cells + sweep.n_buckets * size
    cdef int32_t* lefts = e.screen.class_weights
    cdef ints total = all_ints(e.screen.weight), left = all_ints(0), weight, own, own_left, lighter
    cdef floats share, excess, reach, inside, at_end
    cdef bint all_exact = mask_bits(sweep.exact) == (1 << LANES) - 1
    for k in range(n_classes):
        shares[k] = e.sample.means[sweep.first_channel + k]
        emphases[k] = e.sample.emphases[sweep.first_channel + k]
    if sweep.missing_left:
        memcpy(lefts, cells, size * sizeof(int32_t))
        left = weigh_bucket(cells, n_classes)
    for b in range(sweep.n_buckets):
        cells = e.screen.cells + b * size
        weight = weigh_bucket(cells, n_classes)
        lighter = min_ints(left, total - left - weight)
        left += weight
        inside = at_end = all_floats(0)
        for k in range(n_classes):
            own, share = load_ints(cells + k * LANES), all_floats(shares[k])
            own_left = load_ints(lefts + k * LANES) + own
            store_ints(lefts + k * LANES, own_left)
            excess = to_floats(own_left) - to_floats(left) * share
            at_end += all_floats(emphases[k]) * excess * excess
            if not all_exact:
                reach = max_floats(
                    abs_floats(excess + to_floats(weight - own) * share),
                    abs_floats(excess - to_floats(own) * (all_floats(1) - share)),
                )
                inside += all_floats(emphases[k]) * reach * reach
        record(
            &sweep,
            b,
            ceiling(&limits, sqrt_floats(inside), to_floats(lighter)),
            ceiling(&limits, sqrt_floats(at_end), to_floats(min_ints(left, total - left))),
        )
    memset(lefts, 0, size * sizeof(int32_t))
    shared[0] = sweep


cdef inline void plan_buckets(
    Sweep* sweep, const Extent* extent, ints busy, int bits
) noexcept nogil:
    """The least shift, in each lane, that fits its keys in 2**bits buckets after the first."""
    cdef ints last = max_ints((extent.highest - extent.lowest) & busy, all_ints(1)) - all_ints(1)
    cdef ints exponents = shift_right(<ints>to_floats(last), all_ints(23))  # bit_length + 126
    sweep.lowest = extent.lowest
    sweep.shifts = max_ints(exponents - all_ints(126 + bits), all_ints(0))
    sweep.exact = equal(sweep.shifts, all_ints(0))
    sweep.n_buckets = 2 + largest_of_ints(shift_right(last, sweep.shifts))


cdef inline void bound_output(
    Engine* e, Sweep* sweep, Py_ssize_t n_lanes, bint any_missing
) noexcept nogil:
    cdef bint has_pulls = e.screen.has_pulls
    cdef int way
    sweep.first_channel, sweep.n_channels = 0, 2
    if not has_pulls:
        sweep.first_channel = first_channel(&e.sample.channels, sweep.output)
        sweep.n_channels = e.sample.channels.ends[sweep.output] - sweep.first_channel
    count_rows(e, sweep, n_lanes)
    for way in range(1 + any_missing):
        sweep.missing_left = way
        if has_pulls:
            sweep_pulls(e, sweep)
        else:
            sweep_classes(e, sweep)
    memset(
        e.screen.cells,
        0,
        (sweep.n_buckets + 1) * sweep.n_channels * (1 + has_pulls) * sizeof(ints),
    )


cdef inline float bound_group(Engine* e, Py_ssize_t slot, int bits) noexcept nogil:
    """Put a ceiling on each bucket of the group that starts at this slot. Return its best hint."""
    cdef Screen* screen = &e.screen
    cdef ints busy = greater(load_ints(screen.visits + slot), all_ints(-1))
    cdef float* bounds = screen.bounds + slot * ((1 << bits) + 1)
    cdef floats total
    cdef Py_ssize_t output, b
    cdef Extent extent = load_tile(e, slot)
    cdef Sweep sweep
    plan_buckets(&sweep, &extent, busy, bits)
    sweep.tops = sweep.hints = all_floats(0)
    for output in range(e.data.n_outputs):
        sweep.output, sweep.bounds = output, screen.spare_bounds if output else bounds
        bound_output(e, &sweep, screen.n_slots - slot, mask_bits(extent.signs & busy) != 0)
        for b in range(sweep.n_buckets if output else 0):  # the outputs' gains add up
            total = load_floats(bounds + b * LANES) + load_floats(sweep.bounds + b * LANES)
            store_floats(bounds + b * LANES, total)
            sweep.tops = max_floats(sweep.tops, total)
    store_ints(screen.lowest + slot, extent.lowest)
    store_ints(screen.highest + slot, extent.highest)
    store_ints(screen.shifts + slot, sweep.shifts)
    store_floats(screen.tops + slot, choose_floats(busy, sweep.tops, all_floats(-1)))
    return largest_of_floats(choose_floats(busy, sweep.hints, all_floats(0)))


cdef inline void refine(Engine* e, Py_ssize_t slot, int bits, float level) noexcept nogil:
    """Search the slot's buckets whose ceiling reaches the level, and strike them out."""
    cdef Screen* screen = &e.screen
    cdef Py_ssize_t lane = slot % LANES, b, first = -1, last = -1
    cdef float* bounds = screen.bounds + (slot - lane) * ((1 << bits) + 1) + lane
    cdef int32_t lowest = screen.lowest[slot], shift = screen.shifts[slot]
    cdef Py_ssize_t n_buckets = 2 + ((screen.highest[slot] - lowest - 1) >> shift)
    cdef float top = -1
    cdef int32_t feature = screen.drawn[screen.visits[slot]]
    cdef bint in_tile = slot - lane + LANES >= screen.n_slots  # the last group is still there
    load_column(e, feature, screen.tile + lane if in_tile else NULL)
    try_feature(e, feature, screen.visits[slot])
    for b in range(n_buckets):
        if bounds[b * LANES] < level:
            top = max(bounds[b * LANES], top)
            continue
        bounds[b * LANES] = -1
        # A run takes in a short gap, as a new run would cost another pass over the node.
        if first >= 0 and (b - last - (shift > 0)) * SCAN_COST > n_buckets:
            search_keys(e, lowest + (first << shift), lowest + (last << shift))
            first = -1
        if first < 0:
            first = b - (shift > 0 and b > 0)
        last = b
    if first >= 0:
        search_keys(e, lowest + (first << shift), lowest + (last << shift))
    screen.tops[slot] = top


cdef inline int search_buckets(Engine* e) except -1 nogil:
    cdef Screen* screen = &e.screen
    cdef int bits = bucket_bits(e), attempt
    cdef Py_ssize_t slot = 0, first = 0
    cdef float hint = 0, level
    while slot < screen.n_slots:
        hint = max(bound_group(e, slot, bits), hint)
        beat(&e.pulse, LANES * e.sample.size * e.data.n_outputs)
        slot += LANES
    for slot in range(screen.n_slots):
        if screen.tops[slot] > screen.tops[first]:
            first = slot
    # The hint stands in for the bar until a split confirms it. Rules on leaves may not allow one.
    hint *= 0.99
    for attempt in range(MOST_ATTEMPTS):
        for slot in range(-1, screen.n_slots):
            level = max(screen_bar(e), hint)
            if screen.tops[first if slot < 0 else slot] >= level:
                refine(e, first if slot < 0 else slot, bits, level)
                beat(&e.pulse, e.sample.size)
        if screen_bar(e) >= hint:
            break
        hint = hint / 2 if attempt < MOST_ATTEMPTS - 2 else 0
    return 0

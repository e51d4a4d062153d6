# Ceilings on the gain of every cut in a histogram, for LANES features at once, in 32 bits.
# Trees and stumps share them. A ceiling may be as rough as it likes, but never too low.
#
# A split's gain is excess**2 / (W_left * W_right), up to a factor: see criterion.emphasis.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from cyboost._kernels.lanes cimport (
    LANES,
    abs_floats,
    abs_ints,
    all_floats,
    all_ints,
    choose_floats,
    first_halves,
    floats,
    greater,
    ints,
    lanes_of,
    load_floats,
    load_ints,
    max_floats,
    max_ints,
    min_floats,
    min_ints,
    second_halves,
    sqrt_floats,
    store_floats,
    store_ints,
    to_floats,
)


cdef struct Rounding:  # what is known of rows whose weights have been rounded down to units
    int32_t weight  # no more than the sum of the units
    float total  # the true weight, in units
    float error  # the most by which an excess can be off
    float flatness  # the least weight that it takes to make one unit of excess
    float least  # the least weight of a side


cdef struct Limits:  # Rounding's fields of the same names, in every lane
    floats total
    floats error
    floats flatness
    floats least


cdef struct Sweep:  # one pass over a histogram
    const int32_t* cells  # [bucket][channel][lane]; one more bucket has the missing values
    Py_ssize_t n_buckets
    Py_ssize_t n_channels
    const uint8_t* with_cuts  # by bucket, a bit for each lane in which it has more than one value
    bint missing_left
    float* bounds  # by bucket and lane: the ceiling on the cuts inside it and at its end
    floats tops
    floats hints  # the best ceilings at bucket ends, which real splits should come close to


cdef inline Limits spread_limits(const Rounding* rounding) noexcept nogil:
    return Limits(
        all_floats(rounding.total),
        all_floats(rounding.error),
        all_floats(rounding.flatness),
        all_floats(rounding.least),
    )


cdef inline floats ceiling(const Limits* limits, floats excess, floats lighter) noexcept nogil:
    """The most that a split can gain with at most this excess and this much on its lighter side.

    No row pulls harder than the steepest, so a large excess itself implies a heavy side.
    """
    excess += limits.error
    lighter = max_floats(max_floats(lighter, limits.least), excess * limits.flatness)
    lighter = min_floats(lighter, limits.total * all_floats(0.5))
    return excess * excess / (lighter * (limits.total - lighter))


cdef inline void record(
    Sweep* sweep, Py_ssize_t bucket, ints with_cuts, floats inside, floats at_end
) noexcept nogil:
    cdef floats bound = choose_floats(with_cuts, inside, at_end)
    if sweep.missing_left:
        bound = max_floats(bound, load_floats(sweep.bounds + bucket * LANES))
    store_floats(sweep.bounds + bucket * LANES, bound)
    sweep.tops, sweep.hints = max_floats(sweep.tops, bound), max_floats(sweep.hints, at_end)


cdef struct Pulls:  # of one bucket
    ints weight
    ints rise  # the positive ones
    ints fall


cdef inline Pulls read_pulls(const int32_t* cells) noexcept nogil:
    """A cell is a weight and the size of a pull in one int64; the channel is the pull's sign."""
    cdef ints a = load_ints(cells), b = load_ints(cells + LANES)
    cdef ints c = load_ints(cells + 2 * LANES), d = load_ints(cells + 3 * LANES)
    cdef Pulls pulls
    pulls.weight = first_halves(a + c, b + d)
    pulls.rise, pulls.fall = second_halves(a, b), second_halves(c, d)
    return pulls


cdef inline void sweep_pulls(Sweep* shared, const Rounding* rounding, bint any_cuts) noexcept nogil:
    """Inside a bucket, the excess can gain at most its rise and lose at most its fall.

    All buckets but the first must hold cuts in the same lanes.
    """
    cdef Sweep sweep = shared[0]
    cdef Limits limits = spread_limits(rounding)
    cdef ints total = all_ints(rounding.weight), left = all_ints(0), excess = left, reach, lighter
    cdef ints with_cuts = all_ints(0), later = lanes_of(sweep.with_cuts[1])
    cdef floats inside, at_end
    cdef Pulls bucket
    cdef Py_ssize_t b
    if sweep.missing_left:
        bucket = read_pulls(sweep.cells + sweep.n_buckets * 4 * LANES)
        left, excess = bucket.weight, bucket.rise - bucket.fall
    for b in range(sweep.n_buckets):
        bucket = read_pulls(sweep.cells + b * 4 * LANES)
        reach = max_ints(excess + bucket.rise, bucket.fall - excess)
        lighter = min_ints(left, total - left - bucket.weight)
        left += bucket.weight
        excess += bucket.rise - bucket.fall
        inside = at_end = ceiling(
            &limits, to_floats(abs_ints(excess)), to_floats(min_ints(left, total - left))
        )
        if any_cuts:
            inside = ceiling(&limits, to_floats(reach), to_floats(lighter))
        record(&sweep, b, with_cuts, inside, at_end)
        with_cuts = later
    shared[0] = sweep


cdef inline ints weigh_bucket(const int32_t* cells, Py_ssize_t n_classes) noexcept nogil:
    cdef ints weight = all_ints(0)
    cdef Py_ssize_t k
    for k in range(n_classes):
        weight += load_ints(cells + k * LANES)
    return weight


cdef inline ints start_left(const Sweep* sweep, int32_t* lefts) noexcept nogil:
    """`lefts`, a vector a class, are zeros. Put the missing values there if they go left."""
    cdef Py_ssize_t size = sweep.n_channels * LANES
    if not sweep.missing_left:
        return all_ints(0)
    memcpy(lefts, sweep.cells + sweep.n_buckets * size, size * sizeof(int32_t))
    return weigh_bucket(lefts, sweep.n_channels)


cdef struct Spread:  # sums over the classes, each with its emphasis, that bound a bucket's inside
    floats squares
    floats by_class  # the cross term, if each class's excess strays as far as it can
    floats by_row  # the same, if each row does what most lengthens the excess
    floats drift  # what a row of any class takes from that


cdef inline void spread_class(
    Spread* spread, floats excess, floats own, floats weight, floats share, floats emphasis
) noexcept nogil:
    """Inside the bucket the class's excess lies within `reach` of `middle`.

    Its own rows raise it and the others lower it, and at the bucket's end it is `excess`.
    """
    cdef floats half = all_floats(0.5), rise = own - own * share, fall = (weight - own) * share
    cdef floats middle = excess + (fall - rise) * half, reach = (fall + rise) * half
    cdef floats pull = emphasis * middle
    spread.squares += pull * middle + emphasis * reach * reach
    spread.by_class += abs_floats(pull) * reach
    spread.by_row += abs_floats(pull) * own
    spread.drift += pull * share


cdef inline floats longest_excess(const Spread* spread, floats weight) noexcept nogil:
    cdef floats by_row = spread.by_row + abs_floats(spread.drift) * weight
    return sqrt_floats(spread.squares + min_floats(spread.by_class + spread.by_class, by_row))


cdef inline void sweep_classes(
    Sweep* shared,
    const Rounding* rounding,
    const float* shares,
    const float* emphases,
    int32_t* lefts,
) noexcept nogil:
    """A cell is a class's weight, and the excess is a vector with one entry a class."""
    cdef Sweep sweep = shared[0]
    cdef Limits limits = spread_limits(rounding)
    cdef Py_ssize_t b, k, n_classes = sweep.n_channels
    cdef const int32_t* cells
    cdef ints total = all_ints(rounding.weight), left = start_left(&sweep, lefts)
    cdef ints weight, own, own_left, lighter
    cdef floats share, emphasis, excess, inside, at_end
    cdef Spread spread
    cdef bint any_cuts
    for b in range(sweep.n_buckets):
        cells, any_cuts = sweep.cells + b * n_classes * LANES, sweep.with_cuts[b]
        weight = weigh_bucket(cells, n_classes)
        lighter = min_ints(left, total - left - weight)
        left += weight
        spread.squares = spread.by_class = spread.by_row = spread.drift = at_end = all_floats(0)
        for k in range(n_classes):
            share, emphasis = all_floats(shares[k]), all_floats(emphases[k])
            own = load_ints(cells + k * LANES)
            own_left = load_ints(lefts + k * LANES) + own
            store_ints(lefts + k * LANES, own_left)
            excess = to_floats(own_left) - to_floats(left) * share
            at_end += emphasis * excess * excess
            if any_cuts:
                spread_class(&spread, excess, to_floats(own), to_floats(weight), share, emphasis)
        inside = at_end = ceiling(
            &limits, sqrt_floats(at_end), to_floats(min_ints(left, total - left))
        )
        if any_cuts:
            excess = longest_excess(&spread, to_floats(weight))
            inside = ceiling(&limits, excess, to_floats(lighter))
        record(&sweep, b, lanes_of(sweep.with_cuts[b]), inside, at_end)
    memset(lefts, 0, n_classes * LANES * sizeof(int32_t))
    shared[0] = sweep


cdef struct Pairing:  # the most weight that two different classes get right, one on each side
    ints both
    ints left
    ints right


cdef inline void pair_up(Pairing* best, ints left, ints right) noexcept nogil:
    best.both = max_ints(best.both, max_ints(left + best.right, right + best.left))
    best.left, best.right = max_ints(best.left, left), max_ints(best.right, right)


cdef inline void sweep_errors(
    Sweep* shared, const Rounding* rounding, const int32_t* totals, ints n_ends, int32_t* lefts
) noexcept nogil:
    """For the textbook's stump, whose score is the weight that it gets right.

    Only a lane's first n_ends buckets leave rows on the right of their end.
    """
    cdef Sweep sweep = shared[0]
    cdef Py_ssize_t b, k, n_classes = sweep.n_channels
    cdef floats error = all_floats(rounding.error)
    cdef ints before, after, total
    cdef Pairing inside, at_end
    start_left(&sweep, lefts)
    for b in range(sweep.n_buckets):
        inside.both = inside.left = inside.right = all_ints(-rounding.weight)
        at_end = inside
        for k in range(n_classes):
            before, total = load_ints(lefts + k * LANES), all_ints(totals[k])
            after = before + load_ints(sweep.cells + (b * n_classes + k) * LANES)
            store_ints(lefts + k * LANES, after)
            pair_up(&inside, after, total - before)
            pair_up(&at_end, after, total - after)
        at_end.both &= greater(n_ends, all_ints(b))
        record(
            &sweep,
            b,
            lanes_of(sweep.with_cuts[b]),
            to_floats(inside.both) + error,
            to_floats(at_end.both) + error,
        )
    memset(lefts, 0, n_classes * LANES * sizeof(int32_t))
    shared[0] = sweep

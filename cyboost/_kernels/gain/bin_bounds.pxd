# Ceilings on the gain of every cut in a histogram, for LANES features at once, in 32 bits.
# Trees and stumps share them. A ceiling may be as rough as it likes, but never too low.
#
# A split's gain is excess**2 / (W_left * W_right), up to a factor: see criterion.emphasis.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from cyboost._kernels.common.simd cimport (
    LANES,
    abs_floats,
    abs_ints,
    bits_to_mask,
    first_halves,
    floats,
    greater,
    ints,
    load_floats,
    load_ints,
    max_floats,
    max_ints,
    min_floats,
    min_ints,
    second_halves,
    select_floats,
    splat_floats,
    splat_ints,
    sqrt_floats,
    store_floats,
    store_ints,
    to_floats,
)


cdef struct Quantization:  # what is known of rows whose weights have been rounded down to units
    int32_t unit_sum  # no more than the sum of the units
    float total  # the true weight, in units
    float error  # the most by which an excess can be off
    float weight_per_residual  # the least weight that it takes to make one unit of excess
    float min_weight  # the least weight of a side


cdef struct Limits:  # Quantization's fields of the same names, in every lane
    floats total
    floats error
    floats weight_per_residual
    floats least


cdef struct HistogramBounds:  # one pass over a histogram
    const int32_t* cells  # [bin][channel][lane]; one more bin has the missing values
    Py_ssize_t n_bins
    Py_ssize_t n_channels
    const uint8_t* multi_valued  # by bin, a bit for each lane in which it has more than one value
    bint missing_left
    float* bounds  # by bin and lane: the ceiling on the cuts inside it and at its end
    floats max_bounds
    floats edge_bounds  # the best ceilings at bin ends, which real splits should come close to


cdef inline Limits spread_limits(const Quantization* rounding) noexcept nogil:
    return Limits(
        splat_floats(rounding.total),
        splat_floats(rounding.error),
        splat_floats(rounding.weight_per_residual),
        splat_floats(rounding.min_weight),
    )


cdef inline floats ceiling(const Limits* limits, floats excess, floats lighter) noexcept nogil:
    """The most that a split can gain with at most this excess and this much on its lighter side.

    No row pulls harder than the steepest, so a large excess itself implies a heavy side.
    """
    excess += limits.error
    lighter = max_floats(max_floats(lighter, limits.least), excess * limits.weight_per_residual)
    lighter = min_floats(lighter, limits.total * splat_floats(0.5))
    return excess * excess / (lighter * (limits.total - lighter))


cdef inline void record(
    HistogramBounds* histogram, Py_ssize_t bin, ints multi_valued, floats inside, floats at_end
) noexcept nogil:
    cdef floats bound = select_floats(multi_valued, inside, at_end)
    if histogram.missing_left:
        bound = max_floats(bound, load_floats(histogram.bounds + bin * LANES))
    store_floats(histogram.bounds + bin * LANES, bound)
    histogram.max_bounds = max_floats(histogram.max_bounds, bound)
    histogram.edge_bounds = max_floats(histogram.edge_bounds, at_end)


cdef struct Pulls:  # of one bin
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


cdef inline void bound_residual_bins(
    HistogramBounds* shared, const Quantization* rounding, bint any_cuts
) noexcept nogil:
    """Inside a bin, the excess can gain at most its rise and lose at most its fall.

    All bins but the first must hold cuts in the same lanes.
    """
    cdef HistogramBounds histogram = shared[0]
    cdef Limits limits = spread_limits(rounding)
    cdef ints total = splat_ints(rounding.unit_sum), left = splat_ints(0)
    cdef ints excess = left, reach, lighter
    cdef ints multi_valued = splat_ints(0), later = bits_to_mask(histogram.multi_valued[1])
    cdef floats inside, at_end
    cdef Pulls bin
    cdef Py_ssize_t b
    if histogram.missing_left:
        bin = read_pulls(histogram.cells + histogram.n_bins * 4 * LANES)
        left, excess = bin.weight, bin.rise - bin.fall
    for b in range(histogram.n_bins):
        bin = read_pulls(histogram.cells + b * 4 * LANES)
        reach = max_ints(excess + bin.rise, bin.fall - excess)
        lighter = min_ints(left, total - left - bin.weight)
        left += bin.weight
        excess += bin.rise - bin.fall
        inside = at_end = ceiling(
            &limits, to_floats(abs_ints(excess)), to_floats(min_ints(left, total - left))
        )
        if any_cuts:
            inside = ceiling(&limits, to_floats(reach), to_floats(lighter))
        record(&histogram, b, multi_valued, inside, at_end)
        multi_valued = later
    shared[0] = histogram


cdef inline ints weigh_bin(const int32_t* cells, Py_ssize_t n_classes) noexcept nogil:
    cdef ints weight = splat_ints(0)
    cdef Py_ssize_t k
    for k in range(n_classes):
        weight += load_ints(cells + k * LANES)
    return weight


cdef inline ints start_left(const HistogramBounds* histogram, int32_t* lefts) noexcept nogil:
    """`lefts`, a vector a class, are zeros. Put the missing values there if they go left."""
    cdef Py_ssize_t size = histogram.n_channels * LANES
    if not histogram.missing_left:
        return splat_ints(0)
    memcpy(lefts, histogram.cells + histogram.n_bins * size, size * sizeof(int32_t))
    return weigh_bin(lefts, histogram.n_channels)


cdef struct Spread:  # sums over the classes, each with its emphasis, that bound a bin's inside
    floats squares
    floats by_class  # the cross term, if each class's excess strays as far as it can
    floats by_row  # the same, if each row does what most lengthens the excess
    floats drift  # what a row of any class takes from that


cdef inline void spread_class(
    Spread* spread, floats excess, floats own, floats weight, floats share, floats emphasis
) noexcept nogil:
    """Inside the bin the class's excess lies within `reach` of `middle`.

    Its own rows raise it and the others lower it, and at the bin's end it is `excess`.
    """
    cdef floats half = splat_floats(0.5), rise = own - own * share, fall = (weight - own) * share
    cdef floats middle = excess + (fall - rise) * half, reach = (fall + rise) * half
    cdef floats pull = emphasis * middle
    spread.squares += pull * middle + emphasis * reach * reach
    spread.by_class += abs_floats(pull) * reach
    spread.by_row += abs_floats(pull) * own
    spread.drift += pull * share


cdef inline floats longest_excess(const Spread* spread, floats weight) noexcept nogil:
    cdef floats by_row = spread.by_row + abs_floats(spread.drift) * weight
    return sqrt_floats(spread.squares + min_floats(spread.by_class + spread.by_class, by_row))


cdef inline void bound_class_bins(
    HistogramBounds* shared,
    const Quantization* rounding,
    const float* shares,
    const float* coefficients,
    int32_t* lefts,
) noexcept nogil:
    """A cell is a class's weight, and the excess is a vector with one entry a class."""
    cdef HistogramBounds histogram = shared[0]
    cdef Limits limits = spread_limits(rounding)
    cdef Py_ssize_t b, k, n_classes = histogram.n_channels
    cdef const int32_t* cells
    cdef ints total = splat_ints(rounding.unit_sum), left = start_left(&histogram, lefts)
    cdef ints weight, own, own_left, lighter
    cdef floats share, emphasis, excess, inside, at_end
    cdef Spread spread
    cdef bint any_cuts
    for b in range(histogram.n_bins):
        cells, any_cuts = histogram.cells + b * n_classes * LANES, histogram.multi_valued[b]
        weight = weigh_bin(cells, n_classes)
        lighter = min_ints(left, total - left - weight)
        left += weight
        spread.squares = spread.by_class = spread.by_row = spread.drift = at_end = splat_floats(0)
        for k in range(n_classes):
            share, emphasis = splat_floats(shares[k]), splat_floats(coefficients[k])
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
        record(&histogram, b, bits_to_mask(histogram.multi_valued[b]), inside, at_end)
    memset(lefts, 0, n_classes * LANES * sizeof(int32_t))
    shared[0] = histogram


cdef struct Pairing:  # the most weight that two different classes get right, one on each side
    ints both
    ints left
    ints right


cdef inline void pair_up(Pairing* best, ints left, ints right) noexcept nogil:
    best.both = max_ints(best.both, max_ints(left + best.right, right + best.left))
    best.left, best.right = max_ints(best.left, left), max_ints(best.right, right)


cdef inline void bound_accuracy_bins(
    HistogramBounds* shared,
    const Quantization* rounding,
    const int32_t* totals,
    ints n_ends,
    int32_t* lefts,
) noexcept nogil:
    """For the textbook's stump, whose score is the weight that it gets right.

    Only a lane's first n_ends bins leave rows on the right of their end.
    """
    cdef HistogramBounds histogram = shared[0]
    cdef Py_ssize_t b, k, n_classes = histogram.n_channels
    cdef floats error = splat_floats(rounding.error)
    cdef ints before, after, total
    cdef Pairing inside, at_end
    start_left(&histogram, lefts)
    for b in range(histogram.n_bins):
        inside.both = inside.left = inside.right = splat_ints(-rounding.unit_sum)
        at_end = inside
        for k in range(n_classes):
            before, total = load_ints(lefts + k * LANES), splat_ints(totals[k])
            after = before + load_ints(histogram.cells + (b * n_classes + k) * LANES)
            store_ints(lefts + k * LANES, after)
            pair_up(&inside, after, total - before)
            pair_up(&at_end, after, total - after)
        at_end.both &= greater(n_ends, splat_ints(b))
        record(
            &histogram,
            b,
            bits_to_mask(histogram.multi_valued[b]),
            to_floats(inside.both) + error,
            to_floats(at_end.both) + error,
        )
    memset(lefts, 0, n_classes * LANES * sizeof(int32_t))
    shared[0] = histogram

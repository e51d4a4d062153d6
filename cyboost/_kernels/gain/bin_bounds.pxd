# Upper bounds on the gain of every split in each bin of a histogram, for LANES features at once.
#
# Trees and stumps share them. They work in 32 bits and may be loose, but are never too low.
# Up to a factor, a split gains at most S ** 2 / (W_left * W_right), where S is the sum of the
# residuals on its left (criterion.pxd). So a bin needs the largest |S| that a split inside it can
# have, and the least weight of its lighter side. docs/algorithm.md has the proof.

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
    float error  # the most by which a residual sum can be off
    float weight_per_residual  # the least weight that it takes to make one unit of residual
    float min_weight  # of a side


cdef struct BoundTerms:  # Quantization's fields of the same names, in every lane
    floats total
    floats error
    floats weight_per_residual
    floats min_weight


cdef struct HistogramBounds:  # the input and output of a pass over a histogram
    const int32_t* cells  # [bin][channel][lane]; one more bin has the missing values
    Py_ssize_t n_bins
    Py_ssize_t n_channels
    const uint8_t* multi_valued  # by bin, a bit for each lane in which it has several values
    bint missing_left  # if so, this is the second pass, and can only raise the bounds
    float* bounds  # [bin][lane]: for the splits inside the bin and at its upper edge
    floats max_bounds
    floats edge_bounds  # the highest at an edge, which is close to the gain of a real split


cdef inline BoundTerms splat_terms(const Quantization* quantization) noexcept nogil:
    return BoundTerms(
        splat_floats(quantization.total),
        splat_floats(quantization.error),
        splat_floats(quantization.weight_per_residual),
        splat_floats(quantization.min_weight),
    )


cdef inline floats gain_bound(
    const BoundTerms* terms, floats residual, floats lighter
) noexcept nogil:
    """Bound S ** 2 / (W_left * W_right), if |S| <= residual and each side weighs >= lighter.

    As |S| <= W_side * max|y - mean|, a large residual sum itself bounds a side's weight from below.
    """
    residual += terms.error
    lighter = max_floats(lighter, terms.min_weight)
    lighter = max_floats(lighter, residual * terms.weight_per_residual)
    lighter = min_floats(lighter, terms.total * splat_floats(0.5))
    return residual * residual / (lighter * (terms.total - lighter))


cdef inline void store_bound(
    HistogramBounds* histogram, Py_ssize_t b, ints multi_valued, floats inside, floats at_edge
) noexcept nogil:
    cdef floats bound = select_floats(multi_valued, inside, at_edge)
    if histogram.missing_left:
        bound = max_floats(bound, load_floats(histogram.bounds + b * LANES))
    store_floats(histogram.bounds + b * LANES, bound)
    histogram.max_bounds = max_floats(histogram.max_bounds, bound)
    histogram.edge_bounds = max_floats(histogram.edge_bounds, at_edge)


cdef struct ResidualBin:
    ints weight
    ints rise  # the sum of the positive residuals
    ints fall  # the magnitude of that of the negative ones


cdef inline ResidualBin read_residual_bin(
    const int32_t* cells, Py_ssize_t b, bint is_paired
) noexcept nogil:
    """Paired cells have a channel for each sign, and hold a weight and a residual's magnitude.

    The others are ResidualBins already.
    """
    if not is_paired:
        return (<const ResidualBin*>cells)[b]
    cells += b * 4 * LANES
    cdef ints up = load_ints(cells), more_up = load_ints(cells + LANES)
    cdef ints down = load_ints(cells + 2 * LANES), more_down = load_ints(cells + 3 * LANES)
    cdef ResidualBin sums
    sums.weight = first_halves(up + down, more_up + more_down)
    sums.rise, sums.fall = second_halves(up, more_up), second_halves(down, more_down)
    return sums


cdef inline void bound_residual_bins(
    HistogramBounds* shared, const Quantization* quantization, bint is_paired, bint any_multi_valued
) noexcept nogil:
    """Bound the bins of one output. Inside a bin, S can grow by its rise or shrink by its fall.

    If cells are paired, the first bin has one value, and all others are multi-valued in the same
    lanes.
    """
    cdef HistogramBounds histogram = shared[0]  # a copy stays in registers
    cdef BoundTerms terms = splat_terms(quantization)
    cdef ints total = splat_ints(quantization.unit_sum), left = splat_ints(0)
    cdef ints residual = left, furthest, lighter
    cdef ints multi_valued = splat_ints(0), later = bits_to_mask(histogram.multi_valued[1])
    cdef floats inside, at_edge
    cdef ResidualBin sums
    cdef Py_ssize_t b
    if histogram.missing_left:
        sums = read_residual_bin(histogram.cells, histogram.n_bins, is_paired)
        left, residual = sums.weight, sums.rise - sums.fall
    for b in range(histogram.n_bins):
        sums = read_residual_bin(histogram.cells, b, is_paired)
        if not is_paired:
            multi_valued = bits_to_mask(histogram.multi_valued[b])
        furthest = max_ints(residual + sums.rise, sums.fall - residual)
        lighter = min_ints(left, total - left - sums.weight)
        left += sums.weight
        residual += sums.rise - sums.fall
        inside = at_edge = gain_bound(
            &terms, to_floats(abs_ints(residual)), to_floats(min_ints(left, total - left))
        )
        if any_multi_valued:
            inside = gain_bound(&terms, to_floats(furthest), to_floats(lighter))
        store_bound(&histogram, b, multi_valued, inside, at_edge)
        multi_valued = later
    shared[0] = histogram


cdef inline void bound_two_class_bins(
    HistogramBounds* shared,
    const Quantization* quantization,
    const float* means,
    bint any_multi_valued,
) noexcept nogil:
    """The same where the cells are the weights of two classes, whose fractions are `means`.

    S is all that the second class has made it rise, less all that the first has made it fall.
    """
    cdef HistogramBounds histogram = shared[0]
    cdef BoundTerms terms = splat_terms(quantization)
    cdef const int32_t* cells = histogram.cells
    cdef ints total = splat_ints(quantization.unit_sum), first = splat_ints(0), second = first
    cdef ints multi_valued = splat_ints(0), later = bits_to_mask(histogram.multi_valued[1]), before
    cdef floats up = splat_floats(means[0]), down = splat_floats(means[1])
    cdef floats rise, fall, last_rise, last_fall, inside, at_edge
    cdef Py_ssize_t b
    if histogram.missing_left:
        first = load_ints(cells + 2 * histogram.n_bins * LANES)
        second = load_ints(cells + (2 * histogram.n_bins + 1) * LANES)
    cdef ints left = first + second
    rise, fall = to_floats(second) * up, to_floats(first) * down
    for b in range(histogram.n_bins):
        before, last_rise, last_fall = left, rise, fall
        first += load_ints(cells + 2 * b * LANES)
        second += load_ints(cells + (2 * b + 1) * LANES)
        left, rise, fall = first + second, to_floats(second) * up, to_floats(first) * down
        inside = at_edge = gain_bound(
            &terms, abs_floats(rise - fall), to_floats(min_ints(left, total - left))
        )
        if any_multi_valued:
            inside = gain_bound(
                &terms,
                max_floats(rise - last_fall, fall - last_rise),
                to_floats(min_ints(before, total - left)),
            )
        store_bound(&histogram, b, multi_valued, inside, at_edge)
        multi_valued = later
    shared[0] = histogram


cdef inline ints bin_weight(const int32_t* cells, Py_ssize_t n_classes) noexcept nogil:
    cdef ints weight = splat_ints(0)
    cdef Py_ssize_t k
    for k in range(n_classes):
        weight += load_ints(cells + k * LANES)
    return weight


cdef inline ints start_left(const HistogramBounds* histogram, int32_t* lefts) noexcept nogil:
    """Put the missing values in the zeroed `lefts` if they go left, and return its weight."""
    cdef Py_ssize_t size = histogram.n_channels * LANES
    if not histogram.missing_left:
        return splat_ints(0)
    memcpy(lefts, histogram.cells + histogram.n_bins * size, size * sizeof(int32_t))
    return bin_weight(lefts, histogram.n_channels)


# Inside a bin, class k's residual sum is middle_k + d_k, where |d_k| <= radius_k. Its squared
# length has a cross term, 2 * sum(c * middle * d), which is bounded in two ways.
cdef struct LengthTerms:  # sums over the classes
    floats squares  # c * (middle ** 2 + radius ** 2)
    floats by_class  # half the cross term, if each class strays as far as it can
    floats by_row  # the cross term, if each row takes the side that most lengthens the vector,
    floats drift  # but for this, times the bin's weight


cdef inline void add_class_terms(
    LengthTerms* terms, floats at_edge, floats own, floats weight, floats mean, floats coefficient
) noexcept nogil:
    """Add a class whose residual sum ends `at_edge`, and whose `own` rows are part of `weight`."""
    cdef floats half = splat_floats(0.5), rise = own - own * mean, fall = (weight - own) * mean
    cdef floats middle = at_edge + (fall - rise) * half, radius = (fall + rise) * half
    cdef floats slope = coefficient * middle
    terms.squares += slope * middle + coefficient * radius * radius
    terms.by_class += abs_floats(slope) * radius
    terms.by_row += abs_floats(slope) * own
    terms.drift += slope * mean


cdef inline floats max_length(const LengthTerms* terms, floats weight) noexcept nogil:
    cdef floats by_row = terms.by_row + abs_floats(terms.drift) * weight
    return sqrt_floats(terms.squares + min_floats(terms.by_class + terms.by_class, by_row))


cdef inline void bound_class_bins(
    HistogramBounds* shared,
    const Quantization* quantization,
    const float* means,
    const float* coefficients,
    int32_t* lefts,
) noexcept nogil:
    """Bound bins whose cells are class weights. S is a vector, and |S| ** 2 = sum(c * S_k ** 2).

    `means` are the classes' fractions. `lefts` has a vector for each class, and is left all zero.
    """
    cdef HistogramBounds histogram = shared[0]
    cdef BoundTerms terms = splat_terms(quantization)
    cdef Py_ssize_t b, k, n_classes = histogram.n_channels
    cdef const int32_t* cells
    cdef ints total = splat_ints(quantization.unit_sum), left = start_left(&histogram, lefts)
    cdef ints weight, own, own_left, lighter
    cdef floats mean, coefficient, residual, squares, inside, at_edge
    cdef LengthTerms length
    cdef bint any_multi_valued
    for b in range(histogram.n_bins):
        cells, any_multi_valued = histogram.cells + b * n_classes * LANES, histogram.multi_valued[b]
        weight = bin_weight(cells, n_classes)
        lighter = min_ints(left, total - left - weight)
        left += weight
        length.squares = length.by_class = length.by_row = length.drift = squares = splat_floats(0)
        for k in range(n_classes):
            mean, coefficient = splat_floats(means[k]), splat_floats(coefficients[k])
            own = load_ints(cells + k * LANES)
            own_left = load_ints(lefts + k * LANES) + own
            store_ints(lefts + k * LANES, own_left)
            residual = to_floats(own_left) - to_floats(left) * mean
            squares += coefficient * residual * residual
            if any_multi_valued:
                add_class_terms(
                    &length, residual, to_floats(own), to_floats(weight), mean, coefficient
                )
        inside = at_edge = gain_bound(
            &terms, sqrt_floats(squares), to_floats(min_ints(left, total - left))
        )
        if any_multi_valued:
            inside = gain_bound(&terms, max_length(&length, to_floats(weight)), to_floats(lighter))
        store_bound(&histogram, b, bits_to_mask(histogram.multi_valued[b]), inside, at_edge)
    memset(lefts, 0, n_classes * LANES * sizeof(int32_t))
    shared[0] = histogram


cdef struct BestPair:  # over the classes so far, the most weight of one class on a side
    ints left
    ints right
    ints both  # of two different classes, one on each side


cdef inline void update_pair(BestPair* best, ints left, ints right) noexcept nogil:
    best.both = max_ints(best.both, max_ints(left + best.right, right + best.left))
    best.left, best.right = max_ints(best.left, left), max_ints(best.right, right)


cdef inline void bound_accuracy_bins(
    HistogramBounds* shared,
    const Quantization* quantization,
    const int32_t* totals,
    ints n_edges,
    int32_t* lefts,
) noexcept nogil:
    """Bound the weight that a stump classifies correctly, with a different class on each side.

    Only a lane's first n_edges bins leave rows on the right of their edge.
    """
    cdef HistogramBounds histogram = shared[0]
    cdef Py_ssize_t b, k, n_classes = histogram.n_channels
    cdef floats error = splat_floats(quantization.error)
    cdef ints before, after, total
    cdef BestPair inside, at_edge
    start_left(&histogram, lefts)
    for b in range(histogram.n_bins):
        inside.both = inside.left = inside.right = splat_ints(-quantization.unit_sum)
        at_edge = inside
        for k in range(n_classes):
            before, total = load_ints(lefts + k * LANES), splat_ints(totals[k])
            after = before + load_ints(histogram.cells + (b * n_classes + k) * LANES)
            store_ints(lefts + k * LANES, after)
            update_pair(&inside, after, total - before)
            update_pair(&at_edge, after, total - after)
        at_edge.both &= greater(n_edges, splat_ints(b))
        store_bound(
            &histogram,
            b,
            bits_to_mask(histogram.multi_valued[b]),
            to_floats(inside.both) + error,
            to_floats(at_edge.both) + error,
        )
    memset(lefts, 0, n_classes * LANES * sizeof(int32_t))
    shared[0] = histogram

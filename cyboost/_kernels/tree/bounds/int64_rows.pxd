# Rows as 64-bit integers, for the histograms in which 32 bits would not do: those of so many rows
# that rounding would hide a weak signal, and those that a node hands down to its children.
#
# A *frame* fixes the units, and the centre from which residuals are measured. A row's integers
# depend on the frame alone, so histograms of one frame can be added and subtracted exactly.
#
# A row adds its weight to the channel of its class. In a regression it adds to channel 0, or to 1
# if its residual is negative: its weight in the low bits, and the residual's magnitude above them.
# Where those would be too few bits, the magnitude is a second *part*, for channels 2 and 3.

from libc.math cimport fabs, frexp, ldexp, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy

from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    bit_length,
    doubles,
    gather_doubles,
    gather_unaligned,
    load_doubles,
    min_doubles,
    prefetch,
    reduce_max_doubles,
    splat_doubles,
    splice_doubles,
    store_doubles,
    store_ints,
)
from cyboost._kernels.tree.bag cimport Bag
from cyboost._kernels.tree.bounds.int32_rows cimport TOTAL_UNITS, Int32Rows, choose_units
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    MAX_SUM_BITS = 50  # so that a sum fits the mantissa of a double
    BATCH_ROWS = 128  # converted at a time


cdef struct Frame:
    const Bag* bag
    Py_ssize_t output
    Py_ssize_t n_parts
    int weight_bits  # below a residual in the same cell
    # A weight w becomes w * weight_scale * weight_units, and both are powers of two.
    double weight_scale
    double weight_units
    bint exact_weights
    bint hides_rows  # so light that they may add nothing
    # A residual becomes w * weight_scale * (y - centre) * y_scale * residual_units.
    double centre
    double y_scale
    double residual_units


cdef inline double lightest_weight(const NodeSamples* node) noexcept nogil:
    """Return a weight that no row is below."""
    cdef doubles lightest = splat_doubles(node.weights[0]), first = lightest
    cdef Py_ssize_t i = 0
    if node.bag.integer_weights:
        return 1
    while i < node.size:
        lightest = min_doubles(
            splice_doubles(load_doubles(node.weights + i), node.size - i, first), lightest
        )
        i += DOUBLE_LANES
    return -reduce_max_doubles(-lightest)


cdef inline void choose_units_for_frames(Int32Rows* rows) noexcept nogil:
    """Start on a node whose bounds will come from 64-bit sums."""
    cdef const NodeSamples* node = rows.node
    cdef double lightest = 0
    if not node.is_classification or node.rules.min_samples_leaf > 1:  # else it is of no use
        lightest = lightest_weight(node)
    choose_units(rows, <int32_t>(lightest * (TOTAL_UNITS / node.total.weight)))


cdef inline Frame choose_frame(
    const Int32Rows* rows, Py_ssize_t output, bint for_descendants
) noexcept nogil:
    """Fit a frame to one output of the node."""
    cdef const NodeSamples* node = rows.node
    cdef Frame frame
    cdef int total_bits, weight_bits = MAX_SUM_BITS, residual_bits = MAX_SUM_BITS
    # A sum of n rows is off by up to n units, and in noise the best split's is sqrt(n) rows' worth.
    cdef int needed_bits = 3 * bit_length(node.size) // 2 + 5
    frexp(node.total.weight, &total_bits)
    frame.bag, frame.output, frame.weight_scale = node.bag, output, node.weight_scale
    frame.n_parts, frame.weight_bits = 1, 0
    frame.centre, frame.y_scale, frame.residual_units = 0, 1, 0
    if not node.is_classification:
        if node.bag.integer_weights and total_bits <= needed_bits:
            weight_bits = total_bits
        elif for_descendants:  # whose means differ from the centre, so that weights enter the sums
            weight_bits = needed_bits
        else:
            weight_bits = bit_length(node.size) + 7
        if weight_bits + needed_bits < 63:
            frame.weight_bits = weight_bits + 1  # the total itself has been rounded
            residual_bits = min(62 - weight_bits, <int>MAX_SUM_BITS)
        else:
            frame.n_parts, weight_bits = 2, MAX_SUM_BITS
        frame.centre, frame.y_scale = node.centres[output], node.y_scale
        frame.residual_units = ldexp(rows.residual_scale / TOTAL_UNITS, residual_bits)
        if node.is_centred:  # on a double, which can lie far from the mean if y has few digits
            frame.residual_units = min(
                ldexp(1 / sqrt(node.total.weight * node.squares), residual_bits),
                frame.residual_units,
            )
        else:
            frame.centre = node.means[output] / node.y_scale
    frame.weight_units = ldexp(1, weight_bits - total_bits)
    frame.exact_weights = node.bag.integer_weights and weight_bits >= total_bits
    frame.hides_rows = not (
        frame.exact_weights or for_descendants and lightest_weight(node) * frame.weight_units >= 3
    )
    return frame


cdef inline Py_ssize_t count_channels(const Frame* frame) noexcept nogil:
    return frame.bag.target.n_classes if frame.bag.target.is_classification else 2 * frame.n_parts


cdef inline uint64_t round_to_integer(double x) noexcept nogil:
    """To the nearest, for -1/2 <= x <= 2 ** 51. Unlike a cast, it vectorises."""
    cdef double magic = 6755399441055744.0  # 1.5 * 2 ** 52
    cdef uint64_t pattern, zero
    x += magic
    memcpy(&pattern, &x, 8)
    memcpy(&zero, &magic, 8)
    return pattern - zero


cdef inline void convert_rows(
    const Frame* frame,
    Py_ssize_t part,
    const int32_t* rows,
    Py_ssize_t n,
    uint64_t* amounts,
    int32_t* channels,
) noexcept nogil:
    """Write what each of at most BATCH_ROWS rows of X adds, and to which channel.

    Weights are rounded down. `rows` is read, and the results written, up to a whole vector.
    """
    cdef const Bag* bag = frame.bag
    cdef const int32_t* labels
    cdef Py_ssize_t i, step = bag.target.n_outputs
    cdef double weights[BATCH_ROWS]
    cdef double y[BATCH_ROWS]
    cdef double weight, residual, weight_scale = frame.weight_scale, y_scale = frame.y_scale
    cdef double centre = frame.centre * y_scale, half = 0 if frame.exact_weights else 0.5
    cdef double weight_units = frame.weight_units if part == 0 else 0
    cdef double residual_units = frame.residual_units if part == frame.n_parts - 1 else 0
    cdef bint unit_weights = bag.unit_weights
    cdef uint64_t shift = frame.weight_bits
    cdef int32_t first_channel = 2 * part
    if not unit_weights:
        gather_values(bag.weights, 1, rows, n, weights)
    if bag.target.is_classification:
        for i in range(n):
            weight = 1 if unit_weights else weights[i] * weight_scale
            amounts[i] = round_to_integer(weight * weight_units - half)
        labels, i = bag.target.labels + frame.output, 0
        while i < n:
            store_ints(channels + i, gather_unaligned(labels, rows + i, 4 * step))
            i += LANES
        return
    gather_values(bag.target.y + frame.output, step, rows, n, y)
    for i in range(n):
        weight = 1 if unit_weights else weights[i] * weight_scale
        residual = weight * (y[i] * y_scale - centre) * residual_units
        amounts[i] = round_to_integer(fabs(residual)) << shift
        amounts[i] |= round_to_integer(weight * weight_units - half)
        channels[i] = first_channel + (residual < 0)


cdef inline void gather_values(
    const double* values, Py_ssize_t step, const int32_t* rows, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i < n:
        if step == 1:  # which saves a multiplication
            store_doubles(out + i, gather_doubles(values, rows + i, 1))
        else:
            store_doubles(out + i, gather_doubles(values, rows + i, step))
        i += DOUBLE_LANES


cdef inline void prefetch_row(const Bag* bag, Py_ssize_t row) noexcept nogil:
    """Fetch what `convert_rows` will read of it, if the bag has one output."""
    if bag.target.is_classification:
        prefetch(bag.target.labels + row)
    else:
        prefetch(bag.target.y + row)
    if not bag.unit_weights:
        prefetch(bag.weights + row)

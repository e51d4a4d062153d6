# A node's rows as 32-bit integers, from which the upper bounds are computed.
#
# Weights and residuals are scaled to fill 30 bits and rounded toward zero. `Quantization` records
# the most that this can hide, and the bounds allow for it. docs/algorithm.md derives each margin.

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport fabs, sqrt
from libc.stdint cimport INT32_MAX, int32_t

from cyboost._kernels.common.arena cimport new_floats, new_ints
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    doubles,
    ints,
    lanes_below,
    load_doubles,
    min_unsigned,
    reduce_min_unsigned,
    reduce_sum_ints,
    splat_doubles,
    splat_ints,
    store_ints,
    to_ints,
)
from cyboost._kernels.gain.bin_bounds cimport Quantization
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples

cdef enum:
    TOTAL_UNITS = 1 << 30
    MAX_BOUNDED_CHANNELS = 256  # with more, a histogram costs more than a sort


cdef struct Int32Rows:
    const NodeSamples* node
    const int32_t* weights  # by position; they sum to at most TOTAL_UNITS
    int32_t* own_weights  # where they are, unless the node is counted
    double weight_scale  # from the node's weights to units
    double residual_scale
    Quantization quantization
    double bound_per_gain  # converts a gain to the units of the bounds
    double root_slack  # by which the square root of a bound may be too low
    bint has_residuals  # in a regression, or with two classes unless the node is counted
    int32_t* residuals  # by output and position: weight * (y - mean)
    # Otherwise rows are summed by class, and these are NodeSamples' arrays in float32:
    float* means
    float* coefficients
    double ones_length  # sqrt(sum(coefficients))
    double means_length  # sqrt(sum(coefficients * means ** 2))


cdef inline void allocate_int32_rows(Int32Rows* rows, const NodeSamples* node, list arena) except *:
    rows.node, rows.own_weights = node, new_ints(arena, node.stride)
    rows.residuals = new_ints(arena, node.stride * node.n_outputs)
    rows.means = new_floats(arena, node.max_channels)
    rows.coefficients = new_floats(arena, node.max_channels)


cdef inline float bound_needed(const Int32Rows* rows, double min_gain) noexcept nogil:
    """Return the least bound that a split of this gain can have, allowing for float32."""
    cdef double needed = max(min_gain * rows.bound_per_gain * (1 - 1e-4), 0)
    if rows.root_slack:
        needed = max(needed - 2 * rows.root_slack * sqrt(needed), 0)
    return needed


cdef inline ints to_units(const double* values, doubles scales) noexcept nogil:
    """Scale LANES values, and round them toward zero."""
    return to_ints(load_doubles(values) * scales, load_doubles(values + DOUBLE_LANES) * scales)


cdef inline doubles residuals_of(
    doubles amounts, const double* weights, doubles means
) noexcept nogil:
    return amounts - load_doubles(weights) * means


cdef inline void quantize_rows(Int32Rows* rows) noexcept nogil:
    """Start on a node."""
    cdef const NodeSamples* node = rows.node
    if node.is_counted:
        borrow_counts(rows)
        return
    rows.weights = rows.own_weights
    cdef Py_ssize_t i = 0, n = node.size
    cdef const double* weights = node.weights
    cdef int32_t* units = rows.own_weights
    cdef doubles scales = splat_doubles(TOTAL_UNITS / node.total.weight)
    cdef ints weight, total = splat_ints(0), lightest = splat_ints(-1)
    while i < n:
        weight = to_units(weights + i, scales)
        store_ints(units + i, weight)
        total += weight
        lightest = min_unsigned(lightest, weight | ~lanes_below(n - i))
        i += LANES
    choose_units(rows, reduce_min_unsigned(lightest))
    rows.quantization.unit_sum = reduce_sum_ints(total)
    if rows.has_residuals:
        quantize_residuals(rows)
        rows.quantization.error = n + 16  # under 1 a row from truncation, under 6 from the doubles
    else:  # in each class, truncation hides under 1 a row. The rest is for float32
        rows.quantization.error = (2 * n + 512) * rows.ones_length


cdef inline void borrow_counts(Int32Rows* rows) noexcept nogil:
    """The rows of a counted node need no rounding. A unit is a weight of 1."""
    cdef const NodeSamples* node = rows.node
    cdef Quantization* units = &rows.quantization
    cdef int32_t lightest = 1 if node.repeats or node.rules.min_samples_leaf == 1 else INT32_MAX
    cdef Py_ssize_t i
    for i in range(node.size if lightest > 1 else 0):
        lightest = min(node.counts[i], lightest)
    rows.weights, rows.has_residuals, rows.root_slack = node.counts, False, 0
    units.unit_sum, units.total = <int32_t>node.total.weight, node.total.weight
    units.min_weight = max(node.rules.min_samples_leaf * lightest, node.min_leaf_weight)
    if not node.one_sum:
        describe_class_lengths(rows)
        units.error = 512 * rows.ones_length * node.total.weight / TOTAL_UNITS
        return
    rows.means[0], rows.means[1] = node.means[0], node.means[1]
    rows.bound_per_gain = 1 / (node.total.weight * (node.coefficients[0] + node.coefficients[1]))
    units.weight_per_residual = 1 / max(node.means[0], node.means[1])
    units.error = 4 * FLT_EPSILON * node.total.sums[0] * node.means[1]


cdef inline void choose_units(Int32Rows* rows, int32_t min_units) noexcept nogil:
    """Work out all that does not depend on how sums are rounded, given the lightest row."""
    cdef const NodeSamples* node = rows.node
    cdef double scale = TOTAL_UNITS / node.total.weight
    cdef double per_sample = scale if node.repeats else min_units
    rows.weight_scale, rows.quantization.total, rows.root_slack = scale, TOTAL_UNITS, 0
    rows.quantization.min_weight = max(
        node.rules.min_samples_leaf * per_sample, node.min_leaf_weight * scale
    )
    rows.has_residuals = node.one_sum or not node.is_classification
    if rows.has_residuals:
        choose_residual_unit(rows, min_units == 0)
    else:
        describe_class_lengths(rows)


cdef inline double max_quantized_deviation(const NodeSamples* node) noexcept nogil:
    """Return the largest |y - mean| for which any row of a regression stands after quantization."""
    cdef Py_ssize_t output, i
    cdef double y, deviation = 0
    for output in range(node.n_outputs):
        for i in range(node.size):
            y = node.weighted_y[output * node.stride + i] / node.weights[i]
            deviation = max(fabs(y - node.means[output]), deviation)
    return deviation


cdef inline void choose_residual_unit(Int32Rows* rows, bint has_tiny_rows) noexcept nogil:
    cdef const NodeSamples* node = rows.node
    cdef Py_ssize_t k, n = node.size
    cdef Py_ssize_t first = node.channels.size - node.n_outputs  # of two classes, skip one
    cdef double weight = node.total.weight, mean, coefficient = 0
    cdef double spread = node.squares  # becomes the sum of weight * (y - mean) ** 2
    cdef double max_deviation = 0  # of y from the mean
    for k in range(first, node.channels.size):
        mean = node.means[k]
        spread -= node.total.sums[k] * mean
        coefficient = max(node.coefficients[k] + first * node.coefficients[0], coefficient)
        max_deviation = max(max(node.highest - mean, mean - node.lowest), max_deviation)
    if has_tiny_rows and not node.is_classification:  # whose rounding has moved their y
        max_deviation = max(max_quantized_deviation(node), max_deviation)
    # By Cauchy-Schwarz, the magnitudes of the residuals sum to at most sqrt(weight * spread). They
    # would overflow if it were too small, and unless the sums are integers each row has rounded it.
    cdef double n_roundings = 1 if node.bag.integer_sums else n + 1
    spread = max(max(spread, 0) + 8 * n_roundings * DBL_EPSILON * node.squares, 1e-60 * weight)
    rows.residual_scale = TOTAL_UNITS / sqrt(weight * spread)
    rows.quantization.weight_per_residual = rows.weight_scale / (
        rows.residual_scale * max_deviation
    )
    rows.bound_per_gain = 1 / (coefficient * spread)


cdef inline void quantize_residuals(Int32Rows* rows) noexcept nogil:
    cdef const NodeSamples* node = rows.node
    cdef Py_ssize_t output, i, n = node.size, first = node.channels.size - node.n_outputs
    cdef const double* weights = node.weights
    cdef const double* weighted_y
    cdef int32_t* residuals
    cdef doubles means, scales = splat_doubles(rows.residual_scale), low, high
    for output in range(node.n_outputs):
        weighted_y = node.weighted_y + output * node.stride
        residuals = rows.residuals + output * node.stride
        means, i = splat_doubles(node.means[first + output]), 0
        while i < n:
            low, high = load_doubles(weighted_y + i), load_doubles(weighted_y + i + DOUBLE_LANES)
            low = residuals_of(low, weights + i, means)
            high = residuals_of(high, weights + i + DOUBLE_LANES, means)
            store_ints(residuals + i, to_ints(low * scales, high * scales))
            i += LANES


cdef inline void describe_class_lengths(Int32Rows* rows) noexcept nogil:
    """With three channels or more, a residual sum is a vector, and the bounds take its length."""
    cdef const NodeSamples* node = rows.node
    # A row of class k has the squared length common + coefficient * (1 - 2 * mean).
    cdef double coefficient_sum = 0, common = 0, max_own = 0
    cdef Py_ssize_t k
    for k in range(node.channels.size):
        rows.means[k], rows.coefficients[k] = node.means[k], node.coefficients[k]
        coefficient_sum += node.coefficients[k]
        common += node.coefficients[k] * node.means[k] * node.means[k]
        max_own = max(node.coefficients[k] * (1 - 2 * node.means[k]), max_own)
    rows.ones_length, rows.means_length = sqrt(coefficient_sum), sqrt(common)
    rows.quantization.weight_per_residual = 1 / sqrt(common + max_own)
    rows.bound_per_gain = 1 / node.total.weight

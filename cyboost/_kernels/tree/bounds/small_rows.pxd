# The rows of a small node as 32-bit integers, from which its upper bounds are computed.
#
# They differ from int32_rows.pxd's in that both scales are powers of two. So no root or quotient
# delays the search, and small integer weights stay exact. docs/algorithm.md derives each margin.

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport new_doubles, new_floats, new_ints
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    doubles,
    equal,
    ints,
    keep_high,
    keep_low,
    lane_numbers,
    load_doubles,
    load_ints,
    max_doubles,
    reduce_sum_doubles,
    reduce_sum_ints,
    shift_left,
    splat_doubles,
    splat_ints,
    store_doubles,
    store_ints,
)
from cyboost._kernels.gain.bin_bounds cimport Quantization
from cyboost._kernels.gain.criterion cimport first_channel
from cyboost._kernels.tree.bounds.int32_rows cimport (
    MAX_BOUNDED_CHANNELS,
    TOTAL_UNITS,
    residuals_of,
    to_units,
)
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples
from cyboost._kernels.tree.stats.quantize cimport unit_scale

cdef enum:
    MAX_SMALL_ROWS = 32
    TAG_ROWS = 16  # a tag has a bit for each of so many rows, and its weight above those
    WEIGHT_UNITS = 1 << 15  # the node weighs less
    INHERITED_ERROR = 400  # of a residual sum, if the mean is taken off it in float32


cdef struct SmallRows:
    const NodeSamples* node
    Py_ssize_t n_channels  # two classes count as one
    int32_t* lists  # [list][position]: the tags, each channel's residuals, and zeros
    double* residuals  # [channel][position], before they are rounded
    float* coefficients  # by channel, over the highest of them; then a zero
    Quantization quantization
    double weight_scale
    double residual_scale
    double y_scale  # of the node that was quantized
    double coefficient  # the highest
    double bound_per_gain


cdef inline void allocate_small_rows(SmallRows* rows, const NodeSamples* node, list arena) except *:
    cdef Py_ssize_t n_channels = min(node.max_channels, <Py_ssize_t>MAX_BOUNDED_CHANNELS)
    rows.node, rows.lists = node, new_ints(arena, (n_channels + 2) * MAX_SMALL_ROWS)
    rows.residuals = new_doubles(arena, n_channels * MAX_SMALL_ROWS)
    rows.coefficients = new_floats(arena, n_channels)


cdef inline bint has_exact_units(const NodeSamples* node) noexcept nogil:
    return node.bag.integer_weights and node.total.weight < WEIGHT_UNITS


cdef inline float small_bound_needed(const SmallRows* rows, double min_gain) noexcept nogil:
    """Return the least bound that a split of this gain can have, allowing for float32."""
    return min_gain * rows.bound_per_gain * (1 - 1e-4) if min_gain > 0 else 0


cdef inline double least_gain(const SmallRows* rows, double bound) noexcept nogil:
    """Return a gain that a split of this bound has, if the units are exact and the formula is."""
    cdef const Quantization* units = &rows.quantization
    cdef double margin = 8000 * units.error * units.error / (rows.weight_scale * units.total)
    return (bound * (1 - 1.2e-3) - margin) / rows.bound_per_gain


cdef inline void quantize_small_rows(SmallRows* rows) noexcept nogil:
    """Start on a node. It need not be prepared, if it has squared error and exact units."""
    cdef const NodeSamples* node = rows.node
    cdef Quantization* units = &rows.quantization
    rows.n_channels, rows.y_scale = 1 if node.one_sum else node.channels.size, node.y_scale
    rows.weight_scale = WEIGHT_UNITS * unit_scale(node.total.weight)
    units.total, units.weight_per_residual = node.total.weight * rows.weight_scale, 0
    rows.coefficient = share_coefficients(rows)
    if node.is_counted:
        scale_counts(rows)
    else:
        round_doubles(rows)
    if rows.n_channels > 1:
        memset(rows.lists + (rows.n_channels + 1) * MAX_SMALL_ROWS, 0, 4 * MAX_SMALL_ROWS)
    describe_gain(rows)


cdef inline void scale_counts(SmallRows* rows) noexcept nogil:
    """Times the node's weight, the residuals of counts are whole numbers, and nothing is lost."""
    cdef const NodeSamples* node = rows.node
    cdef double weight = node.total.weight
    cdef const double* sums = node.total.sums
    cdef double length = 2 * sums[0] * sums[1] if node.one_sum else weight * weight
    cdef int32_t step = <int32_t>(TOTAL_UNITS * unit_scale(length))
    cdef int32_t* residuals
    cdef Py_ssize_t k, i = 0, first = node.channels.size - rows.n_channels
    cdef ints count, channel, mean, own = splat_ints(<int32_t>weight * step)
    rows.residual_scale = weight * step
    rows.quantization.unit_sum, rows.quantization.error = <int32_t>rows.quantization.total, 0
    while i < node.size:
        count, channel = load_ints(node.counts + i), load_ints(node.row_channels + i)
        write_tag(rows, i, count * splat_ints(<int32_t>rows.weight_scale))
        residuals = rows.lists + i
        for k in range(first, node.channels.size):
            residuals += MAX_SMALL_ROWS
            mean = splat_ints(<int32_t>sums[k] * step)
            store_ints(residuals, count * ((equal(channel, splat_ints(k)) & own) - mean))
        i += LANES


cdef inline void round_doubles(SmallRows* rows) noexcept nogil:
    cdef const NodeSamples* node = rows.node
    cdef Quantization* units = &rows.quantization
    cdef double offset = 0
    cdef Py_ssize_t k
    units.unit_sum = round_weights(rows)
    for k in range(node.channels.size - rows.n_channels, node.channels.size):
        offset += fabs(node.means[k])
    # With a share of the mean in their length, the doubles' own errors stay under one unit.
    cdef double share = 2.0**-5 if node.is_centred else 2.0**-21
    cdef double length = find_residuals(rows) + share * offset * node.total.weight
    rows.residual_scale = TOTAL_UNITS * unit_scale(length + 1e-60)
    round_residuals(rows, rows.residual_scale)
    units.error = node.size + 2
    if rows.n_channels > 1:
        units.error *= sqrt(rows.n_channels)
    if not has_exact_units(node):  # a side may have lost all its weight
        units.weight_per_residual = rows.weight_scale / (
            rows.residual_scale * (longest_deviation(rows) + 2 * DBL_EPSILON * offset)
        )


cdef inline void inherit_units(SmallRows* rows, int32_t weight) noexcept nogil:
    """Start on a node of this many units, whose rows were quantized in an ancestor."""
    rows.quantization.total = rows.quantization.unit_sum = weight
    rows.quantization.error = INHERITED_ERROR
    describe_gain(rows)


cdef inline void describe_gain(SmallRows* rows) noexcept nogil:
    cdef const NodeSamples* node = rows.node
    cdef double scale = rows.residual_scale * (rows.y_scale / node.y_scale) / rows.weight_scale
    rows.bound_per_gain = scale * scale / (rows.coefficient * node.total.weight)
    rows.quantization.min_weight = 0
    if node.is_prepared:
        rows.quantization.min_weight = rows.weight_scale * max(
            node.rules.min_samples_leaf * node.repeats, node.min_leaf_weight
        )


cdef inline void write_tag(SmallRows* rows, size_t i, ints weight) noexcept nogil:
    """Tag a vector of rows, so that one sum gives a side's weight and lists its rows."""
    cdef ints bit = shift_left(splat_ints(1 << (i % TAG_ROWS)), lane_numbers())
    store_ints(rows.lists + i, shift_left(weight, splat_ints(TAG_ROWS)) | bit)


cdef inline int32_t round_weights(SmallRows* rows) noexcept nogil:
    """Write the tags, and return their total weight."""
    cdef const double* weights = rows.node.weights
    cdef doubles scales = splat_doubles(rows.weight_scale)
    cdef ints weight, total = splat_ints(0)
    cdef Py_ssize_t i = 0, n = rows.node.size
    while i < n:
        weight = to_units(weights + i, scales)
        write_tag(rows, i, weight)
        total += weight
        i += LANES
    return reduce_sum_ints(total)


cdef inline doubles write_residuals(
    const NodeSamples* node, const double* amounts, const int32_t* classes, int32_t k, double* out
) noexcept nogil:
    """Write channel k's residuals, and return their magnitudes' sum, in parts.

    A row adds its amount to the channel; given `classes`, only if it is of class k.
    """
    cdef const double* weights = node.weights
    cdef doubles means = splat_doubles(node.means[k]), total = splat_doubles(0), low, high
    cdef Py_ssize_t i = 0, n = node.size
    cdef ints is_own
    while i < n:
        low, high = load_doubles(amounts + i), load_doubles(amounts + i + DOUBLE_LANES)
        if classes != NULL:
            is_own = equal(load_ints(classes + i), splat_ints(k))
            low, high = keep_low(low, is_own), keep_high(high, is_own)
        low = residuals_of(low, weights + i, means)
        high = residuals_of(high, weights + i + DOUBLE_LANES, means)
        store_doubles(out + i, low)
        store_doubles(out + i + DOUBLE_LANES, high)
        total += max_doubles(low, -low) + max_doubles(high, -high)
        i += LANES
    return total


cdef inline double find_residuals(SmallRows* rows) noexcept nogil:
    """Fill `residuals`, and return the sum of their magnitudes."""
    cdef const NodeSamples* node = rows.node
    cdef double* out = rows.residuals
    cdef Py_ssize_t output, k, first
    cdef doubles total = splat_doubles(0)
    if node.one_sum:
        total = write_residuals(node, node.weighted_y, NULL, node.channels.size - 1, out)
        return reduce_sum_doubles(total)
    for output in range(node.n_outputs):
        first = output * node.stride
        if not node.is_classification:
            total += write_residuals(node, node.weighted_y + first, NULL, output, out)
            out += MAX_SMALL_ROWS
            continue
        for k in range(first_channel(&node.channels, output), node.channels.ends[output]):
            total += write_residuals(node, node.weights, node.row_channels + first, k, out)
            out += MAX_SMALL_ROWS
    return reduce_sum_doubles(total)


cdef inline void round_residuals(SmallRows* rows, double scale) noexcept nogil:
    cdef const double* residuals = rows.residuals
    cdef int32_t* rounded = rows.lists + MAX_SMALL_ROWS
    cdef doubles scales = splat_doubles(scale)
    cdef Py_ssize_t k, i, n = rows.node.size
    for k in range(rows.n_channels):
        i = k * MAX_SMALL_ROWS
        while i < k * MAX_SMALL_ROWS + n:
            store_ints(rounded + i, to_units(residuals + i, scales))
            i += LANES


cdef inline double share_coefficients(SmallRows* rows) noexcept nogil:
    """Fill `coefficients`, and return the highest, which they are fractions of."""
    cdef const NodeSamples* node = rows.node
    cdef const double* own = node.coefficients
    cdef double highest = 0
    cdef Py_ssize_t k
    if rows.n_channels == 1:
        rows.coefficients[0] = 1
        return own[0] + own[1] if node.is_prepared else 1
    for k in range(rows.n_channels):
        highest = max(own[k] if node.is_prepared else 1, highest)
    for k in range(rows.n_channels):
        rows.coefficients[k] = own[k] / highest if node.is_prepared and own[k] < highest else 1
    rows.coefficients[rows.n_channels] = 0
    return highest


cdef inline double longest_deviation(const SmallRows* rows) noexcept nogil:
    """Return the longest residual that any row has for each 1 of its weight."""
    cdef const NodeSamples* node = rows.node
    cdef double residual, squares, longest = 0
    cdef Py_ssize_t i, k
    for i in range(node.size):
        squares = 0
        for k in range(rows.n_channels):
            residual = rows.residuals[k * MAX_SMALL_ROWS + i]
            squares += rows.coefficients[k] * residual * residual
        longest = max(squares / (node.weights[i] * node.weights[i]), longest)
    return sqrt(longest)

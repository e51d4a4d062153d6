# The statistics of a node in a regression: the mean and impurity of each output.
#
# Integer sums are left as they are, to equal scikit-learn's. Otherwise y is centred on the node's
# mean and scaled by a power of two, so that no offset or magnitude of y costs any digits. Poisson's
# criterion depends on the offset, and is only scaled.

from libc.math cimport INFINITY, log, sqrt
from libc.stdint cimport int32_t

from cyboost._kernels.common.checks cimport static_assert
from cyboost._kernels.common.node cimport Node
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    doubles,
    gather_doubles,
    load_doubles,
    max_doubles,
    reduce_max_doubles,
    reduce_sum_doubles,
    splat_doubles,
    splice_doubles,
    store_doubles,
)
from cyboost._kernels.gain.criterion cimport POISSON, divergence
from cyboost._kernels.tree.bag cimport Bag, Target
from cyboost._kernels.tree.slices cimport for_slices, is_shared
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples, set_total_weight
from cyboost._kernels.tree.stats.quantize cimport (
    BANKS,
    quantize_positive,
    quantize_signed,
    unit_scale,
)

cdef enum:
    MAX_SUMMED_IN_ORDER = 16  # rows: so few are summed one by one, and round as in scikit-learn


cdef struct OutputSummary:
    double weight
    double total  # of weight * y
    double lowest
    double highest


cdef inline Py_ssize_t round_up_to_banks(Py_ssize_t n) noexcept nogil:
    static_assert(<int>BANKS % <int>DOUBLE_LANES == 0)
    return (n + BANKS - 1) & -<Py_ssize_t>BANKS


cdef inline void gather_slice(
    void* context, Py_ssize_t _, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Gather the weights and the only output of y."""
    cdef const NodeSamples* node = <NodeSamples*>context
    cdef const int32_t* rows = node.rows
    cdef const double* all_weights = node.bag.weights
    cdef bint unit_weights = node.bag.unit_weights
    cdef const double* all_y = node.bag.target.y
    cdef double* weights = node.weights
    cdef double* y = node.y
    while start < stop:
        store_doubles(y + start, gather_doubles(all_y, rows + start, 1))
        if not unit_weights:
            store_doubles(weights + start, gather_doubles(all_weights, rows + start, 1))
        start += DOUBLE_LANES


cdef inline OutputSummary gather_output(NodeSamples* node, Py_ssize_t output) noexcept nogil:
    """Gather the weights and one output of y. Each call below compiles to a loop of its own.

    Threads can share the gathering, but not the sums, whose rounding depends on their order.
    """
    cdef bint unit_weights = node.bag.unit_weights
    node.weights = node.own_weights
    if unit_weights:
        node.weights = <double*>node.bag.weights + node.bag.target.n_rows - node.size
    if is_shared(node.pool, node.size) and node.n_outputs == 1:
        for_slices(node.pool, gather_slice, node, node.size)
        if unit_weights:
            return summarize_output(node, output, True, True)
        return summarize_output(node, output, False, True)
    if unit_weights:
        return summarize_output(node, output, True, False)
    return summarize_output(node, output, False, False)


cdef inline OutputSummary summarize_output(
    NodeSamples* node, Py_ssize_t output, bint unit_weights, bint is_gathered
) noexcept nogil:
    """Rows of no weight fill up the last vector."""
    cdef const int32_t* rows = node.rows
    cdef const double* all_weights = node.bag.weights
    cdef const double* all_y = node.bag.target.y + output
    cdef double* weights = node.weights
    cdef double* y = node.y + output * node.stride
    cdef Py_ssize_t bank, i, n = node.size, step = node.n_outputs
    cdef doubles zeros = splat_doubles(0), first = splat_doubles(all_y[rows[0] * step])
    cdef doubles weight, total, w, v, highest = first, negated = -first
    cdef OutputSummary summary = OutputSummary(0, 0, 0, 0)
    for bank in range(BANKS // DOUBLE_LANES):
        weight, total, i = zeros, zeros, bank * DOUBLE_LANES
        while i < round_up_to_banks(n):
            if unit_weights:
                w = splat_doubles(1)
            elif is_gathered:
                w = load_doubles(weights + i)
            else:
                w = gather_doubles(all_weights, rows + i, 1)
            v = load_doubles(y + i) if is_gathered else gather_doubles(all_y, rows + i, step)
            if n - i < DOUBLE_LANES or not (unit_weights or is_gathered):
                w, v = splice_doubles(w, n - i, zeros), splice_doubles(v, n - i, first)
            if n - i < DOUBLE_LANES or not is_gathered:
                store_doubles(y + i, v)
                if not unit_weights:
                    store_doubles(weights + i, w)
            weight += w
            total += w * v
            highest, negated = max_doubles(v, highest), max_doubles(-v, negated)
            i += BANKS
        summary.weight += reduce_sum_doubles(weight)
        summary.total += reduce_sum_doubles(total)
    if not unit_weights:
        store_doubles(weights + round_up_to_banks(n), zeros)
    if n <= MAX_SUMMED_IN_ORDER:
        summary.total = 0
        for i in range(round_up_to_banks(n) // BANKS):  # fewer lengths are easier to predict
            for bank in range(BANKS):
                summary.total += weights[i * BANKS + bank] * y[i * BANKS + bank]
    summary.lowest, summary.highest = -reduce_max_doubles(negated), reduce_max_doubles(highest)
    return summary


cdef inline void describe_one_row(
    const Bag* bag, Py_ssize_t row, Node* out, double* value
) noexcept nogil:
    """Describe a leaf of only this row."""
    cdef const Target* target = &bag.target
    cdef Py_ssize_t output, n_outputs = target.n_outputs
    out.weight = 1 if bag.unit_weights else bag.weights[row]
    out.n_samples = <Py_ssize_t>out.weight if bag.repeats else 1
    value[0] = target.y[row * n_outputs]
    for output in range(1, n_outputs):
        value[output] = target.y[row * n_outputs + output]


cdef inline bint describe_regression(
    NodeSamples* node, Py_ssize_t n_outputs, Node* out, double* value
) noexcept nogil:
    """Describe the node, and return whether it is pure."""
    cdef const Bag* bag = node.bag
    cdef Py_ssize_t output
    cdef bint is_centred, is_pure = True
    cdef double low, high, centre
    cdef OutputSummary summary
    out.impurity = 0
    if node.size == 1:
        describe_one_row(bag, node.rows[0], out, value)
        return True
    node.is_centred = is_centred = not bag.integer_sums and node.rules.criterion != POISSON
    node.lowest, node.highest, summary.weight = INFINITY, -INFINITY, 0
    for output in range(n_outputs):
        summary = gather_output(node, output)
        low, high, centre = summary.lowest, summary.highest, summary.total / summary.weight
        value[output] = centre if low <= centre <= high else low / 2 + high / 2
        node.centres[output] = centre = value[output] if is_centred else 0
        node.lowest, node.highest = min(low - centre, node.lowest), max(high - centre, node.highest)
        is_pure &= low == high
    out.weight = summary.weight
    if not is_pure:
        set_total_weight(node, summary.weight)
        weigh_targets(node, n_outputs)
        out.impurity = find_mean_and_impurity(node, n_outputs, value)
    return is_pure


cdef inline void weigh_targets(NodeSamples* node, Py_ssize_t n_outputs) noexcept nogil:
    """Choose y_scale, and compute `weighted_y` with its sums and the sum of squares."""
    cdef Py_ssize_t output, bank, i, n = round_up_to_banks(node.size)
    cdef const double* weights = node.weights
    cdef const double* y
    cdef double* weighted_y
    cdef double scale = 1 if node.bag.integer_sums else unit_scale(max(node.highest, -node.lowest))
    cdef double squares = 0, total, own_squares
    cdef doubles y_scale = splat_doubles(scale), weight_scale = splat_doubles(node.weight_scale)
    cdef doubles centre, offset, weighted, totals, all_squares
    for output in range(n_outputs):
        y, weighted_y = node.y + output * node.stride, node.weighted_y + output * node.stride
        centre = splat_doubles(node.centres[output] * scale)
        total = own_squares = 0
        for bank in range(BANKS // DOUBLE_LANES):
            totals, all_squares, i = splat_doubles(0), splat_doubles(0), bank * DOUBLE_LANES
            while i < n:
                offset = load_doubles(y + i) * y_scale - centre
                weighted = load_doubles(weights + i) * weight_scale * offset
                store_doubles(weighted_y + i, weighted)
                totals += weighted
                all_squares += weighted * offset
                i += BANKS
            total += reduce_sum_doubles(totals)
            own_squares += reduce_sum_doubles(all_squares)
        store_doubles(weighted_y + n, splat_doubles(0))
        if node.size <= MAX_SUMMED_IN_ORDER:
            total = 0
            for i in range(n // BANKS):
                for bank in range(BANKS):
                    total += weighted_y[i * BANKS + bank]
        node.total.sums[output] = total
        squares += own_squares
    node.y_scale, node.squares = scale, squares
    node.lowest *= scale
    node.highest *= scale


cdef inline double find_mean_and_impurity(
    NodeSamples* node, Py_ssize_t n_outputs, double* value
) noexcept nogil:
    """Write each output's mean, and return the variance or half the mean Poisson deviance."""
    cdef Py_ssize_t output
    cdef double weight = node.total.weight, unit = 1 / node.y_scale  # exactly
    cdef double mean, variance = node.squares / weight
    for output in range(n_outputs):
        node.means[output] = mean = node.total.sums[output] / weight
        variance -= mean * mean
        value[output] = node.centres[output] + mean * unit
    if node.rules.criterion == POISSON:
        return half_poisson_deviance(node, value) / (weight * n_outputs)
    if n_outputs > 1:
        variance /= n_outputs
    return max(0, variance * unit * unit)


cdef inline double half_poisson_deviance(
    const NodeSamples* node, const double* means
) noexcept nogil:
    cdef Py_ssize_t output, i
    cdef double y, total = 0
    for output in range(node.n_outputs):
        for i in range(node.size):
            y = node.y[output * node.stride + i]
            if not node.bag.integer_sums:
                total += node.weights[i] * node.weight_scale * divergence(y, means[output])
            elif y > 0:
                total += node.weights[i] * (y * log(y / means[output]))
    return max(0, total)


cdef inline void quantize_targets(NodeSamples* node) noexcept nogil:
    """Quantize `weighted_y`, whose magnitudes sum to at most sqrt(weight * squares)."""
    cdef Py_ssize_t output
    cdef double* weighted_y
    cdef double* sums = node.total.sums
    for output in range(node.n_outputs):
        weighted_y = node.weighted_y + output * node.stride
        if node.rules.criterion == POISSON:
            sums[output] = quantize_positive(node.pool, weighted_y, node.size, 1, sums[output])
            widen_range(node, weighted_y)
        else:
            sums[output] = quantize_signed(
                node.pool, weighted_y, node.size, sqrt(node.total.weight * node.squares)
            )


cdef inline void widen_range(NodeSamples* node, const double* weighted_y) noexcept nogil:
    """Extend `lowest` and `highest` to the y for which each row stands after quantization."""
    cdef Py_ssize_t i
    for i in range(node.size):
        node.lowest = min(weighted_y[i] / node.weights[i], node.lowest)
        node.highest = max(weighted_y[i] / node.weights[i], node.highest)

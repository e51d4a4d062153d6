# A node's rows in a regression: gathering them, and describing the node.

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t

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
from cyboost._kernels.tree.engine cimport Engine, Sample
from cyboost._kernels.tree.stats.quantize cimport BANKS, set_weight, unit_scale

cdef enum:
    MOST_IN_ORDER = 16  # so few rows are summed in their order, which rounds as scikit-learn does


cdef struct Gathered:  # one output of a node
    double weight
    double total
    double lowest
    double highest


cdef inline Py_ssize_t round_up(Py_ssize_t n) noexcept nogil:
    return (n + BANKS - 1) & -<Py_ssize_t>BANKS


cdef inline Gathered gather_numbers(Engine* e, Py_ssize_t output) noexcept nogil:
    """Copy the weights, and y into `amounts`. Rows of no weight fill up the last vector."""
    cdef const Sample* s = &e.sample
    cdef const int32_t* rows = s.rows
    cdef const double* row_weights = e.bag.weights
    cdef const double* y = e.data.y + output
    cdef double* weights = s.weights
    cdef double* amounts = s.amounts + output * s.stride
    cdef Py_ssize_t bank, i, n = s.size, step = e.data.n_outputs
    cdef doubles zeros = splat_doubles(0), first = splat_doubles(y[rows[0] * step])
    cdef doubles weight, total, w, v, highest = first, negated = -first
    cdef Gathered found = Gathered(0, 0, 0, 0)
    for bank in range(BANKS // DOUBLE_LANES):
        weight, total, i = zeros, zeros, bank * DOUBLE_LANES
        while i < round_up(n):
            w = splice_doubles(gather_doubles(row_weights, rows + i, 1), n - i, zeros)
            v = splice_doubles(gather_doubles(y, rows + i, step), n - i, first)
            store_doubles(weights + i, w)
            store_doubles(amounts + i, v)
            weight += w
            total += w * v
            highest, negated = max_doubles(v, highest), max_doubles(-v, negated)
            i += BANKS
        found.weight += reduce_sum_doubles(weight)
        found.total += reduce_sum_doubles(total)
    store_doubles(weights + round_up(n), zeros)
    store_doubles(amounts + round_up(n), zeros)
    if n <= MOST_IN_ORDER:
        found.total = 0
        for i in range(n):
            found.total += weights[i] * amounts[i]
    found.lowest, found.highest = -reduce_max_doubles(negated), reduce_max_doubles(highest)
    return found


cdef inline bint describe_numbers(Engine* e, Node* node, double* value) noexcept nogil:
    cdef Sample* s = &e.sample
    cdef Py_ssize_t output, n_outputs = e.data.n_outputs
    cdef bint centred = not e.bag.whole_sums and e.rules.criterion != POISSON, pure = True
    cdef double low, high, centre
    cdef Gathered found
    node.impurity = 0
    if s.size == 1:  # half of a full tree
        node.weight = e.bag.weights[s.rows[0]]
        for output in range(n_outputs):
            value[output] = e.data.y[s.rows[0] * n_outputs + output]
        return True
    s.lowest, s.highest, found.weight = INFINITY, -INFINITY, 0
    for output in range(n_outputs):
        found = gather_numbers(e, output)
        low, high, centre = found.lowest, found.highest, found.total / found.weight
        value[output] = centre if low <= centre <= high else low / 2 + high / 2
        s.centres[output] = centre = value[output] if centred else 0
        s.lowest, s.highest = min(low - centre, s.lowest), max(high - centre, s.highest)
        pure &= low == high
    set_weight(e, node, found.weight)
    if not pure:
        measure_numbers(e, node, value)
    return pure


cdef inline void measure_numbers(Engine* e, Node* node, double* value) noexcept nogil:
    """Turn the gathered y into amounts, and find the mean and impurity from those."""
    cdef Sample* s = &e.sample
    cdef Py_ssize_t output, bank, i, n = round_up(s.size), n_outputs = e.data.n_outputs
    cdef const double* weights = s.weights
    cdef double* amounts
    cdef double scale = 1 if e.bag.whole_sums else unit_scale(max(s.highest, -s.lowest))
    cdef double weight = s.total.weight, squares = 0, total, own_squares, mean, impurity
    cdef doubles scales = splat_doubles(scale), weight_scale = splat_doubles(s.weight_scale)
    cdef doubles centre, offset, amount, totals, all_squares
    for output in range(n_outputs):
        amounts, centre = s.amounts + output * s.stride, splat_doubles(s.centres[output] * scale)
        total = own_squares = 0
        for bank in range(BANKS // DOUBLE_LANES):
            totals, all_squares, i = splat_doubles(0), splat_doubles(0), bank * DOUBLE_LANES
            while i < n:
                offset = load_doubles(amounts + i) * scales - centre
                amount = load_doubles(weights + i) * weight_scale * offset
                store_doubles(amounts + i, amount)
                totals += amount
                all_squares += amount * offset
                i += BANKS
            total += reduce_sum_doubles(totals)
            own_squares += reduce_sum_doubles(all_squares)
        if s.size <= MOST_IN_ORDER:
            total = 0
            for i in range(s.size):
                total += amounts[i]
        s.total.sums[output] = total
        squares += own_squares
    s.y_scale, s.squares = scale, squares
    s.lowest *= scale
    s.highest *= scale
    impurity = squares / weight
    for output in range(n_outputs):
        mean = s.total.sums[output] / weight
        impurity -= mean * mean
        value[output] = s.centres[output] + mean / scale
    if e.rules.criterion == POISSON:
        node.impurity = poisson_deviance(e, value) / (weight * n_outputs)
    else:
        node.impurity = max(0, impurity / n_outputs / scale / scale)


cdef inline double poisson_deviance(const Engine* e, const double* means) noexcept nogil:
    cdef const Sample* s = &e.sample
    cdef Py_ssize_t output, i
    cdef double y, total = 0
    for output in range(e.data.n_outputs):
        for i in range(s.size):
            y = e.data.y[s.rows[i] * e.data.n_outputs + output]
            if not e.bag.whole_sums:
                total += s.weights[i] * s.weight_scale * divergence(y, means[output])
            elif y > 0:
                total += s.weights[i] * (y * log(y / means[output]))
    return max(0, total)

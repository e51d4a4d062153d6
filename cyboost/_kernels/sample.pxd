# A node's rows: gathering them, describing the node, and making its sums exact.
#
# Before a search, weights and amounts are rounded to a grid on which the node's totals just fit
# 53 bits. That loses no more than summing them would, and from then on every sum is exact. So no
# result depends on the order of additions, on vector width, or on which search found the split.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, log, sqrt
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from cyboost._kernels.criterion cimport (
    ABSOLUTE_ERROR,
    POISSON,
    SQUARED_ERROR,
    class_impurity,
    divergence,
    emphasis,
    side_proxy,
)
from cyboost._kernels.engine cimport Engine, Sample
from cyboost._kernels.lanes cimport (
    HALF,
    LANES,
    all_doubles,
    all_ints,
    double_lane,
    doubles,
    doubles_up_to,
    equal,
    gather_doubles,
    gather_ints,
    high_doubles,
    ints,
    lanes_below,
    largest_of_doubles,
    load_doubles,
    load_ints,
    low_doubles,
    max_doubles,
    permute,
    shift_right,
    splice_doubles,
    store_doubles,
    store_ints,
    sum_of_doubles,
)
from cyboost._kernels.node cimport Node

cdef enum:
    BANKS = 4  # copies of a total, whatever the width of a vector, so that rows need not wait


cdef inline double unit_scale(double x) noexcept nogil:
    """The power of two that brings x into [1/2, 1), as far as there is one."""
    cdef uint64_t pattern
    memcpy(&pattern, &x, 8)
    pattern = (2045 - min(pattern >> 52, <uint64_t>2044)) << 52
    memcpy(&x, &pattern, 8)
    return x


cdef inline bint describe_sums(
    Engine* e, Node* node, double* value, const double* class_weights
) noexcept nogil:
    """Fill in the node and its value from `sample.rows`, and say if it is pure.

    A counted bag may know the node's class weights already. Then no row is read.
    """
    cdef Sample* s = &e.sample
    cdef bint pure
    if e.data.labels != NULL:
        pure = describe_classes(
            e, node, value, gather_classes(e) if class_weights == NULL else class_weights
        )
    else:
        pure = describe_numbers(e, node, value)
    s.total.count = node.weight if e.bag.repeats else s.size
    node.n_samples = <Py_ssize_t>s.total.count
    return pure


cdef inline void set_weight(Engine* e, Node* node, double weight) noexcept nogil:
    node.weight = weight
    e.sample.weight_scale = 1 if e.bag.whole_weights else unit_scale(weight)
    e.sample.total.weight = weight * e.sample.weight_scale


cdef inline void tally_two_classes(
    const int32_t* classes, const double* weights, Py_ssize_t n, double* totals
) noexcept nogil:
    """The banks are kept in vector registers."""
    cdef doubles firsts, seconds, first
    cdef Py_ssize_t i, lane, part
    for part in range(BANKS // HALF):
        firsts = seconds = all_doubles(0)
        i = part * HALF
        while i < n:
            first = doubles_up_to(weights + i, classes + i, 0)
            firsts += first
            seconds += load_doubles(weights + i) - first
            i += BANKS
        for lane in range(HALF):
            totals[2 * (part * HALF + lane)] = double_lane(firsts, lane)
            totals[2 * (part * HALF + lane) + 1] = double_lane(seconds, lane)


cdef inline void tally_classes(
    const Sample* s, const double* weights, Py_ssize_t n_outputs, Py_ssize_t size, double* totals
) noexcept nogil:
    """Sum weights by `s.classes`. The totals need room for BANKS times their size."""
    cdef Py_ssize_t output, i, k, bank, n = s.size
    cdef Py_ssize_t n_banked = n - n % BANKS if n > 2 * size + 16 else 0
    cdef const int32_t* classes
    memset(totals, 0, (BANKS if n_banked else 1) * size * sizeof(double))
    for output in range(n_outputs):
        classes = s.classes + output * s.stride
        if n_banked and size == 2 and n_outputs == 1:
            tally_two_classes(classes, weights, n_banked, totals)
        else:
            for i in range(n_banked // BANKS):
                for bank in range(BANKS):
                    totals[bank * size + classes[i * BANKS + bank]] += weights[i * BANKS + bank]
        for i in range(n_banked, n):
            totals[classes[i]] += weights[i]
    for bank in range(1, BANKS if n_banked else 1):
        for k in range(size):
            totals[k] += totals[bank * size + k]


cdef inline const double* gather_classes(Engine* e) noexcept nogil:
    """Number the classes of all outputs in one series, and return their weights."""
    cdef Sample* s = &e.sample
    cdef Py_ssize_t output, i, n = s.size, n_classes = e.data.n_classes, step = e.data.n_outputs
    cdef const int32_t* rows = s.rows
    cdef const int32_t* labels = e.data.labels
    cdef const double* row_weights = e.bag.weights
    cdef double* weights = s.weights
    cdef int32_t* classes = s.classes
    cdef Py_ssize_t row
    for i in range(n):
        row = rows[i]
        classes[i], weights[i] = labels[row if step == 1 else row * step], row_weights[row]
    for output in range(1, step):
        for i in range(n):
            classes[output * s.stride + i] = labels[rows[i] * step + output] + output * n_classes
    tally_classes(s, weights, step, step * n_classes, s.class_weights)
    return s.class_weights


cdef inline bint describe_classes(
    Engine* e, Node* node, double* value, const double* totals
) noexcept nogil:
    """Only the classes that are present get a channel."""
    cdef Sample* s = &e.sample
    cdef Py_ssize_t output, k, size = 0, n_classes = e.data.n_classes
    cdef int32_t* present = s.channel_classes
    cdef double* sums = s.total.sums
    cdef double weight = 0
    for output in range(e.data.n_outputs):
        for k in range(output * n_classes, (output + 1) * n_classes):
            present[size], value[k] = k, 0
            size += totals[k] > 0
        s.channels.ends[output] = size
    s.channels.size = size
    for k in range(s.channels.ends[0]):
        weight += totals[present[k]]
    set_weight(e, node, weight)
    for k in range(size):
        s.class_channels[present[k]] = k
        sums[k] = totals[present[k]] * s.weight_scale
        value[present[k]] = totals[present[k]] / weight
    node.impurity = max(
        0, class_impurity(e.rules.criterion, &s.channels, s.total.sums, s.total.weight)
    )
    return size == e.data.n_outputs


cdef struct Gathered:  # one output of a node
    double weight
    double total
    double lowest
    double highest


cdef inline Gathered gather_numbers(Engine* e, Py_ssize_t output) noexcept nogil:
    """Copy the weights, and y into `amounts`. Rows of no weight fill up the last vector."""
    cdef const Sample* s = &e.sample
    cdef const int32_t* rows = s.rows
    cdef const double* row_weights = e.bag.weights
    cdef const double* y = e.data.y + output
    cdef double* weights = s.weights
    cdef double* amounts = s.amounts + output * s.stride
    cdef Py_ssize_t bank, i, n = s.size, step = e.data.n_outputs
    cdef doubles zeros = all_doubles(0), first = all_doubles(y[rows[0] * step])
    cdef doubles weight, total, w, v, highest = first, negated = -first
    cdef Gathered found = Gathered(0, 0, 0, 0)
    for bank in range(BANKS // HALF):
        weight, total, i = zeros, zeros, bank * HALF
        while i < round_up(n):
            w = splice_doubles(gather_doubles(row_weights, rows + i, 1), n - i, zeros)
            v = splice_doubles(gather_doubles(y, rows + i, step), n - i, first)
            store_doubles(weights + i, w)
            store_doubles(amounts + i, v)
            weight += w
            total += w * v
            highest, negated = max_doubles(v, highest), max_doubles(-v, negated)
            i += BANKS
        found.weight += sum_of_doubles(weight)
        found.total += sum_of_doubles(total)
    store_doubles(weights + round_up(n), zeros)
    store_doubles(amounts + round_up(n), zeros)
    found.lowest, found.highest = -largest_of_doubles(negated), largest_of_doubles(highest)
    return found


cdef inline Py_ssize_t round_up(Py_ssize_t n) noexcept nogil:
    return (n + BANKS - 1) & -<Py_ssize_t>BANKS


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
    cdef doubles scales = all_doubles(scale), weight_scale = all_doubles(s.weight_scale)
    cdef doubles centre, offset, amount, totals, all_squares
    for output in range(n_outputs):
        amounts, centre = s.amounts + output * s.stride, all_doubles(s.centres[output] * scale)
        total = own_squares = 0
        for bank in range(BANKS // HALF):
            totals, all_squares, i = all_doubles(0), all_doubles(0), bank * HALF
            while i < n:
                offset = load_doubles(amounts + i) * scales - centre
                amount = load_doubles(weights + i) * weight_scale * offset
                store_doubles(amounts + i, amount)
                totals += amount
                all_squares += amount * offset
                i += BANKS
            total += sum_of_doubles(totals)
            own_squares += sum_of_doubles(all_squares)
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


cdef inline double snap_signed(double* values, Py_ssize_t n, double bound) noexcept nogil:
    """Round values, whose sizes sum to at most `bound`, to their grid. Return their sum."""
    cdef doubles magic = all_doubles(3 / unit_scale(bound)), total = all_doubles(0), snapped
    cdef Py_ssize_t i = 0
    while i < n:
        snapped = (load_doubles(values + i) + magic) - magic
        store_doubles(values + i, snapped)
        total += snapped
        i += HALF
    return sum_of_doubles(total)


cdef inline double snap_positive(
    double* values, Py_ssize_t n, double scale, double bound
) noexcept nogil:
    """The same for values that, if positive, must stay so."""
    cdef double magic = 1 / unit_scale(bound), step = magic * DBL_EPSILON, total = 0
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = max((values[i] * scale + magic) - magic, step if values[i] > 0 else 0)
        total += values[i]
    return total


cdef inline void make_exact(Engine* e) noexcept nogil:
    """Ready an impure node for a search."""
    cdef Sample* s = &e.sample
    cdef Py_ssize_t output
    cdef double* amounts
    if not e.bag.whole_weights:
        s.total.weight = snap_positive(s.weights, s.size, s.weight_scale, s.total.weight)
    s.min_leaf_weight = e.rules.min_weight_fraction_leaf * e.bag.weight * s.weight_scale
    if e.data.labels != NULL:
        s.single = s.channels.size == 2 and e.data.n_outputs == 1
        if e.bag.counted:
            read_tags(e)
        else:
            number_classes(e)
        if s.single:
            s.squares, s.lowest, s.highest = s.total.sums[1], 0, 1
    elif not e.bag.whole_sums:
        for output in range(e.data.n_outputs):
            amounts = s.amounts + output * s.stride
            if e.rules.criterion == POISSON:
                s.total.sums[output] = snap_positive(amounts, s.size, 1, s.total.sums[output])
            else:
                s.total.sums[output] = snap_signed(
                    amounts, s.size, sqrt(s.total.weight * s.squares)
                )


cdef inline void number_classes(Engine* e) noexcept nogil:
    cdef Sample* s = &e.sample
    cdef Py_ssize_t output, i, n = s.size
    cdef int32_t* classes = s.classes
    cdef const int32_t* channels = s.class_channels
    cdef const double* weights = s.weights
    cdef double* amounts = s.amounts
    cdef double* sums = s.total.sums
    if s.channels.size < e.data.n_outputs * e.data.n_classes:
        for output in range(e.data.n_outputs):
            for i in range(output * s.stride, output * s.stride + n):
                classes[i] = channels[classes[i]]
    if not e.bag.whole_weights:
        tally_classes(s, weights, e.data.n_outputs, s.channels.size, sums)
    if s.single:
        for i in range(n):
            amounts[i] = weights[i] * classes[i]
    memset(s.weights + n, 0, LANES * sizeof(double))
    memset(amounts + n, 0, LANES * sizeof(double))


cdef inline void read_tags(Engine* e) noexcept nogil:
    """Gather the rows of a counted bag, and number their classes, in one pass."""
    cdef Sample* s = &e.sample
    cdef const int32_t* tags = e.bag.tags
    cdef const int32_t* rows = s.rows
    cdef const int32_t* channels = s.class_channels
    cdef int32_t* classes = s.classes
    cdef double* weights = s.weights
    cdef double* amounts = s.amounts
    cdef Py_ssize_t i = 0, n = s.size
    cdef bint single = s.single, few = e.data.n_classes <= LANES
    cdef ints bits = all_ints(e.bag.class_bits), mask = all_ints((1 << e.bag.class_bits) - 1)
    cdef ints second = all_ints(s.channel_classes[1]), counts, own
    while i < n:
        own = gather_ints(tags, rows + i) & lanes_below(n - i)
        counts, own = shift_right(own, bits), own & mask
        store_doubles(weights + i, low_doubles(counts))
        store_doubles(weights + i + HALF, high_doubles(counts))
        if single:
            own = equal(own, second)
            store_doubles(amounts + i, low_doubles(counts & own))
            store_doubles(amounts + i + HALF, high_doubles(counts & own))
            own = -own
        elif few:
            own = permute(load_ints(channels), own)
        else:
            own = gather_ints(channels, <const int32_t*>&own)
        store_ints(classes + i, own)
        i += LANES


cdef inline void start_search(Engine* e) noexcept nogil:
    cdef Sample* s = &e.sample
    cdef Py_ssize_t k
    cdef double size = s.total.weight
    make_exact(e)
    e.search.best.feature = e.search.column_feature = -1
    e.search.best_proxy = e.search.bar = -INFINITY
    if e.rules.criterion == ABSOLUTE_ERROR:
        return
    for k in range(s.channels.size):
        s.means[k] = s.total.sums[k] / s.total.weight
        s.emphases[k] = emphasis(e.rules.criterion, &s.channels, s.means[k])
    store_doubles(s.emphases + s.channels.size, all_doubles(0))
    s.channels.means = NULL if e.bag.whole_sums else s.means
    e.search.unsplit_proxy = side_proxy(
        e.rules.criterion, &s.channels, s.total.sums, s.total.weight
    )
    if e.rules.criterion == SQUARED_ERROR:
        size = s.squares
    elif e.rules.criterion == POISSON:
        size = sqrt(s.total.weight * s.squares)
    e.search.noise = (
        (64 + 4 * s.channels.size) * DBL_EPSILON * (size + fabs(e.search.unsplit_proxy))
    )

# A node's rows in a classification: gathering them, and describing the node.

from libc.stdint cimport int32_t
from libc.string cimport memset

from cyboost._kernels.common.node cimport Node
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    double_lane,
    doubles,
    doubles_up_to,
    equal,
    gather_ints,
    high_doubles,
    ints,
    lanes_below,
    load_doubles,
    load_ints,
    low_doubles,
    permute,
    shift_right,
    splat_doubles,
    splat_ints,
    store_doubles,
    store_ints,
)
from cyboost._kernels.gain.criterion cimport class_impurity
from cyboost._kernels.tree.engine cimport Engine, Sample
from cyboost._kernels.tree.stats.quantize cimport BANKS, set_weight


cdef inline void tally_two_classes(
    const int32_t* classes, const double* weights, Py_ssize_t n, double* totals
) noexcept nogil:
    """The banks are kept in vector registers."""
    cdef doubles firsts, seconds, first
    cdef Py_ssize_t i, lane, part
    for part in range(BANKS // DOUBLE_LANES):
        firsts = seconds = splat_doubles(0)
        i = part * DOUBLE_LANES
        while i < n:
            first = doubles_up_to(weights + i, classes + i, 0)
            firsts += first
            seconds += load_doubles(weights + i) - first
            i += BANKS
        for lane in range(DOUBLE_LANES):
            totals[2 * (part * DOUBLE_LANES + lane)] = double_lane(firsts, lane)
            totals[2 * (part * DOUBLE_LANES + lane) + 1] = double_lane(seconds, lane)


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
    if size == e.data.n_outputs == 1:  # half of a full tree
        value[present[0]], node.impurity = 1, 0
        return True
    for k in range(size):
        s.class_channels[present[k]] = k
        sums[k] = totals[present[k]] * s.weight_scale
        value[present[k]] = totals[present[k]] / weight
    node.impurity = max(
        0, class_impurity(e.rules.criterion, &s.channels, s.total.sums, s.total.weight)
    )
    return size == e.data.n_outputs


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
    cdef ints bits = splat_ints(e.bag.class_bits), mask = splat_ints((1 << e.bag.class_bits) - 1)
    cdef ints second = splat_ints(s.channel_classes[1]), counts, own
    while i < n:
        own = gather_ints(tags, rows + i) & lanes_below(n - i)
        counts, own = shift_right(own, bits), own & mask
        store_doubles(weights + i, low_doubles(counts))
        store_doubles(weights + i + DOUBLE_LANES, high_doubles(counts))
        if single:
            own = equal(own, second)
            store_doubles(amounts + i, low_doubles(counts & own))
            store_doubles(amounts + i + DOUBLE_LANES, high_doubles(counts & own))
            own = -own
        elif few:
            own = permute(load_ints(channels), own)
        else:
            own = gather_ints(channels, <const int32_t*>&own)
        store_ints(classes + i, own)
        i += LANES

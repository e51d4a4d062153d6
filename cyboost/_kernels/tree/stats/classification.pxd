# The statistics of a node in a classification: the weight of each class.
#
# The classes of all outputs are numbered in one series. Only those present in the node get a
# channel, so a search deep in a tree does not pay for the others.

from libc.stdint cimport int32_t
from libc.string cimport memset

from cyboost._kernels.common.checks cimport static_assert
from cyboost._kernels.common.node cimport Node
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    LANES,
    compress,
    double_lane,
    doubles,
    doubles_up_to,
    equal,
    even_lanes,
    gather_doubles,
    gather_ints,
    gather_unaligned,
    greater,
    greater_equal_doubles,
    high_doubles,
    ints,
    keep_high,
    keep_low,
    lane_numbers,
    load_doubles,
    load_ints,
    low_doubles,
    mask_to_bits,
    permute,
    popcount,
    reduce_sum_doubles,
    reduce_sum_ints,
    shift_right,
    splat_doubles,
    splat_ints,
    store_doubles,
    store_ints,
)
from cyboost._kernels.gain.criterion cimport class_impurity
from cyboost._kernels.tree.slices cimport MAX_SLICES, for_slices
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples, set_total_weight
from cyboost._kernels.tree.stats.quantize cimport BANKS

cdef enum:
    CHANNELS_PER_PASS = 4
    MAX_CLASS_PASSES = 2


cdef inline void sum_two_classes(
    const int32_t* classes, const double* weights, Py_ssize_t n, double* totals
) noexcept nogil:
    """Fill the banks of `sum_by_class` for classes 0 and 1, in vector registers."""
    cdef doubles firsts, seconds, first
    cdef Py_ssize_t i, lane, part
    static_assert(<int>BANKS % <int>DOUBLE_LANES == 0)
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


cdef inline void sum_by_class(
    const NodeSamples* node, const double* weights, Py_ssize_t size, double* totals
) noexcept nogil:
    """Sum weights into `size` totals by `row_channels`. The totals need BANKS times that room."""
    cdef Py_ssize_t output, i, k, bank, n = node.size, n_outputs = node.n_outputs
    cdef Py_ssize_t n_banked = n - n % BANKS if n > 2 * size + 16 else 0
    cdef const int32_t* classes
    memset(totals, 0, (BANKS if n_banked else 1) * size * sizeof(double))
    for output in range(n_outputs):
        classes = node.row_channels + output * node.stride
        if n_banked and size == 2 and n_outputs == 1:
            sum_two_classes(classes, weights, n_banked, totals)
        else:
            for i in range(n_banked // BANKS):
                for bank in range(BANKS):
                    totals[bank * size + classes[i * BANKS + bank]] += weights[i * BANKS + bank]
        for i in range(n_banked, n):
            totals[classes[i]] += weights[i]
    for bank in range(1, BANKS if n_banked else 1):
        for k in range(size):
            totals[k] += totals[bank * size + k]


cdef inline void count_by_class(
    const NodeSamples* node, const int32_t* counts, double* totals
) noexcept nogil:
    """The same for counts, by channel. A few channels are summed in vectors, a pass for several."""
    cdef const int32_t* channels = node.row_channels
    cdef Py_ssize_t i, k, first = 0, n = node.size, size = node.channels.size
    cdef int32_t* banks = <int32_t*>(totals + size)
    cdef ints sums[CHANNELS_PER_PASS]
    cdef ints channel, count
    if size > MAX_CLASS_PASSES * CHANNELS_PER_PASS:
        memset(banks, 0, BANKS * size * sizeof(int32_t))
        for i in range((n + BANKS - 1) // BANKS):
            for k in range(BANKS):
                banks[BANKS * channels[BANKS * i + k] + k] += counts[BANKS * i + k]
        for k in range(size):
            totals[k] = sum_banks(banks + BANKS * k)
        return
    while first < size:
        for k in range(CHANNELS_PER_PASS):
            sums[k] = splat_ints(0)
        i = 0
        while i < n:
            channel, count = load_ints(channels + i) - splat_ints(first), load_ints(counts + i)
            for k in range(CHANNELS_PER_PASS):
                sums[k] += count & equal(channel, splat_ints(k))
            i += LANES
        for k in range(CHANNELS_PER_PASS):
            totals[first + k] = reduce_sum_ints(sums[k])
        first += CHANNELS_PER_PASS


cdef inline int32_t sum_banks(const int32_t* banks) noexcept nogil:
    cdef int32_t total = 0
    cdef Py_ssize_t bank
    for bank in range(BANKS):
        total += banks[bank]
    return total


cdef inline void gather_class_slice(
    void* context, Py_ssize_t _, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef const NodeSamples* node = <NodeSamples*>context
    cdef Py_ssize_t output, i = start, step = node.n_outputs, n_classes = node.bag.target.n_classes
    cdef const int32_t* rows = node.rows
    cdef const int32_t* labels = node.bag.target.labels
    cdef const double* row_weights = node.bag.weights
    cdef double* weights = node.weights
    cdef int32_t* channels = node.row_channels
    cdef doubles low, high
    cdef ints label
    while i < stop:
        low = gather_doubles(row_weights, rows + i, 1)
        high = gather_doubles(row_weights, rows + i + DOUBLE_LANES, 1)
        if step == 1:
            label = gather_ints(labels, rows + i)
        else:
            label = gather_unaligned(labels, rows + i, 4 * step)
        store_doubles(weights + i, low)
        store_doubles(weights + i + DOUBLE_LANES, high)
        store_ints(channels + i, label)
        i += LANES
    for output in range(1, step):
        channels += node.stride
        for i in range(start, stop):
            channels[i] = labels[rows[i] * step + output] + output * n_classes


cdef inline const double* gather_classes(NodeSamples* node) noexcept nogil:
    """Gather the rows, with a channel for every class for now, and return the class weights."""
    for_slices(node.pool, gather_class_slice, node, node.size)
    sum_by_class(node, node.weights, node.max_channels, node.class_weights)
    return node.class_weights


cdef inline Py_ssize_t list_present(
    const double* class_weights, Py_ssize_t k, Py_ssize_t stop, int32_t* present, double* value
) noexcept nogil:
    """List the classes from k to `stop` that have weight, return their number, and zero `value`."""
    cdef Py_ssize_t size = 0
    cdef doubles zeros = splat_doubles(0)
    cdef ints is_absent
    cdef unsigned int bits
    while k + LANES <= stop:
        is_absent = even_lanes(
            greater_equal_doubles(zeros, load_doubles(class_weights + k)),
            greater_equal_doubles(zeros, load_doubles(class_weights + k + DOUBLE_LANES)),
        )
        bits = mask_to_bits(~is_absent)
        store_ints(present + size, compress(splat_ints(k) + lane_numbers(), bits))
        store_doubles(value + k, zeros)
        store_doubles(value + k + DOUBLE_LANES, zeros)
        size += popcount(bits)
        k += LANES
    while k < stop:
        present[size], value[k] = k, 0
        size += class_weights[k] > 0
        k += 1
    return size


cdef inline bint describe_classes(
    NodeSamples* node, const double* class_weights, Node* out, double* value
) noexcept nogil:
    """Give each present class a channel, describe the node, and return whether it is pure."""
    cdef Py_ssize_t output, k, size = 0, n_classes = node.bag.target.n_classes
    cdef int32_t* present = node.channel_classes
    cdef double* sums = node.total.sums
    cdef double weight = 0
    for output in range(node.n_outputs):
        size += list_present(
            class_weights, output * n_classes, (output + 1) * n_classes, present + size, value
        )
        node.channels.ends[output] = size
    node.channels.size = size
    for k in range(node.channels.ends[0]):
        weight += class_weights[present[k]]
    out.weight = weight
    if size == node.n_outputs == 1:  # half of a full tree
        value[present[0]], out.impurity = 1, 0
        return True
    set_total_weight(node, weight)
    for k in range(size):
        node.class_channels[present[k]] = k
        sums[k] = class_weights[present[k]] * node.weight_scale
        value[present[k]] = class_weights[present[k]] / weight
    out.impurity = max(
        0, class_impurity(node.rules.criterion, &node.channels, sums, node.total.weight)
    )
    return size == node.n_outputs


cdef inline void prepare_classes(NodeSamples* node) noexcept nogil:
    """Complete the arrays by position, once the weights are quantized."""
    node.one_sum = node.channels.size == 2 and node.n_outputs == 1
    if node.bag.is_tagged:
        gather_tags(node)
        if not node.is_counted:
            widen_counts(node)
    else:
        drop_absent_channels(node)
    if node.one_sum:
        node.squares, node.lowest, node.highest = node.total.sums[1], 0, 1


cdef struct SecondClass:  # a pass that finds its weight, where there are two
    const NodeSamples* node
    double totals[MAX_SLICES]


cdef inline void weigh_second_class(
    void* context, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef SecondClass* task = <SecondClass*>context
    cdef const int32_t* channels = task.node.row_channels
    cdef const double* weights = task.node.weights
    cdef double* weighted_y = task.node.weighted_y
    cdef doubles low, high, total = splat_doubles(0)
    cdef ints is_second
    while start < stop:
        is_second = equal(load_ints(channels + start), splat_ints(1))
        low = keep_low(load_doubles(weights + start), is_second)
        high = keep_high(load_doubles(weights + start + DOUBLE_LANES), is_second)
        store_doubles(weighted_y + start, low)
        store_doubles(weighted_y + start + DOUBLE_LANES, high)
        total += low + high
        start += LANES
    task.totals[index] = reduce_sum_doubles(total)


cdef inline void drop_absent_channels(NodeSamples* node) noexcept nogil:
    """Renumber the gathered rows' channels, and sum them again if their weights were rounded."""
    cdef Py_ssize_t output, i, n = node.size
    cdef int32_t* channels = node.row_channels
    cdef const int32_t* renumbered = node.class_channels
    cdef double* sums = node.total.sums
    cdef SecondClass second
    memset(node.weights + n, 0, LANES * sizeof(double))
    if node.channels.size < node.max_channels:
        for output in range(node.n_outputs):
            for i in range(output * node.stride, output * node.stride + n):
                channels[i] = renumbered[channels[i]]
    if node.one_sum:
        second.node, sums[1] = node, 0
        for i in range(for_slices(node.pool, weigh_second_class, &second, n)):
            sums[1] += second.totals[i]
        sums[0] = node.total.weight - sums[1]
    elif not node.bag.integer_weights:
        sum_by_class(node, node.weights, node.channels.size, sums)


cdef inline void gather_tags(NodeSamples* node) noexcept nogil:
    """Gather the counts and channels of a tagged bag's rows."""
    cdef const int32_t* tags = node.bag.tags
    cdef const int32_t* rows = node.rows
    cdef const int32_t* class_channels = node.class_channels
    cdef int32_t* row_channels = node.row_channels
    cdef int32_t* counts = node.counts
    cdef int32_t* second_counts = node.second_counts
    cdef Py_ssize_t i = 0, n = node.size
    cdef bint one_sum = node.one_sum, in_one_vector = node.max_channels <= LANES
    cdef ints class_bits = splat_ints(node.bag.class_bits)
    cdef ints class_mask = splat_ints((1 << node.bag.class_bits) - 1)
    cdef ints second_class = splat_ints(node.channel_classes[1]), tag, count, label, channel
    cdef ints remaining = splat_ints(n)
    while i < n:
        tag = gather_ints(tags, rows + i) & greater(remaining, lane_numbers())
        remaining -= splat_ints(LANES)
        count, label = shift_right(tag, class_bits), tag & class_mask
        store_ints(counts + i, count)
        if one_sum:
            channel = -equal(label, second_class)
            store_ints(second_counts + i, count & equal(label, second_class))
        elif in_one_vector:
            channel = permute(load_ints(class_channels), label)
        else:
            channel = gather_ints(class_channels, <const int32_t*>&label)
        store_ints(row_channels + i, channel)
        i += LANES


cdef inline void widen_counts(NodeSamples* node) noexcept nogil:
    """Turn the counts into doubles, for the searches that read those."""
    node.is_counted = False
    widen(node.counts, node.size, node.weights)
    if node.one_sum:
        widen(node.second_counts, node.size, node.weighted_y)


cdef inline void widen(const int32_t* counts, Py_ssize_t n, double* out) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i < n:
        store_doubles(out + i, low_doubles(load_ints(counts + i)))
        store_doubles(out + i + DOUBLE_LANES, high_doubles(load_ints(counts + i)))
        i += LANES

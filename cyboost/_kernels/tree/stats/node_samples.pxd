# The rows of one node, gathered side by side and scaled to the node's own units.
#
# The files of this folder write it, and every search only reads it. A row's *position* is its index
# in these arrays. Once `prepare_for_search` has run, any sum of `weights` or of one output's
# `weighted_y` is exact, and both are followed by zeros up to a whole vector.

from libc.stdint cimport int32_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport new_doubles, new_ints
from cyboost._kernels.common.radix_sort cimport SortBuffers, new_sort_buffers
from cyboost._kernels.common.simd cimport LANES
from cyboost._kernels.common.spin_pool cimport SpinPool
from cyboost._kernels.gain.criterion cimport ABSOLUTE_ERROR, Channels
from cyboost._kernels.tree.bag cimport Bag
from cyboost._kernels.tree.rules cimport Rules
from cyboost._kernels.tree.stats.quantize cimport BANKS, unit_scale


cdef struct Side:  # sums over some of a node's rows
    double count
    double weight
    double* sums  # by channel


cdef struct NodeSamples:
    const Bag* bag
    const Rules* rules
    SpinPool* pool  # of the threads that share the passes over a large node, or NULL
    bint is_classification
    Py_ssize_t n_outputs
    Py_ssize_t max_channels
    Py_ssize_t stride  # from one output to the next, in the arrays by output and position

    const int32_t* rows
    Py_ssize_t size
    double* weights  # by position, times weight_scale
    double* own_weights  # where they are, unless a regression borrows the bag's ones
    double* weighted_y  # by output and position: weight * (y - centre) * y_scale
    double weight_scale  # a power of two, as y_scale is
    double y_scale
    double* centres  # by output
    Channels channels
    Side total
    double min_value  # under monotonic constraints
    double max_value

    # Regression, and two classes, which are a regression on y = 0 or 1:
    double squares  # the sum of weight * ((y - centre) * y_scale) ** 2
    double lowest  # of (y - centre) * y_scale
    double highest

    # Regression:
    double* y  # by output and position
    bint is_centred  # or else the centres are 0

    # Classification:
    int32_t* row_channels  # by output and position
    double* class_weights  # by output and class, present or not
    int32_t* class_channels  # by output and class, if it is present
    int32_t* channel_classes
    # A *counted* node, of a tagged bag, has these integers in place of `weights` and `weighted_y`.
    # The splitter chooses that before the node is prepared.
    bint is_counted
    int32_t* counts
    int32_t* second_counts  # of two classes: zero in the rows of the first

    # Absolute error:
    double* sorted_y  # by output
    int32_t* sorted_places  # by output and position: where the row is in sorted_y
    SortBuffers by_y

    # Set by `prepare_for_search`, though a regression has rough `means` before:
    bint is_prepared
    bint repeats  # the bag's, at hand for the scans
    bint one_sum  # a side is described by its weight and one sum: one output, at most two classes
    double* means  # by channel
    double* coefficients  # by channel, of the bound (criterion.pxd); then a vector of zeros
    double min_leaf_weight


cdef inline void allocate_node_samples(
    NodeSamples* node, const Bag* bag, const Rules* rules, SpinPool* pool, list arena
) except *:
    cdef Py_ssize_t n_outputs = bag.target.n_outputs, width = n_outputs * bag.target.n_classes
    cdef Py_ssize_t stride = bag.target.n_rows + LANES
    node.bag, node.rules, node.is_classification = bag, rules, bag.target.is_classification
    node.n_outputs, node.max_channels, node.stride = n_outputs, width, stride
    node.channels.size = node.channels.n_outputs = n_outputs
    node.one_sum, node.y_scale = n_outputs == 1, 1
    node.pool = pool
    node.weights = node.own_weights = new_doubles(arena, stride)
    node.centres = new_doubles(arena, n_outputs)
    node.total.sums = new_doubles(arena, BANKS * width)
    node.means, node.coefficients = new_doubles(arena, width), new_doubles(arena, width)
    if node.is_classification:
        node.weighted_y = new_doubles(arena, stride)
        node.row_channels = new_ints(arena, stride * n_outputs)
        node.counts, node.second_counts = new_ints(arena, stride), new_ints(arena, stride)
        node.class_weights = new_doubles(arena, BANKS * width)
        node.class_channels, node.channel_classes = new_ints(arena, width), new_ints(arena, width)
        node.channels.ends = new_ints(arena, n_outputs)
    else:
        node.y = new_doubles(arena, stride * n_outputs)
        node.weighted_y = new_doubles(arena, stride * n_outputs)
    if rules.criterion == ABSOLUTE_ERROR:
        node.sorted_y = new_doubles(arena, stride * n_outputs)
        node.sorted_places = new_ints(arena, stride * n_outputs)
        node.by_y = new_sort_buffers(arena, bag.target.n_rows)


cdef inline void set_total_weight(NodeSamples* node, double weight) noexcept nogil:
    node.weight_scale = 1 if node.bag.integer_weights else unit_scale(weight)
    node.total.weight = weight * node.weight_scale


cdef inline double weight_at(const NodeSamples* node, Py_ssize_t position) noexcept nogil:
    return node.counts[position] if node.is_counted else node.weights[position]


cdef inline double weighted_y_at(const NodeSamples* node, Py_ssize_t position) noexcept nogil:
    return node.second_counts[position] if node.is_counted else node.weighted_y[position]


cdef inline void clear_side(const NodeSamples* node, Side* side) noexcept nogil:
    side.count = side.weight = side.sums[0] = side.sums[1] = 0
    if node.channels.size > 2:
        memset(side.sums, 0, node.channels.size * sizeof(double))


cdef inline void add_to_side(
    const NodeSamples* node, Side* side, Py_ssize_t position, double sign
) noexcept nogil:
    """Add a row to the side or, with a sign of -1, take it away."""
    cdef double weight = weight_at(node, position) * sign
    cdef Py_ssize_t output
    side.count += weight if node.repeats else sign
    side.weight += weight
    for output in range(node.n_outputs):
        if node.is_classification:
            side.sums[node.row_channels[output * node.stride + position]] += weight
        else:
            side.sums[output] += node.weighted_y[output * node.stride + position] * sign


cdef inline void join_sides(
    const NodeSamples* node, Side* out, const Side* a, const Side* b
) noexcept nogil:
    cdef Py_ssize_t k
    out.count, out.weight = a.count + b.count, a.weight + b.weight
    for k in range(node.channels.size):
        out.sums[k] = a.sums[k] + b.sums[k]


cdef inline bint leaves_are_big_enough(
    const NodeSamples* node, double count, double weight
) noexcept nogil:
    """Whether a side of this count and weight, and the rest of the node, may both be leaves."""
    return (
        min(count, node.total.count - count) >= node.rules.min_samples_leaf
        and min(weight, node.total.weight - weight) >= node.min_leaf_weight
    )

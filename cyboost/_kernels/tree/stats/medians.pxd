# The statistics of a node under absolute error: each output's median, and the rows in order of y.

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint64_t

from cyboost._kernels.common.node cimport Node
from cyboost._kernels.common.radix_sort cimport index_of, key_of, make_item, sort_items
from cyboost._kernels.tree.bag cimport Target
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples


cdef inline void describe_medians(NodeSamples* node, Node* out, double* value) noexcept nogil:
    """Replace an impure node's mean and variance by its median and mean absolute deviation."""
    cdef const Target* target = &node.bag.target
    cdef Py_ssize_t output, i, place = 0, n = node.size
    cdef const uint64_t* items
    cdef const int32_t* ranks
    cdef double* sorted_y
    cdef double below, weight, loss = 0
    for output in range(node.n_outputs):
        ranks = target.y_ranks + output * target.n_rows
        for i in range(n):
            node.by_y.items[i] = make_item(ranks[node.rows[i]], i)
        items = sort_items(node.by_y.items, node.by_y.spare, n)
        sorted_y = node.sorted_y + output * node.stride
        for i in range(n):
            # Where sums are integers, equal rows may share a place, which spares the cursor steps.
            if i == 0 or not node.bag.integer_sums or key_of(items[i]) != key_of(items[i - 1]):
                place = i
            node.sorted_places[output * node.stride + index_of(items[i])] = place
            sorted_y[i] = node.y[output * node.stride + index_of(items[i])]
        i, below = 0, node.weights[index_of(items[0])]
        while 2 * below < out.weight and i + 1 < n:
            i += 1
            below += node.weights[index_of(items[i])]
        value[output] = sorted_y[i]
        if 2 * below == out.weight and i + 1 < n:
            value[output] = sorted_y[i] / 2 + sorted_y[i + 1] / 2
        for i in range(n):
            weight = node.weights[index_of(items[i])] * node.weight_scale
            loss += weight * fabs(sorted_y[i] - value[output])
    out.impurity = loss / (node.total.weight * node.n_outputs)

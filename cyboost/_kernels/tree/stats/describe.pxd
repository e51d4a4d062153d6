# The way into this folder: describe a node from its rows, then prepare them for a search.
#
# These are two steps because half of a tree's nodes are leaves, which need only the first.

from libc.float cimport DBL_EPSILON
from libc.stdint cimport int32_t

from cyboost._kernels.common.node cimport Node
from cyboost._kernels.common.simd cimport splat_doubles, store_doubles
from cyboost._kernels.gain.criterion cimport ABSOLUTE_ERROR, Criterion, bound_coefficient
from cyboost._kernels.tree.bag cimport Bag
from cyboost._kernels.tree.stats.classification cimport (
    describe_classes,
    gather_classes,
    prepare_classes,
)
from cyboost._kernels.tree.stats.medians cimport describe_medians
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples
from cyboost._kernels.tree.stats.quantize cimport quantize_positive
from cyboost._kernels.tree.stats.regression cimport describe_regression, quantize_targets


cdef inline bint describe_node(
    NodeSamples* node,
    const int32_t* rows,
    Py_ssize_t size,
    const double* class_weights,
    Node* out,
    double* value,
) noexcept nogil:
    """Write the weight, count, impurity and value of these rows, and return if they are pure.

    In a tagged bag `class_weights` may be known already, and then no row is read. Else it is NULL.
    """
    cdef bint is_pure
    node.rows, node.size, node.is_prepared = rows, size, False
    if node.is_classification:
        is_pure = describe_classes(
            node, gather_classes(node) if class_weights == NULL else class_weights, out, value
        )
    elif node.n_outputs == 1:  # this call compiles to code without loops over the outputs
        is_pure = describe_regression(node, 1, out, value)
    else:
        is_pure = describe_regression(node, node.n_outputs, out, value)
    node.total.count = out.weight if node.bag.repeats else size
    out.n_samples = <Py_ssize_t>node.total.count
    if is_pure:
        return True
    if node.rules.criterion == ABSOLUTE_ERROR:
        describe_medians(node, out, value)
    return node.bag.integer_sums and out.impurity <= DBL_EPSILON  # as scikit-learn has it


cdef inline void prepare_for_search(NodeSamples* node) noexcept nogil:
    """Make the sums of an impure node exact, and work out what every search needs of them."""
    cdef const Bag* bag = node.bag
    cdef Criterion criterion = node.rules.criterion
    cdef Py_ssize_t k
    if not bag.integer_weights:
        node.total.weight = quantize_positive(
            node.pool, node.weights, node.size, node.weight_scale, node.total.weight
        )
    if node.is_classification:
        prepare_classes(node)
    elif not bag.integer_sums:
        quantize_targets(node)
    node.min_leaf_weight = (
        node.rules.min_weight_fraction_leaf * bag.total_weight * node.weight_scale
    )
    node.repeats, node.is_prepared = bag.repeats, True
    if criterion == ABSOLUTE_ERROR:
        return
    for k in range(node.channels.size):
        node.means[k] = node.total.sums[k] / node.total.weight
        node.coefficients[k] = bound_coefficient(criterion, &node.channels, node.means[k])
    store_doubles(node.coefficients + node.channels.size, splat_doubles(0))
    node.channels.means = NULL if bag.integer_sums else node.means

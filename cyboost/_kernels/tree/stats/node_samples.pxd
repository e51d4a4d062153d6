# A node's rows: describing the node from them, and readying them for a search.

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from cyboost._kernels.common.node cimport Node
from cyboost._kernels.common.simd cimport splat_doubles, store_doubles
from cyboost._kernels.gain.criterion cimport (
    ABSOLUTE_ERROR,
    POISSON,
    SQUARED_ERROR,
    emphasis,
    side_proxy,
)
from cyboost._kernels.tree.engine cimport Engine, Sample
from cyboost._kernels.tree.stats.classification cimport (
    describe_classes,
    gather_classes,
    number_classes,
    read_tags,
)
from cyboost._kernels.tree.stats.quantize cimport snap_positive, snap_signed
from cyboost._kernels.tree.stats.regression cimport describe_numbers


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
                widen_range(s, amounts)
            else:
                s.total.sums[output] = snap_signed(
                    amounts, s.size, sqrt(s.total.weight * s.squares)
                )


cdef inline void widen_range(Sample* s, const double* amounts) noexcept nogil:
    """A row whose weight and amount were both raised to their grids stands for another y."""
    cdef Py_ssize_t i
    for i in range(s.size):
        s.lowest = min(amounts[i] / s.weights[i], s.lowest)
        s.highest = max(amounts[i] / s.weights[i], s.highest)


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
        s.coefficients[k] = emphasis(e.rules.criterion, &s.channels, s.means[k])
    store_doubles(s.coefficients + s.channels.size, splat_doubles(0))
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
    if e.rules.exhaustive:
        e.search.noise = INFINITY

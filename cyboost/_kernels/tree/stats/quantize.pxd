# Weights and amounts are rounded to a grid on which a node's totals just fit 53 bits. That loses
# no more than summing them would, and from then on every sum is exact. So no result depends on
# the order of additions, on vector width, or on which search found the split.

from libc.float cimport DBL_EPSILON
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from cyboost._kernels.common.node cimport Node
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    doubles,
    load_doubles,
    reduce_sum_doubles,
    splat_doubles,
    store_doubles,
)
from cyboost._kernels.tree.engine cimport Engine

cdef enum:
    BANKS = 4  # copies of a total, whatever the width of a vector, so that rows need not wait


cdef inline double unit_scale(double x) noexcept nogil:
    """The power of two that brings x into [1/2, 1), as far as there is one."""
    cdef uint64_t pattern
    memcpy(&pattern, &x, 8)
    pattern = (2045 - min(pattern >> 52, <uint64_t>2044)) << 52
    memcpy(&x, &pattern, 8)
    return x


cdef inline void set_weight(Engine* e, Node* node, double weight) noexcept nogil:
    node.weight = weight
    e.sample.weight_scale = 1 if e.bag.whole_weights else unit_scale(weight)
    e.sample.total.weight = weight * e.sample.weight_scale


cdef inline double snap_signed(double* values, Py_ssize_t n, double bound) noexcept nogil:
    """Round values, whose sizes sum to at most `bound`, to their grid. Return their sum."""
    cdef doubles magic = splat_doubles(3 / unit_scale(bound)), total = splat_doubles(0), snapped
    cdef Py_ssize_t i = 0
    while i < n:
        snapped = (load_doubles(values + i) + magic) - magic
        store_doubles(values + i, snapped)
        total += snapped
        i += DOUBLE_LANES
    return reduce_sum_doubles(total)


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

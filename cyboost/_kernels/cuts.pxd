# Random cuts, for extremely randomised trees. A cut turns a feature into keys of 0 (left) and
# 1 (right), and the exact search takes it from there.

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint64_t

from cyboost._kernels.draw cimport LARGEST_DRAW, next_random
from cyboost._kernels.engine cimport Engine
from cyboost._kernels.matrix cimport dense_cell, stored
from cyboost._kernels.node cimport goes_left
from cyboost._kernels.sort cimport index_of, key_of, make_item


cdef struct Cut:
    double threshold
    bint has_missing
    bint missing_left


cdef inline void load_values(Engine* e, int32_t feature, Py_ssize_t n) noexcept nogil:
    """Gather n values: the node's, or if X is sparse those of the items just found."""
    cdef double* values = e.search.values
    cdef Py_ssize_t i
    if e.data.X.starts == NULL:
        for i in range(n):
            values[i] = dense_cell(&e.data.X, e.sample.rows[i], feature)
    else:
        for i in range(n):
            values[i] = stored(&e.data.X, e.data.X.starts[feature] + key_of(e.search.items[i]))


cdef inline bint draw_cut(Engine* e, Py_ssize_t n, Cut* cut) noexcept nogil:
    """Draw a cut through the n loaded values and the node's other zeros, if they vary."""
    cdef const double* values = e.search.values
    cdef double low = INFINITY if n == e.sample.size else 0, high = -low if low else 0
    cdef Py_ssize_t i
    cut.has_missing = False
    for i in range(n):
        low, high = min(low, values[i]), max(high, values[i])
        cut.has_missing |= values[i] != values[i]
    if low > high or (low == high and not cut.has_missing):
        return False
    cut.threshold = (high - low) * next_random(&e.draw) / <double>LARGEST_DRAW + low
    if cut.threshold == INFINITY:  # the range overflowed
        cut.threshold = low / 2 + high / 2
    if not cut.threshold < high:
        cut.threshold = low
    cut.missing_left = cut.has_missing and next_random(&e.draw) % 2
    return True


cdef inline int32_t side_key(double value, const Cut* cut) noexcept nogil:
    return not goes_left(value, cut.threshold, cut.missing_left)


cdef inline void apply_cut(Engine* e, Py_ssize_t n, Cut cut) noexcept nogil:
    """Key the loaded values: in `search.column`, or if X is sparse in their items."""
    cdef const double* values = e.search.values
    cdef int32_t* column = e.search.column
    cdef uint64_t* items = e.search.items
    cdef Py_ssize_t i
    e.search.column_has_missing = False
    if e.data.X.starts == NULL:
        for i in range(n):
            column[i] = side_key(values[i], &cut)
    else:
        for i in range(n):
            items[i] = make_item(side_key(values[i], &cut), index_of(items[i]))

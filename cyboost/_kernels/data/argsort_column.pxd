# Sorting one column of X. Only the order of a feature's values matters to a split search.

from libc.stdint cimport int32_t, uint64_t

from cyboost._kernels.common.float_order cimport double_key, float_key
from cyboost._kernels.common.matrix cimport Matrix, stored
from cyboost._kernels.common.radix_sort cimport (
    MISSING,
    index_of,
    key_of,
    make_item,
    sort_around_mode,
)


cdef struct Column:
    Py_ssize_t first  # where its entries lie in X.data
    Py_ssize_t step
    Py_ssize_t size  # stored entries: all rows, if X is dense


cdef inline Column find_column(const Matrix* X, Py_ssize_t feature) noexcept nogil:
    if X.starts == NULL:
        return Column(feature * X.feature_step, X.row_step, X.n_rows)
    return Column(X.starts[feature], 1, X.starts[feature + 1] - X.starts[feature])


cdef inline double entry(const Matrix* X, const Column* column, Py_ssize_t i) noexcept nogil:
    return stored(X, column.first + i * column.step)


cdef inline uint64_t* sort_column(
    const Matrix* X, const Column* column, uint64_t* items, uint64_t* spare
) noexcept nogil:
    """Return an item of (rank among the distinct values, or MISSING; index) for each, in order."""
    cdef uint64_t* ordered = order_column(X, column, items, spare)
    if not X.is_double:
        rank_items(X, column, ordered, False)
    return ordered


cdef inline uint64_t* order_column(
    const Matrix* X, const Column* column, uint64_t* items, uint64_t* spare
) noexcept nogil:
    """The same, except that keys need not be ranks. They are equal where the values are."""
    cdef Py_ssize_t i, n = column.size, step = column.step
    cdef const float* values = <const float*>X.data + column.first
    cdef uint64_t* ordered
    cdef int32_t index
    if X.is_double:  # a stable sort by the low half of the key, then by the high half
        for i in range(n):
            items[i] = make_item(double_key(entry(X, column, i)), i)
        ordered = sort_around_mode(items, spare, n)
        for i in range(n):
            index = index_of(ordered[i])
            items[i] = make_item(double_key(entry(X, column, index)) >> 32, index)
    else:
        for i in range(n):
            items[i] = make_item(float_key(values[i * step]), i)
    ordered = sort_around_mode(items, spare, n)
    if X.is_double:
        rank_items(X, column, ordered, True)
    return ordered


cdef inline void rank_items(
    const Matrix* X, const Column* column, uint64_t* ordered, bint is_double
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint64_t key, previous = 0
    cdef int32_t rank = -1, index
    for i in range(column.size):
        if key_of(ordered[i]) == MISSING:
            break
        index = index_of(ordered[i])
        key = double_key(entry(X, column, index)) if is_double else ordered[i] >> 32
        rank += key != previous
        previous = key
        ordered[i] = make_item(rank, index)


cdef inline double midpoint(double below, double above) noexcept nogil:
    """Return a threshold that sends `below` left and `above` right, even if they are adjacent."""
    cdef double middle = below / 2 + above / 2
    return middle if below <= middle < above else below

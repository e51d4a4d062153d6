# What one tree is fitted to: a target and weights, both indexed by row of X.
#
# `fill_bag` also finds out which sums are exact as they stand. Integer sums are used unchanged, so
# that they equal scikit-learn's. Others are quantized in each node (stats/quantize.pxd).

from libc.math cimport INFINITY, rint
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport new_ints
from cyboost._kernels.common.simd cimport bit_length
from cyboost._kernels.tree.rules cimport Rules

cdef enum:
    SUM_BANKS = 256  # independent partial sums, which the compiler turns into vectors
    MAX_TAGGED_WEIGHT = 1 << 30  # of all rows


cdef struct Target:
    Py_ssize_t n_rows
    Py_ssize_t n_outputs
    Py_ssize_t n_classes  # the most of any output; 1 in a regression
    bint is_classification
    const int32_t* labels  # classification: (rows, outputs)
    const double* y  # regression: (rows, outputs)
    const int32_t* y_ranks  # absolute error: (outputs, rows)
    bint is_integer
    double max_squares  # no row's sum of y ** 2 exceeds it


cdef struct Bag:
    Target target
    const double* weights
    bint unit_weights  # all are 1, for every row of X, and zeros follow them
    double total_weight
    bint repeats  # a row of weight w counts as w samples
    bint integer_weights  # whose sum is below 2 ** 53
    bint integer_sums  # so are the sums of weight * y and of weight * y ** 2
    # One output of classes, with small integer weights: a row is then read in one load.
    bint is_tagged
    int class_bits
    int32_t* tags  # weight << class_bits | class


cdef inline void allocate_bag(Bag* bag, const Target* shape, list arena) except *:
    """Make room for any target of this shape."""
    bag.target = shape[0]
    if shape.is_classification:
        bag.tags = new_ints(arena, shape.n_rows)


cdef inline double integer_limit() noexcept nogil:
    """Below it, every integer is a double."""
    return 2.0**53


cdef inline Py_ssize_t listed_row(const int32_t* rows, Py_ssize_t i) noexcept nogil:
    return i if rows == NULL else rows[i]


cdef inline void check_rows(const int32_t* rows, Py_ssize_t n, Py_ssize_t n_rows) except *:
    cdef int32_t is_wrong = n > 0 and not (0 <= rows[0] and rows[n - 1] < n_rows)
    cdef Py_ssize_t i
    for i in range(1, n):
        is_wrong |= rows[i] <= rows[i - 1]
    if is_wrong:
        raise ValueError(f"rows must ascend, without repeats, from 0 to {n_rows - 1}.")


cdef inline bint are_integers(const double* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if values[i] != rint(values[i]):
            return False
    return True


cdef inline void fill_bag(
    Bag* bag, const Rules* rules, const int32_t* rows, Py_ssize_t n
) noexcept nogil:
    """Complete a bag whose target and weights are described. NULL lists the first n rows."""
    cdef const Target* target = &bag.target
    cdef double total = n if bag.unit_weights else integer_sum(bag.weights, rows, n)
    bag.integer_weights = total < integer_limit()
    bag.integer_sums = bag.integer_weights and target.is_integer
    if bag.integer_sums and total * target.max_squares >= integer_limit():
        bag.integer_sums = sum_of_squares(bag, rows, n) < integer_limit()
    bag.is_tagged = (
        target.is_classification
        and target.n_outputs == 1
        and rules.monotonic == NULL  # class weights are derived from values, which that clips
        and total < MAX_TAGGED_WEIGHT
        and tag_rows(bag, rows, n)
    )


cdef inline double integer_sum(
    const double* weights, const int32_t* rows, Py_ssize_t n
) noexcept nogil:
    """Return the sum of the rows' weights, or infinity unless all are integers."""
    cdef double banks[SUM_BANKS]
    cdef double total = 0, weight, rounded
    cdef Py_ssize_t i, start = 0
    memset(banks, 0, sizeof(banks))
    while start < n:
        for i in range(min(n - start, <Py_ssize_t>SUM_BANKS)):
            weight = weights[listed_row(rows, start + i)]
            rounded = (weight + integer_limit() / 2) - integer_limit() / 2
            banks[i] += weight if weight == rounded else INFINITY
        start += SUM_BANKS
    for i in range(min(n, <Py_ssize_t>SUM_BANKS)):
        total += banks[i]
    return total


cdef inline double sum_of_squares(const Bag* bag, const int32_t* rows, Py_ssize_t n) noexcept nogil:
    cdef const double* y = bag.target.y
    cdef Py_ssize_t i, row, k, n_outputs = bag.target.n_outputs
    cdef double squares = 0
    for i in range(n):
        row = listed_row(rows, i)
        for k in range(row * n_outputs, (row + 1) * n_outputs):
            squares += bag.weights[row] * y[k] * y[k]
    return squares


cdef inline bint tag_rows(Bag* bag, const int32_t* rows, Py_ssize_t n) noexcept nogil:
    """Write the rows' tags, and return whether every weight fits."""
    cdef const double* weights = bag.weights
    cdef const int32_t* labels = bag.target.labels
    cdef int32_t* tags = bag.tags
    cdef int class_bits = bit_length(bag.target.n_classes - 1)
    cdef uint32_t weight, any_weight = 0
    cdef Py_ssize_t i, row
    for i in range(n):
        row = listed_row(rows, i)
        weight = <int32_t>weights[row]
        tags[row] = weight << class_bits | labels[row]
        any_weight |= weight
    bag.class_bits = class_bits
    return bit_length(any_weight) + class_bits < 32

# The bound of criterion.pxd for many classes, updated in constant time as each row moves left.
#
# With L_k the weight of class k on the left, W their sum and p_k the class's fraction of the node,
#   sum(c * (L - W * p) ** 2) = sum(c * L ** 2) - 2 * W * sum(c * L * p) + W ** 2 * sum(c * p ** 2)
# and a row changes one term of each of the first two sums.

from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    doubles,
    load_doubles,
    reduce_sum_doubles,
    splat_doubles,
)

cdef enum:
    MAX_RUNNING_ROWS = 1 << 16  # then the sums must start afresh, as their rounding errors add up


cdef struct RunningGain:
    double squares  # sum(c * L ** 2)
    double overlap  # sum(c * L * p)
    double purity  # sum(c * p ** 2)


cdef inline RunningGain start_running_gain(
    const double* left, const double* means, const double* coefficients, Py_ssize_t n_classes
) noexcept nogil:
    """Compute the three sums. NULL coefficients are all 1.

    A vector of zeros must follow the coefficients or, if they are NULL, the other two arrays.
    """
    cdef doubles squares = splat_doubles(0), overlap = squares, purity = squares
    cdef doubles own, mean, coefficient = splat_doubles(1)
    cdef Py_ssize_t k = 0
    while k < n_classes:
        own, mean = load_doubles(left + k), load_doubles(means + k)
        if coefficients != NULL:
            coefficient = load_doubles(coefficients + k)
        squares += coefficient * own * own
        overlap += coefficient * own * mean
        purity += coefficient * mean * mean
        k += DOUBLE_LANES
    return RunningGain(
        reduce_sum_doubles(squares), reduce_sum_doubles(overlap), reduce_sum_doubles(purity)
    )


cdef inline void move_left(
    RunningGain* gain, double before, double weight, double mean, double coefficient
) noexcept nogil:
    """Add a row of this weight to a class that had `before` on the left."""
    gain.squares += coefficient * weight * (2 * before + weight)
    gain.overlap += coefficient * weight * mean


cdef inline bint may_reach(
    const RunningGain* gain, double left, double total, double needed
) noexcept nogil:
    """Whether sum(c * S ** 2) / (left * (total - left)) may be `needed`, allowing for rounding."""
    return gain.squares * (1 + 1e-8) >= left * (
        needed * (total - left) + 2 * gain.overlap - left * gain.purity
    )

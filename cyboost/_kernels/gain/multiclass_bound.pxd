# With many classes, the squared length of a split's excess (criterion.emphasis) is kept as three
# sums over the classes. A row that moves left changes one term of each.

from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    doubles,
    load_doubles,
    reduce_sum_doubles,
    splat_doubles,
)


cdef struct RunningGain:  # each term has its class's emphasis
    double squares  # of the weights on the left
    double overlap  # of those with the classes' shares
    double purity  # the squares of the shares


cdef inline RunningGain start_running_gain(
    const double* left, const double* shares, const double* coefficients, Py_ssize_t n_classes
) noexcept nogil:
    """Zeros must follow the coefficients or, if those are NULL for all 1, the other two arrays."""
    cdef doubles squares = splat_doubles(0), overlap = squares, purity = squares
    cdef doubles own, share, emphasis = splat_doubles(1)
    cdef Py_ssize_t k = 0
    while k < n_classes:
        own, share = load_doubles(left + k), load_doubles(shares + k)
        if coefficients != NULL:
            emphasis = load_doubles(coefficients + k)
        squares += emphasis * own * own
        overlap += emphasis * own * share
        purity += emphasis * share * share
        k += DOUBLE_LANES
    return RunningGain(
        reduce_sum_doubles(squares), reduce_sum_doubles(overlap), reduce_sum_doubles(purity)
    )


cdef inline void move_left(
    RunningGain* running, double before, double weight, double share, double emphasis
) noexcept nogil:
    running.squares += emphasis * weight * (2 * before + weight)
    running.overlap += emphasis * weight * share


cdef inline bint may_reach(
    const RunningGain* running, double weight, double total, double bar
) noexcept nogil:
    """Whether the length over both sides' weights reaches the bar, with a margin for rounding."""
    return running.squares * (1 + 1e-8) >= weight * (
        bar * (total - weight) + 2 * running.overlap - weight * running.purity
    )

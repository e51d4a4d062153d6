# With many classes, the squared length of a split's excess (criterion.emphasis) is kept as three
# sums over the classes. A row that moves left changes one term of each.

from cyboost._kernels.lanes cimport HALF, all_doubles, doubles, load_doubles, sum_of_doubles


cdef struct Running:  # each term has its class's emphasis
    double squares  # of the weights on the left
    double overlap  # of those with the classes' shares
    double purity  # the squares of the shares


cdef inline Running start_running(
    const double* left, const double* shares, const double* emphases, Py_ssize_t n_classes
) noexcept nogil:
    """Zeros must follow the emphases or, if those are NULL for all 1, the other two arrays."""
    cdef doubles squares = all_doubles(0), overlap = squares, purity = squares
    cdef doubles own, share, emphasis = all_doubles(1)
    cdef Py_ssize_t k = 0
    while k < n_classes:
        own, share = load_doubles(left + k), load_doubles(shares + k)
        if emphases != NULL:
            emphasis = load_doubles(emphases + k)
        squares += emphasis * own * own
        overlap += emphasis * own * share
        purity += emphasis * share * share
        k += HALF
    return Running(sum_of_doubles(squares), sum_of_doubles(overlap), sum_of_doubles(purity))


cdef inline void add_weight(
    Running* running, double before, double weight, double share, double emphasis
) noexcept nogil:
    running.squares += emphasis * weight * (2 * before + weight)
    running.overlap += emphasis * weight * share


cdef inline bint may_gain(
    const Running* running, double weight, double total, double bar
) noexcept nogil:
    """Whether the length over both sides' weights reaches the bar, with a margin for rounding."""
    return running.squares * (1 + 1e-8) >= weight * (
        bar * (total - weight) + 2 * running.overlap - weight * running.purity
    )

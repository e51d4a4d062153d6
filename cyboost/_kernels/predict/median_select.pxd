# The weighted median of one row: the smallest vote whose cumulative weight reaches half the total.
#
# Quickselect finds it in linear time, but adds the weights in another order than a sort would.
# So where a cumulative weight is within margin of half, the votes are sorted after all.

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.stdlib cimport qsort


cdef struct Vote:
    double value
    Py_ssize_t estimator


cdef inline int compare_votes(const void* first, const void* second) noexcept nogil:
    """Order votes for qsort: by value with NaN last, then by estimator."""
    cdef const Vote* a = <const Vote*>first
    cdef const Vote* b = <const Vote*>second
    cdef int order = (a.value > b.value) - (a.value < b.value)
    if order == 0:
        order = (a.value != a.value) - (b.value != b.value)
    return order if order else (a.estimator > b.estimator) - (a.estimator < b.estimator)


cdef inline double median_of_sorted(
    const Vote* votes, Py_ssize_t size, const double* weights
) noexcept nogil:
    """The weighted median of votes in order. This is the definition, rounding included."""
    cdef Py_ssize_t i
    cdef double total = 0, reached = 0
    for i in range(size):
        total += weights[votes[i].estimator]
    for i in range(size - 1):
        reached += weights[votes[i].estimator]
        if reached >= 0.5 * total:
            return votes[i].value
    return votes[size - 1].value


cdef inline Py_ssize_t move_to_front(
    Vote* votes, Py_ssize_t start, Py_ssize_t stop, double pivot, bint or_equal
) noexcept nogil:
    """Partition without branches, and return where the votes under the pivot end."""
    cdef Py_ssize_t i
    cdef Vote vote
    for i in range(start, stop):
        vote = votes[i]
        votes[i] = votes[start]
        votes[start] = vote
        start += vote.value <= pivot if or_equal else vote.value < pivot
    return start


cdef inline double weight_of(
    const Vote* votes, Py_ssize_t start, Py_ssize_t stop, const double* weights
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(start, stop):
        total += weights[votes[i].estimator]
    return total


cdef inline double select_median(
    Vote* votes, Py_ssize_t size, const double* weights
) noexcept nogil:
    """The weighted median of votes in any order, which it changes."""
    cdef double half = 0.5 * weight_of(votes, 0, size, weights)
    # In any order, a sum of the weights is off by at most size * DBL_EPSILON * half. A sort's
    # comparison and this one each take one such sum and half of another: three in all.
    cdef double margin = 4 * size * DBL_EPSILON * half
    cdef double pivot, under, through, before = 0
    cdef Py_ssize_t start = 0, stop = size, middle
    cdef Py_ssize_t budget = 16 * size  # unlucky pivots end in the sort too
    while start < stop and budget > 0:
        budget -= stop - start
        pivot = votes[(start + stop) // 2].value
        middle = move_to_front(votes, start, stop, pivot, False)
        under = before + weight_of(votes, start, middle, weights)
        if under > half + margin:
            stop = middle
            continue
        start = move_to_front(votes, middle, stop, pivot, True)
        through = under + weight_of(votes, middle, start, weights)
        if fabs(under - half) <= margin or fabs(through - half) <= margin:
            break
        if through > half:
            return pivot
        before = through
    qsort(votes, size, sizeof(Vote), compare_votes)
    return median_of_sorted(votes, size, weights)

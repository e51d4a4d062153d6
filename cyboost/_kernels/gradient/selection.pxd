# A weighted quantile by quickselect: the least value at which the cumulative weight reaches a goal.
#
# Each step weighs the values on either side of a pivot, in a loop that vectorises, and then keeps
# one side without a branch. Weights are summed in interleaved parts, whatever the vector's width.

from libc.stdint cimport uint64_t

cdef enum:
    SELECT_BANKS = 8
    PIVOT_SAMPLE = 15
    MIN_SAMPLED_SIZE = 256


cdef struct Sides:  # weights
    double below
    double equal
    double above


cdef inline double select_quantile(
    double* values, double* weights, Py_ssize_t n, double fraction
) noexcept nogil:
    """Both arrays are overwritten. NULL weights are ones. With no weight at all, it returns 0."""
    cdef uint64_t state = 1
    cdef double pivot, goal = -1, share = fraction
    cdef Sides sides
    while n:
        pivot = choose_pivot(values, n, share, &state)
        sides = count_sides(values, n, pivot) if weights == NULL else weigh_sides(
            values, weights, n, pivot
        )
        if goal < 0:
            goal = fraction * (sides.below + sides.equal + sides.above)
        if sides.below > 0 and goal <= sides.below:
            n, share = keep_side(values, weights, n, pivot, 1), goal / sides.below
        elif sides.above > 0 and (goal > sides.below + sides.equal or not sides.equal > 0):
            goal = max(goal - (sides.below + sides.equal), 0)
            n, share = keep_side(values, weights, n, pivot, -1), goal / sides.above
        elif sides.equal > 0:
            return pivot
        else:  # rounding has put the goal past the last value with weight
            n = keep_side(values, weights, n, pivot, 1)
    return 0


cdef inline double choose_pivot(
    const double* values, Py_ssize_t n, double share, uint64_t* state
) noexcept nogil:
    """A random value. Of many, one that is likely to leave the goal on the shorter side."""
    cdef double[PIVOT_SAMPLE] sample
    cdef Py_ssize_t i, j, size = <Py_ssize_t>PIVOT_SAMPLE if n >= MIN_SAMPLED_SIZE else 1
    cdef double value
    for i in range(size):
        state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
        value = values[((state[0] >> 32) * <uint64_t>n) >> 32]
        for j in range(i):  # an insertion without branches
            sample[j], value = min(sample[j], value), max(sample[j], value)
        sample[i] = value
    return sample[<Py_ssize_t>((0.125 + 0.75 * min(share, 1.0)) * size)]


cdef inline Sides count_sides(const double* values, Py_ssize_t n, double pivot) noexcept nogil:
    cdef Py_ssize_t i, below = 0, above = 0
    for i in range(n):
        below += values[i] < pivot
        above += values[i] > pivot
    return Sides(below, n - below - above, above)


cdef inline Sides weigh_sides(
    const double* values, const double* weights, Py_ssize_t n, double pivot
) noexcept nogil:
    cdef double[SELECT_BANKS] below, equal, above
    cdef Py_ssize_t i, start = 0
    cdef double value, weight
    cdef Sides sides = Sides(0, 0, 0)
    for i in range(SELECT_BANKS):
        below[i] = equal[i] = above[i] = 0
    while start < n:
        for i in range(min(n - start, <Py_ssize_t>SELECT_BANKS)):
            value, weight = values[start + i], weights[start + i]
            below[i] += weight if value < pivot else 0
            equal[i] += weight if value == pivot else 0
            above[i] += weight if value > pivot else 0
        start += SELECT_BANKS
    for i in range(SELECT_BANKS):
        sides = Sides(sides.below + below[i], sides.equal + equal[i], sides.above + above[i])
    return sides


cdef inline Py_ssize_t keep_side(
    double* values, double* weights, Py_ssize_t n, double pivot, double sign
) noexcept nogil:
    """Move those below the pivot, or with a sign of -1 above it, to the front, and count them."""
    cdef Py_ssize_t i, n_kept = 0
    cdef double value
    for i in range(n):
        values[n_kept] = value = values[i]
        if weights != NULL:
            weights[n_kept] = weights[i]
        n_kept += sign * value < sign * pivot
    return n_kept

# The weighted medians of a band of rows at once, when a leaf's code is the rank of its value.
#
# The median's rank is found a bit at a time, from the top, by summing the weight of the trees that
# vote for less. The weights are rounded down to integers, so that the sums vectorise. A row for
# which that rounding could matter is done again by median_select.pxd.

from libc.stdint cimport int32_t

from cyboost._kernels.common.simd cimport LANES
from cyboost._kernels.predict.flat_format cimport CHUNK_ROWS, word
from cyboost._kernels.predict.median_select cimport Vote, select_median

cdef enum:
    BAND_ROWS = 8 * LANES  # as many as stay in registers

cdef enum:
    TOTAL_UNITS = 1 << 30  # of all trees' weights


cdef struct MedianState:
    const double* values  # by rank
    Py_ssize_t n_values
    const double* weights  # by tree
    Py_ssize_t n_trees
    int32_t* units  # the weights as integers
    Vote* votes  # scratch, by tree


cdef inline void quantize_tree_weights(MedianState* search) noexcept nogil:
    cdef Py_ssize_t tree
    cdef double total = 0
    for tree in range(search.n_trees):
        total += search.weights[tree]
    for tree in range(search.n_trees):
        search.units[tree] = (
            <int32_t>(search.weights[tree] / total * TOTAL_UNITS) if total > 0 else 0
        )


cdef inline double median_of_row(
    MedianState* search, const word* codes, Py_ssize_t stride
) noexcept nogil:
    """The weighted median of the values of codes[tree * stride]."""
    cdef Py_ssize_t tree
    for tree in range(search.n_trees):
        search.votes[tree] = Vote(search.values[codes[tree * stride]], tree)
    return select_median(search.votes, search.n_trees, search.weights)


cdef inline void medians_of_band(
    MedianState* search, const word* codes, Py_ssize_t size, double* out
) noexcept nogil:
    """Set out[i] to the median of codes[tree * CHUNK_ROWS + i], once the weights are quantized."""
    cdef word[BAND_ROWS] ranks
    cdef word[BAND_ROWS] lower  # the weight of the ranks below the one on trial
    cdef word[BAND_ROWS] under  # the weight below ranks[i]
    cdef word[BAND_ROWS] through  # the weight below the first rank that has been ruled out
    cdef word bit = 1, unit, is_under
    cdef Py_ssize_t i, tree, n_trees = search.n_trees
    cdef word half = TOTAL_UNITS // 2, total = 0
    for tree in range(n_trees):
        total += search.units[tree]
    for i in range(BAND_ROWS):
        ranks[i], under[i], through[i] = 0, 0, total
    while 2 * <Py_ssize_t>bit < search.n_values:
        bit *= 2
    while bit:
        for i in range(BAND_ROWS):
            ranks[i], lower[i] = ranks[i] + bit, 0
        for tree in range(n_trees):
            unit = search.units[tree]
            for i in range(BAND_ROWS):
                lower[i] += unit & -<word>(codes[tree * CHUNK_ROWS + i] < ranks[i])
        for i in range(BAND_ROWS):
            is_under = -<word>(lower[i] < half)
            ranks[i] -= bit & ~is_under
            under[i] += (lower[i] - under[i]) & is_under
            through[i] += (lower[i] - through[i]) & ~is_under
        bit >>= 1
    for i in range(size):
        # Rounding down took less than a unit from each tree. One more unit covers float64.
        if under[i] + n_trees + 1 < half < through[i] - 1:
            out[i] = search.values[ranks[i]]
        else:
            out[i] = median_of_row(search, codes + i, CHUNK_ROWS)

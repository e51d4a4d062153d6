"""FeatureSampler rows with probability proportional to their weight, as RandomState.choice does.

A uniform number picks the first row whose normalised cumulative weight exceeds it. A guide table
(Chen and Asau, 1974) holds that row for evenly spaced numbers, so a draw starts a step or two
from its answer whatever the weights are.
"""

from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from cyboost._kernels.common.simd cimport DOUBLE_LANES, count_up_to

cdef enum:
    LOOK_AHEAD = 4  # steps taken without a branch
    BATCH = 256  # draws whose cache misses overlap


cdef struct Guide:
    double* cumulative
    int32_t* starts
    Py_ssize_t n_starts


cdef int build_guide(Guide* guide, const double[::1] weights) except -1 nogil:
    cdef Py_ssize_t i, n = weights.shape[0], n_starts = 1
    cdef double total = 0
    cdef int32_t start = 0
    cdef double* cumulative
    cdef int32_t* starts
    while n_starts < n:  # a power of two, so that scaling by it is exact
        n_starts *= 2
    cumulative = <double*>malloc((n + LOOK_AHEAD) * sizeof(double) + (n_starts + 1) * 4)
    if cumulative == NULL:
        with gil:
            raise MemoryError
    starts = <int32_t*>(cumulative + n + LOOK_AHEAD)
    for i in range(n):
        total += weights[i]
        cumulative[i] = total
    for i in range(n):
        cumulative[i] /= total
    for i in range(n, n + LOOK_AHEAD):
        cumulative[i] = 1
    # starts[k] is the number of rows whose cumulative weight is below k / n_starts.
    memset(starts, 0, (n_starts + 1) * 4)
    for i in range(n):
        starts[min(<Py_ssize_t>(cumulative[i] * n_starts) + 1, n_starts)] = i + 1
    for i in range(n_starts):
        starts[i] = start = max(starts[i], start)
    guide[0] = Guide(cumulative, starts, n_starts)
    return 0


cdef inline void draw_batch(
    const Guide* guide, const double* uniforms, Py_ssize_t n, Py_ssize_t* rows
) noexcept nogil:
    cdef const double* cumulative = guide.cumulative
    cdef Py_ssize_t unfinished[BATCH]
    cdef Py_ssize_t i, k, row, steps, n_unfinished = 0
    for i in range(n):
        rows[i] = guide.starts[<Py_ssize_t>(uniforms[i] * guide.n_starts)]
    for i in range(n):
        steps = 0
        for k in range(LOOK_AHEAD // DOUBLE_LANES):
            steps += count_up_to(cumulative + rows[i] + k * DOUBLE_LANES, uniforms[i])
        rows[i] += steps
        unfinished[n_unfinished] = i
        n_unfinished += steps == LOOK_AHEAD
    for k in range(n_unfinished):
        i = unfinished[k]
        row = rows[i]
        while cumulative[row] <= uniforms[i]:
            row += 1
        rows[i] = row


def find_draws(
    const double[::1] weights not None,
    const double[::1] uniforms not None,
    Py_ssize_t[::1] rows not None,
):
    """Write the row that each uniform number in [0, 1) draws."""
    cdef Py_ssize_t start = 0, n = uniforms.shape[0]
    cdef Guide guide
    with nogil:
        build_guide(&guide, weights)
        while start < n:
            draw_batch(&guide, &uniforms[start], min(n - start, <Py_ssize_t>BATCH), &rows[start])
            start += BATCH
        free(guide.cumulative)


def count_draws(
    const double[::1] weights not None,
    const double[::1] uniforms not None,
    double[::1] counts not None,
):
    """Add to its count how often each row is drawn."""
    cdef Py_ssize_t rows[BATCH]
    cdef Py_ssize_t i, size, start = 0, n = uniforms.shape[0]
    cdef Guide guide
    with nogil:
        build_guide(&guide, weights)
        while start < n:
            size = min(n - start, <Py_ssize_t>BATCH)
            draw_batch(&guide, &uniforms[start], size, rows)
            for i in range(size):
                counts[rows[i]] += 1
            start += BATCH
        free(guide.cumulative)

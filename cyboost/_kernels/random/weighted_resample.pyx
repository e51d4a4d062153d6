"""FeatureSampler rows with probability proportional to their weight, as RandomState.choice does.

A uniform number picks the first row whose normalised cumulative weight exceeds it. A guide table
(Chen and Asau, 1974) holds that row for evenly spaced numbers, so a draw starts a step or two
from its answer whatever the weights are.
"""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int32_t
from libc.string cimport memset

from cyboost._kernels.common.simd cimport DOUBLE_LANES, count_up_to

cdef enum:
    # At least four steps are taken without a branch, in whole vectors of any width.
    PROBE_VECTORS = (3 + DOUBLE_LANES) // DOUBLE_LANES
    PROBED_ROWS = PROBE_VECTORS * DOUBLE_LANES
    BATCH_DRAWS = 256  # draws whose cache misses overlap


cdef struct Guide:
    double* cumulative  # followed by PROBED_ROWS ones
    int32_t* starts
    Py_ssize_t n_starts  # a power of two, so that scaling by it is exact


cdef Guide new_guide(Py_ssize_t n_rows) except *:
    """Allocate a guide as one block, which the caller frees by `cumulative`."""
    cdef Py_ssize_t n_starts = 1, n_sums = n_rows + PROBED_ROWS
    while n_starts < n_rows:
        n_starts *= 2
    cdef size_t size = n_sums * sizeof(double) + (n_starts + 1) * sizeof(int32_t)
    cdef double* cumulative = <double*>PyMem_Malloc(size)
    if cumulative == NULL:
        raise MemoryError
    return Guide(cumulative, <int32_t*>(cumulative + n_sums), n_starts)


cdef void fill_guide(Guide* guide, const double* weights, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, n_starts = guide.n_starts
    cdef double total = 0
    cdef int32_t start = 0
    cdef double* cumulative = guide.cumulative
    cdef int32_t* starts = guide.starts
    for i in range(n):
        total += weights[i]
        cumulative[i] = total
    for i in range(n):
        cumulative[i] /= total
    for i in range(n, n + PROBED_ROWS):
        cumulative[i] = 1
    # starts[k] is the number of rows whose cumulative weight is below k / n_starts.
    memset(starts, 0, (n_starts + 1) * sizeof(int32_t))
    for i in range(n):
        starts[min(<Py_ssize_t>(cumulative[i] * n_starts) + 1, n_starts)] = i + 1
    for i in range(n_starts):
        starts[i] = start = max(starts[i], start)


cdef inline void draw_batch(
    const Guide* guide, const double* uniforms, Py_ssize_t n, Py_ssize_t* rows
) noexcept nogil:
    """Set rows[i] to the first row whose cumulative weight exceeds uniforms[i]."""
    cdef const double* cumulative = guide.cumulative
    cdef Py_ssize_t unfinished[BATCH_DRAWS]
    cdef Py_ssize_t i, k, row, steps, n_unfinished = 0
    for i in range(n):
        rows[i] = guide.starts[<Py_ssize_t>(uniforms[i] * guide.n_starts)]
    for i in range(n):
        steps = 0
        for k in range(PROBE_VECTORS):
            steps += count_up_to(cumulative + rows[i] + k * DOUBLE_LANES, uniforms[i])
        rows[i] += steps
        unfinished[n_unfinished] = i
        n_unfinished += steps == PROBED_ROWS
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
    cdef Py_ssize_t size, start = 0, n = uniforms.shape[0]
    cdef Guide guide = new_guide(weights.shape[0])
    with nogil:
        fill_guide(&guide, &weights[0], weights.shape[0])
        while start < n:
            size = min(n - start, <Py_ssize_t>BATCH_DRAWS)
            draw_batch(&guide, &uniforms[start], size, &rows[start])
            start += BATCH_DRAWS
    PyMem_Free(guide.cumulative)


def count_draws(
    const double[::1] weights not None,
    const double[::1] uniforms not None,
    double[::1] counts not None,
):
    """Add to its count how often each row is drawn."""
    cdef Py_ssize_t rows[BATCH_DRAWS]
    cdef Py_ssize_t i, size, start = 0, n = uniforms.shape[0]
    cdef Guide guide = new_guide(weights.shape[0])
    with nogil:
        fill_guide(&guide, &weights[0], weights.shape[0])
        while start < n:
            size = min(n - start, <Py_ssize_t>BATCH_DRAWS)
            draw_batch(&guide, &uniforms[start], size, rows)
            for i in range(size):
                counts[rows[i]] += 1
            start += BATCH_DRAWS
    PyMem_Free(guide.cumulative)

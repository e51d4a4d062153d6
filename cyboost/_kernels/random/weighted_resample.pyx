"""Draw rows with probability proportional to their weight, as RandomState.choice does.

A uniform number picks the first row whose normalised cumulative weight exceeds it. A guide table
(Chen and Asau, 1974) holds that row for evenly spaced numbers, so a draw starts a few steps from
its answer whatever the weights are.

Draws read memory at random, so what they read is kept small. They compare *keys*, which are the
leading bits of those numbers, and turn to the numbers themselves only where two keys are equal.
"""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from cyboost._kernels.common.simd cimport (
    LANES,
    bit_length,
    greater,
    load_ints,
    mask_to_bits,
    popcount,
    splat_ints,
)

cdef enum:
    KEY_BITS = 30
    PROBED_ROWS = 8  # at a time, without a branch
    ROWS_PER_START = 4  # at most, on average
    BATCH_DRAWS = 256  # draws whose cache misses overlap


cdef struct Guide:
    double* cumulative
    double total
    int32_t* keys  # followed by PROBED_ROWS of the highest
    int32_t* starts  # starts[k] is the number of rows whose key is below k << shift
    int shift
    uint8_t* tallies  # by row, for `count_draws`


cdef inline int32_t leading_bits(double fraction) noexcept nogil:
    return <int32_t>(fraction * (1 << KEY_BITS))


cdef inline Py_ssize_t count_starts(int shift) noexcept nogil:
    return (1 << (KEY_BITS - shift)) + 2


cdef Guide new_guide(Py_ssize_t n_rows) except *:
    """Allocate a guide as one block, which the caller frees by `cumulative`."""
    cdef int shift = KEY_BITS - bit_length(n_rows // ROWS_PER_START)
    cdef Py_ssize_t n_keys = n_rows + PROBED_ROWS, n_ints = n_keys + count_starts(shift)
    cdef size_t size = n_rows * (sizeof(double) + 1) + n_ints * sizeof(int32_t)
    cdef double* cumulative = <double*>PyMem_Malloc(size)
    if cumulative == NULL:
        raise MemoryError
    cdef int32_t* keys = <int32_t*>(cumulative + n_rows)
    return Guide(cumulative, 0, keys, keys + n_keys, shift, <uint8_t*>(keys + n_ints))


cdef void fill_guide(Guide* guide, const double* weights, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    cdef int32_t start = 0
    cdef int shift = guide.shift
    cdef double* cumulative = guide.cumulative
    cdef int32_t* keys = guide.keys
    cdef int32_t* starts = guide.starts
    for i in range(n):
        total += weights[i]
        cumulative[i] = total
    guide.total = total
    for i in range(n):
        keys[i] = leading_bits(cumulative[i] / total)
    for i in range(n, n + PROBED_ROWS):
        keys[i] = leading_bits(1)
    memset(starts, 0, count_starts(shift) * sizeof(int32_t))
    for i in range(n):
        starts[(keys[i] >> shift) + 1] = i + 1
    for i in range(count_starts(shift)):
        starts[i] = start = max(starts[i], start)


cdef inline int count_below(const int32_t* keys, int32_t key) noexcept nogil:
    cdef int v, count = 0
    for v in range(PROBED_ROWS // LANES):
        count += popcount(mask_to_bits(greater(splat_ints(key), load_ints(keys + v * LANES))))
    return count


cdef inline void draw_batch(
    const Guide* guide, const double* uniforms, Py_ssize_t n, Py_ssize_t* rows
) noexcept nogil:
    """Set rows[i] to the first row whose cumulative weight exceeds uniforms[i]."""
    cdef const int32_t* keys = guide.keys
    cdef const int32_t* starts = guide.starts
    cdef int32_t drawn[BATCH_DRAWS]
    cdef int32_t unfinished[BATCH_DRAWS]
    cdef Py_ssize_t i, k, row, n_unfinished = 0
    cdef int shift = guide.shift
    for i in range(n):
        drawn[i] = leading_bits(uniforms[i])
    for i in range(n):
        rows[i] = starts[drawn[i] >> shift]
    for i in range(n):
        rows[i] += count_below(keys + rows[i], drawn[i])
    for i in range(n):
        unfinished[n_unfinished] = i
        n_unfinished += keys[rows[i]] <= drawn[i]
    for k in range(n_unfinished):
        i = unfinished[k]
        row = rows[i]
        while keys[row + PROBED_ROWS - 1] < drawn[i]:
            row += PROBED_ROWS
        row += count_below(keys + row, drawn[i])
        while keys[row] == drawn[i] and guide.cumulative[row] / guide.total <= uniforms[i]:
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
    cdef Py_ssize_t i, size, start = 0, n = uniforms.shape[0], n_rows = weights.shape[0]
    cdef Guide guide = new_guide(n_rows)
    cdef uint8_t* tallies = guide.tallies
    cdef double* out = &counts[0]
    cdef uint8_t tally
    with nogil:
        fill_guide(&guide, &weights[0], n_rows)
        memset(tallies, 0, n_rows)
        while start < n:
            size = min(n - start, <Py_ssize_t>BATCH_DRAWS)
            draw_batch(&guide, &uniforms[start], size, rows)
            for i in range(size):
                tallies[rows[i]] = tally = tallies[rows[i]] + 1
                if tally == 0:
                    out[rows[i]] += 256
            start += BATCH_DRAWS
        for i in range(n_rows):
            out[i] += tallies[i]
    PyMem_Free(guide.cumulative)

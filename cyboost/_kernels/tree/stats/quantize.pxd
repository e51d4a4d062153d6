# Fixed-point quantization, in doubles, that makes every sum over a node's rows exact.
#
# Values are rounded to multiples of one power of two, chosen so that the node's total just fits 53
# bits. That loses no more than adding them up would. From then on no result depends on the order of
# additions, and so neither on the width of a vector nor on which search found the split.

from libc.float cimport DBL_EPSILON
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    doubles,
    load_doubles,
    reduce_sum_doubles,
    splat_doubles,
    store_doubles,
)
from cyboost._kernels.common.spin_pool cimport SpinPool
from cyboost._kernels.tree.slices cimport MAX_SLICES, SliceTask, for_slices, is_shared

cdef enum:
    # Sums of values that are not yet quantized run in this many interleaved parts, whatever the
    # width of a vector. To change it changes their rounding, and so the trees.
    BANKS = 4
    CACHED_VALUES = 512  # so many are rounded, and then summed


cdef inline double unit_scale(double x) noexcept nogil:
    """Return the power of two that brings x into [1/2, 1), or the nearest that is a double."""
    cdef uint64_t pattern
    memcpy(&pattern, &x, 8)
    pattern = (2045 - min(pattern >> 52, <uint64_t>2044)) << 52
    memcpy(&x, &pattern, 8)
    return x


cdef struct Rounding:  # of one array
    double* values
    double scale
    double magic  # to add it and take it away again rounds a value
    double totals[MAX_SLICES]


cdef inline double sum_exactly(
    const double* values, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Add up quantized values, which zeros follow."""
    cdef doubles total = splat_doubles(0)
    while start < stop:
        total += load_doubles(values + start)
        start += DOUBLE_LANES
    return reduce_sum_doubles(total)


cdef inline double round_signed(
    double* values, Py_ssize_t start, Py_ssize_t stop, double magic
) noexcept nogil:
    cdef doubles magics = splat_doubles(magic), total = splat_doubles(0), rounded
    while start < stop:
        rounded = (load_doubles(values + start) + magics) - magics
        store_doubles(values + start, rounded)
        total += rounded
        start += DOUBLE_LANES
    return reduce_sum_doubles(total)


cdef inline void round_signed_slice(
    void* context, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Rounding* task = <Rounding*>context
    task.totals[index] = round_signed(task.values, start, stop, task.magic)


cdef inline void round_positive_slice(
    void* context, Py_ssize_t index, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Rounding* task = <Rounding*>context
    cdef double* values = task.values
    cdef double scale = task.scale, magic = task.magic, step = magic * DBL_EPSILON, total = 0
    cdef Py_ssize_t i, end
    while start < stop:
        end = min(start + CACHED_VALUES, stop)
        for i in range(start, end):
            values[i] = max((values[i] * scale + magic) - magic, step if values[i] > 0 else 0)
        total += sum_exactly(values, start, end)
        start = end
    task.totals[index] = total


cdef inline double round_slices(
    SpinPool* pool, SliceTask round_slice, double* values, Py_ssize_t n, double scale, double magic
) noexcept nogil:
    cdef Rounding task
    cdef double total = 0
    cdef Py_ssize_t i
    task.values, task.scale, task.magic = values, scale, magic
    for i in range(for_slices(pool, round_slice, &task, n)):
        total += task.totals[i]
    return total


cdef inline double quantize_signed(
    SpinPool* pool, double* values, Py_ssize_t n, double bound
) noexcept nogil:
    """Quantize values whose magnitudes sum to at most `bound`, and return their sum."""
    if is_shared(pool, n):
        return round_slices(pool, round_signed_slice, values, n, 1, 3 / unit_scale(bound))
    return round_signed(values, 0, n, 3 / unit_scale(bound))


cdef inline double quantize_positive(
    SpinPool* pool, double* values, Py_ssize_t n, double scale, double bound
) noexcept nogil:
    """Scale and quantize values that are not negative, and return their sum. None becomes zero."""
    store_doubles(values + n, splat_doubles(0))
    return round_slices(pool, round_positive_slice, values, n, scale, 1 / unit_scale(bound))

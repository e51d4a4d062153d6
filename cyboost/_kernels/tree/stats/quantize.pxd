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

cdef enum:
    # Sums of values that are not yet quantized run in this many interleaved parts, whatever the
    # width of a vector. To change it changes their rounding, and so the trees.
    BANKS = 4


cdef inline double unit_scale(double x) noexcept nogil:
    """Return the power of two that brings x into [1/2, 1), or the nearest that is a double."""
    cdef uint64_t pattern
    memcpy(&pattern, &x, 8)
    pattern = (2045 - min(pattern >> 52, <uint64_t>2044)) << 52
    memcpy(&x, &pattern, 8)
    return x


cdef inline double quantize_signed(double* values, Py_ssize_t n, double bound) noexcept nogil:
    """Quantize values whose magnitudes sum to at most `bound`, and return their sum."""
    cdef doubles magic = splat_doubles(3 / unit_scale(bound)), total = splat_doubles(0), rounded
    cdef Py_ssize_t i = 0
    while i < n:
        rounded = (load_doubles(values + i) + magic) - magic
        store_doubles(values + i, rounded)
        total += rounded
        i += DOUBLE_LANES
    return reduce_sum_doubles(total)


cdef inline double quantize_positive(
    double* values, Py_ssize_t n, double scale, double bound
) noexcept nogil:
    """Scale and quantize values that are not negative, and return their sum. None becomes zero."""
    cdef double magic = 1 / unit_scale(bound), step = magic * DBL_EPSILON, total = 0
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = max((values[i] * scale + magic) - magic, step if values[i] > 0 else 0)
        total += values[i]
    return total

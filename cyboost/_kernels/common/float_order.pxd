# Floats as signed integers in the same order, for radix sorts and for integer comparisons.
#
# Both zeros map to 0, and neighbouring floats to neighbouring integers. A NaN lies beyond the
# infinity of its sign, so callers test for it first.

from libc.stdint cimport INT32_MAX, INT32_MIN, INT64_MAX, int32_t, int64_t
from libc.string cimport memcpy

from cyboost._kernels.common.simd cimport floats, greater, ints, splat_ints


cdef inline int32_t ordered_int32(float value) noexcept nogil:
    cdef int32_t bits
    memcpy(&bits, &value, sizeof(bits))
    return ((bits & <int32_t>INT32_MAX) ^ (bits >> 31)) - (bits >> 31)


cdef inline int64_t ordered_int64(double value) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return ((bits & <int64_t>INT64_MAX) ^ (bits >> 63)) - (bits >> 63)


cdef inline ints ordered_ints(floats values) noexcept nogil:
    """`ordered_int32` in every lane."""
    cdef ints bits = <ints>values, negative = greater(splat_ints(0), bits)
    return ((bits & splat_ints(INT32_MAX)) ^ negative) - negative


cdef inline int32_t ordered_threshold(double threshold) noexcept nogil:
    """`ordered_int32` of the largest float32 <= threshold, which routes every float32 alike."""
    cdef float rounded = <float>threshold
    return ordered_int32(rounded) - (rounded > threshold)


cdef inline float float32_threshold(double threshold) noexcept nogil:
    """The largest float32 <= threshold."""
    cdef int32_t order = ordered_threshold(threshold)
    cdef int32_t bits = order if order >= 0 else -order | <int32_t>INT32_MIN
    cdef float rounded
    memcpy(&rounded, &bits, sizeof(bits))
    return rounded

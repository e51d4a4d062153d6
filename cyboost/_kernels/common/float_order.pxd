# Floats as integers in the same order.
#
# The signed forms are for comparisons. Both zeros map to 0, and neighbouring floats to neighbouring
# integers. A NaN lies beyond the infinity of its sign, so callers test for it first.
#
# The unsigned keys are for radix sorts, and are a little quicker to make. Both zeros have one key,
# no key is 0, and that of NaN has all bits set.

from libc.stdint cimport INT32_MAX, INT32_MIN, INT64_MAX, int32_t, int64_t, uint32_t, uint64_t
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


cdef inline uint32_t float_key(float value) noexcept nogil:
    cdef uint32_t bits
    value += <float>0
    memcpy(&bits, &value, sizeof(bits))
    bits ^= -(bits >> 31) | (<uint32_t>1 << 31)
    return bits if value == value else ~<uint32_t>0


cdef inline uint64_t double_key(double value) noexcept nogil:
    cdef uint64_t bits
    value += 0.0
    memcpy(&bits, &value, sizeof(bits))
    bits ^= -(bits >> 63) | (<uint64_t>1 << 63)
    return bits if value == value else ~<uint64_t>0
